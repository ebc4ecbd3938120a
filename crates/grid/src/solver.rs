//! The power flow of one circuit: admittances and injections in, phasors out. It has no clock.
//!
//! A [`Solver`] shares all that is large with its clones, so a trial solve on a copy is cheap.

mod admittances;
mod backfeed;
mod balanced_start;
mod bus_tree;
mod cessation;
mod compensation;
mod connected_unit;
mod distributed_slack;
mod evaluator;
mod extent;
mod fault_on;
mod fault_stamps;
mod fault_study;
mod formers;
mod injections;
mod inputs;
mod islands;
mod iteration;
mod kron;
mod loose;
mod nominal;
mod norton;
mod phasors;
mod predictor;
mod prefetch;
mod pv_bus;
mod readings;
mod recall;
mod relaxation;
mod sensitivity;
mod sharing;
mod solution;
mod sparse;
mod supply;
mod switching;
#[cfg(test)]
mod tests;
mod topology;
mod units;
mod voltage_model;
mod wiring;
mod ybus;

use std::sync::Arc;

use fearless_simd::Level;
use gridloom_core::grid::SolveError;
use num_complex::Complex64;
use smallvec::SmallVec;

pub use admittances::OPEN_LEAK_S;
pub use compensation::Compensation;
pub use connected_unit::Legs;
pub use extent::Extent;
pub use fault_study::BoltedCurrents;
pub use formers::rating;
pub use inputs::{Candidate, Capabilities, Changes, Demand, Duty, Inputs};
pub use loose::Iteration;
pub use nominal::count_conflicts;
pub use phasors::{ROTATION, Term, add_term, angle_of, at_angle, magnitude, room};
pub use sensitivity::Jacobian;
pub use sharing::LIMIT_SLACK;
pub use solution::{FaultCurrent, LoadSupply, Solution, UnitStatus, Unserved, load_supply};
pub use sparse::{Reals, zeros};
pub use topology::Topology;

use crate::circuit::ElementId;
use crate::state::CircuitState;
use injections::Injections;
use islands::Overload;
use iteration::Progress;
use predictor::Predictor;
use pv_bus::PvBuses;
use solution::LEAST_SERVICE_PU;
use switching::{FaultScope, Switching};
use units::Limiters;
use wiring::{GROUND, Node};
use ybus::{Adjusted, ReducedYbus, YbusScope};

/// A predictor is made after this many solves of one device each, as more are then likely to come,
/// and made anew after every so many.
const PREDICTOR_WAIT: u32 = 50;
const PREDICTOR_SOLVES: u32 = 8192;

/// How many networks are kept from before a switching. Switches mostly go back to where they were.
pub const EARLIER_LAYOUTS: usize = 3;
/// With short circuits each state of the switches may have a second, and reclosing and restoration
/// pass through many.
pub const EARLIER_FAULTED_LAYOUTS: usize = 20;

/// What the next solve can reuse.
#[derive(Clone, Copy, PartialEq)]
enum Reuse {
    Nothing,
    Voltages,
    Factors,
}

#[derive(Clone)]
pub struct Solver {
    simd: Level,
    tolerance: f64,
    ybus: Arc<ReducedYbus>,
    /// The most recent last.
    earlier: Vec<Arc<ReducedYbus>>,
    /// Solutions with the present powers, the most recent last; see `recall`.
    solved: Vec<Arc<Solver>>,
    adjusted: Arc<Adjusted>,
    factors: Arc<Reals>,
    injections: Injections,
    pv_buses: PvBuses,
    /// The factor on the current of each of the network's Norton sources.
    levels: Vec<Complex64>,
    limiters: Limiters,
    /// Whether each island of dynamic units is solved in its own frame. A network that has just been
    /// built has them all in the nominal one.
    pub is_framed: bool,
    voltages: Reals,
    /// The voltages before the last pass, and room for the next.
    spare: Reals,
    /// After a switching that kept the slots: the voltage that each had when it was last live.
    last_live: Option<Arc<Reals>>,
    reuse: Reuse,
    /// Passes that fresher factors might have saved.
    slow_passes: u32,
    /// The step that a pass last took for each VA of mismatch before it, in per unit.
    step_per_va: f64,
    predictor: Option<Arc<Predictor>>,
    /// Counts the solves of one device each, round and round.
    predictor_age: u32,
    overloads: Vec<Overload>,
    /// What generation holds back because its island cannot take it, in watts.
    surplus_w: f64,
    /// The generators, PV systems and stores whose voltage is out of range.
    ceased: Vec<ElementId>,
    /// What those of them hold back whose voltage is in range without them, in watts.
    ceased_w: f64,
    /// Where the voltage gave way, after a solve that failed.
    weakest: Node,
    /// The lowest voltage across any device's phase, in per unit of its nameplate.
    lowest_pu: f64,
    /// What the devices draw, in VA.
    drawn: Complex64,
    unserved: Unserved,
}

