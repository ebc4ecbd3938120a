//! The columns of a sweep's tables that say which point a row is of.

use gridloom_results::table::{Cell, Kind};

use super::Design;
use super::scale::Scale;

/// The point's number and a column for each key, which holds numbers if all its values are such.
/// Quantities stay as they were typed, and get a further column of numbers, such as `delay_s`.
pub(super) struct PointColumns<'a>(Vec<(String, Kind, Vec<Cell<'a>>)>);

impl<'a> PointColumns<'a> {
    pub fn of(design: &'a Design) -> PointColumns<'a> {
        let points = (0..design.points().len() as u64).map(Cell::Count).collect();
        let (mut columns, mut converted) =
            (vec![("point".into(), Kind::Count, points)], Vec::new());
        for (index, key) in design.keys().iter().enumerate() {
            let texts = design.points().iter().map(move |point| point[index].as_str());
            let all = |cell: fn(&str) -> Option<Cell<'a>>| texts.clone().map(cell).collect();
            if let Some(cells) = all(count) {
                columns.push((key.clone(), Kind::Count, cells));
            } else if let Some(cells) = all(number) {
                columns.push((key.clone(), Kind::Number, cells));
            } else {
                columns.push((key.clone(), Kind::Text, texts.clone().map(Cell::Text).collect()));
                if let Some((unit, values)) = Scale::in_one_unit(texts)
                    && !unit.is_empty()
                {
                    let cells = values.into_iter().map(Cell::Number).collect();
                    converted.push((format!("{key}_{unit}"), Kind::Number, cells));
                }
            }
        }
        columns.extend(converted.into_iter().filter(|(name, ..)| !design.keys().contains(name)));
        PointColumns(columns)
    }

    pub fn columns(&self) -> impl Iterator<Item = (&str, Kind)> {
        self.0.iter().map(|(name, kind, _)| (name.as_str(), *kind))
    }

    pub fn cells(&self, point: usize) -> Vec<Cell<'_>> {
        self.0.iter().map(|(.., cells)| cells[point]).collect()
    }
}

/// Values are read as TOML, as `--set` reads them, so a name such as `007` stays text.
fn count<'a>(text: &str) -> Option<Cell<'a>> {
    u64::try_from(text.parse::<toml::Value>().ok()?.as_integer()?).ok().map(Cell::Count)
}

fn number<'a>(text: &str) -> Option<Cell<'a>> {
    match text.parse().ok()? {
        toml::Value::Integer(whole) => Some(Cell::Number(whole as f64)),
        toml::Value::Float(real) if real.is_finite() => Some(Cell::Number(real)),
        _ => None,
    }
}
