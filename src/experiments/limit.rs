//! How far one key can go before a condition fails.

use gridloom_core::input::unknown;
use gridloom_core::metric::Metrics;
use serde::Serialize;

use super::scale::Scale;
use super::{Condition, Design, ExperimentError, Mean, Runner, Sweep, Trial};
use crate::Scenario;

/// Halving an `f64` more often than this cannot narrow anything.
const MOST_HALVINGS: usize = 64;

/// The question: how far can `key` go from `from` toward `to`?
#[derive(Debug, Clone)]
pub struct LimitSearch {
    /// A dotted key of the scenario.
    pub key: String,
    /// The harmless end, such as `0s`.
    pub from: String,
    /// The harmful end, which may be the smaller.
    pub to: String,
    /// What must still hold.
    pub condition: Condition,
    /// In at least this share of the seeds.
    pub share: f64,
    /// The seeds of each probe.
    pub seeds: Vec<u64>,
    /// The range is first scanned in this many even steps, which is what shows a response that
    /// is not monotonic.
    pub steps: usize,
    /// The widest bracket; by default a thousandth of the range.
    pub precision: Option<String>,
}

/// The answer.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Limit {
    /// The last value tried before the first failure; none if it fails at the harmless end.
    pub holds_at: Option<String>,
    /// The first value at which it fails; none if it never does.
    pub fails_at: Option<String>,
    /// False if it holds again beyond `fails_at`. Then a failure may also hide between two probes.
    pub monotonic: bool,
    /// Every value tried, from the harmless end on.
    pub probes: Vec<Probe>,
    /// Those of the runs that scanned the range.
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub(super) definitions: Metrics,
}

/// One value that was tried.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Probe {
    /// The value.
    pub value: String,
    /// The share of the seeds in which the condition held.
    pub share: f64,
    /// Whether that is enough.
    pub holds: bool,
    /// The runs that failed, and so count against it.
    pub failed_runs: usize,
    /// The other runs in which a metric of the condition has no number. They count against it
    /// too, except that "never" is later than any time.
    #[serde(rename = "runs_without_figure")]
    pub runs_without_metric: usize,
    /// One for each comparison of the condition.
    #[serde(skip)]
    pub(super) readings: Vec<Reading>,
}

/// One metric at one value of the key.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Reading {
    pub mean: Mean,
    /// The least and the greatest among the runs that gave it.
    pub extremes: Option<[f64; 2]>,
}

impl LimitSearch {
    /// Scans the range, then halves the step in which the condition first fails.
    pub fn run(&self, scenario: &Scenario, runner: &dyn Runner) -> Result<Limit, ExperimentError> {
        let scenario = &scenario.sharing_feeders();
        let (scale, [from, to], precision) =
            self.range(scenario).map_err(ExperimentError::input)?;
        let at = |step| scale.write(from + (to - from) * step as f64 / self.steps as f64);
        let mut values: Vec<String> = (0..=self.steps).map(at).collect();
        values.dedup();
        let scan = self.sweep(scenario, runner, values)?;
        self.check_metrics(&scan)?;
        let (mut probes, mut known) = (self.judge(&scan), scan.distinct_warnings());
        let mut warnings = Vec::from_iter(scan.warnings_of("runs of the scan"));
        let definitions = scan.definitions().clone();
        let Some(mut failing) = probes.iter().position(|probe| !probe.holds) else {
            let holds_at = probes.last().map(|probe| probe.value.clone());
            let (fails_at, monotonic) = (None, true);
            return Ok(Limit { holds_at, fails_at, monotonic, probes, warnings, definitions });
        };
        for _ in 0..if failing == 0 { 0 } else { MOST_HALVINGS } {
            let ends = [&probes[failing - 1].value, &probes[failing].value];
            let [good, bad] = ends.map(|value| scale.read(value).unwrap_or_default());
            let middle = scale.write(good.midpoint(bad));
            if (bad - good).abs() <= precision || ends.contains(&&middle) {
                break;
            }
            let sweep = self.sweep(scenario, runner, vec![middle.clone()])?;
            for warning in sweep.distinct_warnings() {
                if !known.contains(&warning) {
                    warnings.push(format!("{warning} (first at {middle})"));
                    known.push(warning);
                }
            }
            let probe = self.judge(&sweep).remove(0);
            probes.insert(failing, probe);
            failing += usize::from(probes[failing].holds);
        }
        Ok(Limit {
            holds_at: failing.checked_sub(1).map(|last| probes[last].value.clone()),
            fails_at: Some(probes[failing].value.clone()),
            monotonic: probes[failing..].iter().all(|probe| !probe.holds),
            probes,
            warnings,
            definitions,
        })
    }

