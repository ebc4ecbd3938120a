//! A synchronous machine: GENROU without saturation, TGOV1 without its lead, and SEXS.

use num_complex::Complex64;

use super::model::{Orders, Rest, Terminal, UnitConstants, UnitModel, UnitRole, within};
use super::parallel_droop;
use crate::solver::magnitude;
use crate::spec::MachineSpec;

const SLIP: usize = 0;
const VALVE: usize = 5;
const FIELD: usize = 8;
/// With no `voltage_droop` given, those of the droop for parallel operation follow.
const STATES: usize = 9;
const FREEZE: usize = STATES + parallel_droop::FREEZE;
/// Without a limiter, a regulator beside a stiff source takes the field away once the voltage rises.
const LIMITER_DROOP: f64 = 0.2;

/// Its axis is the rotor's q axis.
pub struct Machine {
    spec: MachineSpec,
    /// The transient fluxes' shares in the subtransient voltage, on the d and the q axis.
    shares: [f64; 2],
    admittance: Complex64,
    /// The reciprocal of the time constant of each state.
    per_second: [f64; STATES],
    lead_share: f64,
    /// What the governor's reference has beyond the order and its stator loss.
    power_bias: f64,
    /// The reactive power at which that loss is reckoned.
    start_vars: f64,
    /// Its positive-sequence part, from which the droop for parallel operation counts.
    scheduled_vars: f64,
    voltage_reference: f64,
}

/// In the positive sequence.
fn vars(at: &Terminal) -> f64 {
    (at.voltage * at.current.conj()).im
}

/// The d and the q part of a phasor.
fn dq(phasor: Complex64) -> (f64, f64) {
    (-phasor.im, phasor.re)
}

impl Machine {
    pub fn new(spec: &MachineSpec) -> Self {
        let &MachineSpec { inertia, tdp, tdpp, tqp, tqpp, avr_lag, .. } = spec;
        let (valve, engine, field) = (spec.actuator_time, spec.engine_time, spec.exciter_time);
        let times = [inertia * 2, tdp, tdpp, tqp, tqpp, valve, engine, avr_lag, field];
        Machine {
            shares: [spec.xdp, spec.xqp].map(|x| (spec.xdpp - spec.xl) / (x - spec.xl)),
            admittance: Complex64::new(spec.ra, spec.xdpp).inv(),
            per_second: times.map(|time| 1.0 / time.secs_f64()),
            lead_share: spec.avr_lead.secs_f64() / avr_lag.secs_f64(),
            power_bias: 0.0,
            start_vars: 0.0,
            scheduled_vars: 0.0,
            voltage_reference: 1.0,
            spec: spec.clone(),
        }
    }

    fn subtransient_voltage(&self, x: &[f64]) -> Complex64 {
        let [kd, kq] = self.shares;
        Complex64::new(kd * x[1] + (1.0 - kd) * x[2], -(kq * x[3] + (1.0 - kq) * x[4]))
    }

    /// The engine also covers the stator's loss, so that the terminals give what is ordered.
    fn governor_demand(&self, orders: &Orders, slip: f64) -> f64 {
        let loss = self.spec.ra * Complex64::new(orders.power.re, self.start_vars).norm_sqr();
        orders.power.re
            + loss
            + self.power_bias
            + (orders.frequency_offset - slip) / self.spec.droop
    }

    /// `parallel` has the states of the droop for parallel operation, if any.
    fn sensed_voltage(&self, at: &Terminal, parallel: &[f64]) -> f64 {
        let limiter = LIMITER_DROOP * (vars(at) - self.spec.least_vars).min(0.0);
        let droop = match self.spec.voltage_droop {
            Some(droop) => droop * vars(at),
            None => parallel_droop::DROOP * parallel[0],
        };
        magnitude(at.voltage) + droop + limiter
    }

    fn air_gap_power(&self, at: &Terminal) -> f64 {
        (at.voltage * at.current.conj()).re + self.spec.ra * at.current.norm_sqr()
    }

    /// The q axis in a steady state, with the current's d and q parts and the field voltage.
    fn steady(&self, at: &Terminal) -> (Complex64, (f64, f64), f64) {
        let behind = at.voltage + Complex64::new(self.spec.ra, self.spec.xq) * at.current;
        let size = magnitude(behind).max(f64::MIN_POSITIVE);
        let (d, q) = dq(at.current * behind.conj() / size);
        (behind, (d, q), size + (self.spec.xd - self.spec.xq) * d)
    }
}

impl UnitModel for Machine {
    fn constants(&self) -> UnitConstants {
        let role = UnitRole::Forming { droop: self.spec.droop };
        let states =
            STATES + if self.spec.voltage_droop.is_none() { parallel_droop::STATES } else { 0 };
        UnitConstants { role, states, admittance: self.admittance, current_limit: f64::INFINITY }
    }

