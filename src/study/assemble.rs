//! The order in which a study's parts are built. Each reports all its errors.

use std::collections::HashSet;
use std::sync::Arc;

use gridloom_agents::{Application, build_all};
use gridloom_bridges::helics::{Endpoints, Plan};
use gridloom_bridges::real_time::SocketSpec;
use gridloom_core::input::{Diagnostic, Diagnostics, Key, Place, listed};
use gridloom_core::network::Service;
use gridloom_core::{AgentResult, Assembly, Monitor, Part, Time};
use gridloom_network::{EngineKind, NetworkSpec};
use gridloom_results::{Every, GridColumns, RecordSpec, Recording};

use super::Study;
use super::engines::build_engines;
use super::warnings::add_warnings;
use crate::python::{Host, new_host};
use crate::run::timing::Profiler;
use crate::scenario::{Files, Scenario, ScenarioSpec};

impl Scenario {
    pub(super) fn assemble(
        &self,
        mut spec: ScenarioSpec,
        profiler: Profiler,
        first: impl FnOnce(&mut Assembly) -> AgentResult,
        last: impl FnOnce(&mut Assembly) -> AgentResult,
    ) -> Result<Study, Diagnostics> {
        let (top, monitor) = (Key::default(), profiler.monitor());
        top.require("duration", spec.duration > Time::ZERO, "be longer than zero")?;
        top.require("warm_up", spec.warm_up < spec.duration, "be shorter than `duration`")?;
        spec.record.every.get_or_insert(Every::suiting(spec.duration));
        let files = self.files(&spec)?;
        if !files.runs_code() {
            super::inspection::leave_out_code(&mut spec, &files)?;
        }
        let (mut assembly, network, network_warnings) = build_engines(&spec, &files, monitor)
            .map_err(|diagnostics| with_agents_diagnostics(diagnostics, &spec, &files, monitor))?;

        assembly.offer_model(self.as_built_factory());
        let mut diagnostics = Diagnostics::default();
        monitor.enter(Part::Agents);
        diagnostics.keep(top.at("agents", first(&mut assembly)));
        let mut host = new_host(spec.seed);
        diagnostics.keep(spec.load_falsifiers(&mut host, &files));
        let simulators = spec.mosaik.as_ref().and_then(|table| {
            let find = |path: &_, key: &_, beside: &_| files.find_folder(path, key, beside);
            diagnostics.keep(table.start(&top.field("mosaik"), &find, monitor, &mut assembly))
        });
        let endpoints = build_agents(&spec, &files, &mut host, &mut assembly, &mut diagnostics);
        diagnostics.keep(top.at("agents", last(&mut assembly)));
        diagnostics.keep(spec.agents.build_after_users(
            &top.field("agents"),
            &files,
            &mut assembly,
        ));
        diagnostics.keep(top.at("event", self.add_falsifiers(&mut assembly)));
        let sockets = diagnostics.keep(super::scada::build(&spec, &files, &mut assembly));
        let need_for_real_time =
            simulators.as_ref().and_then(|simulators| simulators.need_for_real_time());
        if let (Some(need), None) = (&need_for_real_time, &spec.real_time) {
            diagnostics
                .push(top.field("mosaik").error(format!("{need}; add a `[real_time]` table")));
        }
        let mosaik = simulators
            .and_then(|it| diagnostics.keep(it.connect(&top.field("mosaik"), &mut assembly))?);
        monitor.enter(Part::Coordinator);
        let helics = spec.helics.as_ref().zip(endpoints).and_then(|(table, endpoints)| {
            let find = |path: &_, key: &_| files.find_folder(path, key, key);
            diagnostics.keep(table.plan(&top.field("helics"), endpoints, find, &mut assembly))
        });
        diagnostics.keep(
            spec.real_time.as_ref().map_or(Ok(()), |table| table.check(&top.field("real_time"))),
        );
        // An attack on a SCADA system that could not be built would only repeat its error.
        for (index, event) in spec.event.iter().enumerate().filter(|_| sockets.is_some()) {
            diagnostics.keep(assembly.add_event(event, &top.field("event").index(index)));
        }
        let unmeasured = diagnostics.keep(network.ideal.check_names(&assembly.names().nodes));
        diagnostics.keep(configure_flows(&spec, &mut assembly));
        let record = top.field("record");
        if spec.record.captures() {
            diagnostics.keep(capture_frames(&spec, &record, &mut assembly));
        }
        let columns =
            diagnostics.keep(GridColumns::new(&spec.record, &record, &mut assembly)).flatten();
        if !diagnostics.is_empty() {
            diagnostics.keep(name_hidden_nodes(assembly.missing_nodes(), &spec, &files, monitor));
        }
        diagnostics.or(())?;
        add_warnings(&spec, &network, &mut assembly);
        let mut warnings = files.take_warnings();
        let changed = self.changed_inputs().iter().filter(|(path, _)| path.is_file());
        warnings.extend(
            changed
                .map(|(path, _)| Diagnostic::in_file(path, "it has changed since the stored run")),
        );
        warnings.append(network_warnings);
        warnings.append(unmeasured.unwrap_or_default());
        warnings.append(assembly.take_warnings());
        spec.network.preset = Some(spec.network.preset());
        let as_run = files.scenario_as_run(&spec).map_err(|error| top.error(error))?;
        // A log stands in for the clients, so nothing needs the wall clock.
        let replays_all =
            |it: &[SocketSpec]| !it.is_empty() && it.iter().all(|it| it.replay.is_some());
        spec.real_time.take_if(|it| replays_all(&it.socket) && need_for_real_time.is_none());
        assembly.set_warm_up(spec.warm_up);
        let (start, warm_up) = (files.start(), spec.warm_up);
        let sites = super::sites::site_records(&network, assembly.network());
        Ok(Study {
            spec,
            assembly,
            recording: Recording { columns, start, warm_up, sites, ..Recording::default() },
            scenario_paths: self.paths().flat_map(std::path::absolute).collect(),
            as_run,
            profiler,
            network,
            couplings: mosaik
                .into_iter()
                .chain(helics.map(Plan::into_coupling))
                .chain(sockets.into_iter().flatten())
                .collect(),
            warnings: self.dropped_items().chain(self.locator().lines(&warnings)).collect(),
            locator: self.locator(),
            added: self.added.clone(),
            inputs: files.inputs(),
        })
    }
}

