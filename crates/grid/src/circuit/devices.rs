//! Loads, generators, PV systems and storage.
//!
//! Each has one terminal. In wye it has a conductor for each phase and then the neutral. In delta
//! phase `k` lies between conductor `k` and the next, so one or two phases need one conductor
//! more, and three close the ring. Powers are totals over the phases.

use super::{Connection, Element, ShapeSet};

/// How a load's power depends on its voltage `u`, in per unit of its own nameplate.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum LoadModel {
    /// P and Q are constant (OpenDSS model 1).
    #[default]
    ConstantPower,
    /// P and Q go as `u` squared (2).
    ConstantImpedance,
    /// P is constant and Q goes as `u` squared (3).
    Motor,
    /// P and Q go as powers of `u` (4).
    Exponential {
        /// The exponent for P.
        p: f64,
        /// The exponent for Q.
        q: f64,
    },
    /// P and Q go as `u` (5).
    ConstantCurrent,
    /// P is constant, and Q stays at its nameplate value whatever the multipliers (6).
    FixedReactivePower,
    /// P is constant, and Q is that of the nameplate reactance (7).
    FixedReactance,
    /// A blend of constant impedance, current and power, in that order (8).
    Zip {
        /// The weights for P.
        p: [f64; 3],
        /// The weights for Q.
        q: [f64; 3],
        /// The voltage around which the load drops out; 0 for never.
        cutoff_pu: f64,
    },
}

/// Which multipliers a load follows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LoadStatus {
    /// Its shapes and the circuit's load multiplier.
    #[default]
    Variable,
    /// Neither.
    Fixed,
    /// Its shapes, but the circuit's multiplier only in a yearly study.
    Exempt,
    /// Its shapes, and never the multiplier.
    Unscaled,
}

/// A consumer of power.
#[derive(Clone, Debug, PartialEq)]
pub struct Load {
    /// Its terminal.
    pub element: Element,
    /// How its phases are joined.
    pub connection: Connection,
    /// Its nameplate voltage; see [`Connection::phase_volts`].
    pub kv: f64,
    /// Active power at nameplate voltage.
    pub kw: f64,
    /// Reactive power at nameplate voltage.
    pub kvar: f64,
    /// The power factor, if the input gives that and not kvar. It is negative when kW and kvar
    /// differ in sign. A shape of actual kW with no kvar of its own keeps it.
    pub power_factor: Option<f64>,
    /// How it responds to voltage between `v_min_pu` and `v_max_pu`.
    pub model: LoadModel,
    /// Below this it tends to a constant impedance.
    pub v_min_pu: f64,
    /// Above this it is a constant impedance.
    pub v_max_pu: f64,
    /// Below this it is its nameplate impedance.
    pub v_low_pu: f64,
    /// The factor by which it has grown since its nameplate's year, whatever its `status`.
    pub growth: f64,
    /// Which multipliers it follows.
    pub status: LoadStatus,
    /// How it varies.
    pub shapes: ShapeSet,
    /// How many customers it stands for.
    pub customers: u32,
}

impl Load {
    /// What growth and the circuit's `load_multiplier` make of its power. `yearly` is for a yearly
    /// study.
    pub fn multiplier(&self, load_multiplier: f64, yearly: bool) -> f64 {
        let followed = match self.status {
            LoadStatus::Variable => load_multiplier,
            LoadStatus::Exempt if yearly => load_multiplier,
            LoadStatus::Exempt | LoadStatus::Fixed | LoadStatus::Unscaled => 1.0,
        };
        followed * self.growth
    }

    /// Whether shapes and multipliers leave its kvar alone.
    pub fn keeps_kvar(&self) -> bool {
        matches!(self.model, LoadModel::FixedReactivePower | LoadModel::FixedReactance)
    }
}

/// What a generator holds constant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GeneratorModel {
    /// P and Q (OpenDSS model 1).
    #[default]
    ConstantPower,
    /// Its admittance (2).
    ConstantImpedance,
    /// P and the mean voltage of its phases, within its limits on Q (3).
    ConstantVoltage,
    /// P, with Q at its nameplate value whatever the multipliers (4).
    FixedReactivePower,
    /// P, with Q that of the nameplate reactance (5).
    FixedReactance,
    /// P and Q, up to the current that they need at `v_min_pu` (7).
    CurrentLimited,
}

/// The least and the most that set-points may ask a device to give. Either may be infinite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PowerLimits {
    /// Active power.
    pub kw: [f64; 2],
    /// Reactive power.
    pub kvar: [f64; 2],
}

impl PowerLimits {
    /// No limit on either.
    pub const NONE: Self =
        Self { kw: [f64::NEG_INFINITY, f64::INFINITY], kvar: [f64::NEG_INFINITY, f64::INFINITY] };

    /// The nearest active power that is allowed.
    pub fn limit_kw(&self, kw: f64) -> f64 {
        kw.min(self.kw[1]).max(self.kw[0])
    }

