//! Reads the files that a scenario names, for the crates that do no I/O.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use gridloom_bridges::opendss::{OpenDssEngine, StartError, find_library};
use gridloom_bridges::peer::WaitLimit;
use gridloom_core::input::{
    Column, Diagnostic, Diagnostics, Key, Table, Tables, Warnings, WideTable, nearest,
};
use gridloom_core::threads::Workers;
use gridloom_core::{Monitor, Time};
use gridloom_grid::circuit::Circuit;
use gridloom_grid::spec::UnitSpec;
use gridloom_grid::spec::{FeederSpec, GridSpec};
use gridloom_grid::{EngineOptions, Equipment, FeederSource, PowerFlowEngine, UnitModel};
use gridloom_import::Feeder;
use gridloom_import::pandapower::ProfileDates;
use gridloom_import::table::{Calendar, WideFile, parse_table, read_csv_text};
use gridloom_results::Start;
use gridloom_results::attached::is_attached_name;

use super::as_run::AsRun;
use super::attached::Attached;
use super::document::Document;
use super::packing::mirrored;
use super::spec::ScenarioSpec;
use super::unit_models::UnitModels;

const MOST_OPENDSS_FEEDERS: usize = 256;
/// Feeders of fewer bytes together are read on one thread.
const FEWEST_SHARED_BYTES: u64 = 1 << 20;

/// The feeders read so far, by path. A thread that wants one being read waits for it.
pub(super) type SharedFeeders =
    Arc<Mutex<HashMap<PathBuf, Arc<OnceLock<Result<Feeder, Diagnostic>>>>>>;

pub(crate) struct Files<'a> {
    feeders: Option<&'a SharedFeeders>,
    /// Those that have been read side by side, until they are asked for.
    read_ahead: RefCell<HashMap<PathBuf, Result<Feeder, Diagnostic>>>,
    unit_models: &'a UnitModels,
    document: &'a Document,
    calendar: Option<Calendar>,
    duration: Time,
    /// The key that named each file so far.
    named: RefCell<Vec<(Key, PathBuf)>>,
    /// The attached tables that have been read.
    attached: RefCell<Attached>,
    /// The files that those have read in turn.
    included: RefCell<Vec<PathBuf>>,
    monitor: RefCell<Arc<Monitor>>,
    /// By a feeder's path as written.
    profile_dates: RefCell<HashMap<PathBuf, ProfileDates>>,
    /// The files of profiles that have been split into columns.
    wide: RefCell<HashMap<PathBuf, Result<Rc<WideFile>, Diagnostic>>>,
    warnings: RefCell<Warnings>,
    /// Each copy of a feeder, and each device that follows a file, brings the same warnings again.
    warned: RefCell<HashSet<Diagnostic>>,
}

