//! The changes to the infrastructure that hold at one moment.

use std::hash::Hash;

use gridloom_core::network::{LossCause, NetworkChange, Topology};
use gridloom_core::{EffectId, NodeId, Time};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::radio::Position;

/// Which nodes are down, which hops are cut or degraded, and who sends at another power.
///
/// Changes may overlap. Delays, losses and attenuations add up, the lowest rate holds, and the
/// power set last holds.
#[derive(Clone, Default)]
pub(crate) struct Impairments {
    count: usize,
    /// For each node, how many changes hold it down. It grows as needed.
    down: Vec<usize>,
    hops: FxHashMap<[NodeId; 2], Vec<(EffectId, HopChange)>>,
    partitions: Vec<(EffectId, FxHashSet<NodeId>)>,
    powers: FxHashMap<NodeId, Vec<(EffectId, f64)>>,
}

#[derive(Clone)]
enum HopChange {
    Cut,
    Degrade(Degradation),
}

/// How much worse the hop between two nodes is than it was built.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Degradation {
    pub rate_bps: Option<f64>,
    pub delay: Time,
    pub loss: f64,
    pub attenuation_db: f64,
}

/// Whether a change is beginning or ending.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Transition {
    Begin,
    End,
}

impl Impairments {
    /// Takes note of a change, and tells whether it is of a kind that is kept here.
    pub fn apply(
        &mut self,
        transition: Transition,
        effect: EffectId,
        change: &NetworkChange,
    ) -> bool {
        match *change {
            NetworkChange::Disconnect(node) => {
                self.down.resize(self.down.len().max(node.index() + 1), 0);
                transition.count(&mut self.down[node.index()]);
            }
            NetworkChange::Cut(ends) => {
                transition.edit_at(&mut self.hops, unordered(ends), effect, HopChange::Cut);
            }
            NetworkChange::Degrade { between, rate_bps, delay, loss, attenuation_db } => {
                let degradation = Degradation { rate_bps, delay, loss, attenuation_db };
                let change = HopChange::Degrade(degradation);
                transition.edit_at(&mut self.hops, unordered(between), effect, change);
            }
            NetworkChange::Partition(ref nodes) => {
                transition.edit(&mut self.partitions, effect, || nodes.iter().copied().collect());
            }
            NetworkChange::TxPower { node, dbm } => {
                transition.edit_at(&mut self.powers, node, effect, dbm);
            }
            _ => return false,
        }
        transition.count(&mut self.count);
        true
    }

    /// Whether anything is impaired. The hot paths ask this first.
    #[inline]
    pub fn any(&self) -> bool {
        self.count > 0
    }

    #[inline]
    pub fn is_down(&self, node: NodeId) -> bool {
        self.down.get(node.index()).is_some_and(|&changes| changes > 0)
    }

    /// Whether the hop is cut or crosses a partition, whatever the state of its ends.
    pub fn is_cut(&self, a: NodeId, b: NodeId) -> bool {
        self.hop_changes(a, b).any(|change| matches!(change, HopChange::Cut))
            || self.partitions.iter().any(|(_, side)| side.contains(&a) != side.contains(&b))
    }

    pub fn has_partition(&self) -> bool {
        !self.partitions.is_empty()
    }

    /// Those that send at another power, or end a hop that is cut or degraded, in no fixed order.
    pub fn nodes_with_other_signals(&self) -> impl Iterator<Item = NodeId> {
        self.hops.keys().flatten().chain(self.powers.keys()).copied()
    }

    /// Why nothing passes from `from` to `to`, and the node to name as the place of the loss.
    #[inline]
    pub fn outage(&self, from: NodeId, to: NodeId) -> Option<(LossCause, NodeId)> {
        if !self.any() {
            return None;
        }
        match [from, to].into_iter().find(|&node| self.is_down(node)) {
            Some(node) => Some((LossCause::NodeDown, node)),
            None => self.is_cut(from, to).then_some((LossCause::LinkDown, from)),
        }
    }

    /// The delay that changes add to a hop.
    #[inline]
    pub fn added_delay(&self, a: NodeId, b: NodeId) -> Time {
        if self.any() { self.degradation(a, b).delay } else { Time::ZERO }
    }

    /// The chance of losing a frame that changes add to a hop.
    #[inline]
    pub fn added_loss(&self, a: NodeId, b: NodeId) -> f64 {
        if self.any() { self.degradation(a, b).loss } else { 0.0 }
    }

    /// The path loss that changes add to a hop; infinite if it is cut.
    #[inline]
    pub fn attenuation_db(&self, a: NodeId, b: NodeId) -> f64 {
        if self.hops.is_empty() && self.partitions.is_empty() {
            0.0
        } else if self.is_cut(a, b) {
            f64::INFINITY
        } else {
            self.degradation(a, b).attenuation_db
        }
    }

    pub fn degradation(&self, a: NodeId, b: NodeId) -> Degradation {
        self.hop_changes(a, b).fold(Degradation::default(), |sum, change| match change {
            HopChange::Cut => sum,
            HopChange::Degrade(more) => Degradation {
                rate_bps: sum.rate_bps.into_iter().chain(more.rate_bps).reduce(f64::min),
                delay: sum.delay + more.delay,
                loss: combined_loss(sum.loss, more.loss),
                attenuation_db: sum.attenuation_db + more.attenuation_db,
            },
        })
    }

    /// The power of a node's radio, which is `built_dbm` unless a change has set another.
    pub fn tx_power_dbm(&self, node: NodeId, built_dbm: f64) -> f64 {
        self.powers.get(&node).and_then(|set| set.last()).map_or(built_dbm, |&(_, dbm)| dbm)
    }

    /// A topology with the nodes and no edges yet.
    pub fn node_states(&self, positions: &[Option<Position>]) -> Topology {
        let node = |(index, position): (usize, &Option<Position>)| {
            (position.map(|Position([x, y, _])| [x, y]), !self.is_down(index.into()))
        };
        Topology { nodes: positions.iter().enumerate().map(node).collect(), edges: Vec::new() }
    }

    fn hop_changes(&self, a: NodeId, b: NodeId) -> impl Iterator<Item = &HopChange> {
        self.hops.get(&unordered([a, b])).into_iter().flatten().map(|(_, change)| change)
    }
}

impl Transition {
    /// Keeps count of the changes that hold.
    pub fn count(self, holding: &mut usize) {
        *holding = if self == Transition::Begin { *holding + 1 } else { *holding - 1 };
    }

    /// Adds an effect to a list of those that hold, or takes it out.
    pub fn edit<T>(
        self,
        list: &mut Vec<(EffectId, T)>,
        effect: EffectId,
        make: impl FnOnce() -> T,
    ) {
        match self {
            Transition::Begin => list.push((effect, make())),
            Transition::End => list.retain(|(held, _)| *held != effect),
        }
    }

    /// The same for one of many lists. A list that becomes empty is taken out.
    pub fn edit_at<K: Copy + Eq + Hash, T>(
        self,
        lists: &mut FxHashMap<K, Vec<(EffectId, T)>>,
        key: K,
        effect: EffectId,
        value: T,
    ) {
        let list = lists.entry(key).or_default();
        self.edit(list, effect, || value);
        if list.is_empty() {
            lists.remove(&key);
        }
    }
}

/// The chance that at least one of two independent things happens.
pub(crate) fn combined_loss(a: f64, b: f64) -> f64 {
    a + b - a * b
}

fn unordered([a, b]: [NodeId; 2]) -> [NodeId; 2] {
    [a.min(b), a.max(b)]
}
