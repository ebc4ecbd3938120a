//! How a scenario's figures are measured, which a sweep stores so that it can be compared.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toml::Table;

use super::setup::Setup;
use super::{MEASURING_KEYS, TIME_KEYS};

/// The settings that must agree before the figures of two scenarios are judged against each other.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Measuring {
    /// The values of the keys that define a metric, as TOML.
    keys: BTreeMap<String, String>,
    /// A digest of the feeders' files. There is none if a feeder came from no file.
    feeders: Option<String>,
    /// The power flow's, in per unit.
    pub tolerance: f64,
}

impl Measuring {
    /// Of a scenario with its defaults filled in. `digest` is asked only for the feeders' files.
    pub fn new(
        scenario: Table,
        inputs: &[PathBuf],
        digest: impl Fn(&Path) -> Option<String>,
    ) -> Measuring {
        let setup = Setup::new(scenario, inputs.iter().map(|it| &**it), |it| digest(&inputs[it]));
        let names = TIME_KEYS.into_iter().chain(MEASURING_KEYS.map(|(name, _)| name));
        let keys = names.filter_map(|name| Some((name.into(), setup.value(name)?.to_string())));
        let are_known = setup.feeders.is_empty() || !setup.digests.is_empty();
        let feeders = format!("{} {:?}", setup.feeders.len(), setup.digests);
        let feeders = are_known.then(|| crate::digest(&feeders));
        Measuring { keys: keys.collect(), feeders, tolerance: setup.tolerance() }
    }

    /// The keys that differ, or may differ. Other contents of a feeder count as `grid.feeder`.
    pub fn differences_from<'a>(&'a self, other: &'a Measuring) -> Vec<&'a str> {
        let differs = |key: &&String| self.keys.get(*key) != other.keys.get(*key);
        let only_others = other.keys.keys().filter(|key| !self.keys.contains_key(*key));
        let keys = self.keys.keys().filter(differs).chain(only_others).map(String::as_str);
        let is_one_feeder = self.feeders.is_some() && self.feeders == other.feeders;
        keys.chain((!is_one_feeder).then_some("grid.feeder")).collect()
    }
}
