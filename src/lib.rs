//! A co-simulator for distribution grids, their packet networks and their controllers.
//!
//! This crate is all that a Rust program needs. A [`Scenario`] is [built](Scenario::build) into a
//! checked [`Study`], which [starts](Study::start) a [`Run`], which ends in an [`Outcome`].
//!
//! | To | Use |
//! |---|---|
//! | write a controller | [`Agent`], [`Context`], [`Payload`] |
//! | put it on a node | [`Scenario::build_with`], [`Assembly`], [`Placement`] |
//! | write a dynamic unit | [`dynamics`], [`Scenario::with_unit_model`] |
//! | step a run, and act in between | [`Run`], [`Simulation`], [`event`] |
//! | read results | [`Summary`], [`Folder`], [`StoredRun`], [`Comparison`] |
//! | read and solve the model with no run | [`Scenario::feeder`], [`PowerFlow`], [`Scenario::network`] |
//! | make many runs | [`experiments`] |
//! | share the clock with another program | [`coupling`] |
//!
//! `cargo run --example curtailment` and `cargo run --example drive_run` are whole programs.
//!
//! # Write an agent
//!
//! An agent lives on a network node. It acts only in its callbacks, and only through its
//! [`Context`]. Here a meter's reading crosses a network with a latency of 20 ms:
//!
//! ```
//! use gridloom::{Agent, AgentResult, Context, Discard, Message, Payload, Placement, Scenario};
//!
//! struct Meter;
//!
//! impl Agent for Meter {
//!     fn on_start(&mut self, ctx: &mut Context<'_>) -> AgentResult {
//!         let head_end = ctx.agent("head-end")?;
//!         ctx.send(head_end, Payload::map([("kwh", 4.2.into())]))?;
//!         Ok(())
//!     }
//! }
//!
//! struct HeadEnd;
//!
//! impl Agent for HeadEnd {
//!     fn on_message(&mut self, ctx: &mut Context<'_>, message: &Message) -> AgentResult {
//!         ctx.report("kwh", message.payload.number("kwh")?);
//!         ctx.report("heard_at_s", ctx.now().secs_f64());
//!         Ok(())
//!     }
//! }
//!
//! let scenario = Scenario::parse("duration = '1s'\nnetwork.ideal.delay = '20ms'", ".")?;
//! let study = scenario.build_with(|assembly| {
//!     let (home, office) = (assembly.node("home")?, assembly.node("office")?);
//!     assembly.add_agent(Placement::new("meter", home), Box::new(Meter))?;
//!     assembly.add_agent(Placement::new("head-end", office), Box::new(HeadEnd))?;
//!     Ok(())
//! })?;
//! let outcome = study.run(Box::new(Discard))?;
//! assert_eq!(outcome.summary.agents["head-end"]["heard_at_s"], 0.02);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Reach the grid, and set timers
//!
//! A [`Point`] is a quantity of a device or bus. An agent reaches the points at its node's buses,
//! and a node is at the bus of its own name. [`Context::after`] sets a timer, and
//! [`Context::start_timer`] one that can be cancelled.
//!
//! ```
//! use gridloom::{Agent, AgentResult, Context, Discard, Placement, Scenario, Time};
//!
//! const SHED: u64 = 0;
//!
//! struct LoadShedder;
//!
//! impl Agent for LoadShedder {
//!     fn on_start(&mut self, ctx: &mut Context<'_>) -> AgentResult {
//!         let early = ctx.start_timer(Time::from_secs(1), SHED);
//!         ctx.cancel_timer(early);
//!         ctx.after(Time::from_secs(5), SHED);
//!         Ok(())
//!     }
//!
//!     fn on_timer(&mut self, ctx: &mut Context<'_>, _token: u64) -> AgentResult {
//!         let load = ctx.point("load.mill", "kw")?;
//!         ctx.set(load, 0.0)?;
//!         ctx.report("shed_at_s", ctx.now().secs_f64());
//!         ctx.stop();
//!         Ok(())
//!     }
//! }
//!
//! let folder = tempfile::tempdir()?;
//! let feeder = "new circuit.demo basekv=11 bus1=substation
//!               new line.cable bus1=substation bus2=mill r1=2 x1=1
//!               new load.mill bus1=mill kv=11 kw=500
//!               set voltagebases=[11]
//!               calcvoltagebases";
//! std::fs::write(folder.path().join("feeder.dss"), feeder)?;
//! let scenario = Scenario::parse("duration = '10s'\ngrid.feeder = 'feeder.dss'", folder.path())?;
//! let study = scenario.build_with(|assembly| {
//!     let mill = assembly.node("mill")?;
//!     assembly.add_agent(Placement::new("shedder", mill), Box::new(LoadShedder))?;
//!     Ok(())
//! })?;
//! let outcome = study.run(Box::new(Discard))?;
//! assert_eq!(outcome.summary.agents["shedder"]["shed_at_s"], 5.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Drive a run, and read its results
//!
//! [`Run::run_until`] runs every instant before a time. Between calls, the run's [`Simulation`]
//! reads and sets any point, and raises events. How a run is cut into calls changes no result.
//! [`Discard`] keeps only the summary, and a [`Folder`] keeps the tables too.
//!
//! ```
//! use gridloom::event::EventSpec;
//! use gridloom::{Folder, Scenario, Status, StoredRun, Time};
//!
//! # let folder = tempfile::tempdir()?;
//! # let feeder = "new circuit.demo basekv=11 bus1=substation
//! #               new line.cable bus1=substation bus2=mill r1=2 x1=1
//! #               new load.mill bus1=mill kv=11 kw=500
//! #               set voltagebases=[11]
//! #               calcvoltagebases";
//! # std::fs::write(folder.path().join("feeder.dss"), feeder)?;
//! let scenario = Scenario::parse("duration = '10s'\ngrid.feeder = 'feeder.dss'", folder.path())?;
//! let results = folder.path().join("results");
//! let mut run = scenario.build()?.start(Box::new(Folder::create(&results, false)?))?;
//!
//! run.run_until(Time::from_secs(4));
//! let energised = run.simulation().point("bus.mill", "energised")?;
//! assert_eq!(run.simulation().read(energised)?, 1.0);
//! run.simulation().raise(&EventSpec { open: Some("line.cable".into()), ..Default::default() })?;
//! run.run_until(Time::from_secs(5));
//! assert_eq!(run.simulation().read(energised)?, 0.0);
//! run.run_to_end(|_| {});
//! assert_eq!(run.finish().summary.status, Status::Complete);
//!
//! let events = StoredRun::open(&results)?.rows("events")?.ok_or("there is no such table")?;
//! assert_eq!(events[0]["target"], "line.cable");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Tell errors apart
//!
//! An [`InputError`] lists all that is wrong with a scenario, each in its place. A [`RunError`] says
//! what stopped a run, and when. The results up to then are stored.
//!
//! ```
//! use gridloom::{Agent, AgentResult, Context, Discard, Placement, RunError, Scenario, Time};
//!
//! struct Broken;
//!
//! impl Agent for Broken {
//!     fn on_start(&mut self, _: &mut Context<'_>) -> AgentResult {
//!         Err("no settings".into())
//!     }
//! }
//!
//! let study = Scenario::parse("duration = '1s'", ".")?.build_with(|assembly| {
//!     let node = assembly.node("office")?;
//!     assembly.add_agent(Placement::new("broken", node), Box::new(Broken))?;
//!     Ok(())
//! })?;
//! let error = study.run(Box::new(Discard)).unwrap_err();
//! assert!(matches!(error, RunError::Agent { at: Time::ZERO, agent, .. } if agent == "broken"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod cli;
mod columns;
pub mod examples;
pub mod experiments;
#[cfg(doctest)]
mod manual;
pub mod mosaik;
mod opendss;
mod paths;
pub mod python;
mod repeat;
mod run;
mod scenario;
mod starter;
mod study;
pub mod verify;

