//! Phasor dynamics: the states of machines, inverters and motors, beside the algebraic network.
//!
//! A step is taken ahead of the clock, and its length depends on the states alone. Reads evaluate its
//! polynomials and leave no trace. A change cuts it at that nanosecond, and a new one begins there. At
//! rest there are no steps, and the feeder is quasi-static again.

mod dense;
mod droop_inverter;
mod equations;
mod figures;
mod following_inverter;
mod history;
mod integrator;
mod machine;
mod meter;
mod model;
mod motor;
mod parallel_droop;
mod reading;
mod relays;
mod rest;
mod sleep;
mod stability;
mod stepping;
mod unit;

use std::f64::consts::TAU;

use gridloom_core::Time;
use gridloom_core::grid::SolveError;
use num_complex::Complex64;

pub use droop_inverter::DroopInverter;
pub use figures::DynamicFigures;
pub use following_inverter::FollowingInverter;
pub use machine::Machine;
pub use model::{Orders, Rest, Terminal, UnitConstants, UnitModel, UnitRole};
pub use motor::Motor;
pub use relays::{FrequencyRelay, Synchroniser};
pub use unit::Unit;

use crate::circuit::ElementId;
use crate::equipment::{Equipment, Setting};
use crate::solver::Solver;
use crate::spec::DynamicsSpec;
use crate::state::CircuitState;
use equations::Equations;
use figures::FrequencyRecord;
use history::History;
use integrator::Trajectory;
use reading::View;
use sleep::Sleep;
use stepping::Stepper;

/// A forming unit that is further than this from nominal frequency has collapsed, in per unit.
const COLLAPSE_PU: f64 = 0.1;

/// The dynamics of one feeder.
pub struct Dynamics {
    spec: DynamicsSpec,
    equations: Equations,
    pub relays: Vec<FrequencyRelay>,
    pub synchronisers: Vec<Synchroniser>,
    /// The states where the present step began, their rates there, and the units' axes.
    states: Vec<f64>,
    rates: Vec<f64>,
    axes: Vec<Complex64>,
    /// The states from then on. It holds up to `until`.
    path: Trajectory,
    until: Time,
    is_started: bool,
    stepper: Stepper,
    sleep: Sleep,
    view: View,
    history: History,
    record: FrequencyRecord,
    /// The equipment's count of changes when they were last taken in.
    changes_seen: u64,
    /// What has happened that was perhaps not meant: the unit, and the rest of a sentence on it.
    pub notes: Vec<(ElementId, String)>,
    /// What has been opened or closed since the sequence of events last took this list.
    pub operations: Vec<(ElementId, &'static str)>,
}

impl Dynamics {
    /// `solver` has the feeder's snapshot.
    pub fn new(
        spec: &DynamicsSpec,
        units: Vec<Unit>,
        equipment: &mut Equipment,
        solver: &Solver,
    ) -> Self {
        equipment.expect_units(units.len());
        let (state, nominal_hz) = (equipment.state(), equipment.circuit().options.frequency_hz);
        let limits = spec
            .frequency_limits
            .map_or([nominal_hz - 0.5, nominal_hz + 0.5], |it| it.map(|it| it.hz));
        let equations = Equations::new(units, nominal_hz);
        let mut dynamics = Dynamics {
            spec: spec.clone(),
            record: FrequencyRecord::new(equations.frames.len(), limits, Time::ZERO),
            equations,
            relays: Vec::new(),
            synchronisers: Vec::new(),
            states: Vec::new(),
            rates: Vec::new(),
            axes: Vec::new(),
            path: Trajectory::default(),
            until: Time::ZERO,
            is_started: false,
            stepper: Stepper::default(),
            sleep: Sleep::default(),
            view: View::default(),
            history: History::default(),
            changes_seen: 0,
            notes: Vec::new(),
            operations: Vec::new(),
        };
        // These keep the steps short enough for any other meter, so that no meter need affect them.
        for index in 0..dynamics.equations.units.len() {
            let (bus, _) = dynamics.equations.units[index].place(state.circuit());
            dynamics.add_meter(state, solver, bus, true);
        }
        dynamics
    }

    /// Measures a bus's frequency, and gives the meter's index.
    pub fn add_meter(
        &mut self,
        state: &CircuitState,
        solver: &Solver,
        bus: usize,
        steers: bool,
    ) -> usize {
        let index = self.equations.meter(state, solver, bus);
        self.equations.meters[index].steers |= steers;
        index
    }

    pub fn unit_ids(&self) -> impl Iterator<Item = ElementId> {
        self.equations.units.iter().map(|unit| unit.site.id)
    }

    /// The index of a device among the units, with its model.
    pub fn unit(&self, id: ElementId) -> Option<(usize, &Unit)> {
        self.equations.units.iter().enumerate().find(|(_, unit)| unit.site.id == id)
    }

    pub fn is_started(&self) -> bool {
        self.is_started
    }

    /// What the network is solved to while the units swing. Noise near the steps' own tolerance would
    /// shorten them.
    pub fn network_tolerance(&self) -> f64 {
        self.spec.tolerance / 100.0
    }

