//! When agents run: their timers, their computing time, and their crashes and restarts.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::set_points::SetPoint;
use super::turns::Held;
use crate::prefetch::Depth;
use crate::{AgentId, EventQueue, Failure, Message, MessageId, Time};

/// Cancelled timers are left in the queue until they are this many, and half of it.
const CANCELLED_BEFORE_PURGE: usize = 4096;

/// A timer that can be [cancelled](crate::Context::cancel_timer).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct TimerId(pub u64);

/// A callback and its arguments.
pub(super) enum Call {
    Start,
    Timer(u64),
    /// Its token is looked up only at its turn, so that it can be cancelled until then.
    CancellableTimer(TimerId),
    Message(Message),
    Failure(Failure),
    Connection(crate::ConnectionEvent),
    Watch(u64, f64),
}

/// What comes due for an agent.
pub(super) enum Task {
    Start,
    Timer(u64),
    CancellableTimer(TimerId),
    Deferred(Box<Deferred>),
}

/// What waits for an agent to finish computing.
pub(super) enum Deferred {
    Send(MessageId),
    Broadcast(Vec<MessageId>),
    SetPoint(SetPoint),
    /// A watch on a SCADA master's picture has fired.
    Watch(u64, f64),
    /// The calls in its backlog.
    Backlog,
}

/// A task whose time has come.
pub(super) struct DueTask {
    pub agent: AgentId,
    pub task: Task,
    /// Whether the agent has stopped since the task was scheduled.
    pub is_void: bool,
}

pub(super) struct Scheduled {
    agent: AgentId,
    incarnation: u32,
    task: Task,
}

#[derive(Default)]
struct RunState {
    /// It computes until then.
    busy_until: Time,
    /// Rises at each stop, which voids older tasks.
    incarnation: u32,
    /// How many causes keep it stopped.
    stops: u32,
    /// How many of its [`Deferred`] tasks are still to come.
    deferred: u32,
    has_started: bool,
}

#[derive(Default)]
pub(super) struct Scheduler {
    /// By agent.
    states: Vec<RunState>,
    queue: EventQueue<Scheduled>,
    pub held: Held<(Time, Scheduled)>,
    /// For each agent that has had any, the calls that wait while it computes, oldest first.
    backlogs: FxHashMap<AgentId, VecDeque<Call>>,
    backlogged: usize,
    /// The owner and token of each cancellable timer that is still to fire.
    cancellable: FxHashMap<TimerId, (AgentId, u64)>,
    timers_issued: u64,
    cancelled_since_purge: usize,
}

/// The queue.
impl Scheduler {
    /// Adds the next agent, which starts at time 0.
    pub fn add_agent(&mut self) {
        let agent = self.states.len().into();
        self.states.push(RunState::default());
        self.schedule(agent, Time::ZERO, Task::Start);
    }

    #[inline]
    pub fn schedule(&mut self, agent: AgentId, at: Time, task: Task) {
        let incarnation = self.states[agent.index()].incarnation;
        let scheduled = Scheduled { agent, incarnation, task };
        if self.held.turn.is_none() {
            self.queue.push(at, scheduled);
        } else {
            self.held.hold(|| (at, scheduled));
        }
    }

    pub fn release_held(&mut self) {
        self.held.release().for_each(|(at, scheduled)| self.queue.push(at, scheduled));
    }

    pub fn next_time(&self) -> Time {
        self.queue.next_time()
    }

    /// How many tasks were ever scheduled.
    pub fn scheduled(&self) -> u64 {
        self.queue.pushed()
    }

    /// How many tasks and calls wait.
    pub fn waiting(&self) -> usize {
        self.queue.len() + self.held.len() + self.backlogged
    }

    /// The agents of tasks that are soon due, the earliest first.
    pub fn upcoming(&self) -> impl Iterator<Item = AgentId> {
        self.queue.upcoming().map(|scheduled| scheduled.agent)
    }

    pub fn prefetch(&self, agent: AgentId, depth: Depth) {
        depth.fetch(&self.states[agent.index()]);
    }

    /// Takes the next task that is due, among the first `count` ever scheduled.
    #[inline]
    pub fn pop_due(&mut self, now: Time, count: u64) -> Option<DueTask> {
        let Scheduled { agent, incarnation, task } = self.queue.pop_due_among(now, count)?;
        let state = &mut self.states[agent.index()];
        let is_void = state.incarnation != incarnation;
        match task {
            Task::Deferred(_) if !is_void => state.deferred -= 1,
            Task::CancellableTimer(timer) if is_void => {
                self.cancellable.remove(&timer);
            }
            _ => {}
        }
        Some(DueTask { agent, task, is_void })
    }
}

/// Timers that can be cancelled.
impl Scheduler {
    /// Starts a timer. One that has no time never fires.
    pub fn start_timer(&mut self, agent: AgentId, at: Option<Time>, token: u64) -> TimerId {
        let timer = TimerId(self.timers_issued);
        self.timers_issued += 1;
        if let Some(at) = at {
            self.cancellable.insert(timer, (agent, token));
            self.schedule(agent, at, Task::CancellableTimer(timer));
        }
        timer
    }

