//! A line differential relay (ANSI 87L) that aligns the far end's samples by half the round trip.
//!
//! That is wrong by half the channel's asymmetry, which turns the far end's phasors by as much of a cycle.

use std::collections::VecDeque;
use std::f64::consts::TAU;

use gridloom_core::grid::GridError;
use gridloom_core::{
    Agent, AgentId, AgentResult, Assembly, Context, Message, Payload, Point, Sending, Time,
};
use num_complex::Complex64;

use super::channel::{Channel, SILENCE};
use super::{End, TeleprotectionSpec};
use crate::devices::feeder_prefix;
use crate::inbox::{instant, plausible, stamp};

const SAMPLE: u64 = 0;
/// It keeps so many of its own samples, and cannot use an older one of the far end's.
const HISTORY: usize = 1024;

/// The magnitude and the angle of each phase's current.
type Probes = Vec<[Point; 2]>;

#[derive(Clone, Copy)]
struct Characteristic {
    slope: f64,
    pickup_a: f64,
}

impl Characteristic {
    /// The differential current of the first phase that is past it.
    fn operates(self, own: &[Complex64], far: &[Complex64]) -> Option<f64> {
        let size = |amps: Complex64| amps.norm_sqr().sqrt();
        own.iter().zip(far).find_map(|(&own, &far)| {
            let (sum, restraint) = (size(own + far), size(own) + size(far));
            (sum > self.pickup_a.max(self.slope * restraint)).then_some(sum)
        })
    }
}

fn phasor(size: f64, radians: f64) -> Complex64 {
    let (sin, cos) = libm::sincos(radians);
    Complex64::new(size * cos, size * sin)
}

fn measure<E>(
    probes: &Probes,
    mut read: impl FnMut(Point) -> Result<f64, E>,
) -> Result<Vec<Complex64>, E> {
    probes.iter().map(|&[amps, angle]| Ok(phasor(read(amps)?, read(angle)?.to_radians()))).collect()
}

struct Differential {
    peer: AgentId,
    channel: Channel,
    characteristic: Characteristic,
    every: Time,
    wait: Time,
    size: u32,
    hz: f64,
    own: Probes,
    /// The far end's true currents. They serve only to judge the trips.
    far: Probes,
    order: Point,
    samples: VecDeque<(Time, Vec<Complex64>)>,
    /// The time in the far end's last message, and when that came.
    to_echo: Option<[Time; 2]>,
    operating_since: Option<Time>,
}

pub(super) fn install(
    spec: &TeleprotectionSpec,
    assembly: &mut Assembly,
    ends: [End; 2],
) -> Result<(), GridError> {
    let characteristic = Characteristic {
        slope: spec.slope.unwrap_or(0.3),
        pickup_a: spec.pickup.map_or(10.0, |it| it.amps),
    };
    for (own, far) in [(&ends[0], &ends[1]), (&ends[1], &ends[0])] {
        let (mut own_probes, mut far_probes) = (Probes::new(), Probes::new());
        for node in 1..=3 {
            let mut probe = |end: &End| {
                let mut wire =
                    |quantity| assembly.wire(own.agent, &format!("{}.{node}", end.relay), quantity);
                wire("amps").ok().zip(wire("amps_deg").ok()).map(<[Point; 2]>::from)
            };
            if let (Some(here), Some(there)) = (probe(own), probe(far)) {
                own_probes.push(here);
                far_probes.push(there);
            }
        }
        let order = assembly.wire(own.agent, &own.relay, "trip")?;
        let [here, there] =
            [&own_probes, &far_probes].map(|it| measure(it, |point| assembly.read(point)));
        if own_probes.is_empty() {
            return Err(GridError::Refused("the two relays share no phase".into()));
        } else if let Some(amps) = characteristic.operates(&here?, &there?) {
            return Err(GridError::Refused(format!(
                "with no fault their currents already differ by {amps:.0} A, which would trip; the \
                 relays must face each other, and `pickup` must be above the load between them"
            )));
        }
        let feeder = feeder_prefix(&own.relay, assembly.inventory()?);
        let hz = assembly.wire(own.agent, &format!("{feeder}grid"), "nominal_hz")?;
        let relay = Differential {
            peer: far.agent,
            channel: spec.channel(),
            characteristic,
            every: spec.every().period().unwrap_or(Time::MAX),
            wait: spec.wait(),
            size: spec.size,
            hz: assembly.read(hz)?,
            own: own_probes,
            far: far_probes,
            order,
            samples: VecDeque::new(),
            to_echo: None,
            operating_since: None,
        };
        assembly.install(own.agent, Box::new(relay));
    }
    Ok(())
}

