//! Points: from a target's and a quantity's names to what can be read or set.

mod directory;
mod dynamic;
mod point;
mod quantities;
mod totals;

use std::ops::{Index, IndexMut};

use gridloom_core::grid::PointInfo;
use gridloom_core::input::{nearest, unknown};
use gridloom_core::{PointId, Quantity};
use rustc_hash::FxHashMap;

pub use directory::{BusNodes, DeviceEntry, DeviceRef, Directory, check_name};
pub use point::{Origin, Point, ProfileUse};
pub use totals::Totals;

use crate::circuit::TerminalId;
use crate::collections::KeyIndex;
use crate::equipment::TurbineInput;
use crate::feeder::Feeder;
use crate::holds::HoldId;
use crate::protection::measuring_point;
use crate::reading::{Across, Actuator, DynamicReading, Reading};
use quantities::{Offer, Quantities};

/// The points that have been asked for so far.
#[derive(Default)]
pub struct Points {
    all: Vec<Point>,
    /// By the target's full name and the quantity.
    by_name: KeyIndex,
    /// By `quantity:target` as it was written, where that is another way.
    spellings: FxHashMap<String, PointId>,
    /// Room for a key of `spellings`.
    key: String,
    /// Until the run starts, each name is looked up about once.
    has_started: bool,
}

/// So many other spellings are kept before the run starts.
const FIRST_SPELLINGS: usize = 4096;

/// What a point is looked up in.
pub struct Scope<'a> {
    pub directory: &'a Directory,
    pub feeders: &'a mut [Feeder],
    pub totals: &'a mut Totals,
}

/// A bus, a device or a grid.
struct Target {
    name: String,
    /// `None` for all of several.
    feeder: Option<usize>,
    buses: Vec<usize>,
    quantities: Quantities,
}

impl Points {
    pub fn find(
        &mut self,
        scope: Scope<'_>,
        target: &str,
        quantity: &str,
    ) -> Result<PointId, String> {
        if let Some(point) = self.existing(target, quantity) {
            return Ok(point);
        }
        self.key.clear();
        self.key.extend([quantity, ":", target]);
        if let Some(&point) = self.spellings.get(&self.key) {
            return Ok(point);
        }
        let written = self.key.clone();
        let [plain, measure] = [target, quantity].map(|name| name.trim().to_lowercase());
        let point = self.resolve(scope, &plain, &measure)?;
        let has_room = self.has_started || self.spellings.len() < FIRST_SPELLINGS;
        if has_room && self[point].name() != (target, quantity) {
            self.spellings.insert(written, point);
        }
        Ok(point)
    }

    pub fn note_start(&mut self) {
        self.has_started = true;
    }

    /// A target's quantities, each with whether it can be set.
    pub fn quantities(
        &self,
        scope: &Scope<'_>,
        name: &str,
    ) -> Result<Vec<(Quantity, bool)>, String> {
        let (feeder, local) = split(scope.directory, name)?;
        let all = self.target(scope, feeder, local, "")?.quantities.0;
        Ok(all.into_iter().map(|it| (it.name, is_settable(it.actuator))).collect())
    }

    fn existing(&self, target: &str, quantity: &str) -> Option<PointId> {
        self.by_name.find((target, quantity), |index| self.all[index].name()).map(PointId::from)
    }

    fn resolve(&mut self, scope: Scope<'_>, name: &str, quantity: &str) -> Result<PointId, String> {
        // The inventory's name for a bus has its feeder's in it already.
        if let Some((feeder, bus)) = name.strip_prefix("bus.").and_then(|it| it.split_once('/'))
            && scope.directory.has_several_feeders()
            && !feeder.contains('.')
        {
            return self.resolve(scope, &format!("{feeder}/bus.{bus}"), quantity);
        }
        let (feeder, local) = split(scope.directory, name)?;
        if let (Some(feeder), Some(measured)) = (feeder, local.strip_prefix("sensor.")) {
            let measured = self.target(&scope, Some(feeder), measured, quantity)?.name;
            let sensor = sensor_name(scope.directory, feeder, &measured);
            return match self.existing(&sensor, quantity) {
                Some(point) => Ok(point),
                None if quantity == Quantity::SampledS.name() => {
                    Err(format!("`{measured}` has no sensor"))
                }
                None => self.find(scope, &measured, quantity),
            };
        }
        let target = self.target(&scope, feeder, local, quantity)?;
        if let Some(point) = self.existing(&target.name, quantity) {
            return Ok(point);
        }
        let (quantity, reading, actuator) = target.quantity(quantity)?;
        if let (Some(feeder), Reading::Dynamic(DynamicReading::BusHz(bus))) =
            (target.feeder, reading)
        {
            scope.feeders[feeder].meter_frequency(bus);
        }
        let origin = match (target.feeder, reading) {
            (None, Reading::Total(total)) => {
                Origin::AllFeeders(scope.totals.add(total, scope.feeders.len()))
            }
            (feeder, _) => Origin::Feeder(feeder.unwrap_or(0), reading),
        };
        if let (Some(feeder), Reading::Relay(..)) = (target.feeder, reading) {
            scope.feeders[feeder].start_relays()?;
        }
        let settable = is_settable(actuator);
        let info = PointInfo { target: target.name, quantity, settable, buses: target.buses };
        let holds = &mut scope.feeders[target.feeder.unwrap_or(0)].holds;
        let control = actuator.map(|it| (it, holds.register(self.all.len().into(), it.setting())));
        Ok(self.add(info, origin, control))
    }

