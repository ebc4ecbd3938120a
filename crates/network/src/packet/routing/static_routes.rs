//! Static routes: the least cost, with ties going to the next hop declared first.
//!
//! A route is worked out when a packet first needs it and kept until the network changes. Packets
//! carry a [`RouteCursor`] into it, so forwarding needs no look-up. After a change, only the links
//! near it are listed again and only the distances behind it are repaired; routes are read off those.

use std::cell::OnceCell;
use std::mem::take;

use gridloom_core::network::NetworkChange;
use gridloom_core::prefetch::Depth;
use gridloom_core::{EffectId, NodeId};
use rustc_hash::FxHashMap;

use super::fewest_hops::FewestHops;
use super::graph::{Graph, NextHop, Owner};
use super::least_cost::LeastCost;
use super::protocol::Transit;
use crate::description::Node;
use crate::impairments::{Impairments, Transition};
use crate::packet::media::Media;
use crate::packet::medium::{Altered, MediumId, Port};
use crate::spec::NodeKind;

/// Routes are forgotten when they have this many hops together, which take 270 MB.
const MAX_HOPS: usize = 1 << 24;

pub(crate) struct StaticRoutes {
    forwards: Vec<bool>,
    /// What routing has learnt of, which lags behind what is so.
    known: Impairments,
    /// The network as known; `None` until it is first needed.
    cache: Option<RouteCache>,
    /// Rises when the routes are forgotten, so that a cursor into earlier ones is not followed.
    generation: u32,
    /// By node: the destination that it looked up last, and where that route begins.
    latest: Vec<(NodeId, RouteCursor)>,
    /// For a node and a destination, the neighbours that changes have set. The last holds.
    overrides: FxHashMap<[NodeId; 2], Vec<(EffectId, NodeId)>>,
    /// Every hop that was built, for the overrides to use.
    built: OnceCell<Graph>,
}

struct RouteCache {
    graph: Graph,
    /// What the graph has yet to follow. It waits for the next route, since one event can fail
    /// many masts, and each terminal should choose only once.
    altered: Altered,
    reparented: Vec<Owner>,
    search: Search,
    /// Where the route between two nodes begins in `paths`, if there is one.
    starts: FxHashMap<(NodeId, NodeId), Option<u32>>,
    /// The hops of all routes in use, one route after another.
    paths: Vec<NextHop>,
}

/// Where all links cost the same, a breadth-first search is enough.
enum Search {
    FewestHops(FewestHops),
    LeastCost(LeastCost),
}

impl RouteCache {
    fn new(graph: Graph) -> RouteCache {
        let search = if graph.has_equal_costs() {
            Search::FewestHops(FewestHops::new(graph.nodes()))
        } else {
            Search::LeastCost(LeastCost::default())
        };
        let (altered, reparented, starts, paths) = Default::default();
        RouteCache { graph, altered, reparented, search, starts, paths }
    }

    fn backlog(&self) -> usize {
        self.altered.nodes.len() + self.altered.hops.len() + self.reparented.len()
    }

    fn catch_up(&mut self, media: &Media, known: &Impairments) {
        let (mut altered, mut owners) = (take(&mut self.altered), take(&mut self.reparented));
        altered.nodes.sort_unstable();
        altered.nodes.dedup();
        owners.extend(altered.nodes.iter().flat_map(|&node| self.graph.owners_at(node)));
        for medium in media.ids() {
            let ports = media.get(medium).ports_near(&altered, known);
            owners.extend(ports.into_iter().map(|port| (medium, port)));
        }
        let mut changed = self.graph.relink(owners, media, known);
        for node in altered.nodes {
            if self.graph.set_down(node, known.is_down(node)) {
                changed.push([node; 2]);
            }
        }
        self.repair(&changed);
    }

    fn repair(&mut self, changed: &[[NodeId; 2]]) {
        match &mut self.search {
            Search::LeastCost(search) => search.repair(&self.graph, changed),
            Search::FewestHops(search) if self.graph.has_equal_costs() => {
                search.repair(&self.graph, changed);
            }
            Search::FewestHops(_) => self.search = Search::LeastCost(LeastCost::default()),
        }
    }
}

/// A packet's place on its route.
#[derive(Debug, Clone, Copy)]
pub(crate) struct RouteCursor {
    generation: u32,
    place: u32,
}

impl RouteCursor {
    /// Makes the next node look up a route.
    pub const NONE: RouteCursor = RouteCursor { generation: 0, place: 0 };
}

#[expect(clippy::inline_always, reason = "on the path of every packet; the wired benchmarks pay")]
impl StaticRoutes {
    pub fn new(nodes: &[Node]) -> StaticRoutes {
        StaticRoutes {
            forwards: nodes.iter().map(|node| node.kind != NodeKind::Host).collect(),
            known: Impairments::default(),
            cache: None,
            generation: 1,
            latest: vec![(NodeId(0), RouteCursor::NONE); nodes.len()],
            overrides: FxHashMap::default(),
            built: OnceCell::new(),
        }
    }

    /// The hop that a packet at `node` takes, which moves its cursor on.
    #[inline(always)]
    pub fn next(
        &mut self,
        node: NodeId,
        to: NodeId,
        cursor: &mut RouteCursor,
        media: &Media,
    ) -> Option<NextHop> {
        if self.known.any() && (self.known.is_down(node) || self.known.is_down(to)) {
            return None;
        }
        if cursor.generation != self.generation {
            *cursor = self.first_cursor(node, to, media)?;
        }
        let cache = self.cache.as_ref()?;
        cursor.place += 1;
        Some(cache.paths[cursor.place as usize - 1])
    }

