//! A start for large meshes with PV buses, from a power flow of their positive sequence.
//!
//! Their angles are tens of degrees from a flat start, which the current-injection iteration crosses
//! only in many short steps. Newton-Raphson in polar form, from a DC power flow, takes about five, and
//! each costs a twentieth as much with one phase. The solution itself is still the three-phase one.

use fearless_simd::Level;
use num_complex::Complex64;
use rustc_hash::FxHashMap;

use super::phasors::{ROTATION, angle_of, at_angle, magnitude};
use super::sparse::{self, EARTH, Neighbours, Pattern, Reals, Slot, Sweep};
use super::{Reuse, Solver};

/// A smaller network solves as soon without.
const LEAST_BUSES: usize = 200;
const MOST_STEPS: u32 = 12;
/// The step after one of this size, in radians and per unit, would be below any tolerance.
const LAST_STEP: f64 = 1e-6;
const TURNS: [Complex64; 3] = [Complex64::ONE, Complex64::new(ROTATION.re, -ROTATION.im), ROTATION];

/// What is given at a bus.
#[derive(Clone, Copy, PartialEq)]
enum BusKind {
    Pq,
    Pv,
    Slack,
}

/// One phase of a balanced network. Its buses are the pivots of the three-phase one.
struct PositiveSequence {
    kinds: Vec<BusKind>,
    volts: Vec<Complex64>,
    /// What the devices inject, in VA.
    injected: Vec<Complex64>,
    diagonal: Vec<Complex64>,
    /// Two buses, and the entry of Ybus in the row of each.
    branches: Vec<([usize; 2], [Complex64; 2])>,
    pattern: Pattern,
    sweep: Sweep,
}

impl Solver {
    /// Sets the voltages and the PV buses' reactive powers, and tells whether it could.
    pub(super) fn start_balanced(&mut self) -> bool {
        let Some(mut network) = self.positive_sequence() else { return false };
        network.solve_dc(self.simd);
        if !(0..MOST_STEPS).any(|_| network.newton_step(self.simd) < LAST_STEP) {
            return false;
        }
        let pattern = &self.ybus.kron.pattern;
        for (pivot, volts) in pattern.pivots.iter().zip(&network.volts) {
            let own = &mut self.voltages.as_chunks_mut().0[pivot.first_slot as usize..];
            own.iter_mut()
                .zip(TURNS)
                .for_each(|(pair, turn)| *pair = [(volts * turn).re, (volts * turn).im]);
        }
        let mut flows = network.flows();
        self.pv_buses.add_vars(&mut self.injections, |slot| {
            let bus = pattern.owner(slot);
            let lacking =
                std::mem::replace(&mut flows[bus], network.injected[bus]) - network.injected[bus];
            if network.kinds[bus] == BusKind::Pv { 3.0 * lacking.im } else { 0.0 }
        });
        self.ybus.per_volt.get_or_init(|| self.typical_voltages());
        self.reuse = Reuse::Voltages;
        true
    }

    /// `None` unless every bus has the phases 1, 2 and 3 and a base voltage, and a source feeds them.
    fn positive_sequence(&self) -> Option<PositiveSequence> {
        let (ybus, whole) = (&*self.ybus, &self.ybus.kron.pattern);
        let count = whole.pivots.len();
        if count < LEAST_BUSES || whole.pivots.iter().any(|pivot| pivot.nodes != 3) {
            return None;
        }
        let phase = |slot: Slot| (slot - whole.pivots[whole.owner(slot)].first_slot) as usize;
        let mut volts = vec![Complex64::ZERO; count];
        for node in (1..ybus.wiring.count()).filter(|&node| ybus.kron.slot(node) != EARTH) {
            let ((bus, number), slot) = (ybus.wiring.place(node), ybus.kron.slot(node));
            let base = ybus.base_volts[bus].filter(|_| usize::from(number) == phase(slot) + 1)?;
            volts[whole.owner(slot)] = base.into();
        }
        let mut adjusted = FxHashMap::<_, Complex64>::default();
        for &(row, column, y) in &self.adjusted.entries {
            let block = whole.block(whole.owner(row), whole.owner(column));
            *adjusted.entry(block).or_default() +=
                TURNS[phase(row)].conj() * y * TURNS[phase(column)];
        }
        let matrix = &ybus.kron.matrix;
        let positive = |at: usize| {
            let entry = |row: usize, column: usize| {
                let at = at + 2 * (column * whole.pivots[0].lanes() + row);
                TURNS[row].conj() * Complex64::new(matrix[at], matrix[at + 1]) * TURNS[column]
            };
            let fixed: Complex64 = (0..9).map(|k| entry(k % 3, k / 3)).sum();
            (fixed + adjusted.get(&at).copied().unwrap_or_default()) / 3.0
        };
        let diagonal: Vec<_> = whole.pivots.iter().map(|pivot| positive(pivot.diagonal)).collect();
        let links = (0..count).flat_map(|bus| whole.links(bus).iter().map(move |link| (bus, link)));
        let branches = links.map(|(bus, it)| ([bus, it.other], [it.upper, it.lower].map(positive)));

        let (mut kinds, mut injected) = (vec![BusKind::Pq; count], vec![Complex64::ZERO; count]);
        for branch in 0..self.injections.len() {
            let [from, to] = self.injections.ends(branch);
            injected[whole.owner(from.max(to))] -= self.injections.nameplate_va(branch) / 3.0;
        }
        for ([from, to], target) in self.pv_buses.targets(&self.injections) {
            let bus = Some(whole.owner(from)).filter(|_| to == EARTH)?;
            (kinds[bus], volts[bus]) = (BusKind::Pv, target.into());
        }
        let mut amps = vec![Complex64::ZERO; count];
        for &(norton, slot, own) in &ybus.norton_amps {
            amps[whole.owner(slot)] += own * self.levels[norton] * TURNS[phase(slot)].conj() / 3.0;
        }
        // A source is stiff enough for its own bus to stand for the slack.
        for (bus, amps) in amps.into_iter().enumerate().filter(|it| it.1 != Complex64::ZERO) {
            (kinds[bus], volts[bus]) = (BusKind::Slack, amps / diagonal[bus]);
        }
        let later =
            (0..count).map(|bus| whole.links(bus).iter().map(|it| it.other as u32).collect());
        let pattern = Pattern::new(&vec![1; count], &later.collect::<Vec<Neighbours>>(), 0, 0);
        Some(PositiveSequence {
            branches: branches.filter(|(_, y)| y[0] != Complex64::ZERO).collect(),
            sweep: Sweep::new(&pattern),
            kinds,
            volts,
            injected,
            diagonal,
            pattern,
        })
    }
}

