//! From a scenario to a run that is checked and ready to start.

use std::path::PathBuf;
use std::sync::Arc;

use gridloom_agents::{Application, build_all};
use gridloom_bridges::external::{Setting, build_network};
use gridloom_bridges::helics::{Plan, Seats};
use gridloom_core::input::{Fault, Faults, Key, Place};
use gridloom_core::network::Service;
use gridloom_core::{AgentResult, Assembly, Grid, Monitor, Names, Part, Time};
use gridloom_network::{Description, EngineKind, NetworkSpec, Sources};
use gridloom_results::{Every, GridColumns, Recording};

use crate::scenario::{Files, InputError, Scenario, ScenarioSpec};
use crate::timing::Profiler;

/// A scenario that has passed every check, with its engines and agents built.
pub struct Study {
    pub(crate) spec: ScenarioSpec,
    pub(crate) assembly: Assembly,
    pub(crate) recording: Recording,
    /// The scenario's own file, then those that it extends.
    pub(crate) scenario_paths: Vec<PathBuf>,
    pub(crate) as_run: String,
    pub(crate) profiler: Profiler,
    pub(crate) network: Description,
    pub(crate) helics: Option<Plan>,
    warnings: Vec<String>,
    inputs: Vec<PathBuf>,
}

impl Study {
    /// The scenario, with defaults filled in.
    pub fn spec(&self) -> &ScenarioSpec {
        &self.spec
    }

    /// The nodes, agents and grid that were built.
    pub fn assembly(&self) -> &Assembly {
        &self.assembly
    }

    /// The network, with its layouts expanded.
    pub fn network(&self) -> &Description {
        &self.network
    }

    /// What is allowed but perhaps not meant, such as a node that can reach nobody.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Every file that was read, as an absolute path.
    pub fn inputs(&self) -> &[PathBuf] {
        &self.inputs
    }

    /// The way to watch and interrupt the run from another thread.
    pub fn monitor(&self) -> &Arc<Monitor> {
        self.profiler.monitor()
    }
}

impl Scenario {
    /// Reads the files that the scenario names, checks everything, and builds the run.
    pub fn build(&self) -> Result<Study, InputError> {
        self.build_with(|_| Ok(()))
    }

    /// Like [`build`](Self::build), with agents of your own, which the scenario's events can name.
    pub fn build_with(
        &self,
        add_agents: impl FnOnce(&mut Assembly) -> AgentResult,
    ) -> Result<Study, InputError> {
        self.build_between(|_| Ok(()), add_agents)
    }

    /// The scenario's agents can name those that come `first`, and those that come `last` theirs.
    pub(crate) fn build_between(
        &self,
        first: impl FnOnce(&mut Assembly) -> AgentResult,
        last: impl FnOnce(&mut Assembly) -> AgentResult,
    ) -> Result<Study, InputError> {
        let profiler = Profiler::start();
        let spec = match self.read() {
            Ok(spec) => spec,
            Err(mut misread) => {
                let further = misread
                    .mended
                    .take()
                    .and_then(|spec| self.assemble(*spec, profiler, first, last).err());
                return Err(self.explain(&misread.and(&further.unwrap_or_default())));
            }
        };
        self.assemble(spec, profiler, first, last).map_err(|faults| self.explain(&faults))
    }

    /// The scenario's grid alone, at time 0.
    pub fn build_grid(&self) -> Result<Box<dyn Grid>, InputError> {
        let (spec, key) = (self.spec()?, Key::new("grid"));
        let built = self.files(&spec).and_then(|files| {
            let grid = spec.grid.as_ref().ok_or_else(|| key.fault("there is no grid"))?;
            gridloom_grid::study::build(grid, &key, &files, &files, spec.seed)
        });
        built.map_err(|faults| self.explain(&faults))
    }

