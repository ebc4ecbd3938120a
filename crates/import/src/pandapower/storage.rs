//! Stores. In pandapower positive power charges, and there are no losses.

use gridloom_grid::circuit::{
    ElementId, Infeed, Inverter, PowerLimits, ReactiveSetting, Storage, StorageDispatch,
    StorageState,
};
use num_complex::Complex64;

use super::Builder;
use super::devices::{Rating, V_MAX_PU, V_MIN_PU, kva};
use super::document::{Result, Row};

/// The share of its capacity that a full or empty store keeps in hand, so that it has its power
/// in the first snapshot, as in `runpp`.
const MARGIN: f64 = 1e-9;

/// SimBench's profiles of feed-in fall below zero by rounding, up to a tenth of this.
const ROUNDING: f64 = 1e-4;

const PLANT: &str = "its profile never charges it, so that is taken as the output of a plant with its \
                     own generation, as in SimBench, and `soc` does not limit it";

impl Builder<'_> {
    fn never_charges(&self, shape: usize, drawn_kw: f64) -> bool {
        drawn_kw < 0.0 && self.profiles.lowest(shape) >= -ROUNDING
    }

    pub fn add_storage(&mut self) -> Result {
        self.document.table("storage")?.each(|row| self.add_store(row))
    }

    fn add_store(&mut self, row: Row<'_>) -> Result {
        self.check_unused_columns(row, &["efficiency_percent", "self-discharge_percent_per_day"]);
        let drawn = kva(row, "p_mw", "q_mvar")?;
        let hookup = self.hook_up(row, self.buses.at(row, "bus")?, drawn)?;
        let (zip, shapes) = (self.zip_weights(row, &hookup)?, self.profile(row)?);
        let peak = shapes.yearly.map_or(1.0, |shape| self.profiles.peak(shape).max(1.0));
        let Rating { kva, limits } = Rating::read(row, Complex64::new(drawn.re * peak, drawn.im))?;
        let stated_kw = limits.kw[0].abs().max(limits.kw[1].abs());
        let is_rated = stated_kw.is_finite() && stated_kw > 0.0;
        let rated_kw = if is_rated { stated_kw } else { drawn.re.abs().max(1.0) };

        let rated_kwh = (row.number_or("max_e_mwh", 0.0)? * 1e3).max(f64::EPSILON);
        let is_plant = shapes.yearly.is_some_and(|shape| self.never_charges(shape, drawn.re));
        if rated_kwh == f64::EPSILON && !is_plant && hookup.element.enabled {
            self.warn(row, "it has no max_e_mwh, so in a run it can neither charge nor discharge");
        }
        let margin = MARGIN * rated_kwh;
        let stored_kwh = (row.number_or("soc_percent", 50.0)? / 100.0 * rated_kwh)
            .max(margin)
            .min(rated_kwh - margin);
        let inverter = Inverter {
            connection: hookup.connection,
            kv: hookup.kv,
            reactive: ReactiveSetting::Kvar(-drawn.im),
            v_min_pu: V_MIN_PU,
            v_max_pu: V_MAX_PU,
            ..Inverter::rated(kva)
        };
        let rate = if drawn.re == 0.0 { 1.0 } else { drawn.re.abs() / rated_kw };
        let dispatch = match shapes.yearly {
            None => StorageDispatch::External,
            Some(_) if is_plant => {
                self.warn(row, PLANT);
                StorageDispatch::PlantOutput(-drawn.re)
            }
            Some(_) => StorageDispatch::Profile(-drawn.re),
        };
        let given = |[least, most]: [f64; 2]| [0.0 - most, 0.0 - least];
        self.set_infeed(ElementId::Storage(self.circuit.storage.len()), Infeed::INVERTER);
        self.circuit.storage.push(Storage {
            rated_kw,
            output_limit: if is_rated { 1.0 } else { f64::INFINITY },
            limits: PowerLimits { kw: given(limits.kw), kvar: given(limits.kvar) },
            zip,
            state: match drawn.re {
                kw if kw > 0.0 => StorageState::Charging,
                kw if kw < 0.0 => StorageState::Discharging,
                _ => StorageState::Idling,
            },
            stored_kwh,
            reserve_kwh: (row.number_or("min_e_mwh", 0.0)? * 1e3).min(stored_kwh - margin).max(0.0),
            discharge_rate: rate,
            charge_rate: rate,
            dispatch,
            shapes,
            ..Storage::lossless(hookup.element, inverter, rated_kwh)
        });
        Ok(())
    }
}
