//! Choosing the next step, and where it must end early.

use gridloom_core::Time;
use gridloom_core::grid::SolveError;

use super::integrator::{DormandPrince, growth};
use super::model::at_angle;
use super::relays::SAMPLES;
use super::{COLLAPSE_PU, Dynamics};
use crate::equipment::Equipment;
use crate::roots::first_instant;
use crate::solver::Solver;
use crate::state::CircuitState;

/// The first step after a rest.
pub const FIRST_STEP: Time = Time::from_millis(5);
/// The method is stable on the meters' lags up to 66 ms. The feeder's controllers and its voltage
/// limits are also looked at once in each step.
const LONGEST_STEP: Time = Time::from_millis(50);
const SHORTEST_STEP: Time = Time::from_nanos(100);

#[derive(Default)]
pub struct Stepper {
    method: DormandPrince,
    /// What to try next.
    pub length: Time,
    last_error: f64,
    /// The end of the step if nothing cuts it, and the network there.
    pub ahead: Option<(Time, Solver)>,
    /// The states that began the step at a limit, each with that and the sign of leaving it.
    held: Vec<(usize, f64, f64)>,
}

fn hold(held: &[(usize, f64, f64)], states: &[f64], rates: &mut [f64]) {
    for &(state, limit, inwards) in held {
        if (states[state] - limit) * inwards <= 0.0 && rates[state] * inwards < 0.0 {
            rates[state] = 0.0;
        }
    }
}

impl Dynamics {
    /// For the states as they stand, for which the network is solved. A state within its limits
    /// ignores them, which keeps its polynomial smooth up to the root at which the step is cut.
    pub(super) fn find_rates(&mut self, solver: &Solver) {
        let (equations, states, held) = (&self.equations, &self.states, &mut self.stepper.held);
        self.axes.clear();
        self.axes.extend(equations.units.iter().map(|unit| at_angle(states[unit.angle])));
        equations.rates(states, solver, &self.axes, &mut self.rates);
        held.clear();
        for &(state, [low, high]) in &equations.limits {
            held.extend((states[state] <= low).then_some((state, low, 1.0)));
            held.extend((states[state] >= high).then_some((state, high, -1.0)));
        }
        hold(held, states, &mut self.rates);
    }

    /// Takes the next step ahead, or lets the feeder sleep. If units collapse instead, the equipment has
    /// changes that must be taken first.
    pub fn plan(
        &mut self,
        equipment: &mut Equipment,
        solver: &mut Solver,
    ) -> Result<(), SolveError> {
        let now = equipment.clock.now;
        self.states[self.equations.energies.clone()].fill(0.0);
        if self.sleep.is_asleep || self.falls_asleep(now, equipment.state(), solver) {
            self.equations.powers(solver, &mut self.rates[self.equations.energies.clone()]);
            self.path.set_straight(now, &self.states, &self.rates);
            self.history.note_rest(solver);
            let looking = self.synchronisers.iter().filter(|it| it.is_looking(now));
            let waits = looking
                .filter_map(|it| it.wait(&self.equations, &self.states, &self.rates, solver));
            self.until = waits.min().map_or(Time::MAX, |wait| now + wait);
        } else if self.step(equipment, solver)? {
            self.cut_at_roots(equipment, solver);
        } else {
            return Ok(());
        }
        for (k, &(unit, store)) in self.equations.stores.iter().enumerate() {
            equipment
                .meter_unit(store, self.equations.units[unit].is_on().then(|| self.mean_kw(2 + k)));
        }
        Ok(())
    }

    /// The mean rate of one of the energies, over the time that the path holds.
    pub(super) fn mean_kw(&self, energy: usize) -> f64 {
        let (state, path) = (self.equations.energies.start + energy, &self.path);
        match self.until.saturating_sub(path.from) {
            length if self.sleep.is_asleep || length == Time::ZERO => path.rate(state, 0.0),
            length => path.value(state, path.share(self.until)) / length.secs_f64(),
        }
    }

