//! Routes where all links cost the same, by breadth-first search.

use gridloom_core::NodeId;

use super::graph::{Graph, NextHop};
use super::kept::KeptSearches;
use super::tree::ShortestPathTree;

pub(super) struct FewestHops {
    kept: KeptSearches<ShortestPathTree>,
    /// For a search that stops at its destination.
    scratch: ShortestPathTree,
}

impl FewestHops {
    pub fn new(nodes: usize) -> FewestHops {
        FewestHops { kept: KeptSearches::default(), scratch: ShortestPathTree::new(nodes) }
    }

    /// See [`repair`](super::repair::repair).
    pub fn repair(&mut self, graph: &Graph, changed: &[[NodeId; 2]]) {
        self.kept.repair(graph, |tree| tree.repair(graph, changed));
    }

    /// Appends the hops of the route, and tells whether there is one.
    pub fn route(
        &mut self,
        graph: &Graph,
        from: NodeId,
        to: NodeId,
        path: &mut Vec<NextHop>,
    ) -> bool {
        if let Some(hop) = graph.hop(from, to) {
            path.push(hop);
            return true;
        }
        let whole = |root| {
            let mut tree = ShortestPathTree::new(graph.nodes());
            tree.search(graph, root, |_| false);
            tree
        };
        if let Some(tree) = self.kept.at_either(graph, [from, to], whole) {
            return tree.route(graph, from, to, path);
        }
        let visited = self.scratch.search(graph, from, |relay| graph.hop(relay, to).is_some());
        let found = self.scratch.route(graph, from, to, path);
        self.scratch.clear(&visited);
        self.kept.count_partial([from, to], visited.len());
        found
    }
}