fn build_agents(
    spec: &ScenarioSpec,
    files: &Files<'_>,
    host: &mut Option<Box<dyn Host>>,
    assembly: &mut Assembly,
    diagnostics: &mut Diagnostics,
) -> Option<Endpoints> {
    let endpoints = spec
        .helics
        .as_ref()
        .and_then(|it| diagnostics.keep(it.place(&Key::new("helics"), assembly)));
    diagnostics.keep(build_all(&spec.traffic, &Key::new("traffic"), files, assembly));
    diagnostics.keep(spec.agents.build(&Key::new("agents"), files, assembly));
    diagnostics.keep(crate::python::install_agents(&spec.agents.python, host, files, assembly));
    endpoints
}

/// The scenario with the same nodes and groups on an ideal network.
fn on_bare_nodes(spec: &ScenarioSpec) -> ScenarioSpec {
    let mut spec = spec.clone();
    let preset = Some(spec.network.preset());
    let NetworkSpec { node, layout, groups, .. } = std::mem::take(&mut spec.network);
    let engine = EngineKind::Ideal;
    spec.network = NetworkSpec { engine, preset, node, layout, groups, ..NetworkSpec::default() };
    spec
}

/// A table stops at the first of its keys that `named` missing nodes, which hides those of its other
/// keys. On an ideal network it makes them all, and so shows which they are.
fn name_hidden_nodes(
    named: &[String],
    spec: &ScenarioSpec,
    files: &Files<'_>,
    monitor: &Arc<Monitor>,
) -> Result<(), Diagnostic> {
    // Agents may name mosaik's entities, which only a running simulator has.
    if named.is_empty() || spec.mosaik.is_some() {
        return Ok(());
    }
    let spec = on_bare_nodes(spec);
    let Ok((mut assembly, ..)) = build_engines(&spec, files, monitor) else { return Ok(()) };
    let present = assembly.names().nodes.iter().len();
    let _ = build_all(&spec.traffic, &Key::new("traffic"), files, &mut assembly);
    let _ = spec.agents.build(&Key::new("agents"), files, &mut assembly);
    let named: HashSet<_> = named.iter().map(String::as_str).collect();
    let made = assembly.names().nodes.iter().skip(present);
    match listed(made.filter(|name| !named.contains(name))) {
        hidden if hidden.is_empty() => Ok(()),
        hidden => Err(Key::new("network").error(format!("these nodes are missing too: {hidden}"))),
    }
}

