//! Sharing independent work among the cores.
//!
//! Results never depend on the number of threads, which `RAYON_NUM_THREADS` sets.

use std::cell::Cell;
use std::sync::OnceLock;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

thread_local! {
    static IS_CONFINED: Cell<bool> = const { Cell::new(false) };
}

/// Keeps the runs of the calling thread on it, since other runs have the other cores.
pub fn confine_runs_to_this_thread() {
    IS_CONFINED.set(true);
}

/// Whether the calling thread's run may start others.
pub fn has_other_cores() -> bool {
    Workers::default().pool().is_some()
}

/// Threads that start when they are first needed.
///
/// They end with their owner. A pool for the whole process would hang in the child of a Python
/// program that forks between two runs.
#[derive(Default)]
pub struct Workers(OnceLock<Option<ThreadPool>>);

impl Workers {
    /// `None` if the work is to stay on the calling thread.
    fn pool(&self) -> Option<&ThreadPool> {
        let start = || ThreadPoolBuilder::new().build().ok();
        let pool = self.0.get_or_init(|| (!IS_CONFINED.get()).then(start).flatten());
        pool.as_ref().filter(|pool| pool.current_num_threads() > 1)
    }

    /// Does `work` on every item, and gives the results in their order.
    pub fn map<T: Send, R: Send>(&self, items: Vec<T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
        match self.pool() {
            Some(pool) => pool.install(|| items.into_par_iter().map(&work).collect()),
            None => items.into_iter().map(work).collect(),
        }
    }
}
