//! Placing an application's agents on nodes, and at the grid's devices.

use gridloom_core::grid::Device;
use gridloom_core::input::{Diagnostic, Key, Selection, Tables};
use gridloom_core::{AgentId, Assembly, NodeId, Placement, Point, Transport};

use crate::overlay::{Member, MemberIndex, Overlay, OverlaySpec};

/// The agents of the table at `key`, which are named `NAME/MEMBER`.
#[derive(Clone, Copy)]
pub(crate) struct Group<'a> {
    pub key: &'a Key,
    pub name: &'a str,
    pub transport: Transport,
}

impl Group<'_> {
    pub fn place(
        &self,
        assembly: &mut Assembly,
        member: &str,
        node: NodeId,
    ) -> Result<AgentId, Diagnostic> {
        let (name, transport) = (format!("{}/{member}", self.name), self.transport);
        let at = Placement { group: Some(self.name), transport, ..Placement::new(&name, node) };
        self.key.at("name", assembly.place(at))
    }

    /// Places the agent that all others talk to, on the table's `node`.
    pub fn place_centre(
        &self,
        assembly: &mut Assembly,
        name: &str,
        node: &str,
    ) -> Result<Member, Diagnostic> {
        let node = self.key.at("node", assembly.node(node))?;
        Ok(Member { name: name.to_owned(), agent: self.place(assembly, name, node)?, node })
    }

    /// Places an agent of each name, on the node at its bus. `field` is the key that chose them.
    pub fn place_at_buses(
        &self,
        assembly: &mut Assembly,
        field: &str,
        centre: &Member,
        sites: impl IntoIterator<Item = (String, usize)>,
    ) -> Result<Vec<AgentId>, Diagnostic> {
        let (names, buses): (Vec<_>, Vec<_>) = sites.into_iter().unzip();
        let nodes = self.key.at(field, assembly.nodes_at(&buses))?;
        let place = |(name, node): (&String, NodeId)| {
            self.key.at("node", assembly.check_route(node, centre.node))?;
            self.check_message(assembly, [node, centre.node], ("size", 1))?;
            self.place(assembly, name, node)
        };
        names.iter().zip(nodes).map(place).collect()
    }

    /// Refuses messages that a medium between two nodes cannot carry. `field` holds their size.
    pub fn check_message(
        &self,
        assembly: &mut Assembly,
        ends: [NodeId; 2],
        (field, bytes): (&str, u32),
    ) -> Result<(), Diagnostic> {
        let field = if self.transport == Transport::Udp { field } else { "transport" };
        self.key.at(field, assembly.check_message(ends, self.transport, bytes))
    }

    /// Places an agent at the first bus of each device, named after it.
    pub fn place_at_devices(
        &self,
        assembly: &mut Assembly,
        field: &str,
        centre: &Member,
        devices: &[Device],
    ) -> Result<Vec<AgentId>, Diagnostic> {
        let sites = devices.iter().map(|device| (device.name.clone(), device.buses[0]));
        self.place_at_buses(assembly, field, centre, sites)
    }

    /// Places an agent on each of the table's `nodes`, named after it.
    pub fn place_peers(
        &self,
        assembly: &mut Assembly,
        nodes: &Selection,
    ) -> Result<Vec<Member>, Diagnostic> {
        let nodes = self.key.at("nodes", assembly.nodes(nodes))?;
        self.key.require("nodes", !nodes.is_empty(), "name a node")?;
        let place = |node: NodeId| {
            let name = assembly.names().nodes.name(node.index()).to_owned();
            Ok(Member { agent: self.place(assembly, &name, node)?, name, node })
        };
        nodes.into_iter().map(place).collect()
    }

    /// Joins peers by the table's `overlay`, which must leave none of them out.
    pub fn connect(
        &self,
        assembly: &mut Assembly,
        tables: &dyn Tables,
        overlay: &OverlaySpec,
        members: &[Member],
    ) -> Result<Overlay, Diagnostic> {
        let key = self.key.field("overlay");
        let overlay = overlay.connect(&key, tables, assembly, self.name, members)?;
        match overlay.first_cut_off() {
            None => Ok(overlay),
            Some(other) => {
                let (first, other) = (&members[0].name, &members[other].name);
                Err(key.error(format!("no chain of edges leads from `{first}` to `{other}`")))
            }
        }
    }

    /// The index of the table's `initiator`; by default the first member.
    pub fn initiator(&self, name: Option<&str>, members: &[Member]) -> Result<usize, Diagnostic> {
        self.key.at("initiator", name.map_or(Ok(0), |name| MemberIndex::new(members).find(name)))
    }

    /// Points of a target that the table's `field` chose, which must be within the agent's reach.
    pub fn points<const N: usize>(
        &self,
        assembly: &mut Assembly,
        field: &str,
        agent: AgentId,
        target: &str,
        quantities: [&str; N],
    ) -> Result<[Point; N], Diagnostic> {
        let points = quantities.iter().map(|quantity| assembly.point(agent, target, quantity));
        let points = self.key.at(field, points.collect::<Result<Vec<_>, _>>())?;
        Ok(std::array::from_fn(|index| points[index]))
    }
}

/// The positions in a list of agents that were placed one after another.
pub(crate) struct Positions(std::ops::Range<usize>);

impl Positions {
    pub fn new(agents: &[AgentId]) -> Positions {
        let first = agents.first().map_or(0, |agent| agent.index());
        let ids = first..first + agents.len();
        assert!(agents.iter().map(|agent| agent.index()).eq(ids.clone()), "they are consecutive");
        Positions(ids)
    }

    #[inline]
    pub fn of(&self, agent: AgentId) -> Option<usize> {
        self.0.contains(&agent.index()).then(|| agent.index() - self.0.start)
    }
}
