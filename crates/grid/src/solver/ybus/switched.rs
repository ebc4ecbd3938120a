//! A network that is made from a base network by moving switches. It keeps the base's order of
//! elimination and its slots, and only what lies at and behind the switches is worked out again.
//!
//! It is always made from the base itself, so no rounding gathers over a series of switchings.

use std::sync::{Arc, OnceLock};

use gridloom_core::grid::SolveError;

use super::{ReducedYbus, YbusScope, device_models, next_serial};
use crate::circuit::{Circuit, ElementId};
use crate::solver::admittances::{Admittances, admittance};
use crate::solver::bus_tree::BusTree;
use crate::solver::extent::Extent;
use crate::solver::kron::{KronReduction, Stamp};
use crate::solver::sparse::EARTH;
use crate::solver::supply::{Supply, Tracer};
use crate::solver::switching::Switching;
use crate::solver::wiring::Node;
use crate::state::CircuitState;

impl ReducedYbus {
    /// The network of a switching, from the base of an `earlier` one. `None` if it must be built.
    pub(super) fn switched_from(
        earlier: &[Arc<Self>],
        state: &CircuitState,
        switching: &Switching,
    ) -> Result<Option<Arc<Self>>, SolveError> {
        let bases = earlier.iter().rev().map(|it| it.base.as_ref().map_or(it, |base| &base.0));
        let usable = bases.filter_map(|base| {
            let switched = base.switches_to_move(state.circuit(), switching)?;
            Some((base.switching()?.open_terminals(), base, switched))
        });
        // What is dead in a base has no slots, so the one with most closed is the most likely to do.
        let Some((_, base, switched)) = usable.min_by_key(|it| it.0) else { return Ok(None) };
        if switched.is_empty() {
            return Ok(Some(base.clone()));
        }
        let mut admittances = base.admittances.clone();
        for &id in switched.iter().chain(&base.adjustable) {
            admittances.set(id, admittance(state, id, true)?);
        }
        Ok(base.with_switched(state, switching, &switched, admittances).map(Arc::new))
    }

    /// The branches in which a switching differs from this one's, unless it differs in more.
    fn switches_to_move(&self, circuit: &Circuit, switching: &Switching) -> Option<Vec<ElementId>> {
        let own = self.switching()?;
        let has_units = !self.units.is_empty() || self.nortons.iter().any(|it| it.id.is_device());
        let has_ties = self.fault_scope().is_some_and(|scope| !scope.ties.is_empty());
        let has_dc_lines = circuit.generators.iter().any(|it| it.dc_partner.is_some());
        let is_plain = !(has_units || has_ties || has_dc_lines);
        if !(is_plain && own.matches_but_for_switches(switching, |id| self.can_adjust(id))) {
            return None;
        }
        let is_fixed_branch = |&id: &ElementId| {
            matches!(id, ElementId::Line(_) | ElementId::Transformer(_) | ElementId::Reactor(_))
                && !circuit.element(id).is_at_one_bus()
                && self.adjustable_index(id).is_none()
        };
        Some(own.switched(switching)).filter(|switched| switched.iter().all(is_fixed_branch))
    }

    /// `None` if that needs a slot or a branch that this lacks, or units would carry an island.
    fn with_switched(
        self: &Arc<Self>,
        state: &CircuitState,
        switching: &Switching,
        switched: &[ElementId],
        admittances: Admittances,
    ) -> Option<Self> {
        let (circuit, own) = (state.circuit(), self.switching()?);
        let tree = self.tree.get_or_init(|| BusTree::new(circuit, |id| own.is_closed(id)));
        let (traced, supply) = self.trace_behind(state, switching, tree, switched, &admittances);
        if !supply.islands.is_empty() {
            return None;
        }
        let (mut coupled, mut cut_off) = (self.coupled.clone(), self.cut_off.clone());
        let (mut dead, mut buses) = (Vec::new(), Vec::new());
        for node in traced.nodes(&self.wiring) {
            if supply.coupled[node] && !coupled[node] {
                return None;
            }
            if (coupled[node], cut_off[node]) != (supply.coupled[node], supply.cut_off[node]) {
                dead.extend((coupled[node] != supply.coupled[node]).then_some(node));
                buses.push(self.wiring.place(node).0);
                (coupled[node], cut_off[node]) = (supply.coupled[node], supply.cut_off[node]);
            }
        }
        let mut ybus = Self {
            scope: YbusScope::Whole(switching.clone()),
            layout: self.layout.clone(),
            wiring: self.wiring.clone(),
            kron: self.kron.clone(),
            admittances,
            adjustable: self.adjustable.clone(),
            nortons: self.nortons.clone(),
            norton_entries: Vec::new(),
            norton_amps: Vec::new(),
            cut_off,
            islands: Vec::new(),
            unit_islands: Vec::new(),
            units: Vec::new(),
            parts: Vec::new(),
            unserved: self.unserved.clone(),
            base_volts: self.base_volts.clone(),
            per_volt: OnceLock::new(),
            serial: next_serial(),
            base: None,
            tree: OnceLock::new(),
            coupled,
            has_conflicts: supply.has_conflicts,
            forming: Vec::new(),
            branches: self.branches.clone(),
            fixed_shunts: self.fixed_shunts.clone(),
            structural: Vec::new(),
        };
        for &id in switched {
            buses.extend(ybus.reduce_around(circuit, tree, id)?);
        }
        ybus.kron.remove(&dead);
        ybus.reconnect(state, &traced, &supply)?;
        ybus.list_nortons();
        ybus.list_structural(circuit);
        buses.dedup();
        let elements = tree.elements_at(&buses).chain(switched.iter().copied()).collect();
        Some(Self { base: Some((self.clone(), Extent::new(buses, elements))), ..ybus })
    }

