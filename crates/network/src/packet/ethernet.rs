//! Full-duplex Ethernet links.
//!
//! A frame's departure follows from those ahead of it, so it is worked out when the frame joins
//! the queue. The only event is its arrival.

mod wire;

use std::cmp::Reverse;
use std::collections::binary_heap::PeekMut;
use std::collections::{BinaryHeap, VecDeque};

use gridloom_core::network::{Edge, LossCause, MediumKind, NetworkChange, Usage};
use gridloom_core::{EffectId, NodeId, Random, Time};
use rustc_hash::FxHashMap;

use super::medium::{
    Altered, Arrival, Context, Cost, Frame, HopLatency, Link, Medium, Port, PortIndex, Report,
};
use crate::description::{self, Description};
use crate::impairments::{Impairments, Transition};
use wire::{FRAMING, Line, MIN_FRAME, MTU, Scheduled, Wire};

/// The buffers of so few all stay in the cache, and sharing them would only cost time.
const FEW_WIRES: usize = 256;

/// Every link. The two directions of link `n` are ports `2n` and `2n + 1`.
pub(crate) struct Ethernet {
    built: Vec<description::Link>,
    wires: Vec<Wire>,
    ports: PortIndex,
    /// The first frame of each wire that has one.
    arrivals: BinaryHeap<Reverse<Due>>,
    /// The buffers of idle wires. The last one used is still in the processor's cache, whereas a
    /// wire's own would long have left it in a large network.
    spares: Vec<VecDeque<Scheduled>>,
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

impl Ethernet {
    pub fn new(description: &Description, seed: u64) -> Ethernet {
        let mut wires = Vec::with_capacity(2 * description.links.len());
        let mut parallel = FxHashMap::<[NodeId; 2], u64>::default();
        for link in &description.links {
            let [a, b] = link.ends;
            for [from, to] in [[a, b], [b, a]] {
                let [sender, receiver] = [from, to].map(|end| &description.nodes[end.index()].name);
                let rank = parallel.entry([from, to]).and_modify(|rank| *rank += 1).or_default();
                let random = Random::new(seed, &format!("link/{sender}/{receiver}")).fork(*rank);
                wires.push(Wire::new(link, [from, to], random));
            }
        }
        let ports = PortIndex::new(wires.iter().map(|wire| wire.from));
        let built = description.links.clone();
        Ethernet { built, arrivals: BinaryHeap::new(), spares: Vec::new(), wires, ports }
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

impl Medium for Ethernet {
    fn mtu(&self) -> Option<u16> {
        Some(MTU)
    }

    #[inline]
    fn overhead(&self, _: Port, _: Port) -> i16 {
        FRAMING as i16
    }

    fn ports(&self) -> Port {
        self.wires.len() as Port
    }

    #[inline]
    fn node(&self, port: Port) -> NodeId {
        self.wires[port as usize].from
    }

    /// A link belongs to its even port.
    fn links(&self, ports: &[Port], _: &Impairments, found: &mut dyn FnMut(Link, Cost)) {
        for &port in ports.iter().filter(|&port| port % 2 == 0) {
            let Wire { from, to, .. } = self.wires[port as usize];
            found(Link { from, to, port, peer: port ^ 1 }, Cost::ONE_HOP);
        }
    }

    fn ports_near(&self, altered: &Altered, _: &Impairments) -> Vec<Port> {
        let on_hops = altered.hops.iter().flat_map(|&ends| self.between(ends));
        altered.ports_of_nodes(&self.ports).chain(on_hops).map(|port| port & !1).collect()
    }

    fn reassociates_without(&self, _: NodeId) -> bool {
        false
    }

    #[inline]
    fn send(&mut self, port: Port, frame: Frame, cx: &mut Context) {
        let (wire, now) = (&mut self.wires[port as usize], cx.now);
        let class = if wire.priorities { frame.class } else { 0 };
        let full = || wire.is_full(class, now).then_some((LossCause::QueueFull, wire.from));
        if let Some((cause, place)) = cx.impairments.outage(wire.from, wire.to).or_else(full) {
            wire.counters.drops += 1;
            return cx.reports.push(Report::Dropped { packet: frame.packet, cause, place });
        }
        let (packet, bytes) = (frame.packet, frame.bytes.max(MIN_FRAME));
        if wire.frames.capacity() == 0 {
            wire.frames = self.spares.pop().unwrap_or_default();
        }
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
        wire.counters.max_queue += u32::from(wire.has_waiting(wire.counters.max_queue + 1, now));
    }

    #[inline]
    fn next_event(&mut self) -> Time {
        self.arrivals
            .peek()
            .map_or(Time::MAX, |Reverse(due)| Time::from_nanos((due.0 >> 64) as u64))
    }

    #[inline]
    fn step(&mut self, cx: &mut Context) {
        let Some(mut first) = self.arrivals.peek_mut() else { return };
        let port = first.0.0 as Port;
        let has_many_wires = self.wires.len() > FEW_WIRES;
        let wire = &mut self.wires[port as usize];
        let Scheduled { packet, begins, sent, .. } = wire.frames.pop_front().expect("it is listed");
        match wire.frames.front() {
            // Jitter never lets a frame overtake, so one may be due as soon as it is first.
            Some(next) => *first = Due::new(next.arrives.max(cx.now), port),
            None => {
                PeekMut::pop(first);
                if has_many_wires {
                    self.spares.push(std::mem::take(&mut wire.frames));
                }
            }
        }
        if wire.line.loss > 0.0 && wire.random.chance(wire.line.loss) {
            wire.counters.drops += 1;
            let (cause, place) = (LossCause::RandomLoss, wire.from);
            return cx.reports.push(Report::Dropped { packet, cause, place });
        }
        let link = Link { from: wire.from, to: wire.to, port, peer: port ^ 1 };
        let (transmission, propagation) = (sent - begins, cx.now - sent);
        let latency = HopLatency { transmission, propagation, ..HopLatency::default() };
        cx.reports.push(Report::Arrived(Arrival { packet, link, retries: 0, latency }));
    }

    fn is_affected_by(&self, change: &NetworkChange) -> bool {
        let joins = |ends| self.between(ends).next().is_some();
        match *change {
            NetworkChange::Cut(ends) => joins(ends),
            NetworkChange::Degrade { between, attenuation_db, .. } => {
                attenuation_db == 0.0 && joins(between)
            }
            _ => false,
        }
    }

    fn may_have_affected(&self, change: &NetworkChange) -> bool {
        let NetworkChange::Degrade { between, .. } = *change else { return false };
        let mut wires = self.between(between).flat_map(|port| [port, port ^ 1]);
        wires.any(|port| {
            let counters = &self.wires[port as usize].counters;
            counters.frames + counters.drops > 0
        })
    }

    fn change(&mut self, _: Transition, _: EffectId, change: &NetworkChange, cx: &mut Context) {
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
            if let Some(why) = cx.impairments.outage(wire.from, wire.to) {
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
            wire.counters_at(now).usage(MediumKind::Link, format!("{from} > {to}"), now)
        }));
    }

    fn edges(&self, impairments: &Impairments, edges: &mut Vec<Edge>) {
        edges.extend(self.built.iter().map(|&description::Link { ends, .. }| Edge {
            ends,
            kind: MediumKind::Link,
            up: impairments.outage(ends[0], ends[1]).is_none(),
        }));
    }
}
