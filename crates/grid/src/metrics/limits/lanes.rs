//! Works out every probe for eight states at once. Lanes never mix, and no product is fused with a
//! sum, so a state gives the same bits in any lane and on any CPU.
#![expect(clippy::inline_always, reason = "vector code is compiled into its dispatcher")]

use std::cell::RefCell;

use fearless_simd::{Level, dispatch, f64x8, prelude::*};

use super::probes::{ProbeGroup, Probes};
use super::{Findings, LANES};
use crate::solver::{ROTATION, Reals, Term, zeros};

type Lanes = [f64; LANES];

/// For each measure and lane: the worst value, or NaN, and the index of its place.
pub struct Peaks([[Lanes; 2]; 4]);

impl Peaks {
    #[inline]
    pub fn findings(&self, lane: usize) -> Findings {
        let mut findings = Findings { values: [0.0; 4], places: [0; 4] };
        for (measure, [values, places]) in self.0.iter().enumerate() {
            findings.values[measure] = values[lane];
            findings.places[measure] = places[lane] as u32;
        }
        findings
    }
}

/// Examines eight states that lie one after another. `columns` is room to work in.
pub fn examine_rows(probes: &Probes, rows: &[f64]) -> Peaks {
    with_columns(probes, |columns| {
        dispatch!(Level::new(), simd => {
            transpose(simd, rows, columns);
            examine(simd, probes, columns)
        })
    })
}

pub fn examine_one(probes: &Probes, state: &[f64]) -> Findings {
    with_columns(probes, |columns| {
        columns.iter_mut().zip(state).for_each(|(lanes, &real)| *lanes = [real; LANES]);
        dispatch!(Level::new(), simd => examine(simd, probes, columns)).findings(0)
    })
}

/// All feeders share one room to work in, so that it stays in the cache.
fn with_columns<T>(probes: &Probes, work: impl FnOnce(&mut [Lanes]) -> T) -> T {
    thread_local! {
        static COLUMNS: RefCell<Reals> = RefCell::new(zeros(0));
    }
    COLUMNS.with_borrow_mut(|columns| {
        if columns.len() < LANES * probes.width {
            *columns = zeros(LANES * probes.width);
        }
        work(&mut columns.as_chunks_mut().0[..probes.width])
    })
}

/// Three perfect shuffles transpose a block of eight by eight.
#[inline(always)]
fn transpose<S: Simd>(simd: S, rows: &[f64], columns: &mut [Lanes]) {
    let (rows, blocks) = (rows.as_chunks::<LANES>().0, columns.as_chunks_mut::<LANES>().0);
    let stride = blocks.len();
    for (index, block) in blocks.iter_mut().enumerate() {
        let mut vectors = [f64x8::splat(simd, 0.0); LANES];
        for (row, vector) in vectors.iter_mut().enumerate() {
            *vector = f64x8::load_array_ref(simd, &rows[row * stride + index]);
        }
        for _ in 0..3 {
            let before = vectors;
            for k in 0..LANES / 2 {
                (vectors[2 * k], vectors[2 * k + 1]) = before[k].interleave(before[k + LANES / 2]);
            }
        }
        // Iterating by value would copy through unaligned memory, at four times the cost of all else.
        for (column, vector) in block.iter_mut().zip(&vectors) {
            vector.store_array(column);
        }
    }
}

/// The highest value so far in each lane, and the place at which it was first seen.
#[derive(Clone, Copy)]
struct Highest<S: Simd> {
    values: f64x8<S>,
    places: f64x8<S>,
}

impl<S: Simd> Highest<S> {
    #[inline(always)]
    fn offer(&mut self, values: f64x8<S>, place: f64x8<S>) {
        self.places = values.simd_gt(self.values).select(place, self.places);
        self.values = self.values.max(values);
    }

    /// From squares, which are negated for the lowest voltage, to values.
    #[inline(always)]
    fn roots(self, simd: S) -> [Lanes; 2] {
        let offered = self.values.simd_gt(f64::NEG_INFINITY);
        let values = offered.select(self.values.abs().sqrt(), f64x8::splat(simd, f64::NAN));
        [values.to_array(), self.places.to_array()]
    }
}

