//! Forward and back substitution, as a flat list of block products.
#![expect(clippy::inline_always, reason = "vector code is compiled into its dispatcher")]

use fearless_simd::{Level, dispatch, f64x2, f64x4, f64x8, prelude::*};

use smallvec::SmallVec;

use super::pattern::{EARTH, Pattern, Slot};

/// One block times one part of the vector, as offsets in reals.
#[derive(Clone, Copy)]
struct Product {
    block: u32,
    source: u32,
    target: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Kind {
    /// Whether the product is taken from its target, and does not replace it.
    subtracts: bool,
    lanes: u8,
    columns: u8,
}

/// The products that solve with a pattern's factors. Those that do not wait for each other are
/// side by side and sorted by kind, so that the CPU overlaps them and predicts every branch.
pub struct Sweep {
    products: Vec<Product>,
    /// Stretches of one kind, each with its length.
    runs: Vec<(Kind, u32)>,
    /// How many of those, and how many products, make up the forward substitution.
    forward: (usize, usize),
}

impl Sweep {
    pub fn new(pattern: &Pattern) -> Self {
        let pivots = &pattern.pivots;
        let mut heights = vec![0u32; pivots.len()];
        let mut staged = Vec::new();
        let mut stage = |stage: u32, (kind, product)| staged.push((stage, kind, product));
        for k in 0..pivots.len() {
            let height = heights[k];
            forward_products(pattern, k).for_each(|product| stage(height, product));
            for link in pattern.links(k) {
                heights[link.other] = heights[link.other].max(height + 1);
                stage(u32::MAX - height, product(pattern, k, link.other, link.upper));
            }
        }
        staged.sort_by_key(|&(stage, kind, _)| (stage, kind));
        let (forward, back) = staged.split_at(staged.partition_point(|it| it.0 < u32::MAX / 2));
        let runs_of = |half: &[(u32, Kind, Product)]| -> Vec<_> {
            half.chunk_by(|a, b| a.1 == b.1).map(|run| (run[0].1, run.len() as u32)).collect()
        };
        let mut runs = runs_of(forward);
        let forward = (runs.len(), forward.len());
        runs.extend(runs_of(back));
        Self { runs, forward, products: staged.iter().map(|entry| entry.2).collect() }
    }

    /// Turns injected currents into voltages, in place.
    pub fn solve(&self, level: Level, factors: &[f64], vector: &mut [f64]) {
        work_through(level, &self.runs, &self.products, factors, vector);
    }

    /// The same for currents in these slots alone. The forward substitution then visits only
    /// their paths up the elimination tree.
    pub fn solve_sparse(
        &self,
        (level, pattern): (Level, &Pattern),
        slots: impl Iterator<Item = Slot>,
        factors: &[f64],
        vector: &mut [f64],
    ) {
        Path::from(pattern, slots).forward(level, factors, vector);
        let (runs, products) = self.forward;
        work_through(level, &self.runs[runs..], &self.products[products..], factors, vector);
    }
}

/// The pivots from some slots up the elimination tree, in order. Each links only to others of them.
pub struct Path<'a> {
    pattern: &'a Pattern,
    pivots: SmallVec<[usize; 64]>,
}

impl<'a> Path<'a> {
    pub fn from(pattern: &'a Pattern, slots: impl Iterator<Item = Slot>) -> Self {
        let owners = slots.filter(|&slot| slot != EARTH).map(|slot| pattern.owner(slot));
        let (mut waiting, mut pivots) =
            (SmallVec::<[usize; 8]>::from_iter(owners), SmallVec::new());
        while let Some(&k) = waiting.iter().min() {
            waiting.retain(|other| *other != k);
            waiting.extend(pattern.links(k).first().map(|parent| parent.other));
            pivots.push(k);
        }
        Path { pattern, pivots }
    }

    /// Its places in a vector, padding included.
    pub fn reals(&self) -> impl Iterator<Item = usize> {
        let pivots = self.pivots.iter().map(|&k| &self.pattern.pivots[k]);
        pivots.flat_map(|it| (2 * it.first_slot as usize..).take(it.lanes()))
    }

    /// The forward substitution of currents that are all on the path.
    pub fn forward(&self, level: Level, factors: &[f64], vector: &mut [f64]) {
        dispatch!(level, simd => for &k in &self.pivots {
            for (kind, product) in forward_products(self.pattern, k) {
                work(simd, kind, &[product], factors, vector);
            }
        });
    }

