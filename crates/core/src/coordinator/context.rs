//! What an agent can do.

use super::effects::{EventHandle, Events};
use super::grid_access::Watcher;
use super::orders;
use super::remote_points::remote;
use super::scheduler::{Deferred, Task, TimerId};
use super::series::Series;
use super::set_points::SetPoint;
use super::world::World;
use crate::event::EventSpec;
use crate::grid::SetBy;
use crate::grid::bus_target;
use crate::metric::MetricDef;
use crate::record::SeriesName;
use crate::{
    AgentId, AgentResult, FlowId, Message, MessageId, Payload, PointId, Random, Sending, Time,
    Transport, WatchId,
};

/// An agent's only way to the clock, the network, the grid and the results.
pub struct Context<'a> {
    pub(super) world: &'a mut World,
    pub(super) events: &'a mut Events,
    pub(super) agent: AgentId,
    /// The message being handled, which `actions.csv` gives as the cause of a set-point.
    pub(super) cause: Option<MessageId>,
}

/// A quantity in the grid that one agent may reach. Look it up once and keep it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Point {
    pub(super) id: PointId,
    pub(super) owner: AgentId,
}

/// The clock.
impl Context<'_> {
    /// The present instant.
    #[inline]
    pub fn now(&self) -> Time {
        self.world.now()
    }

    /// The scenario's duration.
    pub fn duration(&self) -> Time {
        self.world.clock.duration()
    }

    /// The scenario's `warm_up`: the instant from which metrics count.
    pub fn warm_up(&self) -> Time {
        self.world.metrics.note_heed_of_warm_up(self.agent);
        self.world.clock.warm_up()
    }

    /// Calls [`on_timer`](crate::Agent::on_timer) with `token` after `delay`.
    #[inline]
    pub fn after(&mut self, delay: Time, token: u64) {
        self.at(self.now() + delay, token);
    }

    /// Calls [`on_timer`](crate::Agent::on_timer) with `token` at `time`, or now if that is past.
    #[inline]
    pub fn at(&mut self, time: Time, token: u64) {
        if let Some(time) = self.within_run(time) {
            self.world.scheduler.schedule(self.agent, time, Task::Timer(token));
        }
    }

    /// Like [`after`](Self::after), with a handle by which to [cancel](Self::cancel_timer) it.
    pub fn start_timer(&mut self, delay: Time, token: u64) -> TimerId {
        self.start_timer_at(self.now() + delay, token)
    }

    /// Like [`at`](Self::at), with a handle by which to [cancel](Self::cancel_timer) it.
    pub fn start_timer_at(&mut self, time: Time, token: u64) -> TimerId {
        let time = self.within_run(time);
        self.world.scheduler.start_timer(self.agent, time, token)
    }

    /// Cancels one of this agent's timers, even one that is due and waits for its turn. Nothing
    /// happens if it has fired or been cancelled.
    pub fn cancel_timer(&mut self, timer: TimerId) {
        self.withdraw_timer(timer);
    }

    /// Cancels a timer, and gives its token if it had yet to fire.
    #[doc(hidden)]
    pub fn withdraw_timer(&mut self, timer: TimerId) -> Option<u64> {
        self.world.scheduler.cancel_timer(self.agent, timer)
    }

    /// When a timer for `time` fires, unless the run is over by then.
    #[inline]
    fn within_run(&self, time: Time) -> Option<Time> {
        (time < self.world.clock.duration()).then_some(time.max(self.now()))
    }

    /// Spends computing time. What the agent sends or sets after this call happens when the time
    /// is over, and its other callbacks wait until then.
    pub fn compute(&mut self, time: Time) {
        self.world.scheduler.compute(self.agent, self.world.clock.now(), time);
    }

    /// Ends the run, as complete, after the present instant.
    pub fn stop(&mut self) {
        self.world.clock.request_stop();
    }

    /// The agent's own random stream.
    pub fn random(&mut self) -> &mut Random {
        self.world.agents.random(self.agent)
    }
}

