//! `[[agents.frequency_control]]`: secondary control of a microgrid's frequency and voltage.
//!
//! Droops share an island's load, and leave its frequency off nominal. These agents integrate that
//! error into the units' offsets. Tied to a source, an offset would only be extra power, so there
//! it is zero.

mod central;
mod consensus;
mod unit;

use gridloom_core::grid::bus_target;
use gridloom_core::input::{Diagnostics, Key, Selection, Tables};
use gridloom_core::units::Frequency;
use gridloom_core::{Assembly, Sending, Time, Transport};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Application;
use crate::devices::{select_devices, value_at_start};
use crate::overlay::{Member, OverlaySpec, Shape};
use crate::placing::Group;
use crate::schedule::Schedule;
use central::{Controller, Follower};
use consensus::Peer;
use unit::{Law, Unit};

/// Brings an island's frequency, and if asked its voltage, back to nominal.
#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct FrequencyControlSpec {
    /// The name of its figures and of its flow.
    pub name: String,
    /// Who works out the offsets.
    pub scheme: Scheme,
    /// The machines and droop inverters. Each needs a node at its bus.
    pub units: Selection,
    /// The central controller's node.
    pub node: Option<String>,
    /// Who talks to whom in a consensus; by default a ring. Edges name the units.
    pub overlay: Option<OverlaySpec>,
    /// The period.
    #[serde(default = "every")]
    pub every: Time,
    /// When it begins.
    #[serde(default)]
    pub start: Time,
    /// How fast the offset moves for an error in frequency, in 1/s.
    #[serde(default = "one")]
    pub gain: f64,
    /// The same for the voltage at the units' buses. With 0 that is left to the droops.
    #[serde(default)]
    pub voltage_gain: f64,
    /// The voltage to restore, in per unit.
    #[serde(default = "one")]
    pub voltage: f64,
    /// In a consensus, how fast a unit's offsets move towards each neighbour's, in 1/s; by default 1.
    pub coupling: Option<f64>,
    /// In a consensus, a neighbour that has been silent for this long is left out; by default after
    /// 20 periods.
    pub timeout: Option<Time>,
    /// The largest frequency offset that is worked out or obeyed; by default a tenth of nominal.
    pub max_offset: Option<Frequency>,
    /// How the messages travel.
    #[serde(default)]
    pub transport: Transport,
    /// A message's bytes.
    #[serde(default = "size")]
    pub size: u32,
}

/// Who works out the offsets.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Scheme {
    /// One controller, from the first unit's readings.
    Central,
    /// Each unit, from its own readings and its neighbours' offsets: distributed averaging (DAPI).
    Consensus,
}

crate::defaults! {
    every: Time = Time::from_millis(100);
    one: f64 = 1.0;
    size: u32 = 64;
}

/// The largest voltage offset, in per unit.
const MAX_OFFSET_PU: f64 = 0.1;

impl FrequencyControlSpec {
    fn check(&self, key: &Key, assembly: &mut Assembly) -> Result<(), Diagnostics> {
        let (mut diagnostics, is_central) =
            (Diagnostics::default(), self.scheme == Scheme::Central);
        let is_gain = |gain: f64| (0.0..=1e4).contains(&gain);
        let (gain, not_central) =
            ("be from 0 to 10000", "not be given with `scheme = \"central\"`");
        for (field, holds, rule) in [
            (
                "node",
                self.node.is_some() == is_central,
                "be given with `scheme = \"central\"`, and only then",
            ),
            ("overlay", !(is_central && self.overlay.is_some()), not_central),
            ("coupling", !(is_central && self.coupling.is_some()), not_central),
            ("timeout", !(is_central && self.timeout.is_some()), not_central),
            ("timeout", self.timeout.is_none_or(|it| it > self.every), "be longer than `every`"),
            ("gain", is_gain(self.gain), gain),
            ("voltage_gain", is_gain(self.voltage_gain), gain),
            ("coupling", self.coupling.is_none_or(is_gain), gain),
            ("voltage", (0.5..=1.5).contains(&self.voltage), "be from 0.5 to 1.5 per unit"),
            (
                "voltage",
                self.voltage == 1.0 || self.voltage_gain > 0.0,
                "come with a `voltage_gain`",
            ),
            ("max_offset", self.max_offset.is_none_or(|it| it.hz > 0.0), "be above zero"),
        ] {
            diagnostics.keep(key.require(field, holds, rule));
        }
        diagnostics.keep(key.require_period("every", self.every, assembly.duration()));
        diagnostics.keep(key.at("size", self.transport.check_size(self.size.into())));
        diagnostics.keep(key.at("name", assembly.add_group(&self.name, None)));
        diagnostics.or(())
    }
}

