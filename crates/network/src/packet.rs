//! The packet engine.
//!
//! From the top down: [`transport`] turns messages into packets by [`udp`] or [`tcp`].
//! [`forwarding`] is IP, which takes them from node to node as [`routing`] says. Each hop is made
//! by a [`medium`], and [`media`] lists them all: [`ethernet`], [`wifi`], [`cell`],
//! [`mesh`] and [`lorawan`].
//!
//! [`PacketNetwork`] is the event loop that drives these layers for the coordinator.

mod added;
mod as_built;
mod broadcast;
mod capture;
mod cell;
mod changes;
mod ethernet;
mod forwarding;
mod lorawan;
mod media;
mod medium;
mod mesh;
mod nodes;
mod queue;
mod routing;
mod store;
mod tcp;
#[cfg(test)]
mod tests;
mod trace;
mod transport;
mod udp;
mod wifi;

use gridloom_core::connection::{Opening, Side};
use gridloom_core::input::{Diagnostics, Warnings};
use gridloom_core::network::{
    Envelope, MediumKind, NetworkChange, NetworkError, Notice, Outcomes, Served, Topology, Usage,
};
use gridloom_core::prefetch::Depth;
use gridloom_core::{EffectId, Engine, FlowId, Network, NodeId, Time, Transport};

use crate::Description;
use crate::impairments::Transition;
pub(crate) use cell::{attachment_loss_db, whole_channel_loss_db};
use changes::Changes;
pub use changes::check_values as check_change_values;
use forwarding::Forwarder;
pub(crate) use lorawan::max_loss_db as lorawan_loss_db;
use media::Media;
use medium::MediumId;
pub(crate) use mesh::plc::MAX_HOPS as PLC_MAX_HOPS;
pub(crate) use mesh::wisun::{MAX_HOPS as WISUN_MAX_HOPS, max_loss_db as wisun_loss_db};
use routing::{Protocols, RouteCursor};

pub(crate) struct PacketNetwork {
    ip: Forwarder,
    changes: Changes,
    next: NextEvent,
}

/// The earliest event of any layer.
#[derive(Clone, Copy)]
struct NextEvent {
    at: Time,
    source: EventSource,
    /// When the earliest event of any other source is due.
    others_at: Time,
}

/// At one instant, the sources run in this order.
#[derive(Clone, Copy)]
enum EventSource {
    Forwarder,
    Medium(MediumId),
    Transport,
    RoutingProtocol(MediumId),
}

#[expect(clippy::inline_always, reason = "on the path of every packet; the wired benchmarks pay")]
impl NextEvent {
    #[inline(always)]
    fn find(ip: &mut Forwarder) -> NextEvent {
        let mut next = NextEvent {
            at: ip.next_deferred(),
            source: EventSource::Forwarder,
            others_at: Time::MAX,
        };
        for (medium, at) in ip.media.next_events() {
            next.consider(at, EventSource::Medium(medium));
        }
        next.consider(ip.transports.next_timer(), EventSource::Transport);
        for (medium, at) in ip.protocols.next_timers() {
            next.consider(at, EventSource::RoutingProtocol(medium));
        }
        next
    }

    #[inline]
    fn consider(&mut self, at: Time, source: EventSource) {
        self.others_at = self.others_at.min(self.at.max(at));
        if at < self.at {
            self.at = at;
            self.source = source;
        }
    }
}

#[expect(clippy::inline_always, reason = "on the path of every packet; the wired benchmarks pay")]
impl PacketNetwork {
    pub fn new(description: &Description, seed: u64) -> Result<PacketNetwork, Diagnostics> {
        let (media, protocols) = media::build(description, seed)?;
        Ok(PacketNetwork::on_media(description, seed, media, protocols))
    }

    fn on_media(
        description: &Description,
        seed: u64,
        media: Media,
        protocols: Protocols,
    ) -> PacketNetwork {
        let mut ip = Forwarder::new(description, seed, media, protocols);
        let next = NextEvent::find(&mut ip);
        PacketNetwork { ip, changes: Changes::new(description.convergence), next }
    }

