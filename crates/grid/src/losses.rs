//! A feeder's losses, with those of its DC lines.

use num_complex::Complex64;

use crate::solver::Solution;
use crate::state::CircuitState;

/// What the converters take from the network and do not give back. To the power flow they are generators.
#[inline]
pub fn dc_loss_kw(state: &CircuitState, solution: &dyn Solution) -> f64 {
    state.converters().iter().fold(0.0, |sum, id| sum + solution.power(id.first_terminal()).re)
}

/// As kW + j kvar.
#[inline]
pub fn losses(state: &CircuitState, solution: &dyn Solution) -> Complex64 {
    solution.losses() + dc_loss_kw(state, solution)
}
