//! `[[agents.voltage_control]]`: meters report, a controller orders the inverters' reactive power
//! and curtailment, and an inverter that hears nothing falls back on its own voltage.

mod controller;
mod inverter;
mod law;

use std::collections::BTreeMap;

use gridloom_core::input::{Diagnostics, Key, Selection, Tables};
use gridloom_core::{Assembly, Point, Time, Transport};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::controller::{Controller, FeederLoop};
use self::inverter::Inverter;
use self::law::Law;
use crate::Application;
use crate::devices::{select_buses, select_devices};
use crate::meter::{Meters, phase_targets, phase_voltages};
use crate::placing::Group;
use crate::scada::{Through, warn_of_message_keys};
use crate::schedule::Schedule;
use crate::watchdog::check_cycle;

/// Keeps the metered voltages in a band: first with the inverters' reactive power and, where that
/// is not enough against a high voltage, by curtailing them. Each feeder is controlled on its own.
#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct VoltageControlSpec {
    /// The name of its figures and of its flow.
    pub name: String,
    /// The controller's node.
    pub node: String,
    /// The buses with a meter; by default all with a load or a PV system. Each needs a node at it.
    pub meters: Option<Selection>,
    /// The PV systems under control; by default all. Each needs a node at its bus.
    pub inverters: Option<Selection>,
    /// The lowest and highest voltage wanted, per unit.
    #[serde(default = "band")]
    pub band: [f64; 2],
    /// How far the effort moves in one period, for each per unit of voltage outside the band. An
    /// effort of 1 takes all the reactive power, and one of 2 curtails everything.
    #[serde(default = "gain")]
    pub gain: f64,
    /// The most reactive power, as a share of an inverter's rating.
    #[serde(default = "reactive")]
    pub reactive: f64,
    /// The period of readings and orders.
    #[serde(default = "every")]
    pub every: Time,
    /// How long a reading or an order holds; by default five periods.
    pub timeout: Option<Time>,
    /// What an inverter does when its last order no longer holds.
    #[serde(default)]
    pub fallback: Fallback,
    /// The time that the controller takes to work out its orders.
    #[serde(default)]
    pub compute_time: Time,
    /// How readings and orders travel.
    #[serde(default)]
    pub transport: Transport,
    /// A reading's or an order's bytes.
    #[serde(default = "size")]
    pub size: u32,
    /// A SCADA system whose master is on `node`, which then carries the readings and the orders.
    pub scada: Option<String>,
}

/// What an inverter does while the controller is silent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Fallback {
    /// It applies the controller's rule to the voltage at its own bus.
    #[default]
    Local,
    /// It keeps the last order.
    Hold,
}

crate::defaults! {
    band: [f64; 2] = [0.96, 1.04];
    gain: f64 = 5.0;
    // What IEEE 1547-2018 asks of an inverter of category B.
    reactive: f64 = 0.44;
    every: Time = Time::from_secs(1);
    size: u32 = 100;
}

impl VoltageControlSpec {
    fn timeout(&self) -> Time {
        self.timeout.unwrap_or(self.every * 5)
    }

    fn law(&self) -> Law {
        Law { band: self.band, gain: self.gain }
    }

    /// For each metered bus, each phase's voltage in the master's picture and whether it is good.
    fn pictured_meters(
        through: Through<'_>,
        buses: &[usize],
        assembly: &mut Assembly,
    ) -> Result<Vec<Vec<[Point; 2]>>, String> {
        let phases = |&bus| {
            let targets = phase_targets(assembly, bus).map_err(|error| error.to_string())?;
            Ok(targets.iter().map(|it| through.measurement(assembly, (it, "v_pu"), None)).collect())
        };
        buses.iter().map(phases).collect()
    }