impl PositiveSequence {
    /// The power that leaves each bus for the network.
    fn flows(&self) -> Vec<Complex64> {
        let mut amps: Vec<_> = self.diagonal.iter().zip(&self.volts).map(|(y, v)| y * v).collect();
        for &([a, b], [ab, ba]) in &self.branches {
            amps[a] += ab * self.volts[b];
            amps[b] += ba * self.volts[a];
        }
        amps.iter().zip(&self.volts).map(|(amps, volts)| volts * amps.conj()).collect()
    }

    /// Sets the angles from a lossless flow at the present magnitudes.
    fn solve_dc(&mut self, simd: Level) {
        let mut jacobian = self.pattern.matrix();
        let mut watts = self.injected.clone();
        for &([a, b], [ab, ba]) in &self.branches {
            // The two entries tell a phase shift only to within half a turn, and a branch is inductive.
            let mut shift = angle_of(ab / ba) / 2.0;
            let mut series = -ab * at_angle(-shift);
            if shift.abs() > 0.5 && series.im > 0.0 {
                (shift, series) = (shift - std::f64::consts::PI.copysign(shift), -series);
            }
            let size = magnitude(series * self.volts[a] * self.volts[b]).copysign(-series.im);
            let now = angle_of(self.volts[a]) - angle_of(self.volts[b]) - shift;
            for (own, other, sign) in [(a, b, 1.0), (b, a, -1.0)] {
                self.add(&mut jacobian, own, own, [size.into(), Complex64::ZERO]);
                self.add(&mut jacobian, own, other, [(-size).into(), Complex64::ZERO]);
                watts[own] -= sign * size * now;
            }
        }
        for (bus, watts) in watts.iter_mut().enumerate() {
            self.add(&mut jacobian, bus, bus, [Complex64::ZERO, Complex64::I]);
            watts.im = 0.0;
        }
        self.step(simd, jacobian, &watts);
    }

    /// Gives the size of the step, which is infinite if it failed.
    fn newton_step(&mut self, simd: Level) -> f64 {
        let (mut jacobian, flows) = (self.pattern.matrix(), self.flows());
        let mut add = |row: usize, column: usize, y: Complex64| {
            let part = self.volts[row] * (y * self.volts[column]).conj();
            let own = if row == column { flows[row] } else { Complex64::ZERO };
            self.add(&mut jacobian, row, column, [(own - part) * Complex64::I, own + part]);
        };
        self.diagonal.iter().enumerate().for_each(|(bus, &y)| add(bus, bus, y));
        for &([a, b], [ab, ba]) in &self.branches {
            add(a, b, ab);
            add(b, a, ba);
        }
        let mismatch: Vec<_> =
            self.injected.iter().zip(flows).map(|(given, flow)| given - flow).collect();
        self.step(simd, jacobian, &mismatch)
    }

    /// The part of a bus's power for which it has an equation.
    fn given(&self, bus: usize, va: Complex64) -> Complex64 {
        match self.kinds[bus] {
            BusKind::Pq => va,
            BusKind::Pv => va.re.into(),
            BusKind::Slack => Complex64::ZERO,
        }
    }

    /// Adds how one bus's power follows another's angle, and the logarithm of its magnitude.
    fn add(&self, jacobian: &mut [f64], row: usize, column: usize, slopes: [Complex64; 2]) {
        let [rows, columns] = [row, column].map(|bus| [self.pattern.pivots[bus].first_slot, EARTH]);
        self.pattern.add_between(jacobian, rows, columns, slopes.map(|it| self.given(row, it)));
    }

    fn step(&mut self, simd: Level, mut jacobian: Reals, mismatch: &[Complex64]) -> f64 {
        let mut change = self.pattern.vector();
        for (bus, pivot) in self.pattern.pivots.iter().enumerate() {
            // In place of each equation that it lacks, its angle or magnitude stays.
            let held = [Complex64::ONE, Complex64::I].map(|unit| unit - self.given(bus, unit));
            let own = [pivot.first_slot, EARTH];
            self.pattern.add_between(&mut jacobian, own, own, held);
            let va = self.given(bus, mismatch[bus]);
            change.as_chunks_mut().0[pivot.first_slot as usize] = [va.re, va.im];
        }
        sparse::eliminate(simd, &self.pattern, &mut jacobian, 0..self.volts.len());
        self.sweep.solve(simd, &jacobian, &mut change);
        let mut largest: f64 = 0.0;
        for (pivot, volts) in self.pattern.pivots.iter().zip(&mut self.volts) {
            let [radians, share] = change.as_chunks().0[pivot.first_slot as usize];
            *volts *= at_angle(radians) * (1.0 + share);
            let size = radians.abs() + share.abs();
            largest = if size.is_finite() { largest.max(size) } else { f64::INFINITY };
        }
        largest
    }
}
