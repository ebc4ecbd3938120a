//! The same study on a perfect network, to tell what the real one costs.

use gridloom_core::event::EventSpec;
use toml::{Table, Value};

use crate::{InputError, Scenario, Study};

impl Study {
    /// This scenario on a network that delivers every message at once. The network's failures,
    /// attacks and need of power are left out; the grid's events and the agents' crashes stay.
    pub fn baseline(&self) -> Result<Scenario, InputError> {
        self.check_alone("a baseline")?;
        let mut table = self.as_run.keys.as_table().cloned().unwrap_or_default();
        table.remove("real_time");
        // These may name the flow of a flood, and mean nothing without queues and packets.
        table.remove("priority");
        if let Some(Value::Table(record)) = table.get_mut("record") {
            record.retain(|key, _| !["trace", "pcap", "pcap_at", "labels"].contains(&key));
        }
        let events: Vec<_> = self.spec.event.iter().filter_map(without_the_network).collect();
        table.insert("event".into(), Value::try_from(events).map_err(InputError::plain)?);
        if let Some(Value::Table(network)) = table.get_mut("network") {
            network.retain(|key, _| ["node", "layout", "groups"].contains(&key));
            network.insert("engine".into(), "ideal".into());
            free_from_the_grid(network);
        }
        let mut scenario = Scenario::parse(&table.to_string(), &self.as_run.project)?;
        scenario.added = self.added.clone();
        Ok(scenario.with_tables(&self.as_run.tables))
    }
}

/// What is left of an event on a perfect network, if anything. Every key is named, so that a new
/// kind of event does not compile until it is sorted here.
fn without_the_network(event: &EventSpec) -> Option<EventSpec> {
    let EventSpec {
        at,
        until,
        mean_time_to_failure,
        mean_time_to_repair,
        crash,
        fault,
        short_circuit,
        storm,
        open,
        trip,
        set,
        disconnect: _,
        cut: _,
        partition: _,
        degrade: _,
        route: _,
        priority: _,
        tx_power: _,
        flood: _,
        jam: _,
        compromise: _,
        inject: _,
    } = event.clone();
    let timing =
        EventSpec { at, until, mean_time_to_failure, mean_time_to_repair, ..EventSpec::default() };
    let left = EventSpec { crash, fault, short_circuit, storm, open, trip, set, ..timing.clone() };
    (left != timing).then_some(left)
}

fn free_from_the_grid(network: &mut Table) {
    const SUPPLY: [&str; 4] = ["powered_by", "powered", "battery", "station_battery"];
    for list in ["node", "layout"] {
        let items = network.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
        items
            .filter_map(Value::as_table_mut)
            .for_each(|item| item.retain(|key, _| !SUPPLY.contains(&key)));
    }
}