    /// The nearest reactive power that is allowed.
    pub fn limit_kvar(&self, kvar: f64) -> f64 {
        kvar.min(self.kvar[1]).max(self.kvar[0])
    }
}

/// For P and then Q, the weights of constant impedance, current and power.
pub type ZipWeights = [[f64; 3]; 2];

/// A generator. Positive powers go into the network.
#[derive(Clone, Debug, PartialEq)]
pub struct Generator {
    /// Its terminal.
    pub element: Element,
    /// How its phases are joined.
    pub connection: Connection,
    /// Its nameplate voltage; see [`Connection::phase_volts`].
    pub kv: f64,
    /// Active power.
    pub kw: f64,
    /// Reactive power.
    pub kvar: f64,
    /// Its rating, which is infinite if the input states none.
    pub kva: f64,
    /// Without these, set-points may ask for active power from zero to its rating.
    pub limits: Option<PowerLimits>,
    /// If given, its power follows its voltage so, whatever its `model`.
    pub zip: Option<ZipWeights>,
    /// If it is a converter of a DC line, the generator that is the other. Each needs the other.
    pub dc_partner: Option<usize>,
    /// What it holds constant between `v_min_pu` and `v_max_pu`.
    pub model: GeneratorModel,
    /// Below this it is a constant impedance.
    pub v_min_pu: f64,
    /// Above this it is a constant impedance.
    pub v_max_pu: f64,
    /// The voltage that [`GeneratorModel::ConstantVoltage`] holds.
    pub v_target_pu: f64,
    /// The least reactive power while holding voltage.
    pub kvar_min: f64,
    /// The most reactive power while holding voltage.
    pub kvar_max: f64,
    /// Whether a current-limited generator gives only positive-sequence current.
    pub balanced: bool,
    /// Whether it ignores its shapes and the circuit's generation multiplier.
    pub fixed: bool,
    /// How it varies.
    pub shapes: ShapeSet,
    /// Hours added to the time before looking up its duty shape.
    pub duty_start_h: f64,
}

/// How an inverter's reactive power is chosen while no controller sets it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReactiveSetting {
    /// By a power factor, negative when kW and kvar differ in sign.
    PowerFactor(f64),
    /// As this many kvar into the network.
    Kvar(f64),
}

/// The converter between a PV array or a battery and the network.
#[derive(Clone, Debug, PartialEq)]
pub struct Inverter {
    /// How its phases are joined.
    pub connection: Connection,
    /// Its nameplate voltage; see [`Connection::phase_volts`].
    pub kv: f64,
    /// Its rating, which is infinite if the input states none.
    pub kva: f64,
    /// Its reactive power.
    pub reactive: ReactiveSetting,
    /// The most reactive power that it gives.
    pub kvar_max: f64,
    /// The most reactive power that it absorbs, as a positive number.
    pub kvar_max_absorbed: f64,
    /// The DC power at which it starts, as a share of `kva`.
    pub cut_in: f64,
    /// The DC power below which it stops, as a share of `kva`.
    pub cut_out: f64,
    /// Whether it is running, which matters between `cut_out` and `cut_in`.
    pub running: bool,
    /// Whether reactive power stops when it does.
    pub vars_follow_inverter: bool,
    /// Whether active power is kept, and not reactive, when `kva` is exceeded.
    pub watt_priority: bool,
    /// Whether the power factor is kept when a limit is exceeded. It overrides `watt_priority`.
    pub power_factor_priority: bool,
    /// The share of rated kW below which it gives no reactive power; 0 for no such limit.
    pub no_vars_below: f64,
    /// The share of rated kW from which its full reactive power is available; 0 for no such limit.
    pub full_vars_above: f64,
    /// Efficiency against DC power in per unit of `kva`: an index into the circuit's curves.
    pub efficiency: Option<usize>,
    /// Whether it is a constant impedance, and not a constant power.
    pub constant_impedance: bool,
    /// Below this it is a constant impedance.
    pub v_min_pu: f64,
    /// Above this it is a constant impedance.
    pub v_max_pu: f64,
    /// Whether it gives only positive-sequence current.
    pub balanced: bool,
    /// Whether its current is limited to what its rating needs at `v_min_pu`.
    pub limit_current: bool,
}

impl Inverter {
    /// A lossless wye inverter at unity power factor, limited only by its rating. Its `kv` is still to be set.
    pub fn rated(kva: f64) -> Self {
        Self {
            connection: Connection::Wye,
            kv: 0.0,
            kva,
            reactive: ReactiveSetting::PowerFactor(1.0),
            kvar_max: kva,
            kvar_max_absorbed: kva,
            cut_in: 0.0,
            cut_out: 0.0,
            running: true,
            vars_follow_inverter: false,
            watt_priority: false,
            power_factor_priority: false,
            no_vars_below: 0.0,
            full_vars_above: 0.0,
            efficiency: None,
            constant_impedance: false,
            v_min_pu: 0.9,
            v_max_pu: 1.1,
            balanced: false,
            limit_current: false,
        }
    }
}

