//! A checked network with its names resolved, from which any engine can be built.

mod cell;
mod differences;
mod feeder_graph;
mod field;
mod lorawan;
mod membership;
mod noise;
mod plc;
mod positions;
mod resolve;
mod topology;
mod wifi;
mod wisun;

use gridloom_core::input::Diagnostic;
use gridloom_core::network::{MediumKind, SiteRole};
use gridloom_core::{NodeId, Time};

use crate::radio::{Position, Propagation};
use crate::spec::{
    AddedSpec, Congestion, EngineKind, NodeKind, RateControl, Routing, TcpTimers, WifiStandard,
};
pub use cell::{CellNetwork, SlotUse, Waveform};
pub(crate) use feeder_graph::Feeders;
pub use feeder_graph::{FeederGraph, LineLosses};
pub(crate) use field::FieldNetworks;
pub use lorawan::LorawanNetwork;
pub use membership::Membership;
pub use noise::NoiseSource;
pub use plc::PlcNetwork;
pub use resolve::Sources;
pub(crate) use resolve::check_node_name;
pub use topology::TopologyTracker;
pub use wisun::{WisunNetwork, WisunPhy};

pub use crate::ideal::IdealPaths;

/// A checked network.
#[derive(Debug, Clone, PartialEq)]
pub struct Description {
    /// What simulates it. A network with no nodes is ideal, unless its engine has its own model.
    pub engine: EngineKind,
    /// How long after a change the static routes take it into account.
    pub convergence: Time,
    /// The settings of the ideal engine.
    pub ideal: IdealPaths,
    /// The settings of every TCP connection.
    pub tcp: TcpSettings,
    /// Loss and delay on top of the network's own.
    pub added: AddedSpec,
    /// The nodes, by [`NodeId`].
    pub nodes: Vec<Node>,
    /// The wired links.
    pub links: Vec<Link>,
    /// The 802.11 networks.
    pub wifi: Vec<WifiNetwork>,
    /// The cells.
    pub cells: Vec<CellNetwork>,
    /// The Wi-SUN meshes.
    pub wisun: Vec<WisunNetwork>,
    /// The LoRaWAN networks.
    pub lorawan: Vec<LorawanNetwork>,
    /// The G3-PLC networks.
    pub plc: Vec<PlcNetwork>,
    /// The sources of radio noise.
    pub noise: Vec<NoiseSource>,
    /// The masts, relays and gateways.
    pub sites: Vec<Site>,
    /// Keys of layouts that turned out to have nothing to act on, and radios with no true position.
    pub warnings: Vec<Diagnostic>,
}

/// A node whose radio or modem is there to serve others.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Site {
    /// The node.
    pub node: NodeId,
    /// What it does.
    pub role: SiteRole,
    /// The medium on which it does so.
    pub kind: MediumKind,
}

/// The settings of every TCP connection. [`TcpSpec`](crate::spec::TcpSpec) describes them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TcpSettings {
    /// The congestion control.
    pub congestion: Congestion,
    /// The first congestion window, in segments.
    pub initial_window: u32,
    /// Whether the window goes back to that after a silence.
    pub restart_after_idle: bool,
    /// The rules of the timers.
    pub timers: TcpTimers,
    /// The longest that an acknowledgement is held back.
    pub delayed_ack: Time,
    /// The least retransmission time-out.
    pub min_timeout: Time,
    /// The time-out of the first SYN.
    pub syn_timeout: Time,
    /// How often a SYN is sent again.
    pub syn_retries: u32,
    /// How many time-outs in a row are retried.
    pub retries: u32,
}

/// The settings of AODV (RFC 3561, section 10).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct AodvSettings {
    /// ACTIVE_ROUTE_TIMEOUT.
    pub route_timeout: Time,
    /// TTL_START.
    pub ttl_start: u8,
}

/// A host, router or switch.
#[derive(Debug, Clone, PartialEq)]
pub struct Node {
    /// Its name.
    pub name: String,
    /// Whether and how it forwards.
    pub kind: NodeKind,
    /// Its place, if the scenario gives one.
    pub position: Option<Position>,
    /// The time it takes to forward a packet.
    pub processing: Time,
    /// The buses that the scenario lists for it. `None` stands for the bus of its own name, if
    /// the grid has one.
    pub buses: Option<Vec<String>>,
    /// The bus that feeds it, if it can lose power.
    pub powered_by: Option<String>,
    /// How long it runs on after that bus goes dark, if it or its layout says.
    pub battery: Option<Time>,
}

impl Node {
    /// Where its radios are: at the origin unless it has a position.
    pub fn place(&self) -> Position {
        self.position.unwrap_or_default()
    }
}

/// A full-duplex Ethernet link.
#[derive(Debug, Clone, PartialEq)]
pub struct Link {
    /// The nodes that it joins.
    pub ends: [NodeId; 2],
    /// Its rate each way.
    pub rate_bps: f64,
    /// Its propagation delay.
    pub delay: Time,
    /// The most that a frame is later than that.
    pub jitter: Time,
    /// The chance that it loses a frame.
    pub loss: f64,
    /// How many frames of each class can wait in each direction.
    pub queue: u32,
    /// Whether higher classes go first.
    pub priorities: bool,
}

/// An 802.11 network.
#[derive(Debug, Clone, PartialEq)]
pub struct WifiNetwork {
    /// Its name in results.
    pub name: String,
    /// The nodes with a radio in it, access points included.
    pub members: Vec<NodeId>,
    /// Empty in a mesh.
    pub access_points: Vec<NodeId>,
    /// The PHY.
    pub standard: WifiStandard,
    /// Networks with the same number share a channel, and have the same standard and propagation.
    /// The numbers count from 0 in the order first used; they are not 802.11's channel numbers.
    pub channel_index: usize,
    /// The data rate, or the most that adaptation tries: one of the standard's.
    pub rate_kbps: u32,
    /// Whether the rate adapts.
    pub rate_control: RateControl,
    /// Frames of more bytes than this begin with RTS and CTS.
    pub rts_threshold: Option<u32>,
    /// Whether a sender waits longer for an answer over a hop whose round trip exceeds a slot.
    pub extends_ack_timeout: bool,
    /// The power of each radio.
    pub tx_power_dbm: f64,
    /// How a signal weakens on its way.
    pub propagation: Propagation,
    /// How routes through it are found.
    pub routing: Routing,
    /// The settings of AODV, if that is how.
    pub aodv: AodvSettings,
    /// The weakest hop that static routes use.
    pub min_signal_dbm: f64,
    /// How many frames of each class a radio holds.
    pub queue: u32,
    /// How long it holds one.
    pub queue_lifetime: Time,
}
