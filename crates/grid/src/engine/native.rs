//! gridloom's own power-flow engine.

use gridloom_core::grid::SolveError;
use gridloom_core::{Engine, Time};

use super::PowerFlowEngine;
use super::estimates::Estimates;
use crate::circuit::{Circuit, ElementId, ShapeKind};
use crate::controls::{ControlRules, ControlTiming, Controls};
use crate::equipment::{Command, Equipment, Operations, Setting};
use crate::options::{ControlMode, EngineOptions};
use crate::solver::{BoltedCurrents, Changes, Solution, Solver};

/// The most control rounds in one solve.
const MAX_ROUNDS: u32 = 1000;

/// The first snapshot is solved to this, in per unit, whatever the run's tolerance.
const SNAPSHOT_TOLERANCE: f64 = 1e-9;

/// A multi-phase power flow of any topology, with the circuit's own controls.
pub struct NativeEngine {
    controls: Controls,
    /// `None` while the controls are off.
    rules: Option<ControlRules>,
    pub(super) solver: Solver,
    /// The last preview, with the count of changes that it has.
    pub(super) preview: Option<(u64, Solver)>,
    estimates: Estimates,
    /// Whether the first solve is still to come.
    is_fresh: bool,
    /// Whether a controller's delay has run out, so that all must sample.
    pub(super) is_control_due: bool,
    next_event: Time,
}

impl NativeEngine {
    /// Solves the snapshot from which a run starts.
    pub fn start(
        circuit: Circuit,
        options: &EngineOptions,
    ) -> Result<(Equipment, Self), SolveError> {
        if !(options.tolerance > 0.0 && options.tolerance < 1.0) {
            let why = format!("a tolerance of {} pu is not between 0 and 1", options.tolerance);
            return Err(SolveError::Other(why));
        }
        for &id in &options.grid_forming {
            if !matches!(id, ElementId::Generator(_) | ElementId::Storage(_)) {
                return Err(
                    circuit.unusable(id, "cannot form a grid: only generators and storage can")
                );
            }
        }
        let mut controls = Controls::default();
        controls.adopt(&circuit);
        let unshaped = EngineOptions { shapes: ShapeKind::None, ..options.clone() };
        let mut equipment = Equipment::new(circuit, &unshaped);
        let mut solver = equipment.first_solve(SNAPSHOT_TOLERANCE.min(options.tolerance))?;
        let rules = |timing| ControlRules { timing, max_rounds: MAX_ROUNDS, is_script: false };
        if equipment.circuit().options.controls_enabled {
            let as_in_script = ControlRules { is_script: true, ..rules(ControlTiming::Static) };
            controls.run_control_loop(&mut equipment, &mut solver, as_in_script)?;
            controls.restart_clock();
        }
        solver.set_tolerance(options.tolerance);
        equipment.operations = Operations::default();
        equipment.follow(options.shapes);
        let rules = match options.controls {
            ControlMode::Off => None,
            ControlMode::Static => Some(rules(ControlTiming::Static)),
            ControlMode::Timed => Some(rules(ControlTiming::Timed)),
        };
        let next_event = equipment.next_event();
        let engine = Self {
            controls,
            rules,
            solver,
            preview: None,
            estimates: Estimates::default(),
            is_fresh: true,
            is_control_due: true,
            next_event,
        };
        Ok((equipment, engine))
    }

    /// The bolted currents at every node, from the last solution.
    pub fn fault_study(&self, equipment: &Equipment) -> Result<Vec<BoltedCurrents>, SolveError> {
        self.solver.fault_study(equipment.inputs())
    }

    pub(crate) fn solver(&self) -> &Solver {
        &self.solver
    }

    /// Whether the controllers have anything new to look at.
    #[inline]
    pub(super) fn must_sample(&self, equipment: &Equipment) -> bool {
        equipment.changes.any()
            || self.is_control_due
            || equipment.commands.iter().any(concerns_controls)
    }

    /// A change begins a new step for the inverter controls.
    #[inline]
    pub(super) fn start_step(&mut self, equipment: &mut Equipment) {
        if equipment.changes.any() && self.rules.is_some() {
            self.controls.start_step(equipment);
        }
    }

