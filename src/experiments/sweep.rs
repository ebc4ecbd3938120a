//! Every point of a design, with every seed.

use std::collections::{BTreeMap, BTreeSet};

use gridloom_core::input::unknown;
use gridloom_core::metric::{Absent, MetricDef, Metrics};
use gridloom_results::Measuring;

use super::journal::Journal;
use super::subject::{Subject, measuring_of};
use super::{Coverage, Design, Estimate, ExperimentError, Runner, Trial, TrialResult};
use crate::{Scenario, Status};

/// A sweep keeps no more different warnings than these.
const MOST_WARNINGS: usize = 100;

/// The metrics of a design's runs.
#[derive(Debug, Clone)]
pub struct Sweep {
    pub(super) design: Design,
    /// Each metric's place in a run's row.
    pub(super) columns: BTreeMap<String, usize>,
    /// By run: its metrics, NaN where it has none, or its error. `None` if it was not made.
    pub(super) runs: Vec<Option<Result<Vec<f64>, String>>>,
    /// The first error of the input among the runs.
    bad_input: Option<(usize, String)>,
    reused: usize,
    pub(super) definitions: Metrics,
    /// Each warning's first run and how many runs gave it, for those that sort first.
    warnings: BTreeMap<String, (usize, usize)>,
    /// Warnings that are whole already, as those of a stored sweep are.
    pub(super) notes: Vec<String>,
    pub(super) subject: Subject,
    /// If it holds several sweeps side by side: for each point, the same one in the first.
    pub(super) references: Option<Vec<Option<usize>>>,
    /// How its scenario measures, or each of the compared sweeps'. Earlier releases did not store it.
    pub(super) measuring: Vec<Option<Measuring>>,
}

/// One metric at one point, over the seeds.
///
/// The runs that lack a metric are seldom like the others: the time to restore is missing just
/// where restoring went worst. So a mean over only some of the seeds is kept apart.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Mean {
    /// How many runs gave the metric.
    pub coverage: Coverage,
    /// Its mean, if every run gave it.
    pub value: Option<Estimate>,
    /// Otherwise its mean over the runs that did.
    pub partial_value: Option<Estimate>,
    /// Its difference from the first point's, seed by seed, if every run of both gave it.
    pub difference: Option<Estimate>,
    /// Otherwise that difference over the seeds in which both did.
    pub partial_difference: Option<Estimate>,
}

impl Sweep {
    /// Tells, before anything is written, why no point of the design can be built. Gives the
    /// first good one.
    pub(super) fn check(
        scenario: &Scenario,
        design: &Design,
        runner: &dyn Runner,
    ) -> Result<crate::Study, ExperimentError> {
        let build =
            |point| design.trial(point * design.seeds.len()).build(scenario, |it| runner.build(it));
        let first = build(0);
        let good = first.or_else(|diagnostic| {
            (1..design.points.len()).find_map(|point| build(point).ok()).ok_or(diagnostic)
        });
        Ok(good?)
    }

    /// Makes every run. One that fails leaves the others alone.
    pub fn run(
        scenario: &Scenario,
        design: Design,
        runner: &dyn Runner,
    ) -> Result<Sweep, ExperimentError> {
        let scenario = scenario.sharing_feeders();
        let measuring = measuring_of(&Sweep::check(&scenario, &design, runner)?);
        Ok(Sweep::run_noting(&scenario, design, runner, None)?.into_stored(&scenario, measuring))
    }

    pub(super) fn without_runs(design: Design) -> Sweep {
        Sweep {
            runs: vec![None; design.runs()],
            design,
            columns: BTreeMap::new(),
            bad_input: None,
            reused: 0,
            definitions: Metrics::default(),
            warnings: BTreeMap::new(),
            notes: Vec::new(),
            subject: Subject::default(),
            references: None,
            measuring: Vec::new(),
        }
    }

    /// Names its scenario, and writes the paths among its points' values as results hold them.
    pub(super) fn into_stored(
        mut self,
        scenario: &Scenario,
        measuring: Option<Measuring>,
    ) -> Sweep {
        (self.subject, self.measuring) = (Subject::of(scenario), vec![measuring]);
        let unknown = self.design.asked.chunks(1).filter_map(|asked| self.select(asked).err());
        self.notes = unknown.collect();
        let mut roots = crate::paths::Roots::new(&scenario.project());
        self.design.points.iter_mut().flatten().for_each(|value| *value = roots.portable(value));
        self
    }

