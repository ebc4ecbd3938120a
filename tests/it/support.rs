//! Running scenarios in a scratch folder, and reading their results.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use gridloom::{Folder, Scenario, Summary};
use tempfile::TempDir;

/// A folder that is removed when the test ends.
pub struct Scratch(TempDir);

/// How the command ended.
#[derive(Debug)]
pub struct Exit {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Exit {
    pub fn of(mut command: Command) -> Exit {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Exit {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Scratch {
    pub fn new() -> Scratch {
        Scratch(tempfile::tempdir().unwrap())
    }

    /// A folder that holds a shipped example.
    pub fn with_example(name: &str) -> Scratch {
        let scratch = Scratch::new();
        gridloom::examples::find(name).unwrap().copy_to(scratch.0.path()).unwrap();
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_gridloom"));
        command.args(args).current_dir(self.0.path());
        command
    }

    /// The command under a shell's `ulimit` options, such as `-v 2000000 -t 10`.
    #[cfg(unix)]
    pub fn capped(&self, limits: &str, args: &[&str]) -> Command {
        let limits: String =
            limits.split('-').skip(1).map(|it| format!("ulimit -{it}; ")).collect();
        let mut command = Command::new("sh");
        command.args([
            "-ec",
            &format!("{limits}exec \"$0\" \"$@\""),
            env!("CARGO_BIN_EXE_gridloom"),
        ]);
        command.args(args).current_dir(self.0.path());
        command
    }

    /// Runs the command in this folder.
    pub fn gridloom(&self, args: &[&str]) -> Exit {
        Exit::of(self.command(args))
    }

    /// A scenario file of this folder, with `KEY=VALUE` changes.
    pub fn load(&self, name: &str, changes: &[&str]) -> Scenario {
        let mut scenario = Scenario::load(self.path(name)).unwrap();
        for (key, value) in changes.iter().map(|change| change.split_once('=').unwrap()) {
            scenario.set_from_text(key, value).unwrap();
        }
        scenario
    }

    /// A scenario whose paths are relative to this folder.
    pub fn parse(&self, text: &str) -> Scenario {
        Scenario::parse(text, self.0.path()).unwrap()
    }
}

/// A complete run's folder.
pub struct Results {
    folder: Scratch,
    pub summary: Summary,
}

pub type Row = HashMap<String, String>;

impl Results {
    pub fn of(scenario: &Scenario) -> Results {
        Results::driven(scenario.build().unwrap(), |run| run.run_to_end(|_| {}))
    }

    pub fn driven(study: gridloom::Study, drive: impl FnOnce(&mut gridloom::Run)) -> Results {
        let folder = Scratch::new();
        let mut run =
            study.start(Box::new(Folder::create(&folder.path(""), false).unwrap())).unwrap();
        drive(&mut run);
        let summary = run.finish().summary;
        assert_eq!(summary.status, gridloom::Status::Complete, "{:?}", summary.error);
        Results { folder, summary }
    }

    pub fn text(&self, file: &str) -> String {
        fs::read_to_string(self.folder.path(file)).unwrap()
    }

    pub fn bytes(&self, file: &str) -> Vec<u8> {
        fs::read(self.folder.path(file)).unwrap()
    }

    pub fn rows(&self, file: &str) -> Vec<Row> {
        read_rows(&self.folder.path(file))
    }

    /// A number of the summary, by its JSON pointer, such as `/grid/loss_kwh`.
    pub fn metric(&self, pointer: &str) -> f64 {
        let summary = serde_json::to_value(&self.summary).unwrap();
        summary.pointer(pointer).and_then(|v| v.as_f64()).unwrap_or_else(|| panic!("no {pointer}"))
    }
}

pub fn read_rows(path: &Path) -> Vec<Row> {
    csv::Reader::from_path(path).unwrap().deserialize().map(Result::unwrap).collect()
}

pub fn number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap()
}

#[track_caller]
pub fn assert_near(value: f64, expected: f64, tolerance: f64) {
    assert!(
        (value - expected).abs() <= tolerance,
        "{value} is not within {tolerance} of {expected}"
    );
}
