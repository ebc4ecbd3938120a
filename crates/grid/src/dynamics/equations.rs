//! A feeder's differential equations, with the network solved between the states and their rates.
//!
//! The states are those of each unit, the angle of each island's frame, the energies, and those of each
//! frequency meter. All other angles are against the frame of their island, which is the axis of its
//! largest unit. So they stand still in a steady state at any frequency.

use std::f64::consts::TAU;
use std::ops::Range;

use gridloom_core::grid::SolveError;
use num_complex::Complex64;

use super::meter::Meter;
use super::model::{Orders, Terminal, angle_of, at_angle, within, wrapped};
use super::unit::Unit;
use crate::circuit::ElementId;
use crate::equipment::Equipment;
use crate::solver::{Solution, Solver, magnitude};
use crate::state::CircuitState;

/// A forming unit that is switched onto less voltage than this starts the bus itself.
const LIVE_BUS_PU: f64 = 0.5;

pub struct Equations {
    pub units: Vec<Unit>,
    pub meters: Vec<Meter>,
    /// The unit whose axis is each island's frame.
    pub references: Vec<usize>,
    /// The nominal angular frequency.
    pub omega: f64,
    nominal_hz: f64,
    /// Where the frames' angles are among the states.
    pub frames: Range<usize>,
    /// Where the integrals of the loss, of the sources' power and of each store's are, in kW s.
    pub energies: Range<usize>,
    /// The units that are stores, each with its index among the circuit's.
    pub stores: Vec<(usize, usize)>,
    /// Each state that has a limit, with its limits.
    pub limits: Vec<(usize, [f64; 2])>,
}

impl Equations {
    pub fn new(mut units: Vec<Unit>, nominal_hz: f64) -> Self {
        let (mut next, mut limits, mut stores) = (0, Vec::new(), Vec::new());
        for (index, unit) in units.iter_mut().enumerate() {
            unit.angle = next;
            next = unit.states().end;
            let own = unit.states().zip(0..).map(|(state, k)| (state, unit.model.limits(k)));
            limits.extend(own.filter(|(_, limits)| limits.iter().any(|it| it.is_finite())));
            if let ElementId::Storage(store) = unit.site.id {
                stores.push((index, store));
            }
        }
        let frames = next..next + units.iter().filter(|unit| unit.site.is_forming).count();
        let energies = frames.end..frames.end + 2 + stores.len();
        let (meters, references, omega) = (Vec::new(), Vec::new(), TAU * nominal_hz);
        Equations { units, meters, references, omega, nominal_hz, frames, energies, stores, limits }
    }

    /// The frequency that is so far from nominal, in per unit.
    #[inline]
    pub fn hertz(&self, deviation: f64) -> f64 {
        self.nominal_hz + self.nominal_hz * deviation
    }

    /// How many states there are.
    pub fn size(&self) -> usize {
        self.energies.end + 2 * self.meters.len()
    }

    /// The index of a bus's meter, which is added if there is none.
    pub fn meter(&mut self, state: &CircuitState, solver: &Solver, bus: usize) -> usize {
        self.meters.iter().position(|meter| meter.bus == bus).unwrap_or_else(|| {
            self.meters.push(Meter::new(state, solver, bus, self.size()));
            self.meters.len() - 1
        })
    }

    /// The units that are on, with their indices.
    #[inline]
    pub fn running(&self) -> impl Iterator<Item = (usize, &Unit)> + Clone {
        self.units.iter().enumerate().filter(|(_, unit)| unit.is_on())
    }

    /// The angle of an island's frame among the states, or its rate among theirs.
    #[inline]
    pub fn frame(&self, values: &[f64], island: Option<usize>) -> f64 {
        island.map_or(0.0, |island| values[self.frames.start + island])
    }

    /// The states whose errors decide the steps, unit by unit and meter by meter.
    pub fn steering(&self) -> impl Iterator<Item = Range<usize>> {
        let meters = self.meters.iter().filter(|meter| meter.steers && meter.is_live);
        let units = self.running().map(|(_, unit)| unit.angle..unit.states().end);
        units.chain(meters.map(|meter| meter.angle..meter.angle + 2))
    }

    /// Puts each state within its limits, and each angle between -π and π.
    pub fn tidy(&self, states: &mut [f64]) {
        self.limits.iter().for_each(|&(k, limits)| states[k] = within(states[k], limits));
        let angles = self.units.iter().map(|unit| unit.angle).chain(self.frames.clone());
        for k in angles.chain(self.meters.iter().map(|meter| meter.angle)) {
            if let Some(angle) = states.get_mut(k) {
                *angle = wrapped(*angle);
            }
        }
    }

