//! Stores: their state, their power, and the energy that they hold.
//!
//! Between solves a store's energy is a straight line in time, so the instant at which it is full
//! or empty is known exactly.

use std::ops::{Deref, DerefMut};

use gridloom_core::Time;

use super::clock::Clock;
use super::inverter::{Converter, efficiency, efficiency_curve};
use super::power::giving;
use super::set_points::SetPoints;
use super::shapes::ShapeValue;
use crate::circuit::{Circuit, Inverter, ShapeKind, Storage, StorageDispatch, StorageState};
use crate::solver::{Demand, LIMIT_SLACK};

/// A dynamic unit that is this near to its standing loss idles, as a share of its rating.
const IDLE_SLACK: f64 = 1e-4;

/// All of a store that changes.
pub struct StoreState {
    pub(super) converter: Converter,
    pub(super) mode: StorageState,
    /// Its power while charging and discharging, as shares of its rating.
    charge_rate: f64,
    discharge_rate: f64,
    /// What it held at `since`.
    stored_kwh: f64,
    since: Time,
    rising_kw: f64,
    /// When it is full or empty, and what it then holds.
    stops: Time,
    final_kwh: f64,
    /// Whether it is a dynamic unit, whose power takes time to fall once it is full or empty.
    overruns: bool,
    /// When its charging hour next comes.
    wakes: Time,
    /// The power from which `rising_kw` was worked out.
    metered_kw: f64,
    /// Its mode and its rates of charge and discharge before a set-point took over.
    unheld: Option<(StorageState, f64, f64)>,
}

impl StoreState {
    pub(super) fn new(storage: &Storage, now: Time) -> Self {
        Self {
            converter: Converter::new(&storage.inverter),
            mode: storage.state,
            charge_rate: storage.charge_rate,
            discharge_rate: storage.discharge_rate,
            stored_kwh: storage.stored_kwh,
            since: now,
            rising_kw: 0.0,
            stops: Time::MAX,
            final_kwh: storage.stored_kwh,
            overruns: false,
            wakes: Time::MAX,
            metered_kw: 0.0,
            unheld: None,
        }
    }

    pub(super) fn write_into(&self, storage: &mut Storage) {
        storage.inverter.running = self.converter.running;
        storage.state = self.mode;
        storage.charge_rate = self.charge_rate;
        storage.discharge_rate = self.discharge_rate;
        storage.stored_kwh = self.stored_kwh;
    }

    pub(super) fn next_event(&self) -> Time {
        self.stops.min(self.wakes)
    }
}

/// The DC power that goes with an AC power; positive discharges.
fn dc_kw(circuit: &Circuit, inverter: &Inverter, ac_kw: f64) -> f64 {
    let Some(curve) = efficiency_curve(circuit, inverter) else { return ac_kw };
    // The straight piece of the curve at a power: its efficiency at 0, and its slope for each kW.
    let piece = |kw: f64| {
        let (base, slope) = curve.line_at(kw / inverter.kva);
        (base, slope / inverter.kva)
    };
    let mut kw = ac_kw.abs();
    for _ in 0..curve.points.len() {
        let (base, slope) = piece(kw);
        kw = if ac_kw > 0.0 {
            2.0 * ac_kw / (base + (base * base + 4.0 * slope * ac_kw).max(0.0).sqrt())
        } else {
            // OpenDSS starts each try from the last, and not from the AC power. So where the two
            // powers lie on different pieces it takes the inverter's loss twice, and so must this.
            kw * base / (1.0 - slope * kw)
        };
        if piece(kw) == (base, slope) {
            break;
        }
    }
    kw.copysign(ac_kw)
}

/// How fast the energy rises while the terminals give `ac_kw`.
fn rising_kw(circuit: &Circuit, store: &Storage, ac_kw: f64) -> f64 {
    let dc_kw = dc_kw(circuit, &store.inverter, ac_kw);
    let drawn_kw = dc_kw + store.idle_loss * store.rated_kw;
    -if drawn_kw > 0.0 {
        drawn_kw / store.discharge_efficiency
    } else {
        drawn_kw * store.charge_efficiency
    }
}

