//! Being at rest: starting there, finding it again, and staying there through small changes.

use std::cell::Cell;

use gridloom_core::Time;
use gridloom_core::grid::SolveError;
use num_complex::Complex64;

use super::Dynamics;
use super::meter::rotation_of;
use super::model::{Orders, Terminal, UnitRole, wrapped};
use super::rest::{Goal, SteadyState};
use super::stability::{CheckedPowers, is_unstable};
use super::stepping::FIRST_STEP;
use crate::equipment::Equipment;
use crate::solver::{Solver, magnitude};
use crate::spec::DynamicsSpec;
use crate::state::CircuitState;

/// The steady state is looked for once nothing has changed for this long, and no state moves by more
/// than so many tolerances in a second.
const QUIET: Time = Time::from_millis(500);
const QUIET_RATE: f64 = 1000.0;
/// The feeder sleeps once every state is within so many tolerances of it.
const NEAR: f64 = 20.0;

#[derive(Default)]
pub struct Sleep {
    pub is_asleep: bool,
    steady: SteadyState,
    /// The network in the steady state, once that has been found.
    found: Option<Solver>,
    /// When it may next be looked for, and how long to wait after that.
    next_search: Time,
    patience: Time,
    /// The tolerance of the feeder's own power flow.
    resting_tolerance: f64,
    checked: CheckedPowers,
}

impl Dynamics {
    /// Turns the devices into units, at rest on their present powers. The snapshot is not at rest, since it
    /// gives each phase a third of the power, and a balanced source does not.
    pub fn start(
        &mut self,
        equipment: &mut Equipment,
        solver: &mut Solver,
    ) -> Result<(), SolveError> {
        equipment.solve_changes(solver)?;
        self.has_new_orders(equipment);
        self.sleep.resting_tolerance = solver.tolerance();
        for (index, unit) in self.equations.units.iter_mut().enumerate() {
            let orders = unit.present_orders(index, equipment);
            unit.orders = Orders { frequency_offset: 0.0, voltage_offset: 0.0, ..orders };
            let voltages = unit.bus_voltages(equipment.circuit(), solver);
            unit.site.rotation = rotation_of(voltages);
            let voltage = Some(unit.site.positive(voltages)).filter(|&it| magnitude(it) > 0.5);
            let voltage = voltage.unwrap_or(Complex64::ONE);
            unit.start_phase = voltage / magnitude(voltage);
            equipment.units[index].source =
                (orders.power / voltage).conj() + unit.site.admittance * voltage;
        }
        equipment.connect_units(self.equations.units.iter().map(|unit| unit.site).collect());
        solver.set_tolerance(self.network_tolerance().min(solver.tolerance()));
        equipment.solve_changes(solver)?;
        self.states = vec![0.0; self.equations.size()];
        self.rates = self.states.clone();
        self.equations.reframe(&mut self.states, solver, equipment);

        let (equations, steady) = (&mut self.equations, &mut self.sleep.steady);
        steady.begin(equations, &self.states, equations.references.iter().map(|_| 0.0));
        let mut search = |tolerance| {
            steady.search(equations, (solver, equipment.state()), Goal::Start, tolerance, |_| true)
        };
        if !(search(self.spec.tolerance / 100.0)? || search(self.spec.tolerance)?) {
            let mismatches = steady.mismatches(equations, solver, Goal::Start).chunks(2);
            let sizes = mismatches.map(|pair| pair.iter().map(|it| it.abs()).sum::<f64>());
            let worst = equations.running().zip(sizes).max_by(|a, b| a.1.total_cmp(&b.1));
            let id = equations.units[worst.map_or(0, |((index, _), _)| index)].site.id;
            let problem = "has no steady state at its first power: check its rating, its kV and its impedances";
            return Err(equipment.circuit().unusable(id, problem));
        }
        for index in 0..equations.units.len() {
            let at = steady.terminal(equations, solver, index);
            let unit = &mut equations.units[index];
            if equations.references.contains(&index) {
                unit.balancing = Some([unit.orders.power.re, at.power.re]);
                unit.orders.power.re = at.power.re;
            }
            let (voltage, power) = (Complex64::ONE, unit.orders.power);
            let nominal =
                Terminal { voltage, current: power.conj(), power, mean_voltage: 1.0, ..at };
            let at = if unit.is_on() { at } else { nominal };
            unit.model.start(&at, &unit.orders);
            let [power, other] =
                unit.model.rest(&at, &unit.orders, &mut steady.states[unit.states()]).mismatch;
            if unit.is_on() && power.abs().max(other.abs()) > NEAR * self.spec.tolerance {
                self.notes.push((
                    unit.site.id,
                    "does not start at rest: its first power is beyond its limits".into(),
                ));
            }
        }
        steady.mismatches(equations, solver, Goal::Rest);
        steady.finish(equations, solver);
        self.states.clone_from(&steady.states);
        equations.start_meters(&mut self.states, solver);
        (self.is_started, self.changes_seen) = (true, equipment.changes.count);
        self.wake(equipment.clock.now, solver);
        if self.notes.is_empty() {
            self.check_stability(solver, "first steady state");
        }
        if !(self.spec.sleep && self.notes.is_empty() && self.try_to_sleep(solver)) {
            self.equations.solve(&self.states, (solver, equipment.state()), &mut self.axes)?;
        }
        self.equations.hand_over(&mut self.states, &self.rates, solver, equipment);
        Ok(())
    }

