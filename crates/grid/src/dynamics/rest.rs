//! The steady state of the units together with the network.
//!
//! Newton's method finds each unit's source and each island's frequency. Its matrix is kept for as long
//! as it serves, so that following a profile takes a few passes of the power flow.

use gridloom_core::grid::SolveError;
use num_complex::Complex64;

use super::dense::RealMatrix;
use super::equations::Equations;
use super::model::{Terminal, angle_of, at_angle};
use crate::solver::{Solution, Solver, magnitude};
use crate::state::CircuitState;

const MOST_ROUNDS: u32 = 60;
const MOST_RENEWALS: u32 = 12;
/// How far an unknown is moved to find the slopes, and the most that one round moves it.
const PROBE: f64 = 1e-6;
const LONGEST_MOVE: f64 = 0.3;
/// Weighs a frequency like a power, as a droop of 5 % does.
const FREQUENCY_SCALE: f64 = 0.05;

/// What the units are to meet.
#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    /// Their ordered powers. The largest unit of an island balances it instead, at nominal voltage and
    /// frequency.
    Start,
    /// What their own controls ask.
    Rest,
}

#[derive(Default)]
pub struct SteadyState {
    /// The inverse of the slopes, and the goal and the layout that it is for.
    inverse: RealMatrix,
    serves: Option<(Goal, u64)>,
    axes: Vec<Complex64>,
    mismatches: Vec<f64>,
    /// Where each unit's axis would lie at rest, against its present one.
    rest_axes: Vec<Complex64>,
    /// Of each island, as a deviation in per unit.
    pub frequencies: Vec<f64>,
    /// The states at rest, after a search for [`Goal::Rest`].
    pub states: Vec<f64>,
}

impl SteadyState {
    /// Sets out from these states, at these frequencies.
    pub fn begin(
        &mut self,
        equations: &Equations,
        states: &[f64],
        frequencies: impl Iterator<Item = f64>,
    ) {
        self.axes.clear();
        self.axes.extend(equations.units.iter().map(|unit| at_angle(states[unit.angle])));
        self.rest_axes.resize(self.axes.len(), Complex64::ONE);
        self.frequencies.clear();
        self.frequencies.extend(frequencies);
        states.clone_into(&mut self.states);
    }

    pub fn terminal(&self, equations: &Equations, solver: &Solver, index: usize) -> Terminal {
        let unit = &equations.units[index];
        let frequency = unit.island.map_or(0.0, |island| self.frequencies[island]);
        unit.terminal(solver.legs(index), self.axes[index], frequency, equations.omega)
    }

    /// Two for each unit that is on, and then one for each island, which keeps its frame where it is.
    pub fn mismatches(&mut self, equations: &Equations, solver: &Solver, goal: Goal) -> &[f64] {
        let first_island = 2 * equations.running().count();
        self.mismatches.resize(first_island + self.frequencies.len(), 0.0);
        for (row, (index, unit)) in equations.running().enumerate() {
            let at = self.terminal(equations, solver, index);
            let led = unit.island.filter(|&island| equations.references[island] == index);
            let (own, drift) = match goal {
                Goal::Start if led.is_some() => {
                    let gap = at.voltage - unit.start_phase;
                    ([gap.re, gap.im], at.frequency)
                }
                Goal::Start => (unit.model.start_mismatch(&at, &unit.orders), 0.0),
                Goal::Rest => {
                    let rest = unit.model.rest(&at, &unit.orders, &mut self.states[unit.states()]);
                    self.rest_axes[index] = rest.axis;
                    (rest.mismatch, led.map_or(0.0, |_| angle_of(rest.axis)))
                }
            };
            self.mismatches[2 * row..][..2].copy_from_slice(&own);
            if let Some(island) = led {
                self.mismatches[first_island + island] = drift;
            }
        }
        &self.mismatches
    }

