//! Sweeps, limits and rankings whose runs Python hands to an executor.
//!
//! Trials and their results cross as JSON, which any executor can carry.

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};

use gridloom::experiments::{
    Design, ExperimentError, LimitSearch, RankBy, Runner, Sweep, SweepFolder, Trial, TrialResult,
};
use gridloom::report::Page;
use gridloom::{InputError, Study, Time};
use pyo3::prelude::*;
use pyo3::types::PyString;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::errors;
use crate::scenario::{Placed, Scenario, build};
use crate::store::{Memory, MemoryResults};
use crate::values::{to_time, to_toml};

fn to_json(value: &impl Serialize) -> PyResult<String> {
    serde_json::to_string(value).map_err(errors::failed)
}

fn from_json<T: DeserializeOwned>(text: &str) -> PyResult<T> {
    serde_json::from_str(text).map_err(errors::failed)
}

fn text_of(page: &Page) -> String {
    String::from_utf8_lossy(&page.parts().concat()).into_owned()
}

/// A value as it would be typed after `--set`.
fn to_setting(value: &Bound<'_, PyAny>) -> PyResult<String> {
    Ok(match to_toml(value)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    })
}

/// A key's values as settings, from any iterable or from a text such as "0ms:10ms:100ms".
#[pyfunction]
pub fn axis_values(values: &Bound<'_, PyAny>) -> PyResult<Vec<String>> {
    match values.cast::<PyString>() {
        Ok(text) => Design::values(text.to_str()?).map_err(errors::input),
        Err(_) => values
            .try_iter()?
            .take(Design::MOST_RUNS + 1)
            .map(|value| to_setting(&value?))
            .collect(),
    }
}

/// Makes runs of one scenario, on any thread, and reads each feeder once.
#[pyclass(frozen, module = "gridloom._native")]
pub struct Trials {
    base: gridloom::Scenario,
    stop: Arc<AtomicBool>,
}

impl Trials {
    fn of(base: &gridloom::Scenario) -> Trials {
        Trials { base: base.sharing_feeders(), stop: Arc::default() }
    }
}

/// Makes a run of the command's own experiment, as `gridloom._isolation` makes those of Python's.
pub fn run_trial(
    base: &gridloom::Scenario,
    trial: &Trial,
    stop: &Arc<AtomicBool>,
) -> Option<TrialResult> {
    let trials = Trials { base: base.clone(), stop: stop.clone() };
    let result = Python::attach(|py| {
        let isolation = py.import("gridloom._isolation")?;
        let result = isolation.call_method1("run_trial", (trials, to_json(trial)?))?;
        result.extract::<Option<String>>()?.as_deref().map(from_json).transpose()
    });
    let failed =
        |error: PyErr| TrialResult { error: Some(error.to_string()), ..Default::default() };
    result.unwrap_or_else(|error| Some(failed(error)))
}

#[pymethods]
impl Trials {
    #[new]
    fn new(base: PyRef<'_, Scenario>) -> Trials {
        Trials::of(&base.0)
    }

    /// The result of a trial; None if it was stopped.
    fn run(&self, py: Python<'_>, trial: &str, agents: Vec<Placed>) -> PyResult<Option<String>> {
        let trial: Trial = from_json(trial)?;
        let result = py.detach(|| trial.run(&self.base, |it| build(it, agents), &self.stop));
        result.as_ref().map(to_json).transpose()
    }

    /// The files that a trial reads.
    fn inputs(&self, py: Python<'_>, trial: &str, agents: Vec<Placed>) -> PyResult<Vec<PathBuf>> {
        let trial: Trial = from_json(trial)?;
        let study = py.detach(|| build(&trial.scenario(&self.base)?, agents));
        Ok(study.map_err(errors::input)?.inputs().to_vec())
    }

    fn pack(&self) -> PyResult<String> {
        self.base.pack().map_err(errors::input)
    }

    /// Ends the trials in progress.
    fn stop(&self) {
        self.stop.store(true, Relaxed);
    }
}

/// One experiment. `runner` is a `gridloom._runner.Runner`.
#[pyclass(frozen, module = "gridloom._native")]
pub struct Experiment {
    scenario: gridloom::Scenario,
    runner: Py<PyAny>,
    /// What Python raised, Ctrl-C above all. It waits until the results so far are stored.
    raised: Mutex<Option<PyErr>>,
}

impl Runner for Experiment {
    fn run(
        &self,
        base: &gridloom::Scenario,
        trials: &[Trial],
        done: &mut dyn FnMut(usize, TrialResult),
    ) -> Result<(), ExperimentError> {
        self.calling(|py| {
            let trials = trials.iter().map(to_json).collect::<PyResult<Vec<_>>>()?;
            let results = self.runner.bind(py).call_method1("run", (Trials::of(base), trials))?;
            results.try_iter()?.try_for_each(|next| {
                let (index, result): (usize, String) = next?.extract()?;
                from_json(&result).map(|result| done(index, result))
            })
        });
        Ok(())
    }

    fn build(&self, scenario: &gridloom::Scenario) -> Result<Study, InputError> {
        let agents = self.calling(|py| self.runner.bind(py).call_method0("agents")?.extract());
        build(scenario, agents.ok_or_else(|| InputError::plain("the agents cannot be made"))?)
    }

