//! Steps of the Dormand-Prince 5(4) pair, each with its polynomial.
//!
//! The coefficients are those of Hairer, Nørsett and Wanner, *Solving Ordinary Differential
//! Equations I*, sections II.5 and II.6.

use gridloom_core::Time;

/// Each row gives the states of the next stage. The last gives those at the step's end.
const STAGES: [&[f64]; 6] = [
    &[1.0 / 5.0],
    &[3.0 / 40.0, 9.0 / 40.0],
    &[44.0 / 45.0, -56.0 / 15.0, 32.0 / 9.0],
    &[19372.0 / 6561.0, -25360.0 / 2187.0, 64448.0 / 6561.0, -212.0 / 729.0],
    &[9017.0 / 3168.0, -355.0 / 33.0, 46732.0 / 5247.0, 49.0 / 176.0, -5103.0 / 18656.0],
    &[35.0 / 384.0, 0.0, 500.0 / 1113.0, 125.0 / 192.0, -2187.0 / 6784.0, 11.0 / 84.0],
];
const ERROR: [f64; 7] = [
    71.0 / 57600.0,
    0.0,
    -71.0 / 16695.0,
    71.0 / 1920.0,
    -17253.0 / 339200.0,
    22.0 / 525.0,
    -1.0 / 40.0,
];
const DENSE: [f64; 7] = [
    -12715105075.0 / 11282082432.0,
    0.0,
    87487479700.0 / 32700410799.0,
    -10690763975.0 / 1880347072.0,
    701980252875.0 / 199316789632.0,
    -1453857185.0 / 822651844.0,
    69997945.0 / 29380423.0,
];

/// Every state from one instant on, as a polynomial in time.
#[derive(Clone, Default)]
pub struct Trajectory {
    pub from: Time,
    /// The reciprocal of the seconds that are 1 to the polynomials.
    per_second: f64,
    /// The coefficients of each state, the constant first.
    polynomials: Vec<[f64; 5]>,
}

impl Trajectory {
    /// Makes each state a straight line.
    pub fn set_straight(&mut self, from: Time, states: &[f64], rates: &[f64]) {
        (self.from, self.per_second) = (from, 1.0);
        self.polynomials.clear();
        self.polynomials
            .extend(states.iter().zip(rates).map(|(&x, &rate)| [x, rate, 0.0, 0.0, 0.0]));
    }

    /// An instant as [`value`](Self::value) and [`rate`](Self::rate) take it.
    #[inline]
    pub fn share(&self, at: Time) -> f64 {
        at.saturating_sub(self.from).secs_f64() * self.per_second
    }

    #[inline]
    pub fn value(&self, state: usize, s: f64) -> f64 {
        let [a, b, c, d, e] = self.polynomials[state];
        a + s * (b + s * (c + s * (d + s * e)))
    }

    #[inline]
    pub fn rate(&self, state: usize, s: f64) -> f64 {
        let [_, b, c, d, e] = self.polynomials[state];
        (b + s * (2.0 * c + s * (3.0 * d + s * 4.0 * e))) * self.per_second
    }

    /// Bounds on a state within a step.
    #[inline]
    pub fn bounds(&self, state: usize) -> [f64; 2] {
        let [first, rest @ ..] = self.polynomials[state];
        rest.iter().fold([first; 2], |[low, high], it| [low + it.min(0.0), high + it.max(0.0)])
    }

    /// Bounds on its rate.
    #[inline]
    pub fn rate_bounds(&self, state: usize) -> [f64; 2] {
        let [_, b, c, d, e] = self.polynomials[state];
        let reach = 2.0 * c.abs() + 3.0 * d.abs() + 4.0 * e.abs();
        [(b - reach) * self.per_second, (b + reach) * self.per_second]
    }

    pub fn write_states(&self, at: Time, states: &mut Vec<f64>) {
        let s = self.share(at);
        states.clear();
        states.extend((0..self.polynomials.len()).map(|state| self.value(state, s)));
    }

