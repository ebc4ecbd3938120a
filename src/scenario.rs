//! Scenario files: reading them, changing their keys, and pointing at their errors.

mod as_run;
mod attached;
mod diagnostics;
mod document;
mod falsifiers;
mod files;
mod locator;
mod merge;
mod migration;
mod overrides;
mod packing;
mod parse;
mod reference;
mod schema;
mod serde_error;
mod spans;
mod spec;
mod unit_models;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError};
use std::time::SystemTime;

use gridloom_core::input::{Diagnostics, Key};

pub(crate) use self::as_run::AsRun;
pub use self::diagnostics::InputError;
pub(crate) use self::files::Files;
pub(crate) use self::locator::Locator;
pub use self::reference::reference_page;
pub(crate) use self::schema::description_of;
pub use self::schema::json_schema;
pub use self::spec::ScenarioSpec;

use self::document::Document;
use self::falsifiers::AddedFalsifier;
use self::files::SharedFeeders;
use self::parse::InvalidSpec;
use self::unit_models::UnitModels;
use crate::paths::absolute;

/// A scenario as written, with any changes. Nothing is checked until it is [built](Self::build).
#[derive(Debug, Clone)]
pub struct Scenario {
    document: Arc<Document>,
    /// The feeders that it shares with its clones, and since when.
    feeders: Option<(SharedFeeders, SystemTime)>,
    pub(crate) added: AddedCode,
}

/// What a program has added to a scenario, which no key holds.
#[derive(Debug, Clone, Default)]
pub(crate) struct AddedCode {
    unit_models: UnitModels,
    falsifiers: Vec<AddedFalsifier>,
}

impl Scenario {
    fn of(document: Document) -> Scenario {
        Scenario { document: document.into(), feeders: None, added: AddedCode::default() }
    }

    /// Reads a scenario file, and those that it `extends`.
    pub fn load(path: impl AsRef<Path>) -> Result<Scenario, InputError> {
        Scenario::load_near(path.as_ref(), &[])
    }

    /// Like [`load`](Self::load), and looks in `places` for the inputs of a stored run.
    pub(crate) fn load_near(path: &Path, places: &[PathBuf]) -> Result<Scenario, InputError> {
        Document::load(path, places).map(Scenario::of)
    }

    /// Reads a scenario from TOML text, whose paths are relative to `folder`.
    pub fn parse(text: &str, folder: impl AsRef<Path>) -> Result<Scenario, InputError> {
        let path = folder.as_ref().join("<scenario>");
        Document::parse(&path, text.to_owned(), &[]).map(Scenario::of)
    }

    /// Changes a dotted key, such as `network.engine`. A step into an array is an index, an
    /// item's `name`, or left out for every item.
    pub fn set(&mut self, key: &str, value: impl Into<toml::Value>) -> Result<(), InputError> {
        let value = value.into();
        Arc::make_mut(&mut self.document).set(key, &|_| value.clone())
    }

    /// Like [`set`](Self::set), with the value as typed after `--set KEY=`: TOML, or else text.
    pub fn set_from_text(&mut self, key: &str, text: &str) -> Result<(), InputError> {
        Arc::make_mut(&mut self.document).set(key, &|old| overrides::value_from_text(text, old))
    }

    /// A copy that, with its clones, reads each feeder only once, and so does not see later
    /// changes to that file.
    pub fn sharing_feeders(&self) -> Scenario {
        let feeders = self.feeders.clone().unwrap_or((Default::default(), SystemTime::now()));
        Scenario { feeders: Some(feeders), ..self.clone() }
    }

    /// One of the `inputs` of a run that has been edited since the feeders are shared, so that the
    /// clones no longer run the same study. Feeders and the scenario's own files are read only once.
    pub(crate) fn edited_since_shared<'a>(&self, inputs: &'a [PathBuf]) -> Option<&'a PathBuf> {
        let (feeders, since) = self.feeders.as_ref()?;
        let is_edited = |path: &&PathBuf| {
            let modified = path.metadata().and_then(|about| about.modified());
            modified.is_ok_and(|it| *since < it && it <= SystemTime::now())
        };
        inputs.iter().filter(is_edited).find(|input| {
            let feeders = feeders.lock().unwrap_or_else(PoisonError::into_inner);
            let feeders = feeders.values().filter_map(|feeder| feeder.get()?.as_ref().ok());
            let once = feeders.flat_map(|feeder| &feeder.files).map(PathBuf::as_path);
            !once.chain(self.paths()).any(|path| absolute(path) == **input)
        })
    }

    /// The scenario's keys, with its changes.
    pub fn table(&self) -> &toml::Table {
        &self.document.table
    }

    /// The keys as types, with defaults filled in.
    pub fn spec(&self) -> Result<ScenarioSpec, InputError> {
        self.read().map_err(|invalid| self.explain(&invalid.diagnostics))
    }

    pub(crate) fn read(&self) -> Result<ScenarioSpec, InvalidSpec> {
        parse::parse(&self.document.table)
    }

    /// Points each error into the file that it comes from.
    pub fn explain(&self, diagnostics: &Diagnostics) -> InputError {
        InputError::new(diagnostics, Some(&self.document))
    }

    /// A copy that is built with stand-ins for the code that it names.
    pub(crate) fn without_code(&self) -> Scenario {
        let mut scenario = self.clone();
        Arc::make_mut(&mut scenario.document).runs_code = false;
        scenario
    }

    /// The folder that its own paths are relative to.
    pub(crate) fn project(&self) -> PathBuf {
        self.document.project()
    }

    /// If it is a stored run's: the inputs that are no longer as that run read them, and how.
    pub(crate) fn changed_inputs(&self) -> &[(PathBuf, String)] {
        &self.document.changed_inputs
    }

    /// Each key that was set since its files were read, with its present value.
    pub(crate) fn changes(&self) -> BTreeMap<String, Option<String>> {
        let mut table = toml::Value::Table(self.table().clone());
        let keys = self.document.changed.iter().map(|(key, _)| key);
        let mut value =
            |key: &Key| overrides::value_at(&mut table, &key.0).map(|it| it.to_string());
        keys.map(|key| (key.to_string(), value(key))).collect()
    }

    /// A line for each array of which a variant has dropped items without saying so.
    pub(crate) fn dropped_items(&self) -> impl Iterator<Item = String> {
        self.document.sources.iter().flat_map(|source| source.dropped_items(self.table()))
    }

    pub(crate) fn locator(&self) -> Locator {
        Locator(self.document.clone())
    }

    /// The scenario's own file, then those that it extends.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.document.sources.iter().map(|source| source.path.as_path())
    }

    pub(crate) fn files(&self, spec: &ScenarioSpec) -> Result<Files<'_>, Diagnostics> {
        let feeders = self.feeders.as_ref().map(|(feeders, _)| feeders);
        Files::new(&self.document, feeders, &self.added.unit_models, spec)
    }
}
