//! One datagram for many receivers.
//!
//! It follows the static routes to all of them, and crosses each hop that they share once. A radio
//! sends it as one unacknowledged frame for all its next hops.

use gridloom_core::NodeId;
use gridloom_core::network::{Envelope, Handling, LossCause, Outcomes};

use super::PacketNetwork;
use super::forwarding::{Errand, Stage};
use super::medium::{Arrival, Frame, PacketId};
use super::routing::{Cursor, Step};
use super::store::{Body, Packet};
use super::trail::Trail;
use super::udp::{DatagramId, Fragment, Span};
use crate::compromise::Passing;

/// One fragment of a broadcast, and those it is still to reach.
pub(crate) struct Copies {
    pub span: Span,
    /// On the air they are sorted by their next node, so that each listener finds its own.
    targets: Vec<Target>,
}

#[derive(Clone, Copy)]
struct Target {
    datagram: DatagramId,
    destination: NodeId,
    cursor: Cursor,
    /// The node that is to take it over, and whether it has.
    next: NodeId,
    heard: bool,
}

impl Copies {
    pub fn datagrams(&self) -> impl Iterator<Item = DatagramId> {
        self.targets.iter().filter(|target| !target.heard).map(|target| target.datagram)
    }

    fn hand_to(&mut self, listener: NodeId) -> Vec<Target> {
        let first = self.targets.partition_point(|target| target.next < listener);
        let own = self.targets[first..].iter_mut().take_while(|target| target.next == listener);
        own.map(|target| std::mem::replace(target, Target { heard: true, ..*target }))
            .filter(|target| !target.heard)
            .collect()
    }
}

impl PacketNetwork {
    #[inline(never)]
    pub(super) fn send_broadcast(&mut self, envelopes: &[Envelope], out: &mut Outcomes) {
        let (Some(first), now) = (envelopes.first(), self.cx.now) else { return };
        let target = |envelope: &Envelope| {
            let (datagram, destination) = (self.udp.open(now, envelope), envelope.to);
            Target { datagram, destination, cursor: Cursor::NONE, next: first.from, heard: false }
        };
        let targets: Vec<Target> = envelopes.iter().map(target).collect();
        for span in Span::all(first.bytes) {
            let body = Body::Copies(Copies { span, targets: targets.clone() });
            let trail = first.traced.then(|| Trail::new(now, now));
            let packet = Packet::new([first.from; 2], span.ip_bytes(), first.priority, body, trail);
            let id = self.store.insert(packet);
            self.reach(id, first.from, Stage::Inspect, out);
        }
    }

    /// Takes some targets out of a broadcast packet.
    fn take_targets(
        &mut self,
        id: PacketId,
        taken: impl FnMut(&mut Target) -> bool,
    ) -> Vec<Target> {
        let Body::Copies(copies) = &mut self.store[id].body else { return Vec::new() };
        copies.targets.extract_if(.., taken).collect()
    }

    /// Stores a packet that has come the same way as `id`, for some of its targets.
    fn branch(&mut self, id: PacketId, body: impl FnOnce(Span) -> Body) -> PacketId {
        let stem = &self.store[id];
        let Body::Copies(Copies { span, .. }) = stem.body else { unreachable!("not a broadcast") };
        self.store.insert(Packet { body: body(span), trail: stem.trail.clone(), ..*stem })
    }

    fn branch_for(&mut self, id: PacketId, targets: Vec<Target>) -> PacketId {
        self.branch(id, |span| Body::Copies(Copies { span, targets }))
    }

    /// Makes an ordinary fragment of one target's copy.
    fn single_out(&mut self, id: PacketId, target: Target) -> PacketId {
        let datagram = target.datagram;
        let single = self.branch(id, |span| Body::Fragment(Fragment { datagram, span }));
        self.store[single].destination = target.destination;
        single
    }

