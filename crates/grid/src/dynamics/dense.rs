//! Dense real matrices, for the slopes among a feeder's units.

use fearless_simd::{Level, dispatch};

use crate::circuit::invert;

/// It is stored column by column, in which order a product vectorises.
#[derive(Default)]
pub struct RealMatrix {
    rows: usize,
    values: Vec<f64>,
}

impl RealMatrix {
    /// One with no columns yet.
    pub fn with_rows(rows: usize) -> Self {
        RealMatrix { rows, values: Vec::new() }
    }

    pub fn push_column(&mut self, column: impl IntoIterator<Item = f64>) {
        self.values.extend(column);
    }

    pub fn columns(&self) -> impl Iterator<Item = &[f64]> {
        self.values.chunks(self.rows.max(1))
    }

    /// For a square matrix; `None` if it is singular.
    pub fn inverse(mut self) -> Option<Self> {
        dispatch!(Level::new(), _simd => invert(&mut self.values, self.rows, f64::abs, f64::recip));
        self.values.iter().all(|it| it.is_finite()).then_some(self)
    }

    /// Adds its product with `vector` to `sums`.
    pub fn add_product(&self, vector: &[f64], sums: &mut [f64]) {
        dispatch!(Level::new(), _simd => {
            for (column, factor) in self.columns().zip(vector) {
                sums.iter_mut().zip(column).for_each(|(sum, entry)| *sum += entry * factor);
            }
        });
    }
}
