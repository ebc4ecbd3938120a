//! Putting a run together.

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::context::Point;
use super::error::limits;
use super::figures::Summarise;
use super::simulation::Simulation;
use super::world::{Belongings, Due, Seat, Watcher, World, no_grid};
use crate::event::EventSpec;
use crate::grid::{GridError, Inventory, PointInfo};
use crate::input::{Fault, Key, Selection, unknown};
use crate::names::{Registry, is_pattern};
use crate::record::Recorder;
use crate::{
    Agent, AgentId, FlowId, Grid, Monitor, Names, Network, NodeId, Random, Time, Transport,
};

/// Gathers a run's engines, nodes, agents and events, and checks every name on the way.
pub struct Assembly {
    world: World,
    agents: Vec<Option<Box<dyn Agent>>>,
    groups: IndexMap<String, Option<Summarise>, FxBuildHasher>,
    buses: Registry<usize>,
    /// For each bus, the first node that is at it.
    first_nodes: Vec<Option<NodeId>>,
    nodes_by_naming: bool,
    warnings: Vec<String>,
}

/// Where an agent lives and how it talks.
#[derive(Debug, Clone, Copy)]
pub struct Placement<'a> {
    /// The name that other agents use.
    pub name: &'a str,
    /// Its node.
    pub node: NodeId,
    /// The name of its figures in the summary and of its messages' flow; by default its own.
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

struct NoRecorder;

impl Recorder for NoRecorder {}

impl Assembly {
    /// A run of the given engines, with no nodes or agents yet.
    pub fn new(
        duration: Time,
        seed: u64,
        grid: Option<Box<dyn Grid>>,
        network: Box<dyn Network>,
        monitor: Arc<Monitor>,
    ) -> Assembly {
        let buses = grid.as_ref().map_or(Registry::new("bus"), |grid| grid.inventory().bus_names());
        let first_nodes = vec![None; buses.iter().len()];
        Assembly {
            first_nodes,
            buses,
            world: World {
                now: Time::ZERO,
                duration,
                seed,
                names: Names::default(),
                grid,
                network,
                recorder: Box::new(NoRecorder),
                monitor,
                seats: Vec::new(),
                flows: Vec::new(),
                traces_every_flow: false,
                node_buses: FxHashMap::default(),
                ledger: Default::default(),
                outcomes: Default::default(),
                kept_losses: None,
                timers: Default::default(),
                waiting_calls: 0,
                scripted: Default::default(),
                effects: Default::default(),
                supplies: Default::default(),
                watchers: FxHashMap::default(),
                series: Default::default(),
                grid_touched: true,
                grid_failed: false,
                stop_asked: false,
                over: false,
            },
            agents: Vec::new(),
            groups: IndexMap::default(),
            nodes_by_naming: false,
            warnings: Vec::new(),
        }
    }

    /// The scenario's duration.
    pub fn duration(&self) -> Time {
        self.world.duration
    }

    /// The random stream of `owner`, for what is drawn before the run.
    pub fn random(&self, owner: &str) -> Random {
        Random::new(self.world.seed, owner)
    }

    /// Tells the user of something that is allowed but perhaps not meant.
    pub fn warn(&mut self, warning: String) {
        self.warnings.push(warning);
    }

    /// The warnings so far.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The names so far.
    pub fn names(&self) -> &Names {
        &self.world.names
    }

    /// The grid, at time 0.
    pub fn grid(&mut self) -> Result<&mut (dyn Grid + 'static), GridError> {
        self.world.grid()
    }

    /// Puts in the grid's place one that is made round it, and has the same points and watches.
    pub fn wrap_grid(&mut self, wrap: impl FnOnce(Box<dyn Grid>) -> Box<dyn Grid>) {
        self.world.grid = self.world.grid.take().map(wrap);
    }

    /// The grid's buses and devices.
    pub fn inventory(&self) -> Result<&Inventory, GridError> {
        self.world.grid.as_ref().map(|grid| grid.inventory()).ok_or_else(no_grid)
    }

    /// The network, before its first event.
    pub fn network(&mut self) -> &mut dyn Network {
        &mut *self.world.network
    }

    /// The index of a bus in the inventory.
    pub fn bus(&self, name: &str) -> Result<usize, String> {
        self.inventory().map_err(|error| error.0)?;
        self.buses.get(&name.to_lowercase()).ok_or_else(|| unknown("bus", name, self.buses.iter()))
    }

    /// The buses that names and patterns stand for, as indices into the inventory.
    pub fn buses(&self, selection: &Selection) -> Result<Vec<usize>, String> {
        selection.expand(|selector| match is_pattern(selector) {
            false => self.bus(selector).map(|bus| vec![bus]),
            true => {
                self.inventory().map_err(|error| error.0)?;
                self.buses.select(&selector.to_lowercase())
            }
        })
    }
}

