//! A sweep's folder: its two tables, its summary and its report.

use std::io;
use std::path::Path;

use gridloom_results::summary::{FORMAT, to_json};
use gridloom_results::table::{Cell, Format, Kind};
use gridloom_results::{Folder, Status, Store};
use serde_json::{Value, json};

use super::journal::Journal;
use super::point_columns::PointColumns;
use super::subject::measuring_of;
use super::{Coverage, Design, Estimate, ExperimentError, Runner, Sweep};
use crate::Scenario;

const MOST_FAILURES: usize = 100;

/// Where a sweep's results go.
#[derive(Debug, Clone, Copy)]
pub struct SweepFolder<'a> {
    /// The folder. An unfinished sweep in it is resumed.
    pub path: &'a Path,
    /// Whether to replace a finished sweep, or an unfinished one of other runs.
    pub force: bool,
    /// Whether to reuse earlier runs even if they rest on something that cannot be checked, such as
    /// another program.
    pub resume: bool,
    /// Stands for whatever decides a run besides the scenario and its files, such as the source of
    /// agents added in code. Earlier runs are reused only if it is the same.
    pub code: &'a str,
}

impl SweepFolder<'_> {
    /// Makes the runs that the folder lacks, and stores what there is however they end.
    pub fn run(
        self,
        scenario: &Scenario,
        design: Design,
        runner: &dyn Runner,
    ) -> Result<Sweep, ExperimentError> {
        let scenario = scenario.sharing_feeders();
        let mut study = Sweep::check(&scenario, &design, runner)?;
        let journal = Journal::read(self.path, &scenario, &mut study, self.code);
        let (mut journal, inputs) =
            (journal.map_err(ExperimentError::input)?, study.inputs().to_vec());
        let measuring = measuring_of(&study);
        drop(study);
        let (earlier, is_another) = (journal.runs(), journal.has_runs_outside(&design));
        if is_another && !self.force {
            return Err(ExperimentError::input(format!(
                "{} holds {earlier} finished runs of another sweep; choose another folder, or \
                 replace them with --force",
                self.path.display()
            )));
        }
        let folder = Folder::create_for_sweep(self.path, self.force || journal.exists(), &inputs);
        let mut folder = folder.map_err(ExperimentError::input)?;
        if earlier == 0 || is_another {
            journal.start_afresh();
        } else if let Err(why) = journal.check(&inputs, self.resume) {
            runner.tell(&format!("the {earlier} earlier runs are made again, since {why}"));
            journal.start_afresh();
        }
        let begun = json!({ "format": FORMAT, "kind": "sweep", "status": Status::Interrupted, "files": ["summary.json"] });
        folder.file("summary.json", &to_json(&begun))?;
        journal.begin(&inputs)?;
        let sweep = Sweep::run_noting(&scenario, design, runner, Some(&mut journal))?;
        let sweep = sweep.into_stored(&scenario, measuring);
        sweep.store(&mut folder)?;
        if sweep.status() == Status::Complete {
            journal.remove()?;
        }
        Ok(sweep)
    }
}

impl Sweep {
    /// Stores the tables `runs` and `means`, `report.html` and `summary.json`.
    pub fn store(&self, store: &mut dyn Store) -> io::Result<()> {
        let points = PointColumns::of(self.design());
        self.store_runs(store, &points)?;
        self.store_means(store, &points)?;
        let mut summary = self.summary();
        store.file_in_parts("report.html", &self.page().parts())?;
        summary["measuring"] = json!(self.own_measuring());
        summary["files"] = store.files().into();
        store.file("summary.json", &to_json(&summary))
    }

    fn store_runs(&self, store: &mut dyn Store, points: &PointColumns<'_>) -> io::Result<()> {
        let own = [("seed", Kind::Count), ("status", Kind::Text), ("error", Kind::Text)];
        let metrics = self.metrics().map(|metric| (metric, Kind::Number));
        let columns: Vec<_> = points.columns().chain(own).chain(metrics).collect();
        let mut table = store.table("runs", &columns, Format::Csv)?;
        for point in 0..self.design().points().len() {
            for (run, &seed) in self.runs_at(point).zip(self.design().seeds()) {
                let (status, error) = self.outcome(run);
                let (status, mut row) = (json!(status), points.cells(point));
                let error =
                    error.and_then(|error| error.lines().next()).map_or(Cell::Empty, Cell::Text);
                row.extend([
                    Cell::Count(seed),
                    Cell::Text(status.as_str().unwrap_or_default()),
                    error,
                ]);
                row.extend(self.metrics().map(|metric| number(self.value(run, metric))));
                table.row(&row)?;
            }
        }
        table.finish()
    }

    fn store_means(&self, store: &mut dyn Store, points: &PointColumns<'_>) -> io::Result<()> {
        let counts = |names: &'static [&str]| names.iter().map(|&name| (name, Kind::Count));
        let numbers = |names: &'static [&str]| names.iter().map(|&name| (name, Kind::Number));
        let columns: Vec<_> = (points.columns().chain([("figure", Kind::Text)]))
            .chain(counts(&["runs", "failed_runs"]))
            .chain(numbers(&["mean", "low", "high"]))
            .chain(numbers(&["difference", "difference_low", "difference_high"]))
            .chain(counts(&["never_runs", "missing_runs", "not_run"]))
            .chain(numbers(&["partial_mean", "partial_low", "partial_high"]))
            .collect();
        let mut table = store.table("means", &columns, Format::Csv)?;
        let count = |count: usize| Cell::Count(count as u64);
        for point in 0..self.design().points().len() {
            for metric in self.metrics() {
                let mean = self.mean(point, metric);
                let Coverage { given, never, missing, failed, not_run } = mean.coverage;
                let mut row = points.cells(point);
                row.extend([Cell::Text(metric), count(given), count(failed)]);
                row.extend([mean.value, mean.difference].into_iter().flat_map(estimate_cells));
                row.extend([never, missing, not_run].map(count));
                row.extend(estimate_cells(mean.partial_value));
                table.row(&row)?;
            }
        }
        table.finish()
    }

    pub(super) fn summary(&self) -> Value {
        let failures = self.failures().take(MOST_FAILURES).map(
            |(trial, error)| json!({ "run": trial.to_string(), "error": error.lines().next() }),
        );
        json!({
            "format": FORMAT,
            "kind": "sweep",
            "status": self.status(),
            "scenario": self.subject.scenario,
            "set": self.subject.set,
            "figures": self.asked_metrics(),
            "keys": self.design().keys(),
            "points": self.design().points().len(),
            "seeds": self.design().seeds().len(),
            "failed_runs": self.failures().count(),
            "failures": failures.collect::<Vec<_>>(),
            "warnings": self.warnings().collect::<Vec<_>>(),
            "metrics": self.definitions(),
        })
    }
}

fn number<'a>(value: Option<f64>) -> Cell<'a> {
    value.map_or(Cell::Empty, Cell::Number)
}

fn estimate_cells<'a>(estimate: Option<Estimate>) -> [Cell<'a>; 3] {
    let end = |end: usize| estimate.and_then(|estimate| Some(estimate.interval?[end]));
    [estimate.map(|estimate| estimate.mean), end(0), end(1)].map(number)
}