    /// Gives the solver the units' sources, and leaves their axes in `axes`.
    pub fn set_sources(&self, states: &[f64], solver: &mut Solver, axes: &mut Vec<Complex64>) {
        axes.resize(self.units.len(), Complex64::ONE);
        for (index, unit) in self.running() {
            axes[index] = at_angle(states[unit.angle]);
            let source = unit.model.source(&states[unit.states()], &unit.orders);
            solver.set_source(index, source * axes[index]);
        }
    }

    /// Solves the network for these states.
    pub fn solve(
        &self,
        states: &[f64],
        (solver, state): (&mut Solver, &CircuitState),
        axes: &mut Vec<Complex64>,
    ) -> Result<(), SolveError> {
        self.set_sources(states, solver, axes);
        solver.follow_units(state)
    }

    /// The rates of all states, once the network has been solved for them, with no regard to limits.
    pub fn rates(&self, states: &[f64], solver: &Solver, axes: &[Complex64], rates: &mut [f64]) {
        rates.fill(0.0);
        let run = |index: usize, frequency: f64, rates: &mut [f64]| {
            let unit = &self.units[index];
            let at = unit.terminal(solver.legs(index), axes[index], frequency, self.omega);
            unit.model.rates(&states[unit.states()], &at, &unit.orders, &mut rates[unit.states()])
        };
        for (&reference, frame) in self.references.iter().zip(self.frames.clone()) {
            rates[frame] = run(reference, 0.0, rates) * self.omega;
        }
        for (index, unit) in self.running() {
            if unit.island.is_none_or(|island| self.references[island] != index) {
                let frequency = self.frame(rates, unit.island) / self.omega;
                rates[unit.angle] = (run(index, frequency, rates) - frequency) * self.omega;
            }
        }
        for meter in self.meters.iter().filter(|meter| meter.is_live) {
            let frequency = self.frame(rates, meter.island) / self.omega;
            let own = meter.rates(solver, states, frequency, self.omega);
            rates[meter.angle..][..2].copy_from_slice(&own);
        }
        self.powers(solver, &mut rates[self.energies.clone()]);
    }

    /// The rates of the energies.
    pub fn powers(&self, solver: &Solver, kw: &mut [f64]) {
        (kw[0], kw[1]) = (solver.losses().re, solver.source_power().re);
        for (kw, &(index, _)) in kw[2..].iter_mut().zip(&self.stores) {
            *kw = self.given_kw(solver, index);
        }
    }

    pub fn given_kw(&self, solver: &Solver, index: usize) -> f64 {
        self.power(solver, index).re * self.units[index].site.va * 1e-3
    }

    /// What a unit gives, in per unit.
    pub fn power(&self, solver: &Solver, index: usize) -> Complex64 {
        self.units[index].terminal(solver.legs(index), Complex64::ONE, 0.0, 0.0).power
    }

    /// The frequency of a unit that is on, under these orders, as a deviation in per unit.
    pub fn frequency(&self, index: usize, states: &[f64], solver: &Solver, orders: &Orders) -> f64 {
        let unit = &self.units[index];
        let turn = if solver.is_framed { 0.0 } else { self.frame(states, unit.island) };
        let axis = at_angle(states[unit.angle] + turn);
        let at = unit.terminal(solver.legs(index), axis, 0.0, self.omega);
        let mut rates = smallvec::SmallVec::<[f64; 16]>::from_elem(0.0, unit.count);
        unit.model.rates(&states[unit.states()], &at, orders, &mut rates)
    }

