//! The files behind a scenario, merged into one table, and the way back from a key to its file.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use gridloom_core::input::{Diagnostic, Key, short_place};
use gridloom_import::file::read_text;
use gridloom_results::StoredRun;
use toml::{Table, Value};

use super::attached::Attached;
use super::diagnostics::InputError;
use super::files::cannot_read;
use super::merge::{Merged, Merger};
use super::migration::migrate;
use super::overrides;
use super::packing::mirrored;
use super::spans::Spans;
use crate::paths::{Located, map_strings};

/// The most bytes in a scenario, with the files that it extends.
const MOST_BYTES: u64 = 16 << 20;
/// The most marks that begin a key, a value or a line: room for 100,000 nodes and their links.
/// Parsing takes up to 500 bytes of memory for each.
const MOST_MARKS: usize = 2_000_000;
/// The longest chain of `extends`.
const MOST_FILES: usize = 32;

#[derive(Debug, Clone)]
pub(super) struct Document {
    /// The scenario's own file, then each that the one before it extends.
    pub sources: Vec<Arc<Source>>,
    pub table: Table,
    /// The keys changed since the files were read, and how the user wrote each.
    pub changed: Vec<(Key, String)>,
    /// A folder that holds copies of the files that it names, each under its absolute path.
    pub mirror: Option<PathBuf>,
    /// Whether building it may start, load or reach what it names.
    pub runs_code: bool,
    /// If a file is a stored run's: the inputs that are no longer as that run read them, and how.
    pub changed_inputs: Vec<(PathBuf, String)>,
    pub attached: Attached,
}

#[derive(Debug)]
pub(super) struct Source {
    pub path: PathBuf,
    pub text: String,
    /// What its paths are relative to: its own folder, or the project of a stored run.
    pub folder: PathBuf,
    /// How it was laid over the file that it extends.
    pub merged: OnceLock<Merged>,
    /// Parsed only when a key is looked for.
    spans: OnceLock<Spans>,
}

/// Where a key was given.
pub(super) enum Origin<'a> {
    /// In a file; `exact` unless only a table round it is there.
    File {
        source: &'a Source,
        span: Range<usize>,
        exact: bool,
    },
    Changed(&'a str),
}

impl Document {
    /// `places` are where to look first for the inputs of a stored run.
    pub fn load(path: &Path, places: &[PathBuf]) -> Result<Document, InputError> {
        let text = read_text(path, MOST_BYTES)
            .map_err(|error| InputError::plain(cannot_read(path, &error)))?;
        Document::parse(path, text, places)
    }

    pub fn new(sources: Vec<Arc<Source>>, table: Table) -> Document {
        let (changed, changed_inputs, attached) = Default::default();
        Document {
            sources,
            table,
            changed,
            mirror: None,
            runs_code: true,
            changed_inputs,
            attached,
        }
    }

    pub fn parse(path: &Path, text: String, places: &[PathBuf]) -> Result<Document, InputError> {
        let mut document = Document::new(Vec::new(), Table::new());
        let (mut tables, mut next) = (Vec::new(), Some((path.to_owned(), text)));
        let mut size = Size::default();
        while let Some((path, text)) = next.take() {
            size.add(&text).map_err(|why| Diagnostic::in_file(&path, why))?;
            let mut source = Source::new(path, text);
            let mut table: Table = source.text.parse().map_err(|_| InputError::syntax(&source))?;
            if let Some(format) = StoredRun::format_of_scenario(&source.path) {
                migrate(&mut table, format);
                let located = Located::find(&source.folder, format, places);
                let resolve = &mut |text: &str| located.resolve(text);
                table.iter_mut().for_each(|(_, value)| map_strings(value, resolve));
                source.folder = located.project;
                document.changed_inputs.extend(located.changes);
            }
            document.attach_stored(&mut table, source.path.parent().unwrap_or(Path::new("")));
            let source = Arc::new(source);
            document.sources.push(source.clone());
            let blame = |field, why| {
                InputError::at(&source, source.find(&Key::new(field), &Table::new()).1, why)
            };
            let merger = Merger::take_from(&mut table).map_err(|(field, why)| blame(field, why))?;
            if let Some(base) = table.remove("extends") {
                let base = document.read_base(&source.folder, &base);
                next = Some(base.map_err(|why| blame("extends", why))?);
            }
            tables.push((source, merger, table));
        }
        for (source, merger, table) in tables.into_iter().rev() {
            source.merged.get_or_init(|| merger.merge(&mut document.table, table));
        }
        // `start` may be written as one of TOML's own dates.
        if let Some(start @ Value::Datetime(_)) = document.table.get_mut("start") {
            *start = start.as_datetime().map(ToString::to_string).unwrap_or_default().into();
        }
        Ok(document)
    }

