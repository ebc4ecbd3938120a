//! G3-PLC along the feeders, with concentrators that are wired to the hub.

use std::collections::BTreeMap;

use gridloom_core::NodeId;
use gridloom_core::grid::Inventory;
use gridloom_core::input::Diagnostic;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Layout, MAX_ADDED, apart, ground};
use crate::description::{Feeders, Membership, PlcNetwork};
use crate::packet::PLC_MAX_HOPS;
use crate::radio::Position;
use crate::spec::PlcSpec;

impl Layout<'_, '_> {
    pub(super) fn lay_plc(&mut self, inventory: Option<&Inventory>) -> Result<(), Diagnostic> {
        let (spec, key) = (&self.spec.plc, self.key.field("plc"));
        Membership::refuse_in_layout(
            &key,
            [("members", &spec.members), ("concentrators", &spec.concentrators)],
        )?;
        let is_allowed = self.spec.most_hops <= PLC_MAX_HOPS.into();
        self.key.require("most_hops", is_allowed, &format!("be at most {PLC_MAX_HOPS} for PLC"))?;
        let feeders = Feeders::shared(&mut self.builder.field.feeders, inventory, self.key)?;
        let spacing = self.spec.spacing.filter(|_| self.spec.nodes.is_none());
        let spec = PlcSpec { line_length: spec.line_length.or(spacing), ..spec.clone() };
        let mut network = PlcNetwork::without_nodes(&spec, &key, &feeders)?;
        let members = self.members.clone();
        let bus_of = |node: &NodeId| network.bus_of(&self.builder.nodes[node.index()], &feeders);
        let buses: Vec<usize> =
            self.key.at("plc", members.iter().map(bus_of).collect::<Result<_, _>>())?;

        let planned = plan_concentrators(&network, &buses, self.spec.most_hops);
        if planned.len() > MAX_ADDED {
            return Err(key.error(format!(
                "it would take more than {MAX_ADDED} concentrators to reach the nodes; raise `budget`"
            )));
        }
        let places = self.bus_places();
        for (mut bus, first_served) in planned {
            let beside = self.place(members[first_served]);
            let place = places.get(&bus).map_or(beside, |&[x, y]| Position([x, y, beside.0[2]]));
            let id = self.add_equipment("concentrator", place, None)?;
            let (spec, node) = (self.spec, self.node(id));
            if node.buses.as_ref().is_some_and(|buses| !buses.is_empty()) {
                bus = network.bus_of(node, &feeders).map_err(|why| key.error(why))?;
                if let Some(&[x, y]) = places.get(&bus).filter(|_| node.place() == place) {
                    node.position = Some(Position([x, y, place.0[2]]));
                }
            } else if node.place() != place {
                let distance = |it: &(&usize, &[f64; 2])| apart(*it.1, ground(node.place()));
                let nearest = places.iter().min_by(|a, b| distance(a).total_cmp(&distance(b)));
                bus = nearest.map_or(bus, |(&nearest, _)| nearest);
            }
            if spec.powered && node.powered_by.is_none() {
                node.powered_by = Some(feeders.buses.name(bus).to_owned());
                node.battery.get_or_insert(spec.station_battery);
            }
            self.wire([self.hub, id]);
            network.membership.roots.push(id);
            network.buses.push(bus);
        }
        network.membership.members = members;
        network.buses.extend(buses);
        self.builder.field.plc.push(network);
        Ok(())
    }

    /// Where each bus is, if that is known.
    fn bus_places(&self) -> BTreeMap<usize, [f64; 2]> {
        let Some(geometry) = &self.builder.grid_geometry else { return BTreeMap::new() };
        let places = geometry.map.iter().flat_map(|map| map.places.iter().flatten().copied());
        let branches = geometry.trees.iter().flat_map(|tree| &tree.branches);
        branches.map(|branch| branch.bus).zip(places).collect()
    }
}

/// The bus of each concentrator, with the index of the modem that called for it. A modem that none
/// serves yet gets one as far towards its transformer as one hop reaches.
fn plan_concentrators(
    network: &PlcNetwork,
    modems: &[usize],
    most_hops: u32,
) -> Vec<(usize, usize)> {
    let as_built = FxHashSet::default();
    let in_reach = |bus| {
        let reached = network.graph.reach(bus, &network.losses, network.budget_db, &as_built);
        reached.into_iter().map(|(bus, _)| bus)
    };
    let mut hops: FxHashMap<usize, u32> = modems.iter().map(|&bus| (bus, u32::MAX)).collect();
    let mut planned = Vec::new();
    for (index, &modem) in modems.iter().enumerate() {
        if hops[&modem] <= most_hops {
            continue;
        }
        let near: FxHashSet<usize> = in_reach(modem).collect();
        let upstream = network.graph.upstream(modem).take_while(|bus| near.contains(bus));
        let concentrator = upstream.last().unwrap_or(modem);
        planned.push((concentrator, index));
        let mut front = vec![concentrator];
        for count in 1..=most_hops {
            let is_nearer = |bus: &usize| {
                hops.get_mut(bus)
                    .filter(|known| count < **known)
                    .map(|known| *known = count)
                    .is_some()
            };
            front = front.into_iter().flat_map(in_reach).filter(is_nearer).collect();
        }
    }
    planned
}
