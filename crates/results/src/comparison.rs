//! Stored runs set against the first of them, and what keeps them from being comparable.

mod measuring;
mod setup;

use gridloom_core::input::unknown;
use gridloom_core::names::fits;
use toml::Value;

pub use self::measuring::Measuring;
use self::setup::Setup;
use crate::metric_table::{MetricRow, MetricTable, Verdict, is_resolved};
use crate::{Status, StoredRun};

/// The keys that say which time every metric covers.
const TIME_KEYS: [&str; 2] = ["duration", "warm_up"];
/// The keys that only say how to measure, each with the metrics that it defines.
const MEASURING_KEYS: [(&str, &[&str]); 4] = [
    ("grid.voltage_limits", &["voltage_outside_s", "undervoltage_s", "overvoltage_s"]),
    ("grid.unbalance_limit", &["unbalance_outside_s"]),
    ("grid.voltage_index", &["voltage_index"]),
    ("grid.dynamics.frequency_limits", &["frequency_outside_s"]),
];

/// Some runs' metrics, each judged against the first run's where that is fair.
#[derive(Debug, Clone)]
pub struct Comparison<'a> {
    /// The runs, each with its name.
    pub runs: Vec<(&'a str, &'a StoredRun)>,
    /// Their metrics.
    pub metrics: MetricTable,
    /// Why some changes are not judged, or may mislead.
    pub warnings: Vec<String>,
    /// The keys of the metrics to lead with.
    pub(crate) asked: Vec<String>,
    /// For each run, the keys in which its scenario differs from the first run's.
    pub(crate) differences: Vec<Vec<String>>,
}

