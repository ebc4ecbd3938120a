//! Who can send to whom in one hop.

use std::ops::Range;

use gridloom_core::NodeId;

use crate::impairments::Impairments;
use crate::packet::medium::{Medium, Port};

/// Every hop has its reverse. Of several between two nodes, only the first offered is kept.
pub(super) struct Graph {
    /// By sender, and then by receiver.
    steps: Vec<Step>,
    step_starts: Vec<u32>,
    /// Each node's neighbours that can be in the middle of a route, rising. Leaving out the leaves
    /// keeps a search through a star or a cell from visiting every member.
    relays: Vec<NodeId>,
    relay_starts: Vec<u32>,
    is_relay: Vec<bool>,
    /// Relays that are down keep their hops, so that a failure needs no new graph.
    down: Vec<bool>,
}

/// One hop of a route.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Step {
    pub to: NodeId,
    /// The index of the medium.
    pub medium: u8,
    pub port: Port,
    pub peer: Port,
}

impl Graph {
    pub fn new(media: &[Box<dyn Medium>], known: &Impairments, forwards: &[bool]) -> Graph {
        let (mut ways, mut all) = (Vec::new(), Vec::new());
        for (medium, offering) in (0..).zip(media) {
            offering.ways(known, &mut ways);
            let open =
                ways.drain(..).filter(|way| !(known.any() && known.is_cut(way.from, way.to)));
            all.extend(
                open.map(|w| (w.from, Step { to: w.to, medium, port: w.port, peer: w.peer })),
            );
        }
        all.sort_unstable_by_key(|(from, step)| (*from, step.to, step.medium, step.port));
        all.dedup_by_key(|(from, step)| (*from, step.to));
        let step_starts = starts(all.iter().map(|(from, _)| *from), forwards.len());
        let nodes = || (0..forwards.len()).map(NodeId::from);
        let is_relay: Vec<bool> = nodes()
            .map(|node| forwards[node.index()] && span(&step_starts, node).len() > 1)
            .collect();
        let to_relays = || all.iter().filter(|(_, step)| is_relay[step.to.index()]);
        Graph {
            relay_starts: starts(to_relays().map(|(from, _)| *from), forwards.len()),
            relays: to_relays().map(|(_, step)| step.to).collect(),
            steps: all.iter().map(|(_, step)| *step).collect(),
            step_starts,
            down: nodes().map(|node| is_relay[node.index()] && known.is_down(node)).collect(),
            is_relay,
        }
    }

    pub fn nodes(&self) -> usize {
        self.down.len()
    }

    /// Whether a relay is down.
    pub fn is_down(&self, relay: NodeId) -> bool {
        self.down[relay.index()]
    }

    /// Notes a node's failure or return, and tells whether that can change the routes of others.
    pub fn set_down(&mut self, node: NodeId, down: bool) -> bool {
        self.is_relay[node.index()] && std::mem::replace(&mut self.down[node.index()], down) != down
    }

    pub fn steps_from(&self, node: NodeId) -> &[Step] {
        &self.steps[span(&self.step_starts, node)]
    }

    pub fn relays_near(&self, node: NodeId) -> &[NodeId] {
        &self.relays[span(&self.relay_starts, node)]
    }

    pub fn step(&self, from: NodeId, to: NodeId) -> Option<Step> {
        let steps = self.steps_from(from);
        Some(steps[steps.binary_search_by_key(&to, |step| step.to).ok()?])
    }
}

/// Where each node's run begins in a list sorted by node, and where the last ends.
fn starts(owners: impl Iterator<Item = NodeId>, nodes: usize) -> Vec<u32> {
    let mut starts = vec![0; nodes + 1];
    owners.for_each(|node| starts[node.index() + 1] += 1);
    (0..nodes).for_each(|node| starts[node + 1] += starts[node]);
    starts
}

fn span(starts: &[u32], node: NodeId) -> Range<usize> {
    starts[node.index()] as usize..starts[node.index() + 1] as usize
}
