//! Gathering the cells of one wanted column.

use gridloom_core::input::{Cells, Column, ColumnKind};
use rustc_hash::FxHashMap;

use super::header::Source;
use super::heading::Heading;
use super::number::Numerals;
use super::rows::Row;
use super::times::Times;
use super::{Calendar, Flaw, quoted};

/// The most different names in a column.
const MOST_NAMES: usize = 5_000_000;

/// One wanted column, as far as it has been read.
pub struct ColumnReader<'a> {
    required: bool,
    found: Option<(&'a Source, Gathered)>,
}

enum Gathered {
    Times(Times),
    Numbers(Vec<f64>),
    Texts { index_of: FxHashMap<String, u32>, distinct: Vec<String>, rows: Vec<u32> },
}

impl<'a> ColumnReader<'a> {
    pub fn new(column: &Column<'_>, source: Option<&'a Source>) -> ColumnReader<'a> {
        let gathered = match column.kind {
            ColumnKind::Time => Gathered::Times(Times::default()),
            ColumnKind::Number => Gathered::Numbers(Vec::new()),
            ColumnKind::Text => Gathered::Texts {
                index_of: FxHashMap::default(),
                distinct: Vec::new(),
                rows: Vec::new(),
            },
        };
        ColumnReader { required: column.required, found: source.zip(Some(gathered)) }
    }

    #[inline]
    pub fn push(&mut self, row: &Row<'_>, numerals: &mut Numerals) -> Result<(), String> {
        let Some((source, gathered)) = &mut self.found else { return Ok(()) };
        let cell = row.cell(source.index);
        let column = || quoted(&source.heading.text);
        if cell.is_empty() && (self.required || matches!(gathered, Gathered::Times(_))) {
            return Err(nothing_under(&source.heading));
        }
        match gathered {
            Gathered::Times(times) => {
                let date = source.date_index.map(|index| row.cell(index));
                times.push(date, cell, source, numerals)?;
            }
            Gathered::Numbers(numbers) if cell.is_empty() => numbers.push(f64::NAN),
            Gathered::Numbers(numbers) => numbers.push(finite(cell, &source.heading, numerals)?),
            Gathered::Texts { index_of, distinct, rows } => match index_of.get(cell) {
                Some(&index) => rows.push(index),
                None if distinct.len() == MOST_NAMES => {
                    return Err(format!("{} has over {MOST_NAMES} names, the limit", column()));
                }
                None => {
                    rows.push(distinct.len() as u32);
                    index_of.insert(cell.into(), distinct.len() as u32);
                    distinct.push(cell.into());
                }
            },
        }
        Ok(())
    }

    pub fn is_timestamped(&self) -> bool {
        matches!(&self.found, Some((_, Gathered::Times(times))) if times.is_timestamped())
    }

    pub fn finish(self, lines: &[u32], calendar: Option<&Calendar>) -> Result<Cells, Flaw> {
        Ok(match self.found {
            None => Cells::Absent,
            Some((source, Gathered::Times(times))) => {
                Cells::Times(times.finish(source, lines, calendar)?)
            }
            Some((source, Gathered::Numbers(mut numbers))) => {
                numbers.iter_mut().for_each(|number| *number *= source.factor);
                Cells::Numbers(numbers)
            }
            Some((_, Gathered::Texts { distinct, rows, .. })) => Cells::Texts { distinct, rows },
        })
    }
}

pub fn nothing_under(heading: &Heading) -> String {
    format!("this row has nothing under {}", quoted(&heading.text))
}

/// The number in a cell under `heading`.
#[inline]
pub fn finite(cell: &str, heading: &Heading, numerals: &mut Numerals) -> Result<f64, String> {
    let number = number(cell, numerals).or_else(|| number(without_unit(cell, heading)?, numerals));
    let refuse =
        || format!("{} under {} is not a finite number", quoted(cell), quoted(&heading.text));
    number.ok_or_else(refuse)
}

#[inline]
fn number(cell: &str, numerals: &mut Numerals) -> Option<f64> {
    if cell.ends_with(char::is_alphabetic) {
        return None;
    }
    numerals.plain(cell)?.parse().ok().filter(|number: &f64| number.is_finite())
}

/// `300` from `300 kW`, if the heading ends in that same unit.
fn without_unit<'a>(cell: &'a str, heading: &Heading) -> Option<&'a str> {
    let number = cell.trim_end_matches(char::is_alphabetic);
    let unit = heading.words.rsplit(' ').next()?;
    cell[number.len()..].eq_ignore_ascii_case(unit).then(|| number.trim_end())
}
