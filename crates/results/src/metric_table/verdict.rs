//! Whether a metric has changed, and whether for the worse.

use gridloom_core::metric::{MetricDef, Worse};
use serde::Serialize;

/// Sums over other steps differ by this share.
const ROUNDING: f64 = 1e-12;
/// The power flow is solved to this many per unit by default.
const SOLVER_TOLERANCE: f64 = 1e-6;
/// Each of two runs may be off by its tolerance, and their controllers then act on those errors.
const TOLERANCES_TO_JUDGE: f64 = 10.0;

/// How a metric in one run stands to that in another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// It has not changed.
    Same,
    /// It shows less harm.
    Better,
    /// It shows more harm.
    Worse,
    /// It has changed, and that is not judged.
    Changed,
}

impl Verdict {
    /// Judges the change from `first` to `other`. "Never" is infinite.
    pub fn of(def: &MetricDef, first: f64, other: f64) -> Verdict {
        let harm = |value: f64| match def.worse {
            Worse::Higher => def.ideal.map_or(value, |ideal| value.max(ideal)),
            Worse::Lower => -def.ideal.map_or(value, |ideal| value.min(ideal)),
            Worse::Neither => 0.0,
        };
        match harm(other).partial_cmp(&harm(first)) {
            Some(std::cmp::Ordering::Greater) => Verdict::Worse,
            Some(std::cmp::Ordering::Less) => Verdict::Better,
            _ => Verdict::Changed,
        }
    }
}

/// Whether two values of the metric at `key` differ by no more than its numerical error.
pub fn is_same(key: &str, def: &MetricDef, a: f64, b: f64) -> bool {
    is_within(key, def, [a, b], SOLVER_TOLERANCE)
}

/// Whether two values are far enough apart for one to be called better, given the looser of their
/// runs' tolerances.
pub fn is_resolved(key: &str, def: &MetricDef, a: f64, b: f64, tolerance: f64) -> bool {
    !is_within(key, def, [a, b], TOLERANCES_TO_JUDGE * tolerance)
}

/// The tolerance of the power flow, from a scenario's table `grid`.
pub fn solver_tolerance(grid: Option<&toml::Value>) -> f64 {
    grid.and_then(|grid| grid.get("tolerance")?.as_float()).unwrap_or(SOLVER_TOLERANCE)
}

fn is_within(key: &str, def: &MetricDef, [a, b]: [f64; 2], solver_error: f64) -> bool {
    // Times and counts are exact, whoever gives them.
    let is_solved = def.unit == "pu" || (key.starts_with("grid.") && def.unit != "s");
    let size = a.abs().max(b.abs());
    let error = if is_solved { solver_error * size.max(1.0) } else { ROUNDING * size };
    let are_counts = a.fract() == 0.0 && b.fract() == 0.0;
    a == b || (!are_counts && size.is_finite() && (a - b).abs() <= error)
}

/// The size of a change, from 0 to 1, by which metrics of different units can be ordered. A change
/// to or from "never" is the greatest.
pub fn relative_change(def: &MetricDef, a: f64, b: f64) -> f64 {
    // A voltage is never far from its ideal, so it is sized against the usual band of a tenth.
    let whole = def.ideal.filter(|&ideal| ideal > 0.0).map_or(a.abs().max(b.abs()), |it| it / 10.0);
    if a == b { 0.0 } else { ((a - b).abs() / whole).min(1.0) }
}

#[cfg(test)]
mod tests {
    use gridloom_core::metric::Metrics;

    use super::*;

    #[test]
    fn a_voltage_is_judged_only_on_its_own_side_of_1_pu() {
        let judge = |key, a, b| Verdict::of(&Metrics::default().get(key).unwrap(), a, b);
        assert_eq!(judge("grid.v_min_pu", 0.98, 0.96), Verdict::Worse);
        assert_eq!(judge("grid.v_min_pu", 0.96, 1.02), Verdict::Better);
        assert_eq!(judge("grid.v_min_pu", 1.03, 1.01), Verdict::Changed);
        assert_eq!(judge("grid.v_max_pu", 0.97, 0.99), Verdict::Changed);
        assert_eq!(judge("grid.v_max_pu", 0.99, 1.06), Verdict::Worse);
    }

    #[test]
    fn a_change_is_sized_against_the_larger_value_or_the_voltage_band() {
        let size = |key, a, b| relative_change(&Metrics::default().get(key).unwrap(), a, b);
        assert_eq!(size("grid.loss_kwh", 3.0, 4.0), 0.25);
        assert_eq!(size("grid.v_min_pu", 1.0, 0.9375), 0.625);
        assert_eq!(size("grid.frequency_settled_s", 3.0, f64::INFINITY), 1.0);
        assert_eq!(size("grid.loss_kwh", 0.0, 0.0), 0.0);
    }

    #[test]
    fn only_the_solvers_metrics_have_its_error() {
        let same = |key, a, b| is_same(key, &Metrics::default().get(key).unwrap_or_default(), a, b);
        assert!(same("grid.v_min_pu", 0.95, 0.95 + 6.7e-11));
        assert!(same("grid.unbalance_max", 1e-16, 3e-9));
        assert!(!same("grid.v_min_pu", 0.95, 0.95001));
        assert!(!same("grid.tap_operations", 5e6, 5e6 + 1.0));
        assert!(!same("grid.overload_s", 3600.0, 3600.001));
        assert!(!same("agents.mine.error_rate", 1e-12, 2e-12));
        assert!(!same("agents.mine.restored_s", 60.5, f64::INFINITY));
    }
}
