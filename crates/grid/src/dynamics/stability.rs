//! Whether a steady state is stable against small disturbances.
//!
//! The trapezoidal rule grows exactly where the linearised equations do, whatever its step. So a
//! disturbance is followed in long steps, and no eigenvalue is needed.
//!
//! Units meet only through their sources and through each island's frame. So the slopes are
//! A = D + UW: D has a small block for each unit, W gives the couplings from the states, and U the
//! rates from the couplings. By the Woodbury identity only a matrix of couplings is inverted.

use std::ops::Range;

use num_complex::Complex64;

use super::dense::RealMatrix;
use super::equations::Equations;
use crate::solver::{Solution, Solver};

const PROBE: f64 = 1e-5;
const STEP_S: f64 = 0.05;
/// The steps in each quarter of the 30 s.
const QUARTER: usize = 150;
/// From the second quarter to the fourth, a mere drift doubles. This much takes 9 % a second.
const GROWTH: f64 = 4.0;
const DIED_AWAY: f64 = 1e-9;
/// A check holds for powers this near, in per unit.
const MARGIN_PU: f64 = 0.1;

/// The ranges of the units' active and reactive powers at which one network has been checked.
#[derive(Default)]
pub struct CheckedPowers {
    layout: Option<u64>,
    ranges: Vec<[f64; 2]>,
}

fn powers(equations: &Equations, solver: &Solver) -> impl Iterator<Item = f64> {
    let powers = (0..equations.units.len()).map(|index| equations.power(solver, index));
    powers.flat_map(|power| [power.re, power.im])
}

impl CheckedPowers {
    pub fn add(&mut self, equations: &Equations, solver: &Solver) {
        if self.layout.replace(solver.layout()) != Some(solver.layout()) {
            self.ranges = vec![[f64::INFINITY, f64::NEG_INFINITY]; 2 * equations.units.len()];
        }
        for ([least, most], power) in self.ranges.iter_mut().zip(powers(equations, solver)) {
            (*least, *most) = (least.min(power - MARGIN_PU), most.max(power + MARGIN_PU));
        }
    }

    pub fn cover(&self, equations: &Equations, solver: &Solver) -> bool {
        let mut all = self.ranges.iter().zip(powers(equations, solver));
        self.layout == Some(solver.layout())
            && all.all(|(&[least, most], power)| (least..=most).contains(&power))
    }
}

/// For `states` at rest, with the network solved for them. A state at its limit stays there.
pub fn is_unstable(equations: &Equations, states: &[f64], solver: &Solver) -> bool {
    Step::new(Probe::new(equations, states, solver)).is_some_and(|step| step.grows())
}

/// Finds slopes by moving the states or the sources of a linearised network.
struct Probe<'a> {
    equations: &'a Equations,
    states: &'a [f64],
    network: Solver,
    /// The states that can move, and each unit with its part of that list.
    free: Vec<usize>,
    units: Vec<(usize, Range<usize>)>,
    axes: Vec<Complex64>,
    rates_at_rest: Vec<f64>,
}

impl<'a> Probe<'a> {
    fn new(equations: &'a Equations, states: &'a [f64], solver: &Solver) -> Self {
        let mut is_held = vec![false; states.len()];
        equations.limits.iter().for_each(|&(k, limits)| is_held[k] = limits.contains(&states[k]));
        // The frame turns with an island's largest unit, so that one's angle cannot move.
        equations.references.iter().for_each(|&it| is_held[equations.units[it].angle] = true);
        let (mut free, mut units) = (Vec::new(), Vec::new());
        for (index, unit) in equations.running() {
            let first = free.len();
            free.extend((unit.angle..unit.states().end).filter(|&k| !is_held[k]));
            units.push((index, first..free.len()));
        }
        let (mut network, mut axes) = (solver.clone(), Vec::new());
        let mut rates_at_rest = vec![0.0; states.len()];
        network.linearise();
        equations.set_sources(states, &mut network, &mut axes);
        network.respond();
        equations.rates(states, &network, &axes, &mut rates_at_rest);
        Probe { equations, states, network, free, units, axes, rates_at_rest }
    }

    /// Gives the states with some of the free ones moved, and sets the sources and axes for them.
    fn move_states(&mut self, moved: impl IntoIterator<Item = usize>) -> Vec<f64> {
        let mut states = self.states.to_vec();
        moved.into_iter().for_each(|k| states[self.free[k]] += PROBE);
        self.equations.set_sources(&states, &mut self.network, &mut self.axes);
        states
    }

    /// How the free states' rates have changed, for each unit of the move and times half a step.
    fn slopes(&self, states: &[f64]) -> Vec<f64> {
        let mut rates = vec![0.0; states.len()];
        self.equations.rates(states, &self.network, &self.axes, &mut rates);
        let slope = |&k: &usize| (rates[k] - self.rates_at_rest[k]) * (0.5 * STEP_S / PROBE);
        self.free.iter().map(slope).collect()
    }

