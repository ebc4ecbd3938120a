//! Many runs of one scenario: sweeps over its keys, the limit of one key, and a ranking of the
//! network's parts by the harm that their failure does.
//!
//! Each experiment makes [`Trial`]s and hands them to a [`Runner`]. Results are filed by trial,
//! so they do not depend on how many threads or machines ran them, or in which order.

mod change;
mod condition;
mod design;
mod fingerprint;
mod journal;
mod labels;
mod limit;
mod pages;
mod point_columns;
mod rank;
mod reading;
mod scale;
mod statistics;
mod stored;
mod subject;
mod sweep;
mod trial;

pub use condition::Condition;
pub use design::Design;
pub use fingerprint::BUILD;
pub use limit::{Limit, LimitSearch, Probe};
pub use rank::{FailureImpact, RankBy, Ranking};
pub use statistics::{Coverage, Estimate};
pub use stored::SweepFolder;
pub use sweep::{Mean, Sweep};
pub use trial::{Runner, Threads, Trial, TrialResult};

use crate::{InputError, Scenario};

impl Scenario {
    /// `count` seeds for an experiment, counting up from the scenario's own.
    pub fn seeds(&self, count: u64) -> Vec<u64> {
        let own = self.table().get("seed").and_then(toml::Value::as_integer);
        let first = own.and_then(|seed| u64::try_from(seed).ok()).unwrap_or(1);
        (first..).take(count.min(design::MOST_RUNS as u64 + 1) as usize).collect()
    }
}

/// Why an experiment gave no answer.
#[derive(Debug, thiserror::Error)]
pub enum ExperimentError {
    /// The scenario or the question is in error.
    #[error(transparent)]
    Input(#[from] InputError),
    /// The runs could not be made, or were interrupted.
    #[error("{0}")]
    Failed(String),
}

impl ExperimentError {
    fn input(message: impl ToString) -> ExperimentError {
        InputError::plain(message).into()
    }
}

impl From<std::io::Error> for ExperimentError {
    fn from(error: std::io::Error) -> ExperimentError {
        ExperimentError::Failed(format!("the results could not be written: {error}"))
    }
}
