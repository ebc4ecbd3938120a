//! Full-duplex Ethernet links.
//!
//! A frame's departure follows from those ahead of it, so it is worked out when the frame joins
//! the queue. The only event is its arrival.

use std::cmp::Reverse;
use std::collections::binary_heap::PeekMut;
use std::collections::{BinaryHeap, VecDeque};

use gridloom_core::network::{Edge, LossCause, NetworkChange, Usage};
use gridloom_core::{EffectId, NodeId, Random, Time};
use rustc_hash::FxHashMap;

use super::medium::{
    Arrival, Context, Frame, Medium, Meter, PacketId, Passage, Port, PortIndex, Report, Way,
};
use crate::description::{Description, Link};
use crate::impairments::{Degradation, Impairments, Turn, either};

// IEEE 802.3, clauses 3.1.1 and 4.4.2.
const LEAST_PAYLOAD: u16 = 46;
/// Preamble, header and checksum.
const FRAMING: u16 = 8 + 14 + 4;
const GAP: u16 = 12;

/// Every link. The two directions of link `n` are ports `2n` and `2n + 1`.
pub(crate) struct Links {
    built: Vec<Link>,
    wires: Vec<Wire>,
    ports: PortIndex,
    /// The first frame of each wire that has one.
    arrivals: BinaryHeap<Reverse<Due>>,
}

/// An instant and a port in one number, which compares without a branch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Due(u128);

impl Due {
    #[inline]
    fn new(at: Time, port: Port) -> Reverse<Due> {
        Reverse(Due(u128::from(at.nanos()) << 64 | u128::from(port)))
    }
}

/// One direction of a link.
struct Wire {
    from: NodeId,
    to: NodeId,
    line: Line,
    queue_limit: u32,
    priorities: bool,
    /// In order of departure: those that have begun to leave, and then those that wait, by class.
    frames: VecDeque<Scheduled>,
    /// When the gap after the last frame ends.
    free_at: Time,
    random: Random,
    /// It counts a frame as soon as it is scheduled.
    meter: Meter,
}

/// The properties of a wire, as degraded at present.
#[derive(Clone, Copy, PartialEq)]
struct Line {
    nanos_per_byte: f64,
    delay: Time,
    jitter: Time,
    loss: f64,
    /// The size of the last frame, with what [`Line::times_of`] gave for it.
    last: (u16, [Time; 2]),
}

#[derive(Clone, Copy)]
struct Scheduled {
    packet: PacketId,
    /// With padding and framing.
    bytes: u16,
    class: u8,
    queued: Time,
    begins: Time,
    /// When its last bit has left.
    sent: Time,
    arrives: Time,
}

impl Line {
    fn new(link: &Link, worse: Degradation) -> Line {
        Line {
            nanos_per_byte: 8e9 / worse.rate_bps.unwrap_or(link.rate_bps),
            delay: link.delay,
            jitter: link.jitter,
            loss: either(link.loss, worse.loss),
            last: Default::default(),
        }
    }

    /// How long a frame takes without and with its gap. Most are of the same size as the last.
    #[inline(always)]
    fn times_of(&mut self, bytes: u16) -> [Time; 2] {
        if self.last.0 != bytes {
            self.last = (bytes, [self.time_of(bytes), self.time_of(bytes + GAP)]);
        }
        self.last.1
    }

    /// Rounded up, so that nothing is faster than the wire.
    #[inline]
    fn time_of(&self, bytes: u16) -> Time {
        Time::from_nanos((f64::from(bytes) * self.nanos_per_byte + 0.999_999) as i64 as u64)
    }
}

impl Wire {
    /// Whether at least `count` frames, which must be 1 or more, wait at `now`.
    #[inline(always)]
    fn has_waiting(&self, count: u32, now: Time) -> bool {
        let place = self.frames.len().wrapping_sub(count as usize);
        self.frames.get(place).is_some_and(|frame| frame.begins > now)
    }

    /// Where the waiting frames of classes below `class` begin.
    fn first_below(&self, class: u8, now: Time) -> usize {
        self.frames.partition_point(|frame| frame.begins <= now || frame.class >= class)
    }

    #[inline(always)]
    fn is_full(&self, class: u8, now: Time) -> bool {
        if !self.has_waiting(self.queue_limit, now) {
            return false;
        }
        let (limit, len) = (self.queue_limit as usize, self.frames.len());
        let all_alike =
            self.frames[len - limit].class == class && self.frames[len - 1].class == class;
        all_alike || self.first_below(class, now) - self.first_below(class + 1, now) >= limit
    }

    /// Schedules a frame after all the others.
    #[inline(always)]
    fn append(&mut self, packet: PacketId, bytes: u16, class: u8, queued: Time) -> Time {
        let begins = self.free_at.max(queued);
        let [sending, held] = self.line.times_of(bytes);
        let sent = begins + sending;
        let mut arrives = sent + self.line.delay;
        if self.line.jitter > Time::ZERO {
            arrives += self.random.time_below(self.line.jitter);
        }
        self.frames.push_back(Scheduled { packet, bytes, class, queued, begins, sent, arrives });
        self.free_at = begins + held;
        self.meter.frames += 1;
        self.meter.busy += held;
        self.meter.add_wait(begins - queued);
        arrives
    }

