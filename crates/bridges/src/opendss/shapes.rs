//! The shapes that gridloom steps, because OpenDSS cannot be made to hold them between points: those
//! of temperature, and those with their own hours. OpenDSS gets each value as a shape of one point.

use gridloom_core::Time;
use gridloom_grid::circuit::{ShapeSet, ShapeTimes};
use gridloom_grid::{FlowError, Orders, ShapeKind};
use num_complex::Complex64;
use rustc_hash::FxHashSet;

use super::names::object;
use super::protocol::Edit;

struct Stepped {
    shape: usize,
    /// Its name in a command.
    object: String,
    is_temperature: bool,
    value: Complex64,
    until: Time,
    is_told: bool,
}

pub struct SteppedShapes(Vec<Stepped>);

impl SteppedShapes {
    pub fn new(orders: &Orders, kind: ShapeKind) -> Result<Self, FlowError> {
        let circuit = orders.circuit();
        let is_irregular =
            |shape: usize| !matches!(circuit.shapes[shape].times, ShapeTimes::Every(_));
        let generators =
            circuit.generators.iter().map(|it| (&it.element, it.shapes, it.duty_start_h));
        let arrays = circuit.pv_systems.iter().map(|it| (&it.element, it.shapes, it.duty_start_h));
        let is_late = |set: ShapeSet, start_h: f64| {
            kind == ShapeKind::Duty && start_h != 0.0 && set.duty.is_some_and(is_irregular)
        };
        if let Some((element, ..)) = generators.chain(arrays).find(|it| is_late(it.1, it.2)) {
            let problem =
                "has a `dutystart` and a shape with its own hours, which OpenDSS cannot hold";
            return Err(FlowError::Other(format!("`{}` {problem}", element.name)));
        }
        let temperatures = circuit.pv_systems.iter().map(|pv| pv.temperature_shapes);
        let temperatures: FxHashSet<_> =
            temperatures.filter_map(|it| orders.followed(it)).collect();
        let mut all = Vec::new();
        for (shape, data) in circuit.shapes.iter().enumerate() {
            let is_temperature = temperatures.contains(&shape);
            if is_temperature || (is_irregular(shape) && orders.is_followed(shape)) {
                let object =
                    object(if is_temperature { "tshape" } else { "loadshape" }, &data.name)?;
                let (value, until) = orders.shape(shape);
                all.push(Stepped { shape, object, is_temperature, value, until, is_told: false });
            }
        }
        Ok(Self(all))
    }

    /// `orders` has been advanced to `now`.
    pub fn advance(&mut self, orders: &Orders, now: Time) {
        for it in self.0.iter_mut().filter(|it| it.until <= now) {
            ((it.value, it.until), it.is_told) = (orders.shape(it.shape), false);
        }
    }

    pub fn edits(&self) -> impl Iterator<Item = Edit> {
        self.0.iter().filter(|it| !it.is_told).map(|it| {
            let (object, Complex64 { re, im }) = (&it.object, it.value);
            Edit::Command(match it.is_temperature {
                true => format!("edit {object} npts=1 temp=[{re}]"),
                false => format!("edit {object} npts=1 mult=[{re}] qmult=[{im}]"),
            })
        })
    }

    pub fn note_told(&mut self) {
        self.0.iter_mut().for_each(|it| it.is_told = true);
    }
}