/// The types of a scenario's tables, for reading a [`ScenarioSpec`].
pub mod spec {
    pub use gridloom_agents::AgentTables;
    pub use gridloom_agents::python::PythonSpec;
    pub use gridloom_agents::scada::ScadaSpec;
    pub use gridloom_agents::traffic::TrafficSpec;
    pub use gridloom_bridges::helics::HelicsSpec;
    pub use gridloom_bridges::mosaik::MosaikSpec;
    pub use gridloom_bridges::real_time::{RealTimeSpec, SocketSpec};
    pub use gridloom_grid::spec::GridSpec;
    pub use gridloom_network::{EngineKind, NetworkSpec};
    pub use gridloom_results::{Every, RecordSpec};
}

/// What a machine, inverter or motor of your own is written against; see [`Scenario::with_unit_model`].
pub mod dynamics {
    pub use gridloom_grid::{
        Complex64, Orders, Rest, Terminal, UnitConstants, UnitModel, UnitRole,
    };
}

pub use gridloom_agents::overlay;
pub use gridloom_bridges::coupling;
pub use gridloom_bridges::helics::Membership;
pub use gridloom_bridges::real_time::RealTimeStats;
pub use gridloom_core::{
    Activity, Agent, AgentError, AgentId, AgentResult, Assembly, ConnectionEvent, ConnectionId,
    Context, Counts, Due, EffectId, Engine, EventHandle, Failure, FlowId, Grid, Group, Limit,
    Message, MessageId, MetricValues, MissingField, Monitor, Names, Network, NodeId, Part, Payload,
    PeerError, Placement, Point, PointId, Quantity, QuantityUnit, Random, RunError, Sending,
    Series, Simulation, Summarise, Time, TimerId, Transport, WatchId, combine_metrics, event,
    feeder_model, grid, input, limits, metric, names, network, order, record, units,
};
pub use gridloom_core::{GridFactory, PowerFlow};
pub use gridloom_grid::fault_study::{FaultRow, FaultStudy};
pub use gridloom_import::{Feeder, limits as feeder_limits, read_feeder};
pub use gridloom_network::{Description as NetworkDescription, LinkRow, NetworkModel, NodeRow};
pub use gridloom_results::{
    Comparison, Discard, Folder, FolderError, Row, Status, Store, StoredError, StoredRun, Summary,
    metric_table, report, summary, table,
};
pub use opendss::set_own_command;
pub use repeat::{
    Explanation, MessageHistory, RecordedMessage, RepeatError, RepeatOptions, TripHistory,
    chart_again, explain, explain_with,
};
pub use run::timing::{PartCost, Progress, Timing};
pub use run::{Interrupted, Outcome, Run};
pub use scenario::{InputError, Scenario, ScenarioSpec, json_schema, reference_page};
pub use starter::Starter;
pub use study::{Inspection, PowerFlowError, Study};