    /// For the steady state that was just found. If that is unstable, the feeder never sleeps again.
    fn check_stability(&mut self, solver: &Solver, which: &str) {
        let (equations, sleep) = (&self.equations, &mut self.sleep);
        sleep.checked.add(equations, solver);
        if is_unstable(equations, &sleep.steady.states, solver) {
            let why = format!("is on a feeder whose {which} is unstable, so any disturbance grows");
            self.notes.extend(equations.running().next().map(|(_, it)| (it.site.id, why)));
            self.spec.sleep = false;
        }
    }

    pub(super) fn wake(&mut self, now: Time, solver: &mut Solver) {
        let tolerance = self.network_tolerance();
        let sleep = &mut self.sleep;
        if std::mem::take(&mut sleep.is_asleep) || self.stepper.length == Time::ZERO {
            self.stepper.length = FIRST_STEP;
        }
        (sleep.found, sleep.next_search, sleep.patience) = (None, now + QUIET, QUIET * 10);
        solver.set_tolerance(tolerance.min(sleep.resting_tolerance));
    }

    fn is_quiet(&self) -> bool {
        self.equations
            .steering()
            .flatten()
            .all(|k| self.rates[k].abs() <= QUIET_RATE * self.spec.tolerance)
    }

    /// For states that should be steady, and the network solved for them. The rates are checked, since a
    /// model's steady state may leave out one of its limits.
    fn try_to_sleep(&mut self, solver: &mut Solver) -> bool {
        self.find_rates(solver);
        if !self.is_quiet() {
            return false;
        }
        self.rates.fill(0.0);
        let frames = self.rates[self.equations.frames.clone()].iter_mut();
        frames
            .zip(&self.sleep.steady.frequencies)
            .for_each(|(rate, it)| *rate = it * self.equations.omega);
        solver.set_tolerance(self.sleep.resting_tolerance);
        self.sleep.is_asleep = true;
        true
    }

    /// Goes to the steady state if that is near.
    pub(super) fn falls_asleep(
        &mut self,
        now: Time,
        state: &CircuitState,
        solver: &mut Solver,
    ) -> bool {
        if !self.spec.sleep {
            return false;
        }
        let tolerance = self.spec.tolerance;
        if now >= self.sleep.next_search && self.is_quiet() {
            let (equations, sleep, mut trial) = (&self.equations, &mut self.sleep, solver.clone());
            let frequencies =
                self.rates[equations.frames.clone()].iter().map(|it| it / equations.omega);
            sleep.steady.begin(
                equations,
                &self.states,
                frequencies.take(equations.references.len()),
            );
            let is_found = sleep.steady.search(
                equations,
                (&mut trial, state),
                Goal::Rest,
                tolerance / 10.0,
                |_| true,
            ) == Ok(true);
            sleep.steady.finish(equations, &trial);
            sleep.found = is_found.then_some(trial);
            (sleep.next_search, sleep.patience) = (now + sleep.patience, sleep.patience * 2);
        }
        let steady = &self.sleep.steady.states;
        let is_near = |k: usize| {
            let gap = steady[k] - self.states[k];
            gap.abs() < 7.0 && wrapped(gap).abs() <= NEAR * tolerance * (1.0 + steady[k].abs())
        };
        let is_there =
            self.sleep.found.is_some() && self.equations.steering().flatten().all(is_near);
        let Some(mut found) = self.sleep.found.take_if(|_| is_there) else { return false };

        let (equations, before) = (&self.equations, self.states.clone());
        self.states[..equations.frames.start].copy_from_slice(&steady[..equations.frames.start]);
        for meter in equations.meters.iter().filter(|meter| meter.is_live) {
            let frequency =
                meter.island.map_or(0.0, |island| self.sleep.steady.frequencies[island]);
            meter.set_at_rest(&found, &mut self.states, frequency, equations.omega);
        }
        if self.try_to_sleep(&mut found) {
            *solver = found;
        } else {
            self.states = before;
            self.find_rates(solver);
        }
        self.sleep.is_asleep
    }

