//! `gridloom sweep`, `gridloom limit` and `gridloom rank`.

use std::num::NonZero;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;

use crate::columns::aligned;
use crate::experiments::{
    Condition, Coverage, Design, Estimate, ExperimentError, Limit, LimitSearch, Mean, RankBy,
    Runner, Sweep, SweepFolder, Threads, Trial, TrialResult,
};
use crate::report::Page;
use crate::{InputError, Scenario, Status, Time};
use clap::Args;
use gridloom_results::summary::to_json;
use indicatif::ProgressBar;
use serde::Serialize;

use super::report::{PageFile, save};
use super::summary::rounded;
use super::{Failure, ScenarioArgs, key_and_value, print, tell};

/// The terminal shows only so much of a sweep; `means.csv` has all of it.
const SHOWN_METRICS: usize = 3;
pub const SHOWN_ROWS: usize = 50;

/// What every experiment takes.
#[derive(Args)]
struct Common {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// How many seeds to run, counting up from the scenario's
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    seeds: u64,
    /// How many runs go on at once [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<usize>>,
}

/// Threads, with a progress bar.
struct ProgressThreads(Threads);

impl Runner for ProgressThreads {
    fn run(
        &self,
        base: &Scenario,
        trials: &[Trial],
        done: &mut dyn FnMut(usize, TrialResult),
    ) -> Result<(), ExperimentError> {
        let bar = ProgressBar::new(trials.len() as u64);
        let ran = self.0.run(base, trials, &mut |index, result| {
            done(index, result);
            bar.inc(1);
        });
        bar.finish_and_clear();
        ran
    }

    fn tell(&self, note: &str) {
        tell(&format!("note: {note}"));
    }
}

impl Common {
    fn open(&self) -> Result<(Scenario, Vec<u64>, ProgressThreads), Failure> {
        let (scenario, mut threads) = (self.scenario.load()?, Threads::default());
        threads.count = self.threads.unwrap_or(threads.count);
        let stop = threads.stop.clone();
        let interrupt = move || {
            if stop.swap(true, Relaxed) {
                std::process::exit(1)
            }
        };
        super::signals::on_interrupt(interrupt)?;
        let seeds = scenario.seeds(self.seeds);
        Ok((scenario, seeds, ProgressThreads(threads)))
    }

    /// Where the results of this `kind` of experiment go by default.
    fn default_out(&self, kind: &str) -> String {
        let name = self.scenario.scenario.file_stem().unwrap_or_default().to_string_lossy();
        format!("results/{name}-{kind}")
    }
}

/// How `limit` and `rank` give their answers.
#[derive(Args)]
struct Output {
    /// Print JSON, and write a page only if --out is given
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    page: PageFile,
}

impl Output {
    /// Tells before the runs whether the page's file is free.
    fn check(&self, default: &str) -> Result<(), Failure> {
        let is_html = |out: &PathBuf| out.extension().is_some_and(|it| it == "html");
        if !self.page.out.as_ref().is_none_or(is_html) {
            return Err(InputError::plain("--out names a page, so it must end in .html").into());
        }
        self.page.choose(default, &[]).map(drop)
    }

    /// The answer comes first, so that it is not lost if the page cannot be written.
    fn give(
        &self,
        answer: &impl Serialize,
        text: String,
        default: &str,
        page: Page,
    ) -> Result<(), Failure> {
        print(if self.json { to_json(answer) } else { text.into_bytes() })?;
        if self.json && self.page.out.is_none() {
            return Ok(());
        }
        let path = self.page.choose(default, &[])?;
        // If the folder cannot be made, saving says why.
        let _ = path.parent().map(std::fs::create_dir_all);
        save(&page, &path, self.page.force)?;
        if self.json { Ok(()) } else { print(format!("\nIt is drawn in {}\n", path.display())) }
    }
}

fn warn(warnings: impl IntoIterator<Item: std::fmt::Display>) {
    warnings.into_iter().take(SHOWN_ROWS).for_each(|warning| tell(&format!("warning: {warning}")));
}

impl From<ExperimentError> for Failure {
    fn from(error: ExperimentError) -> Failure {
        match error {
            ExperimentError::Input(error) => Failure::BadInput(error),
            ExperimentError::Failed(message) => Failure::Failed(message),
        }
    }
}

