//! A folder of results.
//!
//! A file is gridloom's own only if a run says that it wrote it: a finished run in its
//! `summary.json`, a killed one in the manifest that it leaves behind.

use std::collections::BTreeSet;
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use gridloom_core::RunError;
use serde::Deserialize;
use twox_hash::XxHash3_128;

use crate::arrow::BatchWriter;
use crate::attached::{is_attached_name, name_by_digest};
use crate::csv::CsvWriter;
use crate::parquet::ParquetSink;
use crate::report::{self, Page};
use crate::summary::{Status, Summary, to_json};
use crate::table::{Format, Kind, Store, TableWriter};

/// It comes first among the names, so that no half-removed run looks complete.
const SUMMARY: &str = "summary.json";
const FILES: [&str; 8] = [
    SUMMARY,
    "timing.json",
    SCENARIO,
    INPUTS,
    "charts.json",
    REPORT,
    "packets.pcap",
    "attacks.json",
];
const SCENARIO: &str = "scenario.toml";
const INPUTS: &str = "inputs.json";
const REPORT: &str = "report.html";
const TABLES: [&str; 19] = [
    "messages",
    "payloads",
    "actions",
    "grid",
    "series",
    "events",
    "hops",
    "links",
    "sites",
    "points",
    "labels",
    "picture",
    "live",
    "protection",
    "pickups",
    "curves",
    "outages",
    "runs",
    "means",
];
const TABLE_FORMATS: [&str; 2] = ["csv", "parquet"];

const RUN: &str = "run";
const SWEEP: &str = "sweep";

/// Lists each file before it is made, and is locked while the run lasts.
const MANIFEST: &str = ".gridloom-unfinished";
/// Room kept for the last summary, which must be written even when the disk is full.
const RESERVE: [u8; 16 << 10] = [b' '; _];

/// A folder that takes one run's results.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    files: Vec<String>,
    manifest: File,
    /// Why the last file that failed could not be made.
    failure: Option<String>,
}

/// What a summary says of its folder.
#[derive(Deserialize)]
struct Listing {
    #[serde(rename = "format")]
    _format: u32,
    #[serde(rename = "status")]
    _status: Status,
    /// Only a sweep has one.
    kind: Option<String>,
    files: Vec<String>,
}

impl Listing {
    fn of(folder: &Path) -> Option<Listing> {
        let file = File::open(Some(folder.join(SUMMARY)).filter(|it| it.is_file())?).ok()?;
        serde_json::from_reader(BufReader::new(file)).ok()
    }
}

/// Why a folder cannot take results.
#[derive(Debug, thiserror::Error)]
pub enum FolderError {
    /// It holds an earlier run.
    #[error("{} holds earlier results; choose another folder, or replace them with --force", .0.display())]
    Taken(PathBuf),
    /// It holds a run where a sweep is to go, or the other way round.
    #[error("{} holds the results of a {held}, which only another {held} replaces; choose another folder", path.display())]
    OtherKind {
        /// The folder.
        path: PathBuf,
        /// `"run"` or `"sweep"`.
        held: &'static str,
    },
    /// Another run is writing to it.
    #[error("another run is writing to {}; choose another folder", .0.display())]
    Busy(PathBuf),
    /// A result would take the place of a file that is not gridloom's.
    #[error("{} is in the way, and no run wrote it; choose another folder", .0.display())]
    InTheWay(PathBuf),
    /// An earlier result is an input of this run.
    #[error("{} is an input of this run, and would be replaced; choose another folder", .0.display())]
    Input(PathBuf),
    /// The user has changed an earlier run's scenario, or a table of it.
    #[error("{} has been edited since its run wrote it, and would be replaced; move it, or choose another folder", .0.display())]
    Edited(PathBuf),
    /// It cannot be made or cleared.
    #[error("cannot write to {}: {error}", path.display())]
    Unwritable {
        /// The folder.
        path: PathBuf,
        /// Why not.
        error: io::Error,
    },
}

impl Folder {
    /// Makes the folder if need be. With `force`, the files of an earlier run are removed.
    pub fn create(path: &Path, force: bool) -> Result<Folder, FolderError> {
        Folder::create_sparing(path, force, &[])
    }

    /// Like [`create`](Self::create), but refuses to remove any of the run's `inputs`.
    pub fn create_sparing(
        path: &Path,
        force: bool,
        inputs: &[PathBuf],
    ) -> Result<Folder, FolderError> {
        Folder::create_for(RUN, path, force, inputs)
    }

    /// Like [`create_sparing`](Self::create_sparing), for the results of a sweep.
    pub fn create_for_sweep(
        path: &Path,
        force: bool,
        inputs: &[PathBuf],
    ) -> Result<Folder, FolderError> {
        Folder::create_for(SWEEP, path, force, inputs)
    }

