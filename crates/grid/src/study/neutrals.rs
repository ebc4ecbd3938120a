//! How current returns from each bus, which decides how a device is connected there, and
//! between which conductors its voltage is judged.

use petgraph::unionfind::UnionFind;
use smallvec::SmallVec;

use crate::circuit::{Circuit, Connection, ElementId};
use crate::study::phases::is_phase_number;

/// What the sources and windings give to buses that lines join.
#[derive(Clone, Default)]
struct Zone {
    earthed: bool,
    three_phase: bool,
    /// Whether it is the secondary of a centre-tapped transformer.
    split_phase: bool,
    /// The numbers of the nodes, other than earth, at which windings have their neutrals.
    neutrals: SmallVec<[u16; 2]>,
}

pub struct Neutrals {
    zone_of_bus: Vec<usize>,
    zones: Vec<Zone>,
}

impl Neutrals {
    pub fn new(circuit: &Circuit) -> Self {
        let mut joined = UnionFind::new(circuit.buses.len());
        for id in circuit.element_ids().filter(|id| !matches!(id, ElementId::Transformer(_))) {
            if let [from, to] = &*circuit.element(id).terminals {
                joined.union(from.bus, to.bus);
            }
        }
        let zone_of_bus = joined.into_labeling();
        let mut zones = vec![Zone::default(); circuit.buses.len()];
        for (bus, &zone) in circuit.buses.iter().zip(&zone_of_bus) {
            zones[zone].three_phase |= [1, 2, 3].iter().all(|node| bus.nodes.contains(node));
        }
        for source in &circuit.sources {
            zones[zone_of_bus[source.element.terminals[0].bus]].earthed = true;
        }
        for unit in &circuit.transformers {
            let phases = unit.element.phases;
            for (index, terminal) in unit.element.terminals.iter().enumerate() {
                let (zone, winding) =
                    (&mut zones[zone_of_bus[terminal.bus]], &unit.windings[index]);
                let (start, end) = unit.coil_ends(index, 0);
                // An autotransformer's two sides have one neutral.
                let far = if unit.is_auto && index == 0 { 1 } else { index };
                let ends = [terminal.nodes[start], unit.element.terminals[far].nodes[end]];
                zone.earthed |= ends.contains(&0) || winding.earthing_s.is_some();
                zone.split_phase |= phases == 1 && unit.windings.len() == 3 && index > 0;
                let neutral = ends.into_iter().find(|&node| node != 0 && !is_phase_number(node));
                if let Some(node) = neutral.filter(|node| !zone.neutrals.contains(node))
                    && (phases == 1 || winding.connection == Connection::Wye)
                {
                    zone.neutrals.push(node);
                }
            }
        }
        // A neutral may be earthed through a reactor.
        for reactor in &circuit.reactors {
            let [from, to] = &*reactor.element.terminals else { continue };
            let zone = &mut zones[zone_of_bus[from.bus]];
            zone.earthed |= zone.neutrals.contains(&from.nodes[0]) && to.nodes[0] == 0;
        }
        Neutrals { zone_of_bus, zones }
    }

    /// The node for a wye device's neutral: the bus's own, or else earth if the system is earthed.
    pub fn return_node(&self, circuit: &Circuit, bus: usize) -> Option<u16> {
        let zone = &self.zones[self.zone_of_bus[bus]];
        let own =
            zone.neutrals.iter().copied().find(|node| circuit.buses[bus].nodes.contains(node));
        own.or(zone.earthed.then_some(0))
    }

    /// Whether the bus is on a three-wire system: one with neither an earth nor a neutral.
    pub fn is_delta(&self, bus: usize) -> bool {
        let zone = &self.zones[self.zone_of_bus[bus]];
        zone.three_phase && !zone.earthed && zone.neutrals.is_empty()
    }

    pub fn is_split_phase(&self, bus: usize) -> bool {
        self.zones[self.zone_of_bus[bus]].split_phase
    }
}
