//! `inputs.json`: a digest of each file that a run rests on, to tell later whether it has changed.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_128;

/// The digests are XXH3-128. They notice accidents at a cost that no run feels, and are no proof
/// against a forger.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Inputs {
    /// The digest of the folder's own `scenario.toml`.
    scenario: String,
    files: Vec<Input>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Input {
    path: String,
    /// None if the file was gone by the start of the run.
    digest: Option<String>,
}

impl Inputs {
    pub const FILE: &str = "inputs.json";

    pub fn digest<'a>(scenario: &str, files: impl Iterator<Item = &'a PathBuf>) -> Inputs {
        let input =
            |path: &PathBuf| Input { path: path.display().to_string(), digest: of_file(path).ok() };
        Inputs { scenario: of_text(scenario), files: files.map(input).collect() }
    }

    /// What is no longer as it was, a line for each. `scenario` is the text now in `folder`.
    pub fn changes(&self, folder: &Path, scenario: &str) -> Vec<String> {
        let own = format!("{} has changed", folder.join("scenario.toml").display());
        let changes =
            self.files.iter().filter_map(|Input { path, digest }| match of_file(Path::new(path)) {
                Ok(now) => (Some(now) != *digest).then(|| format!("{path} has changed")),
                Err(error) => Some(format!("{path} cannot be read: {error}")),
            });
        (of_text(scenario) != self.scenario).then_some(own).into_iter().chain(changes).collect()
    }
}

pub(crate) fn of_text(text: &str) -> String {
    format!("{:032x}", XxHash3_128::oneshot(text.as_bytes()))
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
