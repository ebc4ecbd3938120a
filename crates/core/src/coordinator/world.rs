//! The parts of a run's state, and the few steps that take several of them.
#![expect(clippy::inline_always, reason = "they are on the path of every message")]

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::agents::AgentTable;
use super::clock::Clock;
use super::connections::Connections;
use super::context::Point;
use super::flows::FlowTable;
use super::grid_access::GridAccess;
use super::groups::GroupTable;
use super::messages::MessageStore;
use super::metrics::AgentMetrics;
use super::network_access::NetworkAccess;
use super::own_devices::GridKnowledge;
use super::remote_points::RemotePoints;
use super::scheduler::{Deferred, Scheduler};
use super::series::SeriesTable;
use crate::grid::GridError;
use crate::input::{UnusedInputs, Warnings};
use crate::network::{Envelope, LossCause};
use crate::record::{Fate, Mark, MessageRecord, Recorder};
use crate::{
    AgentId, FlowId, Grid, MessageId, Monitor, Names, Network, NodeId, Part, Payload, Sending, Time,
};

/// What agents and events act on. They are kept apart from it, so that either can borrow it whole.
pub(super) struct World {
    pub clock: Clock,
    pub names: Names,
    pub agents: AgentTable,
    pub groups: GroupTable,
    pub scheduler: Scheduler,
    pub grid: GridAccess,
    pub network: NetworkAccess,
    pub node_buses: NodeBuses,
    pub knowledge: GridKnowledge,
    pub flows: FlowTable,
    pub messages: MessageStore,
    pub connections: Connections,
    pub remote: RemotePoints,
    pub metrics: AgentMetrics,
    pub series: SeriesTable,
    pub warnings: Warnings,
    pub unused: UnusedInputs,
    pub recorder: Box<dyn Recorder>,
    pub monitor: Arc<Monitor>,
}

/// The buses that each network node is at, as indices into the grid's inventory.
#[derive(Default)]
pub(super) struct NodeBuses(FxHashMap<NodeId, Vec<usize>>);

impl NodeBuses {
    pub fn insert(&mut self, node: NodeId, buses: Vec<usize>) {
        self.0.insert(node, buses);
    }

    pub fn of(&self, node: NodeId) -> &[usize] {
        self.0.get(&node).map_or(&[], Vec::as_slice)
    }
}

struct NoRecorder;

impl Recorder for NoRecorder {}

/// Agents and their reach.
impl World {
    pub fn new(
        duration: Time,
        grid: Option<Box<dyn Grid>>,
        network: Box<dyn Network>,
        monitor: Arc<Monitor>,
    ) -> World {
        World {
            clock: Clock::new(duration),
            names: Names::default(),
            agents: AgentTable::default(),
            groups: GroupTable::default(),
            scheduler: Scheduler::default(),
            grid: GridAccess::new(grid, monitor.clone()),
            network: NetworkAccess::new(network, monitor.clone()),
            node_buses: NodeBuses::default(),
            knowledge: GridKnowledge::default(),
            flows: FlowTable::default(),
            messages: MessageStore::default(),
            connections: Connections::default(),
            remote: RemotePoints::default(),
            metrics: AgentMetrics::default(),
            series: SeriesTable::default(),
            warnings: Warnings::default(),
            unused: UnusedInputs::default(),
            recorder: Box::new(NoRecorder),
            monitor,
        }
    }

    #[inline]
    pub fn now(&self) -> Time {
        self.clock.now()
    }

    /// A point, if the agent may reach it.
    pub fn point_for(
        &mut self,
        agent: AgentId,
        target: &str,
        quantity: &str,
    ) -> Result<Point, GridError> {
        let grid = self.grid.engine_mut()?;
        let id = grid.point(target, quantity)?;
        let (info, node) = (grid.describe(id), self.agents.endpoint(agent).node);
        if self.agents.may_reach(agent, self.node_buses.of(node), info) {
            self.agents.note_look_up(agent, id);
            return Ok(Point { id, owner: agent });
        }
        let node = self.names.nodes.name(node.index());
        Err(GridError::Refused(format!(
            "`{}` is not at a bus of node `{node}`; learn of it by message, wire it to the agent, \
             or declare the agent omniscient",
            info.target
        )))
    }

    /// Adds a cause that keeps an agent stopped.
    pub fn stop_agent(&mut self, agent: AgentId) {
        if !self.agents.is_privileged(agent) {
            self.scheduler.stop(agent);
            self.grid.unwatch_all(agent);
            self.reset_connections_of(agent);
            self.stop_remote_points(agent);
        }
    }

    /// Takes such a cause away.
    pub fn resume_agent(&mut self, agent: AgentId) {
        if !self.agents.is_privileged(agent) {
            self.scheduler.resume(agent, self.clock.now());
        }
    }
}

/// The [turns](super::turns) of a step in which a group is called.
impl World {
    /// Holds back what is done from now on, with this turn.
    #[inline]
    pub fn set_turn(&mut self, turn: u64) {
        self.scheduler.held.turn = Some(turn);
        self.network.held.turn = Some(turn);
        self.messages.ranks.made.turn = Some(turn);
        self.grid.watch_ranks.made.turn = Some(turn);
    }

