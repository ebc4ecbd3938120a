//! `gridloom compare`.

use std::path::PathBuf;

use crate::columns::aligned;
use crate::experiments::Sweep;
use crate::metric_table::{MetricRow, MetricTable, Verdict};
use crate::{Comparison, InputError, StoredRun, report};
use clap::Args;
use serde_json::Value;

use super::experiments::{SHOWN_ROWS, means_table, shown_metrics};
use super::report::{PageFile, names_of, prepare_for_page, save};
use super::summary::rounded;
use super::{Failure, print, tell};

const VERDICTS: [(Verdict, &str); 2] = [(Verdict::Worse, "Worse"), (Verdict::Better, "Better")];

#[derive(Args)]
pub struct Compare {
    /// The folders of two or more runs, or of two or more sweeps; changes are from the first
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    /// A figure to print and to lead the page with, or a pattern; may be repeated
    #[arg(long = "figure", id = "figure", value_name = "NAME")]
    metrics: Vec<String>,
    #[command(flatten)]
    page: PageFile,
}

impl Compare {
    pub fn run(self) -> Result<(), Failure> {
        let (sweeps, others): (Vec<_>, Vec<_>) =
            self.folders.iter().partition(|it| Sweep::is_at(it));
        let runs: Result<Vec<_>, _> = others.iter().map(|folder| StoredRun::open(folder)).collect();
        let runs = runs.map_err(InputError::plain)?;
        let why = match (&sweeps[..], &others[..]) {
            ([], [_, _, ..]) => return self.compare_runs(runs),
            ([_, _, ..], []) => return self.compare_sweeps(),
            ([sweep], []) => format!(
                "{} holds a sweep, whose points are compared in {}; give a second sweep to overlay the two",
                sweep.display(),
                sweep.join("report.html").display()
            ),
            ([sweep, ..], [run, ..]) => format!(
                "{} holds a sweep and {} one run; compare runs with runs, and sweeps with sweeps",
                sweep.display(),
                run.display()
            ),
            ([], _) => "give the folders of two or more runs".into(),
        };
        Err(InputError::plain(why).into())
    }

    fn compare_runs(&self, mut runs: Vec<StoredRun>) -> Result<(), Failure> {
        let path = self.page.choose("comparison", &runs)?;
        runs.iter_mut().for_each(prepare_for_page);
        let names = names_of(&self.folders);
        let mut comparison = Comparison::new(names.iter().map(String::as_str).zip(&runs).collect());
        let asked = comparison.lead_with(&self.metrics).map_err(InputError::plain)?;
        warn(&comparison);
        let shown = if self.metrics.is_empty() { &comparison.metrics } else { &asked };
        print(table(&names, shown) + &verdicts(&names, shown))?;
        save(&report::of_comparison(report::COMPARISON, &comparison), &path, self.page.force)?;
        print(format!("\nThe runs are overlaid in {}\n", path.display()))
    }

    fn compare_sweeps(&self) -> Result<(), Failure> {
        let (path, names) = (self.page.choose("comparison", &[])?, names_of(&self.folders));
        let sweeps: Result<Vec<_>, _> = self.folders.iter().map(|it| Sweep::open(it)).collect();
        let named = Vec::from_iter(names.iter().map(String::as_str).zip(sweeps?));
        let mut all = Sweep::side_by_side(&named)?;
        all.lead_with(&self.metrics).map_err(InputError::plain)?;
        all.warnings().for_each(|warning| tell(&format!("warning: {warning}")));
        print(means_table(&all) + &sweep_verdicts(&all))?;
        save(&all.page(), &path, self.page.force)?;
        print(format!("\nThe sweeps are overlaid in {}\n", path.display()))
    }
}

/// Tells what keeps the runs from being comparable.
pub fn warn(comparison: &Comparison<'_>) {
    comparison.warnings.iter().for_each(|warning| tell(&format!("warning: {warning}")));
}

/// For each later run, the figures that are worse than in the first, and those that are better.
pub fn verdicts(names: &[String], metrics: &MetricTable) -> String {
    let mut lines = Vec::new();
    for (run, name) in names.iter().enumerate().skip(1) {
        for (verdict, word) in VERDICTS {
            let rows = metrics.rows.iter().filter(|row| row.verdicts[run] == verdict);
            let keys: Vec<_> = rows.map(|row| row.key.as_str()).collect();
            if !keys.is_empty() {
                lines.push(format!("{word} in {name}: {}", keys.join(", ")));
            }
        }
    }
    paragraph(lines)
}

/// The same for each point of the later sweeps, among the figures of the table.
fn sweep_verdicts(all: &Sweep) -> String {
    let (metrics, mut lines) = (shown_metrics(all), Vec::new());
    for (verdict, word) in VERDICTS {
        let points = all.judged(&metrics, verdict);
        for (values, keys) in points.iter().take(SHOWN_ROWS) {
            let Some((name, values)) = values.split_last() else { continue };
            let at = if values.is_empty() {
                String::new()
            } else {
                format!(" at {}", values.join(", "))
            };
            lines.push(format!("{word} in {name}{at}: {}", keys.join(", ")));
        }
        if points.len() > SHOWN_ROWS {
            lines.push(format!("{word} at {} more points", points.len() - SHOWN_ROWS));
        }
    }
    paragraph(lines)
}

fn paragraph(lines: Vec<String>) -> String {
    let text: String = lines.into_iter().map(|line| aligned(&[vec![line]])).collect();
    if text.is_empty() { text } else { format!("\n{text}") }
}

/// A row for each figure, and after each later run its change from the first.
pub fn table(names: &[String], metrics: &MetricTable) -> String {
    let line = |first: &str, cell: &dyn Fn(usize) -> String, change: &dyn Fn(usize) -> String| {
        let later = (1..names.len()).flat_map(|run| [cell(run), change(run)]);
        [first.to_owned(), cell(0)].into_iter().chain(later).collect()
    };
    let mut rows = vec![line("figure", &|run| names[run].clone(), &|_| "change".into())];
    let metric =
        |row: &MetricRow| line(&row.key, &|run| shown(&row.values[run]), &|run| change(row, run));
    rows.extend(metrics.rows.iter().map(metric));
    let more =
        if metrics.is_cut_short { "summary.json has more figures than these.\n" } else { "" };
    aligned(&rows) + more
}

fn shown(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        _ => value.as_f64().map_or("-".into(), rounded),
    }
}

fn change(row: &MetricRow, run: usize) -> String {
    let Some(change) = row.change(run).filter(|&change| change != 0.0) else {
        return String::new();
    };
    let sign = if change > 0.0 { '+' } else { '-' };
    let first = row.values[0].as_f64().filter(|&first| first != 0.0);
    let share =
        first.map(|first| format!(" ({sign}{} %)", rounded((100.0 * change / first).abs())));
    format!("{sign}{}{}", rounded(change.abs()), share.unwrap_or_default())
}
