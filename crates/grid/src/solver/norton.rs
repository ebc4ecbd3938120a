//! Norton sources: what feeds the network, each as a current beside an admittance.

use gridloom_core::grid::SolveError;
use num_complex::Complex64;

use super::formers::{Former, rating};
use super::wiring::{GROUND, Wiring};
use crate::circuit::{Circuit, DynamicUnit, ElementId, Matrix};
use crate::state::CircuitState;

/// The unit that leads an island is behind this reactance, in per unit of its own rating.
const LEAD_REACTANCE_PU: f64 = 1e-5;

/// Units that hold an island's voltage together are each behind this, which is a droop of 5 %.
pub const DROOP_REACTANCE_PU: f64 = 0.05;

/// In a system with no earth the lead is less stiff, and each unit has a leak to earth. The
/// matrix's condition is the ratio of the two, and with a stiffer lead rounding would put its
/// power out by several per cent.
const FLOATING_REACTANCE_PU: f64 = 1e-3;
const LEAK_PU: f64 = 1e-4;

/// A source whose sequence impedances differ by more than this, as pandapower's ideal one does,
/// magnifies the rounding in its voltages into kilowatts. Kirchhoff's voltage model then gives its current.
const WORST_CONDITION: f64 = 100.0;

/// A source, or a grid-forming unit that holds an island's voltage.
#[derive(Clone)]
pub struct NortonSource {
    pub id: ElementId,
    /// The current that it drives out of each conductor into a short circuit, at a level of 1.
    pub amps: Vec<Complex64>,
    pub nameplate_level: f64,
    /// If its current is taken from the others at its nodes: each row of theirs there, after the
    /// conductor of its own that this meets.
    pub neighbours: Option<Vec<(usize, ElementId, usize)>>,
}

fn short_circuit_amps(y: &Matrix, emfs: &[Complex64]) -> Vec<Complex64> {
    let row = |row| emfs.iter().enumerate().map(|(phase, emf)| y[(row, phase)] * emf).sum();
    (0..y.order()).map(row).collect()
}

/// `None` unless the source is the only one at its nodes, and returns by earth.
fn neighbours(
    circuit: &Circuit,
    wiring: &Wiring,
    source: usize,
) -> Option<Vec<(usize, ElementId, usize)>> {
    let own = ElementId::Source(source);
    let (nodes, far) = wiring.of_element(own).split_at(circuit.element(own).conductors());
    let mut found = Vec::new();
    for id in circuit.element_ids().filter(|&id| id != own) {
        for (row, node) in wiring.of_element(id).iter().enumerate().filter(|(_, it)| **it != GROUND)
        {
            found.extend(
                nodes.iter().position(|it| it == node).map(|conductor| (conductor, id, row)),
            );
        }
    }
    let is_alone = found.iter().all(|(_, id, _)| !matches!(id, ElementId::Source(_)));
    (is_alone && far.iter().all(|&node| node == GROUND)).then_some(found)
}

impl NortonSource {
    pub fn source(circuit: &Circuit, wiring: &Wiring, index: usize, y: &Matrix) -> Self {
        let source = &circuit.sources[index];
        let emfs: Vec<_> = (0..source.element.phases).map(|phase| source.emf(phase, 1.0)).collect();
        let amps = short_circuit_amps(y, &emfs);
        let largest = |m: &Matrix| m.values().iter().map(|it| it.l1_norm()).fold(0.0, f64::max);
        let is_ill_conditioned = largest(y) * largest(&source.impedance_ohm) > WORST_CONDITION;
        let neighbours = is_ill_conditioned.then(|| neighbours(circuit, wiring, index)).flatten();
        Self { id: ElementId::Source(index), amps, nameplate_level: source.per_unit, neighbours }
    }