    /// The supply of the buses and devices behind the switches or, if these may affect what is
    /// before them, of the whole circuit. Gives first what it holds for.
    fn trace_behind(
        &self,
        state: &CircuitState,
        switching: &Switching,
        tree: &BusTree,
        switched: &[ElementId],
        admittances: &Admittances,
    ) -> (Extent, Supply) {
        let (wiring, near) = (&*self.wiring, tree.surroundings(switched));
        let trace = |extent: &Extent| {
            let devices = device_models(state, extent, switching);
            Tracer { state, wiring, admittances, extent }.trace(devices, Some(switching))
        };
        let border = near.border.iter().flat_map(|&bus| wiring.of_bus(bus));
        let feed = Tracer { state, wiring, admittances, extent: &near.feed };
        if !self.has_conflicts && feed.is_firm(border) {
            let supply = trace(&near.all);
            if !supply.has_conflicts {
                let devices = near.all.ids().filter(|id| id.is_device()).collect();
                return (Extent { buses: near.behind, elements: devices }, supply);
            }
        }
        let whole = Extent::whole(state.circuit());
        let supply = trace(&whole);
        (whole, supply)
    }

    /// Reduces again the buses between a switch and the nearest that are kept, and gives them.
    ///
    /// The admittances among those kept buses are summed anew from all that meets there. Taking
    /// out a closed switch's siemens by subtraction would leave their rounding behind.
    fn reduce_around(
        &mut self,
        circuit: &Circuit,
        tree: &BusTree,
        switch: ElementId,
    ) -> Option<Vec<usize>> {
        let wiring = &*self.wiring;
        let is_kept = |bus: usize| wiring.of_bus(bus).any(|node| self.kron.slot(node) != EARTH);
        let near = tree.flood(tree.buses_of(switch), |from, _| !is_kept(from));
        let (ends, between): (Vec<_>, Vec<_>) = near.iter().partition(|&&bus| is_kept(bus));
        let inner = tree.flood(near, |_, to| !is_kept(to));
        let elements: Vec<_> = tree.elements_at(&inner).collect();
        let buses = elements.iter().flat_map(|&id| tree.buses_of(id)).collect();
        let part = Extent::new(buses, elements);

        let nodes_of = |buses: &[usize]| -> Vec<Node> {
            buses.iter().flat_map(|&bus| wiring.of_bus(bus)).collect()
        };
        let (nodes, mut coupled) = (nodes_of(&part.buses), vec![false; wiring.count()]);
        nodes.iter().for_each(|&node| coupled[node] = self.coupled[node]);
        let fixed = part.ids().filter(|&id| self.adjustable_index(id).is_none());
        let passive = fixed.filter_map(|id| {
            let admittance = Some(self.admittances.get(id)?);
            Some(Stamp { nodes: wiring.of_element(id), admittance, kept: false })
        });
        let kept = nodes.chunks(1).filter(|node| is_kept(wiring.place(node[0]).0));
        let kept = kept.map(|nodes| Stamp { nodes, admittance: None, kept: true });
        let stamps: Vec<_> = passive.chain(kept).collect();
        let reduced = KronReduction::new(circuit, wiring, &coupled, &stamps).ok()?;
        self.kron.graft(&reduced, &nodes_of(&ends), &nodes_of(&between))?;
        Some(between)
    }

    /// Unplugs the devices that have lost their supply. `None` if any other gains or loses a phase.
    fn reconnect(&mut self, state: &CircuitState, traced: &Extent, supply: &Supply) -> Option<()> {
        self.unserved.retain(|(id, _)| traced.elements.binary_search(id).is_err());
        let (mut connected, mut branches) = (supply.devices.iter().peekable(), Vec::new());
        for id in traced.ids().filter(|id| id.is_device()) {
            branches.clear();
            if let Some((_, device)) = connected.next_if(|it| it.0 == id) {
                self.add_branches(state, id, device, &mut branches);
                self.note_unserved(state, id);
            }
            let before = self.branches(id);
            if branches.len() != before.len() {
                branches.is_empty().then_some(())?;
                Arc::make_mut(&mut self.layout).unplug(before);
                self.branches[id] = 0..0;
            }
        }
        self.unserved.sort_unstable_by_key(|it| it.0);
        Some(())
    }
}
