//! Reading and setting what a feeder with dynamic units has besides.

use gridloom_core::Time;
use gridloom_core::grid::SolveError;

use super::Feeder;
use crate::dynamics::{DynamicFigures, Dynamics};
use crate::reading::{Across, DynamicInput, DynamicReading};

/// While only the angles of an island at rest move, watches look this far ahead at a time.
const TURNING_LOOK: Time = Time::from_millis(50);

const SKIPPED: &str = "the extremes of frequency are unknown, since the feeder slept through its largest \
    swings; `grid.dynamics.wake_above = 0` follows them all";

impl Feeder {
    pub fn dynamics(&self) -> Option<&Dynamics> {
        Some(&self.engine.dynamic()?.dynamics)
    }

    /// Has the solution read as it is at this instant of the present step.
    #[inline]
    pub fn look_at(&mut self, at: Time) {
        if self.is_dynamic && std::mem::replace(&mut self.equipment.read_at, at) != at {
            self.findings = None;
        }
    }

    /// If values move while nothing is changed: up to when they are known. With `angles`, those of an
    /// island at rest count too.
    pub fn moves_until(&self, now: Time, angles: bool) -> Option<Time> {
        let dynamics = self.dynamics()?;
        let is_moving = dynamics.is_swinging() || (angles && dynamics.is_turning());
        is_moving.then(|| self.next_event().min(now + TURNING_LOOK))
    }

    /// Measures a bus's frequency. That does not alter the run.
    pub fn meter_frequency(&mut self, bus: usize) {
        if let Some((dynamics, solver)) = self.engine.dynamic_mut().map(|it| it.parts()) {
            dynamics.add_meter(self.equipment.state(), solver, bus, false);
        }
    }

    pub(super) fn read_dynamic(
        &mut self,
        at: Time,
        reading: DynamicReading,
    ) -> Result<f64, SolveError> {
        let Some((dynamics, solver)) = self.engine.dynamic_mut().map(|it| it.parts()) else {
            return Ok(0.0);
        };
        Ok(match reading {
            DynamicReading::Input(DynamicInput::Offset(unit, offset)) => {
                self.equipment.offset(unit, offset)
            }
            DynamicReading::Input(DynamicInput::Synchronising(index)) => {
                dynamics.synchronisers[index].is_looking(at).into()
            }
            DynamicReading::Islanded(unit) => dynamics.is_islanded(unit).into(),
            DynamicReading::Speed(_) if !dynamics.is_started() => 1.0,
            _ if !dynamics.is_started() => self.equipment.circuit().options.frequency_hz,
            DynamicReading::Speed(unit) => dynamics.rotor_speed(at, unit),
            DynamicReading::UnitHz(unit) => dynamics.unit_hz(&mut self.equipment, solver, unit)?,
            DynamicReading::BusHz(bus) => {
                dynamics.read_bus_hz(at, (solver, self.equipment.state()), bus)?
            }
        })
    }

    /// How far the solution's phasors at a bus are behind their true angles, in degrees.
    pub(super) fn frame_degrees(&mut self, bus: usize, across: Across) -> Result<f64, SolveError> {
        let parts = self.engine.dynamic_mut().map(|it| it.parts());
        let Some((dynamics, solver)) = parts.filter(|it| it.0.is_started()) else { return Ok(0.0) };
        let node = match across {
            Across::Phases => self.phases.of_bus(self.equipment.state(), bus).first().copied(),
            Across::Node(node) | Across::Nodes(node, _) => Some(node),
        };
        Ok(dynamics
            .frame_angle(&mut self.equipment, solver, (bus, node.unwrap_or(0)))?
            .to_degrees())
    }

    pub(super) fn set_dynamic(&mut self, input: DynamicInput, value: f64) -> f64 {
        match (input, self.engine.dynamic_mut()) {
            (DynamicInput::Offset(unit, offset), _) => {
                self.equipment.set_offset(unit, offset, value)
            }
            (DynamicInput::Synchronising(index), Some(engine)) => {
                engine.dynamics.synchronise(index, self.equipment.clock.now, value != 0.0);
                (value != 0.0).into()
            }
            (DynamicInput::Synchronising(_), None) => 0.0,
        }
    }

    pub fn dynamic_figures(&self, now: Time) -> Option<DynamicFigures> {
        self.engine.dynamic().map(|engine| engine.dynamics.figures(now, engine.solver()))
    }

    pub fn dynamic_warnings(&self) -> impl Iterator<Item = String> {
        let feeder = self.name.as_ref().map_or(String::new(), |name| format!("{name}/"));
        let notes = self.dynamics().into_iter().flat_map(|dynamics| &dynamics.notes);
        let waiting = self.dynamics().into_iter().flat_map(|dynamics| &dynamics.synchronisers);
        let waiting = waiting.filter(|it| it.is_looking(self.equipment.clock.now));
        let why = "was still open at the end: its two sides never met the synchroniser's `slip`, `angle` and `voltage` at once";
        let skipped =
            self.dynamic_figures(self.equipment.clock.now).filter(DynamicFigures::lacks_extremes);
        let all = notes
            .map(|(unit, what)| (*unit, what.as_str()))
            .chain(waiting.map(move |it| (it.switch, why)));
        all.map(move |(id, what)| format!("`{feeder}{}` {what}", self.circuit().full_name(id)))
            .chain(skipped.map(|_| SKIPPED.into()))
    }
}