    pub fn current_source(state: &CircuitState, index: usize) -> Self {
        let (id, source) =
            (ElementId::CurrentSource(index), &state.circuit().current_sources[index]);
        let element = &source.element;
        let mut amps = vec![Complex64::ZERO; element.terminals.len() * element.conductors()];
        for phase in 0..element.phases {
            if (0..element.terminals.len()).all(|terminal| !state.is_open(id, terminal, phase)) {
                amps[phase] = source.current(phase);
                if let Some(back) = amps.get_mut(element.conductors() + phase) {
                    *back = -source.current(phase);
                }
            }
        }
        Self { id, amps, nameplate_level: 1.0, neighbours: None }
    }

    /// A source or a machine during a fault, with what open conductors leave of its admittance.
    pub fn subtransient(
        state: &CircuitState,
        id: ElementId,
        y: &Matrix,
        amps: &[Complex64],
    ) -> Result<(Self, Matrix), SolveError> {
        let (circuit, order) = (state.circuit(), y.order());
        // The currents go through the same reduction as one more column.
        let both = Matrix::from_fn(order + 1, |row, column| match row < order {
            true if column < order => y[(row, column)],
            true => amps[row],
            false => Complex64::ZERO,
        });
        let both = circuit.element(id).with_open_conductors(both, |t, k| state.is_open(id, t, k));
        let both =
            both.map_err(|_| circuit.unusable(id, "has no finite short-circuit admittance"))?;
        let amps = (0..order).map(|row| both[(row, order)]).collect();
        Ok((Self { id, amps, nameplate_level: 1.0, neighbours: None }, both.leading(order)))
    }

    /// The two conductors of each leg of a dynamic unit.
    pub fn legs(circuit: &Circuit, unit: &DynamicUnit) -> [[usize; 2]; 3] {
        std::array::from_fn(|leg| unit.connection.ends(circuit.element(unit.id), leg))
    }

    /// A dynamic unit, with its admittance.
    pub fn unit(circuit: &Circuit, unit: &DynamicUnit) -> (Self, Matrix) {
        let (element, legs) = (circuit.element(unit.id), Self::legs(circuit, unit));
        let siemens = unit.amps() / unit.volts;
        let mut y = Matrix::zeros(element.conductors());
        let mut amps = vec![Complex64::ZERO; element.conductors()];
        for (leg, ([from, to], source)) in
            legs.into_iter().zip(unit.balanced(unit.amps().into())).enumerate()
        {
            amps[from] += source;
            amps[to] -= source;
            let own = unit.admittance * siemens;
            if unit.has_zero_sequence {
                y.add_branch(from, to, own);
            } else {
                y.add_branch(
                    from,
                    legs[(leg + 1) % 3][0],
                    own * if to < 3 { 1.0 } else { 1.0 / 3.0 },
                );
            }
        }
        // Its island may have no other tie to earth.
        let nodes = &element.terminals[0].nodes;
        for k in (0..nodes.len()).filter(|_| unit.is_forming && !nodes.contains(&0)) {
            y[(k, k)] += Complex64::new(0.0, -LEAK_PU * siemens);
        }
        (Self { id: unit.id, amps, nameplate_level: 0.0, neighbours: None }, y)
    }

    /// A grid-forming unit, with its admittance.
    pub fn former(circuit: &Circuit, former: &Former, droops: bool) -> (Self, Matrix) {
        let (id, element) = (former.id, circuit.element(former.id));
        let reactance_pu = match (droops, former.is_floating) {
            (true, _) => DROOP_REACTANCE_PU,
            (false, true) => FLOATING_REACTANCE_PU,
            (false, false) => LEAD_REACTANCE_PU,
        };
        let leg_va = rating(circuit, id).va / former.emfs.len() as f64;
        let base = Complex64::new(0.0, -leg_va / former.emfs[0].norm_sqr());
        let mut y = Matrix::zeros(element.conductors());
        for leg in 0..former.emfs.len() {
            if former.is_ring {
                y[(leg, leg)] += base / reactance_pu;
            } else {
                y.add_branch(leg, element.phases, base / reactance_pu);
            }
        }
        let amps = short_circuit_amps(&y, &former.emfs);
        for k in (0..element.conductors()).filter(|_| former.is_floating) {
            y[(k, k)] += base * LEAK_PU;
        }
        (Self { id, amps, nameplate_level: 1.0, neighbours: None }, y)
    }
}
