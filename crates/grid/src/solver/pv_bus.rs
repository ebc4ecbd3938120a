//! PV buses: generators that hold their voltage with reactive power, within their limits.
//!
//! While it holds, a generator is a very steep droop in the matrix. Each pass then lands its
//! voltage almost on target, and what the droop gave is added to its reactive power for the next.
//! Generators with no impedance between them are one PV bus, with one droop.

use std::ops::Range;

use num_complex::Complex64;
use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashMap;

use super::distributed_slack::SlackSharing;
use super::injections::Injections;
use super::inputs::Inputs;
use super::phasors::{add_phasor, magnitude};
use super::sparse::{Pattern, Slot};
use super::ybus::ReducedYbus;
use crate::circuit::{ElementId, GeneratorModel};
use crate::state::CircuitState;

/// The droop is this many times as stiff as the network at the generator's bus, so a pass leaves
/// at most a hundredth of the voltage's error.
const STIFFNESS: f64 = 100.0;

/// A PV bus that asks for this many times its range beyond a limit stops there at once, without
/// waiting for a solution that may not exist.
const FAR_BEYOND: f64 = 3.0;

/// A closed switch that drops less than this at a kiloamp makes one bus of two, in per unit.
const IDEAL_SWITCH_PU: f64 = 1e-6;

/// One generator of a PV bus.
#[derive(Clone)]
struct Unit {
    branches: Range<usize>,
    drawn_w: f64,
    /// Its weight in a distributed slack, and the active power that it gives for that.
    slack_weight: f64,
    slack_w: f64,
    /// The reactive power that it gives, and the least and the most that it may.
    var: f64,
    range: [f64; 2],
}

impl Unit {
    fn drawn(&self) -> Complex64 {
        Complex64::new(self.drawn_w - self.slack_w, -self.var)
    }
}

/// A PV bus.
#[derive(Clone)]
struct PvBus {
    units: Vec<Unit>,
    /// Those of its first unit, which carry the droop.
    branches: Range<usize>,
    /// The mean voltage across its branches that it aims for.
    target_volts: f64,
    /// The most that the network at its bus counts for. A droop as stiff as an ideal switch would
    /// turn rounding into vars.
    most_s: f64,
    /// The sums over its units.
    var: f64,
    range: [f64; 2],
    /// Whether it is at a limit, and so does not hold.
    is_limited: bool,
    /// The droop that is in the matrix, in vars for each volt, and each branch's voltage then.
    droop: f64,
    anchors: Vec<Complex64>,
    /// The vars that the droop would give in this pass if all voltages came out as zero.
    offset_var: f64,
}

fn within(var: f64, [least, most]: [f64; 2]) -> f64 {
    var.min(most).max(least)
}

impl PvBus {
    /// Its units all stand at the same point of their ranges, so they reach their limits together.
    fn apply(&mut self, injections: &mut Injections) {
        let middle = |[least, most]: [f64; 2]| (least + most) / 2.0;
        let width = |[least, most]: [f64; 2]| most - least;
        let is_alone = self.units.len() == 1;
        let point = (self.var - middle(self.range)) / width(self.range);
        for unit in &mut self.units {
            unit.var = match width(unit.range) {
                _ if is_alone => self.var,
                0.0 => unit.range[0],
                own => middle(unit.range) + point * own,
            };
            injections.set_power(unit.branches.clone(), unit.drawn(), 0.0);
        }
    }

    fn within_range(&self, var: f64) -> f64 {
        within(var, self.range)
    }

    fn lacking_volts(&self, injections: &Injections, voltages: &[f64]) -> f64 {
        let sizes = self.branches.clone().map(|b| magnitude(injections.voltage(b, voltages)));
        self.target_volts - sizes.sum::<f64>() / self.branches.len() as f64
    }

    /// For each branch, its current for each var, and its weight in the mean voltage.
    fn directions(&self) -> impl Iterator<Item = (usize, Complex64, Complex64)> + Clone {
        let count = self.anchors.len() as f64;
        self.branches.clone().zip(&self.anchors).map(move |(branch, v)| {
            (branch, (Complex64::I / v).conj() / count, v / (magnitude(*v) * count))
        })
    }

    fn inject(&self, injections: &Injections, var: f64, currents: &mut [f64]) {
        for (branch, amps, _) in self.directions() {
            let [from, to] = injections.ends(branch);
            add_phasor(currents, from, amps * var);
            add_phasor(currents, to, -amps * var);
        }
    }

