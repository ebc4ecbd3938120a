//! Set-points that do not hold as they were asked for.

use gridloom_core::Time;
use gridloom_core::grid::{Shortfall, ShortfallCause};

use super::Feeder;
use crate::circuit::ElementId;
use crate::equipment::{Setting, TurbineInput};
use crate::reading::{Actuator, Metered, Reading};
use crate::solver::{LIMIT_SLACK, UnitStatus, magnitude, rating};

/// A value that has been through other units may differ from itself by this share.
const ROUNDING: f64 = 1e-9;

impl Feeder {
    /// Whether the device's limits are why `taken` is not what was `asked`.
    pub fn is_limited(&self, actuator: Actuator, asked: f64, taken: f64) -> bool {
        if (taken - asked).abs() <= ROUNDING * asked.abs().max(1.0) {
            return false;
        }

        match actuator {
            // A cap holds as it is, also while the device stays below it.
            Actuator::VehicleCap(_)
            | Actuator::Turbine(_, TurbineInput::CapKw)
            | Actuator::Setting(Setting::Kw(ElementId::PvSystem(_))) => asked < 0.0,
            Actuator::Setting(Setting::Kw(id) | Setting::Kvar(id)) => {
                let is_curtailed = self.equipment.set_points(id).curtailment > 0.0;
                self.equipment.state().is_enabled(id) && !is_curtailed
            }
            _ => true,
        }
    }

    /// See [`Grid::shortfall`](gridloom_core::Grid::shortfall).
    pub fn shortfall(
        &mut self,
        now: Time,
        actuator: Actuator,
        asked: f64,
        taken: f64,
    ) -> Option<Shortfall> {
        let by_grid =
            self.outage(now, actuator, asked, taken).or_else(|| self.island(actuator, taken));
        by_grid.or_else(|| {
            let limited = Shortfall { cause: ShortfallCause::Limit, value: taken };
            self.is_limited(actuator, asked, taken).then_some(limited)
        })
    }

    /// A unit in an island gives what that allows. A cap on the sun or the wind stands.
    fn island(&self, actuator: Actuator, taken: f64) -> Option<Shortfall> {
        let Actuator::Setting(setting) = actuator else { return None };
        let (Setting::Kw(unit @ (ElementId::Generator(_) | ElementId::Storage(_)))
        | Setting::Kvar(unit)) = setting
        else {
            return None;
        };
        let solution = self.engine.solution();
        if matches!(unit, ElementId::Load(_)) || solution.status(unit) != UnitStatus::Islanded {
            return None;
        }
        let given = -solution.power(unit.first_terminal());
        let value = if setting == Setting::Kw(unit) { given.re } else { given.im };
        let rated_kva = rating(self.circuit(), unit).va * 1e-3;
        let differs =
            (value - taken).abs() > 2.0 * LIMIT_SLACK * rated_kva.max(magnitude(given)).max(1.0);
        differs.then_some(Shortfall { cause: ShortfallCause::Island, value })
    }

    /// A device that is out of service gives nothing. A load's set-point is its demand, which stands.
    fn outage(
        &mut self,
        now: Time,
        actuator: Actuator,
        asked: f64,
        taken: f64,
    ) -> Option<Shortfall> {
        let (element, is_output) = match actuator {
            Actuator::Setting(setting @ Setting::Closed(at)) => {
                let has_tripped = self.protection.is_tripped(at.element)
                    || self.protection.out_of_step.contains_key(&at.element);
                let is_undone =
                    has_tripped && taken != 0.0 && self.equipment.setting(setting) == Ok(0.0);
                return is_undone.then_some(Shortfall { cause: ShortfallCause::Trip, value: 0.0 });
            }
            Actuator::Setting(Setting::Enabled(_) | Setting::Conductor { .. })
            | Actuator::Dynamic(_)
            | Actuator::Fault(_)
            | Actuator::Trip { .. }
            | Actuator::ShortCircuit(_)
            | Actuator::Storm(_)
            | Actuator::FaultIndicator(_) => return None,
            Actuator::Setting(Setting::Kw(id) | Setting::Kvar(id)) => {
                (id, !matches!(id, ElementId::Load(_)))
            }
            Actuator::Setting(setting) => (setting.element(), false),
            Actuator::Turbine(index, input) => {
                (self.turbines[index].generator, matches!(input, TurbineInput::CapKw))
            }
            Actuator::VehicleCap(index) => (self.chargers.get(index).load, false),
        };
        if is_output && asked == 0.0 {
            return None;
        }
        let energised = Reading::Meter { element, conductor: None, quantity: Metered::Energised };
        let is_switched_off =
            matches!(actuator, Actuator::Setting(Setting::CapacitorSteps(_))) && taken == 0.0;
        let cause = if !self.equipment.state().is_enabled(element) {
            ShortfallCause::Disabled
        } else if is_output && self.engine.solution().status(element) == UnitStatus::Disconnected
            || !is_switched_off && self.read(now, &energised).ok()? == 0.0
        {
            ShortfallCause::NoSupply
        } else {
            return None;
        };
        Some(Shortfall { cause, value: if is_output { 0.0 } else { taken } })
    }
}