    /// A neighbour has received a broadcast frame, and takes over the targets that lie beyond it.
    #[inline(never)]
    pub(super) fn hear_copies(&mut self, arrival: Arrival, out: &mut Outcomes) {
        let Body::Copies(copies) = &mut self.store[arrival.packet].body else { return };
        let targets = copies.hand_to(arrival.way.to);
        if !targets.is_empty() {
            let packet = self.branch_for(arrival.packet, targets);
            self.arrive(Arrival { packet, ..arrival }, out);
        }
    }

    /// The targets that nobody took over are lost.
    #[inline(never)]
    pub(super) fn end_copies(&mut self, id: PacketId, from: NodeId, out: &mut Outcomes) {
        for target in self.take_targets(id, |target| !target.heard) {
            let why = self.cx.impairments.barrier(from, target.next);
            let trail = self.store[id].trail.as_deref();
            let why = why.unwrap_or((LossCause::NotHeard, from));
            self.udp.lose(self.cx.now, target.datagram, why, trail, out);
        }
        self.store.release(id);
    }

    /// Lets a compromised node pick among the copies. One that it holds back goes on alone.
    #[inline(never)]
    pub(super) fn inspect_copies(&mut self, id: PacketId, node: NodeId, out: &mut Outcomes) {
        let mut passed = Vec::new();
        for target in self.take_targets(id, |_| true) {
            let ends = [self.store[id].source, target.destination];
            let copy =
                self.udp.message(target.datagram).map(|(id, flow)| Passing { id, flow, ends });
            match copy.map(|copy| self.compromises.inspect(node, copy, &self.names, out)) {
                None | Some(Handling::Pass) => passed.push(target),
                Some(Handling::Drop) => {
                    let single = self.single_out(id, target);
                    self.drop_packet(single, (LossCause::Attack, node), out);
                }
                Some(Handling::Delay(time)) => {
                    let packet = self.single_out(id, target);
                    self.errands.push(
                        self.cx.now + time,
                        Errand::Resume { packet, node, stage: Stage::Sort },
                    );
                }
            }
        }
        if let Body::Copies(copies) = &mut self.store[id].body {
            copies.targets = passed;
        }
    }

    /// Delivers the copies that are for `node`. Returns whether any are left to send on.
    #[inline(never)]
    pub(super) fn deliver_copies(
        &mut self,
        id: PacketId,
        node: NodeId,
        out: &mut Outcomes,
    ) -> bool {
        for target in self.take_targets(id, |target| target.destination == node) {
            self.udp.receive(
                self.cx.now,
                target.datagram,
                self.store[id].journey(self.cx.now),
                out,
            );
        }
        let left =
            matches!(&self.store[id].body, Body::Copies(copies) if !copies.targets.is_empty());
        if !left {
            self.store.release(id);
        }
        left
    }

    /// Sends one packet for each link, and one for each radio, that leads toward a target.
    #[inline(never)]
    pub(super) fn route_copies(&mut self, id: PacketId, node: NodeId, out: &mut Outcomes) {
        let mut routed: Vec<(Step, Target)> = Vec::new();
        for mut target in self.take_targets(id, |_| true) {
            let set = self.routes.overridden(node, target.destination);
            if set.is_some() {
                target.cursor = Cursor::NONE;
            }
            match set.or_else(|| {
                self.routes.next(node, target.destination, &mut target.cursor, &self.media)
            }) {
                Some(mut step) => {
                    if self.media[usize::from(step.medium)].broadcasts(step.port) {
                        step.peer = Frame::EVERYONE;
                    }
                    routed.push((step, Target { next: step.to, ..target }));
                }
                None => {
                    let single = self.single_out(id, target);
                    self.drop_packet(single, (LossCause::NoRoute, node), out);
                }
            }
        }
        let exit = |(step, _): &(Step, Target)| (step.medium, step.port, step.peer);
        routed.sort_by_key(|routed| (exit(routed), routed.1.next));
        for group in routed.chunk_by(|a, b| exit(a) == exit(b)) {
            let packet = self.branch_for(id, group.iter().map(|(_, target)| *target).collect());
            self.transmit(packet, node, group[0].0, out);
        }
        self.store.release(id);
    }
}
