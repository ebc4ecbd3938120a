//! Adds the relays, ride-through and random failures of the scenario to their feeders.

use gridloom_core::Time;
use gridloom_core::input::{Diagnostics, Key};
use gridloom_core::names::is_pattern;
use gridloom_core::units::Current;

use super::{GridBuilder, check_name};
use crate::circuit::{
    Circuit, Direction, ElementId, FailureData, Overcurrent, ProtectiveDevice, TerminalId,
    TimeCurrentCurve,
};
use crate::failures::{FailureModel, FaultMix};
use crate::protection::{RideThrough, RideThroughSettings};
use crate::spec::{
    CurveSpec, DirectionSpec, FailuresSpec, GridSpec, RelaySpec, RideThroughSpec, VoltageStepSpec,
    require_all,
};

/// To earth.
const LOW_VOLTAGE_KV: f64 = 0.6;
const MOST_RECLOSINGS: usize = 15;
/// More would make the failures, and not the study, the work of the run.
const MOST_PER_YEAR: f64 = 1e6;

impl CurveSpec {
    fn scaled(self, pickup: Option<Current>, dial: f64) -> TimeCurrentCurve {
        let Some(Current { amps: pickup_a }) = pickup else { return TimeCurrentCurve::None };
        let [a, b, exponent] = match self {
            Self::IeeeModerate => [0.0515, 0.114, 0.02],
            Self::IeeeVery => [19.61, 0.491, 2.0],
            Self::IeeeExtreme => [28.2, 0.1217, 2.0],
            Self::IecStandard => [0.14, 0.0, 0.02],
            Self::IecVery => [13.5, 0.0, 1.0],
            Self::IecExtreme => [80.0, 0.0, 2.0],
            Self::Definite => [0.0, 1.0, 1.0],
        };
        TimeCurrentCurve::Inverse { pickup_a, a_s: dial * a, b_s: dial * b, exponent }
    }
}

impl RelaySpec {
    fn check(&self, key: &Key) -> Result<(), Diagnostics> {
        let flows = |it: Option<Current>| it.is_none_or(|it| it.amps > 0.0);
        let is_dial = |it: Option<f64>| it.is_none_or(|it| (0.0..=1e6).contains(&it));
        let are_steps =
            |steps: &[VoltageStepSpec]| steps.iter().all(|it| it.pu > 0.0 && it.pu <= 2.0);
        let currents =
            [self.pickup, self.earth_pickup, self.instantaneous, self.earth_instantaneous];
        let has_current = currents.iter().any(Option::is_some);
        let has_voltage = !(self.undervoltage.is_empty() && self.overvoltage.is_empty());
        let (has_earth, has_reverse) = (self.earth_pickup.is_some(), self.reverse_power.is_some());
        let (above_zero, steps) = ("be above zero", "have each `pu` above 0 and up to 2");
        require_all(
            key,
            [
                (
                    "pickup",
                    has_current || has_voltage || has_reverse,
                    "be given, unless the relay has another element",
                ),
                ("pickup", flows(self.pickup), above_zero),
                ("earth_pickup", flows(self.earth_pickup), above_zero),
                ("instantaneous", flows(self.instantaneous), above_zero),
                ("earth_instantaneous", flows(self.earth_instantaneous), above_zero),
                ("dial", is_dial(self.dial), "be from 0 to a million"),
                (
                    "dial",
                    self.dial.is_none() || has_earth || self.pickup.is_some(),
                    "come with `pickup`",
                ),
                ("earth_dial", is_dial(self.earth_dial), "be from 0 to a million"),
                ("earth_dial", self.earth_dial.is_none() || has_earth, "come with `earth_pickup`"),
                (
                    "earth_curve",
                    self.earth_curve.is_none() || has_earth,
                    "come with `earth_pickup`",
                ),
                (
                    "direction",
                    self.direction.is_none() || has_current,
                    "come with a current element",
                ),
                ("undervoltage", are_steps(&self.undervoltage), steps),
                ("overvoltage", are_steps(&self.overvoltage), steps),
                (
                    "reverse_power",
                    self.reverse_power.is_none_or(|it| it.kw >= 0.0),
                    "not be negative",
                ),
                (
                    "reverse_power_time",
                    self.reverse_power_time.is_none() || has_reverse,
                    "come with `reverse_power`",
                ),
                ("reclose", self.reclose.len() <= MOST_RECLOSINGS, "have at most 15 dead times"),
                (
                    "reclose",
                    !self.reclose.contains(&Time::ZERO),
                    "have dead times longer than zero",
                ),
            ],
        )
    }

