//! The pages of the manual whose Rust blocks are doc tests.

#[doc = include_str!("../docs/dynamic-units.md")]
struct DynamicUnits;

#[doc = include_str!("../docs/figures.md")]
struct Figures;
