//! Which nodes have a supply, and from where.
//!
//! A node is *coupled* if any admittance ties it to a supply, and is then solved for. It is *cut
//! off* if it is not coupled, or if open conductors part it from every supply. An open phase has a
//! voltage from the live ones beside it, or through a delta winding, but serves nobody.

use petgraph::unionfind::UnionFind;

use super::admittances::Admittances;
use super::extent::Extent;
use super::formers::{Island, Islanding};
use super::inputs::Candidate;
use super::nominal::NominalVoltages;
use super::switching::Switching;
use super::voltage_model::DeviceModel;
use super::wiring::{GROUND, Node, Wiring};
use crate::circuit::{Circuit, Connection, ElementId, Transformer};
use crate::state::CircuitState;

pub struct Supply {
    pub coupled: Vec<bool>,
    pub cut_off: Vec<bool>,
    pub islands: Vec<Island>,
    /// For each node, a label that those of one island share. Empty if there are no islands.
    pub parts: Vec<Node>,
    /// The devices that are connected: every load, and what generation has not tripped.
    pub devices: Vec<(ElementId, DeviceModel)>,
    /// Whether the nominal voltages were traced and some were out of step. They then depend on
    /// the order of tracing.
    pub has_conflicts: bool,
}

#[derive(Clone)]
struct Links(UnionFind<Node>);

impl Links {
    fn join(&mut self, nodes: impl IntoIterator<Item = Node>) {
        let mut nodes = nodes.into_iter().filter(|&node| node != GROUND);
        if let Some(first) = nodes.next() {
            for node in nodes {
                self.0.union(first, node);
            }
        }
    }
}

/// The elements within an extent, as they stand. Nodes beyond it have no supply.
#[derive(Clone, Copy)]
pub struct Tracer<'a> {
    pub state: &'a CircuitState,
    pub wiring: &'a Wiring,
    pub admittances: &'a Admittances,
    pub extent: &'a Extent,
}