    /// Whether `file` is one that a run or a sweep has written.
    pub fn is_result(file: &Path) -> bool {
        let (Some(folder), Some(name)) = (file.parent(), file.file_name()) else { return false };
        let manifest = fs::read_to_string(folder.join(MANIFEST)).unwrap_or_default();
        let listed = Listing::of(folder).map(|it| it.files).unwrap_or_default();
        manifest.lines().chain(listed.iter().map(String::as_str)).any(|own| name == own)
    }

    fn create_for(
        kind: &'static str,
        path: &Path,
        force: bool,
        inputs: &[PathBuf],
    ) -> Result<Folder, FolderError> {
        let unwritable = |error| FolderError::Unwritable { path: path.into(), error };
        fs::create_dir_all(path).map_err(unwritable)?;
        let mut options = OpenOptions::new();
        // Windows cannot shorten a file that is open for appending.
        let manifest =
            options.read(true).write(true).create(true).truncate(false).open(path.join(MANIFEST));
        let manifest = manifest.map_err(unwritable)?;
        // Some network file systems have no locks, which is no reason to refuse them.
        if let Err(TryLockError::WouldBlock) = manifest.try_lock() {
            return Err(FolderError::Busy(path.into()));
        }
        let mut folder = Folder { path: path.into(), files: Vec::new(), manifest, failure: None };

        let held = Listing::of(path).map(|it| if it.kind.is_some() { SWEEP } else { RUN });
        if let Some(held) = held.filter(|held| *held != kind) {
            return Err(FolderError::OtherKind { path: path.into(), held });
        }
        let listed = folder.listed().map_err(unwritable)?;
        let attached = BTreeSet::from_iter(listed.iter().filter(|name| is_attached_name(name)));
        let all = names().chain(attached.into_iter().cloned());
        let present = all.filter(|name| path.join(name).symlink_metadata().is_ok());
        let (own, foreign): (Vec<_>, Vec<_>) = present.partition(|name| listed.contains(name));
        if let Some(name) = foreign.first() {
            return Err(FolderError::InTheWay(path.join(name)));
        }
        if !own.is_empty() {
            let inputs: Vec<_> = inputs.iter().flat_map(fs::canonicalize).collect();
            let is_input =
                |file: &PathBuf| file.canonicalize().is_ok_and(|it| inputs.contains(&it));
            if let Some(input) = own.iter().map(|name| path.join(name)).find(is_input) {
                return Err(FolderError::Input(input));
            }
            if !force {
                return Err(FolderError::Taken(path.into()));
            }
            if let Some(name) = own.iter().find(|name| is_edited(path, name)) {
                return Err(FolderError::Edited(path.join(name)));
            }
        }
        folder.remove(&own).map_err(unwritable)?;
        Ok(folder)
    }

    /// The files that an earlier run says it wrote.
    fn listed(&mut self) -> io::Result<Vec<String>> {
        let manifest = self.read_manifest()?;
        // `gridloom report` can add one to a finished folder.
        let report = Page::is_at(&self.path.join(REPORT), report::RUN).then_some(REPORT);
        Ok(manifest.lines().chain(report).map(String::from).chain(self.summarised()).collect())
    }

    /// On Windows the lock keeps every other handle from reading it, even in this process.
    fn read_manifest(&mut self) -> io::Result<String> {
        let mut text = String::new();
        self.manifest.rewind()?;
        (&self.manifest).take(1 << 20).read_to_string(&mut text)?;
        Ok(text)
    }

    fn summarised(&self) -> Vec<String> {
        Listing::of(&self.path).map(|it| it.files).unwrap_or_default()
    }

    fn remove(&mut self, own: &[String]) -> io::Result<()> {
        // On a full disk the note fails, and removing the files is what makes room.
        let _ = own.iter().try_for_each(|name| self.note(name));
        own.iter().try_for_each(|name| fs::remove_file(self.path.join(name)))?;
        names().for_each(|name| drop(fs::remove_file(self.partial(&name))));
        self.manifest.set_len(0)
    }

    fn note(&mut self, name: &str) -> io::Result<()> {
        self.manifest.seek(SeekFrom::End(0))?;
        self.manifest.write_all(format!("{name}\n").as_bytes())
    }

    fn partial(&self, name: &str) -> PathBuf {
        self.path.join(format!(".{name}.partial"))
    }

    /// Makes `name` this run's, unless somebody else has made such a file meanwhile.
    fn claim(&mut self, name: &str) -> io::Result<PathBuf> {
        let path = self.path.join(name);
        if !self.files.iter().any(|file| file == name) {
            if path.symlink_metadata().is_ok() {
                let why = FolderError::InTheWay(path);
                return Err(io::Error::new(io::ErrorKind::AlreadyExists, why));
            }
            self.note(name)?;
            self.files.push(name.into());
        }
        Ok(path)
    }

