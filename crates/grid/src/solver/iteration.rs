//! The current-injection power flow: each pass injects the devices' excess currents and solves the matrix.
//!
//! From a cold start the matrix holds nameplate admittances, which is OpenDSS's iteration and so
//! finds the same solution where there are several. After that it holds the devices' tangents at
//! some recent solution, and is renewed only when the passes that it costs outweigh the renewal.
#![expect(clippy::inline_always, reason = "vector code is compiled into its dispatcher")]

use std::sync::Arc;

use fearless_simd::{dispatch, f64x8, prelude::*};
use gridloom_core::grid::SolveError;
use num_complex::Complex64;

use super::injections::{Balance, Slopes};
use super::phasors::{add_phasor, magnitude, phasor};
use super::sparse::{EARTH, Reals, Slot};
use super::{Reuse, Solver, sparse};
use crate::state::CircuitState;

/// How to go about it.
#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    /// With the factors as they are.
    FixedPoint,
    /// With new tangents whenever progress is slow.
    Chord,
    /// With new tangents at every pass, and short steps.
    Newton,
}

/// How far a move of the voltages went, in per unit, and the mismatch that it left; zeros for none.
#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub step: f64,
    pub mismatch: f64,
}

/// The iteration gave up.
pub enum Diverged {
    /// It was going round and round in small steps.
    Cycling,
    Otherwise,
}

/// Loads that cross the edges of their bands to and fro move the voltages by less than this, in
/// per unit.
const CYCLE_PU: f64 = 0.01;

/// Where the PV curve of a constant power behind a reactance turns back, in per unit.
const NOSE_PU: f64 = std::f64::consts::FRAC_1_SQRT_2;

/// How often generators may reach or leave their limits in one solve.
const LIMIT_ROUNDS: u32 = 50;

/// About what renewing the factors costs, in passes, times the share of them that it saves.
const RENEWAL_PASSES: u32 = 300;
/// Rounding leaves up to this in ill-conditioned circuits, in per unit.
const NOISE_PU: f64 = 1e-8;
/// The longest step of [`Method::Newton`], in per unit.
const NEWTON_STEP_PU: f64 = 0.1;
/// The finest step by which the devices' power is raised towards a hard solution.
const FINEST_SHARE: f64 = 1.0 / 4096.0;

impl Solver {
    /// Tries ever stronger means until one finds the voltages.
    pub(super) fn solve(
        &mut self,
        state: &CircuitState,
        head_start: Progress,
    ) -> Result<(), SolveError> {
        self.injections.freeze(self.simd, Vec::new(), &self.voltages);
        if self.reuse != Reuse::Nothing {
            if self.reuse == Reuse::Voltages || self.slow_passes > RENEWAL_PASSES {
                self.build_jacobian(Slopes::Tangent);
            }
            if self.converge_or_relax(Method::Chord, head_start) {
                return Ok(());
            }
            self.pv_buses.restart(&mut self.injections);
        }
        if !self.pv_buses.is_empty() && self.start_balanced() {
            self.build_jacobian(Slopes::Tangent);
            if self.converge(Method::Chord, Progress::default()).is_ok() {
                return Ok(());
            }
            self.pv_buses.restart(&mut self.injections);
        }
        if self.solve_by_tangents() {
            return Ok(());
        }
        // Only tangents can hold a generator's voltage.
        for method in [Method::FixedPoint, Method::Newton] {
            match method {
                Method::FixedPoint if !self.pv_buses.is_empty() => continue,
                Method::FixedPoint => _ = self.start_cold(),
                _ => self.start_flat(state)?,
            }
            if self.converge_or_relax(method, Progress::default()) {
                self.reuse = Reuse::Voltages;
                return Ok(());
            }
        }
        self.pv_buses.restart(&mut self.injections);
        self.solve_by_continuation(state).or_else(|failure| {
            let mut cold = self.clone();
            cold.start_cold();
            cold.relaxed().map(|relaxed| *self = relaxed).ok_or(failure)
        })
    }

