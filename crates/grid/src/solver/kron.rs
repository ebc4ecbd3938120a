//! Kron reduction: the network as seen from the buses at which something is connected or moves.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::Level;
use gridloom_core::grid::SolveError;
use gridloom_core::prefetch::Depth;
use num_complex::Complex64;
use smallvec::SmallVec;

use super::phasors::{Term, add_term, phasor};
use super::sparse;
use super::sparse::{EARTH, GROUP_NODES, Neighbours, Pattern, Reals, Slot, Sweep, TooDense};
use super::wiring::{GROUND, Node, Wiring};
use crate::circuit::{Circuit, Matrix};

/// Something that joins nodes.
pub struct Stamp<'a> {
    pub nodes: &'a [Node],
    /// Its primitive admittance, if that is constant and belongs in the reduced matrix.
    pub admittance: Option<&'a Matrix>,
    /// Whether its nodes must stay in the reduced network.
    pub kept: bool,
}

#[derive(Clone)]
pub struct KronReduction {
    pub pattern: Arc<Pattern>,
    pub sweep: Arc<Sweep>,
    /// The admittances of the reduced network.
    pub matrix: Reals,
    /// Each node's slot; earth if it is dead or was eliminated.
    slots: Vec<Slot>,
    /// Each node's voltage as a sum over the slots.
    spans: Vec<Range<u32>>,
    terms: Vec<Term>,
}

/// Calls back with the nodes and the value of each entry that is neither zero nor on earth.
pub fn for_entries(nodes: &[Node], y: &Matrix, mut entry: impl FnMut(Node, Node, Complex64)) {
    for (&row, values) in nodes.iter().zip(y.values().chunks(y.order().max(1))) {
        for (&column, &value) in nodes.iter().zip(values) {
            if row != GROUND && column != GROUND && value != Complex64::ZERO {
                entry(row, column, value);
            }
        }
    }
}

