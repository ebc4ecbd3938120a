//! The user's OMNeT++ and INET, as their `setenv` scripts make them known.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use super::ADAPTER_FILES;
use crate::external::cache::{built_once, run_tool};

const RUNNER: &str = "opp_run_release";

pub struct Omnetpp {
    bin: PathBuf,
}

impl Omnetpp {
    pub fn on_path() -> Result<Omnetpp, String> {
        let path = env::var_os("PATH").unwrap_or_default();
        let bin = env::split_paths(&path).find(|it| it.is_absolute() && it.join(RUNNER).is_file());
        bin.map(|bin| Omnetpp { bin }).ok_or_else(|| {
            format!(
                "OMNeT++ is not installed, or not set up in this shell: there is no `{RUNNER}` on \
                 PATH. Get OMNeT++ 6 from https://omnetpp.org, build it in release mode, and \
                 `source setenv` in its folder"
            )
        })
    }

    pub fn runner(&self) -> PathBuf {
        self.bin.join(RUNNER)
    }

    /// The folder with the adapter's library and NED files.
    pub fn compile_adapter(&self, inet: Option<&Inet>) -> Result<PathBuf, String> {
        // Without INET, OMNeT++ could not load the NED file that imports from it.
        let is_needed = |(name, _): &(&str, &str)| inet.is_some() || !name.starts_with("Inet");
        let files: Vec<_> = ADAPTER_FILES.into_iter().filter(is_needed).collect();
        let mut make = Command::new("make");
        make.args(["-s", "-j2", "-f", "adapter.mk"]).args(inet.map(|_| "INET=yes"));
        let builds = [Some(self.runner()), inet.map(Inet::library)].into_iter().flatten();
        let builds: Vec<_> = builds
            .map(|path| (fs::metadata(&path).and_then(|it| it.modified()).ok(), path))
            .collect();
        built_once("omnetpp", &files, &format!("{builds:?}"), |folder| {
            run_tool(make.current_dir(folder)).map(drop)
        })
    }
}

pub struct Inet {
    root: PathBuf,
}

impl Inet {
    pub fn from_environment() -> Result<Inet, String> {
        let root = env::var_os("INET_ROOT").map(PathBuf::from).filter(|root| root.is_absolute());
        let inet = root.map(|root| Inet { root }).ok_or(
            "INET is not installed, or not set up in this shell: INET_ROOT does not name it. Get \
             INET 4.5 from https://inet.omnetpp.org, build it in release mode, and `source setenv` \
             in its folder",
        )?;
        if inet.library().is_file() {
            return Ok(inet);
        }
        let library = inet.library();
        Err(format!("there is no {}; build INET with `make MODE=release`", library.display()))
    }

    pub fn sources(&self) -> PathBuf {
        self.root.join("src")
    }

    pub fn library(&self) -> PathBuf {
        self.sources().join(format!("{DLL_PREFIX}INET{DLL_SUFFIX}"))
    }

    /// The NED packages of the features that it was built without.
    pub fn excluded_packages(&self) -> String {
        let listed = fs::read_to_string(self.root.join(".nedexclusions")).unwrap_or_default();
        listed.split_whitespace().collect::<Vec<_>>().join(";")
    }
}
