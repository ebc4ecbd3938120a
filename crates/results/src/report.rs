//! The report of a run, and of several runs overlaid.
//!
//! A report is a [`Page`]: data as JSON, and the scripts in `web/` that draw it in the browser.

mod page;

use std::collections::BTreeMap;

use serde_json::{Value, json};

pub use self::page::Page;

use crate::Comparison;
use crate::metric_table::MetricTable;
use crate::summary::Summary;

/// A longer scenario is shown only in part.
const MOST_SCENARIO_BYTES: usize = 32 << 10;

/// The page kind of a run's `report.html`.
pub const RUN: &str = "run";
/// The page kind of a comparison of any runs.
pub const COMPARISON: &str = "comparison";
/// The page kind of a run's comparison with its baseline.
pub const BASELINE: &str = "baseline";
/// The page kind of a sweep, or of several.
pub const SWEEP: &str = "sweep";
const LIMIT: &str = "limit";
const RANK: &str = "rank";
/// Every kind of page.
pub const KINDS: [&str; 6] = [RUN, COMPARISON, BASELINE, SWEEP, LIMIT, RANK];

const BARS: &str = include_str!("../web/bars.js");
const SECTIONS: [&str; 6] = [
    include_str!("../web/clock.js"),
    include_str!("../web/figures.js"),
    include_str!("../web/timeline.js"),
    include_str!("../web/traffic.js"),
    include_str!("../web/courses.js"),
    include_str!("../web/messages.js"),
];
const RUN_SECTIONS: [&str; 21] = [
    include_str!("../web/map/layout.js"),
    include_str!("../web/map/bands.js"),
    include_str!("../web/map/model.js"),
    include_str!("../web/map/supply.js"),
    include_str!("../web/map/incidents.js"),
    include_str!("../web/map/shapes.js"),
    include_str!("../web/map/drawing.js"),
    include_str!("../web/map/labels.js"),
    include_str!("../web/map/legend.js"),
    include_str!("../web/map/view.js"),
    include_str!("../web/map/pointer.js"),
    include_str!("../web/map/search.js"),
    include_str!("../web/map/details.js"),
    include_str!("../web/map/profile.js"),
    include_str!("../web/map/files.js"),
    include_str!("../web/map/section.js"),
    include_str!("../web/protection.js"),
    include_str!("../web/scada.js"),
    include_str!("../web/cost.js"),
    include_str!("../web/answer.js"),
    include_str!("../web/run.js"),
];

/// One run's results, as a report takes them.
#[derive(Debug, Clone)]
pub struct ReportedRun<'a> {
    /// What to call it.
    pub name: &'a str,
    /// Its summary.
    pub summary: &'a Summary,
    /// What `timing.json` holds, or null.
    pub timing: &'a Value,
    /// The scenario as run.
    pub scenario: &'a str,
    /// The contents of `charts.json`, if there is one.
    pub charts: Option<Vec<u8>>,
}

/// The report of one run.
pub fn of_run(run: ReportedRun<'_>) -> Page {
    let metrics = MetricTable::new(&[run.summary]);
    page_of(RUN, vec![run], &metrics, &[]).scripts(RUN_SECTIONS)
}

/// The report of several runs, each set against the first. `kind` is [`COMPARISON`] or
/// [`BASELINE`].
pub fn of_comparison(kind: &'static str, comparison: &Comparison<'_>) -> Page {
    let Comparison { runs, metrics, warnings, asked, differences } = comparison;
    let runs = runs.iter().map(|(name, run)| run.reported(name)).collect();
    let first =
        |keys: &Vec<String>| json!({ "keys": keys[..keys.len().min(6)], "in_all": keys.len() });
    let data =
        json!({ "asked": asked, "differences": Vec::from_iter(differences.iter().map(first)) });
    let page =
        page_of(kind, runs, metrics, warnings).data("comparison", data.to_string().into_bytes());
    page.scripts([BARS, include_str!("../web/comparison.js")])
}

/// The report of a sweep, from the data that `web/sweep.js` reads.
pub fn of_sweep(sweep: &Value) -> Page {
    of_experiment(SWEEP, sweep)
        .scripts([include_str!("../web/sweep-charts.js"), include_str!("../web/sweep.js")])
}

/// The page of a limit, from the data that `web/limit.js` reads.
pub fn of_limit(limit: &Value) -> Page {
    of_experiment(LIMIT, limit).scripts([include_str!("../web/limit.js")])
}

/// The page of a ranking, from the data that `web/rank.js` reads.
pub fn of_rank(ranking: &Value) -> Page {
    of_experiment(RANK, ranking).scripts([include_str!("../web/rank.js")])
}

fn of_experiment(kind: &'static str, data: &Value) -> Page {
    let page = Page::new(kind).data(kind, data.to_string().into_bytes());
    page.scripts([BARS, include_str!("../web/key-axis.js"), include_str!("../web/means.js")])
}

fn page_of(
    kind: &'static str,
    runs: Vec<ReportedRun<'_>>,
    metrics: &MetricTable,
    warnings: &[String],
) -> Page {
    let report = json!({
        "kind": kind,
        "version": env!("CARGO_PKG_VERSION"),
        "figures": metrics,
        "warnings": warnings,
        "runs": runs.iter().map(outline).collect::<Vec<_>>(),
    });
    let mut page = Page::new(kind).data("report", report.to_string().into_bytes());
    for (index, run) in runs.into_iter().enumerate() {
        page = page.data(&format!("charts-{index}"), run.charts.unwrap_or_else(|| b"null".into()));
    }
    page.scripts(SECTIONS)
}

/// The table under `agents` that each built-in agent or group comes from, by its name.
pub(crate) fn applications(scenario: &toml::Table) -> BTreeMap<&str, &str> {
    let kinds = scenario.get("agents").and_then(toml::Value::as_table).into_iter().flatten();
    let named = kinds.flat_map(|(kind, agents)| {
        let agents = agents.as_array().into_iter().flatten();
        agents.filter_map(move |agent| Some((agent.get("name")?.as_str()?, kind.as_str())))
    });
    named.collect()
}

/// The part of a summary that is shown, which is small however many flows and agents there are.
fn outline(run: &ReportedRun<'_>) -> Value {
    let summary = run.summary;
    let scenario: toml::Table = run.scenario.parse().unwrap_or_default();
    json!({
        "name": run.name,
        "status": summary.status,
        "error": summary.error,
        "warnings": summary.warnings,
        "seed": summary.seed.to_string(),
        "start": summary.start,
        // The summary has only the offset at the start, which does not hold past a change of the clocks.
        "time_zone": scenario.get("time_zone"),
        "applications": applications(&scenario),
        "duration_s": summary.duration_s,
        "simulated_s": summary.simulated_s,
        "warm_up_s": summary.warm_up.as_ref().map_or(0.0, |it| it.duration_s),
        "has_figures": summary.has_metrics(),
        "grid": summary.has_grid().then_some(&summary.grid),
        "messages": summary.messages,
        "without_floods": summary.without_floods,
        "floods": summary.floods,
        "flows": crate::summary::busiest(summary.flows.iter(), |flow| flow.sent),
        "flows_in_all": summary.flows.len(),
        "timing": run.timing,
        "scenario": &run.scenario[..run.scenario.floor_char_boundary(MOST_SCENARIO_BYTES)],
        "is_scenario_cut_short": run.scenario.len() > MOST_SCENARIO_BYTES,
    })
}
