//! Whether a steady state is stable against small disturbances.
//!
//! The trapezoidal rule grows exactly where the linearised equations do, whatever its step. So a
//! disturbance is followed in long steps, and no eigenvalue is needed.

use num_complex::Complex64;

use super::equations::Equations;
use crate::circuit::Matrix;
use crate::solver::Solver;

/// The work grows with the cube of the states.
const MOST_STATES: usize = 500;
const PROBE: f64 = 1e-5;
const STEP_S: f64 = 0.05;
/// The steps in each quarter of the 30 s.
const QUARTER: usize = 150;
/// From the second quarter to the fourth, a mere drift doubles. This much takes 9 % a second.
const GROWTH: f64 = 4.0;
const DIED_AWAY: f64 = 1e-9;

/// For `states` at rest, with the network solved for them. A state at its limit stays there.
pub fn is_unstable(equations: &Equations, states: &[f64], solver: &Solver) -> bool {
    let is_free = |&k: &usize| {
        let is_held =
            |&(state, limits): &(usize, [f64; 2])| state == k && limits.contains(&states[k]);
        !equations.limits.iter().any(is_held)
    };
    let all = equations.running().flat_map(|(_, unit)| unit.angle..unit.states().end);
    let free = Vec::from_iter(all.filter(is_free));
    if free.is_empty() || free.len() > MOST_STATES {
        return false;
    }
    let (mut linear, mut axes) = (solver.clone(), Vec::new());
    linear.linearise();
    let mut rates_after = |moved: Option<usize>| {
        let (mut states, mut rates) = (states.to_vec(), vec![0.0; states.len()]);
        moved.into_iter().for_each(|k| states[k] += PROBE);
        equations.set_sources(&states, &mut linear, &mut axes);
        linear.respond();
        equations.rates(&states, &linear, &axes, &mut rates);
        rates
    };
    let base = rates_after(None);
    let columns = Vec::from_iter(free.iter().map(|&k| rates_after(Some(k))));
    // The transpose gives the inverse column by column, in which order the product vectorises.
    let implicit = Matrix::from_fn(free.len(), |column, row| {
        let slope = (columns[column][free[row]] - base[free[row]]) / PROBE;
        Complex64::from(f64::from(row == column) - 0.5 * STEP_S * slope)
    });
    let Ok(inverse) = implicit.inverse() else { return false };
    grows(&Vec::from_iter(inverse.values().iter().map(|it| it.re)), free.len())
}

/// `inverse` is that of I − hA/2, so that a step multiplies by twice that, less I.
fn grows(inverse: &[f64], size: usize) -> bool {
    // Unequal parts also disturb the modes in which equal units swing against each other.
    let mut now = Vec::from_iter((1..=size).map(|k| libm::sin(k as f64)));
    let (mut next, mut peaks) = (vec![0.0; size], [0.0_f64; 4]);
    for step in 0..4 * QUARTER {
        next.iter_mut().zip(&now).for_each(|(next, now)| *next = -now);
        for (column, now) in inverse.chunks(size).zip(&now) {
            next.iter_mut().zip(column).for_each(|(sum, entry)| *sum += 2.0 * now * entry);
        }
        std::mem::swap(&mut now, &mut next);
        let largest = now.iter().fold(0.0, |most: f64, it| most.max(it.abs()));
        if !(DIED_AWAY..1.0 / DIED_AWAY).contains(&largest) {
            return largest > 1.0;
        }
        peaks[step / QUARTER] = peaks[step / QUARTER].max(largest);
    }
    peaks[3] > GROWTH * peaks[1]
}
