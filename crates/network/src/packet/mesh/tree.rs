//! The trees that RPL settles on: each member takes the parent through which a root is the fewest
//! expected transmissions (ETX) away (RFC 6719).
//!
//! A repair looks only at the ports that a change has touched, and at those that lose their way by it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::packet::medium::{Cost, Port};

const ONE: u32 = Cost::ONE_HOP.0 as u32;
/// RFC 6719, section 5: no link above an ETX of 4, and a new parent must be better by 1.5.
const MAX_LINK_METRIC: u32 = 4 * ONE;
const PARENT_SWITCH_THRESHOLD: u32 = 3 * ONE / 2;
const DETACHED: u32 = u32::MAX;

#[derive(Debug, Clone, Copy)]
pub(in crate::packet) struct LinkQuality {
    /// The chance that a frame and its acknowledgement get through when nobody else sends.
    pub delivery: f64,
    /// That of the weaker direction. Of equally good parents, the strongest is taken.
    pub snr_db: f64,
}

impl LinkQuality {
    fn metric(self) -> Option<u32> {
        Some((f64::from(ONE) / self.delivery).round() as u32)
            .filter(|&metric| metric <= MAX_LINK_METRIC)
    }
}

/// What a tree can be built from.
pub(super) trait Neighbours {
    /// Calls `visit` with at least all that a port has a link to.
    fn for_each(&self, port: Port, visit: impl FnMut(Port));

    fn link(&self, child: Port, parent: Port) -> Option<LinkQuality>;

    /// Whether one port may become the parent of another, whatever their link.
    fn may_adopt(&self, parent: Port, parent_hops: u8, child: Port) -> bool;
}

pub(super) struct Tree {
    members: Vec<Member>,
    children: Vec<Vec<Port>>,
    /// The ports with an offer, by its rank.
    offered: BinaryHeap<Reverse<(u32, Port)>>,
}

#[derive(Clone, Copy)]
struct Member {
    /// The sum of the metrics up to the root: 0 at a root, and [`DETACHED`] with no way to one.
    rank: u32,
    hops: u8,
    parent: Option<Port>,
    /// That of the link to the parent.
    metric: u32,
    /// The best parent so far, during a repair.
    offer: Option<Offer>,
}

#[derive(Clone, Copy)]
struct Offer {
    rank: u32,
    snr_db: f32,
    parent: Port,
    metric: u32,
}

const ORPHAN: Member = Member { rank: DETACHED, hops: 0, parent: None, metric: 0, offer: None };

impl Tree {
    /// Roots with no members yet.
    pub fn new(ports: usize, roots: &[Port]) -> Tree {
        let mut members = vec![ORPHAN; ports];
        roots.iter().for_each(|&root| members[root as usize].rank = 0);
        Tree { members, children: vec![Vec::new(); ports], offered: BinaryHeap::new() }
    }

    pub fn parent(&self, port: Port) -> Option<Port> {
        self.members[port as usize].parent
    }

    pub fn children(&self, port: Port) -> &[Port] {
        &self.children[port as usize]
    }

    /// All that reach the root through a port, each with its own parent.
    pub fn below(&self, port: Port) -> Vec<[Port; 2]> {
        let (mut below, mut parents) = (Vec::new(), vec![port]);
        while let Some(parent) = parents.pop() {
            let children = &self.children[parent as usize];
            below.extend(children.iter().map(|&child| [child, parent]));
            parents.extend(children);
        }
        below
    }

    /// That of the link from a port to its parent.
    pub fn cost(&self, port: Port) -> Cost {
        Cost(self.members[port as usize].metric as u16)
    }