    fn assemble(
        &self,
        mut spec: ScenarioSpec,
        profiler: Profiler,
        first: impl FnOnce(&mut Assembly) -> AgentResult,
        last: impl FnOnce(&mut Assembly) -> AgentResult,
    ) -> Result<Study, Faults> {
        let (top, monitor) = (Key::default(), profiler.monitor());
        top.require("duration", spec.duration > Time::ZERO, "be longer than zero")?;
        spec.record.every.get_or_insert(Every::suiting(spec.duration));
        let files = self.files(&spec)?;
        let (mut run, network, mut warnings) = build_engines(&spec, &files, monitor)
            .map_err(|faults| with_agents_faults(faults, &spec, &files, monitor))?;

        let mut faults = Faults::default();
        monitor.enter(Part::Agents);
        faults.keep(top.at("agents", first(&mut run)));
        let guests = spec.mosaik.as_ref().and_then(|table| {
            let find = |path: &_, key: &_, beside: &_| files.find_folder(path, key, beside);
            faults.keep(table.start(&top.field("mosaik"), &find, monitor, &mut run))
        });
        let seats = build_agents(&spec, &files, &mut run, &mut faults);
        faults.keep(top.at("agents", last(&mut run)));
        guests.map(|guests| faults.keep(guests.connect(&top.field("mosaik"), &mut run)));
        monitor.enter(Part::Coordinator);
        let helics = spec.helics.as_ref().zip(seats).and_then(|(table, seats)| {
            let find = |path: &_, key: &_| files.find_folder(path, key, key);
            faults.keep(table.plan(&top.field("helics"), seats, find, &mut run))
        });
        faults.keep(spec.real_time.map_or(Ok(()), |table| table.check(&top.field("real_time"))));
        for (index, event) in spec.event.iter().enumerate() {
            faults.keep(run.add_event(event, &top.field("event").index(index)));
        }
        faults.keep(network.ideal.check_names(&run.names().nodes));
        faults.keep(configure_flows(&spec, &mut run));
        let record = top.field("record");
        if spec.record.pcap {
            faults.keep(record.at("pcap", run.network().capture_frames()));
        }
        let columns = faults.keep(GridColumns::new(&spec.record, &record, &mut run)).flatten();
        faults.or(())?;
        warnings.extend(doubts(&spec, &network, &mut run));
        let as_run = files.scenario_as_run(&spec).map_err(|error| top.fault(error))?;
        Ok(Study {
            spec,
            assembly: run,
            recording: Recording { columns, start: files.start(), ..Recording::default() },
            scenario_paths: self.paths().flat_map(std::path::absolute).collect(),
            as_run,
            profiler,
            network,
            helics,
            warnings,
            inputs: files.inputs(),
        })
    }
}

/// What is allowed, but has no effect or one that is easily overlooked.
fn doubts(spec: &ScenarioSpec, network: &Description, run: &mut Assembly) -> Vec<String> {
    let mut doubts = run.warnings().to_vec();
    if network.engine != EngineKind::Ideal && spec.network.ideal != Default::default() {
        doubts.push("`network.ideal` has no effect unless `network.engine` is \"ideal\"".into());
    }
    let late = spec.event.iter().filter(|event| event.at >= Some(spec.duration)).count();
    if late > 0 {
        doubts.push(format!("{late} of the events would begin only when the run is over"));
    }
    let dark = run.grid().and_then(|grid| {
        grid.point("grid", "not_served_kw").and_then(|point| grid.read(Time::ZERO, point))
    });
    if let Some(kw) = dark.ok().filter(|kw| *kw > 0.0) {
        doubts.push(format!(
            "{kw:.1} kW of load has no supply from the start; look for an open switch, or a fuse, \
             recloser or relay that trips on the load current"
        ));
    }
    doubts
}

fn build_agents(
    spec: &ScenarioSpec,
    files: &Files<'_>,
    run: &mut Assembly,
    faults: &mut Faults,
) -> Option<Seats> {
    let seats = spec.helics.as_ref().and_then(|it| faults.keep(it.place(&Key::new("helics"), run)));
    faults.keep(build_all(&spec.traffic, &Key::new("traffic"), files, run));
    faults.keep(spec.agents.build(&Key::new("agents"), files, run));
    faults.keep(crate::python::seat(&spec.agents.python, files, run));
    seats
}