    /// Takes the frames from `place` on, which must be waiting, off the schedule.
    fn recall(&mut self, place: usize) -> VecDeque<Scheduled> {
        let recalled = self.frames.split_off(place);
        if let Some(first) = recalled.front() {
            self.meter.busy = self.meter.busy.saturating_sub(self.free_at - first.begins);
            self.free_at = first.begins;
        }
        for frame in &recalled {
            self.meter.frames -= 1;
            self.meter.waited -= u128::from((frame.begins - frame.queued).nanos());
        }
        recalled
    }

    /// Schedules the frames from `place` on anew, after whatever `between` does.
    #[cold]
    fn reschedule(&mut self, place: usize, between: impl FnOnce(&mut Wire)) {
        let recalled = self.recall(place);
        between(self);
        for frame in recalled {
            self.append(frame.packet, frame.bytes, frame.class, frame.queued);
        }
    }

    /// Drops every frame but those whose last bit has left by `spared_until`.
    fn flush(&mut self, spared_until: Time, (cause, place): (LossCause, NodeId), cx: &mut Context) {
        let waiting = self.recall(self.begun(cx.now));
        waiting.iter().for_each(|frame| self.meter.add_wait(cx.now - frame.queued));
        let kept = self.frames.partition_point(|frame| frame.sent <= spared_until);
        for Scheduled { packet, .. } in self.frames.drain(kept..).chain(waiting) {
            self.meter.drops += 1;
            cx.reports.push(Report::Dropped { packet, cause, place });
        }
        self.meter.busy = self.meter.busy.saturating_sub(self.free_at.saturating_sub(cx.now));
        self.free_at = self.free_at.min(cx.now);
    }

    /// How many of its frames have begun to leave.
    fn begun(&self, now: Time) -> usize {
        self.frames.partition_point(|frame| frame.begins <= now)
    }

    /// The meter without what is scheduled after `now`.
    fn meter_at(&self, now: Time) -> Meter {
        let mut meter = self.meter;
        meter.busy = meter.busy.saturating_sub(self.free_at.saturating_sub(now));
        for frame in self.frames.range(self.begun(now)..) {
            meter.frames -= 1;
            meter.waited -= u128::from((frame.begins - now.max(frame.queued)).nanos());
        }
        meter
    }
}

impl Links {
    pub fn new(description: &Description, seed: u64) -> Links {
        let mut wires = Vec::with_capacity(2 * description.links.len());
        let mut parallel = FxHashMap::<[NodeId; 2], u64>::default();
        for link in &description.links {
            let [a, b] = link.ends;
            for [from, to] in [[a, b], [b, a]] {
                let [sender, receiver] = [from, to].map(|end| &description.nodes[end.index()].name);
                let rank = parallel.entry([from, to]).and_modify(|rank| *rank += 1).or_default();
                wires.push(Wire {
                    from,
                    to,
                    line: Line::new(link, Degradation::default()),
                    queue_limit: link.queue,
                    priorities: link.priorities,
                    frames: VecDeque::new(),
                    free_at: Time::ZERO,
                    random: Random::new(seed, &format!("link/{sender}/{receiver}")).fork(*rank),
                    meter: Meter::default(),
                });
            }
        }
        let ports = PortIndex::new(wires.iter().map(|wire| wire.from));
        Links { built: description.links.clone(), arrivals: BinaryHeap::new(), wires, ports }
    }

    /// Lists the busy wires anew, after their first frames have been dropped or rescheduled.
    #[cold]
    fn list_arrivals(&mut self, now: Time) {
        let first = |Reverse(due): &Reverse<Due>| {
            let port = due.0 as Port;
            Some(Due::new(self.wires[port as usize].frames.front()?.arrives.max(now), port))
        };
        self.arrivals = self.arrivals.iter().filter_map(first).collect();
    }

    /// One wire of each link between two nodes, found from the node with fewer links.
    fn between(&self, mut ends: [NodeId; 2]) -> impl Iterator<Item = Port> {
        ends.sort_by_key(|&end| self.ports.at(end).len());
        self.ports.at(ends[0]).filter(move |&port| self.wires[port as usize].to == ends[1])
    }
}

impl Medium for Links {
    fn ways(&self, _: &Impairments, found: &mut Vec<Way>) {
        let way = |(port, wire): (Port, &Wire)| Way {
            from: wire.from,
            to: wire.to,
            port,
            peer: port ^ 1,
        };
        found.extend((0..).zip(&self.wires).map(way));
    }

    fn regroups_without(&self, _: NodeId) -> bool {
        false
    }

