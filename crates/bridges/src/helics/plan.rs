//! Checking a `[helics]` table against the run, and placing its agents. Nothing is joined here.

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use gridloom_core::input::{Diagnostic, Diagnostics, Key};
use gridloom_core::{AgentId, Assembly, Placement, PointId, Quantity, QuantityUnit, Time};
use rustc_hash::FxHashSet;

use super::agents::{Receiver, RemoteEndpoint, SendQueue};
use super::session::{Interface, Setup};
use super::spec::{HelicsSpec, PublicationSpec, ReceiverSpec, RemoteSpec, SubscriptionSpec};
use super::time_base::TimeBase;
use crate::coupling::DRIFTING;
use crate::peer::wheel_library;
use crate::proxy::{Arrival, ProxyAgent};

/// The places of a table's agents, which are made first so that other tables can name them.
pub struct Endpoints {
    remotes: Vec<Remote>,
    arrivals: mpsc::Receiver<Arrival>,
}

/// A checked `[helics]` table.
pub struct Plan {
    pub(super) setup: Setup,
    pub(super) wiring: Wiring,
}

/// What the interfaces of a [`Setup`] are in the run, in the same order.
pub(super) struct Wiring {
    pub base: TimeBase,
    pub delay: Time,
    pub publications: Vec<Publication>,
    pub subscriptions: Vec<Subscription>,
    /// The agents that have endpoints, by rising id.
    pub agents: Vec<AgentId>,
    pub remotes: Vec<Remote>,
    pub arrivals: mpsc::Receiver<Arrival>,
}

impl Wiring {
    /// The remote that an agent stands for. They are placed in order.
    pub fn remote_of(&self, agent: AgentId) -> Option<&Remote> {
        self.remotes.binary_search_by_key(&agent, |it| it.agent).ok().map(|at| &self.remotes[at])
    }
}

pub(super) struct Publication {
    pub point: PointId,
    pub every: Option<Time>,
    pub tolerance: f64,
    /// What other federates have, or soon will.
    pub last: f64,
}

pub(super) struct Subscription {
    pub name: String,
    pub point: PointId,
    pub scale: f64,
}

pub(super) struct Remote {
    pub agent: AgentId,
    pub endpoint: String,
    pub send_queue: SendQueue,
}

impl HelicsSpec {
    /// Places the agents of the table at `key`.
    pub fn place(&self, key: &Key, assembly: &mut Assembly) -> Result<Endpoints, Diagnostics> {
        let (mut diagnostics, (sender, arrivals)) = (Diagnostics::default(), mpsc::channel());
        let remotes = each(&self.remote, key, "remote", &mut diagnostics, |remote, key| {
            remote.place(key, ProxyAgent(sender.clone()), assembly)
        });
        each(&self.receiver, key, "receiver", &mut diagnostics, |receiver, key| {
            receiver.place(key, assembly)
        });
        diagnostics.or(Endpoints { remotes, arrivals })
    }

    /// Checks the rest, once every agent has its place. `find` finds a file that a key names.
    pub fn plan(
        &self,
        key: &Key,
        placed: Endpoints,
        find: impl FnOnce(&Path, &Key) -> Result<PathBuf, Diagnostic>,
        assembly: &mut Assembly,
    ) -> Result<Plan, Diagnostics> {
        let mut diagnostics = Diagnostics::default();
        self.check_keys(key, &mut diagnostics);
        let broker = diagnostics.keep(key.at("broker", host_and_port(&self.broker)));
        let library = diagnostics.keep(match &self.library {
            Some(path) => find(path, &key.field("library")),
            None => wheel_library("helics", "helics").map_err(|why| key.error(why)),
        });
        let published = each(&self.publication, key, "publication", &mut diagnostics, |it, key| {
            it.wire(key, assembly)
        });
        let subscribed =
            each(&self.subscription, key, "subscription", &mut diagnostics, |it, key| {
                it.wire(key, assembly)
            });
        let agents = diagnostics.keep(key.at("agents", self.with_endpoints(&placed, assembly)));
        let (Some((host, port)), Some(library), Some(agents)) = (broker, library, agents) else {
            return Err(diagnostics);
        };

        let (published, publications): (Vec<_>, Vec<_>) = published.into_iter().unzip();
        let (subscribed, subscriptions): (Vec<_>, _) = subscribed.into_iter().unzip();
        let base = TimeBase::reaching(assembly.duration() + self.delay);
        if let (false, Ok(grid)) = (published.is_empty() || subscribed.is_empty(), assembly.grid())
        {
            grid.count_as_one_iteration(base.echo());
        }
        let endpoint =
            |id: &AgentId| format!("{}/{}", self.name, assembly.names().agents.name(id.index()));
        let setup = Setup {
            library: std::path::absolute(&library).unwrap_or(library),
            name: self.name.clone(),
            core: self.core,
            host,
            port,
            federates: self.federates,
            global_time: self.global_time,
            may_leave: self.may_leave.clone(),
            listen: self.listen.clone(),
            timeout: Duration::from_nanos(self.timeout.nanos()),
            publications: published,
            first_values: publications.iter().map(|it| it.last).collect(),
            subscriptions: subscribed,
            endpoints: agents.iter().map(endpoint).collect(),
            remotes: self.remote.iter().map(|remote| remote.endpoint.clone()).collect(),
        };
        let Endpoints { remotes, arrivals } = placed;
        let delay = self.delay;
        let wiring = Wiring { base, delay, publications, subscriptions, agents, remotes, arrivals };
        diagnostics.or(Plan { setup, wiring })
    }

