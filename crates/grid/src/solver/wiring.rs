//! Numbers for the circuit's nodes, and the node that each conductor of each element joins.

use std::ops::Range;

use gridloom_core::grid::SolveError;
use gridloom_core::prefetch::Depth;

use crate::circuit::{ElementId, PerElement};
use crate::state::CircuitState;

/// A node's number over the whole circuit.
pub type Node = usize;

/// The node that stands for earth.
pub const GROUND: Node = 0;

struct ElementNodes {
    range: Range<usize>,
    per_terminal: usize,
    phases: usize,
}

pub struct Wiring {
    /// Each bus's first node, and one more entry to end the last bus.
    first_nodes: Vec<Node>,
    /// Each node's bus and its number there.
    places: Vec<(usize, u16)>,
    elements: PerElement<ElementNodes>,
    nodes: Vec<Node>,
}

impl Wiring {
    pub fn new(state: &CircuitState) -> Result<Self, SolveError> {
        let circuit = state.circuit();
        let mut first_nodes = vec![1];
        let mut places = vec![(0, 0)];
        for bus in 0..circuit.buses.len() {
            places.extend(state.nodes(bus).iter().map(|&number| (bus, number)));
            first_nodes.push(places.len());
        }
        let mut nodes = Vec::new();
        let mut stray = None;
        let elements = PerElement::from_fn(circuit, |id| {
            let (element, start) = (circuit.element(id), nodes.len());
            for terminal in element.terminals.iter().filter(|_| state.is_enabled(id)) {
                let numbers = state.nodes(terminal.bus);
                for number in &terminal.nodes {
                    let found = numbers.iter().position(|listed| listed == number);
                    if found.is_none() && *number != 0 {
                        stray = Some(id);
                    }
                    nodes.push(found.map_or(GROUND, |offset| first_nodes[terminal.bus] + offset));
                }
            }
            let range = start..nodes.len();
            ElementNodes { range, per_terminal: element.conductors(), phases: element.phases }
        });
        match stray {
            Some(id) => Err(circuit.unusable(id, "joins a node that its bus lacks")),
            None => Ok(Self { first_nodes, places, elements, nodes }),
        }
    }

    /// How many nodes there are, earth included.
    pub fn count(&self) -> usize {
        self.places.len()
    }

    #[inline]
    pub fn of_bus(&self, bus: usize) -> Range<Node> {
        self.first_nodes[bus]..self.first_nodes[bus + 1]
    }

    /// A bus's node by its number; earth if there is none.
    #[inline]
    pub fn find(&self, bus: usize, number: u16) -> Node {
        self.of_bus(bus).find(|&node| self.places[node].1 == number).unwrap_or(GROUND)
    }

    #[inline]
    pub fn prefetch_first_node(&self, bus: usize, depth: &mut Depth) -> Option<Node> {
        let node = *depth.follow(&self.first_nodes[bus])?;
        depth.fetch(self.places.get(node)?);
        Some(node)
    }

    /// A node's bus and its number there.
    pub fn place(&self, node: Node) -> (usize, u16) {
        self.places[node]
    }

    /// The nodes of all of an element's conductors, terminal by terminal; none if it is disabled.
    #[inline]
    pub fn of_element(&self, id: ElementId) -> &[Node] {
        &self.nodes[self.elements[id].range.clone()]
    }

    /// Where a terminal's conductors are in [`Self::of_element`].
    pub fn rows(&self, id: ElementId, terminal: usize) -> Range<usize> {
        let ElementNodes { range, per_terminal, .. } = &self.elements[id];
        (terminal * per_terminal).min(range.len())..((terminal + 1) * per_terminal).min(range.len())
    }

    /// The nodes of the first terminal's phase conductors.
    #[inline]
    pub fn phases(&self, id: ElementId) -> &[Node] {
        let nodes = self.of_element(id);
        &nodes[..self.elements[id].phases.min(nodes.len())]
    }
}
