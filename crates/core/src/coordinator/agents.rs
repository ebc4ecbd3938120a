//! Where each agent lives, how it talks, and what it may do.

use std::collections::BTreeSet;

use smol_str::SmolStr;

use super::Placement;
use crate::grid::PointInfo;
use crate::prefetch::Depth;
use crate::{AgentId, FlowId, NodeId, PointId, Random, Transport};

/// What an agent's messages take from it.
#[derive(Clone, Copy)]
pub(super) struct Endpoint {
    pub node: NodeId,
    pub flow: FlowId,
    pub transport: Transport,
}

/// The agents' settings, by [`AgentId`].
#[derive(Default)]
pub(super) struct AgentTable {
    /// These are read for every message, so they lie close together.
    endpoints: Vec<Endpoint>,
    /// As far as the last agent that has any.
    neighbours: Vec<Vec<AgentId>>,
    streams: Vec<Random>,
    rights: Vec<Rights>,
    /// Targets that an agent may reach wherever they are.
    wired: BTreeSet<(AgentId, SmolStr)>,
    first_points: Vec<FirstPoints>,
}

/// The first points that an agent has looked up.
#[derive(Clone, Copy)]
struct FirstPoints {
    points: [PointId; 3],
    count: u32,
}

#[derive(Default)]
struct Rights {
    omniscient: bool,
    /// Nothing stops it, and it can act as others.
    privileged: bool,
}

impl AgentTable {
    pub fn add(&mut self, placement: &Placement<'_>, flow: FlowId, random: Random) {
        let Placement { node, transport, omniscient, .. } = *placement;
        self.endpoints.push(Endpoint { node, flow, transport });
        self.first_points.push(FirstPoints { points: [PointId(0); 3], count: 0 });
        self.streams.push(random);
        self.rights.push(Rights { omniscient, ..Rights::default() });
    }

    /// The endpoint of an agent that is known to exist.
    #[inline]
    pub fn endpoint(&self, agent: AgentId) -> Endpoint {
        self.endpoints[agent.index()]
    }

    /// The agent's node, if there is such an agent.
    #[inline]
    pub fn node_of(&self, agent: AgentId) -> Option<NodeId> {
        self.endpoints.get(agent.index()).map(|endpoint| endpoint.node)
    }

    /// Each agent with its node.
    pub fn nodes(&self) -> impl Iterator<Item = (AgentId, NodeId)> {
        self.endpoints.iter().enumerate().map(|(index, endpoint)| (index.into(), endpoint.node))
    }

    #[inline]
    pub fn neighbours(&self, agent: AgentId) -> &[AgentId] {
        self.neighbours.get(agent.index()).map_or(&[], Vec::as_slice)
    }

    pub fn neighbours_mut(&mut self, agent: AgentId) -> &mut Vec<AgentId> {
        self.neighbours.resize(self.neighbours.len().max(agent.index() + 1), Vec::new());
        &mut self.neighbours[agent.index()]
    }

    pub fn random(&mut self, agent: AgentId) -> &mut Random {
        &mut self.streams[agent.index()]
    }

    pub fn is_omniscient(&self, agent: AgentId) -> bool {
        self.rights[agent.index()].omniscient
    }

    pub fn is_privileged(&self, agent: AgentId) -> bool {
        self.rights[agent.index()].privileged
    }

    pub fn make_privileged(&mut self, agent: AgentId) {
        self.rights[agent.index()].privileged = true;
    }

    pub fn wire(&mut self, agent: AgentId, target: &str) {
        self.wired.insert((agent, target.into()));
    }

    /// The targets that are wired to an agent.
    pub fn wired(&self, agent: AgentId) -> impl Iterator<Item = &str> {
        let from_first = self.wired.range((agent, SmolStr::default())..);
        from_first.take_while(move |(owner, _)| *owner == agent).map(|(_, it)| it.as_str())
    }

    /// Whether an agent whose node is at `buses` may read and set a point.
    pub fn may_reach(&self, agent: AgentId, buses: &[usize], point: &PointInfo) -> bool {
        let is_wired = |target: &str| self.wired.contains(&(agent, target.into()));
        // Wiring `bus.671` covers `bus.671.1`.
        let whole = point.target.rsplit_once('.').map_or("", |(whole, _)| whole);
        self.is_omniscient(agent)
            || point.buses.iter().any(|bus| buses.contains(bus))
            || is_wired(&point.target)
            || is_wired(whole)
    }

    pub fn note_look_up(&mut self, agent: AgentId, point: PointId) {
        let FirstPoints { points, count } = &mut self.first_points[agent.index()];
        if let Some(free) = points.get_mut(*count as usize) {
            *free = point;
            *count += 1;
        }
    }

    /// Gives the agent's node and first points, once they have been fetched.
    #[inline]
    pub fn prefetch(&self, agent: AgentId, mut depth: Depth) -> Option<(NodeId, &[PointId])> {
        let endpoint = &self.endpoints[agent.index()];
        depth.fetch(endpoint);
        depth.fetch(&self.streams[agent.index()]);
        let first = depth.follow(&self.first_points[agent.index()])?;
        Some((endpoint.node, &first.points[..first.count as usize]))
    }
}
