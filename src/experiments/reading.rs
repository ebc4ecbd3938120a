//! Reading a sweep's folder back, whichever release wrote it.

use std::collections::{BTreeMap, HashMap};
use std::error::Error;
use std::path::Path;

use gridloom_core::metric::Metrics;
use gridloom_results::{Measuring, StoredError, StoredRun};
use serde::Deserialize;

use super::subject::Subject;
use super::{Design, Sweep};
use crate::InputError;

/// The key that tells compared sweeps apart.
const SWEEP_KEY: &str = "sweep";

#[derive(Deserialize)]
struct StoredSummary {
    /// A sweep that was killed has none.
    keys: Option<Vec<String>>,
    #[serde(flatten)]
    subject: Subject,
    #[serde(default)]
    figures: Vec<String>,
    #[serde(default)]
    warnings: Vec<String>,
    #[serde(default)]
    metrics: Metrics,
    measuring: Option<Measuring>,
}

impl Sweep {
    /// Whether a sweep wrote to this folder.
    pub fn is_at(folder: &Path) -> bool {
        matches!(StoredRun::open(folder), Err(StoredError::Sweep(_)))
    }

    /// The sweep in a folder, from its `summary.json` and `runs.csv`.
    pub fn open(folder: &Path) -> Result<Sweep, InputError> {
        let summary = StoredRun::read_in(folder, "summary.json").map_err(InputError::plain)?;
        let Some(StoredSummary {
            keys: Some(keys),
            subject,
            figures,
            warnings,
            metrics,
            measuring,
        }) = summary
        else {
            return Err(InputError::plain(format!(
                "{} holds no finished sweep; if one was stopped, the same command resumes it",
                folder.display()
            )));
        };
        let table = folder.join("runs.csv");
        let unreadable = |why| InputError::plain(format!("cannot read {}: {why}", table.display()));
        let mut sweep = read_runs(&table, keys).map_err(unreadable)?;
        (sweep.design.asked, sweep.measuring) = (figures, vec![measuring]);
        (sweep.subject, sweep.notes, sweep.definitions) = (subject, warnings, metrics);
        Ok(sweep)
    }

    /// Several sweeps of the same keys as one, with their names as a last key. Each point is set
    /// against the same point of the first sweep, on the seeds that all of them have.
    pub fn side_by_side(sweeps: &[(&str, Sweep)]) -> Result<Sweep, InputError> {
        let [(first_name, first), ..] = sweeps else {
            return Err(InputError::plain("there is no sweep to compare"));
        };
        let keys = first.design.keys();
        let mut points = Vec::new();
        let mut order = HashMap::new();
        for (index, (name, sweep)) in sweeps.iter().enumerate() {
            let own = sweep.design.keys();
            let place = |key| own.iter().position(|it| it == key);
            let places: Option<Vec<_>> = keys.iter().map(place).collect();
            let places = places.filter(|_| own.len() == keys.len()).ok_or_else(|| {
                InputError::plain(format!(
                    "{name} varies [{}], but {first_name} varies [{}]; only sweeps of the same keys \
                     can be compared",
                    own.join(", "),
                    keys.join(", ")
                ))
            })?;
            for (point, values) in sweep.design.points().iter().enumerate() {
                let values = Vec::from_iter(places.iter().map(|&place| values[place].clone()));
                let next = order.len();
                points.push((*order.entry(values.clone()).or_insert(next), index, point, values));
            }
        }
        points.sort();

        let places: Vec<HashMap<u64, usize>> = sweeps
            .iter()
            .map(|(_, it)| it.design.seeds().iter().copied().zip(0..).collect())
            .collect();
        let mut seeds = first.design.seeds().to_vec();
        seeds.retain(|seed| places.iter().all(|places| places.contains_key(seed)));
        if seeds.is_empty() {
            return Err(InputError::plain("the sweeps have no seed in common, so no runs pair up"));
        }
        let named = |(_, index, _, values): &(_, usize, _, Vec<String>)| {
            [values.clone(), vec![sweeps[*index].0.to_owned()]].concat()
        };
        let mut all = Sweep::without_runs(Design {
            keys: [keys, &[SWEEP_KEY.to_owned()]].concat(),
            points: points.iter().map(named).collect(),
            seeds: seeds.clone(),
            asked: sweeps.iter().flat_map(|(_, it)| it.design.asked.clone()).collect(),
        });
        let reference = |&(place, index, ..): &(usize, usize, _, _)| {
            let start = points.partition_point(|it| it.0 < place);
            (index > 0 && points[start].1 == 0).then_some(start)
        };
        all.references = Some(points.iter().map(reference).collect());
        sweeps.iter().for_each(|(name, sweep)| all.take_in(name, sweep));
        all.notes.extend(sweeps.iter().filter_map(|it| why_not_judged(it, &sweeps[0])));
        let mut names = vec![""; all.columns.len()];
        all.columns.iter().for_each(|(name, &column)| names[column] = name);
        let run = |index: usize, point: usize, seed: &u64| {
            let sweep = &sweeps[index].1;
            let run = sweep.runs_at(point).start + places[index][seed];
            let row = |_| names.iter().map(|it| sweep.value(run, it).unwrap_or(f64::NAN)).collect();
            Some(sweep.runs[run].as_ref()?.as_ref().map(row).map_err(String::clone))
        };
        let runs = points.iter().flat_map(|it| seeds.iter().map(move |seed| (it.1, it.2, seed)));
        all.runs = runs.map(|(index, point, seed)| run(index, point, seed)).collect();
        Ok(all)
    }

