//! The settings of smart-inverter functions, and what they remember from step to step.

use std::collections::VecDeque;

use super::{ElementId, Name, PhaseChoice};

/// The power that is 1 on a volt-watt curve.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WattBase {
    /// What the array could give now.
    Available,
    /// The array's peak or the battery's rated power.
    #[default]
    Rated,
    /// The rated power times the output limit.
    Limited,
    /// The inverter's kVA.
    Kva,
}

/// The voltage at which a volt-var or volt-watt curve is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CurveVoltage {
    /// The present one, in per unit of the nameplate.
    #[default]
    Present,
    /// The present one, in per unit of its rolling mean.
    OverMean,
    /// The rolling mean, in per unit of the nameplate.
    Mean,
}

/// A limit on how fast a function's output moves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RateLimit {
    /// A first-order lag with this time constant in seconds.
    LowPass(f64),
    /// At most this many per unit in a second.
    Ramp(f64),
}

/// Reactive power that opposes the voltage's distance from its rolling mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DynamicCurrent {
    /// The voltages between which it gives none.
    pub dead_band_pu: [f64; 2],
    /// Per unit of reactive power for each per unit of distance, below the band and above it.
    pub gains: [f64; 2],
    /// The span of the mean.
    pub window_s: f64,
}

/// A droop around a reference that drifts towards the voltage, as in IEEE 1547-2018. Powers are
/// in per unit of the inverter's kVA, and voltages of the bus's base.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AdaptiveDroop {
    /// The first reference; 0 takes the voltage that it finds.
    pub reference_pu: f64,
    /// The least and the most that the reference may be.
    pub reference_range_pu: [f64; 2],
    /// The time constant of the drift; 0 for none.
    pub reference_tau_s: f64,
    /// The reactive power absorbed for each per unit above the reference.
    pub slope: f64,
    /// The reactive power at the reference.
    pub bias: f64,
    /// The most that it gives, and absorbs.
    pub limits: [f64; 2],
    /// Whether active power gives way to reactive. As in OpenDSS, it does not come back.
    pub prefers_vars: bool,
    /// The time to 90 % of a response, unless control is static; 0 for at once.
    pub response_s: f64,
}

/// A way of setting reactive power other than by a volt-var curve.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VarFunction {
    /// By this curve of power factor against active power.
    WattPowerFactor(usize),
    /// By this curve of reactive against active power.
    WattVar(usize),
    /// So as to hold this voltage.
    HoldVoltage(f64),
    /// By a droop whose reference drifts.
    Adaptive(AdaptiveDroop),
}

/// A voltage between two nodes of a bus.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MonitoredVoltage {
    /// Index into the circuit's buses.
    pub bus: usize,
    /// Their numbers; 0 is earth.
    pub nodes: [u16; 2],
    /// The voltage that is 1 per unit.
    pub base_volts: f64,
}

/// A smart-inverter function over some PV systems and stores. Curves are indices into the
/// circuit's curves, and voltages are in per unit of each device's nameplate.
#[derive(Clone, Debug, PartialEq)]
pub struct InverterControl {
    /// Its name.
    pub name: Name,
    /// Whether it acts.
    pub enabled: bool,
    /// The PV systems and stores that it controls.
    pub devices: Vec<ElementId>,
    /// Reactive power against voltage.
    pub volt_var: Option<usize>,
    /// How far the volt-var curve lies to the left while the voltage falls from step to step.
    pub hysteresis_pu: f64,
    /// Reactive power against a sudden change of voltage, added to any from `volt_var`.
    pub dynamic_current: Option<DynamicCurrent>,
    /// A function that sets reactive power in place of those two.
    pub var_function: Option<VarFunction>,
    /// The limit on active power against voltage.
    pub volt_watt: Option<usize>,
    /// The same limit for a store that is charging.
    pub volt_watt_charging: Option<usize>,
    /// Whether 1 on the volt-var curve is the inverter's kvar limit, and not what its kVA leaves.
    pub vars_of_maximum: bool,
    /// What 1 on the volt-watt curve is.
    pub watt_base: WattBase,
    /// The phase that it measures.
    pub phase: PhaseChoice,
    /// Voltages that it measures in place of each device's own, and among which `phase` chooses.
    pub monitored: Vec<MonitoredVoltage>,
    /// What the curves take as the voltage.
    pub curve_voltage: CurveVoltage,
    /// The span of the mean in `curve_voltage`.
    pub window_s: f64,
    /// What slows the volt-var, dynamic current and volt-watt functions from step to step.
    pub rate_limit: Option<RateLimit>,
    /// The share of the way to its reactive target that one round moves; adaptive if unset.
    pub var_step: Option<f64>,
    /// The share of the way to its active target that one round moves; adaptive if unset.
    pub watt_step: Option<f64>,
    /// A change of voltage between rounds that counts as settled.
    pub voltage_tolerance_pu: f64,
    /// A distance from the reactive target that counts as settled.
    pub var_tolerance_pu: f64,
    /// A distance from the active target that counts as settled.
    pub watt_tolerance_pu: f64,
    /// What it remembers of each device. Those beyond the end have no past.
    pub memory: Vec<InverterMemory>,
}

