//! IP: what a node does with a packet that it makes or receives.

use gridloom_core::network::{Handling, LossCause, NetworkChange, Outcomes};
use gridloom_core::{EffectId, EventQueue, NodeId, Time};

use super::added::AddedImpairment;
use super::capture::Capture;
use super::media::Media;
use super::medium::{Arrival, Frame, PacketId, Report};
use super::nodes::Nodes;
use super::routing::{Action, NextHop, Protocols, RouteCursor, StaticRoutes};
use super::store::{Body, Packet, PacketStore};
use super::transport::Transports;
use crate::Description;
use crate::compromise::{Compromises, InspectedMessage, most_severe};
use crate::impairments::Transition;
use crate::spec::NodeKind;

/// The IP layer of every node, with the layers above and below it.
pub(super) struct Forwarder {
    pub nodes: Nodes,
    pub transports: Transports,
    pub store: PacketStore,
    pub routes: StaticRoutes,
    pub protocols: Protocols,
    pub media: Media,
    pub compromises: Compromises,
    pub capture: Option<Box<Capture>>,
    pub added: Option<AddedImpairment>,
    /// Where a TCP segment first met a medium that carries no IP.
    pub first_refused_segment: Option<NodeId>,
    deferred: EventQueue<Deferred>,
}

/// Work that is due later.
pub(super) enum Deferred {
    /// A packet that was held at a node goes on.
    Resume { packet: PacketId, node: NodeId, stage: Stage },
    /// The static routes converge on a change.
    Converge(Transition, EffectId, Box<NetworkChange>),
}

/// What a packet goes through at a node, in order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    /// A compromised node looks at it.
    Inspect,
    /// It is delivered, or prepared for forwarding.
    Input,
    /// It is sent on.
    Route,
}

#[expect(clippy::inline_always, reason = "on the path of every packet; the wired benchmarks pay")]
impl Forwarder {
    pub fn new(
        description: &Description,
        seed: u64,
        media: Media,
        protocols: Protocols,
    ) -> Forwarder {
        Forwarder {
            nodes: Nodes::new(&description.nodes),
            transports: Transports::new(description.tcp, media.mtu()),
            store: PacketStore::default(),
            routes: StaticRoutes::new(&description.nodes),
            protocols,
            media,
            compromises: Compromises::new(seed),
            capture: None,
            added: AddedImpairment::new(description, seed),
            first_refused_segment: None,
            deferred: EventQueue::default(),
        }
    }

    #[inline]
    pub fn now(&self) -> Time {
        self.media.cx.now
    }

    /// Whether any node may be down or compromised.
    #[inline]
    fn is_disturbed(&self) -> bool {
        self.media.cx.impairments.any() || self.compromises.any()
    }

    pub fn defer(&mut self, delay: Time, work: Deferred) {
        self.deferred.push(self.now() + delay, work);
    }

    #[inline]
    pub fn next_deferred(&self) -> Time {
        self.deferred.next_time()
    }

    pub fn run_deferred(&mut self, out: &mut Outcomes) {
        match self.deferred.pop_due(self.now()) {
            Some(Deferred::Resume { packet, node, stage }) => {
                self.process(packet, node, stage, out)
            }
            Some(Deferred::Converge(transition, effect, change)) => {
                self.routes.converge(transition, effect, &change, &self.media);
            }
            None => {}
        }
    }

    /// Does all that follows, at this instant, from what the other layers have just done.
    #[inline(always)]
    pub fn process_pending(&mut self, out: &mut Outcomes) {
        self.send_unsent(out);
        if self.media.cx.reports.is_empty() && !self.protocols.has_actions() {
            return;
        }
        let mut handled = 0;
        loop {
            if let Some(action) = self.protocols.next_action() {
                self.on_action(action, out);
            } else if handled < self.media.cx.reports.len() {
                self.on_report(handled, out);
                self.send_unsent(out);
                handled += 1;
            } else {
                return self.media.cx.reports.clear();
            }
        }
    }

    /// Sends the packets that the transports have made.
    #[inline(always)]
    fn send_unsent(&mut self, out: &mut Outcomes) {
        while let Some(packet) = self.store.next_unsent() {
            let source = self.store[packet].source;
            if self.is_disturbed() {
                self.process(packet, source, Stage::Inspect, out);
            } else {
                self.route(packet, source, out);
            }
        }
    }

