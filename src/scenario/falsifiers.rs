//! The functions that a `falsify` calls: those that a program has added, and those in Python files.

use std::path::PathBuf;

use gridloom_core::event::{EventSpec, Falsifier, FalsifySpec, Intercepted};
use gridloom_core::input::{Diagnostic, Diagnostics, Key};
use gridloom_core::{AgentResult, Assembly, Payload};

use super::{Files, Scenario, ScenarioSpec};
use crate::python::{Host, NO_PYTHON};

/// Gives each run a function of its own.
#[derive(Clone)]
pub(super) struct AddedFalsifier(std::sync::Arc<dyn Fn() -> Falsifier + Send + Sync>);

impl std::fmt::Debug for AddedFalsifier {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0().fmt(f)
    }
}

impl Scenario {
    /// The same scenario, in which a `falsify` can have `function = NAME`. Each run calls its own
    /// clone of the function, as [`Falsifier::new`] describes.
    ///
    /// ```
    /// # use gridloom::Scenario;
    /// let scenario = Scenario::parse("duration = '1s'", ".")?.with_falsifier("cap", |value, message| {
    ///     let most = message.args.number("most")?;
    ///     Ok(value.as_f64().map(|kw| kw.min(most).into()))
    /// });
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn with_falsifier<F>(mut self, name: &str, function: F) -> Scenario
    where
        F: FnMut(&Payload, &mut Intercepted<'_>) -> AgentResult<Option<Payload>>,
        F: Clone + Send + Sync + 'static,
    {
        let name = name.to_owned();
        let make = move || Falsifier::new(&name, function.clone());
        self.added.falsifiers.push(AddedFalsifier(std::sync::Arc::new(make)));
        self
    }

    pub(crate) fn add_falsifiers(&self, assembly: &mut Assembly) -> AgentResult {
        Ok(self.added.falsifiers.iter().try_for_each(|added| assembly.add_falsifier(added.0()))?)
    }

    /// Whether an event names a function in a Python file.
    pub(crate) fn has_python_falsifiers(&self) -> bool {
        let events = self.table().get("event").and_then(|it| it.as_array()).into_iter().flatten();
        let mut names =
            events.filter_map(|it| it.get("compromise")?.get("falsify")?.get("function")?.as_str());
        names.any(|name| name.contains(':'))
    }
}

impl ScenarioSpec {
    /// What [`outside_code`](Self::outside_code) calls a function in a Python file.
    pub(crate) const FALSIFIER_KEY: &str = "event.compromise.falsify.function";

    pub(super) fn has_python_falsifiers(&self) -> bool {
        let function =
            |event: &EventSpec| event.compromise.as_ref()?.falsify.as_ref()?.function.clone();
        self.event.iter().filter_map(function).any(|it| it.is_in_file())
    }

    /// Gives its code to each function that is in a Python file.
    pub(crate) fn load_falsifiers(
        &mut self,
        host: &mut Option<Box<dyn Host>>,
        files: &Files<'_>,
    ) -> Result<(), Diagnostics> {
        let mut diagnostics = Diagnostics::default();
        for (index, event) in self.event.iter_mut().enumerate() {
            if let Some(how) = event.compromise.as_mut().and_then(|it| it.falsify.as_mut()) {
                let key = Key::new("event").index(index).field("compromise").field("falsify");
                diagnostics.keep(load(how, &key, host, files));
            }
        }
        diagnostics.or(())
    }
}

fn load(
    how: &mut FalsifySpec,
    key: &Key,
    host: &mut Option<Box<dyn Host>>,
    files: &Files<'_>,
) -> Result<(), Diagnostic> {
    let Some(function) = how.function.as_mut().filter(|it| it.is_in_file()) else { return Ok(()) };
    let name = function.name().to_owned();
    // A check that runs no code keeps this one, and after an error it spares the event a second.
    *function = Falsifier::new(&name, |_, _| Err("its file was not run".into()));
    let host = key.at("function", host.as_mut().ok_or(NO_PYTHON))?;
    let folder = how.folder.get_or_insert_with(|| PathBuf::from("."));
    let folder = files.find_folder(folder, &key.field("folder"), &key.field("function"))?;
    files.include(key.at("function", host.inspect_function(&name, &folder, &how.data))?);
    if files.runs_code() {
        *function = key.at("function", host.load_function(&name, &folder))?;
    }
    Ok(())
}
