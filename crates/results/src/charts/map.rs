//! The feeders and the network as a drawing, at some moments of the run.

mod grid;
mod network;

use gridloom_core::grid::GridRecord;
use gridloom_core::record::{EventRecord, Sample};
use gridloom_core::{Assembly, Time};
use serde::{Deserialize, Serialize};

pub(crate) use self::grid::{Buses, GridState};
pub(crate) use self::network::{NetworkState, Nodes};

use self::grid::GridLayer;
use self::network::NetworkLayer;
use super::events::{Span, Spans};
use super::traffic::NodeTallies;

/// A run of any length gets moments with about this many voltages together, which take a few
/// milliseconds, and a few moments at least.
const VALUES: usize = 30_000;
const FEW_MOMENTS: usize = 5;
/// A moment costs as much as a few solves, so this many earn one more, up to `MOST_VALUES`.
const SOLVES_PER_MOMENT: u32 = 300;
const MOST_VALUES: usize = 400_000;
const MOST_MOMENTS: usize = 120;

/// A drawing and its states. A state holds until the next.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Map {
    /// The moments at which the states are known to hold.
    pub moments_s: Vec<f64>,
    /// The feeders.
    pub buses: Buses,
    /// Their states.
    pub grid_states: Vec<GridState>,
    /// The states with the lowest and the highest voltage and the worst overload, if they fell
    /// between the moments. Each has only the feeder where that was.
    pub extreme_states: Vec<GridState>,
    /// The first short circuits, each from when it struck until it was gone.
    pub faults: Vec<Span>,
    /// How many there were in all.
    pub faults_in_all: u64,
    /// The network.
    pub nodes: Nodes,
    /// Its states.
    pub network_states: Vec<NetworkState>,
}

/// Takes the map's states at each multiple of a period and at events, if anything has changed.
#[derive(Debug)]
pub(super) struct MapGatherer {
    grid: GridLayer,
    network: NetworkLayer,
    extremes: Vec<GridState>,
    faults: Spans,
    moments: Vec<Time>,
    period: Time,
    /// The period of the moments that solves earn.
    short_period: Time,
    last_instant: Time,
    next: Time,
    /// Events earn a moment of their own: this many at once, and one more in each period.
    spare_moments: usize,
    moments_at_events: usize,
    /// Since the last moment.
    solves: u32,
    has_event: bool,
}

impl MapGatherer {
    /// Nothing is drawn for a run with no grid whose nodes have neither links nor places.
    pub fn new(assembly: &mut Assembly, voltage_limits_pu: [f64; 2]) -> Option<MapGatherer> {
        let grid = assembly
            .inventory()
            .map(|all| GridLayer::new(all, voltage_limits_pu))
            .unwrap_or_default();
        let network = NetworkLayer::new(assembly, &grid.drawn);
        if grid.size() == 0 && !network.has_shape() {
            return None;
        }
        let size = grid.size().max(network.size());
        let most = (MOST_VALUES / size).clamp(1, MOST_MOMENTS);
        let count = (VALUES / size).max(FEW_MOMENTS).min(most);
        Some(MapGatherer {
            grid,
            network,
            extremes: Vec::new(),
            faults: Spans::default(),
            moments: Vec::new(),
            period: round_period(assembly.duration(), count as u64),
            short_period: round_period(assembly.duration(), most as u64),
            last_instant: assembly.duration().saturating_sub(Time::TICK),
            next: Time::ZERO,
            spare_moments: count,
            moments_at_events: 0,
            solves: 1,
            has_event: false,
        })
    }

    pub fn next_sample(&self) -> Time {
        self.next
    }

    pub fn note_event(&mut self, now: Time) {
        self.has_event = true;
        self.await_period(now);
        if self.next > now
            && self.moments_at_events < self.spare_moments + (now / self.period) as usize
        {
            self.next = now;
            self.moments_at_events += 1;
        }
    }

