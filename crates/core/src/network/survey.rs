//! What a network shows of itself: its use and its shape.

use crate::NodeId;

/// How much one direction of a link or cell, or a radio's channel, was used.
#[derive(Debug, Clone, PartialEq)]
pub struct Usage {
    /// `link`, `wifi`, `lte`, …
    pub kind: &'static str,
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
    /// Links, each member's way to its cell, and a few of each radio's best neighbours.
    pub edges: Vec<Edge>,
}

/// Two nodes that are joined.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Edge {
    /// The nodes.
    pub ends: [NodeId; 2],
    /// `link`, `wifi`, `lte`, …
    pub kind: &'static str,
    /// Whether it works at present.
    pub up: bool,
}
