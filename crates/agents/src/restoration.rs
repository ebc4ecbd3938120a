//! `[[agents.restoration]]`: after a breaker trips, a controller locates the fault from the
//! indicators, opens the switches around it, and feeds the other sections again.

mod controller;
mod feeder;
mod outage;
mod planner;
mod remote;
mod switch;

use std::collections::BTreeMap;

use gridloom_core::input::{Faults, Key, Selection, Tables, unknown};
use gridloom_core::units::Power;
use gridloom_core::{Assembly, Time, Transport};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::controller::Controller;
use self::feeder::Feeder;
use self::switch::Switch;
use crate::Application;
use crate::devices::select_devices;
use crate::placing::Group;

/// Isolates a faulted section of a radial feeder, and feeds the rest again by remote switching.
#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RestorationSpec {
    /// The name of its figures and of its flow.
    pub name: String,
    /// The controller's node.
    pub node: String,
    /// The lines that can be switched from afar: breakers, sectionalisers and open ties. Each
    /// needs a node at its first bus.
    pub switches: Selection,
    /// The most nominal load that may be fed through a switch, by its name; by default any.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub capacity: BTreeMap<String, Power>,
    /// How often a switch reports when nothing happens.
    #[serde(default = "every")]
    pub every: Time,
    /// How long the controller waits for an answer before it asks again.
    #[serde(default = "retry")]
    pub retry: Time,
    /// How long it waits in all before it plans without the switch. An order lapses then.
    #[serde(default = "timeout")]
    pub timeout: Time,
    /// The time that a switch takes to open or close.
    #[serde(default = "operate_time")]
    pub operate_time: Time,
    /// The time that the controller takes to work out each step.
    #[serde(default)]
    pub compute_time: Time,
    /// How orders and reports travel.
    #[serde(default)]
    pub transport: Transport,
    /// An order's or a report's bytes.
    #[serde(default = "size")]
    pub size: u32,
}

crate::defaults! {
    every: Time = Time::from_secs(10);
    retry: Time = Time::from_secs(2);
    timeout: Time = Time::from_secs(10);
    operate_time: Time = Time::from_secs(1);
    size: u32 = 100;
}

impl Application for RestorationSpec {
    fn build(&self, key: &Key, _: &dyn Tables, run: &mut Assembly) -> Result<(), Faults> {
        let mut faults = Faults::default();
        faults.keep(key.require_period("every", self.every, run.duration()));
        faults.keep(key.require_period("retry", self.retry, run.duration()));
        let outlasts = self.timeout > self.operate_time + self.compute_time;
        let rule = "be longer than `operate_time` plus `compute_time`";
        faults.keep(key.require("timeout", outlasts, rule));
        faults.keep(key.at("size", self.transport.check_size(self.size.into())));
        faults.keep(key.at("name", run.add_group(&self.name, None)));
        let lines = select_devices(run, Some(&self.switches), &["line"]);
        let lines = faults.keep(key.at("switches", lines));
        let lines = faults.or(lines)?.unwrap_or_default();

        let mut feeder = key.at("switches", Feeder::survey(run, &lines))?;
        for (name, capacity) in &self.capacity {
            let (key, names) = (key.field("capacity"), || lines.iter().map(|l| l.name.as_str()));
            let found = names().position(|line| line.eq_ignore_ascii_case(name));
            let switch = key.at(name, found.ok_or_else(|| unknown("switch", name, names())))?;
            key.require(name, capacity.kw >= 0.0, "not be negative")?;
            feeder.switches[switch].capacity_kw = capacity.kw;
        }

        let group = Group { key, name: &self.name, transport: self.transport };
        let centre = group.place_centre(run, "controller", &self.node)?;
        let agents = group.place_at_devices(run, "switches", &centre, &lines)?;
        for (line, &agent) in lines.iter().zip(&agents) {
            let points =
                group.points(run, "switches", agent, &line.name, ["closed", "fault_indicator"])?;
            run.seat(agent, Box::new(Switch::new(self, centre.agent, points)));
        }
        run.seat(centre.agent, Box::new(Controller::new(self, feeder, &agents)));
        Ok(())
    }
}
