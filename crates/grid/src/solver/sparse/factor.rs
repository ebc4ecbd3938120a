//! Block elimination, with row pivoting inside each diagonal block.
#![expect(clippy::inline_always, reason = "vector code is compiled into its dispatcher")]

use std::ops::Range;

use fearless_simd::{Level, dispatch, f64x2, f64x4, f64x8, prelude::*};

use super::pattern::{Link, Pattern};

const LANE_NUMBERS: [f64; 8] = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0];

/// Eliminates these pivots in place. Each diagonal block D becomes its inverse and each upper
/// block A becomes D⁻¹A. Lower blocks stay unscaled: multiplying them by D⁻¹ would spread the
/// rounding of an almost floating delta bus into its neighbours.
pub fn eliminate(level: Level, pattern: &Pattern, matrix: &mut [f64], pivots: Range<usize>) {
    dispatch!(level, simd => eliminate_each(simd, pattern, matrix, pivots));
}

#[inline(always)]
fn eliminate_each<S: Simd>(simd: S, pattern: &Pattern, matrix: &mut [f64], pivots: Range<usize>) {
    for k in pivots {
        match pattern.pivots[k].nodes {
            1 => eliminate_one::<S, f64x2<S>, 2, 2>(simd, pattern, matrix, k),
            2 => eliminate_one::<S, f64x4<S>, 4, 4>(simd, pattern, matrix, k),
            3 => eliminate_one::<S, f64x8<S>, 8, 6>(simd, pattern, matrix, k),
            _ => eliminate_one::<S, f64x8<S>, 8, 8>(simd, pattern, matrix, k),
        }
    }
}

#[inline(always)]
fn columns<const LANES: usize>(matrix: &mut [f64], at: usize, count: usize) -> &mut [[f64; LANES]] {
    matrix[at..at + LANES * count].as_chunks_mut().0
}

/// `V` holds one column of the pivot's row.
#[inline(always)]
fn eliminate_one<S: Simd, V: SimdFloat<S, Element = f64>, const LANES: usize, const N: usize>(
    simd: S,
    pattern: &Pattern,
    matrix: &mut [f64],
    k: usize,
) {
    let diagonal = columns::<LANES>(matrix, pattern.pivots[k].diagonal, N);
    let inverse = RowOperations::<LANES, N>::inverting::<S, V>(simd, diagonal);
    let lanes = V::from_slice(simd, &LANE_NUMBERS[..LANES]);
    for (column, number) in diagonal.iter_mut().zip(LANE_NUMBERS) {
        lanes.simd_eq(number).select(V::splat(simd, 1.0), V::splat(simd, 0.0)).store_slice(column);
    }
    inverse.apply::<S, V>(simd, diagonal);
    let links = pattern.links(k);
    for link in links {
        let count = pattern.pivots[link.other].columns();
        inverse.apply::<S, V>(simd, columns(matrix, link.upper, count));
    }
    for (done, first) in links.iter().enumerate() {
        let diagonal = pattern.pivots[first.other].diagonal;
        update::<S, LANES, N>(simd, pattern, matrix, diagonal, [first, first]);
        // Fill has joined it to all the later ones, and both lists are ascending.
        let mut theirs = pattern.links(first.other).iter();
        for second in &links[done + 1..] {
            let between = theirs.find(|it| it.other == second.other).expect("they are joined");
            for (target, ends) in
                [(between.upper, [first, second]), (between.lower, [second, first])]
            {
                update::<S, LANES, N>(simd, pattern, matrix, target, ends);
            }
        }
    }
}

/// Takes from a block the product of the pivot's blocks in its row and in its column.
#[inline(always)]
fn update<S: Simd, const LANES: usize, const N: usize>(
    simd: S,
    pattern: &Pattern,
    matrix: &mut [f64],
    target: usize,
    [below, right]: [&Link; 2],
) {
    let (blocks, count) =
        ([target, below.lower, right.upper], pattern.pivots[right.other].columns());
    match pattern.pivots[below.other].lanes() {
        2 => subtract_product::<S, f64x2<S>, LANES, N>(simd, matrix, blocks, count),
        4 => subtract_product::<S, f64x4<S>, LANES, N>(simd, matrix, blocks, count),
        _ => subtract_product::<S, f64x8<S>, LANES, N>(simd, matrix, blocks, count),
    }
}

