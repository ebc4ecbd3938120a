//! A script's own `solve` and `calcvoltagebases`, and the state that they leave behind.

use gridloom_core::Time;
use gridloom_grid::circuit::{Circuit, StorageControl};
use gridloom_grid::script::{self, ScriptControls, Study};
use gridloom_grid::{FlowError, ShapeKind, Solution};

use super::allocation::open_branches;
use super::class::{Class, Stored};
use super::classes::capacitor_control::CapControl;
use super::classes::protection::{Fuse, Recloser, Relay};
use super::classes::storage_control::StorageController;
use super::classes::switch_control::SwtControl;
use super::error::{Error, Result, ensure};
use super::model::Model;
use super::options::Mode;
use crate::limits;

/// No solve is looser than this, so that no tap depends on where an iteration stopped.
const LOOSEST_TOLERANCE: f64 = 1e-6;
/// Nor is any tighter than rounding allows.
const TIGHTEST_TOLERANCE: f64 = 1e-9;
/// Controls that have not settled after this many rounds are hunting.
const CONTROL_ROUNDS: u32 = 1000;

fn node_count(circuit: &Circuit) -> usize {
    circuit.buses.iter().map(|bus| bus.nodes.len()).sum()
}

impl Model {
    /// Gives each bus the listed base that is nearest to its first node's voltage with no load.
    pub fn calculate_voltage_bases(&mut self) -> Result {
        let circuit = self.build()?;
        self.open_when_zoned = Some(open_branches(&circuit));
        self.count_steps(node_count(&circuit), limits::SETUP_STEPS)?;
        let voltages =
            script::no_load_voltages(&circuit).map_err(|error| self.explain(error, &circuit))?;
        for facts in &mut self.buses.facts {
            let Some(nodes) = facts.listed.map(|bus| &voltages[bus]) else { continue };
            facts.base_kv = nodes.first().and_then(|volts| {
                // OpenDSS rounds the root of 3 here.
                let kv = volts.norm_sqr().sqrt() * 0.001732;
                let distance = |base: &f64| (1.0 - kv / base).abs();
                let nearest = self
                    .settings
                    .voltage_bases_kv
                    .iter()
                    .min_by(|a, b| distance(a).total_cmp(&distance(b)));
                nearest.map(|base| base.abs() / 3f64.sqrt())
            });
        }
        Ok(())
    }

    pub fn solve(&mut self) -> Result {
        let (shapes, is_series) = match self.settings.mode {
            Mode::Snapshot => (ShapeKind::None, false),
            Mode::Series(shapes) => (shapes, true),
            Mode::Time => (self.settings.shape_class, true),
            Mode::Report => return self.build().map(drop),
            Mode::FaultStudy => {
                let faults = self.library.faults.items.iter_mut().filter_map(Class::wiring);
                faults.for_each(|wiring| wiring.enabled = false);
                return self.build().map(drop);
            }
            mode @ (Mode::Fleeting | Mode::Other) => {
                let is_idle = mode == Mode::Fleeting
                    && !leaves_a_trace(&self.build()?, ScriptControls::Time, true);
                ensure!(
                    is_idle,
                    "a solve in this mode is not modelled, and it may change the circuit"
                );
                return Ok(());
            }
        };
        let (study, mut circuit) = self.prepare(shapes, is_series)?;
        if leaves_a_trace(&circuit, study.controls, is_series) {
            self.carry_out(&study, &mut circuit)?;
        }
        if is_series {
            self.settings.advance(study.steps as usize);
        }
        Ok(())
    }

    /// Solves a snapshot whether or not it can move anything.
    pub fn solve_snapshot(&mut self) -> Result<(Circuit, Box<dyn Solution>)> {
        let (study, mut circuit) = self.prepare(ShapeKind::None, false)?;
        let solution = self.carry_out(&study, &mut circuit)?;
        Ok((circuit, solution))
    }

    fn prepare(&mut self, shapes: ShapeKind, is_series: bool) -> Result<(Study, Circuit)> {
        let settings = &self.settings;
        let steps = if is_series { settings.steps } else { 1 };
        let start_s = settings.hour * 3600.0 + settings.second;
        ensure!(
            steps <= limits::SOLVE_STEPS,
            "{steps} steps are over the limit of {} in one solve",
            limits::SOLVE_STEPS
        );
        let end_s = start_s + settings.step_s * steps as f64;
        ensure!(
            end_s < Time::LIMIT.secs_f64(),
            "the solve would end beyond the clock's limit of 100 years"
        );
        let study = Study {
            shapes,
            start: Time::from_secs_f64(start_s),
            step: Time::from_secs_f64(settings.step_s),
            steps: steps as u64,
            controls: settings.controls,
            tolerance: settings.tolerance.clamp(TIGHTEST_TOLERANCE, LOOSEST_TOLERANCE),
            max_control_rounds: CONTROL_ROUNDS,
        };
        let circuit = self.build()?;
        self.open_when_zoned.get_or_insert_with(|| open_branches(&circuit));
        Ok((study, circuit))
    }

