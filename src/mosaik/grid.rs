//! The grid as a simulator: each entity is a target, and its attributes are its quantities.

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use gridloom_bridges::mosaik::{Contributions, to_number};
use gridloom_core::grid::bus_target;
use gridloom_core::input::unknown;
use gridloom_core::{Payload, PointId};
use serde_json::json;

use super::keywords::Keywords;
use super::stepper::Stepper;
use super::{Input, Models};

/// mosaik must be told a model's attributes before any entity exists.
struct Model {
    name: &'static str,
    settable: &'static str,
    readable: &'static str,
}

const MODELS: [Model; 3] = [
    Model {
        name: "Grid",
        settable: "",
        readable: "loss_kw loss_kvar source_kw source_kvar not_served_kw curtailed_kw v_min_pu \
                   v_max_pu unbalance_max loading_max v_low_limit_pu v_high_limit_pu",
    },
    Model {
        name: "Bus",
        settable: "",
        readable: "energised v_pu v_volts base_kv angle_deg unbalance",
    },
    Model {
        name: "Device",
        settable: "kw kvar enabled closed curtailment irradiance available_kw fault \
                   fault_indicator tap steps pu",
        readable: "energised kva metered_kw metered_kvar amps trips phases customers rated_kva \
                   nominal_kw shaped soc stored_kwh rated_kw rated_kwh reserve_kwh plugged charged \
                   needed_kwh departure_s loading rated_amps loss_kw protective is_switch \
                   nameplate_kva winding_loading rated_steps",
    },
];

impl Model {
    fn attributes(&self) -> impl Iterator<Item = &'static str> {
        self.readable.split_whitespace().chain(self.settable.split_whitespace())
    }
}

pub struct Grid {
    /// The ticks between steps; without it, every change causes one.
    step_size: Option<NonZeroU64>,
    /// By entity and attribute.
    points: BTreeMap<String, BTreeMap<String, (PointId, Contributions)>>,
}

impl Grid {
    pub fn new(stepper: &mut Stepper, mut params: Keywords<'_>) -> Result<Grid, String> {
        let step_size = params.get("step_size")?;
        params.finish()?;
        stepper.start(|run| Ok(run.inventory().map(drop)?))?;
        Ok(Grid { step_size, points: BTreeMap::new() })
    }

    fn point(
        &mut self,
        stepper: &mut Stepper,
        entity: &str,
        attribute: &str,
    ) -> Result<&mut (PointId, Contributions), String> {
        let points = self.points.get_mut(entity).ok_or_else(|| unknown("entity", entity, []))?;
        if !points.contains_key(attribute) {
            let point = stepper.simulation()?.point(entity, attribute).map_err(|error| error.0)?;
            points.insert(attribute.into(), (point, Contributions::default()));
        }
        Ok(points.get_mut(attribute).expect("it has just been added"))
    }

    /// Sets a point from all that a step gives for it.
    fn set(&mut self, stepper: &mut Stepper, inputs: &[Input<'_>]) -> Result<(), String> {
        let first = &inputs[0];
        let blame = |why| first.blame(why);
        let (point, given) = self.point(stepper, first.entity, first.attribute).map_err(blame)?;
        let before = given.sum();
        for input in inputs {
            given.give(input.source, to_number(input.value).map_err(|why| input.blame(why))?);
        }
        given.check(first.attribute).map_err(blame)?;
        // Until a source's first output, mosaik gives None, which has nothing to release.
        if before.or(given.sum()).is_none() {
            return Ok(());
        }
        stepper.simulation()?.set(*point, given.sum()).map_err(|error| blame(error.0))
    }
}

impl Models for Grid {
    fn describe(&self) -> (&'static str, serde_json::Value) {
        let describe = |model: &Model| {
            let attrs: Vec<_> = model.attributes().collect();
            let mut described = json!({ "public": true, "params": ["name"], "attrs": attrs });
            if self.step_size.is_none() {
                described["trigger"] = model.settable.split_whitespace().collect();
            }
            (model.name, described)
        };
        let kind = if self.step_size.is_some() { "time-based" } else { "hybrid" };
        (kind, MODELS.iter().map(describe).collect())
    }

    fn create(
        &mut self,
        stepper: &mut Stepper,
        model: &str,
        count: usize,
        mut params: Keywords<'_>,
    ) -> Result<Vec<String>, String> {
        let found = MODELS.iter().find(|known| known.name == model);
        let model = found.ok_or_else(|| unknown("model", model, MODELS.map(|known| known.name)))?;
        let names = params.names("name", count)?;
        params.finish()?;
        let whole = (model.name == "Grid" && count == 1).then(|| vec!["grid".to_owned()]);
        let mut targets = names.or(whole).ok_or("give the `name` that it has in the feeder")?;
        let simulation = stepper.simulation()?;
        for target in &mut targets {
            if let ("Bus", Some(grid)) = (model.name, simulation.grid()) {
                *target = bus_target(target, grid.inventory());
            }
            // There is no quantity that every device has.
            let mut tried = model.attributes().map(|quantity| simulation.point(target, quantity));
            if let Some(Err(error)) = tried.next()
                && !tried.any(|point| point.is_ok())
            {
                return Err(error.0);
            }
            *target = target.to_lowercase();
            if self.points.insert(target.clone(), BTreeMap::new()).is_some() {
                return Err(format!("`{target}` has an entity already"));
            }
        }
        Ok(targets)
    }

    fn step(
        &mut self,
        stepper: &mut Stepper,
        inputs: &[Input<'_>],
        _max_advance: u64,
    ) -> Result<Option<u64>, String> {
        let by_point = inputs.chunk_by(|a, b| (a.entity, a.attribute) == (b.entity, b.attribute));
        by_point.into_iter().try_for_each(|inputs| self.set(stepper, inputs))?;
        stepper.run_present()?;
        match self.step_size {
            Some(size) => Ok(Some(stepper.tick().saturating_add(size.get()))),
            None => stepper.next_tick(),
        }
    }

    fn output(
        &mut self,
        stepper: &mut Stepper,
        entity: &str,
        attribute: &str,
    ) -> Result<Option<Payload>, String> {
        let point = self.point(stepper, entity, attribute)?.0;
        Ok(Some(stepper.simulation()?.read(point).map_err(|error| error.0)?.into()))
    }
}
