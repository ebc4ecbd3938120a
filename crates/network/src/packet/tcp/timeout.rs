//! The retransmission time-out (RFC 6298).

use gridloom_core::Time;

const LONGEST: Time = Time::from_secs(60);
/// With the default settings this keeps a SYN going for the three minutes of RFC 9293, 3.8.3.
const LONGEST_FOR_SYN: Time = Time::from_secs(120);
const CLOCK_GRANULARITY: u64 = 1_000_000;

#[derive(Debug)]
pub(super) struct Timeout {
    least: Time,
    /// SRTT and RTTVAR in nanoseconds.
    estimate: Option<(u64, u64)>,
    backoffs: u32,
    /// These outlast progress, until a round trip is measured (Karn). Otherwise a path that has
    /// become slower than the time-out would have every segment sent twice, and never be measured.
    doublings: u32,
}

impl Timeout {
    pub fn new(least: Time) -> Timeout {
        Timeout { least, estimate: None, backoffs: 0, doublings: 0 }
    }

    #[inline]
    pub fn measure(&mut self, round_trip: Time) {
        self.doublings = 0;
        let sample = round_trip.min(Time::from_secs(3600)).nanos();
        self.estimate = Some(match self.estimate {
            None => (sample, sample / 2),
            Some((mean, spread)) => {
                ((7 * mean + sample) / 8, (3 * spread + mean.abs_diff(sample)) / 4)
            }
        });
    }

    /// How often it has expired since the last progress.
    pub fn backoffs(&self) -> u32 {
        self.backoffs
    }

    pub fn back_off(&mut self) {
        self.backoffs = self.backoffs.saturating_add(1);
        self.doublings = self.doublings.saturating_add(1);
    }

    #[inline]
    pub fn note_progress(&mut self) {
        self.backoffs = 0;
    }

    /// Forgets every expiry, as when the connection changes state.
    pub fn restart(&mut self) {
        (self.backoffs, self.doublings) = (0, 0);
    }

    #[inline]
    pub fn current(&self) -> Time {
        let base = match self.estimate {
            Some((mean, spread)) => Time::from_nanos(mean + CLOCK_GRANULARITY.max(4 * spread)),
            // Section 5.7: there is no estimate only if the SYN timed out.
            None => Time::from_secs(3),
        };
        self.backed_off(base.max(self.least)).min(LONGEST)
    }

    pub fn for_syn(&self, first: Time) -> Time {
        self.backed_off(first).min(LONGEST_FOR_SYN)
    }

    /// SRTT; zero until a round trip has been measured.
    #[inline]
    pub fn smoothed_round_trip(&self) -> Time {
        Time::from_nanos(self.estimate.map_or(0, |(mean, _)| mean))
    }

    #[inline]
    fn backed_off(&self, base: Time) -> Time {
        base * (1 << self.doublings.min(20))
    }
}
