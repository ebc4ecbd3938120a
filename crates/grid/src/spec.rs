//! The `[grid]` table.

mod devices;
mod dynamics;
mod protection;
mod sensor;

use std::path::PathBuf;

use gridloom_core::Time;
use gridloom_core::input::{Diagnostics, Key, ProfileSpec, Selection};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use devices::*;
pub use dynamics::*;
pub use protection::*;
pub use sensor::*;

use crate::circuit::{Circuit, ShapeKind};
use crate::options::{ControlMode, EngineOptions};

/// The feeders, what the scenario adds to them, and how they are solved.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GridSpec {
    /// The feeder: an OpenDSS script or a pandapower JSON file.
    pub feeder: Option<PathBuf>,
    /// Instead of `feeder`: several. Names then start with their feeder's, as in `north/load.671`.
    pub feeders: Vec<FeederSpec>,
    /// What solves the power flow.
    pub engine: EngineKind,
    /// How OpenDSS is run, if it is the engine.
    pub opendss: OpenDssSpec,
    /// How the feeder's own controllers act. By default `"timed"`, or `"off"` if its script says
    /// `set controlmode=off`.
    pub controls: Option<ControlMode>,
    /// Where taps and capacitors stand at time 0, unless the controls are off.
    pub initial_controls: InitialControls,
    /// Which of the feeder's own shapes its devices follow. By default each follows its daily
    /// shape, or else its yearly one, or else its duty cycle.
    pub shapes: Option<ShapeKind>,
    /// How far a voltage may be from the exact solution, in per unit.
    pub tolerance: f64,
    /// Where the run starts on the clock of the feeder's own shapes and controllers, such as "12h".
    /// By default at the scenario's `start`, or else at midnight.
    pub start: Option<Time>,
    /// The step in which the feeder's own ramps are followed: shapes with irregular hours,
    /// storage schedules, and the means, lags and rate limits of inverter controls. By default a
    /// minute, or a tenth of the shortest such time if that is less, but at least a second.
    pub ramp_step: Option<Time>,
    /// The lowest and the highest acceptable voltage, in per unit.
    pub voltage_limits: [f64; 2],
    /// Whether a line with no stated rating has OpenDSS's 400 A, and such a transformer its 1,000 kVA.
    /// Otherwise they have no loading.
    pub assume_ratings: bool,
    /// The highest acceptable ratio of negative- to positive-sequence voltage.
    pub unbalance_limit: f64,
    /// The buses whose squared distance from 1 pu is integrated as the figure `voltage_index`.
    pub voltage_index: Selection,
    /// The feeder's own stores and generators that carry an island.
    pub grid_forming: Selection,
    /// Lines and transformers that open for a fault behind them, besides the feeder's own fuses,
    /// reclosers and relays.
    pub protection: Selection,
    /// Whether the devices that a fault opened close again when it ends.
    pub reclose_after_repair: bool,
    /// Whether fuses, reclosers and relays trip on their curves. By default they do if the scenario
    /// has a short circuit or adds a relay.
    pub trip_on_current: Option<bool>,
    /// Relays to add.
    pub relay: Vec<RelaySpec>,
    /// Units that trip on abnormal voltage.
    pub ride_through: Vec<RideThroughSpec>,
    /// Lines that fail at random.
    pub failures: Vec<FailuresSpec>,
    /// Loads to add.
    pub load: Vec<LoadSpec>,
    /// Households to add.
    pub household: Vec<HouseholdSpec>,
    /// Generators to add.
    pub generator: Vec<GeneratorSpec>,
    /// Wind turbines to add.
    pub wind: Vec<WindSpec>,
    /// PV systems to add.
    pub pv: Vec<PvSpec>,
    /// Batteries to add.
    pub storage: Vec<StorageSpec>,
    /// Electric vehicles to add.
    pub ev: Vec<VehicleSpec>,
    /// Switches to add.
    pub switch: Vec<SwitchSpec>,
    /// Profiles for devices, in place of their shapes.
    pub profile: Vec<DeviceProfileSpec>,
    /// Imperfect measurements.
    pub sensor: Vec<SensorSpec>,
    /// Generators that are synchronous machines.
    pub machine: Vec<MachineSpec>,
    /// Stores and generators that are grid-forming inverters.
    pub droop_inverter: Vec<DroopInverterSpec>,
    /// PV systems, stores and generators that are grid-following inverters.
    pub following_inverter: Vec<FollowingInverterSpec>,
    /// Loads that are induction motors.
    pub motor: Vec<MotorSpec>,
    /// Devices with a dynamic model of your own.
    pub unit: Vec<UnitSpec>,
    /// Relays that trip on frequency.
    pub frequency_relay: Vec<FrequencyRelaySpec>,
    /// Switches that close when their two sides are in step.
    pub synchroniser: Vec<SynchroniserSpec>,
    /// How the dynamic units are integrated and judged.
    pub dynamics: DynamicsSpec,
}