    fn range(&self, scenario: &Scenario) -> Result<(Scale, [f64; 2], f64), String> {
        if !(self.share > 0.0 && self.share <= 1.0 && (1..=1000).contains(&self.steps)) {
            return Err(
                "the share must be above 0 and up to 1, and the steps from 1 to 1000".into()
            );
        }
        let (scale, [from, to]) = Scale::of([&self.from, &self.to])?;
        let precision = match &self.precision {
            Some(precision) => Scale::of([&self.from, precision])?.1[1],
            None => (to - from).abs() / 1000.0,
        };
        // A key such as a queue's length refuses a fraction.
        let accepts = |value: &str| {
            let trial = Trial { settings: vec![(self.key.clone(), value.into())], seed: 0 };
            trial.scenario(scenario).is_ok_and(|scenario| scenario.spec().is_ok())
        };
        let whole = Scale::whole().read(&self.from).is_some()
            && !accepts(&format!("{}.5", self.from.trim()));
        Ok((if whole { Scale::whole() } else { scale }, [from, to], precision))
    }

    fn sweep(
        &self,
        scenario: &Scenario,
        runner: &dyn Runner,
        values: Vec<String>,
    ) -> Result<Sweep, ExperimentError> {
        let design = Design::list(vec![(self.key.clone(), values)], self.seeds.iter().copied())?;
        Sweep::run_whole(scenario, design, runner)
    }

    /// A misspelt metric would otherwise read as a condition that never holds.
    fn check_metrics(&self, scan: &Sweep) -> Result<(), ExperimentError> {
        if let (None, Some((_, error))) = (scan.metrics().next(), scan.failures().next()) {
            return Err(ExperimentError::Failed(format!("every run failed; the first: {error}")));
        }
        match self.condition.metrics().find(|metric| scan.metrics().all(|known| known != *metric)) {
            Some(metric) => Err(ExperimentError::input(unknown("figure", metric, scan.metrics()))),
            None => Ok(()),
        }
    }

    fn judge(&self, sweep: &Sweep) -> Vec<Probe> {
        let probe = |(point, values): (usize, &Vec<String>)| {
            let held = sweep
                .runs_at(point)
                .filter(|&run| self.condition.holds(|f| sweep.value_or_never(run, f)));
            let share = held.count() as f64 / self.seeds.len() as f64;
            let failed_runs = sweep.failures_at(point);
            let lacks =
                |&run: &usize| self.condition.metrics().any(|f| sweep.value(run, f).is_none());
            let runs_without_metric = sweep.runs_at(point).filter(lacks).count() - failed_runs;
            let (value, holds) = (values[0].clone(), share >= self.share);
            let reading = |metric| {
                let values = sweep.runs_at(point).filter_map(|run| sweep.value(run, metric));
                let extremes =
                    values.map(|it| [it; 2]).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
                Reading { mean: sweep.mean(point, metric), extremes }
            };
            let readings = self.condition.metrics().map(reading).collect();
            Probe { value, share, holds, failed_runs, runs_without_metric, readings }
        };
        sweep.design().points().iter().enumerate().map(probe).collect()
    }
}