impl Tracer<'_> {
    /// The nodes of the sources' phases: those that are closed, and all.
    fn seeds(self) -> [Vec<Node>; 2] {
        let (mut closed, mut all) = (Vec::new(), Vec::new());
        let is_source =
            |id: &ElementId| matches!(id, ElementId::Source(_) | ElementId::CurrentSource(_));
        for id in self.extent.ids().take_while(is_source) {
            for (phase, &node) in self.wiring.phases(id).iter().enumerate() {
                all.push(node);
                closed.extend((!self.state.is_open(id, 0, phase)).then_some(node));
            }
        }
        [closed, all]
    }

    /// The ties that admittances make.
    fn coupling(self) -> Links {
        let mut coupling = Links(UnionFind::new(self.wiring.count()));
        for id in self.extent.ids() {
            let Some(y) = self.admittances.get(id) else { continue };
            let nodes = self.wiring.of_element(id);
            for row in 0..nodes.len() {
                let tied = (0..row).filter(|&column| y[(row, column)].l1_norm() > 0.0);
                tied.for_each(|column| coupling.join([nodes[row], nodes[column]]));
            }
        }
        coupling
    }

    /// Whether each node is linked to any of the seeds.
    fn reach(self, links: &mut Links, seeds: &[Node]) -> Vec<bool> {
        let [mut seeded, mut reached] = [(); 2].map(|()| vec![false; self.wiring.count()]);
        for &seed in seeds.iter().filter(|&&seed| seed != GROUND) {
            seeded[links.0.find_mut(seed)] = true;
        }
        let nodes = self.extent.nodes(self.wiring);
        nodes.for_each(|node| reached[node] = seeded[links.0.find_mut(node)]);
        reached
    }

    /// Whether these nodes pass every test of supply and have a known voltage to earth. More
    /// elements then add nothing to them, so those on one side cannot affect those on another.
    pub fn is_firm(self, mut nodes: impl Iterator<Item = Node>) -> bool {
        let ([seeds, _], Self { state, wiring, extent, .. }) = (self.seeds(), self);
        let coupled = self.reach(&mut self.coupling(), &seeds);
        let fed = self.reach(&mut conduction(state, wiring, extent, true), &seeds);
        let nominal = NominalVoltages::trace(state, wiring, extent);
        !nominal.has_centred
            && nodes.all(|it| coupled[it] && fed[it] && nominal.across([it, GROUND]).is_some())
    }

    pub fn trace(
        self,
        mut devices: Vec<(ElementId, DeviceModel)>,
        switching: Option<&Switching>,
    ) -> Supply {
        let Self { state, wiring, extent, .. } = self;
        let circuit = state.circuit();
        let mut candidates = switching.map_or(Vec::new(), |it| it.formers.clone());
        candidates.retain(|it| extent.elements.binary_search(&it.id).is_ok());
        let [mut seeds, all_seeds] = self.seeds();
        let mut coupling = self.coupling();
        let faults = switching.and_then(|it| it.faults.as_ref());
        faults.iter().flat_map(|it| &it.ties).for_each(|&nodes| coupling.join(nodes));
        let is_load = |id: ElementId| matches!(id, ElementId::Load(_));
        let couple = |coupling: &mut Links, id: ElementId| {
            let nodes = wiring.of_element(id).iter().enumerate();
            let star = nodes.clone().nth(circuit.element(id).phases).map(|(_, &node)| node);
            // Phases that meet only in earth are not tied to each other.
            if star != Some(GROUND) {
                coupling
                    .join(nodes.filter(|&(k, _)| !state.is_open(id, 0, k)).map(|(_, &node)| node));
            }
        };
        devices
            .iter()
            .filter(|(id, _)| is_load(*id))
            .for_each(|(id, _)| couple(&mut coupling, *id));

        let mut paths = conduction(state, wiring, extent, true);
        let is_switched = extent.ids().any(|id| state.is_out(id));
        let fed_if_closed = if is_switched {
            self.reach(&mut conduction(state, wiring, extent, false), &all_seeds)
        } else {
            vec![false; wiring.count()]
        };
        let mut nominal =
            (switching.is_some() && (is_switched || !candidates.is_empty())).then(|| {
                let present = NominalVoltages::trace(state, wiring, extent);
                (present.with_all_closed(state, wiring, extent), present)
            });
        // Each test applies only to the nodes that pass it with every switch closed. That leaves to
        // the others what it cannot follow, such as a bank with a floating star point.
        type Both = Option<(NominalVoltages, NominalVoltages)>;
        let find_cut_off = |coupled: &[bool], fed: &[bool], nominal: &Both| -> Vec<bool> {
            let lacks_phase = |node| {
                nominal
                    .as_ref()
                    .is_some_and(|(normal, now)| !now.is_live(node) && normal.is_live(node))
            };
            let cut = |node: Node| {
                !coupled[node] || (fed_if_closed[node] && !fed[node]) || lacks_phase(node)
            };
            let mut cut_off = vec![false; wiring.count()];
            extent.nodes(wiring).for_each(|node| cut_off[node] = cut(node));
            cut_off
        };
        let has_conflicts = nominal.as_ref().is_some_and(|(_, now)| now.conflicts > 0);
        let mut coupled = self.reach(&mut coupling, &seeds);
        let off_grid = find_cut_off(&coupled, &self.reach(&mut paths, &seeds), &nominal);

        let is_islanded = |candidate: &&Candidate| {
            let open = state.has_open(candidate.id);
            !open && phase_nodes(circuit, wiring, candidate.id).all(|node| off_grid[node])
        };
        let islanded: Vec<Candidate> = candidates.iter().filter(is_islanded).copied().collect();
        let (mut islanding, mut cut_off) = (None, off_grid.clone());
        if let Some((normal, present)) = nominal.as_mut().filter(|_| !islanded.is_empty()) {
            let chosen = Islanding::new(circuit, wiring, &devices, islanded, normal, present);
            for id in chosen.formers() {
                paths.join(phase_nodes(circuit, wiring, id));
                seeds.extend(phase_nodes(circuit, wiring, id));
                couple(&mut coupling, id);
            }
            coupled = self.reach(&mut coupling, &seeds);
            cut_off = find_cut_off(&coupled, &self.reach(&mut paths, &seeds), &nominal);
            islanding = Some(chosen);
        }

        let needs_every_phase = switching.is_some_and(|it| it.trips_on_open_phase);
        devices.retain(|&(id, _)| {
            let mut lost = phase_nodes(circuit, wiring, id).map(|node| cut_off[node]);
            match needs_every_phase {
                _ if is_load(id) => true,
                true => !state.has_open(id) && !lost.any(|lost| lost),
                false => !lost.all(|lost| lost),
            }
        });
        let generation = || devices.iter().map(|&(id, _)| id).filter(|&id| !is_load(id));
        if generation().next().is_some() {
            generation().for_each(|id| couple(&mut coupling, id));
            coupled = self.reach(&mut coupling, &seeds);
            cut_off = find_cut_off(&coupled, &self.reach(&mut paths, &seeds), &nominal);
        }

        let (mut islands, mut parts) = (Vec::new(), Vec::new());
        if let Some((islanding, (_, present))) = islanding.zip(nominal) {
            // What generation gives to one phase, it gives to its others too.
            for id in generation() {
                paths.join(phase_nodes(circuit, wiring, id).filter(|&node| off_grid[node]));
            }
            parts = paths.0.into_labeling();
            let carried =
                |id| phase_nodes(circuit, wiring, id).find(|&n| off_grid[n] && !cut_off[n]);
            islands = islanding.into_islands(circuit, wiring, &devices, &present, |id| {
                carried(id).map(|node| parts[node])
            });
        }
        Supply { cut_off, coupled, islands, parts, devices, has_conflicts }
    }
}

