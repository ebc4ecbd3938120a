//! Voltages, currents and powers of a solved flow.

use gridloom_core::prefetch::Depth;
use num_complex::Complex64;

use super::Solver;
use super::extent::Extent;
use super::fault_on::is_driven;
use super::formers::Island;
use super::norton::NortonSource;
use super::phasors::phasor;
use super::solution::{FaultCurrent, Solution, UnitStatus, Unserved};
use super::wiring::{GROUND, Node};
use super::ybus::YbusEntry;
use crate::circuit::{ElementId, FaultPath, Matrix, TerminalId};
use crate::state::CircuitState;

/// Losses are a small difference of the short-circuit powers of the sources. With no load,
/// rounding can leave that so far below zero.
const ROUNDING_W: f64 = 1.0;

impl Solver {
    #[inline]
    fn node_voltage(&self, node: Node) -> Complex64 {
        self.ybus.kron.voltage(node, &self.voltages)
    }

    fn terminal_nodes(&self, at: TerminalId) -> &[Node] {
        let wiring = &self.ybus.wiring;
        &wiring.of_element(at.element)[wiring.rows(at.element, at.terminal)]
    }

    /// The voltage to earth of one conductor of a terminal.
    pub fn conductor_voltage(&self, at: TerminalId, conductor: usize) -> Complex64 {
        self.node_voltage(self.terminal_nodes(at).get(conductor).copied().unwrap_or(GROUND))
    }

    /// Whether any phase of an element's first terminal has a supply.
    pub fn is_supplied(&self, id: ElementId) -> bool {
        self.ybus.wiring.phases(id).iter().any(|&node| node != GROUND && !self.ybus.cut_off[node])
    }

    /// Whether a device is in the network and has not tripped.
    pub fn is_connected(&self, id: ElementId) -> bool {
        !self.ybus.branches(id).is_empty()
            || self.ybus.units.iter().flatten().any(|it| it.unit.id == id)
    }

    fn admittance(&self, id: ElementId) -> Option<&Matrix> {
        if let Some((_, faulted)) = self.adjusted.faults.lines.iter().find(|it| it.0 == id) {
            return Some(faulted);
        }
        match self.ybus.adjustable_index(id) {
            Some(index) => Some(&self.adjusted.admittances[index]),
            None => self.ybus.admittances.get(id),
        }
    }

    #[inline]
    pub(super) fn passive_current(&self, y: &Matrix, nodes: &[Node], row: usize) -> Complex64 {
        let row = &y.values()[row * nodes.len()..][..nodes.len()];
        let mut amps = Complex64::ZERO;
        for (column, &node) in nodes.iter().enumerate() {
            if node != GROUND && row[column] != Complex64::ZERO {
                amps += row[column] * self.node_voltage(node);
            }
        }
        amps
    }

    /// The current into an element by one row of its primitive admittance.
    fn row_current(&self, id: ElementId, row: usize) -> Complex64 {
        let (nodes, norton) = (self.ybus.wiring.of_element(id), self.ybus.norton_of(id));
        if let Some(neighbours) =
            norton.and_then(|norton| self.ybus.nortons[norton].neighbours.as_ref())
        {
            let conductors = nodes.len() / 2;
            let here = neighbours.iter().filter(|(conductor, ..)| *conductor == row % conductors);
            let out: Complex64 = here.map(|&(_, other, row)| self.row_current(other, row)).sum();
            return if row < conductors { -out } else { out };
        }
        let mut amps =
            self.admittance(id).map_or(Complex64::ZERO, |y| self.passive_current(y, nodes, row));
        if let Some(norton) = norton {
            amps -= self.ybus.nortons[norton].amps[row] * self.levels[norton];
            amps += self.limiter_current(id, row);
        }
        for branch in self.ybus.branches(id) {
            let [from, to] = self.injections.position(branch).conductors;
            if row == from || row == to {
                let through = self.injections.current(branch, &self.voltages);
                amps += if row == from { through } else { -through };
            }
        }
        amps
    }

    fn absorbed(&self, &(row, column, y): &YbusEntry) -> Complex64 {
        phasor(&self.voltages, row) * (y * phasor(&self.voltages, column)).conj()
    }

    /// What the Norton sources that are `wanted` give, in VA.
    fn fed(&self, wanted: impl Fn(ElementId) -> bool) -> Complex64 {
        let ybus = &*self.ybus;
        let mut va = Complex64::ZERO;
        let by_itself = |norton: &NortonSource| norton.neighbours.is_none() && wanted(norton.id);
        for norton in ybus.nortons.iter().filter(|it| it.neighbours.is_some() && wanted(it.id)) {
            va -= self.power(TerminalId { element: norton.id, terminal: 0 }) * 1e3;
        }
        for &(norton, slot, amps) in &ybus.norton_amps {
            if by_itself(&ybus.nortons[norton]) {
                va += phasor(&self.voltages, slot) * amps.conj() * self.levels[norton].conj();
            }
        }
        for (norton, entry) in &ybus.norton_entries {
            if by_itself(&ybus.nortons[*norton]) {
                va -= self.absorbed(entry);
            }
        }
        va
    }
}