/// Nodes.
impl Assembly {
    /// Adds the network's next node. It is at `buses` or, without them, the bus of its own name.
    pub fn add_node(&mut self, name: &str, buses: Option<Vec<usize>>) -> Result<NodeId, String> {
        let node = self.world.names.nodes.add(name)?;
        if node.index() >= limits::NODES {
            return Err(format!("there are more than {} nodes, which is the limit", limits::NODES));
        }
        if self.nodes_by_naming {
            self.world.network.add_named_node(name);
        }
        let buses = buses.or_else(|| self.buses.get(&name.to_lowercase()).map(|bus| vec![bus]));
        for &bus in buses.iter().flatten() {
            self.first_nodes[bus].get_or_insert(node);
        }
        self.world.node_buses.extend(buses.map(|buses| (node, buses)));
        Ok(node)
    }

    /// Lets a name stand for several nodes.
    pub fn add_node_group(&mut self, name: &str, members: impl IntoIterator<Item = NodeId>) {
        self.world.names.nodes.extend_group(name, members);
    }

    /// From now on a node exists by being named, as on an ideal network.
    pub fn make_nodes_by_naming(&mut self) {
        self.nodes_by_naming = true;
    }

    /// Undoes [`make_nodes_by_naming`](Self::make_nodes_by_naming).
    pub fn stop_making_nodes(&mut self) {
        self.nodes_by_naming = false;
    }

    /// Feeds a node from a bus. When the bus is dark for longer than `battery`, the node and its
    /// agents stop until it is energised again.
    pub fn power_node(&mut self, node: NodeId, bus: &str, battery: Time) -> Result<(), String> {
        self.bus(bus)?;
        self.world.add_supply(node, bus, battery)
    }

    /// The node of this name.
    pub fn node(&mut self, name: &str) -> Result<NodeId, String> {
        match self.world.names.nodes.get(name) {
            None if self.nodes_by_naming && !name.trim().is_empty() => self.add_node(name, None),
            _ => self.world.names.nodes.find(name),
        }
    }

    /// The nodes that names, groups and patterns stand for.
    pub fn nodes(&mut self, selection: &Selection) -> Result<Vec<NodeId>, String> {
        selection.expand(|selector| match self.world.names.nodes.knows(selector) {
            false if !is_pattern(selector) => self.node(selector).map(|node| vec![node]),
            _ => self.world.names.nodes.select(selector),
        })
    }

    /// A node's buses, as indices into the inventory.
    pub fn buses_of(&self, node: NodeId) -> &[usize] {
        self.world.node_buses.get(&node).map_or(&[], Vec::as_slice)
    }

    /// For each of `buses`, the first node that is at it.
    pub fn nodes_at(&mut self, buses: &[usize]) -> Result<Vec<NodeId>, String> {
        let mut node_at = |bus: usize| {
            if let Some(node) = self.first_nodes[bus] {
                return Ok(node);
            }
            let name = self.buses.name(bus).to_owned();
            match self.nodes_by_naming {
                true => self.add_node(&name, None),
                false => Err(format!(
                    "no network node is at bus `{name}`; name one after it, or list it in a node's \
                     `buses`"
                )),
            }
        };
        buses.iter().map(|&bus| node_at(bus)).collect()
    }

    /// Tells why messages can never get from one node to another.
    pub fn check_route(&mut self, from: NodeId, to: NodeId) -> Result<(), String> {
        if from == to { Ok(()) } else { self.world.network.check_route(from, to) }
    }
}

/// Agents, flows and events.
impl Assembly {
    /// Starts a group, whose name must be new. `summarise` makes its figures; by default they
    /// are [summed](super::sum_figures).
    pub fn add_group(&mut self, name: &str, summarise: Option<Summarise>) -> Result<(), String> {
        if name.trim().is_empty() {
            return Err("a name must not be empty".into());
        }
        match self.groups.insert(name.to_owned(), summarise) {
            None => Ok(()),
            Some(_) => Err(format!("the name `{name}` is used twice")),
        }
    }

