//! Ybus, the nodal admittance matrix, after Kron reduction, with all else that holds until a
//! switch moves.

mod switched;

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use gridloom_core::grid::SolveError;
use num_complex::Complex64;

use super::admittances::{Admittances, admittance};
use super::bus_tree::BusTree;
use super::connected_unit::ConnectedUnit;
use super::extent::Extent;
use super::fault_stamps::FaultStamps;
use super::formers::Island;
use super::injections::{Branch, PackLayout};
use super::kron::{KronReduction, Stamp, for_entries};
use super::norton::NortonSource;
use super::solution::LoadSupply;
use super::sparse::{EARTH, Reals, Slot};
use super::supply::{Supply, Tracer};
use super::switching::{FaultScope, Switching};
use super::voltage_model::DeviceModel;
use super::wiring::{GROUND, Node, Wiring};
use crate::circuit::{Circuit, ElementId, Infeed, Matrix, PerElement};
use crate::state::CircuitState;

/// What to put in a network.
#[expect(clippy::large_enum_variant, reason = "the large one is the rule")]
pub enum YbusScope {
    /// Sources and series elements.
    SeriesOnly,
    /// Everything.
    Whole(Switching),
}

/// One entry of an admittance matrix.
pub type YbusEntry = (Slot, Slot, Complex64);

pub struct ReducedYbus {
    pub scope: YbusScope,
    pub layout: Arc<PackLayout>,
    pub wiring: Arc<Wiring>,
    pub kron: KronReduction,
    /// Primitive admittances as they were when this was built.
    pub admittances: Admittances,
    /// The elements whose admittance is left out of the reduction, so that it can change. Ascending.
    pub adjustable: Vec<ElementId>,
    /// In ascending order of their elements.
    pub nortons: Vec<NortonSource>,
    /// The Norton sources' admittances and currents, each with the index of its Norton source.
    pub norton_entries: Vec<(usize, YbusEntry)>,
    pub norton_amps: Vec<(usize, Slot, Complex64)>,
    pub cut_off: Vec<bool>,
    pub islands: Vec<Island>,
    /// In place of those, the islands that dynamic units carry.
    pub unit_islands: Vec<Island>,
    /// One entry for each of the state's dynamic units.
    pub units: Vec<Option<ConnectedUnit>>,
    /// For each node, a label that those of one island share. Empty if there are no islands.
    pub parts: Vec<Node>,
    /// The loads that are cut off, each with the share of it that is.
    pub unserved: Vec<(ElementId, f64)>,
    /// Each bus's base voltage.
    pub base_volts: Arc<[Option<f64>]>,
    /// The reciprocal of a typical voltage for each real of a vector, known after the first pass.
    pub per_volt: OnceLock<Reals>,
    /// Differs from that of every other network in this process.
    pub serial: u64,
    /// If this was made from another network by moving switches: that one, and where they differ.
    pub base: Option<(Arc<Self>, Extent)>,
    /// Made when another network is first made from this one.
    tree: OnceLock<BusTree>,
    coupled: Vec<bool>,
    /// See [`Supply::has_conflicts`].
    has_conflicts: bool,
    /// The formers of all islands, ascending.
    forming: Vec<ElementId>,
    pub branches: PerElement<Range<u32>>,
    fixed_shunts: Vec<YbusEntry>,
    /// Of `adjustable`, those whose change could connect or part nodes.
    structural: Vec<ElementId>,
}

/// What follows from the present taps and capacitor steps.
pub struct Adjusted {
    /// The primitive admittances of [`ReducedYbus::adjustable`].
    pub admittances: Vec<Matrix>,
    /// What they add to the reduced matrix.
    pub entries: Vec<YbusEntry>,
    /// Every admittance whose power counts as load and not as loss.
    pub shunts: Vec<YbusEntry>,
    pub faults: FaultStamps,
}

fn is_shunt(circuit: &Circuit, id: ElementId) -> bool {
    matches!(id, ElementId::Capacitor(_) | ElementId::Reactor(_) | ElementId::Fault(_))
        && circuit.element(id).is_at_one_bus()
}