    /// The path and text of the file that the last source extends.
    fn read_base(&self, folder: &Path, base: &Value) -> Result<(PathBuf, String), String> {
        let path = folder.join(base.as_str().ok_or("expected a file's name in quotes")?);
        let real = path.canonicalize().map_err(|error| cannot_read(&path, &error))?;
        if self.sources.iter().any(|source| source.path.canonicalize().is_ok_and(|it| it == real)) {
            return Err(format!("`extends` goes in a circle, back to {}", path.display()));
        }
        if self.sources.len() >= MOST_FILES {
            return Err(format!("`extends` goes through over {MOST_FILES} files, the limit"));
        }
        let text = read_text(&path, MOST_BYTES).map_err(|error| cannot_read(&path, &error))?;
        Ok((path, text))
    }

    pub fn set(
        &mut self,
        key: &str,
        value: &dyn Fn(Option<&Value>) -> Value,
    ) -> Result<(), InputError> {
        let changed = overrides::set(&mut self.table, key, value)
            .map_err(|why| InputError::plain(format!("cannot set `{key}`: {why}")))?;
        self.changed.extend(changed.into_iter().map(|changed| (changed, key.to_owned())));
        Ok(())
    }

    /// The change or the first file that gives the most of `key`.
    pub fn origin(&self, key: &Key) -> Origin<'_> {
        let change =
            |fits: &dyn Fn(&Key) -> bool| self.changed.iter().rfind(|(changed, _)| fits(changed));
        if let Some((_, written)) = change(&|changed| key.0.starts_with(&changed.0)) {
            return Origin::Changed(written);
        }
        let found = self.sources.iter().rev().map(|source| (source, source.find(key, &self.table)));
        let (source, (depth, span)) =
            found.max_by_key(|(_, (depth, _))| *depth).expect("one file at least");
        let exact = depth == key.0.len();
        match change(&|changed| !exact && changed.0.starts_with(&key.0)) {
            Some((_, written)) => Origin::Changed(written),
            None => Origin::File { source, span, exact },
        }
    }

    /// The folder that a path given at `key` is relative to.
    pub fn folder_of(&self, key: &Key) -> &Path {
        match (self.sources.len() > 1).then(|| self.origin(key)) {
            Some(Origin::File { source, .. }) => &source.folder,
            _ => &self.sources[0].folder,
        }
    }

    /// The folder that the paths of the scenario's own file are relative to.
    pub fn project(&self) -> PathBuf {
        let folder = &self.sources[0].folder;
        self.mirror.as_ref().map_or_else(|| folder.clone(), |mirror| mirrored(mirror, folder))
    }
}

impl Source {
    pub fn new(path: PathBuf, text: String) -> Source {
        let folder = path.parent().unwrap_or(Path::new("")).into();
        Source { path, text, folder, merged: OnceLock::new(), spans: OnceLock::new() }
    }

    /// Its name, and the line on which `span` begins.
    pub fn place(&self, span: &Range<usize>) -> String {
        let line = self.text.bytes().take(span.start).filter(|&it| it == b'\n').count();
        short_place(&self.path, Some(line + 1))
    }

    /// A line for each array of its base of which it has dropped items without saying so.
    pub fn dropped_items(&self, merged: &Table) -> impl Iterator<Item = String> {
        self.merged.get().into_iter().flat_map(|it| &it.dropped).map(|(path, warning)| {
            let key = path.split('.').fold(Key::default(), |key, step| key.field(step));
            format!("{}: {warning}", self.place(&self.find(&key, merged).1))
        })
    }

    fn find(&self, key: &Key, merged: &Table) -> (usize, Range<usize>) {
        let offset_of = |path: &str| self.merged.get()?.offsets.get(path).copied();
        self.spans.get_or_init(|| Spans::of(&self.text)).find(key, merged, offset_of)
    }
}

/// How much of the limits a scenario's files have used.
#[derive(Default)]
struct Size {
    bytes: u64,
    marks: usize,
}

impl Size {
    fn add(&mut self, text: &str) -> Result<(), String> {
        self.bytes += text.len() as u64;
        let mut last = 0;
        for mark in text.bytes().filter(|byte| b"=,.[{\n".contains(byte)) {
            // Each further dot of a key makes a whole table.
            self.marks += if [last, mark] == *b".." { 4 } else { 1 };
            last = mark;
        }
        let limit = match self {
            Size { bytes, .. } if *bytes > MOST_BYTES => format!("{} MiB", MOST_BYTES >> 20),
            Size { marks, .. } if *marks > MOST_MARKS => {
                format!("{MOST_MARKS} keys, values and lines")
            }
            _ => return Ok(()),
        };
        Err(format!("the scenario is over the limit of {limit}; put long series in CSV files"))
    }
}
