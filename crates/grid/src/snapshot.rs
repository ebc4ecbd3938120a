//! One solve of a circuit with its controls settled, as a report.

use gridloom_core::grid::SolveError;
use num_complex::Complex64;
use serde::{Serialize, Serializer};

use crate::circuit::{Circuit, ElementId, Name, ShapeKind};
use crate::dynamics::{Dynamics, Unit};
use crate::engine::{DynamicEngine, NativeEngine, PowerFlowEngine};
use crate::equipment::Equipment;
use crate::losses::losses;
use crate::options::EngineOptions;
use crate::solver::{Solution, magnitude};
use crate::spec::DynamicsSpec;
use crate::state::CircuitState;

/// A solved circuit. Its lists are in the circuit's order.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Snapshot {
    /// The losses in series elements.
    pub losses: Power,
    /// What the sources give.
    pub source: Power,
    /// The tap of each enabled regulator, by its name.
    #[serde(serialize_with = "as_map")]
    pub regulators: Vec<(Name, Tap)>,
    /// For each enabled capacitor, by its name, 1 or 0 for each step.
    #[serde(serialize_with = "as_map")]
    pub capacitors: Vec<(Name, Vec<u8>)>,
    /// Every node of every bus, by ascending number within a bus.
    pub nodes: Vec<NodeRow>,
}

/// Active and reactive power.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[expect(missing_docs, reason = "the names are the units")]
pub struct Power {
    pub kw: f64,
    pub kvar: f64,
}

/// The position of a tap changer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Tap {
    /// Steps from the middle of its range.
    pub tap: i64,
    /// In per unit of the winding's rated voltage.
    pub ratio: f64,
}

/// One node's voltage to earth.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NodeRow {
    /// Its bus.
    pub bus: Name,
    /// Its number.
    pub node: u16,
    /// The magnitude in per unit, if the bus has a base voltage.
    pub v_pu: Option<f64>,
    /// The angle.
    pub angle_deg: f64,
    /// The magnitude.
    pub v_volts: f64,
}

fn as_map<S: Serializer, T: Serialize>(
    entries: &[(Name, T)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(entries.iter().map(|(name, value)| (name, value)))
}

/// Drops the digits that the solve does not determine, and the sign of a zero.
pub(crate) fn rounded(value: f64, scale: f64) -> f64 {
    (value * scale).round() / scale + 0.0
}

/// The engine that has solved a circuit's snapshot.
pub(crate) fn start(circuit: Circuit) -> Result<(Equipment, NativeEngine), SolveError> {
    let options = EngineOptions {
        shapes: ShapeKind::None,
        trips_on_open_phase: false,
        ..EngineOptions::default()
    };
    NativeEngine::start(circuit, &options)
}

impl Snapshot {
    /// Solves a circuit at its nameplate powers to 1e-9 pu, with static controls.
    pub fn solve(circuit: Circuit) -> Result<Self, SolveError> {
        let (mut equipment, engine) = start(circuit)?;
        let motors: Vec<_> = Unit::motors_of(equipment.circuit()).collect();
        if motors.is_empty() {
            return Ok(Self::of(equipment.state(), engine.solution()));
        }
        // What a motor takes in each phase is that of its model at rest.
        let dynamics =
            Dynamics::new(&DynamicsSpec::default(), motors, &mut equipment, engine.solver());
        let mut engine = DynamicEngine::new(engine, dynamics);
        engine.solve_frozen(&mut equipment)?;
        Ok(Self::of(equipment.state(), engine.solution()))
    }

    /// Reports any engine's solution.
    pub fn of(state: &CircuitState, solution: &dyn Solution) -> Self {
        let circuit = state.circuit();
        let scale = circuit.options.power_scale;
        let power = |kva: Complex64| Power { kw: kva.re * scale, kvar: kva.im * scale };
        let regulators =
            circuit.regulators.iter().filter(|regulator| regulator.enabled).map(|regulator| {
                let winding =
                    &state.transformer(regulator.transformer).windings[regulator.tap_winding];
                (regulator.name.clone(), Tap { tap: winding.tap_number(), ratio: winding.tap })
            });
        let capacitors = (0..circuit.capacitors.len())
            .filter(|&i| state.is_enabled(ElementId::Capacitor(i)))
            .map(|i| {
                let bank = state.capacitor(i);
                (
                    bank.element.name.clone(),
                    bank.steps.iter().map(|step| step.closed.into()).collect(),
                )
            });
        let mut nodes = Vec::new();
        for (index, bus) in circuit.buses.iter().enumerate() {
            let mut numbers = state.nodes(index).clone();
            numbers.sort_unstable();
            nodes.extend(numbers.into_iter().map(|node| {
                let voltage = solution.voltage(index, node) + Complex64::ZERO;
                NodeRow {
                    bus: bus.name.clone(),
                    node,
                    v_pu: bus.base_kv.map(|kv| rounded(magnitude(voltage) / (kv * 1e3), 1e10)),
                    angle_deg: rounded(libm::atan2(voltage.im, voltage.re).to_degrees(), 1e8),
                    v_volts: rounded(magnitude(voltage), 1e7),
                }
            }));
        }
        Self {
            losses: power(losses(state, solution)),
            source: power(solution.source_power()),
            regulators: regulators.collect(),
            capacitors: capacitors.collect(),
            nodes,
        }
    }
}
