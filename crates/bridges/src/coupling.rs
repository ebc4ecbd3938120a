//! The seam for all that shares a run's clock from outside.

use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use gridloom_core::input::Warnings;
use gridloom_core::{Quantity, RunError, Simulation, Time};

use crate::helics::Membership;
use crate::real_time::RealTimeStats;

/// The quantities that move while the grid has no event, so that a peer's copy of them goes stale.
pub const DRIFTING: [Quantity; 5] =
    [Quantity::Soc, Quantity::StoredKwh, Quantity::NeededKwh, Quantity::Hz, Quantity::SpeedPu];

/// Something outside a run that holds its clock back or gives it input: a HELICS federation,
/// mosaik simulators that ask for steps, the wall clock, or a live connection.
///
/// A coupled run moves in steps. Each step
///
/// 1. asks every coupling for a [grant](Self::request_time),
/// 2. takes the first instant that the simulation or a coupling [has](Self::next_time), or else the
///    end of the least grant,
/// 3. [waits](Self::wait_for) for that time, and moves the clock there, and
/// 4. if the instant is granted, runs it between [`before_instant`](Self::before_instant) and
///    [`after_instant`](Self::after_instant).
///
/// A coupling that is not ready ends the step, and is asked again in the next. One whose input
/// comes on another thread calls [`Waker::wake`], which ends a wait for the wall clock at once. It
/// then stamps that input in `request_time`, and gives it to the simulation in `before_instant`.
#[allow(unused_variables)]
pub trait Coupling: Send {
    /// A time after now, and not after `request.end`, before which all its input is known. Gives
    /// `None` if there is none within `request.longest_wait`.
    fn request_time(
        &mut self,
        simulation: &Simulation,
        request: &TimeRequest,
    ) -> Result<Option<Time>, RunError> {
        Ok(Some(request.end))
    }

    /// The first instant at which it is known to act; [`Time::MAX`] if there is none.
    fn next_time(&self) -> Time {
        Time::MAX
    }

    /// If it ties the run to the wall clock: the simulated time that is due `ahead` from now.
    fn wall_clock_time(&self, ahead: Duration) -> Option<Time> {
        None
    }

    /// Waits at most `longest` until the clock may move to `at`, and tells whether it may.
    fn wait_for(&mut self, at: Time, longest: Duration) -> bool {
        true
    }

    /// Gives the simulation the input for the instant that its clock is at.
    fn before_instant(&mut self, simulation: &mut Simulation) -> Result<(), RunError> {
        Ok(())
    }

    /// Takes the output of the instant `at`, which has just been run.
    fn after_instant(&mut self, simulation: &mut Simulation, at: Time) -> Result<(), RunError> {
        Ok(())
    }

    /// Refuses a driver's [`Simulation::run_present`], which runs a part of an instant unasked.
    fn check_partial_instant(&self, now: Time) -> Result<(), RunError> {
        Ok(())
    }

    /// Disconnects after a complete run, waiting at most `longest`. Called until it
    /// [has left](Self::has_left).
    fn leave(&mut self, longest: Duration) {}

    /// Whether it has nothing more to do after a complete run.
    fn has_left(&self) -> bool {
        true
    }

    /// The run has failed.
    fn fail(&mut self, error: &RunError) {}

    /// The run has ended at `now`, complete or not.
    fn finish(self: Box<Self>, now: Time, report: &mut CouplingReport) {}
}

/// What a run asks of a [`Coupling`] in one step.
#[derive(Debug, Clone)]
pub struct TimeRequest {
    /// The run is to go no further than this.
    pub end: Time,
    /// How long the coupling may block.
    pub longest_wait: Duration,
    /// In real time: the simulated times that are due now and after `longest_wait`.
    pub wall_clock: Option<Range<Time>>,
}

/// What couplings add to a run's results.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct CouplingReport {
    /// What happened that was perhaps not meant.
    pub warnings: Warnings,
    /// How well the run kept to the wall clock.
    pub real_time: Option<RealTimeStats>,
    /// What its part in a federation cost.
    pub helics: Option<Membership>,
}

type Connect = Box<dyn FnOnce(&Waker) -> Box<dyn Coupling> + Send>;

/// A checked coupling that connects only when its run starts.
pub struct PendingCoupling {
    obstacle: String,
    connect: Connect,
}

impl PendingCoupling {
    /// `obstacle` says why a sweep or a baseline cannot have it. It continues a sentence that
    /// begins with "a sweep", as in "runs at full speed, but …".
    pub fn new<C: Coupling + 'static>(
        obstacle: impl Into<String>,
        connect: impl FnOnce(&Waker) -> C + Send + 'static,
    ) -> PendingCoupling {
        let connect: Connect = Box::new(|waker| Box::new(connect(waker)));
        PendingCoupling { obstacle: obstacle.into(), connect }
    }

    /// Why a run that has it cannot go alone and at full speed.
    pub fn obstacle(&self) -> &str {
        &self.obstacle
    }

    /// Begins to connect, without waiting.
    pub fn connect(self, waker: &Waker) -> Box<dyn Coupling> {
        (self.connect)(waker)
    }
}

/// Ends a run's wait for the wall clock, from any thread.
#[derive(Debug, Clone, Default)]
pub struct Waker(Arc<(Mutex<bool>, Condvar)>);

impl Waker {
    /// Ends the present wait or, if there is none, the next.
    pub fn wake(&self) {
        let (woken, signal) = &*self.0;
        *woken.lock().unwrap_or_else(PoisonError::into_inner) = true;
        signal.notify_one();
    }

    /// Sleeps for `time`, unless it is woken. Tells whether the time has passed undisturbed.
    pub fn sleep(&self, time: Duration) -> bool {
        let (woken, signal) = &*self.0;
        let woken = woken.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = signal.wait_timeout_while(woken, time, |woken| !*woken);
        let (mut woken, _) = waited.unwrap_or_else(PoisonError::into_inner);
        !std::mem::take(&mut *woken)
    }
}