    fn tell(&self, note: &str) {
        let note = note.replace("--resume", "resume=True");
        self.calling(|py| self.runner.bind(py).call_method1("tell", (note,)).map(drop));
    }
}

impl Experiment {
    fn raised(&self) -> std::sync::MutexGuard<'_, Option<PyErr>> {
        self.raised.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Calls Python, unless it has raised before.
    fn calling<T>(&self, call: impl FnOnce(Python<'_>) -> PyResult<T>) -> Option<T> {
        if self.raised().is_some() {
            return None;
        }
        Python::attach(call).map_err(|exception| *self.raised() = Some(exception)).ok()
    }

    fn conclude<T>(&self, result: Result<T, ExperimentError>) -> PyResult<T> {
        let raised = self.raised().take();
        match (raised, result) {
            (Some(exception), _) => Err(exception),
            (None, Ok(answer)) => Ok(answer),
            (None, Err(ExperimentError::Input(why))) => Err(errors::input(why)),
            (None, Err(ExperimentError::Failed(why))) => Err(errors::failed(why)),
        }
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct LimitQuestion {
    key: String,
    #[pyo3(from_py_with = to_setting)]
    harmless: String,
    #[pyo3(from_py_with = to_setting)]
    harmful: String,
    holds: String,
    share: f64,
    steps: usize,
    precision: Option<Py<PyAny>>,
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct RankQuestion {
    #[pyo3(item("figure"))]
    metric: String,
    lower_is_worse: Option<bool>,
    nodes: bool,
    links: bool,
    group: Option<Vec<String>>,
    #[pyo3(from_py_with = to_time)]
    at: Time,
    until: Option<Py<PyAny>>,
}

#[pymethods]
impl Experiment {
    #[new]
    fn new(scenario: PyRef<'_, Scenario>, runner: Py<PyAny>) -> Experiment {
        Experiment { scenario: scenario.0.clone(), runner, raised: Mutex::new(None) }
    }

    /// `count` seeds, counting up from the scenario's own.
    fn seeds(&self, count: u64) -> Vec<u64> {
        self.scenario.seeds(count)
    }

    /// Gives the results, the number of runs reused, and the failures. `out` is the folder,
    /// `force`, `resume`, and what stands for the agents added in code.
    #[expect(clippy::type_complexity, reason = "a tuple for Python")]
    fn sweep(
        &self,
        py: Python<'_>,
        axes: Vec<(String, Vec<String>)>,
        together: bool,
        seeds: Vec<u64>,
        figures: Vec<String>,
        out: Option<(PathBuf, bool, bool, String)>,
    ) -> PyResult<(MemoryResults, usize, Vec<(String, String)>, Option<PyErr>)> {
        let design = if together { Design::list(axes, seeds) } else { Design::grid(axes, seeds) };
        let design = design.map(|design| design.leading_with(figures));
        let kept = MemoryResults::default();
        let swept = py.detach(|| {
            let sweep = match &out {
                &Some((ref path, force, resume, ref code)) => {
                    SweepFolder { path, force, resume, code }.run(&self.scenario, design?, self)
                }
                None => Sweep::run(&self.scenario, design?, self),
            }?;
            sweep.store(&mut Memory { kept: kept.clone(), folder: None, keeps_tables: true })?;
            Ok(sweep)
        });
        let raised = swept.is_ok().then(|| self.raised().take()).flatten();
        let sweep = self.conclude(swept)?;
        let failures = sweep.failures().map(|(trial, why)| (trial.to_string(), why.to_owned()));
        Ok((kept, sweep.reused(), failures.collect(), raised))
    }

    /// Gives the answer as JSON, and its page.
    fn limit(
        &self,
        py: Python<'_>,
        question: LimitQuestion,
        seeds: Vec<u64>,
    ) -> PyResult<(String, String)> {
        let LimitQuestion { key, harmless: from, harmful: to, holds, share, steps, precision } =
            question;
        let precision = precision.map(|it| to_setting(it.bind(py))).transpose()?;
        let condition = holds.parse().map_err(errors::input)?;
        let search = LimitSearch { key, from, to, condition, share, seeds, steps, precision };
        let limit = self.conclude(py.detach(|| search.run(&self.scenario, self)))?;
        Ok((to_json(&limit)?, text_of(&search.page(&self.scenario, &limit))))
    }

    /// Gives the answer as JSON, and its page.
    fn rank(
        &self,
        py: Python<'_>,
        question: RankQuestion,
        seeds: Vec<u64>,
    ) -> PyResult<(String, String)> {
        let RankQuestion { metric, lower_is_worse, nodes, links, group, at, until } = question;
        let group = group.map(gridloom_core::input::Selection);
        let until = until.map(|it| to_time(it.bind(py))).transpose()?;
        let question = RankBy { metric, lower_is_worse, nodes, links, group, at, until, seeds };
        let ranking = self.conclude(py.detach(|| question.run(&self.scenario, self)))?;
        Ok((to_json(&ranking)?, text_of(&question.page(&self.scenario, &ranking))))
    }
}
