//! What a dynamic unit must tell the network and the integrator.

use num_complex::Complex64;

pub(super) use crate::solver::{angle_of, at_angle};

/// The equations of a three-phase machine, inverter or motor.
///
/// A unit is a balanced current source beside a constant admittance. All values are in per unit of
/// its own kVA and kV, and times in seconds. Power and current count as positive when it gives them.
///
/// Each unit has an axis, such as its rotor's or its phase-locked loop's, and sees all phasors
/// against that. gridloom keeps the axis's angle, so the angle is none of the model's states. Scale
/// the states to about 1, since one tolerance applies to all.
pub trait UnitModel: Send {
    /// What does not change about it.
    fn constants(&self) -> UnitConstants;

    /// The lowest and the highest value of a state. It stops there, and leaves at once.
    fn limits(&self, _state: usize) -> [f64; 2] {
        [f64::NEG_INFINITY, f64::INFINITY]
    }

    /// Its Norton current. For a voltage behind an impedance, that is the voltage times the admittance.
    fn source(&self, states: &[f64], orders: &Orders) -> Complex64;

    /// Fills in how fast each state changes, and gives the frequency of its axis, as a deviation from
    /// nominal in per unit.
    fn rates(&self, states: &[f64], at: &Terminal, orders: &Orders, rates: &mut [f64]) -> f64;

    /// Fills in the states with which it would stay at this terminal, and tells how far its controls
    /// are from letting it.
    fn rest(&self, at: &Terminal, orders: &Orders, states: &mut [f64]) -> Rest;

    /// Two numbers that are zero at the terminal with which it begins the run. By default it begins
    /// with its ordered power.
    fn start_mismatch(&self, at: &Terminal, orders: &Orders) -> [f64; 2] {
        [at.power.re - orders.power.re, at.power.im - orders.power.im]
    }

    /// Sets its references so that it is at [rest](Self::rest) at this terminal. Called once.
    fn start(&mut self, _at: &Terminal, _orders: &Orders) {}

    /// Sets the states with which it is switched in during a run, and gives its axis. The terminal
    /// has no current yet. By default it is then at rest there.
    fn connect(&self, at: &Terminal, orders: &Orders, states: &mut [f64]) -> Complex64 {
        self.rest(at, orders, states).axis
    }

    /// Moves the states on by a time without supply, after it ran under these orders.
    fn coast(&self, _states: &mut [f64], _orders: &Orders, _seconds: f64) {}

    /// The speed of its rotor in per unit, if it has one.
    fn rotor_speed(&self, _states: &[f64]) -> Option<f64> {
        None
    }

    /// The active power that it holds back of what it is ordered to give.
    fn withheld(&self, _states: &[f64], _orders: &Orders) -> f64 {
        0.0
    }
}

/// What a unit does for the grid.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum UnitRole {
    /// It sets its own voltage and frequency, and so can carry an island.
    Forming {
        /// The fall of its frequency for each rise of its power, by which it shares an island's load.
        droop: f64,
    },
    /// It injects current into a voltage that others make.
    Following,
    /// It takes power, and its admittance passes no zero sequence.
    Motor,
}

/// What does not change about a unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct UnitConstants {
    /// What it does for the grid.
    pub role: UnitRole,
    /// How many states it has.
    pub states: usize,
    /// The admittance beside its source, in each phase.
    pub admittance: Complex64,
    /// The current to which each phase of a forming unit is scaled down; infinite for none.
    pub current_limit: f64,
}

/// What a unit measures. Phasors are positive-sequence, and against its own axis.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Terminal {
    /// The voltage.
    pub voltage: Complex64,
    /// The current that it gives.
    pub current: Complex64,
    /// The power that it gives, in all sequences.
    pub power: Complex64,
    /// The mean of the three voltages' magnitudes.
    pub mean_voltage: f64,
    /// The frequency of its island, as a deviation from nominal in per unit. A forming unit must use
    /// it only in [`UnitModel::rest`], since that is what it sets.
    pub frequency: f64,
    /// The nominal angular frequency, in radians a second.
    pub omega: f64,
    /// Whether it is tied to a source, or shares its island with a machine other than itself.
    pub is_parallel: bool,
}

/// What is asked of a unit: its device's schedule, profile and set-points.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Orders {
    /// The power to give. A load's is negative.
    pub power: Complex64,
    /// The least and the most active power that its sun, wind or store allows.
    pub available: [f64; 2],
    /// The point `offset_hz`, in per unit.
    pub frequency_offset: f64,
    /// The point `offset_pu`.
    pub voltage_offset: f64,
}

/// How a unit would stand at a terminal that does not change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rest {
    /// A phasor along which its axis would lie.
    pub axis: Complex64,
    /// Both are zero if it would stay there. The first is its active power less what its controls
    /// ask, and the second the like for its voltage or its reactive power.
    pub mismatch: [f64; 2],
}

/// A value held within limits. Unlike `clamp`, it never panics.
#[inline]
pub fn within(value: f64, [low, high]: [f64; 2]) -> f64 {
    value.max(low).min(high)
}

/// The same angle, from -π to π.
#[inline]
pub fn wrapped(radians: f64) -> f64 {
    use std::f64::consts::{PI, TAU};
    if radians.abs() <= PI { radians } else { libm::remainder(radians, TAU) }
}
