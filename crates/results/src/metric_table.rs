//! The metrics of one or more summaries side by side, as their definitions describe them.

mod verdict;

use std::collections::HashSet;

use gridloom_core::metric::{Absent, MetricDef, Metrics, Role, Worse};
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

pub use self::verdict::{Verdict, is_resolved, is_same, relative_change, solver_tolerance};
use crate::summary::{Messages, Summary};

/// A table of metrics ends here; `summary.json` has the rest.
const MOST_ROWS: usize = 300;
/// A longer map or list within a metric is data rather than a metric.
const MOST_MEMBERS: usize = 12;
/// Of a list of maps or lists, only this many are spelt out.
const MOST_ENTRIES: usize = 2;

/// The metrics of some runs.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct MetricTable {
    /// The grid's metrics, the messages', then the agents'.
    pub rows: Vec<MetricRow>,
    /// Whether there are more metrics than these.
    pub is_cut_short: bool,
}

/// One metric in each run.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct MetricRow {
    /// Where it is in `summary.json`, such as `grid.loss_kwh`.
    pub key: String,
    /// The heading that it comes under, such as `Grid` or an agent's name.
    pub section: String,
    /// What it means. A metric with no definition has its name as its label.
    #[serde(flatten)]
    pub def: MetricDef,
    /// Whether it has a definition.
    pub is_defined: bool,
    /// A number or a text for each run; null in a run to which it does not apply.
    pub values: Vec<Value>,
    /// For each run, how it stands to the first.
    pub verdicts: Vec<Verdict>,
    /// For each run, the [`relative_change`] from the first; 0 if either has no number.
    pub sizes: Vec<f64>,
}

impl MetricRow {
    /// How much higher the metric is in `run` than in the first run.
    pub fn change(&self, run: usize) -> Option<f64> {
        Some(self.values[run].as_f64()? - self.values[0].as_f64()?)
    }

    /// Gives absent values their meaning, judges each run, and puts the values into words.
    fn complete(&mut self, runs: &[&Summary]) {
        let mut numbers = Vec::new();
        for (value, run) in self.values.iter_mut().zip(runs) {
            let (number, shown) = match (&*value, self.def.absent) {
                (Value::Null, _) if !run.has_metrics() => (None, Value::Null),
                (Value::Null, Absent::Zero) => (Some(0.0), 0.into()),
                (Value::Null, Absent::Never) => (Some(f64::INFINITY), "never".into()),
                (&Value::Bool(yes), _) => (Some(yes.into()), if yes { "yes" } else { "no" }.into()),
                (other, _) => (other.as_f64(), other.clone()),
            };
            numbers.push(number);
            *value = shown;
        }
        for run in 0..runs.len() {
            let verdict = match (numbers[0], numbers[run]) {
                (Some(a), Some(b)) if is_same(&self.key, &self.def, a, b) => Verdict::Same,
                (Some(a), Some(b)) => Verdict::of(&self.def, a, b),
                _ if self.values[run] == self.values[0] => Verdict::Same,
                _ => Verdict::Changed,
            };
            if verdict == Verdict::Same {
                self.values[run] = self.values[0].clone();
            }
            self.verdicts.push(verdict);
            let pair = numbers[0].zip(numbers[run]).filter(|_| verdict != Verdict::Same);
            self.sizes.push(pair.map_or(0.0, |(a, b)| relative_change(&self.def, a, b)));
        }
    }
}

impl MetricTable {
    /// Every metric that any of the runs has. A run that was killed has none.
    pub fn new(runs: &[&Summary]) -> MetricTable {
        let mut table = Gathered { runs: runs.len(), ..Gathered::default() };
        runs.iter().for_each(|run| table.definitions.merge(run.metrics.clone()));
        let counted = || runs.iter().enumerate().filter(|(_, summary)| summary.has_metrics());
        for (run, summary) in counted().filter(|(_, summary)| summary.has_grid()) {
            table.run = run;
            summary.grid.iter().for_each(|(name, value)| table.add("Grid", "grid", name, value));
        }
        let has_floods = runs.iter().any(|summary| summary.without_floods.is_some());
        if runs.iter().any(|summary| summary.messages.sent > 0) {
            for (run, summary) in counted() {
                table.run = run;
                if has_floods {
                    let real = summary.without_floods.as_ref().unwrap_or(&summary.messages);
                    table.add_messages("Messages, without floods", "without_floods", real);
                    table.add_messages("Messages, with floods", "messages", &summary.messages);
                } else {
                    table.add_messages("Messages", "messages", &summary.messages);
                }
            }
        }
        let most_flows = runs.iter().map(|summary| summary.flows.len()).max().unwrap_or(0);
        if runs.len() > 1 && (2..=MOST_MEMBERS).contains(&most_flows) {
            for (run, summary) in counted() {
                table.run = run;
                summary.flows.iter().for_each(|(name, flow)| table.add_flow(name, flow));
            }
        }
        for (run, summary) in counted() {
            table.run = run;
            for (agent, metrics) in summary.agents.iter().take(MOST_ROWS + 1) {
                let prefix = format!("agents.{agent}");
                let metrics = metrics.as_object().into_iter().flatten();
                metrics.for_each(|(name, value)| table.add(agent, &prefix, name, value));
            }
        }
        // That more of a flood arrived is no gain, and that less did is no harm.
        let floods = runs.iter().flat_map(|run| &run.floods);
        let flooded: HashSet<_> =
            floods.flat_map(|name| ["messages".to_owned(), format!("flows.{name}")]).collect();
        for ((prefix, _), row) in &mut table.rows {
            if flooded.contains(prefix) {
                row.def.worse = Worse::Neither;
                row.def.role = Role::Result;
            }
            row.complete(runs);
        }
        table.in_sections()
    }
}

