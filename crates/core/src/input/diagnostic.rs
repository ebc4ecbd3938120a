//! Errors in the user's input, and where they are.

use std::fmt;
use std::path::PathBuf;

use smol_str::SmolStr;

use crate::{Time, limits};

/// One step down into a scenario.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum KeyStep {
    /// A key of a table.
    Field(SmolStr),
    /// An item of an array.
    Index(usize),
}

/// The way to a value in a scenario, such as `network.link[3].between`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Key(pub Vec<KeyStep>);

impl Key {
    /// A key of the top table.
    pub fn new(field: &str) -> Key {
        Key::default().field(field)
    }

    /// A key of the table here.
    pub fn field(&self, name: &str) -> Key {
        self.then(KeyStep::Field(name.into()))
    }

    /// An item of the array here.
    pub fn index(&self, index: usize) -> Key {
        self.then(KeyStep::Index(index))
    }

    fn then(&self, step: KeyStep) -> Key {
        Key(self.0.iter().cloned().chain([step]).collect())
    }

    /// An error in the value here.
    pub fn error(&self, message: impl ToString) -> Diagnostic {
        Diagnostic { place: Place::Key(self.clone()), message: message.to_string() }
    }

    /// Makes the error of `result` an error in `field` of the table here.
    pub fn at<T>(&self, field: &str, result: Result<T, impl ToString>) -> Result<T, Diagnostic> {
        result.map_err(|why| self.field(field).error(why))
    }

    /// An error in `field` of the table here, unless `holds`; `rule` continues "`field` must …".
    pub fn require(&self, field: &str, holds: bool, rule: &str) -> Result<(), Diagnostic> {
        if holds { Ok(()) } else { Err(self.field(field).error(format!("`{field}` must {rule}"))) }
    }

    /// An error in `field` if it is a period so short that a run of `duration` would never end.
    pub fn require_period(
        &self,
        field: &str,
        period: Time,
        duration: Time,
    ) -> Result<(), Diagnostic> {
        self.require(field, period > Time::ZERO, "be longer than zero")?;
        let rule = format!("recur at most {} times in the run", limits::PERIODS);
        self.require(field, duration / period <= limits::PERIODS, &rule)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(i, step)| match step {
            KeyStep::Field(name) => write!(f, "{}{name}", if i == 0 { "" } else { "." }),
            KeyStep::Index(index) => write!(f, "[{index}]"),
        })
    }
}

/// Where an error is.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Place {
    /// In the scenario.
    Key(Key),
    /// In another file.
    File {
        /// The file.
        path: PathBuf,
        /// The line, counted from 1, if the error has one.
        line: Option<usize>,
    },
}

/// Something wrong with the input.
#[derive(Debug, Clone, PartialEq, Eq, Hash, thiserror::Error)]
pub struct Diagnostic {
    /// Where it is.
    pub place: Place,
    /// What is wrong and, where that is plain, how to mend it.
    pub message: String,
}

impl Diagnostic {
    /// An error on a line of a file, counted from 1.
    pub fn at_line(path: impl Into<PathBuf>, line: usize, message: impl ToString) -> Diagnostic {
        let place = Place::File { path: path.into(), line: Some(line) };
        Diagnostic { place, message: message.to_string() }
    }

    /// An error in a file as a whole.
    pub fn in_file(path: impl Into<PathBuf>, message: impl ToString) -> Diagnostic {
        Diagnostic {
            place: Place::File { path: path.into(), line: None },
            message: message.to_string(),
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Place::Key(key) => write!(f, "{key}")?,
            Place::File { path, line: Some(line) } => write!(f, "{}:{line}", path.display())?,
            Place::File { path, line: None } => write!(f, "{}", path.display())?,
        }
        write!(f, ": {}", self.message)
    }
}

/// Errors gathered so that the user sees them all at once.
#[derive(Debug, Clone, Default, PartialEq, Eq, thiserror::Error)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    /// More than these are not kept.
    pub const MOST: usize = 50;

    /// Adds an error.
    pub fn push(&mut self, diagnostic: Diagnostic) {
        if !self.is_full() && !self.0.contains(&diagnostic) {
            self.0.push(diagnostic);
        }
    }

    /// Keeps the errors of `result`, or gives its value.
    pub fn keep<T>(&mut self, result: Result<T, impl Into<Diagnostics>>) -> Option<T> {
        result
            .map_err(|more| more.into().0.into_iter().for_each(|diagnostic| self.push(diagnostic)))
            .ok()
    }

    /// Whether a long check can stop, since nothing more is kept.
    pub fn is_full(&self) -> bool {
        self.0.len() >= Diagnostics::MOST
    }

    /// `value` if there is no error.
    pub fn or<T>(self, value: T) -> Result<T, Diagnostics> {
        if self.0.is_empty() { Ok(value) } else { Err(self) }
    }
}

impl std::ops::Deref for Diagnostics {
    type Target = [Diagnostic];

    fn deref(&self) -> &[Diagnostic] {
        &self.0
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Diagnostics {
        Diagnostics(vec![diagnostic])
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n"))
    }
}

/// The candidate most like `name`, if any is alike at all.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Comparing costs the product of the lengths, and nobody mistypes a name this long.
    let short = |text: &str| text.chars().take(64).collect::<String>().to_lowercase();
    let name = short(name);
    let distances = candidates.into_iter().map(|c| (strsim::osa_distance(&name, &short(c)), c));
    let (distance, best) = distances.min_by_key(|(distance, _)| *distance)?;
    (distance <= name.len().max(best.len()).div_ceil(2)).then_some(best)
}

/// Names in a message: all that fit a screen, and then how many more there are.
pub fn listed<Name: AsRef<str>>(names: impl IntoIterator<Item = Name>) -> String {
    const MOST_BYTES: usize = 900;
    let (mut names, mut text) = (names.into_iter(), String::new());
    while text.len() < MOST_BYTES
        && let Some(name) = names.next()
    {
        text += &format!("{}`{}`", if text.is_empty() { "" } else { ", " }, name.as_ref());
    }
    match names.count() {
        0 => text,
        more => format!("{text} and {more} more"),
    }
}

/// Whether `name` is like `north/l1` or `l1`, where `full` is `north/line.l1`.
fn lacks_only_class(name: &str, full: &str) -> bool {
    let (feeder, local) = full.split_at(full.find('/').map_or(0, |slash| slash + 1));
    let bare = name.strip_prefix(feeder).unwrap_or(name);
    local.split_once('.').is_some_and(|(_, own)| own.eq_ignore_ascii_case(bare))
}

/// The message for a name that is not among `candidates`; `kind` is a word such as `"node"`.
pub fn unknown<'a>(
    kind: &str,
    name: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> String {
    let candidates = Vec::from_iter(candidates);
    let with_class = candidates.iter().copied().filter(|full| lacks_only_class(name, full));
    let with_class = Vec::from_iter(with_class.take(3)).join("` or `");
    match Some(&*with_class).filter(|it| !it.is_empty()).or_else(|| nearest(name, candidates)) {
        Some(best) => format!("there is no {kind} named `{name}`; did you mean `{best}`?"),
        None => format!("there is no {kind} named `{name}`"),
    }
}
