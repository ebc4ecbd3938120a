//! From the `[grid]` table to a running grid: read the feeders, add the scenario's devices, start
//! the engines, then attach profiles and sensors to their points.

mod as_built;
mod candidates;
mod device_file;
mod devices;
mod dynamics;
mod elements;
mod instruments;
mod profiles;
mod protection;
mod sensors;
mod shapes;
mod share;
mod sites;
mod start;
mod switches;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use gridloom_core::input::{Diagnostic, Diagnostics, Key, Selection, Tables};
use gridloom_core::{Grid, Time};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::circuit::{Circuit, ElementId, ProtectiveDevice};
use crate::dynamics::UnitModel;
use crate::engine::PowerFlowEngine;
use crate::equipment::{Equipment, Turbine, Vehicle};
use crate::failures::FailureModel;
use crate::options::{ControlMode, EngineOptions};
use crate::points::{DeviceEntry, DeviceRef, Directory, check_name};
use crate::protection::RideThrough;
use crate::rating::{assume_ratings, unrated_warning};
use crate::spec::{GridSpec, InitialControls, UnitSpec};
use crate::system::{GridModel, PowerSystem};
use crate::voltage_basis::{BaseCorrections, Neutrals};
use dynamics::DynamicParts;
use profiles::PendingProfile;
use shapes::ShapeChoice;

/// Copies of feeders may have this many buses between them, which takes tens of gigabytes.
const MOST_BUSES: usize = 10_000_000;

/// Reads the feeders that a scenario names, and starts their engines.
pub trait FeederSource {
    /// The circuit in the file at `path`, as written in the scenario at `key`.
    fn read(&self, path: &Path, key: &Key) -> Result<Circuit, Diagnostic>;

    /// A hint that these files will be read next, each as written at its key.
    fn read_ahead(&self, _files: &[(&Path, Key)]) {}

    /// Where the run starts in the yearly shapes of the feeder that was read from `path` at `key`,
    /// if that file dates them.
    fn profile_start(&self, _path: &Path, _key: &Key) -> Result<Option<Time>, Diagnostic> {
        Ok(None)
    }

    /// A new instance of the model that a `[[grid.unit]]` at `key` names.
    fn unit_model(&self, spec: &UnitSpec, key: &Key) -> Result<Box<dyn UnitModel>, Diagnostic> {
        Err(key.field("model").error(format!("this program has no model named `{}`", spec.model)))
    }

    /// An engine other than the native one. `circuit` is the one read from `path` at `key`, with
    /// the scenario's devices after its own in each list, disabled.
    fn other_engine(
        &self,
        _spec: &GridSpec,
        _path: &Path,
        key: &Key,
        _circuit: Circuit,
        _options: &EngineOptions,
    ) -> Result<(Equipment, Box<dyn PowerFlowEngine>), Diagnostic> {
        Err(key.error("this program has only the native engine"))
    }
}

/// A feeder before its engine starts.
struct FeederBuilder {
    name: String,
    path: PathBuf,
    /// Where the scenario names its file.
    key: Key,
    circuit: Circuit,
    neutrals: Option<Neutrals>,
    vehicles: Vec<Vehicle>,
    turbines: Vec<Turbine>,
    formers: Vec<ElementId>,
    protective: Vec<ElementId>,
    relays: Vec<ProtectiveDevice>,
    ride_through: BTreeMap<ElementId, RideThrough>,
    /// By the index of the line.
    failures: BTreeMap<usize, FailureModel>,
    dynamics: DynamicParts,
    /// What is enabled after the first snapshot, so that the snapshot is the feeder's own.
    switched_on: Vec<ElementId>,
    shapes: ShapeChoice,
    controls: ControlMode,
}

/// The grid while devices are added to it.
struct GridBuilder<'a> {
    tables: &'a dyn Tables,
    seed: u64,
    feeders: Vec<FeederBuilder>,
    directory: Directory,
    /// The first of the inventory's devices that the scenario added.
    first_added: usize,
    profiles: Vec<PendingProfile>,
}

/// The grid that the `[grid]` table at `key` describes, at time 0.
pub fn build(
    spec: &GridSpec,
    key: &Key,
    source: &dyn FeederSource,
    tables: &dyn Tables,
    seed: u64,
) -> Result<Box<dyn Grid>, Diagnostics> {
    build_with(spec, key, (source, tables), seed, |_| {})
}

