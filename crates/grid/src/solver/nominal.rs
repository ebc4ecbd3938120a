//! The voltages of the ideal network: lines with no impedance, and transformers at their nameplate
//! ratios. They tell which phases have a source, at what angle, and whether a loop closes.
//!
//! Nodes are in one group if the voltage between them is known. A coil that has both ends in one
//! group excites its core, and so sets the voltage across the core's other coils. A delta winding
//! that has lost a phase therefore feeds only the one coil that is still between live conductors.

use gridloom_core::grid::SolveError;
use num_complex::Complex64;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::extent::Extent;
use super::phasors::{at_angle, magnitude};
use super::wiring::{GROUND, Node, Wiring};
use crate::circuit::{Circuit, Connection, ElementId, Transformer};
use crate::state::CircuitState;

/// Two voltages that differ by this share of the larger are out of step. That is 20 degrees, the
/// widest that IEEE 1547-2018, Table 5, allows for closing between live systems.
const OUT_OF_STEP: f64 = 0.347;

/// A coil with less than this share of its rated voltage does not excite its core.
const LEAST_EXCITATION: f64 = 0.2;

#[derive(Clone, Copy)]
struct Coil {
    ends: [Node; 2],
    /// Its voltage while its core is at 1 per unit.
    volts: Complex64,
}

/// The closed coils of one phase of a transformer.
type Core = SmallVec<[Coil; 3]>;

#[derive(Clone, Copy)]
struct Member {
    parent: u32,
    /// For a group's root: how many it has, and whether any source drives it.
    size: u32,
    is_live: bool,
    above_parent: Complex64,
}

#[derive(Clone)]
pub struct NominalVoltages {
    members: Vec<Member>,
    /// The cores that are not excited.
    cores: Vec<Core>,
    /// Three phases and the star point of each wye winding whose phases are not all live.
    stars: Vec<[Node; 4]>,
    /// The phases of each bus that has three, and earth.
    buses: Vec<[Node; 4]>,
    /// How many coils and sources are out of step with the voltage that others put across them.
    pub conflicts: u32,
    /// Whether any star point or unearthed system had to find its own level.
    pub has_centred: bool,
}

impl NominalVoltages {
    /// With the switches as they are, and no element that is outside the extent.
    pub fn trace(state: &CircuitState, wiring: &Wiring, extent: &Extent) -> Self {
        let circuit = state.circuit();
        let alone = |node: usize| Member {
            parent: node as u32,
            size: 1,
            is_live: false,
            above_parent: Complex64::ZERO,
        };
        let members = (0..wiring.count()).map(alone).collect();
        let phases = |&bus: &usize| [1, 2, 3, 0].map(|number| wiring.find(bus, number));
        let buses = extent.buses.iter().map(phases).filter(|it| !it[..3].contains(&GROUND));
        let (cores, stars, buses) = (Vec::new(), Vec::new(), buses.collect());
        let mut nominal = Self { members, cores, stars, buses, conflicts: 0, has_centred: false };
        // Sources come last, so that a conflict shows at a source or a coil and never along a line.
        for sources in [false, true] {
            let ids = extent.ids().filter(|id| matches!(id, ElementId::Source(_)) == sources);
            for id in ids.filter(|&id| state.is_enabled(id)) {
                let (element, nodes) = (circuit.element(id), wiring.of_element(id));
                nominal.add(circuit, id, |terminal, k| {
                    let is_closed = !state.is_open(id, terminal, k);
                    is_closed.then(|| nodes[terminal * element.conductors() + k])
                });
            }
        }
        nominal.spread();
        nominal
    }

    /// With every element enabled and closed too, where that reaches what is dead now.
    pub fn with_all_closed(&self, state: &CircuitState, wiring: &Wiring, extent: &Extent) -> Self {
        let circuit = state.circuit();
        let mut switched: Vec<_> = extent.ids().filter(|&id| state.is_out(id)).collect();
        // A single-phase tie may cross phases, so it must not be the first to feed a section.
        switched.sort_by_key(|&id| std::cmp::Reverse(circuit.element(id).phases));
        let mut nominal = self.clone();
        for id in switched {
            nominal.add(circuit, id, |terminal, k| {
                let terminal = &circuit.element(id).terminals[terminal];
                let node = wiring.find(terminal.bus, terminal.nodes[k]);
                (node != GROUND || terminal.nodes[k] == 0).then_some(node)
            });
        }
        nominal.spread();
        nominal
    }

