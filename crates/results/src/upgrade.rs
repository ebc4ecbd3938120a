//! Gives a summary of format 1 what later ones store about their metrics.

use std::collections::BTreeSet;

use gridloom_core::metric::table;

use crate::StoredRun;
use crate::report::applications;

/// The scenario tells the kind of each built-in agent, and the flow of each flood.
pub(crate) fn upgrade_format_1(StoredRun { summary, scenario, charts, .. }: &mut StoredRun) {
    summary.without_floods = charts.as_ref().and_then(|charts| charts.without_floods.clone());
    let scenario: toml::Table = scenario.parse().unwrap_or_default();
    let events = scenario.get("event").and_then(toml::Value::as_array).into_iter().flatten();
    let floods: BTreeSet<_> =
        events.filter_map(|event| event.get("flood")?.get("flow")?.as_str()).collect();
    summary.floods = floods.into_iter().map(String::from).collect();
    for (group, kind) in applications(&scenario) {
        let metrics = summary.agents.get(group).and_then(|metrics| metrics.as_object());
        for name in metrics.into_iter().flat_map(|metrics| metrics.keys()) {
            if let Some(def) = table::find(table::of_agent(kind), name) {
                summary.metrics.define(group, name, def.clone());
            }
        }
    }
}
