//! Single voltages after a few small changes of power, by compensation with sparse vectors
//! (Tinney, Brandwajn and Chan, 1985).
//!
//! It is one Newton step from a solution, worked out only along the paths up the elimination tree
//! from the devices that change and from the buses that are read. It gives up before its error can
//! reach half the tolerance.

use num_complex::Complex64;
use smallvec::SmallVec;

use super::Solver;
use super::injections::Slopes;
use super::inputs::Inputs;
use super::phasors::{add_phasor, magnitude};
use super::sparse::{Path, Reals, Slot};
use crate::circuit::ElementId;

/// A step of s per unit leaves at most this times s²: s² since the changed devices' own slopes have
/// changed, and three times the voltage drop from the curvature of constant power.
const CURVATURE: f64 = 4.0;
/// At an edge of a voltage model, a device's slope changes by at most so many times its admittance.
const KINK: f64 = 4.0;
/// Nearer to the nose of the PV curve, errors grow by more than those allow for.
const LOWEST_PU: f64 = 0.8;

pub struct Compensation {
    /// Its voltages are right only at the bus that was last asked for.
    solver: Solver,
    /// The voltages from which the step is taken.
    start: Reals,
    /// The sum of the changes' forward substitutions.
    forward: Reals,
    /// Zeros, between uses.
    room: Reals,
    /// How much further the voltages may move, in per unit.
    reach_pu: f64,
}

impl Compensation {
    /// `None` if anything but the devices' smooth laws decides the voltages.
    pub fn new(solved: &Solver) -> Option<Self> {
        let injections = &solved.injections;
        let is_plain = solved.pv_buses.is_empty()
            && solved.ybus.units.is_empty()
            && solved.ceased.is_empty()
            && solved.overloads.is_empty()
            && !(solved.has_islands() || solved.is_fault_on())
            && !(injections.has_jumps() || injections.has_balanced() || injections.is_frozen());
        if !is_plain || solved.lowest_pu < LOWEST_PU {
            return None;
        }
        let mut solver = solved.clone();
        // One Newton step leaves the whole tolerance to the changes.
        solver.build_jacobian(Slopes::Tangent);
        solver.pass();
        solver.injections.evaluate(solver.simd, &solver.voltages);
        let (start, room) = (solver.voltages.clone(), solver.ybus.kron.pattern.vector());
        let mut own = Self { solver, start, forward: room.clone(), room, reach_pu: 0.0 };
        own.reach_pu = own.reach();
        Some(own)
    }

    /// A device that crosses an edge of its model leaves an error in proportion to the step.
    fn reach(&mut self) -> f64 {
        let allowed = self.solver.tolerance / 4.0;
        let smooth = (allowed / CURVATURE).sqrt();
        let mut error_per_pu = 0.0;
        for branch in 0..self.solver.injections.len() {
            let injections = &self.solver.injections;
            if injections.margin_pu(branch, &self.start) < 2.0 * smooth {
                let current = (injections.ends(branch), injections.current(branch, &self.start));
                error_per_pu += KINK * self.respond(&[current], false);
            }
        }
        smooth.min(allowed / error_per_pu)
    }

    /// The furthest that currents across these slots move any voltage, in per unit. That is on their
    /// path, since all else hangs on it.
    fn respond(&mut self, currents: &[([Slot; 2], Complex64)], is_kept: bool) -> f64 {
        let Self { solver, forward, room, .. } = self;
        for &([from, to], amps) in currents {
            add_phasor(room, from, amps);
            add_phasor(room, to, -amps);
        }
        room[..2].fill(0.0);
        let path = Path::from(&solver.ybus.kron.pattern, currents.iter().flat_map(|it| it.0));
        path.forward(solver.simd, &solver.factors, room);
        path.reals().filter(|_| is_kept).for_each(|real| forward[real] += room[real]);
        path.back(solver.simd, &solver.factors, room);
        let (per_volt, mut furthest) = (solver.per_volt(), 0.0);
        for real in path.reals().step_by(2) {
            let [re, im] = [real, real + 1].map(|it| std::mem::take(&mut room[it]));
            furthest = f64::max(furthest, magnitude(Complex64::new(re, im)) * per_volt[real]);
        }
        furthest
    }

    /// Takes a device's new power, and tells whether the voltages can still be given.
    pub fn take(&mut self, inputs: Inputs<'_>, id: ElementId) -> bool {
        let solver = &mut self.solver;
        let branches = solver.ybus.branches(id);
        let before: SmallVec<[_; 6]> =
            branches.clone().map(|branch| solver.injections.excess(branch)).collect();
        if before.is_empty() {
            return false;
        }
        solver.take_output(inputs, id);
        solver.injections.refresh(solver.simd, &self.start);
        let injections = &solver.injections;
        let currents: SmallVec<[_; 6]> = (branches.zip(before))
            .map(|(branch, before)| (injections.ends(branch), injections.excess(branch) - before))
            .collect();
        self.reach_pu -= self.respond(&currents, true);
        self.reach_pu >= 0.0
    }

    /// A solution of which only this bus's voltages may be read.
    pub fn at_bus(&mut self, bus: usize) -> &Solver {
        let Self { solver, start, forward, room, .. } = self;
        let (wiring, kron) = (&solver.ybus.wiring, &solver.ybus.kron);
        let slots = wiring.of_bus(bus).flat_map(|node| kron.terms(node)).map(|term| term.0);
        let path = Path::from(&kron.pattern, slots);
        path.reals().for_each(|real| room[real] = forward[real]);
        path.back(solver.simd, &solver.factors, room);
        for real in path.reals() {
            solver.voltages[real] = start[real] + std::mem::take(&mut room[real]);
        }
        drop(path);
        solver
    }
}