    fn add(
        &mut self,
        info: PointInfo,
        origin: Origin,
        control: Option<(Actuator, HoldId)>,
    ) -> PointId {
        let (id, control) = (self.all.len(), control.map(Box::new));
        self.all.push(Point { info, origin, control, profile_use: ProfileUse::None });
        self.by_name.insert(id, |index| self.all[index].name());
        id.into()
    }

    pub fn has_sensor(&self, directory: &Directory, feeder: usize, measured: PointId) -> bool {
        let PointInfo { target, quantity, .. } = &self[measured].info;
        self.existing(&sensor_name(directory, feeder, target), quantity.name()).is_some()
    }

    /// Makes the points of a feeder's sensor on `measured`. Gives an earlier sensor on the same
    /// target, whose clock this one must share.
    pub fn add_sensor(
        &mut self,
        directory: &Directory,
        measured: PointId,
        (feeder, sensor): (usize, usize),
    ) -> Result<Option<usize>, String> {
        let PointInfo { target, quantity, buses, .. } = self[measured].info.clone();
        let name = sensor_name(directory, feeder, &target);
        if self.existing(&name, quantity.name()).is_some() {
            return Err(format!("`{quantity}` of `{target}` has a sensor already"));
        }
        let info = PointInfo { target: name, quantity, settable: false, buses };
        let clock = self.existing(&info.target, Quantity::SampledS.name()).unwrap_or_else(|| {
            let info = PointInfo { quantity: Quantity::SampledS, ..info.clone() };
            self.add(info, Origin::SensorClock(feeder, sensor), None)
        });
        self.add(info, Origin::Sensor(feeder, sensor), None);
        Ok(match self[clock].origin {
            Origin::SensorClock(_, first) if first != sensor => Some(first),
            _ => None,
        })
    }

    /// Only the quantity that is `wanted` is sure to have its true reading.
    fn target(
        &self,
        scope: &Scope<'_>,
        feeder: Option<usize>,
        local: &str,
        wanted: &str,
    ) -> Result<Target, String> {
        let (directory, index) = (scope.directory, feeder.unwrap_or(0));
        let own = &scope.feeders[index];
        let name = feeder.map_or(local.into(), |feeder| directory.qualify(feeder, &[local]));
        if local == "grid" {
            let quantities = Quantities::of_grid(own);
            return Ok(Target { name, feeder, buses: Vec::new(), quantities });
        }
        if let Some(bus) = local.strip_prefix("bus.") {
            let at = directory.bus(&directory.qualify(index, &[bus]))?;
            let across = match *at.nodes {
                [] => Across::Phases,
                [node] | [node, 0] if node != 0 => Across::Node(node),
                [from, to] if from != 0 && from != to => Across::Nodes(from, to),
                _ => {
                    return Err(format!(
                        "`{name}` must name one node, or two for the voltage between them"
                    ));
                }
            };
            let quantities = Quantities::of_bus(own, at.bus, across);
            let buses = vec![directory.bus_index(index, at.bus)];
            return Ok(Target { name: directory.bus_target(&at), feeder, buses, quantities });
        }
        let (device, quantities) = match directory.find_device(&name) {
            Some(device) => {
                let profiled = wanted == Quantity::Shaped.name()
                    && POWER_QUANTITIES.iter().any(|quantity| {
                        self.existing(&name, quantity.name())
                            .is_some_and(|it| self[it].profile_use != ProfileUse::None)
                    });
                (device, Quantities::of_device(own, directory.entry(device).device, profiled))
            }
            None => conductor(scope, index, local, &name)?,
        };
        let mut buses = directory.inventory.devices[device].buses.clone();
        buses.dedup();
        Ok(Target { name, feeder, buses, quantities })
    }
}