    /// When the step ends, or a relay or a synchroniser must act.
    pub fn next_event(&self) -> Time {
        let trips = self.relays.iter().filter_map(|relay| relay.trips_at);
        let starts = self.synchronisers.iter().filter_map(|it| it.start);
        trips.chain(starts.filter(|&start| start > self.path.from)).fold(self.until, Time::min)
    }

    /// Starts or stops a synchroniser.
    pub fn synchronise(&mut self, index: usize, now: Time, on: bool) {
        self.synchronisers[index].start = on.then_some(now);
        self.until = self.until.min(now);
    }

    /// Whether any unit is asked for something else than the present step was taken with.
    pub fn has_new_orders(&mut self, equipment: &Equipment) -> bool {
        let mut any = false;
        for (index, unit) in self.equations.units.iter_mut().enumerate() {
            unit.check_store(equipment);
            any |= unit.present_orders(index, equipment) != unit.orders;
        }
        any
    }

    /// Ends the present step at the equipment's clock, and leaves the solver there.
    pub fn commit(
        &mut self,
        equipment: &mut Equipment,
        solver: &mut Solver,
    ) -> Result<(), SolveError> {
        let now = equipment.clock.now;
        self.view.forget();
        reading::advance_record(
            &mut self.record,
            (&self.equations, &self.path),
            now,
            self.sleep.is_asleep,
        );
        self.path.write_states(now, &mut self.states);
        self.states.resize(self.equations.size(), 0.0);
        self.rates.resize(self.equations.size(), 0.0);
        self.note_pole_slips(now);
        self.equations.tidy(&mut self.states);
        let mut solved = Ok(());
        let has_moved = !self.sleep.is_asleep && now > self.path.from;
        if has_moved {
            self.record.figures.steps += 1;
            let before = match self.stepper.ahead.take() {
                Some((end, ahead)) if end == now => std::mem::replace(solver, ahead),
                _ => {
                    let before = solver.clone();
                    solved = self.equations.solve(
                        &self.states,
                        (solver, equipment.state()),
                        &mut self.axes,
                    );
                    before
                }
            };
            self.remember_step(now, before);
        }
        // A change is solved next, which judges the supply too.
        if has_moved && solved.is_ok() && !equipment.changes.any() {
            solved = solver.review_supply(equipment.inputs());
        }
        self.start_late_meters(now, solver, equipment.state())?;
        self.equations.start_meters(&mut self.states, solver);
        self.equations.hand_over(&mut self.states, &self.rates, solver, equipment);
        solved.or_else(|error| self.trip_weakest(equipment, solver, error))
    }

    /// A unit can run out of step at less slip than counts as a collapse.
    fn note_pole_slips(&mut self, now: Time) {
        for unit in self.equations.units.iter_mut().filter(|it| it.site.is_forming) {
            unit.turned += self.states[unit.angle] - self.path.value(unit.angle, 0.0);
            if unit.turned.abs() > TAU && !std::mem::replace(&mut unit.has_slipped, true) {
                let at = now.secs_f64();
                let what = format!("was out of step with its source or its island by {at:.3} s");
                self.notes.push((unit.site.id, what));
            }
        }
    }

    /// Solves for what has changed in the equipment, and lets the units see it.
    pub fn take_changes(
        &mut self,
        equipment: &mut Equipment,
        solver: &mut Solver,
    ) -> Result<(), SolveError> {
        let is_ordered = std::mem::take(&mut equipment.is_ordered);
        if !self.has_new_orders(equipment) && equipment.changes.count == self.changes_seen {
            return Ok(());
        }
        if !self.follow_at_rest(equipment, solver, is_ordered) {
            if self.sleep.is_asleep {
                self.remember_rest(equipment.clock.now, solver);
            }
            self.wake(equipment.clock.now, solver);
            loop {
                match self.restart(equipment, solver) {
                    Ok(()) => break,
                    Err(error) => self.trip_weakest(equipment, solver, error)?,
                }
            }
        }
        self.changes_seen = equipment.changes.count;
        self.equations.hand_over(&mut self.states, &self.rates, solver, equipment);
        Ok(())
    }

    /// A motor that has lost its supply coasts under its last orders.
    fn take_orders(&mut self, equipment: &Equipment) {
        for (index, unit) in self.equations.units.iter_mut().enumerate() {
            if equipment.state().is_enabled(unit.site.id) {
                unit.orders = unit.present_orders(index, equipment);
            }
        }
    }

    /// Solves the changed network for the states as they are.
    fn restart(
        &mut self,
        equipment: &mut Equipment,
        solver: &mut Solver,
    ) -> Result<(), SolveError> {
        self.take_orders(equipment);
        equipment.solve_changes(solver)?;
        if !solver.is_framed {
            for index in self.equations.reframe(&mut self.states, solver, equipment) {
                self.equations.connect(index, &mut self.states, solver);
            }
        }
        self.equations.solve(&self.states, (solver, equipment.state()), &mut self.axes)?;
        self.equations.start_meters(&mut self.states, solver);
        self.equations.hand_over(&mut self.states, &self.rates, solver, equipment);
        Ok(())
    }