impl Solver {
    /// Solves from no starting point.
    pub fn new(inputs: Inputs<'_>, tolerance: f64) -> Result<Self, SolveError> {
        Self::within(inputs, tolerance, None)
    }

    fn within(
        inputs: Inputs<'_>,
        tolerance: f64,
        faults: Option<FaultScope>,
    ) -> Result<Self, SolveError> {
        let (state, circuit) = (inputs.state, inputs.circuit());
        let regulated = circuit.regulators.iter().filter(|regulator| regulator.enabled);
        let tapped = regulated.map(|regulator| ElementId::Transformer(regulator.transformer));
        let (formers, trips) = (inputs.units.formers(), inputs.trips_on_open_phase);
        let mut switching = Switching::of(state, tapped.collect(), formers, trips);
        switching.faults = faults;
        let scope = YbusScope::Whole(switching);
        let mut solver =
            Self::unsolved(state, Arc::new(ReducedYbus::new(state, scope)?), tolerance)?;
        solver.take_outputs(inputs);
        solver.solve_with_cessation(inputs, Progress::default())?;
        solver.count_unserved(inputs);
        Ok(solver)
    }

    /// The voltages of each bus's nodes with no device and no shunt connected.
    pub fn without_load(state: &CircuitState) -> Result<Vec<Vec<Complex64>>, SolveError> {
        let ybus = Arc::new(ReducedYbus::new(state, YbusScope::SeriesOnly)?);
        let mut solver = Self::unsolved(state, ybus, 1e-9)?;
        solver.start_cold();
        let ReducedYbus { wiring, kron, .. } = &*solver.ybus;
        let of_bus = |bus| wiring.of_bus(bus).map(|node| kron.voltage(node, &solver.voltages));
        Ok((0..state.circuit().buses.len()).map(|bus| of_bus(bus).collect()).collect())
    }

    fn unsolved(
        state: &CircuitState,
        ybus: Arc<ReducedYbus>,
        tolerance: f64,
    ) -> Result<Self, SolveError> {
        let pattern = &ybus.kron.pattern;
        Ok(Self {
            simd: Level::new(),
            tolerance,
            adjusted: Arc::new(ybus.adjust(state)?),
            factors: Arc::new(zeros(0)),
            injections: Injections::new(ybus.layout.clone()),
            pv_buses: PvBuses::new(state, &ybus),
            levels: ybus.nortons.iter().map(|norton| norton.nameplate_level.into()).collect(),
            limiters: Limiters::default(),
            is_framed: false,
            voltages: pattern.vector(),
            spare: pattern.vector(),
            last_live: None,
            reuse: Reuse::Nothing,
            slow_passes: 0,
            step_per_va: 0.0,
            predictor: None,
            predictor_age: 0,
            overloads: Vec::new(),
            surplus_w: 0.0,
            ceased: Vec::new(),
            ceased_w: 0.0,
            weakest: GROUND,
            lowest_pu: 1.0,
            drawn: Complex64::ZERO,
            unserved: Unserved::default(),
            earlier: Vec::new(),
            solved: Vec::new(),
            ybus,
        })
    }

    fn take_outputs(&mut self, inputs: Inputs<'_>) {
        inputs.circuit().element_ids().for_each(|id| self.take_output(inputs, id));
        self.take_unit_sources(inputs);
    }

    /// Starts afresh on the network as it is now, which is made from an earlier one if it can be.
    fn rebuild(
        &mut self,
        inputs: Inputs<'_>,
        also_tapped: &[ElementId],
        is_switched: bool,
    ) -> Result<(), SolveError> {
        let (state, overloads) = (inputs.state, self.overloads.clone());
        let formers = islands::candidates(inputs, &overloads);
        let tapped = [&self.ybus.adjustable, also_tapped].concat();
        let trips = inputs.trips_on_open_phase;
        let switching = Switching::of(state, tapped, formers, trips);
        let mut earlier = self.earlier.clone();
        let may_return = is_switched || !self.ybus.islands.is_empty();
        earlier.extend(may_return.then(|| self.ybus.clone()));
        let mut ybus = ReducedYbus::find(&mut earlier, state, switching)?;
        if !state.short_circuits().is_empty()
            && let Some(faults) = self.fault_scope(inputs, &ybus)?
        {
            let faulted = ReducedYbus::find(&mut earlier, state, ybus.switching_with(faults))?;
            earlier.push(std::mem::replace(&mut ybus, faulted));
        }
        let has_faults = earlier.iter().chain([&ybus]).any(|it| it.fault_scope().is_some());
        let most = if has_faults { EARLIER_FAULTED_LAYOUTS } else { EARLIER_LAYOUTS };
        earlier.drain(..earlier.len().saturating_sub(most));
        let solved = std::mem::take(&mut self.solved);
        let keeps_slots = Arc::ptr_eq(&ybus.kron.pattern, &self.ybus.kron.pattern);
        let last_live = keeps_slots.then(|| Arc::new(self.last_live_voltages()));
        let unsolved = Self::unsolved(state, ybus, self.tolerance)?;
        // The old factors are only room for the new.
        let factors = self.factors.clone();
        *self = Self { overloads, earlier, solved, last_live, factors, ..unsolved };
        self.take_outputs(inputs);
        Ok(())
    }

