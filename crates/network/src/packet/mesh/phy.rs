//! The timing, framing and error rates of a mesh's physical layer.

use gridloom_core::Time;

pub(super) struct Phy {
    /// The slowest first. It carries the acknowledgements.
    pub modes: Vec<Mode>,
    /// The index of the one mode for data, unless that is chosen for each link.
    pub fixed_mode: Option<u8>,
    pub csma: Csma,
    /// The bytes that the MAC adds to each frame.
    pub mac_headers: u16,
    /// What 6LoWPAN leaves of the headers of IP and UDP.
    pub compressed_headers: u16,
    /// The least SINR at which a receiver locks on to a frame, and finds the channel busy.
    pub detection_sinr: f64,
    /// The multiple of the noise at which a foreign signal makes the channel busy.
    pub energy_detection: f64,
}

/// Unslotted CSMA-CA with acknowledgements.
pub(super) struct Csma {
    pub backoff_slot: Time,
    /// The first and the last back-off exponent.
    pub exponents: [u8; 2],
    /// How often the channel is assessed again before a frame is given up.
    pub max_backoffs: u8,
    /// How long a clear channel assessment takes.
    pub assessment: Time,
    /// The time to switch between receiving and sending.
    pub turnaround: Time,
    /// From the end of a frame to the start of its acknowledgement.
    pub ack_delay: Time,
    pub ack_duration: Time,
    /// From the end of an acknowledgement to the next back-off.
    pub interframe_space: Time,
    /// Whether those who hear a frame wait for the end of its exchange before they back off.
    pub has_virtual_carrier_sense: bool,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Mode {
    pub modulation: Modulation,
    /// The most bytes in a frame, with the MAC's.
    pub max_frame: u16,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Modulation {
    /// Binary FSK. `framing` is the bytes of the preamble, the header and the check sequence.
    Fsk { kbps: u16, framing: u16 },
    /// 250 kbit/s with 16 chips' spreading.
    Oqpsk,
    /// G3-PLC's carriers. A frame survives if its SINR never falls below `min_sinr`.
    Ofdm { bits_per_carrier: u8, repetitions: u8, parity: u16, min_sinr: f64 },
}

/// ITU-T G.9903 in the CENELEC A band.
pub(super) const OFDM_SYMBOL: Time = Time::from_micros(695);
/// The preamble and the 13 symbols of the frame control header. An acknowledgement is only this.
pub(super) const OFDM_HEADER: Time = Time::from_micros(6080 + 13 * 695);
const OFDM_CARRIERS: u64 = 36;
/// The bits that flush the convolutional encoder.
const OFDM_TAIL_BITS: u64 = 6;

/// A mode is chosen for a link only if that is twice as strong as it needs.
const ADAPTATION_MARGIN: f64 = 2.0;

impl Phy {
    /// The index of the fastest mode for a link.
    #[inline]
    pub fn choose_mode(&self, snr: impl FnOnce() -> f64) -> u8 {
        if let Some(mode) = self.fixed_mode {
            return mode;
        }
        let snr = snr() / ADAPTATION_MARGIN;
        let works = |mode: &Mode| mode.modulation.hazard(snr, Time::TICK) == 0.0;
        self.modes.iter().rposition(works).unwrap_or(0) as u8
    }
}

impl Modulation {
    /// How long a frame of this many bytes lasts.
    #[inline]
    pub fn duration(self, bytes: u16) -> Time {
        match self {
            Modulation::Fsk { kbps, framing } => {
                Time::from_millis(8 * u64::from(bytes + framing)) / u64::from(kbps)
            }
            Modulation::Oqpsk => Time::from_micros(32) * u64::from(bytes + 6),
            Modulation::Ofdm { bits_per_carrier, repetitions, parity, .. } => {
                let coded_bits =
                    2 * (8 * u64::from(bytes + parity) + OFDM_TAIL_BITS) * u64::from(repetitions);
                let symbols = coded_bits.div_ceil(OFDM_CARRIERS * u64::from(bits_per_carrier));
                OFDM_HEADER + OFDM_SYMBOL * symbols.next_multiple_of(4)
            }
        }
    }

    /// Minus the logarithm of the chance that `span` of a frame survives `sinr`.
    #[inline]
    pub fn hazard(self, sinr: f64, span: Time) -> f64 {
        // The cut-offs are where fewer than one bit in 10^12 is wrong.
        let (bit_error_rate, bps) = match self {
            Modulation::Fsk { .. } if sinr > 54.0 => return 0.0,
            Modulation::Oqpsk if sinr > 3.0 => return 0.0,
            // Non-coherent detection, with the noise in a bandwidth of the bit rate.
            Modulation::Fsk { kbps, .. } => (0.5 * libm::exp(-sinr / 2.0), 1e3 * f64::from(kbps)),
            Modulation::Oqpsk => (oqpsk_bit_error_rate(sinr), 250e3),
            Modulation::Ofdm { min_sinr, .. } => {
                return if sinr >= min_sinr { 0.0 } else { f64::INFINITY };
            }
        };
        -libm::log1p(-bit_error_rate) * bps * span.secs_f64()
    }
}

/// IEEE 802.15.4-2006, E.4.1.8: 16 nearly orthogonal symbols.
fn oqpsk_bit_error_rate(sinr: f64) -> f64 {
    let (mut sum, mut signed_binomial) = (0.0, -16.0);
    for k in (2..=16).map(f64::from) {
        signed_binomial *= (k - 17.0) / k;
        sum += signed_binomial * libm::exp(20.0 * sinr * (1.0 / k - 1.0));
    }
    (sum / 30.0).clamp(0.0, 0.5)
}
