//! The frequency of a bus: the rate of its voltage's angle, through two lags.

use num_complex::Complex64;

use super::model::{angle_of, wrapped};
use crate::solver::{ROTATION, Solution, Solver, magnitude};
use crate::state::CircuitState;

const LAG_S: f64 = 0.02;

/// Its two states are the lagged angle, and the frequency as a deviation in per unit.
pub struct Meter {
    pub bus: usize,
    /// Its one node; `None` for the positive sequence of nodes 1 to 3.
    node: Option<u16>,
    rotation: Complex64,
    /// Where its first state is among the feeder's.
    pub angle: usize,
    /// Whether its errors shorten the steps. Those of a meter that is only read must not.
    pub steers: bool,
    pub is_live: bool,
    pub island: Option<usize>,
}

/// The turn from each of three phasors to the next.
pub fn rotation_of([a, b, c]: [Complex64; 3]) -> Complex64 {
    let sequence = |turn: Complex64| magnitude(a + b * turn.conj() + c * turn);
    if sequence(ROTATION) > sequence(ROTATION.conj()) { ROTATION } else { ROTATION.conj() }
}

/// The rates of a meter's states in the nominal frame, while its voltage has this angle.
#[inline]
pub fn lag_rates([lagged, frequency]: [f64; 2], angle: f64, omega: f64) -> [f64; 2] {
    let turning = wrapped(angle - lagged) / LAG_S;
    [turning, (turning / omega - frequency) / LAG_S]
}

/// A meter's states at a steady frequency.
pub fn lags_at_rest(angle: f64, frequency: f64, omega: f64) -> [f64; 2] {
    [angle - frequency * omega * LAG_S, frequency]
}

impl Meter {
    pub fn new(state: &CircuitState, solver: &Solver, bus: usize, angle: usize) -> Self {
        let nodes = state.nodes(bus);
        let has_three = [1, 2, 3].iter().all(|node| nodes.contains(node));
        let node = nodes.iter().copied().min().filter(|_| !has_three);
        let rotation = rotation_of([1, 2, 3].map(|node| solver.voltage(bus, node)));
        Meter { bus, node, rotation, angle, steers: false, is_live: false, island: None }
    }

    /// One of its nodes that has a supply.
    pub fn live_node(&self, solver: &Solver) -> Option<u16> {
        self.node.map_or(1..=3, |node| node..=node).find(|&node| solver.energised(self.bus, node))
    }

    /// In volts, and in its island's frame.
    #[inline]
    pub fn voltage(&self, solver: &Solver) -> Complex64 {
        let at = |node| solver.voltage(self.bus, node);
        match self.node {
            Some(node) => at(node),
            None => (at(1) + at(2) * self.rotation.conj() + at(3) * self.rotation) * (1.0 / 3.0),
        }
    }

    /// `frequency` is that of its island's frame.
    #[inline]
    pub fn rates(&self, solver: &Solver, states: &[f64], frequency: f64, omega: f64) -> [f64; 2] {
        let own = [states[self.angle], states[self.angle + 1]];
        let [turning, rising] = lag_rates(own, angle_of(self.voltage(solver)), omega);
        [turning - frequency * omega, rising]
    }

    pub fn set_at_rest(&self, solver: &Solver, states: &mut [f64], frequency: f64, omega: f64) {
        let own = lags_at_rest(angle_of(self.voltage(solver)), frequency, omega);
        states[self.angle..][..2].copy_from_slice(&own);
    }
}