    /// Lets the relays and the synchronisers act, and trips what has collapsed.
    pub fn operate(
        &mut self,
        equipment: &mut Equipment,
        solver: &Solver,
    ) -> Result<(), SolveError> {
        for relay in &mut self.relays {
            let trips = relay.operate(&self.equations, &self.states, equipment)?;
            self.operations.extend(trips.then_some((relay.device, "open")));
            self.record.figures.loads_shed +=
                u64::from(trips && matches!(relay.device, ElementId::Load(_)));
        }
        for synchroniser in &mut self.synchronisers {
            let closes =
                synchroniser.operate(&self.equations, (&self.states, solver), equipment)?;
            self.operations.extend(closes.then_some((synchroniser.switch, "close")));
        }
        if self.trip_drained(equipment, solver)? || self.sleep.is_asleep {
            return Ok(());
        }
        self.find_rates(solver);
        let (equations, rates) = (&self.equations, &self.rates);
        let runaway = equations.running().find(|(_, unit)| {
            let speed = rates[unit.angle] + equations.frame(rates, unit.island);
            unit.site.is_forming && speed.abs() >= COLLAPSE_PU * equations.omega
        });
        if let Some((index, unit)) = runaway {
            let is_lost = |it: &(usize, &Unit)| {
                it.0 == index
                    || (it.1.site.is_forming && unit.island.is_some() && it.1.island == unit.island)
            };
            let mut lost: Vec<_> =
                equations.running().filter(is_lost).map(|it| it.1.site.id).collect();
            // The warning names the first.
            lost.sort_by_key(|&id| id != unit.site.id);
            self.collapse(equipment, &lost, "its frequency was 10 % from nominal")?;
        }
        Ok(())
    }

    /// Trips a store that would carry an island on no energy, and tells whether there was one. Beside
    /// a source it hands its power over within cycles, and runs on.
    fn trip_drained(
        &mut self,
        equipment: &mut Equipment,
        solver: &Solver,
    ) -> Result<bool, SolveError> {
        let equations = &self.equations;
        let drained = equations.stores.iter().find(|&&(index, store)| {
            let unit = &equations.units[index];
            unit.site.is_forming
                && unit.island.is_some()
                && equipment.store(store).is_overdrawn_by(equations.given_kw(solver, index))
        });
        let Some(&(index, _)) = drained else { return Ok(false) };
        let (id, island) = (equations.units[index].site.id, equations.units[index].island);
        let carries_on = |(other, it): (usize, &Unit)| {
            other != index && it.site.is_forming && it.island == island
        };
        let why = "it had no energy left";
        if equations.running().any(carries_on) {
            let at = equipment.clock.now.secs_f64();
            self.notes.push((id, format!("tripped at {at} s, as {why}")));
            self.trip(equipment, &[id])?;
        } else {
            self.collapse(equipment, &[id], why)?;
        }
        Ok(true)
    }

    fn collapse(
        &mut self,
        equipment: &mut Equipment,
        units: &[ElementId],
        why: &str,
    ) -> Result<(), SolveError> {
        let others = match units.len() {
            1 => String::new(),
            count => format!(" with {} more", count - 1),
        };
        let at = equipment.clock.now.secs_f64();
        self.notes.push((units[0], format!("collapsed and tripped{others} at {at} s, as {why}")));
        self.record.figures.collapses += 1;
        self.trip(equipment, units)
    }

    fn trip(&mut self, equipment: &mut Equipment, units: &[ElementId]) -> Result<(), SolveError> {
        self.operations.extend(units.iter().map(|&id| (id, "open")));
        units
            .iter()
            .try_for_each(|id| equipment.set(Setting::Closed(id.first_terminal()), 0.0).map(drop))
    }

    /// After a solve with no solution, trips the forming units of the island that gave way, or else
    /// all units that are tied to a source. If there are none, the error stands.
    fn trip_weakest(
        &mut self,
        equipment: &mut Equipment,
        solver: &Solver,
        error: SolveError,
    ) -> Result<(), SolveError> {
        let SolveError::NoSolution { node, .. } = &error else { return Err(error) };
        let (island, state) = (solver.weakest_island(), equipment.state());
        let is_lost = |(index, unit): &(usize, &Unit)| {
            let (bus, node) = unit.place(state.circuit());
            let is_on = solver.has_unit(*index) && !state.has_open(unit.site.id);
            is_on
                && solver.island_of(bus, node) == island
                && (island.is_none() || unit.site.is_forming)
        };
        let lost: Vec<_> = self
            .equations
            .units
            .iter()
            .enumerate()
            .filter(is_lost)
            .map(|it| it.1.site.id)
            .collect();
        if lost.is_empty() {
            return Err(error);
        }
        self.collapse(equipment, &lost, &format!("the voltage gave way at node {node}"))
    }
}
