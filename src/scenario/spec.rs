//! The top table of a scenario.

use std::collections::BTreeMap;

use gridloom_agents::AgentTables;
use gridloom_agents::traffic::TrafficSpec;
use gridloom_bridges::helics::HelicsSpec;
use gridloom_bridges::mosaik::MosaikSpec;
use gridloom_bridges::real_time::RealTimeSpec;
use gridloom_core::Time;
use gridloom_core::event::EventSpec;
use gridloom_grid::spec::GridSpec;
use gridloom_network::{EngineKind, NetworkSpec};
use gridloom_results::RecordSpec;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A gridloom scenario. Paths are relative to the file that gives them.
#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScenarioSpec {
    /// Another scenario file, from which this one takes every key that it does not give. Tables
    /// are merged, and so are arrays of named tables, by name. Other arrays are replaced, unless
    /// they are in `append`.
    pub extends: Option<String>,
    /// With `extends`: the arrays, such as `"event"`, whose items are added to the other file's.
    pub append: Option<Vec<String>>,
    /// With `extends`: the arrays that are meant to take the place of the other file's. For any
    /// other, a warning names the items that are dropped.
    pub replace: Option<Vec<String>>,
    /// How long to simulate. Everything before this instant happens.
    pub duration: Time,
    /// A stretch at the start that the figures in the summary leave out. The tables keep it.
    #[serde(default)]
    pub warm_up: Time,
    /// What all random draws follow from.
    #[serde(default = "default_seed")]
    pub seed: u64,
    /// The date and time of day at which the run starts, for files with timestamps.
    pub start: Option<String>,
    /// The zone of `start` and of timestamps without an offset, such as `"Europe/Berlin"`.
    pub time_zone: Option<String>,
    /// The power grid, if there is one.
    pub grid: Option<GridSpec>,
    /// The communication network; by default an ideal one.
    #[serde(default)]
    pub network: NetworkSpec,
    /// The traffic class of flows, from 0, the default, to 7. Higher classes are served first.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub priority: BTreeMap<String, u8>,
    /// Periodic messages that load or probe the network.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub traffic: Vec<TrafficSpec>,
    /// The controllers.
    #[serde(default)]
    pub agents: AgentTables,
    /// Simulators written for mosaik, and their connections.
    pub mosaik: Option<MosaikSpec>,
    /// Faults, network failures, attacks and other events.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub event: Vec<EventSpec>,
    /// What goes into the results.
    #[serde(default)]
    pub record: RecordSpec,
    /// The HELICS federation that the run is part of.
    pub helics: Option<HelicsSpec>,
    /// Holds the run to the wall clock.
    pub real_time: Option<RealTimeSpec>,
}

impl ScenarioSpec {
    /// The keys that name a program, a library, a module or an address that a run would use.
    pub(crate) fn outside_code(&self) -> impl Iterator<Item = &'static str> + use<> {
        let library = (self.grid.as_ref())
            .is_some_and(|it| it.engine != Default::default() && it.opendss.library.is_some());
        let keys = [
            ("network.external", self.network.engine == EngineKind::External),
            ("network.omnetpp", self.network.engine == EngineKind::Omnetpp),
            ("grid.opendss.library", library),
            ("agents.python", !self.agents.python.is_empty()),
            (Self::FALSIFIER_KEY, self.has_python_falsifiers()),
            ("mosaik", self.mosaik.is_some()),
            ("helics", self.helics.is_some()),
            (
                "real_time.socket",
                self.real_time.iter().flat_map(|it| &it.socket).any(|it| it.replay.is_none()),
            ),
        ];
        keys.into_iter().filter_map(|(key, given)| given.then_some(key))
    }
}

fn default_seed() -> u64 {
    1
}
