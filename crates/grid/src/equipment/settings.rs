//! Set-points: checking them, putting them in force and releasing them.

use gridloom_core::grid::SolveError;

use super::set_points::{Command, Setting};
use super::{Equipment, pv};
use crate::circuit::{ElementId, GeneratorModel, StorageState, TerminalId};

impl Equipment {
    /// The element of a setting that exists.
    fn check(&self, setting: Setting) -> Result<ElementId, SolveError> {
        let id = setting.element();
        if self.set_points.get(id).is_none() {
            return Err(SolveError::Other(format!("the circuit has no {id:?}")));
        }
        let terminals = || self.circuit().element(id).terminals.len();
        let problem = match setting {
            Setting::Kw(_) | Setting::Kvar(_) if !id.is_device() => "has no power to set",
            Setting::Curtailment(ElementId::Storage(_)) => "cannot be curtailed: set its power",
            Setting::Curtailment(_) if !id.is_device() => "cannot be curtailed",
            Setting::Tap { winding, .. } if winding >= terminals() => "has no such winding",
            Setting::Closed(at) if at.terminal >= terminals() => "has no such terminal",
            Setting::Conductor { conductor, .. }
                if conductor >= self.circuit().element(id).conductors() =>
            {
                "has no such conductor"
            }
            _ => return Ok(id),
        };
        Err(self.circuit().unusable(id, problem))
    }

    /// A setting's present value, whoever chose it. Powers are those at nameplate voltage.
    pub fn setting(&self, setting: Setting) -> Result<f64, SolveError> {
        Ok(self.value(setting, self.check(setting)?))
    }

    fn value(&self, setting: Setting, id: ElementId) -> f64 {
        let (unit, demand) = (&self.set_points[id], self.demands[id]);
        // A set-point that took full effect reads back to the last bit.
        let power = |asked: Option<f64>, drawn: f64| {
            let own = if matches!(id, ElementId::Load(_)) { drawn } else { 0.0 - drawn };
            asked.filter(|asked| asked * 1e3 == own).unwrap_or(own / 1e3)
        };
        match setting {
            Setting::Kw(ElementId::Storage(i)) if self.stores[i].mode == StorageState::Idling => {
                0.0
            }
            Setting::Kw(_) => power(unit.kw, demand.va.re),
            Setting::Kvar(ElementId::Load(i)) if self.circuit().loads[i].keeps_kvar() => {
                power(unit.kvar, demand.fixed_var)
            }
            Setting::Kvar(_) => power(unit.kvar, demand.va.im),
            Setting::Curtailment(_) => unit.curtailment,
            Setting::Irradiance(index) => {
                pv::irradiance(&self.circuit().pv_systems[index], unit, self.shapes.value(id))
            }
            Setting::SourcePu(_) => demand.va.re,
            Setting::Tap { transformer, winding } => {
                let unit = self.state.transformer(transformer);
                match &unit.sequences {
                    Some(model) => model.position().number,
                    None => unit.windings[winding].tap_number() as f64,
                }
            }
            Setting::CapacitorSteps(capacitor) => self.capacitor_steps(capacitor) as f64,
            Setting::Closed(_) => {
                let (element, phases) = (id, self.circuit().element(id).phase_mask());
                let mut terminals = 0..self.circuit().element(id).terminals.len();
                let is_open = |terminal| {
                    self.state.switch_mask(TerminalId { element, terminal }) & phases != 0
                };
                (self.state.is_enabled(id) && !terminals.any(is_open)).into()
            }
            Setting::Conductor { conductor, .. } => {
                let is_open = |terminal| self.state.is_open(id, terminal, conductor);
                (self.state.is_enabled(id) && !is_open(0) && !is_open(1)).into()
            }
            Setting::Enabled(_) => self.state.is_enabled(id).into(),
        }
    }

    /// Overrides the feeder's shapes and controllers with a value from now on. Gives what took
    /// effect within the device's limits. A value that changes nothing causes no solve.
    pub fn set(&mut self, setting: Setting, value: f64) -> Result<f64, SolveError> {
        let id = self.check(setting)?;
        // Beyond this, squares of powers overflow.
        if value.is_nan() || value.abs() > 1e100 {
            return Err(self.circuit().unusable(id, &format!("cannot be set to {value:e}")));
        }
        if !self.store_set_point(setting, id, Some(value)) {
            self.remember(setting, id);
            self.apply(setting, value);
        }
        self.commands.push(Command { setting, is_release: false });
        self.refresh(id);
        Ok(self.value(setting, id))
    }

    /// Hands a setting back to its shape or controller, or else to the value that it had.
    pub fn release(&mut self, setting: Setting) -> Result<(), SolveError> {
        let id = self.check(setting)?;
        self.store_set_point(setting, id, None);
        if let Some(own) = self.overrides.get_mut(&id)
            && let Some(at) = own.before.iter().position(|&(it, _)| it == setting)
        {
            let ((_, before), was_partly_open) =
                (own.before.remove(at), !own.open_before.is_empty());
            match setting {
                _ if self.has_controller(setting) => {}
                Setting::Tap { transformer, winding } if !self.has_positions(transformer) => {
                    self.move_tap(transformer, winding, before)
                }
                Setting::Closed(at) if was_partly_open => self.reopen(at),
                _ => self.apply(setting, before),
            }
        }
        self.commands.push(Command { setting, is_release: true });
        self.refresh(id);
        Ok(())
    }

