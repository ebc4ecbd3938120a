//! Where a folder or file was, in a form that names nothing on the way to it.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf, Prefix};

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_128;

/// A route is followed to at most so many places.
const MOST_MATCHES: usize = 16;

/// A path with each name replaced by a 16-bit digest, which tells it from the other entries of its
/// folder but does not spell it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Route {
    /// The digest of each name, from the root of the file system on.
    steps: Vec<u16>,
    /// How many of them it shares with the folder of results.
    shared: usize,
    /// How far that folder is below the last that they share.
    up: usize,
    /// The letter of its drive, on Windows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    drive: Option<char>,
}

impl Route {
    /// The route to the absolute `path`, as it is written.
    pub fn to(path: &Path) -> Route {
        let is_step =
            |part: &Component<'_>| !matches!(part, Component::Prefix(_) | Component::RootDir);
        let steps = path.components().filter(is_step).map(|part| digest(part.as_os_str()));
        let drive = match path.components().next() {
            Some(Component::Prefix(prefix)) => match prefix.kind() {
                Prefix::Disk(letter) | Prefix::VerbatimDisk(letter) => Some(letter.into()),
                _ => None,
            },
            _ => None,
        };
        Route { steps: steps.collect(), shared: 0, up: 0, drive }
    }

    /// The route from a folder of `results` to `path`, which holds when both are moved together.
    pub fn between(results: &Path, path: &Path) -> Route {
        let [results, path] = [results, path].map(|it| it.canonicalize().unwrap_or(it.into()));
        let up = results.ancestors().take_while(|it| !path.starts_with(it)).count();
        let shared = results.ancestors().nth(up).map_or(0, |it| Route::to(it).steps.len());
        Route { shared, up, ..Route::to(&path) }
    }

    /// Where it leads from the folder of `results`.
    pub fn follow_from(&self, results: &Path) -> Vec<PathBuf> {
        let (start, steps) = (results.ancestors().nth(self.up), self.steps.get(self.shared..));
        match start.zip(steps) {
            Some((start, steps)) => descend(start, steps),
            // Two drives have no folder in common.
            None if self.drive.is_some() => self.follow_from_root(results),
            None => Vec::new(),
        }
    }

    /// Where it leads from the root of its drive, or else of the file system that holds `near`.
    pub fn follow_from_root(&self, near: &Path) -> Vec<PathBuf> {
        let drive =
            self.drive.filter(|_| cfg!(windows)).map(|it| PathBuf::from(format!("{it}:\\")));
        descend(drive.as_deref().or(near.ancestors().last()).unwrap_or(near), &self.steps)
    }

    /// Where its last steps lead from `folder`, the longest match first.
    pub fn follow_ends_from(&self, folder: &Path) -> impl Iterator<Item = PathBuf> {
        (0..self.steps.len()).flat_map(|first| descend(folder, &self.steps[first..]))
    }
}

fn digest(name: &OsStr) -> u16 {
    XxHash3_128::oneshot(name.as_encoded_bytes()) as u16
}

fn descend(start: &Path, steps: &[u16]) -> Vec<PathBuf> {
    // The folder above a user's own is often not readable, so the names below it are added.
    let own = [std::env::home_dir(), std::env::current_dir().ok()];
    steps.iter().fold(vec![start.to_owned()], |places, &step| {
        let matches = places.iter().flat_map(|place| {
            let listed = place.read_dir().into_iter().flatten().flatten().map(|it| it.file_name());
            let below =
                own.iter().flatten().filter_map(|it| it.strip_prefix(place).ok()?.iter().next());
            let names = listed.chain(below.map(OsStr::to_owned)).chain(["..".into()]);
            let mut names: Vec<_> = names.filter(|name| digest(name) == step).collect();
            names.sort();
            names.dedup();
            names.into_iter().map(|name| place.join(name))
        });
        matches.take(MOST_MATCHES).collect()
    })
}
