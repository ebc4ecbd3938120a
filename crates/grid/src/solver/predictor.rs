//! A first guess at the voltages after one device has changed, in place of a first pass.
//!
//! How all voltages respond to a current in each branch is worked out once, on first need. It is
//! only a guess, so it may be single precision and come from old factors: a true pass always follows.
//! A large network keeps no responses, and works each out with little more than a back substitution.
#![expect(clippy::inline_always, reason = "vector code is compiled into its dispatcher")]

use std::sync::{Arc, OnceLock};

use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use num_complex::Complex64;

use super::kron::KronReduction;
use super::phasors::add_phasor;
use super::sparse::{Reals, Slot};

/// Beyond this many branches times slots, the responses would crowd the factors out of the cache.
const MAX_ENTRIES: usize = 250_000;
/// Beyond this many over all feeders, a response would come from memory, and a pass is as quick.
const MAX_ENTRIES_IN_RUN: usize = 4 * MAX_ENTRIES;

struct Response {
    /// To a real and to an imaginary amp.
    volts: [Vec<f32>; 2],
    /// The largest of them, in per unit.
    peak_pu: f64,
}

/// Responses depend only on the factors kept here, so it does not matter which copy of a flow is
/// the first to ask for one.
pub struct Predictor {
    factors: Arc<Reals>,
    responses: Vec<OnceLock<Response>>,
}

impl Predictor {
    /// `None` if the network is too large to gain from it.
    pub fn new(
        factors: &Arc<Reals>,
        branches: usize,
        slots: usize,
        feeders: usize,
    ) -> Option<Self> {
        (branches * slots <= MAX_ENTRIES.min(MAX_ENTRIES_IN_RUN / feeders)).then(|| Self {
            factors: factors.clone(),
            responses: (0..branches).map(|_| OnceLock::new()).collect(),
        })
    }

    /// Moves the voltages as an injection across a branch would, and gives how far in per unit.
    pub fn apply(
        &self,
        level: Level,
        (kron, per_volt): (&KronReduction, &[f64]),
        (branch, ends): (usize, [Slot; 2]),
        amps: Complex64,
        voltages: &mut [f64],
    ) -> f64 {
        let response = self.responses[branch].get_or_init(|| {
            let exact = [Complex64::ONE, Complex64::I].map(|unit| {
                let mut vector = kron.pattern.vector();
                respond(level, (kron, &self.factors), &[(ends, unit)], &mut vector);
                vector
            });
            let sizes =
                exact[0].iter().zip(per_volt).map(|(volts, per_volt)| (volts * per_volt).abs());
            Response {
                peak_pu: sizes.fold(0.0, f64::max),
                volts: exact.map(|vector| vector.iter().map(|&volts| volts as f32).collect()),
            }
        });
        let (re, im) = (amps.re as f32, amps.im as f32);
        dispatch!(level, _simd => add_responses(voltages, &response.volts, re, im));
        response.peak_pu * amps.re.abs().max(amps.im.abs())
    }
}

/// Works out how all voltages respond to currents across these pairs of slots.
pub fn respond(
    level: Level,
    (kron, factors): (&KronReduction, &[f64]),
    currents: &[([Slot; 2], Complex64)],
    change: &mut [f64],
) {
    change.fill(0.0);
    for &([from, to], amps) in currents {
        add_phasor(change, from, amps);
        add_phasor(change, to, -amps);
    }
    change[..2].fill(0.0);
    let slots = currents.iter().flat_map(|it| it.0);
    kron.sweep.solve_sparse((level, &kron.pattern), slots, factors, change);
}

/// Moves the voltages, and gives how far in per unit.
pub fn add_change(level: Level, voltages: &mut [f64], change: &[f64], per_volt: &[f64]) -> f64 {
    let pairs = voltages.as_chunks_mut::<8>().0.iter_mut().zip(change.as_chunks::<8>().0);
    dispatch!(level, simd => {
        let mut largest = f64x8::splat(simd, 0.0);
        for ((volts, change), per_volt) in pairs.zip(per_volt.as_chunks::<8>().0) {
            let change = f64x8::load_array_ref(simd, change);
            (f64x8::load_array_ref(simd, volts) + change).store_array(volts);
            largest = largest.max((change * f64x8::load_array_ref(simd, per_volt)).abs());
        }
        largest.reduce_max()
    })
}

#[inline(always)]
fn add_responses(voltages: &mut [f64], responses: &[Vec<f32>; 2], re: f32, im: f32) {
    let (for_re, for_im) = (&responses[0][..voltages.len()], &responses[1][..voltages.len()]);
    for (k, volts) in voltages.iter_mut().enumerate() {
        *volts += f64::from(for_re[k] * re + for_im[k] * im);
    }
}