    pub fn tolerance(&self) -> f64 {
        self.tolerance
    }

    pub fn set_tolerance(&mut self, tolerance: f64) {
        self.tolerance = tolerance;
        self.solved.clear();
    }

    /// Solves again after these changes.
    pub fn update(&mut self, inputs: Inputs<'_>, changes: &Changes) -> Result<(), SolveError> {
        let retry = self.forget_overloads(inputs, changes);
        let in_place = changes.admittances.iter().all(|&id| self.ybus.can_adjust(id));
        let is_new = |&id: &ElementId| {
            self.ybus.wiring.of_element(id).is_empty() && inputs.state.is_enabled(id)
        };
        if !changes.outputs.is_empty() {
            self.solved.clear();
        }
        let mut head_start = Progress::default();
        let is_cold = changes.topology || retry || !in_place || changes.outputs.iter().any(is_new);
        if is_cold {
            self.rebuild(inputs, &changes.admittances, changes.topology)?;
            if self.recall() {
                return Ok(());
            }
        } else {
            if !changes.admittances.is_empty() {
                self.adjusted = Arc::new(self.ybus.adjust(inputs.state)?);
                self.reuse = Reuse::Voltages;
            }
            match changes.outputs[..] {
                [id] if self.reuse == Reuse::Factors => {
                    head_start = self.take_with_predictor(inputs, id)
                }
                _ => changes.outputs.iter().for_each(|&id| self.take_output(inputs, id)),
            }
        }
        self.solve_with_cessation(inputs, head_start)?;
        self.count_unserved(inputs);
        if is_cold {
            self.remember();
        }
        Ok(())
    }

    /// Takes the one device that changed, and moves the voltages to where they are likely to be.
    fn take_with_predictor(&mut self, inputs: Inputs<'_>, id: ElementId) -> Progress {
        let (ybus, branches) = (&*self.ybus, self.ybus.branches(id));
        self.predictor_age = (self.predictor_age + 1) % PREDICTOR_SOLVES;
        if self.predictor_age == PREDICTOR_WAIT {
            let slots = ybus.kron.pattern.slots();
            self.predictor =
                Predictor::new(&self.factors, self.injections.len(), slots, inputs.feeders)
                    .map(Arc::new);
        }
        self.take_output(inputs, id);
        let Some(per_volt) = self.ybus.per_volt.get() else { return Progress::default() };
        // Only kept responses are worth their cost beside dynamic units.
        let is_worthwhile = self.predictor.is_some() || self.ybus.units.is_empty();
        if branches.is_empty() || !self.pv_buses.is_empty() || !is_worthwhile {
            return Progress::default();
        }
        let before: SmallVec<[_; 6]> =
            branches.clone().map(|b| self.injections.excess(b)).collect();
        self.injections.refresh(self.simd, &self.voltages);
        let changes = branches.zip(before).map(|(branch, before)| {
            (branch, self.injections.ends(branch), self.injections.excess(branch) - before)
        });
        let ybus = (&self.ybus.kron, &**per_volt);
        let step = match &self.predictor {
            Some(predictor) => changes.fold(0.0, |step, (branch, ends, amps)| {
                predictor.apply(self.simd, ybus, (branch, ends), amps, &mut self.voltages).max(step)
            }),
            None => {
                let currents: SmallVec<[_; 6]> = changes.map(|it| (it.1, it.2)).collect();
                predictor::respond(self.simd, (ybus.0, &self.factors), &currents, &mut self.spare);
                predictor::add_change(self.simd, &mut self.voltages, &self.spare, per_volt)
            }
        };
        Progress { step, mismatch: self.injections.evaluate(self.simd, &self.voltages).mismatch }
    }

    fn take_output(&mut self, inputs: Inputs<'_>, id: ElementId) {
        if let ElementId::Source(_) | ElementId::CurrentSource(_) = id {
            if let Some(norton) = self.ybus.norton_of(id) {
                self.levels[norton] = inputs.demand(id).va.re.into();
            }
            return;
        }
        let branches = self.ybus.branches(id);
        if !branches.is_empty() {
            let demand = inputs.demand(id);
            let va = self.pv_buses.with_own_vars(inputs, id, demand.va);
            self.injections.set_power(branches, va, demand.fixed_var);
        }
    }

    /// The switches tell it all, unless some voltage is too low to be of use.
    fn count_unserved(&mut self, inputs: Inputs<'_>) {
        let asked_kw = |id: ElementId| inputs.demand(id).va.re * 1e-3;
        self.unserved = if self.lowest_pu < LEAST_SERVICE_PU {
            Unserved::find(inputs.state, self, asked_kw)
        } else {
            Unserved::sum(self.ybus.unserved.iter().copied(), asked_kw)
        };
    }
}
