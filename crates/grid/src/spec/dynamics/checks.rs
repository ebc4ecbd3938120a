//! What the numbers of the dynamic units must keep to.

use gridloom_core::Time;
use gridloom_core::input::{Diagnostics, Key};

use super::{DroopInverterSpec, DynamicsSpec, FollowingInverterSpec, MachineSpec, MotorSpec};
use crate::spec::require_all;

type Rule = (&'static str, bool, &'static str);

/// A phasor model says nothing of what is faster, and explicit steps would crawl.
fn lag(field: &'static str, time: Time) -> Rule {
    (field, time >= Time::from_millis(1), "be at least 1 ms")
}

fn positive(field: &'static str, value: f64) -> Rule {
    (field, (1e-4..=1e4).contains(&value), "be from 0.0001 to 10000")
}

fn not_negative(field: &'static str, value: f64) -> Rule {
    (field, (0.0..=1e4).contains(&value), "be from 0 to 10000")
}

fn share(field: &'static str, value: f64) -> Rule {
    (field, (0.0..=1.0).contains(&value), "be from 0 to 1")
}

fn droop(value: f64) -> Rule {
    ("droop", (1e-4..=1.0).contains(&value), "be from 0.0001 to 1, such as 0.05 for 5 %")
}

fn range(field: &'static str, [low, high]: [f64; 2]) -> Rule {
    (field, low < high, "be a lower and a higher value")
}

/// A larger number was meant as kW or as per cent.
fn per_unit(field: &'static str, value: f64) -> Rule {
    (
        field,
        value.abs() <= 10.0 || value.is_infinite(),
        "be in per unit of the rating, up to 10, or `inf` for none",
    )
}

fn gains(field: &'static str, [kp, ki]: [f64; 2], most: [f64; 2], rule: &'static str) -> Rule {
    (field, (0.0..=most[0]).contains(&kp) && ki > 0.0 && ki <= most[1], rule)
}

impl DynamicsSpec {
    pub(crate) fn check(&self, key: &Key) -> Result<(), Diagnostics> {
        require_all(
            key,
            [
                ("tolerance", (1e-9..=1e-4).contains(&self.tolerance), "be from 1e-9 to 1e-4"),
                share("wake_above", self.wake_above),
                share("profiles_wake_above", self.profiles_wake_above.unwrap_or(0.0)),
                range(
                    "frequency_limits",
                    self.frequency_limits.map_or([0.0, 1.0], |it| it.map(|it| it.hz)),
                ),
            ],
        )
    }
}

impl MachineSpec {
    pub(crate) fn check(&self, key: &Key) -> Result<(), Diagnostics> {
        require_all(
            key,
            [
                lag("inertia", self.inertia),
                not_negative("damping", self.damping),
                not_negative("ra", self.ra),
                not_negative("xl", self.xl),
                ("xdpp", self.xdpp > self.xl, "be above `xl`"),
                ("xdp", self.xdp >= self.xdpp, "be at least `xdpp`"),
                ("xqp", self.xqp >= self.xdpp, "be at least `xdpp`"),
                ("xd", (self.xdp..=1e4).contains(&self.xd), "be at least `xdp`"),
                ("xq", (self.xqp..=1e4).contains(&self.xq), "be at least `xqp`"),
                lag("tdp", self.tdp),
                lag("tqp", self.tqp),
                lag("tdpp", self.tdpp),
                lag("tqpp", self.tqpp),
                droop(self.droop),
                lag("actuator_time", self.actuator_time),
                lag("engine_time", self.engine_time),
                range("power_limits", self.power_limits),
                per_unit("power_limits", self.power_limits[0]),
                per_unit("power_limits", self.power_limits[1]),
                positive("avr_gain", self.avr_gain),
                share("voltage_droop", self.voltage_droop.unwrap_or(0.0)),
                ("least_vars", self.least_vars <= 0.0, "not be above zero"),
                per_unit("least_vars", self.least_vars),
                lag("avr_lag", self.avr_lag),
                lag("exciter_time", self.exciter_time),
                range("field_limits", self.field_limits),
            ],
        )
    }
}

impl DroopInverterSpec {
    pub(crate) fn check(&self, key: &Key) -> Result<(), Diagnostics> {
        let rule = "be a gain from 0 to 10, and one above 0 and up to 1000";
        require_all(
            key,
            [
                not_negative("r", self.r),
                positive("x", self.x),
                droop(self.droop),
                share("voltage_droop", self.voltage_droop),
                lag("filter_time", self.filter_time),
                gains("voltage_gains", self.voltage_gains, [10.0, 1e3], rule),
                range("emf_limits", self.emf_limits),
                range("power_limits", self.power_limits),
                per_unit("power_limits", self.power_limits[0]),
                per_unit("power_limits", self.power_limits[1]),
                gains("limit_gains", self.limit_gains, [10.0, 1e3], rule),
                ("current_limit", self.current_limit >= 0.1, "be at least 0.1"),
                per_unit("current_limit", self.current_limit),
            ],
        )
    }
}

impl FollowingInverterSpec {
    pub(crate) fn check(&self, key: &Key) -> Result<(), Diagnostics> {
        let rule = "be a gain from 0 to 1000, and one above 0 and up to 1e6";
        require_all(
            key,
            [
                gains("pll_gains", self.pll_gains, [1e3, 1e6], rule),
                lag("current_time", self.current_time),
                ("current_limit", self.current_limit >= 0.1, "be at least 0.1"),
                per_unit("current_limit", self.current_limit),
                droop(self.droop),
                not_negative("deadband", self.deadband.hz),
                lag("response_time", self.response_time),
            ],
        )
    }
}

impl MotorSpec {
    pub(crate) fn check(&self, key: &Key) -> Result<(), Diagnostics> {
        require_all(
            key,
            [
                lag("inertia", self.inertia),
                not_negative("rs", self.rs),
                positive("xs", self.xs),
                positive("rr", self.rr),
                positive("xr", self.xr),
                positive("xm", self.xm),
                ("torque_exponent", (0.0..=4.0).contains(&self.torque_exponent), "be from 0 to 4"),
            ],
        )
    }
}
