//! The feeders' circuits as users read them, with the nodes of all feeders in one order.

mod impedance;
mod places;
mod sensitivities;
mod tables;

use gridloom_core::grid::{
    BranchRow, BusRow, DeviceRow, Electrical, GridError, MeanVoltage, Sensitivities, Ybus,
};
use gridloom_core::input::Selection;
use num_complex::Complex64;

use super::model::GridModel;
use crate::circuit::{ElementId, SQRT_3};
use crate::points::{DeviceEntry, DeviceRef};
use places::{Place, Purpose};

fn is_in_ybus(id: ElementId) -> bool {
    !(id.is_device() || matches!(id, ElementId::Source(_) | ElementId::CurrentSource(_)))
}

impl GridModel {
    /// The index of each bus's first node, by the inventory's order, and then the number of nodes.
    fn first_nodes(&self) -> Vec<usize> {
        let mut firsts = vec![0];
        for feeder in &self.feeders {
            for bus in 0..feeder.circuit().buses.len() {
                firsts.push(firsts[firsts.len() - 1] + feeder.equipment.state().nodes(bus).len());
            }
        }
        firsts
    }

    fn mean_voltages(&self, places: Vec<Place>) -> Vec<MeanVoltage> {
        let firsts = self.first_nodes();
        let voltage = |Place { name, feeder: index, bus, legs }| {
            let (feeder, first) =
                (&self.feeders[index], firsts[self.directory.bus_index(index, bus)]);
            let volts = feeder.circuit().buses[bus].base_kv.map_or(f64::NAN, |kv| kv * 1e3);
            let nodes = feeder.equipment.state().nodes(bus);
            let leg = |ends: [u16; 2]| {
                let is_between_phases = ends.iter().all(|&node| feeder.phases.contains(bus, node));
                let place = |number| Some(first + nodes.iter().position(|&it| it == number)?);
                (ends.map(place), if is_between_phases { volts * SQRT_3 } else { volts })
            };
            MeanVoltage { name, legs: legs.into_iter().map(leg).collect() }
        };
        places.into_iter().map(voltage).collect()
    }

    fn entries(&self) -> impl Iterator<Item = (usize, DeviceEntry)> {
        (0..self.directory.inventory.devices.len())
            .map(|index| (index, self.directory.entry(index)))
    }

    /// The elements of Ybus that a selection names. A pattern passes over all others.
    fn passive_elements(
        &self,
        of: Option<&Selection>,
    ) -> Result<Vec<(usize, ElementId)>, GridError> {
        let passive = |DeviceEntry { feeder, device }| match device {
            DeviceRef::Element(id) if is_in_ybus(id) => Some((feeder, id)),
            _ => None,
        };
        let Some(selection) = of else {
            return Ok(self.entries().filter_map(|(_, entry)| passive(entry)).collect());
        };
        let found = selection.expand(|selector| {
            let named = self.directory.select_devices(&selector.into())?.into_iter();
            let elements: Vec<_> =
                named.filter_map(|it| passive(self.directory.entry(it))).collect();
            if elements.is_empty() {
                return Err(format!(
                    "`{selector}` is not a line, transformer, capacitor or reactor"
                ));
            }
            Ok(elements)
        });
        found.map_err(GridError::UnknownName)
    }
}

impl Electrical for GridModel {
    fn buses(&self) -> Vec<BusRow> {
        tables::buses(self)
    }

    fn branches(&self) -> Vec<BranchRow> {
        tables::branches(self)
    }

    fn devices(&self) -> Vec<DeviceRow> {
        tables::devices(self)
    }

    fn phases(&self, name: &str) -> Result<Vec<u16>, GridError> {
        let lower = name.trim().to_lowercase();
        if let Some(device) = self.directory.find_device(&lower) {
            let DeviceEntry { feeder, device } = self.directory.entry(device);
            let feeder = &self.feeders[feeder];
            return Ok(tables::terminal_of(feeder, device)
                .map_or(Vec::new(), |at| tables::phases_at(feeder, at)));
        }
        let bus = self
            .directory
            .bus(&lower)
            .or_else(|_| self.directory.bus(&lower.replacen("bus.", "", 1)));
        let bus = bus.map_err(|why| {
            let as_device = self.directory.select_devices(&name.into()).err();
            GridError::UnknownName(
                as_device.filter(|_| !lower.contains("bus.") && lower.contains('.')).unwrap_or(why),
            )
        })?;
        Ok(tables::phases_of_bus(&self.feeders[bus.feeder], bus.bus))
    }

    fn phasors(&mut self) -> Result<Vec<Complex64>, GridError> {
        let mut phasors = Vec::new();
        for feeder in &mut self.feeders {
            let (state, solution) = match feeder.present() {
                Ok(present) => present,
                Err(error) => return Err(feeder.locate(error)),
            };
            for bus in 0..state.circuit().buses.len() {
                phasors.extend(state.nodes(bus).iter().map(|&node| solution.voltage(bus, node)));
            }
        }
        Ok(phasors)
    }

    fn admittance(&self, of: Option<&Selection>) -> Result<Ybus, GridError> {
        let (firsts, mut entries) = (self.first_nodes(), Vec::new());
        for (index, id) in self.passive_elements(of)? {
            let (feeder, state) = (&self.feeders[index], self.feeders[index].equipment.state());
            let singular =
                |_| feeder.locate(state.circuit().unusable(id, "has no finite admittance"));
            let Some(y) = state.admittance(id).map_err(singular)? else { continue };
            let terminals = state.circuit().element(id).terminals.iter();
            let nodes = terminals.flat_map(|terminal| {
                let first = firsts[self.directory.bus_index(index, terminal.bus)];
                let place =
                    move |number| state.nodes(terminal.bus).iter().position(|it| it == number);
                terminal.nodes.iter().map(move |number| Some(first + place(number)?))
            });
            let nodes: Vec<_> =
                nodes.enumerate().filter_map(|(k, node)| Some((k, node?))).collect();
            for &(i, row) in &nodes {
                entries.extend(nodes.iter().map(|&(j, column)| (row, column, y[(i, j)])));
            }
        }
        entries.sort_by_key(|&(row, column, _)| (row, column));
        entries.dedup_by(|next, kept| {
            let is_same = (next.0, next.1) == (kept.0, kept.1);
            if is_same {
                kept.2 += next.2;
            }
            is_same
        });
        entries.retain(|entry| entry.2 != Complex64::ZERO);
        Ok(Ybus { order: firsts[firsts.len() - 1], entries })
    }

    fn sensitivities(&mut self, at: &Selection) -> Result<Sensitivities<Complex64>, GridError> {
        let phasors = self.phasors()?;
        sensitivities::find(self, at, (&phasors, &self.first_nodes()))
    }

    fn voltages_of(&self, names: &Selection) -> Result<Vec<MeanVoltage>, GridError> {
        Ok(self.mean_voltages(places::find(self, names, Purpose::Voltage)?))
    }

    fn service_voltages(&self) -> Vec<MeanVoltage> {
        self.mean_voltages(places::of_each_node(self))
    }
}
