//! What can be read or set in the grid. The manual's table of points is made from this list.

use std::fmt;

/// The unit of a [`Quantity`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is named for its unit")]
pub enum QuantityUnit {
    Kilowatt,
    Kilovar,
    KilovoltAmpere,
    KilowattHour,
    Volt,
    Kilovolt,
    Ampere,
    Degree,
    Hertz,
    Second,
    PerUnit,
    KilowattPerSquareMetre,
    /// A ratio of two like values.
    Share,
    /// A whole number.
    Count,
    /// 1 for yes and 0 for no.
    YesNo,
}

impl QuantityUnit {
    /// How the manual writes it.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Kilowatt => "kW",
            Self::Kilovar => "kvar",
            Self::KilovoltAmpere => "kVA",
            Self::KilowattHour => "kWh",
            Self::Volt => "V",
            Self::Kilovolt => "kV",
            Self::Ampere => "A",
            Self::Degree => "°",
            Self::Hertz => "Hz",
            Self::Second => "s",
            Self::PerUnit => "pu",
            Self::KilowattPerSquareMetre => "kW/m²",
            Self::Share => "share",
            Self::Count => "count",
            Self::YesNo => "1 or 0",
        }
    }
}

macro_rules! quantities {
    ($($variant:ident $name:literal $unit:ident $of:literal $meaning:literal;)*) => {
        /// A quantity of a bus, a device or the grid.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Quantity {
            $(#[doc = concat!("`", $name, "` of ", $of, ".")] $variant,)*
        }

        impl Quantity {
            /// All of them, in the manual's order.
            pub const ALL: &[Quantity] = &[$(Self::$variant),*];

            /// The quantity that has this name, in lower case.
            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// How scenarios and result tables write it.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The unit of its values.
            pub fn unit(self) -> QuantityUnit {
                match self { $(Self::$variant => QuantityUnit::$unit,)* }
            }

            /// The targets that have it, in Markdown. It can be set on those in bold.
            pub fn targets(self) -> &'static str {
                match self { $(Self::$variant => $of,)* }
            }

            /// What it means, in Markdown.
            pub fn description(self) -> &'static str {
                match self { $(Self::$variant => $meaning,)* }
            }
        }
    };
}

