//! The true value of each kind of reading.

use gridloom_core::Time;
use gridloom_core::grid::SolveError;
use num_complex::Complex64;
use smallvec::{SmallVec, smallvec};

use super::Feeder;
use crate::circuit::{Element, ElementId, Terminal, TerminalId};
use crate::losses::losses;
use crate::rating::Rating;
use crate::reading::{Across, BusQuantity, Metered, Reading, Total, VehicleQuantity};
use crate::solver::{ROTATION, Solution, load_supply, magnitude};
use crate::state::CircuitState;

impl Feeder {
    /// The value at `at`, which must not be before the last change.
    #[inline]
    pub fn read(&mut self, at: Time, reading: &Reading) -> Result<f64, SolveError> {
        self.look_at(at);
        let value = match *reading {
            Reading::Dynamic(reading) => self.read_dynamic(at, reading)?,
            Reading::Constant(value) => value,
            Reading::Setting(setting) => self.equipment.setting(setting)?,
            Reading::Nominal(id, kw) => kw * f64::from(self.equipment.state().is_enabled(id)),
            Reading::Served(load) => {
                let (state, solution) = self.present()?;
                load_supply(state, load, solution).served
            }
            Reading::Total(total) => self.total(total)?.unwrap_or(0.0),
            Reading::Bus {
                bus,
                across: Across::Node(node),
                quantity: BusQuantity::Voltage(unit),
            } => magnitude(self.voltages_at(bus)?.voltage(bus, node)) / unit,
            Reading::Bus { bus, across: Across::Phases, quantity: BusQuantity::Voltage(unit) } => {
                let spans = self.phases.spans(self.equipment.state(), bus);
                spans.mean_volts(self.voltages_at(bus)?, bus) / unit
            }
            // Meters ask this of every bus, and the answer is mostly yes.
            Reading::Bus { bus, across: Across::Phases, quantity: BusQuantity::Energised }
                if self.has_usual_phase_energised(bus)? =>
            {
                1.0
            }
            Reading::Bus { bus, across, quantity } => self.read_bus(bus, across, quantity)?,
            Reading::Meter { element, conductor, quantity } => {
                self.read_meter(element, conductor, quantity)?
            }
            Reading::Loading(element) => match Rating::stated(self.circuit(), element) {
                Some(rating) => rating.loading(self.solution()?),
                None => 0.0,
            },
            Reading::LossKw(element) => {
                let terminals = 0..self.circuit().element(element).terminals.len();
                let solution = self.solution()?;
                terminals.map(|terminal| solution.power(TerminalId { element, terminal }).re).sum()
            }
            Reading::Stored { storage, unit_kwh } => {
                self.equipment.store(storage).stored_kwh(at) / unit_kwh
            }
            Reading::Vehicle(index, quantity) => {
                let vehicle = self.chargers.get(index);
                vehicle.stay().map_or(0.0, |session| match quantity {
                    VehicleQuantity::Plugged => 1.0,
                    VehicleQuantity::Charged => (vehicle.needed_kwh(at) == 0.0).into(),
                    VehicleQuantity::NeededKwh => vehicle.needed_kwh(at),
                    VehicleQuantity::DepartureS => session.departure.secs_f64(),
                })
            }
            // Chargers watch this after every solve, and most are idle.
            Reading::VehicleKw(index)
                if self.chargers.get(index).wanted_kw() == 0.0 && !self.looks_back =>
            {
                0.0
            }
            Reading::VehicleKw(index) => {
                let at = self.chargers.get(index).load.first_terminal();
                self.solution()?.power(at).re
            }
            Reading::WindAvailableKw(turbine) => self.turbines[turbine].available_kw,
            Reading::WindCurtailment(turbine) => self.turbines[turbine].curtailment,
            Reading::Fault(element) => self.protection.is_faulted(element).into(),
            Reading::BusFault(bus) => self.has_bus_fault(Some(bus)).into(),
            Reading::FaultIndicator(element) => self.protection.indicates(element).into(),
            Reading::Trips(element) => self.protection.trips(element) as f64,
            Reading::Relay(index, quantity) => self.read_relay(index, quantity)?,
            Reading::Current(at, conductor) => magnitude(self.solution()?.current(at, conductor)),
            Reading::CurrentAngle(at, conductor) => {
                let terminal = &self.circuit().element(at.element).terminals[at.terminal];
                let node = terminal.nodes.get(conductor).copied().unwrap_or(0);
                let frame = self.frame_degrees(terminal.bus, Across::Node(node))?;
                angle_deg(self.solution()?.current(at, conductor), frame)
            }
            Reading::ShortCircuit(number) => {
                self.protection.on_current.short_circuits.get(number).stands().into()
            }
            Reading::FaultAmps(number, None) => self.fault_current(number)?.largest_a(),
            Reading::FaultAmps(number, Some(k)) => {
                self.fault_current(number)?.amps.get(k).map_or(0.0, |&it| magnitude(it))
            }
            Reading::FaultAngle(number, k) => {
                let path = &self.protection.on_current.short_circuits.get(number).path;
                let node = path.nodes(self.circuit()).get(k).copied().unwrap_or(0);
                let frame = self.frame_degrees(path.bus(self.circuit()), Across::Node(node))?;
                self.fault_current(number)?.amps.get(k).map_or(0.0, |&it| angle_deg(it, frame))
            }
            Reading::Storm(index) => {
                self.failures.as_ref().is_some_and(|it| it.storms[index].is_on).into()
            }
        };
        // Turns -0 into 0.
        Ok(value + 0.0)
    }

