//! One dynamic unit of a feeder: its model, its place, and what it is asked for.

use std::ops::Range;

use gridloom_core::Time;
use num_complex::Complex64;

use super::model::{Orders, Terminal, UnitModel, UnitRole};
use super::motor::Motor;
use crate::circuit::{Circuit, Connection, DynamicUnit, ElementId};
use crate::equipment::{Equipment, Offset};
use crate::solver::{Legs, ROTATION, Solution, Solver, magnitude};

/// A store that has run empty or full stays so until its energy has moved by this share. Otherwise
/// each swing of its power would free it again.
const STORE_HYSTERESIS: f64 = 0.01;

/// A motor's kVA for each kW of its load, unless it is given a rating.
const MOTOR_KVA_PER_KW: f64 = 4.0 / 3.0;

pub struct Unit {
    pub site: DynamicUnit,
    pub model: Box<dyn UnitModel>,
    pub role: UnitRole,
    /// Where its angle is among the feeder's states. Its model's states follow.
    pub angle: usize,
    pub count: usize,
    /// Those under which the present step was taken.
    pub orders: Orders,
    /// `None` while it is off, or tied to a source.
    pub island: Option<usize>,
    /// Whether it is tied to a source, or shares its island with a machine other than itself.
    pub is_parallel: bool,
    /// Since when it has been off; [`Time::MAX`] if it has never run.
    pub off_since: Option<Time>,
    /// The phase of its voltage when it starts a dead island.
    pub start_phase: Complex64,
    /// If it began by balancing an island: its schedule then, and the power that stands for that.
    pub balancing: Option<[f64; 2]>,
    /// How far it has turned against its island since the last switching, in radians.
    pub turned: f64,
    pub has_slipped: bool,
    /// Whether its store is full, and whether it is empty.
    spent: [bool; 2],
}

/// A device's connection, kV and kVA.
fn nameplate(circuit: &Circuit, id: ElementId) -> (Connection, f64, f64) {
    let inverter = match id {
        ElementId::Generator(index) => {
            let generator = &circuit.generators[index];
            return (generator.connection, generator.kv, generator.kva);
        }
        ElementId::Load(index) => {
            let load = &circuit.loads[index];
            return (load.connection, load.kv, MOTOR_KVA_PER_KW * load.kw);
        }
        ElementId::PvSystem(index) => &circuit.pv_systems[index].inverter,
        ElementId::Storage(index) => &circuit.storage[index].inverter,
        _ => unreachable!("only devices are selected"),
    };
    (inverter.connection, inverter.kv, inverter.kva)
}

impl Unit {
    /// The loads that the feeder's own file has as motors. Their torque is constant, as in OpenDSS.
    pub fn motors_of(circuit: &Circuit) -> impl Iterator<Item = Self> {
        circuit.motors.iter().map(|(&load, data)| {
            let model = Box::new(Motor::of(data.cage, data.inertia_s, 0.0));
            Self::new(circuit, ElementId::Load(load), Some(data.kva), model)
        })
    }

    /// With no `rating_kva` it has its device's.
    pub fn new(
        circuit: &Circuit,
        id: ElementId,
        rating_kva: Option<f64>,
        model: Box<dyn UnitModel>,
    ) -> Self {
        let (constants, (connection, kv, kva)) = (model.constants(), nameplate(circuit, id));
        let is_forming = matches!(constants.role, UnitRole::Forming { .. });
        let site = DynamicUnit {
            id,
            connection,
            volts: connection.phase_volts(kv, 3),
            va: rating_kva.unwrap_or(kva) * 1e3,
            admittance: constants.admittance,
            has_zero_sequence: is_forming,
            current_limit: if is_forming { constants.current_limit } else { f64::INFINITY },
            rotation: ROTATION.conj(),
            is_forming,
            is_tripped: false,
        };
        Unit {
            site,
            model,
            role: constants.role,
            angle: 0,
            count: constants.states,
            orders: Orders::default(),
            island: None,
            is_parallel: false,
            off_since: Some(Time::MAX),
            start_phase: Complex64::ONE,
            balancing: None,
            turned: 0.0,
            has_slipped: false,
            spent: [false; 2],
        }
    }

