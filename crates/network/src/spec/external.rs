//! The `[network.external]` and `[network.ns3]` tables.

use std::collections::BTreeMap;
use std::path::PathBuf;

use gridloom_core::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const TIMEOUT: Time = Time::from_secs(60);

/// A program that simulates the network, and speaks gridloom's network protocol.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ExternalSpec {
    /// The program to start, and its arguments. No shell reads them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// The folder that it runs in.
    pub folder: PathBuf,
    /// Instead of `command`: the `host:port` at which a running program listens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    /// How long, by the wall clock, to wait for the connection and for each answer.
    pub timeout: Time,
    /// Settings that only the program understands.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub options: BTreeMap<String, String>,
}

impl Default for ExternalSpec {
    fn default() -> Self {
        ExternalSpec {
            command: Vec::new(),
            folder: ".".into(),
            address: None,
            timeout: TIMEOUT,
            options: BTreeMap::new(),
        }
    }
}

/// How ns-3 is run. The network itself is in the other tables.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Ns3Spec {
    /// How long, by the wall clock, to wait for ns-3 to build the network and for each answer.
    pub timeout: Time,
}

impl Default for Ns3Spec {
    fn default() -> Self {
        Ns3Spec { timeout: TIMEOUT }
    }
}
