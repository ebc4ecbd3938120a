//! The network on the user's own OMNeT++ simulation.
//!
//! The adapter is C++, in `adapters/omnetpp`. This side compiles it and writes the command line.

mod files;
mod installation;
mod seeds;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use gridloom_core::Time;
use gridloom_core::input::{Diagnostic, Diagnostics, Key};
use gridloom_network::NetworkSpec;
use gridloom_network::spec::{NodeKind, NodeSpec, OmnetppSpec};

use crate::external::{Adapter, Connect, Launch, Setting};
pub use files::{ADAPTER_FILES, EXAMPLE_FILES};
use installation::{Inet, Omnetpp};

/// What gridloom must decide, whatever the ini file says. A negative time limit is none.
const FIXED_OPTIONS: [(&str, &str); 6] = [
    ("scheduler-class", "gridloom::Scheduler"),
    ("sim-time-limit", "-1s"),
    ("cmdenv-interactive", "false"),
    ("cmdenv-redirect-output", "false"),
    ("debug-on-errors", "false"),
    ("debugger-attach-on-error", "false"),
];

/// So that the end of OMNeT++'s output, which an error shows, is not a progress report.
const QUIET_OPTIONS: [(&str, &str); 4] = [
    ("**.cmdenv-log-level", "off"),
    ("cmdenv-express-mode", "true"),
    ("cmdenv-performance-display", "false"),
    ("cmdenv-status-frequency", "1000000s"),
];

const NO_RECORDING: [(&str, &str); 4] = [
    ("outputscalarmanager-class", "gridloom::NoScalars"),
    ("**.statistic-recording", "false"),
    ("**.vector-recording", "false"),
    ("record-eventlog", "false"),
];

/// The options that name result files, and their extensions.
const RESULT_FILES: [(&str, &str); 4] = [
    ("output-scalar-file", "sca"),
    ("output-vector-file", "vec"),
    ("eventlog-file", "elog"),
    ("snapshot-file", "sna"),
];

const NO_TCP: &str = "gridloom.PlainApp carries only udp; tcp needs INET and gridloom.InetApp";
const REMEDIES: &[(&str, &str)] = &[("tcp", NO_TCP), ("tcp-per-message", NO_TCP)];

/// How to start the simulation that `table` names.
pub(crate) fn adapter(table: &NetworkSpec, setting: &Setting<'_>) -> Result<Adapter, Diagnostics> {
    let (key, (spec, model)) = (Key::new("network").field("omnetpp"), read(table, setting)?);
    let launch = model.launch(spec, &key, setting.seed)?;
    let adapter = Adapter::new("OMNeT++", key, Connect::Command(launch), spec.timeout);
    Ok(Adapter { remedies: REMEDIES, ..adapter })
}

/// Checks all that needs no OMNeT++.
pub(crate) fn check(table: &NetworkSpec, setting: &Setting<'_>) -> Result<(), Diagnostics> {
    read(table, setting).map(drop)
}

fn read<'a>(
    table: &'a NetworkSpec,
    setting: &Setting<'_>,
) -> Result<(&'a OmnetppSpec, Model), Diagnostics> {
    let (network, key) = (Key::new("network"), Key::new("network").field("omnetpp"));
    let Some((spec, ini)) =
        table.omnetpp.as_ref().and_then(|spec| Some((spec, spec.ini.as_deref()?)))
    else {
        return Err(network.field("engine").error(
            "OMNeT++ runs a NED network of your own: give `omnetpp = { ini = \"omnetpp.ini\" }`; \
             `gridloom new omnetpp` writes an example",
        ))?;
    };
    let mut diagnostics = Diagnostics::default();
    diagnostics.keep(key.require("timeout", spec.timeout > Time::ZERO, "be longer than zero"));
    for name in spec.options.keys() {
        diagnostics.keep(key.field("options").at(name, check_option(name)));
    }
    for (index, node) in table.node.iter().enumerate() {
        diagnostics.keep(check_node(node, &network.field("node").index(index)));
    }
    let model = diagnostics.keep(Model::find(spec, ini, &key, setting));
    let (Some(model), true) = (model, diagnostics.is_empty()) else { return Err(diagnostics) };
    Ok((spec, model))
}

/// Refuses the keys of a node that only its NED module can decide.
fn check_node(node: &NodeSpec, key: &Key) -> Result<(), Diagnostics> {
    let mut diagnostics = Diagnostics::default();
    for (field, is_stated) in [
        ("kind", node.kind != NodeKind::default()),
        ("position", node.position.is_some()),
        ("processing", node.processing > Time::ZERO),
    ] {
        let why =
            format!("a node's `{field}` does not reach OMNeT++; set that up in its own model");
        if is_stated {
            diagnostics.push(key.field(field).error(why));
        }
    }
    diagnostics.or(())
}

