//! Words and units for an axis, for keys and for metrics that have no definition.

use gridloom_core::metric::MetricDef;

use crate::scenario::description_of;

/// By the last word of a name. `min` is left out, since it may mean the least.
const ENDINGS: [(&str, &str); 13] = [
    ("s", "s"),
    ("ms", "ms"),
    ("kw", "kW"),
    ("kwh", "kWh"),
    ("kvar", "kvar"),
    ("kva", "kVA"),
    ("kv", "kV"),
    ("pu", "pu"),
    ("hz", "Hz"),
    ("km", "km"),
    ("db", "dB"),
    ("bytes", "bytes"),
    ("percent", "%"),
];
/// By a phrase in the first sentence of a key's description.
const PHRASES: [(&str, &str); 9] = [
    ("in per unit", "pu"),
    ("in degrees", "degrees"),
    ("in 1/s", "1/s"),
    ("bytes", "bytes"),
    ("he chance", "probability"),
    ("added chance", "probability"),
    ("he share of", "share"),
    ("as a share of", "share"),
    ("from 0 to 1", "share"),
];

/// A dotted key in words, such as "Link 1 loss", and its unit if its values are bare numbers.
pub(super) fn of_key(key: &str) -> (String, &'static str) {
    let dotted = key.replace('[', ".").replace(']', "");
    let steps: Vec<&str> = dotted.split('.').map(str::trim).filter(|it| *it != "*").collect();
    let is_index = |step: &&str| step.parse::<usize>().is_ok();
    let named = steps.iter().rposition(|step| !is_index(step)).unwrap_or(0);
    let (owners, own) = steps.split_at(named);
    let owner = match owners {
        // An agent's argument is named by its author.
        [.., "args"] => &[],
        [.., "network", "ideal"] => &["ideal", "network"][..],
        [.., _, index] if is_index(index) => &owners[owners.len() - 2..],
        _ => &owners[owners.len().saturating_sub(1)..],
    };
    let (name, ending) = split_unit(&own.join(" "));
    let description = description_of(&steps).unwrap_or_default().replace('\n', " ");
    let sentence = description.split(". ").next().unwrap_or_default();
    let described = PHRASES.iter().find(|(phrase, _)| sentence.contains(phrase));
    let unit = described.map_or(ending, |&(_, unit)| unit);
    (in_words(&format!("{} {name}", owner.join(" "))), unit)
}

/// A metric's label and unit. One with no definition is named by the last part of its key.
pub(super) fn of_metric(metric: &str, def: &MetricDef) -> (String, String) {
    if def.label != metric {
        return (def.label.to_string(), def.unit.to_string());
    }
    let own = metric.strip_prefix("agents.").and_then(|it| Some(it.split_once('.')?.1));
    let (name, unit) = split_unit(own.unwrap_or(metric));
    (in_words(&name), unit.into())
}

/// `limit` and `kW` for `limit_kw`. A rate such as `cost_per_kwh` keeps its ending.
fn split_unit(name: &str) -> (String, &'static str) {
    let (start, last) = name.rsplit_once('_').unwrap_or((name, name));
    let is_rate = start.split('_').any(|word| word == "per");
    let unit = ENDINGS.iter().find(|(ending, _)| *ending == last && !is_rate);
    unit.map_or((name.into(), ""), |&(_, unit)| (start.into(), unit))
}

fn in_words(name: &str) -> String {
    let words = name.trim().replace(['_', '.'], " ");
    let mut letters = words.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_has_words_and_the_unit_that_the_reference_gives_it() {
        for (key, label, unit) in [
            ("duration", "Duration", ""),
            ("network.ideal.loss", "Ideal network loss", "probability"),
            ("network.link[1].loss", "Link 1 loss", "probability"),
            ("event.*.degrade.loss", "Degrade loss", "probability"),
            ("traffic.size", "Traffic size", "bytes"),
            ("traffic.ping.size", "Ping size", "bytes"),
            ("grid.tolerance", "Grid tolerance", "pu"),
            ("grid.storage.0.soc", "Storage 0 soc", "share"),
            ("grid.wind.0.power_factor", "Wind 0 power factor", ""),
            ("agents.voltage_control.gain", "Voltage control gain", ""),
            ("agents.python.mine.args.limit_kw", "Limit", "kW"),
            ("agents.python.mine.args.cost_per_kwh", "Cost per kwh", ""),
        ] {
            assert_eq!(of_key(key), (label.into(), unit), "{key}");
        }
    }

    #[test]
    fn a_metric_with_no_definition_is_named_by_its_key() {
        let shown = |key: &str| of_metric(key, &MetricDef::new(key.to_owned(), ""));
        assert_eq!(shown("agents.mine.load_shed_kwh"), ("Load shed".into(), "kWh".into()));
        assert_eq!(shown("agents.mine.v_min"), ("V min".into(), String::new()));
    }
}
