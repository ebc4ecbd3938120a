//! The feeders on the map.

use gridloom_core::Time;
use gridloom_core::grid::{Inventory, Picture};
use serde::{Deserialize, Serialize};

use super::place;

/// Of feeders with more buses than this between them, an even sample is drawn.
const MOST_BUSES: usize = 120_000;

/// The buses that are drawn, which are numbered by their order here, and what joins them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Buses {
    /// How many the grid has.
    pub in_all: usize,
    /// Each bus's name.
    pub name: Vec<String>,
    /// Its feeder's index.
    pub feeder: Vec<u32>,
    /// Its coordinates, from the first bus of its feeder that has any.
    pub place: Vec<Option<[f32; 2]>>,
    /// The two ends of each line and transformer.
    pub branches: Vec<[u32; 2]>,
    /// Each branch's name.
    pub branch_name: Vec<String>,
    /// Its length, if it is a line that has one.
    pub branch_m: Vec<Option<f32>>,
    /// The buses at which a feeder is supplied.
    pub sources: Vec<u32>,
    /// The other devices, each with its bus.
    pub devices: Vec<(String, u32)>,
}

/// The feeders at one moment.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct GridState {
    /// The moment.
    pub time_s: f64,
    /// For each bus, the voltage of the phase that is furthest beyond a limit or else nearest to
    /// one, in units of 0.0001 pu.
    pub voltages: Vec<Option<u16>>,
    /// How much higher, in the same units, its phase at the other end of the range is.
    pub spreads: Vec<i32>,
    /// The branches that are open in any phase.
    pub open: Vec<u32>,
    /// The buses that are in an island.
    pub islanded: Vec<u32>,
    /// The buses with a phase that has no supply, beside those that `voltages` has.
    pub partly_dark: Vec<u32>,
}

#[derive(Debug, Default)]
pub(super) struct GridLayer {
    pub buses: Buses,
    pub states: Vec<GridState>,
    /// Each branch's index among the inventory's devices, in rising order.
    devices: Vec<usize>,
    /// For each of the inventory's buses, its number on the map.
    pub drawn: Vec<Option<u32>>,
    limits_pu: [f64; 2],
}

impl GridLayer {
    pub fn new(inventory: &Inventory, limits_pu: [f64; 2]) -> GridLayer {
        let mut layer = GridLayer { limits_pu, ..GridLayer::default() };
        let buses = &mut layer.buses;
        buses.in_all = inventory.buses.len();
        let every = buses.in_all.div_ceil(MOST_BUSES);
        for feeder in inventory.buses.chunk_by(|a, b| a.feeder == b.feeder) {
            let is_drawn = feeder[0].feeder.is_multiple_of(every);
            let numbers = (buses.name.len() as u32..).take(feeder.len());
            layer.drawn.extend(numbers.map(|number| is_drawn.then_some(number)));
            if !is_drawn {
                continue;
            }
            // Map coordinates run to millions, which would use up single precision.
            let [x0, y0] = feeder.iter().find_map(|bus| bus.coordinates).unwrap_or_default();
            for bus in feeder {
                buses.name.push(bus.name.clone());
                buses.feeder.push(bus.feeder as u32);
                buses.place.push(place(bus.coordinates.map(|[x, y]| [x - x0, y - y0])));
            }
        }
        for (index, device) in inventory.devices.iter().enumerate() {
            let Some((&first, others)) = device.buses.split_first() else { continue };
            let Some(first) = layer.drawn[first] else { continue };
            if device.class == "vsource" {
                buses.sources.push(first);
            }
            if others.iter().all(|&other| other == device.buses[0]) {
                buses.devices.push((device.name.clone(), first));
            }
            for (position, &other) in others.iter().enumerate() {
                if let Some(end) = layer.drawn[other]
                    && !device.buses[..=position].contains(&other)
                {
                    buses.branches.push([first, end]);
                    buses.branch_name.push(device.name.clone());
                    buses.branch_m.push(device.length_m.map(|metres| metres as f32));
                    layer.devices.push(index);
                }
            }
        }
        layer
    }

    pub fn size(&self) -> usize {
        self.buses.name.len()
    }

    pub fn add_state(&mut self, now: Time, picture: &Picture) {
        let state = self.state(now, picture);
        let repeats = |last: &GridState| {
            (&last.voltages, &last.spreads, &last.open, &last.islanded, &last.partly_dark)
                == (
                    &state.voltages,
                    &state.spreads,
                    &state.open,
                    &state.islanded,
                    &state.partly_dark,
                )
        };
        if !self.states.last().is_some_and(repeats) {
            self.states.push(state);
        }
    }

    pub fn state(&self, at: Time, picture: &Picture) -> GridState {
        let [low_limit, high_limit] = self.limits_pu;
        let worst_and_spread = |&[low, high]: &[f64; 2]| {
            let is_low = low_limit - low >= high - high_limit;
            let phases = if is_low { [low, high] } else { [high, low] };
            let [worst, other] = phases.map(|pu| (pu * 1e4 + 0.5) as u16);
            let is_known = low.is_finite() && high.is_finite();
            (is_known.then_some(worst), i32::from(other) - i32::from(worst))
        };
        let drawn = picture.voltages.iter().zip(&self.drawn).filter(|(_, number)| number.is_some());
        let (voltages, spreads) = drawn.map(|(range, _)| worst_and_spread(range)).unzip();
        let branches_of = |&device: &usize| {
            let before = |device| self.devices.partition_point(|&other| other < device) as u32;
            before(device)..before(device + 1)
        };
        GridState {
            time_s: at.secs_f64(),
            voltages,
            spreads,
            open: picture.open.iter().flat_map(branches_of).collect(),
            islanded: picture.islanded.iter().filter_map(|&bus| self.drawn[bus]).collect(),
            partly_dark: picture.partly_dark.iter().filter_map(|&bus| self.drawn[bus]).collect(),
        }
    }
}
