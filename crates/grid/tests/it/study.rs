//! The grid of a scenario, against hand arithmetic.

mod added;
mod bases;
mod dynamics;
mod faults;
mod feeders;
mod figures;
mod holds;
mod input;
mod islands;
mod neutrals;
mod open_phases;
mod points;
mod profiles;
mod ratings;
mod reading;
mod rig;
mod sensors;
mod shapes;
mod start;
mod switching;
mod vehicles;
mod warm_up;
mod watches;