    #[inline]
    pub fn is_on(&self) -> bool {
        self.off_since.is_none()
    }

    #[inline]
    pub fn states(&self) -> Range<usize> {
        self.angle + 1..self.angle + 1 + self.count
    }

    pub fn has_rotor(&self) -> bool {
        self.model.rotor_speed(&vec![0.0; self.count]).is_some()
    }

    /// The bus and the node of its first phase.
    pub fn place(&self, circuit: &Circuit) -> (usize, u16) {
        let terminal = &circuit.element(self.site.id).terminals[0];
        (terminal.bus, terminal.nodes[0])
    }

    /// Moves its states on by the time for which it has been off.
    pub fn coast(&self, states: &mut [f64], now: Time) {
        let Some(since) = self.off_since else { return };
        let seconds = if since == Time::MAX { f64::INFINITY } else { (now - since).secs_f64() };
        self.model.coast(states, &self.orders, seconds);
    }

    /// What it measures, against an `axis` of length 1.
    #[inline]
    pub fn terminal(&self, [v, i]: Legs, axis: Complex64, frequency: f64, omega: f64) -> Terminal {
        Terminal {
            voltage: self.site.positive(v) * axis.conj(),
            current: self.site.positive(i) * axis.conj(),
            power: (v[0] * i[0].conj() + v[1] * i[1].conj() + v[2] * i[2].conj()) * (1.0 / 3.0),
            mean_voltage: (magnitude(v[0]) + magnitude(v[1]) + magnitude(v[2])) * (1.0 / 3.0),
            frequency,
            omega,
            is_parallel: self.is_parallel,
        }
    }

    /// The voltages across its legs, whether or not it is connected.
    pub fn bus_voltages(&self, circuit: &Circuit, solver: &Solver) -> [Complex64; 3] {
        let element = circuit.element(self.site.id);
        let at = &element.terminals[0];
        std::array::from_fn(|leg| {
            let ends = self.site.connection.ends(element, leg);
            let [from, to] = ends.map(|conductor| solver.voltage(at.bus, at.nodes[conductor]));
            (from - to) / self.site.volts
        })
    }

    /// Notes whether its store is full or empty.
    pub fn check_store(&mut self, equipment: &Equipment) {
        let ElementId::Storage(index) = self.site.id else { return };
        let store = &equipment.circuit().storage[index];
        let kwh = equipment.store(index).stored_kwh(equipment.clock.now);
        for (spent, room) in
            self.spent.iter_mut().zip([store.rated_kwh - kwh, kwh - store.reserve_kwh])
        {
            *spent = room <= if *spent { STORE_HYSTERESIS * store.rated_kwh } else { 0.0 };
        }
    }

    /// What the equipment now asks of it. `index` is its own among the units.
    pub fn present_orders(&self, index: usize, equipment: &Equipment) -> Orders {
        let (id, circuit, per_kw) = (self.site.id, equipment.circuit(), 1e3 / self.site.va);
        let mut power = -equipment.demand(id).va / self.site.va;
        // A unit that follows gives no more than its ride-through allows, whatever the frequency.
        let share = if self.site.is_forming { 1.0 } else { equipment.availability(id) };
        let available = match id {
            ElementId::Storage(store) => {
                // The network supplies the standing loss of a store that is full or empty.
                let idle = 0.0 - equipment.store(store).idling_kw() * per_kw;
                let store = &circuit.storage[store];
                let most = store.rated_kw * store.output_limit * per_kw * share;
                let [full, empty] = self.spent;
                [
                    if full { idle.max(-most) } else { -most },
                    if empty { idle.max(-most) } else { most },
                ]
            }
            _ if self.role == UnitRole::Following => {
                [0.0, power.re + equipment.withheld_kw(id) * per_kw * share]
            }
            _ => [f64::NEG_INFINITY, f64::INFINITY],
        };
        if let Some([_, given]) = self.balancing.filter(|it| it[0] == power.re)
            && equipment.set_points(id).kw.is_none()
        {
            power.re = given;
        }
        Orders {
            power,
            available,
            frequency_offset: equipment.offset(index, Offset::Frequency)
                / circuit.options.frequency_hz,
            voltage_offset: equipment.offset(index, Offset::Voltage),
        }
    }
}
