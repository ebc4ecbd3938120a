//! `gridloom report`.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::experiments::Sweep;
use crate::paths::{Located, shorten_paths};
use crate::repeat::chart_and_compare;
use crate::report::{self, Page};
use crate::run::inputs::Inputs;
use crate::{Folder, InputError, StoredRun};
use clap::Args;

use super::{Failure, print, tell};

#[derive(Args)]
pub struct Report {
    /// The folder of a run or a sweep
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// For a sweep: a figure to lead with, or a pattern; may be repeated
    #[arg(long = "figure", id = "figure", value_name = "NAME")]
    metrics: Vec<String>,
    /// The file to write [default: report.html in that folder]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Replace that file even if it is not this folder's report
    #[arg(long)]
    force: bool,
}

impl Report {
    pub fn run(self) -> Result<(), Failure> {
        if Sweep::is_at(&self.folder) {
            let mut sweep = Sweep::open(&self.folder)?;
            sweep.lead_with(&self.metrics).map_err(InputError::plain)?;
            return self.write(report::SWEEP, &mut [], |_| sweep.page());
        }
        let stored = StoredRun::open(&self.folder).map_err(InputError::plain)?;
        if !self.metrics.is_empty() {
            return Err(InputError::plain(
                "--figure is for a sweep; a run's report has all its figures",
            )
            .into());
        }
        self.write(report::RUN, &mut [stored], |runs| {
            prepare_for_page(&mut runs[0]);
            report::of_run(runs[0].reported(&name_of(&self.folder)))
        })
    }

    fn write(
        &self,
        kind: &str,
        runs: &mut [StoredRun],
        make: impl FnOnce(&mut [StoredRun]) -> Page,
    ) -> Result<(), Failure> {
        let own = self.folder.join("report.html");
        let path = self.out.as_ref().unwrap_or(&own);
        if self.force && path.canonicalize().ok() != own.canonicalize().ok() {
            check_replaceable(path, runs)?;
        }
        let is_own = self.out.is_none() && Page::is_at(path, kind);
        save(&make(runs), path, self.force || is_own)?;
        print(format!("{}\n", path.display()))
    }
}

/// Where a page goes that belongs to no folder of results.
#[derive(Args)]
pub struct PageFile {
    /// The page to write [default: a name that is free]
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// Replace that file
    #[arg(long)]
    pub force: bool,
}

impl PageFile {
    /// The file that was asked for, or else `STEM.html`, numbered if that exists.
    pub fn choose(&self, stem: &str, runs: &[StoredRun]) -> Result<PathBuf, Failure> {
        let is_free = |file: &PathBuf| self.force || file.symlink_metadata().is_err();
        let numbered = |n: u64| if n == 1 { String::new() } else { format!("-{n}") };
        let mut files = (1..).map(|n| PathBuf::from(format!("{stem}{}.html", numbered(n))));
        let path = self.out.clone().or_else(|| files.find(is_free)).unwrap_or_default();
        if !is_free(&path) {
            return Err(in_the_way(&path));
        }
        check_replaceable(&path, runs).map(|()| path)
    }
}

/// Refuses to put a page in the place of a result, or of an input, even with `--force`.
pub fn check_replaceable(path: &Path, runs: &[StoredRun]) -> Result<(), Failure> {
    const DATA: [&str; 7] = ["toml", "dss", "csv", "json", "jsonl", "parquet", "py"];
    let Ok(real) = path.canonicalize() else { return Ok(()) };
    let is_input_of = |run: &StoredRun| {
        let inputs = Located::find(&run.path, run.summary.format, &[]).files;
        inputs.iter().flat_map(|input| input.canonicalize()).any(|input| input == real)
    };
    let what = if Folder::is_result(&real) || Page::is_at(&real, report::BASELINE) {
        "one of a run's results"
    } else if runs.iter().any(is_input_of) {
        "an input of the run"
    } else if real
        .extension()
        .is_some_and(|it| DATA.iter().any(|data| it.eq_ignore_ascii_case(data)))
    {
        "a scenario, a feeder or other data"
    } else {
        return Ok(());
    };
    let advice = "which --force does not replace; choose another file with --out";
    Err(InputError::plain(format!("{} is {what}, {advice}", path.display())).into())
}

/// Gives a run its charts if it made none, and takes out the absolute paths that format 1 holds.
pub fn prepare_for_page(stored: &mut StoredRun) {
    if stored.charts.is_none() && stored.summary.has_metrics() {
        chart_again(stored);
    }
    if stored.summary.format == 1 {
        let inputs: Option<Inputs> = stored.read(Inputs::FILE).unwrap_or_default();
        let files = inputs.iter().flat_map(|it| &it.files).map(|file| Path::new(&file.path));
        let known: Vec<_> = files.flat_map(Path::ancestors).map(Path::to_owned).collect();
        let StoredRun { summary, scenario, .. } = stored;
        for text in summary.warnings.iter_mut().chain(&mut summary.error).chain([scenario]) {
            *text = shorten_paths(text, &known);
        }
    }
}

fn chart_again(stored: &mut StoredRun) {
    let folder = stored.path.display();
    tell(&format!("{folder} has no charts.json; running it again for the charts"));
    match chart_and_compare(stored) {
        Ok((charts, corrected)) => {
            stored.charts = charts;
            if !corrected.is_empty() {
                let warning = format!(
                    "the charts are from a repeat by this release, which gives another {}; the \
                     figures are as stored",
                    corrected.join(", ")
                );
                tell(&format!("warning: {warning}"));
                stored.summary.warnings.push(warning);
            }
        }
        Err(error) => tell(&format!("warning: it gets no charts: {error}")),
    }
}

/// A folder's own name, also if it is given as `.`.
pub fn name_of(folder: &Path) -> String {
    let whole = folder.canonicalize().unwrap_or_else(|_| folder.into());
    let name = folder.file_name().or(whole.file_name());
    name.unwrap_or(folder.as_os_str()).to_string_lossy().into_owned()
}

/// The folders' own names, with as many of the names above them as it takes to tell them apart.
pub fn names_of(folders: &[PathBuf]) -> Vec<String> {
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    let ending = |folder: &PathBuf, above: usize| {
        let whole = folder.canonicalize().unwrap_or_else(|_| folder.clone());
        let parents = whole.ancestors().skip(1).take(above).filter(|it| it.parent().is_some());
        let name = |it: &Path| if Some(it) == home.as_deref() { "~".into() } else { name_of(it) };
        parents.fold(name_of(folder), |below, parent| format!("{}/{below}", name(parent)))
    };
    let endings = |above| Vec::from_iter(folders.iter().map(|folder| ending(folder, above)));
    let are_distinct = |names: &Vec<String>| HashSet::<_>::from_iter(names).len() == names.len();
    let numbered = || (1..).zip(endings(0)).map(|(n, name)| format!("{name} ({n})")).collect();
    (0..=2).map(endings).find(are_distinct).unwrap_or_else(numbered)
}

pub fn in_the_way(path: &Path) -> Failure {
    let advice = "choose another file with --out, or replace it with --force";
    InputError::plain(format!("{} is there already; {advice}", path.display())).into()
}

pub fn save(page: &Page, path: &Path, replace: bool) -> Result<(), Failure> {
    page.save(path, replace).map_err(|error| {
        let why = format!("cannot write {}: {error}", path.display());
        match error.kind() {
            ErrorKind::AlreadyExists => in_the_way(path),
            ErrorKind::NotFound | ErrorKind::IsADirectory => InputError::plain(why).into(),
            _ => Failure::Failed(why),
        }
    })
}
