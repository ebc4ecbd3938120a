//! Makes and places the nodes of a layout.

use std::collections::BTreeSet;

use gridloom_core::NodeId;
use gridloom_core::grid::Inventory;
use gridloom_core::input::{Diagnostic, Selection};
use gridloom_core::limits;
use rustc_hash::FxHashMap;

use super::feeder_map::square_side;
use super::grid_geometry::{CUSTOMERS, GridGeometry};
use super::{Layout, ServiceArea, Site, bounds, centre, ground};
use crate::radio::Position;
use crate::spec::{Coordinates, LayoutTechnology, NodeKind};

const ANTENNA_METRES: f64 = 1.5;
const USUAL_SPACING_METRES: f64 = 50.0;
const MAX_NODES: usize = 1_000_000;

impl Layout<'_, '_> {
    /// Makes the nodes and their group. The hub is in no service area.
    pub(super) fn make_sites(
        &mut self,
        inventory: Option<&Inventory>,
    ) -> Result<Vec<ServiceArea>, Diagnostic> {
        let (members, areas) = match (&self.spec.nodes, inventory) {
            (Some(nodes), _) => self.in_a_square(nodes)?,
            (None, Some(inventory)) => self.along_feeders(inventory)?,
            (None, None) => {
                return Err(self.key.error(
                    "a layout needs a feeder in `[grid]`, or `nodes`, such as \"meter{1..50}\"",
                ));
            }
        };
        let field = if self.spec.nodes.is_some() { "nodes" } else { "buses" };
        let any = areas.iter().any(|area| !area.sites.is_empty());
        self.key.require(field, any, "stand for at least one node besides the hub")?;
        self.key.at("name", self.builder.add_group(&self.spec.name, &members))?;
        Ok(areas)
    }

    /// Switches do not count against a packet's time to live, so a ring can be of any length.
    fn member_kind(&self) -> NodeKind {
        match self.spec.technology {
            LayoutTechnology::Ethernet => NodeKind::Switch,
            _ => NodeKind::Router,
        }
    }

    /// Places a node, unless the scenario or an earlier layout has.
    fn set_position(&mut self, node: NodeId, [x, y]: [f64; 2]) -> Result<(), Diagnostic> {
        let place = Position::from_coordinates(&[x, y, ANTENNA_METRES]).map_err(|why| {
            self.key.error(format!("the layout puts a node at {x:e}, {y:e}, but {why}"))
        })?;
        self.node(node).position.get_or_insert(place);
        Ok(())
    }

    fn in_a_square(
        &mut self,
        nodes: &Selection,
    ) -> Result<(Vec<NodeId>, Vec<ServiceArea>), Diagnostic> {
        let kind = self.member_kind();
        let earlier = self.builder.nodes.len();
        let members = nodes.expand(|selector| {
            let members = self.builder.select_or_make(selector, kind)?;
            if self.builder.nodes.len() - earlier > MAX_NODES {
                return Err(format!("a layout makes at most {MAX_NODES} nodes"));
            } else if self.builder.nodes.len() > limits::NODES {
                return Err(format!(
                    "a network has at most {} nodes, hubs and stations included",
                    limits::NODES
                ));
            }
            Ok(members)
        });
        let members = self.key.at("nodes", members)?;
        let others: Vec<NodeId> =
            members.iter().copied().filter(|&node| node != self.hub).collect();
        let position = |node: &NodeId| self.builder.nodes[node.index()].position.map(ground);
        let unplaced: Vec<NodeId> =
            others.iter().copied().filter(|n| position(n).is_none()).collect();
        let all_new = unplaced.len() == others.len();
        let middle =
            if all_new { [0.0; 2] } else { centre(bounds(others.iter().filter_map(position))) };
        self.set_position(self.hub, middle)?;

        let ([x, y], side) = (ground(self.place(self.hub)), square_side(unplaced.len()));
        let spacing = self.spec.spacing.map_or(USUAL_SPACING_METRES, |spacing| spacing.metres);
        let offset = |step: usize| (step as f64 - (side - 1) as f64 / 2.0) * spacing;
        for (index, &node) in unplaced.iter().enumerate() {
            self.set_position(node, [x + offset(index % side), y + offset(index / side)])?;
        }
        let site = |(index, &node): (usize, &NodeId)| {
            let above = (index / self.spec.fanout as usize).checked_sub(1);
            Site { node, upstream: above.map(|above| others[above]) }
        };
        let sites = others.iter().enumerate().map(site).collect();
        Ok((members, vec![ServiceArea { source: None, sites }]))
    }

