//! What a network shows of itself: its use and its shape.

use crate::NodeId;

/// The technology of a hop.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MediumKind {
    /// A wired Ethernet link.
    Link,
    /// 802.11.
    Wifi,
    /// LTE.
    Lte,
    /// 5G NR.
    Nr,
    /// WiMAX.
    Wimax,
    /// Wi-SUN, or plain 802.15.4.
    Wisun,
    /// LoRaWAN.
    Lorawan,
    /// G3-PLC.
    Plc,
}

impl MediumKind {
    /// Its name in scenarios and results.
    pub fn name(self) -> &'static str {
        match self {
            MediumKind::Link => "link",
            MediumKind::Wifi => "wifi",
            MediumKind::Lte => "lte",
            MediumKind::Nr => "nr",
            MediumKind::Wimax => "wimax",
            MediumKind::Wisun => "wisun",
            MediumKind::Lorawan => "lorawan",
            MediumKind::Plc => "plc",
        }
    }

    /// Whether it goes through the air.
    pub fn is_radio(self) -> bool {
        match self {
            MediumKind::Link | MediumKind::Plc => false,
            MediumKind::Wisun | MediumKind::Lorawan => true,
            MediumKind::Wifi | MediumKind::Lte | MediumKind::Nr | MediumKind::Wimax => true,
        }
    }
}

/// How much one direction of a link or cell, or a radio's channel, was used.
#[derive(Debug, Clone, PartialEq)]
pub struct Usage {
    /// Its medium.
    pub kind: MediumKind,
    /// Which one, for people.
    pub name: String,
    /// The share of the time, or of the resources, in use.
    pub utilisation: f64,
    /// The mean number of packets waiting.
    pub mean_queue: f64,
    /// The most that ever waited.
    pub max_queue: u64,
    /// Frames sent, repeats included.
    pub frames: u64,
    /// Packets dropped.
    pub drops: u64,
}

/// The network as a drawing.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Topology {
    /// For each declared node, its place in metres if it has one, and whether it is up.
    pub nodes: Vec<(Option<[f64; 2]>, bool)>,
    /// Links, each terminal's link to its station, and a few of each radio's best neighbours.
    pub edges: Vec<Edge>,
}

/// Two nodes that are joined.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Edge {
    /// The nodes. In a cell the terminal comes first, and in a field network the gateway or parent.
    pub ends: [NodeId; 2],
    /// Its medium.
    pub kind: MediumKind,
    /// Whether it works at present.
    pub up: bool,
}