/// A target's feeder, unless it is all of several, and its name there.
fn split<'a>(directory: &Directory, name: &'a str) -> Result<(Option<usize>, &'a str), String> {
    match name {
        "grid" if directory.has_several_feeders() => Ok((None, name)),
        _ => directory.split(name).map(|(feeder, local)| (Some(feeder), local)),
    }
}

/// Only its own profile says how much wind there is.
fn is_settable(actuator: Option<Actuator>) -> bool {
    actuator.is_some_and(|it| !matches!(it, Actuator::Turbine(_, TurbineInput::AvailableKw)))
}

/// A profile on any of these makes a device `shaped`.
const POWER_QUANTITIES: [Quantity; 5] = [
    Quantity::Kw,
    Quantity::Kvar,
    Quantity::Curtailment,
    Quantity::Irradiance,
    Quantity::AvailableKw,
];

fn sensor_name(directory: &Directory, feeder: usize, measured: &str) -> String {
    directory.qualify(feeder, &["sensor.", directory.local(measured)])
}

/// The device in a name such as `line.650632.2`, whose end is a node, and that conductor's quantities.
fn conductor(
    scope: &Scope<'_>,
    feeder: usize,
    local: &str,
    name: &str,
) -> Result<(usize, Quantities), String> {
    let (directory, own) = (scope.directory, &scope.feeders[feeder]);
    let found = name.rsplit_once('.').and_then(|(device, node)| {
        let device = directory.find_device(device)?;
        let nodes_at =
            |at: TerminalId| own.circuit().element(at.element).terminals[at.terminal].nodes.clone();
        let on_current = &own.protection.on_current;
        let (nodes, quantities): (_, Box<dyn Fn(usize) -> Quantities>) = match directory
            .entry(device)
            .device
        {
            DeviceRef::Element(id) => {
                (nodes_at(id.first_terminal()), Box::new(move |k| Quantities::of_conductor(id, k)))
            }
            DeviceRef::Vehicle(index) => {
                let id = own.chargers.get(index).load;
                (nodes_at(id.first_terminal()), Box::new(move |k| Quantities::of_conductor(id, k)))
            }
            DeviceRef::Protective(index) => {
                let at = measuring_point(&on_current.relays.devices[index]);
                (nodes_at(at), Box::new(move |k| Quantities::of_measured_conductor(at, k)))
            }
            DeviceRef::ShortCircuit(number) => {
                let nodes = on_current.short_circuits.get(number).path.nodes(own.circuit());
                (nodes, Box::new(move |k| Quantities::of_faulted_conductor(number, k)))
            }
            _ => return None,
        };
        Some((device, nodes, quantities, node.parse::<u16>().ok()?))
    });
    let Some((device, nodes, quantities, node)) = found else {
        return Err(match directory.bus(name) {
            Ok(bus) => {
                let target = directory.bus_target(&bus);
                format!("there is no device named `{name}`; did you mean `{target}`?")
            }
            Err(_) if nearest(local, ["grid"]).is_some() => {
                unknown("device", name, [directory.qualify(feeder, &["grid"]).as_str()])
            }
            Err(_) => unknown("device", name, directory.device_names()),
        });
    };

    let conductor = nodes.iter().position(|&known| known == node).ok_or_else(|| {
        let device = &directory.inventory.devices[device].name;
        format!("`{device}` has no conductor on node {node}; its nodes are {nodes:?}")
    })?;
    Ok((device, quantities(conductor)))
}

impl Target {
    fn quantity(&self, name: &str) -> Result<(Quantity, Reading, Option<Actuator>), String> {
        let (target, all) = (&self.name, &self.quantities.0);
        let wanted = Quantity::from_name(name);
        let Some(&Offer { name, reading, actuator }) =
            all.iter().find(|it| Some(it.name) == wanted)
        else {
            let mut names: Vec<_> = all.iter().map(|it| it.name.name()).collect();
            let guess = nearest(name, names.iter().copied());
            let guess = guess.map_or(String::new(), |best| format!("did you mean `{best}`? "));
            names.sort_unstable();
            names.dedup();
            let names = names.join(", ");
            return Err(format!("`{target}` has no quantity `{name}`; {guess}it has {names}"));
        };
        let reading = reading.map_err(|why| format!("`{target}` has no `{name}`: {why}"))?;
        Ok((name, reading, actuator))
    }
}

impl Index<PointId> for Points {
    type Output = Point;

    #[inline]
    fn index(&self, point: PointId) -> &Point {
        &self.all[point.index()]
    }
}

impl IndexMut<PointId> for Points {
    #[inline]
    fn index_mut(&mut self, point: PointId) -> &mut Point {
        &mut self.all[point.index()]
    }
}