impl KronReduction {
    pub fn new(
        circuit: &Circuit,
        wiring: &Wiring,
        coupled: &[bool],
        stamps: &[Stamp<'_>],
    ) -> Result<Self, SolveError> {
        let mut groups = Vec::<SmallVec<[Node; GROUP_NODES]>>::new();
        let mut group_of = vec![None; wiring.count()];
        for bus in 0..circuit.buses.len() {
            for (k, node) in wiring.of_bus(bus).filter(|&node| coupled[node]).enumerate() {
                if k % GROUP_NODES == 0 {
                    groups.push(SmallVec::new());
                }
                let group = groups.len() - 1;
                groups[group].push(node);
                group_of[node] = Some(group as u32);
            }
        }
        let mut graph = vec![Neighbours::new(); groups.len()];
        let mut kept = vec![false; groups.len()];
        for stamp in stamps {
            let mut joined: SmallVec<[u32; 12]> =
                stamp.nodes.iter().filter_map(|&node| group_of[node]).collect();
            joined.dedup();
            for &group in &joined {
                kept[group as usize] |= stamp.kept;
                for &other in joined.iter().filter(|&&other| other != group) {
                    if !graph[group as usize].contains(&other) {
                        graph[group as usize].push(other);
                    }
                }
            }
        }
        let sizes: Vec<usize> = groups.iter().map(SmallVec::len).collect();
        let order = sparse::order(graph, &sizes, &kept).map_err(|TooDense(group)| {
            let bus = &circuit.buses[wiring.place(groups[group][0]).0].name;
            SolveError::Other(format!(
                "the network is too densely meshed to solve, around bus {bus}"
            ))
        })?;
        let ordered: Vec<&[Node]> = order.groups.iter().map(|&g| &*groups[g as usize]).collect();
        let sizes: Vec<usize> = ordered.iter().map(|nodes| nodes.len()).collect();
        let slots_in = |pattern: &Pattern, groups: &[&[Node]]| {
            let mut slots = vec![EARTH; wiring.count()];
            for (pivot, nodes) in pattern.pivots.iter().zip(groups) {
                nodes.iter().zip(pivot.first_slot..).for_each(|(&node, slot)| slots[node] = slot);
            }
            slots
        };

        let head = order.head;
        let whole = Pattern::new(&sizes, &order.later, 0, head);
        let slots = slots_in(&whole, &ordered);
        let mut values = whole.matrix();
        for stamp in stamps {
            let Some(y) = stamp.admittance else { continue };
            let slots: SmallVec<[_; 12]> = stamp.nodes.iter().map(|&node| slots[node]).collect();
            whole.add_primitive(&mut values, &slots, y.values());
        }
        sparse::eliminate(Level::new(), &whole, &mut values, 0..head);

        let pattern = Pattern::new(&sizes[head..], &order.later[head..], head, 0);
        let mut kron = Self {
            sweep: Arc::new(Sweep::new(&pattern)),
            matrix: sparse::zeros(0),
            slots: slots_in(&pattern, &ordered[head..]),
            spans: vec![0..0; wiring.count()],
            terms: Vec::with_capacity(2 * wiring.count()),
            pattern: Arc::new(pattern),
        };
        for &node in ordered[head..].iter().copied().flatten() {
            kron.define(node, &[(kron.slots[node], Complex64::ONE)]);
        }
        for k in (0..head).rev() {
            kron.back_substitute(&whole, &values, &ordered, k);
        }
        kron.matrix = kron.pattern.start_of(values);
        Ok(kron)
    }

    /// No current enters an eliminated group, so its voltages are -D⁻¹A times its neighbours'.
    fn back_substitute(&mut self, whole: &Pattern, values: &[f64], groups: &[&[Node]], k: usize) {
        let lanes = whole.pivots[k].lanes();
        for (row, &node) in groups[k].iter().enumerate() {
            let mut sum = SmallVec::<[Term; 8]>::new();
            for link in whole.links(k) {
                for (column, &other) in groups[link.other].iter().enumerate() {
                    let at = link.upper + 2 * (column * lanes + row);
                    let factor = -Complex64::new(values[at], values[at + 1]);
                    for &(slot, weight) in self.terms(other) {
                        add_term(&mut sum, (slot, factor * weight));
                    }
                }
            }
            sum.retain(|term| term.1 != Complex64::ZERO);
            self.define(node, &sum);
        }
    }

    fn define(&mut self, node: Node, terms: &[Term]) {
        self.spans[node] = self.terms.len() as u32..(self.terms.len() + terms.len()) as u32;
        self.terms.extend_from_slice(terms);
    }

    /// Takes from the reduction of a part of the network the admittances among some `kept` nodes,
    /// and the voltages of some `eliminated` ones. The part must hold all that these depend on.
    /// `None` if it has kept other nodes than this, or joins nodes that this does not.
    pub fn graft(&mut self, part: &Self, kept: &[Node], eliminated: &[Node]) -> Option<()> {
        let mut own_slots = vec![EARTH; part.pattern.slots()];
        for (&own, &theirs) in self.slots.iter().zip(&part.slots).filter(|it| *it.1 != EARTH) {
            own_slots[theirs as usize] = Some(own).filter(|&own| own != EARTH)?;
        }
        for &row in kept {
            for &column in kept {
                let y = part.pattern.admittance(&part.matrix, part.slots[row], part.slots[column]);
                let (row, column) = (self.slots[row], self.slots[column]);
                if self.pattern.joins(row, column) {
                    self.pattern.set_admittance(&mut self.matrix, row, column, y);
                } else if y != Complex64::ZERO {
                    return None;
                }
            }
        }
        for &node in eliminated {
            let terms = part.terms(node).iter().map(|&(at, share)| (own_slots[at as usize], share));
            self.define(node, &terms.collect::<SmallVec<[_; 8]>>());
        }
        Some(())
    }

    /// Takes out nodes that no admittance ties to the others. Their slots stay, at 0 V.
    pub fn remove(&mut self, dead: &[Node]) {
        for &node in dead {
            self.spans[node] = 0..0;
            let slot = std::mem::replace(&mut self.slots[node], EARTH);
            self.pattern.clear_towards_later(&mut self.matrix, slot);
        }
    }

    /// The slot of a node that was kept.
    pub fn slot(&self, node: Node) -> Slot {
        self.slots[node]
    }

    /// Any node's voltage in terms of the slots'.
    pub fn terms(&self, node: Node) -> &[Term] {
        &self.terms[self.spans[node].start as usize..self.spans[node].end as usize]
    }

    /// Any node's voltage.
    #[inline]
    pub fn voltage(&self, node: Node, voltages: &[f64]) -> Complex64 {
        if self.slots[node] != EARTH {
            return phasor(voltages, self.slots[node]);
        }
        let mut sum = Complex64::ZERO;
        for &(slot, weight) in self.terms(node) {
            sum += weight * phasor(voltages, slot);
        }
        sum
    }

    #[inline]
    pub fn prefetch_voltage(&self, node: Node, voltages: &[f64], mut depth: Depth) -> Option<()> {
        let slot = *depth.follow(&self.slots[node])?;
        depth.fetch(&voltages[2 * slot as usize]);
        None
    }
}
