//! What can be read from a solved state, whichever engine solved it.

use num_complex::Complex64;
use smallvec::SmallVec;

use super::extent::Extent;
use super::phasors::magnitude;
use crate::circuit::{ElementId, Matrix, TerminalId};
use crate::state::CircuitState;

/// A solved state. Every method is cheap enough to call after each solve.
///
/// Buses are indices into the circuit's, and nodes go by their numbers. Powers are in kVA, as
/// kW + j kvar. What is absent, disabled or cut off reads as zero.
pub trait Solution {
    /// A node's voltage to earth, in volts.
    fn voltage(&self, bus: usize, node: u16) -> Complex64;

    /// Whether a source or a grid-forming device feeds a node.
    fn energised(&self, bus: usize, node: u16) -> bool;

    /// The current into an element by one conductor of a terminal, counted from 0, in amps.
    fn current(&self, terminal: TerminalId, conductor: usize) -> Complex64;

    /// The power into an element by a terminal: negative for a source or a generator.
    fn power(&self, terminal: TerminalId) -> Complex64;

    /// The losses in lines, transformers and other series elements. As in OpenDSS, shunt
    /// capacitors and reactors count as load.
    fn losses(&self) -> Complex64;

    /// What the circuit's sources give.
    fn source_power(&self) -> Complex64;

    /// What decides the power of a generator, PV system or store.
    fn status(&self, unit: ElementId) -> UnitStatus;

    /// What flows into one of the state's [short circuits](CircuitState::short_circuits).
    fn fault_current(&self, _state: &CircuitState, _number: usize) -> FaultCurrent {
        FaultCurrent::default()
    }

    /// The buses that grid-forming units carry apart from the sources, in any phase.
    fn islanded_buses(&self, _state: &CircuitState) -> Vec<usize> {
        Vec::new()
    }

    /// The loads that have no supply, or too little voltage.
    fn unserved(&self) -> Unserved;

    /// The voltages from which all others follow, as pairs of a real and an imaginary part.
    fn phasors(&self) -> &[f64];

    /// A node's voltage as a weighted sum of [`phasors`](Self::phasors), each given by the index
    /// of its pair. Empty for earth, and for a node that nothing ties to a supply.
    fn terms(&self, bus: usize, node: u16) -> &[(u32, Complex64)];

    /// A number that two solutions share only if they have the same [`terms`](Self::terms), the
    /// same nodes energised and the same conductors open. Regulators' taps, capacitor steps and
    /// the devices' powers can differ under one number.
    fn layout(&self) -> u64;

    /// If its layout was made from another by moving switches: the number of that base, the buses
    /// whose terms or supply differ from the base's, and the elements whose currents do.
    #[doc(hidden)]
    fn differences(&self) -> Option<(u64, &Extent)> {
        None
    }

    /// That base. Only what belongs to a layout may be read from it.
    #[doc(hidden)]
    fn base(&self) -> Option<Box<dyn Solution>> {
        None
    }

    /// A passive element's primitive admittance, if the layout holds it.
    #[doc(hidden)]
    fn fixed_admittance(&self, _element: ElementId) -> Option<&Matrix> {
        None
    }

    /// A hint that a bus's voltage will soon be read.
    fn prefetch_voltage(&self, _bus: usize, _depth: gridloom_core::prefetch::Depth) {}

    /// A hint that a device's power will soon be read.
    fn prefetch_power(&self, _device: ElementId, _depth: gridloom_core::prefetch::Depth) {}
}

/// The current of a short circuit.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FaultCurrent {
    /// In each of its conductors. Empty if it is dead.
    pub amps: SmallVec<[Complex64; 4]>,
    /// Whether closed paths from a supply drive it. An open phase draws a little through the loads.
    pub is_driven: bool,
}

impl FaultCurrent {
    /// The largest magnitude.
    pub fn largest_a(&self) -> f64 {
        self.amps.iter().map(|&amps| magnitude(amps)).fold(0.0, f64::max)
    }
}

/// What decides a unit's power.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnitStatus {
    /// Its own shapes, controls and set-points.
    Free,
    /// It has tripped, or is out of the circuit.
    Disconnected,
    /// Those, as far as the balance and the voltage of its island allow.
    Islanded,
}

/// A phase with less than this share of its nameplate voltage is not served. It is where OpenDSS's
/// loads stop following their models (`vlowpu`).
pub const LEAST_SERVICE_PU: f64 = 0.5;

/// The loads that are not served in one solution.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Unserved {
    /// What they would draw at nameplate voltage.
    pub kw: f64,
    /// A number that differs whenever they, or the shares of them, do.
    pub digest: u64,
}

impl Unserved {
    /// Looks at every load. `asked_kw` is what one draws at nameplate voltage.
    pub fn find(
        state: &CircuitState,
        solution: &dyn Solution,
        asked_kw: impl Fn(ElementId) -> f64,
    ) -> Self {
        let loads = 0..state.circuit().loads.len();
        let shares = loads.map(|i| (ElementId::Load(i), load_supply(state, i, solution).cut_off));
        Self::sum(shares.filter(|&(_, share)| share > 0.0), asked_kw)
    }

    pub(crate) fn sum(
        shares: impl Iterator<Item = (ElementId, f64)>,
        asked_kw: impl Fn(ElementId) -> f64,
    ) -> Self {
        use std::hash::{Hash, Hasher};
        let (mut kw, mut hasher) = (0.0, rustc_hash::FxHasher::default());
        for (id, share) in shares {
            kw += asked_kw(id).max(0.0) * share;
            (id, share.to_bits()).hash(&mut hasher);
        }
        Self { kw, digest: hasher.finish() }
    }
}

/// Shares of a load's phases. A disabled load has none.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LoadSupply {
    /// Those that have a supply.
    pub served: f64,
    /// Those that are switched off, or have no supply or too little voltage.
    pub cut_off: f64,
}

impl LoadSupply {
    /// Given which nodes of a load's bus are `energised`, and between which it `has_voltage` enough.
    pub fn judge(
        state: &CircuitState,
        index: usize,
        energised: impl Fn(u16) -> bool,
        has_voltage: impl Fn([u16; 2]) -> bool,
    ) -> Self {
        let (id, load) = (ElementId::Load(index), &state.circuit().loads[index]);
        let element = &load.element;
        let is_live = |phase: &usize| {
            let ends = load.connection.ends(element, *phase);
            let [from, to] = ends.map(|conductor| element.terminals[0].nodes[conductor]);
            // Beyond 3, a node at the far end is a neutral, which needs no supply.
            !ends.iter().any(|&conductor| state.is_open(id, 0, conductor))
                && (from == 0 || energised(from))
                && (to == 0 || to > 3 || energised(to))
                && has_voltage([from, to])
        };
        let phases = if state.is_enabled(id) { element.phases } else { 0 };
        let served = (0..phases).filter(is_live).count();
        let share = |count: usize| count as f64 / element.phases as f64;
        Self { served: share(served), cut_off: share(phases - served) }
    }
}

/// How much of a load is served, judged for each of its phases by what that really gets.
pub fn load_supply(state: &CircuitState, index: usize, solution: &dyn Solution) -> LoadSupply {
    let load = &state.circuit().loads[index];
    let bus = load.element.terminals[0].bus;
    let least_volts = LEAST_SERVICE_PU * load.connection.phase_volts(load.kv, load.element.phases);
    let has_voltage = |[from, to]: [u16; 2]| {
        magnitude(solution.voltage(bus, from) - solution.voltage(bus, to)) >= least_volts
    };
    LoadSupply::judge(state, index, |node| solution.energised(bus, node), has_voltage)
}