/// The nodes on which a device needs a supply. Beyond 3, a node at the far end is a neutral.
fn phase_nodes<'a>(
    circuit: &'a Circuit,
    wiring: &'a Wiring,
    id: ElementId,
) -> impl Iterator<Item = Node> + 'a {
    let element = circuit.element(id);
    let conductors = wiring.of_element(id).iter().zip(&element.terminals[0].nodes).enumerate();
    let phases = conductors.filter(|&(k, (_, &number))| k < element.phases || number <= 3);
    phases.map(|(_, (&node, _))| node).filter(|&node| node != GROUND)
}

/// The paths by which power travels: along a conductor, and across a transformer's core.
fn conduction(state: &CircuitState, wiring: &Wiring, extent: &Extent, heed_open: bool) -> Links {
    let circuit = state.circuit();
    let mut links = Links(UnionFind::new(wiring.count()));
    for id in extent.ids().filter(|&id| state.is_enabled(id)) {
        let (element, nodes) = (circuit.element(id), wiring.of_element(id));
        let is_open = |terminal, conductor| heed_open && state.is_open(id, terminal, conductor);
        let node = |terminal: usize, conductor: usize| {
            if is_open(terminal, conductor) {
                GROUND
            } else {
                nodes[terminal * element.conductors() + conductor]
            }
        };
        match id {
            ElementId::Transformer(i) => {
                for phase in 0..element.phases {
                    let live = live_ends(&circuit.transformers[i], phase, is_open);
                    links.join(live.map(|(winding, conductor)| node(winding, conductor)));
                }
            }
            ElementId::Line(_) | ElementId::Capacitor(_) | ElementId::Reactor(_)
                if element.terminals.len() == 2 =>
            {
                (0..element.conductors()).for_each(|k| links.join([node(0, k), node(1, k)]));
            }
            _ => {}
        }
    }
    links
}

/// The winding and conductor of each end of one phase's closed coils, neutrals left out.
fn live_ends(
    transformer: &Transformer,
    phase: usize,
    is_open: impl Fn(usize, usize) -> bool,
) -> impl Iterator<Item = (usize, usize)> {
    let element = &transformer.element;
    transformer.windings.iter().enumerate().flat_map(move |(index, winding)| {
        let terminal = &element.terminals[index];
        let (start, end) = transformer.coil_ends(index, phase);
        let open = is_open(index, start) || is_open(index, end);
        let is_neutral = |conductor: usize| match element.phases {
            // A single coil may lie between phases, so only its nodes' numbers tell.
            1 => terminal.nodes[conductor] > 3 && (conductor == end) != (index == 2),
            _ => conductor == end && winding.connection == Connection::Wye,
        };
        let ends = [start, end].map(|k| (!open && !is_neutral(k)).then_some((index, k)));
        ends.into_iter().flatten()
    })
}
