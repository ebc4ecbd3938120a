//! A voltage model evaluated at eight voltages at once, without branching on them.
#![expect(clippy::inline_always, reason = "vector code is compiled into its dispatcher")]

use fearless_simd::{Level, dispatch, f64x8, mask64x8, prelude::*};

use super::voltage_model::{Response, VoltageModel};

/// Terms of the binomial series for `u` to a power, and how far from 1 it is used. For exponents
/// up to [`SERIES_EXPONENT`] the first term left out is below 1e-13.
const SERIES_TERMS: usize = 14;
const SERIES_REACH: f64 = 0.11;
const SERIES_EXPONENT: f64 = 8.0;

/// How sharply a ZIP load drops out around its cut-off, as in OpenDSS.
const CUTOFF_STEEPNESS: f64 = 500.0;

/// A voltage model with what is worked out once for it.
#[derive(Clone)]
pub struct Evaluator {
    pub model: VoltageModel,
    series: [[f64; SERIES_TERMS]; 2],
    /// Whether P and Q respond alike.
    alike: bool,
    /// Whether P or Q jumps at an edge of the band, or drops out.
    pub jumps: bool,
}

/// A factor on admittance, and `u` times its derivative.
#[derive(Clone, Copy)]
pub struct Factor<S: Simd> {
    pub value: f64x8<S>,
    pub slope: f64x8<S>,
}

struct Stretches<S: Simd> {
    under: mask64x8<S>,
    sagging: mask64x8<S>,
    over: mask64x8<S>,
}

impl Evaluator {
    pub fn new(model: VoltageModel) -> Self {
        let series = [model.p, model.q].map(|response| {
            let mut term = 1.0;
            std::array::from_fn(|n| {
                let next = term * (response.exponent.unwrap_or(0.0) - n as f64) / (n + 1) as f64;
                std::mem::replace(&mut term, next)
            })
        });
        let evaluator = Self { model, series, alike: model.p == model.q, jumps: false };
        let jumps = dispatch!(Level::new(), simd => evaluator.jumps_at_an_edge(simd));
        Self { jumps: jumps || model.cutoff > 0.0, ..evaluator }
    }

    #[inline(always)]
    fn jumps_at_an_edge<S: Simd>(&self, simd: S) -> bool {
        let VoltageModel { low, min, max, .. } = self.model;
        let edges = [low, min, max, 1.0].map(|edge| edge.clamp(1e-3, 1e3));
        let sides =
            std::array::from_fn(|lane| edges[lane / 2] * [1.0 - 1e-9, 1.0 + 1e-9][lane % 2]);
        let differs = |&[below, above]: &[f64; 2]| (below - above).abs() > 1e-6 * below.abs();
        let factors = self.at(simd, f64x8::load_array(simd, sides));
        factors.iter().any(|factor| factor.value.to_array().as_chunks().0.iter().any(differs))
    }

    /// The factors for P and for Q.
    #[inline(always)]
    pub fn at<S: Simd>(&self, simd: S, u: f64x8<S>) -> [Factor<S>; 2] {
        let model = &self.model;
        let stretches = Stretches {
            under: u.simd_le(model.low),
            sagging: u.simd_le(model.min.max(model.low)),
            over: u.simd_gt(model.max),
        };
        let reciprocal = f64x8::splat(simd, 1.0) / u;
        let mut p = factor(simd, &model.p, &self.series[0], &stretches, u, reciprocal);
        let mut q = if self.alike {
            p
        } else {
            factor(simd, &model.q, &self.series[1], &stretches, u, reciprocal)
        };
        if model.cutoff <= 0.0 {
            return [p, q];
        }
        // Twenty widths above the cut-off the fade is 1 to the last bit.
        let fading = u.simd_lt(model.cutoff + 20.0 / CUTOFF_STEEPNESS) & !stretches.under;
        if fading.any_true() {
            let tanh =
                by_lanes(u.to_array(), |u| libm::tanh(CUTOFF_STEEPNESS * (u - model.cutoff)));
            let tanh = fading.select(f64x8::load_array(simd, tanh), f64x8::splat(simd, 1.0));
            let fade = (tanh + 1.0) * 0.5;
            let fade_slope = (tanh * tanh - 1.0) * u * (-0.5 * CUTOFF_STEEPNESS);
            for factor in [&mut p, &mut q] {
                factor.slope = factor.slope * fade + factor.value * fade_slope;
                factor.value *= fade;
            }
        }
        [p, q]
    }
}

#[inline(always)]
fn factor<S: Simd>(
    simd: S,
    response: &Response,
    series: &[f64; SERIES_TERMS],
    stretches: &Stretches<S>,
    u: f64x8<S>,
    reciprocal: f64x8<S>,
) -> Factor<S> {
    let band = match response.exponent {
        None => {
            let current = reciprocal * response.band[1];
            let power = reciprocal * reciprocal * response.band[2];
            Factor { value: current + power + response.band[0], slope: -current - power * 2.0 }
        }
        Some(exponent) => {
            let inside = !(stretches.sagging | stretches.over);
            let value = raise(simd, u, exponent, series, inside) * reciprocal * reciprocal;
            Factor { value, slope: value * (exponent - 2.0) }
        }
    };
    if !(stretches.sagging | stretches.over).any_true() {
        return band;
    }
    let sag = reciprocal * response.sag[1];
    let zero = f64x8::splat(simd, 0.0);
    let value = stretches.over.select(f64x8::splat(simd, response.over), band.value);
    let value = stretches.sagging.select(sag + response.sag[0], value);
    let slope = stretches.sagging.select(-sag, stretches.over.select(zero, band.slope));
    Factor {
        value: stretches.under.select(f64x8::splat(simd, response.under), value),
        slope: stretches.under.select(zero, slope),
    }
}

/// Out of line, so that the usual path keeps its vectors in registers.
#[cold]
#[inline(never)]
fn by_lanes(lanes: [f64; 8], function: impl Fn(f64) -> f64) -> [f64; 8] {
    lanes.map(function)
}

/// `u` to a power, in the lanes that are `wanted`.
#[inline(always)]
fn raise<S: Simd>(
    simd: S,
    u: f64x8<S>,
    exponent: f64,
    series: &[f64; SERIES_TERMS],
    wanted: mask64x8<S>,
) -> f64x8<S> {
    let offset = u - 1.0;
    let far = (offset.abs().simd_gt(SERIES_REACH) & wanted).any_true();
    if far || !(0.0..=SERIES_EXPONENT).contains(&exponent) {
        return f64x8::load_array(simd, by_lanes(u.to_array(), |u| libm::pow(u, exponent)));
    }
    // Even and odd terms apart, which halves the chain of dependent products.
    let square = offset * offset;
    let (mut even, mut odd) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 0.0));
    for pair in series.as_chunks::<2>().0.iter().rev() {
        even = even * square + pair[0];
        odd = odd * square + pair[1];
    }
    even + odd * offset
}
