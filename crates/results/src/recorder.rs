//! Turns a run into tables and a summary.

mod checkpoint;
mod data_set;
mod flows;
mod grid;
mod messages;
mod payloads;
mod protection;
mod rows;
mod selection;

use std::io;

use gridloom_core::grid::{GridError, GridRecord};
use gridloom_core::live::{LiveInput, SocketEvent};
use gridloom_core::network::{CapturedFrame, Hop, MediumKind, Served, SiteRole, Usage};
use gridloom_core::record::{
    Action, EventRecord, MessageRecord, PayloadRecord, Sample, SeriesName,
};
use gridloom_core::telemetry::RemotePoint;
use gridloom_core::{Names, Recorder, Time};

pub use self::grid::GridColumns;

use self::checkpoint::Checkpoints;
use self::data_set::{Attacks, Capture};
use self::flows::Flows;
use self::messages::MessageTable;
use self::payloads::{PAYLOADS, hexadecimal};
use self::protection::ProtectionTables;
use self::rows::Layout;
use crate::charts::ChartGatherer;
use crate::dates::Start;
use crate::message_trace::{MessageTrace, MessageTracer};
use crate::spec::RecordSpec;
use crate::summary::Summary;
use crate::table::{Cell, Format, Kind, Store, TableWriter};

/// Streams a run's rows to a [`Store`], and keeps the metrics for its summary.
pub struct RunRecorder {
    output: Output,
    flows: Flows,
    warm_up: Time,
    sent_in_warm_up: u64,
    columns: Option<GridColumns>,
    messages: Option<MessageTable>,
    payloads: Slot,
    actions: Slot,
    grid: Slot,
    series: Slot,
    events: Slot,
    hops: Slot,
    protection: ProtectionTables,
    capture: Option<Capture>,
    /// Present if the run is to be a labelled data set.
    attacks: Option<Attacks>,
    picture: Slot,
    /// Whether the grid table has just had a row.
    is_picture_due: bool,
    live: Slot,
    charts: Option<ChartGatherer>,
    checkpoints: Checkpoints,
    tracer: Option<MessageTracer>,
}

/// What a recorder is to keep besides messages, actions, series and events.
#[derive(Debug, Default)]
pub struct Recording {
    /// The columns of the grid table, if there is a grid.
    pub columns: Option<GridColumns>,
    /// The data of the report, if there is to be one.
    pub charts: Option<ChartGatherer>,
    /// The date of time 0, if the tables are to have dates.
    pub start: Option<Start>,
    /// The trace of one message.
    pub tracer: Option<MessageTracer>,
    /// The metrics leave out the messages sent before this.
    pub warm_up: Time,
    /// The masts, relays and gateways.
    pub sites: Vec<SiteRecord>,
}

/// A mast, relay or gateway as it stands before the run.
#[derive(Debug)]
pub struct SiteRecord {
    /// Its node.
    pub name: String,
    /// What it does.
    pub role: SiteRole,
    /// The medium on which it does so.
    pub kind: MediumKind,
    /// Its place and height in metres.
    pub position: [f64; 3],
    /// The bus that feeds it and the time that its battery lasts, if it can lose power.
    pub supply: Option<(String, Time)>,
    /// Whom it serves, if the engine knows.
    pub served: Option<Served>,
}

/// What is left when a recorder is closed.
pub struct RecorderOutput {
    /// The store, with every table ended.
    pub store: Box<dyn Store>,
    /// The contents of `charts.json`, if they were gathered.
    pub charts: Option<Vec<u8>>,
    /// The trace of the message that was followed.
    pub message_trace: Option<MessageTrace>,
    /// The first error not yet told.
    pub result: io::Result<()>,
}

/// A table, once it has been started.
type Slot = Option<Box<dyn TableWriter>>;

/// After the first error nothing more is written, so no table has a hole.
struct Output {
    store: Box<dyn Store>,
    format: Format,
    start: Option<Start>,
    failed: bool,
    error: Option<io::Error>,
}

impl Output {
    /// The date of time 0, since 1970. A capture has no earlier dates.
    fn epoch(&self) -> Time {
        let nanos = self.start.as_ref().map_or(0, |start| start.at.timestamp().as_nanosecond());
        Time::from_nanos(u64::try_from(nanos).unwrap_or(0))
    }

    fn table(&mut self, name: &str, columns: &[(&str, Kind)]) -> io::Result<Box<dyn TableWriter>> {
        let mut open = |columns: &[(&str, Kind)]| self.store.table(name, columns, self.format);
        match &self.start {
            Some(start) => start.dated(columns, open),
            None => open(columns),
        }
    }

    fn attempt(&mut self, write: impl FnOnce(&mut Output) -> io::Result<()>) {
        if !self.failed
            && let Err(error) = write(self)
        {
            self.failed = true;
            self.error = Some(error);
        }
    }

