//! A load's power, from its nameplate, its shape and its set-points.

use super::power::{UNITY, drawing, kvar_per_kw, same_factor};
use super::set_points::SetPoints;
use super::shapes::ShapeValue;
use crate::circuit::Load;
use crate::solver::Demand;

/// `common` is what growth and the circuit's load multiplier make of its nameplate power.
#[inline]
pub fn demand(load: &Load, set: &SetPoints, shape: Option<ShapeValue>, common: f64) -> Demand {
    let by_factor = |kw: f64| load.power_factor.map(|factor| kw * kvar_per_kw(factor));
    let (kw, kvar, fixed) = match (set.kw, shape) {
        (Some(kw), _) if load.kw == 0.0 => match by_factor(kw) {
            Some(kvar) => (kw, kvar, kvar),
            None => (kw, load.kvar * common, load.kvar),
        },
        (Some(kw), _) => {
            let kvar = same_factor(kw, load.kw, load.kvar);
            // Where the multipliers leave the kvar alone, they are part of the power factor.
            (kw, kvar, if common == 0.0 { kvar } else { kvar / common })
        }
        (None, Some(ShapeValue::Actual(kva))) => {
            let kvar = if kva.im == 0.0 { by_factor(kva.re).unwrap_or(0.0) } else { kva.im };
            (kva.re, kvar, load.kvar)
        }
        (None, shape) => {
            let factors = shape.map_or(UNITY, ShapeValue::both) * common;
            (load.kw * factors.re, load.kvar * factors.im, load.kvar)
        }
    };
    let kept = 1.0 - set.curtailment;
    let kvar = set.kvar.unwrap_or(kvar * kept);
    drawing(kw * kept, kvar, set.kvar.unwrap_or(fixed * kept))
}