    #[inline]
    pub fn has_turns(&self) -> bool {
        self.scheduler.held.turn.is_some()
    }

    pub fn end_turns(&mut self) {
        self.scheduler.release_held();
        self.network.release_held(self.clock.now());
        self.messages.release_ranks();
        self.grid.release_watch_ranks();
    }
}

/// A message's way: into the store, to the network, and to its fate.
impl World {
    /// The flow of this name, which is added if it is new.
    pub fn flow(&mut self, name: &str) -> FlowId {
        let flow = self.names.flows.intern(name);
        if self.flows.add_if_new(flow) {
            self.network.engine_mut().name_flow(flow, name);
        }
        flow
    }

    /// The envelope for the next message, between two agents.
    #[inline(always)]
    pub fn envelope(
        &self,
        sender: AgentId,
        receiver: AgentId,
        payload: &Payload,
        how: Sending,
    ) -> Result<Envelope, String> {
        let own = self.agents.endpoint(sender);
        let to = self.agents.node_of(receiver).ok_or("there is no such receiver")?;
        let transport = how.transport.unwrap_or(own.transport);
        let size = how.size.map_or_else(|| payload.json_len() as u64, u64::from);
        let flow = how.flow.unwrap_or(own.flow);
        let settings = self.flows.settings(flow).ok_or("there is no such flow")?;
        Ok(Envelope {
            id: self.messages.next_id(),
            from: own.node,
            to,
            sender,
            receiver,
            bytes: transport.check_size(size)?,
            flow,
            reply: false,
            transport,
            priority: settings.priority,
            traced: settings.traced,
            connection_id: None,
        })
    }

    #[inline(always)]
    pub fn store_message(
        &mut self,
        envelope: Envelope,
        sent: Time,
        payload: Payload,
        parent: Option<MessageId>,
        mark: Option<Mark>,
    ) {
        self.flows.count_message(&envelope);
        let record = MessageRecord { envelope, sent, fate: Fate::InFlight, parent, mark };
        self.messages.add(record, payload, |old| self.recorder.message(&self.names, old));
        if self.messages.log.is_some() && self.agents.node_of(envelope.sender).is_some() {
            self.messages.log_last(&self.names);
        }
    }

    /// Sends for an agent: at once, or when it has finished computing.
    #[inline(always)]
    pub fn send(&mut self, envelope: Envelope, payload: Payload) -> MessageId {
        self.send_marked(envelope, payload, None, None)
    }

    #[inline(always)]
    pub fn send_marked(
        &mut self,
        envelope: Envelope,
        payload: Payload,
        parent: Option<MessageId>,
        mark: Option<Mark>,
    ) -> MessageId {
        let now = self.now();
        let sent = self.scheduler.free_at(envelope.sender, now);
        if sent == now {
            self.network.send(now, &envelope);
        } else {
            self.scheduler.defer(envelope.sender, now, Deferred::Send(envelope.id));
        }
        self.store_message(envelope, sent, payload, parent, mark);
        envelope.id
    }

    /// Hands a stored message to the network.
    pub fn transmit(&mut self, id: MessageId) {
        if let Some(message) = self.messages.get(id) {
            self.network.send(self.clock.now(), &message.record.envelope);
        }
    }

    /// Hands the stored copies of a broadcast to the network.
    pub fn transmit_broadcast(&mut self, copies: &[MessageId]) {
        let envelopes =
            copies.iter().filter_map(|&id| Some(self.messages.get(id)?.record.envelope));
        self.network.broadcast(self.clock.now(), envelopes);
    }

    /// Loses a message that was to leave an agent which has stopped meanwhile.
    pub fn lose_unsent(&mut self, id: MessageId) {
        if let Some(message) = self.messages.get(id) {
            let place = message.record.envelope.from;
            self.set_fate(id, Fate::Lost { at: self.now(), cause: LossCause::AgentDown, place });
        }
    }

    #[inline]
    pub fn set_fate(&mut self, id: MessageId, fate: Fate) {
        self.messages.set_fate(id, fate, |record| {
            self.monitor.within(Part::Output, || self.recorder.message(&self.names, record));
        });
    }

    /// Records the losses, hops and frames that the network has reported.
    pub fn record_network_outcomes(&mut self) {
        let World { network, connections, messages, recorder, names, monitor, .. } = self;
        monitor.within(Part::Output, || {
            for mut frame in network.drain_frames() {
                if let Some(id) = frame.message {
                    frame.label(id, messages.get(id).and_then(|message| message.record.mark));
                }
                connections.complete(&mut frame);
                frame.set_checksum();
                recorder.frame(&frame);
            }
            for loss in network.drain_losses() {
                let fate = Fate::Lost { at: loss.at, cause: loss.cause, place: loss.place };
                messages.set_fate(loss.id, fate, |record| recorder.message(names, record));
            }
            network.record_hops(names, &mut **recorder);
        });
    }
}
