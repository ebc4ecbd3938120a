//! Finding the paths within a message or a setting.

use std::path::{MAIN_SEPARATOR, Path, PathBuf, is_separator};

/// Whether a path can begin after this character, and end before it.
fn is_delimiter(c: char) -> bool {
    c.is_whitespace() || "\"'`()[]<>{},;:=".contains(c)
}

fn word_starts(text: &str) -> impl Iterator<Item = usize> {
    let after_delimiters = text.match_indices(is_delimiter).map(|(at, mark)| at + mark.len());
    std::iter::once(0).chain(after_delimiters)
}

/// Replaces each absolute path. One with a space is recognised if it is all of `text`, or if the
/// space is within the home folder or one of the `known` paths.
pub(super) fn replace_paths(
    text: &str,
    known: &[PathBuf],
    mut replace: impl FnMut(&Path) -> String,
) -> String {
    if is_path(text) && Path::new(text).exists() {
        return replace(Path::new(text));
    }
    let home = std::env::home_dir();
    let known = known.iter().chain(&home).filter(|it| it.is_absolute() && it.parent().is_some());
    let known: Vec<&str> = known.filter_map(|path| path.to_str()).collect();
    let (mut replaced, mut done) = (String::new(), 0);
    for start in word_starts(text) {
        let rest = &text[start..];
        let is_prefix = |it: &&&str| {
            let ends = |c: char| is_separator(c) || is_delimiter(c);
            after_path(rest, it).is_some_and(|after| after.chars().next().is_none_or(ends))
        };
        let prefix = known.iter().filter(is_prefix).map(|it| it.len()).max();
        // A drive's colon does not end its path.
        let from =
            prefix.unwrap_or_else(|| rest.ceil_char_boundary(2 * usize::from(cfg!(windows))));
        let end = rest[from..].find(is_delimiter).map_or(rest.len(), |at| from + at);
        if start >= done && (prefix.is_some() || is_path(&rest[..end])) {
            replaced += &text[done..start];
            replaced += &replace(Path::new(&rest[..end]));
            done = start + end;
        }
    }
    replaced + &text[done..]
}

/// What follows `path` in a `text` that begins with it. Windows takes either slash, and like macOS any
/// letter case.
fn after_path<'a>(text: &'a str, path: &str) -> Option<&'a str> {
    let ignores_case = cfg!(any(windows, target_os = "macos"));
    let (start, after) = text.split_at_checked(path.len())?;
    let is_same = |(a, b): (char, char)| {
        a == b
            || (is_separator(a) && is_separator(b))
            || (ignores_case && a.eq_ignore_ascii_case(&b))
    };
    start.chars().zip(path.chars()).all(is_same).then_some(after)
}

/// A name such as HELICS's `/fed/topic` is no path, since it begins with no folder of this machine.
fn is_path(word: &str) -> bool {
    let top = Path::new(word).ancestors().filter(|it| it.parent().is_some()).last();
    Path::new(word).is_absolute() && !word.starts_with("//") && top.is_some_and(Path::is_dir)
}

/// All that is shown of a path outside the project.
pub(super) fn last_name(path: &Path) -> String {
    match path.file_name() {
        Some(name) if Some(path) != std::env::home_dir().as_deref() => {
            format!("…/{}", name.display())
        }
        _ => "…".into(),
    }
}

/// Cuts each absolute path down to its last name; the `known` ones may be another machine's.
pub(crate) fn shorten_paths(text: &str, known: &[PathBuf]) -> String {
    replace_paths(text, known, last_name)
}

/// Removes a relative `folder` from the paths that begin with it.
pub(super) fn without_folder(text: &str, folder: &Path) -> String {
    if folder.is_absolute() || folder.as_os_str().is_empty() {
        return text.into();
    }
    let prefix = format!("{}{MAIN_SEPARATOR}", folder.display());
    let (mut shortened, mut done) = (String::new(), 0);
    for start in word_starts(text) {
        let Some(rest) = text[start..].strip_prefix(&prefix) else { continue };
        // An agent such as `meters/671` is no file, even if the folder is called `meters`.
        let name = Path::new(rest.split(is_delimiter).next().unwrap_or_default());
        let is_word = |ending: &str| ending.starts_with(char::is_alphabetic);
        let has_ending = name.extension().and_then(|it| it.to_str()).is_some_and(is_word);
        let is_file = has_ending || folder.iter().count() > 1 || folder.join(name).exists();
        if start >= done && is_file {
            shortened += &text[done..start];
            done = start + prefix.len();
        }
    }
    shortened + &text[done..]
}
