//! Meshes on IEEE 802.15.4's medium access: Wi-SUN and G3-PLC.
//!
//! They differ in their [`Channel`], [`wisun`] or [`plc`], and in the figures of their [`phy`]. They
//! share the [`mac`], 6LoWPAN's [`fragments`], and the [`tree`] that joins each member to a root.

mod fragments;
mod hopping;
mod mac;
mod phy;
pub(super) mod plc;
mod reception;
mod tree;
pub(super) mod wisun;

use gridloom_core::network::{Edge, MediumKind, NetworkChange, Served, Usage};
use gridloom_core::{EffectId, EventQueue, NodeId, Random, Time};

use super::media::Media;
use super::medium::{
    Altered, Context, Cost, Counters, Frame, Link, Medium, Port, PortIndex, Report,
};
use super::routing::{NonStoring, Protocols};
use super::udp::{IP_HEADER, UDP_HEADER};
use crate::description::{Membership, Node};
use crate::impairments::{Impairments, Transition};
use crate::spec::NodeKind;
use hopping::Hopping;
use mac::Mac;
use phy::Phy;
use tree::{LinkQuality, Neighbours, Tree};

/// 6LoWPAN's fragments hold up to 2,047 bytes (RFC 4944), so Ethernet's packets pass whole and a
/// mesh does not lower the MTU of the rest of the network.
const MTU: u16 = 1500;

/// What carries the signals of a mesh. Powers are multiples of the receiver's own noise.
pub(super) trait Channel: Send + 'static {
    const KIND: MediumKind;

    /// The number of the first channel that a port can use. Ports that share one share the others.
    fn first_channel(&self, port: Port) -> u32;

    /// The power at `to` of a frame that starts `at`.
    fn signal(&self, from: Port, to: Port, at: Time, impairments: &Impairments) -> f64;

    /// The level of `from` at `to` as built, if the channel has levels.
    fn level_dbm(&self, _from: Port, _to: Port) -> Option<f64> {
        None
    }

    /// The noise at a port, with that of steady sources.
    fn noise(&self, _port: Port) -> f64 {
        1.0
    }

    /// Calls `visit` with each part of `span` in which a jammer is on, and its power at `port`.
    fn jamming(&self, _port: Port, _span: [Time; 2], _visit: impl FnMut([Time; 2], f64)) {}

    fn propagation_delay(&self, _from: Port, _to: Port) -> Time {
        Time::ZERO
    }

    /// Calls `visit` with at least all the other ports of its network that a port has a link to.
    fn neighbours(&self, port: Port, impairments: &Impairments, visit: impl FnMut(Port));

    /// How good the link between two ports is, if it works at all.
    fn link(&self, ends: [Port; 2], impairments: &Impairments) -> Option<LinkQuality>;

    /// Whether it has what a change acts on, other than the hop between two nodes.
    fn is_affected_by(&self, change: &NetworkChange, ports: &PortIndex) -> bool;

    /// Whether a jammer is strong enough to matter at any port.
    fn is_reached_by_jammer(&self, _position: [f64; 3], _dbm: f64) -> bool {
        false
    }

    /// Follows a change to the channel itself, and lists the ports whose links that may alter.
    fn change(
        &mut self,
        transition: Transition,
        effect: EffectId,
        change: &NetworkChange,
        now: Time,
    ) -> Vec<Port>;
}

/// What all ports of one network have in common.
struct Settings {
    name: String,
    phy: Phy,
    hopping: Hopping,
    retries: u8,
    repair: Time,
    processing: Time,
    queue: u32,
    max_hops: u8,
}

/// One node's attachment to a network.
struct Attachment {
    node: NodeId,
    network: u32,
    forwards: bool,
    /// After a return it cannot take a new parent before this.
    joins_from: Time,
}

/// Every network of one technology. Ports number the roots and then the members of each in turn.
pub(super) struct Mesh<C> {
    mac: Mac<C>,
    ports: PortIndex,
    tree: Tree,
    /// The ports whose links the tree is to look at again.
    repairs: EventQueue<Port>,
}

