//! What a Python agent can do.
//!
//! Each method converts its arguments before it takes the context, because a conversion can run
//! any Python code.

use std::num::NonZeroU32;
use std::sync::{Arc, OnceLock};

use gridloom::{AgentId, AgentResult, ConnectionId, Payload, Sending, Time, Transport};
use gridloom_core::metric::MetricDef;
use gridloom_core::{EventHandle, Random, TimerId, WatchId};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::errors;
use crate::group::Shared;
use crate::message::Message;
use crate::points::{Points, read};
use crate::scoped_context::ScopedContext;
use crate::tokens::Tokens;
use crate::values::{to_payload, to_set_points, to_spec, to_time};

/// An agent's only way to the clock, the network, the grid and the results.
///
/// It works only while a callback of that agent runs. Times are seconds, or texts such as "20ms".
#[pyclass(frozen, module = "gridloom")]
#[derive(Default)]
pub struct Context {
    pub scoped_context: ScopedContext,
    pub tokens: Tokens,
    pub random: OnceLock<Py<PyAny>>,
    /// A member of a group has its index there, and uses the group's scope and tokens.
    member: Option<(Arc<Shared>, u32)>,
}

/// An event that has been raised, for `end_event`.
#[pyclass(frozen, module = "gridloom")]
pub struct Event(pub EventHandle);

/// A timer that has been started, for `cancel_timer`.
#[pyclass(frozen, module = "gridloom")]
pub struct Timer {
    id: TimerId,
    /// Tokens are numbered by their context.
    owner: AgentId,
}

/// The generator behind `Context.random`.
#[pyclass(module = "gridloom._native")]
pub struct Stream(Random);

#[pymethods]
impl Stream {
    /// Uniform in [0, 1).
    fn uniform(&mut self) -> f64 {
        self.0.uniform()
    }

    /// 64 random bits.
    fn bits(&mut self) -> u64 {
        self.0.bits()
    }
}

/// A message before its names have been looked up.
pub struct Outgoing<'a> {
    pub payload: Payload,
    size: Option<u32>,
    transport: Option<Transport>,
    flow: Option<&'a str>,
}

impl<'a> Outgoing<'a> {
    pub fn new(
        payload: Option<&Bound<'_, PyAny>>,
        size: Option<u32>,
        transport: Option<&Bound<'_, PyAny>>,
        flow: Option<&'a str>,
    ) -> PyResult<Outgoing<'a>> {
        let payload = payload.map(to_payload).transpose()?.unwrap_or_default();
        Ok(Outgoing { payload, size, transport: transport.map(to_spec).transpose()?, flow })
    }

    fn how(&self, ctx: &mut gridloom::Context<'_>) -> Sending {
        let flow = self.flow.map(|name| ctx.flow(name));
        Sending { size: self.size, transport: self.transport, flow }
    }

    pub fn send(self, ctx: &mut gridloom::Context<'_>, to: &str) -> AgentResult<u64> {
        let (to, how) = (ctx.agent(to)?, self.how(ctx));
        Ok(ctx.send_with(to, self.payload, how)?.0)
    }
}

pub fn names(ctx: &gridloom::Context<'_>, agents: &[AgentId]) -> Vec<String> {
    agents.iter().map(|&agent| ctx.name(agent).to_owned()).collect()
}

fn ids(ctx: &gridloom::Context<'_>, names: &[String]) -> AgentResult<Vec<AgentId>> {
    names.iter().map(|name| ctx.agent(name)).collect()
}

