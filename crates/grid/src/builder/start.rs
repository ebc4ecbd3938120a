//! Starting the feeders' engines.

use std::path::Path;

use gridloom_core::grid::SolveError;
use gridloom_core::input::{Diagnostic, Key, Tables};
use gridloom_core::threads::Workers;

use super::{FeederBuilder, FeederSource};
use crate::circuit::{Circuit, ShapeKind};
use crate::engine::{NativeEngine, PowerFlowEngine};
use crate::equipment::Equipment;
use crate::failures::Failures;
use crate::feeder::{Feeder, FeederParts};
use crate::options::EngineOptions;
use crate::protection::{OnCurrent, Protection};
use crate::spec::{EngineKind, GridSpec};
use crate::system::FEWEST_SHARED_BUSES;
use crate::voltage_basis::BaseCorrections;

/// Starts an engine that is not the native one.
type OtherEngine<'a> = &'a dyn Fn(
    &Path,
    &Key,
    Circuit,
    &EngineOptions,
) -> Result<(Equipment, Box<dyn PowerFlowEngine>), Diagnostic>;

pub(super) fn start_all(
    builders: Vec<FeederBuilder>,
    spec: &GridSpec,
    source: &dyn FeederSource,
    tables: &dyn Tables,
    seed: u64,
) -> Result<Vec<Feeder>, Diagnostic> {
    let (feeders, mut buses) = (builders.len(), 0);
    let prepare = |builder: FeederBuilder| {
        buses += builder.circuit.buses.len();
        let options = EngineOptions { feeders, ..builder.options(spec, tables, source)? };
        Ok((builder, options))
    };
    let prepared = builders.into_iter().map(prepare).collect::<Result<Vec<_>, Diagnostic>>()?;
    let is_native = matches!(spec.engine, EngineKind::Native);
    if is_native && feeders > 1 && buses >= FEWEST_SHARED_BUSES {
        let start =
            |(builder, options): (FeederBuilder, _)| builder.start(spec, &options, seed, None);
        return Workers::default().map(prepared, start).into_iter().collect();
    }
    let other: OtherEngine<'_> =
        &|path, key, circuit, options| source.other_engine(spec, path, key, circuit, options);
    let other = (!is_native).then_some(other);
    prepared.into_iter().map(|(it, options)| it.start(spec, &options, seed, other)).collect()
}

impl FeederBuilder {
    fn options(
        &self,
        spec: &GridSpec,
        tables: &dyn Tables,
        source: &dyn FeederSource,
    ) -> Result<EngineOptions, Diagnostic> {
        let shapes = &self.shapes;
        let mut start = shapes.start;
        if shapes.kind == ShapeKind::Yearly && spec.start.is_none() {
            start = source.profile_start(&self.path, &self.key)?.unwrap_or(start);
        }
        shapes.warnings.iter().for_each(|why| tables.warn(self.key.error(why)));
        Ok(EngineOptions {
            controls: self.controls,
            shapes: shapes.kind,
            tolerance: spec.tolerance,
            start: spec.start.unwrap_or(start),
            ramp_step: spec.ramp_step_for(&self.circuit),
            grid_forming: self.formers.clone(),
            ..EngineOptions::default()
        })
    }

    fn start(
        mut self,
        spec: &GridSpec,
        options: &EngineOptions,
        seed: u64,
        other_engine: Option<OtherEngine<'_>>,
    ) -> Result<Feeder, Diagnostic> {
        let named = options.feeders > 1;
        // What the scenario added may bring a supply to a bus that nothing gave a base before.
        if self.circuit.buses.iter().any(|bus| bus.base_kv.is_none()) {
            BaseCorrections::find(&self.circuit).apply(&mut self.circuit);
        }
        if self.circuit.options.distributed_slack.is_some() && !self.formers.is_empty() {
            return Err(self
                .key
                .error("islands are not modelled together with `distributed_slack`"));
        }
        let units = self.ride_through.into_values().collect();
        let mut on_current =
            OnCurrent::new(&self.circuit, self.relays, units, spec.trip_on_current);
        on_current.log.prefix = if named { format!("{}/", self.name) } else { String::new() };
        if self.failures.values().any(|model| model.short_circuit.is_some()) {
            on_current.expect_short_circuits();
        }
        let failures = (!self.failures.is_empty()).then(|| {
            Box::new(Failures::new(
                &self.circuit,
                self.failures.into_iter().collect(),
                seed,
                &self.name,
            ))
        });
        let protection = Protection::new(
            &self.circuit,
            on_current,
            &self.protective,
            self.formers,
            spec.reclose_after_repair,
        );
        let locate = |error: SolveError| self.key.error(error);
        let (equipment, engine) = match other_engine {
            None => {
                let (mut equipment, native) =
                    NativeEngine::start(self.circuit, options).map_err(locate)?;
                let engine = self.dynamics.into_engine(&spec.dynamics, &mut equipment, native);
                (equipment, engine)
            }
            Some(start) => start(&self.path, &self.key, self.circuit, options)?,
        };
        let [low, high] = spec.voltage_limits;
        let parts = FeederParts {
            name: named.then_some(self.name),
            equipment,
            engine,
            controls: self.controls,
            vehicles: self.vehicles,
            turbines: self.turbines,
            protection,
            failures,
            limits: [low, high, spec.unbalance_limit, 1.0],
            added: self.switched_on,
        };
        Feeder::new(parts).map_err(locate)
    }
}