    /// Takes tangents at the last live voltages, or after one cold pass, and so needs few passes.
    /// It stands only where OpenDSS's iteration has no other solution to find.
    fn solve_by_tangents(&mut self) -> bool {
        let is_plain = self.pv_buses.is_empty() && self.ybus.units.is_empty();
        if !is_plain || self.injections.has_jumps() || self.has_islands() || self.is_fault_on() {
            return false;
        }
        let is_sound = |start: Balance| start.lowest_pu >= NOSE_PU;
        if !(self.start_from_last_live().is_some_and(is_sound) || is_sound(self.start_cold())) {
            return false;
        }
        self.build_jacobian(Slopes::Tangent);
        self.converge(Method::Chord, Progress::default()).is_ok() && self.lowest_pu >= NOSE_PU
    }

    /// `None` if a node has never been live, since a bus with no base takes its scale from here.
    fn start_from_last_live(&mut self) -> Option<Balance> {
        let (last_live, ybus) = (self.last_live.as_ref()?.as_chunks::<2>().0, &*self.ybus);
        let voltages = self.voltages.as_chunks_mut().0;
        let slots = (0..ybus.wiring.count()).map(|node| ybus.kron.slot(node));
        for slot in slots.filter(|&slot| slot != EARTH).map(|slot| slot as usize) {
            voltages[slot] = Some(last_live[slot]).filter(|&volts| volts != [0.0; 2])?;
        }
        ybus.per_volt.get_or_init(|| self.typical_voltages());
        Some(self.injections.evaluate(self.simd, &self.voltages))
    }

    /// The voltages, with an earlier one for each slot that is dead.
    pub(super) fn last_live_voltages(&self) -> Reals {
        let mut voltages = self.voltages.clone();
        if let Some(earlier) = &self.last_live {
            for (now, &earlier) in voltages.iter_mut().zip(earlier.iter()) {
                *now = if *now == 0.0 { earlier } else { *now };
            }
        }
        voltages
    }

    fn converge_or_relax(&mut self, method: Method, head_start: Progress) -> bool {
        match self.converge(method, head_start) {
            Ok(()) => true,
            Err(Diverged::Cycling) => self.relaxed().map(|relaxed| *self = relaxed).is_some(),
            Err(Diverged::Otherwise) => false,
        }
    }

    /// Continuation: follows the solution from no load up to full load.
    fn solve_by_continuation(&mut self, state: &CircuitState) -> Result<(), SolveError> {
        let full = self.clone();
        let (mut reached, mut stride, mut weakest) = (0.0, 0.25, EARTH);
        self.scale_from(&full, 0.0);
        self.start_flat(state)?;
        while reached < 1.0 {
            let share = f64::min(reached + stride, 1.0);
            let mut trial = self.clone();
            trial.scale_from(&full, share);
            if trial.converge(Method::Newton, Progress::default()).is_ok() {
                weakest = trial.furthest_from(&self.voltages);
                (*self, reached) = (trial, share);
            } else if stride > FINEST_SHARE {
                stride /= 2.0;
            } else {
                let slot =
                    if weakest == EARTH { trial.furthest_from(&self.voltages) } else { weakest };
                *self = Self { reuse: Reuse::Nothing, ..full };
                self.weakest = self.ybus.node_in(slot);
                let node = self.ybus.node_name(state.circuit(), self.weakest);
                return Err(SolveError::NoSolution { node, share: reached });
            }
        }
        Ok(())
    }

    fn scale_from(&mut self, full: &Self, share: f64) {
        self.injections = full.injections.scaled(share);
        self.pv_buses.scale_from(&full.pv_buses, share, &mut self.injections);
    }

    /// The slot whose voltage differs most from these, or is not a number.
    fn furthest_from(&self, voltages: &[f64]) -> Slot {
        let moves = self.voltages.iter().zip(voltages).zip(self.per_volt());
        let moves = moves.map(|((new, old), per_volt)| ((new - old) * per_volt).abs());
        let furthest = moves.enumerate().skip(2).max_by(|a, b| a.1.total_cmp(&b.1));
        furthest.map_or(EARTH, |(real, _)| (real / 2) as Slot)
    }