/// A phasor in each lane.
#[derive(Clone, Copy)]
struct Phasors<S: Simd> {
    re: f64x8<S>,
    im: f64x8<S>,
}

impl<S: Simd> Phasors<S> {
    #[inline(always)]
    fn term(simd: S, &(phasor, weight): &Term, states: &[[Lanes; 2]]) -> Self {
        let [re, im] = &states[phasor as usize];
        let (re, im) = (f64x8::load_array_ref(simd, re), f64x8::load_array_ref(simd, im));
        Phasors { re: re * weight.re - im * weight.im, im: im * weight.re + re * weight.im }
    }

    #[inline(always)]
    fn sum(simd: S, terms: &[Term], states: &[[Lanes; 2]]) -> Self {
        let mut sum = Self::term(simd, &terms[0], states);
        for term in &terms[1..] {
            let term = Self::term(simd, term, states);
            sum = Phasors { re: sum.re + term.re, im: sum.im + term.im };
        }
        sum
    }

    #[inline(always)]
    fn square(self) -> f64x8<S> {
        self.re * self.re + self.im * self.im
    }
}

/// The square of the ratio of the negative sequence to the positive. The larger of the two is the
/// positive, whichever way round the nodes are numbered.
#[inline(always)]
fn unbalance_square<S: Simd>([a, b, c]: [Phasors<S>; 3]) -> f64x8<S> {
    let (re, im) = (a.re - (b.re + c.re) * 0.5, a.im - (b.im + c.im) * 0.5);
    let (turned_re, turned_im) = ((c.im - b.im) * ROTATION.im, (b.re - c.re) * ROTATION.im);
    let one = Phasors { re: re + turned_re, im: im + turned_im }.square();
    let other = Phasors { re: re - turned_re, im: im - turned_im }.square();
    one.min(other) / one.max(other).max(f64::MIN_POSITIVE)
}

#[inline(always)]
fn first_place<S: Simd, const N: usize>(simd: S, run: &ProbeGroup<N>) -> f64x8<S> {
    f64x8::splat(simd, run.first_place as f64)
}

#[inline(always)]
fn examine<S: Simd>(simd: S, probes: &Probes, columns: &[Lanes]) -> Peaks {
    let states = columns.as_chunks::<2>().0;
    let zero = f64x8::splat(simd, 0.0);
    let nothing = Highest { values: f64x8::splat(simd, f64::NEG_INFINITY), places: zero };
    let [mut low, mut high, mut unbalance, mut loading] = [nothing; 4];
    for (runs, in_per_unit) in [(&probes.triples, true), (&probes.unscaled_triples, false)] {
        for run in runs {
            let (mut place, len) = (first_place(simd, run), run.terms_in_each);
            for terms in run.terms().chunks_exact(3 * len) {
                let mut phases = [Phasors { re: zero, im: zero }; 3];
                let bus = place;
                for (k, phase) in phases.iter_mut().enumerate() {
                    *phase = Phasors::sum(simd, &terms[k * len..][..len], states);
                    if in_per_unit {
                        low.offer(-phase.square(), place);
                        high.offer(phase.square(), place);
                    }
                    place += 1.0;
                }
                unbalance.offer(unbalance_square(phases), bus);
            }
        }
    }
    for run in &probes.singles {
        let mut place = first_place(simd, run);
        for terms in run.terms().chunks_exact(run.terms_in_each) {
            let square = Phasors::sum(simd, terms, states).square();
            low.offer(-square, place);
            high.offer(square, place);
            place += 1.0;
        }
    }
    for run in &probes.currents {
        let mut place = first_place(simd, run);
        for terms in run.terms().chunks_exact(run.terms_in_each) {
            loading.offer(Phasors::sum(simd, terms, states).square(), place);
            place += 1.0;
        }
    }
    Peaks([low.roots(simd), high.roots(simd), unbalance.roots(simd), loading.roots(simd)])
}
