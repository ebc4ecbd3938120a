//! Serde's errors in the manual's words.

use gridloom_core::input::{Key, KeyStep, nearest};

use super::schema;

/// What serde found wrong, and where.
pub(super) struct SerdeError {
    pub key: Key,
    kind: Kind,
}

enum Kind {
    UnknownKey { name: String, known: Vec<String> },
    MissingKey(String),
    Other(String),
}

/// Rust's names for kinds of value, and the manual's.
const WORDS: [(&str, &str); 13] = [
    ("floating point", "the number"),
    ("integer", "the number"),
    ("string", "the text"),
    ("boolean", "the value"),
    ("sequence", "a list"),
    ("map", "a table"),
    ("a sequence", "a list in square brackets"),
    ("a boolean", "`true` or `false`, without quotes"),
    ("a string", "text in quotes"),
    ("path string", "a file's name in quotes"),
    ("f64", "a number, without quotes or a unit"),
    ("u8", "a whole number from 0 to 255"),
    ("u32", "a whole number from 0 to 4294967295"),
];

impl SerdeError {
    pub fn new(key: Key, message: &str) -> SerdeError {
        // Serde reads a list where a table belongs as the table's values in order.
        let prefixes = (0..key.0.len()).filter(|&at| matches!(key.0[at], KeyStep::Index(_)));
        let is_table = |key: &Key| schema::at(key).is_some_and(|it| it.get("properties").is_some());
        if let Some(key) = prefixes.map(|at| Key(key.0[..at].to_vec())).find(is_table) {
            let why = format!("`{key}` is one table, not a list; head it with single brackets");
            return SerdeError { key, kind: Kind::Other(why) };
        }
        let (said, expected) = message.rsplit_once(", expected ").unwrap_or((message, ""));
        let known: Vec<String> = expected.split('`').skip(1).step_by(2).map(Into::into).collect();
        let named = |lead| Some(said.strip_prefix(lead)?.strip_suffix('`')?.to_owned());
        let kind = if let Some(name) = named("unknown field `") {
            Kind::UnknownKey { name, known }
        } else if let Some(name) = named("missing field `") {
            Kind::MissingKey(name)
        } else if let Some(name) = named("unknown variant `") {
            let advice = stand_in(&name, &known).map_or_else(|| offer(&name, &known), Into::into);
            Kind::Other(format!("unknown choice `{name}`; {advice}"))
        } else if expected == "string only" {
            // Serde does not tell what it found in place of a choice.
            let choices = schema::at(&key).map(schema::choices).unwrap_or_default();
            let choices = Vec::from_iter(choices.iter().map(|(name, _)| format!("\"{name}\"")));
            Kind::Other(format!("expected a choice in quotes: {}", choices.join(", ")))
        } else if let Some(("invalid type" | "invalid value", found)) = said.split_once(": ") {
            Kind::Other(mismatch(&key, found, expected))
        } else {
            Kind::Other(message.into())
        };
        SerdeError { key, kind }
    }

    /// The key that is in error, even if it is not there.
    pub fn subject(&self) -> Key {
        self.missing_key().map_or_else(|| self.key.clone(), |name| self.key.field(name))
    }

    pub fn missing_key(&self) -> Option<&str> {
        if let Kind::MissingKey(name) = &self.kind { Some(name) } else { None }
    }

    /// The key of which an unknown one seems to be a misspelling.
    pub fn meant_key(&self) -> Option<&str> {
        let Kind::UnknownKey { name, known } = &self.kind else { return None };
        nearest(name, known.iter().map(String::as_str)).filter(|near| is_slip(name, near))
    }

    pub fn message(&self) -> String {
        match &self.kind {
            Kind::UnknownKey { name, known } => {
                match owning_table(name).filter(|_| self.meant_key().is_none()) {
                    Some(owning_table) => format!(
                        "the key `{name}` belongs {owning_table}; the keys here are: {}",
                        known.join(", ")
                    ),
                    None => format!("unknown key `{name}`; {}", offer(name, known)),
                }
            }
            Kind::MissingKey(name) => format!("the key `{name}` is missing"),
            Kind::Other(message) => message.clone(),
        }
    }
}

fn offer(name: &str, known: &[String]) -> String {
    match nearest(name, known.iter().map(String::as_str)) {
        Some(best) => format!("did you mean `{best}`?"),
        None => format!("expected one of: {}", known.join(", ")),
    }
}

/// What to write for a cellular technology that has no model of its own.
fn stand_in(name: &str, known: &[String]) -> Option<&'static str> {
    let letters = name.to_lowercase().replace(['-', '_', ' '], "");
    let narrowband = ["ltem", "ltem1", "catm", "catm1", "emtc", "nbiot", "catnb1", "catnb2"];
    (narrowband.contains(&letters.as_str()) && known.iter().any(|it| it == "lte")).then_some(
        "LTE-M and NB-IoT have no model of their own. The nearest is \"lte\" with `bandwidth = \
         \"1.4MHz\"` and a long `idle.paging_cycle`; docs/network/idle.md says how near that comes",
    )
}

fn is_slip(name: &str, near: &str) -> bool {
    strsim::osa_distance(&name.chars().take(64).collect::<String>().to_lowercase(), near) <= 2
}

/// Where a key belongs that is spelt right but is under the wrong header, if that is one place.
fn owning_table(name: &str) -> Option<String> {
    let has_key = |table| schema::keys(table).any(|(key, _)| key == name);
    if has_key(&schema::SCHEMA) {
        return Some("at the top level, above the first `[table]`".into());
    }
    let mut owners = schema::tables().into_iter().filter(|table| has_key(table.schema));
    let only = owners.next().filter(|_| owners.next().is_none())?;
    Some(format!("under `{}`", only.header()))
}

fn mismatch(key: &Key, found: &str, expected: &str) -> String {
    let reworded =
        WORDS.iter().find_map(|(old, new)| Some(format!("{new}{}", found.strip_prefix(old)?)));
    let expected = match WORDS.iter().find(|(old, _)| *old == expected) {
        _ if (found, expected) == ("map", "a sequence") => {
            &format!("a list of tables, each headed with double brackets as `[[{key}]]`")
        }
        Some((_, new)) => *new,
        None if expected == "struct ProfileSpec" => {
            "a profile, such as `{ file = \"day.csv\" }` or the constant `{ values = [0.2], every = \"1h\" }`"
        }
        None if expected.starts_with("struct ") => "a table",
        None if matches!(expected, "u16" | "u64" | "usize") => {
            "a whole number that is not negative"
        }
        None => expected,
    };
    format!("expected {expected}, but found {}", reworded.as_deref().unwrap_or(found))
}