    /// `node` gives the node of a terminal's conductor, unless that is open.
    fn add(
        &mut self,
        circuit: &Circuit,
        id: ElementId,
        node: impl Fn(usize, usize) -> Option<Node>,
    ) {
        let element = circuit.element(id);
        let ends = |k: usize| node(0, k).zip(node(1, k)).map(<[Node; 2]>::from);
        match id {
            ElementId::Source(i) => {
                for (phase, ends) in (0..element.phases).filter_map(|k| Some((k, ends(k)?))) {
                    self.drive(ends, circuit.sources[i].emf(phase, 1.0));
                }
            }
            ElementId::Transformer(i) => self.add_transformer(&circuit.transformers[i], node),
            ElementId::Line(_) | ElementId::Capacitor(_) | ElementId::Reactor(_)
                if element.terminals.len() == 2 =>
            {
                for k in 0..element.conductors() {
                    let numbers = [0, 1].map(|end| element.terminals[end].nodes[k]);
                    let in_series = !element.is_at_one_bus() && !numbers.contains(&0);
                    let earths_neutral = numbers.iter().all(|number| !(1..=3).contains(number));
                    let conducts = match id {
                        ElementId::Line(_) => true,
                        ElementId::Reactor(_) => in_series || earths_neutral,
                        _ => in_series,
                    };
                    if let Some(ends) = ends(k).filter(|_| conducts) {
                        self.link(ends, Complex64::ZERO);
                    }
                }
            }
            _ => {}
        }
    }

    fn add_transformer(&mut self, unit: &Transformer, node: impl Fn(usize, usize) -> Option<Node>) {
        let (phases, conductors) = (unit.element.phases, unit.element.conductors());
        let of_row = |row: usize| node(row / conductors, row % conductors);
        for phase in 0..phases {
            let coils = unit.windings.iter().enumerate().filter_map(|(index, winding)| {
                let (start, end) = unit.coil_rows(index, phase);
                let volts = at_angle(winding.lag_deg.to_radians()).conj() * unit.coil_volts(index);
                Some(Coil { ends: [of_row(start)?, of_row(end)?], volts })
            });
            self.cores.push(coils.collect());
        }
        for (index, winding) in unit.windings.iter().enumerate() {
            let star = node(index, phases).filter(|_| winding.connection == Connection::Wye);
            let Some(star) = star.filter(|&star| star != GROUND) else { continue };
            if winding.earthing_s.is_some() {
                self.link([star, GROUND], Complex64::ZERO);
            } else if phases == 3
                && let [Some(a), Some(b), Some(c)] = [0, 1, 2].map(|k| node(index, k))
            {
                self.stars.push([a, b, c, star]);
            }
        }
    }

    /// A node's group, and its voltage above the group's root.
    fn find(&self, mut node: Node) -> (usize, Complex64) {
        let mut volts = Complex64::ZERO;
        while self.members[node].parent as usize != node {
            volts += self.members[node].above_parent;
            node = self.members[node].parent as usize;
        }
        (node, volts)
    }

    /// Puts the first node so many volts above the second, and gives their group.
    fn link(&mut self, ends: [Node; 2], volts: Complex64) -> usize {
        let [(first, first_volts), (second, second_volts)] = ends.map(|node| self.find(node));
        let known = first_volts - second_volts;
        if first == second {
            let allowed = OUT_OF_STEP * magnitude(known).max(magnitude(volts));
            self.conflicts += u32::from(magnitude(known - volts) > allowed);
            return first;
        }
        let (child, root, above_parent) = if self.members[first].size < self.members[second].size {
            (first, second, volts - known)
        } else {
            (second, first, known - volts)
        };
        let Member { size, is_live, .. } = self.members[child];
        self.members[child] = Member { parent: root as u32, size, is_live, above_parent };
        self.members[root].size += size;
        self.members[root].is_live |= is_live;
        root
    }

