//! A feeder with short circuits, relays that measure, or lines that fail.

use gridloom_core::Time;
use gridloom_core::grid::{GridRecord, SolveError};
use num_complex::Complex64;

use super::Feeder;
use crate::circuit::{ElementId, GeneratorModel};
use crate::fault_study::{name_some, unknown_infeeds};
use crate::metrics::{LONGEST_MOMENTARY, Outage};
use crate::protection::{Fault, RelayMode, UNCLEARED, currents};
use crate::reading::RelayQuantity;
use crate::solver::{FaultCurrent, magnitude};

/// Each device has a few shots, so more rounds at one instant mean that something cycles.
const MOST_ROUNDS: u32 = 10_000;

impl Feeder {
    /// Lets the relays measure from now on, since someone will ask what they see.
    pub fn start_relays(&mut self) -> Result<(), String> {
        self.engine.check_protection().map_err(|error| error.to_string())?;
        self.protection.on_current.relays.raise_mode(RelayMode::Measuring);
        Ok(())
    }

    /// Whether a fault is fed and protection still has time to clear it. It is over too soon for
    /// the feeder's controllers, and its sag interrupts nobody.
    #[inline]
    pub(super) fn is_in_sag(&self, now: Time) -> bool {
        self.sag_ends() > now && self.sag_ends() < Time::MAX
    }

    /// Whether the outcome of a fault is still open.
    pub(super) fn is_clearing(&self) -> bool {
        self.is_in_sag(self.equipment.clock.now)
            || self.protection.on_current.relays.any_in_sequence()
    }

    /// Whether a short circuit awaits a crew at a bus; with none given, at any.
    pub(super) fn has_bus_fault(&self, bus: Option<usize>) -> bool {
        let mut damage = self.protection.on_current.short_circuits.damage();
        damage.any(|path| {
            path.line().is_none() && bus.is_none_or(|it| it == path.bus(self.circuit()))
        })
    }

    #[inline]
    fn sag_ends(&self) -> Time {
        self.protection.on_current.short_circuits.on_since().map_or(Time::MAX, |it| it + UNCLEARED)
    }

    #[inline]
    pub(super) fn next_fault_event(&self) -> Time {
        let failure = self.failures.as_ref().map_or(Time::MAX, |it| {
            let overdue_at =
                |&number| self.protection.on_current.short_circuits.get(number).overdue_at();
            it.struck.keys().map(overdue_at).fold(it.next_event(), Time::min)
        });
        let sag_ends =
            if self.is_in_sag(self.equipment.clock.now) { self.sag_ends() } else { Time::MAX };
        self.protection.on_current.next_event().min(failure).min(sag_ends).min(self.next_pickup)
    }

    /// Repairs come before new failures, and those before the relays.
    #[cold]
    pub(super) fn run_fault_events(&mut self, now: Time) -> Result<(), SolveError> {
        self.mark_changed();
        let Self { equipment, protection, holds, phases, .. } = self;
        if let Some(failures) = &mut self.failures {
            while let Some(fault) = failures.repairs.pop_due(now) {
                protection.repair(fault, equipment, holds)?;
                if let Fault::ShortCircuit(number) = fault {
                    protection.on_current.short_circuits.remove(number);
                    failures.struck.remove(&number);
                }
            }
            // No utility leaves a fault on until its repair. What no device has cleared is switched off by hand.
            let faults = &protection.on_current.short_circuits;
            let overdue =
                failures.struck.extract_if(.., |&it, _| faults.get(it).overdue_at() <= now);
            for (number, (line, repaired_at)) in Vec::from_iter(overdue) {
                let needs_crew = protection.on_current.short_circuits.get(number).needs_crew();
                protection.repair(Fault::ShortCircuit(number), equipment, holds)?;
                if needs_crew {
                    protection.begin_fault(Fault::Ideal(line), equipment);
                    failures.repairs.push(repaired_at, Fault::Ideal(line));
                }
            }
            while let Some(failure) = failures.take_due(now, equipment.circuit()) {
                let added =
                    failure.short_circuit.map(|it| protection.on_current.short_circuits.add(it));
                let fault = added.map_or(Fault::Ideal(failure.line), Fault::ShortCircuit);
                failures.struck.extend(added.map(|it| (it, (failure.line, failure.repaired_at))));
                protection.begin_fault(fault, equipment);
                failures.repairs.push(failure.repaired_at, fault);
            }
        }
        protection.run_events(equipment, holds, phases);
        Ok(())
    }

    /// Solves until no arc goes out and no device acts at this instant. Tells whether it solved.
    pub(super) fn solve_with_relays(&mut self, now: Time) -> Result<bool, SolveError> {
        let mut solved = false;
        for _ in 0..MOST_ROUNDS {
            let Self { equipment, engine, protection, holds, phases, .. } = self;
            protection.run_events(equipment, holds, phases);
            protection.act(equipment, holds, phases)?;
            let has_faults = !equipment.state().short_circuits().is_empty();
            if has_faults {
                solved |= engine.solve_frozen(equipment)?;
                let solution = engine.preview(equipment)?;
                if protection.measure_faults(equipment, solution) {
                    continue;
                }
            }
            let is_in_sag = self.is_in_sag(now);
            let Self { equipment, engine, protection, holds, phases, .. } = self;
            if !is_in_sag && engine.solve(equipment)? {
                solved = true;
                // The feeder's own switch controls may have closed onto a fault.
                if protection.act_after_solve(equipment, holds, phases)? || has_faults {
                    continue;
                }
            }
            self.give_ride_through_frequencies(now);
            let Self { equipment, engine, protection, .. } = self;
            let solution = engine.preview(equipment)?;
            protection.measure(equipment, solution);
            if !equipment.changes.any() && protection.on_current.next_event() > now {
                return Ok(solved);
            }
        }
        Err(SolveError::ControlsHunt { controller: "the protection".into(), rounds: MOST_ROUNDS })
    }