/// A mean over only some of the runs is never shown without how many gave it.
fn mean(whole: Option<Estimate>, partial: Option<Estimate>, coverage: Coverage) -> String {
    let shown = |Estimate { mean, interval, .. }| match interval {
        Some([_, high]) if high > mean => format!("{} ± {}", rounded(mean), rounded(high - mean)),
        _ => rounded(mean),
    };
    match (whole, partial) {
        (Some(whole), _) => shown(whole),
        (_, Some(partial)) if partial.runs == coverage.given => {
            format!("{} in {coverage}", shown(partial))
        }
        (_, Some(partial)) => format!("{} in {} pairs of runs", shown(partial), partial.runs),
        _ if coverage.is_whole() => "-".into(),
        _ if coverage.never == coverage.runs() => format!("never in {} runs", coverage.never),
        _ => format!("given by {coverage}"),
    }
}

#[derive(Args)]
pub struct SweepCommand {
    #[command(flatten)]
    common: Common,
    /// A key and its values: a list such as 1ms,5ms,20ms, or FIRST:STEP:LAST
    #[arg(long, value_name = "KEY=VALUES", value_parser = key_and_value)]
    vary: Vec<(String, String)>,
    /// Take the keys' first values together, then their second, instead of every combination
    #[arg(long)]
    list: bool,
    /// A figure to print and to lead the page with, or a pattern [default: those that change most]
    #[arg(long = "figure", id = "figure", value_name = "NAME")]
    metric: Vec<String>,
    /// The folder for the results; an unfinished sweep there is resumed [default: results/NAME-sweep]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace a finished sweep in that folder, or an unfinished one of other runs
    #[arg(long)]
    force: bool,
    /// Reuse earlier runs even if they rest on what cannot be checked, such as another program
    #[arg(long)]
    resume: bool,
}

impl SweepCommand {
    pub fn run(self) -> Result<(), Failure> {
        let (scenario, seeds, runner) = self.common.open()?;
        let axes =
            self.vary.iter().map(|(key, values)| Design::values(values).map(|v| (key.clone(), v)));
        let axes = axes.collect::<Result<_, _>>().map_err(InputError::plain)?;
        let design = if self.list { Design::list(axes, seeds) } else { Design::grid(axes, seeds) }?;
        let design = design.leading_with(self.metric);
        let out = self.out.unwrap_or_else(|| self.common.default_out("sweep").into());
        let sweep = SweepFolder { path: &out, force: self.force, resume: self.resume, code: "" }
            .run(&scenario, design, &runner)?;
        let (runs, reused) = (sweep.design().runs(), sweep.reused());
        print(format!(
            "{}{runs} runs, {reused} of them reused: {}\n",
            means_table(&sweep),
            out.display()
        ))?;
        warn(sweep.warnings());
        for (trial, error) in sweep.failures().take(SHOWN_ROWS) {
            tell(&format!("failed: {trial}: {}", error.lines().next().unwrap_or_default()));
        }
        match sweep.status() {
            Status::Complete => Ok(()),
            Status::Failed => {
                Err(Failure::Failed(format!("{} of the runs failed", sweep.failures().count())))
            }
            Status::Interrupted => {
                Err(Failure::Failed("interrupted; the same command resumes the sweep".into()))
            }
        }
    }
}

/// The means of the metrics that were asked for, or else of those that change most.
pub fn means_table(sweep: &Sweep) -> String {
    let metrics = shown_metrics(sweep);
    let rows =
        sweep.design().points().iter().enumerate().take(SHOWN_ROWS).map(|(point, values)| {
            let means = metrics.iter().map(|metric| {
                let Mean { value, partial_value, coverage, .. } = sweep.mean(point, metric);
                mean(value, partial_value, coverage)
            });
            values.iter().cloned().chain(means).collect()
        });
    aligned(
        &[[sweep.design().keys(), &metrics].concat()].into_iter().chain(rows).collect::<Vec<_>>(),
    )
}

/// Those that were asked for, or else those that change most.
pub fn shown_metrics(sweep: &Sweep) -> Vec<String> {
    let mut metrics = sweep.asked_metrics();
    if metrics.is_empty() {
        metrics.extend(sweep.metrics_that_vary().into_iter().take(SHOWN_METRICS).map(String::from));
    }
    metrics
}

#[derive(Args)]
pub struct LimitCommand {
    #[command(flatten)]
    common: Common,
    /// The key to push, such as network.ideal.delay
    #[arg(long)]
    key: String,
    /// The harmless end of its range
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    from: String,
    /// The harmful end, which may be the smaller
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    to: String,
    /// What must still hold, such as "grid.v_min_pu >= 0.95 and messages.lost < 10"
    #[arg(long, value_name = "CONDITION")]
    holds: Condition,
    /// In at least this share of the seeds
    #[arg(long, default_value_t = 0.9)]
    share: f64,
    /// In how many even steps the range is scanned first
    #[arg(long, value_name = "N", default_value_t = 8)]
    steps: usize,
    /// The widest bracket [default: a thousandth of the range]
    #[arg(long, value_name = "VALUE")]
    precision: Option<String>,
    #[command(flatten)]
    output: Output,
}