impl Differential {
    fn sample(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        let (now, amps) = (ctx.now(), measure(&self.own, |point| ctx.read(point))?);
        let list = |part: fn(&Complex64) -> f64| {
            Payload::List(amps.iter().map(|it| part(it).into()).collect())
        };
        let [echo, held] = self
            .to_echo
            .map_or([Payload::Null, Payload::Null], |[at, came]| [stamp(at), stamp(now - came)]);
        let payload = Payload::map([
            ("at", stamp(now)),
            ("echo", echo),
            ("held", held),
            ("amps", list(|it| it.norm_sqr().sqrt())),
            ("deg", list(|it| libm::atan2(it.im, it.re).to_degrees())),
        ]);
        if self.samples.len() == HISTORY {
            self.samples.pop_front();
        }
        self.samples.push_back((now, amps));
        ctx.at(now + self.every, SAMPLE);
        ctx.send_with(self.peer, payload, Sending::sized(self.size)).map(drop)
    }

    /// Whether a sample that was taken `at` makes it operate; `None` if it cannot be aligned.
    fn compare(&self, now: Time, at: Time, payload: &Payload) -> Option<bool> {
        let round_trip = now.saturating_sub(instant(payload, "echo")? + instant(payload, "held")?);
        let believed = now - round_trip / 2;
        let nearest = self.samples.partition_point(|it| it.0 <= believed + self.every / 2);
        let (_, own) = &self.samples[nearest.checked_sub(1)?];
        let error_s = (at.nanos() as i64 - believed.nanos() as i64) as f64 * 1e-9;
        let polar = payload.get("amps")?.items().iter().zip(payload.get("deg")?.items());
        let far = polar.map(|(amps, deg)| {
            Some(phasor(plausible(amps)?, plausible(deg)?.to_radians() + TAU * self.hz * error_s))
        });
        Some(self.characteristic.operates(own, &far.collect::<Option<Vec<_>>>()?).is_some())
    }
}

impl Agent for Differential {
    fn on_start(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        self.channel.start(ctx);
        self.samples.clear();
        (self.to_echo, self.operating_since) = (None, None);
        // Both ends sample at the same instants.
        let periods = ctx.now().nanos().div_ceil(self.every.nanos());
        ctx.at(self.every * periods, SAMPLE);
        Ok(())
    }

    fn on_restart(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        self.on_start(ctx)
    }

    fn on_timer(&mut self, ctx: &mut Context<'_>, token: u64) -> AgentResult {
        if token == SILENCE {
            self.channel.on_silence(ctx);
            return Ok(());
        }
        self.sample(ctx)
    }

    fn on_message(&mut self, ctx: &mut Context<'_>, message: &Message) -> AgentResult {
        let is_peers = message.sender() == self.peer;
        let Some(at) = is_peers.then(|| self.channel.accept(ctx, message)).flatten() else {
            return Ok(());
        };
        let now = ctx.now();
        self.to_echo = Some([at, now]);
        let operates = self.compare(now, at, &message.payload) == Some(true);
        self.operating_since = operates.then(|| self.operating_since.unwrap_or(at));
        if self.operating_since.is_none_or(|since| at < since + self.wait) {
            return Ok(());
        }
        let (own, far) =
            (measure(&self.own, |it| ctx.read(it))?, measure(&self.far, |it| ctx.read(it))?);
        self.channel.trip(ctx, self.order, self.characteristic.operates(&own, &far).is_some())
    }

    fn on_finish(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        self.channel.report(ctx);
        Ok(())
    }
}
