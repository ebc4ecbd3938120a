//! What a Python group can do.
//!
//! Each method converts its arguments before it takes the context, because a conversion can run
//! any Python code.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use gridloom::{AgentId, AgentResult, Sending, Time, TimerId, Transport, WatchId};
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};
use rustc_hash::FxHashMap;

use super::columns::Column;
use super::{Messages, Shared};
use crate::arrays::{
    Array, Count, PerRow, array, to_each_index, to_indices, to_integers, to_numbers, to_times,
};
use crate::context::{Context, metric_def, names};
use crate::errors;
use crate::points::Points;
use crate::values::to_spec;

type Argument<'a, 'py> = Option<&'a Bound<'py, PyAny>>;

/// A group's only way to the clock, the network, the grid and the results.
///
/// It works only while a callback of that group runs. A method acts for `members`, an array of
/// indices, which is by default the members that are due. An argument is one value for them all,
/// or an array with a value for each.
#[pyclass(frozen, module = "gridloom")]
pub struct GroupContext {
    pub shared: Arc<Shared>,
    /// The contexts of single members that have been asked for.
    singles: Mutex<FxHashMap<u32, Py<Context>>>,
}

/// The members that a method acts for.
struct Rows(Arc<[u32]>);

impl Rows {
    fn count(&self, argument: &'static str) -> Count {
        Count { argument, rows: self.0.len(), of: "members" }
    }

    /// Calls `act` with each one's context and row.
    #[inline]
    fn each<T>(
        &self,
        ctx: &mut gridloom::Context<'_>,
        mut act: impl FnMut(&mut gridloom::Context<'_>, usize) -> AgentResult<T>,
    ) -> AgentResult<Vec<T>> {
        let mut results = Vec::with_capacity(self.0.len());
        for (row, &index) in self.0.iter().enumerate() {
            results.push(act(&mut ctx.member(index)?, row)?);
        }
        Ok(results)
    }
}

/// Messages before their names have been looked up.
struct Outgoing<'a> {
    payloads: Column,
    sizes: Option<PerRow<u32>>,
    transport: Option<Transport>,
    flow: Option<&'a str>,
}

impl<'a> Outgoing<'a> {
    fn new(
        rows: &Rows,
        [payload, size, transport]: [Argument<'_, '_>; 3],
        flow: Option<&'a str>,
    ) -> PyResult<Outgoing<'a>> {
        let bytes = |size| {
            u32::try_from(size).map_err(|_| errors::input(format!("a size cannot be {size} bytes")))
        };
        let sizes = size.map(|it| to_integers(it)?.counted(rows.count("size"))?.try_map(bytes));
        Ok(Outgoing {
            payloads: Column::new(payload, rows.count("payload"))?,
            sizes: sizes.transpose()?,
            transport: transport.map(to_spec).transpose()?,
            flow,
        })
    }

    fn size(&self, row: usize) -> Option<u32> {
        self.sizes.as_ref().map(|sizes| *sizes.get(row))
    }

    /// How each row is sent. A flow that no message uses is not made.
    fn how(
        &self,
        ctx: &mut gridloom::Context<'_>,
        rows: &Rows,
    ) -> impl Fn(usize) -> Sending + use<'_, 'a> {
        let flow = self.flow.filter(|_| !rows.0.is_empty()).map(|name| ctx.flow(name));
        move |row| Sending { size: self.size(row), transport: self.transport, flow }
    }
}

enum Receivers {
    Named(PerRow<String>),
    Members(PerRow<u32>),
}

impl Receivers {
    fn new(to: &Bound<'_, PyAny>, rows: &Rows, members: usize) -> PyResult<Receivers> {
        if to.is_instance_of::<PyString>() {
            return Ok(Receivers::Named(PerRow::Same(to.extract()?)));
        }
        let (array, count) = (Array::new(to)?, rows.count("to"));
        Ok(if matches!(array.kind, 'U' | 'T' | 'O') {
            let names = array.object.call_method0("tolist")?.extract()?;
            Receivers::Named(PerRow::Each(names).counted(count)?)
        } else {
            Receivers::Members(to_each_index(&array.object, members)?.counted(count)?)
        })
    }