    /// Names the nodes that can reach nobody, if there are any.
    pub fn isolation_warning(&mut self) -> Option<String> {
        const NAMED: usize = 10;
        let Forwarder { nodes, routes, media, .. } = &mut self.ip;
        let alone: Vec<NodeId> =
            nodes.ids().filter(|&node| !routes.has_neighbour(node, media)).collect();
        if alone.is_empty() || nodes.names.len() == 1 {
            return None;
        }
        let named: Vec<_> =
            alone.iter().take(NAMED).map(|&node| format!("`{}`", nodes.name(node))).collect();
        let others = match alone.len().saturating_sub(NAMED) {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        Some(format!(
            "{}{others} can reach nobody: no link, and no radio in range",
            named.join(", ")
        ))
    }

    /// Runs the next event, and those of the same medium before `horizon` that concern no other.
    #[inline(always)]
    fn run_next(&mut self, horizon: Time, out: &mut Outcomes) {
        let NextEvent { at: now, source, others_at } = self.next;
        let ip = &mut self.ip;
        ip.media.cx.now = now;
        ip.media.cx.events += 1;
        match source {
            EventSource::Forwarder => ip.run_deferred(out),
            EventSource::Medium(medium) => ip.media.run(medium, others_at.min(horizon)),
            EventSource::Transport => ip.transports.on_timer(now, &mut ip.store, out),
            EventSource::RoutingProtocol(medium) => {
                ip.protocols.call(medium, |protocol, actions| protocol.on_timer(now, actions));
            }
        }
        ip.process_pending(out);
        self.next = NextEvent::find(ip);
    }

    /// Does something that the coordinator asks for at `now`, and all that follows at once.
    #[inline(always)]
    fn act(&mut self, now: Time, out: &mut Outcomes, act: impl FnOnce(&mut Self, &mut Outcomes)) {
        let earlier = OutcomeCounts::of(out);
        self.ip.media.cx.now = now;
        act(self, out);
        self.ip.process_pending(out);
        if self.ip.compromises.any() {
            self.forget_finished_messages(out, earlier);
        }
        self.next = NextEvent::find(&mut self.ip);
    }

    /// Lets compromised nodes forget the messages that were delivered or lost since `earlier`.
    #[cold]
    fn forget_finished_messages(&mut self, out: &Outcomes, earlier: OutcomeCounts) {
        let compromises = &mut self.ip.compromises;

        for loss in &out.losses[earlier.losses..] {
            compromises.forget(loss.id);
        }
        for notice in &out.notices[earlier.notices..] {
            if let Notice::Delivered { id, .. } = *notice {
                compromises.forget(id);
            }
        }
    }
}

/// The lengths of the lists in [`Outcomes`] at some moment.
#[derive(Clone, Copy)]
struct OutcomeCounts {
    losses: usize,
    notices: usize,
}

impl OutcomeCounts {
    fn of(out: &Outcomes) -> OutcomeCounts {
        OutcomeCounts { losses: out.losses.len(), notices: out.notices.len() }
    }
}

impl Network for PacketNetwork {
    fn engine(&self) -> Engine {
        Engine::built_in("packet")
    }

    fn name_flow(&mut self, flow: FlowId, name: &str) {
        self.ip.compromises.name_flow(flow, name);
    }

    fn prefetch(&self, node: NodeId, mut depth: Depth) {
        depth.fetch(&self.ip.nodes.forwarding[node.index()]);
        if let Some(hop) = self.ip.routes.prefetch(node, &mut depth) {
            self.ip.media.get(hop.medium).prefetch(hop.port, depth);
        }
    }

    fn check_route(&mut self, from: NodeId, to: NodeId) -> Result<(), String> {
        let Forwarder { nodes, routes, media, .. } = &mut self.ip;
        if from == to || routes.has_route(from, to, media) {
            return Ok(());
        }
        let why = match [from, to].into_iter().find(|&node| !routes.has_neighbour(node, media)) {
            Some(node) => format!("`{}` has no link, and no radio in range", nodes.name(node)),
            None => {
                "no chain of links and radio hops through forwarding nodes joins them".to_owned()
            }
        };
        Err(format!("there is no route from `{}` to `{}`: {why}", nodes.name(from), nodes.name(to)))
    }

    fn check_message(
        &mut self,
        [from, to]: [NodeId; 2],
        transport: Transport,
        bytes: u32,
    ) -> Result<(), String> {
        let Forwarder { nodes, routes, media, .. } = &mut self.ip;
        if media.iter().all(|medium| medium.mtu().is_some()) {
            return Ok(());
        }
        let (mut node, mut cursor) = (from, RouteCursor::NONE);
        while node != to
            && let Some(hop) = routes.next(node, to, &mut cursor, media)
        {
            media.get(hop.medium).check_message([hop.port, hop.peer], transport, bytes).map_err(
                |why| format!("from `{}` to `{}`, {why}", nodes.name(node), nodes.name(hop.to)),
            )?;
            node = hop.to;
        }
        Ok(())
    }

