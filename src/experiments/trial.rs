//! One run of an experiment, and what runs many.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, mpsc};

use gridloom_core::metric::Metrics;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ExperimentError;
use crate::paths::Roots;
use crate::{Discard, InputError, Scenario, Study, Summary};

/// Only the summary of a trial is kept.
const RECORD_NOTHING: &str =
    "{ messages = false, actions = false, report = false, every = '36500d' }";

/// A scenario's changes for one run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trial {
    /// Keys and their values, as typed after `--set`.
    pub settings: Vec<(String, String)>,
    /// The seed.
    pub seed: u64,
}

/// How one run went.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TrialResult {
    /// Why it gave no metrics.
    pub error: Option<String>,
    /// Whether that is an error in the input.
    pub bad_input: bool,
    /// The numbers of its summary, by dotted name.
    #[serde(rename = "figures")]
    pub metrics: BTreeMap<String, f64>,
    /// What its agents' metrics mean.
    #[serde(default)]
    #[serde(rename = "metrics")]
    pub definitions: Metrics,
    /// Its warnings.
    #[serde(default)]
    pub warnings: Vec<String>,
    /// The files that it read, and the folders from which its agents may have read others.
    pub inputs: Vec<PathBuf>,
    /// What else it rests on, whose changes cannot be seen, such as another program.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unchecked: Option<String>,
}

impl std::fmt::Display for Trial {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.settings.iter().try_for_each(|(key, value)| write!(f, "{key}={value}, "))?;
        write!(f, "seed {}", self.seed)
    }
}

impl Trial {
    /// The scenario of this run.
    pub fn scenario(&self, base: &Scenario) -> Result<Scenario, InputError> {
        let mut scenario = base.clone();
        self.settings.iter().try_for_each(|(key, value)| scenario.set_from_text(key, value))?;
        scenario.set_from_text("seed", &self.seed.to_string())?;
        scenario.set_from_text("record", RECORD_NOTHING)?;
        Ok(scenario)
    }

    /// Builds it. Varying a key that the engine ignores would give a flat, and wrong, answer.
    pub(super) fn build(
        &self,
        base: &Scenario,
        build: impl FnOnce(&Scenario) -> Result<Study, InputError>,
    ) -> Result<Study, InputError> {
        let study = build(&self.scenario(base)?)?.alone("an experiment")?;
        let keys = self.settings.iter().filter_map(|(key, _)| key.strip_prefix("network."));
        let mut fields = keys.filter_map(|key| key.split('.').next());
        if !fields.clone().any(|field| field == "engine")
            && let Some(field) = fields.find(|field| !study.network().engine.reads(field))
        {
            let why = format!(
                "`network.{field}` has no effect on this engine; set another `network.engine`"
            );
            return Err(InputError::plain(why));
        }
        Ok(study)
    }

    /// Builds and runs it; `None` if `stop` is raised meanwhile.
    pub fn run(
        &self,
        base: &Scenario,
        build: impl FnOnce(&Scenario) -> Result<Study, InputError>,
        stop: &AtomicBool,
    ) -> Option<TrialResult> {
        let scrub = |message: &str| Roots::new(&base.project()).scrub(message);
        let failed = |error: String, bad_input| TrialResult {
            error: Some(scrub(&error)),
            bad_input,
            ..Default::default()
        };
        let study = match self.build(base, build) {
            Ok(study) => study,
            Err(error) => return Some(failed(error.to_string(), true)),
        };
        let (inputs, monitor) = (study.inputs().to_vec(), study.monitor().clone());
        if let Some(edited) = base.edited_since_shared(&inputs) {
            let why = format!("{} was edited while the experiment ran", edited.display());
            return Some(failed(why, false));
        }
        // Python's files are watched as they are read.
        let watched = ["agents.python", crate::ScenarioSpec::FALSIFIER_KEY];
        let outside = study.spec().outside_code().find(|key| !watched.contains(key));
        let unchecked = outside.map(|key| format!("the code behind `{key}`"));
        let outcome = study.start(Box::new(Discard)).map(|mut run| {
            run.run_to_end(|_| {
                if stop.load(Relaxed) {
                    monitor.interrupt()
                }
            });
            run.finish()
        });
        (!monitor.is_interrupted()).then(|| {
            match outcome.and_then(|o| o.error.map_or(Ok(o.summary), Err)) {
                Ok(summary) => {
                    let metrics = metrics_of(&summary);
                    let Summary { metrics: definitions, warnings, .. } = summary;
                    let warnings = warnings.iter().map(|warning| scrub(warning)).collect();
                    TrialResult {
                        metrics,
                        definitions,
                        warnings,
                        inputs,
                        unchecked,
                        ..Default::default()
                    }
                }
                Err(error) => failed(error.to_string(), false),
            }
        })
    }
}

