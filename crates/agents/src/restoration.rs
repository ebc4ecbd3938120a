//! `[[agents.restoration]]`: fault location, isolation and service restoration (FLISR) by remote
//! switching, as a SCADA master does it with its RTUs.
//!
//! In the field are each `switch` and the `crew`. The `controller` knows only their `report`s and
//! its `map`. For each feeder's `area` it makes an `estimate` of the state, a plan within the
//! `limits`, and the `sequence` of steps that leads there.

mod area;
mod controller;
mod crew;
mod estimate;
mod limits;
mod map;
mod outage;
mod over_scada;
mod planner;
mod remote;
mod report;
mod sequence;
mod site;
mod switch;
mod tree;
mod violations;
mod zones;

use std::collections::BTreeMap;

use gridloom_core::feeder_model::FeederModel;
use gridloom_core::grid::Device;
use gridloom_core::input::{Diagnostic, Diagnostics, Key, Selection, Tables, unknown};
use gridloom_core::units::Power;
use gridloom_core::{AgentId, Assembly, Placement, Time, Transport};
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::area::Area;
use self::controller::Controller;
use self::crew::Crew;
use self::limits::Limits;
use self::map::Map;
use self::remote::RemoteSwitch;
use self::site::SwitchPoints;
use self::switch::Switch;
use self::zones::Zones;
use crate::Application;
use crate::devices::{feeder_prefix, select_devices};
use crate::overlay::Member;
use crate::placing::Group;
use crate::scada::{Through, warn_of_message_keys};
use crate::schedule::Heartbeat;

/// Isolates the faulted sections of a radial feeder, feeds the rest again by remote switching, and
/// returns to normal after each repair.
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
    /// The most load that a plan may feed through a switch, by its name; by default any. Loads,
    /// chargers and stores count at their peaks.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub capacity: BTreeMap<String, Power>,
    /// The lowest and the highest voltage that a plan may give, in per unit; by default the grid's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub voltage_limits: Option<[f64; 2]>,
    /// How often a switch reports when nothing happens, or `"never"`.
    #[serde(default = "every")]
    pub every: Heartbeat,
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
    /// How long after a repair the crew closes by hand what the controller has left open and dark.
    #[serde(default = "manual_time")]
    pub manual_time: Time,
    /// How orders and reports travel.
    #[serde(default)]
    pub transport: Transport,
    /// An order's or a report's bytes.
    #[serde(default = "size")]
    pub size: u32,
    /// A SCADA system whose master is on `node`, which then carries the reports and the orders.
    pub scada: Option<String>,
}

crate::defaults! {
    every: Heartbeat = Heartbeat::Every(Time::from_secs(10));
    retry: Time = Time::from_secs(2);
    timeout: Time = Time::from_secs(10);
    operate_time: Time = Time::from_secs(1);
    manual_time: Time = Time::from_secs(300);
    size: u32 = 100;
}

impl Application for RestorationSpec {
    fn build(&self, key: &Key, _: &dyn Tables, assembly: &mut Assembly) -> Result<(), Diagnostics> {
        let mut diagnostics = Diagnostics::default();
        diagnostics.keep(self.every.check("every", key, assembly.duration()));
        // Retries end with the timeout, so the length of the run does not bound them.
        diagnostics.keep(key.require_period("retry", self.retry, self.timeout));
        let outlasts = self.timeout > self.operate_time + self.compute_time;
        let rule = "be longer than `operate_time` plus `compute_time`";
        diagnostics.keep(key.require("timeout", outlasts, rule));
        let waits = self.manual_time > Time::ZERO;
        diagnostics.keep(key.require("manual_time", waits, "be longer than zero"));
        let ordered = self.voltage_limits.is_none_or(|[low, high]| 0.0 <= low && low < high);
        let rule = "be a lower and a higher voltage in per unit, such as [0.9, 1.05]";
        diagnostics.keep(key.require("voltage_limits", ordered, rule));
        diagnostics.keep(key.at("size", self.transport.check_size(self.size.into())));
        let fits = assembly.duration() < Time::from_secs(over_scada::EXACT_FLOATS);
        let rule = "not be given in a run of 194 days or more, whose times a float cannot carry";
        diagnostics.keep(key.require("scada", fits || self.scada.is_none(), rule));
        diagnostics.keep(key.at("name", assembly.add_group(&self.name, None)));
        let lines = select_devices(assembly, Some(&self.switches), &["line"]);
        let lines = diagnostics.keep(key.at("switches", lines));
        let lines = diagnostics.or(lines)?.unwrap_or_default();

        let capacities_kw = self.capacities_kw(key, &lines)?;

        let are_defaults = (self.transport, self.size) == (Transport::default(), size());
        warn_of_message_keys(key, self.scada.as_deref(), are_defaults, assembly);
        let group = Group { key, name: &self.name, transport: self.transport };
        let centre = group.place_centre(assembly, "controller", &self.node)?;
        let agents = group.place_at_devices(assembly, "switches", &centre, &lines)?;
        let buses = &key.at("switches", assembly.inventory())?.buses;
        let mut feeders = BTreeMap::<_, Vec<_>>::new();
        for ((line, agent), capacity_kw) in lines.iter().zip(agents).zip(capacities_kw) {
            let placed = Placed { name: &line.name, agent, capacity_kw };
            feeders.entry(buses[line.buses[0]].feeder).or_default().push(placed);
        }
        let numbers: Vec<_> = feeders.keys().copied().collect();
        let models =
            key.at("switches", assembly.grid().and_then(|grid| grid.as_built(&numbers)))?;
        let areas = (models.into_iter().zip(feeders.values()))
            .map(|(model, switches)| self.build_area(assembly, group, &centre, model, switches));
        let controller = Controller::new(areas.collect::<Result<_, _>>()?);
        assembly.install(centre.agent, Box::new(controller));
        Ok(())
    }
}

