//! Cells: LTE, 5G NR and WiMAX.
//!
//! A standard is data, an [`interface::AirInterface`], and all else is shared. A packet waits in
//! a [`bearer::Bearer`], of which the station hears through [`requests`]; [`grants`] shares out
//! each slot; [`harq`] sends, repeats and hands on the blocks. A slot for which nobody waits
//! has no event. A terminal that is [`idle`] must connect first.

mod bearer;
mod channel;
mod coverage;
mod frame_structure;
mod grants;
mod harq;
mod idle;
mod interface;
mod mcs;
mod requests;
mod scheduler;

use gridloom_core::input::Diagnostics;
use gridloom_core::network::{Edge, LossCause, MediumKind, NetworkChange, Served, Usage};
use gridloom_core::prefetch::Depth;
use gridloom_core::{EffectId, EventQueue, NodeId, Time};
use slab::Slab;

use super::medium::{Altered, CLASSES, Context, Cost, Counters, Frame, Link, Medium, Port, Report};
use crate::description::Description;
use crate::impairments::{Impairments, Transition};
use bearer::{Bearer, Sdu};
use channel::Channel;
use coverage::Coverage;
pub(crate) use coverage::{attachment_loss_db, whole_channel_loss_db};
use idle::{Connections, Procedure};
use interface::{Direction, Grant};
use scheduler::Scheduler;

/// The usual setting of a bearer, which is Ethernet's.
const MTU: u16 = 1500;

/// Every cell. The stations are the first ports, and the terminals follow.
pub(crate) struct Cells {
    coverage: Coverage,
    channel: Channel,
    /// By attachment and direction.
    bearers: Vec<[Bearer; 2]>,
    /// By station and direction.
    schedulers: Vec<[Scheduler; 2]>,
    connections: Connections,
    events: EventQueue<Event>,
    /// What some events carry. It is kept apart so that the queue moves little.
    buffer_reports: Slab<requests::BufferReport>,
    delayed_reports: Slab<Report>,
    spares: bearer::Spares,
}

/// One direction of one attachment.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct BearerId {
    attachment: u32,
    direction: Direction,
}

impl BearerId {
    #[inline]
    fn of(self, bearers: &mut [[Bearer; 2]]) -> &mut Bearer {
        &mut bearers[self.attachment as usize][self.direction]
    }
}

/// Bytes of each traffic class.
type Backlog = [u32; CLASSES];

enum Event {
    /// A downlink packet has crossed the core.
    EnterFromCore { id: BearerId, frame: Frame },
    /// An idle terminal's paging occasion has come.
    Page(Procedure),
    /// Terminals send their preambles.
    AccessSlot { station: u32 },
    /// A terminal's last preamble has had no answer.
    AccessFailed(Procedure),
    /// A terminal's connection is set up.
    Connected(Procedure),
    /// A terminal's scheduling request opportunity, or its poll, has come.
    SchedulingRequest { id: BearerId, slot: u64 },
    /// The station learns what a terminal's buffer held.
    BufferStatus { id: BearerId, report: usize },
    /// A slot is shared out.
    Schedule { station: u32, direction: Direction },
    /// A terminal fills its grant.
    Fill { id: BearerId, slot: u64, first_unit: u32, grant: Grant },
    /// A block has reached its receiver.
    Decode { id: BearerId, block: u64 },
    /// The scheduler learns that a block has failed.
    Retransmit { id: BearerId, block: u64 },
    /// The station looks whether a terminal that it has lost is back.
    Probe { id: BearerId },
    /// An uplink packet has crossed the core, or a broadcast has flown to a listener.
    DelayedReport(usize),
}

impl Cells {
    pub fn new(description: &Description, seed: u64) -> Result<Cells, Diagnostics> {
        let coverage = Coverage::new(description, seed)?;
        let mut connections = Connections::default();
        if description.cells.iter().any(|network| network.idle.is_some()) {
            connections.extend(&coverage.attachments);
            for (index, attachment) in coverage.attachments.iter().enumerate() {
                if let Some(idle) = &coverage.carrier_of(attachment.station).network.idle {
                    connections.start(index, idle);
                }
            }
        }
        Ok(Cells {
            connections,
            channel: Channel::new(coverage.carriers.len()),
            bearers: coverage.attachments.iter().map(|_| Default::default()).collect(),
            schedulers: coverage.stations.iter().map(|_| Default::default()).collect(),
            events: EventQueue::default(),
            buffer_reports: Slab::new(),
            delayed_reports: Slab::new(),
            spares: Vec::new(),
            coverage,
        })
    }

    #[inline]
    fn scheduler(&mut self, id: BearerId) -> &mut Scheduler {
        let station = self.coverage.attachments[id.attachment as usize].station;
        &mut self.schedulers[station as usize][id.direction]
    }

