//! Protection that acts on what it measures: short circuits, relays and ride-through, on one clock.

use gridloom_core::Time;

use super::log::{Log, device_name};
use super::relay::Operation;
use super::relays::{RelayMode, Relays};
use super::ride_through::RideThrough;
use super::short_circuits::ShortCircuits;
use crate::circuit::{Circuit, ProtectiveDevice};
use crate::equipment::Equipment;
use crate::solver::Solution;
use crate::state::CircuitState;

#[derive(Clone, Copy, Default)]
pub struct ProtectionCounts {
    /// Each conductor counts.
    pub fuses_blown: u64,
    pub lockouts: u64,
    pub ride_through_trips: u64,
}

pub struct OnCurrent {
    pub short_circuits: ShortCircuits,
    pub relays: Relays,
    /// In the order of their elements.
    pub units: Vec<RideThrough>,
    pub counts: ProtectionCounts,
    pub log: Log,
    /// Whether the scenario lets devices trip on their curves once there is a cause to.
    may_trip: bool,
    /// Whether a short circuit has struck, or may.
    pub has_short_circuits: bool,
    /// The first overcurrent device that tripped with no short circuit, and when.
    pub first_trip_on_load: Option<(String, Time)>,
}

impl OnCurrent {
    /// `added` are the scenario's relays, and `trip_on_current` is its key.
    pub fn new(
        circuit: &Circuit,
        added: Vec<ProtectiveDevice>,
        units: Vec<RideThrough>,
        trip_on_current: Option<bool>,
    ) -> Self {
        let (mut devices, has_added) = (circuit.protection.clone(), !added.is_empty());
        if has_added {
            devices.extend(added);
        }

        let mut own = Self {
            short_circuits: ShortCircuits::new(circuit),
            relays: Relays::new(devices),
            units,
            counts: ProtectionCounts::default(),
            log: Log::default(),
            may_trip: trip_on_current != Some(false),
            has_short_circuits: false,
            first_trip_on_load: None,
        };
        if own.short_circuits.next_strike() < Time::MAX {
            own.expect_short_circuits();
        } else if has_added || trip_on_current == Some(true) {
            own.arm();
        }
        own
    }

    /// The scenario has a short circuit, so the devices are needed.
    pub fn expect_short_circuits(&mut self) {
        self.has_short_circuits = true;
        self.arm();
    }

    /// From now on the devices measure, and trip unless the scenario forbids it.
    fn arm(&mut self) {
        self.relays.raise_mode(if self.may_trip {
            RelayMode::Tripping
        } else {
            RelayMode::Measuring
        });
    }

    /// Whether the run has any use for it. Until then it is left out of every solve.
    #[inline]
    pub fn is_active(&self) -> bool {
        self.relays.mode != RelayMode::Off || !self.units.is_empty()
    }

    #[inline]
    pub fn next_event(&self) -> Time {
        if !self.is_active() {
            return Time::MAX;
        }
        let first = self.short_circuits.next_strike().min(self.relays.next_event());
        self.units.iter().map(RideThrough::next_event).fold(first, Time::min)
    }

    /// Leaves all before `now` out of the figures.
    pub fn restart_figures(&mut self, now: Time) {
        self.counts = ProtectionCounts::default();
        self.short_circuits.restart(now);
    }

    pub(super) fn strike(&mut self, number: usize, equipment: &mut Equipment) {
        self.expect_short_circuits();
        self.short_circuits.strike(number, equipment, &mut self.log);
    }

    /// Moves a device's contacts, and tells whether they opened.
    pub(super) fn operate(
        &mut self,
        index: usize,
        operation: Operation,
        poles: u64,
        equipment: &mut Equipment,
    ) -> bool {
        let device = &self.relays.devices[index];
        let now = equipment.clock.now;
        if device.clears_faults()
            && self.relays.get(index).is_some_and(|it| it.picked_up)
            && self.short_circuits.is_quiet(now)
        {
            self.first_trip_on_load.get_or_insert_with(|| (device_name(device), now));
        }
        let action = match operation {
            Operation::Blow(conductor) => {
                self.counts.fuses_blown += 1;
                format!("blown.{}", conductor + 1)
            }
            Operation::Lockout => {
                self.counts.lockouts += 1;
                "lockout".into()
            }
            Operation::Open => "open".into(),
            Operation::Reclose => "close".into(),
        };
        self.log.operation(now, &device_name(device), action);
        let before = equipment.state().switch_mask(device.switched);
        equipment.switch_poles(device.switched, poles, operation != Operation::Reclose);
        equipment.state().switch_mask(device.switched) & !before != 0
    }

    pub(super) fn run_units(&mut self, equipment: &mut Equipment) {
        let now = equipment.clock.now;
        for unit in self.units.iter_mut().filter(|unit| unit.next_event() <= now) {
            self.counts.ride_through_trips += u64::from(unit.run_events(equipment, &mut self.log));
        }
    }

    /// On which side of each threshold a solution is. Nothing picks up or drops out while that stays.
    pub fn sides(&self, solved: (&CircuitState, &dyn Solution)) -> Vec<bool> {
        let mut sides = Vec::new();
        self.short_circuits.add_sides(solved, &mut sides);
        self.relays.add_sides(solved, &mut sides);
        self.units.iter().for_each(|unit| unit.add_sides(solved, &mut sides));
        sides
    }

    /// Tells whether any relay's points have changed.
    pub(super) fn measure(&mut self, equipment: &mut Equipment, solution: &dyn Solution) -> bool {
        self.units.iter_mut().for_each(|unit| unit.measure(equipment, solution));
        // A unit that pauses changes the currents before any time has passed.
        !equipment.changes.any()
            && self.relays.measure(
                equipment.clock.now,
                (equipment.state(), solution),
                &mut self.log,
            )
    }
}
