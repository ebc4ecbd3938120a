//! A part of a circuit, so that the work after a switching need not cover all of it.

use super::wiring::{Node, Wiring};
use crate::circuit::{Circuit, ElementId};

/// Some buses, and elements that have all their terminals on those. Each list is ascending.
pub struct Extent {
    pub buses: Vec<usize>,
    pub elements: Vec<ElementId>,
}

impl Extent {
    pub fn whole(circuit: &Circuit) -> Self {
        let mut elements = Vec::new();
        circuit.element_ids().for_each(|id| elements.push(id));
        Self { buses: (0..circuit.buses.len()).collect(), elements }
    }

    /// From lists in any order, which may have repeats.
    pub fn new(mut buses: Vec<usize>, mut elements: Vec<ElementId>) -> Self {
        buses.sort_unstable();
        buses.dedup();
        elements.sort_unstable();
        elements.dedup();
        Self { buses, elements }
    }

    pub fn ids(&self) -> impl Iterator<Item = ElementId> + Clone {
        self.elements.iter().copied()
    }

    pub fn nodes(&self, wiring: &Wiring) -> impl Iterator<Item = Node> {
        self.buses.iter().flat_map(|&bus| wiring.of_bus(bus))
    }
}
