//! Laying a variant over the scenario that it extends.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use gridloom_core::input::listed;
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use crate::paths::map_strings;

/// The keys by which an item says what it is about. An item that agrees with another in all of
/// them restates it.
const SUBJECT_KEYS: &[&str] = &[
    "name", "between", "from", "to", "node", "nodes", "members", "station", "hub", "bus", "buses",
    "device", "beside", "element", "switch", "target", "quantity", "feeder", "position", "file",
];

/// What became of the arrays that a variant shares with its base. Each goes by its dotted key.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Merged {
    /// For each that the variant appends to: how many items come before its own.
    pub offsets: HashMap<String, usize>,
    /// A warning for each of which it has dropped items without saying so.
    pub dropped: Vec<(String, String)>,
}

/// A variant's `append` and `replace`.
pub(super) struct Merger {
    append: Vec<String>,
    replace: Vec<String>,
    merged: Merged,
}

/// The key that is at fault, and why.
type Refusal = (&'static str, String);

impl Merger {
    /// Takes `append` and `replace` out of a file's table.
    pub fn take_from(table: &mut Table) -> Result<Merger, Refusal> {
        let mut take = |field: &'static str| {
            let Some(value) = table.remove(field) else { return Ok(Vec::new()) };
            if !table.contains_key("extends") {
                return Err((field, format!("`{field}` must come with `extends`")));
            }
            let why = "expected a list of keys, such as [\"event\", \"network.link\"]";
            let keys: Vec<String> = value.try_into().map_err(|_| (field, why.to_owned()))?;
            match keys.iter().find(|key| !has_array(table, key)) {
                Some(key) => Err((field, format!("this file has no array `{key}`"))),
                None => Ok(keys),
            }
        };
        let (append, replace) = (take("append")?, take("replace")?);
        match replace.iter().find(|key| append.contains(key)) {
            Some(key) => Err(("replace", format!("`{key}` is in `append` too"))),
            None => Ok(Merger { append, replace, merged: Merged::default() }),
        }
    }

    pub fn merge(mut self, base: &mut Table, variant: Table) -> Merged {
        self.merge_tables("", base, variant);
        self.merged
    }

    fn merge_tables(&mut self, path: &str, base: &mut Table, variant: Table) {
        for (field, value) in variant {
            match (base.get_mut(&field), value) {
                (Some(Value::Table(base)), Value::Table(own)) => {
                    self.merge_tables(&dotted(path, &field), base, own);
                }
                (Some(Value::Array(base)), Value::Array(own)) => {
                    self.merge_arrays(dotted(path, &field), base, own);
                }
                (_, value) => drop(base.insert(field, value)),
            }
        }
    }

    fn merge_arrays(&mut self, path: String, base: &mut Vec<Value>, own: Vec<Value>) {
        let named =
            |items: &[Value]| !items.is_empty() && items.iter().all(|it| name_of(it).is_some());
        if self.replace.contains(&path) {
            *base = own;
        } else if named(base) && named(&own) {
            self.merge_by_name(&path, base, own);
        } else if self.append.contains(&path) {
            self.merged.offsets.insert(path, base.len());
            base.extend(own);
        } else {
            let warning = warning_of_dropped(&path, base, &own);
            self.merged.dropped.extend(warning.map(|warning| (path, warning)));
            *base = own;
        }
    }

    fn merge_by_name(&mut self, path: &str, base: &mut Vec<Value>, own: Vec<Value>) {
        let names = base.iter().filter_map(name_of).map(str::to_owned);
        let mut places: HashMap<String, usize> = names.zip(0..).collect();
        for item in own {
            let place = name_of(&item).and_then(|name| places.remove_entry(name));
            match (place.map(|(name, index)| (name, &mut base[index])), item) {
                (Some((name, Value::Table(base))), Value::Table(own)) => {
                    self.merge_tables(&dotted(path, &name), base, own);
                }
                (_, item) => base.push(item),
            }
        }
    }
}

pub(super) fn name_of(item: &Value) -> Option<&str> {
    item.get("name")?.as_str()
}

/// The dotted key of a field, or of a named item, within `path`.
pub(super) fn dotted(path: &str, step: &str) -> String {
    if path.is_empty() { step.into() } else { format!("{path}.{step}") }
}

fn has_array(table: &Table, key: &str) -> bool {
    let mut steps = key.split('.');
    let first = steps.next().and_then(|step| table.get(step));
    let last = steps.fold(first, |here, step| match here? {
        Value::Array(items) => items.iter().find(|item| name_of(item) == Some(step)),
        other => other.get(step),
    });
    last.is_some_and(Value::is_array)
}

/// Names the base's tables that `own` does not restate. An event is restated only by its equal.
fn warning_of_dropped(path: &str, base: &[Value], own: &[Value]) -> Option<String> {
    let subject = |item: &Table| {
        let mut fields = Vec::from_iter(item.iter().map(|(key, value)| (key.as_str(), value)));
        fields.retain(|(key, _)| path == "event" || SUBJECT_KEYS.contains(key));
        fields.sort_by_key(|(key, _)| *key);
        format!("{fields:?}")
    };
    let restated: HashSet<_> = own.iter().filter_map(Value::as_table).map(subject).collect();
    let is_dropped =
        |item: &&Value| item.as_table().is_some_and(|it| !restated.contains(&subject(it)));
    let dropped = listed(base.iter().filter(is_dropped).map(shown));
    (!dropped.is_empty()).then(|| {
        format!(
            "without `append = [\"{path}\"]` or `replace = [\"{path}\"]`, this drops from the \
             file that it extends: {dropped}"
        )
    })
}

/// A stored run's paths are absolute by now, and results must hold none.
fn shown(item: &Value) -> String {
    let mut item = item.clone();
    map_strings(&mut item, &mut |text| match Path::new(text).file_name() {
        Some(name) if Path::new(text).is_absolute() => name.to_string_lossy().into(),
        _ => text.into(),
    });
    item.to_string()
}
