//! Changing a scenario's keys from outside its file.

use gridloom_core::input::{Key, KeyStep, unknown};
use toml::{Table, Value};

use super::merge::name_of;
use super::schema;

const MOST_STEPS: usize = 32;

/// Sets every value that a dotted key stands for, and gives their keys.
pub(super) fn set(
    table: &mut Table,
    key: &str,
    value: &dyn Fn(Option<&Value>) -> Value,
) -> Result<Vec<Key>, String> {
    let dotted = key.replace('[', ".").replace(']', "");
    let steps: Vec<&str> = dotted.split('.').map(str::trim).collect();
    if steps.contains(&"") || steps.len() > MOST_STEPS {
        return Err("write names with dots between them, such as `network.engine`".into());
    }
    if ["extends", "append", "replace"].contains(&steps[0]) {
        return Err("only a file can extend another".into());
    }
    let (mut root, mut changed) = (Value::Table(std::mem::take(table)), Vec::new());
    let result = descend(&mut root, Key::default(), &steps, value, &mut changed);
    if let Value::Table(root) = root {
        *table = root;
    }
    result.map(|()| changed)
}

fn descend(
    here: &mut Value,
    key: Key,
    steps: &[&str],
    value: &dyn Fn(Option<&Value>) -> Value,
    changed: &mut Vec<Key>,
) -> Result<(), String> {
    let Some((&step, rest)) = steps.split_first() else {
        *here = value(Some(here));
        changed.push(key);
        return Ok(());
    };
    match here {
        Value::Table(table) => {
            let inner = table.entry(step).or_insert(Table::new().into());
            descend(inner, key.field(step), rest, value, changed)
        }
        Value::Array(items) if !items.is_empty() => {
            let named = items.iter().position(|item| name_of(item) == Some(step));
            let (chosen, rest) = match named.or(step.parse().ok()) {
                Some(index) if index < items.len() => (index..index + 1, rest),
                Some(_) => {
                    return Err(format!("`{key}` has {} items, counted from 0", items.len()));
                }
                None if step == "*" => (0..items.len(), rest),
                None if rest.is_empty() || is_key_of_items(items, &key, step) => {
                    (0..items.len(), steps)
                }
                None => {
                    return Err(unknown(
                        &format!("item or key in `{key}`"),
                        step,
                        items.iter().filter_map(name_of),
                    ));
                }
            };
            chosen
                .into_iter()
                .try_for_each(|i| descend(&mut items[i], key.index(i), rest, value, changed))
        }
        _ => Err(format!("`{key}` holds no keys")),
    }
}

/// Whether `step` is a key of the items of the array at `key`, even one that none of them gives.
fn is_key_of_items(items: &[Value], key: &Key, step: &str) -> bool {
    items.iter().any(|item| item.get(step).is_some())
        || schema::at(&key.index(0))
            .is_some_and(|it| schema::keys(it).any(|(name, _)| name == step))
}

/// TOML if it is that, or else the text itself. What was a string stays one, so that the node
/// `671` needs no quotes.
pub(super) fn value_from_text(text: &str, old: Option<&Value>) -> Value {
    let was_text = matches!(old, Some(Value::String(_)));
    match text.trim().parse() {
        Ok(value @ (Value::String(_) | Value::Array(_) | Value::Table(_))) => value,
        Ok(value) if !was_text && !value.is_datetime() => value,
        _ => text.trim().into(),
    }
}

/// The value at a key.
pub(super) fn value_at<'a>(root: &'a mut Value, steps: &[KeyStep]) -> Option<&'a mut Value> {
    steps.iter().try_fold(root, |here, step| match step {
        KeyStep::Field(field) => here.get_mut(&**field),
        KeyStep::Index(index) => here.get_mut(index),
    })
}
