//! Means over seeds, with their confidence.

use distrs::StudentsT;

/// The mean of some runs' metrics.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
pub struct Estimate {
    /// How many runs gave the metric.
    pub runs: usize,
    /// The mean.
    pub mean: f64,
    /// The 95 % confidence interval, from Student's t; none for a single run.
    pub interval: Option<[f64; 2]>,
}

impl Estimate {
    /// The estimate from independent values, if there are any.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Estimate> {
        let values: Vec<f64> = values.into_iter().collect();
        let (first, count) = (*values.first()?, values.len() as f64);
        // Summing differences keeps the mean of equal values exact.
        let mean = first + values.iter().map(|value| value - first).sum::<f64>() / count;
        let interval = (values.len() > 1).then(|| {
            let squares: f64 = values.iter().map(|value| (value - mean) * (value - mean)).sum();
            let half =
                StudentsT::ppf(0.975, count - 1.0) * (squares / (count - 1.0) / count).sqrt();
            [mean - half, mean + half]
        });
        Some(Estimate { runs: values.len(), mean, interval })
    }

    /// Whether a difference may be chance, if it is the pick of so many. One in twenty would
    /// otherwise pass by luck, so the interval is widened as by Bonferroni. One run cannot tell.
    pub(super) fn may_be_chance(&self, among: usize) -> bool {
        let t = |tail: f64| StudentsT::ppf(1.0 - tail, self.runs as f64 - 1.0);
        let widening = || t(0.025 / among.max(1) as f64) / t(0.025);
        self.interval.is_some_and(|[_, high]| self.mean.abs() <= (high - self.mean) * widening())
    }
}

/// How many of some runs gave a metric, and why the others did not.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
pub struct Coverage {
    /// The runs that gave it.
    pub given: usize,
    /// Those in which the thing that it times never happened.
    pub never: usize,
    /// The other complete runs, in which it does not apply or was not reported.
    pub missing: usize,
    /// Those that failed.
    pub failed: usize,
    /// Those that an interrupted sweep did not make.
    pub not_run: usize,
}

impl Coverage {
    /// How many runs there are.
    pub fn runs(&self) -> usize {
        self.given + self.never + self.missing + self.failed + self.not_run
    }

    /// Whether every run gave the metric.
    pub fn is_whole(&self) -> bool {
        self.given == self.runs()
    }
}

/// Such as `1 of 6 runs; 4 never, 1 failed`.
impl std::fmt::Display for Coverage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} of {} runs", self.given, self.runs())?;
        let reasons = [
            (self.never, "never"),
            (self.missing, "without it"),
            (self.failed, "failed"),
            (self.not_run, "not run"),
        ];
        let mut reasons = reasons.iter().filter(|(count, _)| *count > 0).enumerate();
        reasons.try_for_each(|(index, (count, why))| {
            write!(f, "{} {count} {why}", if index == 0 { ';' } else { ',' })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_follows_the_table_of_students_t() {
        // 1 to n have the variance n (n + 1) / 12.
        for (n, t) in [(2, 12.706), (3, 4.303), (5, 2.776), (10, 2.262), (31, 2.042)] {
            let estimate = Estimate::of((1..=n).map(f64::from)).unwrap();
            let (mean, error) = (f64::from(n + 1) / 2.0, (f64::from(n + 1) / 12.0).sqrt());
            assert_eq!(estimate.mean, mean);
            assert!(((estimate.interval.unwrap()[1] - mean) / error - t).abs() < 5e-4, "{n}");
        }
        assert_eq!(Estimate::of([4.0]).unwrap().interval, None);
    }

    #[test]
    fn the_pick_of_many_differences_must_be_clearer() {
        // Here t is 3 / √0.5 = 4.24. With 4 degrees of freedom the table has 3.495 for 97.5 %, and
        // 4.604 for 99 %.
        let estimate = Estimate::of((1..=5).map(f64::from)).unwrap();
        assert_eq!([1, 2, 5].map(|among| estimate.may_be_chance(among)), [false, false, true]);
    }
}