    fn find(self, ctx: &gridloom::Context<'_>) -> AgentResult<PerRow<AgentId>> {
        match self {
            Receivers::Named(names) => names.try_map(|name| ctx.agent(&name)),
            Receivers::Members(indices) => indices.try_map(|it| Ok(ctx.members()[it as usize])),
        }
    }
}

impl GroupContext {
    pub fn new(shared: Arc<Shared>) -> GroupContext {
        GroupContext { shared, singles: Mutex::default() }
    }

    fn rows(&self, members: Argument<'_, '_>) -> PyResult<Rows> {
        self.shared.chosen(members).map(Rows)
    }

    fn singles(&self) -> MutexGuard<'_, FxHashMap<u32, Py<Context>>> {
        self.singles.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Something of every member, whether or not it runs.
    fn of_all<T>(
        &self,
        mut get: impl FnMut(&mut gridloom::Context<'_>) -> AgentResult<T>,
    ) -> PyResult<Vec<T>> {
        let all = 0..self.shared.count as u32;
        self.shared.attempt(|ctx| all.map(|index| get(&mut ctx.any_member(index)?)).collect())
    }

    /// Has `start` set a timer for each member, from its time and its token's number.
    fn set_timers<T>(
        &self,
        (argument, times): (&'static str, &Bound<'_, PyAny>),
        token: Argument<'_, '_>,
        members: Argument<'_, '_>,
        start: impl Fn(&mut gridloom::Context<'_>, Time, u64) -> T,
    ) -> PyResult<Vec<T>> {
        let rows = self.rows(members)?;
        let times = to_times(times)?.counted(rows.count(argument))?;
        let token = self.shared.tokens.keep(token, rows.0.len());
        self.shared.attempt(|ctx| rows.each(ctx, |ctx, row| Ok(start(ctx, *times.get(row), token))))
    }

    /// Has `end` take each member's number of a timer or a watch. Negative ones stand for none.
    fn end_each<T>(
        &self,
        (argument, numbers): (&'static str, &Bound<'_, PyAny>),
        members: Argument<'_, '_>,
        end: impl Fn(&mut gridloom::Context<'_>, i64) -> T,
    ) -> PyResult<Vec<T>> {
        let rows = self.rows(members)?;
        let numbers = to_integers(numbers)?.counted(rows.count(argument))?;
        self.shared.attempt(|ctx| rows.each(ctx, |ctx, row| Ok(end(ctx, *numbers.get(row)))))
    }
}

/// One number would be taken for each member's, and a sum would count it many times.
fn one_for_all(method: &str) -> PyErr {
    errors::input(format!(
        "`{method}` needs an array with a value for each member; for one value of the whole group, \
         use `ctx.member(index).{method}`"
    ))
}

#[pymethods]
impl GroupContext {
    /// The present instant, in seconds.
    #[getter]
    fn now(&self) -> PyResult<f64> {
        self.shared.with(|ctx| ctx.now().secs_f64())
    }

    /// The present instant, in whole nanoseconds.
    #[getter]
    fn now_ns(&self) -> PyResult<u64> {
        self.shared.with(|ctx| ctx.now().nanos())
    }

    /// The scenario's duration, in seconds.
    #[getter]
    fn duration(&self) -> PyResult<f64> {
        self.shared.with(|ctx| ctx.duration().secs_f64())
    }

    /// The scenario's `warm_up`, in seconds: the time from which figures count.
    #[getter]
    fn warm_up(&self) -> PyResult<f64> {
        self.shared.with(|ctx| ctx.warm_up().secs_f64())
    }

    /// The group's name.
    #[getter]
    fn name(&self) -> PyResult<String> {
        self.shared.with(|ctx| ctx.group_name().to_owned())
    }

    /// How many members it has.
    #[getter]
    fn count(&self) -> usize {
        self.shared.count
    }

    /// The name of every member, by index.
    #[getter]
    fn names(&self) -> PyResult<Vec<String>> {
        self.shared.with(|ctx| names(ctx, ctx.members()))
    }

    /// The node of every member, by index.
    #[getter]
    fn nodes(&self) -> PyResult<Vec<String>> {
        self.of_all(|ctx| Ok(ctx.node().to_owned()))
    }

    /// The names of every member's neighbours, by index.
    #[getter]
    fn neighbours<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyTuple>>> {
        let all = self.of_all(|ctx| Ok(names(ctx, ctx.neighbours())))?;
        all.into_iter().map(|names| PyTuple::new(py, names)).collect()
    }

    /// For every member, whether it has neither crashed nor lost its power. Only those can act.
    #[getter]
    fn running<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        array(py, self.of_all(|ctx| Ok(ctx.is_running()))?)
    }

    /// One member's own `Context`, for all that has no form with arrays.
    fn member(&self, index: &Bound<'_, PyAny>) -> PyResult<Py<Context>> {
        let py = index.py();
        let [index] = to_indices(index, self.shared.count)?[..] else {
            return Err(errors::input("`member` takes one index"));
        };
        if let Some(known) = self.singles().get(&index) {
            return Ok(known.clone_ref(py));
        }
        let context = Py::new(py, Context::of_member(self.shared.clone(), index))?;
        Ok(self.singles().entry(index).or_insert(context).clone_ref(py))
    }

    /// The names of the agents that a name, a group's name or a pattern stands for.
    fn agents(&self, selector: &str) -> PyResult<Vec<String>> {
        self.shared.attempt(|ctx| Ok(names(ctx, &ctx.agents(selector)?)))
    }

    /// A number from [0, 1) for each member, as a single agent's `ctx.random.random()` draws it.
    #[pyo3(signature = (*, members=None))]
    fn uniform<'py>(
        &self,
        py: Python<'py>,
        members: Argument<'_, 'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let rows = self.rows(members)?;
        let mut draws = self.shared.attempt(|ctx| {
            let draw = |&index| Ok(ctx.any_member(index)?.random().uniform());
            rows.0.iter().map(draw).collect::<AgentResult<Vec<_>>>()
        })?;
        // A member that has made its own `random` has taken its stream there.
        if !self.singles().is_empty() {
            for (draw, index) in draws.iter_mut().zip(&*rows.0) {
                let single = self.singles().get(index).map(|it| it.clone_ref(py));
                if let Some(random) = single.as_ref().and_then(|it| it.get().random.get()) {
                    *draw = random.call_method0(py, "random")?.extract(py)?;
                }
            }
        }
        array(py, draws)
    }

    /// Calls `on_timer` with `token` after `delay`.
    #[pyo3(signature = (delay, token=None, *, members=None))]
    fn after(
        &self,
        delay: &Bound<'_, PyAny>,
        token: Argument<'_, '_>,
        members: Argument<'_, '_>,
    ) -> PyResult<()> {
        self.set_timers(("delay", delay), token, members, |ctx, delay, it| ctx.after(delay, it))
            .map(drop)
    }

    /// Calls `on_timer` with `token` at `time`, or now if that is past.
    #[pyo3(signature = (time, token=None, *, members=None))]
    fn at(
        &self,
        time: &Bound<'_, PyAny>,
        token: Argument<'_, '_>,
        members: Argument<'_, '_>,
    ) -> PyResult<()> {
        self.set_timers(("time", time), token, members, |ctx, time, it| ctx.at(time, it)).map(drop)
    }

    /// Like `after`, and gives an array of numbers for `cancel_timer`.
    #[pyo3(signature = (delay, token=None, *, members=None))]
    fn start_timer<'py>(
        &self,
        delay: &Bound<'py, PyAny>,
        token: Argument<'_, 'py>,
        members: Argument<'_, 'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let timers = self.set_timers(("delay", delay), token, members, |ctx, delay, token| {
            ctx.start_timer(delay, token).0 as i64
        })?;
        array(delay.py(), timers)
    }

