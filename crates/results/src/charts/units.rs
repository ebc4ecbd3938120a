//! The powers and frequencies of the dynamic units.

use gridloom_core::record::{Sample, SeriesName};
use gridloom_core::{Assembly, PointId};

use super::Series;
use super::gather::series;
use super::trace::Trace;

const MOST_UNITS: usize = 10;
/// A unit has only some of these.
const QUANTITIES: [&str; 4] = ["hz", "metered_kw", "metered_kvar", "speed_pu"];

/// Reads the first units after each step of their integration.
#[derive(Debug, Default)]
pub(super) struct UnitGatherer {
    traces: Vec<(SeriesName, PointId, Trace)>,
    pub in_all: usize,
}

impl UnitGatherer {
    pub fn new(assembly: &mut Assembly) -> UnitGatherer {
        let Ok(grid) = assembly.grid() else { return UnitGatherer::default() };
        let (units, mut traces) = (grid.dynamic_units(), Vec::new());
        for &unit in units.iter().take(MOST_UNITS) {
            let owner = grid.inventory().devices[unit].name.clone();
            for quantity in QUANTITIES {
                if let Ok(point) = grid.point(&owner, quantity) {
                    let name = quantity.trim_start_matches("metered_").into();
                    traces.push((
                        SeriesName { owner: owner.as_str().into(), name },
                        point,
                        Trace::default(),
                    ));
                }
            }
        }
        UnitGatherer { traces, in_all: units.len() }
    }

    pub fn sample(&mut self, sample: &mut Sample<'_>) {
        let Some(grid) = sample.grid.as_mut().filter(|_| sample.solved) else { return };
        for (name, point, trace) in &mut self.traces {
            // A unit that is off reads 0 Hz, and has no frequency to draw.
            let value =
                grid.read(sample.now, *point).ok().filter(|&it| it != 0.0 || name.name != "hz");
            trace.add(sample.now, value.unwrap_or(f64::NAN));
        }
    }

    pub fn series(&self) -> Vec<Series> {
        self.traces.iter().map(|(name, _, trace)| series(name, trace)).collect()
    }
}
