//! The clock: driving a run, looking in, and ending it.
#![expect(clippy::inline_always, reason = "they are on the path of every message")]

mod batches;
mod calls;
mod instant;
mod look_ahead;
mod loop_detector;
mod warm_up;

use self::batches::Batches;
use self::calls::agent_failed;
use self::loop_detector::LoopDetector;
use super::context::Context;
use super::effects::{EventHandle, Events};
use super::error::RunError;
use super::input_use::ExpectedActivity;
use super::metrics::MetricValues;
use super::orders;
use super::set_points::SetPoint;
use super::world::World;
use crate::event::EventSpec;
use crate::grid::SetBy;
use crate::grid::{Crossing, GridError};
use crate::input::{Diagnostic, Warnings};
use crate::metric::Metrics;
use crate::network::{Notice, Usage};
use crate::record::{MessageRecord, Recorder, Sample};
use crate::{
    Agent, AgentId, AgentResult, Grid, Group, MessageId, Names, Network, Part, PointId, Time,
};

/// A run in progress. However it is cut into calls of [`run_until`](Self::run_until), the
/// results are the same.
pub struct Simulation {
    world: World,
    events: Events,
    agents: Vec<Option<Box<dyn Agent>>>,
    groups: Vec<Box<dyn Group>>,
    batches: Batches,
    expected: ExpectedActivity,
    counts: Counts,
    /// Once the warm-up is over: the agents and groups that restarted their metrics then.
    restarted: Option<Vec<String>>,
    /// Spare lists, so that an instant allocates nothing.
    notices: Vec<Notice>,
    crossings: Vec<Crossing>,
    /// While the present instant has been run but not recorded: the solves before it.
    unrecorded: Option<u64>,
    loop_detector: LoopDetector,
}

/// How much has happened.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    /// Callbacks of agents.
    pub calls: u64,
    /// Solves of the grid.
    pub solves: u64,
    /// Events inside the network.
    pub network_events: u64,
    /// Messages sent.
    pub messages: u64,
    /// Instants at which the coordinator acted.
    pub instants: u64,
}

impl Counts {
    /// Callbacks, solves and network events together.
    pub fn events(&self) -> u64 {
        self.calls + self.solves + self.network_events
    }
}

/// What is left of a finished run.
pub struct Finished {
    /// How far it got.
    pub now: Time,
    /// The recorder, which has been given every message.
    pub recorder: Box<dyn Recorder>,
    /// The names.
    pub names: Names,
    /// The grid's metrics, if there is a grid.
    pub grid: Option<MetricValues>,
    /// The metrics of each agent or group that has any.
    pub agents: MetricValues,
    /// What those metrics mean.
    pub metrics: Metrics,
    /// Those of them whose metrics leave out the warm-up.
    pub restarted: Vec<String>,
    /// The use of links, channels and cells.
    pub usage: Vec<Usage>,
    /// How much happened.
    pub counts: Counts,
    /// What happened that was perhaps not meant.
    pub warnings: Warnings,
    /// The first error of an [`Agent::on_finish`], or of the network as it closed.
    pub error: Option<RunError>,
}

/// Driving the run.
impl Simulation {
    pub(super) fn new(
        world: World,
        events: Events,
        agents: Vec<Option<Box<dyn Agent>>>,
        groups: Vec<Box<dyn Group>>,
        expected: ExpectedActivity,
    ) -> Simulation {
        Simulation {
            restarted: (world.clock.warm_up() == Time::ZERO).then(Vec::new),
            world,
            events,
            agents,
            groups,
            batches: Batches::default(),
            expected,
            counts: Counts::default(),
            notices: Vec::new(),
            crossings: Vec::new(),
            unrecorded: None,
            loop_detector: LoopDetector::default(),
        }
    }

    /// The clock. Every earlier instant is over.
    pub fn now(&self) -> Time {
        self.world.now()
    }

    /// The scenario's duration.
    pub fn duration(&self) -> Time {
        self.world.clock.duration()
    }

    /// Whether the duration is reached, or an agent has stopped the run.
    pub fn is_complete(&self) -> bool {
        self.world.clock.is_over()
    }

    /// The first instant at which anything may happen; [`Time::MAX`] if nothing will.
    pub fn next_time(&self) -> Time {
        let next = self.horizon().min(self.network().next_event());
        if self.is_complete() || next >= self.world.clock.duration() { Time::MAX } else { next }
    }

    /// Like [`next_time`](Self::next_time), but whatever is recorded: a sample changes nothing.
    pub fn next_change(&self) -> Time {
        let next = self.next_action().min(self.network().next_event());
        if self.is_complete() || next >= self.world.clock.duration() { Time::MAX } else { next }
    }

