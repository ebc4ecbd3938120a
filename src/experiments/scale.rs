//! Values between two that the user typed, such as `0s` and `500ms`.

use std::str::FromStr;

use gridloom_core::Time;
use gridloom_core::units::{BitRate, Decibels, Energy, Frequency, Length, Power, PowerLevel};

/// Reads and writes one kind of value as a number.
#[derive(Clone, Copy)]
pub(super) struct Scale {
    read: fn(&str) -> Option<f64>,
    write: fn(f64) -> String,
    /// The unit as it ends a column's name, and how many steps of the scale make one.
    unit: (&'static str, f64),
}

fn parse<T: FromStr>(text: &str) -> Option<T> {
    text.trim().parse().ok()
}

/// Twelve digits, which drops the rounding error of a sum of steps.
fn tidy(value: f64) -> f64 {
    parse(&format!("{value:.11e}")).unwrap_or(value)
}

macro_rules! scale {
    ($unit:ident . $field:ident, $ending:literal) => {
        Scale {
            read: |text| parse::<$unit>(text).map(|value| value.$field),
            write: |value| $unit { $field: tidy(value) }.to_string(),
            unit: ($ending, 1.0),
        }
    };
}

const WHOLE: Scale = Scale {
    read: |text| parse::<i64>(text).map(|value| value as f64),
    write: |value| (value.round() as i64).to_string(),
    unit: ("", 1.0),
};

const SCALES: [Scale; 9] = [
    Scale {
        read: |text| parse::<f64>(text).filter(|value| value.is_finite()),
        write: |value| tidy(value).to_string(),
        unit: ("", 1.0),
    },
    Scale {
        read: |text| parse::<Time>(text).map(|time| time.nanos() as f64),
        write: |nanos| Time::from_nanos(nanos.round() as u64).to_string(),
        unit: ("s", 1e9),
    },
    scale!(BitRate.bps, "bps"),
    scale!(Power.kw, "kw"),
    scale!(Energy.kwh, "kwh"),
    scale!(Frequency.hz, "hz"),
    scale!(Length.metres, "m"),
    scale!(Decibels.db, "db"),
    scale!(PowerLevel.dbm, "dbm"),
];

impl Scale {
    /// The scale that all the texts are on, and their values on it.
    pub fn of<const N: usize>(texts: [&str; N]) -> Result<(Scale, [f64; N]), String> {
        let on = |scale: Scale| {
            let values = texts.map(scale.read);
            values
                .iter()
                .all(Option::is_some)
                .then(|| (scale, values.map(Option::unwrap_or_default)))
        };
        let why =
            || format!("`{}` are not all numbers, nor quantities of one kind", texts.join("`, `"));
        SCALES.into_iter().find_map(on).ok_or_else(why)
    }

    /// If all the texts are numbers or quantities of one kind: its unit, such as `s`, and their
    /// values in it.
    pub fn in_one_unit<'a>(
        texts: impl Iterator<Item = &'a str> + Clone,
    ) -> Option<(&'static str, Vec<f64>)> {
        let on = |Scale { read, unit: (unit, steps), .. }| {
            let values = texts.clone().map(|text| Some(read(text)? / steps));
            Some((unit, values.collect::<Option<_>>()?))
        };
        SCALES.into_iter().find_map(on)
    }

    /// For a key that takes only whole numbers.
    pub fn whole() -> Scale {
        WHOLE
    }

    pub fn read(self, text: &str) -> Option<f64> {
        (self.read)(text)
    }

    pub fn write(self, value: f64) -> String {
        (self.write)(value)
    }
}
