//! How a feeder is run.

use gridloom_core::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::circuit::{ElementId, ShapeKind};

/// How the feeder's own controllers act.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ControlMode {
    /// Frozen where the first snapshot left them.
    Off,
    /// They settle at once, those with the shortest delay first.
    Static,
    /// Regulators, capacitors and switches keep their delays.
    #[default]
    Timed,
}

/// How an engine runs a feeder.
#[derive(Clone, Debug, PartialEq)]
pub struct EngineOptions {
    /// How its controllers act.
    pub controls: ControlMode,
    /// Which shapes it follows.
    pub shapes: ShapeKind,
    /// How far a voltage may be from the exact solution, in per unit.
    pub tolerance: f64,
    /// The time on the shapes' and controllers' clock at time 0, counted from midnight.
    pub start: Time,
    /// The step in which ramps are followed: shapes with irregular hours, and storage schedules.
    pub ramp_step: Time,
    /// The stores and generators that carry an island.
    pub grid_forming: Vec<ElementId>,
    /// Whether generation that loses a phase, or half its voltage, trips. In OpenDSS it stays connected.
    pub trips_on_open_phase: bool,
    /// How many feeders the run has.
    pub feeders: usize,
}

impl Default for EngineOptions {
    fn default() -> Self {
        Self {
            controls: ControlMode::default(),
            shapes: ShapeKind::default(),
            tolerance: 1e-6,
            start: Time::ZERO,
            ramp_step: Time::from_secs(60),
            grid_forming: Vec::new(),
            trips_on_open_phase: true,
            feeders: 1,
        }
    }
}
