//! The order within one instant.

use super::Simulation;
use crate::coordinator::grid_access::Watcher;
use crate::coordinator::scheduler::{Call, DueTask, Task};
use crate::coordinator::world::World;
use crate::grid::{Crossing, GridError};
use crate::network::{Envelope, LossCause, Notice};
use crate::record::Sample;
use crate::{Failure, Limit, Part, RunError, Time, limits};

impl Simulation {
    pub(super) fn run_instant(&mut self) -> Result<(), RunError> {
        self.run_rounds()?;
        self.record_instant()
    }

    /// Runs all that is due at the present instant.
    pub(super) fn run_rounds(&mut self) -> Result<(), RunError> {
        let (now, before) = (self.now(), self.counts);
        // An instant that fails is not recorded.
        let solves_before = self.unrecorded.take().unwrap_or(before.solves);
        for round in 1.. {
            if self.events.next_time() <= now {
                self.events.run_due(&mut self.world).map_err(at(now))?;
            }
            self.world.grid.run_events(now).map_err(at(now))?;
            self.run_network(now + Time::TICK)?;
            self.run_notices()?;
            self.run_timers()?;
            // A state that lasts no time must not move taps, so changes on their way come first.
            if self.world.grid.needs_solve() && !self.has_more_to_do() {
                self.solve_grid()?;
            }
            self.check_limits()?;
            if self.next_action() > now && self.network().next_event() > now {
                break;
            }
            let calls = self.counts.calls - before.calls;
            self.loop_detector.check(now, round, calls, &self.world.names)?;
        }
        self.loop_detector.reset();
        self.unrecorded = Some(solves_before);
        Ok(())
    }

    pub(super) fn record_instant(&mut self) -> Result<(), RunError> {
        let Some(solves_before) = self.unrecorded.take() else { return Ok(()) };
        self.counts.instants += 1;
        self.events.record_network_outcomes(&mut self.world);
        let (now, solved) = (self.now(), self.counts.solves > solves_before);
        let World { grid, network, recorder, series, monitor, remote, messages, names, .. } =
            &mut self.world;
        monitor.enter(Part::Output);
        series.record(now, &mut **recorder);
        if let Some(log) = &mut messages.log {
            log.record_finished(names, &mut **recorder);
        }
        if solved || recorder.next_sample() <= now {
            let sample = Sample { now, solved, grid: grid.get_mut(), network: network.engine() };
            recorder.sample(sample).map_err(at(now))?;
            if !remote.picture.points.is_empty() {
                let sample =
                    Sample { now, solved, grid: grid.get_mut(), network: network.engine() };
                recorder.picture(&remote.picture.points, sample).map_err(at(now))?;
            }
        }
        Ok(recorder.status()?)
    }

    /// Whether an event, a message or a timer is still due at this instant.
    fn has_more_to_do(&self) -> bool {
        let next = self.world.scheduler.next_time().min(self.events.next_time());
        next.min(self.network().next_event()) <= self.now() || self.world.network.has_notices()
    }

    /// Runs the network up to `horizon`. If a notice stops it before, the clock moves there.
    pub(super) fn run_network(&mut self, horizon: Time) -> Result<Option<Time>, RunError> {
        let world = &mut self.world;
        let advanced = world.network.advance(horizon);
        let stopped = advanced.map_err(|error| RunError::Network { at: world.now(), error })?;
        if let Some(stopped) = stopped {
            world.clock.move_to(stopped);
        }
        world.monitor.enter(Part::Coordinator);
        self.events.record_network_outcomes(world);
        self.events.status()?;
        Ok(stopped)
    }

    fn run_notices(&mut self) -> Result<(), RunError> {
        if !self.world.network.has_notices() {
            return Ok(());
        }
        let mut notices = std::mem::take(&mut self.notices);
        self.world.network.take_notices(&mut notices, &self.world.messages.ranks);
        for notice in notices.drain(..) {
            match notice {
                Notice::Touched { id, effect } => {
                    self.events.on_pick(id, effect, &mut self.world);
                    self.events.status()?;
                }
                Notice::Delivered { id, hops, retransmissions } => {
                    self.deliver(id, hops, retransmissions)?;
                }
                Notice::Connection { id, side, is_open } => {
                    if let Some((agent, event)) = self.world.on_connection(id, side, is_open) {
                        self.call(agent, Call::Connection(event))?;
                    }
                }
                Notice::Failed { envelope, cause } => self.tell_sender(&envelope, cause)?,
            }
        }
        self.notices = notices;
        self.call_groups()
    }

    fn tell_sender(&mut self, envelope: &Envelope, cause: LossCause) -> Result<(), RunError> {
        let Envelope { id, from, sender, receiver, .. } = *envelope;
        // A replay bears the sender's name, but leaves from the attacker's node.
        if self.world.agents.node_of(sender) == Some(from)
            && self.world.scheduler.is_running(sender) == Some(true)
        {
            self.call(sender, Call::Failure(Failure { message: id, receiver, cause }))?;
        }
        Ok(())
    }

    /// Timers that these callbacks set for this instant wait for the next round.
    fn run_timers(&mut self) -> Result<(), RunError> {
        let (now, set_so_far) = (self.now(), self.world.scheduler.scheduled());
        while let Some(DueTask { agent, task, is_void }) =
            self.world.scheduler.pop_due(now, set_so_far)
        {
            self.look_ahead();
            match task {
                Task::Deferred(deferred) if is_void => self.drop_deferred(*deferred),
                _ if is_void => {}
                Task::Deferred(deferred) => self.run_deferred(agent, *deferred)?,
                Task::Start => self.call(agent, Call::Start)?,
                Task::Timer(token) => self.call(agent, Call::Timer(token))?,
                Task::CancellableTimer(timer) => {
                    if self.world.scheduler.is_pending(timer) {
                        self.call(agent, Call::CancellableTimer(timer))?;
                    }
                }
            }
        }
        self.call_groups()
    }

    /// Solves the grid, records its set-points, and fires its watches.
    fn solve_grid(&mut self) -> Result<(), RunError> {
        let (now, world) = (self.now(), &mut self.world);
        let solved = world.grid.solve(now, &mut self.crossings).map_err(at(now))?;
        self.counts.solves += u64::from(solved);
        world.grid.record_set_points(now, true, &world.names, &mut *world.recorder);
        world.monitor.enter(Part::Coordinator);
        for index in 0..self.crossings.len() {
            let Crossing { watch, value, rising } = self.crossings[index];
            match self.world.grid.watcher(watch) {
                Some(Watcher::Agent(agent, token)) => {
                    self.call(agent, Call::Watch(token, value))?
                }
                Some(Watcher::Supply(supply)) => {
                    self.events.on_supply(supply, rising, &mut self.world);
                }
                Some(Watcher::Switch(switch)) => {
                    self.events.on_switch(switch, rising, &mut self.world)
                }
                None => {}
            }
        }
        self.crossings.clear();
        for (agent, token, value) in self.world.grid.take_overrides() {
            self.call(agent, Call::Watch(token, value))?;
        }
        self.call_groups()
    }

    pub(super) fn check_limits(&self) -> Result<(), RunError> {
        let over = |limit| Err(RunError::Limit { at: self.now(), limit });
        if self.world.messages.in_flight() > limits::MESSAGES_IN_FLIGHT {
            over(Limit::MessagesInFlight)
        } else if self.world.scheduler.waiting() > limits::TIMERS {
            over(Limit::Timers)
        } else {
            Ok(())
        }
    }
}

fn at(at: Time) -> impl Fn(GridError) -> RunError {
    move |error| RunError::Grid { at, error }
}
