//! Moving switches, taps and capacitor steps, and counting the movements.

use super::Equipment;
use crate::circuit::{ElementId, FaultPath, TerminalId, Winding};

impl Equipment {
    /// Moves a tap to a ratio, within its range.
    pub fn move_tap(&mut self, transformer: usize, winding: usize, ratio: f64) {
        let Winding { tap, taps, .. } = self.state.transformer(transformer).windings[winding];
        let ratio = ratio.min(taps.max).max(taps.min);
        // Sums of steps differ from products of them in the last bits.
        if (ratio - tap).abs() > 1e-12 {
            self.operations.taps += ((ratio - tap).abs() / taps.step()).round() as u64;
            self.state.transformer_mut(transformer).windings[winding].tap = ratio;
            self.changes.note_admittance(ElementId::Transformer(transformer));
        }
    }

    /// Moves the tap changer of a sequence model to the position that is nearest to a number.
    pub(super) fn move_to_position(&mut self, transformer: usize, number: f64) {
        let unit = self.state.transformer_mut(transformer);
        let Some(model) = &mut unit.sequences else { return };
        let (before, target) = (model.position().number, model.nearest(number));
        if std::mem::replace(&mut model.present, target) != target {
            let position = model.position();
            self.operations.taps += (position.number - before).abs().ceil() as u64;
            unit.windings.iter_mut().zip(&position.ratios).for_each(|(it, &ratio)| it.tap = ratio);
            self.changes.note_admittance(ElementId::Transformer(transformer));
        }
    }

    /// How many of a bank's steps are in service.
    pub fn capacitor_steps(&self, capacitor: usize) -> usize {
        let closed = self.state.capacitor(capacitor).steps.iter().filter(|it| it.closed).count();
        if self.state.is_open(ElementId::Capacitor(capacitor), 0, 0) { 0 } else { closed }
    }

    /// Puts a bank's first steps in service, and takes the others out.
    pub fn switch_capacitor(&mut self, capacitor: usize, steps: usize) {
        let (id, before) = (ElementId::Capacitor(capacitor), self.capacitor_steps(capacitor));
        if steps == before {
            return;
        }
        for (k, step) in self.state.capacitor_mut(capacitor).steps.iter_mut().enumerate() {
            step.closed = k < steps;
        }
        self.operations.capacitor_steps += steps.abs_diff(before) as u64;
        self.changes.note_admittance(id);
        if self.state.is_open(id, 0, 0) {
            self.state.set_open(id.first_terminal(), false);
            self.changes.note_topology();
        }
    }

    /// Opens or closes the phases of one terminal.
    pub fn switch(&mut self, at: TerminalId, open: bool) {
        if self.state.set_open(at, open) {
            self.count_switching();
        }
    }

    /// Opens or closes just these conductors of a terminal.
    pub(crate) fn switch_poles(&mut self, at: TerminalId, poles: u64, open: bool) {
        let mask = self.state.switch_mask(at);
        if self.state.set_switch_mask(at, if open { mask | poles } else { mask & !poles }) {
            self.count_switching();
        }
    }

    /// That is damage, so it counts as no switching.
    pub(super) fn break_conductor(&mut self, line: usize, conductor: usize, is_broken: bool) {
        if self.state.set_broken(ElementId::Line(line).first_terminal(), conductor, is_broken) {
            self.changes.note_topology();
        }
    }

    /// Puts a short circuit on the circuit under a number, or takes it off.
    pub(crate) fn place_short_circuit(&mut self, number: usize, path: &FaultPath, is_on: bool) {
        if let FaultPath::Element(index) = *path {
            self.enable(ElementId::Fault(index), is_on);
        }
        if is_on {
            self.state.short_circuits_mut().insert(number, path.clone());
        } else {
            self.state.short_circuits_mut().remove(&number);
        }
        self.changes.note_topology();
    }

    pub(super) fn count_switching(&mut self) {
        self.operations.switches += 1;
        self.changes.note_topology();
    }

    pub(super) fn enable(&mut self, id: ElementId, enabled: bool) {
        if !self.state.set_enabled(id, enabled) {
            return;
        }
        let generators = &self.circuit().generators;
        let is_converter =
            matches!(id, ElementId::Generator(i) if generators[i].dc_partner.is_some());
        if id.is_device() && !self.is_grid_forming(id) && !is_converter && !self.state.is_unit(id) {
            self.changes.note_output(id);
        } else {
            self.changes.note_topology();
        }
        self.refresh(id);
    }
}
