//! The seam between IP and whatever carries a packet over one hop.

use gridloom_core::network::{Edge, LossCause, MediumKind, NetworkChange, Served, Usage};
use gridloom_core::{EffectId, NodeId, Time, Transport};

use crate::impairments::{Impairments, Transition};

/// All the links, or all the radios, of one technology.
///
/// A medium keeps its own clock of events and never looks into a packet. It answers each frame
/// with exactly one [`Report::Arrived`], [`Report::Dropped`] or [`Report::BroadcastEnded`].
pub(crate) trait Medium: Send {
    /// The largest IP packet that it takes, at least 576 bytes (RFC 791). It may cut one into
    /// several frames itself. `None` if it does not carry IP: it is then given only unfragmented UDP
    /// messages, and any other packet that is routed to it is dropped.
    fn mtu(&self) -> Option<u16>;

    /// The bytes that its headers add to an IP packet from `port` to `peer`; negative where it
    /// compresses or leaves out those of IP and UDP.
    fn overhead(&self, port: Port, peer: Port) -> i16;

    /// How many ports it has.
    fn ports(&self) -> Port;

    fn node(&self, port: Port) -> NodeId;

    /// Gives the links of these ports that routes may use, given what routing knows to be impaired.
    /// A link works both ways, and belongs to one of its ends, from which it is given: to the one
    /// that chooses, if there is a choice. Those with an [outage](Impairments::outage) are weeded
    /// out afterwards.
    fn links(&self, ports: &[Port], known: &Impairments, found: &mut dyn FnMut(Link, Cost));

    /// At least the ports whose links may differ since `altered` came to be as `known`. Those that
    /// had a link to an altered node may be left out.
    fn ports_near(&self, altered: &Altered, known: &Impairments) -> Vec<Port>;

    /// Whether its links may differ, beyond losing the node's own, when `node` is down.
    fn reassociates_without(&self, _node: NodeId) -> bool {
        true
    }

    /// Tells why it can never carry such a message from one port to the other.
    fn check_message(&self, _ports: [Port; 2], _: Transport, _bytes: u32) -> Result<(), String> {
        Ok(())
    }

    /// Whether routes may lead through a node whose only links are those of this port.
    fn relays(&self, _port: Port) -> bool {
        true
    }

    /// Whether one frame from this port can reach several neighbours.
    fn broadcasts(&self, _port: Port) -> bool {
        false
    }

    /// A hint that a port will soon send.
    fn prefetch(&self, _port: Port, _depth: gridloom_core::prefetch::Depth) {}

    /// Takes a frame at `cx.now`. The sending node is up.
    fn send(&mut self, port: Port, frame: Frame, cx: &mut Context);

    /// When the next event is due; [`Time::MAX`] if there is none.
    fn next_event(&mut self) -> Time;

    /// Runs the next event, which is due at `cx.now`.
    fn step(&mut self, cx: &mut Context);

    /// Adds the overhead to an IP packet and sends it. Returns when the next event is due.
    fn accept(&mut self, port: Port, mut frame: Frame, cx: &mut Context) -> Time {
        frame.bytes = frame.bytes.saturating_add_signed(self.overhead(port, frame.peer));
        self.send(port, frame, cx);
        self.next_event()
    }

    /// Runs the next event, and those after it that are due before `limit` until one reports.
    /// Returns when the next is due.
    fn run(&mut self, limit: Time, cx: &mut Context) -> Time {
        loop {
            self.step(cx);
            let next = self.next_event();
            if !cx.reports.is_empty() || next >= limit {
                return next;
            }
            debug_assert!(next >= cx.now, "time runs backwards");
            cx.now = next;
            cx.events += 1;
        }
    }

    /// Whether this medium has what `change` acts on, where it needs a particular medium: the hop
    /// of a `Cut` or `Degrade`, the radio of a `TxPower`, any radio for a `Jam`.
    fn is_affected_by(&self, change: &NetworkChange) -> bool;

    /// Whether a `Jam`, or a `Degrade` that leaves routes alone, may have met a frame here.
    fn may_have_affected(&self, change: &NetworkChange) -> bool {
        self.is_affected_by(change)
    }

    /// Reacts to a change, which `cx.impairments` already reflects.
    fn change(
        &mut self,
        transition: Transition,
        effect: EffectId,
        change: &NetworkChange,
        cx: &mut Context,
    );

    /// See [`Network::next_repair`](gridloom_core::Network::next_repair).
    fn next_repair(&self) -> Option<Time> {
        None
    }

    /// Adds its use from 0 to `now`.
    fn usage(&self, now: Time, node_names: &[String], usage: &mut Vec<Usage>);

    /// Whom a mast, relay or gateway serves before the run, if it is one of this medium's.
    fn served_by(&self, _site: NodeId, _kind: MediumKind) -> Option<Served> {
        None
    }

    /// Adds its part of the topology.
    fn edges(&self, impairments: &Impairments, edges: &mut Vec<Edge>);
}

/// Where changes have begun or ended.
#[derive(Default)]
pub(crate) struct Altered {
    /// Those that are cut or attenuated.
    pub hops: Vec<[NodeId; 2]>,
    /// Those that fail, are partitioned off, or send at another power.
    pub nodes: Vec<NodeId>,
}

impl Altered {
    pub fn add(&mut self, change: &NetworkChange) {
        match *change {
            NetworkChange::Cut(ends) | NetworkChange::Degrade { between: ends, .. } => {
                self.hops.push(ends);
            }
            NetworkChange::Disconnect(node) | NetworkChange::TxPower { node, .. } => {
                self.nodes.push(node);
            }
            NetworkChange::Partition(ref side) => self.nodes.extend(side),
            _ => {}
        }
    }