    /// Keeps what a tap, a bank or a switch goes back to, unless it is overridden already.
    fn remember(&mut self, setting: Setting, element: ElementId) {
        if self.is_overridden(setting) {
            return;
        }
        let before = self.state_to_restore(setting, element);
        let is_first_switch =
            matches!(setting, Setting::Closed(_)) && !self.overrides_switch(element);
        let (state, own) = (&self.state, self.overrides.entry(element).or_default());
        if is_first_switch {
            let terminals = 0..state.circuit().element(element).terminals.len();
            let masks =
                terminals.map(|terminal| state.switch_mask(TerminalId { element, terminal }));
            let is_partly_open = state.is_enabled(element) && before == 0.0;
            own.open_before = masks.filter(|_| is_partly_open).collect();
        }
        own.before.push((setting, before));
    }

    fn overridden(&self, id: ElementId) -> impl Iterator<Item = Setting> {
        self.overrides.get(&id).into_iter().flat_map(|own| &own.before).map(|it| it.0)
    }

    fn overrides_switch(&self, id: ElementId) -> bool {
        self.overridden(id).any(|it| matches!(it, Setting::Closed(_)))
    }

    /// Gives a terminal back the conductors that the feeder had open, and the others too if nobody
    /// overrides them. So a tie stays open at its own end, and a broken conductor stays broken.
    fn reopen(&mut self, at: TerminalId) {
        let is_last = !self.overrides_switch(at.element);
        let mut has_moved = false;
        for (terminal, &open) in self.overrides[&at.element].open_before.iter().enumerate() {
            if is_last || terminal == at.terminal {
                has_moved |= self.state.set_switch_mask(TerminalId { terminal, ..at }, open);
            }
        }
        if has_moved {
            self.count_switching();
        }
    }

    /// Whether a set-point overrides a tap, a capacitor's steps or a switch.
    pub fn is_overridden(&self, setting: Setting) -> bool {
        self.overridden(setting.element()).any(|it| it == setting)
    }

    /// Stores a set-point that is read whenever the output is worked out. Tells whether this
    /// setting is one of those; the others are states, which are moved once.
    fn store_set_point(&mut self, setting: Setting, id: ElementId, value: Option<f64>) -> bool {
        let unit = &mut self.set_points[id];
        let (kw_before, kvar_before) = (unit.kw, unit.kvar);
        match setting {
            Setting::Kw(_) => unit.kw = value,
            Setting::Kvar(_) => unit.kvar = value,
            Setting::Curtailment(_) => {
                unit.curtailment = value.map_or(0.0, |share| share.clamp(0.0, 1.0))
            }
            Setting::Irradiance(_) | Setting::SourcePu(_) => {
                unit.level = value.map(|level| level.max(0.0))
            }
            _ => return false,
        }
        let (kw, kvar) = (unit.kw, unit.kvar);
        // In an island its own demand does not tell what it gives.
        if (kw.is_some() != kw_before.is_some() || kvar != kvar_before) && self.is_grid_forming(id)
        {
            self.changes.note_output(id);
            if kw.is_some() != kw_before.is_some() {
                self.set_points[id].kw_since = if kw.is_some() { self.changes.count } else { 0 };
                self.changes.duties = true;
            }
        }
        match setting {
            Setting::Kw(ElementId::Storage(index)) => self.store_mut(index).note_set_point(),
            // Its range of vars changes, though its demand may not.
            Setting::Kvar(ElementId::Generator(index))
                if value != kvar_before
                    && self.circuit().generators[index].model
                        == GeneratorModel::ConstantVoltage =>
            {
                self.changes.note_output(id);
            }
            _ => {}
        }
        true
    }

    /// A tap is restored by its ratio, which may lie between steps.
    fn state_to_restore(&self, setting: Setting, id: ElementId) -> f64 {
        match setting {
            Setting::Tap { transformer, winding } if !self.has_positions(transformer) => {
                self.state.transformer(transformer).windings[winding].tap
            }
            Setting::Conductor { .. } => 1.0,
            _ => self.value(setting, id),
        }
    }

    /// Whether a transformer's tap goes by the input's own positions, and not by its ratio.
    fn has_positions(&self, transformer: usize) -> bool {
        self.state.transformer(transformer).sequences.is_some()
    }

    fn has_controller(&self, setting: Setting) -> bool {
        let circuit = self.circuit();
        match setting {
            Setting::Tap { transformer, winding } => circuit.regulators.iter().any(|regulator| {
                regulator.enabled
                    && (regulator.transformer, regulator.tap_winding) == (transformer, winding)
            }),
            Setting::CapacitorSteps(bank) => circuit
                .capacitor_controls
                .iter()
                .any(|actuator| actuator.enabled && actuator.capacitor == bank),
            _ => false,
        }
    }

    fn apply(&mut self, setting: Setting, value: f64) {
        match setting {
            Setting::Tap { transformer, .. } if self.has_positions(transformer) => {
                self.move_to_position(transformer, value);
            }
            Setting::Tap { transformer, winding } => {
                let taps = self.state.transformer(transformer).windings[winding].taps;
                self.move_tap(
                    transformer,
                    winding,
                    (taps.min + taps.max) / 2.0 + value.round() * taps.step(),
                );
            }
            Setting::CapacitorSteps(bank) => {
                let steps = self.circuit().capacitors[bank].steps.len();
                self.switch_capacitor(bank, (value.round() as usize).min(steps));
            }
            Setting::Closed(at) if value == 0.0 => self.switch(at, true),
            Setting::Closed(at) => {
                let was_open = self.value(setting, at.element) == 0.0;
                let operations = self.operations.switches + u64::from(was_open);
                for terminal in 0..self.circuit().element(at.element).terminals.len() {
                    self.switch(TerminalId { terminal, ..at }, false);
                }
                self.enable(at.element, true);
                self.operations.switches = operations;
            }
            Setting::Conductor { line, conductor } => {
                self.break_conductor(line, conductor, value == 0.0);
            }
            Setting::Enabled(id) => self.enable(id, value != 0.0),
            _ => {}
        }
    }
}
