//! gridloom's own engine, on a feeder that has dynamic units.

use gridloom_core::grid::SolveError;
use gridloom_core::{Engine, Time};

use super::{NativeEngine, PowerFlowEngine};
use crate::dynamics::Dynamics;
use crate::equipment::Equipment;
use crate::solver::{Solution, Solver};

/// How often the controllers may answer a new steady state at one instant. What is left then waits for
/// the next solve.
const MOST_ROUNDS: u32 = 20;

/// Until its first solve it is quasi-static, so that the units start on the run's first powers. From
/// then on it solves at each change and at the end of each step.
pub struct DynamicEngine {
    native: NativeEngine,
    pub dynamics: Dynamics,
    /// Whether events have run since the last solve.
    is_due: bool,
}

impl DynamicEngine {
    pub fn new(native: NativeEngine, dynamics: Dynamics) -> Self {
        DynamicEngine { native, dynamics, is_due: true }
    }

    /// The dynamics, and the network where their step begins.
    pub fn parts(&mut self) -> (&mut Dynamics, &Solver) {
        (&mut self.dynamics, &self.native.solver)
    }

    pub fn solver(&self) -> &Solver {
        &self.native.solver
    }

    /// Ends the present step if anything has happened, and begins the next.
    fn advance(&mut self, equipment: &mut Equipment, is_frozen: bool) -> Result<bool, SolveError> {
        let is_due =
            std::mem::take(&mut self.is_due) || self.dynamics.next_event() <= equipment.clock.now;
        let has_news =
            if is_frozen { equipment.changes.any() } else { self.native.must_sample(equipment) };
        if !(is_due || has_news || self.dynamics.has_new_orders(equipment)) {
            equipment.commands.clear();
            equipment.is_ordered = false;
            return Ok(false);
        }
        if !is_frozen {
            self.native.start_step(equipment);
        }
        if self.dynamics.is_started() {
            self.dynamics.commit(equipment, &mut self.native.solver)?;
        } else {
            self.native.preview = None;
            self.dynamics.start(equipment, &mut self.native.solver)?;
        }
        self.settle(equipment, is_frozen).map(|()| true)
    }

    /// Lets units, relays and controllers answer each other until nothing more changes at this instant.
    fn settle(&mut self, equipment: &mut Equipment, is_frozen: bool) -> Result<(), SolveError> {
        let (native, dynamics) = (&mut self.native, &mut self.dynamics);
        let mut rounds_left = MOST_ROUNDS;
        loop {
            dynamics.take_changes(equipment, &mut native.solver)?;
            dynamics.operate(equipment, &native.solver)?;
            let count = equipment.changes.count;
            if rounds_left > 0 && !equipment.changes.any() {
                // A swinging feeder is sampled again at the end of the step.
                rounds_left = if dynamics.is_swinging() { 0 } else { rounds_left - 1 };
                native.is_control_due = true;
                let solve =
                    if is_frozen { NativeEngine::solve_frozen } else { NativeEngine::solve };
                match solve(native, equipment) {
                    // The change is still there, and is then taken as a collapse.
                    Ok(_) | Err(SolveError::NoSolution { .. }) => {}
                    Err(error) => return Err(error),
                }
            }
            if equipment.changes.count == count && !equipment.changes.any() {
                dynamics.plan(equipment, &mut native.solver)?;
                if !equipment.changes.any() {
                    return Ok(());
                }
            }
        }
    }
}

impl PowerFlowEngine for DynamicEngine {
    fn describe(&self) -> Engine {
        self.native.describe()
    }

    fn next_event(&self, equipment: &Equipment) -> Time {
        self.native
            .next_event(equipment)
            .min(equipment.next_event())
            .min(self.dynamics.next_event())
    }

    fn run_events(&mut self, equipment: &mut Equipment) {
        self.is_due = true;
        self.native.run_events(equipment);
    }

    fn solve(&mut self, equipment: &mut Equipment) -> Result<bool, SolveError> {
        self.advance(equipment, false)
    }

    fn solve_frozen(&mut self, equipment: &mut Equipment) -> Result<bool, SolveError> {
        self.advance(equipment, true)
    }

    fn check_protection(&self) -> Result<(), SolveError> {
        Ok(())
    }

    fn settle_controls(&mut self, equipment: &mut Equipment) -> Result<(), SolveError> {
        self.native.settle_controls(equipment)
    }

    fn solve_undisturbed(&mut self, equipment: &mut Equipment) -> Result<(), SolveError> {
        if !self.dynamics.is_started() && self.native.preview(equipment).is_ok() {
            self.is_due = self.solve_frozen(equipment)?;
        }
        Ok(())
    }

    fn solution(&self) -> &dyn Solution {
        self.native.solution()
    }

    fn preview(&mut self, equipment: &mut Equipment) -> Result<&dyn Solution, SolveError> {
        if !self.dynamics.is_started() {
            return self.native.preview(equipment);
        }
        Ok(self.dynamics.network(equipment, &self.native.solver)?)
    }

    fn curtailed_kw(&self, equipment: &Equipment) -> f64 {
        self.native.curtailed_kw(equipment) + self.dynamics.withheld_kw()
    }

    fn dynamic(&self) -> Option<&DynamicEngine> {
        Some(self)
    }

    fn dynamic_mut(&mut self) -> Option<&mut DynamicEngine> {
        Some(self)
    }
}
