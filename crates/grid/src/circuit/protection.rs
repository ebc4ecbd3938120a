//! The settings of fuses, reclosers and relays.

use super::{Name, TerminalId};

/// The kinds of [`ProtectiveDevice`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names are the field's own")]
pub enum ProtectionKind {
    Fuse,
    Recloser,
    Relay,
}

impl ProtectionKind {
    /// The class that users write before the device's name.
    pub fn class(self) -> &'static str {
        match self {
            Self::Fuse => "fuse",
            Self::Recloser => "recloser",
            Self::Relay => "relay",
        }
    }
}

/// A protective device. Its state is that of its terminal's conductors.
#[derive(Clone, Debug, PartialEq)]
pub struct ProtectiveDevice {
    /// Its name, unique among its kind.
    pub name: Name,
    /// Whether it acts.
    pub enabled: bool,
    /// What it is.
    pub kind: ProtectionKind,
    /// Where it measures.
    pub monitored: TerminalId,
    /// The terminal that it opens.
    pub switched: TerminalId,
    /// When it trips on the current in a phase (ANSI 50 and 51).
    pub phase: Overcurrent,
    /// When it trips on the sum of the phase currents (ANSI 50N and 51N).
    pub ground: Overcurrent,
    /// Where a fault must lie for those two to pick up (ANSI 67); anywhere if `None`.
    pub direction: Option<Direction>,
    /// Pairs of volts to earth and seconds: it trips once the lowest phase has been below any of
    /// them for that long (ANSI 27).
    pub undervoltage: Vec<[f64; 2]>,
    /// The same for the highest phase being above (ANSI 59).
    pub overvoltage: Vec<[f64; 2]>,
    /// The kW that may flow out of the terminal, and the seconds for which more may (ANSI 32).
    pub reverse_power: Option<[f64; 2]>,
    /// The voltage to earth that it waits for before its dead time begins, if any.
    pub reclose_volts: Option<f64>,
    /// A wait added to every trip: the breaker's time, or a fuse's arcing.
    pub delay_s: f64,
    /// How long an instantaneous element takes to order its trip.
    pub instant_s: f64,
    /// Whether a curve that is faster still waits for that, as in OpenDSS.
    pub instant_overrides_curve: bool,
    /// How many trips go by the fast curves.
    pub fast_shots: usize,
    /// The wait before each reclosing. After the last it stays open.
    pub reclose_s: Vec<f64>,
    /// How long it must be closed and quiet to return to its first operation.
    pub reset_s: f64,
}

impl ProtectiveDevice {
    /// A relay at a terminal with no element yet, which never recloses.
    pub fn relay(name: Name, at: TerminalId) -> Self {
        Self {
            name,
            enabled: true,
            kind: ProtectionKind::Relay,
            monitored: at,
            switched: at,
            phase: Overcurrent::default(),
            ground: Overcurrent::default(),
            direction: None,
            undervoltage: Vec::new(),
            overvoltage: Vec::new(),
            reverse_power: None,
            reclose_volts: None,
            delay_s: 0.0,
            instant_s: 0.01,
            instant_overrides_curve: false,
            fast_shots: usize::MAX,
            reclose_s: Vec::new(),
            reset_s: 15.0,
        }
    }

    /// Whether it is there to clear faults, and not only to watch voltage or power.
    pub fn clears_faults(&self) -> bool {
        let has_other = self.reverse_power.is_some()
            || self.reclose_volts.is_some()
            || !(self.undervoltage.is_empty() && self.overvoltage.is_empty());
        let has_curve = |it: &Overcurrent| it.fast.pickup_a().is_some();
        !has_other || has_curve(&self.phase) || has_curve(&self.ground)
    }
}

/// Which way a relay looks from its terminal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// Into the element.
    Forward,
    /// Towards the bus.
    Reverse,
}

/// How long a current may flow.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Overcurrent {
    /// The curve for the first trips.
    pub fast: TimeCurrentCurve,
    /// The curve for later trips.
    pub delayed: TimeCurrentCurve,
    /// The current from which the first trip comes at once.
    pub instant_a: Option<f64>,
}

/// A time-current curve (TCC).
#[derive(Clone, Debug, Default, PartialEq)]
pub enum TimeCurrentCurve {
    /// It never trips.
    #[default]
    None,
    /// Pairs of amps and seconds, with amps rising. They are joined by straight lines on
    /// logarithmic axes, and the time stays level past the last.
    Points(Vec<[f64; 2]>),
    /// `a_s / (M^exponent - 1) + b_s` for `M` times the pickup, as in IEEE C37.112 and IEC 60255.
    #[expect(missing_docs, reason = "the formula names them")]
    Inverse { pickup_a: f64, a_s: f64, b_s: f64, exponent: f64 },
}

impl TimeCurrentCurve {
    /// The least current that it responds to.
    pub fn pickup_a(&self) -> Option<f64> {
        match self {
            Self::None => None,
            Self::Points(points) => points.first().map(|point| point[0]),
            Self::Inverse { pickup_a, .. } => Some(*pickup_a),
        }
    }

    /// The time to trip; none below the pickup.
    pub fn seconds(&self, amps: f64) -> Option<f64> {
        match *self {
            Self::None => None,
            Self::Points(ref points) => {
                let above = points.partition_point(|point| point[0] <= amps);
                let [low_a, low_s] = points[above.checked_sub(1)?];
                let seconds = points.get(above).map_or(low_s, |&[high_a, high_s]| {
                    let share = libm::log(amps / low_a) / libm::log(high_a / low_a);
                    low_s * libm::pow(high_s / low_s, share)
                });
                (seconds > 0.0).then_some(seconds)
            }
            Self::Inverse { pickup_a, a_s, b_s, exponent } => (amps > pickup_a)
                .then(|| a_s / libm::expm1(exponent * libm::log(amps / pickup_a)) + b_s),
        }
    }
}
