//! The controller: in each period it turns the fresh readings into an order for each inverter.

use gridloom_core::grid::{Bus, Inventory};
use gridloom_core::{Agent, AgentId, AgentResult, Context, Message, Payload, Point, Sending, Time};

use super::VoltageControlSpec;
use super::law::{Law, SetPoints, extremes};
use crate::devices::feeder_prefix;
use crate::inbox::{Latest, stamp};
use crate::meter::Reading;
use crate::placing::Positions;
use crate::schedule::Schedule;

pub(super) struct Controller {
    law: Law,
    schedule: Schedule,
    timeout: Time,
    compute_time: Time,
    size: u32,
    meters: Positions,
    readings: Vec<Latest<Reading>>,
    /// Over SCADA, in place of the readings: each meter's voltages, and whether they are good.
    pictured: Vec<Vec<[Point; 2]>>,
    loops: Vec<FeederLoop>,
    orders_sent: u64,
    highest_seen: Option<f64>,
}

/// One feeder's meters and inverters, which have no effect on another's.
pub(super) struct FeederLoop {
    /// The name of the series of its effort.
    series: String,
    /// By their positions among the controller's.
    pub meters: Vec<usize>,
    /// Each with its most kvar and, over SCADA, the set-points of its kvar and its curtailment.
    pub inverters: Vec<(AgentId, f64, Option<[Point; 2]>)>,
    effort: f64,
}

impl FeederLoop {
    /// That of a bus's feeder, still empty.
    pub fn of(bus: &Bus, inventory: &Inventory) -> FeederLoop {
        let feeder = feeder_prefix(&bus.name, inventory).trim_end_matches('/');
        let series = format!("effort.{feeder}");
        FeederLoop { series, meters: Vec::new(), inverters: Vec::new(), effort: 0.0 }
    }

    fn send_orders(&self, ctx: &mut Context<'_>, size: u32) -> AgentResult {
        for &(inverter, most_kvar, commands) in &self.inverters {
            let SetPoints { kvar, curtailment } = SetPoints::of_effort(self.effort, most_kvar);
            if let Some(commands) = commands {
                ctx.set(commands[0], kvar)?;
                ctx.set(commands[1], curtailment)?;
                continue;
            }
            let at = stamp(ctx.now());
            let order = [("at", at), ("kvar", kvar.into()), ("curtailment", curtailment.into())];
            ctx.send_with(inverter, Payload::map(order), Sending::sized(size))?;
        }
        Ok(())
    }
}

impl Controller {
    pub fn new(
        spec: &VoltageControlSpec,
        meters: &[AgentId],
        pictured: Vec<Vec<[Point; 2]>>,
        mut loops: Vec<FeederLoop>,
    ) -> Self {
        if let [only] = &mut loops[..] {
            only.series = "effort".into();
        }
        Controller {
            law: spec.law(),
            schedule: Schedule::endless(spec.every, Time::ZERO),
            timeout: spec.timeout(),
            compute_time: spec.compute_time,
            size: spec.size,
            meters: Positions::new(meters),
            readings: meters.iter().map(|_| Latest::default()).collect(),
            pictured,
            loops,
            orders_sent: 0,
            highest_seen: None,
        }
    }
}

/// A meter's voltages in the master's picture. Like a meter's own messages, they say nothing while
/// the bus is dark.
fn pictured_voltages(
    ctx: &mut Context<'_>,
    phases: &[[Point; 2]],
) -> AgentResult<Option<Vec<f64>>> {
    let mut voltages = Vec::with_capacity(phases.len());
    for &[value, good] in phases {
        if ctx.read(good)? < 0.5 {
            return Ok(None);
        }
        voltages.push(ctx.read(value)?);
    }
    Ok(voltages.iter().any(|&it| it > 0.0).then_some(voltages))
}

impl Agent for Controller {
    fn on_start(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        self.schedule.begin(ctx, 0);
        Ok(())
    }

    fn on_message(&mut self, ctx: &mut Context<'_>, message: &Message) -> AgentResult {
        if let Some(meter) = self.meters.of(message.sender()) {
            self.readings[meter].offer(
                ctx.now(),
                &message.payload,
                Reading::read(&message.payload),
            );
        }
        Ok(())
    }

    /// A feeder with no fresh reading gets no orders, so that its inverters fall back.
    fn on_timer(&mut self, ctx: &mut Context<'_>, _: u64) -> AgentResult {
        self.schedule.repeat(ctx, 0);
        let now = ctx.now();
        let pictured = self.pictured.iter().map(|phases| pictured_voltages(ctx, phases));
        let pictured = pictured.collect::<AgentResult<Vec<_>>>()?;
        let voltages_of = |meter: usize| match pictured.get(meter) {
            Some(voltages) => voltages.as_deref(),
            None => self.readings[meter].fresh(now, self.timeout).map(|it| &it.v_pu[..]),
        };
        let fresh = (0..self.readings.len() + pictured.len()).filter_map(voltages_of);
        let series = ctx.group_series("fresh_meters");
        ctx.record(series, fresh.count() as f64)?;

        let mut heard = Vec::new();
        for feeder in &mut self.loops {
            let voltages = feeder.meters.iter().filter_map(|&meter| voltages_of(meter));
            let Some(range) = extremes(voltages.flatten().copied()) else { continue };
            feeder.effort = self.law.step(feeder.effort, range);
            let series = ctx.group_series(&feeder.series);
            ctx.record(series, feeder.effort)?;
            heard.push((&*feeder, range));
        }
        let Some([lowest, highest]) = extremes(heard.iter().flat_map(|(_, range)| *range)) else {
            return Ok(());
        };
        self.highest_seen = Some(self.highest_seen.map_or(highest, |seen| seen.max(highest)));
        for (name, value) in [("lowest_seen_pu", lowest), ("highest_seen_pu", highest)] {
            let series = ctx.group_series(name);
            ctx.record(series, value)?;
        }
        ctx.compute(self.compute_time);
        for (feeder, _) in heard {
            feeder.send_orders(ctx, self.size)?;
            self.orders_sent += feeder.inverters.len() as u64;
        }
        Ok(())
    }

    fn restart_metrics(&mut self, _: Time) -> bool {
        self.orders_sent = 0;
        self.highest_seen = None;
        true
    }

    fn on_finish(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        ctx.report("orders_sent", self.orders_sent);
        ctx.report("highest_seen_pu", self.highest_seen);
        Ok(())
    }
}