    fn check_keys(&self, key: &Key, diagnostics: &mut Diagnostics) {
        let is_word = |c: char| c.is_alphanumeric() || "_-.".contains(c);
        let plain = self.name.starts_with(char::is_alphanumeric) && self.name.chars().all(is_word);
        diagnostics.keep(key.require(
            "name",
            plain,
            "be made of letters, digits, `_`, `-` and `.`",
        ));
        diagnostics.keep(key.require(
            "listen",
            is_host(&self.listen),
            "be an address such as 127.0.0.1",
        ));
        let countable = self.federates.is_none_or(|count| (1..=1_000_000).contains(&count));
        diagnostics.keep(key.require("federates", countable, "be from 1 to 1000000"));
        diagnostics.keep(key.require("delay", self.delay > Time::TICK, "be at least 2ns"));
        let timeouts = Time::from_secs(1)..=Time::from_secs(7 * 86_400);
        diagnostics.keep(key.require(
            "timeout",
            timeouts.contains(&self.timeout),
            "be from 1s to 7d",
        ));

        let mut names = FxHashSet::default();
        each(&self.publication, key, "publication", diagnostics, |it, key| {
            key.require("name", names.insert(it.name.clone()), "differ from the others")
        });
        let (mut endpoints, own) = (FxHashSet::default(), format!("{}/", self.name));
        each(&self.remote, key, "remote", diagnostics, |it, key| {
            key.require(
                "endpoint",
                endpoints.insert(it.endpoint.clone()),
                "differ from the others",
            )?;
            key.require("endpoint", !it.endpoint.starts_with(&own), "belong to another federate")
        });
    }

    /// Without a remote nobody could write to an endpoint.
    fn with_endpoints(
        &self,
        placed: &Endpoints,
        assembly: &Assembly,
    ) -> Result<Vec<AgentId>, String> {
        let all = &assembly.names().agents;
        let mut agents = match &self.agents {
            Some(selection) => selection.expand(|selector| all.select(selector))?,
            None if placed.remotes.is_empty() => Vec::new(),
            None => (0..all.iter().len()).map(AgentId::from).collect(),
        };
        agents.extend(placed.remotes.iter().map(|remote| remote.agent));
        agents.sort();
        agents.dedup();
        if agents.len() > MOST_ENDPOINTS {
            return Err(format!(
                "{} agents would get an endpoint, and the limit is {MOST_ENDPOINTS}; list in \
                 `agents` those that talk with other federates",
                agents.len()
            ));
        }
        Ok(agents)
    }
}

/// HELICS looks at every endpoint for each grant and each message.
const MOST_ENDPOINTS: usize = 20_000;

/// Builds each table of the array `field`.
fn each<Spec, Built>(
    tables: &[Spec],
    key: &Key,
    field: &str,
    diagnostics: &mut Diagnostics,
    mut build: impl FnMut(&Spec, &Key) -> Result<Built, Diagnostic>,
) -> Vec<Built> {
    let built = |(index, table)| diagnostics.keep(build(table, &key.field(field).index(index)));
    tables.iter().enumerate().filter_map(built).collect()
}

