//! Ready-made networks: a `[[network.layout]]` table becomes nodes, links, radios and cells.
//!
//! [`sites`] makes and places the nodes, with the help of the [`grid_geometry`]. Then [`ethernet`],
//! [`mesh`], [`base_stations`], [`wisun`], [`lorawan`] or [`plc`] joins them to the hub.

mod base_stations;
mod equipment;
mod ethernet;
mod feeder_map;
mod feeder_tree;
mod grid_geometry;
mod lorawan;
mod mesh;
mod plc;
mod sites;
mod wisun;

use gridloom_core::grid::Inventory;
use gridloom_core::input::{Diagnostic, Key};
use gridloom_core::names::Registry;
use gridloom_core::{NodeId, Time};
use rustc_hash::FxHashSet;

use crate::description::{self, CellNetwork, FieldNetworks, Link, Node, check_node_name};
use crate::radio::Position;
use crate::spec::{
    LayoutSpec, LayoutTechnology, NetworkSpec, NodeKind, Preset, Technology, WifiSpec, WireSpec,
};

/// Light in glass.
const FIBRE_NANOS_PER_METRE: f64 = 5.0;
/// The most stations, or relays, that one layout makes.
const MAX_ADDED: usize = 20_000;

/// The network so far, to which layouts add.
pub(crate) struct NetworkBuilder<'a> {
    pub names: &'a mut Registry<NodeId>,
    pub nodes: Vec<Node>,
    pub links: Vec<Link>,
    /// These are checked together with the scenario's own, whose channels they may share.
    pub wifi: Vec<(WifiSpec, Key)>,
    pub cells: Vec<CellNetwork>,
    pub field: FieldNetworks,
    /// The relays and gateways. Masts are listed from their cells.
    pub sites: Vec<description::Site>,
    pub warnings: Vec<Diagnostic>,
    preset: Preset,
    /// The nodes of `[[network.node]]` that have no part in a layout or a cell yet.
    adoptable: FxHashSet<NodeId>,
    grid_geometry: Option<grid_geometry::GridGeometry>,
}

/// One table being laid out.
struct Layout<'a, 'b> {
    spec: &'a LayoutSpec,
    key: &'a Key,
    builder: &'a mut NetworkBuilder<'b>,
    hub: NodeId,
    /// The nodes that it joins to the hub.
    members: Vec<NodeId>,
    /// The number that the last station, relay or gateway took.
    last_number: usize,
}

/// The nodes of one feeder, or all the nodes of a layout that has none.
struct ServiceArea {
    /// Where its feeder's source is, if the grid has several.
    source: Option<Position>,
    /// In the order of a walk along the feeder.
    sites: Vec<Site>,
}

/// A node to be joined to the hub.
struct Site {
    node: NodeId,
    /// The node above it in a tree; the hub if there is none.
    upstream: Option<NodeId>,
}

impl<'b> NetworkBuilder<'b> {
    pub fn new(
        names: &'b mut Registry<NodeId>,
        nodes: Vec<Node>,
        network: &NetworkSpec,
    ) -> NetworkBuilder<'b> {
        let mut adoptable = FxHashSet::default();
        if !network.layout.is_empty() {
            adoptable.extend((0..nodes.len()).map(NodeId::from));
            // A selector that is in error is reported with its cell.
            let stations = network.cell.iter().flat_map(|cell| {
                cell.station.expand(|selector| Ok(names.select(selector).unwrap_or_default()))
            });
            for station in stations.flatten() {
                adoptable.remove(&station);
            }
        }
        NetworkBuilder {
            names,
            nodes,
            links: Vec::new(),
            wifi: Vec::new(),
            cells: Vec::new(),
            sites: Vec::new(),
            warnings: Vec::new(),
            preset: network.preset(),
            adoptable,
            field: FieldNetworks::default(),
            grid_geometry: None,
        }
    }

    pub fn lay_out(
        &mut self,
        spec: &LayoutSpec,
        key: &Key,
        inventory: Option<&Inventory>,
    ) -> Result<(), Diagnostic> {
        check(spec, key)?;
        let hub = key.at("hub", self.node_named(&spec.hub, NodeKind::Router))?;
        let earlier_links = self.links.len();
        let mut layout =
            Layout { spec, key, builder: self, hub, members: Vec::new(), last_number: 0 };
        let areas = layout.make_sites(inventory)?;
        layout.members = areas.iter().flat_map(|area| &area.sites).map(|site| site.node).collect();
        for node in layout.members.iter().chain([&hub]) {
            layout.builder.adoptable.remove(node);
        }
        match spec.technology {
            LayoutTechnology::Ethernet => layout.lay_ethernet(&areas),
            LayoutTechnology::Wifi => layout.lay_mesh(&areas)?,
            LayoutTechnology::Lte => layout.place_base_stations(Technology::Lte, &areas)?,
            LayoutTechnology::Nr => layout.place_base_stations(Technology::Nr, &areas)?,
            LayoutTechnology::Wimax => layout.place_base_stations(Technology::Wimax, &areas)?,
            LayoutTechnology::Wisun => layout.lay_wisun(&areas)?,
            LayoutTechnology::Lorawan => layout.lay_lorawan()?,
            LayoutTechnology::Plc => layout.lay_plc(inventory)?,
            LayoutTechnology::None => return Ok(()),
        }
        if self.links.len() == earlier_links && spec.link != WireSpec::default() {
            let key = key.field("link");
            self.warnings.push(key.error(format!(
                "`{key}` has no effect: this layout needs no wire; `network.added` adds loss and \
                 delay to any technology"
            )));
        }
        Ok(())
    }

    /// The node of this name, which is made if it is new.
    pub fn node_named(&mut self, name: &str, kind: NodeKind) -> Result<NodeId, String> {
        if let Some(node) = self.names.get(name) {
            return Ok(node);
        }
        check_node_name(name)?;
        if self.names.knows(name) {
            return Err(format!("`{name}` is a group, and cannot be a node too"));
        }
        self.nodes.push(Node {
            name: name.to_owned(),
            kind,
            position: None,
            processing: Time::ZERO,
            buses: None,
            powered_by: None,
            battery: None,
        });
        Ok(self.names.intern(name))
    }

    /// The nodes that a selector stands for. A plain name that is new becomes a node.
    pub fn select_or_make(
        &mut self,
        selector: &str,
        kind: NodeKind,
    ) -> Result<Vec<NodeId>, String> {
        if self.names.knows(selector) || gridloom_core::names::is_pattern(selector) {
            self.names.select(selector)
        } else {
            self.node_named(selector, kind).map(|node| vec![node])
        }
    }

    pub fn add_group(&mut self, name: &str, members: &[NodeId]) -> Result<(), String> {
        check_node_name(name)?;
        if self.names.get(name).is_some() {
            return Err(format!("`{name}` is a node, and cannot be a group too"));
        }
        self.names.extend_group(name, members.iter().copied());
        Ok(())
    }
}

