//! The last steps, over which a meter that is first asked for in a swing catches up.
//!
//! A meter at every bus would cost more than the steps themselves. Its lags forget quickly, so a short
//! past gives what it would show had it always run.

use std::collections::VecDeque;

use gridloom_core::Time;
use gridloom_core::grid::SolveError;

use super::Dynamics;
use super::equations::Equations;
use super::integrator::Trajectory;
use super::meter::{Meter, lag_rates, lags_at_rest};
use super::model::{Orders, angle_of, at_angle};
use crate::solver::{Solution, Solver};
use crate::state::CircuitState;

/// Fifteen of a meter's lags, which leave 5e-6 of what came before.
const MEMORY: Time = Time::from_millis(300);
/// The longest Runge-Kutta step on those lags.
const STRIDE_S: f64 = 0.005;

struct Step {
    path: Trajectory,
    span: [Time; 2],
    /// As it was at the beginning.
    network: Solver,
    /// Those of each unit that was on, with its index.
    orders: Vec<(usize, Orders)>,
}

/// A step's network at the beginning, the middle and the end of each stride.
struct SampledStep {
    stride_s: f64,
    /// Each with the angles of the islands' frames.
    samples: Vec<(Solver, Vec<f64>)>,
    /// How fast those turn at the beginning.
    frame_rates: Vec<f64>,
}

#[derive(Default)]
pub struct History {
    steps: VecDeque<Step>,
    /// The layout and the phasors of the last rest. A copy of all its network would slow a day of profiles.
    rest: (u64, Vec<f64>),
    /// The steps up to an instant, once a meter has needed them.
    sampled: Option<(Time, Vec<SampledStep>)>,
}

impl History {
    pub fn note_rest(&mut self, solver: &Solver) {
        self.steps.clear();
        self.sampled = None;
        self.rest.0 = solver.layout();
        solver.phasors().clone_into(&mut self.rest.1);
    }
}

impl Step {
    fn sample(
        &self,
        equations: &Equations,
        state: &CircuitState,
    ) -> Result<SampledStep, SolveError> {
        let (path, [from, until]) = (&self.path, self.span);
        let (seconds, [first, last]) =
            ((until - from).secs_f64(), self.span.map(|at| path.share(at)));
        let strides = (seconds / STRIDE_S).ceil();
        let frames = |states: &[f64]| states[equations.frames.clone()].to_vec();
        let states_at = |s| Vec::from_iter((0..equations.frames.end).map(|k| path.value(k, s)));
        let mut samples = vec![(self.network.clone(), frames(&states_at(first)))];
        for half in 1..=2 * strides as usize {
            let mut states = states_at(first + (last - first) * half as f64 / (2.0 * strides));
            equations.tidy(&mut states);
            let mut network = samples[half - 1].0.clone();
            for (index, orders) in &self.orders {
                let unit = &equations.units[*index];
                let source = unit.model.source(&states[unit.states()], orders);
                network.set_source(*index, source * at_angle(states[unit.angle]));
            }
            network.follow_units(state)?;
            samples.push((network, frames(&states)));
        }
        let frame_rates = equations.frames.clone().map(|k| path.rate(k, first)).collect();
        Ok(SampledStep { stride_s: seconds / strides.max(1.0), samples, frame_rates })
    }
}