    /// The way across a mesh that `first` enters: it ends with the last hop that leaves by the port
    /// that the one before came in by. The cursor moves past that.
    pub fn transit_from(&self, first: NextHop, to: NodeId, cursor: &mut RouteCursor) -> Transit {
        let mut last = first;
        while last.to != to
            && let Some(cache) = &self.cache
        {
            let next = cache.paths[cursor.place as usize];
            if (next.medium, next.port) != (last.medium, last.peer) {
                break;
            }
            last = next;
            cursor.place += 1;
        }
        Transit::new(first.medium, [first.port, last.peer])
    }

    #[inline]
    fn first_cursor(&mut self, node: NodeId, to: NodeId, media: &Media) -> Option<RouteCursor> {
        let (last_to, cursor) = self.latest[node.index()];
        if last_to == to && cursor.generation == self.generation {
            return Some(cursor);
        }
        let cursor =
            RouteCursor { place: self.start(node, to, media)?, generation: self.generation };
        self.latest[node.index()] = (to, cursor);
        Some(cursor)
    }

    /// The first hop of the route that a node used last, once that has been fetched.
    pub fn prefetch(&self, node: NodeId, depth: &mut Depth) -> Option<NextHop> {
        let (_, cursor) = depth.follow(&self.latest[node.index()])?;
        depth.follow(self.cache.as_ref()?.paths.get(cursor.place as usize)?).copied()
    }

    #[inline]
    fn start(&mut self, from: NodeId, to: NodeId, media: &Media) -> Option<u32> {
        let known = self.cache.as_ref().and_then(|cache| cache.starts.get(&(from, to)).copied());
        known.unwrap_or_else(|| self.find(from, to, media))
    }

    #[cold]
    fn find(&mut self, from: NodeId, to: NodeId, media: &Media) -> Option<u32> {
        if self.cache(media).paths.len() >= MAX_HOPS {
            self.forget_routes();
        }
        let RouteCache { graph, search, starts, paths, .. } = self.cache(media);
        let start = paths.len() as u32;
        let found = match search {
            _ if graph.is_down(from) || graph.is_down(to) => false,
            Search::FewestHops(search) => search.route(graph, from, to, paths),
            Search::LeastCost(search) => search.route(graph, from, to, paths),
        };
        let start = found.then_some(start);
        starts.insert((from, to), start);
        start
    }

    fn cache(&mut self, media: &Media) -> &mut RouteCache {
        let new = || RouteCache::new(Graph::new(media, &self.known, &self.forwards));
        let cache = self.cache.get_or_insert_with(new);
        if cache.backlog() > 0 {
            cache.catch_up(media, &self.known);
        }
        cache
    }

    pub fn has_route(&mut self, from: NodeId, to: NodeId, media: &Media) -> bool {
        self.start(from, to, media).is_some()
    }

    pub fn has_neighbour(&mut self, node: NodeId, media: &Media) -> bool {
        self.cache(media).graph.has_neighbour(node)
    }

    /// Takes a change into account once routing has converged on it.
    pub fn converge(
        &mut self,
        transition: Transition,
        effect: EffectId,
        change: &NetworkChange,
        media: &Media,
    ) {
        self.known.apply(transition, effect, change);
        let Some(cache) = &mut self.cache else { return };
        match *change {
            NetworkChange::Disconnect(node)
                if !media.iter().any(|medium| medium.reassociates_without(node)) =>
            {
                if !cache.graph.set_down(node, self.known.is_down(node)) {
                    return;
                }
                cache.repair(&[[node; 2]]);
            }
            _ => cache.altered.add(change),
        }
        self.forget_routes();
    }

    /// A port of a tree has another link than its medium last listed.
    pub fn note_new_parent(&mut self, medium: MediumId, port: Port) {
        if let Some(cache) = &mut self.cache {
            cache.reparented.push((medium, port));
            self.forget_routes();
        }
    }

    fn forget_routes(&mut self) {
        self.generation += 1;
        // With no traffic the backlog would grow for ever, and a new graph costs no more.
        self.cache.take_if(|cache| cache.backlog() > cache.graph.nodes());
        if let Some(cache) = &mut self.cache {
            cache.starts.clear();
            cache.paths.clear();
        }
    }

    /// Whether `via` was built as a neighbour of `node`.
    pub fn can_override(&self, node: NodeId, via: NodeId, media: &Media) -> bool {
        self.as_built(media).hop(node, via).is_some()
    }

    fn as_built(&self, media: &Media) -> &Graph {
        self.built.get_or_init(|| Graph::new(media, &Impairments::default(), &self.forwards))
    }

    /// Begins or ends a change if it sets a route, which takes effect at once.
    pub fn set_override(
        &mut self,
        transition: Transition,
        effect: EffectId,
        change: &NetworkChange,
        media: &Media,
    ) {
        if let NetworkChange::Route { node, to, via } = *change {
            self.as_built(media);
            transition.edit_at(&mut self.overrides, [node, to], effect, via);
        }
    }

    /// The hop that a change has set for packets at `node`.
    #[inline]
    pub fn overridden(&self, node: NodeId, to: NodeId) -> Option<NextHop> {
        if self.overrides.is_empty() {
            return None;
        }
        let &(_, via) = self.overrides.get(&[node, to])?.last()?;
        self.built.get()?.hop(node, via)
    }
}

#[cfg(test)]
impl StaticRoutes {
    /// Routes that know the same, and have worked nothing out.
    pub(super) fn anew(&self, nodes: &[Node]) -> StaticRoutes {
        StaticRoutes { known: self.known.clone(), ..StaticRoutes::new(nodes) }
    }

    pub(super) fn has_the_graph_of(&mut self, other: &mut StaticRoutes, media: &Media) -> bool {
        self.cache(media).graph.is_same_as(&other.cache(media).graph)
    }
}
