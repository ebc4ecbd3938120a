//! One feeder through time: a quasi-static time series (QSTS), with no fixed step.

mod dynamic;
mod faults;
mod measurement;
mod shortfall;
mod swinging_relays;

use std::collections::BTreeMap;

use gridloom_core::Time;
use gridloom_core::grid::{GridError, Release, SolveError};
use rustc_hash::FxHashSet;

use crate::circuit::{Circuit, ElementId, TerminalId};
use crate::dynamics::Dynamics;
use crate::engine::PowerFlowEngine;
use crate::equipment::{Equipment, EvChargers, Operations, Setting, Turbine, Vehicle};
use crate::failures::Failures;
use crate::holds::{HoldId, Holder, Holds, Successor};
use crate::losses::dc_loss_kw;
use crate::metrics::{Counts, Integrals, LimitMonitor, Measure, OutageTotals, Outages, Worst};
use crate::options::ControlMode;
use crate::protection::{Fault, Protection};
use crate::reading::{Actuator, Epochs, Reading};
use crate::sensors::Sensors;
use crate::voltage_basis::Phases;

/// What a feeder is made of.
pub struct FeederParts {
    /// Its name, if there are several.
    pub name: Option<String>,
    pub equipment: Equipment,
    pub engine: Box<dyn PowerFlowEngine>,
    pub controls: ControlMode,
    pub vehicles: Vec<Vehicle>,
    /// In the order of their generators.
    pub turbines: Vec<Turbine>,
    pub protection: Protection,
    pub failures: Option<Box<Failures>>,
    /// The limit of each [`Measure`].
    pub limits: [f64; 4],
    /// The elements that the scenario added, which were absent from the first snapshot.
    pub added: Vec<ElementId>,
}

pub struct Feeder {
    pub name: Option<String>,
    pub equipment: Equipment,
    pub engine: Box<dyn PowerFlowEngine>,
    pub controls: ControlMode,
    pub phases: Phases,
    pub holds: Holds,
    pub chargers: EvChargers,
    turbines: Vec<Turbine>,
    pub protection: Protection,
    pub failures: Option<Box<Failures>>,
    pub outages: Outages,
    pub sensors: Sensors,
    pub limits: LimitMonitor,
    pub integrals: Integrals,
    /// The voltages of the voltage index, in per unit.
    pub indexed_voltages: Vec<Reading>,
    /// A unit of each island that has been overloaded, and when it first was.
    overloads: BTreeMap<ElementId, Time>,
    /// What is released to being enabled, though the circuit has it disabled.
    added: FxHashSet<ElementId>,
    /// Whether it has dynamic units, so that its values move between solves.
    pub is_dynamic: bool,
    /// When something that the protection measures next swings past a threshold.
    next_pickup: Time,
    /// Whether anything has been set, or has fallen due, since the last solve.
    changed: bool,
    /// How many there have been, the warm-up included.
    solutions: u64,
    /// Whether readings come from the last solve, though something has changed since.
    looks_back: bool,
    /// What the limit monitor finds in the present state, once that has been asked.
    findings: Option<Worst>,
}

impl Feeder {
    /// Enables what the scenario added, which counts in no metric.
    pub fn new(parts: FeederParts) -> Result<Self, SolveError> {
        let FeederParts { equipment, engine, controls, added, .. } = parts;
        if parts.protection.on_current.is_active() {
            engine.check_protection()?;
        }
        let chargers = parts.vehicles.iter().map(|vehicle| vehicle.load);
        let outages = Outages::new(chargers.collect());
        let mut feeder = Feeder {
            name: parts.name,
            phases: Phases::new(&equipment.state().clone().into_circuit(), engine.solution()),
            limits: LimitMonitor::new(equipment.circuit(), controls, parts.limits),
            is_dynamic: engine.dynamic().is_some(),
            equipment,
            engine,
            controls,
            holds: Holds::default(),
            chargers: EvChargers::new(parts.vehicles),
            turbines: parts.turbines,
            protection: parts.protection,
            failures: parts.failures,
            outages,
            sensors: Sensors::new(Vec::new()),
            integrals: Integrals::default(),
            indexed_voltages: Vec::new(),
            overloads: BTreeMap::new(),
            added: added.iter().copied().collect(),
            next_pickup: Time::MAX,
            changed: true,
            solutions: 0,
            looks_back: false,
            findings: None,
        };
        for element in added {
            feeder.protection.on_operated(element);
            feeder.equipment.set(Setting::Enabled(element), 1.0)?;
        }
        feeder.meter_ride_through();
        feeder.restart_integrals(Time::ZERO);
        Ok(feeder)
    }

