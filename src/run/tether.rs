//! What a run waits for besides its own work: the wall clock, and a federation.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use gridloom_bridges::helics::Federate;
use gridloom_bridges::real_time::{Clock, Pacer};
use gridloom_core::{Monitor, RunError, Simulation, Time};

/// The longest that a run waits before it looks for an interrupt.
const GLANCE: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(super) struct Tether {
    pub pacer: Option<Pacer>,
    pub federate: Option<Federate>,
}

impl Tether {
    /// Runs instants before `end`. A run that has to wait returns after about a [`GLANCE`].
    pub fn run_towards(
        &mut self,
        simulation: &mut Simulation,
        end: Time,
        monitor: &Monitor,
    ) -> Result<(), RunError> {
        if self.pacer.is_none() && self.federate.is_none() {
            return simulation.run_until(end);
        }
        let (end, began) = (end.min(simulation.duration()), Instant::now());
        while !simulation.is_complete() && simulation.now() < end {
            self.step(simulation, end).inspect_err(|error| self.fail(simulation, error))?;
            if monitor.is_interrupted() || began.elapsed() >= GLANCE {
                return Ok(());
            }
        }
        if let Some(federate) = self.federate.as_mut().filter(|_| simulation.is_complete()) {
            federate.leave(GLANCE);
        }
        Ok(())
    }

    /// Stops the simulation, and tells the federation why.
    pub fn fail(&mut self, simulation: &mut Simulation, error: &RunError) {
        simulation.halt();
        if let Some(federate) = &mut self.federate {
            federate.fail(&error.to_string());
        }
    }

    /// Whether there is no federation to leave.
    pub fn is_loose(&self) -> bool {
        self.federate.as_ref().is_none_or(Federate::has_left)
    }

    /// Waits a while, or moves the clock, or runs one instant.
    fn step(&mut self, simulation: &mut Simulation, end: Time) -> Result<(), RunError> {
        let (horizon, next) = match &mut self.federate {
            None => (end, simulation.next_time()),
            Some(federate) => {
                // Asking for little more than the present holds the others to the wall clock too,
                // and shows them that this federate is alive.
                let soon = self.pacer.as_ref().map_or(end, |pacer| pacer.time_in(GLANCE));
                let end = end.min(soon.max(simulation.now() + Time::TICK));
                let Some(horizon) = federate.secure(simulation, end, GLANCE)? else {
                    return Ok(());
                };
                (horizon, federate.next_time(simulation))
            }
        };
        let at = next.min(horizon).max(simulation.now());
        if self.pacer.as_mut().is_some_and(|pacer| !pacer.wait_for(at, GLANCE)) {
            return Ok(());
        }
        simulation.run_until(at)?;
        if at < horizon {
            match &mut self.federate {
                Some(federate) => federate.run_instant(simulation)?,
                None => simulation.run_until(at + Time::TICK)?,
            }
            if let Some(pacer) = &mut self.pacer {
                pacer.note_instant(at);
            }
        }
        Ok(())
    }
}

/// The system's steady clock. It raises `asleep` while it sleeps.
pub(super) struct WallClock {
    pub epoch: Instant,
    pub asleep: Arc<AtomicBool>,
}

impl Clock for WallClock {
    fn now(&self) -> Duration {
        self.epoch.elapsed()
    }

    fn sleep(&mut self, time: Duration) {
        self.asleep.store(true, Relaxed);
        std::thread::sleep(time);
        self.asleep.store(false, Relaxed);
    }
}

#[cfg(test)]
mod tests;
