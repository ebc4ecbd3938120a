//! What a run was given, as far as a comparison must know it.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Deserialize;
use toml::{Table, Value};

use crate::StoredRun;
use crate::metric_table::solver_tolerance;

/// What a run was given.
pub(super) struct Setup {
    scenario: Value,
    /// The names of the feeders' main files.
    pub feeders: Vec<String>,
    /// The digests of those files and of the scripts that they include, as far as they are known.
    pub digests: BTreeSet<String>,
}

#[derive(Default, Deserialize)]
struct Inputs {
    files: Vec<Input>,
}

#[derive(Deserialize)]
struct Input {
    path: String,
    digest: Option<String>,
}

impl Setup {
    pub fn of(run: &StoredRun) -> Setup {
        let inputs: Inputs = run.read("inputs.json").ok().flatten().unwrap_or_default();
        let scenario = run.scenario.parse().unwrap_or_default();
        let paths = inputs.files.iter().map(|file| Path::new(&file.path));
        Setup::new(scenario, paths, |index| inputs.files[index].digest.clone())
    }

    /// `digest` gives that of the input with this index.
    pub fn new<'a>(
        scenario: Table,
        inputs: impl Iterator<Item = &'a Path>,
        digest: impl Fn(usize) -> Option<String>,
    ) -> Setup {
        let grid = scenario.get("grid").and_then(Value::as_table);
        let several = grid.iter().filter_map(|grid| grid.get("feeders")?.as_array()).flatten();
        let tables = grid.into_iter().chain(several.filter_map(Value::as_table));
        let feeders: Vec<_> = tables
            .filter_map(|table| Some(file_name(table.get("feeder")?.as_str()?.as_ref())))
            .collect();
        let named: BTreeSet<_> = feeders.iter().collect();
        let is_feeders = |path: &Path| {
            named.contains(&file_name(path))
                || path.extension().is_some_and(|it| it.eq_ignore_ascii_case("dss"))
        };
        let files = inputs.enumerate().filter(|(_, path)| is_feeders(path));
        let digests = files.filter_map(|(index, _)| digest(index)).collect();
        Setup { scenario: Value::Table(scenario), feeders, digests }
    }

    pub fn tolerance(&self) -> f64 {
        solver_tolerance(self.scenario.get("grid"))
    }

    pub fn value(&self, key: &str) -> Option<&Value> {
        key.split('.').try_fold(&self.scenario, |table, part| table.get(part))
    }

    pub fn differences_from(&self, first: &Setup) -> Vec<String> {
        let mut keys = Vec::new();
        gather_differences("", Some(&self.scenario), Some(&first.scenario), &mut keys);
        keys
    }

    /// A feeder is known by its contents, so that one that was moved or renamed is the same.
    pub fn has_other_feeder_than(&self, other: &Setup) -> bool {
        if self.digests.is_empty() || other.digests.is_empty() {
            return self.feeders != other.feeders;
        }
        self.digests != other.digests || self.feeders.len() != other.feeders.len()
    }
}

/// Adds the keys below `key` whose values differ, each with its `own` value if that is short.
fn gather_differences(
    key: &str,
    own: Option<&Value>,
    first: Option<&Value>,
    keys: &mut Vec<String>,
) {
    const MOST_VALUE_BYTES: usize = 40;
    let below = |part: &str| if key.is_empty() { part.into() } else { format!("{key}.{part}") };
    match (own, first) {
        _ if own == first => {}
        (Some(Value::Table(own)), Some(Value::Table(first))) => {
            for part in BTreeSet::from_iter(own.keys().chain(first.keys())) {
                gather_differences(&below(part), own.get(part), first.get(part), keys);
            }
        }
        (Some(Value::Array(own)), Some(Value::Array(first)))
            if own.len() == first.len() && own.iter().all(Value::is_table) =>
        {
            for (index, (own, first)) in own.iter().zip(first).enumerate() {
                gather_differences(&below(&index.to_string()), Some(own), Some(first), keys);
            }
        }
        _ => {
            // A yes or no that differs is the other one, so its key says enough.
            let own = own.filter(|value| !value.is_bool());
            let short = own.map(Value::to_string).filter(|it| it.len() <= MOST_VALUE_BYTES);
            keys.push(short.map_or(key.into(), |value| format!("{key} = {value}")));
        }
    }
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
