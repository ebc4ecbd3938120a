//! A Wi-Fi mesh: relays bridge the gaps, and gateways keep the routes short.

use std::collections::BinaryHeap;

use gridloom_core::NodeId;
use gridloom_core::input::{Diagnostic, Key, Selection};
use gridloom_core::network::{MediumKind, SiteRole};
use rustc_hash::FxHashSet;

use super::{Layout, MAX_ADDED, ServiceArea};
use crate::radio::{Position, SpatialGrid};
use crate::spec::WifiSpec;

/// A hop is planned this much stronger than the weakest that routes use.
const SPARE_DB: f64 = 1.0;

impl Layout<'_, '_> {
    pub(super) fn lay_mesh(&mut self, areas: &[ServiceArea]) -> Result<(), Diagnostic> {
        let tx_power = self.spec.wifi.tx_power.or(Some(self.builder.preset.mesh_tx_power()));
        let (wifi, key) = (WifiSpec { tx_power, ..self.spec.wifi.clone() }, self.key.field("wifi"));
        let propagation = wifi.checked_propagation(&key)?;
        let loss_db =
            wifi.tx_power_dbm() - wifi.min_signal_dbm() - propagation.margin_db() - SPARE_DB;
        let range = propagation.law.reach(loss_db, [0.0; 2]);

        let mut roots = Vec::new();
        for (index, area) in areas.iter().enumerate().filter(|(_, d)| !d.sites.is_empty()) {
            // The hub stands in for a gateway if it is the only one needed, or is at the source.
            let away = |&source: &Position| source.distance(self.place(self.hub)) > range;
            let root = match area.source.filter(away) {
                Some(source) => self.add_equipment("gateway", source, Some(area.sites[0].node))?,
                None => self.hub,
            };
            roots.push((root, &areas[index]));
        }
        self.last_number = 0;
        let mut radios = vec![self.hub];
        radios.extend(roots.iter().map(|&(root, _)| root).filter(|&root| root != self.hub));
        let gateways = radios.len();
        for (root, area) in roots {
            self.bridge(root, area, range, &key, &mut radios)?;
        }
        let mut wired = FxHashSet::from_iter([self.hub]);
        for gateway in self.choose_gateways(&radios, gateways, range) {
            self.wire([self.hub, gateway]);
            wired.insert(gateway);
        }
        let members: FxHashSet<NodeId> = self.members.iter().copied().collect();
        for &radio in &radios {
            if wired.contains(&radio) {
                self.list_site(radio, SiteRole::Gateway, MediumKind::Wifi);
            } else if !members.contains(&radio) {
                self.list_site(radio, SiteRole::Relay, MediumKind::Wifi);
            }
        }
        let names = radios.iter().map(|node| self.builder.nodes[node.index()].name.clone());
        let wifi = WifiSpec { members: Selection(names.collect()), ..wifi };
        self.builder.wifi.push((wifi, key));
        Ok(())
    }

    /// Adds an area's nodes, from its root outwards, with relays towards the nearest earlier
    /// node wherever that is out of range.
    pub(super) fn bridge(
        &mut self,
        root: NodeId,
        area: &ServiceArea,
        range: f64,
        table: &Key,
        radios: &mut Vec<NodeId>,
    ) -> Result<(), Diagnostic> {
        let origin = self.place(root);
        let seen_from_root = |node| (self.place(node).distance(origin), self.place(node), node);
        let mut outwards: Vec<_> =
            area.sites.iter().map(|site| seen_from_root(site.node)).collect();
        outwards.sort_by(|a, b| a.0.total_cmp(&b.0));
        let grid = SpatialGrid::new((0..).zip(outwards.iter().map(|site| site.1)), range);
        for (index, &(radius, place, node)) in outwards.iter().enumerate() {
            if radius <= range || grid.within(place, range).any(|(other, _)| other < index as u32) {
                radios.push(node);
                continue;
            }
            let (mut gap, mut nearest) = (radius, origin);
            for &(other_radius, other, _) in outwards[..index].iter().rev() {
                if radius - other_radius >= gap {
                    break;
                }
                if other.distance(place) < gap {
                    gap = other.distance(place);
                    nearest = other;
                }
            }
            let hops = (gap / range).ceil();
            if self.last_number as f64 + hops > MAX_ADDED as f64 {
                return Err(table.error(format!(
                    "these radios reach {range:.0} m, so the mesh would need more than \
                     {MAX_ADDED} relays; raise `tx_power`"
                )));
            }
            for step in 1..hops as u32 {
                let (from, to) = (nearest.0, place.0);
                let share = f64::from(step) / hops;
                let at =
                    Position([0, 1, 2].map(|axis| from[axis] + share * (to[axis] - from[axis])));
                radios.push(self.add_equipment("relay", at, Some(node))?);
            }
            radios.push(node);
        }
        Ok(())
    }

    /// The radios to wire to the hub, which is the first. The next up to `given` are among them.
    pub(super) fn choose_gateways(
        &self,
        radios: &[NodeId],
        given: usize,
        range: f64,
    ) -> Vec<NodeId> {
        let places: Vec<Position> = radios.iter().map(|&node| self.place(node)).collect();
        let mut routes = ToGateways::new(places, range);
        let mut gateways: Vec<usize> = (0..given).collect();
        routes.add(&gateways);
        // The remotest radio is served from as far back along its route as is allowed.
        let most = self.spec.most_hops;
        let mut remote: BinaryHeap<(u32, usize)> = routes.hops.iter().copied().zip(0..).collect();
        while let Some((listed, remotest)) = remote.pop().filter(|&(hops, _)| hops > most) {
            if routes.hops[remotest] == listed {
                let gateway = (0..most).fold(remotest, |radio, _| routes.next[radio]);
                routes.add(&[gateway]);
                gateways.push(gateway);
            }
            remote.push((routes.hops[remotest], remotest));
        }
        gateways[1..].iter().map(|&gateway| radios[gateway]).collect()
    }
}

/// Each radio's way to its nearest gateway.
struct ToGateways {
    places: Vec<Position>,
    grid: SpatialGrid,
    range: f64,
    hops: Vec<u32>,
    next: Vec<usize>,
    /// How many radios are more than a hop away. With none, a dense mesh needs no further search.
    distant: usize,
}

impl ToGateways {
    fn new(places: Vec<Position>, range: f64) -> ToGateways {
        let grid = SpatialGrid::new((0..).zip(places.iter().copied()), range);
        let count = places.len();
        let (hops, next) = (vec![u32::MAX; count], (0..count).collect());
        ToGateways { places, grid, range, hops, next, distant: count }
    }

    fn add(&mut self, gateways: &[usize]) {
        for &gateway in gateways {
            self.distant -= usize::from(self.hops[gateway] > 1);
            self.hops[gateway] = 0;
            self.next[gateway] = gateway;
        }
        let (mut queue, mut visited) = (gateways.to_vec(), 0);
        while let Some(&radio) = queue.get(visited).filter(|_| self.distant > 0) {
            let hops = self.hops[radio] + 1;
            for (other, _) in self.grid.within(self.places[radio], self.range * (1.0 + 1e-6)) {
                let other = other as usize;
                if hops < self.hops[other] {
                    self.distant -= usize::from(hops == 1);
                    self.hops[other] = hops;
                    self.next[other] = radio;
                    queue.push(other);
                }
            }
            visited += 1;
        }
    }
}
