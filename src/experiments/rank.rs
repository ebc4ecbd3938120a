//! Which of the network's parts matter most.

use std::collections::BTreeSet;

use gridloom_core::event::EventSpec;
use gridloom_core::input::{Selection, unknown};
use gridloom_core::metric::{MetricDef, Worse};
use gridloom_core::{NodeId, Time};
use serde::Serialize;

use super::{Coverage, Design, Estimate, ExperimentError, Mean, Runner, Sweep};
use crate::Scenario;

/// The question: whose failure moves `figure` most?
#[derive(Debug, Clone)]
pub struct RankBy {
    /// A metric of the summary, such as `grid.not_served_kwh`.
    pub metric: String,
    /// Whether a fall is the harm, for a metric whose definition does not say, or to overrule it.
    pub lower_is_worse: Option<bool>,
    /// Whether to fail each node.
    pub nodes: bool,
    /// Whether to cut each link, and each radio's hops to its best neighbours.
    pub links: bool,
    /// If given, only these nodes fail, and the links that end at them.
    pub group: Option<Selection>,
    /// When each failure begins.
    pub at: Time,
    /// When it is repaired; by default never.
    pub until: Option<Time>,
    /// The seeds of each failure.
    pub seeds: Vec<u64>,
}

/// The answer.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Ranking {
    /// The metric with nothing failed, if every run gave it.
    pub undisturbed: Option<Estimate>,
    /// Otherwise its mean over the runs that did.
    pub partial_undisturbed: Option<Estimate>,
    /// How many did.
    pub coverage: Coverage,
    /// Whether a fall was taken as the harm.
    pub lower_is_worse: bool,
    /// The worst first. A run that failed or lacks the metric counts as worse than any number,
    /// and "never" as later than any time.
    pub parts: Vec<FailureImpact>,
    /// Those of the undisturbed runs.
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub(super) definition: MetricDef,
}

/// What one part's failure does.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct FailureImpact {
    /// `node`, or the kind of link.
    pub kind: &'static str,
    /// Its name.
    pub name: String,
    /// The change in the metric, seed by seed, if every run gave it.
    pub change: Option<Estimate>,
    /// Otherwise the change over the seeds that gave it both with and without the failure.
    pub partial_change: Option<Estimate>,
    /// How many of the runs with this failure gave it.
    pub coverage: Coverage,
    /// The runs that failed or lacked the metric.
    #[serde(rename = "runs_without_figure")]
    pub runs_without_metric: usize,
}

impl RankBy {
    /// Runs the scenario undisturbed, and with each part failed in turn.
    pub fn run(
        &self,
        scenario: &Scenario,
        runner: &dyn Runner,
    ) -> Result<Ranking, ExperimentError> {
        let scenario = &scenario.sharing_feeders();
        let mut study = runner.build(scenario)?;
        if self.at >= study.spec().duration {
            return Err(ExperimentError::input("the failures would begin after the run has ended"));
        }
        let parts = self.parts(&mut study).map_err(ExperimentError::input)?;
        if parts.is_empty() {
            return Err(ExperimentError::input("the network has nothing of that kind to fail"));
        }
        let with = |extra: Option<&EventSpec>| {
            let events: Vec<_> = study.spec().event.iter().chain(extra).collect();
            toml::Value::try_from(events)
                .map(|events| events.to_string())
                .map_err(ExperimentError::input)
        };
        let extras = [None].into_iter().chain(parts.iter().map(|(.., event)| Some(event)));
        let events = extras.map(with).collect::<Result<Vec<_>, _>>()?;
        let sweep = |events| {
            let design = Design::list(vec![("event".into(), events)], self.seeds.iter().copied())?;
            Sweep::run_whole(scenario, design, runner)
        };
        // One point first, so that a misspelt metric is refused before the long part.
        let first = sweep(events[..1].to_vec())?;
        let (undisturbed, lower_is_worse) = self.undisturbed(&first)?;
        let sweep = sweep(events)?;
        // A cause of loss may show only once a part has failed.
        sweep.select(std::slice::from_ref(&self.metric)).map_err(ExperimentError::input)?;

        let harm = |((kind, name, _), point)| {
            let Mean { coverage, difference, partial_difference, .. } =
                sweep.mean(point, &self.metric);
            let (change, partial_change) = (difference, partial_difference);
            let runs_without_metric = coverage.runs() - coverage.given;
            FailureImpact { kind, name, change, partial_change, coverage, runs_without_metric }
        };
        let mut parts: Vec<FailureImpact> = parts.into_iter().zip(1..).map(harm).collect();
        let sign = if lower_is_worse { -1.0 } else { 1.0 };
        let severity = |harm: &FailureImpact| {
            let Coverage { never, missing, failed, .. } = harm.coverage;
            let change = harm.change.or(harm.partial_change).map_or(0.0, |change| change.mean);
            // Adding zero makes -0 equal to 0.
            [(failed + missing) as f64 + sign * never as f64, sign * change].map(|it| it + 0.0)
        };
        parts.sort_by(|a, b| {
            let (a, b) = (severity(a), severity(b));
            b[0].total_cmp(&a[0]).then(b[1].total_cmp(&a[1]))
        });
        let Mean { coverage, value: undisturbed, partial_value, .. } = undisturbed;
        Ok(Ranking {
            undisturbed,
            partial_undisturbed: partial_value,
            coverage,
            lower_is_worse,
            parts,
            warnings: first.distinct_warnings(),
            definition: sweep.definition(&self.metric),
        })
    }

