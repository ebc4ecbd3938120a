//! Which runs a sweep makes.

use super::scale::Scale;
use super::{ExperimentError, Trial};

/// The most runs in one experiment.
pub(super) const MOST_RUNS: usize = 1_000_000;

/// Points in the space of some keys, each run with every seed. Points share their seeds, so the
/// differences between them are paired.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Design {
    pub(super) keys: Vec<String>,
    /// For each point, a value for each key.
    pub(super) points: Vec<Vec<String>>,
    pub(super) seeds: Vec<u64>,
    /// Names or patterns of the metrics to lead with.
    pub(super) asked: Vec<String>,
}

/// A key, and its values as typed after `--set`.
type Axis = (String, Vec<String>);

impl Design {
    /// The most runs in one experiment.
    pub const MOST_RUNS: usize = MOST_RUNS;

    /// Every combination of the keys' values. The last key changes fastest.
    pub fn grid(
        axes: Vec<Axis>,
        seeds: impl IntoIterator<Item = u64>,
    ) -> Result<Design, ExperimentError> {
        let count =
            axes.iter().fold(1, |count: usize, (_, values)| count.saturating_mul(values.len()));
        Design::new(&axes, count, seeds, |point, axis| {
            let faster: usize = axes[axis + 1..].iter().map(|(_, values)| values.len()).product();
            point / faster % axes[axis].1.len()
        })
    }

    /// A list of points: each key's first value, then each one's second, and so on.
    pub fn list(
        axes: Vec<Axis>,
        seeds: impl IntoIterator<Item = u64>,
    ) -> Result<Design, ExperimentError> {
        let count = axes.first().map_or(1, |(_, values)| values.len());
        if let Some((key, values)) = axes.iter().find(|(_, values)| values.len() != count) {
            let (own, first) = (values.len(), &axes[0].0);
            return Err(ExperimentError::input(format!(
                "`{key}` has {own} values, and `{first}` {count}"
            )));
        }
        Design::new(&axes, count, seeds, |point, _| point)
    }

    fn new(
        axes: &[Axis],
        count: usize,
        seeds: impl IntoIterator<Item = u64>,
        choose: impl Fn(usize, usize) -> usize,
    ) -> Result<Design, ExperimentError> {
        let seeds: Vec<u64> = seeds.into_iter().take(MOST_RUNS + 1).collect();
        let keys: Vec<String> = axes.iter().map(|(key, _)| key.clone()).collect();
        let is_own = |key: &&String| *key == "seed" || key.split('.').next() == Some("record");
        let why = if !(1..=MOST_RUNS).contains(&count.saturating_mul(seeds.len())) {
            format!("an experiment makes from 1 to {MOST_RUNS} runs")
        } else if let Some(key) = keys.iter().find(is_own) {
            format!("`{key}` cannot be varied: the experiment sets it")
        } else if has_repeats(&keys) || has_repeats(&seeds) {
            "a key or a seed is given twice".into()
        } else {
            let values = |point| {
                (0..axes.len()).map(|axis| axes[axis].1[choose(point, axis)].clone()).collect()
            };
            let points = (0..count).map(values).collect();
            return Ok(Design { keys, points, seeds, asked: Vec::new() });
        };
        Err(ExperimentError::input(why))
    }

    /// The values in `1ms,5ms,20ms` or, as first, step and last, in `0ms:10ms:100ms`. A comma
    /// inside brackets or quotes is part of its value.
    pub fn values(text: &str) -> Result<Vec<String>, String> {
        if let Ok(range) = <[&str; 3]>::try_from(text.split(':').collect::<Vec<_>>())
            && !text.contains([',', '"', '\''])
        {
            let (scale, [first, step, last]) = Scale::of(range)?;
            let steps = ((last - first) / step + 1e-9).floor();
            if !(0.0..MOST_RUNS as f64).contains(&steps) {
                return Err(format!("`{text}` must give from 1 to {MOST_RUNS} values"));
            }
            return Ok((0..=steps as u32)
                .map(|n| scale.write(first + f64::from(n) * step))
                .collect());
        }
        let (mut depth, mut quote) = (0, None);
        let values = text.split(|c| {
            match (c, quote) {
                ('"' | '\'', None) => quote = Some(c),
                (_, Some(open)) if c == open => quote = None,
                ('[' | '{', None) => depth += 1,
                (']' | '}', None) => depth -= 1,
                _ => {}
            }
            c == ',' && depth == 0 && quote.is_none()
        });
        Ok(values.map(|value| value.trim().to_owned()).collect())
    }

    /// Has the page lead with these metrics, given by names or patterns. The runs are the same.
    pub fn leading_with(self, asked: Vec<String>) -> Design {
        Design { asked, ..self }
    }

    /// The keys that vary.
    pub fn keys(&self) -> &[String] {
        &self.keys
    }

    /// For each point, a value for each key.
    pub fn points(&self) -> &[Vec<String>] {
        &self.points
    }

    /// The seeds.
    pub fn seeds(&self) -> &[u64] {
        &self.seeds
    }

    /// The number of runs.
    pub fn runs(&self) -> usize {
        self.points.len() * self.seeds.len()
    }

    /// A run, by its index. A point's seeds are neighbours.
    pub fn trial(&self, run: usize) -> Trial {
        let values = self.points[run / self.seeds.len()].iter().cloned();
        let settings = self.keys.iter().cloned().zip(values).collect();
        Trial { settings, seed: self.seeds[run % self.seeds.len()] }
    }
}

fn has_repeats<T: Ord>(items: &[T]) -> bool {
    items.iter().collect::<std::collections::BTreeSet<_>>().len() < items.len()
}