    /// Makes the runs that the journal lacks, and notes them there.
    pub(super) fn run_noting(
        scenario: &Scenario,
        design: Design,
        runner: &dyn Runner,
        mut journal: Option<&mut Journal>,
    ) -> Result<Sweep, ExperimentError> {
        let mut sweep = Sweep::without_runs(design);
        let (mut places, mut trials) = (Vec::new(), Vec::new());
        for run in 0..sweep.runs.len() {
            let trial = sweep.design.trial(run);
            match journal.as_mut().and_then(|journal| journal.recall(&trial)) {
                Some(result) => sweep.file(run, result),
                None => {
                    places.push(run);
                    trials.push(trial);
                }
            }
        }
        sweep.reused = sweep.runs.len() - trials.len();
        let mut noted = Ok(());
        runner.run(scenario, &trials, &mut |index, result| {
            if let (Some(journal), Ok(())) = (&mut journal, &noted) {
                noted = journal.note(&trials[index], &result);
            }
            sweep.file(places[index], result);
        })?;
        sweep.add_metrics_that_never_came();
        Ok(noted.map(|()| sweep)?)
    }

    /// Like [`run`](Self::run), for an experiment that needs every run and no invalid input.
    pub(super) fn run_whole(
        scenario: &Scenario,
        design: Design,
        runner: &dyn Runner,
    ) -> Result<Sweep, ExperimentError> {
        let sweep = Sweep::run_noting(scenario, design, runner, None)?;
        if let Some((run, diagnostic)) = &sweep.bad_input {
            let trial = sweep.design.trial(*run);
            let built = trial.build(scenario, |it| runner.build(it));
            return Err(built.err().map_or_else(|| ExperimentError::input(diagnostic), Into::into));
        }
        match sweep.status() {
            Status::Interrupted => Err(ExperimentError::Failed("the runs were interrupted".into())),
            _ => Ok(sweep),
        }
    }

    fn file(&mut self, run: usize, result: TrialResult) {
        if result.bad_input && self.bad_input.as_ref().is_none_or(|(first, _)| run < *first) {
            self.bad_input = result.error.clone().map(|diagnostic| (run, diagnostic));
        }
        self.definitions.merge(result.definitions);
        for warning in result.warnings {
            let (first, count) = self.warnings.entry(warning).or_insert((run, 0));
            *first = run.min(*first);
            *count += 1;
            // Dropping the last keeps the same ones, in whatever order the runs end.
            if self.warnings.len() > MOST_WARNINGS {
                self.warnings.pop_last();
            }
        }
        let mut row = Vec::new();
        for (name, value) in result.metrics {
            let next = self.columns.len();
            let column = *self.columns.entry(name).or_insert(next);
            row.resize(row.len().max(column + 1), f64::NAN);
            row[column] = value;
        }
        self.runs[run] = Some(result.error.map_or(Ok(row), Err));
    }

    /// "Never" in every run is an answer too.
    fn add_metrics_that_never_came(&mut self) {
        for (key, _) in self.definitions.iter().filter(|(_, def)| def.absent == Absent::Never) {
            let entries = format!("{key}.");
            let after = self.columns.range(entries.clone()..).next();
            if after.is_none_or(|(name, _)| !name.starts_with(&entries)) {
                let next = self.columns.len();
                self.columns.entry(key.to_owned()).or_insert(next);
            }
        }
    }

    /// What the agents' metrics mean.
    pub fn definitions(&self) -> &Metrics {
        &self.definitions
    }

    /// What a metric means. One with no definition has its name as its label.
    pub fn definition(&self, metric: &str) -> MetricDef {
        self.definitions.get(metric).unwrap_or_else(|| MetricDef::new(metric.to_owned(), ""))
    }