    #[inline]
    pub fn circuit(&self) -> &Circuit {
        self.equipment.circuit()
    }

    /// Whether an element is a line that is a switch, or that a switch control or protection opens.
    pub fn is_switch(&self, id: ElementId) -> bool {
        let (ElementId::Line(line), circuit) = (id, self.circuit()) else { return false };
        circuit.lines[line].is_switch
            || self.protection.guards(id)
            || circuit.switch_controls.iter().any(|control| control.switched.element == id)
    }

    pub fn turbine_of(&self, generator: ElementId) -> Option<usize> {
        self.turbines.binary_search_by_key(&generator, |turbine| turbine.generator).ok()
    }

    /// Keeps the sensors' samples from before `now`, and moves the clock there.
    #[inline]
    fn move_to(&mut self, now: Time) -> Result<(), SolveError> {
        while let Some(sample @ (index, at)) = self.sensors.unkept(now) {
            let reading = self.sensors.get(index).reading;
            let value = self.read(at, &reading)?;
            self.sensors.keep(sample, value, now);
        }
        self.equipment.clock.now = now;
        Ok(())
    }

    #[inline]
    fn mark_changed(&mut self) {
        self.changed = true;
        self.findings = None;
    }

    /// Puts a value in force for a holder, and gives what took effect.
    #[inline]
    pub fn set(
        &mut self,
        now: Time,
        (actuator, id): (Actuator, HoldId),
        holder: Holder,
        value: f64,
    ) -> Result<f64, SolveError> {
        self.move_to(now)?;
        // Dynamic units, and machines in a short circuit, go on from the state before a change.
        if self.solutions == 0
            && holder != Holder::Profile
            && (self.is_dynamic || matches!(actuator, Actuator::ShortCircuit(_)))
        {
            self.engine.solve_undisturbed(&mut self.equipment)?;
        }
        if let Actuator::Setting(Setting::Closed(at)) = actuator
            && value != 0.0
        {
            self.protection.on_close_order(now, at.element);
        }
        self.equipment.is_ordered |= holder != Holder::Profile;
        let taken = self.actuate(actuator, Some(value))?;
        self.holds.push(id, holder, value);
        Ok(taken)
    }

    /// Ends a hold. That is no new order, so it does not close a breaker that has tripped.
    pub fn release(
        &mut self,
        now: Time,
        (actuator, id): (Actuator, HoldId),
        holder: Holder,
    ) -> Result<Release, SolveError> {
        let switch = match actuator {
            Actuator::Setting(Setting::Closed(at)) => {
                Some((at, self.holds.held_open(at.element).any(|end| end == at.terminal)))
            }
            _ => None,
        };
        let Some(Successor { earlier, value }) = self.holds.release(id, holder) else {
            return Ok(Release::Superseded);
        };
        self.move_to(now)?;
        self.equipment.is_ordered = true;
        let stays_open = switch.is_some_and(|(at, was_held_open)| {
            self.protection.on_released(at, value, was_held_open)
        });
        let taken = self.actuate(actuator, if stays_open { Some(0.0) } else { value })?;
        if let Some((at, _)) = switch {
            self.protection.after_release(at.element, &mut self.equipment, &self.holds);
        }
        Ok(earlier.map_or(Release::Free, |asked| Release::Resumed { asked, taken }))
    }

