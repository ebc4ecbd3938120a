//! The congestion window: NewReno (RFC 5681) and CUBIC (RFC 9438).

use gridloom_core::Time;

use super::segment::MSS;
use crate::spec::{Congestion, TcpSpec};

#[derive(Debug)]
pub(super) struct Window {
    /// cwnd, in bytes.
    pub size: u64,
    /// ssthresh, in bytes.
    threshold: u64,
    cubic: Option<Box<Cubic>>,
}

/// An acknowledgement of new data outside fast recovery.
pub(super) struct Progress {
    pub now: Time,
    pub bytes: u64,
    pub round_trip: Option<Time>,
    pub smoothed_round_trip: Time,
    /// How many bytes have been acknowledged, and sent, in all.
    pub acked: u64,
    pub sent: u64,
    /// Whether the window, not the application, has lately held the sender back.
    pub window_limited: bool,
    /// Whether the application has nothing more to send.
    pub drained: bool,
}

impl Window {
    pub fn new(spec: &TcpSpec) -> Window {
        let cubic = (spec.congestion == Congestion::Cubic).then(Box::default);
        Window { size: u64::from(spec.initial_window) * MSS, threshold: u64::MAX, cubic }
    }

    #[inline]
    pub fn grow(&mut self, progress: &Progress) {
        let slow_start = self.size < self.threshold;
        let counted = progress.bytes.min(MSS);
        let Some(cubic) = &mut self.cubic else {
            // Equations 2 and 3: each acknowledgement counts for at most one segment.
            self.size += if slow_start { counted } else { (counted * MSS / self.size).max(1) };
            return;
        };
        cubic.least_round_trip =
            cubic.least_round_trip.into_iter().chain(progress.round_trip).min();
        if progress.window_limited {
            if !slow_start {
                self.size += cubic.increase(self.size, progress);
            } else if cubic.start.should_end(self.size, cubic.least_round_trip, progress) {
                (self.threshold, cubic.cwnd_prior) = (self.size, segments(self.size));
            } else {
                self.size += progress.bytes.min(2 * MSS);
            }
        }
        // Section 5.8: neither the window nor its clock runs while the application is idle.
        if let Some(epoch) = &mut cubic.epoch
            && (progress.drained || !progress.window_limited)
        {
            epoch.paused.get_or_insert(progress.now);
        }
    }

    /// Goes back to slow start from at most this many segments.
    pub fn restart(&mut self, segments: u32) {
        self.size = self.size.min(u64::from(segments) * MSS);
        if let Some(cubic) = &mut self.cubic {
            (cubic.epoch, cubic.start) = Default::default();
        }
    }

    /// Answers a loss that duplicate acknowledgements revealed.
    pub fn reduce(&mut self, outstanding: u64) {
        let kept = match &mut self.cubic {
            Some(cubic) => cubic.reduce(self.size),
            // Equation 4. Limited transmit does not count, and a window holds whole segments.
            None => outstanding.min(self.size - self.size % MSS) / 2,
        };
        self.threshold = kept.max(2 * MSS);
        self.size = self.threshold;
    }

    /// Answers a time-out. Only the first for a segment lowers the threshold.
    pub fn collapse(&mut self, outstanding: u64, first: bool) {
        if first {
            self.reduce(outstanding);
        }
        self.size = MSS;
        if let Some(cubic) = &mut self.cubic {
            // Section 4.8.
            (cubic.w_max, cubic.epoch, cubic.start) = Default::default();
        }
    }
}

const C: f64 = 0.4;
const BETA: f64 = 0.7;

fn segments(bytes: u64) -> f64 {
    bytes as f64 / MSS as f64
}

/// Windows here are in segments, as in the RFC.
#[derive(Debug, Default)]
struct Cubic {
    w_max: f64,
    /// The window when the threshold was last set.
    cwnd_prior: f64,
    epoch: Option<Epoch>,
    least_round_trip: Option<Time>,
    /// Growth that has not yet made a whole byte.
    remainder: f64,
    start: HyStart,
}

#[derive(Debug)]
struct Epoch {
    start: Time,
    /// Since when its clock has stood still.
    paused: Option<Time>,
    k: f64,
    w_est: f64,
}

impl Cubic {
    fn increase(&mut self, bytes: u64, progress: &Progress) -> u64 {
        let [cwnd, acked] = [bytes, progress.bytes].map(segments);
        let epoch = self.epoch.get_or_insert_with(|| {
            self.w_max = self.w_max.max(cwnd);
            let k = libm::cbrt((self.w_max - cwnd) / C);
            Epoch { start: progress.now, paused: None, k, w_est: cwnd }
        });
        epoch.start += epoch.paused.take().map_or(Time::ZERO, |since| progress.now - since);
        let w_cubic = |t: Time| {
            let offset = t.secs_f64() - epoch.k;
            C * offset * offset * offset + self.w_max
        };
        let t = progress.now - epoch.start;
        let (present, ahead) = (w_cubic(t), w_cubic(t + progress.smoothed_round_trip));
        // Section 4.3: never slower than Reno would be.
        let alpha =
            if epoch.w_est < self.cwnd_prior { 3.0 * (1.0 - BETA) / (1.0 + BETA) } else { 1.0 };
        epoch.w_est += alpha * acked / cwnd;
        let growth = match present < epoch.w_est {
            true => (epoch.w_est - cwnd).max(0.0),
            false => (ahead.clamp(cwnd, 1.5 * cwnd) - cwnd) * (acked / cwnd).min(1.0),
        };
        let bytes = self.remainder + growth * MSS as f64;
        self.remainder = bytes - bytes.floor();
        bytes as u64
    }

