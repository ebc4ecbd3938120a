//! Checks a `[network]` table and resolves its names.

use gridloom_core::grid::Inventory;
use gridloom_core::input::{Diagnostic, Diagnostics, Key, Tables};
use gridloom_core::names::{Registry, is_pattern};
use gridloom_core::network::{MediumKind, SiteRole};
use gridloom_core::units::BitRate;
use gridloom_core::{NodeId, Time};
use rustc_hash::FxHashSet;

use super::{Description, FieldNetworks, Link, Node, Site, TcpSettings, cell, noise, wifi};
use crate::ideal::IdealPaths;
use crate::layout::NetworkBuilder;
use crate::radio::Position;
use crate::spec::{EngineKind, LinkSpec, NetworkSpec, NodeKind, NodeSpec, WifiSpec};

/// What a `[network]` table can draw on.
#[derive(Clone, Copy, Default)]
pub struct Sources<'a> {
    /// The grid, for layouts.
    pub inventory: Option<&'a Inventory>,
    /// The files that it names.
    pub tables: Option<&'a dyn Tables>,
}

impl NetworkSpec {
    /// Checks the table and declares its nodes and groups in `names`, which must be empty.
    pub fn describe(
        &self,
        names: &mut Registry<NodeId>,
        sources: Sources,
    ) -> Result<Description, Diagnostics> {
        let key = Key::new("network");
        let mut diagnostics = Diagnostics::default();
        let (preset, added, tcp) = (self.preset(), self.added, self.tcp.or(self.preset()));
        diagnostics.keep(check_tcp(&tcp, &key.field("tcp")));
        let brief = added.delay <= Time::from_secs(86_400);
        diagnostics.keep(key.field("added").require("delay", brief, "be at most 24h"));
        let is_chance = (0.0..=1.0).contains(&added.loss);
        diagnostics.keep(key.field("added").require("loss", is_chance, "be from 0 to 1"));
        let nodes = each(&self.node, key.field("node"), &mut diagnostics, |spec, key| {
            resolve_node(spec, key, names)
        });
        let bare = self.node.is_empty() && self.layout.is_empty();
        let own_model = self.engine.has_own_model();
        let engine = if bare && !own_model { EngineKind::Ideal } else { self.engine };
        let named = !(own_model && bare && self.groups.is_empty());
        diagnostics.keep(key.require(
            "engine",
            named,
            "come with the nodes, in `node` or `groups`",
        ));
        let sound = nodes.len() == self.node.len();
        let mut builder = NetworkBuilder::new(names, nodes, self);
        // Without the nodes of layouts and groups, all that names them would be in error too.
        let adding = !self.layout.is_empty() || !self.groups.is_empty();
        if adding
            && !(sound && diagnostics.keep(self.add_nodes(&mut builder, engine, sources)).is_some())
        {
            return Err(diagnostics);
        }
        let NetworkBuilder {
            names,
            nodes,
            links: laid_links,
            wifi: laid_wifi,
            cells: laid_cells,
            sites: laid_sites,
            warnings,
            mut field,
            ..
        } = builder;
        // A layout may have given a node its supply.
        for (index, spec) in
            self.node.iter().enumerate().filter(|(_, it)| it.battery > Some(Time::ZERO))
        {
            let is_fed = if sound { &nodes[index].powered_by } else { &spec.powered_by }.is_some();
            let rule = "come with `powered_by`, the bus that charges it, unless a `powered` layout \
                        has a node or site of this name away from its hub";
            diagnostics.keep(key.field("node").index(index).require("battery", is_fed, rule));
        }
        let mut joined = FxHashSet::default();
        let mut links = each(&self.link, key.field("link"), &mut diagnostics, |spec, key| {
            let link @ Link { ends: [a, b], .. } = resolve_link(spec, key, names)?;
            // Routes know one hop between two nodes, where another program's model may know more.
            if !joined.insert([a.min(b), a.max(b)])
                && matches!(engine, EngineKind::Packet | EngineKind::Ns3)
            {
                return Err(key.field("between").error(
                    "an earlier link joins these nodes, so this one would carry nothing; add its \
                     rate to that link or, for a spare path, lead it through a switch",
                ));
            }
            Ok(link)
        });
        links.extend(laid_links);
        let mut channels = wifi::Channels::default();
        let mut resolve_wifi =
            |spec: &WifiSpec, key: &Key| wifi::resolve(spec, preset, key, names, &mut channels);
        let mut wifi = each(&self.wifi, key.field("wifi"), &mut diagnostics, &mut resolve_wifi);
        wifi.extend(
            laid_wifi.iter().filter_map(|(spec, key)| diagnostics.keep(resolve_wifi(spec, key))),
        );
        let mut cells = each(&self.cell, key.field("cell"), &mut diagnostics, |spec, key| {
            cell::resolve(spec, preset, key, names, &nodes)
        });
        cells.extend(laid_cells);
        let mut sites: Vec<Site> = cells.iter().flat_map(super::CellNetwork::sites).collect();
        let access_points = wifi.iter().flat_map(|network| &network.access_points);
        let (role, kind) = (SiteRole::Gateway, MediumKind::Wifi);
        sites.extend(access_points.map(|&node| Site { node, role, kind }));
        field.add_tables(self, names, &nodes, sources.inventory, &mut diagnostics);
        sites.extend(field.sites());
        sites.extend(laid_sites);
        let FieldNetworks { wisun, lorawan, plc, .. } = field;
        let mut noise = Vec::new();
        each(&self.noise, key.field("noise"), &mut diagnostics, |spec, key| {
            noise::resolve(spec, key, names, &nodes, &mut noise)
        });
        let ideal = IdealPaths::new(&self.ideal, &key.field("ideal"), names, sources.tables);
        let Some(ideal) = diagnostics.keep(ideal) else { return Err(diagnostics) };
        let mut description = Description {
            engine,
            convergence: self.convergence,
            ideal,
            tcp,
            added,
            nodes,
            links,
            wifi,
            cells,
            wisun,
            lorawan,
            plc,
            noise,
            sites,
            warnings,
        };
        description.warnings.extend(super::positions::warning(&description));
        diagnostics.or(description)
    }