/// A switch whose agent has a place.
struct Placed<'a> {
    name: &'a str,
    agent: AgentId,
    capacity_kw: f64,
}

impl RestorationSpec {
    fn capacities_kw(&self, key: &Key, lines: &[Device]) -> Result<Vec<f64>, Diagnostic> {
        let (key, names) = (key.field("capacity"), || lines.iter().map(|line| line.name.as_str()));
        let index: FxHashMap<_, usize> = names().zip(0..).collect();
        let mut capacities_kw = vec![f64::INFINITY; lines.len()];
        for (name, capacity) in &self.capacity {
            let found = index.get(name.to_lowercase().as_str());
            let switch = key.at(name, found.ok_or_else(|| unknown("switch", name, names())))?;
            key.require(name, capacity.kw >= 0.0, "not be negative")?;
            capacities_kw[*switch] = capacity.kw;
        }
        Ok(capacities_kw)
    }

    /// Installs one feeder's switches and its crew, and gives the controller's part.
    fn build_area(
        &self,
        assembly: &mut Assembly,
        group: Group<'_>,
        centre: &Member,
        model: Box<dyn FeederModel>,
        switches: &[Placed<'_>],
    ) -> Result<Area, Diagnostic> {
        let (key, topology) = (group.key, model.topology());
        let names = topology.branches.iter().map(|branch| branch.name.as_str());
        let index: FxHashMap<_, usize> = names.zip(0..).collect();
        let branches: Vec<_> = switches.iter().map(|switch| index[switch.name]).collect();
        let map = Map::new(topology, &branches);
        if let Some(link) = map.find_loop(&map.normal_supply(), |it| map.links[it].normally_closed)
        {
            let name = switches[map.links[link].switches[0]].name;
            let why = format!("restoration needs a radial feeder, and `{name}` closes a loop");
            return Err(key.field("switches").error(why));
        }

        if !branches.iter().any(|&branch| topology.branches[branch].protective) {
            assembly.warn(key.field("switches").error(
                "none of these switches is protective, so no tie will be used, and nothing can be \
                 restored after the source's own breaker has tripped; list the feeder's breakers \
                 in `grid.protection` too",
            ));
        }

        let feeder = feeder_prefix(switches[0].name, key.at("switches", assembly.inventory())?);
        let name = format!("{}/{feeder}crew", self.name);
        let at = Placement {
            group: Some(&self.name),
            omniscient: true,
            ..Placement::new(&name, centre.node)
        };
        let crew = key.at("name", assembly.place(at))?;
        assembly.make_privileged(crew);
        let grid = format!("{feeder}grid");
        let (mut remotes, mut crew_sites) = (Vec::new(), Vec::new());
        for (&Placed { name, agent, .. }, &branch) in switches.iter().zip(&branches) {
            let sites =
                SwitchPoints::wire(assembly, [agent, crew], topology, &topology.branches[branch]);
            let [site, crew_site] = key.at("switches", sites)?;
            let [indicator, trips, fault] = group.points(
                assembly,
                "switches",
                agent,
                name,
                ["fault_indicator", "trips", "fault"],
            )?;
            let clearing = key.at("switches", assembly.wire(agent, &grid, "clearing"))?;
            let points = [indicator, trips, fault, clearing];
            let switch =
                key.at("switches", Switch::new(self, assembly, centre.agent, site, points))?;
            let mut addressee = agent;
            if let Some(scada) = &self.scada {
                addressee = group.place(assembly, &format!("front-end.{name}"), centre.node)?;
                let through = Through { scada, key, user: addressee };
                over_scada::FrontEnd::install(
                    assembly,
                    through,
                    (centre.agent, self.timeout),
                    (name, agent),
                );
            }
            remotes.push(RemoteSwitch::new(addressee, switch.as_built()));
            crew_sites.push((agent, crew_site));
            assembly.install(agent, Box::new(switch));
        }
        let zones = Zones::new(topology, &branches);
        let capacities_kw: Vec<_> = switches.iter().map(|switch| switch.capacity_kw).collect();
        let limits = Limits::new(model, &map, &zones, &capacities_kw, self.voltage_limits);
        let topology = limits.topology();
        let workers = Crew::new(
            assembly,
            crew,
            (&grid, topology),
            (&map, zones),
            crew_sites,
            self.manual_time,
        );
        assembly.install(crew, Box::new(key.at("switches", workers)?));
        Ok(Area::new(self, map, limits, remotes))
    }
}
