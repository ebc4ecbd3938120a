//! One fuse, recloser or relay in a run: its timers, its breaker and its sequence of shots.

use gridloom_core::Time;
use smallvec::SmallVec;

use super::elements::{OperatingTimes, is_forward, operating_times, voltage_range};
use super::timer::Timer;
use crate::circuit::{ProtectionKind, ProtectiveDevice};
use crate::solver::Solution;
use crate::state::CircuitState;

/// What a device does to its terminal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    /// A fuse opens one conductor, counted from 0.
    Blow(usize),
    /// A breaker opens, and will close again.
    Open,
    Lockout,
    Reclose,
}

#[derive(Clone, Default)]
pub struct Relay {
    /// One for each element, while any has picked up.
    timers: SmallVec<[Timer; 4]>,
    /// A bit for each conductor whose trip has been ordered, from then until it is closed again.
    ordered: u64,
    /// When each of those orders completes, with its conductors.
    moving: SmallVec<[(Time, u64); 1]>,
    /// Those that it has opened.
    pub opened: u64,
    /// Whether the trip must not be followed by a reclosing.
    is_final: bool,
    /// Whether it is in a dead time, and when that ends, once that is known.
    reclosing: Option<Time>,
    /// How often it has reclosed since it was last reset.
    shots: usize,
    quiet_since: Time,
    pub picked_up: bool,
    /// Whether it has picked up for a fault into its element.
    pub forward: bool,
}

fn span(seconds: f64) -> Time {
    Time::from_secs_f64(seconds).min(Time::LIMIT)
}

fn all_poles(device: &ProtectiveDevice, state: &CircuitState) -> u64 {
    state.circuit().element(device.switched.element).phase_mask()
}

/// A device works until its last conductor is open.
fn is_in_service(device: &ProtectiveDevice, state: &CircuitState) -> bool {
    let (poles, open) = (all_poles(device, state), state.switch_mask(device.switched));

    let ends = [device.monitored, device.switched];
    device.enabled && open & poles != poles && ends.iter().all(|at| state.is_enabled(at.element))
}

impl Relay {
    /// From the order to trip until it is closed again.
    pub fn is_tripped(&self) -> bool {
        self.ordered != 0
    }

    pub fn is_locked_out(&self) -> bool {
        self.opened != 0 && self.reclosing.is_none()
    }

    /// Whether it will open or close by itself, with no further cause.
    pub fn is_in_sequence(&self) -> bool {
        !self.moving.is_empty() || self.reclosing.is_some_and(|due| due < Time::MAX)
    }

    #[inline]
    pub fn times(
        &self,
        device: &ProtectiveDevice,
        (state, solution): (&CircuitState, &dyn Solution),
    ) -> OperatingTimes {
        if !is_in_service(device, state) {
            return OperatingTimes::new();
        }
        operating_times(device, state.circuit(), solution, self.shots)
    }

    /// Adds on which side of each of its thresholds a solution is.
    pub fn add_sides(
        &self,
        device: &ProtectiveDevice,
        (state, solution): (&CircuitState, &dyn Solution),
        sides: &mut Vec<bool>,
    ) {
        let (circuit, times) = (state.circuit(), self.times(device, (state, solution)));
        sides.extend(times.iter().map(Option::is_some));
        sides.push(times.iter().any(Option::is_some) && is_forward(device, circuit, solution));
        let awaited = self.reclosing.and(device.reclose_volts);
        sides.extend(awaited.map(|volts| voltage_range(device, circuit, solution)[1] > volts));
    }

    pub fn is_timing(&self) -> bool {
        !self.timers.is_empty()
    }

    /// Takes its elements' times in the middle and at the end of a span in which units swing.
    pub fn follow(&mut self, span: [Time; 2], later: [&OperatingTimes; 2]) {
        for (element, timer) in self.timers.iter_mut().enumerate() {
            timer.follow(span, later.map(|times| times.get(element).copied().flatten()));
        }
    }

