//! Paths as results hold them: the same wherever the project lies, and with no absolute one.
//!
//! A path is written relative to the *project*, which is the folder of the scenario. One that was
//! given as an absolute path elsewhere is written as `${folder1}/NAME`. `route` records where those
//! folders were without naming them, and `search` finds them again.

mod route;
mod search;
mod text;

use std::path::{Component, Path, PathBuf};

pub(crate) use self::route::Route;
pub(crate) use self::search::Located;
pub(crate) use self::text::shorten_paths;

use self::text::replace_paths;

/// The folders that stored paths are relative to: the project, then any others.
#[derive(Debug, Clone)]
pub(crate) struct Roots {
    folders: Vec<PathBuf>,
    /// The project with its links followed, as other programs may spell it.
    real_project: PathBuf,
    /// The project as the user wrote it, which messages repeat.
    typed_project: PathBuf,
}

impl Roots {
    pub fn new(project: &Path) -> Roots {
        let whole = absolute(project);
        let real_project = real(&whole).unwrap_or_else(|_| whole.clone());
        Roots { folders: vec![whole], real_project, typed_project: project.into() }
    }

    /// The project, then the other folders in the order of their numbers.
    pub fn folders(&self) -> &[PathBuf] {
        &self.folders
    }

    /// The way from the project to an absolute `path`, unless it leads through the home folder.
    pub fn in_project(&self, path: &Path) -> Option<String> {
        let mut spellings = [&self.folders[0], &self.real_project].into_iter();
        spellings.find_map(|project| way(project, path))
    }

    /// An absolute `path` as a key that names a file holds it.
    pub fn relative(&mut self, path: &Path) -> String {
        self.in_project(path).unwrap_or_else(|| self.with_placeholder(path))
    }

    /// Any other text, such as a program's argument, with placeholders for its absolute paths.
    pub fn portable(&mut self, text: &str) -> String {
        if !text.contains(std::path::is_separator) {
            return text.into();
        }
        replace_paths(text, &self.known(), |path| self.with_placeholder(path))
    }

    /// A message with its paths relative to the project, or else cut down to the file's name.
    pub fn scrub(&self, message: &str) -> String {
        let shorten = |path: &Path| self.in_project(path).unwrap_or_else(|| text::last_name(path));
        text::without_folder(&replace_paths(message, &self.known(), shorten), &self.typed_project)
    }

    fn known(&self) -> Vec<PathBuf> {
        self.folders.iter().chain([&self.real_project]).cloned().collect()
    }

    fn with_placeholder(&mut self, path: &Path) -> String {
        let in_project = self.in_project(path).map(|rest| (0, rest));
        let in_other =
            || (1..self.folders.len()).find_map(|n| Some((n, way(&self.folders[n], path)?)));
        let (index, rest) = in_project.or_else(in_other).unwrap_or_else(|| {
            let folder = path.ancestors().find(|it| it.is_dir()).unwrap_or(path);
            self.folders.push(folder.into());
            (self.folders.len() - 1, way(folder, path).unwrap_or_else(|| ".".into()))
        });
        if rest == "." { placeholder(index) } else { format!("{}/{rest}", placeholder(index)) }
    }
}

/// What stands for the folder of this index in [`Roots`].
fn placeholder(index: usize) -> String {
    if index == 0 { "${project}".into() } else { format!("${{folder{index}}}") }
}

/// Whether a path still begins with a placeholder, since its folder was not found.
pub(crate) fn is_unresolved(path: &Path) -> bool {
    path.iter().any(|part| part == "${project}" || part.to_string_lossy().starts_with("${folder"))
}

pub(crate) fn absolute(path: &Path) -> PathBuf {
    let path = Path::new(".").join(path);
    std::path::absolute(&path).unwrap_or(path).components().collect()
}

/// The path with its links followed, in the form that users and other programs write.
pub(crate) fn real(path: &Path) -> std::io::Result<PathBuf> {
    let real = path.canonicalize()?;
    Ok(real.to_str().and_then(without_verbatim_prefix).map_or(real, PathBuf::from))
}

/// Windows gives `\\?\C:\a` for `C:\a`, and takes no forward slash and no `..` after that.
fn without_verbatim_prefix(path: &str) -> Option<String> {
    let rest = path.strip_prefix(r"\\?\")?;
    match rest.strip_prefix(r"UNC\") {
        Some(share) => Some(format!(r"\\{share}")),
        None => (rest.get(1..2) == Some(":")).then(|| rest.into()),
    }
}

/// What follows `folder` in `path`, with forward slashes, unless that would name the home folder.
fn way(folder: &Path, path: &Path) -> Option<String> {
    let parts: Vec<Component<'_>> = path.strip_prefix(folder).ok()?.components().collect();
    let home = std::env::home_dir().unwrap_or_default();
    let is_home = |at: usize| {
        let reached = || folder.join(PathBuf::from_iter(&parts[..=at])).canonicalize().ok();
        let has_name = home.file_name().is_some_and(|it| it.eq_ignore_ascii_case(parts[at]));
        has_name && reached() == home.canonicalize().ok()
    };
    if (0..parts.len()).any(is_home) {
        return None;
    }
    let names: Vec<_> = parts.iter().map(|part| part.as_os_str().to_string_lossy()).collect();
    Some(if names.is_empty() { ".".into() } else { names.join("/") })
}

/// Changes every text within `value`.
pub(crate) fn map_strings(value: &mut toml::Value, change: &mut dyn FnMut(&str) -> String) {
    match value {
        toml::Value::String(text) => *text = change(text),
        toml::Value::Array(items) => items.iter_mut().for_each(|it| map_strings(it, change)),
        toml::Value::Table(table) => table.iter_mut().for_each(|(_, it)| map_strings(it, change)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drive_and_a_share_lose_the_verbatim_prefix_and_a_volume_keeps_it() {
        for (path, plain) in [
            (r"\\?\C:\grids\a.dss", Some(r"C:\grids\a.dss")),
            (r"\\?\UNC\server\share\a.dss", Some(r"\\server\share\a.dss")),
            (r"\\?\Volume{1}\a.dss", None),
            ("/grids/a.dss", None),
        ] {
            assert_eq!(without_verbatim_prefix(path).as_deref(), plain);
        }
    }
}
