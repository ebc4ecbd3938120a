//! The voltage regulator: the controller of a tap changer, with its band, line-drop compensation
//! and time delay.

use num_complex::Complex64;

use super::queue::Action;
use super::{ControlRound, ControlTiming, pick};
use crate::circuit::{Connection, ElementId, Regulator, ReverseFlow, TerminalId, Transformer};
use crate::equipment::Setting;
use crate::solver::{Solution, Solver, magnitude};

/// Static control moves seven tenths of the steps that seem needed, so that it does not overshoot.
/// OpenDSS works that out in extended precision, where ten steps give seven unless `wanted` was
/// itself rounded down.
fn static_steps(wanted: f64, step: f64) -> f64 {
    let needed = (wanted / step).round();
    let is_short = libm::fma(needed, step, -wanted) > 0.0;
    ((7.0 * needed - if is_short { 0.5 } else { 0.0 }) / 10.0).floor()
}

fn steps_at_once(regulator: &Regulator, wanted: f64, step: f64) -> f64 {
    static_steps(wanted.abs(), step).max(1.0).min(regulator.max_tap_change.into())
}

#[derive(Default)]
pub struct RegulatorState {
    /// The change of ratio that it wants.
    wanted: f64,
    /// The ticket of its first delay, from when that starts until the last tap of the sequence.
    delay_ticket: Option<u64>,
    pub reversed: bool,
    turning: Option<u64>,
    /// Whether an island feeds it from the winding that it measures, and the network that this holds for.
    backfed: Option<(bool, u64)>,
}

/// What a regulator makes of its measurements.
struct TapRequest {
    /// The change of ratio wanted; `None` while the voltage is in band.
    change: Option<f64>,
    delay_s: f64,
}

fn measured(regulator: &Regulator) -> TerminalId {
    TerminalId {
        element: ElementId::Transformer(regulator.transformer),
        terminal: regulator.winding,
    }
}

impl RegulatorState {
    pub fn new(regulator: &Regulator) -> Self {
        Self { reversed: regulator.reversed, ..Self::default() }
    }

    pub fn sample(&mut self, index: usize, round: &mut ControlRound<'_>) {
        let circuit = round.equipment.circuit();
        let regulator = &circuit.regulators[index];
        let transformer = round.equipment.state().transformer(regulator.transformer);
        let tap =
            Setting::Tap { transformer: regulator.transformer, winding: regulator.tap_winding };
        let winding = transformer.windings[regulator.tap_winding];
        let is_dead =
            !round.rules.is_script && !round.solver.is_supplied(measured(regulator).element);
        let is_locked = regulator.max_tap_change == 0 || winding.taps.step() <= 0.0;
        if !regulator.enabled
            || !round.equipment.state().is_enabled(measured(regulator).element)
            || is_locked
            || is_dead
            || round.equipment.is_overridden(tap)
        {
            if let Some(ticket) = self.turning.take() {
                round.queue.withdraw(ticket);
            }
            return self.cancel_delay(round);
        }

        let may_turn = regulator.reverse_flow != ReverseFlow::Ignore && regulator.remote.is_none();
        let wants_to_turn = may_turn && {
            let forward_kw = -round.power(measured(regulator)).re;
            (if self.reversed { forward_kw } else { -forward_kw }) > regulator.reverse_threshold_kw
        };
        let turn_delay_s = regulator.reverse_delay_s;
        let request = if self.reversed && regulator.reverse_flow == ReverseFlow::Neutral {
            let steps = ((1.0 - winding.tap) / winding.taps.step()).round_ties_even();
            TapRequest { change: Some(steps * winding.taps.step()), delay_s: regulator.tap_delay_s }
        } else if !self.looks_back(regulator) && self.is_backfed(regulator, round) {
            // It cannot move what it measures, and would run to its last tap. So it is locked forward.
            TapRequest { change: None, delay_s: 0.0 }
        } else {
            self.judge(regulator, transformer, round.solver)
        };

        match (wants_to_turn, self.turning) {
            (true, None) => {
                self.turning = Some(round.queue_after(turn_delay_s, Action::Reverse(index)))
            }
            (false, Some(ticket)) => {
                round.queue.withdraw(ticket);
                self.turning = None;
            }
            _ => {}
        }
        let Some(change) = request.change else { return self.cancel_delay(round) };
        self.wanted = change;
        let room = if change > 0.0 {
            winding.taps.max - winding.tap
        } else {
            winding.tap - winding.taps.min
        };
        // The regulator's time delay starts when the voltage leaves its band.
        if change != 0.0 && room > 1e-12 && self.delay_ticket.is_none() {
            self.delay_ticket = Some(round.queue_after(request.delay_s, Action::Tap(index)));
        }
    }

    fn looks_back(&self, regulator: &Regulator) -> bool {
        self.reversed && regulator.reverse_flow == ReverseFlow::Reverse
    }

    fn is_backfed(&mut self, regulator: &Regulator, round: &ControlRound<'_>) -> bool {
        let layout = Solution::layout(round.solver);
        self.backfed.take_if(|(_, known)| *known != layout);
        let find =
            || (round.solver.is_backfed(round.equipment.state(), measured(regulator)), layout);
        self.backfed.get_or_insert_with(find).0
    }

