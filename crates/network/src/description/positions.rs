//! Radios that have no position, and so stand at the origin.

use std::collections::BTreeSet;

use gridloom_core::input::{Diagnostic, Key, listed};

use super::Description;

pub(super) fn warning(network: &Description) -> Option<Diagnostic> {
    let wifi = network.wifi.iter().flat_map(|it| &it.members).copied();
    let cells = network.cells.iter().flat_map(|it| it.stations.iter().chain(&it.members)).copied();
    let wisun = network.wisun.iter().flat_map(|it| it.membership.nodes());
    let lorawan = network.lorawan.iter().flat_map(|it| it.membership.nodes());
    let radios = wifi.chain(cells).chain(wisun).chain(lorawan);
    let unplaced = radios
        .filter(|node| network.nodes.get(node.index()).is_some_and(|it| it.position.is_none()));
    let unplaced = BTreeSet::from_iter(unplaced);
    let names = listed(unplaced.iter().map(|node| &network.nodes[node.index()].name));
    (!unplaced.is_empty()).then(|| {
        Key::new("network").error(format!(
            "radios with no `position` stand at [0, 0], where they hear each other without loss: {names}"
        ))
    })
}
