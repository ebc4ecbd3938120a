//! A bus with load, which polls the gateway and follows its replies.

use std::sync::Arc;

use gridloom_core::{
    Agent, AgentId, AgentResult, Context, Message, Payload, Point, Sending, Series, Time,
};

use super::accounting::Accounting;
use super::tariff::{EnergyCost, Tariff};
use crate::schedule::Schedule;

/// The token of the watches on set-points. Any other is the index of a load whose supply changed.
pub(super) const ANY_SET_POINT: u64 = u64::MAX;

pub(super) struct Customer {
    pub index: usize,
    pub gateway: AgentId,
    pub loads: Vec<Load>,
    pub nominal_kw: f64,
    pub polls: Schedule,
    pub request_size: u32,
    pub tariff: Arc<Tariff>,
    pub accounting: Accounting,
    pub state: State,
}

pub(super) struct Load {
    pub kw: Point,
    /// Its nameplate power, times the feeder's own multipliers.
    pub nominal_kw: f64,
    /// The share of it that has a supply.
    pub served: f64,
}

#[derive(Clone, Default)]
pub(super) struct State {
    /// What the loads that have a supply draw at nameplate voltage, and their nominal power.
    drawn_kw: f64,
    served_kw: f64,
    /// When the gateway issued the set-point in force, in nanoseconds.
    issued: i64,
    metered_to: Time,
    in_window: EnergyCost,
    in_all: EnergyCost,
    without_control: EnergyCost,
    /// The parts of those two that the metrics leave out.
    in_warm_up: [EnergyCost; 2],
    series: Option<Series>,
    started: bool,
}

impl Customer {
    /// The loads draw their power even if the agent never starts.
    pub fn open_account(&mut self) {
        let kw = self.served_kw();
        self.state.served_kw = kw;
        self.state.drawn_kw = kw;
        self.accounting.update(self.index, Time::ZERO, |account| account.actual_kw = kw);
    }

    fn served_kw(&self) -> f64 {
        self.loads.iter().map(|load| load.nominal_kw * load.served).sum()
    }

    /// Brings the meter up to `now`.
    fn meter(&mut self, now: Time) {
        let state = &mut self.state;
        while state.metered_to < now {
            let window_end = state.metered_to.next_multiple(self.tariff.window);
            let to = window_end.min(now);
            let [steady, base] = self.tariff.spent(state.metered_to, to);
            state.in_window.add(steady, state.drawn_kw);
            state.in_all.add(steady, state.drawn_kw);
            // An outage is no merit of the control.
            state.without_control.add(base, state.served_kw);
            state.metered_to = to;
            if to == window_end {
                state.in_window = EnergyCost::default();
            }
        }
    }

    /// Shares a set-point among the loads, in proportion.
    fn apply(&mut self, ctx: &mut Context<'_>, kw: f64) -> AgentResult {
        let share = kw / self.nominal_kw;
        self.loads.iter().try_for_each(|load| ctx.set(load.kw, load.nominal_kw * share))
    }

    /// Bills from now on what the loads draw, whoever has set them.
    fn draw(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        self.meter(ctx.now());
        let mut kw = 0.0;
        for load in &self.loads {
            kw += ctx.read(load.kw)? * load.served;
        }
        self.state.served_kw = self.served_kw();
        if std::mem::replace(&mut self.state.drawn_kw, kw) == kw && self.state.series.is_some() {
            return Ok(());
        }
        self.accounting.update(self.index, ctx.now(), |account| account.actual_kw = kw);
        let series = *self.state.series.get_or_insert_with(|| ctx.group_series("actual_kw"));
        ctx.record(series, kw)
    }
}

impl Agent for Customer {
    fn on_start(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        if !std::mem::replace(&mut self.state.started, true) {
            self.apply(ctx, self.nominal_kw * self.tariff.actual(ctx.now()).base)?;
        }
        self.polls.begin(ctx, 0);
        self.draw(ctx)
    }

    fn on_timer(&mut self, ctx: &mut Context<'_>, _: u64) -> AgentResult {
        self.draw(ctx)?;
        let State { in_window, drawn_kw, .. } = self.state;
        let reading = Payload::map([
            ("kwh", in_window.kwh.into()),
            ("cost", in_window.cost.into()),
            ("drawn_kw", drawn_kw.into()),
        ]);
        ctx.send_with(self.gateway, reading, Sending::sized(self.request_size))?;
        self.polls.repeat(ctx, 0);
        Ok(())
    }

    fn on_message(&mut self, ctx: &mut Context<'_>, reply: &Message) -> AgentResult {
        let issued = reply.payload.get("issued").and_then(Payload::as_i64).unwrap_or(-1);
        if issued < self.state.issued {
            return Ok(());
        }
        self.state.issued = issued;
        self.apply(ctx, reply.payload.number("kw")?.max(0.0))?;
        self.draw(ctx)
    }

    fn on_watch(&mut self, ctx: &mut Context<'_>, token: u64, value: f64) -> AgentResult {
        if token != ANY_SET_POINT {
            self.loads[token as usize].served = value;
        }
        self.draw(ctx)
    }

    fn restart_metrics(&mut self, now: Time) -> bool {
        // The meter itself is left where it was, since an extra step would round its sums otherwise.
        let state = self.state.clone();
        self.meter(now);
        self.state = State { in_warm_up: [self.state.in_all, self.state.without_control], ..state };
        self.accounting.update(self.index, now, |it| (it.planned_kwh, it.gap_kwh) = (0.0, 0.0));
        true
    }

    fn on_finish(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        self.meter(ctx.now());
        let account = self.accounting.update(self.index, ctx.now(), |account| account.clone());
        ctx.report("customers", 1);
        let State { in_all, without_control, in_warm_up: [early, early_without], .. } = self.state;
        ctx.report("cost", in_all.cost - early.cost);
        ctx.report("cost_without_control", without_control.cost - early_without.cost);
        ctx.report("energy_kwh", in_all.kwh - early.kwh);
        ctx.report("energy_without_control_kwh", without_control.kwh - early_without.kwh);
        ctx.report("planned_kwh", account.planned_kwh);
        ctx.report("gap_kwh", account.gap_kwh);
        Ok(())
    }
}
