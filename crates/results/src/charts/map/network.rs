//! The communication network on the map.

use gridloom_core::network::{Edge, MediumKind, Topology};
use gridloom_core::{Assembly, Time};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::place;
use crate::charts::traffic::NodeCourses;

/// Of a larger network, an even sample and the hubs are drawn.
const MOST_NODES: usize = 10_000;
const MOST_AGENTS: usize = 20_000;
const MOST_EDGES: usize = 40_000;
/// A node with this many neighbours is a hub.
const HUB: u32 = 16;

/// The nodes that are drawn, numbered by their order here, and what joins them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Nodes {
    /// How many the network has.
    pub in_all: usize,
    /// Each node's name.
    pub name: Vec<String>,
    /// Its first bus.
    pub bus: Vec<Option<u32>>,
    /// Each node that is at other buses too, with one of those.
    pub more_buses: Vec<[u32; 2]>,
    /// Each node's position in metres.
    pub place: Vec<Option<[f32; 2]>>,
    /// The pairs that were joined at any moment. A station, gateway or parent comes first.
    pub edges: Vec<[u32; 2]>,
    /// For each, whether by radio.
    pub by_radio: Vec<bool>,
    /// For each, its medium.
    pub medium: Vec<String>,
    /// The first agents, each with its node.
    pub agents: Vec<(String, u32)>,
    /// The messages to and from each node.
    pub traffic: NodeCourses,
}

/// The network at one moment.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct NetworkState {
    /// The moment.
    pub time_s: f64,
    /// The nodes that are disconnected or without power.
    pub down_nodes: Vec<u32>,
    /// For each edge so far, `+` if it works, `-` if it is down, a space if it is not there.
    pub edges: String,
}

#[derive(Debug, Default)]
pub(super) struct NetworkLayer {
    pub nodes: Nodes,
    pub states: Vec<NetworkState>,
    /// Each node's number on the map.
    pub drawn: Vec<Option<u32>>,
    edge_numbers: FxHashMap<([u32; 2], &'static str), usize>,
}

impl NetworkLayer {
    /// `buses` has each bus's number on the map. Nodes at those without one are left out.
    pub fn new(assembly: &mut Assembly, buses: &[Option<u32>]) -> NetworkLayer {
        let topology = assembly.network().topology();
        let names = assembly.names().nodes.iter();
        let mut neighbours = vec![0; names.len()];
        topology
            .edges
            .iter()
            .flat_map(|edge| edge.ends)
            .for_each(|end| neighbours[end.index()] += 1);
        let step = |count: usize| count.div_ceil(MOST_NODES).max(1);
        let bus_of = |node: usize| assembly.buses_of(node.into()).first().map(|&bus| buses[bus]);
        let has_room = |&node: &usize| bus_of(node) != Some(None);
        let every = step((0..names.len()).filter(has_room).count());
        let every_hub = step(neighbours.iter().filter(|&&count| count >= HUB).count());

        let mut layer = NetworkLayer::default();
        let nodes = &mut layer.nodes;
        nodes.in_all = names.len();
        for (node, name) in names.enumerate() {
            let one_in = if neighbours[node] >= HUB { every_hub } else { every };
            let is_drawn = has_room(&node) && hash_of(node).is_multiple_of(one_in);
            layer.drawn.push(is_drawn.then_some(nodes.name.len() as u32));
            if is_drawn {
                let more =
                    assembly.buses_of(node.into()).iter().skip(1).filter_map(|&bus| buses[bus]);
                nodes.more_buses.extend(more.map(|bus| [nodes.name.len() as u32, bus]));
                nodes.name.push(name.to_owned());
                nodes.bus.push(bus_of(node).flatten());
                nodes.place.push(place(topology.nodes.get(node).and_then(|node| node.0)));
            }
        }
        let agents = assembly.names().agents.iter().enumerate().filter_map(|(agent, name)| {
            let node = (*layer.drawn.get(assembly.node_of(agent.into()).index())?)?;
            Some((name.to_owned(), node))
        });
        nodes.agents = agents.take(MOST_AGENTS).collect();
        layer.add_state(Time::ZERO, &topology);
        layer
    }

    pub fn size(&self) -> usize {
        self.nodes.name.len()
    }

    pub fn has_shape(&self) -> bool {
        !self.nodes.edges.is_empty() || self.nodes.place.iter().any(Option::is_some)
    }

    pub fn add_state(&mut self, now: Time, topology: &Topology) {
        let down = topology.nodes.iter().zip(&self.drawn).filter(|((_, up), _)| !up);
        let down_nodes: Vec<_> = down.filter_map(|(_, drawn)| *drawn).collect();
        let mut marks = vec![' '; self.nodes.edges.len()];
        for edge in &topology.edges {
            if let Some(number) = self.number(edge) {
                marks.resize(self.nodes.edges.len(), ' ');
                marks[number] = if edge.up { '+' } else { '-' };
            }
        }
        let edges = String::from_iter(marks);
        if self
            .states
            .last()
            .is_none_or(|last| last.down_nodes != down_nodes || last.edges != edges)
        {
            self.states.push(NetworkState { time_s: now.secs_f64(), down_nodes, edges });
        }
    }

    /// An edge's number on the map, where it is added if it is new and there is room.
    fn number(&mut self, edge: &Edge) -> Option<usize> {
        let (a, b) = (self.drawn[edge.ends[0].index()]?, self.drawn[edge.ends[1].index()]?);
        let ends = match edge.kind {
            MediumKind::Link | MediumKind::Wifi => [a.min(b), a.max(b)],
            MediumKind::Lte | MediumKind::Nr | MediumKind::Wimax => [b, a],
            MediumKind::Wisun | MediumKind::Plc | MediumKind::Lorawan => [a, b],
        };
        let key = (ends, edge.kind.name());
        if self.nodes.edges.len() == MOST_EDGES {
            return self.edge_numbers.get(&key).copied();
        }
        Some(*self.edge_numbers.entry(key).or_insert_with(|| {
            self.nodes.edges.push(key.0);
            self.nodes.by_radio.push(edge.kind.is_radio());
            self.nodes.medium.push(key.1.to_owned());
            self.nodes.edges.len() - 1
        }))
    }
}

/// Every tenth node of a lattice would draw as stripes (Knuth's multiplicative hash).
fn hash_of(node: usize) -> usize {
    ((node as u32).wrapping_mul(2_654_435_761) >> 8) as usize
}
