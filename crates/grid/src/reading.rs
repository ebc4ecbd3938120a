//! What can be read or set in one feeder, by indices and not by names.

use crate::circuit::{ElementId, TerminalId};
use crate::equipment::{Offset, Setting, TurbineInput};
use crate::metrics::Measure;

/// A true value in one feeder. Indices are into its circuit, vehicles and turbines.
#[derive(Clone, Copy)]
pub enum Reading {
    Constant(f64),
    Setting(Setting),
    /// So many kW while the element is enabled.
    Nominal(ElementId, f64),
    /// The share of a load's phases that have a supply.
    Served(usize),
    Total(Total),
    Bus {
        bus: usize,
        across: Across,
        quantity: BusQuantity,
    },
    /// At an element's first terminal: over all its conductors, or one.
    Meter {
        element: ElementId,
        conductor: Option<usize>,
        quantity: Metered,
    },
    Loading(ElementId),
    LossKw(ElementId),
    /// The energy in a store, in units of so many kWh.
    Stored {
        storage: usize,
        unit_kwh: f64,
    },
    Vehicle(usize, VehicleQuantity),
    /// What a vehicle draws.
    VehicleKw(usize),
    WindAvailableKw(usize),
    WindCurtailment(usize),
    Fault(ElementId),
    BusFault(usize),
    FaultIndicator(ElementId),
    Trips(ElementId),
    /// Of a fuse, recloser or relay, by its index.
    Relay(usize, RelayQuantity),
    /// The angle of one conductor's current.
    CurrentAngle(TerminalId, usize),
    /// The magnitude of that.
    Current(TerminalId, usize),
    /// Whether a short circuit stands, by its number.
    ShortCircuit(usize),
    /// Its current in one of its conductors, or else the largest.
    FaultAmps(usize, Option<usize>),
    FaultAngle(usize, usize),
    Storm(usize),
    Dynamic(DynamicReading),
}

/// A value that only a feeder with dynamic units has. Indices are into those.
#[derive(Clone, Copy)]
pub enum DynamicReading {
    UnitHz(usize),
    BusHz(usize),
    Speed(usize),
    Islanded(usize),
    Input(DynamicInput),
}

#[derive(Clone, Copy)]
pub enum DynamicInput {
    Offset(usize, Offset),
    /// By the synchroniser's index.
    Synchronising(usize),
}

#[derive(Clone, Copy)]
pub enum RelayQuantity {
    PickedUp,
    Forward,
    Trip,
    LockedOut,
    Amps,
    EarthAmps,
}

/// A value for a whole feeder.
#[derive(Clone, Copy)]
pub enum Total {
    LossKw,
    LossKvar,
    SourceKw,
    SourceKvar,
    NotServedKw,
    CurtailedKw,
    Worst(Measure),
    /// Whether a fault is fed, or a device is in its sequence.
    Clearing,
    BusFault,
}

/// Between what a voltage is taken.
#[derive(Clone, Copy)]
pub enum Across {
    /// Each phase and earth.
    Phases,
    Node(u16),
    Nodes(u16, u16),
}

#[derive(Clone, Copy)]
pub enum BusQuantity {
    /// The magnitude, in units of so many volts.
    Voltage(f64),
    AngleDeg,
    Energised,
    Unbalance,
}

#[derive(Clone, Copy)]
pub enum Metered {
    Kw,
    Kvar,
    Kva,
    Amps,
    Energised,
}

#[derive(Clone, Copy)]
pub enum VehicleQuantity {
    Plugged,
    Charged,
    NeededKwh,
    DepartureS,
}

/// What setting a point does.
#[derive(Clone, Copy)]
pub enum Actuator {
    Setting(Setting),
    Turbine(usize, TurbineInput),
    VehicleCap(usize),
    Fault(ElementId),
    FaultIndicator(ElementId),
    /// Orders a device to trip, by its index, and perhaps not to reclose.
    Trip {
        device: usize,
        is_final: bool,
    },
    ShortCircuit(usize),
    Storm(usize),
    Dynamic(DynamicInput),
}

/// What can change a value, and so when its watches need to look.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cadence {
    /// A switch, a fault or an island.
    Switching,
    /// A vehicle's arrival, departure or finished charge.
    Sessions,
    /// A fault's beginning or its repair.
    Damage,
    /// A solve, on a feeder with no dynamic units.
    Solves,
    /// Any change.
    Changes,
    /// Any change, and the passing of time.
    Time,
}

/// For the first four of [`Cadence`], numbers that differ after such an event.
pub type Epochs = [[u64; 2]; 4];

impl Reading {
    pub fn cadence(self) -> Cadence {
        match self {
            Reading::Constant(_)
            | Reading::Nominal(..)
            | Reading::Served(_)
            | Reading::Setting(
                Setting::Closed(_) | Setting::Conductor { .. } | Setting::Enabled(_),
            )
            | Reading::Bus { quantity: BusQuantity::Energised, .. }
            | Reading::Meter { quantity: Metered::Energised, .. }
            | Reading::FaultIndicator(_)
            | Reading::Relay(
                _,
                RelayQuantity::PickedUp
                | RelayQuantity::Forward
                | RelayQuantity::Trip
                | RelayQuantity::LockedOut,
            )
            | Reading::Total(Total::Clearing)
            | Reading::ShortCircuit(_)
            | Reading::Trips(_) => Cadence::Switching,
            Reading::Stored { .. } | Reading::Vehicle(_, VehicleQuantity::NeededKwh) => {
                Cadence::Time
            }
            Reading::Vehicle(..) => Cadence::Sessions,
            Reading::Fault(_) | Reading::BusFault(_) | Reading::Total(Total::BusFault) => {
                Cadence::Damage
            }
            Reading::Bus { .. }
            | Reading::Meter { .. }
            | Reading::Loading(_)
            | Reading::LossKw(_)
            | Reading::VehicleKw(_) => Cadence::Solves,
            _ => Cadence::Changes,
        }
    }
}

impl Actuator {
    /// The equipment's setting, if it is one.
    pub fn setting(self) -> Option<Setting> {
        match self {
            Actuator::Setting(setting) => Some(setting),
            _ => None,
        }
    }
}