    /// The runs' warnings, each with the first run that gave it and how many did, and the
    /// metrics that were asked for in vain.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.warnings_of("runs")
    }

    /// The same, with another word for the runs.
    pub(super) fn warnings_of(&self, these: &'static str) -> impl Iterator<Item = String> {
        self.notes.iter().cloned().chain(self.warnings.iter().map(
            move |(warning, &(first, count))| {
                let (first, runs) = (self.design.trial(first), self.runs.len());
                format!("{warning} (in {count} of {runs} {these}; the first: {first})")
            },
        ))
    }

    /// Like [`warnings`](Self::warnings), without the runs that gave them.
    pub(super) fn distinct_warnings(&self) -> Vec<String> {
        self.warnings.keys().cloned().collect()
    }

    /// The points and seeds.
    pub fn design(&self) -> &Design {
        &self.design
    }

    /// Interrupted if a run is missing, or else failed if one failed.
    pub fn status(&self) -> Status {
        match (self.runs.contains(&None), self.failures().next()) {
            (true, _) => Status::Interrupted,
            (false, Some(_)) => Status::Failed,
            (false, None) => Status::Complete,
        }
    }

    /// How one run ended, and why if it failed.
    pub fn outcome(&self, run: usize) -> (Status, Option<&str>) {
        match &self.runs[run] {
            None => (Status::Interrupted, None),
            Some(Ok(_)) => (Status::Complete, None),
            Some(Err(error)) => (Status::Failed, Some(error)),
        }
    }

    /// The runs that failed, and why.
    pub fn failures(&self) -> impl Iterator<Item = (Trial, &str)> {
        (0..self.runs.len())
            .filter_map(|run| self.outcome(run).1.map(|error| (self.design.trial(run), error)))
    }

    /// How many runs at a point failed.
    pub fn failures_at(&self, point: usize) -> usize {
        self.runs_at(point).filter(|&run| self.outcome(run).0 == Status::Failed).count()
    }

    /// How many runs came from the journal.
    pub fn reused(&self) -> usize {
        self.reused
    }

    /// The names of the metrics that any run gave or gave as "never", sorted.
    pub fn metrics(&self) -> impl Iterator<Item = &str> + Clone {
        self.columns.keys().map(String::as_str)
    }

    /// The metrics that names or patterns stand for.
    pub fn select(&self, selectors: &[String]) -> Result<Vec<String>, String> {
        let names: Vec<&str> = self.metrics().collect();
        let mut seen = BTreeSet::new();
        let mut chosen = Vec::new();
        for selector in selectors {
            let found: Vec<usize> =
                gridloom_core::names::matching("figure", selector, self.metrics())
                    .map_err(|_| unknown("figure", selector, self.metrics()))?;
            chosen
                .extend(found.into_iter().filter(|&i| seen.insert(i)).map(|i| names[i].to_owned()));
        }
        Ok(chosen)
    }

    /// The metrics that its design leads with, as far as the runs gave them.
    pub fn asked_metrics(&self) -> Vec<String> {
        let mut seen = BTreeSet::new();
        let found = self.design.asked.chunks(1).flat_map(|asked| self.select(asked)).flatten();
        found.filter(|metric| seen.insert(metric.clone())).collect()
    }

    /// Leads with the metrics that these names or patterns stand for, if there are any.
    pub fn lead_with(&mut self, selectors: &[String]) -> Result<(), String> {
        if !selectors.is_empty() {
            self.design.asked = self.select(selectors)?;
        }
        Ok(())
    }

    /// The point that this one is set against.
    pub(super) fn reference(&self, point: usize) -> Option<usize> {
        self.references.as_ref().map_or((point > 0).then_some(0), |all| all[point])
    }

    /// A metric of a run, with zero for a count that it does not list.
    pub fn value(&self, run: usize, metric: &str) -> Option<f64> {
        self.value_or_never(run, metric).filter(|value| value.is_finite())
    }

    /// Like [`value`](Self::value), but the time of something that never happened is infinite.
    pub fn value_or_never(&self, run: usize, metric: &str) -> Option<f64> {
        let row = self.runs[run].as_ref()?.as_ref().ok()?;
        let given = |metric: &str| {
            let value = self.columns.get(metric).and_then(|&column| row.get(column));
            value.copied().filter(|value| !value.is_nan())
        };
        // A run with no floods has nothing to leave out.
        if let Some(name) = metric.strip_prefix("without_floods.")
            && given("without_floods.sent").is_none()
        {
            return self.value_or_never(run, &format!("messages.{name}"));
        }
        given(metric).or_else(|| match self.definitions.get(metric)?.absent {
            Absent::Zero => Some(0.0),
            Absent::Never => Some(f64::INFINITY),
            Absent::NotApplicable => None,
        })
    }

    /// The indices of a point's runs, by seed.
    pub fn runs_at(&self, point: usize) -> std::ops::Range<usize> {
        point * self.design.seeds.len()..(point + 1) * self.design.seeds.len()
    }

    /// A metric at a point.
    pub fn mean(&self, point: usize, metric: &str) -> Mean {
        let mut coverage = Coverage::default();
        for run in self.runs_at(point) {
            *match (self.outcome(run).0, self.value_or_never(run, metric)) {
                (Status::Interrupted, _) => &mut coverage.not_run,
                (Status::Failed, _) => &mut coverage.failed,
                (_, None) => &mut coverage.missing,
                (_, Some(value)) if value.is_infinite() => &mut coverage.never,
                (_, Some(_)) => &mut coverage.given,
            } += 1;
        }
        let values = |point| self.runs_at(point).map(|run| self.value(run, metric));
        let differences =
            values(point).zip(values(0)).filter_map(|(own, first)| Some(own? - first?));
        let whole_or_partial = |estimate: Option<Estimate>| match estimate {
            Some(it) if it.runs == coverage.runs() => (estimate, None),
            _ => (None, estimate),
        };
        let (value, partial_value) = whole_or_partial(Estimate::of(values(point).flatten()));
        let (difference, partial_difference) = whole_or_partial(Estimate::of(differences));
        Mean { coverage, value, partial_value, difference, partial_difference }
    }
}
