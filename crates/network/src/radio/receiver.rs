//! A PHY receiver: clear channel assessment, and the reception of one frame at a time by its SINR.
//!
//! Times here are local: they include the propagation delay from the sender, so they may be a
//! little later than the event that brings them.

use std::ops::Range;

use gridloom_core::{Random, Time};

use super::channel::Phy;

/// A radio's number on its [`Channel`](super::Channel).
pub(crate) type RadioId = u32;

/// What a standard fixes about its receivers. Powers are [levels](Self::level) unless in dBm.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Thresholds {
    /// The power whose level is 1. It must be far below the noise floor.
    pub unit_dbm: f64,
    /// Stronger signals count as this. Within 130 dB of `unit_dbm`, sums of levels are exact.
    pub saturation_dbm: f64,
    /// Weaker signals are ignored.
    pub weakest_signal_dbm: f64,
    /// Weaker jammers are ignored.
    pub weakest_noise_dbm: f64,
    /// Thermal noise, with the receiver's noise figure.
    pub noise_floor: f64,
    /// The least signal that can be received.
    pub sensitivity: f64,
    /// The sum of the standard's own signals at which the channel is busy.
    pub carrier_sense: f64,
    /// The foreign signal at which the channel is busy.
    pub energy_detection: f64,
    /// The least SINR at which a preamble is detected.
    pub detection_sinr: f64,
    /// How long it takes to notice a signal.
    pub detection_time: Time,
}

impl Thresholds {
    /// A power as a whole number of units, so that adding and taking away signals leaves no residue.
    pub fn level(&self, dbm: f64) -> f32 {
        libm::exp10(dbm.min(self.saturation_dbm) / 10.0 - self.unit_dbm / 10.0).round() as f32
    }
}

pub(crate) struct Receiver {
    /// The sum of all signals of the standard.
    power: f64,
    /// While `power` stays within this range, a signal too weak to be received changes nothing else.
    unaffected: Range<f64>,
    noise: f64,
    /// The sender whose frame is being received.
    locked: Option<RadioId>,
    signal: f64,
    locked_at: Time,
    /// While `power` is at most this, the frame being received takes no errors.
    error_free_power: f64,
    /// When `power` or `noise` last changed during the reception.
    chunk_start: Time,
    /// Minus the logarithm of the chance that the frame has survived so far.
    hazard: f64,
    /// When the channel last became busy.
    pub busy_from: Time,
    busy_total: Time,
    pub random: Random,
}

/// Clear channel assessment.
impl Receiver {
    pub fn new(thresholds: &Thresholds, random: Random) -> Receiver {
        Receiver {
            power: 0.0,
            unaffected: 0.0..0.0,
            noise: thresholds.noise_floor,
            locked: None,
            signal: 0.0,
            locked_at: Time::ZERO,
            error_free_power: 0.0,
            chunk_start: Time::ZERO,
            hazard: 0.0,
            busy_from: Time::ZERO,
            busy_total: Time::ZERO,
            random,
        }
    }

    #[inline]
    pub fn is_busy(&self, thresholds: &Thresholds) -> bool {
        self.power >= thresholds.carrier_sense
    }

    /// For how long the channel has been busy, with the radio's own frames too.
    pub fn busy_time(&self, now: Time, thresholds: &Thresholds) -> Time {
        if self.is_busy(thresholds) {
            self.busy_total + now.saturating_sub(self.busy_from)
        } else {
            self.busy_total
        }
    }

    /// Adds or takes away a weak signal if that is all there is to do, and tells whether it was. In a
    /// large mesh this is so for most listeners to most frames.
    #[inline]
    pub(super) fn absorbs(&mut self, change: f64, at: Time) -> bool {
        let (power, Range { start, end }) = (self.power + change, &self.unaffected);
        let stays = power >= *start && power < *end;
        if stays {
            (self.power, self.chunk_start) = (power, self.chunk_start.max(at));
        }
        stays
    }

    /// Works out what it [`absorbs`](Self::absorbs). Call it after any other change.
    #[inline]
    pub(super) fn settle(&mut self, thresholds: &Thresholds) {
        let harmless = if self.locked.is_some() {
            let detectable = self.signal + self.signal / thresholds.detection_sinr - self.noise;
            self.error_free_power.min(detectable)
        } else {
            f64::INFINITY
        };
        self.unaffected = if self.power >= harmless {
            0.0..0.0
        } else if self.is_busy(thresholds) {
            thresholds.carrier_sense..harmless
        } else {
            0.0..thresholds.carrier_sense.min(harmless)
        };
    }