    /// The mean voltage as the matrix sees it.
    fn linear_volts(&self, injections: &Injections, voltages: &[f64]) -> f64 {
        let along =
            |(b, _, weight): (_, _, Complex64)| injections.voltage(b, voltages) * weight.conj();
        self.directions().map(along).sum::<Complex64>().re
    }
}

#[derive(Clone)]
pub struct PvBuses {
    buses: Vec<PvBus>,
    /// Each holding generator by ascending index, with its PV bus and its place among the units.
    places: Vec<(usize, [usize; 2])>,
    pub slack: Option<SlackSharing>,
    /// Whether the matrix no longer has the right droops.
    pub is_stale: bool,
}

fn is_ideal_switch(state: &CircuitState, id: ElementId) -> bool {
    let (ElementId::Line(index), circuit) = (id, state.circuit()) else { return false };
    let line = &circuit.lines[index];
    let (element, is_closed) = (&line.element, state.is_enabled(id) && !state.has_open(id));
    let drop_kv = || magnitude(line.constants.series_ohm[(0, 0)]) * line.length;
    let base_kv = circuit.buses[element.terminals[0].bus].base_kv;
    line.is_switch && is_closed && base_kv.is_some_and(|kv| drop_kv() < IDEAL_SWITCH_PU * kv)
}

/// The buses that ideal switches join.
struct FusedBuses {
    /// The same for all the buses of a group.
    labels: Vec<usize>,
    /// By label, what one phase of a group of several has towards the rest of the network.
    outer_s: FxHashMap<usize, f64>,
}

impl FusedBuses {
    fn new(state: &CircuitState, ybus: &ReducedYbus) -> Self {
        let circuit = state.circuit();
        let is_ideal = |id| is_ideal_switch(state, id);
        let switches = || {
            circuit
                .element_ids()
                .filter(|&id| is_ideal(id))
                .map(|id| &circuit.element(id).terminals)
        };
        let mut fused = UnionFind::new(circuit.buses.len());
        for ends in switches() {
            fused.union(ends[0].bus, ends[1].bus);
        }
        let labels = fused.into_labeling();
        let mut outer_s: FxHashMap<_, _> =
            switches().map(|ends| (labels[ends[0].bus], 0.0)).collect();
        for id in circuit.element_ids().filter(|&id| !is_ideal(id)) {
            let (element, Some(y)) = (circuit.element(id), ybus.admittances.get(id)) else {
                continue;
            };
            for (k, terminal) in element.terminals.iter().enumerate() {
                let row = k * element.conductors();
                outer_s
                    .entry(labels[terminal.bus])
                    .and_modify(|sum| *sum += y[(row, row)].l1_norm());
            }
        }
        Self { labels, outer_s }
    }
}

impl PvBuses {
    pub fn new(state: &CircuitState, ybus: &ReducedYbus) -> Self {
        let circuit = state.circuit();
        let slack = SlackSharing::new(state);
        let mut all = Self { buses: Vec::new(), places: Vec::new(), slack, is_stale: false };
        let (mut fused, mut known) = (None, FxHashMap::default());
        for (index, generator) in circuit.generators.iter().enumerate() {
            let id = ElementId::Generator(index);
            let branches = ybus.branches(id);
            let shares_island = ybus.is_forming(id);
            // A voltage regulator is too slow for a fault.
            let is_fault_on = ybus.fault_scope().is_some_and(|scope| scope.is_driven);
            let holds = generator.model == GeneratorModel::ConstantVoltage
                && !shares_island
                && !is_fault_on;
            if !holds || branches.is_empty() {
                continue;
            }
            let terminal = &generator.element.terminals[0];
            let fused = fused.get_or_insert_with(|| FusedBuses::new(state, ybus));
            let bus = fused.labels[terminal.bus];
            let volts = generator.connection.phase_volts(generator.kv, generator.element.phases);
            let target_volts = generator.v_target_pu * volts;
            let alike = (
                bus,
                &terminal.nodes,
                state.open_mask(id.first_terminal()),
                target_volts.to_bits(),
            );
            let at = *known.entry(alike).or_insert(all.buses.len());
            let range = [f64::NEG_INFINITY, f64::INFINITY];
            if at == all.buses.len() {
                all.buses.push(PvBus {
                    units: Vec::new(),
                    branches: branches.clone(),
                    target_volts,
                    most_s: fused
                        .outer_s
                        .get(&bus)
                        .map_or(f64::INFINITY, |s| s * branches.len() as f64),
                    var: 0.0,
                    range,
                    is_limited: false,
                    droop: 0.0,
                    anchors: Vec::new(),
                    offset_var: 0.0,
                });
            }
            let (units, var) = (&mut all.buses[at].units, generator.kvar * 1e3);
            all.places.push((index, [at, units.len()]));
            units.push(Unit {
                branches,
                drawn_w: 0.0,
                slack_weight: 0.0,
                slack_w: 0.0,
                var,
                range,
            });
        }
        all
    }

