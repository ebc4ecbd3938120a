//! Gives a scenario that an earlier release stored the defaults that it ran with.
//!
//! A stored scenario spells out every default of its time, so only keys that are newer need a line.

use std::collections::{BTreeSet, HashSet};

use toml::{Table, Value};

/// The keys that format 1 lacks, each with the value, as TOML, that gives what that release did.
/// A key is added wherever its table is present, and to each item of an array on the way.
const FORMAT_1: &[(&str, &str)] = &[
    // One line for each key, as in ("grid.some_key", "false").
    ("grid.assume_ratings", "true"),
    ("grid.initial_controls", "'snapshot'"),
    ("network.ideal.reorder_tcp", "true"),
    ("network.preset", "'ns3'"),
    ("network.layout.adopt_nodes", "false"),
];

/// Brings a scenario from a result folder of `format` up to the present one.
pub(super) fn migrate(scenario: &mut Table, format: u32) {
    if format == 1 {
        add_missing(scenario, FORMAT_1);
        scenario.iter_mut().for_each(|(_, value)| ignore_units_in_headings(value));
        drop_parallel_links(scenario);
        keep_layouts(scenario);
        drop_shifts_beside_values(scenario);
    }
}

/// Profiles stand under many keys, and only their tables have `uneven`.
fn ignore_units_in_headings(value: &mut Value) {
    match value {
        Value::Table(table) if table.get("uneven").is_some_and(Value::is_bool) => {
            table.entry("unit").or_insert("none".into());
        }
        Value::Table(table) => table.iter_mut().for_each(|(_, it)| ignore_units_in_headings(it)),
        Value::Array(items) => items.iter_mut().for_each(ignore_units_in_headings),
        _ => {}
    }
}

/// A layout used any drawing, and gave its battery to each node that had none.
fn keep_layouts(scenario: &mut Table) {
    let Some(Value::Table(network)) = scenario.get_mut("network") else { return };
    for (key, items) in network.iter_mut() {
        for table in items.as_array_mut().into_iter().flatten().filter_map(Value::as_table_mut) {
            let is = |field: &str, text| table.get(field).and_then(Value::as_str) == Some(text);
            if key == "layout" && is("coordinates", "auto") {
                table.insert("coordinates".into(), "fitted".into());
            } else if key == "node" && is("battery", "0s") {
                table.remove("battery");
            }
        }
    }
}

/// A falsified `value` went before any `scale` and `offset`.
fn drop_shifts_beside_values(scenario: &mut Table) {
    for event in scenario.get_mut("event").and_then(Value::as_array_mut).into_iter().flatten() {
        let falsify =
            event.get_mut("compromise").and_then(|it| it.get_mut("falsify")?.as_table_mut());
        if let Some(falsify) = falsify.filter(|it| it.contains_key("value")) {
            falsify.retain(|key, _| !matches!(key, "scale" | "offset"));
        }
    }
}

/// Of several links between two nodes, the packet engines used only the first.
fn drop_parallel_links(scenario: &mut Table) {
    let Some(Value::Table(network)) = scenario.get_mut("network") else { return };
    let has_routes =
        matches!(network.get("engine").and_then(Value::as_str), Some("packet" | "ns3"));
    if let (true, Some(Value::Array(links))) = (has_routes, network.get_mut("link")) {
        let mut joined = HashSet::new();
        links.retain(|link| {
            let ends = link.get("between").and_then(Value::as_array).into_iter().flatten();
            joined.insert(ends.map(Value::to_string).collect::<BTreeSet<_>>())
        });
    }
}

fn add_missing(scenario: &mut Table, keys: &[(&str, &str)]) {
    for (key, value) in keys {
        add(scenario, key, &value.parse().expect("the migration's values are TOML"));
    }
}

fn add(table: &mut Table, key: &str, value: &Value) {
    let Some((first, rest)) = key.split_once('.') else {
        table.entry(key).or_insert_with(|| value.clone());
        return;
    };
    let inner = match table.get_mut(first) {
        Some(Value::Array(items)) => items.iter_mut().collect(),
        other => Vec::from_iter(other),
    };
    inner.into_iter().filter_map(Value::as_table_mut).for_each(|inner| add(inner, rest, value));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::schema;

    #[test]
    fn a_key_is_added_only_where_its_table_is_and_it_is_not() {
        let mut scenario: Table = "a = { given = 1 }\nlist = [{}, { b = 3 }]".parse().unwrap();
        let keys = [("top", "'x'"), ("a.given", "2"), ("list.b", "4"), ("absent.c", "5")];
        add_missing(&mut scenario, &keys);
        let expected = "a = { given = 1 }\nlist = [{ b = 4 }, { b = 3 }]\ntop = 'x'";
        assert_eq!(scenario, expected.parse().unwrap());
    }

    #[test]
    fn format_1_keeps_its_links_and_the_numbers_of_its_profiles() {
        let text = "grid.wind = [{ speed = { file = 'kmh.csv', uneven = false } }]
            network = { engine = 'packet', link = [{ between = ['a', 'b'] }, { between = ['b', 'a'] }] }";
        let mut scenario: Table = text.parse().unwrap();
        migrate(&mut scenario, 1);
        assert_eq!(scenario["grid"]["wind"][0]["speed"]["unit"].as_str(), Some("none"));
        assert_eq!(scenario["network"]["link"].as_array().map(Vec::len), Some(1));
    }

    #[test]
    fn format_1_keeps_its_drawings_and_its_layouts_batteries() {
        let text = "network = { layout = [{ coordinates = 'auto' }], node = [{ battery = '0s' }, { battery = '1s' }] }";
        let mut scenario: Table = text.parse().unwrap();
        migrate(&mut scenario, 1);
        assert_eq!(scenario["network"]["layout"][0]["coordinates"].as_str(), Some("fitted"));
        assert_eq!(scenario["network"]["node"], "[{}, { battery = '1s' }]".parse().unwrap());
    }

    #[test]
    fn format_1_keeps_a_falsified_value_and_not_its_unused_scale() {
        let event =
            |falsify| format!("event = [{{ compromise.falsify = {falsify} }}]").parse::<Table>();
        let mut scenario = event("{ value = 1.0, scale = 2.0 }").unwrap();
        migrate(&mut scenario, 1);
        assert_eq!(Ok(scenario), event("{ value = 1.0 }"));
    }

    #[test]
    fn every_migrated_key_is_one_of_the_scenario() {
        let tables = schema::tables();
        for (key, value) in FORMAT_1 {
            let (path, name) = key.rsplit_once('.').unwrap_or(("", key));
            let table = tables.iter().find(|table| table.path == path).map(|table| table.schema);
            let table = table.or(path.is_empty().then(|| &*schema::SCHEMA)).expect(key);
            assert!(schema::keys(table).any(|(known, _)| known == name), "{key}");
            assert!(value.parse::<Value>().is_ok(), "{key}");
        }
    }
}
