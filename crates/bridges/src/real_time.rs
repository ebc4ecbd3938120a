//! Holding a run to the wall clock.
