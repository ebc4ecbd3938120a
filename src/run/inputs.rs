//! `inputs.json`: a digest of each file that a run rests on, to tell later whether it has changed.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

pub(crate) use gridloom_results::digest as of_text;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_128;

use crate::paths::Roots;

/// The digests are XXH3-128. They notice accidents at a cost that no run feels, and are no proof
/// against a forger.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Inputs {
    /// The digest of the folder's own `scenario.toml`.
    scenario: String,
    pub files: Vec<Input>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Input {
    /// As `scenario.toml` would name it.
    pub path: String,
    /// None if the file was gone by the start of the run.
    pub digest: Option<String>,
}

impl Inputs {
    pub const FILE: &str = "inputs.json";

    pub fn digest<'a>(
        scenario: &str,
        files: impl Iterator<Item = &'a PathBuf>,
        roots: &mut Roots,
    ) -> Inputs {
        let input =
            |path: &PathBuf| Input { path: roots.relative(path), digest: of_file(path).ok() };
        Inputs { scenario: of_text(scenario), files: files.map(input).collect() }
    }

    /// Whether the run's `scenario.toml` had this text.
    pub fn had_scenario(&self, text: &str) -> bool {
        of_text(text) == self.scenario
    }
}

impl Input {
    /// How the file, which is now at `path`, differs from what the run read.
    pub fn change(&self, path: &Path) -> Option<String> {
        match of_file(path) {
            Ok(now) => (Some(now) != self.digest).then(|| "has changed".into()),
            Err(error) => Some(format!("cannot be read: {error}")),
        }
    }
}

pub(crate) fn of_file(path: &Path) -> io::Result<String> {
    // Opening a pipe would wait for ever.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let (mut file, mut hasher) =
        (BufReader::with_capacity(1 << 16, File::open(path)?), XxHash3_128::new());
    while let bytes @ [_, ..] = file.fill_buf()? {
        hasher.write(bytes);
        let count = bytes.len();
        file.consume(count);
    }
    Ok(format!("{:032x}", hasher.finish_128()))
}