    pub fn ports_of_nodes(&self, ports: &PortIndex) -> impl Iterator<Item = Port> {
        self.nodes.iter().flat_map(|&node| ports.at(node))
    }

    /// Those of the nodes, and at both ends of the hops.
    pub fn all_ports(&self, ports: &PortIndex) -> impl Iterator<Item = Port> {
        self.nodes.iter().chain(self.hops.iter().flatten()).flat_map(|&node| ports.at(node))
    }
}

/// A medium's place in [`Media`](super::media::Media).
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct MediumId(pub u8);

impl MediumId {
    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// A medium's own number for one node's attachment to it.
pub(crate) type Port = u32;

/// Finds a node's ports, so that a change costs no more in a large network than in a small one.
#[derive(Default)]
pub(crate) struct PortIndex(Vec<(NodeId, Port)>);

impl PortIndex {
    /// Takes the node of each port in turn.
    pub fn new(nodes: impl Iterator<Item = NodeId>) -> PortIndex {
        let mut ports: Vec<(NodeId, Port)> = nodes.zip(0..).collect();
        ports.sort_unstable();
        PortIndex(ports)
    }

    pub fn at(&self, node: NodeId) -> impl ExactSizeIterator<Item = Port> {
        let from = &self.0[self.0.partition_point(|&(other, _)| other < node)..];
        from[..from.partition_point(|&(other, _)| other == node)].iter().map(|&(_, port)| port)
    }
}

/// A packet's number in the engine's store.
pub(crate) type PacketId = u32;

/// Traffic classes run from 0 to 7.
pub(crate) const CLASSES: usize = 8;

/// One hop that a medium offers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Link {
    pub from: NodeId,
    pub to: NodeId,
    /// The port at `from`.
    pub port: Port,
    /// The port at `to`.
    pub peer: Port,
}

impl Link {
    #[inline]
    pub fn reversed(self) -> Link {
        Link { from: self.to, to: self.from, port: self.peer, peer: self.port }
    }
}

/// What a link adds to the cost of a route, above 0. Static routes have the least sum.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cost(pub u16);

impl Cost {
    /// One transmission that always succeeds. As in RPL, a link's ETX multiplies it (RFC 6551).
    pub const ONE_HOP: Cost = Cost(128);
}

/// All that a medium knows of a packet.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Frame {
    pub packet: PacketId,
    /// The port it is for, or [`Frame::BROADCAST`].
    pub peer: Port,
    /// The size of the IP packet with the medium's [overhead](Medium::overhead).
    pub bytes: u16,
    /// Its traffic class, below [`CLASSES`]; higher goes first.
    pub class: u8,
}

impl Frame {
    /// The peer of a broadcast.
    pub const BROADCAST: Port = Port::MAX;

    pub fn is_broadcast(&self) -> bool {
        self.peer == Frame::BROADCAST
    }
}

/// What a medium is given while it works.
#[derive(Default)]
pub(crate) struct Context {
    pub now: Time,
    /// The medium that is working.
    pub medium: MediumId,
    pub impairments: Impairments,
    /// What has happened at `now`.
    pub reports: Vec<Report>,
    pub events: u64,
}

/// What became of a frame.
#[derive(Debug, Clone, Copy)]
#[repr(u8)]
pub(crate) enum Report {
    /// It reached its peer, or another node that takes it instead, as any gateway may. Its route goes
    /// on from there.
    Arrived(Arrival),
    /// One neighbour received a broadcast.
    BroadcastReceived(Arrival),
    /// Everyone who received a broadcast from `from` has been reported.
    BroadcastEnded { packet: PacketId, from: NodeId },
    /// It will never arrive.
    Dropped { packet: PacketId, cause: LossCause, place: NodeId },
    /// The sender gave up on a frame, which may yet have arrived unacknowledged. This is for the
    /// routing protocol, and comes besides the frame's own report.
    LinkFailure { medium: MediumId, port: Port, peer: Port },
    /// A tree has been repaired, and the [link](Medium::links) of a port differs from now on.
    NewParent { medium: MediumId, port: Port, parent: Option<Port> },
}

/// A frame that has made a hop.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Arrival {
    pub packet: PacketId,
    pub link: Link,
    /// How often it was sent in vain.
    pub retries: u16,
    pub latency: HopLatency,
}

/// Where the time of one hop went. What these leave of it counts as queueing.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct HopLatency {
    pub access: Time,
    pub transmission: Time,
    pub propagation: Time,
    pub recovery: Time,
}

/// Counts the use of one sender's queue and of its medium.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Counters {
    pub busy: Time,
    /// The waits of all packets together, in nanoseconds.
    pub waited: u128,
    pub max_queue: u32,
    pub frames: u64,
    pub drops: u64,
}

impl Counters {
    #[inline]
    pub fn add_wait(&mut self, wait: Time) {
        self.waited += u128::from(wait.nanos());
    }

    /// Those of several senders as one, which is as busy as the busiest.
    pub fn together(all: impl Iterator<Item = Counters>) -> Counters {
        all.fold(Counters::default(), |sum, one| Counters {
            busy: sum.busy.max(one.busy),
            waited: sum.waited + one.waited,
            max_queue: sum.max_queue.max(one.max_queue),
            frames: sum.frames + one.frames,
            drops: sum.drops + one.drops,
        })
    }

    pub fn usage(&self, kind: MediumKind, name: String, now: Time) -> Usage {
        let span = now.nanos().max(1) as f64;
        Usage {
            kind,
            name,
            utilisation: (self.busy.nanos() as f64 / span).min(1.0),
            // Little's law.
            mean_queue: self.waited as f64 / span,
            max_queue: self.max_queue.into(),
            frames: self.frames,
            drops: self.drops,
        }
    }
}