    /// While a source holds the frequency, takes a small change straight to the new steady state, and
    /// tells whether it did.
    ///
    /// An order or an event is small if it moves no unit's power by more than `wake_above`. Profiles and
    /// the feeder's own controllers move reactive power and sunlight all day, and start no swing by that.
    /// Theirs is small if it puts no more than `profiles_wake_above` out of balance at any rotor or droop.
    pub(super) fn follow_at_rest(
        &mut self,
        equipment: &mut Equipment,
        solver: &mut Solver,
        is_ordered: bool,
    ) -> bool {
        let DynamicsSpec { wake_above, profiles_wake_above, .. } = self.spec;
        let most = profiles_wake_above.unwrap_or(10.0 * wake_above);
        let most = if is_ordered { wake_above } else { most };
        let is_tied =
            self.equations.references.is_empty() && !equipment.changes.topology && solver.is_framed;
        if !(self.sleep.is_asleep && is_tied && most > 0.0) {
            return false;
        }
        let mut powers = Vec::new();
        for (index, unit) in self.equations.running() {
            if is_ordered {
                powers.push(self.equations.power(solver, index));
            } else if unit.role == UnitRole::Following {
                let rise = unit.present_orders(index, equipment).power - unit.orders.power;
                let voltage = unit.site.positive(solver.legs(index)[0]);
                solver.set_source(index, solver.source(index) + (rise / voltage).conj());
            }
        }
        self.take_orders(equipment);
        let solved = match equipment.solve_changes(solver) {
            Ok(false) => solver.follow_units(equipment.state()).is_ok(),
            solved => solved.is_ok(),
        };
        if !(solved && solver.is_framed) {
            return false;
        }
        let (equations, steady) = (&self.equations, &mut self.sleep.steady);
        let have_stayed = |solver: &Solver| {
            equations
                .running()
                .zip(&powers)
                .all(|((index, _), it)| magnitude(equations.power(solver, index) - it) <= most)
        };
        steady.begin(equations, &self.states, std::iter::empty());
        let swing_pu = Cell::new(0.0_f64);
        let are_balanced = |gaps: &[f64]| {
            equations.running().zip(gaps.chunks(2)).all(|((_, unit), gap)| {
                if let UnitRole::Forming { droop } = unit.role
                    && gap[0].abs() > NEAR * self.spec.tolerance
                {
                    swing_pu.set(swing_pu.get().max(droop * gap[0].abs()));
                }
                gap[0].abs() <= most || (unit.role == UnitRole::Following && !is_ordered)
            })
        };
        let (state, tolerance) = (equipment.state(), self.spec.tolerance);
        let is_small = have_stayed(solver)
            && steady.search(equations, (solver, state), Goal::Rest, tolerance, are_balanced)
                == Ok(true)
            && have_stayed(solver)
            && !solver.has_limited_unit();
        if !is_small {
            return false;
        }
        steady.finish(equations, solver);
        if !self.sleep.checked.cover(equations, solver) {
            let at = equipment.clock.now.secs_f64();
            self.check_stability(solver, &format!("steady state at {at} s"));
        }
        if self.spec.sleep {
            self.states.clone_from(&self.sleep.steady.states);
            let skipped_hz = &mut self.record.figures.skipped_hz;
            *skipped_hz = skipped_hz.max(swing_pu.get() * self.equations.hertz(0.0));
        }
        self.spec.sleep
    }
}
