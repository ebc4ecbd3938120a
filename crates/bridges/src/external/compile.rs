//! Adapters that are compiled on first use, against the simulator that the user has installed.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs, io};

use gridloom_core::Monitor;
use twox_hash::XxHash3_128;

use crate::peer::Process;

/// The folder in which `command` has been run on `files`, each a name and a text. It is kept in the
/// user's cache until the files, the command or the bytes of `depends_on` change.
pub(crate) fn compiled(
    name: &str,
    files: &[(&str, &str)],
    depends_on: &[u8],
    command: Command,
    monitor: &Monitor,
) -> Result<PathBuf, String> {
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = cache.or_else(|| env::home_dir().map(|home| home.join(".cache")));
    let cache = cache.ok_or("there is no folder for the compiled adapter; set XDG_CACHE_HOME")?;
    compiled_in(&cache.join("gridloom"), name, files, depends_on, command, monitor)
}

fn compiled_in(
    cache: &Path,
    name: &str,
    files: &[(&str, &str)],
    depends_on: &[u8],
    mut command: Command,
    monitor: &Monitor,
) -> Result<PathBuf, String> {
    let recipe = [format!("{files:?}{command:?}").as_bytes(), depends_on].concat();
    let folder = cache.join(format!("{name}-{:032x}", XxHash3_128::oneshot(&recipe)));
    if folder.is_dir() {
        return Ok(folder);
    }
    let cannot_write = |error: io::Error| {
        format!("cannot write into {}: {error}; set XDG_CACHE_HOME", cache.display())
    };
    // Runs that start together wait for one of them to compile.
    fs::create_dir_all(cache).map_err(cannot_write)?;
    let lock = fs::File::create(folder.with_extension("lock")).map_err(cannot_write)?;
    lock.lock().map_err(cannot_write)?;
    if folder.is_dir() {
        return Ok(folder);
    }
    let draft = tempfile::tempdir_in(cache).map_err(cannot_write)?;
    for (file, text) in files {
        fs::write(draft.path().join(file), text).map_err(cannot_write)?;
    }
    command.current_dir(draft.path());
    run(command, monitor).map_err(|why| format!("cannot compile the {name} adapter: {why}"))?;
    fs::rename(draft.path(), &folder).map_err(cannot_write)?;
    Ok(folder)
}

fn run(command: Command, monitor: &Monitor) -> Result<(), String> {
    let program = command.get_program().display().to_string();
    let mut process =
        Process::start(command).map_err(|error| format!("cannot run `{program}`: {error}"))?;
    while !monitor.is_interrupted() {
        match process.wait(Duration::from_millis(200)) {
            Some(status) if status.success() => return Ok(()),
            Some(_) => return Err(format!("`{program}` says\n{}", process.last_words())),
            None => {}
        }
    }
    Err("interrupted".into())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn build(cache: &Path, source: &str, depends_on: &[u8]) -> Result<PathBuf, String> {
        let mut command = Command::new("sh");
        command.arg("source");
        compiled_in(cache, "toy", &[("source", source)], depends_on, command, &Monitor::default())
    }

    #[test]
    fn it_compiles_again_only_when_something_has_changed() {
        let cache = tempfile::tempdir().unwrap();
        let (cache, source) = (cache.path(), "echo once >> ../count; touch product");
        let first = build(cache, source, b"6.0").unwrap();
        assert!(first.join("product").is_file());
        assert_eq!(build(cache, source, b"6.0").unwrap(), first);
        assert_ne!(build(cache, source, b"6.1").unwrap(), first);
        assert_eq!(fs::read_to_string(cache.join("count")).unwrap(), "once\nonce\n");
    }

    #[test]
    fn a_failure_shows_the_compiler_s_words_and_is_not_kept() {
        let cache = tempfile::tempdir().unwrap();
        for _ in 0..2 {
            let why = build(cache.path(), "echo no such header; false", b"").unwrap_err();
            assert_eq!(why, "cannot compile the toy adapter: `sh` says\nno such header");
        }
    }
}
