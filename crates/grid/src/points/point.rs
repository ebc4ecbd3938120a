//! One point: a quantity of a target.

use gridloom_core::grid::PointInfo;

use crate::holds::HoldId;
use crate::reading::{Actuator, Reading};

pub struct Point {
    pub info: PointInfo,
    pub origin: Origin,
    /// What setting it does in its feeder, and where its holds are kept there.
    pub control: Option<Box<(Actuator, HoldId)>>,
    pub profile_use: ProfileUse,
}

/// What has come of a point's profile after its first value. It only moves to a later state.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ProfileUse {
    /// It has no profile.
    #[default]
    None,
    NotYet,
    /// A set-point has held the point from the start, or through every step so far.
    Overridden,
    Followed,
}

/// Where a point's value comes from. The first index is a feeder's.
#[derive(Clone, Copy)]
pub enum Origin {
    Feeder(usize, Reading),
    Sensor(usize, usize),
    /// The time on a sensor's own clock at its last sample.
    SensorClock(usize, usize),
    /// An index into the totals over several feeders.
    AllFeeders(usize),
}

impl Point {
    /// The names of its target and its quantity.
    pub fn name(&self) -> (&str, &str) {
        (&self.info.target, self.info.quantity.name())
    }

    /// Notes what has become of its profile, if it has one.
    pub fn note_profile(&mut self, state: ProfileUse) {
        if self.profile_use != ProfileUse::None {
            self.profile_use = state;
        }
    }
}