    /// The back substitution, for the voltages on the path alone.
    pub fn back(&self, level: Level, factors: &[f64], vector: &mut [f64]) {
        dispatch!(level, simd => for &k in self.pivots.iter().rev() {
            for link in self.pattern.links(k) {
                let (kind, product) = product(self.pattern, k, link.other, link.upper);
                work(simd, kind, &[product], factors, vector);
            }
        });
    }
}

#[inline]
fn product(pattern: &Pattern, row: usize, column: usize, block: usize) -> (Kind, Product) {
    let (subtracts, row, column) = (row != column, &pattern.pivots[row], &pattern.pivots[column]);
    let kind = Kind { subtracts, lanes: row.lanes() as u8, columns: column.columns() as u8 };
    let (source, target) = (2 * column.first_slot, 2 * row.first_slot);
    (kind, Product { block: block as u32, source, target })
}

/// One pivot's part in the forward substitution.
#[inline]
fn forward_products(pattern: &Pattern, k: usize) -> impl Iterator<Item = (Kind, Product)> {
    let below = pattern.links(k).iter().map(move |it| product(pattern, it.other, k, it.lower));
    std::iter::once(product(pattern, k, k, pattern.pivots[k].diagonal)).chain(below)
}

fn work_through(
    level: Level,
    runs: &[(Kind, u32)],
    mut products: &[Product],
    factors: &[f64],
    vector: &mut [f64],
) {
    dispatch!(level, simd => for &(kind, len) in runs {
        let (run, later) = products.split_at(len as usize);
        products = later;
        work(simd, kind, run, factors, vector);
    });
}

#[inline(always)]
fn work<S: Simd>(simd: S, kind: Kind, run: &[Product], factors: &[f64], x: &mut [f64]) {
    match (kind.subtracts, kind.lanes, kind.columns) {
        (false, _, 2) => multiply::<S, f64x2<S>, 2, false>(simd, run, factors, x),
        (false, _, 4) => multiply::<S, f64x4<S>, 4, false>(simd, run, factors, x),
        (false, _, 6) => multiply::<S, f64x8<S>, 6, false>(simd, run, factors, x),
        (false, _, _) => multiply::<S, f64x8<S>, 8, false>(simd, run, factors, x),
        (true, 2, columns) => subtract::<S, f64x2<S>>(simd, columns, run, factors, x),
        (true, 4, columns) => subtract::<S, f64x4<S>>(simd, columns, run, factors, x),
        (true, _, columns) => subtract::<S, f64x8<S>>(simd, columns, run, factors, x),
    }
}

#[inline(always)]
fn subtract<S: Simd, V: SimdFloat<S, Element = f64>>(
    simd: S,
    columns: u8,
    run: &[Product],
    factors: &[f64],
    vector: &mut [f64],
) {
    match columns {
        2 => multiply::<S, V, 2, true>(simd, run, factors, vector),
        4 => multiply::<S, V, 4, true>(simd, run, factors, vector),
        6 => multiply::<S, V, 6, true>(simd, run, factors, vector),
        _ => multiply::<S, V, 8, true>(simd, run, factors, vector),
    }
}

#[inline(always)]
fn multiply<S: Simd, V: SimdFloat<S, Element = f64>, const COLUMNS: usize, const SUBTRACT: bool>(
    simd: S,
    run: &[Product],
    factors: &[f64],
    vector: &mut [f64],
) {
    for product in run {
        let [block, source, target] =
            [product.block as usize, product.source as usize, product.target as usize];
        let block = &factors[block..block + V::LEN * COLUMNS];
        let source = &vector[source..source + COLUMNS];
        let mut sum = V::splat(simd, 0.0);
        for column in (0..COLUMNS).step_by(2) {
            let (re, im) = block[column * V::LEN..][..2 * V::LEN].split_at(V::LEN);
            let term = V::from_slice(simd, re) * source[column]
                + V::from_slice(simd, im) * source[column + 1];
            sum = if column == 0 { term } else { sum + term };
        }
        let target = &mut vector[target..target + V::LEN];
        (if SUBTRACT { V::from_slice(simd, target) - sum } else { sum }).store_slice(target);
    }
}
