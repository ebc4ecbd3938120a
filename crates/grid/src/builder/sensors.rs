//! Fits the scenario's sensors to their points.

use gridloom_core::input::{Diagnostics, Key};
use gridloom_core::units::LARGEST_NUMBER;
use gridloom_core::{PointId, Random, Time};

use crate::circuit::is_phase_number;
use crate::points::Origin;
use crate::reading::{Across, BusQuantity, Metered, Reading};
use crate::sensors::{Sensor, SensorClock};
use crate::spec::{SensorSpec, require_all};
use crate::system::GridModel;

pub struct SensorBuilder<'a> {
    model: &'a mut GridModel,
    seed: u64,
    /// By feeder.
    sensors: Vec<Vec<Sensor>>,
    /// Those that the scenario names.
    named: Vec<(PointId, &'a SensorSpec, SensorClock)>,
}

impl<'a> SensorBuilder<'a> {
    pub fn new(model: &'a mut GridModel, seed: u64) -> Self {
        let sensors = model.feeders.iter().map(|_| Vec::new()).collect();
        SensorBuilder { model, seed, sensors, named: Vec::new() }
    }

    pub fn fit(&mut self, spec: &'a SensorSpec, key: &Key) -> Result<(), Diagnostics> {
        let is_size = |value: f64| (0.0..=LARGEST_NUMBER).contains(&value);
        let rules = [
            ("noise", is_size(spec.noise), "be a number, and not negative"),
            ("relative_noise", is_size(spec.relative_noise), "be a number, and not negative"),
            ("bias", is_size(spec.bias.abs()), "be a number"),
            ("period", spec.period != Some(Time::ZERO), "be longer than zero"),
            ("target", !spec.target.0.is_empty(), "name a bus or a device"),
            ("quantity", !spec.quantity.0.is_empty(), "name a quantity"),
        ];
        require_all(key, rules)?;
        for target in key
            .at("target", self.model.directory.select_targets(&spec.target, &self.model.feeders))?
        {
            for quantity in &spec.quantity.0 {
                let measured = key.at("target", self.model.point(&target, quantity))?;
                key.at("target", self.source(measured))?;
                let spread = spec.clock_spread.nanos();
                let drawn = self.stream("clock", measured).below(2 * spread + 1);
                let offset_nanos = spec.clock_offset.nanos + (drawn as i64 - spread as i64);
                let clock = SensorClock { period: spec.period, offset_nanos };
                if key.at("quantity", self.add(measured, spec, clock))? != clock {
                    let why = format!(
                        "the sensors on `{target}` share one clock, so they need the same `period`, `clock_offset` and `clock_spread`"
                    );
                    return Err(key.error(why).into());
                }
                self.named.push((measured, spec, clock));
            }
        }
        Ok(())
    }

    /// Each feeder's sensors. Meters read phase by phase, so a sensor on a bus's voltage or on
    /// an element's power is also put on each of its phases that has none.
    pub fn finish(mut self) -> Result<Vec<Vec<Sensor>>, String> {
        let mut named = std::mem::take(&mut self.named);
        // A sensor on one phase goes before one on the whole bus.
        named.sort_by_key(|&(point, ..)| {
            matches!(self.source(point), Ok((_, Reading::Bus { across: Across::Phases, .. })))
        });
        for (point, spec, clock) in named {
            let quantity = self.model.points[point].info.quantity;
            let covered = self.covered_by(point);
            // The phases' powers add up to the element's, and so must their biases.
            let is_power = matches!(self.source(point), Ok((_, Reading::Meter { .. })));
            let bias = spec.bias / covered.len() as f64;
            let shared =
                (is_power && spec.bias != 0.0).then(|| SensorSpec { bias, ..spec.clone() });
            let spec = shared.as_ref().unwrap_or(spec);
            for target in covered {
                let measured = self.model.point(&target, quantity.name())?;
                let (feeder, _) = self.source(measured)?;
                if !self.model.points.has_sensor(&self.model.directory, feeder, measured) {
                    self.add(measured, spec, clock)?;
                }
            }
        }
        Ok(self.sensors)
    }

    /// The targets by which a meter reads the voltage or the power at `point`.
    fn covered_by(&self, point: PointId) -> Vec<String> {
        use BusQuantity::{AngleDeg, Voltage};
        let target = &self.model.points[point].info.target;
        match self.source(point) {
            Ok((feeder, Reading::Bus { bus, across, quantity: Voltage(_) | AngleDeg })) => {
                self.phases_of_bus(target, feeder, bus, across)
            }
            Ok((
                feeder,
                Reading::Meter { element, conductor: None, quantity: Metered::Kw | Metered::Kvar },
            )) => {
                let nodes =
                    &self.model.feeders[feeder].circuit().element(element).terminals[0].nodes;
                let phases = nodes.iter().filter(|&&node| node != 0 && is_phase_number(node));
                phases.map(|node| format!("{target}.{node}")).collect()
            }
            _ => Vec::new(),
        }
    }

    fn phases_of_bus(
        &self,
        target: &str,
        feeder: usize,
        bus: usize,
        across: Across,
    ) -> Vec<String> {
        let own = &self.model.feeders[feeder];
        let nodes = own.equipment.state().nodes(bus);
        let spans = own.phases.spans(own.equipment.state(), bus).nodes;
        let next =
            |phase: u16| spans.iter().find(|it| it[0] == phase && it[1] != 0).map(|it| it[1]);
        let mut covered = Vec::new();
        match across {
            Across::Phases => {
                for &phase in nodes.iter().filter(|&&node| is_phase_number(node)) {
                    covered.push(format!("{target}.{phase}"));
                    covered.extend(next(phase).map(|next| format!("{target}.{phase}.{next}")));
                }
            }
            Across::Node(phase) => covered.extend(next(phase).map(|to| format!("{target}.{to}"))),
            Across::Nodes(..) => {}
        }
        covered
    }

    fn source(&self, point: PointId) -> Result<(usize, Reading), String> {
        match self.model.points[point].origin {
            Origin::Feeder(feeder, reading) => Ok((feeder, reading)),
            _ => Err("a sensor measures a true value in one feeder".into()),
        }
    }

    fn stream(&self, of: &str, point: PointId) -> Random {
        let target = &self.model.points[point].info.target;
        Random::new(self.seed, &format!("grid/sensor/{of}:{target}"))
    }

    /// Adds a sensor, and gives the clock of the first on its target.
    fn add(
        &mut self,
        measured: PointId,
        spec: &SensorSpec,
        clock: SensorClock,
    ) -> Result<SensorClock, String> {
        let (feeder, reading) = self.source(measured)?;
        let noise = self.stream(self.model.points[measured].info.quantity.name(), measured);
        let (GridModel { points, directory, .. }, own) =
            (&mut *self.model, &mut self.sensors[feeder]);
        let earlier = points.add_sensor(directory, measured, (feeder, own.len()))?;
        own.push(Sensor::new(spec, reading, clock, noise));
        Ok(earlier.map_or(clock, |earlier| own[earlier].clock))
    }
}
