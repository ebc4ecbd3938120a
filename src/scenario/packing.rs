//! A scenario as one text, to be built in another process.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use gridloom_core::input::{Key, KeyStep};
use serde::{Deserialize, Serialize};

use super::attached::Attached;
use super::document::{Document, Source};
use super::merge::Merged;
use super::{InputError, Scenario};
use crate::paths::absolute;

#[derive(Serialize, Deserialize)]
struct Packed {
    /// The path and text of each file, what its paths are relative to, and how it was merged.
    sources: Vec<(PathBuf, String, PathBuf, Option<Merged>)>,
    /// As an inline table, which keeps the order of its keys.
    table: String,
    changed: Vec<(Vec<PackedStep>, String)>,
    #[serde(default)]
    attached: Attached,
}

#[derive(Serialize, Deserialize)]
enum PackedStep {
    Field(String),
    Index(usize),
}

impl Scenario {
    /// The scenario with its changes and attached tables, but without the files that it names.
    pub fn pack(&self) -> Result<String, InputError> {
        let Document { sources, table, changed, attached, .. } = &*self.document;
        let sources = sources.iter().map(|it| {
            (absolute(&it.path), it.text.clone(), absolute(&it.folder), it.merged.get().cloned())
        });
        let step = |step: &KeyStep| match step {
            KeyStep::Field(name) => PackedStep::Field(name.to_string()),
            KeyStep::Index(index) => PackedStep::Index(*index),
        };
        let changed =
            changed.iter().map(|(key, how)| (key.0.iter().map(step).collect(), how.clone()));
        let packed = Packed {
            sources: sources.collect(),
            table: toml::Value::Table(table.clone()).to_string(),
            changed: changed.collect(),
            attached: attached.clone(),
        };
        serde_json::to_string(&packed).map_err(InputError::plain)
    }

    /// Undoes [`pack`](Self::pack). With a `mirror`, a file such as `/a/b.csv` is read from
    /// `MIRROR/a/b.csv`.
    pub fn unpack(text: &str, mirror: Option<&Path>) -> Result<Scenario, InputError> {
        let Packed { sources, table, changed, attached } =
            serde_json::from_str(text).map_err(InputError::plain)?;
        let (Ok(toml::Value::Table(table)), false) = (table.parse(), sources.is_empty()) else {
            return Err(InputError::plain("the packed scenario is damaged"));
        };
        let sources = sources.into_iter().map(|(path, text, folder, merged)| {
            let mut source = Source::new(path, text);
            source.folder = folder;
            source.merged = merged.unwrap_or_default().into();
            Arc::new(source)
        });
        let step = |step| match step {
            PackedStep::Field(name) => KeyStep::Field(name.into()),
            PackedStep::Index(index) => KeyStep::Index(index),
        };
        let changed =
            changed.into_iter().map(|(key, how)| (Key(key.into_iter().map(step).collect()), how));
        let (changed, mirror) = (changed.collect(), mirror.map(Into::into));
        let document =
            Document { changed, mirror, attached, ..Document::new(sources.collect(), table) };
        Ok(Scenario::of(document))
    }
}

/// Where an absolute path lies in a mirror.
pub(super) fn mirrored(mirror: &Path, path: &Path) -> PathBuf {
    let is_root = |part: &Component<'_>| matches!(part, Component::Prefix(_) | Component::RootDir);
    mirror.components().chain(path.components().skip_while(is_root)).collect()
}
