//! Running a stored run again, to see what it did not keep.

mod explanation;

use std::path::PathBuf;

use gridloom_core::{MessageId, Time};
use gridloom_results::charts::Charts;
use gridloom_results::story::Follower;
use gridloom_results::{Discard, Status, StoredError, StoredRun, Summary};

pub use self::explanation::Explanation;
use crate::run::Kept;
use crate::run::inputs::Inputs;
use crate::{InputError, Scenario, Study};

/// Two releases that both solve to the default 1e-6 pu agree on energies to this share.
const SOLVER_SCATTER: f64 = 1e-5;

/// Why a stored run cannot be repeated.
#[derive(Debug, thiserror::Error)]
pub enum RepeatError {
    /// Its folder cannot be read.
    #[error(transparent)]
    Folder(#[from] StoredError),
    /// It did not end, so there is nothing to check a repeat against.
    #[error("the run in {} was stopped before it could sum up, so it cannot be repeated", .0.display())]
    Unfinished(PathBuf),
    /// It has no digests.
    #[error("{} has no inputs.json, so there is no telling whether its input has changed", .0.display())]
    NoDigests(PathBuf),
    /// Its input is no longer what it was.
    #[error("the input is not as it was, so the run cannot be repeated:\n  {}", .0.join("\n  "))]
    Changed(Vec<String>),
    /// Its scenario is refused.
    #[error(transparent)]
    Input(#[from] InputError),
    /// It would run code that the folder names, where the user asked only to look.
    #[error(
        "its `{0}` would run other code or reach other programs; run it with `record.report = true`"
    )]
    NotOnlyData(&'static str),
    /// It came out differently.
    #[error(
        "running {} again gives other results; the run was made by another release, or had \
         agents or changes that are not in that file",
        .0.display()
    )]
    Differs(PathBuf),
    /// It sent no such message.
    #[error("there is no message {id}: the run sent {sent}, numbered from 0")]
    NoMessage {
        /// The id asked for.
        id: u64,
        /// How many were sent.
        sent: u64,
    },
}

/// Runs `stored` again with tracing, and tells what became of the message `id`.
pub fn explain(stored: &StoredRun, id: u64) -> Result<Explanation, RepeatError> {
    let no_message = || RepeatError::NoMessage { id, sent: stored.summary.messages.sent };
    if stored.summary.has_figures() && id >= stored.summary.messages.sent {
        return Err(no_message());
    }
    // The story shows none of the grid's figures, so the energies are enough to know the run by.
    let is_energy = |figure: &str| figure.ends_with("_kwh");
    let Kept { story, names, .. } = repeat(stored, is_energy, |study| {
        study.assembly.trace_every_flow();
        study.recording.follower = Some(Follower::new(MessageId(id)));
    })?;
    let is_ideal = stored.timing["engines"]["network"]["name"] == "ideal";
    Ok(Explanation { story: story.ok_or_else(no_message)?, names, is_ideal })
}

/// Runs `stored` again for the charts that it did not keep. The folder may be a stranger's, so
/// this starts, loads and connects to nothing that it names.
pub fn chart_again(stored: &StoredRun) -> Result<Option<Charts>, RepeatError> {
    let spec = Scenario::load(stored.path.join("scenario.toml"))?.spec()?;
    if let Some(key) = spec.outside_code() {
        return Err(RepeatError::NotOnlyData(key));
    }
    // Rounding decides whether a set-point is new, and which of two equal extremes comes first.
    let is_steady = |figure: &str| figure != "solves" && !figure.ends_with("_time_s");
    let Kept { charts, .. } = repeat(stored, is_steady, Study::gather_charts)?;
    Ok(charts.and_then(|json| serde_json::from_slice(&json).ok()))
}

/// Repeats a run that `prepare` has made ready, and checks that it comes out the same in its
/// messages and in the grid's figures that are `checked`.
fn repeat(
    stored: &StoredRun,
    checked: fn(&str) -> bool,
    prepare: impl Fn(&mut Study),
) -> Result<Kept, RepeatError> {
    let StoredRun { path, summary, scenario, .. } = stored;
    if !summary.has_figures() {
        return Err(RepeatError::Unfinished(path.clone()));
    }
    let inputs: Inputs =
        stored.read(Inputs::FILE)?.ok_or_else(|| RepeatError::NoDigests(path.clone()))?;
    let changes = inputs.changes(path, scenario);
    if !changes.is_empty() {
        return Err(RepeatError::Changed(changes));
    }
    let scenario = Scenario::load(path.join("scenario.toml"))?;
    // A run that was cut short may have stopped just before its last instant, or just after it.
    let reached = Time::from_secs_f64(summary.simulated_s);
    let ends = if summary.status == Status::Complete {
        vec![Time::MAX]
    } else {
        vec![reached + Time::TICK, reached]
    };
    for end in ends {
        let mut study = scenario.build()?.alone("repeating a stored run")?;
        prepare(&mut study);
        let mut run = study.start(Box::new(Discard)).map_err(InputError::plain)?;
        run.run_until(end);
        let (outcome, kept) = run.finish_and_keep();
        if agrees(summary, &outcome.summary, checked) {
            return Ok(kept);
        }
    }
    Err(RepeatError::Differs(path.join("scenario.toml")))
}

/// A later release may have more figures than were stored.
fn agrees(stored: &Summary, again: &Summary, checked: fn(&str) -> bool) -> bool {
    let is_same = |name: &str, before: f64| {
        let now = again.grid.get(name).and_then(|value| value.as_f64());
        now.is_some_and(|now| (now - before).abs() <= SOLVER_SCATTER * before.abs())
    };
    let same_grid = || {
        let mut figures = stored.grid.iter().filter(|(name, _)| checked(name));
        figures.all(|(name, value)| value.as_f64().is_none_or(|value| is_same(name, value)))
    };
    stored.messages == again.messages
        && (stored.status != Status::Complete || (stored.flows == again.flows && same_grid()))
}
