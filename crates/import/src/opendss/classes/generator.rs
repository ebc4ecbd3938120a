//! `generator`.

use std::sync::Arc;

use circuit::{ElementId, GeneratorModel, Infeed};

use super::device::{Device, KvarOrder, kvar_at};
use super::prelude::*;
use super::shape;

const IS_FIXED: Keywords<bool> =
    Keywords::by_initial(&[("variable", false), ("fixed", true)]).or(false);
const IS_DISPATCHED: Keywords<bool> =
    Keywords::by_initial(&[("default", false), ("loadlevel", true), ("price", true)]).or(false);

const MODELS: [Option<GeneratorModel>; 7] = [
    Some(GeneratorModel::ConstantPower),
    Some(GeneratorModel::ConstantImpedance),
    Some(GeneratorModel::ConstantVoltage),
    Some(GeneratorModel::FixedReactivePower),
    Some(GeneratorModel::FixedReactance),
    None,
    Some(GeneratorModel::CurrentLimited),
];

#[derive(Clone)]
pub struct Generator {
    pub device: Device,
    kw: f64,
    kvar: f64,
    power_factor: f64,
    kva: Option<f64>,
    subtransient_pu: Option<f64>,
    kvar_min: f64,
    kvar_max: f64,
    model: GeneratorModel,
    v_target_pu: f64,
    balanced: bool,
    fixed: bool,
    is_dispatched: bool,
    dispatch_level: f64,
    forced_on: bool,
    duty_start_h: f64,
    order: KvarOrder,
    /// Whether `minkvar` and `maxkvar` were written, and whether a later power has replaced each.
    limits_written: [bool; 2],
    limits_replaced: [bool; 2],
}

impl Generator {
    /// Any change of power also resets the limits on reactive power.
    fn follow_power_factor(&mut self) {
        if self.power_factor != 0.0 {
            self.kvar = kvar_at(self.kw, self.power_factor);
            self.limit_kvar(kvar_at(self.kw, self.power_factor.abs()));
        }
    }

    fn set_kvar(&mut self, kvar: f64) {
        self.kvar = kvar;
        let kva = (self.kw * self.kw + kvar * kvar).sqrt();
        let factor = if kva == 0.0 { 1.0 } else { self.kw / kva };
        self.power_factor = if self.kw * kvar < 0.0 { -factor } else { factor };
        self.limit_kvar(kvar);
    }

    fn limit_kvar(&mut self, kvar: f64) {
        (self.kvar_min, self.kvar_max) = (-2.0 * kvar, 2.0 * kvar);
        self.limits_replaced = self.limits_written;
    }

    /// The lower or the upper limit on reactive power, for the script to set.
    fn limit(&mut self, is_upper: bool) -> &mut f64 {
        let side = usize::from(is_upper);
        (self.limits_written[side], self.limits_replaced[side]) = (true, false);
        if is_upper { &mut self.kvar_max } else { &mut self.kvar_min }
    }

    /// Takes what a dispatcher has made of its power, which leaves its factor and limits alone.
    pub fn take_power(&mut self, solved: &circuit::Generator) {
        (self.kw, self.kvar) = (solved.kw, solved.kvar);
    }

    /// The shape named. One of actual values sets the generator to its peak.
    fn take_shape(&mut self, value: &Value<'_>) -> Result<Option<usize>> {
        if let Some(peak) = value.actual_peak()? {
            self.kw = peak.re;
            self.set_kvar(peak.im);
        }
        value.shape()
    }

    pub fn build(&self, name: Name, model: &Model) -> Result<circuit::Generator> {
        let Device { wiring, connection, v_min_pu, v_max_pu, shapes, .. } = &self.device;
        ensure!(
            !wiring.enabled || self.forced_on || !self.is_dispatched || self.dispatch_level <= 0.0,
            "dispatch by load level or price (`dispmode`, `dispvalue`) is not modelled"
        );
        let kv = self.device.effective_kv();
        Ok(circuit::Generator {
            element: self.device.element(name, model)?,
            connection: *connection,
            kv,
            kw: self.kw,
            kvar: self.kvar,
            kva: self.kva.unwrap_or(1.2 * self.kw.abs()),
            limits: None,
            zip: None,
            dc_partner: None,
            model: self.model,
            v_min_pu: *v_min_pu,
            v_max_pu: *v_max_pu,
            v_target_pu: self.v_target_pu * (self.device.kv / kv),
            kvar_min: self.kvar_min,
            kvar_max: self.kvar_max,
            balanced: self.balanced,
            fixed: self.fixed,
            shapes: shape::with_duty(*shapes),
            duty_start_h: self.duty_start_h,
        })
    }
}

