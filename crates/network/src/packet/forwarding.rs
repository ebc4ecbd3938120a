//! IP: what a node does with a packet that it makes or receives.

use gridloom_core::network::{Handling, LossCause, NetworkChange, Outcomes};
use gridloom_core::{EffectId, NodeId, Time};

use super::PacketNetwork;
use super::medium::{Arrival, Frame, PacketId, Report, Way};
use super::routing::aodv::Action;
use super::routing::{Cursor, Step};
use super::store::{Body, Crossing, Packet};
use crate::compromise::{Passing, harsher};
use crate::impairments::Turn;
use crate::spec::NodeKind;

/// Work that the engine has put off.
pub(super) enum Errand {
    /// A packet that was held at a node goes on.
    Resume { packet: PacketId, node: NodeId, stage: Stage },
    /// Routing learns of a change.
    Converge(Turn, EffectId, Box<NetworkChange>),
}

/// What a packet goes through at a node, in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    /// A compromised node looks at it.
    Inspect,
    /// It is delivered, or prepared for forwarding.
    Sort,
    /// It is sent on.
    Route,
}

impl PacketNetwork {
    /// Does all that follows, at this instant, from what the media and protocols have just done.
    #[inline(always)]
    pub(super) fn settle(&mut self, out: &mut Outcomes) {
        // By far the most usual: one frame has arrived. Only the fields needed are read, since
        // copying a report that has just been written stalls the processor.
        if let [Report::Arrived(Arrival { packet, way, retries, .. })] = self.cx.reports[..]
            && !self.is_watched(packet)
        {
            self.cx.reports.clear();
            if self.count_hop(packet, way, retries) {
                self.pass_on(packet, way.to, out);
            }
        }
        self.send_fresh(out);
        if !self.cx.reports.is_empty() || self.aodv.has_actions() {
            self.settle_rest(out);
        }
    }

    #[inline(always)]
    fn send_fresh(&mut self, out: &mut Outcomes) {
        let mut sent = 0;
        while let Some(&packet) = self.store.fresh.get(sent) {
            sent += 1;
            let source = self.store[packet].source;
            match self.is_disturbed() {
                true => self.reach(packet, source, Stage::Inspect, out),
                false => self.route(packet, source, out),
            }
        }
        self.store.fresh.clear();
    }

    #[inline(never)]
    fn settle_rest(&mut self, out: &mut Outcomes) {
        let mut reported = 0;
        loop {
            if let Some(action) = self.aodv.next_action() {
                self.on_aodv_action(action, out);
            } else if reported < self.cx.reports.len() {
                self.on_report(reported, out);
                self.send_fresh(out);
                reported += 1;
            } else {
                return self.cx.reports.clear();
            }
        }
    }

    #[inline(always)]
    fn is_disturbed(&self) -> bool {
        self.cx.impairments.any() || self.compromises.any()
    }

    /// Whether a packet is traced, or a change holds.
    #[inline(always)]
    fn is_watched(&self, id: PacketId) -> bool {
        self.store[id].trail.is_some() || self.is_disturbed()
    }

    #[inline(always)]
    fn on_report(&mut self, index: usize, out: &mut Outcomes) {
        let now = self.cx.now;
        match self.cx.reports[index] {
            Report::Arrived(arrival) => self.arrive(arrival, out),
            Report::Heard(arrival) => match &self.store[arrival.packet].body {
                Body::Aodv(message) => {
                    self.aodv.receive(now, arrival.way.peer, arrival.way.port, message)
                }
                _ => self.hear_copies(arrival, out),
            },
            Report::BroadcastEnded { packet, from } => self.end_copies(packet, from, out),
            Report::Dropped { packet, cause, place } => {
                self.drop_packet(packet, (cause, place), out)
            }
            Report::GaveUp { port, peer } => self.aodv.link_broken(now, port, peer),
        }
    }