    /// Like `at`, and gives an array of numbers for `cancel_timer`.
    #[pyo3(signature = (time, token=None, *, members=None))]
    fn start_timer_at<'py>(
        &self,
        time: &Bound<'py, PyAny>,
        token: Argument<'_, 'py>,
        members: Argument<'_, 'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let timers = self.set_timers(("time", time), token, members, |ctx, time, token| {
            ctx.start_timer_at(time, token).0 as i64
        })?;
        array(time.py(), timers)
    }

    /// Cancels a timer of each member. Nothing happens for -1, or for one that has fired.
    #[pyo3(signature = (timers, *, members=None))]
    fn cancel_timer(&self, timers: &Bound<'_, PyAny>, members: Argument<'_, '_>) -> PyResult<()> {
        let tokens = self.end_each(("timers", timers), members, |ctx, number| {
            ctx.withdraw_timer(TimerId(number.try_into().ok()?))
        })?;
        for token in tokens.into_iter().flatten().filter(|&token| token != 0) {
            self.shared.tokens.take(timers.py(), token, 1);
        }
        Ok(())
    }

    /// Has each member spend computing time, as `Context.compute` does.
    #[pyo3(signature = (time, *, members=None))]
    fn compute(&self, time: &Bound<'_, PyAny>, members: Argument<'_, '_>) -> PyResult<()> {
        self.set_timers(("time", time), None, members, |ctx, time, _| ctx.compute(time)).map(drop)
    }

    /// Ends the run, as complete, after the present instant.
    fn stop(&self) -> PyResult<()> {
        self.shared.with(|ctx| ctx.stop())
    }

    /// Sends a message from each member, and gives their ids.
    ///
    /// `to` holds names of agents, or indices of members. In `payload` an array or a list has an
    /// item for each member, a dict or a tuple holds such arrays, and all else is the same for all.
    #[pyo3(signature = (to, payload=None, size=None, *, members=None, transport=None, flow=None))]
    fn send<'py>(
        &self,
        to: &Bound<'py, PyAny>,
        payload: Argument<'_, 'py>,
        size: Argument<'_, 'py>,
        members: Argument<'_, 'py>,
        transport: Argument<'_, 'py>,
        flow: Option<&str>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let rows = self.rows(members)?;
        let receivers = Receivers::new(to, &rows, self.shared.count)?;
        let messages = Outgoing::new(&rows, [payload, size, transport], flow)?;
        let ids = self.shared.attempt(|ctx| {
            let (to, how) = (receivers.find(ctx)?, messages.how(ctx, &rows));
            rows.each(ctx, |ctx, row| {
                Ok(ctx.send_with(*to.get(row), messages.payloads.row(row), how(row))?.0 as i64)
            })
        })?;
        array(to.py(), ids)
    }

    /// Sends each member's payload to each of its neighbours.
    #[pyo3(signature = (payload=None, size=None, *, members=None, transport=None, flow=None))]
    fn send_to_neighbours(
        &self,
        payload: Argument<'_, '_>,
        size: Argument<'_, '_>,
        members: Argument<'_, '_>,
        transport: Argument<'_, '_>,
        flow: Option<&str>,
    ) -> PyResult<()> {
        let rows = self.rows(members)?;
        let messages = Outgoing::new(&rows, [payload, size, transport], flow)?;
        self.shared.attempt(|ctx| {
            let how = messages.how(ctx, &rows);
            rows.each(ctx, |ctx, row| {
                ctx.send_to_neighbours(messages.payloads.row(row), how(row))
            })?;
            Ok(())
        })
    }

    /// Has the receiver of each message answer it, and gives the answers' ids.
    #[pyo3(signature = (messages, payload=None, size=None))]
    fn reply<'py>(
        &self,
        messages: &Bound<'py, Messages>,
        payload: Argument<'_, 'py>,
        size: Argument<'_, 'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (members, asked) = messages.get().received_by(&self.shared)?;
        let rows = Rows(members.into());
        let answers = Outgoing::new(&rows, [payload, size, None], None)?;
        let ids = self.shared.attempt(|ctx| {
            rows.each(ctx, |ctx, row| {
                Ok(ctx.reply(&asked[row], answers.payloads.row(row), answers.size(row))?.0 as i64)
            })
        })?;
        array(messages.py(), ids)
    }

    /// A point for every member, which must be within that member's reach.
    ///
    /// `targets` lists a target for each. Or it is one name that they share, or a pattern such as
    /// "pvsystem.*", of which each gets the one match at its node's buses.
    fn points(&self, targets: &Bound<'_, PyAny>, quantity: &str) -> PyResult<Points> {
        Points::of_group(&self.shared, targets, quantity)
    }

    /// Calls `on_watch` with `token` each time a member's point passes its `threshold`, in either
    /// direction. Gives an array of numbers for `unwatch`.
    #[pyo3(signature = (points, threshold, token=None, *, members=None))]
    fn watch<'py>(
        &self,
        points: &Bound<'py, Points>,
        threshold: &Bound<'py, PyAny>,
        token: Argument<'_, 'py>,
        members: Argument<'_, 'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (rows, points) = (self.rows(members)?, points.get().of_members(&self.shared)?);
        let thresholds = to_numbers(threshold)?.counted(rows.count("threshold"))?;
        let token = self.shared.tokens.keep(token, rows.0.len());
        let watches = self.shared.attempt(|ctx| {
            rows.each(ctx, |ctx, row| {
                let point = points[rows.0[row] as usize];
                Ok(i64::from(ctx.watch(point, *thresholds.get(row), token)?.0))
            })
        })?;
        array(threshold.py(), watches)
    }

    /// Ends a watch of each member. Nothing happens for -1.
    #[pyo3(signature = (watches, *, members=None))]
    fn unwatch(&self, watches: &Bound<'_, PyAny>, members: Argument<'_, '_>) -> PyResult<()> {
        self.end_each(("watches", watches), members, |ctx, number| {
            number.try_into().ok().map(|it| ctx.unwatch(WatchId(it)))
        })
        .map(drop)
    }

    /// Says what a figure means, for every member. The arguments are those of `Context.declare`.
    #[pyo3(signature = (name, *, label="", unit="", worse=None, combine=None, absent=None, key=false))]
    #[expect(clippy::too_many_arguments, reason = "keyword arguments for Python")]
    fn declare(
        &self,
        name: &str,
        label: &str,
        unit: &str,
        worse: Argument<'_, '_>,
        combine: Argument<'_, '_>,
        absent: Argument<'_, '_>,
        key: bool,
    ) -> PyResult<()> {
        let def = metric_def([label, unit], [worse, combine, absent], key)?;
        self.of_all(|ctx| ctx.declare(name, def.clone())).map(drop)
    }

    /// Reports each member's value of a figure. They are combined as `declare` says.
    #[pyo3(signature = (name, values, *, members=None))]
    fn report(
        &self,
        name: &str,
        values: &Bound<'_, PyAny>,
        members: Argument<'_, '_>,
    ) -> PyResult<()> {
        let rows = self.rows(members)?;
        let values = Column::new(Some(values), rows.count("values"))?;
        if values.is_same_for_all() {
            return Err(one_for_all("report"));
        }
        self.shared.attempt(|ctx| {
            rows.0.iter().enumerate().try_for_each(|(row, &index)| {
                ctx.any_member(index)?.report(name, serde_json::to_value(values.row(row))?);
                Ok(())
            })
        })
    }

    /// Gives each member's series its value from now on. With `group`, the values are the members'
    /// shares in one series, which is the sum of all shares.
    #[pyo3(signature = (name, values, *, members=None, group=false))]
    fn record(
        &self,
        name: &str,
        values: &Bound<'_, PyAny>,
        members: Argument<'_, '_>,
        group: bool,
    ) -> PyResult<()> {
        let rows = self.rows(members)?;
        let PerRow::Each(values) = to_numbers(values)?.counted(rows.count("values"))? else {
            return Err(one_for_all("record"));
        };
        self.shared.attempt(|ctx| {
            rows.0.iter().zip(values).try_for_each(|(&index, value)| {
                let mut ctx = ctx.any_member(index)?;
                let series = if group { ctx.group_series(name) } else { ctx.series(name) };
                ctx.record(series, value)
            })
        })
    }

    /// Adds a line to the run's warnings, in the name of the first member that is due.
    fn warn(&self, message: &str) -> PyResult<()> {
        self.shared.with(|ctx| ctx.warn(message))
    }
}