fn check(spec: &LayoutSpec, key: &Key) -> Result<(), Diagnostic> {
    let one = spec.buses.is_none() || spec.nodes.is_none();
    key.require("nodes", one, "be left out if `buses` is given")?;
    let near = spec.spacing.is_none_or(|spacing| (0.001..=1e5).contains(&spacing.metres));
    key.require("spacing", near, "be from 0.001m to 100km")?;
    let fed = !spec.powered || spec.nodes.is_none();
    key.require("powered", fed, "be false with `nodes`, which are at no bus")?;
    for (field, time) in [("battery", spec.battery), ("station_battery", spec.station_battery)] {
        key.require(field, spec.powered || time == Time::ZERO, "come with `powered = true`")?;
    }
    key.require("fanout", spec.fanout > 0, "be at least 1")?;
    key.require("most_hops", (1..=30).contains(&spec.most_hops), "be from 1 to 30")?;
    let few = spec.stations.is_none_or(|count| (1..=MAX_ADDED).contains(&(count as usize)));
    key.require("stations", few, &format!("be from 1 to {MAX_ADDED}"))?;
    let tall = (10.0..=200.0).contains(&spec.mast_height.metres);
    key.require("mast_height", tall, "be from 10m to 200m")?;
    Link::check(&key.field("link"), spec.link.rate, spec.link.loss, spec.link.queue)
}

impl Layout<'_, '_> {
    fn node(&mut self, node: NodeId) -> &mut Node {
        &mut self.builder.nodes[node.index()]
    }

    fn place(&self, node: NodeId) -> Position {
        self.builder.nodes[node.index()].place()
    }

    /// Joins two nodes by a straight fibre.
    fn wire(&mut self, ends: [NodeId; 2]) {
        let (wire, metres) = (&self.spec.link, self.place(ends[0]).distance(self.place(ends[1])));
        self.builder.links.push(Link {
            ends,
            rate_bps: wire.rate.bps,
            delay: wire.delay + Time::from_nanos((metres * FIBRE_NANOS_PER_METRE).ceil() as u64),
            jitter: wire.jitter,
            loss: wire.loss,
            queue: wire.queue,
            priorities: true,
        });
    }
}

/// The corners of the box around some places, seen from above.
fn bounds(places: impl Iterator<Item = [f64; 2]>) -> [[f64; 2]; 2] {
    places.fold([[f64::INFINITY; 2], [f64::NEG_INFINITY; 2]], |[low, high], [x, y]| {
        [[low[0].min(x), low[1].min(y)], [high[0].max(x), high[1].max(y)]]
    })
}

fn centre([low, high]: [[f64; 2]; 2]) -> [f64; 2] {
    [0, 1].map(|axis| (low[axis] + high[axis]) / 2.0)
}

fn ground(Position([x, y, _]): Position) -> [f64; 2] {
    [x, y]
}

fn apart(a: [f64; 2], b: [f64; 2]) -> f64 {
    libm::hypot(a[0] - b[0], a[1] - b[1])
}
