//! The states that had the lowest and the highest voltage and the highest loading, for the report's map.
//!
//! A state is known to be one only after others have followed it. Its phasors are then set aside,
//! and become voltages when they are asked for or their layout is left.

use std::sync::Arc;

use gridloom_core::Time;

use super::probes::Probes;
use super::record::LimitRecord;
use super::{Batch, Measure};
use crate::circuit::ElementId;
use crate::solver::Solution;
use crate::state::CircuitState;
use crate::voltage_basis::Phases;

/// What is open, islanded and partly dark, which all states of one layout share.
#[derive(Default)]
pub struct Connections {
    pub open: Vec<ElementId>,
    pub islanded: Vec<usize>,
    pub partly_dark: Vec<usize>,
}

impl Connections {
    pub fn of(state: &CircuitState, solution: &dyn Solution, phases: &Phases) -> Self {
        let open = state.circuit().element_ids().filter(|&id| state.is_out(id)).collect();
        let is_partly_dark = |&bus: &usize| {
            let own = state.nodes(bus).iter().filter(|&&node| phases.contains(bus, node));
            let mut live = own.map(|&node| solution.energised(bus, node));
            live.next().is_some_and(|first| live.any(|other| other != first))
        };
        let partly_dark = (0..state.circuit().buses.len()).filter(is_partly_dark).collect();
        Connections { open, islanded: solution.islanded_buses(state), partly_dark }
    }
}

#[derive(Clone)]
pub struct ExtremeState {
    pub at: Time,
    /// The record that it holds.
    value: f64,
    pub connections: Arc<Connections>,
    /// Each bus's lowest and highest voltage, or NaN if it has none that is monitored.
    pub voltages: Vec<[f64; 2]>,
    /// Until the voltages are worked out.
    phasors: Option<Vec<f64>>,
}

#[derive(Clone)]
pub struct Extremes {
    /// By [`Measure`], but none for unbalance.
    pub states: [Option<ExtremeState>; 4],
    /// Those of the present layout.
    connections: Arc<Connections>,
    buses: usize,
}

impl Extremes {
    pub fn new(state: &CircuitState, solution: &dyn Solution, phases: &Phases) -> Self {
        let connections = Arc::new(Connections::of(state, solution, phases));
        Extremes { states: Default::default(), connections, buses: state.circuit().buses.len() }
    }

    /// Keeps those of a batch's states that hold a record, once the batch has been added to it.
    pub(super) fn note(&mut self, record: &LimitRecord, batch: &Batch) {
        for measure in [Measure::LowVoltage, Measure::HighVoltage, Measure::Loading] {
            let kept = &mut self.states[measure as usize];
            if let Some((value, _, at)) = record.records[measure as usize]
                && kept.as_ref().is_none_or(|kept| (kept.at, kept.value) != (at, value))
                && let Some(lane) = batch.states.iter().rposition(|state| state.0 <= at)
            {
                let phasors =
                    Some(batch.rows[lane * batch.probes.width..][..batch.probes.width].to_vec());
                let connections = Arc::clone(&self.connections);
                *kept =
                    Some(ExtremeState { at, value, connections, voltages: Vec::new(), phasors });
            }
        }
    }

    /// Works out the voltages of the states that were kept in the layout of `probes`.
    pub(super) fn resolve(&mut self, probes: &Probes) {
        for state in self.states.iter_mut().flatten() {
            let Some(phasors) = state.phasors.take() else { continue };
            state.voltages = vec![[f64::NAN; 2]; self.buses];
            probes.for_each_voltage(&phasors, |bus, pu| {
                let [low, high] = &mut state.voltages[bus];
                (*low, *high) = (low.min(pu), high.max(pu));
            });
        }
    }

    /// Leaves the layout of `probes` for that of `solution`.
    pub(super) fn change_layout(
        &mut self,
        probes: &Probes,
        state: &CircuitState,
        solution: &dyn Solution,
        phases: &Phases,
    ) {
        self.resolve(probes);
        self.connections = Arc::new(Connections::of(state, solution, phases));
    }
}
