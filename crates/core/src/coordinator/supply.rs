//! Network nodes that draw their power from the grid.

use rustc_hash::FxHashMap;

use super::effects::Scripted;
use super::world::{Watcher, World};
use crate::grid::bus_target;
use crate::network::NetworkChange;
use crate::record::EventRecord;
use crate::{AgentId, EffectId, NodeId, Time};

#[derive(Default)]
pub(super) struct Supplies {
    all: Vec<Supply>,
    /// The agents of each node, gathered at the first loss of power.
    residents: Option<FxHashMap<NodeId, Vec<AgentId>>>,
}

struct Supply {
    node: NodeId,
    battery: Time,
    /// How long it could run on its battery when the bus last went dark or came back.
    charge: Time,
    changed_at: Time,
    /// When the battery runs out, while the bus is dark.
    empty_at: Option<Time>,
    /// The disconnection, while the node is off.
    off: Option<EffectId>,
}

impl World {
    pub fn add_supply(&mut self, node: NodeId, bus: &str, battery: Time) -> Result<(), String> {
        self.network.check_change(&NetworkChange::Disconnect(node))?;
        let (now, index) = (self.now, self.supplies.all.len());
        let watched = self.grid().and_then(|grid| {
            let point = grid.point(&bus_target(bus, grid.inventory()), "energised")?;
            Ok((grid.watch(now, point, 0.5)?, grid.read(now, point)? > 0.5))
        });
        let (watch, energised) = watched.map_err(|error| error.0)?;
        self.supplies.all.push(Supply {
            node,
            battery,
            charge: battery,
            changed_at: now,
            empty_at: None,
            off: None,
        });
        self.watchers.insert(watch, Watcher::Supply(index));
        self.on_supply(index, energised);
        Ok(())
    }

    /// The bus has gone dark or come back. A battery charges as fast as it drains.
    pub fn on_supply(&mut self, index: usize, energised: bool) {
        let supply = &mut self.supplies.all[index];
        supply.charge = match supply.empty_at {
            Some(empty_at) => empty_at.max(self.now) - self.now,
            None => supply.battery.min(supply.charge + (self.now - supply.changed_at)),
        };
        supply.changed_at = self.now;
        supply.empty_at = (!energised).then_some(self.now + supply.charge);
        if let Some(empty_at) = supply.empty_at {
            self.scripted.push(empty_at, Scripted::BatteryEmpty(index));
        } else if let Some(effect) = supply.off.take() {
            let node = supply.node;
            self.network.end(self.now, effect, &mut self.outcomes);
            self.switch_residents(node, true);
        }
    }

    pub fn on_battery_empty(&mut self, index: usize) {
        let supply = &mut self.supplies.all[index];
        if supply.empty_at == Some(self.now) && supply.off.is_none() {
            let (node, effect) = (supply.node, *supply.off.insert(self.effects.next_id()));
            let change = NetworkChange::Disconnect(node);
            self.network.begin(self.now, effect, &change, &mut self.outcomes);
            self.network.wipe(self.now, node, &mut self.outcomes);
            self.switch_residents(node, false);
        }
    }

    fn switch_residents(&mut self, node: NodeId, on: bool) {
        let target = self.names.nodes.name(node.index());
        self.recorder.event(self.now, &EventRecord { kind: "power_loss", target, begins: !on });
        let residents = self.supplies.residents.get_or_insert_with(|| {
            let mut residents = FxHashMap::<_, Vec<_>>::default();
            for (index, seat) in self.seats.iter().enumerate() {
                residents.entry(seat.node).or_default().push(index.into());
            }
            residents
        });
        for agent in residents.get(&node).cloned().unwrap_or_default() {
            if on { self.resume_agent(agent) } else { self.stop_agent(agent) }
        }
    }
}