    /// With no value, the device goes back to its own.
    #[inline]
    fn actuate(&mut self, actuator: Actuator, mut value: Option<f64>) -> Result<f64, SolveError> {
        self.mark_changed();
        let (equipment, on) = (&mut self.equipment, value.is_some_and(|value| value != 0.0));
        match actuator {
            Actuator::Setting(setting) => {
                match setting {
                    Setting::Closed(TerminalId { element, .. }) | Setting::Enabled(element) => {
                        self.protection.on_operated(element);
                        value = value.or(self.added.contains(&element).then_some(1.0));
                    }
                    Setting::Conductor { .. } => self.protection.on_operated(setting.element()),
                    Setting::Tap { transformer, .. } => {
                        self.limits.let_tap_move(equipment.circuit(), transformer);
                    }
                    _ => {}
                }
                let Some(value) = value else {
                    equipment.release(setting)?;
                    return equipment.setting(setting);
                };
                self.engine.check(equipment, setting)?;
                return equipment.set(setting, value);
            }
            Actuator::Turbine(index, input) => {
                return self.turbines[index].set(equipment, input, value);
            }
            Actuator::Dynamic(input) => return Ok(self.set_dynamic(input, value.unwrap_or(0.0))),
            Actuator::VehicleCap(index) => return self.chargers.cap(equipment, index, value),
            Actuator::Fault(element) => self.set_fault(Fault::Ideal(element), on)?,
            Actuator::ShortCircuit(number) => {
                self.engine.check_protection()?;
                self.set_fault(Fault::ShortCircuit(number), on)?;
            }
            Actuator::Trip { device, is_final } if on => {
                self.protection.order_trip(device, equipment, is_final)
            }
            Actuator::Trip { .. } => {}
            Actuator::Storm(index) => {
                self.failures
                    .iter_mut()
                    .for_each(|it| it.set_storm(equipment.clock.now, index, on));
            }
            Actuator::FaultIndicator(element) => self.protection.set_indicator(element, on),
        }
        Ok(on.into())
    }

    fn set_fault(&mut self, fault: Fault, on: bool) -> Result<(), SolveError> {
        if on {
            self.protection.begin_fault(fault, &mut self.equipment);
            return Ok(());
        }
        self.protection.repair(fault, &mut self.equipment, &self.holds)
    }

    #[inline]
    pub fn next_event(&self) -> Time {
        self.engine
            .next_event(&self.equipment)
            .min(self.chargers.next_event())
            .min(self.next_fault_event())
    }

    pub fn run_events(&mut self, now: Time) -> Result<(), SolveError> {
        let has_fault_events = self.next_fault_event() <= now;
        self.move_to(now)?;
        if has_fault_events {
            self.run_fault_events(now)?;
        }
        if self.engine.next_event(&self.equipment) <= now {
            self.mark_changed();
            self.engine.run_events(&mut self.equipment);
        }
        if self.chargers.next_event() <= now {
            self.mark_changed();
            self.chargers.run_events(&mut self.equipment)?;
        }
        Ok(())
    }

    /// If anything changed: lets the protection act, solves with the controls, and measures. Tells
    /// whether there is a new solution.
    #[inline]
    pub fn solve(&mut self, now: Time) -> Result<bool, SolveError> {
        if !self.changed {
            return Ok(false);
        }
        self.findings = None;
        self.look_at(now);
        self.equipment.clock.now = now;
        let has_relays = self.protection.on_current.is_active();
        let solved = if has_relays { self.solve_with_relays(now)? } else { self.solve_plainly()? };
        // After a failure it stays changed, so that nobody reads the last solution as the present.
        self.changed = false;
        if solved {
            self.solutions += 1;
            self.measure(now)?;
        }
        if self.is_dynamic {
            self.log_dynamic_operations(now);
            self.look_ahead_for_relays(now)?;
            // Between the ends of a step only the protection has looked, which must alter no figure.
            if !solved && self.dynamics().is_some_and(Dynamics::is_swinging) {
                return Ok(false);
            }
        }
        self.outages.observe(
            now,
            self.equipment.state(),
            self.engine.solution(),
            self.is_in_sag(now),
        );
        // Curtailment can change with no solve, as when the wind rises on a turbine at its cap.
        self.integrals.curtailed_kw.hold(now, self.engine.curtailed_kw(&self.equipment));
        let not_served_kw = self.not_served_kw()?;
        self.integrals.not_served_kw.hold(now, not_served_kw);
        Ok(solved)
    }

    #[inline]
    fn solve_plainly(&mut self) -> Result<bool, SolveError> {
        let Self { equipment, engine, protection, holds, phases, .. } = self;
        protection.act(equipment, holds, phases)?;
        let mut solved = engine.solve(equipment)?;
        // The feeder's own switch controls may have closed onto a fault.
        while protection.act_after_solve(equipment, holds, phases)? {
            solved |= engine.solve(equipment)?;
        }
        Ok(solved)
    }