    /// Takes over a preview of the present changes, which has done the same arithmetic as a solve.
    #[inline]
    fn adopt_preview(&mut self, changes: &mut Changes) -> bool {
        let Some((_, solver)) = self.preview.take_if(|it| it.0 == changes.count) else {
            self.preview = None;
            return false;
        };
        self.solver = solver;
        changes.clear();
        true
    }
}

/// A tap that is held where it stands changes nothing, but its regulator must cancel its delay.
fn concerns_controls(command: &Command) -> bool {
    command.is_release
        || matches!(command.setting, Setting::Tap { .. } | Setting::CapacitorSteps(_))
}

impl PowerFlowEngine for NativeEngine {
    fn describe(&self) -> Engine {
        Engine::built_in("native")
    }

    fn next_event(&self, _: &Equipment) -> Time {
        self.next_event
    }

    fn run_events(&mut self, equipment: &mut Equipment) {
        if self.rules.is_some() {
            self.controls.finish_due_step(equipment, &self.solver);
        }
        equipment.run_events();
        self.is_control_due |= self.controls.next_event() <= equipment.clock.now;
        self.next_event = equipment.next_event();
    }

    fn solve(&mut self, equipment: &mut Equipment) -> Result<bool, SolveError> {
        let must_sample = self.must_sample(equipment);
        self.start_step(equipment);
        let mut solved =
            std::mem::take(&mut self.is_fresh) | self.adopt_preview(&mut equipment.changes);
        solved |= match self.rules {
            Some(rules) if must_sample => {
                self.controls.run_control_loop(equipment, &mut self.solver, rules)?
            }
            _ => equipment.solve_changes(&mut self.solver)?,
        };
        self.is_control_due = false;
        equipment.commands.clear();
        if solved {
            equipment.meter_stores(&self.solver);
        }
        let controls = if self.rules.is_some() { self.controls.next_event() } else { Time::MAX };
        self.next_event = equipment.next_event().min(controls);
        Ok(solved)
    }

    fn solve_frozen(&mut self, equipment: &mut Equipment) -> Result<bool, SolveError> {
        let rules = self.rules.take();
        let solved = self.solve(equipment);
        (self.rules, self.is_control_due) = (rules, true);
        solved
    }

    fn check_protection(&self) -> Result<(), SolveError> {
        Ok(())
    }

    fn solve_undisturbed(&mut self, equipment: &mut Equipment) -> Result<(), SolveError> {
        if self.preview(equipment).is_ok() {
            self.is_fresh = self.solve_frozen(equipment)?;
        }
        Ok(())
    }

    fn settle_controls(&mut self, equipment: &mut Equipment) -> Result<(), SolveError> {
        let Some(rules) = self.rules else { return Ok(()) };
        self.adopt_preview(&mut equipment.changes);
        self.controls.settle_at_start(equipment, &mut self.solver, rules)
    }

    fn solution(&self) -> &dyn Solution {
        &self.solver
    }

    fn preview(&mut self, equipment: &mut Equipment) -> Result<&dyn Solution, SolveError> {
        let changes = &equipment.changes;
        if !changes.any() {
            return Ok(&self.solver);
        }
        if self.preview.as_ref().is_none_or(|it| it.0 != changes.count) {
            self.preview = None;
            let mut trial = self.solver.clone();
            trial.update(equipment.inputs(), changes)?;
            self.estimates.note_preview(equipment, &trial);
            self.preview = Some((changes.count, trial));
        }
        Ok(self.preview.as_ref().map_or(&self.solver, |it| &it.1))
    }

    fn preview_bus(
        &mut self,
        equipment: &mut Equipment,
        bus: usize,
    ) -> Result<&dyn Solution, SolveError> {
        let is_previewed = self.preview.as_ref().is_some_and(|it| it.0 == equipment.changes.count);
        if is_previewed || !self.estimates.catch_up(equipment) {
            return self.preview(equipment);
        }
        Ok(self.estimates.at_bus(bus).unwrap_or(&self.solver))
    }

    fn curtailed_kw(&self, equipment: &Equipment) -> f64 {
        equipment.curtailed_kw(|id| self.solver.is_connected(id)) + self.solver.surplus_kw()
    }

    fn overloaded_islands(&self) -> Vec<ElementId> {
        self.solver.tripped_islands().collect()
    }
}