/// The same grid as built: every device at its nameplate, and nothing that moves by itself.
pub fn build_as_built(
    spec: &GridSpec,
    key: &Key,
    source: &dyn FeederSource,
    tables: &dyn Tables,
    seed: u64,
) -> Result<Box<dyn Grid>, Diagnostics> {
    build_with(&as_built::at_rest(spec), key, (source, tables), seed, as_built::bring_to_rest)
}

fn build_with(
    spec: &GridSpec,
    key: &Key,
    (source, tables): (&dyn FeederSource, &dyn Tables),
    seed: u64,
    before_start: fn(&mut GridBuilder<'_>),
) -> Result<Box<dyn Grid>, Diagnostics> {
    let mut diagnostics = Diagnostics::default();
    diagnostics.keep(spec.check(key));
    let Some(feeders) = diagnostics.keep(read_feeders(spec, key, source, tables)) else {
        return Err(diagnostics);
    };
    let directory =
        Directory::new(feeders.iter().map(|builder| (&*builder.name, &builder.circuit)));
    let first_added = directory.inventory.devices.len();
    let mut builder =
        GridBuilder { tables, seed, feeders, directory, first_added, profiles: Vec::new() };
    builder.add_devices(spec, key, &mut diagnostics);
    diagnostics.keep(key.at("grid_forming", builder.mark_formers(&spec.grid_forming)));
    diagnostics.keep(key.at("protection", builder.mark_protective(&spec.protection)));
    builder.add_dynamics(spec, key, source, &mut diagnostics);
    builder.add_protection(spec, key, &mut diagnostics);
    diagnostics.or(())?;
    before_start(&mut builder);

    let GridBuilder { feeders, directory, profiles, .. } = builder;
    let mut model =
        GridModel::new(directory, start::start_all(feeders, spec, source, tables, seed)?);
    let schedules = instruments::attach(&mut model, profiles, spec, key, tables, seed)?;
    let mut system = PowerSystem::start(model, schedules).map_err(|error| key.error(error))?;
    if spec.initial_controls == InitialControls::Settled {
        let warn = |why| tables.warn(key.field("initial_controls").error(why));
        system.settle_controls(warn).map_err(|error| key.error(error))?;
    }
    Ok(Box::new(system))
}

/// Each file is read once, however many feeders are copies of it.
fn read_feeders(
    spec: &GridSpec,
    key: &Key,
    reader: &dyn FeederSource,
    tables: &dyn Tables,
) -> Result<Vec<FeederBuilder>, Diagnostics> {
    let read = |path: &Path, key: &Key| {
        let mut circuit = reader.read(path, key)?;
        if spec.assume_ratings {
            assume_ratings(&mut circuit);
        }
        let bases = BaseCorrections::find(&circuit);
        for why in bases.warnings(&circuit).into_iter().chain(unrated_warning(&circuit)) {
            tables.warn(key.error(why));
        }
        bases.apply(&mut circuit);
        circuit.list_nodes();
        let shapes = ShapeChoice::new(&mut circuit, spec.shapes, tables.time_of_year());
        Ok::<_, Diagnostic>((circuit, shapes))
    };
    match (&spec.feeder, spec.feeders.is_empty()) {
        (Some(path), true) => {
            let key = key.field("feeder");
            return Ok(vec![FeederBuilder::new(
                String::new(),
                path,
                &key,
                spec,
                read(path, &key)?,
            )]);
        }
        (None, true) => {
            return Err(key.error("a grid needs a `feeder`, the file that describes it").into());
        }
        (Some(_), false) => key.require("feeders", false, "not be given with `feeder`")?,
        (None, false) => {}
    }
    let (mut diagnostics, mut copies, mut buses) = (Diagnostics::default(), Vec::new(), 0);
    let file_key = |index| key.field("feeders").index(index).field("feeder");
    let files = spec.feeders.iter().enumerate().map(|(index, it)| (&*it.feeder, file_key(index)));
    reader.read_ahead(&Vec::from_iter(files));
    let (mut circuits, mut taken) = (FxHashMap::default(), FxHashSet::default());
    for (index, feeder) in spec.feeders.iter().enumerate() {
        let (path, key) = (&feeder.feeder, key.field("feeders").index(index));
        let file_key = file_key(index);
        let circuit =
            circuits.entry(path).or_insert_with(|| diagnostics.keep(read(path, &file_key)));
        let names = feeder.name.expand(|name| match check_name(name)? {
            name if taken.insert(name.clone()) => Ok(vec![name]),
            name => Err(format!("the feeder name `{name}` is used twice")),
        });
        diagnostics.keep(key.require("name", !feeder.name.0.is_empty(), "name a feeder"));
        let (Some(names), Some(circuit)) = (diagnostics.keep(key.at("name", names)), circuit)
        else {
            continue;
        };
        buses += names.len() * circuit.0.buses.len();
        key.require(
            "name",
            buses <= MOST_BUSES,
            &format!("give at most {MOST_BUSES} buses in all"),
        )?;
        copies.push((names, path, file_key));
    }
    // Nothing is copied until all are counted, so that too many cost no memory.
    let mut feeders = Vec::new();
    for (names, path, key) in diagnostics.or(copies)? {
        let circuit = circuits[path].as_ref().expect("it was read without an error");
        feeders.extend(
            names
                .into_iter()
                .map(|name| FeederBuilder::new(name, path, &key, spec, circuit.clone())),
        );
    }
    Ok(feeders)
}

fn is_rated(circuit: &Circuit, id: ElementId) -> bool {
    match id {
        ElementId::Generator(i) => circuit.generators[i].kva.is_finite(),
        ElementId::Storage(i) => circuit.storage[i].inverter.kva.is_finite(),
        _ => false,
    }
}

impl GridBuilder<'_> {
    fn mark_formers(&mut self, selection: &Selection) -> Result<(), String> {
        let fits = |id| matches!(id, ElementId::Storage(_) | ElementId::Generator(_));
        for (feeder, id) in self.elements(selection, fits, "a store or a generator")? {
            let builder = &mut self.feeders[feeder];
            if builder.turbines.iter().any(|turbine| turbine.generator == id) {
                return Err(format!(
                    "`{}` is a wind turbine, which cannot carry an island",
                    builder.circuit.full_name(id)
                ));
            } else if !is_rated(&builder.circuit, id) {
                return Err(format!(
                    "`{}` needs a rating to carry an island; give it `sn_mva` in the feeder",
                    builder.circuit.full_name(id)
                ));
            } else if !builder.formers.contains(&id) {
                builder.formers.push(id);
            }
        }
        Ok(())
    }

    fn mark_protective(&mut self, selection: &Selection) -> Result<(), String> {
        let fits = |id| matches!(id, ElementId::Line(_) | ElementId::Transformer(_));
        for (feeder, id) in self.elements(selection, fits, "a line or a transformer")? {
            self.feeders[feeder].protective.push(id);
        }
        Ok(())
    }

    /// The selected devices with their feeders. Each must be an element that `fits`.
    fn elements(
        &self,
        selection: &Selection,
        fits: impl Fn(ElementId) -> bool,
        kind: &str,
    ) -> Result<Vec<(usize, ElementId)>, String> {
        self.elements_among(self.directory.select_devices(selection)?, fits, kind)
    }

    /// The same for devices by their indices in the inventory.
    fn elements_among(
        &self,
        devices: Vec<usize>,
        fits: impl Fn(ElementId) -> bool,
        kind: &str,
    ) -> Result<Vec<(usize, ElementId)>, String> {
        let element = |device: usize| match self.directory.entry(device) {
            DeviceEntry { feeder, device: DeviceRef::Element(id) } if fits(id) => Ok((feeder, id)),
            _ => Err(format!("`{}` is not {kind}", self.directory.inventory.devices[device].name)),
        };
        devices.into_iter().map(element).collect()
    }
}

impl FeederBuilder {
    fn new(
        name: String,
        path: &Path,
        key: &Key,
        spec: &GridSpec,
        (circuit, shapes): (Circuit, ShapeChoice),
    ) -> Self {
        let own =
            if circuit.options.controls_are_off { ControlMode::Off } else { ControlMode::Timed };
        FeederBuilder {
            name,
            path: path.to_owned(),
            key: key.clone(),
            circuit,
            neutrals: None,
            vehicles: Vec::new(),
            turbines: Vec::new(),
            formers: Vec::new(),
            protective: Vec::new(),
            relays: Vec::new(),
            ride_through: BTreeMap::new(),
            failures: BTreeMap::new(),
            dynamics: DynamicParts::default(),
            switched_on: Vec::new(),
            shapes,
            controls: spec.controls.unwrap_or(own),
        }
    }
}
