//! A scenario that is checked and ready to start.

mod assemble;
mod baseline;
mod engines;
mod inspection;
mod model;
mod scada;
mod sites;
mod warnings;

use std::path::PathBuf;
use std::sync::Arc;

use gridloom_bridges::coupling::PendingCoupling;
use gridloom_core::input::{Diagnostics, Key, Tables};
use gridloom_core::{AgentResult, Assembly, Grid, Monitor};
use gridloom_grid::FeederSource;
use gridloom_grid::spec::GridSpec;
use gridloom_network::Description;
use gridloom_results::Recording;

pub use self::inspection::Inspection;
pub use self::model::PowerFlowError;
use crate::run::timing::Profiler;
use crate::scenario::{AddedCode, AsRun, InputError, Locator, Scenario, ScenarioSpec};

/// A scenario that has passed every check, with its engines and agents built.
pub struct Study {
    pub(crate) spec: ScenarioSpec,
    pub(crate) assembly: Assembly,
    pub(crate) recording: Recording,
    /// The scenario's own file, then those that it extends.
    pub(crate) scenario_paths: Vec<PathBuf>,
    pub(crate) as_run: AsRun,
    pub(crate) profiler: Profiler,
    pub(crate) network: Description,
    /// All that will share its clock, but for the wall clock.
    pub(crate) couplings: Vec<PendingCoupling>,
    pub(crate) locator: Locator,
    added: AddedCode,
    warnings: Vec<String>,
    inputs: Vec<PathBuf>,
}

impl Study {
    /// The scenario, with defaults filled in.
    pub fn spec(&self) -> &ScenarioSpec {
        &self.spec
    }

    /// The nodes, agents and grid that were built.
    pub fn assembly(&self) -> &Assembly {
        &self.assembly
    }

    /// The network, with its layouts expanded.
    pub fn network(&self) -> &Description {
        &self.network
    }

    /// What is allowed but perhaps not meant, such as a node that can reach nobody.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Every file that was read, as an absolute path.
    pub fn inputs(&self) -> &[PathBuf] {
        &self.inputs
    }

    /// The way to watch and interrupt the run from another thread.
    pub fn monitor(&self) -> &Arc<Monitor> {
        self.profiler.monitor()
    }
}

impl Scenario {
    /// Reads the files that the scenario names, checks everything, and builds the run.
    pub fn build(&self) -> Result<Study, InputError> {
        self.build_with(|_| Ok(()))
    }

    /// Like [`build`](Self::build), with agents of your own, which the scenario's events can name.
    pub fn build_with(
        &self,
        add_agents: impl FnOnce(&mut Assembly) -> AgentResult,
    ) -> Result<Study, InputError> {
        self.build_between(|_| Ok(()), add_agents)
    }

    /// The scenario's agents can name those that come `first`, and those that come `last` theirs.
    pub(crate) fn build_between(
        &self,
        first: impl FnOnce(&mut Assembly) -> AgentResult,
        last: impl FnOnce(&mut Assembly) -> AgentResult,
    ) -> Result<Study, InputError> {
        let profiler = Profiler::start();
        let spec = match self.read() {
            Ok(spec) => spec,
            Err(mut invalid) => {
                let further = invalid
                    .repaired
                    .take()
                    .and_then(|spec| self.assemble(*spec, profiler, first, last).err());
                return Err(self.explain(&invalid.and(&further.unwrap_or_default())));
            }
        };
        self.assemble(spec, profiler, first, last).map_err(|diagnostics| self.explain(&diagnostics))
    }

    /// The scenario's grid alone, at time 0.
    pub fn build_grid(&self) -> Result<Box<dyn Grid>, InputError> {
        self.build_grid_with_warnings().map(|(grid, _)| grid)
    }

    /// Like [`build_grid`](Self::build_grid), with the warnings about its input.
    pub fn build_grid_with_warnings(&self) -> Result<(Box<dyn Grid>, Vec<String>), InputError> {
        self.build_grid_by(gridloom_grid::build)
    }

    fn build_grid_by(
        &self,
        build: impl Fn(
            &GridSpec,
            &Key,
            &dyn FeederSource,
            &dyn Tables,
            u64,
        ) -> Result<Box<dyn Grid>, Diagnostics>,
    ) -> Result<(Box<dyn Grid>, Vec<String>), InputError> {
        let (spec, key) = (self.spec()?, Key::new("grid"));
        let built = self.files(&spec).and_then(|files| {
            let grid = spec.grid.as_ref().ok_or_else(|| key.error("there is no grid"))?;
            let grid = build(grid, &key, &files, &files, spec.seed)?;
            Ok((grid, self.locator().lines(&files.take_warnings())))
        });
        built.map_err(|diagnostics| self.explain(&diagnostics))
    }
}