impl<C: Channel> Mesh<C> {
    fn new(
        channel: C,
        networks: Vec<(Settings, &Membership)>,
        nodes: &[Node],
        seed: u64,
    ) -> Mesh<C> {
        let (mut attachments, mut roots, mut randoms) = (Vec::new(), Vec::new(), Vec::new());
        for (network, (settings, membership)) in (0..).zip(&networks) {
            roots.extend((attachments.len() as Port..).take(membership.roots.len()));
            for node in membership.nodes() {
                let Node { name, kind, .. } = &nodes[node.index()];
                let forwards = *kind != NodeKind::Host;
                attachments.push(Attachment { node, network, forwards, joins_from: Time::ZERO });
                randoms.push(Random::new(
                    seed,
                    &format!("{}/{}/{name}", C::KIND.name(), settings.name),
                ));
            }
        }
        let ports = PortIndex::new(attachments.iter().map(|attachment| attachment.node));
        let mut tree = Tree::new(attachments.len(), &roots);
        let settings = networks.into_iter().map(|(settings, _)| settings).collect();
        let mac = Mac::new(channel, settings, attachments, randoms);
        tree.repair(&roots, &Survey { mac: &mac, cx: &Context::default() });
        Mesh { mac, ports, tree, repairs: EventQueue::default() }
    }

    /// Adds it to a network, with the protocol that forwards along its trees.
    pub fn add_to(self, media: &mut Media, protocols: &mut Protocols) {
        let parents = self.mac.ports().map(|port| (self.mac.node(port), self.tree.parent(port)));
        let routing = NonStoring::new(parents.collect());
        protocols.add(media.add(self), routing);
    }

    /// The link from a member to its parent.
    fn uplink(&self, port: Port) -> Option<Link> {
        Some(self.mac.link(port, self.tree.parent(port)?))
    }

    #[cold]
    fn repair(&mut self, cx: &mut Context) {
        let mut due: Vec<Port> = std::iter::from_fn(|| self.repairs.pop_due(cx.now)).collect();
        due.sort_unstable();
        due.dedup();
        for port in self.tree.repair(&due, &Survey { mac: &self.mac, cx }) {
            let parent = self.tree.parent(port);
            cx.reports.push(Report::NewParent { medium: cx.medium, port, parent });
        }
    }
}

/// The links as they are at present.
struct Survey<'a, C> {
    mac: &'a Mac<C>,
    cx: &'a Context,
}

impl<C: Channel> Neighbours for Survey<'_, C> {
    fn for_each(&self, port: Port, visit: impl FnMut(Port)) {
        if !self.cx.impairments.is_down(self.mac.node(port)) {
            self.mac.channel.neighbours(port, &self.cx.impairments, visit);
        }
    }

    fn link(&self, child: Port, parent: Port) -> Option<LinkQuality> {
        let (impairments, Link { from, to, .. }) =
            (&self.cx.impairments, self.mac.link(child, parent));
        if impairments.outage(from, to).is_some() {
            return None;
        }
        let mut quality = self.mac.channel.link([child, parent], impairments)?;
        if impairments.any() {
            quality.delivery *= 1.0 - impairments.degradation(from, to).loss;
        }
        Some(quality)
    }

    fn may_adopt(&self, parent: Port, parent_hops: u8, child: Port) -> bool {
        (parent_hops == 0 || self.mac.attachments[parent as usize].forwards)
            && parent_hops < self.mac.settings(parent).max_hops
            && self.mac.attachments[child as usize].joins_from <= self.cx.now
    }
}

impl<C: Channel> Medium for Mesh<C> {
    fn mtu(&self) -> Option<u16> {
        Some(MTU)
    }

    #[inline]
    fn overhead(&self, port: Port, _: Port) -> i16 {
        self.mac.settings(port).phy.compressed_headers as i16 - (IP_HEADER + UDP_HEADER) as i16
    }

    fn ports(&self) -> Port {
        self.mac.ports().end
    }

    #[inline]
    fn node(&self, port: Port) -> NodeId {
        self.mac.node(port)
    }

    /// The tree follows changes in its own time.
    fn links(&self, ports: &[Port], _: &Impairments, found: &mut dyn FnMut(Link, Cost)) {
        for link in ports.iter().filter_map(|&port| self.uplink(port)) {
            found(link, self.tree.cost(link.port));
        }
    }

    fn ports_near(&self, altered: &Altered, _: &Impairments) -> Vec<Port> {
        let children =
            altered.ports_of_nodes(&self.ports).flat_map(|port| self.tree.children(port));
        altered.all_ports(&self.ports).chain(children.copied()).collect()
    }