    /// Leaves the units' sources with the equipment, in case the network is built anew. A forming unit
    /// that is off is kept in step with its bus, so that it draws nothing when it is switched in.
    pub fn hand_over(
        &self,
        states: &mut [f64],
        rates: &[f64],
        solver: &Solver,
        equipment: &mut Equipment,
    ) {
        let turn = |states: &[f64], island| match island {
            Some(_) => at_angle(self.frame(states, island)),
            None => Complex64::ONE,
        };
        for (index, unit) in self.units.iter().enumerate() {
            equipment.units[index].source = if unit.is_on() {
                solver.source(index) * turn(states, unit.island)
            } else if unit.site.is_forming {
                let (bus, node) = unit.place(equipment.circuit());
                let island = solver.island_of(bus, node);
                let legs = [unit.bus_voltages(equipment.circuit(), solver), [Complex64::ZERO; 3]];
                let frequency = self.frame(rates, island) / self.omega;
                let mut at =
                    unit.terminal(legs, turn(states, island).conj(), frequency, self.omega);
                if magnitude(at.voltage) < LIVE_BUS_PU {
                    at = Terminal {
                        voltage: unit.start_phase,
                        mean_voltage: 1.0,
                        frequency: 0.0,
                        ..at
                    };
                }
                states[unit.angle] =
                    angle_of(unit.model.connect(&at, &unit.orders, &mut states[unit.states()]));
                unit.model.source(&states[unit.states()], &unit.orders)
                    * at_angle(states[unit.angle])
            } else {
                Complex64::ZERO
            };
        }
    }

    /// Takes over a network that has been built anew: finds what is on, and in which island. Gives the
    /// units other than forming ones that have just got a supply.
    pub fn reframe(
        &mut self,
        states: &mut [f64],
        solver: &mut Solver,
        equipment: &Equipment,
    ) -> Vec<usize> {
        let (now, first_frame, mut fresh) = (equipment.clock.now, self.frames.start, Vec::new());
        let mut unturn = |angle: usize, island: Option<usize>| {
            states[angle] += island.map_or(0.0, |island| states[first_frame + island]);
        };
        self.units.iter().for_each(|unit| unturn(unit.angle, unit.island));
        self.meters.iter().for_each(|meter| unturn(meter.angle, meter.island));
        states[self.frames.clone()].fill(0.0);
        for (index, unit) in self.units.iter_mut().enumerate() {
            let ((bus, node), is_on) = (unit.place(equipment.circuit()), solver.has_unit(index));
            if is_on && !unit.is_on() && !unit.site.is_forming {
                unit.coast(&mut states[unit.states()], now);
                fresh.push(index);
            }
            unit.off_since = (!is_on).then(|| unit.off_since.unwrap_or(now));
            unit.turned = 0.0;
            unit.island = solver.island_of(bus, node).filter(|_| is_on);
        }
        let is_machine = |unit: &Unit| unit.site.is_forming && unit.has_rotor();
        let machines = self.running().filter(|(_, unit)| is_machine(unit));
        let machines = Vec::from_iter(machines.map(|(index, unit)| (index, unit.island)));
        for (index, unit) in self.units.iter_mut().enumerate() {
            unit.is_parallel = unit.island.is_none()
                || machines.iter().any(|&(other, island)| other != index && island == unit.island);
        }
        let index_of = |id| self.units.iter().position(|unit| unit.site.id == id);
        self.references = solver.island_references().filter_map(index_of).collect();
        for meter in &mut self.meters {
            let node = meter.live_node(solver);
            meter.island = node.and_then(|node| solver.island_of(meter.bus, node));
            meter.is_live &= node.is_some();
        }
        solver.is_framed = true;
        fresh
    }

    /// An island's frequency, as a deviation in per unit.
    pub fn island_frequency(&self, island: Option<usize>, states: &[f64], solver: &Solver) -> f64 {
        let reference = island.map(|island| self.references[island]);
        reference.map_or(0.0, |it| self.frequency(it, states, solver, &self.units[it].orders))
    }

    /// Switches in a unit that follows, or a motor.
    pub fn connect(&self, index: usize, states: &mut [f64], solver: &Solver) {
        let unit = &self.units[index];
        let legs = [solver.legs(index)[0], [Complex64::ZERO; 3]];
        let frequency = self.island_frequency(unit.island, states, solver);
        let at = unit.terminal(legs, Complex64::ONE, frequency, self.omega);
        states[unit.angle] =
            angle_of(unit.model.connect(&at, &unit.orders, &mut states[unit.states()]));
    }

    /// Starts the meters that are new, or whose bus has just got a supply.
    pub fn start_meters(&mut self, states: &mut [f64], solver: &Solver) {
        for index in 0..self.meters.len() {
            let meter = &self.meters[index];
            let Some(node) = (!meter.is_live).then(|| meter.live_node(solver)).flatten() else {
                continue;
            };
            let island = solver.island_of(meter.bus, node);
            meter.set_at_rest(
                solver,
                states,
                self.island_frequency(island, states, solver),
                self.omega,
            );
            (self.meters[index].is_live, self.meters[index].island) = (true, island);
        }
    }
}