impl Application for FrequencyControlSpec {
    fn build(
        &self,
        key: &Key,
        tables: &dyn Tables,
        assembly: &mut Assembly,
    ) -> Result<(), Diagnostics> {
        self.check(key, assembly)?;
        let group = Group { key, name: &self.name, transport: self.transport };
        let devices = key
            .at("units", select_devices(assembly, Some(&self.units), &["generator", "storage"]))?;
        if let Some(plain) =
            devices.iter().find(|it| value_at_start(assembly, &it.name, "offset_hz").is_err())
        {
            let why = format!(
                "`{}` must be a `[[grid.machine]]` or a `[[grid.droop_inverter]]`",
                plain.name
            );
            return Err(key.field("units").error(why).into());
        }
        let nominal_hz = key.at("units", value_at_start(assembly, &devices[0].name, "hz"))?;
        let law = Law {
            targets: [nominal_hz, self.voltage],
            gains: [self.gain, self.voltage_gain],
            limits: [self.max_offset.map_or(nominal_hz / 10.0, |it| it.hz), MAX_OFFSET_PU],
            schedule: Schedule { start: self.start, ..Schedule::endless(self.every, Time::ZERO) },
            sending: Sending::sized(self.size),
        };
        let buses: Vec<_> = devices.iter().map(|device| device.buses[0]).collect();
        let (mut members, mut units) = (Vec::new(), Vec::new());
        for (device, node) in devices.iter().zip(key.at("units", assembly.nodes_at(&buses))?) {
            let agent = group.place(assembly, &device.name, node)?;
            let [hz, islanded, offset_hz, offset_pu] = group.points(
                assembly,
                "units",
                agent,
                &device.name,
                ["hz", "islanded", "offset_hz", "offset_pu"],
            )?;
            let inventory = key.at("units", assembly.inventory())?;
            let bus = bus_target(&inventory.buses[device.buses[0]].name, inventory);
            let voltage = (self.voltage_gain > 0.0)
                .then(|| group.points(assembly, "units", agent, &bus, ["v_pu"]));
            units.push(Unit::new(
                law,
                [hz, islanded],
                voltage.transpose()?.map(|[it]| it),
                [offset_hz, offset_pu],
            ));
            members.push(Member { name: device.name.clone(), agent, node });
        }
        if let Some(node) = &self.node {
            let centre = group.place_centre(assembly, "controller", node)?;
            for (index, (member, unit)) in members.iter().zip(units).enumerate() {
                key.at("node", assembly.check_route(member.node, centre.node))?;
                assembly
                    .install(member.agent, Box::new(Follower::new(unit, centre.agent, index == 0)));
            }
            let agents = members.iter().map(|member| member.agent).collect();
            assembly.install(centre.agent, Box::new(Controller::new(law, agents)));
        } else {
            let ring = OverlaySpec { shape: Some(Shape::Ring), ..OverlaySpec::default() };
            group.connect(assembly, tables, self.overlay.as_ref().unwrap_or(&ring), &members)?;
            let (coupling, timeout) =
                (self.coupling.unwrap_or(1.0), self.timeout.unwrap_or(self.every * 20));
            for (member, unit) in members.iter().zip(units) {
                assembly.install(member.agent, Box::new(Peer::new(unit, coupling, timeout)));
            }
        }
        Ok(())
    }
}