    /// The metric with nothing failed, and whether a fall is the harm.
    fn undisturbed(&self, sweep: &Sweep) -> Result<(Mean, bool), ExperimentError> {
        if let Some((_, error)) = sweep.failures().next() {
            return Err(ExperimentError::Failed(format!("the undisturbed run failed: {error}")));
        }
        let (metric, mean) = (&self.metric, sweep.mean(0, &self.metric));
        if mean.coverage.missing == mean.coverage.runs() {
            return Err(ExperimentError::input(match sweep.definitions().get(metric) {
                Some(_) => format!("`{metric}` has no number in any undisturbed run"),
                None => unknown("figure", metric, sweep.metrics()).to_string(),
            }));
        }
        let lower_is_worse = match (self.lower_is_worse, sweep.definition(metric).worse) {
            (Some(lower_is_worse), _) => lower_is_worse,
            (None, Worse::Neither) => {
                return Err(ExperimentError::input(format!(
                    "`{metric}` has no known direction of harm; give `--worse higher` or `--worse \
                     lower` (`worse=` in Python), or have its agent declare it"
                )));
            }
            (None, worse) => worse == Worse::Lower,
        };
        Ok((mean, lower_is_worse))
    }

    /// The kind and name of each part, and the event that fails it.
    fn parts(
        &self,
        study: &mut crate::Study,
    ) -> Result<Vec<(&'static str, String, EventSpec)>, String> {
        let when = EventSpec { at: Some(self.at), until: self.until, ..EventSpec::default() };
        let edges = study.assembly.network().topology().edges.into_iter().filter(|_| self.links);
        let names = &study.assembly().names().nodes;
        let group = self.group.as_ref().map(|it| it.expand(|selector| names.select(selector)));
        let group = group.transpose()?.map(BTreeSet::from_iter);
        let is_chosen = |node: &NodeId| group.as_ref().is_none_or(|group| group.contains(node));
        let edges = edges.filter(|edge| edge.ends.iter().any(is_chosen));
        let nodes =
            names.iter().enumerate().filter(|&(index, _)| self.nodes && is_chosen(&index.into()));
        let nodes = nodes.map(|(_, name)| {
            (
                "node",
                name.to_owned(),
                EventSpec { disconnect: Some(Selection::from(name)), ..when.clone() },
            )
        });
        let links = edges.map(|edge| {
            let ends = edge.ends.map(|node| names.name(node.index()).to_owned());
            (edge.kind.name(), ends.join(" - "), EventSpec { cut: Some(ends), ..when.clone() })
        });
        Ok(nodes.chain(links).collect())
    }
}