    fn on_aodv_action(&mut self, action: Action, out: &mut Outcomes) {
        let (packet, node, port, peer) = match action {
            Action::Forward { packet, node, port, peer } => (packet, node, port, peer),
            Action::Tell { node, .. } if self.cx.impairments.is_down(node) => return,
            Action::Tell { node, port, peer, message } => {
                let (bytes, time_to_live) = (message.ip_bytes(), message.time_to_live());
                let packet = Packet::new([node; 2], bytes, 0, Body::Aodv(message), None);
                (self.store.insert(Packet { time_to_live, ..packet }), node, port, peer)
            }
            Action::Drop { packet, cause, place } => {
                return self.drop_packet(packet, (cause, place), out);
            }
        };
        let to = self.radio_nodes.get(peer as usize).copied().unwrap_or(node);
        self.transmit(packet, node, Step { to, medium: self.wifi_medium, port, peer }, out);
    }

    /// A packet has made a hop.
    #[inline(always)]
    pub(super) fn arrive(&mut self, arrival: Arrival, out: &mut Outcomes) {
        let Arrival { packet, way, retries, .. } = arrival;
        if self.count_hop(packet, way, retries) {
            match self.is_watched(packet) {
                true => self.arrive_watched(arrival, out),
                false => self.pass_on(packet, way.to, out),
            }
        }
    }

    /// Returns whether the packet goes on, which AODV's own do not.
    #[inline(always)]
    fn count_hop(&mut self, id: PacketId, way: Way, retries: u16) -> bool {
        let (packet, now) = (&mut self.store[id], self.cx.now);
        if let Body::Aodv(message) = &packet.body {
            self.aodv.receive(now, way.peer, way.port, message);
            self.store.release(id);
            return false;
        }
        packet.hops = packet.hops.saturating_add(1);
        packet.retries = packet.retries.saturating_add(retries);
        if let Some(crossing) = &mut packet.crossing {
            (crossing.at, crossing.previous) = (way.peer, way.port);
            self.aodv.note_data(now, *crossing);
            packet.crossing.take_if(|crossing| crossing.at == crossing.exit);
        }
        true
    }

    #[inline(always)]
    fn pass_on(&mut self, id: PacketId, node: NodeId, out: &mut Outcomes) {
        if self.sort(id, node, out) {
            self.route(id, node, out);
        }
    }

    /// The rest of a watched packet's arrival.
    #[inline(never)]
    fn arrive_watched(&mut self, arrival: Arrival, out: &mut Outcomes) {
        let added_delay = self.cx.impairments.degradation(arrival.way.from, arrival.way.to).delay;
        if let Some(trail) = &mut self.store[arrival.packet].trail {
            trail.extend(&arrival, self.cx.now, added_delay);
        }
        self.after(added_delay, arrival.packet, arrival.way.to, Stage::Inspect, out);
    }

    fn after(
        &mut self,
        delay: Time,
        packet: PacketId,
        node: NodeId,
        stage: Stage,
        out: &mut Outcomes,
    ) {
        if delay == Time::ZERO {
            self.reach(packet, node, stage, out);
        } else {
            self.errands.push(self.cx.now + delay, Errand::Resume { packet, node, stage });
        }
    }

    /// Takes a packet at `node` through `stage` and those after it.
    pub(super) fn reach(&mut self, id: PacketId, node: NodeId, stage: Stage, out: &mut Outcomes) {
        if self.cx.impairments.is_down(node) {
            return self.drop_packet(id, (LossCause::NodeDown, node), out);
        }
        if stage == Stage::Inspect && self.compromises.any() {
            return match self.inspect(id, node, out) {
                Handling::Pass => self.reach(id, node, Stage::Sort, out),
                Handling::Delay(time) => self.after(time, id, node, Stage::Sort, out),
                Handling::Drop => self.drop_packet(id, (LossCause::Attack, node), out),
            };
        }
        if stage == Stage::Route || self.sort(id, node, out) {
            self.route(id, node, out);
        }
    }

    #[cold]
    fn inspect(&mut self, id: PacketId, node: NodeId, out: &mut Outcomes) -> Handling {
        let ends = [self.store[id].source, self.store[id].destination];
        let mut inspect = |(id, flow)| {
            self.compromises.inspect(node, Passing { id, flow, ends }, &self.names, out)
        };
        let picked = match &self.store[id].body {
            Body::Fragment(fragment) => self.udp.message(fragment.datagram).map(inspect),
            Body::Segment(segment) => self
                .tcp
                .carried_by(segment)
                .map(|sent| inspect((sent.id, sent.flow)))
                .reduce(harsher),
            Body::Copies(_) => {
                self.inspect_copies(id, node, out);
                None
            }
            Body::Aodv(_) => None,
        };
        picked.unwrap_or(Handling::Pass)
    }

