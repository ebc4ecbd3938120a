//! What cannot be reached from outside: the choice of vector instructions.

use std::sync::Arc;

use fearless_simd::Level;

use num_complex::Complex64;

use super::{Reuse, Solver};
use crate::circuit::*;
use crate::solver::{Candidate, Capabilities, Changes, Demand, Inputs, Solution};
use crate::state::CircuitState;

/// A chain of buses that narrows from four conductors to one, with a load on each phase of each.
fn chain() -> Circuit {
    let widths = [4, 4, 3, 3, 3, 2, 2, 1, 1];
    let impedance =
        |order| Matrix::balanced(order, Complex64::new(0.3, 0.7), Complex64::new(0.1, 0.3));
    let models = [
        LoadModel::ConstantPower,
        LoadModel::Exponential { p: 0.8, q: 3.0 },
        LoadModel::Zip { p: [0.2, 0.3, 0.5], q: [0.5, 0.3, 0.2], cutoff_pu: 0.96 },
    ];
    let mut circuit = Circuit::default();
    circuit.sources.push(Source {
        element: Element::new("s", 4, [Terminal::new(0, &[1, 2, 3, 4]), Terminal::new(0, &[0; 4])]),
        base_kv: 10.0,
        per_unit: 1.0,
        angle_deg: 0.0,
        sequence: Sequence::Positive,
        impedance_ohm: impedance(4),
        shapes: ShapeSet::default(),
    });
    for (bus, width) in widths.into_iter().enumerate() {
        let nodes = &[1, 2, 3, 4][..width];
        circuit.buses.push(Bus::new(format!("b{bus}")));
        circuit.lines.extend((bus > 0).then(|| Line {
            element: Element::new(
                "l",
                width,
                [Terminal::new(bus - 1, nodes), Terminal::new(bus, nodes)],
            ),
            constants: Arc::new(LineConstants {
                series_ohm: impedance(width),
                shunt_s: Matrix::zeros(width),
            }),
            length: 1.0,
            length_m: None,
            is_switch: false,
            ratio: 1.0,
            ampacity: Ampacity::default(),
        }));
        circuit.loads.extend(nodes.iter().map(|&node| Load {
            element: Element::new("x", 1, [Terminal::new(bus, &[node, 0])]),
            connection: Connection::Wye,
            kv: 7.07,
            kw: 150.0,
            kvar: 60.0,
            power_factor: None,
            model: models[bus % models.len()],
            v_min_pu: 0.95,
            v_max_pu: 1.05,
            v_low_pu: 0.5,
            growth: 1.0,
            status: LoadStatus::Variable,
            shapes: ShapeSet::default(),
            customers: 1,
        }));
    }
    circuit
}

struct NoUnits;

impl Capabilities for NoUnits {
    fn formers(&self) -> Vec<Candidate> {
        Vec::new()
    }

    fn intake_w(&self, _: ElementId) -> f64 {
        0.0
    }

    fn var_range(&self, _: usize) -> [f64; 2] {
        [0.0; 2]
    }

    fn holds_kvar(&self, _: ElementId) -> bool {
        false
    }
}

fn inputs<'a>(state: &'a CircuitState, demands: &'a PerElement<Demand>) -> Inputs<'a> {
    Inputs { state, demands, units: &NoUnits, trips_on_open_phase: false, feeders: 1 }
}

#[test]
fn every_vector_width_gives_the_same_bits() {
    let best = Level::new();
    let levels = [Level::baseline(), best];
    #[cfg(target_arch = "x86_64")]
    let levels = levels.into_iter().chain(best.as_avx2().map(Level::Avx2));
    let runs = levels.into_iter().map(|simd| {
        let state = CircuitState::new(chain());
        let load = |kw: f64| Demand { va: Complex64::new(kw, 0.4 * kw) * 1e3, fixed_var: 0.0 };
        let mut demands = PerElement::from_fn(state.circuit(), |_| load(150.0));
        demands[ElementId::Source(0)].va = Complex64::ONE;
        let mut solver = Solver {
            simd,
            reuse: Reuse::Nothing,
            ..Solver::new(inputs(&state, &demands), 1e-6).unwrap()
        };
        let solves = (0..120).map(|step| {
            let (id, mut changes) = (ElementId::Load(step * 7 % 23), Changes::default());
            demands[id] = load(2.5 * step as f64);
            changes.note_output(id);
            solver.update(inputs(&state, &demands), &changes).unwrap();
            (solver.phasors().to_vec(), solver.losses())
        });
        solves.collect::<Vec<_>>()
    });
    let runs: Vec<_> = runs.collect();
    assert!(runs.iter().all(|run| *run == runs[0]));
}