impl<'a> Comparison<'a> {
    /// Compares each of `runs` with the first.
    pub fn new(runs: Vec<(&'a str, &'a StoredRun)>) -> Comparison<'a> {
        let summaries: Vec<_> = runs.iter().map(|(_, run)| &run.summary).collect();
        let metrics = MetricTable::new(&summaries);
        let setups: Vec<_> = runs.iter().map(|(_, run)| Setup::of(run)).collect();
        let differences = setups.iter().map(|it| it.differences_from(&setups[0])).collect();
        let (warnings, asked) = Default::default();
        let mut comparison = Comparison { runs, metrics, warnings, asked, differences };
        for (run, setup) in setups.iter().enumerate() {
            comparison.check_length(run);
            comparison.check_setup(run, setup, &setups[0]);
            comparison.check_resolution(run, setup.tolerance().max(setups[0].tolerance()));
        }
        comparison
    }

    /// Leads with the metrics that these names or patterns stand for, and gives their rows.
    pub fn lead_with(&mut self, selectors: &[String]) -> Result<MetricTable, String> {
        let mut asked = MetricTable::default();
        for selector in selectors {
            let rows = &self.metrics.rows;
            let mut found = rows.iter().filter(|row| fits(selector, &row.key)).peekable();
            found
                .peek()
                .ok_or_else(|| unknown("figure", selector, rows.iter().map(|it| &*it.key)))?;
            let new = Vec::from_iter(found.filter(|row| !asked.rows.contains(row)).cloned());
            asked.rows.extend(new);
        }
        self.asked = asked.rows.iter().map(|row| row.key.clone()).collect();
        Ok(asked)
    }

    /// Whether another value of the scenario's `key` changes what `metric` measures, so that a
    /// change in it is no gain and no harm.
    pub fn is_redefined_by(metric: &str, key: &str) -> bool {
        let has_part = |name: &str| key.split('.').any(|part| part == name);
        let measures = |&(setting, metrics): &(&str, &[&str])| {
            has_part(last_part(setting)) && is_grid_metric_among(metric, metrics)
        };
        TIME_KEYS.contains(&key)
            || (metric.starts_with("grid.")
                && key.starts_with("grid.")
                && last_part(key) == "feeder")
            || MEASURING_KEYS.iter().any(measures)
    }

    fn check_length(&mut self, run: usize) {
        let [(first_name, first), (name, own)] =
            [0, run].map(|run| (self.runs[run].0, &self.runs[run].1.summary));
        let reached = own.simulated_s;
        let [first_warm_up, warm_up] =
            [first, own].map(|it| it.warm_up.as_ref().map_or(0.0, |it| it.duration_s));
        if !own.has_metrics() {
            self.warnings
                .push(format!("{name} was stopped before it could sum up, and has no figures"));
        } else if own.status != Status::Complete {
            self.warnings.push(format!(
                "{name} is not complete: its figures cover {reached} s of {} s",
                own.duration_s
            ));
        } else if warm_up != first_warm_up {
            self.warnings.push(format!(
                "{name} has a warm-up of {warm_up} s, but {first_name} has one of {first_warm_up} s"
            ));
        } else if first.has_metrics() && reached != first.simulated_s {
            self.warnings.push(format!(
                "{name} covers {reached} s, but {first_name} covers {} s; totals over different lengths \
                 of time are not judged",
                first.simulated_s
            ));
        }
        if (warm_up, reached) != (first_warm_up, first.simulated_s) {
            // When an agent ends the run, how soon it does so is what there is to compare.
            let is_agents = |key: &str| key.starts_with("agents.");
            let ended_by_agents = (warm_up, own.duration_s) == (first_warm_up, first.duration_s)
                && [own.status, first.status] == [Status::Complete; 2];
            self.withhold_verdicts(run, |key| !(ended_by_agents && is_agents(key)));
        }
    }

    fn check_setup(&mut self, run: usize, own: &Setup, first: &Setup) {
        let (name, first_name) = (self.runs[run].0, self.runs[0].0);
        if own.value("grid").is_none() || first.value("grid").is_none() {
            return;
        }
        let is_one_release = self.runs[run].1.summary.format == self.runs[0].1.summary.format;
        if !is_one_release {
            self.warnings.push(format!(
                "{name} and {first_name} are from releases whose defaults and grid figures differ, \
                 which may explain a change; run the older scenario again"
            ));
        }
        if own.has_other_feeder_than(first) {
            self.warnings.push(format!(
                "{name} ran on another feeder than {first_name}, so the grid's figures are not judged"
            ));
            self.withhold_verdicts(run, |key| key.starts_with("grid."));
        }
        for (setting, metrics) in MEASURING_KEYS {
            let values = [own, first].map(|setup| setup.value(setting));
            let both_have = |row: &MetricRow| {
                is_grid_metric_among(&row.key, metrics)
                    && [0, run].iter().all(|&run| !row.values[run].is_null())
            };
            // A key whose default depends on the feeder is stored only if it was given.
            let are_known = !values.contains(&None)
                || (is_one_release && self.metrics.rows.iter().any(both_have));
            if values[0] != values[1] && are_known {
                let [value, first] =
                    values.map(|it| it.map_or("the default".into(), Value::to_string));
                self.warnings.push(format!(
                    "{name} has {setting} = {value}, but {first_name} has {first}, so the \
                     change in {} is not judged",
                    metrics.join(", ")
                ));
                self.withhold_verdicts(run, |key| is_grid_metric_among(key, metrics));
            }
        }
    }

    fn check_resolution(&mut self, run: usize, tolerance: f64) {
        for row in self.metrics.rows.iter_mut().filter(|row| row.verdicts[run] != Verdict::Same) {
            if let (Some(first), Some(own)) = (row.values[0].as_f64(), row.values[run].as_f64())
                && !is_resolved(&row.key, &row.def, first, own, tolerance)
            {
                row.verdicts[run] = Verdict::Changed;
            }
        }
    }

    fn withhold_verdicts(&mut self, run: usize, applies: impl Fn(&str) -> bool) {
        for row in self.metrics.rows.iter_mut().filter(|row| applies(&row.key)) {
            if row.verdicts[run] != Verdict::Same {
                row.verdicts[run] = Verdict::Changed;
            }
        }
    }
}

fn last_part(key: &str) -> &str {
    key.rsplit('.').next().unwrap_or(key)
}

fn is_grid_metric_among(key: &str, metrics: &[&str]) -> bool {
    key.starts_with("grid.") && metrics.contains(&last_part(key))
}