fn check_option(name: &str) -> Result<(), &'static str> {
    if name == "seed-set" {
        Err("the scenario's `seed` chooses the seed set")
    } else if FIXED_OPTIONS.iter().any(|(fixed, _)| *fixed == name) {
        Err("gridloom has to set this option itself")
    } else if name.is_empty() || name.contains('=') {
        Err("a key here is what stands before the `=` in an ini file")
    } else {
        Ok(())
    }
}

/// The user's files, by absolute paths.
struct Model {
    ini: PathBuf,
    folder: PathBuf,
    ned_path: Vec<PathBuf>,
    libraries: Vec<PathBuf>,
    program: Option<PathBuf>,
}

impl Model {
    fn find(
        spec: &OmnetppSpec,
        ini: &Path,
        key: &Key,
        setting: &Setting<'_>,
    ) -> Result<Model, Diagnostics> {
        let mut diagnostics = Diagnostics::default();
        let mut find = |path: &Path, key: Key| {
            let found = (setting.find)(path, &key, &key);
            diagnostics
                .keep(found.and_then(|it| std::path::absolute(it).map_err(|why| key.error(why))))
        };
        let ini = find(ini, key.field("ini")).unwrap_or_default();
        let program = spec.program.as_ref().and_then(|path| find(path, key.field("program")));
        let mut find_all = |paths: &[PathBuf], field| -> Vec<_> {
            let paths = paths.iter().enumerate();
            paths.filter_map(|(index, path)| find(path, key.field(field).index(index))).collect()
        };
        let libraries = find_all(&spec.libraries, "libraries");
        let folder = ini.parent().map(Path::to_owned).unwrap_or_default();
        let ned_path = spec.ned_path.as_ref().map(|paths| find_all(paths, "ned_path"));
        // OMNeT++ splits a NED path at colons, which the folder's whole path might hold.
        let ned_path = ned_path.unwrap_or_else(|| vec![".".into()]);
        diagnostics.or(Model { ini, folder, ned_path, libraries, program })
    }

    fn launch(self, spec: &OmnetppSpec, key: &Key, seed: u64) -> Result<Launch, Diagnostic> {
        let omnetpp = || Omnetpp::on_path().map_err(|why| key.error(why));
        let program = self.program.map_or_else(|| omnetpp().map(|it| it.runner()), Ok)?;
        let inet = key.at("inet", spec.inet.then(Inet::from_environment).transpose())?;

        let options = options(spec, &self.ini, seed);
        let mut args: Vec<OsString> = vec!["-s".into()];
        let mut add = |flag: &str, value: OsString| args.extend([flag.into(), value]);
        add("-u", "Cmdenv".into());
        add("-f", self.ini.into());
        add("-c", spec.config.as_str().into());
        add("-r", spec.run.to_string().into());
        // A library can use only those that were loaded before it.
        if let Some(inet) = &inet {
            add("-l", inet.library().into());
            add("-n", inet.sources().into());
            add("-x", inet.excluded_packages().into());
        }
        if !spec.own_adapter {
            let folder = omnetpp()?.compile_adapter(inet.as_ref());
            let folder = folder.map_err(|why| key.error(why))?;
            add("-l", folder.join("gridloom").into());
            add("-n", folder.into());
        }
        self.libraries.into_iter().for_each(|library| add("-l", library.into()));
        self.ned_path.into_iter().for_each(|folder| add("-n", folder.into()));
        args.extend(options.into_iter().map(OsString::from));
        Ok(Launch { program, args, folder: self.folder, env: Vec::new() })
    }
}

fn options(spec: &OmnetppSpec, ini: &Path, seed: u64) -> Vec<String> {
    let mut options = spec.options.clone();
    let mut offer = |name: &str, value: String| {
        options.entry(name.to_owned()).or_insert(value);
    };
    for (name, value) in FIXED_OPTIONS.into_iter().chain(QUIET_OPTIONS) {
        offer(name, value.into());
    }
    seeds::replacements(ini, seed).for_each(|(name, value)| offer(&name, value.to_string()));
    if !spec.record {
        NO_RECORDING.into_iter().for_each(|(name, value)| offer(name, value.into()));
    }
    // OMNeT++ deletes files of these names as it starts, even if it records nothing.
    let stem = format!("${{resultdir}}/${{configname}}-seed{seed}-${{datetimef}}-${{processid}}");
    for (name, extension) in RESULT_FILES {
        offer(name, format!("{stem}.{extension}"));
    }
    options.iter().map(|(name, value)| format!("--{name}={value}")).collect()
}