    fn limits(&self, state: usize) -> [f64; 2] {
        match state {
            VALVE => self.spec.power_limits,
            FIELD => self.spec.field_limits,
            FREEZE => [0.0, f64::INFINITY],
            _ => [f64::NEG_INFINITY, f64::INFINITY],
        }
    }

    fn source(&self, states: &[f64], _: &Orders) -> Complex64 {
        self.subtransient_voltage(states) * self.admittance
    }

    fn rates(&self, states: &[f64], at: &Terminal, orders: &Orders, rates: &mut [f64]) -> f64 {
        let (own, parallel) = states.split_at(STATES);
        let &[slip, eq, flux_d, ed, flux_q, valve, power, lag, field] = own else { return 0.0 };
        let (p, [kd, kq], (d, q)) = (&self.spec, self.shares, dq(at.current));
        let damper_d = eq - flux_d - (p.xdp - p.xl) * d;
        let damper_q = ed - flux_q + (p.xqp - p.xl) * q;
        let torque = (self.subtransient_voltage(states) * at.current.conj()).re;
        let error =
            self.voltage_reference + orders.voltage_offset - self.sensed_voltage(at, parallel);
        let drives = [
            power - torque - p.damping * slip,
            field - eq - (p.xd - p.xdp) * (d + (1.0 - kd) * damper_d / (p.xdp - p.xl)),
            damper_d,
            (p.xq - p.xqp) * (q - (1.0 - kq) * damper_q / (p.xqp - p.xl)) - ed,
            damper_q,
            self.governor_demand(orders, slip) - valve,
            valve - power,
            error - lag,
            p.avr_gain * (lag + self.lead_share * (error - lag)) - field,
        ];
        for ((rate, drive), per_second) in rates.iter_mut().zip(drives).zip(self.per_second) {
            *rate = drive * per_second;
        }
        if !parallel.is_empty() {
            let excess_vars = vars(at) - self.scheduled_vars;
            rates[STATES..].copy_from_slice(&parallel_droop::rates(parallel, at, excess_vars));
        }
        slip
    }

    fn rest(&self, at: &Terminal, orders: &Orders, states: &mut [f64]) -> Rest {
        let (states, parallel) = states.split_at_mut(STATES);
        if !parallel.is_empty() {
            parallel.copy_from_slice(&parallel_droop::rest(at, vars(at) - self.scheduled_vars));
        }
        let (p, slip, (axis, (d, q), field)) = (&self.spec, at.frequency, self.steady(at));
        let power = self.air_gap_power(at) + p.damping * slip;
        let error =
            self.voltage_reference + orders.voltage_offset - self.sensed_voltage(at, parallel);
        let asked_power = within(self.governor_demand(orders, slip), p.power_limits);
        let asked_field = within(p.avr_gain * error, p.field_limits);
        let is_limited = p.field_limits.contains(&asked_field);
        let [eq, flux_d] = [p.xdp, p.xl].map(|x| field - (p.xd - x) * d);
        let [ed, flux_q] = [p.xqp, p.xl].map(|x| (p.xq - x) * q);
        let (lag, held_field) =
            if is_limited { (error, asked_field) } else { (field / p.avr_gain, field) };
        let valve = if p.power_limits.contains(&asked_power) { asked_power } else { power };
        states.copy_from_slice(&[slip, eq, flux_d, ed, flux_q, valve, power, lag, held_field]);
        Rest { axis, mismatch: [power - asked_power, (field - asked_field) / p.avr_gain] }
    }

    fn start(&mut self, at: &Terminal, orders: &Orders) {
        (self.start_vars, self.scheduled_vars) = (at.power.im, vars(at));
        self.power_bias = self.air_gap_power(at) - self.governor_demand(orders, 0.0);
        self.voltage_reference = self.sensed_voltage(at, &[0.0; parallel_droop::STATES])
            + self.steady(at).2 / self.spec.avr_gain;
    }

    fn connect(&self, at: &Terminal, _: &Orders, states: &mut [f64]) -> Complex64 {
        let (slip, field) = (at.frequency, magnitude(at.voltage));
        let lag = field / self.spec.avr_gain;
        let (states, parallel) = states.split_at_mut(STATES);
        states.copy_from_slice(&[slip, field, field, 0.0, 0.0, 0.0, 0.0, lag, field]);
        parallel.copy_from_slice(&parallel_droop::rest(at, 0.0)[..parallel.len()]);
        at.voltage
    }

    fn rotor_speed(&self, states: &[f64]) -> Option<f64> {
        Some(1.0 + states[SLIP])
    }
}
