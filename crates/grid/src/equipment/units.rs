//! What is asked of the dynamic units, beyond their power.

use num_complex::Complex64;

use super::Equipment;
use crate::circuit::{DynamicUnit, ElementId};

/// What secondary control moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Offset {
    /// The frequency of a unit's droop line, in hertz.
    Frequency,
    /// The reference of its voltage regulator, in per unit.
    Voltage,
}

#[derive(Clone, Copy, Default)]
pub struct UnitState {
    pub offsets: [f64; 2],
    /// Its Norton current in the nominal frame, for a network that is built anew.
    pub source: Complex64,
}

impl Equipment {
    /// Makes room for the set-points of so many units.
    pub(crate) fn expect_units(&mut self, count: usize) {
        self.units = vec![UnitState::default(); count];
    }

    /// From now on these devices are sources beside admittances.
    pub(crate) fn connect_units(&mut self, units: Vec<DynamicUnit>) {
        self.state.set_units(units);
        self.changes.note_topology();
    }

    /// Takes a device off the network or puts it back, if it is a dynamic unit.
    pub(crate) fn trip_unit(&mut self, id: ElementId, is_tripped: bool) {
        if let Some(unit) = self.state.unit_mut(id).filter(|it| it.is_tripped != is_tripped) {
            unit.is_tripped = is_tripped;
            self.changes.note_topology();
        }
    }

    /// The share of its power that its ride-through lets a device give.
    pub(crate) fn availability(&self, id: ElementId) -> f64 {
        self.availability.get(&id).copied().unwrap_or(1.0)
    }

    pub(crate) fn offset(&self, unit: usize, offset: Offset) -> f64 {
        self.units[unit].offsets[offset as usize]
    }

    /// An offset stops at a fifth of the nominal value, which is far beyond any that a grid survives.
    pub(crate) fn set_offset(&mut self, unit: usize, offset: Offset, value: f64) -> f64 {
        let most = 0.2
            * if offset == Offset::Frequency { self.circuit().options.frequency_hz } else { 1.0 };
        self.units[unit].offsets[offset as usize] = value.clamp(-most, most);
        self.offset(unit, offset)
    }

    /// What a generator or a PV system holds back, in kW.
    pub(crate) fn withheld_kw(&self, id: ElementId) -> f64 {
        match id {
            ElementId::Generator(index) => self.generators[index].withheld_kw,
            ElementId::PvSystem(index) => self.arrays[index].withheld_kw,
            _ => 0.0,
        }
    }

    /// Takes a store's rate of charge from what it gives as a unit; `None` while it is off.
    pub(crate) fn meter_unit(&mut self, store: usize, given_kw: Option<f64>) {
        self.store_mut(store).meter_unit(given_kw);
    }
}