    /// Puts a frame in its sender's buffer.
    fn enqueue(&mut self, id: BearerId, frame: Frame, cx: &mut Context) {
        let (attachment, carrier) = self.coverage.view(id.attachment);
        let Link { from, to, .. } = attachment.link(id.direction);
        let bytes = u32::from(frame.bytes);
        let waiting = id.of(&mut self.bearers).queued[usize::from(frame.class) % CLASSES];
        let full = waiting > 0 && waiting + bytes > carrier.network.buffer;
        let outage = cx.impairments.outage(from, to);
        if let Some(why) = outage.or(full.then_some((LossCause::QueueFull, from))) {
            return self.lose(id, frame, why, cx);
        }
        let is_connected = match carrier.network.idle {
            Some(idle) => self.connect(id, &idle, cx.now),
            None => true,
        };
        let first_chance = if is_connected { self.await_first_chance(id, cx.now) } else { cx.now };
        let access = first_chance.saturating_sub(cx.now);
        let bearer = id.of(&mut self.bearers);
        bearer.push(Sdu { frame, since: cx.now, left: bytes, access }, &mut self.spares);
        if is_connected {
            self.announce_downlink(id, cx.now);
        }
        self.scheduler(id).count_arrival();
    }

    /// When data that is ready at `now` would go on the air in an empty cell. A terminal takes its
    /// next opportunity to ask for that.
    #[inline]
    fn await_first_chance(&mut self, id: BearerId, now: Time) -> Time {
        match id.direction {
            Direction::Down => {
                let link = &self.coverage.view(id.attachment).1.interface.links[id.direction];
                let slots = &link.frame_structure;
                frame_structure::instant(slots.slot(slots.first_decided_after(now)).starts)
            }
            Direction::Up => self.await_opportunity(id, now),
        }
    }

    /// The station sees its own buffers, and needs no request.
    #[inline]
    fn announce_downlink(&mut self, id: BearerId, now: Time) {
        if id.direction == Direction::Down {
            let bearer = id.of(&mut self.bearers);
            bearer.demand.backlog = bearer.queued;
            self.update_candidate(id, now);
        }
    }

    fn lose(&mut self, id: BearerId, frame: Frame, why: (LossCause, NodeId), cx: &mut Context) {
        self.scheduler(id).counters.drops += 1;
        let (packet, (cause, place)) = (frame.packet, why);
        cx.reports.push(Report::Dropped { packet, cause, place });
    }

    /// Drops all that a bearer holds or has on the air.
    fn flush(&mut self, id: BearerId, why: (LossCause, NodeId), cx: &mut Context) {
        let (sent, waiting) = id.of(&mut self.bearers).clear(cx.now);
        for packet in &waiting {
            self.scheduler(id).count_departure(cx.now - packet.since);
        }
        for packet in sent.iter().chain(&waiting) {
            self.lose(id, packet.frame, why, cx);
        }
        self.update_candidate(id, cx.now);
    }
}

impl Medium for Cells {
    fn mtu(&self) -> Option<u16> {
        Some(MTU)
    }

    #[inline]
    fn overhead(&self, port: Port, peer: Port) -> i16 {
        let station = if self.coverage.terminal_at(port).is_some() { peer } else { port };
        self.coverage.carrier_of(station).interface.packet_overhead
    }

    fn ports(&self) -> Port {
        self.coverage.port_count()
    }

    #[inline]
    fn node(&self, port: Port) -> NodeId {
        self.coverage.node(port)
    }

    /// A link belongs to the terminal.
    fn links(&self, ports: &[Port], known: &Impairments, found: &mut dyn FnMut(Link, Cost)) {
        let terminals = ports.iter().filter_map(|&port| self.coverage.terminal_at(port));
        for (terminal, station) in self.coverage.association(terminals, known) {
            found(self.coverage.downlink(station, terminal).reversed(), Cost::ONE_HOP);
        }
    }

    fn ports_near(&self, altered: &Altered, known: &Impairments) -> Vec<Port> {
        self.coverage.ports_near(altered, known)
    }

    fn reassociates_without(&self, node: NodeId) -> bool {
        self.coverage.has_station(node)
    }

    fn broadcasts(&self, port: Port) -> bool {
        // Idle terminals listen only for their pages, so each needs a copy of its own.
        self.coverage.terminal_at(port).is_none()
            && self.coverage.carrier_of(port).network.idle.is_none()
    }

    fn prefetch(&self, port: Port, mut depth: Depth) {
        if let Some(attachment) = self.coverage.prefetch(port, &mut depth) {
            if let Some(both) = self.bearers.get(attachment as usize) {
                depth.fetch(both);
            }
            self.connections.prefetch(attachment, depth);
        }
    }

    fn send(&mut self, port: Port, frame: Frame, cx: &mut Context) {
        let coverage = &mut self.coverage;
        let (attachment, direction) = match coverage.terminal_at(port) {
            Some(terminal) => {
                (coverage.attach(terminal, frame.peer, &cx.impairments), Direction::Up)
            }
            None => match coverage.terminal_at(frame.peer).filter(|_| !frame.is_broadcast()) {
                Some(terminal) => {
                    (coverage.attach(terminal, port, &cx.impairments), Direction::Down)
                }
                None => (coverage.attach_broadcast(port, &cx.impairments), Direction::Down),
            },
        };
        self.bearers.resize_with(coverage.attachments.len(), Default::default);
        if self.connections.is_in_use() {
            self.connections.extend(&coverage.attachments);
        }
        let id = BearerId { attachment, direction };
        let core_delay = coverage.view(attachment).1.network.core_delay;
        if direction == Direction::Down && core_delay > Time::ZERO {
            self.events.push(cx.now + core_delay, Event::EnterFromCore { id, frame });
        } else {
            self.enqueue(id, frame, cx);
        }
    }