    /// Expands the layouts, and then the groups.
    fn add_nodes(
        &self,
        builder: &mut NetworkBuilder,
        engine: EngineKind,
        sources: Sources,
    ) -> Result<(), Diagnostic> {
        let key = Key::new("network");
        for (index, layout) in self.layout.iter().enumerate() {
            builder.lay_out(layout, &key.field("layout").index(index), sources.inventory)?;
        }
        let makes_nodes = engine == EngineKind::Ideal || engine.has_own_model();
        // A group may hold another, so those that name none yet to be made go first.
        let mut waiting: Vec<_> = self.groups.iter().collect();
        while let Some(&(first, _)) = waiting.first() {
            let unmade = |selector: &String| {
                self.groups.contains_key(selector)
                    && waiting.iter().any(|(name, _)| *name == selector)
            };
            let ready = waiting.iter().position(|(_, members)| !members.0.iter().any(unmade));
            let ready = ready.ok_or("groups cannot hold each other in a circle");
            let (name, members) = waiting.remove(key.field("groups").at(first, ready)?);
            let members = if makes_nodes {
                members.expand(|selector| builder.select_or_make(selector, NodeKind::default()))
            } else {
                builder.names.select_all(members)
            };
            key.field("groups")
                .at(name, members.and_then(|nodes| builder.add_group(name, &nodes)))?;
        }
        Ok(())
    }
}

pub(crate) fn check_node_name(name: &str) -> Result<(), String> {
    let plain = !name.is_empty() && !is_pattern(name);
    if plain { Ok(()) } else { Err("a name must not be empty, nor hold `*` or `?`".into()) }
}

/// Resolves each table of an array, keeping the errors.
pub(super) fn each<Spec, Resolved>(
    specs: &[Spec],
    key: Key,
    diagnostics: &mut Diagnostics,
    mut resolve: impl FnMut(&Spec, &Key) -> Result<Resolved, Diagnostic>,
) -> Vec<Resolved> {
    let mut resolved = Vec::with_capacity(specs.len());
    for (index, spec) in specs.iter().enumerate() {
        if diagnostics.is_full() {
            break;
        }
        if let Some(table) = diagnostics.keep(resolve(spec, &key.index(index))) {
            resolved.push(table);
        }
    }
    resolved
}

fn resolve_node(
    spec: &NodeSpec,
    key: &Key,
    names: &mut Registry<NodeId>,
) -> Result<Node, Diagnostic> {
    names.add(&spec.name).map_err(|why| key.field("name").error(why))?;
    key.at("name", check_node_name(&spec.name))?;
    let position = spec.position.as_deref().map(|coordinates| {
        Position::from_coordinates(coordinates).map_err(|why| key.field("position").error(why))
    });
    Ok(Node {
        name: spec.name.clone(),
        kind: spec.kind,
        position: position.transpose()?,
        processing: spec.processing,
        buses: spec.buses.clone(),
        powered_by: spec.powered_by.clone(),
        battery: spec.battery,
    })
}

fn resolve_link(spec: &LinkSpec, key: &Key, names: &Registry<NodeId>) -> Result<Link, Diagnostic> {
    let two = spec.between.len() == 2 && spec.between[0] != spec.between[1];
    key.require("between", two, "name two different nodes")?;
    let end = |index: usize| {
        names.find(&spec.between[index]).map_err(|why| key.field("between").index(index).error(why))
    };
    let ends = [end(0)?, end(1)?];
    Link::check(key, spec.rate, spec.loss, spec.queue)?;
    Ok(Link {
        ends,
        rate_bps: spec.rate.bps,
        delay: spec.delay,
        jitter: spec.jitter,
        loss: spec.loss,
        queue: spec.queue,
        priorities: spec.priorities,
    })
}

impl Link {
    /// The rates that a link can have.
    pub const RATES_BPS: std::ops::RangeInclusive<f64> = 1.0..=1e13;

    pub(crate) fn check(key: &Key, rate: BitRate, loss: f64, queue: u32) -> Result<(), Diagnostic> {
        key.require("rate", Link::RATES_BPS.contains(&rate.bps), "be from 1bps to 10000Gbps")?;
        key.require("loss", (0.0..=1.0).contains(&loss), "be from 0 to 1")?;
        key.require("queue", queue > 0, "be at least 1")
    }
}

fn check_tcp(tcp: &TcpSettings, key: &Key) -> Result<(), Diagnostic> {
    let timeouts = Time::from_millis(1)..=Time::from_secs(60);
    key.require("initial_window", (1..=1000).contains(&tcp.initial_window), "be from 1 to 1000")?;
    let prompt = tcp.delayed_ack <= Time::from_millis(500);
    key.require("delayed_ack", prompt, "be at most 500ms, as RFC 5681 demands")?;
    key.require("min_timeout", timeouts.contains(&tcp.min_timeout), "be from 1ms to 60s")?;
    key.require("syn_timeout", timeouts.contains(&tcp.syn_timeout), "be from 1ms to 60s")
}