impl Default for InverterControl {
    /// A control with no function and no device, and OpenDSS's tolerances.
    fn default() -> Self {
        Self {
            name: Name::default(),
            enabled: true,
            devices: Vec::new(),
            volt_var: None,
            hysteresis_pu: 0.0,
            dynamic_current: None,
            var_function: None,
            volt_watt: None,
            volt_watt_charging: None,
            vars_of_maximum: false,
            watt_base: WattBase::Rated,
            phase: PhaseChoice::Mean,
            monitored: Vec::new(),
            curve_voltage: CurveVoltage::Present,
            window_s: 1.0,
            rate_limit: None,
            var_step: None,
            watt_step: None,
            voltage_tolerance_pu: 1e-4,
            var_tolerance_pu: 0.025,
            watt_tolerance_pu: 0.01,
            memory: Vec::new(),
        }
    }
}

impl InverterControl {
    /// Its class in a script.
    pub fn class(&self) -> &'static str {
        if self.adaptive().is_some() { "expcontrol" } else { "invcontrol" }
    }

    /// Its droop, if it is an adaptive one.
    pub fn adaptive(&self) -> Option<&AdaptiveDroop> {
        match &self.var_function {
            Some(VarFunction::Adaptive(droop)) => Some(droop),
            _ => None,
        }
    }

    /// Whether it sets its devices' reactive power.
    pub fn sets_vars(&self) -> bool {
        self.volt_var.is_some() || self.dynamic_current.is_some() || self.var_function.is_some()
    }

    /// Whether it may limit their active power.
    pub fn limits_watts(&self) -> bool {
        self.volt_watt.or(self.volt_watt_charging).is_some()
            || matches!(self.var_function, Some(VarFunction::WattVar(_)))
            || self.adaptive().is_some_and(|droop| droop.prefers_vars)
    }

    /// The time constants and windows of its memory, and the time of a full ramp at its rate limit.
    pub(crate) fn memory_times_s(&self) -> impl Iterator<Item = f64> {
        let times_s = [
            (self.curve_voltage != CurveVoltage::Present).then_some(self.window_s),
            self.dynamic_current.as_ref().map(|it| it.window_s),
            self.adaptive().map(|it| it.reference_tau_s),
            self.rate_limit.map(|limit| match limit {
                RateLimit::LowPass(seconds) => seconds,
                RateLimit::Ramp(per_second) => 1.0 / per_second,
            }),
        ];
        times_s.into_iter().flatten().filter(|&seconds| seconds > 0.0 && self.has_memory())
    }

    /// Whether it acts, and what it does depends on earlier steps.
    pub fn has_memory(&self) -> bool {
        let remembers = self.hysteresis_pu != 0.0
            || self.dynamic_current.is_some()
            || self.curve_voltage != CurveVoltage::Present
            || self.rate_limit.is_some()
            || self.adaptive().is_some();
        self.enabled && remembers && !self.devices.is_empty()
    }
}

/// What a control remembers of one device.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct InverterMemory {
    /// The voltages for [`CurveVoltage`], and for [`DynamicCurrent`].
    pub(crate) curve_window: RollingMean,
    pub(crate) dynamic_window: RollingMean,
    /// The reactive and the active output of the [`RateLimit`] in the last step, and in this one.
    pub(crate) limited_pu: [f64; 2],
    pub(crate) limiting_pu: [f64; 2],
    /// The voltages of the last step and of the one before.
    pub(crate) recent_pu: [f64; 2],
    /// Whether it is on the volt-var curve for a falling voltage, and has only just changed curves.
    pub(crate) is_falling: bool,
    pub(crate) is_turning: bool,
    /// An [`AdaptiveDroop`]'s reference, its last order, and its output in the last step.
    pub(crate) reference_pu: Option<f64>,
    pub(crate) ordered_kvar: Option<f64>,
    pub(crate) step_kvar: Option<f64>,
    /// Whether a reference that began as the voltage found has stopped following it.
    pub(crate) is_reference_fixed: bool,
}

/// The mean of the latest samples.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct RollingMean {
    samples: VecDeque<f64>,
    sum: f64,
    span_s: f64,
}

impl RollingMean {
    /// As in OpenDSS, it grows until it spans more than the window or has a sample for each second.
    pub fn add(&mut self, sample: f64, step_s: f64, window_s: f64) {
        if window_s == 0.0 {
            return;
        }
        if self.span_s > window_s || self.samples.len() as f64 >= window_s {
            self.sum -= self.samples.pop_front().unwrap_or(0.0);
        } else {
            self.span_s += step_s;
        }
        self.samples.push_back(sample);
        self.sum += sample;
    }

    /// `None` before the first sample, and after a window with no supply.
    pub fn mean(&self) -> Option<f64> {
        Some(self.sum / self.samples.len() as f64).filter(|&mean| mean > 1e-9)
    }
}
