//! The quantities that dynamics add to buses, units and switches.

use gridloom_core::Quantity;

use super::quantities::Quantities;
use crate::circuit::ElementId;
use crate::dynamics::UnitRole;
use crate::equipment::Offset;
use crate::feeder::Feeder;
use crate::reading::{Actuator, DynamicInput, DynamicReading, Metered, Reading};

impl Quantities {
    fn input(&mut self, name: Quantity, input: DynamicInput) {
        self.actuator(
            name,
            Reading::Dynamic(DynamicReading::Input(input)),
            Actuator::Dynamic(input),
        );
    }

    pub(super) fn of_bus_in_motion(&mut self, feeder: &Feeder, bus: usize) {
        if feeder.is_dynamic {
            self.read(Quantity::Hz, Reading::Dynamic(DynamicReading::BusHz(bus)));
        }
    }

    /// These come before those of the element's class, and so can replace them.
    pub(super) fn of_element_in_motion(&mut self, feeder: &Feeder, id: ElementId) {
        let Some(dynamics) = feeder.dynamics() else { return };
        if let Some(index) = dynamics.synchronisers.iter().position(|it| it.switch == id) {
            self.input(Quantity::Synchronising, DynamicInput::Synchronising(index));
        }
        let Some((index, unit)) = dynamics.unit(id) else { return };
        if unit.has_rotor() {
            self.read(Quantity::SpeedPu, Reading::Dynamic(DynamicReading::Speed(index)));
        }
        if unit.role != UnitRole::Motor {
            self.read(Quantity::Hz, Reading::Dynamic(DynamicReading::UnitHz(index)));
        }
        if unit.role != UnitRole::Following {
            // Its reactive power follows from its voltage, so it cannot be set.
            self.read(
                Quantity::Kvar,
                Reading::Meter { element: id, conductor: None, quantity: Metered::Kvar },
            );
        }
        if unit.site.is_forming {
            self.read(Quantity::Islanded, Reading::Dynamic(DynamicReading::Islanded(index)));
            self.input(Quantity::OffsetHz, DynamicInput::Offset(index, Offset::Frequency));
            self.input(Quantity::OffsetPu, DynamicInput::Offset(index, Offset::Voltage));
        }
    }
}
