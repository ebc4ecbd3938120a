//! Finds routes without a search for each destination.
//!
//! A node whose searches have cost as much as a whole [`Tree`] gets one. So one tree at a collector
//! serves all its meters in both directions, and neighbours who talk need none.

use std::collections::BTreeMap;

use gridloom_core::NodeId;
use rustc_hash::FxHashMap;

use super::graph::{Graph, Step};
use super::tree::Tree;

/// The kept trees may label this many nodes together, which takes 400 MB.
const MOST_LABELS: usize = 1 << 25;

pub(super) struct Searches {
    /// By root.
    kept: BTreeMap<NodeId, Kept>,
    /// For a search that stops at its destination.
    scratch: Tree,
    /// How many nodes the searches from and to each node have visited since the last change.
    effort: FxHashMap<NodeId, usize>,
}

struct Kept {
    tree: Tree,
    /// How many nodes its repairs have visited since it was last used.
    upkeep: usize,
}

impl Searches {
    pub fn new(nodes: usize) -> Searches {
        Searches { kept: BTreeMap::new(), scratch: Tree::new(nodes), effort: FxHashMap::default() }
    }

    /// A relay has gone down or come back. Trees that cost more to keep than to grow are dropped.
    pub fn follow(&mut self, graph: &Graph, relay: NodeId) {
        self.effort = FxHashMap::default();
        self.kept.retain(|_, Kept { tree, upkeep }| {
            *upkeep += tree.repair(graph, relay);
            *upkeep <= graph.nodes()
        });
    }

    /// Appends the steps of the route, and tells whether there is one.
    pub fn route(&mut self, graph: &Graph, from: NodeId, to: NodeId, path: &mut Vec<Step>) -> bool {
        if graph.is_down(from) || graph.is_down(to) {
            return false;
        }
        if let Some(step) = graph.step(from, to) {
            path.push(step);
            return true;
        }
        let root = [from, to].into_iter().find(|end| self.kept.contains_key(end));
        if let Some(root) = root.or_else(|| self.plant(graph, [from, to]))
            && let Some(Kept { tree, upkeep }) = self.kept.get_mut(&root)
        {
            *upkeep = 0;
            return match root == from {
                true => tree.route_from_root(graph, to, path),
                false => tree.route_to_root(graph, from, path),
            };
        }
        let visited = self.scratch.grow(graph, from, |relay| graph.step(to, relay).is_some());
        let found = self.scratch.route_from_root(graph, to, path);
        self.scratch.clear(&visited);
        for end in [from, to] {
            *self.effort.entry(end).or_default() += visited.len();
        }
        found
    }

    /// Grows a tree at the busier end, if it has earned one and there is room.
    fn plant(&mut self, graph: &Graph, [from, to]: [NodeId; 2]) -> Option<NodeId> {
        let effort = |node: &NodeId| self.effort.get(node).copied().unwrap_or(0);
        let (root, nodes) = (std::cmp::max_by_key(from, to, effort), graph.nodes());
        (effort(&root) >= nodes && (self.kept.len() + 1) * nodes <= MOST_LABELS).then(|| {
            let mut tree = Tree::new(nodes);
            tree.grow(graph, root, |_| false);
            self.kept.insert(root, Kept { tree, upkeep: 0 });
            root
        })
    }
}
