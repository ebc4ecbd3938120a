//! The scenario's JSON Schema, made from its types.

use std::sync::LazyLock;

use gridloom_core::input::{Key, KeyStep};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::{Map, Value, json};

use super::ScenarioSpec;

/// The schema of a whole scenario, after `extends` has been followed.
pub(super) static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    // Draft 7 is what TOML editors read.
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(drop_nulls));
    settings.into_generator().into_root_schema_for::<ScenarioSpec>().to_value()
});

/// The JSON Schema of one scenario file, for editors.
pub fn json_schema() -> String {
    let mut schema = SCHEMA.clone();
    strip_required(&mut schema);
    schema["title"] = "gridloom scenario".into();
    // A file that extends another may leave any key to it.
    schema["if"] = json!({ "required": ["extends"] });
    schema["else"] = requirements(&SCHEMA).unwrap_or(true.into());
    format!("{schema:#}\n")
}

/// TOML has no null, so an optional key is one that is left out.
fn drop_nulls(schema: &mut schemars::Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    for list in ["type", "enum"] {
        if let Some(Value::Array(items)) = schema.get_mut(list) {
            items.retain(|item| !item.is_null() && (list == "enum" || item != "null"));
        }
    }
    if let Some([only]) = schema.get("type").and_then(Value::as_array).map(Vec::as_slice) {
        schema["type"] = only.clone();
    }
    if let Some(Value::Array(choices)) = schema.get_mut("anyOf") {
        choices.retain(|choice| choice["type"] != "null");
    }
    schema.retain(|name, value| name != "default" || !value.is_null());
    schema.get_mut("default").into_iter().for_each(drop_null_keys);
}

fn drop_null_keys(value: &mut Value) {
    if let Value::Object(table) = value {
        table.retain(|_, value| !value.is_null());
        table.values_mut().for_each(drop_null_keys);
    }
}

fn strip_required(schema: &mut Value) {
    if let Value::Object(schema) = schema {
        schema.retain(|name, value| name != "required" || !value.is_array());
        schema.values_mut().for_each(strip_required);
    }
}

/// A schema that checks only for the keys that `schema` requires, at any depth.
fn requirements(schema: &Value) -> Option<Value> {
    let schema = resolve(schema);
    let inner: Map<_, _> =
        keys(schema).filter_map(|(name, key)| Some((name.clone(), requirements(key)?))).collect();
    let parts = [
        ("required", schema.get("required").cloned()),
        ("properties", (!inner.is_empty()).then(|| inner.into())),
        ("items", schema.get("items").and_then(requirements)),
    ];
    let parts: Map<_, _> =
        parts.into_iter().filter_map(|(name, it)| Some((name.into(), it?))).collect();
    (!parts.is_empty()).then(|| parts.into())
}

/// The name of the type that `schema` refers to, if it is only a reference.
pub(super) fn type_name(schema: &Value) -> Option<&str> {
    let only = ["allOf", "anyOf"].iter().find_map(|list| match &schema[list].as_array()?[..] {
        [only] => Some(only),
        _ => None,
    });
    only.map_or_else(|| schema["$ref"].as_str()?.rsplit('/').next(), type_name)
}

/// The definition that `schema` refers to, or else itself.
pub(super) fn resolve(schema: &Value) -> &Value {
    type_name(schema).map_or(schema, |name| resolve(&SCHEMA["definitions"][name]))
}

/// The keys of a table.
pub(super) fn keys(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table["properties"].as_object().into_iter().flatten()
}

/// The strings that a key takes if it is a choice, each with its description.
pub(super) fn choices(schema: &Value) -> Vec<(&str, &str)> {
    let schema = resolve(schema);
    let plain = schema["enum"].as_array().into_iter().flatten().chain(schema.get("const"));
    let text = schema["description"].as_str().filter(|_| schema.get("const").is_some());
    let plain = plain.filter_map(|name| Some((name.as_str()?, text.unwrap_or(""))));
    plain.chain(schema["oneOf"].as_array().into_iter().flatten().flat_map(choices)).collect()
}

/// The schema of the value at `key`.
pub(super) fn at(key: &Key) -> Option<&'static Value> {
    key.0.iter().try_fold(&*SCHEMA, |here, step| {
        let inner = match step {
            KeyStep::Field(name) => {
                here["properties"].get(&**name).or(here.get("additionalProperties"))
            }
            KeyStep::Index(_) => here.get("items"),
        };
        inner.filter(|it| it.is_object()).map(resolve)
    })
}

/// What the reference says of a key, given in steps as `--set` takes them.
pub(crate) fn description_of(steps: &[&str]) -> Option<&'static str> {
    let key = steps.iter().try_fold(&*SCHEMA, |here, step| {
        let here = resolve(here);
        let field = |table: &'static Value| resolve(table)["properties"].get(*step);
        match here.get("items") {
            // A step names an item, or else a key of every item.
            Some(items) => field(items).or(Some(items)),
            None => field(here).or(here.get("additionalProperties")),
        }
    });
    key?["description"].as_str()
}

/// A table of the scenario.
pub(super) struct TableType {
    /// Its dotted key.
    pub path: String,
    /// Whether it is an item of an array.
    pub repeated: bool,
    /// The key that holds it.
    pub holder: &'static Value,
    pub schema: &'static Value,
}

impl TableType {
    /// As a scenario file heads it.
    pub fn header(&self) -> String {
        if self.repeated { format!("[[{}]]", self.path) } else { format!("[{}]", self.path) }
    }
}

/// Every table below the top one, each before those inside it.
pub(super) fn tables() -> Vec<TableType> {
    fn gather(path: &str, table: &'static Value, all: &mut Vec<TableType>) {
        for (name, holder) in keys(table) {
            let items = resolve(holder).get("items");
            let schema = resolve(items.unwrap_or(holder));
            if schema.get("properties").is_some() {
                let path = format!("{path}{name}");
                let inner = format!("{path}.");
                all.push(TableType { path, repeated: items.is_some(), holder, schema });
                gather(&inner, schema, all);
            }
        }
    }
    let mut all = Vec::new();
    gather("", &SCHEMA, &mut all);
    all
}

/// A value that a key would take, where its kind has a harmless one.
pub(super) fn placeholder(schema: &Value) -> Option<toml::Value> {
    let first_choice = || choices(schema).first().map(|(name, _)| *name);
    let text = schema["examples"][0].as_str().or_else(first_choice);
    let is_number = matches!(schema["type"].as_str(), Some("integer" | "number"));
    text.map(Into::into).or(is_number.then(|| 1.into()))
}
