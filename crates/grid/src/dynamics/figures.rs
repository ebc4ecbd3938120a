//! The figures of frequency, from the forming units' polynomials.
//!
//! Those are sampled on every whole millisecond and on both sides of every change. The samples do not
//! depend on what is recorded.

use gridloom_core::{MetricValues, Time};

const SAMPLE: Time = Time::from_millis(1);
/// The rate of change is taken over so many samples.
const WINDOW: usize = 100;
/// A frequency has settled once it stays this near to its last value.
const SETTLED_HZ: f64 = 0.02;
/// A swing passes its last value too, so it must have stayed there for this long.
const SETTLED_FOR: Time = Time::from_secs(1);
/// Values that differ by less count as one in finding when that was.
const RESOLUTION_HZ: f64 = 1e-5;

/// The figures of one feeder, or of several.
#[derive(Clone, Copy, Default)]
pub struct DynamicFigures {
    /// The lowest and the highest frequency, each with its instant.
    pub lowest: Option<(f64, Time)>,
    pub highest: Option<(f64, Time)>,
    pub rocof: f64,
    pub outside_s: f64,
    /// [`Time::MAX`] for never.
    pub settled: Time,
    pub sharing_error: Option<f64>,
    pub loads_shed: u64,
    pub collapses: u64,
    pub steps: u64,
    /// How far the largest swing that was slept through could have gone: its imbalance times its droop.
    pub skipped_hz: f64,
}

impl DynamicFigures {
    pub fn merge(self, other: Self) -> Self {
        let pick = |a, b, sign: f64| {
            [a, b]
                .into_iter()
                .flatten()
                .min_by(|a: &(f64, Time), b| (sign * a.0).total_cmp(&(sign * b.0)))
        };
        DynamicFigures {
            lowest: pick(self.lowest, other.lowest, 1.0),
            highest: pick(self.highest, other.highest, -1.0),
            rocof: self.rocof.max(other.rocof),
            outside_s: self.outside_s.max(other.outside_s),
            settled: self.settled.max(other.settled),
            sharing_error: self
                .sharing_error
                .into_iter()
                .chain(other.sharing_error)
                .reduce(f64::max),
            loads_shed: self.loads_shed + other.loads_shed,
            collapses: self.collapses + other.collapses,
            steps: self.steps + other.steps,
            skipped_hz: self.skipped_hz.max(other.skipped_hz),
        }
    }

    /// Whether a swing that was skipped may have been larger than all that were followed.
    pub fn lacks_extremes(&self) -> bool {
        self.highest.zip(self.lowest).is_some_and(|(high, low)| high.0 - low.0 < self.skipped_hz)
    }

    pub fn write(&self, json: &mut MetricValues) {
        let if_any = |value: f64| self.lowest.map(|_| value);
        let [lowest, highest] =
            [self.lowest, self.highest].map(|it| it.filter(|_| !self.lacks_extremes()));
        let values = [
            ("frequency_min_hz", lowest.map(|it| it.0)),
            ("frequency_min_time_s", lowest.map(|it| it.1.secs_f64())),
            ("frequency_max_hz", highest.map(|it| it.0)),
            ("frequency_max_time_s", highest.map(|it| it.1.secs_f64())),
            ("rocof_max_hz_per_s", lowest.map(|_| self.rocof)),
            ("frequency_outside_s", if_any(self.outside_s)),
            ("sharing_error", self.sharing_error),
        ];
        json.extend(values.map(|(name, value)| (name.into(), value.into())));
        let settled = (self.settled < Time::MAX).then(|| self.settled.secs_f64());
        json.extend(self.lowest.map(|_| ("frequency_settled_s".into(), settled.into())));
        let counts = [
            ("loads_shed", self.loads_shed),
            ("collapses", self.collapses),
            ("dynamic_steps", self.steps),
        ];
        json.extend(counts.map(|(name, count)| (name.into(), count.into())));
    }
}

/// What is kept of one unit's frequency.
#[derive(Clone)]
struct History {
    /// The last samples on whole milliseconds, by their number; NaN while it was off.
    window: [f64; WINDOW],
    /// Each value that no later one has reached, with when it was last seen: upwards, and then
    /// downwards with the sign turned.
    peaks: [Vec<(f64, Time)>; 2],
}

impl History {
    fn note(&mut self, at: Time, hz: f64) {
        for (peaks, value) in self.peaks.iter_mut().zip([hz, -hz]) {
            while peaks.pop_if(|peak| peak.0 <= value).is_some() {}
            match peaks.last_mut() {
                Some(peak) if peak.0 - value < RESOLUTION_HZ => peak.1 = at,
                _ => peaks.push((value, at)),
            }
        }
    }