    pub fn is_empty(&self) -> bool {
        self.buses.is_empty()
    }

    /// What a device draws: `va`, but with a PV bus's own reactive power.
    pub fn with_own_vars(&mut self, inputs: Inputs<'_>, id: ElementId, va: Complex64) -> Complex64 {
        let ElementId::Generator(index) = id else { return va };
        let Ok(at) = self.places.binary_search_by_key(&index, |place| place.0) else { return va };
        let [pv_bus, at] = self.places[at].1;
        let (pv_bus, range) = (&mut self.buses[pv_bus], inputs.units.var_range(index));
        let unit = &mut pv_bus.units[at];
        let is_new = std::mem::replace(&mut unit.range, range) != range;
        (unit.drawn_w, unit.var) = (va.re, within(unit.var, range));
        if let Some(slack) = &self.slack {
            unit.slack_weight = slack.weight(inputs.state, index);
            unit.slack_w = unit.slack_weight * slack.imbalance_w;
        }
        let drawn = unit.drawn();
        pv_bus.var = pv_bus.units.iter().map(|unit| unit.var).sum();
        if is_new {
            pv_bus.range = [0, 1].map(|end| pv_bus.units.iter().map(|unit| unit.range[end]).sum());
            (pv_bus.is_limited, self.is_stale) = (pv_bus.range[0] >= pv_bus.range[1], true);
        }
        drawn
    }

    /// Takes a share of the active powers in `full`.
    pub fn scale_from(&mut self, full: &Self, share: f64, injections: &mut Injections) {
        for (pv_bus, full) in self.buses.iter_mut().zip(&full.buses) {
            for (unit, full) in pv_bus.units.iter_mut().zip(&full.units) {
                unit.drawn_w = full.drawn_w * share;
            }
            pv_bus.apply(injections);
        }
    }

    /// The sum of the generators' weights in a distributed slack.
    pub fn slack_weight(&self) -> f64 {
        self.buses.iter().flat_map(|pv_bus| &pv_bus.units).map(|unit| unit.slack_weight).sum()
    }

    /// Has each generator give this many watts for each unit of its weight.
    pub fn set_imbalance(&mut self, imbalance_w: f64, injections: &mut Injections) {
        let Some(slack) = &mut self.slack else { return };
        slack.imbalance_w = imbalance_w;
        for pv_bus in &mut self.buses {
            pv_bus.units.iter_mut().for_each(|unit| unit.slack_w = unit.slack_weight * imbalance_w);
            pv_bus.apply(injections);
        }
    }

    /// For each bus that holds its voltage: the ends of its first branch, and its target.
    pub fn targets(&self, injections: &Injections) -> impl Iterator<Item = ([Slot; 2], f64)> {
        let holding = self.buses.iter().filter(|pv_bus| !pv_bus.is_limited);
        holding.map(|pv_bus| (injections.ends(pv_bus.branches.start), pv_bus.target_volts))
    }

    /// Has each of those give the vars that are `lacking` at that branch's first slot.
    pub fn add_vars(&mut self, injections: &mut Injections, mut lacking: impl FnMut(Slot) -> f64) {
        for pv_bus in self.buses.iter_mut().filter(|pv_bus| !pv_bus.is_limited) {
            pv_bus.var += lacking(injections.ends(pv_bus.branches.start)[0]);
            pv_bus.apply(injections);
        }
    }

    /// Forgets what a failed iteration did to the reactive powers.
    pub fn restart(&mut self, injections: &mut Injections) {
        for pv_bus in &mut self.buses {
            (pv_bus.var, pv_bus.droop) = (pv_bus.within_range(0.0), 0.0);
            pv_bus.is_limited = pv_bus.range[0] >= pv_bus.range[1];
            pv_bus.apply(injections);
        }
        self.set_imbalance(0.0, injections);
    }

