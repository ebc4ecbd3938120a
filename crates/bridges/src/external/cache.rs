//! Adapters that are compiled on first use, and kept in the user's cache folder.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use twox_hash::XxHash3_128;

/// The folder in which `build` has run on `files`, each a name and a text. It runs only if they or
/// `tools`, which tells the compiler and libraries apart, are new. Of several processes that ask at
/// once, one builds and the others wait.
pub fn built_once(
    name: &str,
    files: &[(&str, &str)],
    tools: &str,
    build: impl FnOnce(&Path) -> Result<(), String>,
) -> Result<PathBuf, String> {
    build_in(&cache_folder()?, name, files, tools, build)
}

/// Runs a compiler or other tool, and gives what it printed.
pub fn run_tool(command: &mut Command) -> Result<String, String> {
    let program = command.get_program().display().to_string();
    let output = command.output().map_err(|error| format!("cannot run `{program}`: {error}"))?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let complaints = String::from_utf8_lossy(&output.stderr);
    let first: Vec<_> = complaints.lines().take(20).collect();
    Err(format!("`{program}` failed ({}):\n{}", output.status, first.join("\n")))
}

fn cache_folder() -> Result<PathBuf, String> {
    let given = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let base = given.filter(|path| path.is_absolute());
    let base = base.or_else(|| Some(std::env::home_dir()?.join(".cache")));
    Ok(base.ok_or("there is no folder to compile in; set XDG_CACHE_HOME")?.join("gridloom"))
}

fn build_in(
    cache: &Path,
    name: &str,
    files: &[(&str, &str)],
    tools: &str,
    build: impl FnOnce(&Path) -> Result<(), String>,
) -> Result<PathBuf, String> {
    let key = XxHash3_128::oneshot(format!("{files:?}{tools}").as_bytes()) as u64;
    let folder = cache.join(format!("{name}-{key:016x}"));
    if folder.is_dir() {
        return Ok(folder);
    }
    let unwritable = |error: io::Error| {
        format!("cannot write in {}: {error}; set XDG_CACHE_HOME", cache.display())
    };
    fs::create_dir_all(cache).map_err(unwritable)?;
    let lock = File::create(folder.with_extension("lock")).map_err(unwritable)?;
    lock.lock().map_err(unwritable)?;
    if folder.is_dir() {
        return Ok(folder);
    }
    let _ = writeln!(io::stderr(), "compiling the {name} adapter, once, in {}", cache.display());
    // The folder gets its name when it is whole, so that a build that is cut short is never used.
    let partial = tempfile::tempdir_in(cache).map_err(unwritable)?;
    for (file, text) in files {
        fs::write(partial.path().join(file), text).map_err(unwritable)?;
    }
    build(partial.path())?;
    fs::rename(partial.path(), &folder).map_err(unwritable)?;
    Ok(folder)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;

    #[test]
    fn one_of_many_builds_and_only_whole_builds_of_the_same_inputs_are_reused() {
        let (cache, builds) = (tempfile::tempdir().unwrap(), AtomicU32::new(0));
        let ask = |source: &str, tools: &str| {
            let folder = build_in(cache.path(), "demo", &[("in", source)], tools, |folder| {
                builds.fetch_add(1, Ordering::Relaxed);
                std::thread::sleep(std::time::Duration::from_millis(20));
                fs::rename(folder.join("in"), folder.join("out")).map_err(|error| error.to_string())
            });
            assert_eq!(fs::read_to_string(folder.unwrap().join("out")).unwrap(), source);
            builds.load(Ordering::Relaxed)
        };
        assert!(build_in(cache.path(), "demo", &[("in", "a")], "1", |_| Err("no".into())).is_err());
        std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(|| ask("a", "1"))));
        assert_eq!([ask("a", "1"), ask("b", "1"), ask("a", "2"), ask("b", "1")], [1, 2, 3, 3]);
    }
}
