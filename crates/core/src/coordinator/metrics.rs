//! The metrics that agents report, and the groups under whose names they appear.

mod group;

use std::cell::Cell;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use serde_json::Value;

pub use self::group::combine_metrics;
use self::group::{Combiner, Definitions};
use crate::input::Warnings;
use crate::metric::table::Table;
use crate::metric::{MetricDef, Metrics};
use crate::{AgentId, Names};

/// Metrics by name, as they appear in `summary.json`.
pub type MetricValues = serde_json::Map<String, Value>;

/// Makes a group's metrics from the names and metrics of its members.
pub type Summarise = Box<dyn Fn(&[(&str, &MetricValues)]) -> MetricValues + Send>;

/// An agent that is in no group is one by itself.
#[derive(Default)]
pub(super) struct AgentMetrics {
    groups: IndexMap<String, Group, FxBuildHasher>,
    /// By agent: the index of its group, and what it has reported.
    members: Vec<(usize, Option<Arc<MetricValues>>)>,
}

struct Group {
    summarise: Option<Summarise>,
    definitions: Definitions,
    /// Whether a member has asked when the warm-up ends.
    heeds_warm_up: Cell<bool>,
}

impl AgentMetrics {
    /// Starts a group, whose name must be new, and gives its index.
    pub fn add_group(&mut self, name: &str, summarise: Option<Summarise>) -> Result<usize, String> {
        if name.trim().is_empty() {
            return Err("a name must not be empty".into());
        }
        let group =
            Group { summarise, definitions: Definitions::default(), heeds_warm_up: false.into() };
        match self.groups.insert_full(name.to_owned(), group) {
            (index, None) => Ok(index),
            (_, Some(_)) => Err(format!("the name `{name}` is used twice")),
        }
    }

    pub fn find_group(&self, name: &str) -> Option<usize> {
        self.groups.get_index_of(name)
    }

    pub fn group_count(&self) -> usize {
        self.groups.len()
    }

    /// Defines the metrics of all groups from the index `first` on by the rows of `table`.
    pub fn define_from(&mut self, first: usize, table: Table) {
        for group in self.groups[first..].values_mut().filter(|_| !table.is_empty()) {
            group.definitions.built_in = table;
        }
    }

    /// Adds the next agent.
    pub fn add_member(&mut self, group: usize) {
        self.members.push((group, None));
    }

    pub fn group_of(&self, agent: AgentId) -> &str {
        let (name, _) = self.groups.get_index(self.members[agent.index()].0).expect("it was added");
        name
    }

    pub fn note_heed_of_warm_up(&self, agent: AgentId) {
        self.groups[self.members[agent.index()].0].heeds_warm_up.set(true);
    }

    pub fn heeds_warm_up(&self, group: &str) -> bool {
        self.groups[group].heeds_warm_up.get()
    }

    pub fn declare(&mut self, agent: AgentId, name: &str, def: MetricDef) -> Result<(), String> {
        let (group, values) = &mut self.members[agent.index()];
        let definitions = &mut self.groups[*group].definitions;
        match definitions.get(name) {
            None => {
                definitions.declared.insert(name.to_owned(), def);
            }
            Some(known) if *known == def => {}
            Some(_) => {
                let group = self.group_of(agent);
                return Err(format!("`{name}` of `{group}` is already declared otherwise"));
            }
        }
        Arc::make_mut(values.get_or_insert_default()).entry(name).or_insert(Value::Null);
        Ok(())
    }

    pub fn report(&mut self, agent: AgentId, name: &str, value: Value) {
        let values = self.members[agent.index()].1.get_or_insert_default();
        Arc::make_mut(values).insert(name.to_owned(), value);
    }

    /// Keeps one copy if an agent has reported the same as the one before, as most of a city's do.
    pub fn share_with_previous(&mut self, agent: AgentId) {
        if let [.., previous, own] = &mut self.members[..=agent.index()]
            && previous == own
        {
            own.clone_from(previous);
        }
    }

    /// The metrics of each group that has any, and what they mean.
    pub fn summarise(&self, names: &Names, warnings: &mut Warnings) -> (MetricValues, Metrics) {
        let (mut members, none) = (vec![Vec::new(); self.groups.len()], MetricValues::new());
        for (name, (group, values)) in names.agents.iter().zip(&self.members) {
            members[*group].push((name, values.as_deref().unwrap_or(&none)));
        }
        let (mut all, mut metrics) = (MetricValues::new(), Metrics::default());
        for ((name, group), members) in self.groups.iter().zip(&members) {
            let mut combiner = Combiner::new(name);
            let values = match &group.summarise {
                Some(summarise) => summarise(members),
                None => combiner.combine(members, &group.definitions),
            };
            warnings.extend(combiner.warnings());
            for metric in values.keys() {
                if let Some(def) = group.definitions.get(metric) {
                    metrics.define(name, metric, def.clone());
                }
            }
            if !values.is_empty() {
                all.insert(name.clone(), values.into());
            }
        }
        (all, metrics)
    }
}
