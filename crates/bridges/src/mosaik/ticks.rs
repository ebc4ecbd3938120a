//! mosaik's whole-numbered time.

use gridloom_core::{Payload, Time};

/// A clock that counts in steps of mosaik's `time_resolution`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Ticks(Time);

impl Ticks {
    /// Ticks of this length, unless it is zero.
    pub fn new(length: Time) -> Option<Ticks> {
        (length > Time::ZERO).then_some(Ticks(length))
    }

    /// Ticks of so many seconds, if that is a whole number of nanoseconds. Any other would drift.
    pub fn from_seconds(seconds: f64) -> Option<Ticks> {
        let length = Time::from_secs_f64(seconds);
        Ticks::new(length).filter(|_| (length.secs_f64() / seconds - 1.0).abs() < 1e-12)
    }

    /// When a tick is.
    pub fn instant(self, tick: u64) -> Time {
        self.0 * tick
    }

    /// The first tick that is not before `instant`.
    pub fn round_up(self, instant: Time) -> u64 {
        instant.nanos().div_ceil(self.0.nanos())
    }

    /// The tick that a value gives, if it is a whole number and not negative.
    pub fn read(value: &Payload) -> Option<u64> {
        value.as_i64()?.try_into().ok()
    }

    /// A tick as a value.
    pub fn write(tick: u64) -> Payload {
        Payload::Int(tick.try_into().unwrap_or(i64::MAX))
    }
}