    /// Returns whether that makes the channel busy.
    #[inline]
    pub(super) fn add_signal(&mut self, power: f64, at: Time, thresholds: &Thresholds) -> bool {
        let was_busy = self.is_busy(thresholds);
        self.power += power;
        let becomes_busy = !was_busy && self.is_busy(thresholds);
        if becomes_busy {
            self.busy_from = at;
        }
        becomes_busy
    }

    /// Returns whether that makes the channel idle.
    #[inline]
    pub(super) fn remove_signal(&mut self, power: f64, at: Time, thresholds: &Thresholds) -> bool {
        let was_busy = self.is_busy(thresholds);
        self.power -= power;
        let becomes_idle = was_busy && !self.is_busy(thresholds);
        if becomes_idle {
            self.busy_total += at.saturating_sub(self.busy_from);
        }
        becomes_idle
    }

    /// Adds noise, or takes it away if negative.
    pub(super) fn add_noise(&mut self, noise: f64, thresholds: &Thresholds) {
        let added = (self.noise - thresholds.noise_floor + noise).round();
        self.noise = thresholds.noise_floor + added;
        self.error_free_power -= noise;
    }
}

/// Reception.
impl Receiver {
    /// When the frame of `sender` began to arrive, if it is being received.
    #[inline]
    pub fn receiving_since(&self, sender: RadioId) -> Option<Time> {
        (self.locked == Some(sender)).then_some(self.locked_at)
    }

    /// Accounts for the chunk of constant SINR that ends `at`. Call it before any change of power.
    #[inline]
    pub(super) fn end_chunk<P: Phy>(&mut self, at: Time, on_air: &[P::Frame], phy: &P) {
        let Some(sender) = self.locked else { return };
        if self.power > self.error_free_power {
            let sinr = self.signal / (self.noise + self.power - self.signal);
            let chunk = [self.chunk_start, at].map(|time| time.saturating_sub(self.locked_at));
            phy.add_hazard(&mut self.hazard, &on_air[sender as usize], sinr, chunk);
        }
        self.chunk_start = self.chunk_start.max(at);
    }

    /// Tries to lock on to a frame whose `signal` has just been added, and tells whether it has. Of
    /// those that begin within the detection time the strongest counts; a later one never does.
    #[inline]
    pub(super) fn detect(
        &mut self,
        sender: RadioId,
        signal: f64,
        at: Time,
        error_free_ratio: f64,
        thresholds: &Thresholds,
    ) -> bool {
        if self.locked.is_some() {
            if at >= self.locked_at + thresholds.detection_time
                || self.is_detectable(self.signal, thresholds)
            {
                return false;
            }
            self.locked = None;
        }
        let detected = signal >= thresholds.sensitivity && self.is_detectable(signal, thresholds);
        if detected {
            self.locked = Some(sender);
            self.signal = signal;
            self.hazard = 0.0;
            self.locked_at = at;
            self.chunk_start = at;
            self.error_free_power = signal * error_free_ratio - self.noise;
        }
        detected
    }

    #[inline]
    fn is_detectable(&self, signal: f64, thresholds: &Thresholds) -> bool {
        signal >= thresholds.detection_sinr * (self.noise + self.power - signal)
    }

    /// Ends the reception and tells whether the frame is intact.
    #[inline]
    pub(super) fn decode(&mut self, truncated: bool) -> bool {
        self.locked = None;
        !truncated && (self.hazard == 0.0 || self.survives())
    }

    #[inline]
    fn survives(&mut self) -> bool {
        // 1 - h <= exp(-h) <= 1 / (1 + h) decides most draws without the exponential.
        let (draw, hazard) = (self.random.uniform(), self.hazard);
        draw < 1.0 - hazard || (draw * (1.0 + hazard) < 1.0 && draw < libm::exp(-hazard))
    }

    /// The radio begins to send, and abandons what it was receiving.
    #[inline]
    pub(super) fn abort(&mut self) {
        self.locked = None;
    }
}