/// A store's state, borrowed to read or to change, with all that bears on it.
pub struct Store<'a, S> {
    own: S,
    nameplate: &'a Storage,
    circuit: &'a Circuit,
    clock: &'a Clock,
    set: &'a SetPoints,
    shape: Option<ShapeValue>,
}

impl<'a, S: Deref<Target = StoreState>> Store<'a, S> {
    pub(super) fn new(
        own: S,
        circuit: &'a Circuit,
        index: usize,
        clock: &'a Clock,
        (set, shape): (&'a SetPoints, Option<ShapeValue>),
    ) -> Self {
        Self { own, nameplate: &circuit.storage[index], circuit, clock, set, shape }
    }

    /// Whether it charges, idles or discharges.
    pub fn mode(&self) -> StorageState {
        self.own.mode
    }

    pub(crate) fn is_running(&self) -> bool {
        self.own.converter.running
    }

    /// What it holds at a time not before the last solve.
    pub fn stored_kwh(&self, now: Time) -> f64 {
        let own = &*self.own;
        if now < own.stops {
            own.stored_kwh + own.rising_kw * now.saturating_sub(own.since).hours_f64()
        } else {
            own.final_kwh
        }
    }

    /// How fast its energy has been rising since the last solve, after all its losses.
    pub fn storing_kw(&self) -> f64 {
        self.own.rising_kw
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.stored_kwh(self.clock.now) <= self.nameplate.reserve_kwh
    }

    pub(crate) fn is_full(&self) -> bool {
        self.stored_kwh(self.clock.now) >= self.nameplate.rated_kwh
    }

    /// Whether its terminals give this much though it has no energy at all, not even a reserve.
    pub(crate) fn is_overdrawn_by(&self, given_kw: f64) -> bool {
        self.stored_kwh(self.clock.now) <= 0.0
            && given_kw + self.idling_kw() > IDLE_SLACK * self.nameplate.rated_kw
    }

    /// Whether a set-point holds its power.
    pub fn is_held(&self) -> bool {
        self.set.kw.is_some()
    }

    fn efficiency(&self, dc_kw: f64) -> f64 {
        efficiency(self.circuit, &self.nameplate.inverter, dc_kw).max(f64::EPSILON)
    }

    /// What it draws from the network while it idles.
    pub(crate) fn idling_kw(&self) -> f64 {
        let dc_kw = self.nameplate.idle_loss * self.nameplate.rated_kw;
        dc_kw / self.efficiency(dc_kw)
    }

    /// The most that it can take from an island.
    pub(super) fn intake_kw(&self) -> f64 {
        let store = self.nameplate;
        let rated_kw = (store.rated_kw * store.output_limit).min(store.inverter.kva);
        if self.is_full() { self.idling_kw().min(rated_kw) } else { rated_kw }
    }

    /// The AC power that goes with an inverter's threshold, given as a share of its kVA.
    pub(crate) fn threshold_kw(&self, share: f64) -> f64 {
        // The rating may be infinite.
        let dc_kw = if share == 0.0 { 0.0 } else { share * self.nameplate.inverter.kva };
        match self.own.mode {
            StorageState::Discharging => dc_kw * self.efficiency(dc_kw),
            _ => dc_kw / self.efficiency(dc_kw),
        }
    }

    /// The power that its mode and rates stand for; positive discharges.
    pub(crate) fn requested_kw(&self) -> f64 {
        match self.own.mode {
            StorageState::Charging => -self.own.charge_rate * self.nameplate.rated_kw,
            StorageState::Idling => -self.idling_kw(),
            StorageState::Discharging => self.own.discharge_rate * self.nameplate.rated_kw,
        }
    }

    /// Whether its power is a plant's output, which its energy does not bound.
    fn is_plant(&self) -> bool {
        matches!(self.nameplate.dispatch, StorageDispatch::PlantOutput(_))
            && self.shape.is_some()
            && !self.is_held()
    }
}

impl<S: DerefMut<Target = StoreState>> Store<'_, S> {
    fn book_energy(&mut self) {
        self.own.stored_kwh = self.stored_kwh(self.clock.now);
        self.own.since = self.clock.now;
    }