    /// Sections 4.6 and 4.7, with fast convergence.
    fn reduce(&mut self, bytes: u64) -> u64 {
        let cwnd = segments(bytes);
        self.w_max = if cwnd < self.w_max { cwnd * (1.0 + BETA) / 2.0 } else { cwnd };
        (self.cwnd_prior, self.epoch) = (cwnd, None);
        (bytes as f64 * BETA) as u64
    }
}

/// Ends slow start before it overfills a queue (Ha and Rhee's hybrid slow start).
#[derive(Debug, Default)]
struct HyStart {
    /// The round ends when this many bytes have been acknowledged.
    round_end: u64,
    round_start: Time,
    /// The last of the closely spaced acknowledgements that opened the round.
    train_end: Time,
    samples: u32,
    least_sample: Time,
}

impl HyStart {
    const LEAST_WINDOW: u64 = 16 * MSS;
    const TRAIN_GAP: Time = Time::from_millis(2);
    const SAMPLES: u32 = 8;

    fn should_end(&mut self, window: u64, least: Option<Time>, progress: &Progress) -> bool {
        let now = progress.now;
        if progress.acked > self.round_end {
            let (round_end, least_sample) = (progress.sent, Time::MAX);
            *self =
                HyStart { round_end, round_start: now, train_end: now, samples: 0, least_sample };
        }
        let (Some(least), Some(sample)) = (least, progress.round_trip) else { return false };
        if now - self.train_end <= HyStart::TRAIN_GAP {
            self.train_end = now;
        }
        if self.samples < HyStart::SAMPLES {
            (self.samples, self.least_sample) = (self.samples + 1, self.least_sample.min(sample));
        }
        let pipe_is_full = self.train_end - self.round_start > least / 2;
        let margin = (least / 8).clamp(Time::from_millis(4), Time::from_millis(16));
        let queue_grows = self.samples == HyStart::SAMPLES && self.least_sample > least + margin;
        window >= HyStart::LEAST_WINDOW && (pipe_is_full || queue_grows)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A window of 100 segments that has just met a loss.
    fn reduced(w_max: f64) -> Window {
        let cubic = Some(Box::new(Cubic { w_max, ..Cubic::default() }));
        let mut window = Window { size: 100 * MSS, threshold: 0, cubic };
        window.reduce(100 * MSS);
        window
    }

    /// Acknowledges one window at `now`, and gives the new one in segments.
    fn round(window: &mut Window, now: Time, round_trip: Time, drained: bool) -> f64 {
        for left in (0..window.size / MSS).rev() {
            window.grow(&Progress {
                now,
                bytes: MSS,
                round_trip: Some(round_trip),
                smoothed_round_trip: round_trip,
                acked: 0,
                sent: 0,
                window_limited: true,
                drained: drained && left == 0,
            });
        }
        segments(window.size)
    }

    #[test]
    fn cubic_gains_a_whole_segment_a_round_only_beyond_the_window_that_it_had() {
        // Fast convergence makes W_max 85. On so short a path Reno's estimate is the window.
        let (mut window, short) = (reduced(200.0), Time::from_micros(100));
        let sizes: Vec<f64> =
            (0..70).map(|n| round(&mut window, short * n, short, false)).collect();
        let gain_beyond = |size: f64| {
            let place = sizes.partition_point(|&other| other < size);
            sizes[place + 1] - sizes[place]
        };
        assert!((gain_beyond(90.0) - 0.9 / 1.7).abs() < 0.02, "{sizes:?}");
        assert!((gain_beyond(101.0) - 1.0).abs() < 0.02, "{sizes:?}");
    }

    #[test]
    fn cubic_takes_up_its_curve_where_an_idle_time_began() {
        let size_after = |idle: Time| {
            let (mut window, long) = (reduced(0.0), Time::from_millis(500));
            (0..20).for_each(|n| _ = round(&mut window, long * n, long, n == 19));
            (19..24).map(|n| round(&mut window, idle + long * n, long, false)).last().unwrap()
        };
        // K is 4.22 s, so at 11.5 s the curve is at 100 + 0.4 × 7.28³ = 254, and a round later 288.
        assert!((254.0..288.0).contains(&size_after(Time::ZERO)));
        assert_eq!(size_after(Time::from_secs(3600)), size_after(Time::ZERO));
    }
}
