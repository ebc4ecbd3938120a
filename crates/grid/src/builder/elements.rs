//! The circuit elements that stand for the scenario's devices.

use super::sites::PointOfConnection;
use crate::circuit::{
    Generator, GeneratorModel, Inverter, Load, LoadModel, LoadStatus, PowerLimits, PvSystem,
    ReactiveSetting, ShapeSet, Storage, StorageDispatch, StorageState,
};
use crate::spec::StorageSpec;

/// Between these voltages, in per unit, an added device takes or gives just the power asked of it.
/// Beyond them it is an impedance, so that a collapsed voltage still has a solution.
const V_MIN_PU: f64 = 0.7;
const V_MAX_PU: f64 = 1.3;

fn kvar(kw: f64, power_factor: f64) -> f64 {
    kw * (1.0 - power_factor * power_factor).sqrt() / power_factor
}

/// It is fixed, so the feeder's own load multiplier leaves it alone.
pub fn load(
    PointOfConnection { element, connection, kv }: PointOfConnection,
    kw: f64,
    power_factor: f64,
) -> Load {
    Load {
        element,
        connection,
        kv,
        kw,
        kvar: kvar(kw, power_factor),
        power_factor: Some(power_factor),
        model: LoadModel::ConstantPower,
        v_min_pu: V_MIN_PU,
        v_max_pu: V_MAX_PU,
        v_low_pu: 0.5,
        growth: 1.0,
        status: LoadStatus::Fixed,
        shapes: ShapeSet::default(),
        customers: 1,
    }
}

pub fn generator(at: PointOfConnection, kw: f64, power_factor: f64, kva: f64) -> Generator {
    let PointOfConnection { element, connection, kv } = at;
    Generator {
        element,
        connection,
        kv,
        kw,
        kvar: kvar(kw, power_factor),
        kva,
        limits: None,
        zip: None,
        dc_partner: None,
        model: GeneratorModel::ConstantPower,
        v_min_pu: V_MIN_PU,
        v_max_pu: V_MAX_PU,
        v_target_pu: 1.0,
        kvar_min: -kva,
        kvar_max: kva,
        balanced: false,
        fixed: true,
        shapes: ShapeSet::default(),
        duty_start_h: 0.0,
    }
}

/// Lossless, and running at any power. At its rating it keeps its reactive power, as IEEE
/// 1547-2018 asks.
fn inverter(at: &PointOfConnection, kva: f64, power_factor: f64) -> Inverter {
    Inverter {
        connection: at.connection,
        kv: at.kv,
        reactive: ReactiveSetting::PowerFactor(power_factor),
        v_min_pu: V_MIN_PU,
        v_max_pu: V_MAX_PU,
        ..Inverter::rated(kva)
    }
}

pub fn pv(at: PointOfConnection, peak_kw: f64, power_factor: f64, kva: f64) -> PvSystem {
    PvSystem {
        inverter: inverter(&at, kva, power_factor),
        element: at.element,
        peak_kw,
        output_limit: 1.0,
        irradiance: 1.0,
        temperature_c: 25.0,
        temperature_factor: None,
        shapes: ShapeSet::default(),
        temperature_shapes: ShapeSet::default(),
        duty_start_h: 0.0,
    }
}

pub fn storage(
    at: PointOfConnection,
    spec: &StorageSpec,
    rated_kw: f64,
    rated_kwh: f64,
    kva: f64,
) -> Storage {
    Storage {
        inverter: inverter(&at, kva, 1.0),
        element: at.element,
        rated_kw,
        output_limit: 1.0,
        limits: PowerLimits::NONE,
        zip: None,
        rated_kwh,
        stored_kwh: spec.soc * rated_kwh,
        reserve_kwh: spec.reserve * rated_kwh,
        state: StorageState::Idling,
        discharge_rate: 1.0,
        charge_rate: 1.0,
        charge_efficiency: spec.charge_efficiency,
        discharge_efficiency: spec.discharge_efficiency,
        idle_loss: spec.idle_loss.kw(rated_kw) / rated_kw,
        dispatch: StorageDispatch::External,
        discharge_trigger: 0.0,
        charge_trigger: 0.0,
        charge_hour: None,
        shapes: ShapeSet::default(),
    }
}
