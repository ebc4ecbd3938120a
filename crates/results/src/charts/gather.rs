//! Gathers the charts' data from a run as it goes. It only looks, so the run is the same without it.

use gridloom_core::grid::{Condition, GridRecord};
use gridloom_core::network::Usage;
use gridloom_core::record::{EventRecord, MessageRecord, Sample, SeriesName};
use gridloom_core::telemetry::RemotePoint;
use gridloom_core::{Assembly, Time};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::events::Spans;
use super::map::MapGatherer;
use super::scada::TelemetryGatherer;
use super::trace::Trace;
use super::traffic::{NodeTallies, Timeline};
use super::units::UnitGatherer;
use super::{Charts, LinkMetrics, SequenceGatherer, Series, first_by};

const MOST_SERIES: usize = 48;
const MOST_RECORDED: usize = 24;
const WORST_LINKS: usize = 10;
/// The grid's conditions are fetched after this many solves.
const SOLVES_PER_FETCH: u32 = 64;
const GRID_QUANTITIES: [&str; 9] = [
    "v_min_pu",
    "v_max_pu",
    "loading_max",
    "loss_kw",
    "source_kw",
    "not_served_kw",
    "curtailed_kw",
    "frequency_min_hz",
    "frequency_max_hz",
];
/// The name of a series ends in its unit: how it may end, and the unit that this stands for.
const UNITS: [(&str, &str); 11] = [
    ("_kwh", "kWh"),
    ("_kvarh", "kvarh"),
    ("_kw", "kW"),
    ("_kvar", "kvar"),
    ("_kva", "kVA"),
    ("_pu", "pu"),
    ("_hz", "Hz"),
    ("_ms", "ms"),
    ("_s", "s"),
    ("_percent", "%"),
    ("_bytes", "bytes"),
];

/// Thins a run down to [`Charts`], in memory that does not grow with its length.
#[derive(Debug)]
pub struct ChartGatherer {
    reached: Time,
    voltage_limits_pu: Option<[f64; 2]>,
    grid: [Trace; GRID_QUANTITIES.len()],
    conditions: Vec<Condition>,
    solves_until_fetch: u32,
    recorded: Vec<(SeriesName, Trace)>,
    series: IndexMap<SeriesName, Trace, FxBuildHasher>,
    more_series: bool,
    timeline: Timeline,
    nodes: NodeTallies,
    events: Spans,
    pub(crate) sequences: SequenceGatherer,
    units: UnitGatherer,
    telemetry: TelemetryGatherer,
    map: Option<MapGatherer>,
}

impl ChartGatherer {
    /// For a run that has all its nodes.
    pub fn new(assembly: &mut Assembly, voltage_limits_pu: Option<[f64; 2]>) -> ChartGatherer {
        ChartGatherer {
            reached: Time::ZERO,
            voltage_limits_pu,
            grid: Default::default(),
            conditions: Vec::new(),
            solves_until_fetch: 0,
            recorded: Vec::new(),
            series: IndexMap::default(),
            more_series: false,
            timeline: Timeline::default(),
            nodes: NodeTallies::new(&assembly.names().nodes, assembly.duration()),
            events: Spans::default(),
            sequences: SequenceGatherer::default(),
            units: UnitGatherer::new(assembly),
            telemetry: TelemetryGatherer::new(assembly.duration()),
            map: MapGatherer::new(assembly, voltage_limits_pu.unwrap_or([1.0; 2])),
        }
    }

    /// Names the columns of [`row`](Self::row), each as `quantity:target`.
    pub(crate) fn name_columns(&mut self, headings: &[String]) {
        self.more_series |= headings.len() > MOST_RECORDED;
        for heading in headings.iter().take(MOST_RECORDED) {
            let (name, owner) = heading.split_once(':').unwrap_or((heading, ""));
            let name = SeriesName { owner: owner.into(), name: name.into() };
            self.recorded.push((name, Trace::default()));
        }
    }

    pub(crate) fn row(&mut self, now: Time, values: &[f64]) {
        self.recorded.iter_mut().zip(values).for_each(|((_, trace), &value)| trace.add(now, value));
    }

    pub(crate) fn message(&mut self, flow: usize, flow_name: &str, message: &MessageRecord) {
        self.reached = self.reached.max(message.sent);
        self.timeline.count(flow, flow_name, message);
        self.nodes.count(message);
    }

    pub(crate) fn series(&mut self, now: Time, name: &SeriesName, value: f64) {
        if let Some(trace) = self.series.get_mut(name) {
            trace.add(now, value);
        } else if self.series.len() < MOST_SERIES {
            self.series.entry(name.clone()).or_default().add(now, value);
        } else {
            self.more_series = true;
        }
    }

    pub(crate) fn event(&mut self, now: Time, event: &EventRecord<'_>) {
        self.events.add(now, event);
        self.map.iter_mut().for_each(|map| map.note_event(now));
    }