    /// Cancels a timer, if it is the agent's own and has yet to fire, and gives its token.
    pub fn cancel_timer(&mut self, agent: AgentId, timer: TimerId) -> Option<u64> {
        let &(_, token) = self.cancellable.get(&timer).filter(|(owner, _)| *owner == agent)?;
        self.cancellable.remove(&timer);
        self.cancelled_since_purge += 1;
        if self.cancelled_since_purge > CANCELLED_BEFORE_PURGE.max(self.queue.len() / 2) {
            self.cancelled_since_purge = 0;
            self.queue.retain(|scheduled| match scheduled.task {
                Task::CancellableTimer(timer) => self.cancellable.contains_key(&timer),
                _ => true,
            });
        }
        Some(token)
    }

    /// Whether a timer has neither fired nor been cancelled.
    pub fn is_pending(&self, timer: TimerId) -> bool {
        self.cancellable.contains_key(&timer)
    }

    /// The token of a timer that is pending.
    pub fn token_of(&self, timer: TimerId) -> Option<u64> {
        self.cancellable.get(&timer).map(|&(_, token)| token)
    }

    /// Gives the token of a timer that is about to fire, unless it has been cancelled.
    pub fn fire(&mut self, timer: TimerId) -> Option<u64> {
        self.cancellable.remove(&timer).map(|(_, token)| token)
    }
}

/// Computing time.
impl Scheduler {
    pub fn compute(&mut self, agent: AgentId, now: Time, time: Time) {
        self.states[agent.index()].busy_until = self.free_at(agent, now) + time;
    }

    /// When the agent has finished computing; `now` if it is idle.
    #[inline]
    pub fn free_at(&self, agent: AgentId, now: Time) -> Time {
        self.states[agent.index()].busy_until.max(now)
    }

    #[inline]
    pub fn is_busy(&self, agent: AgentId, now: Time) -> bool {
        self.states[agent.index()].busy_until > now
    }

    /// A call at the very instant that computing ends must not overtake what waited for it.
    pub fn must_wait(&self, agent: AgentId, now: Time) -> bool {
        self.is_busy(agent, now) || self.states[agent.index()].deferred > 0
    }

    /// Puts something off until the agent has finished computing.
    #[cold]
    pub fn defer(&mut self, agent: AgentId, now: Time, deferred: Deferred) {
        self.states[agent.index()].deferred += 1;
        self.schedule(agent, self.free_at(agent, now), Task::Deferred(Box::new(deferred)));
    }

    /// Queues a call behind all that waits for the agent. One task serves the whole backlog.
    #[cold]
    pub fn queue_call(&mut self, agent: AgentId, now: Time, call: Call) {
        let backlog = self.backlogs.entry(agent).or_default();
        backlog.push_back(call);
        self.backlogged += 1;
        if backlog.len() == 1 {
            self.defer(agent, now, Deferred::Backlog);
        }
    }

    pub fn has_backlog(&self, agent: AgentId) -> bool {
        self.backlogs.get(&agent).is_some_and(|backlog| !backlog.is_empty())
    }

    /// Takes the oldest call of the backlog. If the agent computes again, the rest waits for it.
    pub fn next_in_backlog(&mut self, agent: AgentId, now: Time) -> Option<Call> {
        let is_busy = self.is_busy(agent, now);
        let backlog = self.backlogs.get_mut(&agent).filter(|backlog| !backlog.is_empty())?;
        if is_busy {
            self.defer(agent, now, Deferred::Backlog);
            return None;
        }
        self.backlogged -= 1;
        backlog.pop_front()
    }
}

/// Stops and starts.
impl Scheduler {
    /// Notes a start, and tells whether it is a restart.
    pub fn note_start(&mut self, agent: AgentId) -> bool {
        std::mem::replace(&mut self.states[agent.index()].has_started, true)
    }

    pub fn has_started(&self, agent: AgentId) -> bool {
        self.states[agent.index()].has_started
    }

    /// Whether the agent runs; `None` if there is no such agent.
    pub fn is_running(&self, agent: AgentId) -> Option<bool> {
        self.states.get(agent.index()).map(|state| state.stops == 0)
    }

    /// Adds a cause that keeps an agent stopped. Its timers and its backlog are gone.
    pub fn stop(&mut self, agent: AgentId) {
        let state = &mut self.states[agent.index()];
        state.stops += 1;
        state.incarnation += 1;
        state.busy_until = Time::ZERO;
        state.deferred = 0;
        for call in self.backlogs.remove(&agent).unwrap_or_default() {
            self.backlogged -= 1;
            if let Call::CancellableTimer(timer) = call {
                self.cancellable.remove(&timer);
            }
        }
    }

    /// Takes such a cause away. The agent restarts when none is left.
    pub fn resume(&mut self, agent: AgentId, now: Time) {
        let state = &mut self.states[agent.index()];
        state.stops -= 1;
        if state.stops == 0 {
            self.schedule(agent, now, Task::Start);
        }
    }
}