    pub(super) fn fault_current(&mut self, number: usize) -> Result<FaultCurrent, SolveError> {
        let (state, solution) = self.present()?;
        Ok(solution.fault_current(state, number))
    }

    pub(super) fn read_relay(
        &mut self,
        index: usize,
        quantity: RelayQuantity,
    ) -> Result<f64, SolveError> {
        let relay = self.protection.on_current.relays.get(index);
        Ok(match quantity {
            RelayQuantity::PickedUp => relay.is_some_and(|it| it.picked_up).into(),
            RelayQuantity::Forward => relay.is_some_and(|it| it.forward).into(),
            RelayQuantity::Trip => relay.is_some_and(|it| it.is_tripped()).into(),
            RelayQuantity::LockedOut => relay.is_some_and(|it| it.is_locked_out()).into(),
            RelayQuantity::Amps | RelayQuantity::EarthAmps => {
                let devices = self.protection.on_current.relays.devices.clone();
                let (state, solution) = self.present()?;
                let amps = currents(&devices[index], state.circuit(), solution).into_iter();
                match quantity {
                    RelayQuantity::Amps => amps.map(magnitude).fold(0.0, f64::max),
                    _ => magnitude(amps.sum::<Complex64>()),
                }
            }
        })
    }

    /// Hands over the sequence of events and the interruptions that have ended. When the run has
    /// `ended`, so do those that are still going on.
    pub fn take_records(&mut self, ended: Option<Time>, out: &mut Vec<GridRecord>) {
        out.append(&mut self.protection.on_current.log.records);
        let outages = match ended {
            Some(now) => self.outages.closed_at(now, self.equipment.circuit()).ended,
            None => std::mem::take(&mut self.outages.ended),
        };
        out.extend(outages.into_iter().map(|Outage { load, customers, from, until }| {
            let load =
                format!("{}{}", self.prefix(), self.circuit().full_name(ElementId::Load(load)));
            let is_sustained = until - from > LONGEST_MOMENTARY;
            GridRecord::Outage { load, customers, from, until, is_sustained }
        }));
    }

    #[inline]
    pub fn has_records(&self) -> bool {
        !(self.protection.on_current.log.records.is_empty() && self.outages.ended.is_empty())
    }

    /// What comes before its devices' names.
    pub fn prefix(&self) -> &str {
        &self.protection.on_current.log.prefix
    }

    /// What the fault currents of a run have left out, and the faults that nothing cleared.
    pub fn fault_warnings(&self, now: Time) -> Vec<String> {
        if !self.protection.on_current.is_active() {
            return Vec::new();
        }
        let (circuit, state) = (self.circuit(), self.equipment.state());
        let figures = self.protection.on_current.short_circuits.figures(now);
        let mut warnings = Vec::from_iter(self.protection.on_current.first_trip_on_load.iter().map(|(device, at)| {
format!("`{device}` tripped on its current at {} s with no short circuit; `pickups.csv` shows the load that it saw", at.secs_f64())
}));
        let feeds = |id: ElementId| figures.count > 0 && state.is_enabled(id) && !state.is_unit(id);
        warnings.extend(unknown_infeeds(circuit, feeds));
        let is_plain = |id: &ElementId| match *id {
            ElementId::Generator(index) => {
                circuit.infeed(*id).is_none()
                    && circuit.generators[index].model != GeneratorModel::CurrentLimited
            }
            _ => false,
        };
        warnings
            .extend(name_some(circuit, state.enabled().filter(|it| feeds(*it) && is_plain(it))).map(
            |names| {
                format!(
                    "no fault current comes from {names}: as in OpenDSS's power flow, a generator \
                 becomes an impedance in a sag. Give a machine its `xdpp`, and an inverter `model=7`"
                )
            },
        ));
        warnings.extend(figures.first_uncleared.map(|(name, since)| {
            let others = match figures.uncleared - 1 {
                0 => String::new(),
                more => format!(", nor {more} later ones"),
            };
            let by_hand = if self.failures.is_some() {
                ". A random failure is then switched off by hand, at the nearest device"
            } else {
                ""
            };
            format!(
                "no device cleared the short circuit `{name}` within {UNCLEARED} of {} s{others}; \
                 the figures of voltage and loading leave out the {} s with a fault fed{by_hand}",
                since.secs_f64(),
                figures.on.secs_f64() as f32
            )
        }));
        if figures.still_on > 0 {
            warnings.push("a short circuit was still fed when the run ended, so `fault_clearing_max_s` is only a lower bound".into());
        }
        let place =
            self.name.as_ref().map_or(String::new(), |name| format!("in feeder `{name}`, "));
        warnings.into_iter().map(|warning| format!("{place}{warning}")).collect()
    }
}
