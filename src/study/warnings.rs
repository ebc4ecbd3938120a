//! Warnings about a scenario that has no error.

use gridloom_core::input::Key;
use gridloom_core::{Activity, Assembly, Time};
use gridloom_network::description::Waveform;
use gridloom_network::spec::Routing;
use gridloom_network::{Description, EngineKind};

use crate::scenario::ScenarioSpec;

/// What is allowed, but has no effect or one that is easily overlooked.
pub(super) fn add_warnings(spec: &ScenarioSpec, network: &Description, assembly: &mut Assembly) {
    spec.network.unused_keys(network.engine).into_iter().for_each(|warning| assembly.warn(warning));
    if network.engine != EngineKind::Ideal {
        network.warnings.iter().for_each(|warning| assembly.warn(warning.clone()));
    }
    if network.engine != EngineKind::Ideal && network.tcp != spec.network.preset().tcp() {
        let why = "`network.tcp` had no effect: no message went by TCP";
        assembly.expect(Activity::Tcp, Key::new("network").field("tcp").error(why));
    }
    if network.engine == EngineKind::Ns3 && spec.network.preset.is_none() {
        warn_of_ns3_preset(network, assembly);
    }
    if let Some(grid) = &spec.grid
        && grid.engine == Default::default()
        && grid.opendss != Default::default()
    {
        let why = "`grid.opendss` has no effect on the native engine";
        assembly.warn(Key::new("grid").field("opendss").error(why));
    }
    let dark = assembly.grid().and_then(|grid| {
        grid.point("grid", "not_served_kw").and_then(|point| grid.read(Time::ZERO, point))
    });
    if let Some(kw) = dark.ok().filter(|kw| *kw > 0.0) {
        assembly.warn(format!(
            "{kw:.1} kW of load has no supply from the start; look for an open switch, or a fuse, \
             recloser or relay that trips on the load current"
        ));
    }
}

/// The same scenario has other defaults on the packet engine, which would spoil a comparison.
fn warn_of_ns3_preset(network: &Description, assembly: &mut Assembly) {
    let warning = Key::new("network").field("engine").error(
        "ns-3 runs with its own defaults for cells, TCP and AODV, and the packet engine with those \
         of deployed networks; write `network.preset = \"ns3\"` to give both the same",
    );
    let has_lte = network.cells.iter().any(|cell| matches!(cell.waveform, Waveform::Lte { .. }));
    if has_lte || network.wifi.iter().any(|wifi| wifi.routing == Routing::Aodv) {
        assembly.warn(warning);
    } else {
        assembly.expect(Activity::NoTcp, warning);
    }
}
