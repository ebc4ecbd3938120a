//! Working on several feeders at once. They do not touch each other, so the order does not matter.

use gridloom_core::grid::SolveError;
use gridloom_core::threads::Workers;

use crate::feeder::Feeder;

/// Fewer buses are done before another thread has woken.
pub const FEWEST_SHARED_BUSES: usize = 10_000;

/// A step of several feeders. If they are large, they all take it at once.
pub struct Step<W, R> {
    work: W,
    /// By feeder; empty if each takes the step at its turn.
    done: Vec<Option<Result<R, SolveError>>>,
}

impl<R: Send, W: Fn(&mut Feeder) -> Result<R, SolveError> + Sync> Step<W, R> {
    #[inline]
    pub fn begin(feeders: &mut [Feeder], chosen: &[usize], workers: &Workers, work: W) -> Self {
        let buses = |&index: &usize| feeders[index].circuit().buses.len();
        if chosen.len() < 2 || chosen.iter().map(buses).sum::<usize>() < FEWEST_SHARED_BUSES {
            return Step { work, done: Vec::new() };
        }
        let mut all: Vec<_> = feeders.iter_mut().map(|feeder| (feeder, false)).collect();
        chosen.iter().for_each(|&index| all[index].1 = true);
        let done = workers.map(all, |(feeder, is_chosen)| is_chosen.then(|| work(feeder)));
        Step { work, done }
    }

    /// What came of the step for the feeder at `index`.
    #[inline]
    pub fn finish(&mut self, index: usize, feeder: &mut Feeder) -> Result<R, SolveError> {
        self.done.get_mut(index).and_then(Option::take).unwrap_or_else(|| (self.work)(feeder))
    }
}
