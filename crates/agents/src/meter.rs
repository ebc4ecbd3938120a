//! A meter: it sends readings of its bus to the agents that want them.

mod extras;

use std::sync::Arc;

use gridloom_core::grid::{Bus, GridError, bus_target, sensor_target};
use gridloom_core::input::{Diagnostic, Selection};
use gridloom_core::{
    Agent, AgentId, AgentResult, Assembly, Context, Payload, Point, Sending, Time,
};
use smallvec::SmallVec;

use self::extras::{Extras, Wanted};
use crate::devices::{loads_at, select_buses, value_at_start};
use crate::inbox::{flag, number, plausible, stamp};
use crate::overlay::Member;
use crate::placing::Group;
use crate::schedule::Schedule;

/// A meter that restarts gives the network this long to find it again.
const REJOIN: Time = Time::from_secs(10);
const NOTICE: u64 = 1;
/// The usual reading with its framing.
const USUAL_BYTES: u32 = 100;
/// What each further number adds.
const NUMBER_BYTES: u32 = 8;

/// What a meter sends.
pub(crate) struct Reading {
    pub energised: bool,
    /// The voltage of each phase.
    pub v_pu: SmallVec<[f64; 3]>,
    /// What the loads at the bus draw.
    pub kw: f64,
}

impl Reading {
    pub fn read(payload: &Payload) -> Option<Reading> {
        Some(Reading {
            energised: flag(payload, "energised")?,
            v_pu: payload.get("v_pu")?.items().iter().map(plausible).collect::<Option<_>>()?,
            kw: number(payload, "kw")?,
        })
    }
}

/// The meters of one application.
pub(crate) struct Meters<'a> {
    /// The table's `meters`; by default every bus with a load or a PV system.
    pub buses: Option<&'a Selection>,
    pub schedule: Schedule,
    /// A reading's bytes, if the table states them.
    pub size: Option<u32>,
    /// For a user's agent: the table's `quantities` and `values`.
    pub extras: Option<[&'a [String]; 2]>,
}

impl Meters<'_> {
    /// Adds the agents `NAME/meter.BUS`, which send to each of `receivers`. There must be one.
    pub fn add(
        &self,
        group: Group<'_>,
        assembly: &mut Assembly,
        receivers: &[Member],
    ) -> Result<Vec<AgentId>, Diagnostic> {
        let key = group.key;
        let chosen = key.at("meters", select_buses(assembly, self.buses, &["load", "pvsystem"]))?;
        key.require("meters", !chosen.is_empty(), "name a bus")?;
        let mut loads_at = key.at("meters", loads_at(assembly, &chosen))?;
        let inventory = key.at("meters", assembly.inventory())?;
        loads_at.values_mut().flatten().for_each(|load| *load = sensor_target(load, inventory));
        let name = |bus: usize| &inventory.buses[bus].name;
        let targets: Vec<_> = chosen.iter().map(|&bus| bus_target(name(bus), inventory)).collect();
        let sites: Vec<_> =
            chosen.iter().map(|&bus| (format!("meter.{}", name(bus)), bus)).collect();
        let nodes = key.at("meters", assembly.nodes_at(&chosen))?;
        for receiver in receivers {
            let field = if self.extras.is_some() { "to" } else { "node" };
            for &node in &nodes {
                key.at(field, assembly.check_route(node, receiver.node))?;
            }
        }
        let agents = group.place_at_buses(assembly, "meters", &receivers[0], sites)?;
        let want =
            |[quantities, values]: [_; 2]| Wanted::new(key, quantities, values, &chosen, assembly);
        let wanted = self.extras.map(want).transpose()?;
        let to: Arc<[AgentId]> = receivers.iter().map(|receiver| receiver.agent).collect();

        for (((&agent, bus), target), node) in agents.iter().zip(chosen).zip(targets).zip(nodes) {
            let phases = key.at("meters", phase_voltages(assembly, agent, bus))?[..].into();
            let loads = loads_at
                .get(&bus)
                .into_iter()
                .flatten()
                .map(|load| assembly.point(agent, load, "metered_kw"));
            let loads = key.at("meters", loads.collect::<Result<_, _>>())?;
            let energised = key.at("meters", assembly.point(agent, &target, "energised"))?;
            let extras = wanted.as_ref().map(|it| it.of_meter(assembly, agent, bus));
            let extras: Extras = extras.transpose()?.unwrap_or_default();
            let size = self.size.unwrap_or(USUAL_BYTES + NUMBER_BYTES * extras.numbers());
            key.at("size", group.transport.check_size(size.into()))?;
            for receiver in receivers {
                group.check_message(assembly, [node, receiver.node], ("size", size))?;
            }
            let (to, schedule) = (to.clone(), self.schedule);
            assembly.install(
                agent,
                Box::new(Meter { to, phases, loads, energised, extras, schedule, size, sent: 0 }),
            );
        }
        Ok(agents)
    }
}

