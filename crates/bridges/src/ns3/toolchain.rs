//! Finds the compiler and ns-3, and builds the adapter with them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use crate::external::CLIENT_HEADER;
use crate::external::cache::{built_once, run_tool};

macro_rules! sources {
    ($($name:literal),*) => {
        &[("gridloom_adapter.h", CLIENT_HEADER),
          $(($name, include_str!(concat!("../../adapters/ns3/", $name)))),*]
    };
}

const SOURCES: &[(&str, &str)] = sources![
    "adapter.cc",
    "cell_losses.h",
    "cells.h",
    "connections.h",
    "datagrams.h",
    "gates.h",
    "hosts.h",
    "model.h",
    "outages.h",
    "routes.h"
];

const MODULES: &str =
    "core network internet traffic-control mobility propagation point-to-point wifi aodv lte wimax";

const HOW_TO_INSTALL: &str = "the ns3 engine needs a C++ compiler and ns-3's headers and libraries. \
    On Debian or Ubuntu: `sudo apt install g++ libns3-dev`. For an ns-3 in another place, set \
    CXXFLAGS and LDFLAGS";

pub struct Toolchain {
    pub ns3_version: String,
    /// What tells builds of the compiler and of ns-3 apart.
    fingerprint: String,
}

impl Toolchain {
    pub fn find() -> Result<Toolchain, String> {
        let probe = ["-E", "-dD", "-include", "ns3/version-defines.h", "-x", "c++", "/dev/null"];
        let macros =
            run_tool(compiler().args(probe)).map_err(|why| format!("{HOW_TO_INSTALL}\n{why}"))?;
        let part = |name: &str| {
            let definition = format!("#define NS3_VERSION_{name} ");
            macros.lines().find_map(|line| line.strip_prefix(&definition)).unwrap_or("?")
        };
        let ns3_version = format!("{}.{}", part("MAJOR"), part("MINOR"));
        Ok(Toolchain { ns3_version, fingerprint: format!("{macros}{:?}", header_dates(&macros)) })
    }

    /// The adapter's program, which is compiled unless the cache has it.
    pub fn adapter(&self) -> Result<PathBuf, String> {
        let mut command = compiler();
        command.args(["adapter.cc", "-o", "adapter"]).args(words_of("LDFLAGS"));
        command.args(MODULES.split(' ').map(|module| format!("-lns3-{module}")));
        let tools = format!("{command:?}{}", self.fingerprint);
        let folder = built_once("ns3", SOURCES, &tools, |folder| {
            let version = &self.ns3_version;
            let failed = |why| format!("cannot build the adapter for ns-3 {version}: {why}");
            run_tool(command.current_dir(folder)).map(drop).map_err(failed)
        })?;
        Ok(folder.join("adapter"))
    }
}

/// When each header was written, in the folder that the preprocessor's line markers name. An ns-3
/// that a user has changed keeps its version, but an adapter built for the old one would misread it.
fn header_dates(preprocessed: &str) -> Vec<SystemTime> {
    let header = preprocessed.split('"').find(|name| name.ends_with("/ns3/version-defines.h"));
    let folder = header.and_then(|header| Path::new(header).parent()?.read_dir().ok());
    let headers = folder.into_iter().flatten().flatten();
    let mut dates: Vec<_> =
        headers.filter_map(|header| header.path().metadata().ok()?.modified().ok()).collect();
    dates.sort();
    dates
}

fn compiler() -> Command {
    let mut words = words_of("CXX").into_iter();
    let mut command = Command::new(words.next().unwrap_or_else(|| "c++".into()));
    // The time goes in ns-3's libraries, so a higher level only lengthens the first run.
    command.args(words).args(["-std=c++17", "-O1"]).args(words_of("CXXFLAGS"));
    command
}

fn words_of(variable: &str) -> Vec<String> {
    std::env::var(variable).unwrap_or_default().split_whitespace().map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_that_is_edited_changes_the_fingerprint() {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir(root.path().join("ns3")).unwrap();
        let header = std::fs::File::create(root.path().join("ns3/packet.h")).unwrap();
        let marker = format!("# 1 \"{}/ns3/version-defines.h\" 1 3 4\n", root.path().display());
        let before = header_dates(&marker);
        header.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        assert_ne!(header_dates(&marker), before);
    }
}