    fn settled(&self) -> Time {
        let last_beyond = |peaks: &Vec<(f64, Time)>| {
            let last = peaks.last()?.0;
            peaks.iter().rfind(|peak| peak.0 > last + SETTLED_HZ).map(|peak| peak.1)
        };
        self.peaks.iter().filter_map(last_beyond).max().unwrap_or(Time::ZERO)
    }
}

#[derive(Clone)]
pub struct FrequencyRecord {
    pub figures: DynamicFigures,
    limits: [f64; 2],
    /// One for each forming unit.
    histories: Vec<History>,
    /// The last sample's instant, and how far any unit was then beyond a limit.
    last: (Time, f64),
}

impl FrequencyRecord {
    pub fn new(units: usize, limits: [f64; 2], from: Time) -> Self {
        let history = History { window: [f64::NAN; WINDOW], peaks: Default::default() };
        let (figures, histories) = (DynamicFigures::default(), vec![history; units]);
        FrequencyRecord { figures, limits, histories, last: (from, f64::NAN) }
    }

    /// Leaves out all so far.
    pub fn restart(&mut self) {
        *self = Self::new(self.histories.len(), self.limits, self.last.0);
    }

    /// Takes in the time up to `until`. `hz` fills in each unit's frequency at an instant, or NaN if it is off.
    pub fn advance(&mut self, until: Time, is_steady: bool, mut hz: impl FnMut(Time, &mut [f64])) {
        let from = self.last.0;
        if until <= from {
            return;
        }
        let mut values = smallvec::SmallVec::<[f64; 16]>::from_elem(f64::NAN, self.histories.len());
        hz(from, &mut values);
        self.sample(from, &values);
        let mut at = Time::from_nanos(from.nanos().next_multiple_of(SAMPLE.nanos()));
        if is_steady && until - from > SAMPLE * (WINDOW as u64 + 1) {
            self.hold(&values);
            at = until;
        }
        while at < until {
            hz(at, &mut values);
            self.sample(at, &values);
            for (history, &hz) in self.histories.iter_mut().zip(&values) {
                let before =
                    std::mem::replace(&mut history.window[(at / SAMPLE) as usize % WINDOW], hz);
                self.figures.rocof = self.figures.rocof.max(rate(hz - before));
            }
            at += SAMPLE;
        }
        hz(until, &mut values);
        self.sample(until, &values);
    }

    /// Fills the windows with values that last for longer than one.
    fn hold(&mut self, values: &[f64]) {
        for (history, &hz) in self.histories.iter_mut().zip(values) {
            if history.window[0] != hz || history.window[1..].iter().any(|&it| it != hz) {
                let change =
                    history.window.iter().fold(0.0, |most: f64, it| most.max((hz - it).abs()));
                self.figures.rocof = self.figures.rocof.max(rate(change));
                history.window.fill(hz);
            }
        }
    }

    fn sample(&mut self, at: Time, values: &[f64]) {
        let (mut low, mut high) = (f64::NAN, f64::NAN);
        for (history, &hz) in self.histories.iter_mut().zip(values).filter(|it| !it.1.is_nan()) {
            history.note(at, hz);
            (low, high) = (low.min(hz), high.max(hz));
        }
        let figures = &mut self.figures;
        if !low.is_nan() {
            figures.lowest = figures.lowest.filter(|it| it.0 <= low).or(Some((low, at)));
            figures.highest = figures.highest.filter(|it| it.0 >= high).or(Some((high, at)));
        }
        let excess = f64::max(self.limits[0] - low, high - self.limits[1]);
        let (since, before) = std::mem::replace(&mut self.last, (at, excess));
        if excess > 0.0 || before > 0.0 {
            // It goes straight from one sample to the next.
            let share = (excess.max(0.0) + before.max(0.0)) / (excess.abs() + before.abs());
            figures.outside_s += share.min(1.0) * (at - since).secs_f64();
        }
    }

    pub fn finish(&self) -> DynamicFigures {
        let settled = self.histories.iter().map(History::settled).max().unwrap_or(Time::ZERO);
        let holds = settled == Time::ZERO || settled + SETTLED_FOR <= self.last.0;
        let settled = if holds && self.figures.collapses == 0 { settled } else { Time::MAX };
        DynamicFigures { settled, ..self.figures }
    }
}

/// In hertz a second, for a change over the window.
fn rate(change: f64) -> f64 {
    change.abs() * (1.0 / (SAMPLE * WINDOW as u64).secs_f64())
}