    /// Adds a row to a table, which is started if this is its first.
    fn add<const N: usize>(&mut self, slot: &mut Slot, layout: &Layout<N>, row: [Cell<'_>; N]) {
        self.attempt(|output| match slot {
            Some(table) => table.row(&row),
            None => slot.insert(output.table(layout.0, &layout.1)?).row(&row),
        });
    }
}

impl RunRecorder {
    /// Starts the tables that `spec` asks for. Those of series, events and hops start with their
    /// first row.
    pub fn new(
        spec: &RecordSpec,
        Recording { columns, mut charts, start, tracer, warm_up, sites }: Recording,
        store: Box<dyn Store>,
    ) -> io::Result<RunRecorder> {
        let (Layout(messages, message_columns), Layout(actions, action_columns)) =
            (rows::MESSAGES, rows::ACTIONS);
        if let (Some(charts), Some(columns)) = (&mut charts, &columns) {
            charts.name_columns(columns.asked_headings());
        }
        let mut output = Output { store, format: spec.format, start, failed: false, error: None };
        if !sites.is_empty() {
            let mut table = output.table(rows::SITES.0, &rows::SITES.1)?;
            sites.iter().try_for_each(|site| table.row(&rows::site(site)))?;
            table.finish()?;
        }
        Ok(RunRecorder {
            messages: spec
                .messages
                .then(|| output.table(messages, &message_columns))
                .transpose()?
                .map(|table| MessageTable::new(table, output.store.keeps_files())),
            payloads: (spec.payloads.as_ref())
                .map(|_| output.table(PAYLOADS.0, &PAYLOADS.1))
                .transpose()?,
            actions: spec.actions.then(|| output.table(actions, &action_columns)).transpose()?,
            grid: columns.as_ref().map(|grid| output.table("grid", &grid.columns())).transpose()?,
            series: None,
            events: None,
            hops: None,
            protection: ProtectionTables::default(),
            capture: spec.captures().then(|| Capture::new(&mut output, spec.labels)).transpose()?,
            attacks: spec.labels.then(Attacks::default),
            picture: None,
            is_picture_due: false,
            live: None,
            columns,
            flows: Flows::default(),
            warm_up,
            sent_in_warm_up: 0,
            charts,
            checkpoints: Checkpoints::new(),
            tracer,
            output,
        })
    }

    /// Puts the metrics of all messages, and of each flow, into the summary.
    pub fn count_messages(&mut self, summary: &mut Summary) {
        self.flows.summarise(summary);
    }

    /// How many messages those metrics leave out.
    pub fn sent_in_warm_up(&self) -> u64 {
        self.sent_in_warm_up
    }

    /// Stores the charts so far, and gives their file's contents.
    #[cold]
    fn store_charts(&mut self, usage: &[Usage]) -> Option<Vec<u8>> {
        let mut charts = self.charts.as_ref()?.charts(usage);
        self.flows.chart(&mut charts);
        let json = charts.to_json();
        self.output.attempt(|output| output.store.file("charts.json", &json));
        Some(json)
    }

    /// Ends every table.
    pub fn close(mut self, usage: &[Usage]) -> RecorderOutput {
        let mut links = None;
        usage.iter().for_each(|usage| self.output.add(&mut links, &rows::LINKS, rows::link(usage)));
        let charts = self.store_charts(usage);
        let tables = [
            self.payloads,
            self.actions,
            self.grid,
            self.series,
            self.events,
            self.hops,
            self.picture,
            self.live,
            links,
        ];
        let ended: Vec<_> = tables
            .into_iter()
            .chain(self.protection.0)
            .flatten()
            .map(|table| table.finish())
            .chain(self.messages.map(MessageTable::finish))
            .collect();
        let flushed = self.capture.map(Capture::finish);
        let result = self.output.error.map(Err).into_iter().chain(ended).chain(flushed).collect();
        RecorderOutput {
            store: self.output.store,
            charts,
            message_trace: self.tracer.and_then(MessageTracer::message_trace),
            result,
        }
    }
}

impl Recorder for RunRecorder {
    fn message(&mut self, names: &Names, message: &MessageRecord) {
        let flow = self.flows.of(names, &message.envelope);
        if message.sent >= self.warm_up {
            flow.count(message);
        } else {
            self.sent_in_warm_up += 1;
        }
        self.tracer.iter_mut().for_each(|tracer| tracer.message(message));
        if let Some(attacks) = &mut self.attacks {
            attacks.message(message);
        }
        if let Some(table) = &mut self.messages {
            self.output.attempt(|_| table.add(names, flow, message));
        }
        if let Some(charts) = &mut self.charts {
            charts.message(flow.index, &flow.name, message);
            charts.sequences.message(names, message);
            self.checkpoints.is_due().then(|| self.store_charts(&[]));
        }
    }

    fn payload(&mut self, names: &Names, record: &PayloadRecord) {
        if let Some(table) = &mut self.payloads {
            let flow = &self.flows.of(names, &record.envelope).name;
            self.output.attempt(|_| payloads::write(&mut **table, names, flow, record));
        }
    }

