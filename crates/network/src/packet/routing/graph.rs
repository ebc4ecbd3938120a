//! Who can send to whom in one hop.

use gridloom_core::NodeId;

use super::lists::SortedLists;
use crate::impairments::Impairments;
use crate::packet::media::Media;
use crate::packet::medium::{Cost, Link, MediumId, Port};

/// Every hop has its reverse. Of several between two nodes, routes take the first of the cheapest.
pub(super) struct Graph {
    /// By sender.
    hops: SortedLists<Hop>,
    /// Each node's neighbours that can be in the middle of a route. Leaving out the leaves keeps a
    /// search through a star or a cell from visiting every member.
    relays: SortedLists<NodeId>,
    states: Vec<State>,
    /// The least and the greatest that a hop has ever cost.
    costs: [Cost; 2],
}

#[derive(Clone, Copy)]
struct State {
    forwards: bool,
    is_relay: bool,
    /// Nodes that are down keep their hops, so that most failures change none.
    is_down: bool,
}

/// One hop of a route.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct NextHop {
    pub to: NodeId,
    pub medium: MediumId,
    pub port: Port,
    pub peer: Port,
}

/// The fields are in the order by which hops are preferred.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Hop {
    to: NodeId,
    cost: Cost,
    medium: MediumId,
    port: Port,
    peer: Port,
    /// Whether the medium lists the link for `port`, and not for `peer`.
    is_own: bool,
}

/// A hop with its sender.
type Entry = (NodeId, Hop);

/// A port for which a medium may list links.
pub(super) type Owner = (MediumId, Port);

fn with_reverse((from, hop): Entry) -> [Entry; 2] {
    let back = Hop { to: from, port: hop.peer, peer: hop.port, is_own: !hop.is_own, ..hop };
    [(from, hop), (hop.to, back)]
}

/// Adds the links of some ports, without those that are cut.
fn list(media: &Media, medium: MediumId, ports: &[Port], known: &Impairments, to: &mut Vec<Entry>) {
    media.get(medium).links(ports, known, &mut |Link { from, to: end, port, peer }, cost| {
        if !(known.any() && known.is_cut(from, end)) {
            to.push((from, Hop { to: end, cost, medium, port, peer, is_own: true }));
        }
    });
}

/// Both directions of the entries that `others` lacks, sorted as `others` is.
fn lacking(entries: &[Entry], others: &[Entry]) -> Vec<Entry> {
    let alone = entries.iter().copied().filter(|entry| others.binary_search(entry).is_err());
    let mut both: Vec<Entry> = alone.flat_map(with_reverse).collect();
    both.sort_unstable();
    both
}

impl Graph {
    pub fn new(media: &Media, known: &Impairments, forwards: &[bool]) -> Graph {
        let mut own = Vec::new();
        for medium in media.ids() {
            let ports: Vec<Port> = (0..media.get(medium).ports()).collect();
            list(media, medium, &ports, known, &mut own);
        }
        let nodes = (0..forwards.len()).map(NodeId::from);
        let state = |node: NodeId| State {
            forwards: forwards[node.index()],
            is_relay: false,
            is_down: known.is_down(node),
        };
        let mut graph = Graph {
            hops: SortedLists::new(forwards.len(), own.iter().copied().flat_map(with_reverse)),
            relays: SortedLists::new(0, std::iter::empty()),
            states: nodes.clone().map(state).collect(),
            costs: [Cost(u16::MAX), Cost(0)],
        };
        graph.note_costs(&own);
        drop(own);
        for node in nodes.clone() {
            graph.states[node.index()].is_relay = graph.may_relay(node, media);
        }
        let relays = nodes.filter(|&node| graph.is_relay(node));
        let beside =
            relays.flat_map(|relay| graph.best_hops(relay).map(move |hop| (hop.to, relay)));
        graph.relays = SortedLists::new(forwards.len(), beside);
        graph
    }

    fn note_costs(&mut self, entries: &[Entry]) {
        for (_, hop) in entries {
            self.costs = [self.costs[0].min(hop.cost), self.costs[1].max(hop.cost)];
        }
    }

    /// The hop to each neighbour.
    fn best_hops(&self, node: NodeId) -> impl Iterator<Item = &Hop> + Clone {
        self.hops.of(node).chunk_by(|a, b| a.to == b.to).map(|parallel| &parallel[0])
    }

    fn may_relay(&self, node: NodeId, media: &Media) -> bool {
        self.states[node.index()].forwards
            && self.best_hops(node).nth(1).is_some()
            && self.best_hops(node).any(|hop| media.get(hop.medium).relays(hop.port))
    }

    pub fn nodes(&self) -> usize {
        self.states.len()
    }

    pub fn is_relay(&self, node: NodeId) -> bool {
        self.states[node.index()].is_relay
    }

    /// Whether a node is a relay that is down.
    pub fn is_down(&self, node: NodeId) -> bool {
        let State { is_relay, is_down, .. } = self.states[node.index()];
        is_relay && is_down
    }

    pub fn has_neighbour(&self, node: NodeId) -> bool {
        !self.hops.of(node).is_empty()
    }

    pub fn relays_near(&self, node: NodeId) -> &[NodeId] {
        self.relays.of(node)
    }

