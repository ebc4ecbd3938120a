//! Where in its file each key of a scenario stands.

use std::collections::HashMap;
use std::ops::Range;

use gridloom_core::input::{Key, KeyStep};
use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

use super::merge::{dotted, name_of};

/// A value's place in the text, and the places of what it holds.
#[derive(Debug, Default)]
pub(super) struct Spans {
    span: Range<usize>,
    name: Option<String>,
    fields: HashMap<String, Spans>,
    items: Vec<Spans>,
}

impl Spans {
    pub fn of(text: &str) -> Spans {
        Spans::new(0..0, &DeValue::Table(DeTable::parse_recoverable(text).0.into_inner()))
    }

    fn new(span: Range<usize>, value: &DeValue<'_>) -> Spans {
        // A value is shown with its key. A table's span is its header, which holds the key.
        let fields = value.as_table().into_iter().flatten().map(|(key, value)| {
            let span = key.span().start.min(value.span().start)..value.span().end;
            (key.get_ref().to_string(), Spans::new(span, value.get_ref()))
        });
        let items = value.as_array().into_iter().flatten();
        Spans {
            span,
            name: value.get("name").and_then(|name| name.get_ref().as_str()).map(str::to_owned),
            fields: fields.collect(),
            items: items.map(|item| Spans::new(item.span(), item.get_ref())).collect(),
        }
    }

    /// How many steps of `key` are in this file, and the span of the last. `merged` tells which
    /// item an index means, since `extends` merges arrays by name. `offset_of` gives the number of
    /// items before this file's own in an array that it appends to.
    pub fn find(
        &self,
        key: &Key,
        merged: &Table,
        offset_of: impl Fn(&str) -> Option<usize>,
    ) -> (usize, Range<usize>) {
        let mut path = String::new();
        let (mut here, mut table, mut value) = (self, Some(merged), None::<&Value>);
        for (depth, step) in key.0.iter().enumerate() {
            let next = match step {
                KeyStep::Field(field) => {
                    value = table.and_then(|table| table.get(field.as_str()));
                    path = dotted(&path, field);
                    here.fields.get(field.as_str())
                }
                KeyStep::Index(index) => {
                    value = value.and_then(|array| array.get(index));
                    let name = value.and_then(name_of);
                    let named = |item: &&Spans| item.name.as_deref() == name;
                    let by_name = || name.and_then(|_| here.items.iter().find(named));
                    let own_index = index.checked_sub(offset_of(&path).unwrap_or(0));
                    path = dotted(&path, name.unwrap_or("*"));
                    own_index
                        .and_then(|index| here.items.get(index))
                        .filter(|item| name.is_none() || named(item))
                        .or_else(by_name)
                }
            };
            let Some(next) = next else { return (depth, here.span.clone()) };
            here = next;
            table = value.and_then(Value::as_table);
        }
        (key.0.len(), here.span.clone())
    }
}
