//! What a solve is given: the switches, each device's injection, and what has changed.

use num_complex::Complex64;

use crate::circuit::{Circuit, ElementId, PerElement};
use crate::state::CircuitState;

/// What a device draws at nameplate voltage. Generation is negative.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Demand {
    /// Its power. For a source, the real part is its level instead.
    pub va: Complex64,
    /// The reactive power of the models that keep it whatever the multipliers.
    pub fixed_var: f64,
}

/// What a grid-forming unit does if it finds itself in an island.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Duty {
    /// It obeys its set-point, unless a phase would have no source without it.
    OnSetPoint,
    /// It takes its share of the load.
    Shares,
    /// It holds its own voltage beside the others, even if one of them could lead, and whatever
    /// its set-points.
    Droops,
}

/// A unit that may form a grid.
#[derive(Clone, Copy, PartialEq)]
pub struct Candidate {
    pub id: ElementId,
    pub duty: Duty,
}

/// What units can do beyond their scheduled power. Only islands and PV buses ask.
pub trait Capabilities {
    /// The grid-forming units that are able to carry an island. Of those on a set-point, the first
    /// is the first to give it up.
    fn formers(&self) -> Vec<Candidate>;

    /// The most active power that a grid-forming unit can take from its island, in watts.
    fn intake_w(&self, unit: ElementId) -> f64;

    /// The least and the most vars that a generator may give to hold its voltage.
    fn var_range(&self, generator: usize) -> [f64; 2];

    /// Whether a set-point holds a unit's reactive power.
    fn holds_kvar(&self, unit: ElementId) -> bool;

    /// The Norton current of one of the state's dynamic units, in per unit.
    fn unit_source(&self, _unit: usize) -> Complex64 {
        Complex64::ZERO
    }
}

/// One power-flow problem.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub state: &'a CircuitState,
    pub demands: &'a PerElement<Demand>,
    pub units: &'a dyn Capabilities,
    /// Whether generation that loses one of its phases, or half its voltage, trips.
    pub trips_on_open_phase: bool,
    /// How many feeders the run has, which share the processor's caches.
    pub feeders: usize,
}

impl<'a> Inputs<'a> {
    pub fn circuit(self) -> &'a Circuit {
        self.state.circuit()
    }

    #[inline]
    pub fn demand(self, id: ElementId) -> Demand {
        self.demands[id]
    }
}

/// How the [`Inputs`] differ from those of the last solve.
#[derive(Default)]
pub struct Changes {
    /// Devices and sources with a new power or level.
    pub outputs: Vec<ElementId>,
    /// Transformers and capacitors with a new tap or step.
    pub admittances: Vec<ElementId>,
    /// Whether anything was connected or parted.
    pub topology: bool,
    /// Whether a grid-forming unit has come under a set-point, or been released.
    pub duties: bool,
    /// Goes up with every change, and is never reset.
    pub count: u64,
}

impl Changes {
    /// Whether there is anything to solve for.
    #[inline]
    pub fn any(&self) -> bool {
        self.topology || !self.outputs.is_empty() || !self.admittances.is_empty()
    }

    /// Forgets them.
    pub fn clear(&mut self) {
        self.outputs.clear();
        self.admittances.clear();
        self.topology = false;
        self.duties = false;
    }

    pub(crate) fn note_topology(&mut self) {
        self.topology = true;
        self.count += 1;
    }

    #[inline]
    pub(crate) fn note_output(&mut self, id: ElementId) {
        self.outputs.push(id);
        self.count += 1;
    }

    pub(crate) fn note_admittance(&mut self, id: ElementId) {
        self.admittances.push(id);
        self.count += 1;
    }
}
