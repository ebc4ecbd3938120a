//! A shared radio channel. It carries signals from one radio to the PHY [`Receiver`] of each that
//! hears it, in one pass at each end of a frame.
//!
//! A standard plugs in as a [`Phy`], which says how frames fail, and a [`Mac`], which is told what
//! its receiver senses.

use gridloom_core::Time;

use super::coverage::Listener;
use super::receiver::{RadioId, Receiver, Thresholds};
use crate::timers::Timers;

/// What a radio hears of itself: enough to drown all else.
const OWN_SIGNAL: f64 = 1e14;

/// A physical layer, as its receivers need it.
pub(crate) trait Phy {
    type Frame: AirFrame;

    fn thresholds(&self) -> &Thresholds;

    /// Signal, interference and noise together may be this multiple of the signal without harm.
    fn error_free_ratio(&self, frame: &Self::Frame) -> f64;

    /// Adds minus the logarithm of the chance that a chunk of `frame` survives `sinr`. The chunk's
    /// times count from the frame's start.
    fn add_hazard(&self, hazard: &mut f64, frame: &Self::Frame, sinr: f64, chunk: [Time; 2]);
}

/// A frame on the air.
pub(crate) trait AirFrame: Clone + Default {
    fn start(&self) -> Time;

    fn end(&self) -> Time;

    /// Whether it is addressed to this radio, alone or among others.
    fn is_for(&self, radio: RadioId) -> bool;
}

/// The part of one radio's medium access that follows its receiver. All times are local.
pub(crate) trait Mac<P: Phy> {
    /// The channel has become busy. Returns whether to cancel the radio's timer.
    fn on_busy(&mut self, at: Time, phy: &P) -> bool;

    /// The channel has become idle. Returns when the radio's timer is to fire, if that changes.
    fn on_idle(&mut self, at: Time, phy: &P) -> Option<Time>;

    /// The radio begins to send.
    fn on_transmit(&mut self);

    /// The receiver has locked on to a frame.
    fn on_preamble(&mut self, at: Time, phy: &P);

    /// That frame has ended.
    fn on_frame_end(&mut self, intact: bool, at: Time, phy: &P);

    /// It was intact, and for another radio.
    fn overhear(&mut self, frame: &P::Frame, at: Time);
}

pub(crate) struct Transceiver<M> {
    pub receiver: Receiver,
    pub mac: M,
}

/// Each list is indexed by [`RadioId`]. Radios meet only where a frame's listeners name them, so
/// one `Channel` serves all the frequencies of a medium.
pub(crate) struct Channel<P: Phy, M> {
    pub radios: Vec<Transceiver<M>>,
    /// The latest frame of each radio.
    pub on_air: Vec<P::Frame>,
    /// The next action of each radio, and then the [jammers'](Self::jammer_timer).
    pub timers: Timers,
}

impl<P: Phy, M: Mac<P>> Channel<P, M> {
    pub fn new(radios: Vec<Transceiver<M>>) -> Channel<P, M> {
        let on_air = vec![P::Frame::default(); radios.len()];
        Channel { timers: Timers::new(radios.len() + 1), on_air, radios }
    }

    /// The timer at which [`Jammers::switch`](super::Jammers::switch) is next due.
    pub fn jammer_timer(&self) -> u32 {
        self.radios.len() as u32
    }

    /// Begins the frame that `on_air` holds for `sender`, whose timer the caller sets.
    #[inline]
    pub fn begin(&mut self, sender: RadioId, listeners: &[Listener], phy: &P) {
        let (radios, on_air) = (self.radios.as_mut_slice(), self.on_air.as_slice());
        let frame = &on_air[sender as usize];
        let start = frame.start();
        let error_free_ratio = phy.error_free_ratio(frame);
        let Transceiver { receiver, mac } = &mut radios[sender as usize];
        receiver.abort();
        mac.on_transmit();
        if receiver.add_signal(OWN_SIGNAL, start, phy.thresholds()) {
            mac.on_busy(start, phy);
        }
        receiver.settle(phy.thresholds());
        let sensitivity = phy.thresholds().sensitivity;
        for listener in listeners {
            let Transceiver { receiver, mac } = &mut radios[listener.radio as usize];
            let (signal, at) = (f64::from(listener.signal), listener.local(start));
            if signal < sensitivity && receiver.absorbs(signal, at) {
                continue;
            }
            receiver.end_chunk(at, on_air, phy);
            if receiver.add_signal(signal, at, phy.thresholds()) && mac.on_busy(at, phy) {
                self.timers.set(listener.radio, Time::MAX);
            }
            if receiver.detect(sender, signal, at, error_free_ratio, phy.thresholds()) {
                mac.on_preamble(at, phy);
            }
            receiver.settle(phy.thresholds());
        }
    }

    /// Ends the frame of `sender`, early if it has not run its course by `now`, and calls `receive`
    /// with each radio that it was meant for and that has it intact. `listeners` must be those that
    /// it began with. The caller sets the sender's timer.
    #[inline]
    pub fn end(
        &mut self,
        sender: RadioId,
        listeners: &[Listener],
        now: Time,
        phy: &P,
        mut receive: impl FnMut(RadioId),
    ) {
        let (radios, on_air) = (self.radios.as_mut_slice(), self.on_air.as_slice());
        let frame = &on_air[sender as usize];
        let end = frame.end().min(now);
        let truncated = now < frame.end();
        let Transceiver { receiver, mac } = &mut radios[sender as usize];
        if receiver.remove_signal(OWN_SIGNAL, end, phy.thresholds()) {
            mac.on_idle(end, phy);
        }
        receiver.settle(phy.thresholds());
        let sensitivity = phy.thresholds().sensitivity;
        for listener in listeners {
            let Transceiver { receiver, mac } = &mut radios[listener.radio as usize];
            let (signal, at) = (f64::from(listener.signal), listener.local(end));
            if signal < sensitivity && receiver.absorbs(-signal, at) {
                continue;
            }
            receiver.end_chunk(at, on_air, phy);
            if receiver.receiving_since(sender).is_some() {
                let intact = receiver.decode(truncated);
                mac.on_frame_end(intact, at, phy);
                if intact && frame.is_for(listener.radio) {
                    receive(listener.radio);
                } else if intact {
                    mac.overhear(frame, at);
                }
            }
            if receiver.remove_signal(signal, at, phy.thresholds())
                && let Some(deadline) = mac.on_idle(at, phy)
            {
                self.timers.set(listener.radio, deadline.max(now));
            }
            receiver.settle(phy.thresholds());
        }
    }

    /// Switches a source of noise on or off at one radio.
    pub(super) fn switch_noise(
        &mut self,
        radio: RadioId,
        noise: f64,
        on: bool,
        now: Time,
        phy: &P,
    ) {
        let Transceiver { receiver, mac } = &mut self.radios[radio as usize];
        let thresholds = phy.thresholds();
        receiver.end_chunk(now, &self.on_air, phy);
        // Noise that makes the channel busy is booked partly as a carrier.
        let carrier =
            if noise >= thresholds.energy_detection { thresholds.carrier_sense } else { 0.0 };
        if on {
            receiver.add_noise(noise - carrier, thresholds);
            if receiver.add_signal(carrier, now, thresholds) && mac.on_busy(now, phy) {
                self.timers.set(radio, Time::MAX);
            }
        } else {
            receiver.add_noise(carrier - noise, thresholds);
            if receiver.remove_signal(carrier, now, thresholds)
                && let Some(deadline) = mac.on_idle(now, phy)
            {
                self.timers.set(radio, deadline.max(now));
            }
        }
        receiver.settle(thresholds);
    }
}