    pub fn len(&self) -> usize {
        self.polynomials.len()
    }
}

#[derive(Default)]
pub struct DormandPrince {
    stages: [Vec<f64>; 7],
    /// The states at the end of the last step that was tried, and the estimate of their errors.
    pub end: Vec<f64>,
    pub errors: Vec<f64>,
}

fn weigh(sum: &mut [f64], stages: &[Vec<f64>], weights: &[f64], seconds: f64) {
    for (stage, weight) in stages.iter().zip(weights).filter(|it| *it.1 != 0.0) {
        let factor = weight * seconds;
        sum.iter_mut().zip(stage).for_each(|(sum, rate)| *sum += factor * rate);
    }
}

impl DormandPrince {
    /// Tries one step from `states`, which change at `rates`.
    pub fn attempt<E>(
        &mut self,
        (states, rates): (&[f64], &[f64]),
        seconds: f64,
        mut find_rates: impl FnMut(&[f64], &mut [f64]) -> Result<(), E>,
    ) -> Result<(), E> {
        self.stages.iter_mut().for_each(|stage| stage.resize(states.len(), 0.0));
        self.stages[0].copy_from_slice(rates);
        for (index, weights) in STAGES.iter().enumerate() {
            states.clone_into(&mut self.end);
            weigh(&mut self.end, &self.stages, weights, seconds);
            find_rates(&self.end, &mut self.stages[index + 1])?;
        }
        self.errors.clear();
        self.errors.resize(states.len(), 0.0);
        weigh(&mut self.errors, &self.stages, &ERROR, seconds);
        Ok(())
    }

    /// Writes down the step that was last tried.
    pub fn accept(&self, from: Time, states: &[f64], seconds: f64, path: &mut Trajectory) {
        (path.from, path.per_second) = (from, 1.0 / seconds);
        path.polynomials.clear();
        path.polynomials.extend(states.iter().zip(&self.end).enumerate().map(|(k, (&x, end))| {
            let (rise, first) = (end - x, seconds * self.stages[0][k]);
            let bend = first - rise;
            let twist = rise - seconds * self.stages[6][k] - bend;
            let weighed = self.stages.iter().zip(DENSE).map(|(stage, weight)| weight * stage[k]);
            let last = seconds * weighed.sum::<f64>();
            [x, first, twist + last - bend, -twist - 2.0 * last, last]
        }));
    }
}

/// The factor on a step's length that would just meet the tolerance, after a step whose error was so
/// many times that. The error of the step before steadies it where stability sets the length.
pub fn growth(error: f64, error_before: f64) -> f64 {
    if error.is_nan() {
        return 0.2;
    }
    (0.9 * libm::pow(error, -0.17) * libm::pow(error_before.max(1e-4), 0.04)).clamp(0.2, 5.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The errors of one step along a cosine: at its end, and on its polynomial at 0.3 of it.
    fn errors(seconds: f64) -> [f64; 2] {
        let (mut method, mut path) = (DormandPrince::default(), Trajectory::default());
        let (sin, cos) = libm::sincos(1.0);
        let swing = |x: &[f64], rates: &mut [f64]| {
            rates.copy_from_slice(&[-x[1], x[0]]);
            Ok::<_, ()>(())
        };
        method.attempt((&[cos, sin], &[-sin, cos]), seconds, swing).unwrap();
        method.accept(Time::ZERO, &[cos, sin], seconds, &mut path);
        [1.0, 0.3].map(|s| (path.value(0, s) - libm::cos(1.0 + s * seconds)).abs())
    }

    #[test]
    fn a_step_is_of_fifth_order_and_its_polynomial_of_fourth() {
        let (long, short) = (errors(0.1), errors(0.05));
        assert!((long[0] / short[0]).log2().round() == 6.0, "{long:?} {short:?}");
        assert!((long[1] / short[1]).log2().round() == 5.0, "{long:?} {short:?}");
    }
}
