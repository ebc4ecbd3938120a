//! The controller: in each period it measures its transformer, and sends every charger a cap.

use gridloom_core::{Agent, AgentId, AgentResult, Context, Message, Payload, Point, Sending, Time};

use super::EvChargingSpec;
use super::charger::Status;
use crate::inbox::{Latest, stamp};
use crate::placing::Positions;
use crate::schedule::Schedule;

pub(super) struct Transformer {
    pub loading: Point,
    pub kw: Point,
    pub rated_kva: f64,
    pub single_phase_loads: bool,
}

impl Transformer {
    /// How much more can be drawn before the loading is `limit`; negative above it.
    fn spare_kw(&self, ctx: &mut Context<'_>, limit: f64) -> AgentResult<f64> {
        // While the transformer exports, charging relieves it.
        let imported = if ctx.read(self.kw)? < 0.0 { 0.0 } else { ctx.read(self.loading)? };
        let spare_kw = (limit - imported) * self.rated_kva;
        // All of an increase may land on the phase that is loaded most.
        Ok(if self.single_phase_loads && spare_kw > 0.0 { spare_kw / 3.0 } else { spare_kw })
    }
}

struct ChargerState {
    agent: AgentId,
    status: Latest<Status>,
    cap_kw: f64,
}

pub(super) struct Controller {
    transformer: Transformer,
    limit: f64,
    fallback_kw: f64,
    schedule: Schedule,
    timeout: Time,
    compute_time: Time,
    size: u32,
    index: Positions,
    chargers: Vec<ChargerState>,
    orders_sent: u64,
}

impl Controller {
    pub fn new(spec: &EvChargingSpec, transformer: Transformer, chargers: &[AgentId]) -> Self {
        let account = |&agent| ChargerState { agent, status: Latest::default(), cap_kw: 0.0 };
        Controller {
            transformer,
            limit: spec.limit,
            fallback_kw: spec.fallback.kw,
            schedule: Schedule::endless(spec.every, Time::ZERO),
            timeout: spec.timeout(),
            compute_time: spec.compute_time,
            size: spec.size,
            index: Positions::new(chargers),
            chargers: chargers.iter().map(account).collect(),
            orders_sent: 0,
        }
    }

    /// Shares out the spare power and what the chargers draw. One that has not answered counts as
    /// other load, and so does power that a charger has not confirmed. Gives the power shared
    /// out, and the power wanted.
    fn allot(&mut self, now: Time, spare_kw: f64) -> (f64, f64) {
        let (mut left_kw, mut queue) = (spare_kw, Vec::new());
        for (index, charger) in self.chargers.iter_mut().enumerate() {
            match charger.status.fresh(now, self.timeout) {
                None => charger.cap_kw = self.fallback_kw,
                Some(status) => {
                    left_kw += status.drawn_kw.min(charger.cap_kw);
                    queue.push((status.departure_s, status.wanted_kw, index));
                }
            }
        }
        queue.sort_by(|one, other| one.0.total_cmp(&other.0));
        let (mut allotted_kw, mut wanted_kw) = (0.0, 0.0);
        for (_, own_kw, index) in queue {
            let cap_kw = own_kw.min(left_kw - allotted_kw).max(0.0);
            self.chargers[index].cap_kw = cap_kw;
            allotted_kw += cap_kw;
            wanted_kw += own_kw;
        }
        (allotted_kw, wanted_kw)
    }
}

impl Agent for Controller {
    fn on_start(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        self.schedule.begin(ctx, 0);
        Ok(())
    }

    fn on_message(&mut self, ctx: &mut Context<'_>, message: &Message) -> AgentResult {
        if let Some(charger) = self.index.of(message.sender()) {
            let status = Status::read(&message.payload);
            self.chargers[charger].status.offer(ctx.now(), &message.payload, status);
        }
        Ok(())
    }

    fn on_timer(&mut self, ctx: &mut Context<'_>, _: u64) -> AgentResult {
        self.schedule.repeat(ctx, 0);
        let spare_kw = self.transformer.spare_kw(ctx, self.limit)?;
        let (allotted_kw, wanted_kw) = self.allot(ctx.now(), spare_kw);
        let loading = ctx.read(self.transformer.loading)?;
        for (name, value) in
            [("loading", loading), ("allotted_kw", allotted_kw), ("wanted_kw", wanted_kw)]
        {
            let series = ctx.group_series(name);
            ctx.record(series, value)?;
        }
        ctx.compute(self.compute_time);
        for charger in &self.chargers {
            let order = Payload::map([("at", stamp(ctx.now())), ("kw", charger.cap_kw.into())]);
            ctx.send_with(charger.agent, order, Sending::sized(self.size))?;
            self.orders_sent += 1;
        }
        Ok(())
    }

    fn restart_metrics(&mut self, _: Time) -> bool {
        self.orders_sent = 0;
        true
    }

    fn on_finish(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        ctx.report("orders_sent", self.orders_sent);
        Ok(())
    }
}