    /// The blocks of I − hD/2, and how each free state moves its unit's source. With the network held
    /// still, one state of every unit can be moved at once. A reference's are left out, since they
    /// move the frame.
    fn blocks(&mut self) -> (Vec<RealMatrix>, Vec<Complex64>) {
        let units = self.units.clone();
        let at_rest = Vec::from_iter(units.iter().map(|it| self.network.source(it.0)));
        let mut blocks = Vec::from_iter(units.iter().map(|it| RealMatrix::with_rows(it.1.len())));
        let mut sources = vec![Complex64::ZERO; self.free.len()];
        for nth in 0..units.iter().map(|it| it.1.len()).max().unwrap_or(0) {
            let others = units.iter().filter(|it| !self.equations.references.contains(&it.0));
            let states = self.move_states(others.filter_map(|it| it.1.clone().nth(nth)));
            for ((unit, own), &at_rest) in units.iter().zip(&at_rest) {
                if let Some(k) = own.clone().nth(nth) {
                    sources[k] = (self.network.source(*unit) - at_rest) / PROBE;
                }
                self.network.set_source(*unit, at_rest);
            }
            let slopes = self.slopes(&states);
            for ((_, own), block) in units.iter().zip(&mut blocks) {
                if let Some(k) = own.clone().nth(nth) {
                    block.push_column(own.clone().map(|row| f64::from(row == k) - slopes[row]));
                }
            }
        }
        (blocks, sources)
    }

    /// Each coupling's row of W and column of hU/2: a reference's states, and the two parts of every
    /// other unit's source.
    fn couplings(&mut self, sources: &[Complex64]) -> Vec<(Coupling, Vec<f64>)> {
        let mut couplings = Vec::new();
        for (unit, own) in self.units.clone() {
            if self.equations.references.contains(&unit) {
                for k in own {
                    let states = self.move_states([k]);
                    self.network.respond();
                    couplings.push((vec![(k, 1.0)], self.slopes(&states)));
                }
                continue;
            }
            for part in [Complex64::ONE, Complex64::I] {
                let states = self.move_states([]);
                self.network.set_source(unit, self.network.source(unit) + part * PROBE);
                self.network.respond();
                let weights = own.clone().map(|k| (k, (sources[k] * part.conj()).re));
                couplings.push((weights.collect(), self.slopes(&states)));
            }
        }
        couplings
    }
}

/// A weighted sum of free states.
type Coupling = Vec<(usize, f64)>;

fn value_of(coupling: &Coupling, states: &[f64]) -> f64 {
    coupling.iter().map(|&(k, weight)| weight * states[k]).sum()
}

/// The inverse of I − hA/2, in parts. With M = I − hD/2 and P = M⁻¹hU/2, that is
/// (I + P(I − WP)⁻¹W)M⁻¹.
struct Step {
    size: usize,
    /// The blocks of M⁻¹.
    blocks: Vec<(Range<usize>, RealMatrix)>,
    /// W, P and (I − WP)⁻¹.
    couplings: Vec<Coupling>,
    responses: RealMatrix,
    closed_loop: RealMatrix,
}

impl Step {
    fn new(mut probe: Probe<'_>) -> Option<Step> {
        let ((blocks, sources), size) = (probe.blocks(), probe.free.len());
        let inverses =
            probe.units.iter().zip(blocks).map(|(it, m)| Some((it.1.clone(), m.inverse()?)));
        let blocks = inverses.collect::<Option<_>>()?;
        let (couplings, slopes): (Vec<_>, Vec<_>) = probe.couplings(&sources).into_iter().unzip();
        let (responses, closed_loop) = (RealMatrix::with_rows(size), RealMatrix::default());
        let mut step = Step { size, blocks, couplings, responses, closed_loop };
        for column in slopes {
            step.responses.push_column(step.uncoupled(&column));
        }
        let mut open_loop = RealMatrix::with_rows(step.couplings.len());
        for (column, response) in step.responses.columns().enumerate() {
            let rows = step.couplings.iter().zip(0..);
            open_loop.push_column(
                rows.map(|(it, row)| f64::from(row == column) - value_of(it, response)),
            );
        }
        Some(Step { closed_loop: open_loop.inverse()?, ..step })
    }

    fn uncoupled(&self, vector: &[f64]) -> Vec<f64> {
        let mut solved = vec![0.0; self.size];
        for (own, inverse) in &self.blocks {
            inverse.add_product(&vector[own.clone()], &mut solved[own.clone()]);
        }
        solved
    }

    fn solve(&self, vector: &[f64]) -> Vec<f64> {
        let mut solved = self.uncoupled(vector);
        let open = Vec::from_iter(self.couplings.iter().map(|it| value_of(it, &solved)));
        let mut closed = vec![0.0; open.len()];
        self.closed_loop.add_product(&open, &mut closed);
        self.responses.add_product(&closed, &mut solved);
        solved
    }

    fn grows(&self) -> bool {
        // Unequal parts also disturb the modes in which equal units swing against each other.
        let mut now = Vec::from_iter((1..=self.size).map(|k| libm::sin(k as f64)));
        let mut peaks = [0.0_f64; 4];
        for step in 0..4 * QUARTER {
            // A step of the trapezoidal rule multiplies by twice the inverse, less I.
            let solved = self.solve(&now);
            now.iter_mut().zip(solved).for_each(|(now, solved)| *now = 2.0 * solved - *now);
            let largest = now.iter().fold(0.0, |most: f64, it| most.max(it.abs()));
            if !(DIED_AWAY..1.0 / DIED_AWAY).contains(&largest) {
                return largest > 1.0;
            }
            peaks[step / QUARTER] = peaks[step / QUARTER].max(largest);
        }
        peaks[3] > GROWTH * peaks[1]
    }
}
