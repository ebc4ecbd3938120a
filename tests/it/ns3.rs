//! What the ns-3 engine says before it needs ns-3. `validation/network/test_ns3_engine.py` runs it.

use crate::support::Scratch;

const SCENARIO: &str = r#"
duration = "1s"

[network]
engine = "ns3"
node = [{ name = "hub" }, { name = "wired" }, { name = "radio" }, { name = "phone" }]
link = [{ between = ["hub", "wired"], rate = "1Mbps" }]
wifi = [{ members = ["hub", "radio"] }]
cell = [{ technology = "lte", station = "hub", members = "phone" }]
"#;

/// What `gridloom check` says on a machine with no compiler.
fn check(changes: &str) -> String {
    let scratch = Scratch::new();
    scratch.write("study.toml", SCENARIO);
    let mut command = scratch.command(&["check", "study.toml"]);
    command.args(changes.split(' ').flat_map(|change| ["--set", change]));
    let output = command.env("CXX", scratch.path("no-compiler")).output().unwrap();
    assert_eq!(output.status.code(), Some(2), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_missing_compiler_brings_advice() {
    assert!(check("seed=2").contains("apt install g++ libns3-dev"));
}

#[test]
fn what_ns3_cannot_represent_is_refused_by_its_key() {
    let changes = [
        "link.0.rate=1.5bps",
        "tcp.syn_retries=40",
        "noise=[{position=[0,0],power='0dBm'}]",
        "wifi.0.access_points=hub",
        "wifi.0.rate_control=aarf",
        "wifi.0.routing=aodv",
        "wifi.0.propagation.shadowing=4dB",
        "wifi.0.propagation.fading=rayleigh",
        "cell.0.technology=nr",
        "cell.0.request_period=5ms",
        "cell.0.grants=fitted",
        "cell.0.configured_grant={period='10ms',blocks=3}",
        "cell.0.members=wired",
        "cell.0.idle={}",
        "tcp.timers=linux",
    ];
    for change in changes {
        let field = change.split('=').next().unwrap().rsplit('.').next().unwrap();
        let said = check(&format!("network.{change}"));
        assert!(said.contains(&format!("on ns-3, `{field}` must")), "{change}: {said}");
    }
}

#[test]
fn the_deployed_preset_is_refused_with_the_way_out() {
    let said = check("network.preset=deployed");
    assert!(said.contains("`idle` must be off") && said.contains("preset = \"ns3\""), "{said}");
}

#[test]
fn a_hop_is_refused_only_if_its_ack_would_come_too_late() {
    for (metres, is_refused) in [(1300, false), (1400, true)] {
        let said = check(&format!(
            "network.preset=deployed network.wifi.0.tx_power=70dBm network.node.2.position=[{metres},0]"
        ));
        assert_eq!(said.contains("make no hop over 1.35 km"), is_refused, "{said}");
    }
}