    /// Puts a source between two nodes. Its voltage crosses transformers at the next `spread`.
    pub fn drive(&mut self, ends: [Node; 2], volts: Complex64) {
        let root = self.link(ends, volts);
        self.members[root].is_live = true;
    }

    /// Excites every core that the sources reach.
    pub fn spread(&mut self) {
        let (mut cores, mut stars) =
            (std::mem::take(&mut self.cores), std::mem::take(&mut self.stars));
        loop {
            let before = cores.len();
            cores.retain(|core| !self.excite(core));
            // A star point finds its own level only if nothing else has given it one.
            if cores.len() == before {
                let floating = stars.len();
                stars.retain(|&star| !self.centre(star));
                if stars.len() == floating && !self.centre_on_earth(&cores) {
                    break;
                }
            }
        }
        (self.cores, self.stars) = (cores, stars);
    }

    fn excite(&mut self, core: &Core) -> bool {
        // The two halves of a centre-tapped winding can be fed from their outer ends.
        let in_series = core.iter().flat_map(|a| {
            let next = core.iter().filter(|b| a.ends[1] == b.ends[0] && a.ends[0] != b.ends[1]);
            next.map(|b| Coil { ends: [a.ends[0], b.ends[1]], volts: a.volts + b.volts })
        });
        let mut levels = core.iter().copied().chain(in_series).filter_map(|coil| {
            Some(self.across(coil.ends)? / coil.volts)
                .filter(|&pu| magnitude(pu) > LEAST_EXCITATION)
        });
        let Some(pu) = levels.next() else { return false };
        core.iter().for_each(|coil| self.drive(coil.ends, coil.volts * pu));
        true
    }

    /// A three-phase system with no earth of its own settles evenly about earth, if coils lie between
    /// its phases and earth. Tells whether there was one.
    fn centre_on_earth(&mut self, cores: &[Core]) -> bool {
        let earth = self.find(GROUND).0;
        let coils = cores.iter().flatten().filter(|coil| coil.ends[1] == GROUND);
        let groups = coils.map(|coil| self.find(coil.ends[0]).0);
        let floating: FxHashSet<_> =
            groups.filter(|&it| it != earth && self.members[it].is_live).collect();
        let is_floating = |bus: &&[Node; 4]| {
            let group = self.find(bus[0]).0;
            floating.contains(&group) && bus[1..3].iter().all(|&node| self.find(node).0 == group)
        };
        let bus = self.buses.iter().take_while(|_| !floating.is_empty()).find(is_floating).copied();
        bus.is_some_and(|bus| self.centre(bus))
    }

    fn centre(&mut self, [a, b, c, star]: [Node; 4]) -> bool {
        let Some((ab, ac)) = self.across([a, b]).zip(self.across([a, c])) else { return false };
        if self.across([a, star]).is_none() {
            self.link([a, star], (ab + ac) / 3.0);
            self.has_centred = true;
        }
        true
    }

    /// The voltage from the first node to the second, if sources set it.
    pub fn across(&self, ends: [Node; 2]) -> Option<Complex64> {
        let [(first, first_volts), (second, second_volts)] = ends.map(|node| self.find(node));
        (first == second && self.members[first].is_live).then_some(first_volts - second_volts)
    }

    /// Whether a source sets the voltage between this node and any other.
    pub fn is_live(&self, node: Node) -> bool {
        self.members[self.find(node).0].is_live
    }
}

/// How many coils and sources would be out of step in the circuit, without one element if that is
/// given. A loop through windings of different phase shifts has some, and a radial feeder none.
pub fn count_conflicts(
    state: &CircuitState,
    without: Option<ElementId>,
) -> Result<u32, SolveError> {
    let mut extent = Extent::whole(state.circuit());
    extent.elements.retain(|&id| Some(id) != without);
    Ok(NominalVoltages::trace(state, &Wiring::new(state)?, &extent).conflicts)
}
