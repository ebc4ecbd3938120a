//! The shortest routes from and to one node.
//!
//! Taking the lowest next hop at every node gives, of all shortest routes, the first in dictionary
//! order. A breadth-first search that visits neighbours in rising order finds just those routes
//! from its root, and its depths give them toward its root. When the graph changes, only the depths
//! behind the change are worked out again.

use gridloom_core::NodeId;

use super::graph::{Graph, NextHop};
use super::repair::{Labels, repair};

/// A label for the root and for each relay reached.
pub(super) struct ShortestPathTree {
    root: NodeId,
    labels: Vec<Label>,
    /// Once a repair has voided the ranks and parents: how many nodes routes have visited for want
    /// of them.
    extra_visits: Option<usize>,
}

#[derive(Clone, Copy)]
struct Label {
    /// Its place in the order of visits.
    rank: u32,
    depth: u32,
    parent: NodeId,
}

const UNREACHED: u32 = u32::MAX;
const UNSEEN: Label = Label { rank: u32::MAX, depth: UNREACHED, parent: NodeId(0) };

impl ShortestPathTree {
    pub fn new(nodes: usize) -> ShortestPathTree {
        ShortestPathTree { root: NodeId(0), labels: vec![UNSEEN; nodes], extra_visits: None }
    }

    /// Labels relays in an empty tree until one is `enough`, and lists all that it labelled.
    pub fn search(
        &mut self,
        graph: &Graph,
        root: NodeId,
        enough: impl Fn(NodeId) -> bool,
    ) -> Vec<NodeId> {
        self.root = root;
        self.extra_visits = None;
        self.labels[root.index()] = Label { rank: 0, depth: 0, parent: root };
        let (mut queue, mut visited) = (vec![root], 0);
        while let Some(&parent) = queue.get(visited) {
            let depth = self.depth(parent) + 1;
            for &relay in graph.relays_near(parent) {
                if self.depth(relay) == UNREACHED && !graph.is_down(relay) {
                    self.labels[relay.index()] = Label { rank: queue.len() as u32, depth, parent };
                    queue.push(relay);
                    if enough(relay) {
                        return queue;
                    }
                }
            }
            visited += 1;
        }
        queue
    }

    pub fn clear(&mut self, labelled: &[NodeId]) {
        labelled.iter().for_each(|node| self.labels[node.index()] = UNSEEN);
    }

    /// See [`repair`].
    pub fn repair(&mut self, graph: &Graph, changed: &[[NodeId; 2]]) -> usize {
        let visited = repair(self, graph, changed);
        if visited > 0 {
            self.extra_visits = Some(0);
        }
        visited
    }

    fn depth(&self, node: NodeId) -> u32 {
        self.labels[node.index()].depth
    }

    /// The reached relay beside `node` that is least by `key`, and the lowest of equals.
    fn best_beside(&self, graph: &Graph, node: NodeId, key: fn(Label) -> u32) -> Option<NodeId> {
        let near = graph.relays_near(node).iter().copied();
        near.min_by_key(|relay| key(self.labels[relay.index()]))
            .filter(|&relay| self.depth(relay) != UNREACHED)
    }

    /// The next node from `node` toward the root, which need not be a relay.
    fn toward_root(&self, graph: &Graph, node: NodeId) -> Option<NodeId> {
        let direct = graph.hop(node, self.root).map(|_| self.root);
        direct.or_else(|| self.best_beside(graph, node, |label| label.depth))
    }
}

/// Routes, between nodes that are not neighbours. Each appends its hops and tells if there is one.
impl ShortestPathTree {
    /// One of the ends is the root.
    pub fn route(
        &mut self,
        graph: &Graph,
        from: NodeId,
        to: NodeId,
        path: &mut Vec<NextHop>,
    ) -> bool {
        if from == self.root {
            self.route_from_root(graph, to, path)
        } else {
            self.route_to_root(graph, from, path)
        }
    }

    fn route_to_root(&self, graph: &Graph, from: NodeId, path: &mut Vec<NextHop>) -> bool {
        let mut node = from;
        while node != self.root {
            let Some(next) = self.toward_root(graph, node) else { return false };
            path.extend(graph.hop(node, next));
            node = next;
        }
        true
    }

    fn route_from_root(&mut self, graph: &Graph, to: NodeId, path: &mut Vec<NextHop>) -> bool {
        match self.extra_visits {
            Some(extra_visits) if extra_visits < graph.nodes() => {
                return self.route_by_depths(graph, to, path);
            }
            Some(_) => {
                self.labels.fill(UNSEEN);
                self.search(graph, self.root, |_| false);
            }
            None => {}
        }
        let Some(mut before) = self.best_beside(graph, to, |label| label.rank) else {
            return false;
        };
        let (start, mut node) = (path.len(), to);
        while node != self.root {
            path.extend(graph.hop(before, node));
            node = before;
            before = self.labels[before.index()].parent;
        }
        path[start..].reverse();
        true
    }

    /// Gathers the nodes of all shortest routes, depth by depth, and takes the lowest at each step.
    fn route_by_depths(&mut self, graph: &Graph, to: NodeId, path: &mut Vec<NextHop>) -> bool {
        let Some(last) = self.toward_root(graph, to) else { return false };
        let mut levels = vec![vec![to]];
        for depth in (1..=self.depth(last)).rev() {
            let beside = levels[levels.len() - 1].iter().flat_map(|&node| graph.relays_near(node));
            let mut level: Vec<_> =
                beside.copied().filter(|&relay| self.depth(relay) == depth).collect();
            level.sort_unstable();
            level.dedup();
            levels.push(level);
        }
        let mut node = self.root;
        for level in levels.iter().rev() {
            let onward = level.iter().find_map(|&next| graph.hop(node, next));
            node = path.push_mut(onward.expect("each node of a level leads on to the next")).to;
        }
        self.extra_visits =
            self.extra_visits.map(|sum| sum + levels.iter().map(Vec::len).sum::<usize>());
        true
    }
}

impl Labels for ShortestPathTree {
    fn root(&self) -> NodeId {
        self.root
    }

    fn distance(&self, node: NodeId) -> Option<u64> {
        Some(self.depth(node)).filter(|&depth| depth != UNREACHED).map(u64::from)
    }

    fn set_distance(&mut self, node: NodeId, distance: Option<u64>) {
        self.labels[node.index()].depth = distance.map_or(UNREACHED, |depth| depth as u32);
    }

    fn step(_: &Graph, _: NodeId, _: NodeId) -> u64 {
        1
    }
}
