//! The tables that add devices to a feeder.

use std::path::{Path, PathBuf};

use gridloom_core::Time;
use gridloom_core::input::{ProfileSpec, Selection};
use gridloom_core::units::{EnergySize, PowerSize, RatingSize, Speed};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The keys that say where a table's devices go.
#[derive(Clone, Copy)]
pub(crate) struct Siting<'a> {
    pub name: Option<&'a str>,
    pub bus: Option<&'a Selection>,
    pub beside: Option<&'a Selection>,
    pub phases: Option<usize>,
    pub connection: Option<ConnectionSpec>,
    pub kv: Option<f64>,
    pub share: Option<f64>,
    pub file: Option<&'a Path>,
}

/// A table that adds devices.
pub(crate) trait Sited {
    fn siting(&self) -> Siting<'_>;
}

/// A table with the keys of [`Siting`] before its own; `flatten` would lose the place of an error.
macro_rules! sited {
    ($(#[$meta:meta])* pub struct $name:ident { $($fields:tt)* }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            /// Its name. `{}` stands for the name of the bus, or of the device that it is beside.
            /// Only a table with a `file` may leave it out.
            pub name: Option<String>,
            /// Its bus, such as `"675"`, or with nodes `"675.1"`. Each of several buses gets one.
            pub bus: Option<Selection>,
            /// Instead of `bus`: one is connected just like each of these devices, such as `"load.*"`.
            pub beside: Option<Selection>,
            /// The share of those places that get one, from 0 to 1, drawn by the seed. A larger share
            /// keeps the places of a smaller one.
            pub share: Option<f64>,
            /// A CSV file with a row for each device. Its cells take the place of the table's keys.
            pub file: Option<PathBuf>,
            /// How many of the bus's phases it uses; by default all. Several devices take turns.
            pub phases: Option<usize>,
            /// How its phases are joined; by default in wye, or in delta where there is no earth.
            pub connection: Option<ConnectionSpec>,
            /// Its nameplate voltage, as OpenDSS means it; by default from the bus's base voltage.
            pub kv: Option<f64>,
            $($fields)*
        }

        impl Sited for $name {
            fn siting(&self) -> Siting<'_> {
                let (bus, beside) = (self.bus.as_ref(), self.beside.as_ref());
                let (name, file) = (self.name.as_deref(), self.file.as_deref());
                let &Self { phases, connection, kv, share, .. } = self;
                Siting { name, bus, beside, phases, connection, kv, share, file }
            }
        }
    };
}

/// How the phases of a device are joined.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ConnectionSpec {
    /// Each phase to the neutral, or to earth if the bus has none.
    Wye,
    /// Between phases.
    Delta,
}

sited! {
    /// A load of constant power, named `load.NAME`.
    pub struct LoadSpec {
        /// Its nameplate power, which may be 0 kW, or a percentage of that of the device it is beside.
        pub power: Option<PowerSize>,
        /// Its power factor; negative if it gives reactive power.
        #[serde(default = "one")]
        pub power_factor: f64,
        /// Factors on `power`.
        pub profile: Option<ProfileSpec>,
    }
}

sited! {
    /// A load that follows a recorded demand, named `load.NAME`.
    pub struct HouseholdSpec {
        /// Demands in kW, dealt to the households in turn. A pattern as `column` gives several.
        pub profiles: Vec<ProfileSpec>,
        /// Its power factor; negative if it gives reactive power.
        #[serde(default = "household_power_factor")]
        pub power_factor: f64,
    }
}

sited! {
    /// A generator of constant power, named `generator.NAME`.
    pub struct GeneratorSpec {
        /// Its nameplate power, or a percentage of that of the device it is beside.
        pub power: Option<PowerSize>,
        /// Its power factor; negative if it absorbs reactive power.
        #[serde(default = "one")]
        pub power_factor: f64,
        /// The most apparent power that it gives; by default what `power` needs.
        pub rating: Option<RatingSize>,
        /// Factors on `power`.
        pub profile: Option<ProfileSpec>,
        /// What it feeds a short circuit from behind, in per unit of its rating; by default 0.2.
        pub subtransient_reactance: Option<f64>,
        /// Whether it carries an island.
        #[serde(default)]
        pub grid_forming: bool,
    }
}