    /// How it measures, unless it holds several sweeps.
    pub(super) fn own_measuring(&self) -> Option<&Measuring> {
        if let [only] = &self.measuring[..] { only.as_ref() } else { None }
    }

    /// Adds the metrics and the warnings of one of the compared sweeps.
    fn take_in(&mut self, name: &str, sweep: &Sweep) {
        for metric in sweep.metrics() {
            let next = self.columns.len();
            self.columns.entry(metric.to_owned()).or_insert(next);
        }
        self.measuring.push(sweep.own_measuring().cloned());
        self.definitions.merge(sweep.definitions.clone());
        self.notes.extend(sweep.notes.iter().map(|warning| format!("{name}: {warning}")));
        let (own, shared) = (sweep.design.seeds().len(), self.design.seeds().len());
        if own > shared {
            self.notes.push(format!(
                "{name} has {own} seeds, and its means here are over the {shared} that all the \
                 sweeps have"
            ));
        }
    }
}

fn why_not_judged(
    (name, own): &(&str, Sweep),
    (first_name, first): &(&str, Sweep),
) -> Option<String> {
    let Some(own) = own.own_measuring() else {
        return Some(format!(
            "{name} does not say how it measured, so no change is judged; run that sweep again"
        ));
    };
    let keys = own.differences_from(first.own_measuring()?).join(", ");
    (name != first_name && !keys.is_empty()).then(|| {
        format!("{name} differs from {first_name} in {keys}, so the figures that depend on that are not judged")
    })
}

/// The table has `point`, the keys, perhaps their numbers, `seed`, `status`, `error`, and the metrics.
fn read_runs(path: &Path, keys: Vec<String>) -> Result<Sweep, Box<dyn Error>> {
    if !path.is_file() {
        return Err("there is no such file".into());
    }
    let mut reader = csv::Reader::from_path(path)?;
    let header: Vec<String> = reader.headers()?.iter().map(unguarded).collect();
    let seed = header.windows(3).position(|names| names == ["seed", "status", "error"]);
    let seed = seed.filter(|&seed| seed > keys.len() && header[1..=keys.len()] == keys);
    let seed = seed.ok_or("its columns are not those of this sweep")?;
    let (mut points, mut seeds, mut runs) = (Vec::new(), Vec::new(), Vec::new());
    for record in reader.records() {
        let record = record?;
        let (point, own_seed): (usize, u64) = (record[0].parse()?, record[seed].parse()?);
        if point == points.len() {
            points.push(record.iter().skip(1).take(keys.len()).map(as_typed).collect());
        }
        if points.len() == 1 {
            seeds.push(own_seed);
        }
        let is_in_turn = !seeds.is_empty()
            && (point, own_seed) == (runs.len() / seeds.len(), seeds[runs.len() % seeds.len()]);
        if !is_in_turn {
            return Err("its rows are not in the order of the runs".into());
        }
        let number = |cell: &str| if cell.is_empty() { Ok(f64::NAN) } else { cell.parse() };
        runs.push(match &record[seed + 1] {
            "complete" => {
                Some(Ok(record.iter().skip(seed + 3).map(number).collect::<Result<_, _>>()?))
            }
            "failed" => Some(Err(unguarded(&record[seed + 2]))),
            "interrupted" => None,
            other => return Err(format!("`{other}` is not the status of a run").into()),
        });
    }
    if runs.is_empty() || runs.len() != points.len() * seeds.len() {
        return Err("some of its rows are missing".into());
    }
    let mut sweep = Sweep::without_runs(Design { keys, points, seeds, asked: Vec::new() });
    sweep.columns = BTreeMap::from_iter(header[seed + 3..].iter().cloned().zip(0..));
    sweep.runs = runs;
    Ok(sweep)
}

/// Without the apostrophe that keeps a spreadsheet from taking a text for a formula.
fn unguarded(cell: &str) -> String {
    let is_formula = |text: &&str| text.trim_start_matches(' ').starts_with(['=', '+', '-', '@']);
    cell.strip_prefix('\'').filter(is_formula).unwrap_or(cell).to_owned()
}

/// A column of numbers holds `1` as `1.0`.
fn as_typed(cell: &str) -> String {
    let cell = unguarded(cell);
    cell.strip_suffix(".0").filter(|whole| whole.parse::<i64>().is_ok()).unwrap_or(&cell).to_owned()
}
