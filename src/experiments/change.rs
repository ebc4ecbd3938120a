//! How a sweep's metrics change from point to point, and which change most.

use gridloom_core::metric::{MetricDef, Role, Worse};
use gridloom_results::metric_table::{
    Verdict, is_resolved, is_same, relative_change, solver_tolerance,
};
use gridloom_results::{Comparison, Status};
use serde::Serialize;

use super::{Estimate, Sweep};

/// How a metric at one point stands to that at its reference, seed by seed.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub(super) struct Change {
    /// The difference of the means. There is none if the change is in how often it is "never".
    difference: Option<Estimate>,
    verdict: Verdict,
    may_be_chance: bool,
    /// From 0 for no change to 1, so that metrics of different units can be ordered.
    size: f64,
}

impl Change {
    fn is_clear(&self) -> bool {
        self.verdict != Verdict::Same && !self.may_be_chance
    }
}

impl Sweep {
    /// The metrics that differ between the complete runs by more than their numerical error. Those
    /// that the keys move by more than chance come first, among them the key metrics, and among
    /// those of one part of the summary the one that moves most.
    pub fn metrics_that_vary(&self) -> Vec<&str> {
        let order = |metric: &str| {
            let changes = self.changes(metric).into_iter().flatten().filter(Change::is_clear);
            let size = changes.map(|change| change.size).reduce(f64::max);
            let part = ["agents", "grid", "without_floods", "messages"];
            let part = part.map(|part| !metric.starts_with(part));
            // The bits of a positive number are in its order.
            let size = size.map(f64::to_bits);
            (size.is_none(), !self.is_key(metric), part, std::cmp::Reverse(size))
        };
        let mut metrics: Vec<&str> = self.metrics().filter(|metric| self.varies(metric)).collect();
        metrics.sort_by_cached_key(|metric| order(metric));
        metrics
    }

    pub(super) fn varies(&self, metric: &str) -> bool {
        let def = self.definition(metric);
        let mut values = self.complete_runs().map(|run| self.value_or_never(run, metric));
        let first = values.next().flatten();
        values.any(|value| match (first, value) {
            (Some(first), Some(value)) => !is_same(metric, &def, first, value),
            _ => first != value,
        })
    }

    pub(super) fn complete_runs(&self) -> impl Iterator<Item = usize> {
        (0..self.design().runs()).filter(|&run| self.outcome(run).0 == Status::Complete)
    }

    /// Whether runs are usually judged by it. So it is with all that an agent reports undeclared.
    pub(super) fn is_key(&self, metric: &str) -> bool {
        let is_part = metric.starts_with("flows.") || metric.starts_with("grid.feeders.");
        let is_key = match self.definitions().get(metric) {
            Some(def) => def.role == Role::Key && !metric.contains(".lost_by_cause."),
            None => metric.starts_with("agents."),
        };
        is_key && !is_part && !self.may_count_floods(metric)
    }

    pub(super) fn may_count_floods(&self, metric: &str) -> bool {
        (metric.starts_with("messages.") || metric.starts_with("flows."))
            && self.columns.contains_key("without_floods.sent")
    }

    /// A change for each point that has a reference, unless a run of either failed or lacks the
    /// metric: the runs that are left would give too kind a picture.
    pub(super) fn changes(&self, metric: &str) -> Vec<Option<Change>> {
        let mut def = self.definition(metric);
        if !self.can_judge(metric) {
            def.worse = Worse::Neither;
        }
        let points = 0..self.design().points().len();
        let among = points.clone().filter_map(|point| self.reference(point)).count();
        let tolerance = self.tolerance();
        let change =
            |point| self.change(metric, &def, [self.reference(point)?, point], among, tolerance);
        points.map(change).collect()
    }

    /// The points at which some of `metrics` have this verdict by more than chance, each with its
    /// values and those metrics.
    pub fn judged<'a>(
        &'a self,
        metrics: &'a [String],
        verdict: Verdict,
    ) -> Vec<(&'a [String], Vec<&'a str>)> {
        let mut points =
            Vec::from_iter(self.design().points().iter().map(|it| (&it[..], Vec::new())));
        for metric in metrics {
            for (change, (_, found)) in self.changes(metric).into_iter().zip(&mut points) {
                if change.is_some_and(|it| it.verdict == verdict && !it.may_be_chance) {
                    found.push(metric.as_str());
                }
            }
        }
        points.retain(|(_, found)| !found.is_empty());
        points
    }

    /// The loosest that any of its runs had.
    fn tolerance(&self) -> f64 {
        let key = self.design().keys().iter().position(|key| key == "grid.tolerance");
        let varied = self.design().points().iter().filter_map(|point| point[key?].parse().ok());
        let own = self.measuring.iter().flatten().map(|it| it.tolerance);
        own.chain(varied).reduce(f64::max).unwrap_or(solver_tolerance(None))
    }

    /// Whether all the sweeps that it holds are known to measure a metric in the same way.
    fn measure_alike(&self, metric: &str) -> bool {
        let [first, others @ ..] = &self.measuring[..] else { return true };
        others.iter().all(|other| {
            first.as_ref().zip(other.as_ref()).is_some_and(|(first, other)| {
                let keys = other.differences_from(first);
                !keys.into_iter().any(|key| Comparison::is_redefined_by(metric, key))
            })
        })
    }

    fn can_judge(&self, metric: &str) -> bool {
        let redefines = |key: &String| Comparison::is_redefined_by(metric, key);
        self.measure_alike(metric)
            && !self.may_count_floods(metric)
            && !self.design().keys().iter().any(redefines)
            && (metric.starts_with("agents.") || !self.varies("simulated_s"))
    }

    fn change(
        &self,
        metric: &str,
        def: &MetricDef,
        [from, point]: [usize; 2],
        among: usize,
        tolerance: f64,
    ) -> Option<Change> {
        let values = |point| -> Option<Vec<f64>> {
            self.runs_at(point).map(|run| self.value_or_never(run, metric)).collect()
        };
        let (mut first, mut own) = (values(from)?, values(point)?);
        let has_never = first.iter().chain(&own).any(|value| value.is_infinite());
        if has_never {
            let is_never = |value: &mut f64| *value = value.is_infinite().into();
            first.iter_mut().chain(&mut own).for_each(is_never);
        }
        let difference = Estimate::of(own.iter().zip(&first).map(|(own, first)| own - first))?;
        let (first, own) = (Estimate::of(first)?.mean, Estimate::of(own)?.mean);
        let of_share = MetricDef::default().worse(def.worse);
        let def = if has_never { &of_share } else { def };
        let verdict = match is_same(metric, def, first, own) {
            // As many runs had no time, and the others' times may differ.
            true if has_never && own < 1.0 => return None,
            true => Verdict::Same,
            false if !has_never && !is_resolved(metric, def, first, own, tolerance) => {
                Verdict::Changed
            }
            false => Verdict::of(def, first, own),
        };
        Some(Change {
            difference: (!has_never).then_some(difference),
            verdict,
            may_be_chance: difference.may_be_chance(among),
            size: if has_never { 1.0 } else { relative_change(def, first, own) },
        })
    }
}