    pub(crate) fn grid_record(&mut self, record: &GridRecord) {
        self.sequences.add(record);
        self.map.iter_mut().for_each(|map| map.note_record(record));
    }

    pub(crate) fn picture(&mut self, points: &[RemotePoint], sample: &mut Sample<'_>) {
        self.telemetry.sample(points, sample);
    }

    pub(crate) fn next_sample(&self) -> Time {
        let map = self.map.as_ref().map_or(Time::MAX, MapGatherer::next_sample);
        map.min(self.telemetry.next_sample())
    }

    pub(crate) fn sample(&mut self, sample: &mut Sample<'_>) {
        self.reached = sample.now;
        match self.solves_until_fetch.checked_sub(1) {
            Some(fewer) => self.solves_until_fetch = fewer,
            None => self.fetch_conditions(sample, false),
        }
        self.units.sample(sample);
        self.map.iter_mut().for_each(|map| map.sample(sample));
    }

    pub(crate) fn end(&mut self, last: &mut Sample<'_>) {
        self.reached = last.now;
        self.fetch_conditions(last, true);
        self.map.iter_mut().for_each(|map| map.end(last));
    }

    fn fetch_conditions(&mut self, sample: &mut Sample<'_>, all: bool) {
        self.solves_until_fetch = SOLVES_PER_FETCH;
        sample.grid.iter_mut().for_each(|grid| grid.take_conditions(all, &mut self.conditions));
        for condition in self.conditions.drain(..) {
            let Condition { v_min_pu, v_max_pu, loading_max, loss_kw, source_kw, .. } = condition;
            let Condition { at, not_served_kw, curtailed_kw, .. } = condition;
            let values =
                [v_min_pu, v_max_pu, loading_max, loss_kw, source_kw, not_served_kw, curtailed_kw];
            let values = values.into_iter().chain(condition.frequency_hz);
            self.grid.iter_mut().zip(values).for_each(|(trace, value)| trace.add(at, value));
        }
    }

    /// The charts so far, without the delay distributions, which the flows keep.
    pub(crate) fn charts(&self, usage: &[Usage]) -> Charts {
        let grid =
            GRID_QUANTITIES.iter().zip(&self.grid).filter(|_| self.voltage_limits_pu.is_some());
        // Only a grid with dynamic units has a frequency.
        let grid = grid.filter(|(name, trace)| !name.ends_with("_hz") || trace.has_values());
        Charts {
            reached_s: self.reached.secs_f64(),
            voltage_limits_pu: self.voltage_limits_pu,
            grid: grid.map(|(&name, trace)| (name.to_owned(), trace.steps())).collect(),
            recorded: self.recorded.iter().map(|(name, trace)| series(name, trace)).collect(),
            series: self.series.iter().map(|(name, trace)| series(name, trace)).collect(),
            more_series: self.more_series,
            interval_s: self.timeline.interval().secs_f64(),
            messages: self.timeline.all(),
            messages_without_floods: self.timeline.without_floods(),
            flows: self.timeline.flows(),
            worst_nodes: self.nodes.worst(),
            worst_links: worst_links(usage),
            events: self.events.kept.clone(),
            later_events: self.events.later(),
            events_in_all: self.events.in_all,
            protection: self.sequences.sequences(),
            units: self.units.series(),
            units_in_all: self.units.in_all,
            telemetry: self.telemetry.telemetry(),
            map: self.map.as_ref().map(|map| map.map(&self.nodes)),
            ..Charts::default()
        }
    }
}

pub(super) fn series(SeriesName { owner, name }: &SeriesName, trace: &Trace) -> Series {
    let (name, unit) = split_unit(name);
    Series { owner: owner.clone(), name: name.into(), unit: unit.into(), steps: trace.steps() }
}

/// A series' name without its unit, and the unit, which may be empty.
fn split_unit(name: &str) -> (&str, &'static str) {
    match name {
        "v_pu" => ("voltage", "pu"),
        "hz" => ("frequency", "Hz"),
        "kw" => ("power", "kW"),
        "kvar" => ("reactive_power", "kvar"),
        _ => {
            let split = |(ending, unit): &(&str, _)| Some((name.strip_suffix(ending)?, *unit));
            UNITS.iter().find_map(split).unwrap_or((name, ""))
        }
    }
}

fn worst_links(usage: &[Usage]) -> Vec<LinkMetrics> {
    let used = usage.iter().enumerate().filter(|(_, link)| link.frames + link.drops > 0);
    let worst = first_by(used.collect(), WORST_LINKS, |(i, a), (j, b)| {
        b.drops.cmp(&a.drops).then(b.utilisation.total_cmp(&a.utilisation)).then(i.cmp(j))
    });
    let metrics = |(_, link): (usize, &Usage)| {
        let &Usage { utilisation, max_queue, frames, drops, .. } = link;
        let (kind, name) = (link.kind.name().into(), link.name.clone());
        LinkMetrics { kind, name, utilisation, max_queue, frames, drops }
    };
    worst.into_iter().map(metrics).collect()
}
