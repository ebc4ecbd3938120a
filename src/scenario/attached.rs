//! Tables that a scenario holds itself, in place of files.
//!
//! Each is CSV text under a file's name that is made from its digest. So equal names mean equal
//! tables, a sweep sees a change of one as a change of its key, and a run can store it under that name.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use gridloom_core::input::Key;
use gridloom_import::table::{MOST_BYTES, read_csv_text};
use gridloom_results::attached::{is_attached_name, name_by_digest};
use toml::{Table, Value};

use super::document::Document;
use super::{InputError, Scenario};
use crate::paths::map_strings;

/// CSV texts by their names.
pub(crate) type Attached = BTreeMap<String, Arc<str>>;

impl Scenario {
    /// Keeps a table with the scenario, and gives the name by which any key for a CSV file takes it.
    /// Each run that reads the table stores it with its results.
    pub fn attach_table(&mut self, csv: &str) -> Result<String, InputError> {
        if csv.len() as u64 > MOST_BYTES {
            let limit = MOST_BYTES >> 20;
            return Err(InputError::plain(format!(
                "as CSV, the table is over {limit} MiB, the limit"
            )));
        }
        let text = csv.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        Ok(Arc::make_mut(&mut self.document).attach(text))
    }

    /// Frees the attached tables that no key names.
    pub fn drop_unused_tables(&mut self) {
        if self.document.attached.is_empty() {
            return;
        }
        let Document { table, attached, .. } = Arc::make_mut(&mut self.document);
        let mut named = HashSet::new();
        each_name(table, &mut |_, name| _ = named.insert(name));
        attached.retain(|name, _| named.contains(name.as_str()));
    }

    /// The same scenario with these tables too.
    pub(crate) fn with_tables(mut self, tables: &Attached) -> Scenario {
        Arc::make_mut(&mut self.document).attached.extend(tables.clone());
        self
    }
}

impl Document {
    fn attach(&mut self, text: String) -> String {
        let name = name_by_digest(&text);
        self.attached.insert(name.clone(), text.into());
        name
    }

    /// The name and text of the table that `path` names, if it is an attached one.
    pub fn attached_at(&self, path: &Path) -> Option<(&String, &Arc<str>)> {
        self.attached.get_key_value(path.to_str()?)
    }

    /// The first key that names an attached table.
    pub fn key_of_attached(&self, name: &str) -> Option<Key> {
        let mut found = None;
        each_name(&self.table, &mut |key, own| {
            found = found.take().or((own == name).then_some(key));
        });
        found
    }

    /// Attaches the stored tables that `table` names, which lie in `folder` beside its file. One
    /// that has been edited takes the name of what it now holds.
    pub fn attach_stored(&mut self, table: &mut Table, folder: &Path) {
        let mut names = BTreeMap::new();
        each_name(table, &mut |_, name| _ = names.insert(name.to_owned(), None));
        for (name, present_name) in &mut names {
            let path = folder.join(name);
            *present_name = read_csv_text(&path).ok().map(|text| self.attach(text));
            match present_name {
                None => self.changed_inputs.push((path, "cannot be read".into())),
                Some(now) if now != name => self.changed_inputs.push((path, "has changed".into())),
                Some(_) => {}
            }
        }
        if !names.is_empty() {
            let rename =
                &mut |text: &str| names.get(text).cloned().flatten().unwrap_or(text.into());
            table.iter_mut().for_each(|(_, value)| map_strings(value, rename));
        }
    }
}

/// Visits each text in `table` that has the form of an attached table's name.
fn each_name<'a>(table: &'a Table, visit: &mut dyn FnMut(Key, &'a str)) {
    // A key is made only where it is needed, since a scenario may have millions of values.
    fn within<'a>(value: &'a Value, key: &dyn Fn() -> Key, visit: &mut dyn FnMut(Key, &'a str)) {
        match value {
            Value::String(text) if is_attached_name(text) => visit(key(), text),
            Value::Array(items) => {
                (0..).zip(items).for_each(|(at, it)| within(it, &|| key().index(at), visit));
            }
            Value::Table(table) => {
                table.iter().for_each(|(name, it)| within(it, &|| key().field(name), visit));
            }
            _ => {}
        }
    }
    table.iter().for_each(|(name, value)| within(value, &|| Key::new(name), visit));
}