    /// Solves with every device as its nameplate admittance.
    pub(super) fn start_cold(&mut self) -> Balance {
        self.build_jacobian(Slopes::Nameplate);
        self.pass();
        self.ybus.per_volt.get_or_init(|| self.typical_voltages());
        self.injections.evaluate(self.simd, &self.voltages)
    }

    /// Starts from the voltages with nothing connected, wherever the sources reach.
    fn start_flat(&mut self, state: &CircuitState) -> Result<(), SolveError> {
        self.start_cold();
        let ybus = &*self.ybus;
        for (node, v) in (1..).zip(Self::without_load(state)?.into_iter().flatten()) {
            let slot = ybus.kron.slot(node);
            if slot != EARTH && v.l1_norm() > 0.0 {
                self.voltages[2 * slot as usize..][..2].copy_from_slice(&[v.re, v.im]);
            }
        }
        Ok(())
    }

    /// A bus's base voltage or, if it has none, the largest of its present voltages.
    pub(super) fn typical_voltages(&self) -> Reals {
        let ybus = &*self.ybus;
        let mut per_volt = ybus.kron.pattern.vector();
        for (bus, base) in ybus.base_volts.iter().enumerate() {
            let slots = ybus.wiring.of_bus(bus).map(|node| ybus.kron.slot(node));
            let sizes = slots.clone().map(|slot| magnitude(phasor(&self.voltages, slot)));
            let volts = base.unwrap_or_else(|| sizes.fold(1.0, f64::max));
            for slot in slots.filter(|&slot| slot != EARTH) {
                per_volt[2 * slot as usize..][..2].fill(1.0 / volts);
            }
        }
        per_volt
    }

    pub(super) fn per_volt(&self) -> &[f64] {
        self.ybus.per_volt.get().map_or(&[], |per_volt| per_volt)
    }

    /// Builds the Jacobian, which is Ybus plus the slopes of the devices and the PV buses, and
    /// factorises it.
    pub(super) fn build_jacobian(&mut self, slopes: Slopes) {
        let kron = &self.ybus.kron;
        match Arc::get_mut(&mut self.factors).filter(|own| own.len() == kron.matrix.len()) {
            Some(own) => own.copy_from_slice(&kron.matrix),
            None => self.factors = Arc::new(kron.matrix.clone()),
        }
        let (pattern, matrix) = (&kron.pattern, Arc::make_mut(&mut self.factors));
        for &(row, column, y) in &self.adjusted.entries {
            pattern.add_admittance(matrix, row, column, y);
        }
        self.injections.linearise(self.simd, slopes, &self.voltages, pattern, matrix);
        let about = (slopes == Slopes::Tangent).then_some(&*self.voltages);
        self.pv_buses.linearise(&self.injections, about, pattern, matrix);
        self.limiters.linearise(&self.ybus, (&self.levels, &self.voltages), slopes, matrix);
        sparse::eliminate(self.simd, pattern, matrix, 0..pattern.pivots.len());
        if slopes == Slopes::Tangent {
            self.injections.evaluate(self.simd, &self.voltages);
        }
        (self.reuse, self.slow_passes) = (Reuse::Factors, 0);
    }

    /// Solves the matrix for the present currents. The voltages before that are left in `spare`.
    pub(super) fn pass(&mut self) {
        let currents = &mut self.spare;
        currents.fill(0.0);
        for &(norton, slot, amps) in &self.ybus.norton_amps {
            add_phasor(currents, slot, amps * self.levels[norton]);
        }
        self.injections.inject(self.simd, currents);
        self.pv_buses.inject(&self.injections, &self.voltages, currents);
        if !self.ybus.units.is_empty() {
            self.limiters.inject(&self.ybus, (&self.levels, &self.voltages), currents);
        }
        currents[..2].fill(0.0);
        self.ybus.kron.sweep.solve(self.simd, &self.factors, currents);
        std::mem::swap(&mut self.voltages, &mut self.spare);
    }

    /// The largest change of a real or an imaginary part since these voltages, in per unit.
    pub(super) fn step_from(&self, before: &[f64]) -> f64 {
        dispatch!(self.simd, simd => largest_change(simd, &self.voltages, before, self.per_volt()))
    }

