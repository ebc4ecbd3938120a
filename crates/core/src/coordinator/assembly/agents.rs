//! Agents: their places and groups, and what they are wired to.

use super::Assembly;
use crate::coordinator::grid_access::Watcher;
use crate::grid::{GridError, PointInfo};
use crate::metric::table::Table;
use crate::{Agent, AgentId, Group, NodeId, Point, Summarise, Time, Transport, limits};

/// Where an agent lives and how it talks.
#[derive(Debug, Clone, Copy)]
pub struct Placement<'a> {
    /// The name that other agents use.
    pub name: &'a str,
    /// Its node.
    pub node: NodeId,
    /// The name of its metrics in the summary and of its messages' flow; by default its own.
    pub group: Option<&'a str>,
    /// Its messages' default transport.
    pub transport: Transport,
    /// Whether it may reach the whole grid and raise events.
    pub omniscient: bool,
}

impl<'a> Placement<'a> {
    /// An agent on its own, which sends over UDP and reaches only its node's buses.
    pub fn new(name: &'a str, node: NodeId) -> Self {
        Placement { name, node, group: None, transport: Transport::Udp, omniscient: false }
    }
}

/// Agents.
impl Assembly {
    /// Starts a group, whose name must be new. `summarise` makes its metrics; by default they
    /// are combined as [declared](crate::Context::declare).
    pub fn add_group(&mut self, name: &str, summarise: Option<Summarise>) -> Result<(), String> {
        self.world.metrics.add_group(name, summarise).map(drop)
    }

    /// Has `build` add agents whose metrics are the rows of `table`.
    pub fn with_metrics<T>(&mut self, table: Table, build: impl FnOnce(&mut Assembly) -> T) -> T {
        let before = self.world.metrics.group_count();
        let built = build(self);
        self.world.metrics.define_from(before, table);
        built
    }

    /// Makes a place for an agent, so that others can be given its id before it is built.
    pub fn place(&mut self, placement: Placement<'_>) -> Result<AgentId, String> {
        let Placement { name, group, transport, .. } = placement;
        self.world.network.engine().check_service(crate::network::Service::Transport(transport))?;
        if self.agents.len() >= limits::AGENTS {
            return Err(format!(
                "there are more than {} agents, which is the limit",
                limits::AGENTS
            ));
        }
        let group_name = group.unwrap_or(name);
        let group_index = match group.and_then(|group| self.world.metrics.find_group(group)) {
            Some(index) => index,
            None => self.world.metrics.add_group(group_name, None)?,
        };
        let agent = self.world.names.agents.add(name)?;
        if let Some(group) = group {
            self.world.names.agents.extend_group(group, [agent]);
        }
        let (flow, random) = (self.world.flow(group_name), self.random(&format!("agent/{name}")));
        self.world.agents.add(&placement, flow, random);
        self.world.metrics.add_member(group_index);
        self.world.scheduler.add_agent();
        self.agents.push(None);
        Ok(agent)
    }

    /// Makes a place for a group's member on `node`, named `GROUP/NODE`.
    pub fn place_member(
        &mut self,
        group: &str,
        node: NodeId,
        transport: Transport,
    ) -> Result<AgentId, String> {
        let name = format!("{group}/{}", self.world.names.nodes.name(node.index()));
        self.place(Placement { group: Some(group), transport, ..Placement::new(&name, node) })
    }

    /// Puts an agent in its place. A place that stays empty takes messages and does nothing.
    pub fn install(&mut self, place: AgentId, agent: Box<dyn Agent>) {
        self.agents[place.index()] = Some(agent);
    }

    /// Has one program act for the agents in these places, which must be empty.
    pub fn install_group(&mut self, places: Vec<AgentId>, group: Box<dyn Group>) {
        self.world.groups.add(places);
        self.groups.push(group);
    }

    /// Places and installs an agent.
    pub fn add_agent(
        &mut self,
        at: Placement<'_>,
        agent: Box<dyn Agent>,
    ) -> Result<AgentId, String> {
        let place = self.place(at)?;
        self.install(place, agent);
        Ok(place)
    }

    /// Makes a place for a [privileged](Self::make_privileged) agent that sends nothing itself, such
    /// as one that steps another simulator.
    pub fn place_privileged(&mut self, name: &str) -> Result<AgentId, String> {
        let any = (self.world.names.nodes.iter().len() > 0).then_some(NodeId(0));
        let node = any.map_or_else(|| self.node(name), Ok)?;
        let agent = self.place(Placement::new(name, node))?;
        self.make_privileged(agent);
        Ok(agent)
    }

    /// No crash or loss of power stops this agent, and it can work through others with
    /// [`Context::act_as`](crate::Context::act_as).
    pub fn make_privileged(&mut self, agent: AgentId) {
        self.world.agents.make_privileged(agent);
    }

    /// Gives an agent its first neighbours.
    pub fn set_neighbours(&mut self, agent: AgentId, neighbours: Vec<AgentId>) {
        *self.world.agents.neighbours_mut(agent) = neighbours;
    }

    /// Wires a target to an agent, wherever it is, and gives the point of one of its quantities.
    pub fn wire(
        &mut self,
        agent: AgentId,
        target: &str,
        quantity: &str,
    ) -> Result<Point, GridError> {
        let grid = self.world.grid.engine_mut()?;
        let id = grid.point(target, quantity)?;
        self.world.agents.wire(agent, &grid.describe(id).target);
        Ok(Point { id, owner: agent })
    }

    /// What [`Context::point`](crate::Context::point) will give the agent.
    pub fn point(
        &mut self,
        agent: AgentId,
        target: &str,
        quantity: &str,
    ) -> Result<Point, GridError> {
        self.world.point_for(agent, target, quantity)
    }

    /// What a point is.
    pub fn describe(&mut self, point: Point) -> Result<&PointInfo, GridError> {
        Ok(self.world.grid.engine_mut()?.describe(point.id))
    }

    /// A point's value before the run.
    pub fn read(&mut self, point: Point) -> Result<f64, GridError> {
        self.world.grid.read(Time::ZERO, point.id)
    }

    /// Like [`Context::watch`](crate::Context::watch), but for the whole run, even while the agent
    /// is stopped. It is for keeping accounts, which no crash interrupts.
    pub fn watch(&mut self, point: Point, threshold: f64, token: u64) -> Result<(), GridError> {
        let watcher = Watcher::Agent(point.owner, token);
        self.world.grid.watch(Time::ZERO, point.id, threshold, watcher).map(drop)
    }

    /// Like [`watch`](Self::watch), but whenever an event or another agent sets or releases the point.
    pub fn watch_sets(&mut self, point: Point, token: u64) {
        self.world.grid.subscribe(point.owner, point.id, token);
    }
}