    #[inline(always)]
    fn send(&mut self, port: Port, frame: Frame, cx: &mut Context) {
        let (wire, now) = (&mut self.wires[port as usize], cx.now);
        let class = if wire.priorities { frame.class } else { 0 };
        let full = || wire.is_full(class, now).then_some((LossCause::QueueFull, wire.from));
        if let Some((cause, place)) = cx.impairments.barrier(wire.from, wire.to).or_else(full) {
            wire.meter.drops += 1;
            return cx.reports.push(Report::Dropped { packet: frame.packet, cause, place });
        }
        let (packet, bytes) = (frame.packet, frame.bytes.max(LEAST_PAYLOAD) + FRAMING);
        if wire.frames.back().is_some_and(|last| last.class < class && last.begins > now) {
            wire.reschedule(wire.first_below(class, now), |wire| {
                _ = wire.append(packet, bytes, class, now)
            });
            // Only in the gap after a frame that has arrived can the first be one that waits.
            if wire.frames[0].packet == packet {
                self.list_arrivals(now);
            }
        } else {
            let arrives = wire.append(packet, bytes, class, now);
            if wire.frames.len() == 1 {
                self.arrivals.push(Due::new(arrives, port));
            }
        }
        let wire = &mut self.wires[port as usize];
        wire.meter.max_queue += u32::from(wire.has_waiting(wire.meter.max_queue + 1, now));
    }

    #[inline(always)]
    fn next_event(&mut self) -> Time {
        self.arrivals
            .peek()
            .map_or(Time::MAX, |Reverse(due)| Time::from_nanos((due.0 >> 64) as u64))
    }

    #[inline(always)]
    fn step(&mut self, cx: &mut Context) {
        let Some(mut first) = self.arrivals.peek_mut() else { return };
        let port = first.0.0 as Port;
        let wire = &mut self.wires[port as usize];
        let Scheduled { packet, begins, sent, .. } = wire.frames.pop_front().expect("it is listed");
        match wire.frames.front() {
            // Jitter never lets a frame overtake, so one may be due as soon as it is first.
            Some(next) => *first = Due::new(next.arrives.max(cx.now), port),
            None => _ = PeekMut::pop(first),
        }
        if wire.line.loss > 0.0 && wire.random.chance(wire.line.loss) {
            wire.meter.drops += 1;
            let (cause, place) = (LossCause::RandomLoss, wire.from);
            return cx.reports.push(Report::Dropped { packet, cause, place });
        }
        let way = Way { from: wire.from, to: wire.to, port, peer: port ^ 1 };
        let (transmission, propagation) = (sent - begins, cx.now - sent);
        let passage = Passage { transmission, propagation, ..Passage::default() };
        cx.reports.push(Report::Arrived(Arrival { packet, way, retries: 0, passage }));
    }

    fn is_subject_to(&self, change: &NetworkChange) -> bool {
        let joins = |ends| self.between(ends).next().is_some();
        match *change {
            NetworkChange::Cut(ends) => joins(ends),
            NetworkChange::Degrade { between, attenuation_db, .. } => {
                attenuation_db == 0.0 && joins(between)
            }
            _ => false,
        }
    }

    fn change(&mut self, _: Turn, _: EffectId, change: &NetworkChange, cx: &mut Context) {
        let ports: Vec<Port> = match *change {
            NetworkChange::Disconnect(node) => self.ports.at(node).collect(),
            NetworkChange::Cut(ends) | NetworkChange::Degrade { between: ends, .. } => {
                self.between(ends).collect()
            }
            NetworkChange::Partition(ref nodes) => {
                nodes.iter().flat_map(|&node| self.ports.at(node)).collect()
            }
            _ => return,
        };
        let mut busy = false;
        for port in ports.into_iter().flat_map(|port| [port as usize, port as usize ^ 1]) {
            let wire = &mut self.wires[port];
            if matches!(change, NetworkChange::Degrade { .. }) {
                let worse = cx.impairments.degradation(wire.from, wire.to);
                let line = Line::new(&self.built[port / 2], worse);
                wire.reschedule(wire.begun(cx.now), |wire| wire.line = line);
            }
            if wire.frames.is_empty() {
                continue;
            }
            busy = true;
            if let Some(why) = cx.impairments.barrier(wire.from, wire.to) {
                // What a node sent before it went down is still on its way.
                let open =
                    !cx.impairments.is_down(wire.to) && !cx.impairments.is_cut(wire.from, wire.to);
                wire.flush(if open { cx.now } else { Time::ZERO }, why, cx);
            }
        }
        if busy {
            self.list_arrivals(cx.now);
        }
    }

    fn usage(&self, now: Time, node_names: &[String], usage: &mut Vec<Usage>) {
        usage.extend(self.wires.iter().map(|wire| {
            let [from, to] = [wire.from, wire.to].map(|node| &node_names[node.index()]);
            wire.meter_at(now).usage("link", format!("{from} > {to}"), now)
        }));
    }

    fn edges(&self, impairments: &Impairments, edges: &mut Vec<Edge>) {
        edges.extend(self.built.iter().map(|&Link { ends, .. }| Edge {
            ends,
            kind: "link",
            up: impairments.barrier(ends[0], ends[1]).is_none(),
        }));
    }
}