impl<'a> Files<'a> {
    pub(super) fn new(
        document: &'a Document,
        feeders: Option<&'a SharedFeeders>,
        unit_models: &'a UnitModels,
        spec: &ScenarioSpec,
    ) -> Result<Files<'a>, Diagnostics> {
        let top = Key::default();
        top.require(
            "time_zone",
            spec.time_zone.is_none() || spec.start.is_some(),
            "come with `start`",
        )?;
        let calendar =
            spec.start.as_ref().map(|start| Calendar::new(start, spec.time_zone.as_deref()));
        let is_zone = |why: &String| why.contains("no time zone named");
        let blame = |why| top.field(if is_zone(&why) { "time_zone" } else { "start" }).error(why);
        let calendar = calendar.transpose().map_err(blame)?;
        Ok(Files {
            feeders,
            unit_models,
            document,
            calendar,
            duration: spec.duration,
            read_ahead: RefCell::default(),
            named: RefCell::default(),
            attached: RefCell::default(),
            included: RefCell::default(),
            monitor: RefCell::default(),
            profile_dates: RefCell::default(),
            wide: RefCell::default(),
            warnings: RefCell::default(),
            warned: RefCell::default(),
        })
    }

    /// Lets the interruption of a run cut short its waits for OpenDSS.
    pub fn set_monitor(&self, monitor: &Arc<Monitor>) {
        self.monitor.replace(monitor.clone());
    }

    fn find(&self, path: &Path, key: &Key) -> Result<PathBuf, Diagnostic> {
        self.find_from(self.document.folder_of(key), path, key)
    }

    /// The path of a CSV file, or the name of an attached table.
    fn find_table(&self, path: &Path, key: &Key) -> Result<PathBuf, Diagnostic> {
        if let Some((name, text)) = self.document.attached_at(path) {
            self.attached.borrow_mut().insert(name.clone(), text.clone());
            return Ok(path.into());
        }
        self.find(path, key).map_err(|error| match path.to_str() {
            Some(name) if is_attached_name(name) => key.error(format!(
                "the table {name} is not with this scenario; set the table again, or copy that \
                 file here from the results of a run that had it"
            )),
            _ => error,
        })
    }

    /// The text of what [`find_table`](Self::find_table) has found.
    fn table_text(&self, path: &Path) -> Result<Cow<'a, str>, Diagnostic> {
        match self.document.attached_at(path) {
            Some((_, text)) => Ok(Cow::Borrowed(text)),
            None => read_csv_text(path).map(Cow::Owned),
        }
    }

    /// A folder, which by default is that of the file that gives the key `beside`.
    pub fn find_folder(&self, path: &Path, key: &Key, beside: &Key) -> Result<PathBuf, Diagnostic> {
        let base = self.document.folder_of(if path == Path::new(".") { beside } else { key });
        self.find_from(base, path, key)
    }

    /// Adds to the inputs files that others have read.
    pub fn include(&self, files: Vec<PathBuf>) {
        self.included.borrow_mut().extend(files);
    }

    fn locate(&self, folder: &Path, path: &Path) -> PathBuf {
        match &self.document.mirror {
            Some(mirror) => mirrored(mirror, &folder.join(path)),
            None => folder.join(path),
        }
    }

    fn find_from(&self, folder: &Path, path: &Path, key: &Key) -> Result<PathBuf, Diagnostic> {
        let path = self.locate(folder, path);
        let whole = std::path::absolute(&path).and_then(|whole| whole.metadata().map(|_| whole));
        let whole = whole.map_err(|error| key.error(cannot_read(&path, &error)))?;
        self.named.borrow_mut().push((key.clone(), whole));
        Ok(path)
    }

    /// The date of time 0, if the scenario gives one.
    pub fn start(&self) -> Option<Start> {
        self.calendar.as_ref().map(|it| Start { at: it.start().clone(), has_zone: it.has_zone() })
    }

    /// Takes the warnings so far.
    pub fn take_warnings(&self) -> Warnings {
        self.warnings.take()
    }

    /// Every file that has been read, each once.
    pub fn inputs(&self) -> Vec<PathBuf> {
        let sources = self.document.sources.iter().map(|source| source.path.clone());
        let named = self.named.borrow();
        let all = sources.filter(|path| path.is_file()).chain(named.iter().map(|it| it.1.clone()));
        let all = all.chain(self.included.borrow().clone()).flat_map(std::path::absolute);
        let mut seen = HashSet::new();
        all.filter(|path| !path.is_dir() && seen.insert(path.clone())).collect()
    }

    /// The scenario with its defaults filled in, and the files that it has named.
    pub fn scenario_as_run(&self, spec: &ScenarioSpec) -> Result<AsRun, toml::ser::Error> {
        AsRun::new(
            spec,
            self.document.project(),
            self.named.borrow().clone(),
            self.attached.borrow().clone(),
        )
    }

    /// Whether the programs, libraries and Python files that the scenario names may be run.
    pub fn runs_code(&self) -> bool {
        self.document.runs_code
    }
}

