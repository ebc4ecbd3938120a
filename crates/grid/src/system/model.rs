//! The feeders and their points: reading them, and which feeders must be solved.

use gridloom_core::grid::GridError;
use gridloom_core::prefetch::Depth;
use gridloom_core::{PointId, Quantity, Time};

use rustc_hash::FxHashMap;

use super::watches::{Motion, Watched};
use crate::collections::WorkList;
use crate::feeder::Feeder;
use crate::holds::HoldId;
use crate::points::{DeviceEntry, DeviceRef, Directory, Origin, Point, Points, Scope, Totals};
use crate::reading::{Across, Actuator, BusQuantity, Cadence, Reading};
use crate::solver::magnitude;

pub struct GridModel {
    pub directory: Directory,
    pub feeders: Vec<Feeder>,
    pub points: Points,
    pub totals: Totals,
    /// The feeders that have been touched since they were last solved.
    pub unsolved: WorkList,
    /// For each class of device that events define, the number in the last name.
    pub last_numbers: FxHashMap<&'static str, u64>,
    /// Those that have dynamic units.
    pub dynamic: Vec<usize>,
}

impl GridModel {
    pub fn new(mut directory: Directory, feeders: Vec<Feeder>) -> Self {
        for index in 0..directory.inventory.devices.len() {
            if let DeviceEntry { feeder, device: DeviceRef::Element(id) } = directory.entry(index) {
                directory.inventory.devices[index].is_switch = feeders[feeder].is_switch(id);
            }
        }
        let unsolved = WorkList::full(feeders.len());
        GridModel {
            dynamic: (0..feeders.len()).filter(|&index| feeders[index].is_dynamic).collect(),
            directory,
            feeders,
            points: Points::default(),
            totals: Totals::default(),
            unsolved,
            last_numbers: FxHashMap::default(),
        }
    }

    pub fn point(&mut self, target: &str, quantity: &str) -> Result<PointId, String> {
        let GridModel { directory, feeders, points, totals, .. } = self;
        points.find(Scope { directory, feeders, totals }, target, quantity)
    }

    pub fn quantities(&mut self, target: &str) -> Result<Vec<(Quantity, bool)>, String> {
        let GridModel { directory, feeders, points, totals, .. } = self;
        points.quantities(&Scope { directory, feeders, totals }, target)
    }

    /// A feeder to change, which must then be solved.
    #[inline]
    pub fn touch(&mut self, index: usize) -> &mut Feeder {
        self.unsolved.push(index);
        self.totals.mark_changed(index);
        &mut self.feeders[index]
    }

    /// The feeder and the control of a point that a set-point or a profile can move.
    #[inline]
    pub fn control(&self, point: PointId) -> Result<(usize, (Actuator, HoldId)), GridError> {
        match self.points[point] {
            Point { origin: Origin::Feeder(feeder, _), control: Some(ref control), .. } => {
                Ok((feeder, **control))
            }
            _ => Err(self.refusal(point, "can be read, but not set")),
        }
    }

    /// Reads the first of the points, as far as they are voltages of one solution, and gives their number.
    pub fn read_voltages(&self, points: &[PointId], values: &mut [f64]) -> usize {
        let Origin::Feeder(first, _) = self.points[points[0]].origin else { return 0 };
        let Some(solution) = self.feeders[first].settled() else { return 0 };
        let voltages = points.iter().map_while(|&point| match self.points[point].origin {
            Origin::Feeder(
                feeder,
                Reading::Bus {
                    bus,
                    across: Across::Node(node),
                    quantity: BusQuantity::Voltage(unit),
                },
            ) if feeder == first => Some(magnitude(solution.voltage(bus, node)) / unit),
            _ => None,
        });
        voltages.zip(values).map(|(voltage, value)| *value = voltage).count()
    }

    pub fn prefetch(&self, point: PointId, mut depth: Depth) -> Option<()> {
        match *depth.follow(&self.points[point].origin)? {
            Origin::Feeder(feeder, Reading::Bus { bus, .. }) => {
                self.feeders[feeder].engine.solution().prefetch_voltage(bus, depth);
            }
            Origin::Feeder(feeder, Reading::Meter { element, .. }) => {
                self.feeders[feeder].engine.solution().prefetch_power(element, depth);
            }
            _ => {}
        }
        None
    }

    #[cold]
    pub fn refusal(&self, point: PointId, why: &str) -> GridError {
        let info = &self.points[point].info;
        GridError::Refused(format!("`{}` of `{}` {why}", info.quantity, info.target))
    }

    /// The group of watches that a point's belong to, which is its feeder's or else the one after
    /// the last feeder's, and when they look.
    pub fn watch_group(&self, point: PointId) -> Result<(usize, Cadence), GridError> {
        Ok(match self.points[point].origin {
            Origin::Feeder(feeder, reading) => match reading.cadence() {
                Cadence::Solves if self.feeders[feeder].is_dynamic => (feeder, Cadence::Changes),
                cadence => (feeder, cadence),
            },
            Origin::Sensor(feeder, sensor) | Origin::SensorClock(feeder, sensor) => {
                if self.feeders[feeder].sensors.get(sensor).clock.period.is_none() {
                    return Err(
                        self.refusal(point, "can be watched only if its sensor has a `period`")
                    );
                }
                (feeder, Cadence::Time)
            }
            Origin::AllFeeders(_) => (self.feeders.len(), Cadence::Changes),
        })
    }
}

impl Watched for GridModel {
    #[inline]
    fn value(&mut self, now: Time, point: PointId) -> Result<f64, GridError> {
        let (feeder, value) = match self.points[point].origin {
            Origin::Feeder(feeder, ref reading) => {
                (feeder, self.feeders[feeder].read(now, reading))
            }
            Origin::Sensor(feeder, sensor) => {
                (feeder, self.feeders[feeder].read_sensor(sensor, now))
            }
            Origin::SensorClock(feeder, sensor) => {
                return Ok(self.feeders[feeder].sensors.get(sensor).clock.stamp_s(now));
            }
            Origin::AllFeeders(total) => {
                for &index in &self.dynamic {
                    self.feeders[index].look_at(now);
                    self.totals.mark_changed(index);
                }
                return self.totals.read(total, &mut self.feeders);
            }
        };
        value.map_err(|error| self.feeders[feeder].locate(error))
    }

    fn swings_until(&self, now: Time, point: PointId) -> Option<Time> {
        let until = |feeder: usize, angles| self.feeders[feeder].moves_until(now, angles);
        match self.points[point].origin {
            Origin::Feeder(feeder, reading) => until(
                feeder,
                matches!(reading, Reading::Bus { quantity: BusQuantity::AngleDeg, .. }),
            ),
            _ => self.dynamic.iter().filter_map(|&feeder| until(feeder, false)).min(),
        }
    }

    fn motion(&self, now: Time, point: PointId) -> Motion {
        match self.points[point].origin {
            Origin::Feeder(feeder, ref reading) => {
                Motion::Drift(self.feeders[feeder].drift(reading))
            }
            Origin::Sensor(feeder, sensor) | Origin::SensorClock(feeder, sensor) => {
                Motion::Still(self.feeders[feeder].sensors.get(sensor).clock.next_sample(now))
            }
            Origin::AllFeeders(_) => Motion::Still(Time::MAX),
        }
    }
}
