//! Static routes: the fewest hops, with ties going to the next hop declared first.
//!
//! A route is worked out when a packet first needs it and kept until the network changes. Packets
//! carry a [`Cursor`] into it, so forwarding needs no look-up.

pub(crate) mod aodv;
mod graph;
mod search;
mod tree;

use std::cell::OnceCell;

use gridloom_core::network::NetworkChange;
use gridloom_core::{EffectId, NodeId};
use rustc_hash::FxHashMap;

use super::medium::Medium;
use crate::description::Node;
use crate::impairments::{Impairments, Turn};
use crate::spec::NodeKind;
use graph::Graph;
pub(crate) use graph::Step;
use search::Searches;

/// Routes are forgotten when they have this many steps together, which take 270 MB.
const MOST_STEPS: usize = 1 << 24;

pub(crate) struct Routes {
    forwards: Vec<bool>,
    /// What routing has learnt of, which lags behind what is so.
    known: Impairments,
    /// The network as known; `None` until it is needed after a change.
    map: Option<Map>,
    /// Rises when the routes are forgotten, so that a cursor into earlier ones is not followed.
    edition: u32,
    /// For a node and a destination, the neighbours that changes have set. The last holds.
    overrides: FxHashMap<[NodeId; 2], Vec<(EffectId, NodeId)>>,
    /// Every hop that was built, for the overrides to use.
    built: OnceCell<Graph>,
}

struct Map {
    graph: Graph,
    searches: Searches,
    /// Where the route between two nodes begins in `paths`, if there is one.
    starts: FxHashMap<(NodeId, NodeId), Option<u32>>,
    /// The steps of all routes in use, one route after another.
    paths: Vec<Step>,
}

/// A packet's place on its route.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Cursor {
    edition: u32,
    place: u32,
}

impl Cursor {
    /// Makes the next node look up a route.
    pub const NONE: Cursor = Cursor { edition: 0, place: 0 };
}

type Media = [Box<dyn Medium>];

impl Routes {
    pub fn new(nodes: &[Node]) -> Routes {
        Routes {
            forwards: nodes.iter().map(|node| node.kind != NodeKind::Host).collect(),
            known: Impairments::default(),
            map: None,
            edition: 1,
            overrides: FxHashMap::default(),
            built: OnceCell::new(),
        }
    }

    /// The step that a packet at `node` takes, which moves its cursor on.
    #[inline(always)]
    pub fn next(
        &mut self,
        node: NodeId,
        to: NodeId,
        cursor: &mut Cursor,
        media: &Media,
    ) -> Option<Step> {
        if self.known.any() && (self.known.is_down(node) || self.known.is_down(to)) {
            return None;
        }
        if cursor.edition != self.edition {
            let place = self.start(node, to, media)?;
            *cursor = Cursor { place, edition: self.edition };
        }
        let map = self.map.as_ref()?;
        cursor.place += 1;
        Some(map.paths[cursor.place as usize - 1])
    }

    /// The last of the steps from `first` on that leave by the radio they came in by. The cursor
    /// moves past it.
    pub fn last_on_radio(&self, first: Step, to: NodeId, cursor: &mut Cursor) -> Step {
        let mut last = first;
        while let Some(map) = self.map.as_ref().filter(|_| last.to != to) {
            let next = map.paths[cursor.place as usize];
            if (next.medium, next.port) != (last.medium, last.peer) {
                break;
            }
            (last, cursor.place) = (next, cursor.place + 1);
        }
        last
    }

    #[inline(always)]
    fn start(&mut self, from: NodeId, to: NodeId, media: &Media) -> Option<u32> {
        let known = self.map.as_ref().and_then(|map| map.starts.get(&(from, to)).copied());
        known.unwrap_or_else(|| self.find(from, to, media))
    }

    #[cold]
    fn find(&mut self, from: NodeId, to: NodeId, media: &Media) -> Option<u32> {
        if self.map(media).paths.len() >= MOST_STEPS {
            self.forget_routes();
        }
        let Map { graph, searches, starts, paths } = self.map(media);
        let start = Some(paths.len() as u32).filter(|_| searches.route(graph, from, to, paths));
        starts.insert((from, to), start);
        start
    }

    fn map(&mut self, media: &Media) -> &mut Map {
        self.map.get_or_insert_with(|| Map {
            graph: Graph::new(media, &self.known, &self.forwards),
            searches: Searches::new(self.forwards.len()),
            starts: FxHashMap::default(),
            paths: Vec::new(),
        })
    }

    pub fn has_route(&mut self, from: NodeId, to: NodeId, media: &Media) -> bool {
        self.start(from, to, media).is_some()
    }

    pub fn has_neighbour(&mut self, node: NodeId, media: &Media) -> bool {
        !self.map(media).graph.steps_from(node).is_empty()
    }

    /// Takes a change into account once routing has converged on it.
    pub fn learn(&mut self, turn: Turn, effect: EffectId, change: &NetworkChange, media: &Media) {
        self.known.apply(turn, effect, change);
        match (change, &mut self.map) {
            (&NetworkChange::Disconnect(node), Some(map))
                if !media.iter().any(|medium| medium.regroups_without(node)) =>
            {
                if !map.graph.set_down(node, self.known.is_down(node)) {
                    return;
                }
                map.searches.follow(&map.graph, node);
            }
            _ => self.map = None,
        }
        self.forget_routes();
    }

    fn forget_routes(&mut self) {
        self.edition += 1;
        if let Some(map) = &mut self.map {
            map.starts.clear();
            map.paths.clear();
        }
    }

    /// Whether `via` was built as a neighbour of `node`.
    pub fn can_override(&self, node: NodeId, via: NodeId, media: &Media) -> bool {
        self.as_built(media).step(node, via).is_some()
    }

    fn as_built(&self, media: &Media) -> &Graph {
        self.built.get_or_init(|| Graph::new(media, &Impairments::default(), &self.forwards))
    }

    /// Begins or ends a change if it sets a route, which takes effect at once.
    pub fn set_override(
        &mut self,
        turn: Turn,
        effect: EffectId,
        change: &NetworkChange,
        media: &Media,
    ) {
        if let NetworkChange::Route { node, to, via } = *change {
            self.as_built(media);
            let set = self.overrides.entry([node, to]).or_default();
            turn.edit(set, effect, || via);
            if set.is_empty() {
                self.overrides.remove(&[node, to]);
            }
        }
    }

    /// The step that a change has set for packets at `node`.
    #[inline]
    pub fn overridden(&self, node: NodeId, to: NodeId) -> Option<Step> {
        if self.overrides.is_empty() {
            return None;
        }
        let &(_, via) = self.overrides.get(&[node, to])?.last()?;
        self.built.get()?.step(node, via)
    }
}
