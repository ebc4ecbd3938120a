//! Keeps the distances from a root right while the graph changes, after Ramalingam and Reps.
//!
//! Only the relays whose distance changes, and their neighbours, are looked at.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use gridloom_core::NodeId;

use super::graph::Graph;

/// The distances of a root and of the relays that it reaches.
pub(super) trait Labels {
    fn root(&self) -> NodeId;

    fn distance(&self, node: NodeId) -> Option<u64>;

    fn set_distance(&mut self, node: NodeId, distance: Option<u64>);

    /// What the hop between two neighbours adds.
    fn step(graph: &Graph, from: NodeId, to: NodeId) -> u64;
}

/// Follows changes to the hops between pairs of nodes. A node that has begun or ceased to relay is
/// a pair with itself. Tells how many nodes that visited.
pub(super) fn repair(labels: &mut impl Labels, graph: &Graph, changed: &[[NodeId; 2]]) -> usize {
    let matters = |&node: &NodeId| graph.is_relay(node) || labels.distance(node).is_some();
    let ends = changed.iter().filter(|ends| ends.iter().all(matters)).flatten().copied();
    let mut loose: Vec<NodeId> = ends.filter(|&node| node != labels.root()).collect();
    loose.sort_unstable();
    loose.dedup();
    detach(labels, graph, &mut loose);
    loose.len() + reattach(labels, graph, &loose)
}

/// The distance that each labelled neighbour would give a node, if that can relay.
fn offers<L: Labels>(labels: &L, graph: &Graph, node: NodeId) -> impl Iterator<Item = u64> {
    let relays = graph.is_relay(node) && !graph.is_down(node);
    let root = graph.hop(node, labels.root()).map(|hop| hop.to);
    let near = root.into_iter().chain(graph.relays_near(node).iter().copied());
    near.take_while(move |_| relays)
        .filter_map(move |other| Some(labels.distance(other)? + L::step(graph, node, other)))
}

/// Takes the labels from the `loose` nodes that are now farther away, and from all whose every
/// shortest route needed one of them. These join the list.
fn detach<L: Labels>(labels: &mut L, graph: &Graph, loose: &mut Vec<NodeId>) {
    let labelled = |&node: &NodeId| Some(Reverse((labels.distance(node)?, node)));
    // The nearest go first, so a node's parents are settled before it is.
    let mut doubted: BinaryHeap<_> = loose.iter().filter_map(labelled).collect();
    while let Some(Reverse((distance, node))) = doubted.pop() {
        if labels.distance(node).is_none() || offers(labels, graph, node).any(|it| it <= distance) {
            continue;
        }
        labels.set_distance(node, None);
        loose.push(node);
        for &child in graph.relays_near(node) {
            let through = distance + L::step(graph, node, child);
            if labels.distance(child) == Some(through) {
                doubted.push(Reverse((through, child)));
            }
        }
    }
}

/// Labels loose relays again, and those that they bring nearer. Tells how many it labelled.
fn reattach<L: Labels>(labels: &mut L, graph: &Graph, loose: &[NodeId]) -> usize {
    let best = |&node: &NodeId| Some(Reverse((offers(labels, graph, node).min()?, node)));
    let (mut offered, mut labelled) = (BinaryHeap::from_iter(loose.iter().filter_map(best)), 0);
    let is_nearer = |labels: &L, node, offer| labels.distance(node).is_none_or(|own| offer < own);
    while let Some(Reverse((distance, node))) = offered.pop() {
        if !is_nearer(labels, node, distance) {
            continue;
        }
        labels.set_distance(node, Some(distance));
        labelled += 1;
        for &next in graph.relays_near(node) {
            let offer = distance + L::step(graph, node, next);
            if is_nearer(labels, next, offer) && !graph.is_down(next) {
                offered.push(Reverse((offer, next)));
            }
        }
    }
    labelled
}