    fn warnings(&self) -> Warnings {
        let warning = self.ip.first_refused_segment.map(|node| {
            let node = self.ip.nodes.name(node);
            format!("LoRaWAN carries no TCP, so connections failed at `{node}`; use UDP")
        });
        warning.into_iter().collect()
    }

    fn send(&mut self, now: Time, envelope: &Envelope, out: &mut Outcomes) {
        self.act(now, out, |Self { ip, .. }, out| {
            ip.transports.send(now, envelope, &mut ip.store, out);
        });
    }

    fn check_service(&self, _: gridloom_core::network::Service) -> Result<(), String> {
        Ok(())
    }

    fn connect(&mut self, now: Time, opening: &Opening, out: &mut Outcomes) {
        self.act(now, out, |Self { ip, .. }, out| {
            ip.transports.tcp.connect(now, opening, &mut ip.store, out);
        });
    }

    fn reset(&mut self, now: Time, opening: &Opening, side: Side, out: &mut Outcomes) {
        self.act(now, out, |Self { ip, .. }, out| {
            ip.transports.tcp.reset(now, (opening.id, side), &mut ip.store, out);
        });
    }

    fn broadcast(&mut self, now: Time, envelopes: &[Envelope], out: &mut Outcomes) {
        self.act(now, out, |Self { ip, .. }, out| ip.send_broadcast(envelopes, out));
    }

    fn check_change(&self, change: &NetworkChange) -> Result<(), String> {
        changes::check(change, &self.ip)
    }

    fn begin(&mut self, now: Time, effect: EffectId, change: &NetworkChange, out: &mut Outcomes) {
        self.act(now, out, |Self { ip, changes, .. }, _| {
            changes.apply(Transition::Begin, effect, change, ip);
        });
    }

    fn is_without_effect(&self, effect: EffectId) -> bool {
        self.changes.is_without_effect(effect, &self.ip.media)
    }

    fn end(&mut self, now: Time, effect: EffectId, out: &mut Outcomes) {
        if let Some(change) = self.changes.get(effect).cloned() {
            self.act(now, out, |Self { ip, changes, .. }, _| {
                changes.apply(Transition::End, effect, &change, ip);
            });
        }
    }

    fn wipe(&mut self, now: Time, node: NodeId, out: &mut Outcomes) {
        self.act(now, out, |Self { ip, .. }, out| {
            ip.transports.tcp.on_power_loss(now, node, &mut ip.store, out);
            ip.protocols.on_power_loss(node);
        });
    }

    fn next_event(&self) -> Time {
        self.next.at
    }

    fn advance(
        &mut self,
        mut horizon: Time,
        out: &mut Outcomes,
    ) -> Result<Option<Time>, NetworkError> {
        let earlier = OutcomeCounts::of(out);
        let mut stopped = None;
        while self.next.at < horizon {
            self.run_next(horizon, out);
            if out.notices.len() > earlier.notices {
                // The coordinator must act at this instant, so only the rest of it may run.
                let now = self.ip.media.cx.now;
                stopped = Some(now);
                horizon = now + Time::TICK;
            }
        }
        if self.ip.compromises.any() {
            self.forget_finished_messages(out, earlier);
        }
        Ok(stopped)
    }

    fn events(&self) -> u64 {
        self.ip.media.cx.events
    }

    fn usage(&self, now: Time) -> Vec<Usage> {
        let mut usage = Vec::new();
        for medium in self.ip.media.iter() {
            medium.usage(now, &self.ip.nodes.names, &mut usage);
        }
        usage
    }

    fn served_by(&self, site: NodeId, kind: MediumKind) -> Option<Served> {
        self.ip.media.iter().find_map(|medium| medium.served_by(site, kind))
    }

    fn topology(&self) -> Topology {
        let impairments = &self.ip.media.cx.impairments;
        let mut topology = impairments.node_states(&self.ip.nodes.positions);
        for medium in self.ip.media.iter() {
            medium.edges(impairments, &mut topology.edges);
        }
        topology
    }

    fn next_repair(&self) -> Option<Time> {
        self.ip.media.iter().filter_map(|medium| medium.next_repair()).min()
    }

    fn capture_frames(&mut self, at: &[NodeId]) -> Result<(), String> {
        self.ip.capture = Some(Box::new(capture::Capture::at(at)));
        Ok(())
    }
}
