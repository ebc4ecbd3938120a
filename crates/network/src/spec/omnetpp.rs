//! The `[network.omnetpp]` table.

use std::collections::BTreeMap;
use std::path::PathBuf;

use gridloom_core::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An OMNeT++ simulation of your own. Its NED network is the topology, and the scenario's nodes
/// are found in it by name.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OmnetppSpec {
    /// Its ini file. OMNeT++ runs in that file's folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ini: Option<PathBuf>,
    /// The configuration in that file.
    pub config: String,
    /// Which run, if the configuration has iterations.
    pub run: u32,
    /// Whether it uses INET, which is taken from the folder that `INET_ROOT` names.
    pub inet: bool,
    /// The root folders of its NED packages; the ini file's folder if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ned_path: Option<Vec<PathBuf>>,
    /// Shared libraries with its C++ modules, built in release mode.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub libraries: Vec<PathBuf>,
    /// Its own executable, if it has one, in place of `opp_run_release`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<PathBuf>,
    /// Whether `program` or `libraries` already hold gridloom's adapter, and `ned_path` its NED
    /// files. gridloom then compiles nothing.
    pub own_adapter: bool,
    /// Whether OMNeT++ writes the result files that the ini file asks for.
    pub record: bool,
    /// Lines that override the ini file's, such as `"**.tcp.mss" = "536"`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub options: BTreeMap<String, String>,
    /// How long, by the wall clock, to wait for OMNeT++ to build the network and for each answer.
    pub timeout: Time,
}

impl Default for OmnetppSpec {
    fn default() -> Self {
        OmnetppSpec {
            ini: None,
            config: "General".into(),
            run: 0,
            inet: false,
            ned_path: None,
            libraries: Vec::new(),
            program: None,
            own_adapter: false,
            record: false,
            options: BTreeMap::new(),
            timeout: Time::from_secs(60),
        }
    }
}
