//! The tables that give a feeder dynamics. Per unit is on each unit's own kVA and kV.

mod checks;

use gridloom_core::Time;
use gridloom_core::input::Selection;
use gridloom_core::units::{ApparentPower, Frequency};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How the dynamic units are integrated and judged.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DynamicsSpec {
    /// The error that one step may add to a state, in per unit.
    pub tolerance: f64,
    /// While a source holds the frequency, an order or an event that moves no unit by more than this
    /// share of its rating goes straight to the new steady state. With 0 every change is integrated.
    pub wake_above: f64,
    /// The same for profiles and the feeder's own controllers; by default ten times `wake_above`.
    pub profiles_wake_above: Option<f64>,
    /// Whether integration stops while the feeder is at rest.
    pub sleep: bool,
    /// The lowest and the highest acceptable frequency. By default they are 0.5 Hz from nominal.
    pub frequency_limits: Option<[Frequency; 2]>,
}

impl Default for DynamicsSpec {
    fn default() -> Self {
        Self {
            tolerance: 1e-6,
            wake_above: 0.01,
            profiles_wake_above: None,
            sleep: true,
            frequency_limits: None,
        }
    }
}

/// Makes generators synchronous machines, each with a governor and a voltage regulator.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MachineSpec {
    /// The generators, such as `"generator.diesel"`.
    pub device: Selection,
    /// The inertia constant H.
    pub inertia: Time,
    /// The braking torque for each per unit of speed above nominal.
    pub damping: f64,
    /// The stator's resistance.
    pub ra: f64,
    /// The stator's leakage reactance.
    pub xl: f64,
    /// The synchronous reactance on the d axis.
    pub xd: f64,
    /// The synchronous reactance on the q axis.
    pub xq: f64,
    /// The transient reactance on the d axis.
    pub xdp: f64,
    /// The transient reactance on the q axis.
    pub xqp: f64,
    /// The subtransient reactance on both axes.
    pub xdpp: f64,
    /// The open-circuit transient time constant on the d axis.
    pub tdp: Time,
    /// The open-circuit transient time constant on the q axis.
    pub tqp: Time,
    /// The open-circuit subtransient time constant on the d axis.
    pub tdpp: Time,
    /// The open-circuit subtransient time constant on the q axis.
    pub tqpp: Time,
    /// The governor's fall in frequency for a rise of 1 in power.
    pub droop: f64,
    /// The lag of the fuel valve.
    pub actuator_time: Time,
    /// The lag from the valve to the shaft's power.
    pub engine_time: Time,
    /// The least and the most power of the engine.
    pub power_limits: [f64; 2],
    /// The voltage regulator's gain.
    pub avr_gain: f64,
    /// The fall in the regulator's reference for a rise of 1 in reactive power, at all times. Without it, the
    /// droop is 0.05 in parallel with a source or another machine, and otherwise 0.
    pub voltage_droop: Option<f64>,
    /// The reactive power below which its under-excitation limiter raises that reference.
    pub least_vars: f64,
    /// The regulator's lead.
    pub avr_lead: Time,
    /// The regulator's lag.
    pub avr_lag: Time,
    /// The exciter's lag.
    pub exciter_time: Time,
    /// The lowest and the highest field voltage.
    pub field_limits: [f64; 2],
}

impl Default for MachineSpec {
    fn default() -> Self {
        let ms = Time::from_millis;
        Self {
            device: Selection::default(),
            inertia: ms(1500),
            damping: 0.0,
            ra: 0.01,
            xl: 0.1,
            xd: 2.0,
            xq: 1.2,
            xdp: 0.25,
            xqp: 0.6,
            xdpp: 0.17,
            tdp: ms(2000),
            tqp: ms(300),
            tdpp: ms(30),
            tqpp: ms(50),
            droop: 0.05,
            actuator_time: ms(50),
            engine_time: ms(150),
            power_limits: [0.0, 1.1],
            avr_gain: 100.0,
            voltage_droop: None,
            least_vars: -0.3,
            avr_lead: ms(1000),
            avr_lag: ms(4000),
            exciter_time: ms(50),
            field_limits: [0.0, 6.0],
        }
    }
}

/// Makes stores or generators grid-forming inverters with droops.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DroopInverterSpec {
    /// The stores or generators, such as `"storage.*"`.
    pub device: Selection,
    /// The coupling resistance.
    pub r: f64,
    /// The coupling reactance.
    pub x: f64,
    /// The fall in frequency for a rise of 1 in active power.
    pub droop: f64,
    /// The fall in voltage for a rise of 1 in reactive power.
    pub voltage_droop: f64,
    /// The lag of the measured powers and voltage.
    pub filter_time: Time,
    /// The proportional and the integral gain of the voltage controller.
    pub voltage_gains: [f64; 2],
    /// The lowest and the highest inner voltage.
    pub emf_limits: [f64; 2],
    /// The least and the most active power. Beyond them it lets its frequency go.
    pub power_limits: [f64; 2],
    /// The proportional and the integral gain with which it does that.
    pub limit_gains: [f64; 2],
    /// The most current in each phase.
    pub current_limit: f64,
}