/// Why a file cannot be read and, if it is not there, the nearest name that is.
pub(super) fn cannot_read(path: &Path, error: &io::Error) -> String {
    if error.kind() != io::ErrorKind::NotFound {
        return format!("cannot read {}: {error}", path.display());
    }
    if crate::paths::is_unresolved(path) {
        let advice = "run the command in the folder that holds its inputs unchanged";
        return format!("the stored run's {} is no longer where it was; {advice}", path.display());
    }
    let folder = path.parent().unwrap_or(Path::new("")).join(".");
    let entries = folder.read_dir().into_iter().flatten().flatten().take(10_000);
    let mut names: Vec<_> =
        entries.map(|it| it.file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let advice = match nearest(&name, names.iter().map(String::as_str)) {
        _ if name.contains(|c: char| c == '\\' || c.is_control()) => {
            "; write paths with forward slashes".into()
        }
        Some(near) if near != name => format!("; did you mean `{near}`?"),
        _ => String::new(),
    };
    format!("there is no file {}{advice}", path.display())
}

impl Tables for Files<'_> {
    fn read(&self, path: &Path, key: &Key, columns: &[Column<'_>]) -> Result<Table, Diagnostic> {
        let path = self.find_table(path, key)?;
        let table = parse_table(&path, &self.table_text(&path)?, columns, self.calendar.as_ref())?;
        table.warnings.iter().for_each(|warning| self.warn(warning.clone()));
        Ok(table)
    }

    fn read_wide(
        &self,
        path: &Path,
        key: &Key,
        sought: Option<&str>,
    ) -> Result<Rc<dyn WideTable>, Diagnostic> {
        let split = |path: &PathBuf| {
            WideFile::parse(path, &self.table_text(path)?, sought, self.calendar.as_ref())
                .map(Rc::new)
        };
        Ok(self
            .wide
            .borrow_mut()
            .entry(self.find_table(path, key)?)
            .or_insert_with_key(split)
            .clone()?)
    }

    fn warn(&self, warning: Diagnostic) {
        if self.warned.borrow_mut().insert(warning.clone()) {
            self.warnings.borrow_mut().push(warning);
        }
    }

    fn duration(&self) -> Time {
        self.duration
    }

    fn start_date_ms(&self) -> i64 {
        self.calendar.as_ref().map_or(0, |it| it.start().timestamp().as_millisecond().max(0))
    }

    fn time_of_year(&self) -> Time {
        self.calendar.as_ref().map_or(Time::ZERO, Calendar::time_of_year)
    }
}

fn read_feeder(path: &Path, shared: Option<&SharedFeeders>) -> Result<Feeder, Diagnostic> {
    let Some(shared) = shared else { return Feeder::read(path) };
    let mut all = shared.lock().unwrap_or_else(PoisonError::into_inner);
    let own = all.entry(path.to_owned()).or_default().clone();
    drop(all);
    own.get_or_init(|| Feeder::read(path)).clone()
}

impl FeederSource for Files<'_> {
    fn unit_model(&self, spec: &UnitSpec, key: &Key) -> Result<Box<dyn UnitModel>, Diagnostic> {
        self.unit_models.make(spec, key)
    }

    fn read_ahead(&self, files: &[(&Path, Key)]) {
        let paths = files.iter().map(|(path, key)| self.locate(self.document.folder_of(key), path));
        let paths = HashSet::<_>::from_iter(paths);
        let bytes: u64 = paths.iter().flat_map(|path| path.metadata()).map(|it| it.len()).sum();
        if paths.len() > 1 && bytes >= FEWEST_SHARED_BYTES {
            let shared = self.feeders;
            let read = |path: PathBuf| (read_feeder(&path, shared), path);
            let all = Workers::default().map(Vec::from_iter(paths), read);
            self.read_ahead.replace(all.into_iter().map(|(feeder, path)| (path, feeder)).collect());
        }
    }

    fn read(&self, written: &Path, key: &Key) -> Result<Circuit, Diagnostic> {
        let path = self.find(written, key)?;
        let ready = self.read_ahead.borrow_mut().remove(&path);
        let feeder = ready.unwrap_or_else(|| read_feeder(&path, self.feeders))?;
        self.include(feeder.files);
        feeder.warnings.into_iter().for_each(|warning| self.warn(warning));
        let dates = feeder.profile_dates.map(|dates| (written.to_owned(), dates));
        self.profile_dates.borrow_mut().extend(dates);
        Ok(feeder.circuit)
    }

    fn profile_start(&self, path: &Path, key: &Key) -> Result<Option<Time>, Diagnostic> {
        let (all, warn) = (self.profile_dates.borrow(), |why| self.warn(key.error(why)));
        let start =
            all.get(path).map(|it| it.start_of(self.calendar.as_ref(), self.duration, warn));
        start.transpose().map_err(|why| key.error(why))
    }

    fn other_engine(
        &self,
        spec: &GridSpec,
        path: &Path,
        key: &Key,
        circuit: Circuit,
        options: &EngineOptions,
    ) -> Result<(Equipment, Box<dyn PowerFlowEngine>), Diagnostic> {
        let (grid, script) = (Key::new("grid"), self.find(path, key)?);
        let engine = grid.field("engine");
        if script.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json")) {
            let name = path.display();
            return Err(engine.error(format!("OpenDSS cannot read the pandapower file {name}")));
        }
        let copies = |it: &FeederSpec| {
            it.name.expand(|name| Ok(vec![name.to_owned()])).map_or(0, |all| all.len())
        };
        if spec.feeders.iter().map(copies).sum::<usize>() > MOST_OPENDSS_FEEDERS {
            let why =
                format!("OpenDSS takes at most {MOST_OPENDSS_FEEDERS} feeders, a process each");
            return Err(engine.error(why));
        }
        if let Some(former) = options.grid_forming.first().map(|&id| circuit.full_name(id)) {
            let why = format!("OpenDSS has no islands, so `{former}` cannot be `grid_forming`");
            return Err(engine.error(why));
        }
        let (library, library_key) = match &spec.opendss.library {
            Some(path) => {
                let key = grid.field("opendss").field("library");
                // The loader would search the system's folders for a bare name.
                (Path::new(".").join(self.find(path, &key)?), key)
            }
            None => {
                let advice = "or give the library's path as `grid.opendss.library`";
                let missing = |why| engine.error(format!("OpenDSS is missing: {why}, {advice}"));
                (find_library().map_err(missing)?, engine)
            }
        };
        let timeout = Duration::from_nanos(spec.opendss.timeout.nanos());
        let wait_limit = WaitLimit { timeout, monitor: self.monitor.borrow().clone() };
        let launch = crate::opendss::launch(library, wait_limit);
        match OpenDssEngine::start(&launch, &script, circuit, options) {
            Ok((equipment, engine)) => Ok((equipment, Box::new(engine))),
            Err(StartError::Library(error)) => Err(library_key.error(error)),
            Err(StartError::Script(diagnostic)) => Err(diagnostic),
            Err(StartError::Feeder(error)) => Err(key.error(error)),
        }
    }
}