    /// Brings its energy and its mode up to the clock.
    pub(super) fn finish(&mut self) {
        self.book_energy();
        self.set_mode(self.own.mode);
    }

    /// Puts it in a mode if its energy allows.
    pub(crate) fn set_mode(&mut self, mode: StorageState) {
        let barred = match mode {
            StorageState::Charging => self.is_full(),
            StorageState::Idling => false,
            StorageState::Discharging => self.is_empty(),
        };
        self.own.mode = if barred && !self.is_plant() { StorageState::Idling } else { mode };
    }

    /// Sets the share of its rating at which it charges, or discharges.
    pub(crate) fn set_rate(&mut self, mode: StorageState, rate: f64) {
        match mode {
            StorageState::Charging => self.own.charge_rate = rate,
            StorageState::Idling => {}
            StorageState::Discharging => self.own.discharge_rate = rate,
        }
    }

    /// Sets its mode and rate from a power; positive discharges.
    pub fn request_kw(&mut self, kw: f64) {
        let mode = match kw {
            0.0 => StorageState::Idling,
            ..0.0 => StorageState::Charging,
            _ => StorageState::Discharging,
        };
        self.set_rate(mode, self.nameplate.rate(kw));
        self.set_mode(mode);
    }

    /// Keeps its own orders while a set-point holds it, and gives them back afterwards.
    pub(super) fn note_set_point(&mut self) {
        let (is_held, own) = (self.is_held(), &mut *self.own);
        if is_held {
            own.unheld.get_or_insert((own.mode, own.charge_rate, own.discharge_rate));
        } else if let Some(orders) = own.unheld.take() {
            (own.mode, own.charge_rate, own.discharge_rate) = orders;
            self.dispatch();
        }
    }

    /// Lets its own dispatch choose its mode.
    pub(super) fn dispatch(&mut self) {
        let (store, options) = (self.nameplate, &self.circuit.options);
        let shaped = self.shape.map_or(1.0, ShapeValue::active);
        let in_time = self.clock.shapes != ShapeKind::None;
        let level = match store.dispatch {
            _ if self.is_held() => return,
            StorageDispatch::Profile(kw) | StorageDispatch::PlantOutput(kw) => {
                return self.request_kw(shaped * kw);
            }
            StorageDispatch::Follow if in_time => return self.request_kw(shaped * store.rated_kw),
            // In a snapshot OpenDSS takes the shape to be 1, for a store that is not idle.
            StorageDispatch::Follow if self.own.mode != StorageState::Idling => {
                return self.request_kw(store.rated_kw);
            }
            StorageDispatch::Triggers if in_time => shaped,
            StorageDispatch::LoadLevel => {
                // OpenDSS leaves the load multiplier out of a year's level.
                let is_yearly = self.clock.shapes == ShapeKind::Yearly;
                options.growth * shaped * if is_yearly { 1.0 } else { options.load_multiplier }
            }
            StorageDispatch::Price => options.price,
            _ => return,
        };
        let (low, high, hour) = (store.charge_trigger, store.discharge_trigger, store.charge_hour);
        if low == 0.0 && high == 0.0 {
            return;
        }
        let (empty, full) = (self.is_empty(), self.is_full());
        let mode = match self.own.mode {
            StorageState::Charging if low == 0.0 || (level <= low && !full) => {
                StorageState::Charging
            }
            StorageState::Discharging if high == 0.0 || (level >= high && !empty) => {
                StorageState::Discharging
            }
            _ if hour.is_some_and(|hour| self.clock.is_at(hour, 1.0)) => StorageState::Charging,
            _ if high != 0.0 && level > high && !empty => StorageState::Discharging,
            _ if low != 0.0 && level < low => StorageState::Charging,
            _ => StorageState::Idling,
        };
        self.own.wakes = hour.map_or(Time::MAX, |hour| self.clock.next_at(hour));
        self.set_mode(mode);
    }

    /// Stops it if it has become full or empty, and dispatches it anew.
    pub(super) fn run_events(&mut self) {
        if self.own.stops <= self.clock.now {
            self.set_rising(0.0, 0.0);
            self.own.mode = StorageState::Idling;
        }
        self.own.wakes = Time::MAX;
        self.dispatch();
    }

