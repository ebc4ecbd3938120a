//! The instants at which OpenDSS's pending control actions fall due.
//!
//! OpenDSS keeps time in floating point, and lists its queue to nine digits. So each action's
//! delay is recovered when it first appears, and added to gridloom's own clock.

use gridloom_core::Time;

/// Delays are taken to be whole numbers of this. The listing is ten times finer.
const DELAY_STEP: Time = Time::from_nanos(100_000);

/// Beyond the rounding of a clock that has run for a year, in seconds.
const ROUNDING_S: f64 = 2e-8;

#[derive(Clone, Copy)]
struct Action {
    handle: u64,
    due: Time,
    /// OpenDSS's clock must have reached this for it to act.
    clock_s: f64,
}

#[derive(Default)]
pub struct Queue(Vec<Action>);

impl Queue {
    /// Takes the listing after a solve at `now`, for which OpenDSS's clock stood at `clock_s`.
    pub fn update(&mut self, listing: &[String], now: Time, clock_s: f64) -> Result<(), String> {
        let action = |line: &String| {
            let mut fields = line.split(',').map(str::trim);
            let handle = fields.next()?.parse().ok()?;
            let mut number = || fields.next()?.parse::<f64>().ok();
            let listed_s = number()? * 3600.0 + number()?;
            let known = self.0.iter().find(|action| action.handle == handle && action.due > now);
            let steps = ((listed_s - clock_s) / DELAY_STEP.secs_f64()).round();
            let delay = DELAY_STEP * steps.clamp(1.0, 1e13) as u64;
            let clock_s = clock_s + delay.secs_f64() + ROUNDING_S;
            Some(known.copied().unwrap_or(Action { handle, due: now + delay, clock_s }))
        };
        let read =
            |line| action(line).ok_or_else(|| format!("OpenDSS lists an action as `{line}`"));
        self.0 = listing.iter().map(read).collect::<Result<_, _>>()?;
        Ok(())
    }

    pub fn next(&self) -> Time {
        self.0.iter().map(|action| action.due).fold(Time::MAX, Time::min)
    }

    /// The least that OpenDSS's clock must show for all that is due by `now` to act.
    pub fn clock_s(&self, now: Time) -> f64 {
        self.0.iter().filter(|it| it.due <= now).map(|it| it.clock_s).fold(0.0, f64::max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_action_falls_due_a_whole_delay_after_the_nanosecond_that_caused_it() {
        let (mut queue, now) = (Queue::default(), Time::from_nanos(3_590_123_456_789));
        let listing = ["7, 1, 5.12345779, 0, 0, reg1 ".to_owned()];
        queue.update(&listing, now, 3_590.123_457_789).unwrap();
        let due = now + Time::from_secs(15);
        assert_eq!(queue.next(), due);
        queue.update(&listing, now + Time::from_nanos(77), 3_590.123_457_866).unwrap();
        assert_eq!(queue.next(), due);
        assert_eq!(queue.clock_s(now), 0.0);
        assert!((0.0..1e-7).contains(&(queue.clock_s(due) - 3_605.123_457_789)));
        queue.update(&[], due, 3605.2).unwrap();
        assert_eq!(queue.next(), Time::MAX);
    }
}
