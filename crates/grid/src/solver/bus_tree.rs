//! A spanning tree of the buses from the sources down, which tells what lies behind a switch.

use std::collections::VecDeque;

use smallvec::SmallVec;

use super::extent::Extent;
use crate::circuit::{Circuit, ElementId, PerElement};

pub struct BusTree {
    /// The elements at each bus, whether they are enabled or not.
    elements: Vec<SmallVec<[ElementId; 3]>>,
    buses: PerElement<SmallVec<[u32; 4]>>,
    parents: Vec<Option<u32>>,
    /// Higher than the parent's.
    ranks: Vec<u32>,
}

/// What lies behind some switches, and what feeds it.
pub struct Surroundings {
    /// The buses behind the switches, ascending.
    pub behind: Vec<usize>,
    /// The other buses that share an element with those.
    pub border: Vec<usize>,
    /// The ways from the sources to the border, with no devices.
    pub feed: Extent,
    /// All of these, with every element at the buses behind the switches.
    pub all: Extent,
}

impl BusTree {
    /// An element that is not closed is in the tree only if there is no other way to a bus.
    pub fn new(circuit: &Circuit, is_closed: impl Fn(ElementId) -> bool) -> Self {
        let count = circuit.buses.len();
        let mut elements = vec![SmallVec::new(); count];
        let buses = PerElement::from_fn(circuit, |id| {
            let terminals = &circuit.element(id).terminals;
            let mut buses: SmallVec<[u32; 4]> = terminals.iter().map(|it| it.bus as u32).collect();
            buses.dedup();
            buses.iter().for_each(|&bus| elements[bus as usize].push(id));
            buses
        });
        let (parents, ranks) = (vec![None; count], vec![u32::MAX; count]);
        let mut tree = Self { elements, buses, parents, ranks };
        let sources = circuit.sources.iter().filter_map(|it| it.element.terminals.first());
        let mut waiting: VecDeque<_> = sources.map(|terminal| (terminal.bus, None)).collect();
        let (mut behind_open, mut rank) = (VecDeque::new(), 0);
        while let Some((bus, parent)) = waiting.pop_front().or_else(|| behind_open.pop_front()) {
            if tree.ranks[bus] != u32::MAX {
                continue;
            }
            (tree.ranks[bus], tree.parents[bus], rank) = (rank, parent, rank + 1);
            for &id in &tree.elements[bus] {
                let queue = if is_closed(id) { &mut waiting } else { &mut behind_open };
                queue.extend(tree.buses_of(id).map(|other| (other, Some(bus as u32))));
            }
        }
        tree
    }

    pub fn buses_of(&self, id: ElementId) -> impl Iterator<Item = usize> {
        self.buses[id].iter().map(|&bus| bus as usize)
    }

    /// The elements at any of these buses, with repeats.
    pub fn elements_at(&self, buses: &[usize]) -> impl Iterator<Item = ElementId> {
        buses.iter().flat_map(|&bus| &self.elements[bus]).copied()
    }

    /// The `first` buses, and all that steps from one bus to a neighbour reach from them. Ascending.
    pub fn flood(
        &self,
        first: impl IntoIterator<Item = usize>,
        may_step: impl Fn(usize, usize) -> bool,
    ) -> Vec<usize> {
        let (mut is_reached, mut reached) = (vec![false; self.ranks.len()], Vec::new());
        let mut waiting: Vec<_> = first.into_iter().collect();
        while let Some(bus) = waiting.pop() {
            if !std::mem::replace(&mut is_reached[bus], true) {
                reached.push(bus);
                for &id in &self.elements[bus] {
                    waiting.extend(self.buses_of(id).filter(|&to| to != bus && may_step(bus, to)));
                }
            }
        }
        reached.sort_unstable();
        reached
    }

    /// For elements that each join several buses.
    pub fn surroundings(&self, switches: &[ElementId]) -> Surroundings {
        let far_ends = switches.iter().flat_map(|&id| {
            let near = self.buses_of(id).min_by_key(|&bus| self.ranks[bus]);
            self.buses_of(id).filter(move |&bus| Some(bus) != near)
        });
        let behind = self.flood(far_ends, |from, to| self.parents[to] == Some(from as u32));
        let mut elements: Vec<_> = self.elements_at(&behind).collect();
        let ends = elements.iter().flat_map(|&id| self.buses_of(id));
        let border: Vec<_> = ends.filter(|bus| behind.binary_search(bus).is_err()).collect();
        let ways = self.flood(border.clone(), |from, to| self.parents[from] == Some(to as u32));
        let mut is_on_way = vec![false; self.ranks.len()];
        ways.iter().for_each(|&bus| is_on_way[bus] = true);
        let feeds = |&id: &ElementId| !id.is_device() && self.buses_of(id).all(|it| is_on_way[it]);
        let feeding = self.elements_at(&ways).filter(feeds).collect();
        let feed = Extent::new(ways, feeding);
        elements.extend(feed.ids());
        let all = Extent::new([&behind[..], &feed.buses].concat(), elements);
        Surroundings { behind, border, feed, all }
    }
}