    /// The steps that it would take on what the round measures.
    pub fn steps_asked(&self, index: usize, round: &ControlRound<'_>) -> f64 {
        let circuit = round.equipment.circuit();
        let regulator = &circuit.regulators[index];
        let transformer = round.equipment.state().transformer(regulator.transformer);
        if !regulator.enabled || !round.equipment.state().is_enabled(measured(regulator).element) {
            return 0.0;
        }
        let step = transformer.windings[regulator.tap_winding].taps.step();
        let change = self.judge(regulator, transformer, round.solver).change;
        let change = change.filter(|change| change.abs() > 0.0);
        change.map_or(0.0, |change| steps_at_once(regulator, change, step).copysign(change))
    }

    /// The wait between two taps is not withdrawn: it runs out with nothing wanted, as in OpenDSS.
    fn cancel_delay(&mut self, round: &mut ControlRound<'_>) {
        self.wanted = 0.0;
        if let Some(ticket) = self.delay_ticket.take() {
            round.queue.withdraw(ticket);
        }
    }

    fn judge(
        &self,
        regulator: &Regulator,
        transformer: &Transformer,
        solver: &Solver,
    ) -> TapRequest {
        let (at, phases) = (measured(regulator), transformer.element.phases);
        let across_coil = |phase: usize| {
            let (start, end) = transformer.coil_ends(regulator.winding, phase.min(phases - 1));
            solver.conductor_voltage(at, start) - solver.conductor_voltage(at, end)
        };
        let seen = |phase: usize| match &regulator.remote {
            None => across_coil(phase) / regulator.pt_ratio,
            Some(remote) => {
                let node = |k: usize| {
                    remote.nodes.get(k).map_or(Complex64::ZERO, |&n| solver.voltage(remote.bus, n))
                };
                let (start, end) = transformer.coil_ends(regulator.winding, phase.min(phases - 1));
                let delta = transformer.windings[regulator.winding].connection == Connection::Delta;
                (if delta { node(start) - node(end) } else { node(start) })
                    / regulator.remote_pt_ratio
            }
        };
        let (phase, mut volts) = pick(regulator.phase, phases, |phase| magnitude(seen(phase)));
        let local_volts = if regulator.remote.is_some() {
            magnitude(across_coil(0)) / regulator.pt_ratio
        } else {
            volts
        };

        let target = if self.reversed { &regulator.reverse } else { &regulator.forward };
        let compensates = regulator.forward.drop_volts != Complex64::ZERO
            || regulator.forward.drop_magnitude_volts > 0.0;
        if compensates && regulator.remote.is_none() {
            let amps = solver.current(at, phase) / regulator.ct_amps;
            volts = if regulator.forward.drop_magnitude_volts == 0.0 {
                magnitude(seen(phase) + target.drop_volts * amps)
            } else {
                (volts - magnitude(amps) * target.drop_magnitude_volts).abs()
            };
        }
        let winding = &transformer.windings[regulator.tap_winding];
        let looks_back = self.looks_back(regulator);
        if looks_back {
            volts /= winding.tap;
        }

        let over_limit = regulator.limit_volts.filter(|&limit| local_volts > limit);
        let out_of_band = (target.volts - volts).abs() > target.band_volts / 2.0;
        let boost_volts = over_limit
            .map(|limit| limit - local_volts)
            .or(out_of_band.then_some(target.volts - volts));
        let change = boost_volts.map(|boost| {
            let ratio = boost * regulator.pt_ratio / transformer.coil_volts(regulator.winding);
            let change = (ratio / winding.taps.step()).round_ties_even() * winding.taps.step();
            if regulator.tap_winding != regulator.winding || looks_back { -change } else { change }
        });
        let half_bands =
            2.0 * (regulator.forward.volts - volts).abs() / regulator.forward.band_volts;
        let delay_s =
            regulator.delay_s / if regulator.inverse_time { half_bands.min(10.0) } else { 1.0 };
        TapRequest { change, delay_s }
    }

    pub fn change_tap(&mut self, index: usize, round: &mut ControlRound<'_>) {
        let circuit = round.equipment.circuit();
        let regulator = &circuit.regulators[index];
        let (transformer, winding, delay_s) =
            (regulator.transformer, regulator.tap_winding, regulator.tap_delay_s);
        let present = round.equipment.state().transformer(transformer).windings[winding];
        let step = present.taps.step();
        if self.wanted == 0.0 {
            self.delay_ticket = None;
            return;
        }
        let steps = match round.rules.timing {
            ControlTiming::Static => steps_at_once(regulator, self.wanted, step),
            _ => 1.0,
        };
        let change = (steps * step).copysign(self.wanted);
        round.equipment.move_tap(transformer, winding, present.tap + change);
        self.wanted -= change;
        let moved =
            round.equipment.state().transformer(transformer).windings[winding].tap != present.tap;
        if round.rules.timing == ControlTiming::Static || self.wanted.abs() < 0.9 * step || !moved {
            (self.wanted, self.delay_ticket) = (0.0, None);
        } else {
            // With no wait at all, the next tap would be taken before this one had been solved.
            round.queue_after(delay_s.max(1e-9), Action::Tap(index));
        }
    }

    pub fn turn_round(&mut self) {
        self.reversed ^= self.turning.take().is_some();
    }
}