impl ReducedYbus {
    pub fn new(state: &CircuitState, scope: YbusScope) -> Result<Self, SolveError> {
        let (circuit, wiring) = (state.circuit(), Wiring::new(state)?);
        let switching = match &scope {
            YbusScope::SeriesOnly => None,
            YbusScope::Whole(switching) => Some(switching),
        };
        let (whole, tapped) = (switching.is_some(), switching.map_or(&[][..], |it| &it.tapped));
        let is_load = |id| matches!(id, ElementId::Load(_)) && !state.is_unit(id);
        let counts_as_load = |id| is_shunt(circuit, id) || is_load(id);
        let mut admittances = Admittances::new(state, whole)?;
        let faults = switching.and_then(|it| it.faults.as_ref());
        let driven = faults.filter(|it| it.is_driven);
        let extent = Extent::whole(circuit);
        let enabled = || extent.ids().filter(|&id| state.is_enabled(id));
        let devices = switching.map_or(Vec::new(), |it| device_models(state, &extent, it));
        let tracer = Tracer { state, wiring: &wiring, admittances: &admittances, extent: &extent };
        let mut supply = tracer.trace(devices, switching);
        let unit_islands = supply.islands.extract_if(.., |_| !state.units().is_empty()).collect();
        let nortons = nortons(state, &wiring, &mut supply, &mut admittances, driven)?;

        let can_change =
            |id: &ElementId| matches!(id, ElementId::Capacitor(_)) || tapped.contains(id);
        let adjustable: Vec<_> =
            enabled().filter(|id| can_change(id) && admittances.get(*id).is_some()).collect();
        let is_fixed = |id: ElementId| adjustable.binary_search(&id).is_err();
        let mut stamps = Vec::new();
        for id in enabled() {
            let Some(y) = admittances.get(id) else { continue };
            let kept = !is_fixed(id) || counts_as_load(id);
            let admittance = is_fixed(id).then_some(y);
            stamps.push(Stamp { nodes: wiring.of_element(id), admittance, kept });
        }
        let connected = supply.devices.iter().map(|(id, _)| *id);
        for id in connected.chain(nortons.iter().map(|norton| norton.id)) {
            stamps.push(Stamp { nodes: wiring.of_element(id), admittance: None, kept: true });
        }
        // A short circuit may join any nodes of any bus.
        let nodes: Vec<Node> = faults.map_or(Vec::new(), |_| (0..wiring.count()).collect());
        for bus in (0..circuit.buses.len()).filter(|_| faults.is_some()) {
            stamps.push(Stamp { nodes: &nodes[wiring.of_bus(bus)], admittance: None, kept: true });
        }
        let kron = KronReduction::new(circuit, &wiring, &supply.coupled, &stamps)?;

        let base_volts = circuit.buses.iter().map(|bus| Some(bus.base_kv? * 1e3)).collect();
        let formers = supply.islands.iter().flat_map(|island| &island.formers);
        let mut forming: Vec<_> = formers.map(|former| former.id).collect();
        forming.sort_unstable();
        let mut ybus = Self {
            scope,
            layout: Arc::default(),
            base_volts,
            forming,
            structural: Vec::new(),
            base: None,
            tree: OnceLock::new(),
            coupled: supply.coupled,
            has_conflicts: supply.has_conflicts,
            branches: PerElement::from_fn(circuit, |_| 0..0),
            norton_entries: Vec::new(),
            norton_amps: Vec::new(),
            fixed_shunts: Vec::new(),
            unserved: Vec::new(),
            per_volt: OnceLock::new(),
            serial: next_serial(),
            cut_off: supply.cut_off,
            islands: supply.islands,
            unit_islands,
            units: Vec::new(),
            parts: supply.parts,
            wiring: Arc::new(wiring),
            kron,
            admittances,
            adjustable,
            nortons,
        };
        ybus.list_nortons();
        ybus.list_structural(circuit);
        ybus.units = ConnectedUnit::list(state, &ybus.nortons, &ybus.wiring, &ybus.kron);
        for id in enabled().filter(|&id| counts_as_load(id)) {
            if let (Some(y), None) = (ybus.admittances.get(id), ybus.adjustable_index(id)) {
                let entries = ybus.entries(id, y);
                ybus.fixed_shunts.extend(entries);
            }
        }
        let branches = ybus.connect(state, &supply.devices)?;
        Ok(Self { layout: Arc::new(PackLayout::new(&branches)), ..ybus })
    }