    /// Tells whether it found one that meets the tolerance.
    fn step(&mut self, equipment: &mut Equipment, solver: &Solver) -> Result<bool, SolveError> {
        let now = equipment.clock.now;
        loop {
            let (length, mut ahead) = (self.stepper.length, solver.clone());
            let tried = self.attempt(length, equipment.state(), &mut ahead);
            let (error, worst) = if tried.is_ok() { self.largest_error() } else { (f64::NAN, 0) };
            let stepper = &mut self.stepper;
            let factor = growth(error, if error <= 1.0 { stepper.last_error } else { 1.0 });
            stepper.length = Time::from_secs_f64(length.secs_f64() * factor).min(LONGEST_STEP);
            if error <= 1.0 {
                stepper.method.accept(now, &self.states, length.secs_f64(), &mut self.path);
                (stepper.last_error, self.until) = (error, now + length);
                stepper.ahead = Some((self.until, ahead));
                return Ok(true);
            } else if stepper.length < SHORTEST_STEP {
                stepper.length = FIRST_STEP;
                let units = self.equations.running().map(|(_, unit)| unit);
                let culprit =
                    units.filter(|unit| unit.angle <= worst).last().map(|unit| unit.site.id);
                match (tried, culprit) {
                    (Err(error), _) => self.trip_weakest(equipment, &ahead, error)?,
                    (_, Some(id)) => {
                        self.collapse(equipment, &[id], "its states changed too fast to follow")?
                    }
                    _ => {
                        return Err(SolveError::Other(
                            "the frequency meters cannot be integrated".into(),
                        ));
                    }
                }
                return Ok(false);
            }
        }
    }

    fn attempt(
        &mut self,
        length: Time,
        state: &CircuitState,
        ahead: &mut Solver,
    ) -> Result<(), SolveError> {
        let Self { equations, stepper: Stepper { method, held, .. }, axes, .. } = self;
        method.attempt((&self.states, &self.rates), length.secs_f64(), |states, rates| {
            // The step is refused for its error, and the power flow is spared a hopeless search.
            if states[..equations.frames.end].iter().any(|it| it.is_nan() || it.abs() > 1e6) {
                rates.fill(f64::NAN);
                return Ok(());
            }
            equations.solve(states, (ahead, state), axes)?;
            equations.rates(states, ahead, axes, rates);
            hold(held, states, rates);
            Ok(())
        })
    }

    /// In tolerances, with a state of the unit or meter that has it.
    fn largest_error(&self) -> (f64, usize) {
        let mut largest = (0.0, 0);
        for states in self.equations.steering() {
            let scaled = states
                .clone()
                .map(|k| self.stepper.method.errors[k] / (1.0 + self.states[k].abs()));
            let square = scaled.map(|it| it * it).sum::<f64>() / states.len() as f64;
            if square.is_nan() {
                let is_lost = |&k: &usize| !self.rates[k].is_finite();
                return (f64::NAN, (0..self.rates.len()).find(is_lost).unwrap_or(states.start));
            } else if square > largest.0 {
                largest = (square, states.start);
            }
        }
        (largest.0.sqrt() / self.spec.tolerance, largest.1)
    }

    /// Ends the step where a state meets a limit, a relay or a synchroniser changes its mind, or a unit collapses.
    fn cut_at_roots(&mut self, equipment: &mut Equipment, solver: &Solver) {
        let (equations, path, mut until) = (&self.equations, &self.path, self.until);
        let mut cut = |holds: &dyn Fn(f64) -> bool| {
            until = first_instant([path.from, until], SAMPLES, |at| holds(path.share(at)))
                .unwrap_or(until);
        };
        for &(state, [low, high]) in &equations.limits {
            let ([least, most], first) = (path.bounds(state), self.states[state]);
            if first > low && least <= low {
                cut(&|s| path.value(state, s) <= low);
            }
            if first < high && most >= high {
                cut(&|s| path.value(state, s) >= high);
            }
        }
        let most = COLLAPSE_PU * equations.omega;
        for (_, unit) in equations.running().filter(|(_, unit)| unit.site.is_forming) {
            let angles = || {
                unit.island.map(|it| equations.frames.start + it).into_iter().chain([unit.angle])
            };
            let reach =
                |k| path.rate_bounds(k).into_iter().fold(0.0, |most: f64, it| most.max(it.abs()));
            if angles().map(reach).sum::<f64>() >= most {
                cut(&|s| angles().map(|k| path.rate(k, s)).sum::<f64>().abs() >= most);
            }
        }
        for relay in &self.relays {
            until = relay.first_change(equations, path, until).unwrap_or(until);
        }
        let (mut states, mut axes) = (Vec::new(), Vec::new());
        for synchroniser in self.synchronisers.iter().filter(|it| it.is_looking(path.from)) {
            let samples = synchroniser.samples(until - path.from, equations.omega);
            let closes = first_instant([path.from, until], samples, |at| {
                synchroniser.is_slow(equations, |k| path.value(k, path.share(at))) && {
                    let mut trial = solver.clone();
                    path.write_states(at, &mut states);
                    equations.tidy(&mut states);
                    equations.solve(&states, (&mut trial, equipment.state()), &mut axes).is_ok()
                        && synchroniser.is_in_step(equations, &states, &trial)
                }
            });
            until = closes.unwrap_or(until);
        }
        self.until = until;
    }
}