    /// Adds the droops to a matrix, about these voltages; with none, leaves them out.
    pub fn linearise(
        &mut self,
        injections: &Injections,
        voltages: Option<&[f64]>,
        pattern: &Pattern,
        matrix: &mut [f64],
    ) {
        self.is_stale = false;
        for pv_bus in &mut self.buses {
            pv_bus.anchors.clear();
            let Some(voltages) = voltages.filter(|_| !pv_bus.is_limited) else { continue };
            pv_bus.anchors.extend(pv_bus.branches.clone().map(|b| injections.voltage(b, voltages)));
            let ends = pv_bus.branches.clone().flat_map(|branch| injections.ends(branch));
            let siemens: f64 = ends.map(|slot| pattern.own_size(matrix, slot)).sum();
            pv_bus.droop = STIFFNESS * siemens.min(pv_bus.most_s) * pv_bus.target_volts;
        }
        for pv_bus in &self.buses {
            for (row, amps, _) in pv_bus.directions() {
                for (column, _, weight) in pv_bus.directions() {
                    let slope = [weight.re, weight.im].map(|weight| amps * (pv_bus.droop * weight));
                    pattern.add_between(
                        matrix,
                        injections.ends(row),
                        injections.ends(column),
                        slope,
                    );
                }
            }
        }
    }

    /// Adds the droops' share of the injected currents, for a pass from these voltages.
    pub fn inject(&mut self, injections: &Injections, voltages: &[f64], currents: &mut [f64]) {
        for pv_bus in self.buses.iter_mut().filter(|pv_bus| !pv_bus.anchors.is_empty()) {
            let aim = pv_bus.linear_volts(injections, voltages)
                + pv_bus.lacking_volts(injections, voltages);
            pv_bus.offset_var = pv_bus.droop * aim;
            pv_bus.inject(injections, pv_bus.offset_var, currents);
        }
    }

    /// One round of holding the voltages against a small change: adds to each bus's `vars` what
    /// its droop gave for the last `change`, and injects them.
    pub fn inject_change(
        &self,
        injections: &Injections,
        change: &[f64],
        vars: &mut Vec<f64>,
        currents: &mut [f64],
    ) {
        vars.resize(self.buses.len(), 0.0);
        for (pv_bus, var) in self.buses.iter().zip(vars) {
            *var -= pv_bus.droop * pv_bus.linear_volts(injections, change);
            pv_bus.inject(injections, *var, currents);
        }
    }

    /// Takes over a share of what the droops gave in the pass that led to these voltages, and
    /// gives the sum of that in vars.
    pub fn absorb(&mut self, injections: &mut Injections, voltages: &[f64], share: f64) -> f64 {
        let mut total = 0.0;
        for pv_bus in self.buses.iter_mut().filter(|pv_bus| !pv_bus.anchors.is_empty()) {
            let given =
                pv_bus.offset_var - pv_bus.droop * pv_bus.linear_volts(injections, voltages);
            pv_bus.var += given * share;
            total += given * share;
            let nearest = pv_bus.within_range(pv_bus.var);
            if (pv_bus.var - nearest).abs() > FAR_BEYOND * (pv_bus.range[1] - pv_bus.range[0]) {
                (pv_bus.var, pv_bus.is_limited, self.is_stale) = (nearest, true, true);
            }
            pv_bus.apply(injections);
        }
        total
    }

    /// At a solution, stops those beyond a limit or, if there are none, frees those whose voltage
    /// has come back. Tells whether any changed.
    pub fn review_limits(
        &mut self,
        injections: &mut Injections,
        voltages: &[f64],
        tolerance: f64,
    ) -> bool {
        for pv_bus in self.buses.iter_mut().filter(|h| h.within_range(h.var) != h.var) {
            (pv_bus.var, pv_bus.is_limited, self.is_stale) =
                (pv_bus.within_range(pv_bus.var), true, true);
            pv_bus.apply(injections);
        }
        if !self.is_stale {
            for pv_bus in self.buses.iter_mut().filter(|pv_bus| pv_bus.is_limited) {
                let lacking = pv_bus.lacking_volts(injections, voltages) / pv_bus.target_volts;
                let limit = pv_bus.range[usize::from(lacking > 0.0)];
                if lacking.abs() > tolerance
                    && pv_bus.var != limit
                    && pv_bus.range[0] < pv_bus.range[1]
                {
                    (pv_bus.is_limited, self.is_stale) = (false, true);
                }
            }
        }
        self.is_stale
    }
}