    #[inline(always)]
    fn on_report(&mut self, index: usize, out: &mut Outcomes) {
        let now = self.now();
        match self.media.cx.reports[index] {
            Report::Arrived(arrival) => self.arrive(arrival, out),
            Report::BroadcastReceived(arrival) => match &self.store[arrival.packet].body {
                Body::Control(control) => self.protocols.on_control(now, arrival.link, control),
                _ => self.receive_broadcast(arrival, out),
            },
            Report::BroadcastEnded { packet, from } => self.end_broadcast(packet, from, out),
            Report::Dropped { packet, cause, place } => {
                self.drop_packet(packet, (cause, place), out)
            }
            Report::LinkFailure { medium, port, peer } => {
                self.protocols.call(medium, |protocol, actions| {
                    protocol.on_link_failure(now, port, peer, actions);
                });
            }
            Report::NewParent { medium, port, parent } => {
                self.protocols.call(medium, |protocol, _| protocol.on_new_parent(port, parent));
                self.routes.note_new_parent(medium, port);
            }
        }
    }

    /// Does what a routing protocol has asked for.
    fn on_action(&mut self, action: Action, out: &mut Outcomes) {
        match action {
            Action::Forward { packet, node, hop } => self.transmit(packet, node, hop, out),
            Action::Send { node, hop, message } => {
                if !self.media.cx.impairments.is_down(node) {
                    let packet = self.store.insert(Packet::control(node, hop.medium, message));
                    self.transmit(packet, node, hop, out);
                }
            }
            Action::Drop { packet, cause, place } => self.drop_packet(packet, (cause, place), out),
        }
    }

    /// A packet has made a hop.
    #[inline(always)]
    pub fn arrive(&mut self, arrival: Arrival, out: &mut Outcomes) {
        let Arrival { packet: id, link, retries, .. } = arrival;
        let now = self.now();
        let packet = &mut self.store[id];
        if let Body::Control(control) = &packet.body {
            self.protocols.on_control(now, link, control);
            return self.store.discard(id);
        }
        packet.hops = packet.hops.saturating_add(1);
        packet.retries = packet.retries.saturating_add(retries);
        if link.to != packet.next_node {
            // Another gateway has taken it, so the rest of its route starts from there.
            packet.reset_cursors();
        }
        if let Some(transit) = &mut packet.transit {
            transit.at = link.peer;
            transit.previous = link.port;
            self.protocols.call(transit.medium, |protocol, _| protocol.on_data(now, *transit));
            if transit.at == transit.egress {
                packet.transit = None;
            }
        }
        let mut added_delay = self.media.cx.impairments.added_delay(link.from, link.to);
        if let Some(added) = &mut self.added {
            // The copies of a broadcast are drawn for one by one, as they are delivered.
            let is_last_hop =
                link.to == packet.destination && !matches!(packet.body, Body::Broadcast(_));
            if is_last_hop && added.loses(link.to) {
                return self.drop_packet(id, (LossCause::RandomLoss, link.from), out);
            }
            // A broadcast has many last hops, but like every packet only one first.
            if packet.hops == 1 {
                added_delay += added.delay;
            }
        }
        if let Some(trace) = &mut packet.trace {
            trace.extend(arrival, now, added_delay);
        }
        if added_delay == Time::ZERO {
            self.process(id, link.to, Stage::Inspect, out);
        } else {
            self.defer(
                added_delay,
                Deferred::Resume { packet: id, node: link.to, stage: Stage::Inspect },
            );
        }
    }

    /// Takes a packet at `node` through `stage` and those after it.
    #[inline(always)]
    pub fn process(&mut self, id: PacketId, node: NodeId, stage: Stage, out: &mut Outcomes) {
        if self.is_disturbed() && !self.gets_through(id, node, stage, out) {
            return;
        }
        if stage == Stage::Route || self.input(id, node, out) {
            self.route(id, node, out);
        }
    }

    /// Lets a node that is down or compromised drop or hold a packet. Returns whether it goes on.
    fn gets_through(
        &mut self,
        id: PacketId,
        node: NodeId,
        stage: Stage,
        out: &mut Outcomes,
    ) -> bool {
        if self.media.cx.impairments.is_down(node) {
            self.drop_packet(id, (LossCause::NodeDown, node), out);
            return false;
        }
        if stage != Stage::Inspect || !self.compromises.any() {
            return true;
        }
        match self.inspect(id, node, out) {
            Handling::Pass | Handling::Delay(Time::ZERO) => return true,
            Handling::Delay(time) => {
                self.defer(time, Deferred::Resume { packet: id, node, stage: Stage::Input })
            }
            Handling::Drop => self.drop_packet(id, (LossCause::Attack, node), out),
        }
        false
    }

    #[cold]
    fn inspect(&mut self, id: PacketId, node: NodeId, out: &mut Outcomes) -> Handling {
        self.store[id].is_past_attacker |= self.compromises.is_at(node);
        let ends = [self.store[id].source, self.store[id].destination];
        let mut inspect = |(id, flow)| {
            self.compromises.inspect(
                node,
                InspectedMessage { id, flow, ends },
                &self.nodes.names,
                out,
            )
        };
        let picked = match &self.store[id].body {
            Body::Fragment(fragment) => self.transports.udp.message(fragment.datagram).map(inspect),
            Body::Segment(segment) => {
                let messages = self.transports.tcp.carried_by(segment);
                messages.map(|sent| inspect((sent.id, sent.flow))).reduce(most_severe)
            }
            Body::Broadcast(_) => {
                self.inspect_broadcast(id, node, out);
                None
            }
            Body::Control(_) => None,
        };
        picked.unwrap_or(Handling::Pass)
    }