#[derive(Default)]
struct Gathered {
    /// By the key's first part and the rest.
    rows: IndexMap<(String, String), MetricRow>,
    definitions: Metrics,
    runs: usize,
    run: usize,
    is_cut_short: bool,
}

impl Gathered {
    fn add_messages(&mut self, section: &str, prefix: &str, all: &Messages) {
        let Messages { sent, delivered, lost, in_flight, attacked, delay_ms, .. } = *all;
        let mut add = |name: &str, value: Value| self.add(section, prefix, name, &value);
        add("sent", sent.into());
        add("delivered", delivered.into());
        add("lost", lost.into());
        add("in_flight", in_flight.into());
        add("attacked", attacked.into());
        add("delay_ms.median", delay_ms.map(|delay| delay.median).into());
        add("delay_ms.p95", delay_ms.map(|delay| delay.p95).into());
        add("delay_ms.max", delay_ms.map(|delay| delay.max).into());
    }

    /// One busy flow can hide in the totals what happened to the others.
    fn add_flow(&mut self, name: &str, flow: &Messages) {
        let (section, prefix) = (format!("Messages of {name}"), format!("flows.{name}"));
        self.add(&section, &prefix, "lost", &flow.lost.into());
        self.add(&section, &prefix, "delay_ms.p95", &flow.delay_ms.map(|delay| delay.p95).into());
    }

    fn add(&mut self, section: &str, prefix: &str, name: &str, value: &Value) {
        let value = match value {
            Value::Object(members) if members.len() <= MOST_MEMBERS => {
                return members.iter().for_each(|(inner, value)| {
                    self.add(section, prefix, &format!("{name}.{inner}"), value)
                });
            }
            Value::Object(_) => return self.is_cut_short = true,
            Value::Array(items) => list(items).into(),
            scalar => scalar.clone(),
        };
        let id = (prefix.to_owned(), name.to_owned());
        if self.rows.len() == MOST_ROWS && !self.rows.contains_key(&id) {
            return self.is_cut_short = true;
        }
        let row = self.rows.entry(id).or_insert_with(|| {
            let key = format!("{prefix}.{name}");
            let def = self.definitions.get(&key);
            MetricRow {
                key,
                section: section.into(),
                is_defined: def.is_some(),
                def: def.unwrap_or_else(|| MetricDef::new(name.to_owned(), "")),
                values: vec![Value::Null; self.runs],
                verdicts: Vec::new(),
                sizes: Vec::new(),
            }
        });
        row.values[self.run] = value;
    }

    /// A metric that only a later run has joins the others of its section.
    fn in_sections(self) -> MetricTable {
        let mut sections = IndexMap::<String, Vec<MetricRow>>::new();
        self.rows
            .into_iter()
            .for_each(|((prefix, _), row)| sections.entry(prefix).or_default().push(row));
        MetricTable {
            rows: sections.into_values().flatten().collect(),
            is_cut_short: self.is_cut_short,
        }
    }
}

/// A list in words, such as `switch line.a, heard_s 61; switch line.b, heard_s 75`.
fn list(items: &[Value]) -> String {
    let is_nested = items.iter().any(|it| it.is_array() || it.is_object());
    let (most, separator) = if is_nested { (MOST_ENTRIES, "; ") } else { (MOST_MEMBERS, ", ") };
    let shown = items.iter().take(most).map(in_words).collect::<Vec<_>>().join(separator);
    match items.len() {
        0 => "none".into(),
        count if count > most => format!("{shown}{separator}and {} more", count - most),
        _ => shown,
    }
}

fn in_words(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => format!("({})", list(items)),
        Value::Object(members) => {
            let members = members.iter().take(MOST_MEMBERS);
            let members = members.map(|(name, value)| format!("{name} {}", in_words(value)));
            members.collect::<Vec<_>>().join(", ")
        }
        scalar => scalar.to_string(),
    }
}