impl LimitCommand {
    pub fn run(self) -> Result<(), Failure> {
        let (scenario, seeds, runner) = self.common.open()?;
        let default = self.common.default_out("limit");
        self.output.check(&default)?;
        let LimitCommand { key, from, to, holds: condition, share, steps, precision, .. } = self;
        let search = LimitSearch { key, from, to, condition, share, seeds, steps, precision };
        let limit = search.run(&scenario, &runner)?;
        warn(&limit.warnings);
        let headings = [&search.key, "holds in", "failed runs", "runs without a figure"];
        let mut rows = vec![headings.map(String::from).to_vec()];
        rows.extend(limit.probes.iter().map(|probe| {
            vec![
                probe.value.clone(),
                format!("{} %", rounded(100.0 * probe.share)),
                probe.failed_runs.to_string(),
                probe.runs_without_metric.to_string(),
            ]
        }));
        let text = format!("{}\n{}\n", aligned(&rows), verdict(&search.key, &limit));
        self.output.give(&limit, text, &default, search.page(&scenario, &limit))
    }
}

fn verdict(key: &str, limit: &Limit) -> String {
    let bracket = match (&limit.holds_at, &limit.fails_at) {
        (Some(good), Some(bad)) => {
            format!("The condition holds as far as {key} = {good}, and fails at {bad}.")
        }
        (Some(good), None) => {
            format!("The condition holds at every value tried, as far as {key} = {good}.")
        }
        (None, _) => "The condition fails already at the harmless end.".into(),
    };
    let caveat = "\nThe response is not monotonic: the condition holds again further on, and may also \
                 fail between the values tried. Try more --steps or --seeds.";
    bracket + if limit.monotonic { "" } else { caveat }
}

#[derive(Args)]
pub struct RankCommand {
    #[command(flatten)]
    common: Common,
    /// The figure of the summary to rank by, such as grid.not_served_kwh
    #[arg(long = "figure", id = "figure", value_name = "NAME")]
    metric: String,
    /// Which way is harm [default: as the figure is defined; needed for one that does not say]
    #[arg(long, value_parser = ["higher", "lower"])]
    worse: Option<String>,
    /// Fail only the nodes, or only the links
    #[arg(long, value_parser = ["nodes", "links"])]
    only: Option<String>,
    /// Fail only these nodes and their links: a group, a name or a pattern; may be repeated
    #[arg(long, value_name = "NODES")]
    group: Vec<String>,
    /// When each failure begins
    #[arg(long, value_name = "TIME", default_value = "0s")]
    at: Time,
    /// When it is repaired [default: never]
    #[arg(long, value_name = "TIME")]
    until: Option<Time>,
    #[command(flatten)]
    output: Output,
}

impl RankCommand {
    pub fn run(self) -> Result<(), Failure> {
        let (scenario, seeds, runner) = self.common.open()?;
        let default = self.common.default_out("rank");
        self.output.check(&default)?;
        let RankCommand { metric, at, until, .. } = self;
        let lower_is_worse = self.worse.map(|worse| worse == "lower");
        let [nodes, links] =
            ["nodes", "links"].map(|kind| self.only.as_ref().is_none_or(|only| only == kind));
        let group = (!self.group.is_empty()).then_some(gridloom_core::input::Selection(self.group));
        let question = RankBy { metric, lower_is_worse, nodes, links, group, at, until, seeds };
        let ranking = question.run(&scenario, &runner)?;
        warn(&ranking.warnings);
        let mut rows =
            vec![["failed", "kind", "change", "runs without it"].map(String::from).to_vec()];
        rows.extend(ranking.parts.iter().map(|harm| {
            vec![
                harm.name.clone(),
                harm.kind.into(),
                mean(harm.change, harm.partial_change, harm.coverage),
                harm.runs_without_metric.to_string(),
            ]
        }));
        let undisturbed = mean(ranking.undisturbed, ranking.partial_undisturbed, ranking.coverage);
        let metric = &question.metric;
        let worse = if ranking.lower_is_worse { "lower" } else { "higher" };
        let text = format!(
            "{metric} is {undisturbed} with nothing failed; {worse} is taken as worse.\n\n{}",
            aligned(&rows)
        );
        self.output.give(&ranking, text, &default, question.page(&scenario, &ranking))
    }
}
