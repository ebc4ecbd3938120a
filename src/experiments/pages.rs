//! What the pages of experiments draw. Their scripts are in `crates/results/web`.

use std::collections::HashSet;

use gridloom_core::metric::MetricDef;
use gridloom_results::metric_table::{is_resolved, is_same, solver_tolerance};
use gridloom_results::report::{self, Page};
use serde_json::{Value, json};

use super::scale::Scale;
use super::subject::Subject;
use super::{Limit, LimitSearch, Mean, RankBy, Ranking, Sweep, labels};
use crate::Scenario;

/// A page holds at most so much; the tables and the JSON have it all.
const MOST_POINTS: usize = 2_000;
const MOST_MEANS: usize = 40_000;
const MOST_METRICS: usize = 300;
const MOST_PARTS: usize = 2_000;

impl Sweep {
    /// The sweep's page.
    pub fn page(&self) -> Page {
        let all = self.design().points();
        let points = &all[..all.len().min(MOST_POINTS)];
        let (asked, varying) = (self.asked_metrics(), self.metrics_that_vary());
        let is_own = |metric: &&str| metric.starts_with("agents.") && self.is_key(metric);
        let own = varying.iter().copied().chain(self.metrics()).filter(is_own).take(4);
        let mut seen = HashSet::new();
        let wanted = asked.iter().map(String::as_str).chain(own).chain(varying.iter().copied());
        let wanted: Vec<&str> = wanted.filter(|metric| seen.insert(*metric)).collect();
        let most = (MOST_MEANS / points.len()).min(MOST_METRICS);
        let (drawn, left_out) = wanted.split_at(wanted.len().min(most));

        let figure = |metric: &&str| {
            let means = (0..points.len()).map(|point| self.mean(point, metric));
            let mut figure = means_of(metric, &self.definition(metric), means);
            figure["changes"] = json!(self.changes(metric)[..points.len()]);
            figure["is_asked"] = asked.iter().any(|it| it == metric).into();
            figure["is_key"] = self.is_key(metric).into();
            figure["has_floods"] = self.may_count_floods(metric).into();
            figure["varies"] = self.varies(metric).into();
            figure
        };
        let constants: Vec<_> = self.metrics().filter(|metric| !seen.contains(metric)).collect();
        let constant = |metric: &&str| {
            let value = self.value_or_never(self.complete_runs().next()?, metric)?;
            let (label, unit) = labels::of_metric(metric, &self.definition(metric));
            let value = if value.is_finite() { json!(value) } else { json!("never") };
            Some(json!({ "key": metric, "label": label, "unit": unit, "value": value }))
        };
        let key = |(index, name): (usize, &String)| {
            key_of(name, points.iter().map(|point| point[index].as_str()))
        };
        let data = json!({
            "summary": self.summary(),
            "points": points,
            "keys": Vec::from_iter(self.design().keys().iter().enumerate().map(key)),
            "references": Vec::from_iter((0..points.len()).map(|point| self.reference(point))),
            "is_comparison": self.references.is_some(),
            "figures": Vec::from_iter(drawn.iter().map(figure)),
            "left_out": &left_out[..left_out.len().min(MOST_METRICS)],
            "left_out_in_all": left_out.len(),
            "constants": Vec::from_iter(constants.iter().take(MOST_METRICS).filter_map(constant)),
            "constants_in_all": constants.len(),
        });
        report::of_sweep(&data)
    }
}

impl LimitSearch {
    /// The page of the answer that this search gave for `scenario`.
    pub fn page(&self, scenario: &Scenario, limit: &Limit) -> Page {
        let figure = |(index, (metric, bound)): (usize, (&str, f64))| {
            let def = limit.definitions.get(metric);
            let def = def.unwrap_or_else(|| MetricDef::new(metric.to_owned(), ""));
            let readings = || limit.probes.iter().map(|probe| &probe.readings[index]);
            let mut figure = means_of(metric, &def, readings().map(|it| it.mean));
            figure["bound"] = bound.into();
            figure["extremes"] = readings().map(|it| json!(it.extremes)).collect();
            figure
        };
        report::of_limit(&json!({
            "subject": Subject::of(scenario),
            "key": key_of(&self.key, limit.probes.iter().map(|probe| probe.value.as_str())),
            "condition": self.condition.to_string(),
            "share": self.share,
            "seeds": self.seeds.len(),
            "answer": limit,
            "figures": Vec::from_iter(self.condition.bounds().enumerate().map(figure)),
        }))
    }
}

impl RankBy {
    /// The page of the answer that this question got for `scenario`.
    pub fn page(&self, scenario: &Scenario, ranking: &Ranking) -> Page {
        let (def, undisturbed) = (&ranking.definition, ranking.undisturbed);
        let base = undisturbed.or(ranking.partial_undisturbed).map_or(0.0, |it| it.mean);
        let tolerance = solver_tolerance(scenario.table().get("grid"));
        let (label, unit) = labels::of_metric(&self.metric, def);
        let parts = ranking.parts.iter().take(MOST_PARTS).map(|part| {
            let is_same =
                part.change.is_some_and(|it| is_same(&self.metric, def, base, base + it.mean));
            let is_resolved = (part.change)
                .is_some_and(|it| is_resolved(&self.metric, def, base, base + it.mean, tolerance));
            let may_be_chance = part.change.is_some_and(|it| it.may_be_chance(ranking.parts.len()));
            let runs = part.coverage.to_string();
            json!({
                "part": part,
                "runs": runs,
                "is_same": is_same,
                "is_resolved": is_resolved,
                "may_be_chance": may_be_chance,
            })
        });
        report::of_rank(&json!({
            "subject": Subject::of(scenario),
            "figure": { "key": self.metric, "label": label, "unit": unit },
            "at": self.at.to_string(),
            "until": self.until.map(|until| until.to_string()),
            "seeds": self.seeds.len(),
            "lower_is_worse": ranking.lower_is_worse,
            "undisturbed": undisturbed,
            "partial_undisturbed": ranking.partial_undisturbed,
            "undisturbed_runs": ranking.coverage.to_string(),
            "undisturbed_never": ranking.coverage.never,
            "parts": Vec::from_iter(parts),
            "parts_in_all": ranking.parts.len(),
            "warnings": ranking.warnings,
        }))
    }
}

/// A metric at each point. A mean over only some of the runs stands apart, in `gaps`.
fn means_of(metric: &str, def: &MetricDef, means: impl Iterator<Item = Mean>) -> Value {
    let at = |Mean { coverage, value, partial_value, .. }| {
        let (runs, never) = (coverage.to_string(), coverage.never);
        let gap = || json!({ "partial": partial_value, "runs": runs, "never": never });
        (value, (!coverage.is_whole()).then(gap))
    };
    let (means, gaps): (Vec<_>, Vec<_>) = means.map(at).unzip();
    let (label, unit) = labels::of_metric(metric, def);
    json!({ "key": metric, "label": label, "unit": unit, "means": means, "gaps": gaps })
}

/// A key, with its values as numbers of one unit if they are such.
fn key_of<'a>(name: &str, values: impl Iterator<Item = &'a str> + Clone) -> Value {
    let (unit, numbers) = Scale::in_one_unit(values).unzip();
    let (label, bare_unit) = labels::of_key(name);
    json!({ "name": name, "label": label, "bare_unit": bare_unit, "unit": unit, "numbers": numbers })
}