    fn reassociates_without(&self, _: NodeId) -> bool {
        false
    }

    #[inline]
    fn send(&mut self, port: Port, frame: Frame, cx: &mut Context) {
        self.mac.enqueue(port, frame, cx);
    }

    #[inline]
    fn next_event(&mut self) -> Time {
        self.mac.next_event().min(self.repairs.next_time())
    }

    #[inline]
    fn step(&mut self, cx: &mut Context) {
        if self.repairs.next_time() <= cx.now {
            self.repair(cx);
        } else {
            self.mac.step(cx);
        }
    }

    fn is_affected_by(&self, change: &NetworkChange) -> bool {
        match *change {
            NetworkChange::Cut([a, b])
            | NetworkChange::Degrade { between: [a, b], rate_bps: None, .. } => {
                let band = |port| self.mac.channel.first_channel(port);
                self.ports.at(a).any(|near| self.ports.at(b).any(|far| band(near) == band(far)))
            }
            _ => self.mac.channel.is_affected_by(change, &self.ports),
        }
    }

    fn may_have_affected(&self, change: &NetworkChange) -> bool {
        match *change {
            NetworkChange::Jam { position, dbm, .. } => {
                self.mac.channel.is_reached_by_jammer(position, dbm)
            }
            _ => self.is_affected_by(change),
        }
    }

    fn change(
        &mut self,
        transition: Transition,
        effect: EffectId,
        change: &NetworkChange,
        cx: &mut Context,
    ) {
        let touched: Vec<Port> = match *change {
            NetworkChange::Disconnect(node) | NetworkChange::TxPower { node, .. } => {
                self.ports.at(node).collect()
            }
            NetworkChange::Cut(ends) | NetworkChange::Degrade { between: ends, .. } => {
                ends.iter().flat_map(|&node| self.ports.at(node)).collect()
            }
            NetworkChange::Partition(ref side) => {
                side.iter().flat_map(|&node| self.ports.at(node)).collect()
            }
            _ => self.mac.channel.change(transition, effect, change, cx.now),
        };
        for port in touched {
            let due = cx.now + self.mac.settings(port).repair;
            self.repairs.push(due, port);
            match (change, transition) {
                (NetworkChange::Disconnect(_), Transition::Begin) => self.mac.switch_off(port, cx),
                (NetworkChange::Disconnect(_), Transition::End) => {
                    self.mac.attachments[port as usize].joins_from = due;
                }
                _ => {}
            }
        }
    }

    fn served_by(&self, site: NodeId, kind: MediumKind) -> Option<Served> {
        (kind == C::KIND).then(|| {
            let below: Vec<_> =
                self.ports.at(site).flat_map(|port| self.tree.below(port)).collect();
            let levels = below
                .iter()
                .filter_map(|&[child, parent]| self.mac.channel.level_dbm(parent, child));
            Served { members: below.len() as u64, weakest_dbm: levels.reduce(f64::min) }
        })
    }

    fn next_repair(&self) -> Option<Time> {
        Some(self.repairs.next_time())
    }

    fn usage(&self, now: Time, node_names: &[String], usage: &mut Vec<Usage>) {
        let ports: Vec<Port> = self.mac.ports().collect();
        let network = |port: &Port| self.mac.attachments[*port as usize].network;
        for ports in ports.chunk_by(|a, b| network(a) == network(b)) {
            let name = &self.mac.settings(ports[0]).name;
            let counters = || ports.iter().map(|&port| self.mac.counters(port, now));
            usage.push(Counters::together(counters()).usage(C::KIND, name.clone(), now));
            usage.extend(ports.iter().zip(counters()).map(|(&port, counters)| {
                let node = &node_names[self.mac.node(port).index()];
                counters.usage(C::KIND, format!("{name} at {node}"), now)
            }));
        }
    }

    fn edges(&self, impairments: &Impairments, edges: &mut Vec<Edge>) {
        let uplinks = self.mac.ports().filter_map(|port| self.uplink(port));
        edges.extend(uplinks.map(|Link { from, to, port, peer }| {
            let up = impairments.outage(from, to).is_none()
                && self.mac.channel.link([port, peer], impairments).is_some();
            Edge { ends: [to, from], kind: C::KIND, up }
        }));
    }
}
