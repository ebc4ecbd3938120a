//! Compromised nodes, which pick among the messages that pass through them.

use gridloom_core::network::{Handling, NetworkChange, Notice, Outcomes};
use gridloom_core::{EffectId, FlowId, MessageId, NodeId, Random, Time};
use rustc_hash::FxHashMap;

use crate::impairments::Turn;

/// The compromises that hold at present.
#[derive(Default)]
pub(crate) struct Compromises {
    seed: u64,
    flow_names: FxHashMap<FlowId, String>,
    sites: FxHashMap<NodeId, Site>,
    active: usize,
    /// For each message under way, whether each compromise that has met it picked it.
    picks: FxHashMap<MessageId, Vec<(EffectId, bool)>>,
}

/// The compromises of one node.
#[derive(Default)]
struct Site {
    begun: u64,
    active: Vec<(EffectId, Compromise)>,
}

struct Compromise {
    flows: Vec<FlowId>,
    probability: f64,
    handling: Handling,
    /// Its place among those of its node.
    rank: u64,
    /// The draws for each flow from one node to another.
    streams: FxHashMap<(FlowId, [NodeId; 2]), Random>,
}

/// A message as a compromised node sees it.
#[derive(Clone, Copy)]
pub(crate) struct Passing {
    pub id: MessageId,
    pub flow: FlowId,
    /// The node that sent it and the node that it is for.
    pub ends: [NodeId; 2],
}

impl Compromises {
    pub fn new(seed: u64) -> Compromises {
        Compromises { seed, ..Compromises::default() }
    }

    pub fn name_flow(&mut self, flow: FlowId, name: &str) {
        self.flow_names.insert(flow, name.to_owned());
    }

    /// Takes note of a change if it is a compromise.
    pub fn apply(&mut self, turn: Turn, effect: EffectId, change: &NetworkChange) {
        let NetworkChange::Compromise { node, ref flows, probability, handling } = *change else {
            return;
        };
        let Site { begun, active } = self.sites.entry(node).or_default();
        turn.edit(active, effect, || {
            *begun += 1;
            let (flows, streams) = (flows.clone(), FxHashMap::default());
            Compromise { flows, probability, handling, rank: *begun, streams }
        });
        turn.count(&mut self.active);
        if !self.any() {
            self.picks.clear();
        }
    }

    #[inline]
    pub fn any(&self) -> bool {
        self.active > 0
    }

    /// What `node` does to a packet of a message that is still under way.
    pub fn inspect(
        &mut self,
        node: NodeId,
        Passing { id, flow, ends }: Passing,
        node_names: &[String],
        out: &mut Outcomes,
    ) -> Handling {
        let Some(site) = self.sites.get_mut(&node) else { return Handling::Pass };
        // Streams go by names, since other traffic shifts the numbers of messages, flows and effects.
        let stream = |rank| {
            let [node, from, to] = [node, ends[0], ends[1]].map(|node| &node_names[node.index()]);
            let flow = self.flow_names.get(&flow).map_or("", String::as_str);
            Random::new(self.seed, &format!("compromise/{node}/{from}/{to}/{flow}")).fork(rank)
        };
        let mut handling = Handling::Pass;
        for (effect, compromise) in &mut site.active {
            if !(compromise.flows.is_empty() || compromise.flows.contains(&flow)) {
                continue;
            }
            // One draw for a message, which all its packets and their repeats meet.
            let picks = self.picks.entry(id).or_default();
            let earlier =
                picks.iter().find(|(other, _)| other == effect).map(|&(_, picked)| picked);
            let picked = earlier.unwrap_or_else(|| {
                let draws = compromise.streams.entry((flow, ends));
                let picked =
                    draws.or_insert_with(|| stream(compromise.rank)).chance(compromise.probability);
                picks.push((*effect, picked));
                out.notices.extend(picked.then_some(Notice::Touched { id, effect: *effect }));
                picked
            });
            if picked {
                handling = harsher(handling, compromise.handling);
            }
        }
        handling
    }

    /// Forgets a message that has been delivered or lost.
    #[inline]
    pub fn forget(&mut self, id: MessageId) {
        if self.any() {
            self.picks.remove(&id);
        }
    }
}

/// A drop outweighs a delay, and a longer delay a shorter.
pub(crate) fn harsher(a: Handling, b: Handling) -> Handling {
    let weight = |handling: &Handling| match *handling {
        Handling::Pass => None,
        Handling::Delay(time) => Some(time),
        Handling::Drop => Some(Time::MAX),
    };
    std::cmp::max_by_key(a, b, weight)
}
