//! Restoration through a SCADA system. A switch gives its report to its outstation as analogues, and
//! a front end on the controller's node makes a report of them again.

use gridloom_core::{
    Agent, AgentId, AgentResult, Assembly, Context, Message, Payload, Point, Time,
};
use smol_str::SmolStr;

use crate::inbox::{flag, instant, stamp};
use crate::scada::Through;

const FLAGS: [&str; 3] = ["closed", "local", "faulted"];
const LEVELS: [&str; 2] = ["voltage_1", "voltage_2"];
/// Each is sent as whole seconds and microseconds, which 32-bit floats hold exactly. The last three
/// are rounded up and the others down, so that a report stays later than what it tells of.
const TIMES: [&str; 8] =
    ["changed_at", "fault_at", "tripped_at", "cleared_1", "cleared_2", ORDER_HEARD, "heard", "at"];
/// When the switch last had an order, as against any request.
const ORDER_HEARD: &str = "order_heard";
/// A report's number comes first and last. A report may span frames or polls, and is whole once the
/// two agree.
const NUMBERS: [&str; 2] = ["report_begun", "report_number"];
/// The set-point that asks for a report.
const REQUEST: &str = "report_request";
/// Stands for a field that the report leaves out.
const ABSENT: f64 = -1.0;
/// A 32-bit float holds the whole numbers up to this: in seconds, 194 days.
pub(super) const EXACT_FLOATS: u64 = 1 << 24;

/// The quantities of a report's points, in order.
fn quantities() -> impl Iterator<Item = String> {
    let plain = FLAGS.into_iter().chain(LEVELS).map(|name| format!("report_{name}"));
    let times =
        TIMES.into_iter().flat_map(|it| ["s", "us"].map(|unit| format!("report_{it}_{unit}")));
    let [first, last] = NUMBERS.map(|name| [name.to_owned()]);
    first.into_iter().chain(plain).chain(times).chain(last)
}

/// A switch's side.
pub(super) struct Uplink {
    /// The system whose outstation stands for the controller.
    pub scada: String,
    pub order_heard: Option<Time>,
    reports: u64,
}

impl Uplink {
    pub fn new(scada: String) -> Uplink {
        Uplink { scada, order_heard: None, reports: 0 }
    }

    /// The next report, as the values of its points.
    pub fn next_report(&mut self, report: &Payload) -> Payload {
        let has_point =
            |name: &str| FLAGS.iter().chain(&LEVELS).chain(&TIMES).any(|it| *it == name);
        debug_assert!(report.fields().iter().all(|(name, _)| has_point(name)), "{report:?}");
        let flags = FLAGS.map(|name| f64::from(flag(report, name) == Some(true)));
        let levels = LEVELS.map(|name| report.number(name).unwrap_or(ABSENT));
        let times = TIMES.map(|name| {
            let up = if matches!(name, ORDER_HEARD | "heard" | "at") { 999 } else { 0 };
            let time = if name == ORDER_HEARD { self.order_heard } else { instant(report, name) };
            let micros = time.map(|time| (time.nanos() + up) / 1_000);
            micros.map_or([ABSENT; 2], |it| [(it / 1_000_000) as f64, (it % 1_000_000) as f64])
        });
        self.reports = (self.reports + 1) % EXACT_FLOATS;
        let values = flags.into_iter().chain(levels).chain(times.into_iter().flatten());
        let number = [self.reports as f64];
        let values = number.into_iter().chain(values).chain(number).map(Payload::from);
        Payload::Map(quantities().map(SmolStr::from).zip(values).collect())
    }
}

/// Stands for one switch on the controller's node.
pub(super) struct FrontEnd {
    controller: AgentId,
    /// In the order of [`quantities`].
    values: Vec<Point>,
    /// The number of the last report that was passed on.
    number: Option<f64>,
    switch: Point,
    request: Point,
    /// The time of the last order that was passed on.
    ordered_at: Option<Time>,
    /// How long the controller waits for its answer.
    timeout: Time,
}

impl FrontEnd {
    /// Installs it as `through.user`, for the agent `switch` of the line `name`.
    pub fn install(
        assembly: &mut Assembly,
        through: Through<'_>,
        (controller, timeout): (AgentId, Time),
        (name, switch): (&str, AgentId),
    ) {
        let values =
            quantities().map(|it| through.measurement(assembly, (name, &it), Some(switch))[0]);
        let values = Vec::from_iter(values);
        for number in [values[0], values[values.len() - 1]] {
            assembly.watch_changes(number, 0);
        }
        let [switch, request] =
            ["closed", REQUEST].map(|it| through.command(assembly, (name, it), switch));
        let front_end = FrontEnd {
            controller,
            values,
            number: None,
            switch,
            request,
            ordered_at: None,
            timeout,
        };
        assembly.install(through.user, Box::new(front_end));
    }
}

impl Agent for FrontEnd {
    /// The controller repeats an order until it is answered, but it must be carried out only once.
    fn on_message(&mut self, ctx: &mut Context<'_>, message: &Message) -> AgentResult {
        let at = instant(&message.payload, "at");
        match flag(&message.payload, "closed").filter(|_| at > self.ordered_at) {
            Some(close) => {
                self.ordered_at = at;
                ctx.set(self.switch, f64::from(close))
            }
            None => ctx.set(self.request, 1.0),
        }
    }

    fn on_watch(&mut self, ctx: &mut Context<'_>, _: u64, _: f64) -> AgentResult {
        let values = self.values.iter().map(|&point| ctx.read(point));
        let values = values.collect::<AgentResult<Vec<_>>>()?;
        let [begun, ref values @ .., number] = values[..] else { return Ok(()) };
        if begun != number || self.number.replace(number) == Some(number) {
            return Ok(());
        }
        let (flags, rest) = values.split_at(FLAGS.len());
        let (levels, times) = rest.split_at(LEVELS.len());
        let mut fields = Vec::<(SmolStr, Payload)>::new();
        fields.extend(
            FLAGS.into_iter().zip(flags).map(|(name, &it)| (name.into(), (it > 0.5).into())),
        );
        let levels = LEVELS.into_iter().zip(levels).filter(|(_, level)| **level >= 0.0);
        fields.extend(levels.map(|(name, &level)| (name.into(), (level as i64).into())));
        for (name, &[seconds, micros]) in TIMES.into_iter().zip(times.as_chunks().0) {
            if seconds >= 0.0 {
                let time = Time::from_secs(seconds as u64) + Time::from_micros(micros as u64);
                fields.push((name.into(), stamp(time.min(ctx.now()))));
            }
        }
        // A command has no time on the wire, so the switch tells when requests arrived. An earlier
        // poll that arrived after an order left must not pass for that order's answer.
        let time =
            |name| fields.iter().find(|(own, _)| own == name).and_then(|(_, it)| it.as_i64());
        let time = |name| time(name).map(|nanos| Time::from_nanos(nanos as u64));
        let lapsed_at = self.ordered_at.map(|at| at + self.timeout);
        if time(ORDER_HEARD) < self.ordered_at && time("heard") < lapsed_at {
            fields.retain(|(name, _)| name != "heard");
        }
        ctx.send(self.controller, Payload::Map(fields.into())).map(drop)
    }

    fn restart_metrics(&mut self, _: Time) -> bool {
        true
    }
}