    fn action(&mut self, names: &Names, action: &Action<'_>) {
        self.tracer.iter_mut().for_each(|tracer| tracer.action(names, action));
        self.charts.iter_mut().for_each(|charts| charts.sequences.action(names, action));
        if let Some(table) = &mut self.actions {
            self.output.attempt(|_| table.row(&rows::action(names, action)));
        }
    }

    fn series(&mut self, now: Time, series: &SeriesName, value: f64) {
        self.output.add(&mut self.series, &rows::SERIES, rows::series(now, series, value));
        self.charts.iter_mut().for_each(|charts| charts.series(now, series, value));
    }

    fn event(&mut self, now: Time, event: &EventRecord<'_>) {
        self.output.add(&mut self.events, &rows::EVENTS, rows::event(now, event));
        if let Some(attacks) = &mut self.attacks {
            attacks.event(now, event);
        }
        self.charts.iter_mut().for_each(|charts| charts.event(now, event));
        self.tracer.iter_mut().for_each(|tracer| tracer.event(now, event));
    }

    fn grid(&mut self, record: &GridRecord) {
        self.protection.add(&mut self.output, record);
        self.charts.iter_mut().for_each(|charts| charts.grid_record(record));
    }

    fn hop(&mut self, names: &Names, hop: &Hop) {
        self.output.add(&mut self.hops, &rows::HOPS, rows::hop(names, hop));
        self.tracer.iter_mut().for_each(|tracer| tracer.hop(hop));
    }

    fn frame(&mut self, frame: &CapturedFrame) {
        if let Some(capture) = &mut self.capture {
            self.output.attempt(|_| capture.add(frame));
        }
    }

    /// The log is always CSV without dates, so that a scenario can read it.
    fn live_input(&mut self, input: &LiveInput) {
        let data = match &input.event {
            SocketEvent::Data(bytes) => hexadecimal(bytes),
            _ => String::new(),
        };
        self.output.attempt(|output| {
            let table = match &mut self.live {
                Some(table) => table,
                None => self.live.insert(output.store.table(
                    rows::LIVE.0,
                    &rows::LIVE.1,
                    Format::Csv,
                )?),
            };
            table.row(&rows::live(input, &data))
        });
    }

    fn point_map(&mut self, names: &Names, points: &[RemotePoint]) {
        let mappings = points.iter().flat_map(|point| {
            point.measurement.iter().chain(&point.command).map(move |mapping| (point, mapping))
        });
        let (mut mappings, mut table) = (Vec::from_iter(mappings), None);
        mappings.sort_by_key(|(_, it)| (it.master, it.outstation, it.kind, it.address));
        for (point, mapping) in mappings {
            self.output.add(&mut table, &rows::POINTS, rows::point(names, point, mapping));
        }
        self.output.attempt(|_| table.map_or(Ok(()), |table| table.finish()));
    }

    fn picture(&mut self, points: &[RemotePoint], mut sample: Sample<'_>) -> Result<(), GridError> {
        self.charts.iter_mut().for_each(|charts| charts.picture(points, &mut sample));
        let is_due = std::mem::take(&mut self.is_picture_due) && self.attacks.is_some();
        let Some(grid) = sample.grid.filter(|_| is_due) else { return Ok(()) };
        for point in points.iter().filter(|point| point.measurement.is_some()) {
            if let Some(truth) = point.truth {
                let row = rows::picture(sample.now, point, grid.read(sample.now, truth)?);
                self.output.add(&mut self.picture, &rows::PICTURE, row);
            }
        }
        Ok(())
    }

    fn next_sample(&self) -> Time {
        let row = self.columns.as_ref().map_or(Time::MAX, GridColumns::next_sample);
        row.min(self.charts.as_ref().map_or(Time::MAX, ChartGatherer::next_sample))
    }

    fn sample(&mut self, mut sample: Sample<'_>) -> Result<(), GridError> {
        if let (Some(columns), Some(table)) = (&mut self.columns, &mut self.grid)
            && let Some(row) = columns.row(&mut sample)?
        {
            self.output.attempt(|_| table.row(row));
            self.is_picture_due = true;
            self.charts
                .iter_mut()
                .for_each(|charts| charts.row(sample.now, columns.asked_values()));
        }
        if let Some(charts) = &mut self.charts {
            charts.sample(&mut sample);
            self.checkpoints.is_due().then(|| self.store_charts(&[]));
        }
        Ok(())
    }

    fn end(&mut self, mut last: Sample<'_>) {
        if let Some(attacks) = &self.attacks {
            let json = attacks.to_json(last.now, self.output.epoch());
            self.output.attempt(|output| output.store.file("attacks.json", &json));
        }
        self.charts.iter_mut().for_each(|charts| charts.end(&mut last));
    }

    fn status(&mut self) -> io::Result<()> {
        self.output.error.take().map_or(Ok(()), Err)
    }
}
