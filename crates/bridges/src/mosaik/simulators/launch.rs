//! Starting a simulator, or connecting to one.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use gridloom_core::input::{Diagnostic, Key};
use gridloom_core::{Monitor, Time};

use super::spec::SimulatorSpec;
use crate::mosaik::Channel;
use crate::peer::{Connection, PeerError, WaitLimit};

const RUN_CLASS: &str = include_str!("run_class.py");

/// What mosaik replaces in a command.
const ADDRESS: &str = "%(addr)s";
const PYTHON: &str = "%(python)s";

pub fn reach(
    table: &SimulatorSpec,
    key: &Key,
    python: &str,
    folder: &Path,
    seed: u32,
    monitor: &Arc<Monitor>,
) -> Result<Channel, Diagnostic> {
    key.require("name", !table.name.contains('.'), "have no dot, which ends it in a full id")?;
    key.require("timeout", table.timeout > Time::ZERO, "be longer than zero")?;
    let name = format!("the mosaik simulator `{}`", table.name);
    let timeout = Duration::from_nanos(table.timeout.nanos());
    let wait_limit = WaitLimit { timeout, monitor: monitor.clone() };
    let (field, words, advice) = match (&table.class, &table.command, &table.address) {
        (Some(class), None, None) => {
            key.require("class", class.contains(':'), "be written as `module:Class`")?;
            let words = [PYTHON, "-c", RUN_CLASS, class, ADDRESS].map(String::from).into();
            ("class", words, "install Python, or give its path as `mosaik.python`")
        }
        (None, Some(words), None) => {
            let tells_address = words.iter().skip(1).any(|word| word.contains(ADDRESS));
            key.require("command", tells_address, "have an argument with `%(addr)s`")?;
            ("command", words.clone(), "install it, as with `pip install`, or give its whole path")
        }
        (None, None, Some(address)) => {
            key.require("env", table.env.is_empty(), "come with `class` or `command`")?;
            let connection = Connection::connect(&name, wait_limit, address);
            return key.at("address", connection).map(Channel::new);
        }
        _ => return Err(key.error("give one of `class`, `command` and `address`")),
    };
    let folder = key.at("folder", std::path::absolute(folder))?;
    // The default is stored with the results, and must run on every system.
    let python = if python == "python3" { crate::peer::PYTHON } else { python };
    let command = |address: SocketAddr| {
        let filled =
            |word: &str| word.replace(ADDRESS, &address.to_string()).replace(PYTHON, python);
        let program = filled(&words[0]);
        // A bare name is looked for on PATH.
        let is_path = Path::new(&program).components().count() > 1;
        let mut command = Command::new(if is_path { folder.join(program) } else { program.into() });
        command.args(words[1..].iter().map(|word| filled(word)));
        // The order of a Python set of texts depends on the second.
        command.env("GRIDLOOM_SEED", seed.to_string()).env("PYTHONHASHSEED", "0");
        command.current_dir(&folder).envs(&table.env);
        command
    };
    let connection = Connection::start(&name, wait_limit, command).map_err(|error| match error {
        PeerError::Unavailable(why) => format!("{why}; {advice}"),
        other => other.to_string(),
    });
    key.at(field, connection).map(Channel::new)
}