    /// The solution that every reading takes, unless a change or dynamic units have moved on from it.
    #[inline]
    pub fn settled(&self) -> Option<&dyn Solution> {
        (!self.changed && !self.is_dynamic).then(|| self.engine.solution())
    }

    /// Has a reading taken from the last solve, if that can give it.
    ///
    /// The first snapshot lacks the run's powers, dynamic units move on from a solve, and supply is
    /// judged by the switches together with their solution.
    pub fn look_back(&mut self, reading: &Reading) {
        let needs_switches = matches!(
            reading,
            Reading::Served(_)
                | Reading::Meter { quantity: Metered::Energised, .. }
                | Reading::Total(Total::NotServedKw | Total::Worst(_))
                | Reading::FaultAmps(..)
                | Reading::FaultAngle(..)
        );
        let is_outdated = self.is_dynamic || (needs_switches && self.equipment.changes.topology);
        self.looks_back = self.changed && self.solutions > 0 && !is_outdated;
    }

    pub fn stop_looking_back(&mut self) {
        self.looks_back = false;
    }

    /// How much a reading rises in an hour if nothing is changed.
    pub fn drift(&self, reading: &Reading) -> f64 {
        match *reading {
            Reading::Stored { storage, unit_kwh } => {
                self.equipment.store(storage).storing_kw() / unit_kwh
            }
            Reading::Vehicle(i, VehicleQuantity::NeededKwh) => -self.chargers.get(i).storing_kw(),
            _ => 0.0,
        }
    }

    #[inline]
    fn solution(&mut self) -> Result<&dyn Solution, SolveError> {
        Ok(self.present()?.1)
    }

    /// A solution of which only this bus's voltages and supply may be read.
    #[inline]
    fn voltages_at(&mut self, bus: usize) -> Result<&dyn Solution, SolveError> {
        if self.changed && !self.looks_back {
            self.engine.preview_bus(&mut self.equipment, bus)
        } else {
            self.solution()
        }
    }

    /// The switches, and the solution with every change made so far.
    #[inline]
    pub fn present(&mut self) -> Result<(&CircuitState, &dyn Solution), SolveError> {
        let solution = if (self.changed && !self.looks_back) || self.is_dynamic {
            self.engine.preview(&mut self.equipment)?
        } else {
            self.engine.solution()
        };
        Ok((self.equipment.state(), solution))
    }

    /// What a sensor shows at `now`.
    pub fn read_sensor(&mut self, index: usize, now: Time) -> Result<f64, SolveError> {
        let sensor = self.sensors.get(index);
        let ((at, kept), reading) = (sensor.last_sample(now), sensor.reading);
        let truth = kept.map_or_else(|| self.read(at, &reading), Ok)?;
        Ok(self.sensors.get(index).with_noise(at, truth))
    }

    /// A vehicle that is cut off counts only until it would have been charged.
    #[inline]
    pub fn not_served_kw(&mut self) -> Result<f64, SolveError> {
        if self.solution()?.unserved().kw == 0.0 {
            return Ok(0.0);
        }
        let overdue: Vec<_> = self.chargers.overdue().collect();
        let (state, solution) = self.present()?;
        let late =
            overdue.iter().map(|&(charger, kw)| kw * load_supply(state, charger, solution).cut_off);
        Ok(late.fold(solution.unserved().kw, |left, kw| (left - kw).max(0.0)))
    }

    /// `None` for the worst of a measure that applies to nothing energised.
    #[inline]
    pub fn total(&mut self, total: Total) -> Result<Option<f64>, SolveError> {
        Ok(Some(match total {
            Total::LossKw => self.present().map(|(state, solution)| losses(state, solution).re)?,
            Total::LossKvar => self.solution()?.losses().im,
            Total::SourceKw => self.solution()?.source_power().re,
            Total::SourceKvar => self.solution()?.source_power().im,
            Total::NotServedKw => self.not_served_kw()?,
            Total::CurtailedKw => self.engine.curtailed_kw(&self.equipment),
            Total::Clearing => self.is_clearing().into(),
            Total::BusFault => self.has_bus_fault(None).into(),
            Total::Worst(measure) => {
                let findings = match self.findings {
                    _ if self.looks_back => {
                        let (state, solution) = (self.equipment.state(), self.engine.solution());
                        self.limits.present(state, solution, &self.phases)
                    }
                    Some(findings) => findings,
                    None => {
                        let solution = self.engine.preview(&mut self.equipment)?;
                        *self.findings.insert(self.limits.present(
                            self.equipment.state(),
                            solution,
                            &self.phases,
                        ))
                    }
                };
                return Ok(Some(findings[measure as usize]).filter(|value| !value.is_nan()));
            }
        }))
    }

