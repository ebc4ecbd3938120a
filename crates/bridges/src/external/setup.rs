//! The frame that starts a run, and the parts of a network that it cannot carry.

use gridloom_core::input::{Diagnostics, Key};
use gridloom_network::description::Link;
use gridloom_network::spec::{NodeKind, Preset};
use gridloom_network::{Description, NetworkSpec};

use super::session::Session;
use super::wire::{Nodes, Text, record};
use super::{Adapter, Setting, Tables};

pub fn start_frame(
    adapter: &Adapter,
    session: &Session,
    network: &Description,
    setting: &Setting<'_>,
) -> String {
    let mut frame = String::new();
    let body = &mut frame;
    record!(body, "start {} {}", setting.seed, setting.duration.nanos());
    for (key, value) in &adapter.options {
        record!(body, "option {} {}", Text(key), Text(value));
    }
    for node in &network.nodes {
        let kind = match node.kind {
            NodeKind::Router => "router",
            NodeKind::Switch => "switch",
            NodeKind::Host => "host",
        };
        let place: String =
            node.position.iter().flat_map(|at| at.0).map(|x| format!(" {x}")).collect();
        record!(body, "node {} {kind} {}{place}", Text(&node.name), node.processing.nanos());
    }
    if session.has("links") {
        record!(body, "convergence {}", network.convergence.nanos());
        for &Link { ends, rate_bps, delay, jitter, loss, queue, priorities } in &network.links {
            let ends = Nodes(&ends);
            let delay = delay.nanos();
            let jitter = jitter.nanos();
            let priorities = u8::from(priorities);
            record!(body, "link{ends} {rate_bps} {delay} {jitter} {loss} {queue} {priorities}");
        }
    }
    frame + &adapter.records
}

/// Refuses what the scenario states and the adapter would never hear of. This is the check for
/// OMNeT++ and for external adapters.
pub fn check_tables(
    adapter: &Adapter,
    session: &Session,
    network: &Description,
) -> Result<(), Diagnostics> {
    let key = Key::new("network");
    let name = &adapter.name;
    let mut diagnostics = Diagnostics::default();
    if !session.has("wipe")
        && let Some(index) = network.nodes.iter().position(|node| node.powered_by.is_some())
    {
        let why = format!("node `{}` can lose power, but", network.nodes[index].name);
        let key = key.field("node").index(index).field("powered_by");
        diagnostics.push(key.error(format!("{why} {}", session.lacks("wipe"))));
    }
    if !network.added.is_empty() {
        let why = format!("`network.added` does not reach {name}; use a link's `loss` and `delay`");
        diagnostics.push(key.field("added").error(why));
    }
    if adapter.tables == Tables::Handled {
        return diagnostics.or(());
    }
    // There is no `..`, so that a new table does not compile until it is carried or refused.
    let Description {
        engine: _,
        convergence,
        ideal: _,
        tcp,
        added: _,
        sites: _,
        warnings: _,
        nodes: _,
        links,
        wifi,
        cells,
        wisun,
        lorawan,
        plc,
        noise,
    } = network;
    let converges = *convergence != NetworkSpec::default().convergence;
    for (field, stated) in [("link", !links.is_empty()), ("convergence", converges)] {
        if stated && !session.has("links") {
            let why = format!("{}: it has a network of its own", session.lacks("links"));
            diagnostics.push(key.field(field).error(why));
        }
    }
    let uncarried = [
        ("wifi", !wifi.is_empty()),
        ("cell", !cells.is_empty()),
        ("wisun", !wisun.is_empty()),
        ("lorawan", !lorawan.is_empty()),
        ("plc", !plc.is_empty()),
        ("noise", !noise.is_empty()),
        ("tcp", ![Preset::Deployed.tcp(), Preset::Ns3.tcp()].contains(tcp)),
    ];
    for (field, _) in uncarried.into_iter().filter(|(_, stated)| *stated) {
        let why = format!("`network.{field}` does not reach {name}; set that up in its own model");
        diagnostics.push(key.field(field).error(why));
    }
    diagnostics.or(())
}
