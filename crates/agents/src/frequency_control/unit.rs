//! What both schemes share: the integral law, and a unit's readings and offsets.

use gridloom_core::{AgentResult, Context, Payload, Point, Sending};

use crate::inbox::number;
use crate::schedule::Schedule;

/// Something for the frequency in hertz, and for the voltage in per unit.
pub type Pair = [f64; 2];

pub const READINGS: [&str; 2] = ["hz", "v_pu"];
pub const OFFSETS: [&str; 2] = ["offset_hz", "offset_pu"];

/// Offsets are set in steps of one over this, so that a settled loop lets the feeder rest.
const STEPS_PER_UNIT: f64 = 1e7;

pub fn read_pair(payload: &Payload, [first, second]: [&str; 2]) -> Option<Pair> {
    Some([number(payload, first)?, number(payload, second)?])
}

pub fn write_pair(at: Payload, [first, second]: [&'static str; 2], pair: Pair) -> Payload {
    Payload::map([("at", at), (first, pair[0].into()), (second, pair[1].into())])
}

#[derive(Clone, Copy)]
pub struct Law {
    pub targets: Pair,
    pub gains: Pair,
    pub limits: Pair,
    pub schedule: Schedule,
    pub sending: Sending,
}

impl Law {
    /// The offsets after one period with these readings, while they also fall at the rates `pull`.
    pub fn next(&self, offsets: Pair, readings: Pair, pull: Pair) -> Pair {
        let fall = |k: usize| self.gains[k] * (readings[k] - self.targets[k]) + pull[k];
        self.limit([0, 1].map(|k| offsets[k] - self.schedule.every.secs_f64() * fall(k)))
    }

    fn limit(&self, offsets: Pair) -> Pair {
        [0, 1].map(|k| offsets[k].clamp(-self.limits[k], self.limits[k]))
    }
}

pub struct Unit {
    pub law: Law,
    hz: Point,
    islanded: Point,
    /// `None` if the voltage is not controlled.
    voltage: Option<Point>,
    offsets: [Point; 2],
    in_force: Pair,
    updates: u64,
    largest_hz: f64,
}

impl Unit {
    pub fn new(
        law: Law,
        [hz, islanded]: [Point; 2],
        voltage: Option<Point>,
        offsets: [Point; 2],
    ) -> Self {
        Unit {
            law,
            hz,
            islanded,
            voltage,
            offsets,
            in_force: [0.0; 2],
            updates: 0,
            largest_hz: 0.0,
        }
    }

    /// `None` while it is off.
    pub fn read(&self, ctx: &mut Context<'_>) -> AgentResult<Option<Pair>> {
        let voltage = self.voltage.map_or(Ok(self.law.targets[1]), |point| ctx.read(point))?;
        Ok(Some([ctx.read(self.hz)?, voltage]).filter(|readings| readings[0] > 0.0))
    }

    pub fn is_islanded(&self, ctx: &mut Context<'_>) -> AgentResult<bool> {
        Ok(ctx.read(self.islanded)? > 0.5)
    }

    /// Takes an update, whose offsets hold only in an island.
    pub fn apply(&mut self, ctx: &mut Context<'_>, offsets: Pair) -> AgentResult {
        self.updates += 1;
        let offsets = if self.is_islanded(ctx)? { offsets } else { [0.0; 2] };
        self.set(ctx, offsets)
    }

    pub fn set(&mut self, ctx: &mut Context<'_>, offsets: Pair) -> AgentResult {
        let offsets =
            self.law.limit(offsets).map(|it| (it * STEPS_PER_UNIT).round() / STEPS_PER_UNIT);
        for (k, &offset) in offsets.iter().enumerate().take(1 + usize::from(self.voltage.is_some()))
        {
            if std::mem::replace(&mut self.in_force[k], offset) != offset {
                ctx.set(self.offsets[k], offset)?;
            }
        }
        self.largest_hz = self.largest_hz.max(offsets[0].abs());
        Ok(())
    }

    pub fn restart_metrics(&mut self) -> bool {
        (self.updates, self.largest_hz) = (0, self.in_force[0].abs());
        true
    }

    pub fn report(&self, ctx: &mut Context<'_>) -> AgentResult {
        ctx.report("units", 1);
        ctx.report("updates", self.updates);
        ctx.report("offset_max_hz", self.largest_hz);
        Ok(())
    }
}