    /// Needs no look at the circuit, which in a city is seldom in the cache.
    fn has_usual_phase_energised(&mut self, bus: usize) -> Result<bool, SolveError> {
        let solution = self.voltages_at(bus)?;
        let live = (1..=3).find(|&node| solution.energised(bus, node));
        Ok(live.is_some_and(|node| self.phases.contains(bus, node)))
    }

    fn read_bus(
        &mut self,
        bus: usize,
        across: Across,
        quantity: BusQuantity,
    ) -> Result<f64, SolveError> {
        let (nodes, other): (SmallVec<_>, _) = match across {
            Across::Phases => (self.phases.of_bus(self.equipment.state(), bus), None),
            Across::Node(node) => (smallvec![node], None),
            Across::Nodes(from, to) => (smallvec![from], Some(to)),
        };
        let is_angle = matches!(quantity, BusQuantity::AngleDeg);
        let frame = if is_angle { self.frame_degrees(bus, across)? } else { 0.0 };
        let solution = self.voltages_at(bus)?;
        let reference = other.map_or(Complex64::ZERO, |node| solution.voltage(bus, node));
        let mut voltages = nodes.iter().map(|&node| solution.voltage(bus, node) - reference);
        let energised = |node: &u16| solution.energised(bus, *node);
        Ok(match quantity {
            BusQuantity::Voltage(unit) => {
                voltages.map(magnitude).sum::<f64>() / nodes.len().max(1) as f64 / unit
            }
            BusQuantity::AngleDeg => voltages.next().map_or(0.0, |v| angle_deg(v, frame)),
            BusQuantity::Energised => {
                (nodes.iter().any(energised) && other.iter().all(energised)).into()
            }
            BusQuantity::Unbalance => {
                let [a, b, c] = [1, 2, 3].map(|node| solution.voltage(bus, node));
                let sequence = |turn: Complex64| magnitude(a + b * turn + c * turn.conj());
                let [one, other] = [ROTATION, ROTATION.conj()].map(sequence);
                one.min(other) / one.max(other).max(f64::MIN_POSITIVE)
            }
        })
    }

    fn read_meter(
        &mut self,
        id: ElementId,
        conductor: Option<usize>,
        quantity: Metered,
    ) -> Result<f64, SolveError> {
        let conductors = |element: &Element| conductor.map_or(0..element.phases, |k| k..k + 1);
        let value = match quantity {
            Metered::Kw => self.power(id, conductor)?.re,
            Metered::Kvar => self.power(id, conductor)?.im,
            Metered::Kva => magnitude(self.power(id, conductor)?),
            Metered::Amps => {
                let (at, conductors) =
                    (id.first_terminal(), conductors(self.circuit().element(id)));
                let solution = self.solution()?;
                conductors.map(|k| magnitude(solution.current(at, k))).fold(0.0, f64::max)
            }
            Metered::Energised => {
                let (state, solution) = self.present()?;
                let element = state.circuit().element(id);
                let is_live = |(index, terminal): (usize, &Terminal)| {
                    let mut closed = conductors(element).filter(|&k| !state.is_open(id, index, k));
                    closed.any(|k| solution.energised(terminal.bus, terminal.nodes[k]))
                };
                (state.is_enabled(id) && element.terminals.iter().enumerate().any(is_live)).into()
            }
        };
        Ok(value)
    }

    /// What a source, generator, PV system, store or capacitor gives, and what all else takes.
    fn power(&mut self, id: ElementId, conductor: Option<usize>) -> Result<Complex64, SolveError> {
        use ElementId::*;
        let terminal = || &self.circuit().element(id).terminals[0];
        let one = conductor.map(|k| (k, terminal().bus, terminal().nodes[k]));
        let (at, solution) = (id.first_terminal(), self.solution()?);
        let taken = match one {
            None => solution.power(at),
            Some((k, bus, node)) => {
                solution.voltage(bus, node) * solution.current(at, k).conj() * 1e-3
            }
        };
        Ok(match id {
            Line(_) | Transformer(_) | Reactor(_) | Fault(_) | Load(_) => taken,
            _ => -taken,
        })
    }
}

/// For a phasor in a frame that is so many degrees ahead of the nominal one.
fn angle_deg(phasor: Complex64, frame: f64) -> f64 {
    let frame = if phasor == Complex64::ZERO { 0.0 } else { frame };
    libm::remainder(libm::atan2(phasor.im, phasor.re).to_degrees() + frame, 360.0)
}
