//! A network that another process simulates.
//!
//! An [`Adapter`] tells how to reach that process. `wire` spells the protocol of
//! `docs/bridges/network-protocol.md`, `session` holds the adapter to it, and `network` puts it
//! behind the [`Network`](gridloom_core::Network) trait.

pub(crate) mod cache;
pub mod conformance;
mod network;
mod session;
mod setup;
pub(crate) mod wire;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gridloom_core::input::{Diagnostic, Diagnostics, Key, Warnings};
use gridloom_core::network::Edge;
use gridloom_core::{Monitor, Time};
use gridloom_network::spec::ExternalSpec;
use gridloom_network::{Built, Description, EngineKind, NetworkSpec};

/// The text of `gridloom_adapter.h`, the adapter's side of the protocol in C++.
pub const CLIENT_HEADER: &str = include_str!("../adapters/protocol/gridloom_adapter.h");

/// Finds a path that the scenario gives at a key. The path `.` is the folder of the file that gives
/// the second key.
pub type FindPath<'a> = dyn Fn(&Path, &Key, &Key) -> Result<PathBuf, Diagnostic> + 'a;

/// The run that a network is built for.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    /// Its seed.
    pub seed: u64,
    /// Its duration.
    pub duration: Time,
    /// Its interruption cuts waits short.
    pub monitor: &'a Arc<Monitor>,
    /// Where its files are.
    pub find: &'a FindPath<'a>,
}

/// A program that speaks the network protocol.
#[derive(Debug, Clone)]
pub struct Adapter {
    /// What errors call it.
    pub name: String,
    /// Where the scenario asks for it.
    pub key: Key,
    /// How to get in touch with it.
    pub connect: Connect,
    /// How long to wait for the connection and for each answer.
    pub timeout: Time,
    /// Its `option` records.
    pub options: Vec<(String, String)>,
    /// Further records of the start, which only this adapter knows.
    pub records: String,
    /// Who sees to the tables that the protocol does not carry.
    pub tables: Tables,
    /// Edges for the drawing, besides the links that it is sent.
    pub edges: Vec<Edge>,
    /// What the user should know before the run.
    pub warnings: Warnings,
    /// Why it cannot carry TCP as the scenario sets it up, if that is so.
    pub tcp_refusal: Option<String>,
    /// How to get each of these features, if the adapter turns out to lack it.
    pub remedies: &'static [(&'static str, &'static str)],
}

/// How to get in touch with an adapter.
#[derive(Debug, Clone)]
pub enum Connect {
    /// Start it.
    Command(Launch),
    /// Connect to the `host:port` at which it listens.
    Address(String),
}

/// How to start a program.
#[derive(Debug, Clone)]
pub struct Launch {
    /// The program.
    pub program: PathBuf,
    /// Its arguments.
    pub args: Vec<OsString>,
    /// The folder that it runs in.
    pub folder: PathBuf,
    /// What is added to its environment.
    pub env: Vec<(OsString, OsString)>,
}

/// What becomes of the parts of a network that do not reach the adapter, such as its radios.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tables {
    /// They are errors.
    Refused,
    /// The adapter's bridge has passed them on or told the user.
    Handled,
}

/// Makes the engine that `description` names, in this process or in another.
pub fn build_network(
    spec: &NetworkSpec,
    description: &Description,
    setting: &Setting<'_>,
) -> Result<Built, Diagnostics> {
    let Some(adapter) = adapter_for(spec, description, setting)? else {
        let mut built = gridloom_network::build(description, setting.seed)?;
        if spec.engine == EngineKind::Ns3 {
            built.warnings.push("the network has no nodes, so it is ideal and not ns-3's");
        }
        return Ok(built);
    };
    let network = network::ExternalNetwork::start(&adapter, description, setting)?;
    let mut warnings = adapter.warnings;
    if !network.has("losses") {
        let name = adapter.name;
        warnings
            .push(format!("{name} does not report losses, so lost messages count as in flight"));
    }
    Ok(Built { network: Box::new(network), warnings })
}

/// Checks the adapter's table, for which its simulator need not be installed.
pub fn check_adapter(
    spec: &NetworkSpec,
    description: &Description,
    setting: &Setting<'_>,
) -> Result<(), Diagnostics> {
    match description.engine {
        EngineKind::Omnetpp => crate::omnetpp::check(spec, setting),
        _ => adapter_for(spec, description, setting).map(drop),
    }
}

/// The adapter of the engine that `description` names, unless that is built in.
pub fn adapter_for(
    spec: &NetworkSpec,
    description: &Description,
    setting: &Setting<'_>,
) -> Result<Option<Adapter>, Diagnostics> {
    let engine = Key::new("network").field("engine");
    match description.engine {
        EngineKind::Packet | EngineKind::Ideal => Ok(None),
        EngineKind::External => {
            let lacking = || engine.error("this engine needs a `[network.external]` table");
            Ok(Some(Adapter::of(spec.external.as_ref().ok_or_else(lacking)?, setting)?))
        }
        EngineKind::Ns3 => crate::ns3::adapter(spec, description, setting).map(Some),
        EngineKind::Omnetpp => crate::omnetpp::adapter(spec, setting).map(Some),
    }
}

impl Adapter {
    /// An adapter with no options, for which tables that the protocol does not carry are errors.
    pub fn new(name: &str, key: Key, connect: Connect, timeout: Time) -> Adapter {
        Adapter {
            name: name.to_owned(),
            key,
            connect,
            timeout,
            options: Vec::new(),
            records: String::new(),
            tables: Tables::Refused,
            edges: Vec::new(),
            warnings: Warnings::default(),
            tcp_refusal: None,
            remedies: &[],
        }
    }

    fn of(spec: &ExternalSpec, setting: &Setting<'_>) -> Result<Adapter, Diagnostic> {
        let key = Key::new("network").field("external");
        key.require("timeout", spec.timeout > Time::ZERO, "be longer than zero")?;
        let (connect, known_as) = match (spec.command.split_first(), &spec.address) {
            (Some((program, args)), None) => {
                let folder =
                    (setting.find)(&spec.folder, &key.field("folder"), &key.field("command"))?;
                let folder = key.at("folder", std::path::absolute(folder))?;
                // A bare name is looked for on PATH.
                let is_path = program.contains(std::path::is_separator);
                let program = if is_path { folder.join(program) } else { program.into() };
                let args = args.iter().map(OsString::from).collect();
                let launch = Launch { program, args, folder, env: Vec::new() };
                (Connect::Command(launch), format!("`{}`", spec.command.join(" ")))
            }
            (None, Some(address)) => (Connect::Address(address.clone()), format!("at {address}")),
            _ => return Err(key.error("give either `command` or `address`")),
        };
        let name = format!("the network adapter {known_as}");
        let options = spec.options.clone().into_iter().collect();
        Ok(Adapter { options, ..Adapter::new(&name, key, connect, spec.timeout) })
    }
}
