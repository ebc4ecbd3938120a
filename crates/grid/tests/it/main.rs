//! The grid through its public interfaces.

mod architecture;
mod controls;
mod islands;
mod loads;
mod random_networks;
mod storage;
mod study;
mod support;
mod switching;