    /// Takes the network of a switching out of the `earlier` ones, or else makes it from one of
    /// them, or else builds it.
    pub fn find(
        earlier: &mut Vec<Arc<Self>>,
        state: &CircuitState,
        switching: Switching,
    ) -> Result<Arc<Self>, SolveError> {
        let fits = |ybus: &Arc<Self>| {
            ybus.switching().is_some_and(|own| own.matches(&switching, |id| ybus.can_adjust(id)))
        };
        if let Some(found) = earlier.iter().position(fits) {
            return Ok(earlier.remove(found));
        }
        match Self::switched_from(earlier, state, &switching)? {
            Some(ybus) => Ok(ybus),
            None => Self::new(state, YbusScope::Whole(switching)).map(Arc::new),
        }
    }

    fn switching(&self) -> Option<&Switching> {
        match &self.scope {
            YbusScope::SeriesOnly => None,
            YbusScope::Whole(switching) => Some(switching),
        }
    }

    /// The switching of a whole network, with short circuits.
    pub fn switching_with(&self, faults: FaultScope) -> Switching {
        let YbusScope::Whole(healthy) = &self.scope else { unreachable!("it has its devices") };
        let mut switching = healthy.clone();
        switching.faults = Some(faults);
        switching
    }

    /// A kept element's admittance by slot, without what is on earth or dead.
    fn entries(&self, id: ElementId, y: &Matrix) -> Vec<YbusEntry> {
        let mut entries = Vec::new();
        for_entries(self.wiring.of_element(id), y, |row, column, y| {
            entries.push((self.kron.slot(row), self.kron.slot(column), y));
        });
        entries.retain(|entry| entry.0 != EARTH && entry.1 != EARTH);
        entries
    }

    fn list_structural(&mut self, circuit: &Circuit) {
        let structural = self.adjustable.iter().copied().filter(|&id| {
            let dead = |&node: &Node| node != GROUND && !self.coupled[node];
            let nodes = self.wiring.of_element(id);
            let partly_dead = nodes.iter().any(dead) && nodes.iter().any(|&n| self.coupled[n]);
            matches!(id, ElementId::Capacitor(_)) && (partly_dead || !is_shunt(circuit, id))
        });
        self.structural = structural.collect();
    }

    fn list_nortons(&mut self) {
        for (index, norton) in self.nortons.iter().enumerate() {
            let entries = self.admittances.get(norton.id).map(|y| self.entries(norton.id, y));
            self.norton_entries.extend(entries.into_iter().flatten().map(|entry| (index, entry)));
            let slots = self.wiring.of_element(norton.id).iter().map(|&n| self.kron.slot(n));
            let amps = slots.zip(&norton.amps).filter(|&(slot, _)| slot != EARTH);
            self.norton_amps.extend(amps.map(|(slot, &amps)| (index, slot, amps)));
        }
    }

    /// Gives the branches of the devices, and lists the loads that are cut off.
    fn connect(
        &mut self,
        state: &CircuitState,
        devices: &[(ElementId, DeviceModel)],
    ) -> Result<Vec<Branch>, SolveError> {
        let (circuit, mut branches) = (state.circuit(), Vec::new());
        for (id, device) in devices {
            if !(device.volts > 0.0 && device.volts.is_finite()) {
                return Err(circuit.unusable(*id, "needs a voltage above zero"));
            }
            let start = branches.len() as u32;
            self.add_branches(state, *id, device, &mut branches);
            self.branches[*id] = start..branches.len() as u32;
            self.note_unserved(state, *id);
        }
        Ok(branches)
    }

