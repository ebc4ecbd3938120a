//! SimBench's `profiles`: tables of factors on the devices' powers, which become yearly shapes.

use std::sync::Arc;

use gridloom_core::Time;
use gridloom_core::input::unknown;
use gridloom_grid::circuit::{Shape, ShapeSet, ShapeTimes};
use indexmap::IndexMap;
use jiff::SignedDuration;
use jiff::civil::{Date, DateTime};
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Builder;
use super::document::{Document, Frame, Result, Row, unwrapped};
use crate::table::{Calendar, Stamp};

const HOUR: SignedDuration = SignedDuration::from_hours(1);
/// A number above this in a column of times is pandas's milliseconds since 1970, and no row number.
const LEAST_EPOCH_MS: f64 = 1e11;

/// A year of profiles has millions of cells, so they are kept smaller than JSON values.
#[derive(Deserialize)]
#[serde(untagged)]
enum Cell {
    Number(f64),
    Text(Box<str>),
    Other(IgnoredAny),
}

impl Cell {
    fn date(&self) -> Result<DateTime> {
        match self {
            Self::Text(text) => {
                let stamp = Stamp::parse(text)?;
                let day = stamp.day.ok_or_else(|| format!("`{text}` has no date"))?;
                day.check_unambiguous()?;
                day.at(day.shows_day_first() == Some(true), stamp.clock)
            }
            &Self::Number(ms) if ms > LEAST_EPOCH_MS => {
                let epoch = DateTime::from(Date::constant(1970, 1, 1));
                epoch
                    .checked_add(SignedDuration::from_millis(ms as i64))
                    .map_err(|why| why.to_string())
            }
            _ => Err("it needs a date and time in the column `time`".to_owned()),
        }
    }
}

/// The date of each row of a network's profiles. The rows are evenly spaced, but their dates may
/// follow summer time.
#[derive(Clone, Debug, PartialEq)]
pub struct ProfileDates {
    rows: Arc<[DateTime]>,
    step: SignedDuration,
}

fn time(duration: SignedDuration) -> Time {
    Time::from_secs_f64(duration.as_secs_f64())
}

impl ProfileDates {
    fn new(rows: Vec<DateTime>) -> Result<Self> {
        let gap = |pair: &[DateTime]| pair[1].duration_since(pair[0]);
        let mut gaps: Vec<_> = rows.windows(2).map(gap).collect();
        gaps.sort_unstable();
        let step = gaps.get(gaps.len() / 2).copied().unwrap_or(HOUR);
        // The clocks change at most once in a month, so a regular pattern of gaps is no such change.
        let mut changed: Option<DateTime> = None;
        for pair in rows.windows(2).filter(|pair| gap(pair) != step || !step.is_positive()) {
            let is_recent = changed
                .replace(pair[0])
                .is_some_and(|at| pair[0].duration_since(at) < HOUR * 24 * 30);
            if (gap(pair) - step).abs() != HOUR || is_recent {
                return Err(format!(
                    "its rows must be evenly spaced, but {} is followed by {}",
                    pair[0], pair[1]
                ));
            }
        }
        if step.as_secs_f64() * rows.len() as f64 > Time::LIMIT.secs_f64() {
            return Err("it is longer than 100 years".to_owned());
        }
        Ok(Self { rows: rows.into(), step })
    }

    /// How far into the profiles a run starts: at the row of its date, or else at the first.
    /// `warn` hears of rows that stand for another date than their own.
    pub fn start_of(
        &self,
        calendar: Option<&Calendar>,
        duration: Time,
        warn: impl Fn(String),
    ) -> Result<Time> {
        let (first, last) = (self.rows[0], self.rows[self.rows.len() - 1]);
        let wall = calendar.map_or(first, |calendar| calendar.start().datetime());
        let in_year = |year| {
            let wall = Date::new(year, wall.month(), wall.day()).ok()?.to_datetime(wall.time());
            let covers = |row: &DateTime| *row <= wall && wall.duration_since(*row) < self.step;
            let row = self.rows.iter().position(covers)?;
            Some((year, time(self.step) * row as u64 + time(wall.duration_since(self.rows[row]))))
        };
        let (year, start) = [wall.year(), first.year(), last.year()].into_iter().find_map(in_year).ok_or_else(|| {
            format!("the feeder's profiles, from {first} to {last}, have no row for the `start` {wall}")
        })?;
        if year != wall.year() {
            warn(format!(
                "the feeder's profiles are of {year}, whose weekdays may differ from those of `start`"
            ));
        }
        if start + duration > time(self.step) * self.rows.len() as u64 {
            warn(format!("the feeder's profiles end with {last}, and start again from {first}"));
        }
        Ok(start)
    }
}

/// The columns of one table, each in the order of a shape's points.
type Columns = IndexMap<String, Result<Arc<[f64]>>>;

/// The tables are read when a device first needs them.
#[derive(Default)]
pub struct Profiles {
    tables: FxHashMap<&'static str, Columns>,
    dates: Option<ProfileDates>,
    /// The circuit's shapes, by their name.
    shapes: FxHashMap<String, usize>,
    /// The lowest and the highest value of each, or 0 if that lies beyond.
    ranges: Vec<[f64; 2]>,
    /// The factors on a reactive power that stays as it is.
    ones: Option<Arc<[f64]>>,
}