    /// Takes in a new solution. Unless it `times_out`, its elements pick up but never trip.
    #[inline]
    pub fn measure(
        &mut self,
        now: Time,
        device: &ProtectiveDevice,
        (state, solution): (&CircuitState, &dyn Solution),
        times_out: bool,
    ) {
        let circuit = state.circuit();
        if let (Some(due), Some(volts)) = (&mut self.reclosing, device.reclose_volts) {
            let is_back = voltage_range(device, circuit, solution)[1] > volts;
            let dead_time = span(device.reclose_s[self.shots]);
            *due = if is_back { (*due).min(now + dead_time) } else { Time::MAX };
        }
        self.reset_shots_if_quiet(now, device);
        let times = self.times(device, (state, solution));
        let was_picked_up =
            std::mem::replace(&mut self.picked_up, times.iter().any(Option::is_some));
        self.forward = self.picked_up && is_forward(device, circuit, solution);
        if was_picked_up && !self.picked_up {
            self.quiet_since = now;
        }
        self.timers
            .resize(if self.picked_up && times_out { times.len() } else { 0 }, Timer::default());
        for (element, (timer, time_s)) in self.timers.iter_mut().zip(times).enumerate() {
            let pole = if device.kind == ProtectionKind::Fuse { 1 << element } else { u64::MAX };
            timer.run(now, time_s.filter(|_| self.ordered & pole == 0));
        }
    }

    /// The reset has no event of its own, so whatever may begin a trip looks for it first.
    #[inline]
    fn reset_shots_if_quiet(&mut self, now: Time, device: &ProtectiveDevice) {
        let is_quiet = !self.picked_up && !self.is_tripped();
        if self.shots > 0
            && is_quiet
            && now - self.quiet_since >= span(device.reset_s).max(Time::TICK)
        {
            self.shots = 0;
        }
    }

    /// Orders the breaker open. Once ordered, it opens whatever the current does.
    pub fn order_trip(
        &mut self,
        now: Time,
        device: &ProtectiveDevice,
        state: &CircuitState,
        is_final: bool,
    ) {
        self.reset_shots_if_quiet(now, device);
        if !self.is_tripped() && is_in_service(device, state) {
            self.ordered = all_poles(device, state);
            self.moving.push((now + span(device.delay_s), self.ordered));
            self.timers.clear();
        }
        self.is_final |= is_final && self.is_tripped();
        if self.is_final && self.reclosing.is_some() {
            self.reclosing = Some(now);
        }
    }

    #[inline]
    pub fn next_event(&self) -> Time {
        let timers = self.timers.iter().map(Timer::due);
        let breakers = self.moving.iter().map(|it| it.0).chain(self.reclosing);
        timers.chain(breakers).min().unwrap_or(Time::MAX)
    }

    /// The next operation that is due, with its conductors. A breaker that someone `holds_open` does
    /// not reclose.
    pub fn operate(
        &mut self,
        now: Time,
        device: &ProtectiveDevice,
        state: &CircuitState,
        holds_open: bool,
    ) -> Option<(Operation, u64)> {
        let is_fuse = device.kind == ProtectionKind::Fuse;
        while let Some(element) = self.timers.iter().position(|timer| timer.due() <= now) {
            self.timers[element] = Timer::default();
            if is_fuse {
                self.ordered |= 1 << element;
                self.moving.push((now + span(device.delay_s), 1 << element));
            } else {
                self.order_trip(now, device, state, false);
            }
        }
        if let Some(index) = self.moving.iter().position(|it| it.0 <= now) {
            let (_, poles) = self.moving.remove(index);
            // A conductor that was broken before stays so when the breaker closes.
            self.opened |= poles & !state.switch_mask(device.switched);
            let dead_time_s = device.reclose_s.get(self.shots).filter(|_| !self.is_final);
            let operation = match dead_time_s {
                _ if is_fuse => Operation::Blow(poles.trailing_zeros() as usize),
                Some(&seconds) => {
                    let waits = device.reclose_volts.is_some();
                    self.reclosing = Some(if waits { Time::MAX } else { now + span(seconds) });
                    Operation::Open
                }
                None => Operation::Lockout,
            };
            return Some((operation, poles));
        }
        self.reclosing.take_if(|due| *due <= now)?;
        if self.is_final || holds_open {
            return Some((Operation::Lockout, self.opened));
        }
        let poles = self.opened;
        *self = Relay { shots: self.shots + 1, quiet_since: now, ..Relay::default() };
        Some((Operation::Reclose, poles))
    }

    /// It has been closed by an order or by a crew. A trip that is under way goes on.
    pub fn reset(&mut self) {
        self.ordered = self.moving.iter().fold(0, |poles, it| poles | it.1);
        self.is_final &= self.is_tripped();
        (self.opened, self.reclosing, self.shots) = (0, None, 0);
    }
}