quantities! {
    LossKw "loss_kw" Kilowatt "grid, line, transformer, reactor, fault"
        "The active losses. The grid's are those of all its series elements.";
    LossKvar "loss_kvar" Kilovar "grid" "The reactive losses in series elements.";
    SourceKw "source_kw" Kilowatt "grid" "The active power that the sources give.";
    SourceKvar "source_kvar" Kilovar "grid" "The reactive power that the sources give.";
    NotServedKw "not_served_kw" Kilowatt "grid"
        "The demand that is [not served](grid-figures.md) at present.";
    CurtailedKw "curtailed_kw" Kilowatt "grid"
        "What generation [holds back](grid-figures.md) at present.";
    VMinPu "v_min_pu" PerUnit "grid" "The lowest voltage of any node; 0 if nothing is energised.";
    VMaxPu "v_max_pu" PerUnit "grid" "The highest voltage of any node; 0 if nothing is energised.";
    UnbalanceMax "unbalance_max" Share "grid" "The highest `unbalance` of any bus.";
    LoadingMax "loading_max" Share "grid" "The highest `loading` of any rated branch.";
    Clearing "clearing" YesNo "grid"
        "Whether a [short circuit](grid-protection.md) is fed, or a breaker is opening or waiting \
         to reclose. With several feeders, in how many.";
    BusFault "bus_fault" YesNo "grid, bus" "Whether a short circuit at a bus awaits its repair.";
    NominalHz "nominal_hz" Hertz "grid" "The system frequency that the feeder states.";
    VLowLimitPu "v_low_limit_pu" PerUnit "grid" "The lower of `voltage_limits`.";
    VHighLimitPu "v_high_limit_pu" PerUnit "grid" "The higher of `voltage_limits`.";

    VPu "v_pu" PerUnit "bus" "The voltage's magnitude.";
    VVolts "v_volts" Volt "bus" "The voltage's magnitude.";
    BaseKv "base_kv" Kilovolt "bus"
        "The [voltage that is 1 pu](grid-figures.md#base-voltages): to neutral, or √3 times that \
         between two phases.";
    AngleDeg "angle_deg" Degree "bus"
        "The voltage's angle; for a whole bus, that of its first phase.";
    LineToLine "line_to_line" YesNo "bus"
        "Whether [the figures](grid-figures.md#voltages), the map and meters take its voltages \
         between phases.";
    Neutral "neutral" Count "bus" "The node against which they take them otherwise; 0 for earth.";
    Unbalance "unbalance" Share "a bus with nodes 1, 2 and 3"
        "Negative- over positive-sequence voltage.";
    Energised "energised" YesNo "bus, any element"
        "Whether a source or a grid-forming device feeds any of its closed phases.";

    Kw "kw" Kilowatt "any element; **load, generator, pvsystem, storage, ev**"
        "The active power that flows. A load's is what it draws at nameplate voltage: it reads as \
         set less any curtailment, even in the dark, and keeps the power factor unless `kvar` \
         is set. Setting it gives a generator its output within its rating, and a store its \
         discharge. It caps a PV system, a wind turbine, or a vehicle across its visits.";
    Kvar "kvar" Kilovar "any element; **load, generator, pvsystem, storage**"
        "The reactive power that flows. A load's is what it draws at nameplate voltage.";
    MeteredKw "metered_kw" Kilowatt "any element" "The active power that flows, for loads too.";
    MeteredKvar "metered_kvar" Kilovar "any element"
        "The reactive power that flows, for loads too.";
    Kva "kva" KilovoltAmpere "any element" "The apparent power that flows.";
    Amps "amps" Ampere "any element; fuse, recloser, relay" "The largest phase current.";
    AmpsDeg "amps_deg" Degree "one conductor, such as `line.650632.2`, `relay.a.2` or `fault.f1.2`"
        "The angle of the current that flows in.";
    Phases "phases" Count "any element; fuse, recloser, relay" "How many phases it has.";
    Enabled "enabled" YesNo "**any element; a short circuit, a storm**" "Whether it is in the circuit, or in force.";
    Closed "closed" YesNo "**any element; fuse, recloser, relay, swtcontrol; one conductor of a line**"
        "0 opens the first terminal, or the one that the device operates. 1 closes every terminal, \
         and enables the element. On `line.650632.2`, 0 [breaks that \
         conductor](grid-supply.md#open-conductors) and 1 mends it.";
    Trips "trips" Count "any element; fuse, recloser, relay, swtcontrol"
        "How often it has opened for a fault, or on closing [out of step](grid-supply.md#ties).";

    PickedUp "picked_up" YesNo "fuse, recloser, relay"
        "Whether any of its [elements](grid-protection.md) is past its setting, as of the last solve.";
    Forward "forward" YesNo "fuse, recloser, relay"
        "Whether it has picked up, and sees the fault ahead: into the element that it monitors.";
    Trip "trip" YesNo "fuse; **recloser, relay**"
        "1 from the order to trip until it is closed again. Setting 1 gives that order: the breaker \
         opens after its own time, and recloses if it has shots left.";
    LockedOut "locked_out" YesNo "fuse; **recloser, relay**"
        "Whether it has opened and will not reclose. Setting 1 trips it for good.";
    EarthAmps "earth_amps" Ampere "fuse, recloser, relay" "The sum of its phase currents.";

    Multiplier "multiplier" Share "load"
        "The script's growth over the years, times its `loadmult` if the load follows that. It \
         scales the nameplate and shapes, but no set-point.";
    Served "served" Share "load"
        "The share of its phases that are [served](grid-supply.md); 0 while it is open or disabled.";
    Customers "customers" Count "load" "How many customers it stands for.";
    Curtailment "curtailment" Share "**load, generator, pvsystem**"
        "The share, from 0 to 1, of its active power that it holds back.";
    NominalKw "nominal_kw" Kilowatt "load, generator, pvsystem"
        "Its nameplate power; 0 while it is disabled.";
    Shaped "shaped" YesNo "load, generator, pvsystem, storage"
        "Whether it follows a shape or a profile in this run.";
    AvailableKw "available_kw" Kilowatt "a wind turbine" "What the wind allows.";
    Irradiance "irradiance" KilowattPerSquareMetre "**pvsystem**" "The sunlight on its array.";
    RatedKva "rated_kva" KilovoltAmpere "generator, pvsystem, storage, transformer"
        "Its rating. A transformer's is the power at which `loading` is 1, which OpenDSS takes as \
         110 % of the nameplate by default.";
    RatedKw "rated_kw" Kilowatt "storage, ev" "The most that it gives or takes.";
    Soc "soc" Share "storage" "Its state of charge, from 0 to 1.";
    StoredKwh "stored_kwh" KilowattHour "storage" "What it holds.";
    RatedKwh "rated_kwh" KilowattHour "storage" "Its capacity.";
    ReserveKwh "reserve_kwh" KilowattHour "storage" "Where it stops discharging.";
    Plugged "plugged" YesNo "ev" "Whether it is there.";
    Charged "charged" YesNo "ev" "Whether it is there and wants no more.";
    NeededKwh "needed_kwh" KilowattHour "ev" "What it still wants; 0 while it is away.";
    DepartureS "departure_s" Second "ev" "When it leaves; 0 while it is away.";

    Hz "hz" Hertz "machine, inverter or bus of a feeder with [dynamics](dynamics.md)"
        "Its [frequency](dynamics.md#points); 0 while it is off or dark.";
    SpeedPu "speed_pu" PerUnit "machine, motor" "Its rotor's speed.";
    OffsetHz "offset_hz" Hertz "**machine, droop inverter**"
        "How far secondary control has raised its droop line.";
    OffsetPu "offset_pu" PerUnit "**machine, droop inverter**"
        "How far secondary control has raised its voltage reference.";
    Islanded "islanded" YesNo "machine, droop inverter"
        "Whether it runs in an island, and is not tied to a source, as of the last solve.";
    Synchronising "synchronising" YesNo "**a switch with a synchroniser**"
        "Whether that is [waiting to close it](dynamics-islands.md#rejoining).";

    Loading "loading" Share "line, transformer"
        "The largest phase current over its normal rating, at a line's first terminal or at any \
         winding.";
    WindingLoading "winding_loading" Share "transformer" "The same as `loading`.";
    RatedAmps "rated_amps" Ampere "line, transformer" "The normal rating of its first terminal.";
    NameplateKva "nameplate_kva" KilovoltAmpere "transformer" "The power of its first winding.";
    Fault "fault" YesNo "**line, transformer**"
        "Whether it has an [ideal fault](grid-faults.md), which setting 1 gives it, or a short \
         circuit that awaits repair.";
    FaultIndicator "fault_indicator" YesNo "**line, transformer**"
        "Whether its [fault indicator](grid-faults.md#fault-indicators) is set.";
    Protective "protective" YesNo "line, transformer" "Whether it opens for a fault behind it.";
    IsSwitch "is_switch" YesNo "line"
        "Whether the feeder marks it as a switch, or a device operates it.";
    Tap "tap" Count "**transformer, regcontrol**"
        "In steps from the middle of its range, on the regulated winding or else the second; in a \
         pandapower network, its [`tap_pos`](pandapower.md#taps).";
    Steps "steps" Count "**capacitor**" "How many steps are in service.";
    RatedSteps "rated_steps" Count "capacitor" "How many steps it has.";
    Pu "pu" PerUnit "**vsource**" "Its open-circuit voltage.";
    SampledS "sampled_s" Second "a [sensor](grid-sensors.md)"
        "The time on its own clock at its last sample.";
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