impl Default for GridSpec {
    fn default() -> Self {
        let EngineOptions { tolerance, .. } = Default::default();
        GridSpec {
            feeder: None,
            feeders: Vec::new(),
            engine: EngineKind::default(),
            opendss: OpenDssSpec::default(),
            controls: None,
            initial_controls: InitialControls::default(),
            shapes: None,
            tolerance,
            start: None,
            ramp_step: None,
            // ANSI C84.1 range A, and EN 50160.
            voltage_limits: [0.95, 1.05],
            assume_ratings: false,
            unbalance_limit: 0.02,
            voltage_index: Selection::default(),
            grid_forming: Selection::default(),
            protection: Selection::default(),
            reclose_after_repair: true,
            trip_on_current: None,
            relay: Vec::new(),
            ride_through: Vec::new(),
            failures: Vec::new(),
            load: Vec::new(),
            household: Vec::new(),
            generator: Vec::new(),
            wind: Vec::new(),
            pv: Vec::new(),
            storage: Vec::new(),
            ev: Vec::new(),
            switch: Vec::new(),
            profile: Vec::new(),
            sensor: Vec::new(),
            machine: Vec::new(),
            droop_inverter: Vec::new(),
            following_inverter: Vec::new(),
            motor: Vec::new(),
            unit: Vec::new(),
            frequency_relay: Vec::new(),
            synchroniser: Vec::new(),
            dynamics: DynamicsSpec::default(),
        }
    }
}

impl GridSpec {
    /// Checks the numbers that concern every feeder.
    pub(crate) fn check(&self, key: &Key) -> Result<(), Diagnostics> {
        let [low, high] = self.voltage_limits;
        let rules = [
            ("tolerance", (1e-12..=1e-2).contains(&self.tolerance), "be from 1e-12 to 0.01"),
            ("ramp_step", self.ramp_step != Some(Time::ZERO), "be longer than zero"),
            (
                "voltage_limits",
                0.0 <= low && low < high && high <= 2.0,
                "be a lower and a higher voltage in per unit, such as [0.95, 1.05]",
            ),
            ("unbalance_limit", (0.0..=1.0).contains(&self.unbalance_limit), "be from 0 to 1"),
        ];
        let mut diagnostics = Diagnostics::default();
        diagnostics.keep(require_all(key, rules));
        let waits = self.opendss.timeout > Time::ZERO;
        diagnostics.keep(key.field("opendss").require("timeout", waits, "be longer than zero"));
        diagnostics.or(())
    }

    /// Inverter controls move their memory once in each step, so the step must be well within their times.
    pub(crate) fn ramp_step_for(&self, circuit: &Circuit) -> Time {
        self.ramp_step.unwrap_or_else(|| {
            let times_s = circuit.inverter_controls.iter().flat_map(|it| it.memory_times_s());
            let steps = times_s
                .map(|seconds| Time::from_secs_f64((seconds / 10.0).clamp(1.0, 1e6).floor()));
            steps.fold(EngineOptions::default().ramp_step, Time::min)
        })
    }
}

/// An error for each field whose rule does not hold; see [`Key::require`].
pub(crate) fn require_all<'a>(
    key: &Key,
    rules: impl IntoIterator<Item = (&'a str, bool, &'a str)>,
) -> Result<(), Diagnostics> {
    let mut diagnostics = Diagnostics::default();
    for (field, holds, rule) in rules {
        diagnostics.keep(key.require(field, holds, rule));
    }
    diagnostics.or(())
}

/// One of several feeders, or copies of one.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FeederSpec {
    /// Its name. A list, or numbered names such as `"f{1..8}"`, makes a copy for each.
    pub name: Selection,
    /// An OpenDSS script or a pandapower JSON file.
    pub feeder: PathBuf,
}

/// Where taps and capacitors stand at time 0.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum InitialControls {
    /// At rest on the first values of the shapes, profiles and added devices. Getting there counts
    /// in no figure.
    #[default]
    Settled,
    /// Where the snapshot at nameplate powers left them, as in OpenDSS's own time series.
    Snapshot,
}

/// What solves the power flow.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum EngineKind {
    /// gridloom's own solver.
    #[default]
    Native,
    /// OpenDSS, through the DSS C-API library.
    OpenDss,
}

/// Where OpenDSS is, and how long to wait for it.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OpenDssSpec {
    /// The DSS C-API 0.14 library. By default it is that of the `dss-python-backend` package of
    /// the Python on PATH.
    pub library: Option<PathBuf>,
    /// The longest wall-clock time that OpenDSS may take over the script, or over one solve.
    pub timeout: Time,
}

impl Default for OpenDssSpec {
    fn default() -> Self {
        Self { library: None, timeout: Time::from_secs(60) }
    }
}

/// A switch between two buses of one feeder, named `line.NAME`.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SwitchSpec {
    /// Its name.
    pub name: String,
    /// Two buses, such as `["680", "675"]`. It joins the phases that both have, or the nodes
    /// given, as in `["611.3", "675.3"]`. With `*/` before both, every feeder gets one.
    pub between: [String; 2],
    /// Whether it starts closed.
    #[serde(default)]
    pub closed: bool,
}

/// A set-point that follows a profile until an agent or an event sets it.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeviceProfileSpec {
    /// The devices, such as `"load.671"` or `"load.*"`.
    pub device: Selection,
    /// Any quantity that can be set.
    #[serde(default = "kw")]
    pub quantity: String,
    /// Its values, in the quantity's own unit.
    pub profile: ProfileSpec,
    /// Whether the values are factors on each device's nameplate `kw`, `kvar`, `irradiance` or `pu`.
    #[serde(default)]
    pub relative: bool,
}

fn kw() -> String {
    "kw".into()
}