/// Other agents and messages.
impl Context<'_> {
    /// This agent.
    pub fn me(&self) -> AgentId {
        self.agent
    }

    /// The name of the node that this agent lives on.
    pub fn node(&self) -> &str {
        self.world.names.nodes.name(self.world.agents.endpoint(self.agent).node.index())
    }

    /// An agent's name.
    pub fn name(&self, agent: AgentId) -> &str {
        self.world.names.agents.name(agent.index())
    }

    /// The agent of this name.
    pub fn agent(&self, name: &str) -> AgentResult<AgentId> {
        Ok(self.world.names.agents.find(name)?)
    }

    /// The agents that a name, a group's name or a pattern stands for.
    pub fn agents(&self, selector: &str) -> AgentResult<Vec<AgentId>> {
        Ok(self.world.names.agents.select(selector)?)
    }

    /// This agent's neighbours in its overlay.
    #[inline]
    pub fn neighbours(&self) -> &[AgentId] {
        self.world.agents.neighbours(self.agent)
    }

    /// The neighbours, to change. The other side's list stays as it is.
    pub fn neighbours_mut(&mut self) -> &mut Vec<AgentId> {
        self.world.agents.neighbours_mut(self.agent)
    }

    /// The flow of this name, for [`Sending::flow`].
    pub fn flow(&mut self, name: &str) -> FlowId {
        self.world.flow(name)
    }

    /// Sends a message whose size is the payload's length as JSON.
    pub fn send(&mut self, to: AgentId, payload: impl Into<Payload>) -> AgentResult<MessageId> {
        self.send_with(to, payload, Sending::default())
    }

    /// Sends a message with its own size, transport or flow.
    pub fn send_with(
        &mut self,
        to: AgentId,
        payload: impl Into<Payload>,
        how: Sending,
    ) -> AgentResult<MessageId> {
        self.check_running()?;
        let payload = payload.into();
        let envelope = self.world.envelope(self.agent, to, &payload, how)?;
        Ok(self.world.send(envelope, payload))
    }

    /// Sends the same message to each of the [`neighbours`](Self::neighbours).
    pub fn send_to_neighbours(
        &mut self,
        payload: impl Into<Payload>,
        mut how: Sending,
    ) -> AgentResult {
        let payload = payload.into();
        how.size.get_or_insert_with(|| u32::try_from(payload.json_len()).unwrap_or(u32::MAX));
        let Some(last) = self.neighbours().len().checked_sub(1) else { return Ok(()) };
        self.check_running()?;
        for index in 0..last {
            let envelope =
                self.world.envelope(self.agent, self.neighbours()[index], &payload, how)?;
            self.world.send(envelope, payload.clone());
        }
        let envelope = self.world.envelope(self.agent, self.neighbours()[last], &payload, how)?;
        self.world.send(envelope, payload);
        Ok(())
    }

    /// Answers a message on its transport and connection, in its flow with `.reply` added.
    pub fn reply(
        &mut self,
        to: &Message,
        payload: impl Into<Payload>,
        size: Option<u32>,
    ) -> AgentResult<MessageId> {
        self.check_running()?;
        let (asked, payload) = (&to.envelope, payload.into());
        let how = Sending { size, transport: Some(asked.transport), flow: Some(asked.flow) };
        let mut envelope = self.world.envelope(self.agent, asked.sender, &payload, how)?;
        envelope.reply = !asked.reply;
        Ok(self.world.send(envelope, payload))
    }

    /// Sends one UDP broadcast, meant for `to`. Each receiver's copy is a message of its own.
    pub fn broadcast(&mut self, to: &[AgentId], payload: &Payload, how: Sending) -> AgentResult {
        self.check_running()?;
        let how = Sending { transport: Some(Transport::Udp), ..how };
        let addressed = to.iter().map(|&to| self.world.envelope(self.agent, to, payload, how));
        let envelopes = addressed.collect::<Result<Vec<_>, _>>()?;
        let (now, first) = (self.now(), self.world.messages.next_id());
        let sent = self.world.scheduler.free_at(self.agent, now);
        let mut copies = Vec::with_capacity(to.len());
        for mut envelope in envelopes {
            envelope.id = self.world.messages.next_id();
            self.world.store_message(envelope, sent, payload.clone(), Some(first), None);
            copies.push(envelope.id);
        }
        if sent == now {
            self.world.transmit_broadcast(&copies);
        } else {
            self.world.scheduler.defer(self.agent, now, Deferred::Broadcast(copies));
        }
        Ok(())
    }

    /// The context of another agent, unless that has stopped. One of the two must be
    /// [privileged](crate::Assembly::make_privileged).
    pub fn act_as(&mut self, agent: AgentId) -> AgentResult<Option<Context<'_>>> {
        let is_running = self.world.scheduler.is_running(agent).ok_or("there is no such agent")?;
        if !(self.world.agents.is_privileged(agent) || self.world.agents.is_privileged(self.agent))
        {
            return Err("an agent cannot act as another".into());
        }
        Ok(is_running.then_some(Context {
            world: self.world,
            events: self.events,
            agent,
            cause: None,
        }))
    }

    #[inline]
    pub(super) fn check_running(&self) -> AgentResult {
        if self.world.clock.is_halted() {
            Err("the run is over, so nothing can change".into())
        } else {
            Ok(())
        }
    }
}

