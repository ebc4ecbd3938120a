//! gridloom's circuit elements, power flow and devices over time.
//!
//! This crate is internal: its names may change in any release. Use the `gridloom` crate.
//!
//! Each module uses only those above it in this table.
//!
//! | Module | Job |
//! |---|---|
//! | `circuit` | Nameplate data, which copies of a feeder and the runs of a sweep share |
//! | `state` | Where the switches, taps and capacitor steps stand |
//! | `solver` | Admittances and injections in, phasors out; it has no clock |
//! | `equipment` | Each kind of device, with its set-points and its shapes |
//! | `holds`, `protection`, `controls` | Who holds a setting; what trips; the feeder's own controllers |
//! | `failures` | When lines fail at random |
//! | `dynamics` | The states of machines, inverters and motors, and their integration |
//! | `engine` | What runs those controllers and solves: gridloom, or another program |
//! | `feeder` | One feeder's quasi-static time series (QSTS), with its `sensors` and `metrics` |
//! | `points` | From names to what can be read and set |
//! | `system` | All feeders, as the coordinator's `Grid` |
//! | `builder` | From the scenario's `spec` to a `system` |

mod builder;
pub mod circuit;
mod collections;
mod controls;
mod dynamics;
mod engine;
mod equipment;
mod failures;
pub mod fault_study;
mod feeder;
mod holds;
mod losses;
mod metrics;
mod options;
mod points;
mod protection;
mod rating;
mod reading;
mod roots;
pub mod script;
mod sensors;
pub mod snapshot;
mod solver;
pub mod spec;
mod state;
mod system;
mod voltage_basis;

pub use builder::{FeederSource, build, build_as_built};
pub use dynamics::{Orders, Rest, Terminal, UnitConstants, UnitModel, UnitRole};
pub use engine::{NativeEngine, PowerFlowEngine};
pub use equipment::{Command, Equipment, Operations, Setting};
pub use gridloom_core::grid::SolveError;
pub use num_complex::Complex64;
pub use options::{ControlMode, EngineOptions};
pub use snapshot::Snapshot;
pub use solver::{BoltedCurrents, FaultCurrent, Solution, Topology, UnitStatus, Unserved};
pub use state::CircuitState;
pub use voltage_basis::BaseCorrections;