impl Profiles {
    pub fn into_dates(self) -> Option<ProfileDates> {
        self.dates
    }

    pub fn peak(&self, shape: usize) -> f64 {
        self.ranges[shape][1].max(-self.lowest(shape))
    }

    pub fn lowest(&self, shape: usize) -> f64 {
        self.ranges[shape][0]
    }

    fn read_table(&mut self, document: &Document, name: &str) -> Result<Columns> {
        let written = document.get("profiles").get(name).map(unwrapped);
        let frame: Frame<Cell, Cell> = written.map_or(Ok(Frame::default()), Frame::read)?;
        let names = frame.columns.iter().map(|name| name.as_str().unwrap_or_default());
        let time = names.clone().position(|name| name == "time");
        if frame.data.is_empty() || names.clone().all(|name| name == "time") {
            return Ok(Columns::default());
        }
        let date = |(k, row): (usize, &Vec<Cell>)| {
            time.map_or(&frame.index[k], |column| &row[column])
                .date()
                .map_err(|why| format!("row {k}: {why}"))
        };
        let dates =
            ProfileDates::new(frame.data.iter().enumerate().map(date).collect::<Result<_>>()?)?;
        let span = |dates: &ProfileDates| (dates.rows[0], dates.rows.len(), dates.step);
        if span(&dates) != span(self.dates.get_or_insert_with(|| dates.clone())) {
            return Err("its times differ from those of the other profiles".to_owned());
        }
        let column = |column: usize| {
            // A shape's points count from 1, and its last one stands at 0.
            let rows = (1..frame.data.len()).chain([0]);
            let number = |row: usize| match frame.data[row][column] {
                Cell::Number(value) => Ok(value),
                _ => Err(format!("has no number for {}", dates.rows[row])),
            };
            rows.map(number).collect()
        };
        let columns = names.enumerate().filter(|&(k, _)| Some(k) != time);
        Ok(columns.map(|(k, name)| (name.to_owned(), column(k))).collect())
    }

    /// The column of this name in the first of the tables that has one.
    fn column(
        &mut self,
        document: &Document,
        tables: &[&'static str],
        name: &str,
    ) -> Result<Arc<[f64]>> {
        for &table in tables {
            if !self.tables.contains_key(table) {
                let columns = self.read_table(document, table);
                self.tables.insert(
                    table,
                    columns
                        .map_err(|why| format!("the profiles `{table}` cannot be read: {why}"))?,
                );
            }
            if let Some(values) = self.tables[table].get(name) {
                return values.clone().map_err(|why| format!("the profile `{name}` {why}"));
            }
        }
        Err(unknown(
            "profile",
            name,
            tables.iter().flat_map(|table| self.tables[table].keys()).map(String::as_str),
        ))
    }
}

impl Builder<'_> {
    /// The shape that a row names in its column `profile`. Only a load's has reactive factors.
    pub fn profile(&mut self, row: Row<'_>) -> Result<ShapeSet> {
        let (document, name) = (self.document, row.text("profile"));
        let (class, tables): (_, &[_]) = match row.table_name() {
            _ if name.is_empty() => return Ok(ShapeSet::default()),
            _ if document.get("profiles").as_object().is_none_or(|tables| tables.is_empty()) => {
                self.warn(
                    row,
                    "it names a profile, but the file has none, so its power is constant",
                );
                return Ok(ShapeSet::default());
            }
            "load" => ("load", &["load"]),
            "sgen" | "gen" => ("generation", &["renewables", "powerplants"]),
            "storage" => ("storage", &["storage"]),
            _ => return Err("only a load, sgen, gen or storage can follow a `profile`".to_owned()),
        };
        let (profiles, key) = (&mut self.profiles, format!("{class}_{name}"));
        if !profiles.shapes.contains_key(&key) {
            let mut column = |suffix| profiles.column(document, tables, &format!("{name}{suffix}"));
            let (values, reactive) = if class == "load" {
                (column("_pload")?, Some(column("_qload")?))
            } else {
                (column("")?, None)
            };
            let ones = || vec![1.0; values.len()].into();
            let reactive =
                reactive.unwrap_or_else(|| profiles.ones.get_or_insert_with(ones).clone());
            let step = profiles.dates.as_ref().map_or(HOUR, |dates| dates.step);
            let widened = |[low, high]: [f64; 2], &value: &f64| [low.min(value), high.max(value)];
            profiles.ranges.push(values.iter().fold([0.0; 2], widened));
            profiles.shapes.insert(key.clone(), self.circuit.shapes.len());
            self.circuit.shapes.push(Shape {
                name: key.to_lowercase().into(),
                times: ShapeTimes::Every(time(step).hours_f64()),
                values,
                reactive: Some(reactive),
                actual: false,
            });
        }
        Ok(ShapeSet { yearly: Some(profiles.shapes[&key]), ..ShapeSet::default() })
    }
}
