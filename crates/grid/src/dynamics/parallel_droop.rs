//! The reactive droop that a machine's regulator switches in for parallel operation.
//!
//! Without it the machine would try to hold the voltage of a source, or of another machine. Alone it
//! holds its own. In a sag and the swings after it the droop is frozen, so that it takes nothing from
//! the forcing of the field.

use super::model::{Terminal, within};
use crate::solver::magnitude;

pub const DROOP: f64 = 0.05;
/// The reactive power that the droop acts on, the share of the freeze that is left, and the recent voltage.
pub const STATES: usize = 3;
pub const FREEZE: usize = 1;

const LAG_S: f64 = 0.05;
/// A sag is a fall from the recent voltage by more than the droop gives for the whole rating. So a
/// voltage that stays low is none.
const SAG_PU: f64 = DROOP;
const RECENT_S: f64 = 1.0;
const FREEZE_S: f64 = 5.0;
/// The freeze sets in over this much voltage, and ends over this share of its time. A jump in the
/// rates would stall the integrator.
const ONSET_PU: f64 = 0.03;
const RELEASE: f64 = 0.1;

/// `excess_vars` is what the machine gives beyond its first reactive power.
pub fn rates(states: &[f64], at: &Terminal, excess_vars: f64) -> [f64; STATES] {
    let (vars, freeze, fall) = (states[0], states[FREEZE], states[2] - magnitude(at.voltage));
    let (gap, sag) = if at.is_parallel {
        let sag = within((fall - SAG_PU) / ONSET_PU, [0.0, 1.0]);
        ((1.0 - sag) * within(1.0 - freeze / RELEASE, [0.0, 1.0]) * (excess_vars - vars), sag)
    } else {
        (-vars, 0.0)
    };
    [gap / LAG_S, sag * (1.0 - freeze) / LAG_S - (1.0 - sag) / FREEZE_S, -fall / RECENT_S]
}

pub fn rest(at: &Terminal, excess_vars: f64) -> [f64; STATES] {
    [if at.is_parallel { excess_vars } else { 0.0 }, 0.0, magnitude(at.voltage)]
}
