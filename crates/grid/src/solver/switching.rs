//! All that a network is built from and that can change in a run, to tell when it has come back.

use std::collections::{BTreeMap, BTreeSet};

use num_complex::Complex64;

use super::inputs::Candidate;
use super::wiring::Node;
use crate::circuit::{ElementId, TerminalId, Transformer};
use crate::state::CircuitState;

/// What short circuits change of a network.
#[derive(Clone, Default, PartialEq)]
pub struct FaultScope {
    /// Whether a supply drives any of the short circuits, so that units follow their [`Infeed`].
    pub is_driven: bool,
    /// The dead nodes that a fault joins to live ones.
    pub ties: Vec<[Node; 2]>,
    /// For each running unit that is behind its subtransient admittance: its Norton currents.
    pub norton_amps: Vec<(ElementId, Vec<Complex64>)>,
}

#[derive(Clone)]
pub struct Switching {
    /// The transformers whose taps may move.
    pub tapped: Vec<ElementId>,
    /// The devices that may form a grid.
    pub formers: Vec<Candidate>,
    /// Whether generation that loses one of its phases trips, as in a run.
    pub trips_on_open_phase: bool,
    /// `None` for a healthy network.
    pub faults: Option<FaultScope>,
    disabled: Vec<ElementId>,
    /// Each terminal that has open conductors, and which those are.
    open: BTreeMap<TerminalId, u64>,
    /// Those of the other transformers, where they are not the circuit's own.
    fixed_taps: Vec<(usize, f64)>,
    /// Each bank with its steps.
    capacitor_steps: Vec<(usize, bool)>,
    /// How many nodes buses have gained. They never lose any.
    nodes: usize,
    /// Whether each dynamic unit has tripped.
    units: Vec<bool>,
}

fn taps(unit: &Transformer) -> impl Iterator<Item = f64> {
    let position = unit.sequences.as_ref().map(|it| it.position().number);
    unit.windings.iter().map(|it| it.tap).chain(position)
}

impl Switching {
    /// Whether they differ at most in the steps of capacitors that are `adjustable`.
    pub fn matches(&self, other: &Self, adjustable: impl Fn(ElementId) -> bool) -> bool {
        self.open == other.open && self.matches_but_for_switches(other, adjustable)
    }

    /// The elements that have other conductors open in the one than in the other, ascending.
    pub fn switched(&self, other: &Self) -> Vec<ElementId> {
        let ends = self.open.keys().chain(other.open.keys());
        let moved = ends.filter(|at| self.open.get(at) != other.open.get(at));
        moved.map(|at| at.element).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Whether an element is enabled, and has no open conductor.
    pub fn is_closed(&self, id: ElementId) -> bool {
        self.disabled.binary_search(&id).is_err()
            && self.open.range(id.terminals()).next().is_none()
    }

    pub fn open_terminals(&self) -> usize {
        self.open.len()
    }

    /// As [`matches`](Self::matches), whichever conductors are open.
    pub fn matches_but_for_switches(
        &self,
        other: &Self,
        adjustable: impl Fn(ElementId) -> bool,
    ) -> bool {
        let Self {
            tapped,
            formers,
            trips_on_open_phase,
            faults,
            disabled,
            open: _,
            fixed_taps,
            capacitor_steps,
            nodes,
            units,
        } = self;
        let mut steps = capacitor_steps.iter().zip(&other.capacitor_steps);
        (faults, disabled, nodes) == (&other.faults, &other.disabled, &other.nodes)
            && (tapped, formers, trips_on_open_phase)
                == (&other.tapped, &other.formers, &other.trips_on_open_phase)
            && (fixed_taps, units) == (&other.fixed_taps, &other.units)
            && steps.all(|(own, other)| own == other || adjustable(ElementId::Capacitor(own.0)))
    }

    pub fn of(
        state: &CircuitState,
        mut tapped: Vec<ElementId>,
        formers: Vec<Candidate>,
        trips_on_open_phase: bool,
    ) -> Self {
        tapped.retain(|id| matches!(id, ElementId::Transformer(_)));
        tapped.sort_unstable();
        tapped.dedup();
        let circuit = state.circuit();
        let disabled = state.disabled().iter().copied().collect();
        let open = state.open_terminals().clone();
        let mut fixed_taps = Vec::new();
        for (index, unit) in state.moved_transformers() {
            let is_fixed = tapped.binary_search(&ElementId::Transformer(index)).is_err();
            if is_fixed && !taps(unit).eq(taps(&circuit.transformers[index])) {
                fixed_taps.extend(taps(unit).map(|tap| (index, tap)));
            }
        }
        let steps = |bank| state.capacitor(bank).steps.iter().map(move |step| (bank, step.closed));
        let capacitor_steps = (0..circuit.capacitors.len()).flat_map(steps).collect();
        let nodes = state.gained_nodes();
        Switching {
            tapped,
            formers,
            trips_on_open_phase,
            faults: None,
            disabled,
            open,
            fixed_taps,
            capacitor_steps,
            nodes,
            units: state.units().iter().map(|unit| unit.is_tripped).collect(),
        }
    }
}