    /// What protection does earns a moment, as an event does.
    pub fn note_record(&mut self, record: &GridRecord) {
        let GridRecord::Operation { at, device, action } = record else { return };
        let begins = action == "applied";
        if begins || action == "cleared" {
            let kind = "short_circuit";
            self.faults.add(*at, &EventRecord { kind, target: device, attack: None, begins });
        }
        self.note_event(*at);
    }

    /// The last instant counts as a multiple, so that the map shows how the run ended.
    fn await_period(&mut self, now: Time) {
        if self.next == Time::MAX {
            let multiple = now.saturating_sub(Time::TICK).next_multiple(self.period);
            self.next = multiple.min(self.last_instant);
        }
    }

    pub fn sample(&mut self, sample: &mut Sample<'_>) {
        if sample.solved {
            self.solves = self.solves.saturating_add(1);
            self.await_period(sample.now);
            if self.solves == SOLVES_PER_MOMENT {
                self.next = self.next.min(sample.now.next_multiple(self.short_period));
            }
        }
        if sample.now >= self.next {
            self.take_moment(sample);
        }
    }

    /// A run that ends early has not come to its last moment. The grid's state is known only if
    /// it stands solved.
    pub fn end(&mut self, last: &mut Sample<'_>) {
        if last.solved && (self.solves > 0 || self.has_event) {
            self.take_moment(last);
            self.moments.dedup();
        }
        let mut pictures =
            last.grid.as_mut().map_or(Vec::new(), |it| it.extreme_pictures(last.now));
        pictures.retain(|(at, _)| !self.moments.contains(at));
        self.extremes = pictures.iter().map(|(at, it)| self.grid.state(*at, it)).collect();
        // The feeder may not be in the sample that is drawn.
        self.extremes.retain(|state| state.voltages.iter().any(Option::is_some));
    }

    fn take_moment(&mut self, sample: &mut Sample<'_>) {
        let now = sample.now;
        if let Some(grid) = sample.grid.as_mut().filter(|_| self.solves > 0) {
            self.grid.add_state(now, &grid.picture(now));
        }
        let repair = sample.network.next_repair();
        if self.has_event || repair.is_some() {
            self.network.add_state(now, &sample.network.topology());
        }
        self.moments.push(now);
        self.next = Time::MAX;
        self.solves = 0;
        self.has_event = false;
        if let Some(at) = repair.filter(|&at| now < at && at <= self.last_instant) {
            self.await_period(at);
        }
    }

    pub fn map(&self, tallies: &NodeTallies) -> Map {
        Map {
            moments_s: self.moments.iter().map(|moment| moment.secs_f64()).collect(),
            buses: self.grid.buses.clone(),
            grid_states: self.grid.states.clone(),
            extreme_states: self.extremes.clone(),
            faults: self.faults.kept.clone(),
            faults_in_all: self.faults.in_all,
            nodes: Nodes {
                traffic: tallies.courses(&self.network.drawn),
                ..self.network.nodes.clone()
            },
            network_states: self.network.states.clone(),
        }
    }
}

/// The shortest period that a clock would show and that fits `count` times or fewer.
pub(super) fn round_period(duration: Time, count: u64) -> Time {
    let millis = [1, 2, 5, 10, 20, 50, 100, 200, 500].map(Time::from_millis);
    let round_multiples = |unit: u64| [1, 2, 5, 10, 15, 30].map(|n| Time::from_secs(n * unit));
    let hours = [1, 2, 3, 6, 12].map(|n| Time::from_secs(n * 3600));
    let least = duration / count;
    let mut periods =
        millis.into_iter().chain(round_multiples(1)).chain(round_multiples(60)).chain(hours);
    let whole_days = least.saturating_sub(Time::TICK).next_multiple(Time::from_secs(86_400));
    periods.find(|&period| period >= least).unwrap_or(whole_days)
}

/// A place in single precision, unless it is too far out for that.
fn place(place: Option<[f64; 2]>) -> Option<[f32; 2]> {
    place.map(|place| place.map(|it| it as f32)).filter(|[x, y]| x.is_finite() && y.is_finite())
}