    /// Delivers a packet or prepares to forward it. Returns whether it is to be routed at once.
    #[inline(always)]
    fn sort(&mut self, id: PacketId, node: NodeId, out: &mut Outcomes) -> bool {
        if matches!(self.store[id].body, Body::Copies(_)) {
            if !self.deliver_copies(id, node, out) {
                return false;
            }
        } else if self.store[id].destination == node {
            self.deliver(id, out);
            return false;
        }
        let packet = &mut self.store[id];
        if packet.hops == 0 {
            return true;
        }
        let (kind, processing) = self.forwarders[node.index()];
        packet.time_to_live -= u8::from(kind == NodeKind::Router);
        // Switches leave the time to live alone, so a loop of them is ended by the count of hops.
        let longest_way = (self.forwarders.len() + 255).min(u16::MAX.into());
        if kind == NodeKind::Host {
            self.drop_packet(id, (LossCause::NoRoute, node), out);
        } else if packet.time_to_live == 0 || usize::from(packet.hops) >= longest_way {
            self.drop_packet(id, (LossCause::HopLimit, node), out);
        } else if processing > Time::ZERO {
            self.after(processing, id, node, Stage::Route, out);
        } else {
            return true;
        }
        false
    }

    #[inline(never)]
    fn deliver(&mut self, id: PacketId, out: &mut Outcomes) {
        self.store.release(id);
        let (now, packet) = (self.cx.now, &self.store[id]);
        let journey = packet.journey(now);
        match packet.body {
            Body::Fragment(fragment) => self.udp.receive(now, fragment.datagram, journey, out),
            Body::Segment(segment) => {
                self.tcp.receive(now, &segment, &journey, &mut self.store, out)
            }
            Body::Copies(_) | Body::Aodv(_) => unreachable!("these have no single destination"),
        }
    }

    #[inline(never)]
    fn route(&mut self, id: PacketId, node: NodeId, out: &mut Outcomes) {
        let packet = &mut self.store[id];
        if matches!(packet.body, Body::Copies(_)) {
            return self.route_copies(id, node, out);
        }
        let to = packet.destination;
        if let Some(step) = self.routes.overridden(node, to) {
            (packet.cursor, packet.crossing) = (Cursor::NONE, None);
            return self.transmit(id, node, step, out);
        }
        if packet.crossing.is_none() {
            packet.crossing = match self.routes.next(node, to, &mut packet.cursor, &self.media) {
                // The static route says where to leave a mesh, and AODV how to get there.
                Some(step) if step.medium == self.wifi_medium && self.aodv.runs_on(step.port) => {
                    let last = self.routes.last_on_radio(step, to, &mut packet.cursor);
                    Some(Crossing::new(step.port, last.peer))
                }
                Some(step) => return self.transmit(id, node, step, out),
                None => self.aodv.crossing(node, to),
            };
        }
        match packet.crossing {
            Some(crossing) => self.aodv.forward(self.cx.now, id, crossing),
            None => self.drop_packet(id, (LossCause::NoRoute, node), out),
        }
    }

    /// Hands a packet to a medium.
    #[inline(always)]
    pub(super) fn transmit(&mut self, id: PacketId, node: NodeId, step: Step, out: &mut Outcomes) {
        let packet = &self.store[id];
        if self.capturing {
            out.frames.push(self.capture(packet, node, step));
        }
        let frame = Frame { packet: id, peer: step.peer, bytes: packet.bytes, class: packet.class };
        let medium = usize::from(step.medium);
        self.due[medium] = self.media[medium].accept(step.port, frame, &mut self.cx);
    }

    pub(super) fn drop_packet(
        &mut self,
        id: PacketId,
        why: (LossCause, NodeId),
        out: &mut Outcomes,
    ) {
        self.store.release(id);
        let (now, packet) = (self.cx.now, &self.store[id]);
        let mut lose = |datagram| self.udp.lose(now, datagram, why, packet.trail.as_deref(), out);
        match &packet.body {
            Body::Fragment(fragment) => lose(fragment.datagram),
            Body::Copies(copies) => copies.datagrams().for_each(lose),
            Body::Segment(segment) => self.tcp.note_drop(segment, why.1),
            Body::Aodv(_) => {}
        }
    }
}