    /// Makes a file that is written as the run goes. One without its header is not kept.
    fn begin<W>(&mut self, name: &str, start: impl FnOnce(File) -> io::Result<W>) -> io::Result<W> {
        let begun = self.claim(name).and_then(|path| {
            start(File::create_new(&path)?).inspect_err(|_| drop(fs::remove_file(&path)))
        });
        begun.inspect_err(|error| self.failure = Some(error.to_string()))
    }

    /// Says so in the first summary, if the run failed before it could write its last.
    fn record_failure(&mut self, failure: &str) -> io::Result<()> {
        let mut summary: Summary = serde_json::from_slice(&fs::read(self.path.join(SUMMARY))?)?;
        if !summary.files.is_empty() {
            return Ok(());
        }
        summary.status = Status::Failed;
        summary.error = Some(RunError::from(io::Error::other(failure)).to_string());
        self.replace(SUMMARY, &[&to_json(&summary)])
    }

    /// Writes over the reserve, if there is one, and so needs no new room.
    fn replace(&mut self, name: &str, parts: &[&[u8]]) -> io::Result<()> {
        let partial = self.partial(name);
        let mut file =
            OpenOptions::new().write(true).create(true).truncate(false).open(&partial)?;
        parts.iter().try_for_each(|part| file.write_all(part))?;
        file.set_len(parts.iter().map(|part| part.len() as u64).sum())?;
        drop(file);
        fs::rename(partial, self.claim(name)?)
    }
}

/// The XXH3-128 of a text, in hexadecimal.
pub fn digest(text: &str) -> String {
    format!("{:032x}", XxHash3_128::oneshot(text.as_bytes()))
}

/// Whether a file that can be run again is no longer as its run wrote it. A checkout may have
/// changed its line ends.
fn is_edited(folder: &Path, name: &str) -> bool {
    let read = |name: &str| {
        Some(folder.join(name)).filter(|it| it.is_file()).and_then(|it| fs::read(it).ok())
    };
    let text = || Some(String::from_utf8_lossy(&read(name)?).replace("\r\n", "\n"));
    let stored = || serde_json::from_slice::<serde_json::Value>(&read(INPUTS)?).ok();
    match name {
        SCENARIO => stored().zip(text()).is_some_and(|(stored, text)| {
            stored["scenario"].as_str().is_some_and(|written| written != digest(&text))
        }),
        _ => is_attached_name(name) && text().is_some_and(|text| name_by_digest(&text) != name),
    }
}

/// Every name that a run may write.
fn names() -> impl Iterator<Item = String> {
    let tables = TABLES.iter().flat_map(|name| TABLE_FORMATS.map(|ext| format!("{name}.{ext}")));
    FILES.into_iter().map(String::from).chain(tables)
}

impl Store for Folder {
    fn table(
        &mut self,
        name: &str,
        columns: &[(&str, Kind)],
        format: Format,
    ) -> io::Result<Box<dyn TableWriter>> {
        match format {
            Format::Csv => self.begin(&format!("{name}.csv"), |file| {
                Ok(Box::new(CsvWriter::new(file, columns)?) as _)
            }),
            Format::Parquet => self.begin(&format!("{name}.parquet"), |file| {
                Ok(Box::new(BatchWriter::new(columns, ParquetSink::new(file, columns)?)) as _)
            }),
        }
    }

    fn stream(&mut self, name: &str) -> io::Result<Box<dyn Write + Send>> {
        self.begin(name, |file| Ok(Box::new(BufWriter::with_capacity(1 << 16, file)) as _))
    }

    fn file_in_parts(&mut self, name: &str, parts: &[&[u8]]) -> io::Result<()> {
        let is_first_summary = name == SUMMARY && !self.files.iter().any(|file| file == name);
        let mut stored = self.replace(name, parts);
        if is_first_summary {
            stored = stored.and_then(|()| fs::write(self.partial(name), RESERVE));
        } else if stored.is_err() && name != SUMMARY {
            let _ = fs::remove_file(self.partial(name));
        }
        stored.inspect_err(|error| self.failure = Some(error.to_string()))
    }

    fn folder(&self) -> Option<&Path> {
        Some(&self.path)
    }

    fn files(&self) -> Vec<String> {
        self.files.clone()
    }
}

impl Drop for Folder {
    /// The manifest stays for as long as it lists a file that the summary does not.
    fn drop(&mut self) {
        if let Some(failure) = self.failure.take() {
            let _ = self.record_failure(&failure);
        }
        let _ = fs::remove_file(self.partial(SUMMARY));
        let manifest = self.read_manifest().unwrap_or_default();
        let summarised = if manifest.is_empty() { Vec::new() } else { self.summarised() };
        let is_accounted_for =
            |name: &str| summarised.iter().any(|it| it == name) || !self.path.join(name).exists();
        if manifest.lines().all(is_accounted_for) {
            let _ = fs::remove_file(self.path.join(MANIFEST));
        }
    }
}