    fn note_unserved(&mut self, state: &CircuitState, id: ElementId) {
        let ElementId::Load(index) = id else { return };
        let bus = state.circuit().element(id).terminals[0].bus;
        let energised = |number| !self.cut_off[self.wiring.find(bus, number)];
        let cut = LoadSupply::judge(state, index, energised, |_| true).cut_off;
        self.unserved.extend((cut > 0.0).then_some((id, cut)));
    }

    /// Makes a branch of each part of each phase that has both its ends in the network.
    fn add_branches(
        &self,
        state: &CircuitState,
        id: ElementId,
        device: &DeviceModel,
        branches: &mut Vec<Branch>,
    ) {
        if self.lacks_dc_partner(state, id) {
            return;
        }
        let (element, nodes) = (state.circuit().element(id), self.wiring.of_element(id));
        let share = 1.0 / element.phases as f64;
        let phases = (0..element.phases).map(|phase| device.connection.ends(element, phase));
        let closed = phases.filter(|ends| !ends.iter().any(|&k| state.is_open(id, 0, k)));
        let slot = |k: usize| self.kron.slot(nodes[k]);
        let live = closed.filter(|ends| {
            let present = |&k: &usize| nodes[k] == GROUND || slot(k) != EARTH;
            ends.iter().all(present) && slot(ends[0]) != slot(ends[1])
        });
        for mut part in device.parts.iter().copied() {
            part.model.balanced &= live.clone().count() == 3;
            branches.extend(live.clone().map(|conductors| Branch {
                ends: conductors.map(slot),
                conductors,
                volts: device.volts,
                part,
                share,
            }));
        }
    }

    /// Whether a device is a converter of a DC line whose other converter has no supply.
    fn lacks_dc_partner(&self, state: &CircuitState, id: ElementId) -> bool {
        let ElementId::Generator(index) = id else { return false };
        state.circuit().generators[index].dc_partner.map(ElementId::Generator).is_some_and(
            |partner| {
                let is_dark = self.wiring.phases(partner).iter().any(|&node| self.cut_off[node]);
                !state.is_enabled(partner) || state.has_open(partner) || is_dark
            },
        )
    }

    /// A device's branches among the injections.
    pub fn branches(&self, id: ElementId) -> Range<usize> {
        self.branches[id].start as usize..self.branches[id].end as usize
    }

    /// The index of an element's Norton source, if it is one.
    pub fn norton_of(&self, id: ElementId) -> Option<usize> {
        self.nortons.binary_search_by_key(&id, |norton| norton.id).ok()
    }

    /// Whether a device is carrying an island.
    pub fn is_forming(&self, id: ElementId) -> bool {
        self.forming.binary_search(&id).is_ok()
    }

    pub fn adjustable_index(&self, id: ElementId) -> Option<usize> {
        self.adjustable.binary_search(&id).ok()
    }

    /// Whether a change of this element's admittance leaves the reduction as it is.
    pub fn can_adjust(&self, id: ElementId) -> bool {
        self.adjustable_index(id).is_some() && !self.structural.contains(&id)
    }

    /// `None` for a healthy network.
    pub fn fault_scope(&self) -> Option<&FaultScope> {
        self.switching()?.faults.as_ref()
    }

    /// Reads the present taps, capacitor steps and short circuits.
    pub fn adjust(&self, state: &CircuitState) -> Result<Adjusted, SolveError> {
        let (mut admittances, mut entries) = (Vec::new(), Vec::new());
        let mut shunts = self.fixed_shunts.clone();
        for &id in &self.adjustable {
            let y = admittance(state, id, true)?.unwrap_or_default();
            let own = self.entries(id, &y);
            if is_shunt(state.circuit(), id) {
                shunts.extend_from_slice(&own);
            }
            entries.extend(own);
            admittances.push(y);
        }
        let mut faults = FaultStamps::default();
        if self.fault_scope().is_some() {
            faults = FaultStamps::new(state, &self.wiring)?;
            let slot = |node| self.kron.slot(node);
            entries.extend(faults.entries.iter().map(|&(a, b, y)| (slot(a), slot(b), y)));
        }
        Ok(Adjusted { admittances, entries, shunts, faults })
    }