    fn check(&self, key: &Key, duration: Time) -> Result<(), Diagnostics> {
        let mut diagnostics = Diagnostics::default();
        let [low, high] = self.band;
        let ordered = 0.5 < low && low <= high && high < 1.5;
        diagnostics.keep(key.require("band", ordered, "be [lowest, highest], between 0.5 and 1.5"));
        let gain = self.gain > 0.0 && self.gain <= 1e6;
        diagnostics.keep(key.require("gain", gain, "be above 0 and at most 1e6"));
        diagnostics.keep(key.require(
            "reactive",
            (0.0..=1.0).contains(&self.reactive),
            "be from 0 to 1",
        ));
        diagnostics.keep(check_cycle(key, duration, self.every, self.timeout, self.compute_time));
        diagnostics.keep(key.at("size", self.transport.check_size(self.size.into())));
        diagnostics.or(())
    }
}

impl Application for VoltageControlSpec {
    fn build(&self, key: &Key, _: &dyn Tables, assembly: &mut Assembly) -> Result<(), Diagnostics> {
        self.check(key, assembly.duration())?;
        key.at("name", assembly.add_group(&self.name, None))?;
        let are_defaults = (self.transport, self.size) == (Transport::default(), size());
        warn_of_message_keys(key, self.scada.as_deref(), are_defaults, assembly);
        let group = Group { key, name: &self.name, transport: self.transport };
        let centre = group.place_centre(assembly, "controller", &self.node)?;
        let devices = select_devices(assembly, self.inverters.as_ref(), &["pvsystem"]);
        let devices = key.at("inverters", devices)?;
        // Readings spread over the first half of a period, to be in by the orders at its end.
        let schedule = Schedule::endless(self.every, self.every / 2);
        let meters =
            Meters { buses: self.meters.as_ref(), schedule, size: Some(self.size), extras: None };
        let through = self.scada.as_deref().map(|scada| Through { scada, key, user: centre.agent });
        let metered = select_buses(assembly, self.meters.as_ref(), &["load", "pvsystem"]);
        let metered = key.at("meters", metered)?;
        let (meters, pictured) = match through {
            None => (meters.add(group, assembly, std::slice::from_ref(&centre))?, Vec::new()),
            Some(through) => {
                (Vec::new(), key.at("meters", Self::pictured_meters(through, &metered, assembly))?)
            }
        };

        let mut loops = BTreeMap::<usize, FeederLoop>::new();
        let inventory = key.at("meters", assembly.inventory())?;
        let buses = &inventory.buses;
        for (meter, bus) in metered.iter().map(|&bus| &buses[bus]).enumerate() {
            loops
                .entry(bus.feeder)
                .or_insert_with(|| FeederLoop::of(bus, inventory))
                .meters
                .push(meter);
        }
        let feeders = Vec::from_iter(devices.iter().map(|device| buses[device.buses[0]].feeder));
        let agents = group.place_at_devices(assembly, "inverters", &centre, &devices)?;
        for ((device, agent), feeder) in devices.iter().zip(agents).zip(feeders) {
            let FeederLoop { inverters, .. } = loops.get_mut(&feeder).ok_or_else(|| {
                key.field("meters").error(format!(
                    "no meter is on the feeder of `{}`; add one, or leave it out of `inverters`",
                    device.name
                ))
            })?;
            let quantities = ["kvar", "curtailment", "rated_kva"];
            let [kvar, curtailment, rating] =
                group.points(assembly, "inverters", agent, &device.name, quantities)?;
            let most_kvar = self.reactive * key.at("inverters", assembly.read(rating))?;
            let phases = key.at("inverters", phase_voltages(assembly, agent, device.buses[0]))?;
            let inverter =
                Inverter::new(self, centre.agent, [kvar, curtailment], most_kvar, phases);
            assembly.install(agent, Box::new(inverter));
            let command = |through: Through<'_>| {
                ["kvar", "curtailment"]
                    .map(|it| through.command(assembly, (&device.name, it), agent))
            };
            inverters.push((agent, most_kvar, through.map(command)));
        }
        let loops = loops.into_values().filter(|it| !it.inverters.is_empty()).collect();
        assembly.install(centre.agent, Box::new(Controller::new(self, &meters, pictured, loops)));
        Ok(())
    }
}
