//! One controller integrates the first unit's readings, and sends all units the same offsets.

use gridloom_core::{Agent, AgentId, AgentResult, Context, Message, Payload, Time};

use super::unit::{Law, OFFSETS, Pair, READINGS, Unit, read_pair, write_pair};
use crate::inbox::{Latest, flag, stamp};

pub struct Controller {
    law: Law,
    units: Vec<AgentId>,
    reading: Latest<Pair>,
    offsets: Pair,
}

impl Controller {
    pub fn new(law: Law, units: Vec<AgentId>) -> Self {
        Controller { law, units, reading: Latest::default(), offsets: [0.0; 2] }
    }
}

impl Agent for Controller {
    /// Each reading counts once, for one period.
    fn on_message(&mut self, ctx: &mut Context<'_>, message: &Message) -> AgentResult {
        let (held, payload) = (self.reading.time(), &message.payload);
        let readings = read_pair(payload, READINGS).filter(|_| message.sender() == self.units[0]);
        self.reading.offer(ctx.now(), payload, readings);
        let Some(readings) = readings.filter(|_| self.reading.time() > held) else { return Ok(()) };
        self.offsets = match flag(payload, "islanded") {
            Some(false) => [0.0; 2],
            _ => self.law.next(self.offsets, readings, [0.0; 2]),
        };
        let order =
            write_pair(stamp(self.reading.time().unwrap_or_default()), OFFSETS, self.offsets);
        self.units
            .iter()
            .try_for_each(|&unit| ctx.send_with(unit, order.clone(), self.law.sending).map(drop))
    }

    fn restart_metrics(&mut self, _: Time) -> bool {
        true
    }
}

/// A unit keeps its last offsets for as long as no newer ones come and it stays in an island.
pub struct Follower {
    unit: Unit,
    controller: AgentId,
    measures: bool,
    order: Latest<Pair>,
}

impl Follower {
    pub fn new(unit: Unit, controller: AgentId, measures: bool) -> Self {
        Follower { unit, controller, measures, order: Latest::default() }
    }
}

impl Agent for Follower {
    fn on_start(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        self.unit.law.schedule.begin(ctx, 0);
        Ok(())
    }

    fn on_timer(&mut self, ctx: &mut Context<'_>, _: u64) -> AgentResult {
        let is_islanded = self.unit.is_islanded(ctx)?;
        if !is_islanded {
            self.unit.set(ctx, [0.0; 2])?;
        }
        if self.measures
            && let Some([hz, v_pu]) = self.unit.read(ctx)?
        {
            let reading = Payload::map([
                ("at", stamp(ctx.now())),
                (READINGS[0], hz.into()),
                (READINGS[1], v_pu.into()),
                ("islanded", is_islanded.into()),
            ]);
            ctx.send_with(self.controller, reading, self.unit.law.sending)?;
        }
        self.unit.law.schedule.repeat(ctx, 0);
        Ok(())
    }

    fn on_message(&mut self, ctx: &mut Context<'_>, message: &Message) -> AgentResult {
        let offsets =
            read_pair(&message.payload, OFFSETS).filter(|_| message.sender() == self.controller);
        let is_taken = self.order.offer(ctx.now(), &message.payload, offsets);
        offsets.filter(|_| is_taken).map_or(Ok(()), |offsets| self.unit.apply(ctx, offsets))
    }

    fn restart_metrics(&mut self, _: Time) -> bool {
        self.unit.restart_metrics()
    }

    fn on_finish(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        self.unit.report(ctx)
    }
}
