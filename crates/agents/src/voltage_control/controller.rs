//! The controller: in each period it turns the fresh readings into an order for each inverter.

use gridloom_core::{Agent, AgentId, AgentResult, Context, Message, Payload, Point, Sending, Time};

use super::VoltageControlSpec;
use super::law::{Law, SetPoints, extremes};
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
    /// Each with its most kvar and, over SCADA, the set-points of its kvar and its curtailment.
    inverters: Vec<(AgentId, f64, Option<[Point; 2]>)>,
    effort: f64,
    rounds: u64,
    highest_seen: Option<f64>,
}

impl Controller {
    pub fn new(
        spec: &VoltageControlSpec,
        meters: &[AgentId],
        pictured: Vec<Vec<[Point; 2]>>,
        inverters: Vec<(AgentId, f64, Option<[Point; 2]>)>,
    ) -> Self {
        Controller {
            law: spec.law(),
            schedule: Schedule::endless(spec.every, Time::ZERO),
            timeout: spec.timeout(),
            compute_time: spec.compute_time,
            size: spec.size,
            meters: Positions::new(meters),
            readings: meters.iter().map(|_| Latest::default()).collect(),
            pictured,
            inverters,
            effort: 0.0,
            rounds: 0,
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

    /// With no fresh reading it orders nothing, so that the inverters fall back.
    fn on_timer(&mut self, ctx: &mut Context<'_>, _: u64) -> AgentResult {
        self.schedule.repeat(ctx, 0);
        let now = ctx.now();
        let fresh = || self.readings.iter().filter_map(|reading| reading.fresh(now, self.timeout));
        let pictured = self.pictured.iter().filter_map(|it| pictured_voltages(ctx, it).transpose());
        let pictured = pictured.collect::<AgentResult<Vec<_>>>()?;
        let series = ctx.group_series("fresh_meters");
        ctx.record(series, (fresh().count() + pictured.len()) as f64)?;
        let voltages = fresh().flat_map(|reading| reading.v_pu.iter().copied());
        let voltages = voltages.chain(pictured.into_iter().flatten());
        let Some([lowest, highest]) = extremes(voltages) else { return Ok(()) };

        self.effort = self.law.step(self.effort, [lowest, highest]);
        self.rounds += 1;
        self.highest_seen = Some(self.highest_seen.map_or(highest, |seen| seen.max(highest)));
        for (name, value) in
            [("effort", self.effort), ("lowest_seen_pu", lowest), ("highest_seen_pu", highest)]
        {
            let series = ctx.group_series(name);
            ctx.record(series, value)?;
        }
        ctx.compute(self.compute_time);
        for &(inverter, most_kvar, commands) in &self.inverters {
            let SetPoints { kvar, curtailment } = SetPoints::of_effort(self.effort, most_kvar);
            if let Some(commands) = commands {
                ctx.set(commands[0], kvar)?;
                ctx.set(commands[1], curtailment)?;
                continue;
            }
            let order =
                [("at", stamp(now)), ("kvar", kvar.into()), ("curtailment", curtailment.into())];
            ctx.send_with(inverter, Payload::map(order), Sending::sized(self.size))?;
        }
        Ok(())
    }

    fn restart_metrics(&mut self, _: Time) -> bool {
        self.rounds = 0;
        self.highest_seen = None;
        true
    }

    fn on_finish(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        ctx.report("orders_sent", self.rounds * self.inverters.len() as u64);
        ctx.report("highest_seen_pu", self.highest_seen);
        Ok(())
    }
}
