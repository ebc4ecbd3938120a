//! The hops and the routes of a network before its run.

use gridloom_core::NodeId;
use gridloom_core::network::MediumKind;
use rustc_hash::FxHashMap;

use super::PacketNetwork;
use super::forwarding::Forwarder;
use super::routing::RouteCursor;
use crate::impairments::Impairments;

impl PacketNetwork {
    /// Each pair of nodes that routes may join, once for each medium, with the lower node first.
    pub fn hops(&self) -> Vec<([NodeId; 2], MediumKind)> {
        let (built, mut hops) = (Impairments::default(), Vec::new());
        let ordered = |a: NodeId, b: NodeId| [a.min(b), a.max(b)];
        for medium in self.ip.media.iter() {
            let (mut pairs, mut edges) = (Vec::new(), Vec::new());
            let ports = Vec::from_iter(0..medium.ports());
            medium.links(&ports, &built, &mut |link, _| pairs.push(ordered(link.from, link.to)));
            medium.edges(&built, &mut edges);
            // Only cells differ in kind within a medium, and all their links are drawn.
            let kinds: FxHashMap<_, _> =
                edges.iter().map(|it| (ordered(it.ends[0], it.ends[1]), it.kind)).collect();
            pairs.sort_unstable();
            pairs.dedup();
            let kind = |pair| kinds.get(&pair).copied().or(edges.first().map(|it| it.kind));
            hops.extend(pairs.into_iter().filter_map(|pair| Some((pair, kind(pair)?))));
        }
        hops
    }

    /// The nodes of the static route, both ends included. It must exist.
    pub fn route(&mut self, from: NodeId, to: NodeId) -> Vec<NodeId> {
        let (Forwarder { routes, media, .. }, mut cursor) = (&mut self.ip, RouteCursor::NONE);
        let next = |&node: &NodeId| {
            (node != to).then(|| routes.next(node, to, &mut cursor, media))?.map(|hop| hop.to)
        };
        std::iter::successors(Some(from), next).collect()
    }
}
