//! Noticing that a controller has gone silent.

use gridloom_core::input::{Diagnostic, Key};
use gridloom_core::{AgentResult, Context, Payload, Series, Time};

use crate::inbox::Latest;

/// Tells a device's agent whether its last order still holds, and counts the time that none does.
pub(crate) struct Watchdog {
    timeout: Time,
    /// The token of the timer that the agent passes on to [`Watchdog::check`].
    token: u64,
    order: Latest<()>,
    silent_since: Option<Time>,
    silent_for: Time,
    in_fallback: Option<Series>,
}

impl Watchdog {
    pub fn new(timeout: Time, token: u64) -> Watchdog {
        let order = Latest::default();
        Watchdog {
            timeout,
            token,
            order,
            silent_since: None,
            silent_for: Time::ZERO,
            in_fallback: None,
        }
    }

    /// Tells whether an order is newer than all before it, and younger than the timeout.
    pub fn accept(&mut self, ctx: &mut Context<'_>, order: &Payload) -> AgentResult<bool> {
        let (now, held) = (ctx.now(), self.order.time());
        self.order.offer(now, order, Some(()));
        let valid = self.order.time() > held && now < self.deadline();
        if valid && let Some(since) = self.silent_since.take() {
            self.silent_for += now - since;
            self.check(ctx)?;
        }
        Ok(valid)
    }

    /// Call at each start and on the timer. Tells whether the controller is silent.
    pub fn check(&mut self, ctx: &mut Context<'_>) -> AgentResult<bool> {
        if ctx.now() < self.deadline() {
            ctx.at(self.deadline(), self.token);
        } else {
            self.silent_since.get_or_insert(ctx.now());
        }
        let series = *self.in_fallback.get_or_insert_with(|| ctx.group_series("in_fallback"));
        ctx.record(series, f64::from(self.is_silent()))?;
        Ok(self.is_silent())
    }

    pub fn is_silent(&self) -> bool {
        self.silent_since.is_some()
    }

    /// Counts the time without a valid order from `now`.
    pub fn restart_count(&mut self, now: Time) {
        self.silent_for = Time::ZERO;
        self.silent_since = self.silent_since.map(|_| now);
    }

    /// Reports the time spent without a valid order.
    pub fn report(&self, ctx: &mut Context<'_>) {
        let running = self.silent_since.map_or(Time::ZERO, |since| ctx.now() - since);
        ctx.report("fallback_s", (self.silent_for + running).secs_f64());
    }

    /// The first order is awaited for one timeout from the start of the run.
    fn deadline(&self) -> Time {
        self.order.time().unwrap_or(Time::ZERO) + self.timeout
    }
}

/// Checks that a controller of these settings can renew its orders before they run out.
pub(crate) fn check_cycle(
    key: &Key,
    duration: Time,
    every: Time,
    timeout: Option<Time>,
    compute_time: Time,
) -> Result<(), Diagnostic> {
    key.require_period("every", every, duration)?;
    key.require("compute_time", compute_time < every, "be shorter than `every`")?;
    let outlasts = timeout.is_none_or(|timeout| timeout > every + compute_time);
    key.require("timeout", outlasts, "be longer than `every` plus `compute_time`")
}