    pub(super) fn converge(
        &mut self,
        method: Method,
        head_start: Progress,
    ) -> Result<(), Diverged> {
        for _ in 0..LIMIT_ROUNDS {
            self.iterate(method, head_start)?;
            if !self.pv_buses.review_limits(&mut self.injections, &self.voltages, self.tolerance)
                && !self.share_slack()
            {
                return Ok(());
            }
        }
        Err(Diverged::Otherwise)
    }

    fn iterate(&mut self, method: Method, head_start: Progress) -> Result<(), Diverged> {
        self.injections.refresh(self.simd, &self.voltages);
        let limit: u32 = if method == Method::FixedPoint { 400 } else { 60 };
        let Progress { step: mut last_step, mismatch: mut last_mismatch } = head_start;
        for pass in 1..=limit {
            if method == Method::Newton || self.pv_buses.is_stale || self.limiters.is_stale {
                self.build_jacobian(Slopes::Tangent);
            }
            self.pass();
            let step = self.step_from(&self.spare);
            let share =
                if method == Method::Newton { (NEWTON_STEP_PU / step).min(1.0) } else { 1.0 };
            let droop_var = self.pv_buses.absorb(&mut self.injections, &self.voltages, share);
            if share < 1.0 {
                for (new, old) in self.voltages.iter_mut().zip(self.spare.iter()) {
                    *new = old + (*new - old) * share;
                }
            }
            let balance = self.injections.evaluate(self.simd, &self.voltages);
            if !(step.is_finite() && balance.mismatch.is_finite()) {
                return Err(Diverged::Otherwise);
            }
            self.lowest_pu = balance.lowest_pu;
            self.drawn = balance.drawn - Complex64::new(0.0, droop_var);
            // The mismatch is one pass ahead of the step, and shows a load that has just jumped.
            let mut shrink = f64::max(step / last_step, balance.mismatch / last_mismatch);
            if pass == 1 {
                // A predictor from older factors can come close by luck, which says nothing of the rate.
                shrink = shrink.max(self.step_per_va * balance.mismatch / step);
            } else if last_mismatch > 0.0 {
                self.step_per_va = step / last_mismatch;
            }
            let stalled = pass > 8 && step >= last_step && step <= NOISE_PU;
            if stalled || error_left(step, shrink) <= self.tolerance {
                self.slow_passes += pass.saturating_sub(if head_start.step > 0.0 { 1 } else { 2 });
                return Ok(());
            }
            (last_step, last_mismatch) = (step, balance.mismatch);
            if method == Method::Chord && pass % 4 == 0 && shrink > 0.2 {
                self.build_jacobian(Slopes::Tangent);
            }
        }
        Err(if last_step < CYCLE_PU { Diverged::Cycling } else { Diverged::Otherwise })
    }
}

/// How far the voltages may still be from the solution, after a step that was `shrink` times the
/// one before. Steps that go on shrinking so add up to a geometric series; the rate is doubled,
/// and given a floor, since the first steps die away faster than the later ones. If they do not
/// shrink well, the step itself is the measure, as in OpenDSS.
fn error_left(step: f64, shrink: f64) -> f64 {
    let rate = (2.0 * shrink).max(0.02);
    // A step is measured along the axes, so the phasor may have moved by √2 times as much.
    std::f64::consts::SQRT_2 * step * if shrink < 0.25 { rate / (1.0 - rate) } else { 1.0 }
}

/// Not a number if any of the values is not.
#[inline(always)]
fn largest_change<S: Simd>(simd: S, new: &[f64], old: &[f64], per_volt: &[f64]) -> f64 {
    let (mut largest, mut sum) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 0.0));
    let pairs = new.as_chunks::<8>().0.iter().zip(old.as_chunks::<8>().0);
    for ((new, old), per_volt) in pairs.zip(per_volt.as_chunks::<8>().0) {
        let change = f64x8::load_array_ref(simd, new) - f64x8::load_array_ref(simd, old);
        let change = (change * f64x8::load_array_ref(simd, per_volt)).abs();
        largest = largest.max(change);
        sum += change;
    }
    if sum.is_finite().all_true() { largest.reduce_max() } else { f64::NAN }
}