impl Solution for Solver {
    fn voltage(&self, bus: usize, node: u16) -> Complex64 {
        self.node_voltage(self.ybus.wiring.find(bus, node))
    }

    fn energised(&self, bus: usize, node: u16) -> bool {
        let node = self.ybus.wiring.find(bus, node);
        node != GROUND && !self.ybus.cut_off[node]
    }

    fn current(&self, at: TerminalId, conductor: usize) -> Complex64 {
        let row = self.ybus.wiring.rows(at.element, at.terminal).nth(conductor);
        row.map_or(Complex64::ZERO, |row| self.row_current(at.element, row))
    }

    fn power(&self, at: TerminalId) -> Complex64 {
        let branches = self.ybus.branches(at.element);
        if !branches.is_empty() && at.terminal == 0 {
            let va = branches.map(|branch| self.injections.power(branch, &self.voltages));
            return va.sum::<Complex64>() * 1e-3;
        }
        let rows = self.ybus.wiring.rows(at.element, at.terminal).zip(self.terminal_nodes(at));
        let live = rows.filter(|&(_, &node)| node != GROUND);
        let va = live
            .map(|(row, &node)| self.node_voltage(node) * self.row_current(at.element, row).conj());
        va.sum::<Complex64>() * 1e-3
    }

    fn losses(&self) -> Complex64 {
        let shunts: Complex64 = self.adjusted.shunts.iter().map(|entry| self.absorbed(entry)).sum();
        let va = self.fed(|_| true) - self.drawn - shunts - self.limiter_power();
        let is_rounding = (-ROUNDING_W..0.0).contains(&va.re);
        Complex64::new(if is_rounding { 0.0 } else { va.re }, va.im) * 1e-3
    }

    fn source_power(&self) -> Complex64 {
        self.fed(|id| matches!(id, ElementId::Source(_) | ElementId::CurrentSource(_))) * 1e-3
    }

    fn status(&self, unit: ElementId) -> UnitStatus {
        let is_inside = |island: &Island| island.devices.iter().any(|&(id, _)| id == unit);
        let is_running = self.is_connected(unit) || self.ybus.norton_of(unit).is_some();
        match is_running && !self.ceased.contains(&unit) {
            _ if self.is_forming(unit) => UnitStatus::Islanded,
            true if self.ybus.islands.iter().any(is_inside) => UnitStatus::Islanded,
            true => UnitStatus::Free,
            false => UnitStatus::Disconnected,
        }
    }

    fn islanded_buses(&self, state: &CircuitState) -> Vec<usize> {
        let ybus = &self.ybus;
        if ybus.parts.is_empty() {
            return Vec::new();
        }
        let is_islanded = |bus, node| {
            let part = ybus.parts[ybus.wiring.find(bus, node)];
            let mut islands = ybus.islands.iter().chain(&ybus.unit_islands);
            self.energised(bus, node) && islands.any(|island| island.part == part)
        };
        let buses = 0..state.circuit().buses.len();
        buses.filter(|&bus| state.nodes(bus).iter().any(|&node| is_islanded(bus, node))).collect()
    }

    fn fault_current(&self, state: &CircuitState, number: usize) -> FaultCurrent {
        let Some(path) = state.short_circuits().get(&number) else {
            return FaultCurrent::default();
        };
        let amps = if let FaultPath::Element(index) = *path {
            let at = ElementId::Fault(index).first_terminal();
            (0..self.terminal_nodes(at).len()).map(|k| self.current(at, k)).collect()
        } else {
            let own = self.adjusted.faults.currents.iter().filter(|it| it.0 == number);
            let sum = |weights: &Vec<(Node, Complex64)>| {
                weights.iter().map(|&(node, y)| y * self.node_voltage(node)).sum::<Complex64>()
            };
            own.flat_map(|it| &it.1).map(sum).collect()
        };
        FaultCurrent { amps, is_driven: is_driven(state, &self.ybus, path) }
    }

    fn unserved(&self) -> Unserved {
        self.unserved
    }

    fn phasors(&self) -> &[f64] {
        &self.voltages
    }

    fn terms(&self, bus: usize, node: u16) -> &[(u32, Complex64)] {
        self.ybus.kron.terms(self.ybus.wiring.find(bus, node))
    }

    fn layout(&self) -> u64 {
        self.ybus.serial
    }

    fn differences(&self) -> Option<(u64, &Extent)> {
        self.ybus.base.as_ref().map(|(base, differences)| (base.serial, differences))
    }

    fn base(&self) -> Option<Box<dyn Solution>> {
        let (base, _) = self.ybus.base.as_ref()?;
        Some(Box::new(Self { ybus: base.clone(), ..self.clone() }))
    }

    fn fixed_admittance(&self, id: ElementId) -> Option<&Matrix> {
        self.ybus.admittances.get(id).filter(|_| self.ybus.adjustable_index(id).is_none())
    }

    fn prefetch_voltage(&self, bus: usize, depth: Depth) {
        self.prefetch_bus(bus, depth);
    }

    fn prefetch_power(&self, device: ElementId, depth: Depth) {
        self.prefetch_device(device, depth);
    }
}
