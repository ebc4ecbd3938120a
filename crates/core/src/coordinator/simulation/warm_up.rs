//! The stretch at the start of a run that its metrics leave out.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use serde_json::Value;

use super::Simulation;
use crate::coordinator::metrics::AgentMetrics;
use crate::input::listed;
use crate::{MetricValues, RunError, Time};

impl Simulation {
    /// The clock stops at the end of the warm-up, which like any other stop leaves the run as it is.
    pub(super) fn advance_through_warm_up(&mut self, end: Time) -> Result<(), RunError> {
        let warm_up = self.world.clock.warm_up();
        if self.restarted.is_none() && warm_up <= end {
            self.advance(warm_up)?;
            if self.now() < warm_up {
                return Ok(());
            }
            self.restarted = Some(self.restart_metrics());
        }
        self.advance(end)
    }

    /// Gives the agents and groups that restarted theirs.
    fn restart_metrics(&mut self) -> Vec<String> {
        let now = self.now();
        if let Some(grid) = self.world.grid.get_mut() {
            grid.restart_figures(now);
        }
        let mut groups = IndexSet::<_, FxBuildHasher>::default();
        for (index, agent) in self.agents.iter_mut().enumerate() {
            if agent.as_mut().is_some_and(|agent| agent.restart_metrics(now)) {
                groups.insert(self.world.metrics.group_of(index.into()));
            }
        }
        groups.into_iter().map(String::from).collect()
    }

    /// At the end of the run: who restarted their metrics, and whether the warm-up was over.
    pub(super) fn close_warm_up(&mut self) -> (Vec<String>, bool) {
        if let Some(restarted) = self.restarted.take() {
            return (restarted, true);
        }
        self.world.warnings.push("the run ended within `warm_up`, so its figures cover no time");
        (self.restart_metrics(), false)
    }
}

/// Names the groups with metrics that have neither restarted them nor asked when the warm-up ends.
pub(super) fn whole_run_warning(
    groups: &MetricValues,
    restarted: &[String],
    metrics: &AgentMetrics,
) -> Option<String> {
    let restarted = IndexSet::<_, FxBuildHasher>::from_iter(restarted);
    let is_whole = |name: &&String| !restarted.contains(name) && !metrics.heeds_warm_up(name);
    let names = listed(groups.keys().filter(is_whole));
    (!names.is_empty()).then(|| {
        format!(
            "the figures of {names} cover the whole run, while the others leave out `warm_up`; an \
             agent of your own can count from `ctx.warm_up`"
        )
    })
}

/// The grid's metrics with every number and name made null.
pub(super) fn without_values(metrics: MetricValues) -> MetricValues {
    let clear = |value| match value {
        Value::Object(inner) => without_values(inner).into(),
        _ => Value::Null,
    };
    metrics.into_iter().map(|(name, value)| (name, clear(value))).collect()
}