/// A PV array and its inverter.
#[derive(Clone, Debug, PartialEq)]
pub struct PvSystem {
    /// Its terminal.
    pub element: Element,
    /// Its inverter.
    pub inverter: Inverter,
    /// The array's power at 1 kW/m² and a temperature factor of 1.
    pub peak_kw: f64,
    /// The most that it may give, as a share of `peak_kw`.
    pub output_limit: f64,
    /// Irradiance in kW/m². A shape multiplies it.
    pub irradiance: f64,
    /// The array's temperature. A shape replaces it.
    pub temperature_c: f64,
    /// The factor on power against temperature: an index into the circuit's curves.
    pub temperature_factor: Option<usize>,
    /// How irradiance varies.
    pub shapes: ShapeSet,
    /// How temperature varies.
    pub temperature_shapes: ShapeSet,
    /// Hours added to the time before looking up its duty shape.
    pub duty_start_h: f64,
}

/// What a store of energy is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StorageState {
    /// Taking power.
    Charging,
    /// Drawing only its idle loss.
    #[default]
    Idling,
    /// Giving power.
    Discharging,
}

/// What decides a store's state.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum StorageDispatch {
    /// Its shape, compared with its triggers.
    #[default]
    Triggers,
    /// The circuit's load level, compared with its triggers.
    LoadLevel,
    /// The circuit's price, compared with its triggers.
    Price,
    /// A controller or an agent.
    External,
    /// Its shape, as a share of rated power: positive discharges.
    Follow,
    /// Its shape times this many kW, until it is full or empty.
    Profile(f64),
    /// The same for the output of a plant that charges the store from its own generation. That is
    /// followed whatever energy the store holds.
    PlantOutput(f64),
}

/// A battery and its inverter.
#[derive(Clone, Debug, PartialEq)]
pub struct Storage {
    /// Its terminal.
    pub element: Element,
    /// Its inverter.
    pub inverter: Inverter,
    /// Its rated power.
    pub rated_kw: f64,
    /// The most that it may give or take, as a share of `rated_kw`. If the input rates no power
    /// this is infinite, and `rated_kw` is only the unit of the rates.
    pub output_limit: f64,
    /// What set-points may ask of it besides.
    pub limits: PowerLimits,
    /// If given, its power follows its voltage so, whatever its inverter's model.
    pub zip: Option<ZipWeights>,
    /// Its capacity.
    pub rated_kwh: f64,
    /// What it holds now.
    pub stored_kwh: f64,
    /// It stops discharging here.
    pub reserve_kwh: f64,
    /// What it is doing.
    pub state: StorageState,
    /// Its power while discharging, as a share of `rated_kw`.
    pub discharge_rate: f64,
    /// Its power while charging, as a share of `rated_kw`.
    pub charge_rate: f64,
    /// The share of DC energy in that is stored.
    pub charge_efficiency: f64,
    /// The share of energy taken from the store that comes out as DC.
    pub discharge_efficiency: f64,
    /// Its standing loss on the DC side, as a share of `rated_kw`.
    pub idle_loss: f64,
    /// What decides its state.
    pub dispatch: StorageDispatch,
    /// It discharges above this level; 0 for never.
    pub discharge_trigger: f64,
    /// It charges below this level; 0 for never.
    pub charge_trigger: f64,
    /// The hour of the day at which it starts charging regardless.
    pub charge_hour: Option<f64>,
    /// The shapes that `dispatch` reads.
    pub shapes: ShapeSet,
}

impl Storage {
    /// Its rated power, if the input states one.
    pub fn stated_kw(&self) -> Option<f64> {
        self.output_limit.is_finite().then_some(self.rated_kw)
    }

    /// A power of either sign as a share of its rating; 0 if it has none.
    pub fn rate(&self, kw: f64) -> f64 {
        if self.rated_kw == 0.0 { 0.0 } else { kw.abs() / self.rated_kw }
    }

    /// A full, idle store of its inverter's rating, with no losses, that waits to be dispatched.
    pub fn lossless(element: Element, inverter: Inverter, rated_kwh: f64) -> Self {
        Self {
            element,
            rated_kw: inverter.kva,
            inverter,
            output_limit: 1.0,
            limits: PowerLimits::NONE,
            zip: None,
            rated_kwh,
            stored_kwh: rated_kwh,
            reserve_kwh: 0.0,
            state: StorageState::Idling,
            discharge_rate: 1.0,
            charge_rate: 1.0,
            charge_efficiency: 1.0,
            discharge_efficiency: 1.0,
            idle_loss: 0.0,
            dispatch: StorageDispatch::External,
            discharge_trigger: 0.0,
            charge_trigger: 0.0,
            charge_hour: None,
            shapes: ShapeSet::default(),
        }
    }
}