    fn along_feeders(
        &mut self,
        inventory: &Inventory,
    ) -> Result<(Vec<NodeId>, Vec<ServiceArea>), Diagnostic> {
        let scale = (self.spec.coordinates, self.spec.spacing.map(|spacing| spacing.metres));
        let grid_geometry = GridGeometry::new(inventory, scale, self.builder.grid_geometry.take());
        let grid_geometry = self.builder.grid_geometry.insert(grid_geometry).clone();
        let wanted = self.spec.buses.clone().unwrap_or_else(|| CUSTOMERS.into());
        let wanted = wanted.expand(|selector| grid_geometry.select(selector, inventory));
        let GridGeometry { buses, trees, map, .. } = grid_geometry;
        let (mut node_at, mut feeders) = (FxHashMap::default(), BTreeSet::new());
        let mut members = Vec::new();
        for bus in self.key.at("buses", wanted)? {
            let name = &inventory.buses[bus].name;
            // Buses go by any letter case, so a hub may be at this one under another spelling.
            let name =
                if name.eq_ignore_ascii_case(&self.spec.hub) { &self.spec.hub } else { name };
            let id = self.key.at("buses", self.builder.node_named(name, self.member_kind()))?;
            let spec = self.spec;
            let is_hub = id == self.hub;
            let node = self.node(id);
            if spec.powered && !is_hub && node.powered_by.is_none() {
                node.powered_by = Some(name.clone());
                node.battery.get_or_insert(spec.battery);
            }
            node_at.insert(bus, id);
            feeders.insert(inventory.buses[bus].feeder);
            members.push(id);
        }

        let map = match map {
            Ok(map) => map,
            // Wires work at any distance.
            Err(_) if self.is_wired() => Default::default(),
            Err(feeder) => {
                return Err(self.unknown_size(&inventory.buses[trees[feeder].branches[0].bus].name));
            }
        };
        let (places, mut guessed) = (&map.places, Vec::new());
        let hub_bus = buses.get(&self.spec.hub.to_lowercase());
        let first = feeders.first().and_then(|&feeder| places.get(feeder));
        if let Some(bus) = hub_bus {
            feeders.insert(inventory.buses[bus].feeder);
        }
        let mut areas = Vec::new();
        for feeder in feeders {
            let tree = &trees[feeder];
            let place = |index: usize| places.get(feeder).map(|places| places[index]);
            let (mut sites, mut last_node) = (Vec::new(), vec![None; tree.branches.len()]);
            for (index, branch) in tree.branches.iter().enumerate() {
                let node = node_at.get(&branch.bus).copied();
                let upstream = last_node[branch.parent];
                let here = if hub_bus == Some(branch.bus) { Some(self.hub) } else { node };
                last_node[index] = here.or(upstream);
                if let Some((node, place)) = here.zip(place(index)) {
                    // The source is where the others are measured from.
                    if index > 0
                        && !map.is_drawn[feeder][index]
                        && self.node(node).position.is_none()
                    {
                        guessed.push(&inventory.buses[branch.bus].name);
                    }
                    self.set_position(node, place)?;
                }
                sites.extend(
                    node.filter(|&node| node != self.hub).map(|node| Site { node, upstream }),
                );
            }
            let source =
                place(0).filter(|_| trees.len() > 1).map(|[x, y]| Position([x, y, ANTENNA_METRES]));
            areas.push(ServiceArea { source, sites });
        }
        if let Some(places) = first {
            self.set_position(self.hub, places[0])?;
        }
        if !(guessed.is_empty() || self.is_wired() || self.spec.coordinates == Coordinates::Ignored)
        {
            self.builder.warnings.push(self.key.error(format!(
                "radio distances are estimates: buses with no usable coordinates ({}, such as `{}`) \
                 are set out by the lengths of their lines; give them \
                 coordinates, or accept this with `coordinates = \"ignored\"`",
                guessed.len(),
                guessed[0]
            )));
        }
        Ok((members, areas))
    }

    fn is_wired(&self) -> bool {
        matches!(self.spec.technology, LayoutTechnology::Ethernet | LayoutTechnology::Plc)
    }

    fn unknown_size(&self, source: &str) -> Diagnostic {
        match self.spec.coordinates {
            Coordinates::Degrees => self.key.field("coordinates").error(format!(
                "the coordinates of the feeder from bus `{source}` are not longitudes and latitudes"
            )),
            _ => self.key.error(format!(
                "the size of the feeder from bus `{source}` cannot be told, since its lines have \
                 lengths with no unit; give `spacing`, the length of a usual line, such as \
                 \"100m\", or the unit of its `coordinates` if it has any"
            )),
        }
    }
}