    #[inline]
    fn next_event(&mut self) -> Time {
        self.events.next_time()
    }

    fn step(&mut self, cx: &mut Context) {
        match self.events.pop_due(cx.now).expect("a medium is stepped only when an event is due") {
            Event::EnterFromCore { id, frame } => self.enqueue(id, frame, cx),
            Event::Page(procedure) => self.page(procedure, cx.now),
            Event::AccessSlot { station } => self.run_access_slot(station, cx),
            Event::AccessFailed(procedure) => self.fail_access(procedure, cx),
            Event::Connected(procedure) => self.finish_setup(procedure, cx.now),
            Event::SchedulingRequest { id, slot } => self.use_opportunity(id, slot, cx.now),
            Event::BufferStatus { id, report } => self.on_buffer_status(id, report, cx.now),
            Event::Schedule { station, direction } => self.schedule(station, direction, cx.now),
            Event::Fill { id, slot, first_unit, grant } => {
                id.of(&mut self.bearers).demand.spent += u64::from(grant.bytes);
                self.fill(id, slot, first_unit, grant, cx.now);
                self.report_with_data(id, slot, cx.now);
            }
            Event::Decode { id, block } => self.decode(id, block, cx),
            Event::Retransmit { id, block } => self.request_retransmission(id, block, cx.now),
            Event::Probe { id } => self.probe(id, cx),
            Event::DelayedReport(report) => cx.reports.push(self.delayed_reports.remove(report)),
        }
    }

    fn is_affected_by(&self, change: &NetworkChange) -> bool {
        match *change {
            NetworkChange::Cut(ends) => self.coverage.may_join(ends),
            NetworkChange::Degrade { between, rate_bps, .. } => {
                rate_bps.is_none() && self.coverage.may_join(between)
            }
            NetworkChange::TxPower { node, .. } => self.coverage.has_radio(node),
            NetworkChange::Jam { .. } => !self.coverage.stations.is_empty(),
            _ => false,
        }
    }

    fn change(
        &mut self,
        transition: Transition,
        effect: EffectId,
        change: &NetworkChange,
        cx: &mut Context,
    ) {
        let nodes = match change {
            NetworkChange::Disconnect(node) | NetworkChange::TxPower { node, .. } => {
                std::slice::from_ref(node)
            }
            NetworkChange::Cut(ends) => ends,
            NetworkChange::Degrade { between, .. } => {
                std::slice::from_ref(self.coverage.quieter_end(between))
            }
            NetworkChange::Partition(nodes) => nodes,
            _ => return self.channel.change(transition, effect, change, cx.now),
        };
        for attachment in self.coverage.refresh(nodes, &cx.impairments) {
            for direction in Direction::BOTH {
                let Link { from, to, .. } = self.coverage.view(attachment).0.link(direction);
                if let Some(why) = cx.impairments.outage(from, to) {
                    self.connections.release(attachment);
                    self.flush(BearerId { attachment, direction }, why, cx);
                }
            }
        }
    }

    fn usage(&self, now: Time, node_names: &[String], usage: &mut Vec<Usage>) {
        let counters = |station: u32, direction: Direction| {
            let scheduler = &self.schedulers[station as usize][direction];
            let link = &self.coverage.carrier_of(station).interface.links[direction];
            let slots = scheduler.units_used as f64 / f64::from(link.units);
            Counters {
                busy: Time::from_secs_f64(slots * link.frame_structure.spacing.secs_f64()),
                ..scheduler.counters
            }
        };
        let stations = 0..self.schedulers.len() as u32;
        let mut totals: Vec<_> =
            stations.map(|station| Direction::BOTH.map(|d| counters(station, d))).collect();
        for (attachment, both) in self.coverage.attachments.iter().zip(&self.bearers) {
            for (counters, bearer) in totals[attachment.station as usize].iter_mut().zip(both) {
                bearer
                    .waiting()
                    .for_each(|packet| counters.add_wait(now.saturating_sub(packet.since)));
            }
        }
        for ((index, station), both) in (0..).zip(&self.coverage.stations).zip(totals) {
            let (kind, name) = (self.coverage.kind(index), &node_names[station.node.index()]);
            for (counters, direction) in both.iter().zip(["downlink", "uplink"]) {
                usage.push(counters.usage(kind, format!("{name} {direction}"), now));
            }
        }
    }

    fn served_by(&self, site: NodeId, kind: MediumKind) -> Option<Served> {
        self.coverage.served_by(site, kind)
    }

    fn edges(&self, impairments: &Impairments, edges: &mut Vec<Edge>) {
        edges.extend(self.coverage.edges(impairments));
    }
}