/// A figure's definition, from the arguments of `declare`.
pub fn metric_def(
    [label, unit]: [&str; 2],
    [worse, combine, absent]: [Option<&Bound<'_, PyAny>>; 3],
    key: bool,
) -> PyResult<MetricDef> {
    let def = MetricDef::new(label.to_owned(), unit.to_owned())
        .worse(worse.map(to_spec).transpose()?.unwrap_or_default())
        .combine(combine.map(to_spec).transpose()?.unwrap_or_default())
        .absent(absent.map(to_spec).transpose()?.unwrap_or_default());
    Ok(if key { def.key() } else { def })
}

impl Context {
    pub fn of_member(group: Arc<Shared>, index: u32) -> Context {
        Context { member: Some((group, index)), ..Context::default() }
    }

    fn keep(&self, token: Option<Py<PyAny>>) -> u64 {
        let Some((group, _)) = &self.member else { return self.tokens.keep(token) };
        Python::attach(|py| group.tokens.keep(token.as_ref().map(|it| it.bind(py)), 1))
    }

    fn with<T>(&self, work: impl FnOnce(&mut gridloom::Context<'_>) -> T) -> PyResult<T> {
        if let Some((group, index)) = &self.member {
            return group.attempt(|ctx| Ok(work(&mut ctx.member(*index)?)));
        }
        let why = "a context works only while a callback of its own agent runs";
        self.scoped_context.with(work).ok_or_else(|| PyRuntimeError::new_err(why))
    }

    pub fn attempt<T>(
        &self,
        work: impl FnOnce(&mut gridloom::Context<'_>) -> AgentResult<T>,
    ) -> PyResult<T> {
        self.with(work)?.map_err(errors::input)
    }
}

#[pymethods]
impl Context {
    /// The present instant, in seconds.
    #[getter]
    fn now(&self) -> PyResult<f64> {
        self.with(|ctx| ctx.now().secs_f64())
    }

    /// The present instant, in whole nanoseconds.
    #[getter]
    fn now_ns(&self) -> PyResult<u64> {
        self.with(|ctx| ctx.now().nanos())
    }

    /// The buses that this agent's node is at.
    #[getter]
    fn buses(&self) -> PyResult<Vec<String>> {
        self.with(|ctx| ctx.buses().into_iter().map(String::from).collect())
    }

    /// The devices and branches at its buses or wired to it: all, or those of a kind such as "pvsystem".
    #[pyo3(signature = (kind=None))]
    fn devices(&self, kind: Option<&str>) -> PyResult<Vec<String>> {
        self.attempt(|ctx| Ok(ctx.devices(kind)?.into_iter().map(String::from).collect()))
    }

    /// The numbers of the phases that a device joins, or that a bus has.
    fn phases(&self, name: &str) -> PyResult<Vec<u16>> {
        self.attempt(|ctx| ctx.phases(name))
    }

    /// A new `Feeder` of the grid as built, which nothing that happens in the run reaches.
    fn feeder(&self) -> PyResult<crate::feeder::Feeder> {
        self.attempt(|ctx| ctx.feeder()).map(crate::feeder::Feeder::of)
    }

    /// The scenario's duration, in seconds.
    #[getter]
    fn duration(&self) -> PyResult<f64> {
        self.with(|ctx| ctx.duration().secs_f64())
    }

    /// The scenario's `warm_up`, in seconds: the time from which figures count.
    #[getter]
    fn warm_up(&self) -> PyResult<f64> {
        self.with(|ctx| ctx.warm_up().secs_f64())
    }

    /// This agent's name.
    #[getter]
    fn name(&self) -> PyResult<String> {
        self.with(|ctx| ctx.name(ctx.me()).to_owned())
    }

    /// The name of the node that this agent lives on.
    #[getter]
    fn node(&self) -> PyResult<String> {
        self.with(|ctx| ctx.node().to_owned())
    }

    /// The agent's own `random.Random`, fixed by the scenario's seed and the agent's name.
    #[getter]
    fn random(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        let stream = self.with(|ctx| Stream(ctx.random().clone()))?;
        if let Some(random) = self.random.get() {
            return Ok(random.clone_ref(py));
        }
        let random = py.import("gridloom._random")?.call_method1("AgentRandom", (stream,))?;
        Ok(self.random.get_or_init(|| random.unbind()).clone_ref(py))
    }

    /// Calls `on_timer` with `token`, which may be any object, after `delay`.
    #[pyo3(signature = (delay, token=None))]
    fn after(
        &self,
        #[pyo3(from_py_with = to_time)] delay: Time,
        token: Option<Py<PyAny>>,
    ) -> PyResult<()> {
        let token = self.keep(token);
        self.with(|ctx| ctx.after(delay, token))
    }

    /// Calls `on_timer` with `token` at `time`, or now if that is past.
    #[pyo3(signature = (time, token=None))]
    fn at(
        &self,
        #[pyo3(from_py_with = to_time)] time: Time,
        token: Option<Py<PyAny>>,
    ) -> PyResult<()> {
        let token = self.keep(token);
        self.with(|ctx| ctx.at(time, token))
    }

    /// Like `after`, and gives a handle for `cancel_timer`.
    #[pyo3(signature = (delay, token=None))]
    fn start_timer(
        &self,
        #[pyo3(from_py_with = to_time)] delay: Time,
        token: Option<Py<PyAny>>,
    ) -> PyResult<Timer> {
        self.start_timer_at(self.with(|ctx| ctx.now() + delay)?, token)
    }

    /// Like `at`, and gives a handle for `cancel_timer`.
    #[pyo3(signature = (time, token=None))]
    fn start_timer_at(
        &self,
        #[pyo3(from_py_with = to_time)] time: Time,
        token: Option<Py<PyAny>>,
    ) -> PyResult<Timer> {
        let token = self.keep(token);
        self.with(|ctx| Timer { id: ctx.start_timer_at(time, token), owner: ctx.me() })
    }

    /// Cancels one of this agent's timers. Nothing happens if it has fired or been cancelled.
    fn cancel_timer(&self, timer: &Bound<'_, Timer>) -> PyResult<()> {
        let &Timer { id, owner } = timer.get();
        let token = self.attempt(|ctx| {
            if owner != ctx.me() {
                return Err("the timer is another agent's".into());
            }
            Ok(ctx.withdraw_timer(id).unwrap_or(0))
        })?;
        drop(match &self.member {
            Some((group, _)) => group.tokens.take(timer.py(), token, 1),
            None => self.tokens.take(token),
        });
        Ok(())
    }

    /// Spends computing time. What the agent sends or sets after this call happens when the time
    /// is over, and its other callbacks wait until then.
    fn compute(&self, #[pyo3(from_py_with = to_time)] time: Time) -> PyResult<()> {
        self.with(|ctx| ctx.compute(time))
    }

    /// Ends the run, as complete, after the present instant.
    fn stop(&self) -> PyResult<()> {
        self.with(|ctx| ctx.stop())
    }

    /// The names of the agents that a name, a group's name or a pattern stands for.
    fn agents(&self, selector: &str) -> PyResult<Vec<String>> {
        self.attempt(|ctx| Ok(names(ctx, &ctx.agents(selector)?)))
    }

    /// The names of this agent's neighbours. Assign others to change them on this side alone.
    #[getter]
    fn neighbours<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.with(|ctx| names(ctx, ctx.neighbours()))?)
    }

    #[setter]
    fn set_neighbours(&self, names: Vec<String>) -> PyResult<()> {
        self.attempt(|ctx| ids(ctx, &names).map(|ids| *ctx.neighbours_mut() = ids))
    }

    /// Sends a copy of `payload` to the agent named `to`, and gives the message's id.
    ///
    /// `size` is in bytes, by default the payload's length as JSON. `transport` and `flow` are by
    /// default the agent's own.
    #[pyo3(signature = (to, payload=None, size=None, *, transport=None, flow=None))]
    fn send(
        &self,
        to: &str,
        payload: Option<&Bound<'_, PyAny>>,
        size: Option<u32>,
        transport: Option<&Bound<'_, PyAny>>,
        flow: Option<&str>,
    ) -> PyResult<u64> {
        let message = Outgoing::new(payload, size, transport, flow)?;
        self.attempt(|ctx| message.send(ctx, to))
    }

    /// Sends the same message to each of the `neighbours`.
    #[pyo3(signature = (payload=None, size=None, *, transport=None, flow=None))]
    fn send_to_neighbours(
        &self,
        payload: Option<&Bound<'_, PyAny>>,
        size: Option<u32>,
        transport: Option<&Bound<'_, PyAny>>,
        flow: Option<&str>,
    ) -> PyResult<()> {
        let message = Outgoing::new(payload, size, transport, flow)?;
        self.attempt(|ctx| {
            let how = message.how(ctx);
            ctx.send_to_neighbours(&message.payload, how)
        })
    }

    /// Answers a message on its transport and connection, in its flow with `.reply` added.
    #[pyo3(signature = (message, payload=None, size=None))]
    fn reply(
        &self,
        message: &Bound<'_, Message>,
        payload: Option<&Bound<'_, PyAny>>,
        size: Option<u32>,
    ) -> PyResult<u64> {
        let answer = Outgoing::new(payload, size, None, None)?;
        self.attempt(|ctx| Ok(ctx.reply(&message.get().message, answer.payload, size)?.0))
    }

    /// Begins to open a TCP connection to an agent, and gives its number. Both hear through
    /// `on_connection` when it is open. Captures show `port`.
    fn connect(&self, to: &str, port: u16) -> PyResult<NonZeroU32> {
        self.attempt(|ctx| Ok(ctx.connect(ctx.agent(to)?, port)?.0))
    }

    /// Sends bytes on an open connection. They arrive as one message, once and in order.
    fn write(&self, connection: NonZeroU32, data: &[u8]) -> PyResult<u64> {
        self.attempt(|ctx| Ok(ctx.write(ConnectionId(connection), data)?.0))
    }

    /// Closes a connection at once with a reset.
    fn close(&self, connection: NonZeroU32) -> PyResult<()> {
        self.with(|ctx| ctx.close(ConnectionId(connection)))
    }

    /// Sends one UDP broadcast, meant for the agents named in `to`.
    #[pyo3(signature = (to, payload=None, size=None, *, flow=None))]
    fn broadcast(
        &self,
        to: Vec<String>,
        payload: Option<&Bound<'_, PyAny>>,
        size: Option<u32>,
        flow: Option<&str>,
    ) -> PyResult<()> {
        let message = Outgoing::new(payload, size, None, flow)?;
        self.attempt(|ctx| {
            let (to, how) = (ids(ctx, &to)?, message.how(ctx));
            ctx.broadcast(&to, &message.payload, how)
        })
    }

    /// The per-unit voltage of a bus ("671", the mean of its phases) or a node ("671.1").
    #[pyo3(signature = (bus, *, solve=true))]
    fn voltage(&self, bus: &str, solve: bool) -> PyResult<f64> {
        self.attempt(|ctx| ctx.voltage_point(bus).and_then(|point| read(ctx, point, solve)))
    }

    /// A quantity of a target, as in `read("load.671", "kw")`. The target must be at one of the
    /// node's buses or wired to the agent, unless the agent is omniscient.
    ///
    /// The grid is solved for what has changed at this instant. With `solve=False` it is not, and
    /// the value is that of the last solve.
    #[pyo3(signature = (target, quantity, *, solve=true))]
    fn read(&self, target: &str, quantity: &str, solve: bool) -> PyResult<f64> {
        self.attempt(|ctx| ctx.point(target, quantity).and_then(|point| read(ctx, point, solve)))
    }

    /// One quantity of many targets, to read and set as arrays. `targets` is a name, a pattern such
    /// as "load.*", or a list of them. Every one must be within the agent's reach.
    fn points(
        this: &Bound<'_, Self>,
        targets: &Bound<'_, PyAny>,
        quantity: &str,
    ) -> PyResult<Points> {
        Points::of_agent(this, targets, quantity)
    }

    /// Sets quantities of a target, as in `set("load.671", kw=300.0)`, within the device's limits.
    #[pyo3(signature = (target, /, **values))]
    fn set(&self, target: &str, values: Option<&Bound<'_, PyDict>>) -> PyResult<()> {
        to_set_points(values)?.into_iter().try_for_each(|(quantity, value)| {
            self.attempt(|ctx| ctx.point(target, &quantity).and_then(|point| ctx.set(point, value)))
        })
    }

    /// Hands a quantity back to its shape, profile or first value.
    fn release(&self, target: &str, quantity: &str) -> PyResult<()> {
        self.attempt(|ctx| ctx.point(target, quantity).and_then(|point| ctx.release(point)))
    }

    /// Calls `on_watch` with `token` each time the quantity passes `threshold`, in either
    /// direction. Gives a number for `unwatch`.
    #[pyo3(signature = (target, quantity, threshold, token=None))]
    fn watch(
        &self,
        target: &str,
        quantity: &str,
        threshold: f64,
        token: Option<Py<PyAny>>,
    ) -> PyResult<u32> {
        let token = self.keep(token);
        self.attempt(|ctx| {
            let point = ctx.point(target, quantity)?;
            Ok(ctx.watch(point, threshold, token)?.0)
        })
    }

    /// Ends one of this agent's watches.
    fn unwatch(&self, watch: u32) -> PyResult<()> {
        self.with(|ctx| ctx.unwatch(WatchId(watch)))
    }

    /// Raises a fault, a network failure, an attack or another event, given by the keys of an `[[event]]` table.
    /// Without `at` it begins at this instant. Only an omniscient agent may.
    #[pyo3(signature = (**keys))]
    fn raise_event(&self, py: Python<'_>, keys: Option<Bound<'_, PyDict>>) -> PyResult<Event> {
        let event = crate::falsifier::to_event(keys.unwrap_or_else(|| PyDict::new(py)).as_any())?;
        self.attempt(|ctx| ctx.raise(&event).map(Event))
    }

    /// Ends an event at this instant.
    fn end_event(&self, event: &Bound<'_, Event>) -> PyResult<()> {
        self.attempt(|ctx| ctx.end_event(event.get().0))
    }

    /// Says what a figure of this agent or its group means, before it is reported.
    ///
    /// `combine` makes one value of a group's: "sum", "min", "max", "mean", or "each" for a value
    /// by member. `worse` is "higher" or "lower". `absent` is what a run without the figure means:
    /// "zero", "never" for the time of what did not happen, or "not_applicable". A comparison leads
    /// with the `key` figures.
    #[pyo3(signature = (name, *, label="", unit="", worse=None, combine=None, absent=None, key=false))]
    #[expect(clippy::too_many_arguments, reason = "keyword arguments for Python")]
    fn declare(
        &self,
        name: &str,
        label: &str,
        unit: &str,
        worse: Option<&Bound<'_, PyAny>>,
        combine: Option<&Bound<'_, PyAny>>,
        absent: Option<&Bound<'_, PyAny>>,
        key: bool,
    ) -> PyResult<()> {
        let def = metric_def([label, unit], [worse, combine, absent], key)?;
        self.attempt(|ctx| ctx.declare(name, def))
    }

    /// Puts a figure under `agents.NAME` in the summary. A group combines its members' values as
    /// `declare` says.
    fn report(&self, name: &str, value: &Bound<'_, PyAny>) -> PyResult<()> {
        let value = serde_json::to_value(to_payload(value)?).map_err(errors::input)?;
        self.with(|ctx| ctx.report(name, value))
    }

    /// Adds a line to the run's warnings.
    fn warn(&self, message: &str) -> PyResult<()> {
        self.with(|ctx| ctx.warn(message))
    }

    /// Gives one of this agent's series its value from now on. With `group`, it is the agent's
    /// share in a series of its group, which is the sum of all shares.
    #[pyo3(signature = (name, value, *, group=false))]
    fn record(&self, name: &str, value: f64, group: bool) -> PyResult<()> {
        self.attempt(|ctx| {
            let series = if group { ctx.group_series(name) } else { ctx.series(name) };
            ctx.record(series, value)
        })
    }
}