impl Model {
    /// Scripts also use generators for PV and wind. So only one that states its `xdpp` feeds a short
    /// circuit as a machine, and never model 7, which is an inverter.
    pub fn add_generator_infeeds(&self, circuit: &mut Circuit) {
        let generators = self.library.generators.items.iter().zip(&circuit.generators).enumerate();
        let machines =
            generators.filter(|(_, (own, _))| own.model != GeneratorModel::CurrentLimited);
        Arc::make_mut(&mut circuit.infeeds).extend(machines.filter_map(|(index, (own, built))| {
            Some((ElementId::Generator(index), Infeed::synchronous(built, own.subtransient_pu?)))
        }));
    }
}

impl AsMut<Device> for Generator {
    fn as_mut(&mut self) -> &mut Device {
        &mut self.device
    }
}

impl Class for Generator {
    const NAME: &'static str = "generator";

    fn new(model: &Model) -> Self {
        Self {
            device: Device::generating(model),
            kw: 1000.0,
            kvar: 60.0,
            power_factor: 0.88,
            kva: None,
            subtransient_pu: None,
            kvar_min: -120.0,
            kvar_max: 120.0,
            model: GeneratorModel::ConstantPower,
            v_target_pu: 1.0,
            balanced: false,
            fixed: false,
            is_dispatched: false,
            dispatch_level: 0.0,
            forced_on: false,
            duty_start_h: 0.0,
            order: KvarOrder::default(),
            limits_written: [false; 2],
            limits_replaced: [false; 2],
        }
    }

    fn properties() -> Table<Setter<Self>> {
        table! { for Setter<Self>, |g, v| with [Device::properties(), wiring::properties()];
            "phases" does(g.device.set_phases(v.phases()?)),
            "bus1 kv" shared,
            "kw" does({
                g.kw = v.number()?;
                g.order.note_kw();
                g.follow_power_factor();
            }),
            "pf" does({
                g.power_factor = v.power_factor()?;
                g.order.note_reactive(false);
                g.follow_power_factor();
            }),
            "kvar" does({
                g.set_kvar(v.number()?);
                g.order.note_reactive(true);
            }),
            "model" partly("not 6", g.model = MODELS[v.ordinal(7)?].ok_or("a user-written model is not modelled")?),
            "vminpu vmaxpu" shared,
            "yearly" does(g.device.shapes.yearly = g.take_shape(v)?),
            "daily" does(g.device.shapes.daily = g.take_shape(v)?),
            "duty" does(g.device.shapes.duty = g.take_shape(v)?),
            "dispmode" does(g.is_dispatched = v.keyword(&IS_DISPATCHED)?),
            "dispvalue" partly("only where it cannot turn the generator off", g.dispatch_level = v.number()?),
            "conn" shared,
            "status" does(g.fixed = v.keyword(&IS_FIXED)?),
            "class" shared,
            "vpu" does(g.v_target_pu = v.positive()?),
            "maxkvar" does(*g.limit(true) = v.number()?),
            "minkvar" does(*g.limit(false) = v.number()?),
            "pvfactor" harmless,
            "forceon" does(g.forced_on = v.yes()),
            "kva" does(g.kva = Some(v.number()?)),
            "mva" does(g.kva = Some(v.number()? * 1e3)),
            "xd xdp" harmless,
            "xdpp" does(g.subtransient_pu = Some(v.number()?)),
            "h d" harmless,
            "usermodel userdata" shared,
            "shaftmodel shaftdata" harmless,
            "dutystart" does(g.duty_start_h = v.number()?),
            "debugtrace" shared,
            "balanced" does(g.balanced = v.yes()),
            "xrdp" harmless,
            "usefuel" partly("only `no`", v.must_be_no("running out of fuel")?),
            "fuelkwh %fuel %reserve refuel" harmless,
            "dynamiceq dynout spectrum basefreq enabled" shared,
        }
    }

    fn like(&mut self, other: Self) {
        *self = Self { device: self.device.like(&other.device), balanced: self.balanced, ..other };
    }

    fn finish(&mut self, _: &mut Model) -> Result {
        self.order.end_line();
        Ok(())
    }

    fn review(&self, _: &Model, _: &Circuit, warn: Warn<'_>) {
        self.device.review(warn);
        match self.model {
            GeneratorModel::ConstantVoltage if self.limits_replaced.contains(&true) => {
                warn(
                    "a later `kw`, `kvar` or `pf` has replaced `maxkvar` or `minkvar`; put the limits last",
                );
            }
            GeneratorModel::ConstantVoltage => return,
            GeneratorModel::CurrentLimited if self.kvar != 0.0 => {
                warn(
                    "in OpenDSS model 7 reverses its reactive power below `vminpu`, while it is at its current limit",
                );
            }
            _ => {}
        }
        self.order.review(warn);
    }

    fn wiring(&mut self) -> Option<&mut Wiring> {
        Some(&mut self.device.wiring)
    }
}