    /// Adds to the unknowns, which are in the order of the mismatches.
    fn shift(&mut self, equations: &Equations, solver: &mut Solver, by: impl Fn(usize) -> f64) {
        let mut next = 0;
        for (index, unit) in equations.running() {
            let scale = magnitude(unit.site.admittance).max(1.0);
            solver.set_source(
                index,
                solver.source(index) + Complex64::new(by(next), by(next + 1)) * scale,
            );
            next += 2;
        }
        self.frequencies.iter_mut().zip(next..).for_each(|(it, k)| *it += by(k) * FREQUENCY_SCALE);
    }

    fn renew(&mut self, equations: &Equations, solver: &Solver, goal: Goal) -> Option<()> {
        let (mut linear, frequencies) = (solver.clone(), self.frequencies.clone());
        linear.linearise();
        linear.respond();
        let base = self.mismatches(equations, &linear, goal).to_vec();
        let mut slopes = RealMatrix::with_rows(base.len());
        for column in 0..base.len() {
            self.shift(equations, &mut linear, |k| if k == column { PROBE } else { 0.0 });
            linear.respond();
            let moved = self.mismatches(equations, &linear, goal).iter().zip(&base);
            slopes.push_column(moved.map(|(moved, base)| (moved - base) / PROBE));
            equations
                .running()
                .for_each(|(index, _)| linear.set_source(index, solver.source(index)));
            self.frequencies.clone_from(&frequencies);
        }
        self.serves = None;
        self.inverse = slopes.inverse()?;
        self.serves = Some((goal, solver.layout()));
        Some(())
    }

    /// Moves the sources of a solved network to the goal, and tells whether they got within `tolerance`.
    /// It gives up at once unless it `may_go` from the first mismatches.
    pub fn search(
        &mut self,
        equations: &Equations,
        (solver, state): (&mut Solver, &CircuitState),
        goal: Goal,
        tolerance: f64,
        may_go: impl Fn(&[f64]) -> bool,
    ) -> Result<bool, SolveError> {
        let (mut last_move, mut voltage_step, mut renewals) = (f64::INFINITY, 0.0, 0);
        let mut is_stale = self.serves != Some((goal, solver.layout()));
        let mut moves = Vec::new();
        for round in 0..MOST_ROUNDS {
            if is_stale {
                renewals += 1;
                solver.follow_units(state)?;
                if renewals > MOST_RENEWALS || self.renew(equations, solver, goal).is_none() {
                    return Ok(false);
                }
                (last_move, voltage_step) = (f64::INFINITY, 0.0);
            }
            let size = self.mismatches(equations, solver, goal).len();
            if round == 0 && !may_go(&self.mismatches) {
                return Ok(false);
            }
            moves.clear();
            moves.resize(size, 0.0);
            self.inverse.add_product(&self.mismatches, &mut moves);
            if moves.iter().any(|it| !it.is_finite()) {
                return Ok(false);
            }
            let longest = moves.iter().fold(0.0, |most: f64, it| most.max(it.abs()));
            // A pass leaves a small part of its own step undone.
            if longest <= tolerance && voltage_step <= 30.0 * tolerance {
                return Ok(true);
            }
            let share = (LONGEST_MOVE / longest).min(1.0);
            self.shift(equations, solver, |k| -share * moves[k]);
            voltage_step = match longest {
                ..0.01 => solver.pass_towards_units(state)?,
                _ => solver.follow_units(state).map(|()| 0.0)?,
            };
            is_stale = longest > 0.5 * last_move && longest > 10.0 * tolerance;
            last_move = longest;
        }
        Ok(false)
    }

    /// Completes [`states`](Self::states), after the last mismatches from [`Goal::Rest`].
    pub fn finish(&mut self, equations: &Equations, solver: &Solver) {
        for (index, unit) in equations.running() {
            self.states[unit.angle] += angle_of(self.rest_axes[index]);
        }
        for meter in equations.meters.iter().filter(|meter| meter.is_live) {
            let frequency = meter.island.map_or(0.0, |island| self.frequencies[island]);
            meter.set_at_rest(solver, &mut self.states, frequency, equations.omega);
        }
        equations.tidy(&mut self.states);
    }
}
