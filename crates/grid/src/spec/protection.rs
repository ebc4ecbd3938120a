//! The tables of relays, ride-through and random failures.

use gridloom_core::Time;
use gridloom_core::input::Selection;
use gridloom_core::units::{Current, Power, Resistance};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A relay and its breaker, named `relay.NAME`. Give it at least one element: `pickup`,
/// `earth_pickup`, an instantaneous one, a voltage step or `reverse_power`.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RelaySpec {
    /// Its name. `{}` stands for the name of its element.
    pub name: String,
    /// The line, transformer or other element that it measures and opens. Each of several gets one.
    pub element: Selection,
    /// Which of that element's terminals.
    #[serde(default = "first")]
    pub terminal: usize,
    /// Its time-current curve.
    #[serde(default)]
    pub curve: CurveSpec,
    /// The phase current above which it starts to time.
    pub pickup: Option<Current>,
    /// The factor on the curve's times; for `"definite"`, the time in seconds. By default 1.
    pub dial: Option<f64>,
    /// The same for the sum of the phase currents.
    pub earth_pickup: Option<Current>,
    /// The earth element's dial; by default `dial`.
    pub earth_dial: Option<f64>,
    /// The earth element's curve; by default `curve`.
    pub earth_curve: Option<CurveSpec>,
    /// The phase current from which its first trip comes at once.
    pub instantaneous: Option<Current>,
    /// The same for the sum of the phase currents.
    pub earth_instantaneous: Option<Current>,
    /// Where a fault must lie for its current elements to pick up; by default anywhere.
    pub direction: Option<DirectionSpec>,
    /// It trips once its lowest phase has been below any of these steps for that step's time.
    #[serde(default)]
    pub undervoltage: Vec<VoltageStepSpec>,
    /// The same for its highest phase being above.
    #[serde(default)]
    pub overvoltage: Vec<VoltageStepSpec>,
    /// The power that may flow out of its terminal.
    pub reverse_power: Option<Power>,
    /// For how long more than that may flow; by default 100 ms.
    pub reverse_power_time: Option<Time>,
    /// From the order to trip until the current is broken.
    #[serde(default = "breaker_time")]
    pub breaker_time: Time,
    /// The dead time before each reclosing. After the last it locks out.
    #[serde(default)]
    pub reclose: Vec<Time>,
    /// How long it must be closed and quiet to return to its first operation.
    #[serde(default = "reset")]
    pub reset: Time,
}

/// A time-current curve of IEEE C37.112 or IEC 60255.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CurveSpec {
    /// IEEE moderately inverse.
    IeeeModerate,
    /// IEEE very inverse.
    #[default]
    IeeeVery,
    /// IEEE extremely inverse.
    IeeeExtreme,
    /// IEC standard inverse.
    IecStandard,
    /// IEC very inverse.
    IecVery,
    /// IEC extremely inverse.
    IecExtreme,
    /// The same time at any current.
    Definite,
}

/// Which way a relay looks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DirectionSpec {
    /// Into its element.
    Forward,
    /// Towards its bus.
    Reverse,
}

/// One step of a voltage relay.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct VoltageStepSpec {
    /// The voltage to earth, in per unit of the bus's base.
    pub pu: f64,
    /// How long it may be passed.
    pub time: Time,
}

/// Units that trip on abnormal voltage or frequency, and return, with the default settings of IEEE 1547-2018.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RideThroughSpec {
    /// PV systems, stores and generators, such as `"pvsystem.*"`.
    pub device: Selection,
    /// Their abnormal operating performance category.
    #[serde(default)]
    pub category: Category,
    /// How long the voltage must be back in range before they return.
    #[serde(default = "five_minutes")]
    pub return_delay: Time,
    /// How long their power then takes to rise.
    #[serde(default = "five_minutes")]
    pub return_ramp: Time,
}

/// A category of IEEE 1547-2018.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum Category {
    /// What synchronous machines can do.
    #[serde(alias = "i", alias = "1")]
    I,
    /// What the bulk system needs.
    #[default]
    #[serde(alias = "ii", alias = "2")]
    II,
    /// For feeders with much generation.
    #[serde(alias = "iii", alias = "3")]
    III,
}

/// Lines that fail at random. A key that is not given takes each line's own `faultrate`, `pctperm`
/// or `repair`, or else its line code's. Of two tables that name a line, the later counts.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FailuresSpec {
    /// The lines; by default all but the low-voltage ones of a medium-voltage feeder. That default,
    /// and any pattern for switches, passes over only those with no rate of their own.
    pub line: Option<Selection>,
    /// Faults in a year on each kilometre.
    pub per_km_year: Option<f64>,
    /// Instead: faults in a year on each line.
    pub per_year: Option<f64>,
    /// The share of faults that last until they are repaired; failing the line's own, 0.2.
    pub permanent: Option<f64>,
    /// The mean of the exponential time until a repair; failing the line's own, 3 h.
    pub repair: Option<Time>,
    /// Whether they are ideal faults, and not short circuits. By default they are only on a feeder
    /// with no fuse, recloser or relay.
    pub ideal: Option<bool>,
    /// A short circuit's resistance; by default 0.1 ohm.
    pub resistance: Option<Resistance>,
    /// The weights of one phase to earth, two phases, two phases to earth, and three phases; by
    /// default `[70, 15, 10, 5]`.
    pub kinds: Option<[f64; 4]>,
}

fn first() -> usize {
    1
}

fn breaker_time() -> Time {
    Time::from_millis(50)
}

fn reset() -> Time {
    Time::from_secs(15)
}

fn five_minutes() -> Time {
    Time::from_secs(300)
}
