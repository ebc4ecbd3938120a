//! The dynamic models that a program has added to a scenario.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use gridloom_core::input::{Diagnostic, Key};
use gridloom_grid::UnitModel;
use gridloom_grid::spec::UnitSpec;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Scenario;

type Maker = dyn Fn(Value) -> serde_json::Result<Box<dyn UnitModel>> + Send + Sync;

#[derive(Clone, Default)]
pub(super) struct UnitModels(BTreeMap<String, Arc<Maker>>);

impl fmt::Debug for UnitModels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.keys()).finish()
    }
}

impl UnitModels {
    /// A new instance for the `[[grid.unit]]` at `key`.
    pub fn make(&self, spec: &UnitSpec, key: &Key) -> Result<Box<dyn UnitModel>, Diagnostic> {
        let name = &spec.model;
        let why = format!(
            "this program has no model named `{name}`; a Rust program adds one with `Scenario::with_unit_model`"
        );
        let make = key.at("model", self.0.get(name).ok_or(why))?;
        key.at("settings", make(spec.settings.clone().into()))
    }
}

impl Scenario {
    /// The same scenario, in which a `[[grid.unit]]` can have `model = NAME`. Each of its devices gets an
    /// `M` that is read from the table's `settings`.
    #[must_use]
    pub fn with_unit_model<M: UnitModel + DeserializeOwned + 'static>(
        mut self,
        name: &str,
    ) -> Scenario {
        let make =
            |settings| Ok(Box::new(serde_json::from_value::<M>(settings)?) as Box<dyn UnitModel>);
        self.added.unit_models.0.insert(name.to_owned(), Arc::new(make));
        self
    }
}