impl RemoteSpec {
    fn place(
        &self,
        key: &Key,
        proxy: ProxyAgent,
        assembly: &mut Assembly,
    ) -> Result<Remote, Diagnostic> {
        require_name(key, "endpoint", &self.endpoint)?;
        let (node, send_queue) = (key.at("node", assembly.node(&self.node))?, SendQueue::default());
        let at = Placement { transport: self.transport, ..Placement::new(&self.name, node) };
        let agent = assembly
            .add_agent(at, Box::new(RemoteEndpoint { proxy, send_queue: send_queue.clone() }));
        Ok(Remote { agent: key.at("name", agent)?, endpoint: self.endpoint.clone(), send_queue })
    }
}

impl ReceiverSpec {
    fn place(&self, key: &Key, assembly: &mut Assembly) -> Result<(), Diagnostic> {
        key.at("name", assembly.inventory())?;
        let at = Placement::new(&self.name, key.at("node", assembly.node(&self.node))?);
        let agent = key.at("name", assembly.add_agent(at, Box::new(Receiver)))?;
        // Every device has this quantity, and wiring one wires all.
        let wire = |device: &String| assembly.wire(agent, device, "enabled").map(drop);
        key.at("devices", self.devices.iter().try_for_each(wire))
    }
}

impl PublicationSpec {
    fn wire(
        &self,
        key: &Key,
        assembly: &mut Assembly,
    ) -> Result<(Interface, Publication), Diagnostic> {
        require_name(key, "name", &self.name)?;
        key.require("tolerance", self.tolerance >= 0.0, "be zero or more")?;
        self.every
            .map(|every| key.require_period("every", every, assembly.duration()))
            .transpose()?;
        let grid = key.at("target", assembly.grid())?;
        let point = key.at("target", grid.point(&self.target, &self.quantity))?;
        let last = key.at("quantity", grid.read(Time::ZERO, point))?;
        let quantity = grid.describe(point).quantity;
        let unit = unit_of(quantity);
        if DRIFTING.contains(&quantity) && self.every.is_none() {
            return Err(key.field("quantity").error(format!(
                "`{quantity}` moves between solves, so other federates would hold a stale value; \
                 give `every`, the period with which to publish it"
            )));
        }
        let publication = Publication { point, every: self.every, tolerance: self.tolerance, last };
        Ok((Interface { name: self.name.clone(), unit }, publication))
    }
}

impl SubscriptionSpec {
    fn wire(
        &self,
        key: &Key,
        assembly: &mut Assembly,
    ) -> Result<(Interface, Subscription), Diagnostic> {
        require_name(key, "publication", &self.publication)?;
        key.require("scale", self.scale.is_none_or(f64::is_finite), "be a finite number")?;
        let grid = key.at("target", assembly.grid())?;
        let point = key.at("target", grid.point(&self.target, &self.quantity))?;
        let (info, name) = (grid.describe(point), self.publication.clone());
        key.require("quantity", info.settable, "be one that can be set")?;
        let unit = if self.scale.is_some() { "" } else { unit_of(info.quantity) };
        let scale = self.scale.unwrap_or(1.0);
        Ok((Interface { name: name.clone(), unit }, Subscription { name, point, scale }))
    }
}

fn require_name(key: &Key, field: &str, name: &str) -> Result<(), Diagnostic> {
    key.require(field, !name.is_empty() && !name.contains(char::is_control), "be a name")
}

/// The unit that ends a quantity's name, as HELICS spells it.
fn unit_of(quantity: Quantity) -> &'static str {
    match quantity.unit() {
        QuantityUnit::Kilovar => "kVAR",
        QuantityUnit::Degree => "deg",
        QuantityUnit::Second
        | QuantityUnit::KilowattPerSquareMetre
        | QuantityUnit::Share
        | QuantityUnit::Count
        | QuantityUnit::YesNo => "",
        unit => unit.symbol(),
    }
}

fn is_host(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-.".contains(c);
    text.starts_with(|c: char| c.is_ascii_alphanumeric()) && text.chars().all(is_allowed)
}

fn host_and_port(address: &str) -> Result<(String, u16), &'static str> {
    let parts = address.trim_start_matches("tcp://").split_once(':');
    let (host, port) = parts.filter(|(host, _)| is_host(host)).unwrap_or_default();
    let port = port.parse().ok().filter(|port| (1..u16::MAX).contains(port));
    Ok((host.into(), port.ok_or("write a host and a port, such as \"127.0.0.1:23404\"")?))
}
