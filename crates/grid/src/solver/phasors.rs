//! Small sums on phasors that give the same bits on every platform.
#![expect(clippy::inline_always, reason = "vector code is compiled into its dispatcher")]

use fearless_simd::{f64x2, f64x8, prelude::*};
use num_complex::Complex64;
use smallvec::SmallVec;

use super::sparse::Slot;

/// A turn of 120 degrees.
pub const ROTATION: Complex64 = Complex64::new(-0.5, 0.866_025_403_784_438_6);

/// The phasor in one slot of a vector.
#[inline]
pub fn phasor(vector: &[f64], slot: Slot) -> Complex64 {
    let [re, im] = vector.as_chunks().0[slot as usize];
    Complex64::new(re, im)
}

/// Adds to one slot of a vector.
#[inline]
pub fn add_phasor(vector: &mut [f64], slot: Slot, value: Complex64) {
    let [re, im] = &mut vector.as_chunks_mut().0[slot as usize];
    *re += value.re;
    *im += value.im;
}

/// A phasor's magnitude. Unlike `norm`, it does not call the platform's mathematics.
#[inline]
pub fn magnitude(phasor: Complex64) -> f64 {
    phasor.norm_sqr().sqrt()
}

/// The phasor of length 1 at an angle.
#[inline]
pub fn at_angle(radians: f64) -> Complex64 {
    let (sin, cos) = libm::sincos(radians);
    Complex64::new(cos, sin)
}

#[inline]
pub fn angle_of(phasor: Complex64) -> f64 {
    libm::atan2(phasor.im, phasor.re)
}

/// The real and the imaginary parts of eight slots.
#[inline(always)]
pub fn gather<S: Simd>(simd: S, voltages: &[f64], slots: &[Slot; 8]) -> (f64x8<S>, f64x8<S>) {
    let pairs = voltages.as_chunks::<2>().0;
    let mut v = [f64x2::splat(simd, 0.0); 8];
    for (v, &slot) in v.iter_mut().zip(slots) {
        *v = f64x2::load_array_ref(simd, &pairs[slot as usize]);
    }
    let first = v[0].combine(v[1]).combine(v[2].combine(v[3]));
    first.deinterleave(v[4].combine(v[5]).combine(v[6].combine(v[7])))
}

/// A share of the phasor in one slot.
pub type Term = (Slot, Complex64);

/// Adds to a sum of terms, keeping one for each slot.
#[inline]
pub fn add_term(sum: &mut SmallVec<[Term; 8]>, (slot, weight): Term) {
    match sum.iter_mut().find(|term| term.0 == slot) {
        Some(term) => term.1 += weight,
        None => sum.push((slot, weight)),
    }
}

/// What is left of `kva` beside one of its two parts.
pub fn room(kva: f64, taken: f64) -> f64 {
    (kva * kva - taken * taken).max(0.0).sqrt()
}