    #[inline]
    fn measure(&mut self, now: Time) -> Result<(), SolveError> {
        let (state, solution) = (self.equipment.state(), self.engine.solution());
        self.chargers.meter(state, solution, now);
        for unit in self.engine.overloaded_islands() {
            self.overloads.entry(unit).or_insert(now);
        }
        self.integrals.solves += 1;
        let [loss_kw, source_kw] = match self.engine.dynamic() {
            Some(engine) => engine.dynamics.mean_flows_kw(),
            None => [solution.losses().re, solution.source_power().re],
        };
        self.integrals.loss_kw.hold(now, loss_kw + dc_loss_kw(state, solution));
        self.integrals.source_kw.hold(now, source_kw);
        // The last healthy state stands in for a fault-on one, which has figures of its own.
        let short_circuits = &mut self.protection.on_current.short_circuits;
        if short_circuits.on_since().is_some() {
            self.limits.most_spare = crate::solver::EARLIER_FAULTED_LAYOUTS;
            let worst = self.limits.present(state, solution, &self.phases);
            short_circuits.note_voltage(worst[Measure::LowVoltage as usize]);
            return Ok(());
        }
        self.limits.observe(state, solution, &self.phases, now);
        let mut index = 0.0;
        for k in 0..self.indexed_voltages.len() {
            let voltage = self.indexed_voltages[k];
            let deviation = self.read(now, &voltage)? - 1.0;
            index += deviation * deviation;
        }
        self.integrals.voltage_index.hold(now, index);
        Ok(())
    }

    /// Leaves all before `now` out of the energies and counts.
    pub fn restart_integrals(&mut self, now: Time) {
        let so_far = Counts {
            operations: self.equipment.operations,
            trips: self.protection.all_trips(),
            vehicles: self.chargers.account(now).unwrap_or_default(),
        };
        self.integrals.restart(now, so_far);
        self.outages.restart(now, self.equipment.circuit());
        self.protection.on_current.restart_figures(now);
        if let Some(engine) = self.engine.dynamic_mut() {
            engine.dynamics.restart_figures(now);
        }
    }

    /// Brings the controls to rest on the first powers, uncounted. Gives what prevented that, if
    /// the run can still begin.
    pub fn settle_controls(&mut self) -> Result<Option<SolveError>, SolveError> {
        self.restart_integrals(Time::ZERO);
        let Self { equipment, engine, protection, holds, phases, .. } = self;
        let circuit = equipment.circuit();
        let mut obstacle = None;
        // Inverter and storage controls have no delay, so the first solve settles them.
        if !(circuit.regulators.is_empty() && circuit.capacitor_controls.is_empty()) {
            // What trips at once must not set the taps. The trip itself is counted.
            protection.act(equipment, holds, phases)?;
            // If the first powers have no solution, an agent or event may yet lower them at time 0.
            obstacle = match engine.preview(equipment).err() {
                Some(error) => Some(error),
                None => match engine.settle_controls(equipment) {
                    Err(error @ SolveError::ControlsHunt { .. }) => Some(error),
                    settled => settled.map(|()| None)?,
                },
            };
        }
        let uncounted = &mut self.integrals.uncounted.operations;
        *uncounted = Operations { switches: uncounted.switches, ..equipment.operations };
        Ok(obstacle)
    }

    /// The loads that the scenario or the feeder has in service are the customers.
    pub fn outage_totals(&self, now: Time) -> OutageTotals {
        let is_served = |id| {
            self.circuit().element(id).enabled
                || self.added.contains(&id)
                || self.equipment.state().is_enabled(id)
        };
        self.outages.totals(now, self.circuit(), is_served)
    }

    pub fn epochs(&self) -> Epochs {
        let solution = self.engine.solution();
        let supply = solution.layout().wrapping_add(solution.unserved().digest);
        [
            [supply, self.protection.changes],
            [self.chargers.events, 0],
            [self.protection.damage_changes, 0],
            [self.solutions, self.chargers.events],
        ]
    }

    pub fn switching_warnings(&self) -> impl Iterator<Item = String> {
        let out_of_step = "as it closed between systems that are out of step: their phases, phase \
                           shifts or voltage levels differ";
        let overloaded = "as its island asked for more than it, or its units together, can give";
        let trips = self.protection.out_of_step.iter().map(move |trip| (trip, out_of_step));
        let trips = trips.chain(self.overloads.iter().map(move |trip| (trip, overloaded)));
        let feeder = self.prefix();
        trips.map(move |((&element, at), why)| {
            let name = self.circuit().full_name(element);
            format!("`{feeder}{name}` tripped at {} s, {why}", at.secs_f64())
        })
    }

    /// Says in which feeder it happened.
    #[cold]
    pub fn locate(&self, error: SolveError) -> GridError {
        GridError::Solve { feeder: self.name.clone(), error }
    }
}