sited! {
    /// A wind turbine, named `generator.NAME`. Setting its `kw` caps its output.
    pub struct WindSpec {
        /// Its rated power, or a percentage of that of the device it is beside.
        pub power: Option<PowerSize>,
        /// Its power factor; negative if it absorbs reactive power.
        #[serde(default = "one")]
        pub power_factor: f64,
        /// The most apparent power that it gives; by default what `power` needs.
        pub rating: Option<RatingSize>,
        /// The wind's speed at its hub, in m/s.
        pub speed: ProfileSpec,
        /// How its output follows the speed; by default `"cubic"`.
        pub curve: Option<WindCurve>,
        /// The speed from which it gives its rated power; by default 12 m/s.
        pub rated_speed: Option<Speed>,
        /// The speed below which it stands still; by default 3 m/s, or 0 if it is proportional.
        pub cut_in: Option<Speed>,
        /// The speed above which it stands still; by default 25 m/s.
        pub cut_out: Option<Speed>,
        /// Instead of the four keys above: pairs of a speed in m/s and a share of `power`, joined
        /// by straight lines. Outside them it stands still.
        pub power_curve: Option<Vec<[f64; 2]>>,
    }
}

/// How a turbine's output rises up to its rated speed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum WindCurve {
    /// With the cube of the speed, from nothing at `cut_in`.
    Cubic,
    /// In proportion to the speed.
    Proportional,
}

sited! {
    /// A PV array and its inverter, named `pvsystem.NAME`.
    pub struct PvSpec {
        /// The array's power at 1 kW/m², or a percentage of that of the device it is beside.
        pub power: Option<PowerSize>,
        /// The inverter's rating; by default what `power` needs.
        pub rating: Option<RatingSize>,
        /// Its power factor until its `kvar` is set; negative if it absorbs reactive power.
        #[serde(default = "one")]
        pub power_factor: f64,
        /// The sunlight on the array, in kW/m²; by default 1 throughout.
        pub irradiance: Option<ProfileSpec>,
    }
}

sited! {
    /// A battery and its inverter, named `storage.NAME`.
    pub struct StorageSpec {
        /// The most that it gives or takes, or a percentage of the power of the device it is beside.
        pub power: Option<PowerSize>,
        /// What it holds when full.
        pub capacity: Option<EnergySize>,
        /// The inverter's rating; by default `power`.
        pub rating: Option<RatingSize>,
        /// Its state of charge at the start, from 0 to 1.
        #[serde(default = "half")]
        pub soc: f64,
        /// The state of charge at which it stops discharging.
        #[serde(default)]
        pub reserve: f64,
        /// The share of the energy taken that is stored.
        #[serde(default = "one_way_efficiency")]
        pub charge_efficiency: f64,
        /// The share of the energy leaving the store that is given.
        #[serde(default = "one_way_efficiency")]
        pub discharge_efficiency: f64,
        /// Its standing loss, or a percentage of `power`.
        #[serde(default)]
        pub idle_loss: PowerSize,
        /// Its power in kW, positive when discharging; by default it waits for a set-point.
        pub profile: Option<ProfileSpec>,
        /// Whether it carries an island.
        #[serde(default)]
        pub grid_forming: bool,
    }
}

sited! {
    /// An electric vehicle and its charger, named `ev.NAME`. Setting its `kw` caps its power.
    pub struct VehicleSpec {
        /// The charger's rating, or a percentage of the power of the device it is beside.
        pub power: Option<PowerSize>,
        /// The share of the energy drawn that reaches the battery.
        #[serde(default = "one")]
        pub efficiency: f64,
        /// When it is plugged in, from the start of the run.
        pub arrival: Option<Time>,
        /// When it leaves, from the start of the run.
        pub departure: Option<Time>,
        /// The energy that its battery wants.
        pub energy: Option<EnergySize>,
        /// The visit recurs with this period, such as `"24h"`.
        pub every: Option<Time>,
        /// Each visit is put off by a time drawn evenly from up to this much.
        pub spread: Option<Time>,
        /// Instead of the five keys above: a CSV file with the columns `arrival_s,departure_s,kwh`
        /// and, if it serves several vehicles, `vehicle`.
        pub sessions: Option<PathBuf>,
    }
}

fn one() -> f64 {
    1.0
}

fn half() -> f64 {
    0.5
}

fn household_power_factor() -> f64 {
    0.95
}

fn one_way_efficiency() -> f64 {
    0.95
}
