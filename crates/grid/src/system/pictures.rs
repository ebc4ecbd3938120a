//! The grid as the report's map shows it.

use gridloom_core::Time;
use gridloom_core::grid::Picture;

use super::model::GridModel;
use crate::circuit::ElementId;
use crate::feeder::Feeder;
use crate::metrics::{Connections, ExtremeState, Measure};

impl GridModel {
    pub fn picture(&self) -> Picture {
        let mut picture = Picture::default();
        for (index, feeder) in self.feeders.iter().enumerate() {
            picture.voltages.extend(voltages(feeder));
            let connections =
                Connections::of(feeder.equipment.state(), feeder.engine.solution(), &feeder.phases);
            self.add_connections(&mut picture, index, &connections);
        }
        picture
    }

    pub fn extreme_pictures(&self, now: Time) -> Vec<(Time, Picture)> {
        let records: Vec<_> = self.feeders.iter().map(|it| it.limits.record(now).records).collect();
        let picture = |measure: Measure| {
            let found = records.iter().enumerate();
            let found = found.filter_map(|(index, it)| Some((index, it[measure as usize]?.0)));
            let (index, value) =
                found.reduce(|a, b| if measure.is_worse(b.1, a.1) { b } else { a })?;
            let limits = &self.feeders[index].limits;
            if measure == Measure::Loading && value <= limits.limit(measure) {
                return None;
            }
            let state = limits.extreme_state(measure, now)?;
            Some((state.at, self.picture_of(index, &state)))
        };
        [Measure::LowVoltage, Measure::HighVoltage, Measure::Loading]
            .into_iter()
            .filter_map(picture)
            .collect()
    }

    fn picture_of(&self, feeder: usize, state: &ExtremeState) -> Picture {
        let voltages_of_all = vec![[f64::NAN; 2]; self.directory.inventory.buses.len()];
        let mut picture = Picture { voltages: voltages_of_all, ..Picture::default() };
        let own = &mut picture.voltages[self.directory.bus_index(feeder, 0)..];
        for ((range, then), present) in
            own.iter_mut().zip(&state.voltages).zip(voltages(&self.feeders[feeder]))
        {
            // A bus that can have a voltage, and had none that was monitored, was dark.
            *range = if then[0].is_nan() && !present[0].is_nan() { [0.0; 2] } else { *then };
        }
        self.add_connections(&mut picture, feeder, &state.connections);
        picture
    }

    fn add_connections(&self, picture: &mut Picture, feeder: usize, connections: &Connections) {
        picture.open.extend(connections.open.iter().filter_map(|&id| self.device_of(feeder, id)));
        let listed = |&bus: &usize| self.directory.bus_index(feeder, bus);
        picture.islanded.extend(connections.islanded.iter().map(listed));
        picture.partly_dark.extend(connections.partly_dark.iter().map(listed));
    }

    pub fn dynamic_units(&self) -> Vec<usize> {
        let units_of = |&feeder: &usize| {
            let units = self.feeders[feeder].dynamics().into_iter().flat_map(|it| it.unit_ids());
            units.filter_map(move |id| self.device_of(feeder, id))
        };
        self.dynamic.iter().flat_map(units_of).collect()
    }

    fn device_of(&self, feeder: usize, id: ElementId) -> Option<usize> {
        let name = self.feeders[feeder].circuit().full_name(id);
        self.directory.find_device(&self.directory.qualify(feeder, &[&name]))
    }
}

/// As in [`Picture::voltages`].
fn voltages(feeder: &Feeder) -> impl Iterator<Item = [f64; 2]> {
    let (state, solution) = (feeder.equipment.state(), feeder.engine.solution());
    (0..feeder.circuit().buses.len()).map(move |bus| {
        let spans = feeder.phases.live_spans(state, solution, bus);
        let volts = spans.volts(solution, bus).map(|volts| [volts; 2]);
        match (volts.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]), spans.base_kv) {
            (Some(range), Some(kv)) => range.map(|volts| volts / (kv * 1e3)),
            (None, _) if !feeder.phases.of_bus(state, bus).is_empty() => [0.0; 2],
            _ => [f64::NAN; 2],
        }
    })
}