/// The grid.
impl Context<'_> {
    /// A quantity of a target, such as `kw` of `load.671`. It must be at one of the node's
    /// buses or wired to the agent, unless the agent is omniscient. On a SCADA master's node,
    /// `scada.load.671` is the master's picture of it.
    pub fn point(&mut self, target: &str, quantity: &str) -> AgentResult<Point> {
        if let Some(point) = self.world.remote_point(self.agent, target, quantity) {
            return Ok(point?);
        }
        Ok(self.world.point_for(self.agent, target, quantity)?)
    }

    /// The per-unit voltage of a bus (`671`, the mean of its phases) or a node (`671.1`).
    pub fn voltage_point(&mut self, bus: &str) -> AgentResult<Point> {
        let target = bus_target(bus, self.world.grid.engine()?.inventory());
        self.point(&target, "v_pu")
    }

    /// A point's present value.
    pub fn read(&mut self, point: Point) -> AgentResult<f64> {
        let point = self.own(point)?;
        match remote(point) {
            Some(place) => Ok(self.world.remote.read(self.now(), place)),
            None => Ok(self.world.grid.read(self.now(), point)?),
        }
    }

    /// A point's value in the last solve, without what has been set or has fallen due since.
    ///
    /// [`read`](Self::read) solves for those changes, so agents that each read and set at one instant
    /// take a solve each. With this they share one, and none sees what the others have set. Settings,
    /// such as a load's `kw`, read as they stand. It is the same as `read` before the first solve, on
    /// a feeder with dynamic units, and for supply and a feeder's extremes after a switching.
    pub fn read_last_solved(&mut self, point: Point) -> AgentResult<f64> {
        match remote(self.own(point)?) {
            Some(_) => self.read(point),
            None => Ok(self.world.grid.read_last_solved(self.now(), point.id)?),
        }
    }

    /// Sets a point. The device's limits hold whatever is asked.
    pub fn set(&mut self, point: Point, value: f64) -> AgentResult {
        self.set_or_release(point, Some(value))
    }

    /// Hands a point back to its shape, profile or first value.
    pub fn release(&mut self, point: Point) -> AgentResult {
        self.set_or_release(point, None)
    }

    /// Sets a point or, with `None`, releases it.
    pub fn set_or_release(&mut self, point: Point, value: Option<f64>) -> AgentResult {
        self.check_running()?;
        if let Some(place) = remote(self.own(point)?) {
            return self.world.order_remotely(self.agent, place, value);
        }
        let agent = Some(self.agent);
        let set = SetPoint { point: self.own(point)?, value, agent, message: self.cause };
        let now = self.now();
        if self.world.scheduler.is_busy(self.agent, now) {
            self.world.scheduler.defer(self.agent, now, Deferred::SetPoint(set));
            return Ok(());
        }
        Ok(orders::apply(set, SetBy::Order, self.world)?)
    }

    /// Calls [`on_watch`](crate::Agent::on_watch) with `token` each time the point's value passes
    /// `threshold`, in either direction.
    pub fn watch(&mut self, point: Point, threshold: f64, token: u64) -> AgentResult<WatchId> {
        if !threshold.is_finite() {
            return Err(format!("a watch's threshold cannot be {threshold}").into());
        }
        let (now, point) = (self.now(), self.own(point)?);
        if let Some(place) = remote(point) {
            return Ok(self.world.remote.watch(self.agent, place, Some(threshold), token)?);
        }
        let watch =
            self.world.grid.watch(now, point, threshold, Watcher::Agent(self.agent, token))?;
        self.world.grid.give_watch_to(self.agent, watch);
        Ok(watch)
    }

    /// Ends one of this agent's watches.
    pub fn unwatch(&mut self, watch: WatchId) {
        if !self.world.remote.unwatch(self.agent, watch) {
            self.world.grid.unwatch(self.agent, watch);
        }
    }

    fn own(&self, point: Point) -> AgentResult<PointId> {
        if point.owner == self.agent {
            Ok(point.id)
        } else {
            Err("the point is another agent's".into())
        }
    }
}