    /// Follows what has become of the links of the `touched` ports. Lists the ports whose parent,
    /// or whose cost to it, may have changed.
    pub fn repair(&mut self, touched: &[Port], neighbours: &impl Neighbours) -> Vec<Port> {
        let (mut seekers, mut moved) = (touched.to_vec(), Vec::new());
        for &port in touched {
            for child in self.children[port as usize].clone().into_iter().chain([port]) {
                let Some(parent) = self.parent(child) else { continue };
                match neighbours.link(child, parent).and_then(LinkQuality::metric) {
                    Some(metric) if metric == self.members[child as usize].metric => {}
                    Some(metric) => {
                        self.attach(child, parent, metric);
                        seekers.push(child);
                        moved.push(child);
                    }
                    None => self.detach(child, &mut moved),
                }
            }
        }
        seekers.extend(&moved);
        for port in seekers {
            neighbours.for_each(port, |other| {
                self.offer(other, port, neighbours);
                self.offer(port, other, neighbours);
            });
        }
        while let Some(Reverse((_, port))) = self.offered.pop() {
            let Some(Offer { parent, metric, .. }) = self.members[port as usize].offer.take()
            else {
                continue;
            };
            // Ranks may have fallen since the offer.
            if self.is_better(port, parent, metric) {
                self.attach(port, parent, metric);
                moved.push(port);
                neighbours.for_each(port, |other| self.offer(port, other, neighbours));
            }
        }
        moved
    }

    /// Whether `child` would move to `parent`. It never moves below itself, where ranks are higher.
    /// Nor does it take its children farther from the root, where they could pass the limit of hops.
    #[inline]
    fn is_better(&self, child: Port, parent: Port, metric: u32) -> bool {
        let (own, other) = (&self.members[child as usize], &self.members[parent as usize]);
        other.rank.saturating_add(metric + PARENT_SWITCH_THRESHOLD) < own.rank
            && (other.hops < own.hops || self.children[child as usize].is_empty())
    }

    #[inline]
    fn offer(&mut self, parent: Port, child: Port, neighbours: &impl Neighbours) {
        if !self.is_better(child, parent, ONE) {
            return;
        }
        let (Member { rank, hops, .. }, best) =
            (self.members[parent as usize], self.members[child as usize].offer);
        if best.is_some_and(|best| best.rank < rank + ONE)
            || !neighbours.may_adopt(parent, hops, child)
        {
            return;
        }
        let Some(link) = neighbours.link(child, parent) else { return };
        let Some(metric) = link.metric() else { return };
        let offer = Offer { rank: rank + metric, snr_db: link.snr_db as f32, parent, metric };
        if best.is_none_or(|best| offer.rank < best.rank) {
            self.offered.push(Reverse((offer.rank, child)));
        }
        if best.is_none_or(|best| (offer.rank, -offer.snr_db) < (best.rank, -best.snr_db)) {
            self.members[child as usize].offer = Some(offer);
        }
    }

    fn attach(&mut self, port: Port, parent: Port, metric: u32) {
        self.leave_parent(port);
        self.children[parent as usize].push(port);
        let member = &mut self.members[port as usize];
        (member.parent, member.metric) = (Some(parent), metric);
        let mut unranked = vec![(port, parent)];
        while let Some((port, parent)) = unranked.pop() {
            let Member { rank, hops, .. } = self.members[parent as usize];
            let member = &mut self.members[port as usize];
            (member.rank, member.hops) = (rank + member.metric, hops.saturating_add(1));
            unranked.extend(self.children[port as usize].iter().map(|&child| (child, port)));
        }
    }

    /// Makes orphans of a port and of all below it.
    fn detach(&mut self, port: Port, orphans: &mut Vec<Port>) {
        self.leave_parent(port);
        let mut below = vec![port];
        while let Some(port) = below.pop() {
            self.members[port as usize] = ORPHAN;
            below.append(&mut self.children[port as usize]);
            orphans.push(port);
        }
    }

    fn leave_parent(&mut self, port: Port) {
        if let Some(parent) = self.parent(port) {
            self.children[parent as usize].retain(|&child| child != port);
        }
    }
}