    /// Delivers a packet or prepares to forward it. Returns whether it is to be routed at once.
    #[inline(always)]
    fn input(&mut self, id: PacketId, node: NodeId, out: &mut Outcomes) -> bool {
        if matches!(self.store[id].body, Body::Broadcast(_)) {
            if !self.deliver_broadcast(id, node, out) {
                return false;
            }
        } else if self.store[id].destination == node {
            if self.capture.is_some() {
                self.capture_arrival(id, node, out);
            }
            self.deliver(id, out);
            return false;
        }
        let packet = &mut self.store[id];
        if packet.hops == 0 {
            return true;
        }
        let (kind, processing) = self.nodes.forwarding[node.index()];
        packet.time_to_live -= u8::from(kind == NodeKind::Router);
        // Switches leave the time to live alone, so a loop of them is ended by the count of hops.
        let max_hops = (self.nodes.forwarding.len() + 255).min(u16::MAX.into());
        if kind == NodeKind::Host {
            self.drop_packet(id, (LossCause::NoRoute, node), out);
        } else if packet.time_to_live == 0 || usize::from(packet.hops) >= max_hops {
            self.drop_packet(id, (LossCause::HopLimit, node), out);
        } else if processing > Time::ZERO {
            self.defer(processing, Deferred::Resume { packet: id, node, stage: Stage::Route });
        } else {
            return true;
        }
        false
    }

    fn deliver(&mut self, id: PacketId, out: &mut Outcomes) {
        let now = self.now();
        let packet = &self.store[id];
        let stats = packet.stats(now);
        match packet.body {
            Body::Fragment(fragment) => {
                self.transports.udp.receive(now, fragment.datagram, stats, out)
            }
            Body::Segment(segment) => {
                self.transports.tcp.receive(now, &segment, &stats, &mut self.store, out)
            }
            Body::Broadcast(_) | Body::Control(_) => {
                unreachable!("these have no single destination")
            }
        }
        self.store.discard(id);
    }

    fn route(&mut self, id: PacketId, node: NodeId, out: &mut Outcomes) {
        let now = self.now();
        let packet = &mut self.store[id];
        if matches!(packet.body, Body::Broadcast(_)) {
            return self.route_broadcast(id, node, out);
        }
        let to = packet.destination;
        if let Some(hop) = self.routes.overridden(node, to) {
            packet.cursor = RouteCursor::NONE;
            packet.transit = None;
            return self.transmit(id, node, hop, out);
        }
        if packet.transit.is_none() {
            packet.transit = match self.routes.next(node, to, &mut packet.cursor, &self.media) {
                // The static route says where to leave a mesh, and its protocol how to get there.
                Some(hop) if self.protocols.routes(hop) => {
                    Some(self.routes.transit_from(hop, to, &mut packet.cursor))
                }
                Some(hop) => return self.transmit(id, node, hop, out),
                None => self.protocols.transit_between(node, to),
            };
        }
        match packet.transit {
            Some(transit) => self.protocols.call(transit.medium, |protocol, actions| {
                protocol.forward(now, id, transit, actions);
            }),
            None => self.drop_packet(id, (LossCause::NoRoute, node), out),
        }
    }

    /// Hands a packet to a medium.
    #[inline(always)]
    pub fn transmit(&mut self, id: PacketId, node: NodeId, hop: NextHop, out: &mut Outcomes) {
        let packet = &mut self.store[id];
        if !self.media.carries_ip(hop.medium) && !packet.is_whole_datagram() {
            return self.refuse(id, node, out);
        }
        packet.next_node = hop.to;
        let frame = Frame { packet: id, peer: hop.peer, bytes: packet.bytes, class: packet.class };
        if self.capture.is_some() {
            self.capture_departure(id, node, hop, out);
        }
        self.media.send(hop.medium, hop.port, frame);
    }

    /// Drops a fragment or a segment that has met a medium with no IP.
    #[cold]
    fn refuse(&mut self, id: PacketId, node: NodeId, out: &mut Outcomes) {
        let mut cause = LossCause::TooLarge;
        if matches!(self.store[id].body, Body::Segment(_)) {
            self.first_refused_segment.get_or_insert(node);
            cause = LossCause::NoRoute;
        }
        self.drop_packet(id, (cause, node), out);
    }

    pub fn drop_packet(&mut self, id: PacketId, why: (LossCause, NodeId), out: &mut Outcomes) {
        self.transports.on_drop(self.now(), &self.store[id], why, out);
        self.store.discard(id);
    }
}