    pub(super) fn run(&mut self) -> Demand {
        let store = self.nameplate;
        match self.set.kw {
            Some(kw) => self.request_kw(store.limits.limit_kw(kw)),
            None => self.set_mode(self.own.mode),
        }
        let wanted_kw = self.requested_kw();
        let threshold = self.own.converter.threshold(&store.inverter);
        self.own.converter.running = wanted_kw.abs() >= self.threshold_kw(threshold);
        if !self.is_running() {
            self.own.mode = StorageState::Idling;
        }
        // A volt-watt curve below zero turns the flow round.
        let limit_kw = (store.rated_kw * store.output_limit)
            .min(self.own.converter.ceiling_kw.unwrap_or(f64::INFINITY));
        let kw = wanted_kw.abs().min(limit_kw) * wanted_kw.signum();
        let is_spent = (kw > 0.0 && self.is_empty()) || (kw < 0.0 && self.is_full());
        let idling = self.own.mode == StorageState::Idling || (is_spent && !self.is_plant());
        let kw = if idling { -self.idling_kw() } else { kw };
        let held_kvar = self.set.kvar.map(|kvar| store.limits.limit_kvar(kvar));
        let converter = &mut self.own.converter;
        converter.available_kw = wanted_kw.abs();
        converter.convert(&store.inverter, kw, store.rated_kw, held_kvar, idling);
        giving(converter.output)
    }

    /// Takes its rate of charge from what its terminals give, which is `None` while it rests.
    pub(super) fn meter(&mut self, given_kw: Option<f64>, is_forming: bool) {
        let Some(kw) = given_kw else {
            if self.own.rising_kw != 0.0 {
                self.set_rising(0.0, 0.0);
            }
            return;
        };
        let rated_kw = self.nameplate.rated_kw;
        // A full store in an island takes just its standing loss, but for rounding.
        if is_forming && self.is_full() && kw + self.idling_kw() <= LIMIT_SLACK * rated_kw {
            return self.set_rising(0.0, kw);
        }
        // Rounding in the solve must not move an instant that has been announced.
        if self.own.rising_kw == 0.0 || (kw - self.own.metered_kw).abs() > 1e-9 * rated_kw {
            let nominal_kw = self.own.converter.output.re;
            let kw = if (kw - nominal_kw).abs() <= 1e-9 * rated_kw { nominal_kw } else { kw };
            self.set_rising(rising_kw(self.circuit, self.nameplate, kw), kw);
        }
    }

    /// The same for a dynamic unit. All that it gives or takes counts, past its limits too.
    pub(super) fn meter_unit(&mut self, given_kw: Option<f64>) {
        self.own.overruns = true;
        let slack_kw = IDLE_SLACK * self.nameplate.rated_kw;
        let is_idle = given_kw.is_some_and(|kw| (kw + self.idling_kw()).abs() <= slack_kw);
        let rests = is_idle && (self.is_empty() || self.is_full());
        self.meter(given_kw.filter(|_| !rests), false);
    }

    /// From now on its energy rises so fast, while its terminals give `metered_kw`.
    pub fn set_rising(&mut self, rising_kw: f64, metered_kw: f64) {
        self.book_energy();
        let (store, own) = (self.nameplate, &mut *self.own);
        let limit_kwh = match rising_kw > 0.0 {
            true => store.rated_kwh,
            false if own.overruns && own.stored_kwh <= store.reserve_kwh => 0.0,
            false => store.reserve_kwh,
        };
        let hours = (limit_kwh - own.stored_kwh) / rising_kw;
        let moves = hours > 0.0 && hours.is_finite();
        own.rising_kw = if moves || own.overruns { rising_kw } else { 0.0 };
        own.final_kwh = limit_kwh;
        own.metered_kw = metered_kw;
        let wait = Time::from_secs_f64(hours * 3600.0).max(Time::TICK);
        own.stops = if moves && wait < Time::LIMIT { self.clock.now + wait } else { Time::MAX };
    }
}
