//! The runs that an unfinished sweep has made, so that it can resume.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Trial, TrialResult};
use crate::Scenario;
use crate::run::inputs::{of_file as digest_of_file, of_text as digest};

const FILE: &str = "journal.jsonl";

/// A file with a line for each finished run. A run is reused only if the program, the scenario,
/// the trial and every file that it read are as they were.
pub(super) struct Journal {
    path: PathBuf,
    file: File,
    scenario: String,
    earlier: HashMap<String, Line>,
    /// Each input file's digest; `None` if it cannot be read.
    digests: HashMap<PathBuf, Option<String>>,
}

#[derive(Serialize, Deserialize)]
struct Line {
    key: String,
    digests: Vec<Option<String>>,
    result: TrialResult,
}

impl Journal {
    /// Whether `folder` holds a sweep that can be resumed.
    pub fn is_in(folder: &Path) -> bool {
        folder.join(FILE).is_file()
    }

    /// Opens the journal in `folder`, or starts one. `code` stands for whatever else decides a
    /// run, such as agents that are not in the scenario.
    pub fn open(folder: &Path, scenario: &Scenario, code: &str) -> io::Result<Journal> {
        let path = folder.join(FILE);
        let mut file = File::options().read(true).append(true).create(true).open(&path)?;
        // The last line of a killed sweep may be cut short.
        let lines = BufReader::new(&file).split(b'\n').map_while(Result::ok);
        let lines = lines.filter_map(|line| serde_json::from_slice::<Line>(&line).ok());
        let earlier = lines.map(|line| (line.key.clone(), line)).collect();
        file.write_all(b"\n")?;
        let files: Vec<_> = scenario.paths().map(std::path::absolute).collect::<Result<_, _>>()?;
        let all = format!("{} {code} {files:?} {}", env!("CARGO_PKG_VERSION"), scenario.table());
        Ok(Journal { path, file, scenario: digest(&all), earlier, digests: HashMap::new() })
    }

    fn key(&self, trial: &Trial) -> String {
        digest(&format!("{} {trial:?}", self.scenario))
    }

    fn digests(&mut self, inputs: &[PathBuf]) -> Vec<Option<String>> {
        let mut of = |path: &PathBuf| {
            self.digests.entry(path.clone()).or_insert_with(|| digest_of_file(path).ok()).clone()
        };
        inputs.iter().map(&mut of).collect()
    }

    /// An earlier result of this trial that still holds.
    pub(super) fn recall(&mut self, trial: &Trial) -> Option<TrialResult> {
        let line = self.earlier.remove(&self.key(trial))?;
        let same =
            line.digests == self.digests(&line.result.inputs) && !line.digests.contains(&None);
        same.then_some(line.result)
    }

    /// Notes the digests of files before they are read, so that a change during the sweep shows.
    pub(super) fn expect(&mut self, inputs: &[PathBuf]) {
        self.digests(inputs);
    }

    /// Failed runs are not noted, so they are tried again.
    pub(super) fn note(&mut self, trial: &Trial, result: &TrialResult) -> io::Result<()> {
        if result.error.is_some() {
            return Ok(());
        }
        let line = Line {
            key: self.key(trial),
            digests: self.digests(&result.inputs),
            result: result.clone(),
        };
        self.file.write_all((serde_json::to_string(&line)? + "\n").as_bytes())
    }

    /// Removes the journal of a sweep whose results are stored.
    pub fn remove(self) -> io::Result<()> {
        drop(self.file);
        fs::remove_file(self.path)
    }
}