impl SampledStep {
    /// Moves a meter's states in the nominal frame through the step. A bus with no supply has none.
    fn filter(&self, meter: &Meter, states: Option<[f64; 2]>, omega: f64) -> Option<[f64; 2]> {
        let first = &self.samples[0].0;
        let island = first.island_of(meter.bus, meter.live_node(first)?);
        let of_frame = |values: &[f64]| island.map_or(0.0, |island| values[island]);
        let angle = |k: usize| {
            let (network, frames) = &self.samples[k];
            angle_of(meter.voltage(network)) + of_frame(frames)
        };
        let frequency = of_frame(&self.frame_rates) / omega;
        let mut x = states.unwrap_or_else(|| lags_at_rest(angle(0), frequency, omega));
        let h = self.stride_s;
        for middle in (1..self.samples.len()).step_by(2) {
            let rates = |k, slope: [f64; 2], by: f64| {
                lag_rates([0, 1].map(|i| x[i] + by * slope[i]), angle(k), omega)
            };
            let a = rates(middle - 1, [0.0; 2], 0.0);
            let b = rates(middle, a, h / 2.0);
            let c = rates(middle, b, h / 2.0);
            let d = rates(middle + 1, c, h);
            x = [0, 1].map(|i| x[i] + h / 6.0 * (a[i] + 2.0 * (b[i] + c[i]) + d[i]));
        }
        Some(x)
    }
}

impl Dynamics {
    fn step_over(&self, span: [Time; 2], network: Solver) -> Step {
        let orders = self.equations.running().map(|(index, unit)| (index, unit.orders)).collect();
        Step { path: self.path.clone(), span, network, orders }
    }

    /// Keeps the step that ends `now`, with the network at its beginning.
    pub(super) fn remember_step(&mut self, now: Time, network: Solver) {
        let step = self.step_over([self.path.from, now], network);
        let History { steps, sampled, .. } = &mut self.history;
        while steps.front().is_some_and(|oldest| oldest.span[1] + MEMORY <= now) {
            steps.pop_front();
        }
        steps.push_back(step);
        *sampled = None;
    }

    /// Keeps the rest that ends `now`. The solver may have moved on from it.
    pub(super) fn remember_rest(&mut self, now: Time, solver: &Solver) {
        if solver.layout() == self.history.rest.0 {
            let step = self.step_over([now; 2], solver.with_phasors(&self.history.rest.1));
            self.history.steps.push_back(step);
        }
    }

    /// Whether a meter has been added since the present step of a swing began.
    pub(super) fn is_late(&self, meter: usize) -> bool {
        self.is_swinging() && self.equations.meters[meter].angle >= self.path.len()
    }

    /// The states of such a meter in the nominal frame. `present` is the network at the beginning of
    /// the present step, unless that has ended.
    pub(super) fn catch_up(
        &mut self,
        meter: usize,
        at: Time,
        (present, state): (Option<&Solver>, &CircuitState),
    ) -> Result<Option<[f64; 2]>, SolveError> {
        if self.history.sampled.as_ref().is_none_or(|it| it.0 != at) {
            let present = present.map(|it| self.step_over([self.path.from, at], it.clone()));
            let steps = self.history.steps.iter().chain(&present);
            let sampled = steps.map(|step| step.sample(&self.equations, state));
            self.history.sampled = Some((at, sampled.collect::<Result<_, _>>()?));
        }
        let (meter, omega) = (&self.equations.meters[meter], self.equations.omega);
        let steps = self.history.sampled.iter().flat_map(|it| &it.1);
        Ok(steps.fold(None, |states, step| step.filter(meter, states, omega)))
    }

    /// Gives the late meters their states, where the step has just ended.
    pub(super) fn start_late_meters(
        &mut self,
        now: Time,
        solver: &Solver,
        state: &CircuitState,
    ) -> Result<(), SolveError> {
        for index in (0..self.equations.meters.len()).rev() {
            if !self.is_late(index) {
                break;
            }
            let Some([angle, frequency]) = self.catch_up(index, now, (None, state))? else {
                continue;
            };
            let meter = &self.equations.meters[index];
            let Some(node) = meter.live_node(solver) else { continue };
            let (first, island) = (meter.angle, solver.island_of(meter.bus, node));
            self.states[first] = angle - self.equations.frame(&self.states, island);
            self.states[first + 1] = frequency;
            let meter = &mut self.equations.meters[index];
            (meter.is_live, meter.island) = (true, island);
        }
        self.history.sampled = None;
        Ok(())
    }
}
