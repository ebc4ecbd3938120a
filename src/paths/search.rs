//! Finding the inputs of a stored run, wherever they and its results have been moved.

use std::path::{Path, PathBuf};

use gridloom_results::StoredRun;
use serde::Deserialize;

use super::{Route, absolute, placeholder, real};
use crate::run::inputs::{Input, Inputs, of_file};

/// A damaged or forged folder gets no more searches than these.
const MOST_FOLDERS: usize = 256;

/// Where the paths in one folder of results lead today.
#[derive(Debug, Clone, Default)]
pub(crate) struct Located {
    /// What relative paths are relative to.
    pub project: PathBuf,
    /// How a stored path begins, and what that stands for.
    prefixes: Vec<(String, PathBuf)>,
    /// Each input.
    pub files: Vec<PathBuf>,
    /// Each input that is no longer as the run read it, and how it differs.
    pub changes: Vec<(PathBuf, String)>,
}

/// The part of `timing.json` that says where the inputs were.
#[derive(Default, Deserialize)]
struct Recorded {
    routes: Vec<Route>,
}

impl Located {
    /// Looks for the inputs of the run in `results`, and first in the folders that are `given`.
    pub fn find(results: &Path, format: u32, given: &[PathBuf]) -> Located {
        let inputs: Option<Inputs> = StoredRun::read_in(results, Inputs::FILE).ok().flatten();
        let files = inputs.map(|inputs| inputs.files).unwrap_or_default();
        let real = real(results).unwrap_or_else(|_| absolute(results));
        let search = Search { results: &real, linked: &absolute(results), given };
        let mut located = if format == 1 { search.format_1(&files) } else { search.all(&files) };
        let path = |file: &Input| located.project.join(located.resolve(&file.path));
        located.files = files.iter().map(path).collect();
        let change = |(file, path): (&Input, &PathBuf)| Some((path.clone(), file.change(path)?));
        located.changes = files.iter().zip(&located.files).filter_map(change).collect();
        located
    }

    /// A stored text with its folders filled in.
    pub fn resolve(&self, text: &str) -> String {
        let fill = |text: String, (prefix, folder): &(String, PathBuf)| {
            text.replace(prefix, &folder.to_string_lossy())
        };
        self.prefixes.iter().fold(text.into(), fill)
    }
}

struct Search<'a> {
    results: &'a Path,
    /// The results before links are followed, as when `results/` leads to another disk.
    linked: &'a Path,
    given: &'a [PathBuf],
}

/// The inputs below one folder, each with the way to it from there.
type Below<'a> = Vec<(&'a Path, &'a Input)>;

impl Search<'_> {
    fn all(&self, files: &[Input]) -> Located {
        let recorded = StoredRun::read_in::<Recorded>(self.results, "timing.json");
        let routes = recorded.ok().flatten().unwrap_or_default().routes;
        let mut located = Located { project: placeholder(0).into(), ..Located::default() };
        for index in 0..MOST_FOLDERS {
            let prefix = placeholder(index);
            let below = files.iter().filter_map(|file| match Path::new(&file.path) {
                path if index == 0 && !super::is_unresolved(path) => Some((path, file)),
                path => Some((path.strip_prefix(&prefix).ok()?, file)),
            });
            let Some(folder) = self.folder(routes.get(index), below.collect()) else { continue };
            if index == 0 {
                located.project.clone_from(&folder);
            }
            located.prefixes.push((prefix, folder));
        }
        located
    }

    /// Format 1 has absolute paths, whose common folder is taken as the project.
    fn format_1(&self, files: &[Input]) -> Located {
        let holds_all = |it: &&Path| files.iter().all(|file| Path::new(&file.path).starts_with(it));
        let first = files.first().and_then(|file| Path::new(&file.path).parent());
        let old = first.and_then(|it| it.ancestors().find(holds_all)).unwrap_or(self.results);
        let below =
            files.iter().filter_map(|it| Some((Path::new(&it.path).strip_prefix(old).ok()?, it)));
        let below: Below<'_> = below.collect();
        let is_in_place = self.given.is_empty() && holds_any(old, &below);
        let is_movable = !is_in_place && !below.is_empty() && old.parent().is_some();
        match is_movable.then(|| self.by_digests(&Route::to(old), &below)).flatten() {
            Some(new) => {
                let prefixes = vec![(old.display().to_string(), new.clone())];
                Located { project: new, prefixes, ..Located::default() }
            }
            None => Located { project: old.into(), ..Located::default() },
        }
    }

    /// The recorded place counts even if its files were edited. Any other must hold them unchanged,
    /// or another project's files of the same names would be run.
    fn folder(&self, route: Option<&Route>, below: Below<'_>) -> Option<PathBuf> {
        let recorded = route.map(|it| it.follow_from(self.results)).unwrap_or_default();
        if below.is_empty() {
            let from_root = || route?.follow_from_root(self.results).into_iter().next();
            return recorded.into_iter().next().or_else(from_root);
        }
        let mut preferred = self.given.iter().chain(&recorded);
        let intact = preferred.find(|folder| holds_unchanged(folder, &below));
        let edited = || recorded.iter().find(|folder| holds_any(folder, &below));
        let elsewhere = || self.by_digests(route.unwrap_or(&Route::default()), &below);
        intact
            .or_else(edited)
            .map(|it| absolute(it))
            .or_else(elsewhere)
            .or(recorded.first().cloned())
    }

    /// Looks from the given folders, and from the results' and the working folder upwards.
    fn by_digests(&self, route: &Route, below: &Below<'_>) -> Option<PathBuf> {
        let (given, here) = (self.given.iter().map(|it| absolute(it)), absolute(Path::new(".")));
        let above = [self.linked, self.results, &here]
            .into_iter()
            .flat_map(Path::ancestors)
            .map(Path::to_owned);
        given.chain(above).find_map(|start| {
            let mut places = route.follow_ends_from(&start).chain([start.clone()]);
            places.find(|place| holds_unchanged(place, below))
        })
    }
}

fn holds_any(folder: &Path, below: &Below<'_>) -> bool {
    below.iter().any(|(way, _)| folder.join(way).is_file())
}

fn holds_unchanged(folder: &Path, below: &Below<'_>) -> bool {
    below.iter().all(|(way, file)| of_file(&folder.join(way)).ok() == file.digest)
}
