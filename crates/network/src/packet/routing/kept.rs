//! The whole searches that are worth keeping.
//!
//! A node gets one when its partial searches have cost as much. So one search at a collector
//! serves all its meters in both directions, and neighbours who talk need none.

use std::collections::BTreeMap;

use gridloom_core::NodeId;
use rustc_hash::FxHashMap;

use super::graph::Graph;

/// The kept searches may label this many nodes together, which takes 400 MB.
const MAX_LABELS: usize = 1 << 25;

pub(super) struct KeptSearches<T> {
    by_root: BTreeMap<NodeId, Kept<T>>,
    /// How many nodes the partial searches from and to each node have visited.
    effort: FxHashMap<NodeId, usize>,
}

struct Kept<T> {
    search: T,
    /// How many nodes its repairs have visited since it was last used.
    repair_cost: usize,
}

impl<T> Default for KeptSearches<T> {
    fn default() -> Self {
        KeptSearches { by_root: BTreeMap::new(), effort: FxHashMap::default() }
    }
}

impl<T> KeptSearches<T> {
    /// The search from either end. The busier one gets it now, if it has earned it and there is room.
    pub fn at_either(
        &mut self,
        graph: &Graph,
        [from, to]: [NodeId; 2],
        search: impl FnOnce(NodeId) -> T,
    ) -> Option<&mut T> {
        let earned = || {
            let effort = |node: &NodeId| self.effort.get(node).copied().unwrap_or(0);
            let (busier, nodes) = (std::cmp::max_by_key(from, to, effort), graph.nodes());
            let has_room = (self.by_root.len() + 1) * nodes <= MAX_LABELS;
            (effort(&busier) >= nodes && has_room).then_some(busier)
        };
        let root = [from, to].into_iter().find(|end| self.by_root.contains_key(end));
        let root = root.or_else(earned)?;
        let new = || Kept { search: search(root), repair_cost: 0 };
        let kept = self.by_root.entry(root).or_insert_with(new);
        kept.repair_cost = 0;
        Some(&mut kept.search)
    }

    pub fn count_partial(&mut self, ends: [NodeId; 2], visited: usize) {
        ends.into_iter().for_each(|end| *self.effort.entry(end).or_default() += visited);
    }

    /// `repair` tells how many nodes it visited. A search that costs more to keep than to make is
    /// dropped, and must be earned again.
    pub fn repair(&mut self, graph: &Graph, repair: impl Fn(&mut T) -> usize) {
        self.by_root.retain(|root, Kept { search, repair_cost }| {
            *repair_cost += 1 + repair(search);
            let is_kept = *repair_cost <= graph.nodes();
            if !is_kept {
                self.effort.remove(root);
            }
            is_kept
        });
    }
}