    pub fn has_equal_costs(&self) -> bool {
        self.costs[0] >= self.costs[1]
    }

    fn best_hop(&self, from: NodeId, to: NodeId) -> Option<&Hop> {
        let hops = self.hops.of(from);
        hops.get(hops.partition_point(|hop| hop.to < to)).filter(|hop| hop.to == to)
    }

    pub fn cost(&self, from: NodeId, to: NodeId) -> Option<u64> {
        Some(self.best_hop(from, to)?.cost.0.into())
    }

    pub fn hop(&self, from: NodeId, to: NodeId) -> Option<NextHop> {
        let &Hop { medium, port, peer, .. } = self.best_hop(from, to)?;
        Some(NextHop { to, medium, port, peer })
    }
}

/// Changes.
impl Graph {
    /// Notes a node's failure or return, and tells whether that can change the routes of others.
    pub fn set_down(&mut self, node: NodeId, down: bool) -> bool {
        let state = &mut self.states[node.index()];
        std::mem::replace(&mut state.is_down, down) != down && state.is_relay
    }

    /// The owner of each link that ends at a node.
    pub fn owners_at(&self, node: NodeId) -> impl Iterator<Item = Owner> {
        let hops = self.hops.of(node).iter();
        hops.map(|hop| (hop.medium, if hop.is_own { hop.port } else { hop.peer }))
    }

    /// Asks the media again for the links of some ports. Lists the pairs of nodes whose hops have
    /// changed, and as a pair with itself each node that has become a relay or ceased to be one.
    pub fn relink(
        &mut self,
        mut owners: Vec<Owner>,
        media: &Media,
        known: &Impairments,
    ) -> Vec<[NodeId; 2]> {
        owners.sort_unstable();
        owners.dedup();
        let (mut old, mut new) = (self.links_of(&owners, media), Vec::new());
        for of_medium in owners.chunk_by(|a, b| a.0 == b.0) {
            let ports: Vec<Port> = of_medium.iter().map(|&(_, port)| port).collect();
            list(media, of_medium[0].0, &ports, known, &mut new);
        }
        old.sort_unstable();
        new.sort_unstable();
        let (gone, added) = (lacking(&old, &new), lacking(&new, &old));
        self.hops.remove(&gone);
        self.hops.insert(&added);
        self.note_costs(&added);
        let mut pairs: Vec<_> =
            gone.iter().chain(&added).map(|(from, hop)| [*from, hop.to]).collect();
        pairs.sort_unstable();
        pairs.dedup();
        let turned = self.update_relays(&pairs, media);
        pairs.retain(|[a, b]| a < b);
        pairs.extend(turned.into_iter().map(|node| [node; 2]));
        pairs
    }

    /// Those that the graph has of these sorted ports.
    fn links_of(&self, owners: &[Owner], media: &Media) -> Vec<Entry> {
        let mut by_node: Vec<(NodeId, Owner)> =
            owners.iter().map(|&owner| (media.get(owner.0).node(owner.1), owner)).collect();
        by_node.sort_unstable();
        let mut found = Vec::new();
        for ports in by_node.chunk_by(|a, b| a.0 == b.0) {
            let node = ports[0].0;
            let is_asked = |hop: &&Hop| {
                hop.is_own && ports.binary_search(&(node, (hop.medium, hop.port))).is_ok()
            };
            found.extend(self.hops.of(node).iter().filter(is_asked).map(|&hop| (node, hop)));
        }
        found
    }

    /// Follows new hops between sorted pairs, which are given both ways. Lists the nodes that have
    /// become relays or ceased to be.
    fn update_relays(&mut self, pairs: &[[NodeId; 2]], media: &Media) -> Vec<NodeId> {
        let ends = pairs.chunk_by(|a, b| a[0] == b[0]).map(|from_one| from_one[0][0]);
        let turned: Vec<NodeId> =
            ends.filter(|&node| self.may_relay(node, media) != self.is_relay(node)).collect();
        let mut doubtful: Vec<(NodeId, NodeId)> = pairs.iter().map(|&[a, b]| (a, b)).collect();
        for &node in &turned {
            self.states[node.index()].is_relay ^= true;
            doubtful.extend(self.best_hops(node).map(|hop| (hop.to, node)));
        }
        doubtful.sort_unstable();
        doubtful.dedup();
        let is_listed = |&(node, other): &(NodeId, NodeId)| {
            self.relays_near(node).binary_search(&other).is_ok()
        };
        doubtful.retain(|pair @ &(node, other)| {
            is_listed(pair) != (self.is_relay(other) && self.best_hop(node, other).is_some())
        });
        let (gone, added): (Vec<_>, Vec<_>) = doubtful.into_iter().partition(is_listed);
        self.relays.remove(&gone);
        self.relays.insert(&added);
        turned
    }
}

#[cfg(test)]
impl Graph {
    /// Whether both offer the same hops and relays, wherever their lists lie.
    pub fn is_same_as(&self, other: &Graph) -> bool {
        (0..self.nodes()).map(NodeId::from).all(|node| {
            self.hops.of(node) == other.hops.of(node)
                && self.relays_near(node) == other.relays_near(node)
                && self.is_down(node) == other.is_down(node)
        })
    }
}