    /// Runs what is due at [`now`](Self::now), and leaves the clock there. What is done from
    /// outside afterwards happens in a further round of the same instant, which is recorded once,
    /// when the clock moves on.
    pub fn run_present(&mut self) -> Result<(), RunError> {
        if self.next_time() > self.world.now() {
            return Ok(());
        }
        let result = self.run_rounds();
        self.world.clock.end_instant();
        self.note_failure(&result);
        self.world.monitor.enter(Part::Coordinator);
        result
    }

    /// Runs every instant before `end`, and sets the clock to it. Returns early when the run is
    /// complete or [interrupted](crate::Monitor::interrupt). After an error, only
    /// [`finish`](Self::finish) is of use.
    pub fn run_until(&mut self, end: Time) -> Result<(), RunError> {
        let result = self.advance_through_warm_up(end.min(self.world.clock.duration()));
        self.note_failure(&result);
        self.world.monitor.set_events(self.counts().events());
        self.world.monitor.enter(Part::Coordinator);
        result
    }

    /// Lets nothing more happen, as after an error of its own.
    pub fn halt(&mut self) {
        self.world.clock.halt();
    }

    fn note_failure(&mut self, result: &Result<(), RunError>) {
        if result.is_err() {
            self.halt();
        }
        if let Err(RunError::Grid { .. }) = result {
            self.world.grid.mark_failed();
        }
    }

    fn advance(&mut self, end: Time) -> Result<(), RunError> {
        while !self.world.clock.is_halted() && self.world.now() < end {
            let horizon = self.horizon().min(end);
            let delivery = self.run_network(horizon)?;
            self.world.clock.move_to(delivery.unwrap_or(horizon));
            self.world.monitor.set_now(self.world.now());
            if self.world.now() < end {
                self.run_instant()?;
                self.world.clock.end_instant();
            }
            if self.world.monitor.is_interrupted() {
                break;
            }
        }
        Ok(self.world.recorder.status()?)
    }

    /// The next instant at which anything but the network acts.
    #[inline(always)]
    fn horizon(&self) -> Time {
        let record =
            self.unrecorded.map_or_else(|| self.world.recorder.next_sample(), |_| self.now());
        self.next_action().min(record)
    }

    fn next_action(&self) -> Time {
        let World { grid, network, scheduler, .. } = &self.world;
        if grid.needs_solve() || network.has_notices() {
            return self.now();
        }
        scheduler.next_time().min(self.events.next_time()).min(grid.next_event()).max(self.now())
    }

    /// Ends the run where it stands: agents report, and messages in flight are recorded.
    pub fn finish(mut self) -> Finished {
        let now = self.now();
        self.halt();
        self.events.record_network_outcomes(&mut self.world);
        let recorded = self.record_instant().and(self.events.status());
        let (restarted, is_measured) = self.close_warm_up();
        let world = &mut self.world;
        world.grid.record_set_points(now, false, &world.names, &mut *world.recorder);
        let unused = self.unused_inputs();
        self.world.monitor.enter(Part::Coordinator);
        let reported = self.finish_agents();
        let closed = self.world.network.engine_mut().finish(now);
        let closed = closed.map_err(|error| RunError::Network { at: now, error });
        let error = recorded.and(reported).and(closed).err();
        let (counts, has_warm_up) = (self.counts(), self.world.clock.warm_up() > Time::ZERO);

        let World {
            names,
            mut grid,
            network,
            mut messages,
            metrics,
            mut series,
            mut recorder,
            mut warnings,
            ..
        } = self.world;
        warnings.append(unused);
        warnings.append(grid.warnings(now));
        let (agents, definitions) = metrics.summarise(&names, &mut warnings);
        if has_warm_up {
            warnings.extend(warm_up::whole_run_warning(&agents, &restarted, &metrics));
        }
        series.record(now, &mut *recorder);
        if let Some(log) = messages.log.take() {
            log.close(&names, &mut *recorder);
        }
        messages.close(|message| recorder.message(&names, message));
        let (solved, network) = (grid.is_solved(), network.engine());
        recorder.end(Sample { now, solved, grid: grid.get_mut(), network });
        let (grid, usage) = (grid.get().map(|grid| grid.figures(now)), network.usage(now));
        let grid = if is_measured { grid } else { grid.map(warm_up::without_values) };
        Finished {
            now,
            recorder,
            names,
            grid,
            agents,
            restarted,
            metrics: definitions,
            usage,
            counts,
            warnings,
            error,
        }
    }

