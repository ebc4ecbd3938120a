//! Finds the compiler and ns-3, and builds the adapter with them.

use std::path::PathBuf;
use std::process::Command;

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
    /// Every macro of the compiler and of ns-3's version header, which tells their builds apart.
    macros: String,
}

impl Toolchain {
    pub fn find() -> Result<Toolchain, String> {
        let probe = ["-E", "-dM", "-include", "ns3/version-defines.h", "-x", "c++", "/dev/null"];
        let macros =
            run_tool(compiler().args(probe)).map_err(|why| format!("{HOW_TO_INSTALL}\n{why}"))?;
        let part = |name: &str| {
            let definition = format!("#define NS3_VERSION_{name} ");
            macros.lines().find_map(|line| line.strip_prefix(&definition)).unwrap_or("?")
        };
        Ok(Toolchain { ns3_version: format!("{}.{}", part("MAJOR"), part("MINOR")), macros })
    }

    /// The adapter's program, which is compiled unless the cache has it.
    pub fn adapter(&self) -> Result<PathBuf, String> {
        let mut command = compiler();
        command.args(["adapter.cc", "-o", "adapter"]).args(words_of("LDFLAGS"));
        command.args(MODULES.split(' ').map(|module| format!("-lns3-{module}")));
        let tools = format!("{command:?}{}", self.macros);
        let folder = built_once("ns3", SOURCES, &tools, |folder| {
            let version = &self.ns3_version;
            let failed = |why| format!("cannot build the adapter for ns-3 {version}: {why}");
            run_tool(command.current_dir(folder)).map(drop).map_err(failed)
        })?;
        Ok(folder.join("adapter"))
    }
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
