//! A condition on a run's metrics.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::str::FromStr;

/// Two-letter signs come first, since each begins with a one-letter one.
const SIGNS: [(&str, &[Ordering]); 6] = [
    ("<=", &[Less, Equal]),
    (">=", &[Greater, Equal]),
    ("==", &[Equal]),
    ("!=", &[Less, Greater]),
    ("<", &[Less]),
    (">", &[Greater]),
];

/// Comparisons joined by `and`, such as `grid.v_min_pu >= 0.95 and messages.lost < 10`.
#[derive(Debug, Clone, PartialEq)]
pub struct Condition(Vec<(String, &'static [Ordering], f64)>);

impl FromStr for Condition {
    type Err = String;

    fn from_str(text: &str) -> Result<Condition, String> {
        let comparison = |text: &str| {
            let split = |&(sign, holds): &(&str, _)| Some((text.split_once(sign)?, holds));
            let ((metric, bound), holds) = SIGNS.iter().find_map(split)?;
            let bound = bound.trim().parse().ok().filter(|bound: &f64| bound.is_finite())?;
            Some((metric.trim().to_owned(), holds, bound))
        };
        let example = "a figure, a sign and a plain number, such as `grid.v_min_pu >= 0.95`";
        let parts = text
            .split(" and ")
            .map(|part| comparison(part).ok_or(format!("`{part}` is not {example}")));
        parts.collect::<Result<_, _>>().map(Condition)
    }
}

impl std::fmt::Display for Condition {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.iter().enumerate().try_for_each(|(index, (metric, holds, bound))| {
            let sign = SIGNS.iter().find(|(_, own)| own == holds).map_or("", |(sign, _)| sign);
            write!(f, "{}{metric} {sign} {bound}", if index == 0 { "" } else { " and " })
        })
    }
}

impl Condition {
    /// Each comparison's metric and number.
    pub(super) fn bounds(&self) -> impl Iterator<Item = (&str, f64)> {
        self.0.iter().map(|(metric, _, bound)| (metric.as_str(), *bound))
    }

    /// The metrics that it looks at.
    pub fn metrics(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(metric, ..)| metric.as_str())
    }

    /// Whether it holds. It does not if a metric is missing. "Never" is given as infinite.
    pub fn holds(&self, value_of: impl Fn(&str) -> Option<f64>) -> bool {
        self.0.iter().all(|(metric, holds, bound)| {
            value_of(metric)
                .and_then(|value| value.partial_cmp(bound))
                .is_some_and(|o| holds.contains(&o))
        })
    }
}
