//! Small dense complex matrices.

use std::ops::{AddAssign, Index, IndexMut, Mul, SubAssign};

use num_complex::Complex64;

/// A square matrix, indexed by `(row, column)`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Matrix {
    order: usize,
    values: Vec<Complex64>,
}

/// An impedance is zero or not finite, so there is no admittance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("its impedance is zero or cannot be inverted")]
pub struct Singular;

impl Matrix {
    /// A matrix of zeros.
    pub fn zeros(order: usize) -> Self {
        Self { order, values: vec![Complex64::ZERO; order * order] }
    }

    /// A matrix of `entry(row, column)`.
    pub fn from_fn(order: usize, mut entry: impl FnMut(usize, usize) -> Complex64) -> Self {
        let mut values = Vec::with_capacity(order * order);
        for row in 0..order {
            values.extend((0..order).map(|column| entry(row, column)));
        }
        Self { order, values }
    }

    /// One value on the diagonal and another off it.
    pub fn balanced(order: usize, own: Complex64, mutual: Complex64) -> Self {
        Self::from_fn(order, |row, column| if row == column { own } else { mutual })
    }

    /// The phase matrix of a transposed line with these positive- and zero-sequence values.
    pub fn from_sequences(order: usize, positive: Complex64, zero: Complex64) -> Self {
        Self::balanced(order, (positive * 2.0 + zero) / 3.0, (zero - positive) / 3.0)
    }

    /// The number of rows.
    pub fn order(&self) -> usize {
        self.order
    }

    /// The entries, row after row.
    pub fn values(&self) -> &[Complex64] {
        &self.values
    }

    /// The matrix with `change` applied to every entry.
    #[must_use]
    pub fn map(&self, change: impl Fn(Complex64) -> Complex64) -> Self {
        Self { order: self.order, values: self.values.iter().map(|&value| change(value)).collect() }
    }

    /// The top left corner.
    #[must_use]
    pub fn leading(&self, order: usize) -> Self {
        Self::from_fn(order, |row, column| self[(row, column)])
    }

    /// Whether no entry is infinite or NaN.
    pub fn is_finite(&self) -> bool {
        self.values.iter().all(|value| value.is_finite())
    }

    /// Adds an admittance between two conductors.
    pub fn add_branch(&mut self, from: usize, to: usize, admittance: Complex64) {
        self[(from, from)] += admittance;
        self[(to, to)] += admittance;
        self[(from, to)] -= admittance;
        self[(to, from)] -= admittance;
    }

    /// The inverse.
    pub fn inverse(&self) -> Result<Self, Singular> {
        let mut a = self.clone();
        invert(&mut a.values, a.order, |it| it.l1_norm(), |it| it.inv());
        if a.is_finite() { Ok(a) } else { Err(Singular) }
    }

    /// Kron reduction: folds row and column `k` into the others, and leaves them zero.
    pub fn eliminate(&mut self, k: usize) {
        let n = self.order;
        let pivot = self[(k, k)];
        if pivot != Complex64::ZERO {
            for row in (0..n).filter(|&row| row != k) {
                let factor = self[(row, k)] / pivot;
                for column in (0..n).filter(|&column| column != k) {
                    let through = self[(k, column)];
                    self[(row, column)] -= factor * through;
                }
            }
        }
        for other in 0..n {
            self[(k, other)] = Complex64::ZERO;
            self[(other, k)] = Complex64::ZERO;
        }
    }

    /// The matrix without row and column `k`.
    #[must_use]
    pub fn without(&self, k: usize) -> Self {
        let skip = |i: usize| i + usize::from(i >= k);
        Self::from_fn(self.order - 1, |row, column| self[(skip(row), skip(column))])
    }
}

/// Inverts a real or complex matrix of order `n` in place, by Gauss-Jordan elimination with row
/// pivoting. A singular one is left with entries that are not finite.
#[inline(always)]
#[expect(clippy::inline_always, reason = "vector code is compiled into its dispatcher")]
pub(crate) fn invert<T>(a: &mut [T], n: usize, size: impl Fn(T) -> f64, inverse: impl Fn(T) -> T)
where
    T: Copy + From<f64> + Mul<Output = T> + SubAssign,
{
    let mut swaps = smallvec::SmallVec::<[usize; 8]>::new();
    for k in 0..n {
        let size = |row: usize| size(a[row * n + k]);
        let best = (k + 1..n).fold(k, |best, row| if size(row) > size(best) { row } else { best });
        swaps.push(best);
        for column in 0..n {
            a.swap(k * n + column, best * n + column);
        }
        let (above, rest) = a.split_at_mut(k * n);
        let (pivots, below) = rest.split_at_mut(n);
        let reciprocal = inverse(std::mem::replace(&mut pivots[k], 1.0.into()));
        pivots.iter_mut().for_each(|it| *it = *it * reciprocal);
        for row in above.chunks_mut(n).chain(below.chunks_mut(n)) {
            let factor = std::mem::replace(&mut row[k], 0.0.into());
            row.iter_mut().zip(&*pivots).for_each(|(it, &pivot)| *it -= factor * pivot);
        }
    }
    for (k, &best) in swaps.iter().enumerate().rev() {
        a.chunks_mut(n).for_each(|row| row.swap(k, best));
    }
}

impl Index<(usize, usize)> for Matrix {
    type Output = Complex64;

    fn index(&self, (row, column): (usize, usize)) -> &Complex64 {
        &self.values[row * self.order + column]
    }
}

impl IndexMut<(usize, usize)> for Matrix {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut Complex64 {
        &mut self.values[row * self.order + column]
    }
}

impl AddAssign<&Matrix> for Matrix {
    fn add_assign(&mut self, other: &Matrix) {
        for (value, added) in self.values.iter_mut().zip(&other.values) {
            *value += added;
        }
    }
}
