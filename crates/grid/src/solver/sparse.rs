//! Sparse LU factors over small dense blocks, one block row for each bus.
//!
//! A complex voltage is a pair of reals here, so one matrix holds both the network's admittances
//! and the loads' derivatives, which are not complex-linear. A block row has up to four nodes and
//! fills a vector of 2, 4 or 8 lanes. Lanes are fixed by the block, never by the CPU, and no
//! product is fused with a sum, so every CPU gives the same bits.

mod factor;
mod inverse;
mod ordering;
mod pattern;
mod sweep;

pub use factor::eliminate;
pub use inverse::SelectedInverse;
pub use ordering::{Neighbours, TooDense, order};
pub use pattern::{EARTH, GROUP_NODES, Pattern, Slot};
pub use sweep::{Path, Sweep};

/// Reals that start on a cache line.
pub type Reals = aligned_vec::AVec<f64, aligned_vec::ConstAlign<64>>;

/// So many zeros.
pub fn zeros(len: usize) -> Reals {
    Reals::from_iter(64, std::iter::repeat_n(0.0, len))
}
