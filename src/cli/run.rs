//! `gridloom run`.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use crate::{Folder, InputError, Monitor, Outcome, Status, Study, Summary};
use clap::Args;

use super::baseline::Baseline;
use super::{Failure, ScenarioArgs, print, progress, summary, tell};

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// The folder for the results [default: results/NAME, numbered if that exists]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace the results of an earlier run in that folder
    #[arg(long)]
    force: bool,
    /// Also run on a perfect network, and say what this one cost
    #[arg(long)]
    baseline: bool,
    /// Hold the run to the wall clock, or to FACTOR times its pace
    #[arg(long, value_name = "FACTOR", num_args = 0..=1, default_missing_value = "1")]
    real_time: Option<f64>,
}

impl Run {
    pub fn run(self) -> Result<(), Failure> {
        let mut study = self.scenario.load()?.build()?;
        if let Some(factor) = self.real_time {
            study = study.in_real_time(factor)?;
        }
        self.baseline.then(|| study.check_alone("a baseline")).transpose()?;
        study.warnings().iter().for_each(|warning| tell(&format!("warning: {warning}")));
        let out = self.out.clone().unwrap_or_else(|| self.default_folder());
        self.baseline.then(|| Baseline::check_room(&out)).transpose()?;
        let folder =
            Folder::create_sparing(&out, self.force, study.inputs()).map_err(InputError::plain)?;
        self.force.then(|| Baseline::remove_earlier(&study, &out)).transpose()?;
        let baseline =
            self.baseline.then(|| Baseline::prepare(&study, &out, self.force)).transpose()?;
        let told = study.warnings().len();
        let Outcome { mut summary, timing, .. } = run_with_progress(study, folder)?;
        // The summary's warnings begin with those that were told before the run.
        summary.warnings.drain(..told);
        print(summary::table(&summary, &timing, &out))?;
        completed(summary).map_err(Failure::Failed)?;
        baseline.map_or(Ok(()), Baseline::run)
    }

    fn default_folder(&self) -> PathBuf {
        let name = self.scenario.scenario.file_stem().unwrap_or_default().to_string_lossy();
        let numbered = |n| if n == 1 { name.to_string() } else { format!("{name}-{n}") };
        let mut folders = (1..).map(|n: u64| Path::new("results").join(numbered(n)));
        folders.find(|folder| self.force || !folder.exists()).unwrap_or_default()
    }
}

/// Tells why a run is not complete.
pub fn completed(summary: Summary) -> Result<(), String> {
    if summary.status == Status::Complete { Ok(()) } else { Err(summary.error.unwrap_or_default()) }
}

/// Lets Ctrl-C interrupt the run of `monitor`, in place of any earlier one.
pub fn catch_signals(monitor: &Arc<Monitor>) -> Result<(), Failure> {
    static RUNNING: Mutex<Option<Arc<Monitor>>> = Mutex::new(None);
    let running = || RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
    let earlier = running().replace(monitor.clone());
    if let Some(earlier) = earlier {
        earlier.is_interrupted().then(|| monitor.interrupt());
        return Ok(());
    }
    // A second Ctrl-C ends a run that does not answer the first; its summary says "interrupted".
    let interrupt = move || match running().as_ref() {
        Some(monitor) if !monitor.is_interrupted() => monitor.interrupt(),
        _ => std::process::exit(1),
    };
    super::signals::on_interrupt(interrupt)
}

pub fn run_with_progress(study: Study, folder: Folder) -> Result<Outcome, Failure> {
    catch_signals(study.monitor())?;
    let bar = progress::bar(study.spec().duration);
    let mut run =
        study.start(Box::new(folder)).map_err(|error| Failure::Failed(error.to_string()))?;
    run.run_to_end(|now| bar.set_position(now.nanos()));
    bar.finish_and_clear();
    Ok(run.finish())
}