    fn carry_out(&mut self, study: &Study, circuit: &mut Circuit) -> Result<Box<dyn Solution>> {
        self.count_steps(node_count(circuit), limits::SETUP_STEPS + study.steps)?;
        let solution = script::solve(circuit, study, &mut self.memory);
        let solution = solution.map_err(|error| self.explain(error, circuit))?;
        self.take_state(circuit);
        Ok(solution)
    }

    /// Places a failed solve at the element that caused it, if one did.
    fn explain(&self, error: FlowError, circuit: &Circuit) -> Error {
        self.check_admittances(circuit).err().unwrap_or_else(|| error.to_string().into())
    }

    /// Copies back all that a solve can move.
    fn take_state(&mut self, solved: &Circuit) {
        let library = &mut self.library;
        for &object in &self.network {
            let (Some(id), Some(wiring)) = (object.element_id(solved), library.wiring(object))
            else {
                continue;
            };
            wiring
                .ends
                .iter_mut()
                .zip(&solved.element(id).terminals)
                .for_each(|(end, solved)| end.open = solved.open);
        }
        let autos = library.autotransformers.items.iter_mut().map(|unit| &mut unit.0);
        let transformers = library.transformers.items.iter_mut().chain(autos);
        for (own, solved) in transformers.zip(&solved.transformers) {
            own.design
                .windings
                .iter_mut()
                .zip(&solved.windings)
                .for_each(|(own, solved)| own.rated.tap = solved.tap);
        }
        for (own, solved) in library.capacitors.items.iter_mut().zip(&solved.capacitors) {
            own.steps
                .iter_mut()
                .zip(&solved.steps)
                .for_each(|(own, solved)| own.closed = solved.closed);
        }
        for (own, solved) in library.pv_systems.items.iter_mut().zip(&solved.pv_systems) {
            own.inverter.rated = solved.inverter.clone();
        }
        for (own, solved) in library.storage.items.iter_mut().zip(&solved.storage) {
            (own.inverter.rated, own.store) = (solved.inverter.clone(), solved.clone());
        }
        for (own, solved) in library.regulators.items.iter_mut().zip(&solved.regulators) {
            own.settings.reversed = solved.reversed;
        }
        for (own, solved) in library.storage_controls.items.iter_mut().zip(&solved.storage_controls)
        {
            let StorageControl { discharge, inhibited, exhausted, .. } = *solved;
            own.settings =
                StorageControl { discharge, inhibited, exhausted, ..own.settings.clone() };
        }
        for (own, solved) in library.switch_controls.items.iter_mut().zip(&solved.switch_controls) {
            own.update(solved);
        }
    }

    /// Drops pending actions and puts each controlled switch in its normal state. Taps and
    /// capacitor steps stay where they are.
    pub fn reset_controls(&mut self) -> Result {
        self.memory = script::Memory::default();
        self.reset_each::<CapControl>(
            |c, model| if c.settings.enabled { c.reset(model) } else { Ok(()) },
        )?;
        self.reset_each::<SwtControl>(|c, model| if c.enabled { c.reset(model) } else { Ok(()) })?;
        self.reset_each(StorageController::reset)?;
        self.reset_each(Fuse::reset)?;
        self.reset_each(Recloser::reset)?;
        self.reset_each(Relay::reset)
    }

    fn reset_each<C: Stored>(&mut self, reset: fn(&mut C, &mut Self) -> Result) -> Result {
        self.count_statements(C::objects(self).items.len())?;
        self.for_each(reset)
    }
}

/// Whether a solve could move anything, so that the script's end state depends on it.
fn leaves_a_trace(circuit: &Circuit, controls: ScriptControls, is_series: bool) -> bool {
    let has_controls = circuit.regulators.iter().any(|control| control.enabled)
        || circuit.capacitor_controls.iter().any(|control| control.enabled)
        || circuit
            .switch_controls
            .iter()
            .any(|control| control.enabled && control.pending_open.is_some())
        || !(circuit.inverter_controls.is_empty()
            && circuit.storage_controls.is_empty()
            && circuit.protection.is_empty());
    let remembers = circuit.pv_systems.iter().any(|pv| pv.inverter.cut_in != pv.inverter.cut_out);
    (has_controls && controls != ScriptControls::Off)
        || !circuit.storage.is_empty()
        || (is_series && remembers)
}
