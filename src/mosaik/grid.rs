//! The grid as a simulator: each entity is a target, and its attributes are its quantities.

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use gridloom_bridges::coupling::DRIFTING;
use gridloom_bridges::mosaik::{Contributions, to_number};
use gridloom_core::grid::bus_target;
use gridloom_core::input::unknown;
use gridloom_core::{Payload, PointId};
use serde_json::json;

use super::keywords::Keywords;
use super::stepper::Stepper;
use super::{Input, Models};

/// By model: the quantities that any of its targets has, and whether any can have it set.
type ModelAttributes = BTreeMap<&'static str, BTreeMap<&'static str, bool>>;

/// mosaik must be told a model's attributes before any entity exists.
fn catalogue(grid: &mut dyn gridloom_core::Grid) -> ModelAttributes {
    let inventory = grid.inventory();
    let buses = inventory.buses.iter().map(|bus| bus_target(&bus.name, inventory)).collect();
    let devices = inventory.devices.iter().map(|device| device.name.clone()).collect();
    let models = [("Grid", vec!["grid".to_owned()]), ("Bus", buses), ("Device", devices)];
    ModelAttributes::from(models.map(|(model, targets)| {
        let mut attributes = BTreeMap::new();
        for (name, is_settable) in targets.iter().flat_map(|target| grid.quantities(target)) {
            *attributes.entry(name.name()).or_default() |= is_settable;
        }
        (model, attributes)
    }))
}

pub struct Grid {
    /// The ticks between steps; without it, every change causes one.
    step_size: Option<NonZeroU64>,
    models: ModelAttributes,
    /// Whether an entity has a quantity that moves between solves.
    may_drift: bool,
    /// Whether mosaik has asked for one. The grid then steps at each tick, to keep it fresh.
    is_drift_read: bool,
    /// By entity and attribute.
    points: BTreeMap<String, BTreeMap<String, (PointId, Contributions)>>,
}

impl Grid {
    pub fn new(stepper: &mut Stepper, mut params: Keywords<'_>) -> Result<Grid, String> {
        let step_size = params.get("step_size")?;
        params.finish()?;
        let mut models = ModelAttributes::new();
        stepper.start(|assembly| {
            models = catalogue(assembly.grid()?);
            Ok(())
        })?;
        Ok(Grid {
            step_size,
            models,
            may_drift: false,
            is_drift_read: false,
            points: BTreeMap::new(),
        })
    }

    fn point(
        &mut self,
        stepper: &mut Stepper,
        entity: &str,
        attribute: &str,
    ) -> Result<&mut (PointId, Contributions), String> {
        let points = self.points.get_mut(entity).ok_or_else(|| unknown("entity", entity, []))?;
        if !points.contains_key(attribute) {
            let point = stepper
                .simulation()?
                .point(entity, attribute)
                .map_err(|error| error.to_string())?;
            points.insert(attribute.into(), (point, Contributions::default()));
        }
        Ok(points.get_mut(attribute).expect("it has just been added"))
    }

    /// Sets a point from all that a step gives for it.
    fn set(&mut self, stepper: &mut Stepper, inputs: &[Input<'_>]) -> Result<(), String> {
        let first = &inputs[0];
        let blame = |why| first.blame(why);
        let (point, given) = self.point(stepper, first.entity, first.attribute).map_err(blame)?;
        let mut is_changed = false;
        for input in inputs {
            let value = to_number(input.value).map_err(|why| input.blame(why))?;
            is_changed |= given.give(input.source, value);
        }
        given.check(first.attribute).map_err(blame)?;
        if !is_changed {
            return Ok(());
        }
        stepper.simulation()?.set(*point, given.sum()).map_err(|error| blame(error.to_string()))
    }
}

impl Models for Grid {
    fn describe(&self) -> (&'static str, serde_json::Value) {
        let describe = |(model, attributes): (&&str, &BTreeMap<&str, bool>)| {
            let attrs: Vec<_> = attributes.keys().collect();
            let mut described = json!({ "public": true, "params": ["name"], "attrs": attrs });
            if self.step_size.is_none() {
                let settable = attributes.iter().filter(|(_, is_settable)| **is_settable);
                described["trigger"] = settable.map(|(name, _)| *name).collect();
            }
            (model.to_string(), described)
        };
        let kind = if self.step_size.is_some() { "time-based" } else { "hybrid" };
        (kind, self.models.iter().map(describe).collect())
    }

    fn create(
        &mut self,
        stepper: &mut Stepper,
        model: &str,
        count: usize,
        mut params: Keywords<'_>,
    ) -> Result<Vec<String>, String> {
        let attributes = (self.models.get(model))
            .ok_or_else(|| unknown("model", model, self.models.keys().copied()))?;
        let names = params.names("name", count)?;
        params.finish()?;
        let whole = (model == "Grid" && count == 1).then(|| vec!["grid".to_owned()]);
        let mut targets = names.or(whole).ok_or("give the `name` that it has in the feeder")?;
        let simulation = stepper.simulation()?;
        for target in &mut targets {
            if let ("Bus", Some(grid)) = (model, simulation.grid()) {
                *target = bus_target(target, grid.inventory());
            }
            // There is no quantity that every device has.
            let mut tried = attributes.keys().map(|quantity| simulation.point(target, quantity));
            if let Some(Err(error)) = tried.next()
                && !tried.any(|point| point.is_ok())
            {
                return Err(error.to_string());
            }
            self.may_drift = self.may_drift
                || DRIFTING.iter().any(|it| simulation.point(target, it.name()).is_ok());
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
            None => {
                // Which outputs are connected shows only after the first step.
                let is_due = self.is_drift_read || (self.may_drift && stepper.tick() == 0);
                Ok(stepper.next_tick()?.map(|next| if is_due { stepper.tick() + 1 } else { next }))
            }
        }
    }

    fn output(
        &mut self,
        stepper: &mut Stepper,
        entity: &str,
        attribute: &str,
    ) -> Result<Option<Payload>, String> {
        let point = self.point(stepper, entity, attribute)?.0;
        let simulation = stepper.simulation()?;
        let quantity = simulation.grid().map(|grid| grid.describe(point).quantity);
        self.is_drift_read |= quantity.is_some_and(|it| DRIFTING.contains(&it));
        Ok(Some(simulation.read(point).map_err(|error| error.to_string())?.into()))
    }
}