    pub fn node_in(&self, slot: Slot) -> Node {
        (0..self.wiring.count()).find(|&node| self.kron.slot(node) == slot).unwrap_or(GROUND)
    }

    pub fn node_name(&self, circuit: &Circuit, node: Node) -> String {
        let (bus, number) = self.wiring.place(node);
        format!("{}.{number}", circuit.buses.get(bus).map_or("", |bus| &bus.name))
    }
}

fn next_serial() -> u64 {
    static BUILT: AtomicU64 = AtomicU64::new(0);
    BUILT.fetch_add(1, Ordering::Relaxed)
}

/// Those of the devices that are enabled.
fn device_models(
    state: &CircuitState,
    extent: &Extent,
    switching: &Switching,
) -> Vec<(ElementId, DeviceModel)> {
    let is_driven = switching.faults.as_ref().is_some_and(|it| it.is_driven);
    let model = if is_driven { DeviceModel::during_fault } else { DeviceModel::new };
    let devices = extent.ids().filter(|&id| id.is_device() && state.is_enabled(id));
    let mut models = Vec::with_capacity(devices.clone().count());
    models.extend(devices.filter_map(|id| Some((id, model(state.circuit(), id)?))));
    models
}

/// The sources, and the grid-forming units that hold the voltage of each island.
fn nortons(
    state: &CircuitState,
    wiring: &Wiring,
    supply: &mut Supply,
    admittances: &mut Admittances,
    driven: Option<&FaultScope>,
) -> Result<Vec<NortonSource>, SolveError> {
    let (circuit, mut nortons) = (state.circuit(), Vec::new());
    for index in 0..circuit.sources.len() {
        let y = admittances.get(ElementId::Source(index));
        nortons.extend(y.map(|y| NortonSource::source(circuit, wiring, index, y)));
    }
    let enabled = (0..circuit.current_sources.len())
        .filter(|&i| state.is_enabled(ElementId::CurrentSource(i)));
    nortons.extend(enabled.map(|index| NortonSource::current_source(state, index)));
    for unit in state.units().iter().filter(|unit| !unit.is_tripped) {
        let is_there = supply.devices.binary_search_by_key(&unit.id, |(id, _)| *id).is_ok();
        let is_fed =
            wiring.phases(unit.id).iter().any(|&node| node != GROUND && !supply.cut_off[node]);
        if is_there && is_fed && !state.has_open(unit.id) {
            let (norton, y) = NortonSource::unit(circuit, unit);
            nortons.push(norton);
            admittances.set(unit.id, Some(y));
        }
    }
    for island in &supply.islands {
        for (rank, former) in island.formers.iter().enumerate() {
            if island.droops || rank == 0 {
                let (norton, y) = NortonSource::former(circuit, former, island.droops);
                nortons.push(norton);
                admittances.set(former.id, Some(y));
            } else if let Ok(at) = supply.devices.binary_search_by_key(&former.id, |(id, _)| *id) {
                supply.devices[at].1.ignore_voltage();
            }
        }
    }
    if let Some(scope) = driven {
        // The neighbours of a source do not include a fault at its bus.
        nortons.iter_mut().for_each(|norton| norton.neighbours = None);
        for (id, amps) in &scope.norton_amps {
            let Some(Infeed::Subtransient(y)) = circuit.infeed(*id) else { continue };
            let is_source = !id.is_device() && admittances.get(*id).is_some();
            let runs = supply.devices.binary_search_by_key(id, |it| it.0).is_ok();
            if is_source || (runs && admittances.get(*id).is_none()) {
                nortons.retain(|it| it.id != *id);
                let (norton, y) = NortonSource::subtransient(state, *id, y, amps)?;
                nortons.push(norton);
                admittances.set(*id, Some(y));
            }
        }
        // A machine that was not running before the fault cannot synchronise during it.
        let is_machine = |id| matches!(circuit.infeed(id), Some(Infeed::Subtransient(_)));
        supply.devices.retain(|(id, _)| !is_machine(*id));
    }
    supply.devices.retain(|(id, _)| admittances.get(*id).is_none());
    nortons.sort_by_key(|norton| norton.id);
    Ok(nortons)
}
