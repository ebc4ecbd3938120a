//! Voltages for many agents that each read and then set at one instant, with no solve for each.
//!
//! An estimate is within the solver's tolerance, and is never taken over as a solve.

use crate::equipment::Equipment;
use crate::solver::{Changes, Compensation, Solver};

/// So many previews between two solves come first.
const PREVIEWS_BEFORE: u32 = 16;
/// A smaller feeder is solved as quickly.
const FEWEST_BUSES: usize = 200;
/// What making a compensation costs, in previews.
const COST: u32 = 4;

#[derive(Default)]
pub(super) struct Estimates {
    /// It stays the same while only powers change, and nothing is solved.
    streak: u64,
    previews: u32,
    /// The number of previews at which to try next.
    next_try: u32,
    present: Option<Box<Present>>,
}

struct Present {
    compensation: Compensation,
    /// How many of the changed outputs it has.
    taken: usize,
    /// How many previews it has spared.
    spared: u32,
}

impl Estimates {
    fn follow(&mut self, changes: &Changes) {
        let streak = changes.count - changes.outputs.len() as u64;
        if streak != self.streak {
            *self = Estimates { streak, ..Estimates::default() };
        }
    }

    /// Takes note of a preview that has just been solved.
    pub fn note_preview(&mut self, equipment: &Equipment, preview: &Solver) {
        self.follow(&equipment.changes);
        self.previews += 1;
        let is_due = self.previews >= self.next_try.max(PREVIEWS_BEFORE);
        if is_due && self.present.is_none() && equipment.circuit().buses.len() >= FEWEST_BUSES {
            // Where the changes are too large for it, it is tried ever more seldom.
            self.next_try = 2 * self.previews;
            let taken = equipment.changes.outputs.len();
            let present = |compensation| Box::new(Present { compensation, taken, spared: 0 });
            self.present = Compensation::new(preview).map(present);
        }
    }

    /// Takes the changes so far, and tells whether there is an estimate with them.
    pub fn catch_up(&mut self, equipment: &Equipment) -> bool {
        self.follow(&equipment.changes);
        let Some(mut present) = self.present.take() else { return false };
        let new = &equipment.changes.outputs[present.taken..];
        if new.iter().all(|&id| present.compensation.take(equipment.inputs(), id)) {
            present.taken += new.len();
            present.spared += u32::from(!new.is_empty());
            self.present = Some(present);
        } else if present.spared >= COST {
            self.next_try = 0;
        }
        self.present.is_some()
    }

    /// That estimate, of which only this bus's voltages may be read.
    pub fn at_bus(&mut self, bus: usize) -> Option<&Solver> {
        Some(self.present.as_mut()?.compensation.at_bus(bus))
    }
}
