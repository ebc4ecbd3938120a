//! The grid and the network, and the nodes that join them.

use std::sync::Arc;

use gridloom_bridges::external::{Setting, build_network, check_adapter};
use gridloom_core::input::{Diagnostics, Key, Selection, Warnings};
use gridloom_core::{Assembly, Monitor, Names, Part};
use gridloom_network::{Description, EngineKind, Sources};

use crate::scenario::{Files, ScenarioSpec};

/// Gives the run with no agents yet, its network's description, and the network's warnings.
pub(super) fn build_engines(
    spec: &ScenarioSpec,
    files: &Files<'_>,
    monitor: &Arc<Monitor>,
) -> Result<(Assembly, Description, Warnings), Diagnostics> {
    let mut diagnostics = Diagnostics::default();
    monitor.enter(Part::Grid);
    files.set_monitor(monitor);
    let grid = spec.grid.as_ref().and_then(|grid| {
        diagnostics.keep(gridloom_grid::build(grid, &Key::new("grid"), files, files, spec.seed))
    });
    monitor.enter(Part::Network);
    let mut names = Names::default();
    let sources =
        Sources { inventory: grid.as_ref().map(|grid| grid.inventory()), tables: Some(files) };
    // Layouts and PLC have nothing to go by if the grid is in error.
    let describable =
        diagnostics.is_empty() || (spec.network.layout.is_empty() && spec.network.plc.is_empty());
    let description = describable
        .then(|| diagnostics.keep(spec.network.describe(&mut names.nodes, sources)))
        .flatten();
    let (Some(description), true) = (description, diagnostics.is_empty()) else {
        return Err(diagnostics);
    };
    let find = &|path: &_, key: &_, beside: &_| files.find_folder(path, key, beside);
    let setting = Setting { seed: spec.seed, duration: spec.duration, monitor, find };
    let is_outside = matches!(description.engine, EngineKind::External | EngineKind::Omnetpp);
    let built = if is_outside && !files.runs_code() {
        check_adapter(&spec.network, &description, &setting)?;
        let placeholder = Description { engine: EngineKind::Ideal, ..description.clone() };
        gridloom_network::build(&placeholder, spec.seed)?
    } else {
        build_network(&spec.network, &description, &setting)?
    };
    let mut assembly =
        Assembly::new(spec.duration, spec.seed, grid, built.network, monitor.clone());
    add_nodes(&description, &names, &mut assembly)?;
    Ok((assembly, description, built.warnings))
}

fn add_nodes(
    network: &Description,
    names: &Names,
    assembly: &mut Assembly,
) -> Result<(), Diagnostics> {
    let mut diagnostics = Diagnostics::default();
    for (index, node) in network.nodes.iter().enumerate() {
        let key = || Key::new("network").field("node").index(index);
        let buses = node.buses.as_ref().map(|buses| assembly.buses(&Selection(buses.clone())));
        let buses = diagnostics
            .keep(buses.transpose().map_err(|why| key().field("buses").error(why)))
            .flatten();
        let id = assembly.add_node(&node.name, buses).map_err(|why| key().error(why))?;
        if let Some(bus) = &node.powered_by {
            diagnostics.keep(
                key().at(
                    "powered_by",
                    assembly.power_node(id, bus, node.battery.unwrap_or_default()),
                ),
            );
        }
    }
    if network.engine == EngineKind::Packet {
        for device in network.plc_branches() {
            Key::new("network").at("plc", assembly.follow_switch(device))?;
        }
    }
    for (group, members) in names.nodes.groups() {
        assembly.add_node_group(group, members.iter().copied());
    }
    if network.engine == EngineKind::Ideal {
        assembly.make_nodes_by_naming();
    }
    diagnostics.or(())
}