impl Default for DroopInverterSpec {
    fn default() -> Self {
        Self {
            device: Selection::default(),
            r: 0.01,
            x: 0.15,
            droop: 0.01,
            voltage_droop: 0.05,
            filter_time: Time::from_millis(10),
            voltage_gains: [0.0, 5.86],
            emf_limits: [0.0, 1.2],
            power_limits: [-1.0, 1.0],
            limit_gains: [0.01, 0.1],
            current_limit: 2.0,
        }
    }
}

/// Makes PV systems, stores or generators grid-following inverters with frequency-watt.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FollowingInverterSpec {
    /// The PV systems, stores or generators, such as `"pvsystem.*"`.
    pub device: Selection,
    /// The proportional and the integral gain of the phase-locked loop, in rad/s and rad/s².
    pub pll_gains: [f64; 2],
    /// The lag of its current.
    pub current_time: Time,
    /// The most current.
    pub current_limit: f64,
    /// The rise in frequency, beyond the deadband, that takes 1 off its power.
    pub droop: f64,
    /// How far the frequency may be from nominal before it responds.
    pub deadband: Frequency,
    /// The time in which it makes 90 % of that response.
    pub response_time: Time,
}

impl Default for FollowingInverterSpec {
    /// Frequency-watt has the defaults of IEEE 1547-2018, table 24.
    fn default() -> Self {
        Self {
            device: Selection::default(),
            pll_gains: [50.0, 900.0],
            current_time: Time::from_millis(20),
            current_limit: 1.2,
            droop: 0.05,
            deadband: Frequency { hz: 0.036 },
            response_time: Time::from_secs(5),
        }
    }
}

/// Makes loads induction motors. Each takes its load's kW, and its kvar follows.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MotorSpec {
    /// The loads, such as `"load.pump"`.
    pub device: Selection,
    /// The rating of each. By default it is 4/3 of the load's nameplate kW.
    pub rating: Option<ApparentPower>,
    /// The inertia constant H of the motor and what it drives.
    pub inertia: Time,
    /// The stator's resistance.
    pub rs: f64,
    /// The stator's leakage reactance.
    pub xs: f64,
    /// The rotor's resistance.
    pub rr: f64,
    /// The rotor's leakage reactance.
    pub xr: f64,
    /// The magnetising reactance.
    pub xm: f64,
    /// The power of the speed by which the load's torque rises: 2 for a fan, 0 for a compressor.
    pub torque_exponent: f64,
}

impl Default for MotorSpec {
    fn default() -> Self {
        Self {
            device: Selection::default(),
            rating: None,
            inertia: Time::from_millis(500),
            rs: 0.02,
            xs: 0.1,
            rr: 0.02,
            xr: 0.1,
            xm: 3.0,
            torque_exponent: 2.0,
        }
    }
}

/// Gives devices a model that the program has registered.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UnitSpec {
    /// The devices.
    pub device: Selection,
    /// The name under which the model is registered.
    pub model: String,
    /// The rating of each, in place of its device's.
    #[serde(default)]
    pub rating: Option<ApparentPower>,
    /// The model's own keys.
    #[serde(default)]
    pub settings: serde_json::Map<String, serde_json::Value>,
}

/// Opens devices once the frequency has been too low or too high for a time.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FrequencyRelaySpec {
    /// What it opens, such as `"load.671"`. Each device gets its own relay.
    pub device: Selection,
    /// Where it measures. By default at the device's first bus.
    #[serde(default)]
    pub bus: Option<String>,
    /// It picks up below this frequency.
    #[serde(default)]
    pub below: Option<Frequency>,
    /// It picks up above this frequency.
    #[serde(default)]
    pub above: Option<Frequency>,
    /// How long it must have picked up without a break. A jump in angle looks like a short pulse
    /// of frequency, which this must outlast.
    #[serde(default = "relay_delay")]
    pub delay: Time,
}

fn relay_delay() -> Time {
    Time::from_millis(100)
}

/// Closes a switch once its two sides are in step. The defaults are IEEE 1547-2018's for units above
/// 1500 kVA.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SynchroniserSpec {
    /// The switch, such as `"line.pcc"`.
    pub switch: String,
    /// The buses that it compares. By default the switch's own two.
    #[serde(default)]
    pub between: Option<[String; 2]>,
    /// When it begins to look. Without this, it waits until the switch's `synchronising` is set.
    #[serde(default)]
    pub start: Option<Time>,
    /// The largest difference in frequency.
    #[serde(default = "slip")]
    pub slip: Frequency,
    /// The largest difference in angle, in degrees.
    #[serde(default = "angle")]
    pub angle: f64,
    /// The largest difference in voltage, in per unit.
    #[serde(default = "voltage")]
    pub voltage: f64,
}

fn slip() -> Frequency {
    Frequency { hz: 0.1 }
}

fn angle() -> f64 {
    10.0
}

fn voltage() -> f64 {
    0.03
}
