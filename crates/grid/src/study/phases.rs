//! Which nodes are phases, and which are neutrals, and between which a voltage is judged.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::magnitude;
use super::neutrals::Neutrals;
use crate::Solution;
use crate::circuit::{Circuit, Connection, ElementId, SQRT_3};

/// Nodes 1 to 3 are phases by convention only, so the first snapshot has the last word.
#[derive(Default)]
pub struct Phases {
    exceptions: FxHashSet<(usize, u16)>,
    /// The buses whose voltages to earth say nothing of their customers'.
    line_to_line: FxHashSet<usize>,
}

/// The voltages by which a bus is judged.
pub struct Spans {
    /// Each from a phase to another, or to earth.
    pub nodes: SmallVec<[[u16; 2]; 4]>,
    /// What is 1 pu across them, if the bus has a base voltage.
    pub base_kv: Option<f64>,
}

/// By convention.
pub fn is_phase_number(node: u16) -> bool {
    (1..=3).contains(&node)
}

impl Phases {
    pub fn new(circuit: &Circuit, snapshot: &dyn Solution) -> Self {
        // A short circuit pulls true phases down as far as a neutral.
        let healthy = circuit.faults.iter().all(|fault| !fault.element.enabled);
        let stars = star_points(circuit);
        let neutrals = Neutrals::new(circuit);
        let (mut exceptions, mut line_to_line) = (FxHashSet::default(), FxHashSet::default());
        for (index, bus) in circuit.buses.iter().enumerate() {
            let volts = |node: &u16| magnitude(snapshot.voltage(index, *node));
            let highest = bus.nodes.iter().map(volts).fold(0.0, f64::max);
            let base = bus.base_kv.map_or(highest, |kv| kv * 1e3);
            // A delta that is earthed at the middle of one coil has its third phase at √3 times the others.
            let lowest = [1, 2, 3].iter().map(volts).fold(highest, f64::min);
            let has_high_leg =
                neutrals.is_split_phase(index) && lowest > 0.0 && highest > 1.5 * lowest;
            line_to_line.extend((neutrals.is_delta(index) || has_high_leg).then_some(index));
            for &node in bus.nodes.iter().filter(|&&node| snapshot.energised(index, node)) {
                let exceptional = if is_phase_number(node) {
                    let scale = if stars.contains(&(index, node)) { base } else { highest };
                    healthy && volts(&node) < 0.2 * scale
                } else {
                    volts(&node) > 0.7 * base.max(highest) && bus.base_kv.is_some()
                };
                exceptions.extend(exceptional.then_some((index, node)));
            }
        }
        Phases { exceptions, line_to_line }
    }

    pub fn is_line_to_line(&self, bus: usize) -> bool {
        self.line_to_line.contains(&bus)
    }

    /// Those among the phases that are energised.
    pub fn live_spans(&self, circuit: &Circuit, solution: &dyn Solution, bus: usize) -> Spans {
        let (mut live, base_kv) = (self.of_bus(circuit, bus), circuit.buses[bus].base_kv);
        live.retain(|node| solution.energised(bus, *node));
        if !self.is_line_to_line(bus) {
            return Spans { nodes: live.into_iter().map(|node| [node, 0]).collect(), base_kv };
        }
        let pairs = [[1, 2], [2, 3], [3, 1]].into_iter();
        let nodes = pairs.filter(|pair| pair.iter().all(|node| live.contains(node))).collect();
        Spans { nodes, base_kv: base_kv.map(|kv| kv * SQRT_3) }
    }

    pub fn contains(&self, bus: usize, node: u16) -> bool {
        is_phase_number(node) != self.exceptions.contains(&(bus, node))
    }

    pub fn of_bus(&self, circuit: &Circuit, bus: usize) -> SmallVec<[u16; 4]> {
        circuit.buses[bus].nodes.iter().copied().filter(|&node| self.contains(bus, node)).collect()
    }
}

/// The nodes at which the phases of a winding, a capacitor or a reactor meet.
fn star_points(circuit: &Circuit) -> FxHashSet<(usize, u16)> {
    let mut stars = FxHashSet::default();
    for id in circuit.element_ids().filter(|&id| circuit.element(id).phases > 1) {
        let element = circuit.element(id);
        for (index, terminal) in element.terminals.iter().enumerate() {
            let is_star = match id {
                ElementId::Transformer(i) => {
                    circuit.transformers[i].windings[index].connection == Connection::Wye
                }
                _ => terminal.nodes.iter().all(|node| *node == terminal.nodes[0]),
            };
            stars.extend(terminal.nodes.last().filter(|_| is_star).map(|&n| (terminal.bus, n)));
        }
    }
    stars
}
