//! What the SCADA masters saw, beside what was true.

use gridloom_core::record::Sample;
use gridloom_core::telemetry::{Quality, RemotePoint};
use gridloom_core::{Quantity, Time};
use serde::{Deserialize, Serialize};

use super::map::round_period;
use super::trace::{Steps, Trace};

const MOST_POINTS: usize = 100;
/// The points are looked at no more often than this in a run, at a round period.
const MOST_LOOKS: u64 = 1000;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Telemetry {
    /// The first of the measurements that the grid has too.
    points: Vec<Measurement>,
    in_all: usize,
    /// How often they were sampled.
    period_s: f64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Measurement {
    scada: String,
    /// As `quantity:target`.
    name: String,
    unit: String,
    /// The master's value, while it was good.
    seen: Steps,
    truth: Steps,
}

#[derive(Debug)]
pub(super) struct TelemetryGatherer {
    /// Each still lacks its steps, which are in the two traces.
    points: Vec<(Measurement, [Trace; 2])>,
    in_all: usize,
    period: Time,
    next: Time,
}

impl TelemetryGatherer {
    pub fn new(duration: Time) -> TelemetryGatherer {
        let period = round_period(duration, MOST_LOOKS);
        TelemetryGatherer { points: Vec::new(), in_all: 0, period, next: Time::ZERO }
    }

    pub fn next_sample(&self) -> Time {
        if self.points.is_empty() { Time::MAX } else { self.next }
    }

    pub fn sample(&mut self, points: &[RemotePoint], sample: &mut Sample<'_>) {
        let now = sample.now;
        let Some(grid) = sample.grid.as_mut().filter(|_| now >= self.next) else { return };
        self.next = now.next_multiple(self.period);
        let measured = points.iter().filter(|point| point.measurement.is_some());
        let measured = measured.filter_map(|point| Some((point, point.truth?)));
        if self.points.is_empty() {
            self.in_all = measured.clone().count();
            let first = measured.clone().take(MOST_POINTS);
            self.points
                .extend(first.map(|(point, _)| (Measurement::of(point), Default::default())));
        }
        for ((point, truth), (_, [seen, real])) in measured.zip(&mut self.points) {
            seen.add(now, if point.quality == Quality::Good { point.value } else { f64::NAN });
            real.add(now, grid.read(now, truth).unwrap_or(f64::NAN));
        }
    }

    /// `None` if no master measures anything in the grid.
    pub fn telemetry(&self) -> Option<Telemetry> {
        let points = self.points.iter().map(|(point, [seen, truth])| Measurement {
            seen: seen.steps(),
            truth: truth.steps(),
            ..point.clone()
        });
        (self.in_all > 0).then(|| Telemetry {
            points: points.collect(),
            in_all: self.in_all,
            period_s: self.period.secs_f64(),
        })
    }
}

impl Measurement {
    fn of(point: &RemotePoint) -> Measurement {
        let unit = Quantity::from_name(&point.quantity).map_or("", |it| it.unit().symbol());
        let (scada, name) = (point.scada.clone(), point.name());
        Measurement { scada, name, unit: unit.into(), ..Measurement::default() }
    }
}
