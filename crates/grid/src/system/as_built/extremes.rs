//! The least and the most that each device may draw or give, by its nameplate, shape and profile.

use rustc_hash::FxHashMap;

use crate::circuit::{
    Circuit, ElementId, Load, LoadStatus, Shape, ShapeSet, StorageDispatch, StorageState,
};
use crate::equipment::{Setting, kvar_per_kw};
use crate::feeder::Feeder;
use crate::reading::Actuator;
use crate::system::model::GridModel;
use crate::system::profiles::ScheduledProfile;

/// The least and the most.
type Bounds = [f64; 2];

fn range_of(values: &[f64]) -> Option<Bounds> {
    values.iter().map(|&value| [value; 2]).reduce(|[a, b], [c, d]| [a.min(c), b.max(d)])
}

fn scaled(range: Bounds, factor: f64) -> Bounds {
    let [one, other] = range.map(|value| value * factor);
    [one.min(other), one.max(other)]
}

/// The set-points that profiles give, by feeder and device: a PV system's irradiance, or else kW.
pub struct ProfileRanges(FxHashMap<(usize, ElementId), Bounds>);

impl ProfileRanges {
    pub fn new(model: &GridModel, schedules: &[ScheduledProfile]) -> ProfileRanges {
        let mut ranges = FxHashMap::default();
        for schedule in schedules {
            let Some(range) = range_of(schedule.profile.values()) else { continue };
            for &(point, factor) in &schedule.followers {
                let Ok((feeder, (actuator, _))) = model.control(point) else {
                    continue;
                };
                if let Actuator::Setting(
                    setting @ (Setting::Irradiance(_)
                    | Setting::Kw(ElementId::Load(_) | ElementId::Generator(_))),
                ) = actuator
                {
                    ranges.insert((feeder, setting.element()), scaled(range, factor));
                }
            }
        }
        ProfileRanges(ranges)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Case {
    MostDemand,
    MostGeneration,
}

pub struct Extremes {
    /// In kW, with every multiplier.
    loads: Vec<Bounds>,
    generators: Vec<Bounds>,
    irradiances: Vec<Bounds>,
}

impl Extremes {
    pub fn new(
        feeder: &Feeder,
        circuit: &Circuit,
        index: usize,
        profiles: &ProfileRanges,
    ) -> Extremes {
        let range = |shape: &Shape| range_of(&shape.values).map(|range| (range, shape.actual));
        let shapes: Vec<_> = circuit.shapes.iter().map(range).collect();
        let shaped = |set: Option<ShapeSet>, nameplate: f64| match set
            .and_then(|set| shapes[set.get(feeder.equipment.clock.shapes)?])
        {
            Some((range, true)) => range,
            Some((range, false)) => scaled(range, nameplate),
            None => [nameplate; 2],
        };
        let profiled = |id| profiles.0.get(&(index, id)).copied();

        let loads = circuit.loads.iter().enumerate().map(|(index, load)| {
            let multiplier = feeder.equipment.multiplier(ElementId::Load(index));
            let nameplate = load.kw * multiplier;
            let set = (load.status != LoadStatus::Fixed).then_some(load.shapes);
            let [least, most] =
                profiled(ElementId::Load(index)).unwrap_or_else(|| shaped(set, nameplate));
            [least, most.max(nameplate)]
        });
        let mut loads: Vec<_> = loads.collect();
        for charger in feeder.chargers.loads() {
            if let ElementId::Load(index) = charger {
                loads[index][0] = 0.0;
            }
        }
        let generators = circuit.generators.iter().enumerate().map(|(index, it)| {
            let id = ElementId::Generator(index);
            let multiplier = if it.fixed { 1.0 } else { circuit.options.generation_multiplier };
            let own = || shaped((!it.fixed).then_some(it.shapes), it.kw * multiplier);
            feeder.turbine_of(id).map(|_| [0.0, it.kw]).or(profiled(id)).unwrap_or_else(own)
        });
        let irradiances = circuit.pv_systems.iter().enumerate().map(|(index, pv)| {
            let own = || shaped(Some(pv.shapes), pv.irradiance);
            profiled(ElementId::PvSystem(index)).unwrap_or_else(own)
        });
        Extremes { loads, generators: generators.collect(), irradiances: irradiances.collect() }
    }

    pub fn peak_kw(&self, load: usize) -> f64 {
        self.loads[load][1]
    }

    pub fn cases(&self) -> &'static [Case] {
        if self.generators.is_empty() && self.irradiances.is_empty() {
            &[Case::MostDemand]
        } else {
            &[Case::MostDemand, Case::MostGeneration]
        }
    }

    /// Makes one case's powers the circuit's nameplate values.
    pub fn apply(&self, case: Case, circuit: &mut Circuit) {
        let drawn = usize::from(case == Case::MostDemand);
        let given = 1 - drawn;
        circuit.loads.iter_mut().zip(&self.loads).for_each(|(load, kw)| fix(load, kw[drawn]));
        for (generator, kw) in circuit.generators.iter_mut().zip(&self.generators) {
            generator.kvar *= if generator.kw == 0.0 { 1.0 } else { kw[given] / generator.kw };
            (generator.kw, generator.fixed) = (kw[given], true);
        }
        for (pv, irradiance) in circuit.pv_systems.iter_mut().zip(&self.irradiances) {
            pv.irradiance = irradiance[given].max(0.0);
        }
        for store in &mut circuit.storage {
            store.stored_kwh = (store.reserve_kwh + store.rated_kwh) / 2.0;
            (store.dispatch, store.charge_rate) = (StorageDispatch::External, 1.0);
            store.state = match case {
                Case::MostDemand => StorageState::Charging,
                Case::MostGeneration => StorageState::Idling,
            };
        }
    }
}

/// Has a load draw this much at its own power factor, whatever the multipliers.
fn fix(load: &mut Load, kw: f64) {
    load.kvar = match load.power_factor {
        _ if load.kw != 0.0 => load.kvar * kw / load.kw,
        Some(factor) => kw * kvar_per_kw(factor),
        None => load.kvar,
    };
    (load.kw, load.growth, load.status) = (kw, 1.0, LoadStatus::Fixed);
}
