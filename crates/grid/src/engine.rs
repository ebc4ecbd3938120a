//! What solves a feeder, and runs its own controllers.

mod dynamic;
mod estimates;
mod native;

use gridloom_core::grid::SolveError;
use gridloom_core::{Engine, Time};

pub use dynamic::DynamicEngine;
pub use native::NativeEngine;

use crate::circuit::ElementId;
use crate::equipment::{Equipment, Setting};
use crate::solver::Solution;

/// Solves one feeder's [`Equipment`] through time.
///
/// An engine starts at time 0 from the snapshot with static controls and no shapes, so its
/// [`solution`](Self::solution) can be read at once. The shapes have taken their first values, and
/// the first [`solve`](Self::solve) always solves. The equipment's clock never goes back, and never
/// passes [`next_event`](Self::next_event) without [`run_events`](Self::run_events) and a solve.
pub trait PowerFlowEngine: Send {
    /// What it is.
    fn describe(&self) -> Engine;

    /// Refuses a setting that it could not hold.
    fn check(&self, _equipment: &Equipment, _setting: Setting) -> Result<(), SolveError> {
        Ok(())
    }

    /// When a shape next steps, a controller's delay runs out, or a store is full or empty;
    /// [`Time::MAX`] if never. Each solve announces it anew.
    fn next_event(&self, equipment: &Equipment) -> Time;

    /// Steps the shapes and stops the stores that are due. Controllers that are due act in the
    /// solve that must follow.
    fn run_events(&mut self, equipment: &mut Equipment);

    /// Solves if anything changed, and lets the controllers sample and act. Tells whether there is
    /// a new solution.
    fn solve(&mut self, equipment: &mut Equipment) -> Result<bool, SolveError>;

    /// The same with the controllers standing still, as they do for the length of a fault. An engine
    /// that [models protection](Self::check_protection) must give this.
    fn solve_frozen(&mut self, equipment: &mut Equipment) -> Result<bool, SolveError> {
        self.solve(equipment)
    }

    /// Refuses short circuits, devices that trip on their curves, and ride-through.
    fn check_protection(&self) -> Result<(), SolveError>;

    /// Before the first solve, and only if the controls are on: brings taps and capacitors to rest
    /// on the present powers, with no delays. [`SolveError::ControlsHunt`] leaves the engine usable.
    fn settle_controls(&mut self, equipment: &mut Equipment) -> Result<(), SolveError>;

    /// Before the first solve: finds the state that a disturbance at time 0 meets, if there is one.
    /// The first solve is still to come after it.
    fn solve_undisturbed(&mut self, _: &mut Equipment) -> Result<(), SolveError> {
        Ok(())
    }

    /// The result of the last solve.
    fn solution(&self) -> &dyn Solution;

    /// The solution with the changes made since the last solve, and the controls frozen. It
    /// leaves no trace on the run, and costs nothing if nothing changed since it was last asked.
    fn preview(&mut self, equipment: &mut Equipment) -> Result<&dyn Solution, SolveError>;

    /// A preview of which only one bus's voltages may be read, which may spare a solve.
    fn preview_bus(
        &mut self,
        equipment: &mut Equipment,
        _bus: usize,
    ) -> Result<&dyn Solution, SolveError> {
        self.preview(equipment)
    }

    /// What PV systems and generators could give but do not, because of curtailment, a ceiling on
    /// a PV system, or an inverter control.
    fn curtailed_kw(&self, equipment: &Equipment) -> f64;

    /// One unit of each island that is dark because its grid-forming units have tripped.
    fn overloaded_islands(&self) -> Vec<ElementId> {
        Vec::new()
    }

    /// Itself, if it integrates dynamic units. Only gridloom's own engine can.
    #[doc(hidden)]
    fn dynamic(&self) -> Option<&DynamicEngine> {
        None
    }

    #[doc(hidden)]
    fn dynamic_mut(&mut self) -> Option<&mut DynamicEngine> {
        None
    }
}
