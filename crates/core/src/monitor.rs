//! A window on a run, for another thread.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};

use crate::Time;

/// A part of the program.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// Reading the scenario, and keeping the clock.
    Coordinator,
    /// Reading feeders and solving them.
    Grid,
    /// Building the network and moving packets.
    Network,
    /// The agents' callbacks.
    Agents,
    /// Recording.
    Output,
}

impl Part {
    /// All parts, each at the index `part as usize`.
    pub const ALL: [Part; 5] =
        [Part::Coordinator, Part::Grid, Part::Network, Part::Agents, Part::Output];
}

/// Shows how far a run is and what it is doing, and takes the request to stop it.
///
/// Reading a clock round every call would cost more than most calls do. So the run only stores
/// which part is at work, and whoever wants timings samples that.
#[derive(Debug, Default)]
pub struct Monitor {
    part: AtomicU8,
    now: AtomicU64,
    events: AtomicU64,
    interrupted: AtomicBool,
    cut_short: AtomicBool,
}

impl Monitor {
    /// Notes that `part` is at work.
    #[inline]
    pub fn enter(&self, part: Part) {
        self.part.store(part as u8, Relaxed);
    }

    /// Does `work` on the account of `part`.
    #[inline]
    pub fn within<T>(&self, part: Part, work: impl FnOnce() -> T) -> T {
        let outer = self.part.load(Relaxed);
        self.enter(part);
        let result = work();
        self.part.store(outer, Relaxed);
        result
    }

    /// The part at work.
    pub fn part(&self) -> Part {
        Part::ALL[usize::from(self.part.load(Relaxed))]
    }

    #[inline]
    pub(crate) fn set_now(&self, now: Time) {
        self.now.store(now.nanos(), Relaxed);
    }

    pub(crate) fn set_events(&self, events: u64) {
        self.events.store(events, Relaxed);
    }

    /// The [events](crate::Counts::events) up to the last return from `run_until`.
    pub fn events(&self) -> u64 {
        self.events.load(Relaxed)
    }

    /// The simulated time.
    pub fn now(&self) -> Time {
        Time::from_nanos(self.now.load(Relaxed))
    }

    /// Asks the run to end after the present instant.
    pub fn interrupt(&self) {
        self.interrupted.store(true, Relaxed);
    }

    /// Whether the run has been asked to end.
    #[inline]
    pub fn is_interrupted(&self) -> bool {
        self.interrupted.load(Relaxed)
    }

    /// Notes that the interruption has ended a wait for another program. The error that follows
    /// from that is no failure of the run.
    pub fn note_cut_short(&self) {
        self.cut_short.store(true, Relaxed);
    }

    /// Whether the interruption has ended a wait for another program.
    pub fn is_cut_short(&self) -> bool {
        self.cut_short.load(Relaxed)
    }
}