    fn device(
        &self,
        name: &str,
        at: TerminalId,
        circuit: &Circuit,
    ) -> Result<ProtectiveDevice, String> {
        let element = circuit.element(at.element);
        let bus = &circuit.buses[element.terminals[at.terminal].bus];
        let in_volts = |steps: &[VoltageStepSpec]| -> Result<Vec<_>, String> {
            let base = || bus.base_kv.ok_or(format!("bus `{}` has no base voltage", bus.name));
            steps.iter().map(|it| Ok([it.pu * base()? * 1e3, it.time.secs_f64()])).collect()
        };
        let unit =
            |curve: CurveSpec, pickup, dial: Option<f64>, instant: Option<Current>| Overcurrent {
                fast: curve.scaled(pickup, dial.unwrap_or(1.0)),
                delayed: TimeCurrentCurve::None,
                instant_a: instant.map(|it| it.amps),
            };
        let earth_curve = self.earth_curve.unwrap_or(self.curve);
        let reverse_s = self.reverse_power_time.map_or(0.1, Time::secs_f64);
        Ok(ProtectiveDevice {
            phase: unit(self.curve, self.pickup, self.dial, self.instantaneous),
            ground: unit(
                earth_curve,
                self.earth_pickup,
                self.earth_dial.or(self.dial),
                self.earth_instantaneous,
            ),
            direction: self.direction.map(|it| match it {
                DirectionSpec::Forward => Direction::Forward,
                DirectionSpec::Reverse => Direction::Reverse,
            }),
            undervoltage: in_volts(&self.undervoltage)?,
            overvoltage: in_volts(&self.overvoltage)?,
            reverse_power: self.reverse_power.map(|it| [it.kw, reverse_s]),
            delay_s: self.breaker_time.secs_f64(),
            reclose_s: self.reclose.iter().map(|it| it.secs_f64()).collect(),
            reset_s: self.reset.secs_f64(),
            ..ProtectiveDevice::relay(name.into(), at)
        })
    }
}

impl FailuresSpec {
    fn check(&self, key: &Key) -> Result<(), Diagnostics> {
        let is_rate = |it: Option<f64>| it.is_none_or(|it| (0.0..=MOST_PER_YEAR).contains(&it));
        let are_weights =
            |it: [f64; 4]| it.iter().all(|it| (0.0..=1e15).contains(it)) && it != [0.0; 4];
        let (rate, no_current) = ("be from 0 to a million", "not be given for ideal faults");
        let is_ideal = self.ideal == Some(true);
        require_all(
            key,
            [
                ("per_km_year", is_rate(self.per_km_year), rate),
                ("per_year", is_rate(self.per_year), rate),
                (
                    "per_year",
                    self.per_year.and(self.per_km_year).is_none(),
                    "not be given with `per_km_year`",
                ),
                (
                    "permanent",
                    self.permanent.is_none_or(|it| (0.0..=1.0).contains(&it)),
                    "be a share from 0 to 1",
                ),
                ("repair", self.repair != Some(Time::ZERO), "be longer than zero"),
                ("resistance", self.resistance.is_none_or(|it| it.ohm >= 0.0), "not be negative"),
                ("resistance", !is_ideal || self.resistance.is_none(), no_current),
                (
                    "kinds",
                    self.kinds.is_none_or(are_weights),
                    "be four weights, none negative and not all zero",
                ),
                ("kinds", !is_ideal || self.kinds.is_none(), no_current),
            ],
        )
    }

    /// What the line lacks is OpenDSS's default, but for the rate: that is for an unnamed unit of length.
    fn model(
        &self,
        circuit: &Circuit,
        index: usize,
        has_curves: bool,
    ) -> Result<FailureModel, String> {
        let (line, name) = (&circuit.lines[index], circuit.full_name(ElementId::Line(index)));
        let own = circuit.failure_data.get(&index).copied().unwrap_or(FailureData::default());
        let per_year = match (self.per_year, self.per_km_year, line.length_m) {
            (Some(rate), ..) => rate,
            (_, Some(rate), Some(metres)) => rate * metres / 1e3,
            (_, Some(_), None) => {
                return Err(format!(
                    "`{name}` has no unit of length; give it `units`, or use `per_year`"
                ));
            }
            _ => own.per_year.ok_or(format!(
                "`{name}` has no `faultrate` of its own or of its code; give `per_km_year`"
            ))?,
        };
        if per_year > MOST_PER_YEAR {
            return Err(format!("`{name}` would fail more than a million times a year"));
        }
        let has_current = self.resistance.is_some() || self.kinds.is_some();
        let short_circuit =
            (!self.ideal.unwrap_or(!has_curves && !has_current)).then(|| FaultMix {
                weights: self.kinds.unwrap_or(FaultMix::default().weights),
                ohm: self.resistance.map_or(FaultMix::default().ohm, |it| it.ohm),
            });
        if short_circuit.is_some() {
            circuit.check_sources().map_err(|error| error.to_string())?;
        }
        if short_circuit.is_some_and(|mix| mix.weights[..3] != [0.0; 3]) {
            circuit.buses[line.element.terminals[0].bus].check_unbalance().map_err(|why| {
                format!("{why}. With `kinds = [0, 0, 0, 1]` every fault is balanced")
            })?;
        }
        Ok(FailureModel {
            per_year,
            permanent: self.permanent.or(own.permanent).unwrap_or(0.2),
            repair: self
                .repair
                .unwrap_or(Time::from_secs_f64(own.repair_h.unwrap_or(3.0) * 3600.0)),
            short_circuit,
        })
    }
}