/// Events and results.
impl Context<'_> {
    /// Raises a fault, a network failure, an attack or another event, as a scenario's `[[event]]` does. Without
    /// `at` it begins at this instant. Only an omniscient agent may.
    pub fn raise(&mut self, event: &EventSpec) -> AgentResult<EventHandle> {
        self.check_omniscient()?;
        Ok(self.events.add(event, None, self.world)?)
    }

    /// Ends an event at this instant, so that what it disconnected is connected again.
    pub fn end_event(&mut self, event: EventHandle) -> AgentResult {
        self.check_omniscient()?;
        self.events.cancel(event, self.world);
        Ok(())
    }

    fn check_omniscient(&self) -> AgentResult {
        self.check_running()?;
        if !self.world.agents.is_omniscient(self.agent) {
            return Err(
                "only an agent that is declared `omniscient` may raise or end events".into()
            );
        }
        Ok(())
    }

    /// Says what a metric of this agent or its group means. Until the agent
    /// [reports](Self::report) it, it is absent.
    pub fn declare(&mut self, name: &str, mut def: MetricDef) -> AgentResult {
        if def.label.is_empty() {
            def.label = name.to_owned().into();
        }
        Ok(self.world.metrics.declare(self.agent, name, def)?)
    }

    /// Puts a metric under `agents.NAME` in `summary.json`. A group combines its members' values
    /// as [declared](Self::declare). With no declaration it adds up whole numbers, lists other
    /// values by member, and warns of both.
    pub fn report(&mut self, name: &str, value: impl Into<serde_json::Value>) {
        self.world.metrics.report(self.agent, name, value.into());
    }

    /// Adds a line to the run's warnings. Those that differ only in their numbers and in names
    /// between backticks share one line.
    pub fn warn(&mut self, message: impl std::fmt::Display) {
        let warning = format!("agent `{}`: {message}", self.name(self.agent));
        self.world.warnings.push(warning);
    }

    /// Adds a row to `live.csv`.
    #[doc(hidden)]
    pub fn log_live_input(&mut self, input: &crate::live::LiveInput) {
        self.world.recorder.live_input(input);
    }

    /// This agent's own series of this name in `series.csv`.
    pub fn series(&mut self, name: &str) -> Series {
        let owner = self.name(self.agent).to_owned();
        self.world.series.share(SeriesName { owner, name: name.to_owned() }, self.agent)
    }

    /// This agent's share in a series of its group, which is the sum of all shares.
    pub fn group_series(&mut self, name: &str) -> Series {
        let owner = self.world.metrics.group_of(self.agent).to_owned();
        self.world.series.share(SeriesName { owner, name: name.to_owned() }, self.agent)
    }

    /// Gives a series its value from now on.
    pub fn record(&mut self, series: Series, value: f64) -> AgentResult {
        if !value.is_finite() {
            return Err(format!("a series cannot hold {value}").into());
        }
        self.world.series.set(series, value);
        Ok(())
    }
}