    /// Lets every agent report, and gives the first error.
    fn finish_agents(&mut self) -> Result<(), RunError> {
        let mut result = Ok(());
        for id in (0..self.agents.len()).map(AgentId::from) {
            result = result.and(self.finish_group(id));
            let (world, events) = (&mut self.world, &mut self.events);
            // Each agent makes room for its metrics.
            let Some(mut agent) = self.agents[id.index()].take() else { continue };
            if let Err(error) =
                agent.on_finish(&mut Context { world, events, agent: id, cause: None })
            {
                result = result.and(Err(agent_failed(world, id, error)));
            }
            world.metrics.share_with_previous(id);
        }
        result
    }

    /// The input that has had no effect. In a run that was cut short, any might yet have had one.
    fn unused_inputs(&mut self) -> Warnings {
        let world = &mut self.world;
        if !world.clock.ended_as_planned() {
            return Warnings::default();
        }
        self.events.note_run_end(world);
        self.expected.mark_used(&world.flows, &mut world.unused);
        if let Some(log) = &world.messages.log {
            log.mark_used(&world.names, &mut world.unused);
        }
        let mut warnings = world.unused.warnings();
        warnings.append(world.network.engine().warnings());
        warnings
    }
}

/// Looking in and acting from outside, between calls of [`run_until`](Self::run_until). What is
/// done here happens at [`now`](Self::now), before all else at that instant.
impl Simulation {
    /// How much has happened so far.
    pub fn counts(&self) -> Counts {
        let (network_events, messages) = (self.network().events(), self.world.messages.sent());
        Counts { network_events, messages, ..self.counts }
    }

    /// The names.
    pub fn names(&self) -> &Names {
        &self.world.names
    }

    /// The network.
    pub fn network(&self) -> &dyn Network {
        self.world.network.engine()
    }

    /// The grid, if there is one.
    pub fn grid(&self) -> Option<&dyn Grid> {
        self.world.grid.get()
    }

    /// A quantity of any target in the grid.
    pub fn point(&mut self, target: &str, quantity: &str) -> Result<PointId, GridError> {
        self.world.grid.engine_mut()?.point(target, quantity)
    }

    /// A point's present value.
    pub fn read(&mut self, point: PointId) -> Result<f64, GridError> {
        self.world.grid.read(self.now(), point)
    }

    /// A point's value [in the last solve](Context::read_last_solved).
    pub fn read_last_solved(&mut self, point: PointId) -> Result<f64, GridError> {
        self.world.grid.read_last_solved(self.now(), point)
    }

    /// The targets that a name, a pattern or a range [stands for](Context::targets).
    pub fn targets(&self, selector: &str) -> Result<Vec<String>, GridError> {
        super::targets::expand(self.world.grid.engine()?, selector)
    }

    /// Sets a point or, with `None`, releases it.
    pub fn set(&mut self, point: PointId, value: Option<f64>) -> Result<(), GridError> {
        if self.is_complete() {
            return Err(GridError::Refused("the run is over, so nothing can change".into()));
        }
        let set = SetPoint { point, value, agent: None, message: None };
        orders::apply(set, SetBy::Order, &mut self.world)
    }

    /// Schedules an event.
    pub fn raise(&mut self, event: &EventSpec) -> Result<EventHandle, Diagnostic> {
        self.events.add(event, None, &mut self.world)
    }

    /// Ends an event.
    pub fn end_event(&mut self, event: EventHandle) {
        self.events.cancel(event, &mut self.world);
    }

    /// From now on, keeps what no agent can know of the messages, for
    /// [`take_losses`](Self::take_losses) and [`take_falsified`](Self::take_falsified).
    pub fn observe_messages(&mut self) {
        self.world.messages.observe();
    }

    /// The messages lost since the last call, of which no agent need have learnt.
    pub fn take_losses(&mut self) -> Vec<MessageRecord> {
        self.events.record_network_outcomes(&mut self.world);
        self.world.messages.take_losses()
    }

    /// Whether a message was falsified, which its receiver cannot know. It is told only once.
    pub fn take_falsified(&mut self, message: MessageId) -> bool {
        self.world.messages.take_falsified(message)
    }

    /// Acts as an agent, for example to send a message from it.
    pub fn act_as<T>(
        &mut self,
        agent: AgentId,
        action: impl FnOnce(&mut Context<'_>) -> AgentResult<T>,
    ) -> AgentResult<T> {
        if !self.world.scheduler.is_running(agent).ok_or("there is no such agent")? {
            return Err("the agent has crashed or has no power".into());
        }
        action(&mut Context {
            world: &mut self.world,
            events: &mut self.events,
            agent,
            cause: None,
        })
    }
}