impl GridBuilder<'_> {
    pub(super) fn add_relay(&mut self, spec: &RelaySpec, key: &Key) -> Result<(), Diagnostics> {
        spec.check(key)?;
        let elements =
            key.at("element", self.elements(&spec.element, |_| true, "an element with terminals"))?;
        for (feeder, element) in elements {
            let builder = &mut self.feeders[feeder];
            let own = builder.circuit.element(element);
            let terminals = own.terminals.len();
            let rule =
                format!("be from 1 to {terminals} for `{}`", builder.circuit.full_name(element));
            key.require("terminal", (1..=terminals).contains(&spec.terminal), &rule)?;
            let name = key.at("name", check_name(&spec.name.replace("{}", &own.name)))?;
            let full_name = self.directory.qualify(feeder, &["relay.", &name]);
            if self.directory.find_device(&full_name).is_some() {
                let why = format!(
                    "there is a `{full_name}` already; `{{}}` in a name stands for its element's"
                );
                return Err(key.field("name").error(why).into());
            }
            let at = TerminalId { element, terminal: spec.terminal - 1 };
            let device = key.at("element", spec.device(&name, at, &builder.circuit))?;
            let index = builder.circuit.protection.len() + builder.relays.len();
            self.directory.add_protective(feeder, &builder.circuit, index, &device);
            builder.relays.push(device);
        }
        Ok(())
    }

    pub(super) fn add_ride_through(
        &mut self,
        spec: &RideThroughSpec,
        grid: &GridSpec,
        key: &Key,
    ) -> Result<(), Diagnostics> {
        let RideThroughSpec { category, return_delay, return_ramp, .. } = *spec;
        let kind = "a PV system, a store or a generator";
        for (feeder, unit) in
            key.at("device", self.elements(&spec.device, ElementId::is_generation, kind))?
        {
            let builder = &mut self.feeders[feeder];
            if builder.formers.contains(&unit) && !builder.dynamics.has(unit) {
                let name = builder.circuit.full_name(unit);
                let why =
                    format!("`{name}` carries islands, so it cannot trip when the grid is lost");
                return Err(key.field("device").error(why).into());
            }
            let ramp_step = grid.ramp_step_for(&builder.circuit);
            let settings = RideThroughSettings { category, return_delay, return_ramp, ramp_step };
            builder.ride_through.insert(unit, RideThrough::new(unit, settings));
        }
        Ok(())
    }

    pub(super) fn add_failures(
        &mut self,
        spec: &FailuresSpec,
        key: &Key,
    ) -> Result<(), Diagnostics> {
        spec.check(key)?;
        let all = if self.directory.has_several_feeders() { "*/line.*" } else { "line.*" };
        let (mut count, selection) = (0, spec.line.clone().unwrap_or(all.into()));
        let is_low_voltage = |circuit: &Circuit, line: usize| {
            let bus = circuit.lines[line].element.terminals[0].bus;
            circuit.buses[bus].base_kv.is_some_and(|kv| kv < LOW_VOLTAGE_KV)
        };
        let has_primary = Vec::from_iter(self.feeders.iter().map(|it| {
            let mut lines = it.circuit.lines.iter().enumerate();
            lines.any(|(index, line)| !line.is_switch && !is_low_voltage(&it.circuit, index))
        }));
        for selector in &selection.0 {
            let is_line = |id| matches!(id, ElementId::Line(_));
            for (feeder, id) in
                key.at("line", self.elements(&selector.as_str().into(), is_line, "a line"))?
            {
                let (builder, ElementId::Line(index)) = (&mut self.feeders[feeder], id) else {
                    continue;
                };
                let circuit = &builder.circuit;
                let has_rate = circuit.failure_data.get(&index).is_some_and(|it| it.has_own_rate);
                if circuit.lines[index].is_switch && !has_rate && is_pattern(selector) {
                    continue;
                }
                // Services hang on their transformers' fuses, which feeders hardly ever state.
                let is_service = is_low_voltage(circuit, index) && has_primary[feeder];
                if spec.line.is_none() && is_service && !has_rate {
                    continue;
                }
                let mut devices = circuit.protection.iter().chain(&builder.relays);
                let has_curves = devices.any(|device| device.enabled && device.clears_faults());
                builder.failures.insert(
                    index,
                    spec.model(circuit, index, has_curves).map_err(|why| key.error(why))?,
                );
                count += 1;
            }
        }
        Ok(key.require("line", count > 0, "name a line that is no switch")?)
    }
}
