//! Which scenario an experiment is about.

use gridloom_results::Measuring;
use serde::{Deserialize, Serialize};

use crate::paths::Roots;
use crate::run::inputs::of_file;
use crate::{Scenario, Study};

/// A longer value, such as a whole table, is only named.
const MOST_VALUE_BYTES: usize = 60;
const MOST_SETTINGS: usize = 20;

/// The scenario as a page names it. Earlier releases did not store it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Subject {
    /// The name of its file, unless it was made in code.
    pub scenario: Option<String>,
    /// The first keys that were set after the file was read, as `KEY=VALUE`.
    pub set: Vec<String>,
}

impl Subject {
    pub fn of(scenario: &Scenario) -> Subject {
        let file = scenario.paths().next().filter(|path| path.is_file());
        let Some(name) = file.and_then(|path| path.file_name()) else { return Subject::default() };
        let mut roots = Roots::new(&scenario.project());
        let mut changes = scenario.changes().into_iter();
        let mut set = Vec::from_iter(changes.by_ref().take(MOST_SETTINGS).map(|(key, value)| {
            let value = value.map(|value| roots.portable(&value));
            let short = value.filter(|value| value.len() <= MOST_VALUE_BYTES);
            format!("{key}={}", short.as_deref().unwrap_or("…"))
        }));
        set.extend((changes.len() > 0).then(|| format!("{} more", changes.len())));
        Subject { scenario: Some(name.to_string_lossy().into_owned()), set }
    }
}

/// How the figures of a study are measured.
pub(super) fn measuring_of(study: &Study) -> Option<Measuring> {
    let scenario = toml::Table::try_from(study.spec()).ok()?;
    Some(Measuring::new(scenario, study.inputs(), |path| of_file(path).ok()))
}