/// Adds to the engines' errors those of the agents, as far as they show on the bare nodes.
fn with_agents_diagnostics(
    mut diagnostics: Diagnostics,
    spec: &ScenarioSpec,
    files: &Files<'_>,
    monitor: &Arc<Monitor>,
) -> Diagnostics {
    let NetworkSpec { engine, node, layout, .. } = &spec.network;
    let has_nodes = !(node.is_empty() && layout.is_empty()) && *engine != EngineKind::Ideal;
    let mut spec = on_bare_nodes(spec);
    let in_network = |diagnostic: &Diagnostic| matches!(&diagnostic.place, Place::Key(key) if key.0.starts_with(&Key::new("network").0));
    // Agents may name mosaik's entities, which only a running simulator has.
    if !diagnostics.iter().all(in_network) || spec.mosaik.is_some() {
        spec.grid = None;
        spec.agents = Default::default();
        spec.helics = None;
    }
    if let Ok((mut assembly, ..)) = build_engines(&spec, files, monitor) {
        if has_nodes {
            assembly.stop_making_nodes();
        }
        build_agents(&spec, files, &mut new_host(spec.seed), &mut assembly, &mut diagnostics);
    }
    diagnostics
}

fn capture_frames(
    spec: &ScenarioSpec,
    key: &Key,
    assembly: &mut Assembly,
) -> Result<(), Diagnostic> {
    let RecordSpec { pcap, pcap_at, .. } = &spec.record;
    let Some(selection) = pcap_at else {
        // In a data set of every hop, an analyser takes the later ones for retransmissions.
        let masters = spec.agents.scada.iter().filter(|_| !pcap);
        let masters = masters.flat_map(|it| assembly.nodes(&it.node.as_str().into()));
        let nodes = Vec::from_iter(masters.flatten());
        return key.at(if *pcap { "pcap" } else { "labels" }, assembly.capture_frames(&nodes));
    };
    let nodes = key.at("pcap_at", assembly.nodes(selection))?;
    key.require("pcap_at", !nodes.is_empty(), "name a node")?;
    key.at("pcap_at", assembly.capture_frames(&nodes))
}

fn configure_flows(spec: &ScenarioSpec, assembly: &mut Assembly) -> Result<(), Diagnostics> {
    let mut diagnostics = Diagnostics::default();
    for (selector, &class) in &spec.priority {
        let flows = assembly.names().flows.select(selector);
        let set = flows.and_then(|flows| {
            flows.into_iter().try_for_each(|flow| assembly.set_priority(flow, class))
        });
        diagnostics.keep(Key::new("priority").at(selector, set));
    }
    let traced = spec.record.trace.expand(|selector| {
        assembly.network().check_service(Service::Tracing)?;
        assembly.names().flows.select(selector)
    });
    let traced = diagnostics.keep(Key::new("record").at("trace", traced));
    traced.into_iter().flatten().for_each(|flow| assembly.trace(flow));
    if let Some(flows) = &spec.record.payloads {
        let (record, patterns) = (Key::new("record"), flows.expand(|it| Ok(vec![it.to_owned()])));
        for pattern in diagnostics.keep(record.at("payloads", patterns)).into_iter().flatten() {
            assembly.record_payloads(&pattern, &record.field("payloads"));
        }
    }
    diagnostics.or(())
}
