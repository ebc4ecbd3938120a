//! What is measured of one feeder over time, for `summary.json` and the report.

mod integrals;
mod limits;
mod outages;

pub use integrals::{Counts, Integrals};
pub use limits::{Connections, ExtremeState, LimitMonitor, Measure, Outside, Place, Worst};
pub use outages::{LONGEST_MOMENTARY, Outage, OutageTotals, Outages};