/// Adds to the engines' `faults` those of the agents, as far as they show on the bare nodes.
fn with_agents_faults(
    mut faults: Faults,
    spec: &ScenarioSpec,
    files: &Files<'_>,
    monitor: &Arc<Monitor>,
) -> Faults {
    let mut spec = spec.clone();
    let NetworkSpec { engine, node, layout, groups, .. } = std::mem::take(&mut spec.network);
    let has_nodes = !(node.is_empty() && layout.is_empty()) && engine != EngineKind::Ideal;
    spec.network =
        NetworkSpec { engine: EngineKind::Ideal, node, layout, groups, ..NetworkSpec::default() };
    let in_network = |fault: &Fault| matches!(&fault.place, Place::Key(key) if key.0.starts_with(&Key::new("network").0));
    // Agents may name mosaik's entities, which only a running simulator has.
    if !faults.iter().all(in_network) || spec.mosaik.is_some() {
        (spec.grid, spec.agents, spec.helics) = Default::default();
    }
    if let Ok((mut run, ..)) = build_engines(&spec, files, monitor) {
        if has_nodes {
            run.stop_making_nodes();
        }
        build_agents(&spec, files, &mut run, &mut faults);
    }
    faults
}

fn build_engines(
    spec: &ScenarioSpec,
    files: &Files<'_>,
    monitor: &Arc<Monitor>,
) -> Result<(Assembly, Description, Vec<String>), Faults> {
    let mut faults = Faults::default();
    monitor.enter(Part::Grid);
    files.heed(monitor);
    let grid = spec.grid.as_ref().and_then(|grid| {
        faults.keep(gridloom_grid::study::build(grid, &Key::new("grid"), files, files, spec.seed))
    });
    monitor.enter(Part::Network);
    let mut names = Names::default();
    let sources =
        Sources { inventory: grid.as_ref().map(|grid| grid.inventory()), tables: Some(files) };
    // A layout has nothing to go by if the grid is at fault.
    let describable = faults.is_empty() || spec.network.layout.is_empty();
    let description = describable
        .then(|| faults.keep(spec.network.describe(&mut names.nodes, sources)))
        .flatten();
    let (Some(description), true) = (description, faults.is_empty()) else { return Err(faults) };
    let find = &|path: &_, key: &_, beside: &_| files.find_folder(path, key, beside);
    let setting = Setting { seed: spec.seed, duration: spec.duration, monitor, find };
    let built = build_network(&spec.network, &description, &setting)?;
    let mut run = Assembly::new(spec.duration, spec.seed, grid, built.network, monitor.clone());
    add_nodes(&description, &names, &mut run)?;
    Ok((run, description, built.warnings))
}

fn add_nodes(network: &Description, names: &Names, run: &mut Assembly) -> Result<(), Faults> {
    let mut faults = Faults::default();
    for (index, node) in network.nodes.iter().enumerate() {
        let key = || Key::new("network").field("node").index(index);
        let buses = node
            .buses
            .as_ref()
            .map(|buses| run.buses(&gridloom_core::input::Selection(buses.clone())));
        let buses =
            faults.keep(buses.transpose().map_err(|why| key().field("buses").fault(why))).flatten();
        let id = run.add_node(&node.name, buses).map_err(|why| key().fault(why))?;
        if let Some(bus) = &node.powered_by {
            faults.keep(key().at("powered_by", run.power_node(id, bus, node.battery)));
        }
    }
    for (group, members) in names.nodes.groups() {
        run.add_node_group(group, members.iter().copied());
    }
    if network.engine == EngineKind::Ideal {
        run.make_nodes_by_naming();
    }
    faults.or(())
}

fn configure_flows(spec: &ScenarioSpec, run: &mut Assembly) -> Result<(), Faults> {
    let mut faults = Faults::default();
    for (selector, &class) in &spec.priority {
        let flows = run.names().flows.select(selector);
        let set = flows
            .and_then(|flows| flows.into_iter().try_for_each(|flow| run.set_priority(flow, class)));
        faults.keep(Key::new("priority").at(selector, set));
    }
    let traced = spec.record.trace.expand(|selector| {
        run.network().check_service(Service::Tracing)?;
        run.names().flows.select(selector)
    });
    let traced = faults.keep(Key::new("record").at("trace", traced));
    traced.into_iter().flatten().for_each(|flow| run.trace(flow));
    faults.or(())
}