/// `V` holds one of the target's `count` columns.
#[inline(always)]
fn subtract_product<S: Simd, V: SimdFloat<S, Element = f64>, const LANES: usize, const N: usize>(
    simd: S,
    matrix: &mut [f64],
    [target, lower, upper]: [usize; 3],
    count: usize,
) {
    let mut left = [V::splat(simd, 0.0); N];
    for (left, column) in left.iter_mut().zip(matrix[lower..][..N * V::LEN].chunks_exact(V::LEN)) {
        *left = V::from_slice(simd, column);
    }
    for column in 0..count {
        let mut sum = V::splat(simd, 0.0);
        for (&left, &factor) in left.iter().zip(&matrix[upper + column * LANES..][..N]) {
            sum += left * factor;
        }
        let column = &mut matrix[target + column * V::LEN..][..V::LEN];
        (V::from_slice(simd, column) - sum).store_slice(column);
    }
}

/// The steps of Gauss-Jordan elimination that turn one block into the identity.
struct RowOperations<const LANES: usize, const N: usize> {
    multipliers: [[f64; LANES]; N],
    /// Each step's pivot row. A lane of padding keeps its place.
    rows: [usize; LANES],
    reciprocals: [f64; N],
}

impl<const LANES: usize, const N: usize> RowOperations<LANES, N> {
    #[inline(always)]
    fn inverting<S: Simd, V: SimdFloat<S, Element = f64>>(simd: S, block: &[[f64; LANES]]) -> Self {
        let mut multipliers = [[0.0; LANES]; N];
        multipliers.copy_from_slice(block);
        let (mut rows, mut reciprocals) = (std::array::from_fn(|row| row), [0.0; N]);
        for step in 0..N {
            let (done, rest) = multipliers.split_at_mut(step + 1);
            let column = &done[step];
            let (mut best, mut largest) = (step, column[rows[step] % LANES].abs());
            for (choice, row) in rows.iter().enumerate().take(N).skip(step + 1) {
                let size = column[row % LANES].abs();
                (best, largest) = if size > largest { (choice, size) } else { (best, largest) };
            }
            rows.swap(step, best);
            // A node that nothing is connected to comes out at 0 V.
            let pivot = column[rows[step] % LANES];
            reciprocals[step] = if pivot == 0.0 { 0.0 } else { 1.0 / pivot };
            clear::<S, V, LANES>(simd, rest, column, rows[step], reciprocals[step]);
        }
        Self { multipliers, rows, reciprocals }
    }

    #[inline(always)]
    fn apply<S: Simd, V: SimdFloat<S, Element = f64>>(
        &self,
        simd: S,
        columns: &mut [[f64; LANES]],
    ) {
        let Self { multipliers, rows, reciprocals } = self;
        for step in 0..N {
            clear::<S, V, LANES>(simd, columns, &multipliers[step], rows[step], reciprocals[step]);
        }
        for column in columns {
            V::from_fn(simd, |lane| column[rows[lane] % LANES]).store_slice(column);
        }
    }
}

/// Scales one row and takes its multiples from the others.
#[inline(always)]
fn clear<S: Simd, V: SimdFloat<S, Element = f64>, const LANES: usize>(
    simd: S,
    columns: &mut [[f64; LANES]],
    multipliers: &[f64; LANES],
    row: usize,
    reciprocal: f64,
) {
    let (multipliers, row) = (V::from_slice(simd, multipliers), row % LANES);
    let is_row = V::from_slice(simd, &LANE_NUMBERS[..LANES]).simd_eq(LANE_NUMBERS[row]);
    for column in columns {
        let scaled = V::splat(simd, column[row] * reciprocal);
        let rest = V::from_slice(simd, column) - multipliers * scaled;
        is_row.select(scaled, rest).store_slice(column);
    }
}
