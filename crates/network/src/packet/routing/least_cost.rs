//! Routes where links differ in cost, by Dijkstra's algorithm.
//!
//! As in [`fewest_hops`](super::fewest_hops), each node takes the lowest of its equally good next
//! hops.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use gridloom_core::NodeId;
use rustc_hash::FxHashMap;

use super::graph::{Graph, NextHop};
use super::kept::KeptSearches;
use super::repair::{Labels, repair};

#[derive(Default)]
pub(super) struct LeastCost {
    kept: KeptSearches<Distances>,
}

/// The least cost between a root and each relay that its search has reached.
struct Distances {
    root: NodeId,
    costs: FxHashMap<NodeId, u64>,
}

impl LeastCost {
    /// See [`repair`].
    pub fn repair(&mut self, graph: &Graph, changed: &[[NodeId; 2]]) {
        self.kept.repair(graph, |distances| repair(distances, graph, changed));
    }

    /// Appends the hops of the route, and tells whether there is one.
    pub fn route(
        &mut self,
        graph: &Graph,
        from: NodeId,
        to: NodeId,
        path: &mut Vec<NextHop>,
    ) -> bool {
        let whole = |root| Distances::search(graph, root, None);
        if let Some(kept) = self.kept.at_either(graph, [from, to], whole) {
            return kept.route(graph, from, to, path);
        }
        let partial = Distances::search(graph, from, Some(to));
        self.kept.count_partial([from, to], partial.costs.len());
        partial.route(graph, from, to, path)
    }
}

impl Labels for Distances {
    fn root(&self) -> NodeId {
        self.root
    }

    fn distance(&self, node: NodeId) -> Option<u64> {
        self.costs.get(&node).copied()
    }

    fn set_distance(&mut self, node: NodeId, distance: Option<u64>) {
        match distance {
            Some(cost) => self.costs.insert(node, cost),
            None => self.costs.remove(&node),
        };
    }

    fn step(graph: &Graph, from: NodeId, to: NodeId) -> u64 {
        graph.cost(from, to).expect("they are neighbours")
    }
}

impl Distances {
    /// Reaches every relay, or only those that may be on a cheapest route to `target`.
    fn search(graph: &Graph, root: NodeId, target: Option<NodeId>) -> Distances {
        let mut costs = FxHashMap::default();
        let mut queue = BinaryHeap::from([Reverse((0, root))]);
        let mut target_cost = u64::MAX;
        while let Some(Reverse((cost, node))) = queue.pop()
            && cost < target_cost
        {
            if costs.contains_key(&node) {
                continue;
            }
            costs.insert(node, cost);
            if let Some(last) = target.and_then(|target| graph.cost(node, target)) {
                target_cost = target_cost.min(cost + last);
            }
            for &relay in graph.relays_near(node) {
                if !graph.is_down(relay)
                    && !costs.contains_key(&relay)
                    && let Some(more) = graph.cost(node, relay)
                {
                    queue.push(Reverse((cost + more, relay)));
                }
            }
        }
        Distances { root, costs }
    }

    /// The neighbours that begin a cheapest route from `node` to the root.
    fn parents(&self, graph: &Graph, node: NodeId) -> Vec<NodeId> {
        let cost_via =
            |&other: &NodeId| Some((self.costs.get(&other)? + graph.cost(node, other)?, other));
        let offers: Vec<_> =
            graph.relays_near(node).iter().chain([&self.root]).filter_map(cost_via).collect();
        let least = offers.iter().map(|&(cost, _)| cost).min();
        offers.iter().filter(|&&(cost, _)| Some(cost) == least).map(|&(_, other)| other).collect()
    }

    /// For each node on a cheapest route from the root to `to`, the lowest node after it on one.
    fn successors(&self, graph: &Graph, to: NodeId) -> FxHashMap<NodeId, NodeId> {
        let mut successors = FxHashMap::default();
        let mut unvisited = vec![to];
        while let Some(node) = unvisited.pop() {
            for parent in self.parents(graph, node) {
                let lowest = successors.entry(parent).or_insert_with(|| {
                    if parent != self.root {
                        unvisited.push(parent);
                    }
                    node
                });
                *lowest = node.min(*lowest);
            }
        }
        successors
    }

    /// Appends the hops of a route that begins or ends at the root, and tells whether there is one.
    fn route(&self, graph: &Graph, from: NodeId, to: NodeId, path: &mut Vec<NextHop>) -> bool {
        let successors = (from == self.root).then(|| self.successors(graph, to));
        let mut node = from;
        while node != to {
            let next = match &successors {
                Some(successors) => successors.get(&node).copied(),
                None => self.parents(graph, node).into_iter().min(),
            };
            let Some(hop) = next.and_then(|next| graph.hop(node, next)) else { return false };
            path.push(hop);
            node = hop.to;
        }
        true
    }
}