    /// Makes a place for an agent, so that others can be given its id before it is built.
    pub fn place(&mut self, placement: Placement<'_>) -> Result<AgentId, String> {
        let Placement { name, node, group, transport, omniscient } = placement;
        self.world.network.check_service(crate::network::Service::Transport(transport))?;
        if self.agents.len() >= limits::AGENTS {
            return Err(format!(
                "there are more than {} agents, which is the limit",
                limits::AGENTS
            ));
        }
        if group.is_none_or(|group| !self.groups.contains_key(group)) {
            self.add_group(group.unwrap_or(name), None)?;
        }
        let agent = self.world.names.agents.add(name)?;
        group.inspect(|group| self.world.names.agents.extend_group(group, [agent]));
        let group = group.unwrap_or(name);
        let seat = Seat {
            busy_until: Time::ZERO,
            node,
            flow: self.world.flow(group),
            life: 0,
            stops: 0,
            held: 0,
            transport,
            omniscient,
            started: false,
            neighbours: Vec::new(),
            random: self.random(&format!("agent/{name}")),
            own: Box::new(Belongings { group: group.to_owned(), ..Belongings::default() }),
        };
        self.world.seats.push(seat);
        self.agents.push(None);
        self.world.schedule(agent, Time::ZERO, Due::Start);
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
    pub fn seat(&mut self, place: AgentId, agent: Box<dyn Agent>) {
        self.agents[place.index()] = Some(agent);
    }

    /// Places and seats an agent.
    pub fn add_agent(
        &mut self,
        at: Placement<'_>,
        agent: Box<dyn Agent>,
    ) -> Result<AgentId, String> {
        self.place(at).inspect(|&place| self.seat(place, agent))
    }

    /// Makes a place for an agent that stands for another simulator. No crash or loss of power
    /// stops it, and it works through others with [`Context::act_as`](super::Context::act_as).
    pub fn place_director(&mut self, name: &str) -> Result<AgentId, String> {
        // It sends nothing itself, so any node will do.
        let any = (self.world.names.nodes.iter().len() > 0).then_some(NodeId(0));
        let node = any.map_or_else(|| self.node(name), Ok)?;
        let director = self.place(Placement::new(name, node))?;
        self.world.seats[director.index()].own.directs = true;
        Ok(director)
    }

    /// Gives an agent its first neighbours.
    pub fn set_neighbours(&mut self, agent: AgentId, neighbours: Vec<AgentId>) {
        self.world.seats[agent.index()].neighbours = neighbours;
    }

    /// Wires a target to an agent, wherever it is, and gives the point of one of its quantities.
    pub fn wire(
        &mut self,
        agent: AgentId,
        target: &str,
        quantity: &str,
    ) -> Result<Point, GridError> {
        let grid = self.world.grid()?;
        let id = grid.point(target, quantity)?;
        let target = grid.describe(id).target.clone();
        self.world.seats[agent.index()].own.wired.insert(target);
        Ok(Point { id, owner: agent })
    }

    /// What [`Context::point`](super::Context::point) will give the agent.
    pub fn point(
        &mut self,
        agent: AgentId,
        target: &str,
        quantity: &str,
    ) -> Result<Point, GridError> {
        self.world.reach(agent, target, quantity)
    }

    /// What a point is.
    pub fn describe(&mut self, point: Point) -> Result<&PointInfo, GridError> {
        Ok(self.world.grid()?.describe(point.id))
    }

    /// A point's value before the run.
    pub fn read(&mut self, point: Point) -> Result<f64, GridError> {
        self.world.read(point.id)
    }

    /// Like [`Context::watch`](super::Context::watch), but for the whole run, even while the agent
    /// is stopped. It is for keeping accounts, which no crash interrupts.
    pub fn watch(&mut self, point: Point, threshold: f64, token: u64) -> Result<(), GridError> {
        let watch = self.world.grid()?.watch(Time::ZERO, point.id, threshold)?;
        self.world.watchers.insert(watch, Watcher::Agent(point.owner, token));
        Ok(())
    }

    /// The flow of this name.
    pub fn flow(&mut self, name: &str) -> FlowId {
        self.world.flow(name)
    }

    /// Gives a flow its traffic class, from 0 to 7.
    pub fn set_priority(&mut self, flow: FlowId, priority: u8) -> Result<(), String> {
        self.world.network.check_service(crate::network::Service::Class(priority))?;
        self.world.flows[flow.index()].priority = crate::event::check_priority(priority)?;
        Ok(())
    }

    /// Records the way of a flow's messages hop by hop.
    pub fn trace(&mut self, flow: FlowId) {
        self.world.flows[flow.index()].traced = true;
    }

    /// Records the way of every message, also in flows that begin during the run.
    pub fn trace_every_flow(&mut self) {
        self.world.traces_every_flow = true;
        self.world.flows.iter_mut().for_each(|flow| flow.traced = true);
    }

    /// Schedules the event written at `key`. Add the nodes and agents that it names first.
    pub fn add_event(&mut self, event: &EventSpec, key: &Key) -> Result<(), Fault> {
        self.world.add_event(event, key).map(drop)
    }

    /// The run, at time 0.
    pub fn start(mut self, recorder: Box<dyn Recorder>) -> Simulation {
        self.world.recorder = recorder;
        Simulation::new(self.world, self.agents, self.groups)
    }
}

impl World {
    /// A point, if the agent may reach it.
    pub fn reach(
        &mut self,
        agent: AgentId,
        target: &str,
        quantity: &str,
    ) -> Result<Point, GridError> {
        let grid = self.grid.as_deref_mut().ok_or_else(no_grid)?;
        let id = grid.point(target, quantity)?;
        let (info, seat) = (grid.describe(id), &self.seats[agent.index()]);
        let own_buses = self.node_buses.get(&seat.node).map_or(&[][..], Vec::as_slice);
        let local = info.buses.iter().any(|bus| own_buses.contains(bus));
        // Wiring `bus.671` covers `bus.671.1`.
        let whole = info.target.rsplit_once('.').map_or("", |(whole, _)| whole);
        let wired = [info.target.as_str(), whole].iter().any(|t| seat.own.wired.contains(*t));
        if seat.omniscient || local || wired {
            return Ok(Point { id, owner: agent });
        }
        let node = self.names.nodes.name(seat.node.index());
        Err(GridError(format!(
            "`{}` is not at a bus of node `{node}`; learn of it by message, wire it to the agent, \
             or declare the agent omniscient",
            info.target
        )))
    }
}