/// Every number in a summary, with a `delivery_ratio` for all messages and for each flow.
fn metrics_of(summary: &Summary) -> BTreeMap<String, f64> {
    fn gather(name: String, value: &Value, metrics: &mut BTreeMap<String, f64>) {
        if let Some(fields) = value.as_object() {
            fields
                .iter()
                .for_each(|(field, value)| gather(format!("{name}.{field}"), value, metrics));
        } else {
            metrics.extend(
                value.as_f64().or(value.as_bool().map(f64::from)).map(|number| (name, number)),
            );
        }
    }
    let (mut metrics, all) = (BTreeMap::new(), serde_json::json!(summary));
    for part in ["simulated_s", "messages", "without_floods", "flows", "grid", "agents"] {
        gather(part.into(), &all[part], &mut metrics);
    }
    let flows = summary.flows.iter().map(|(name, flow)| (format!("flows.{name}"), flow));
    let real = summary.without_floods.iter().map(|real| ("without_floods".into(), real));
    for (name, flow) in flows.chain(real).chain([("messages".into(), &summary.messages)]) {
        let ratio = (flow.sent > 0).then(|| flow.delivered as f64 / flow.sent as f64);
        if let Some(ratio) = ratio {
            metrics.insert(format!("{name}.delivery_ratio"), ratio);
        }
    }
    metrics
}

/// Runs trials: on threads, or on other machines.
pub trait Runner {
    /// Tells `done` the index and result of each trial, in any order. If it is interrupted, it
    /// returns without the rest.
    fn run(
        &self,
        base: &Scenario,
        trials: &[Trial],
        done: &mut dyn FnMut(usize, TrialResult),
    ) -> Result<(), ExperimentError>;

    /// Builds a scenario here, to check it or to look at its network.
    fn build(&self, scenario: &Scenario) -> Result<Study, InputError> {
        scenario.build()
    }

    /// Tells the user something before the runs begin.
    fn tell(&self, _note: &str) {}
}

/// Runs trials on this machine's cores, and reads each feeder once.
pub struct Threads<Build = fn(&Scenario) -> Result<Study, InputError>> {
    /// How many runs go on at once.
    pub count: NonZero<usize>,
    /// Builds each run; replace it to add agents of your own.
    pub build: Build,
    /// Raise this to interrupt.
    pub stop: Arc<AtomicBool>,
}

impl Default for Threads {
    /// A thread for each core.
    fn default() -> Threads {
        let count = std::thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN);
        Threads { count, build: Scenario::build, stop: Arc::default() }
    }
}

impl<Build: Fn(&Scenario) -> Result<Study, InputError> + Sync> Runner for Threads<Build> {
    fn run(
        &self,
        base: &Scenario,
        trials: &[Trial],
        done: &mut dyn FnMut(usize, TrialResult),
    ) -> Result<(), ExperimentError> {
        let (next, (results, finished)) = (&AtomicUsize::new(0), mpsc::channel());
        let python = crate::python::interpreter_for(base);
        let run = &|trial: &Trial| match python {
            Some(python) => (python.run_trial)(base, trial, &self.stop),
            None => trial.run(base, &self.build, &self.stop),
        };
        std::thread::scope(|scope| {
            for results in vec![results; self.count.get().min(trials.len())] {
                std::thread::Builder::new()
                    .spawn_scoped(scope, move || {
                        gridloom_core::threads::confine_runs_to_this_thread();
                        let indices = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
                        let mut runs = indices
                            .take_while(|_| !self.stop.load(Relaxed))
                            .map_while(|index| Some((index, run(trials.get(index)?)?)));
                        runs.all(|run| results.send(run).is_ok())
                    })
                    .map_err(|error| {
                        ExperimentError::Failed(format!("cannot start a thread: {error}"))
                    })?;
            }
            finished.iter().for_each(|(index, result)| done(index, result));
            Ok(())
        })
    }

    fn build(&self, scenario: &Scenario) -> Result<Study, InputError> {
        (self.build)(scenario)
    }
}
