//! Turns the model into a circuit.

use std::sync::Arc;

use gridloom_grid::circuit::{Bus, Circuit, ElementId, Options, ShapeSet};
use rustc_hash::FxHashSet;

use super::classes::Object;
use super::classes::line::Line;
use super::error::{Result, ensure};
use super::model::Model;
use crate::limits;

impl Model {
    /// The buses in order of first use, with the nodes that enabled elements connect to.
    pub fn list_buses(&mut self) -> Result<Vec<Bus>> {
        self.count_statements(self.network.len() / 4)?;
        self.buses.facts.iter_mut().for_each(|facts| facts.listed = None);
        let mut list = Vec::with_capacity(self.buses.facts.len());
        for enabled in [true, false] {
            for position in 0..self.network.len() {
                let object = self.network[position];
                if self.wiring(object).is_some_and(|wiring| wiring.enabled == enabled) {
                    self.name_terminals(object)?;
                    let Some(wiring) = self.library.wiring(object) else { continue };
                    if enabled {
                        wiring.last_terminal = wiring.ends.len() - 1;
                    }
                    for (bus, end) in wiring.ends.iter().filter_map(|end| Some((end.at.bus?, end)))
                    {
                        let nodes = end.at.filled(wiring.phases, wiring.conductors);
                        self.buses.list(bus, &mut list).add_nodes(if enabled {
                            &nodes
                        } else {
                            &[]
                        });
                    }
                }
            }
        }
        // A bus forgets its base voltage while nothing is connected to it.
        for facts in &mut self.buses.facts {
            if facts.listed.is_none_or(|index| list[index].nodes.is_empty()) {
                facts.base_kv = None;
            }
        }
        let nodes = list.iter().map(|bus| bus.nodes.len()).sum::<usize>();
        ensure!(nodes <= limits::NODES, "the circuit is over the limit of {} nodes", limits::NODES);
        Ok(list)
    }

    /// A terminal that the script puts nowhere gets a bus of its own: `name_1`, `name_2`.
    fn name_terminals(&mut self, object: Object) -> Result {
        while let Some(terminal) =
            self.wiring(object).and_then(|w| w.ends.iter().position(|end| end.at.bus.is_none()))
        {
            let name = format!("{}_{}", object.kind.names(self)[object.index], terminal + 1);
            let bus = self.buses.insert(&name)?;
            if let Some(wiring) = self.wiring(object) {
                wiring.ends[terminal].at.bus = Some(bus);
            }
        }
        Ok(())
    }

    fn options(&self) -> Options {
        let settings = &self.settings;
        let [daily, yearly] = settings.default_shapes.map(Some);
        Options {
            growth: self.growth(None),
            load_level_shapes: ShapeSet { daily, yearly, duty: daily },
            power_scale: if settings.is_positive_sequence { 3.0 } else { 1.0 },
            script_step_s: settings.step_s,
            ..settings.circuit.clone()
        }
    }

    pub fn build(&mut self) -> Result<Circuit> {
        let name =
            self.name.clone().ok_or("there is no circuit yet; `new circuit.NAME` starts one")?;
        let buses = self.list_buses()?;
        self.for_each(Line::settle)?;
        let (model, library) = (&*self, &self.library);
        let mut circuit = Circuit {
            name,
            options: self.options(),
            buses: buses.into(),
            sources: library.sources.build(|name, source| source.build(name, model))?.into(),
            current_sources: library
                .current_sources
                .build(|name, source| source.build(name, model))?
                .into(),
            lines: library.lines.build(|name, line| line.build(name, model))?.into(),
            transformers: library
                .transformers
                .build(|name, transformer| transformer.build(name, model))?
                .into(),
            capacitors: library
                .capacitors
                .build(|name, capacitor| capacitor.build(name, model))?
                .into(),
            reactors: library.reactors.build(|name, reactor| reactor.build(name, model))?.into(),
            faults: library.faults.build(|name, fault| fault.build(name, model))?.into(),
            loads: library.loads.build(|name, load| load.build(name, model))?.into(),
            generators: library
                .generators
                .build(|name, generator| generator.build(name, model))?
                .into(),
            pv_systems: library.pv_systems.build(|name, pv| pv.build(name, model))?.into(),
            storage: library.storage.build(|name, store| store.build(name, model))?.into(),
            shapes: library.load_shapes.build(|name, shape| shape.build(name))?.into(),
            curves: library.curves.build(|name, curve| Ok(curve.build(name)))?.into(),
            failure_data: Arc::new(
                library
                    .lines
                    .items
                    .iter()
                    .enumerate()
                    .filter_map(|(index, line)| Some((index, line.failure_data()?)))
                    .collect(),
            ),
            ..Circuit::default()
        };
        circuit
            .transformers
            .extend(library.autotransformers.build(|name, unit| unit.build(name, model))?);
        circuit.shapes.extend(library.temperature_shapes.build(|name, shape| shape.build(name))?);
        model.add_motors(&mut circuit)?;
        model.add_generator_infeeds(&mut circuit);
        let network = &circuit;
        let protection = [
            library.fuses.build(|name, fuse| fuse.build(name, network))?,
            library.reclosers.build(|name, recloser| recloser.build(name, network))?,
            library.relays.build(|name, relay| relay.build(name, network))?,
        ];
        let inverter_controls = [
            library.inverter_controls.build(|name, control| control.build(name, model, network))?,
            library.adaptive_controls.build(|name, control| control.build(name, model, network))?,
        ];
        let mut circuit = Circuit {
            regulators: library
                .regulators
                .build(|name, control| control.build(name, model, network))?
                .into(),
            capacitor_controls: library
                .capacitor_controls
                .build(|name, control| control.build(name, model, network))?
                .into(),
            inverter_controls: inverter_controls.concat().into(),
            generator_dispatchers: library
                .generator_dispatchers
                .build(|name, control| control.build(name, network))?
                .into(),
            storage_controls: library
                .storage_controls
                .build(|name, control| control.build(name, network))?
                .into(),
            switch_controls: library
                .switch_controls
                .build(|name, control| control.build(name, network))?
                .into(),
            protection: protection.concat().into(),
            ..circuit
        };
        self.apply_load_model(&mut circuit)?;
        Ok(circuit)
    }

    /// Points at the definition of the first enabled element that has no admittance.
    pub fn check_admittances(&self, circuit: &Circuit) -> Result {
        // Lines that share their constants stand or fall together, whatever their lengths.
        let mut tried = FxHashSet::default();
        for &object in &self.network {
            if let Some(ElementId::Line(index)) = object.element_id(circuit) {
                let line = &circuit.lines[index];
                let is_ordinary = line.element.enabled && (1e-30..1e30).contains(&line.length);
                if is_ordinary && !tried.insert(Arc::as_ptr(&line.constants)) {
                    continue;
                }
            }
            let passive = object.element_id(circuit).and_then(|id| circuit.passive(id));
            if let Some(Err(why)) = passive
                .filter(|passive| passive.element().enabled)
                .map(|passive| passive.admittance())
            {
                return Err(self.library.blame(object, why.into()));
            }
        }
        Ok(())
    }
}