/// The voltage of each phase of a bus: to its neutral, to earth or, on a delta system, to the next phase.
pub(crate) fn phase_voltages(
    assembly: &mut Assembly,
    agent: AgentId,
    bus: usize,
) -> Result<Vec<Point>, GridError> {
    let targets = phase_targets(assembly, bus)?;
    let inventory = assembly.inventory()?;
    let sensors = Vec::from_iter(targets.iter().map(|target| sensor_target(target, inventory)));
    sensors.iter().map(|sensor| assembly.point(agent, sensor, "v_pu")).collect()
}

/// The targets of the [`phase_voltages`].
pub(crate) fn phase_targets(assembly: &mut Assembly, bus: usize) -> Result<Vec<String>, GridError> {
    let inventory = assembly.inventory()?;
    let Bus { name, nodes, .. } = &inventory.buses[bus];
    // Higher numbers are neutrals.
    let mut phases: Vec<_> = nodes.iter().copied().filter(|&node| node <= 3).collect();
    let whole = bus_target(name, inventory);
    let targets: Vec<_> =
        if phases.len() > 1 && value_at_start(assembly, &whole, "line_to_line")? > 0.5 {
            let pairs = phases.iter().map(|from| (from, from % 3 + 1));
            pairs
                .filter(|(_, to)| phases.contains(to))
                .map(|(from, to)| format!("{whole}.{from}.{to}"))
                .collect()
        } else {
            let neutral = value_at_start(assembly, &whole, "neutral")? as u32;
            phases.retain(|&node| node != neutral);
            // A sensor on a voltage to earth is named after its one node.
            let to = if neutral == 0 { String::new() } else { format!(".{neutral}") };
            phases.iter().map(|node| format!("{whole}.{node}{to}")).collect()
        };
    Ok(targets)
}

struct Meter {
    to: Arc<[AgentId]>,
    phases: SmallVec<[Point; 2]>,
    loads: SmallVec<[Point; 2]>,
    energised: Point,
    extras: Extras,
    schedule: Schedule,
    size: u32,
    sent: u64,
}

impl Meter {
    fn send(&mut self, ctx: &mut Context<'_>, energised: bool) -> AgentResult {
        let v_pu = self.phases.iter().map(|&phase| ctx.read(phase)).collect::<AgentResult<_>>()?;
        let kw = self.loads.iter().map(|&load| ctx.read(load)).sum::<AgentResult<f64>>()?;
        let (at, energised) = (stamp(ctx.now()), energised.into());
        let reading =
            Payload::map([("at", at), ("energised", energised), ("v_pu", v_pu), ("kw", kw.into())]);
        let (reading, how) = (self.extras.add_to(reading, ctx)?, Sending::sized(self.size));
        self.sent += 1;
        self.to.iter().try_for_each(|&to| ctx.send_with(to, &reading, how).map(drop))
    }
}

impl Agent for Meter {
    fn on_start(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        self.schedule.begin(ctx, 0);
        ctx.watch(self.energised, 0.5, 0).map(drop)
    }

    /// It has slept through the return of its supply, so the notice is still owed.
    fn on_restart(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        ctx.after(REJOIN, NOTICE);
        self.on_start(ctx)
    }

    /// A meter runs on its own bus, so it is silent while that is dark.
    fn on_timer(&mut self, ctx: &mut Context<'_>, token: u64) -> AgentResult {
        if token != NOTICE {
            self.schedule.repeat(ctx, 0);
        }
        if ctx.read(self.energised)? > 0.5 { self.send(ctx, true) } else { Ok(()) }
    }

    /// The last gasp when power fails, and the notice when it is back.
    fn on_watch(&mut self, ctx: &mut Context<'_>, _: u64, energised: f64) -> AgentResult {
        self.send(ctx, energised > 0.5)
    }

    fn restart_metrics(&mut self, _: Time) -> bool {
        self.sent = 0;
        true
    }

    fn on_finish(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        ctx.report("meters", 1);
        ctx.report("readings_sent", self.sent);
        Ok(())
    }
}
