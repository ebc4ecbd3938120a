//! What the deployed preset gives a cell whose terminals stay connected.

use gridloom_core::names::Registry;
use gridloom_network::description::{CellNetwork, SlotUse, Waveform};
use gridloom_network::{NetworkSpec, Sources};

use super::*;

const AWAKE: &str = "idle.enabled = false";

fn describe(table: &str) -> Result<CellNetwork, String> {
    let spec: NetworkSpec = toml::from_str(table).unwrap();
    let network = spec.describe(&mut Registry::new("node"), Sources::default());
    Ok(network.map_err(|diagnostics| diagnostics.to_string())?.cells.remove(0))
}

#[test]
fn the_core_and_the_request_period_add_to_lte_s_delay() {
    let mean_ms = |keys: &str, ends| {
        let table = deployed_cell("lte", &[100.0], &format!("{AWAKE}\n{keys}"));
        let delays = (0..20).map(|k| lone_delay(&table, ms(100 + k) + us(500), ends, 100));
        delays.map(|delay| delay.secs_f64() * 1e3).sum::<f64>() / 20.0
    };
    // With no core and a turn in each subframe they take 3.5 ms and 12.43 ms.
    assert_near(mean_ms("", DOWN), 3.5 + 10.0, 1e-3);
    assert_near(mean_ms("", UP), 12.43 + 10.0 + 9.5, 1e-3);
    assert_near(mean_ms("core_delay = '0s'\nrequest_period = '1ms'", UP), 12.43, 1e-3);
}

#[test]
fn small_orders_share_a_subframe() {
    let last_ms = |table: &str| {
        let mut script = Script::new(table);
        for member in 0..20 {
            script.udp(us(500), "bs", &format!("m{member}"), 20);
        }
        let log = script.run(secs(1));
        (0..20).map(|message| log.delay(message) / ms(1)).max().unwrap()
    };
    assert_eq!(last_ms(&deployed_cell("lte", &[50.0; 20], AWAKE)), 10 + 3);
    assert_eq!(last_ms(&cell("lte", &[50.0; 20], "")), 3 + 19);
}

#[test]
fn one_resource_block_holds_what_the_standard_says() {
    // At the best coding it holds 712 bits: 2 bytes for the block, 4 for the packet, 28 and 55.
    let blocks = |bytes| {
        let mut script = Script::new(&deployed_cell("lte", &[50.0], AWAKE));
        script.udp(secs(0), "bs", "m0", bytes);
        (script.run(secs(1)).usage_of("bs downlink").utilisation * 50e3).round()
    };
    assert_eq!([blocks(55), blocks(56)], [1.0, 2.0]);
}

#[test]
fn cells_interfere_but_for_wimax() {
    let shares = |table: String| describe(&table).unwrap().shared_channel;
    assert!(shares(deployed_cell("lte", &[1.0], "")) && shares(deployed_cell("nr", &[1.0], "")));
    assert!(!shares(deployed_cell("wimax", &[1.0], "")) && !shares(cell("lte", &[1.0], "")));
    assert!(!shares(deployed_cell("lte", &[1.0], "shared_channel = false")));
}

#[test]
fn nr_takes_the_duplex_and_the_spacing_of_its_band() {
    let waveform = |keys| match describe(&deployed_cell("nr", &[1.0], keys))?.waveform {
        Waveform::Nr { blocks, numerology, pattern } => {
            Ok((blocks, numerology, pattern.contains(&SlotUse::Down)))
        }
        other => Err(format!("{other:?}")),
    };
    assert_eq!(waveform("frequency = '900MHz'"), Ok((52, 0, false)));
    assert_eq!(waveform("frequency = '900MHz'\nbandwidth = '35MHz'"), Ok((188, 0, false)));
    assert_eq!(waveform("frequency = '3.5GHz'\nbandwidth = '45MHz'"), Ok((119, 1, true)));
    assert_eq!(waveform("frequency = '28GHz'\nbandwidth = '400MHz'"), Ok((264, 3, true)));
    let too_wide = waveform("frequency = '450MHz'\nbandwidth = '400MHz'\nnumerology = 3");
    assert!(too_wide.unwrap_err().contains("no NR band"));
}

#[test]
fn the_seed_decides_when_a_terminal_has_its_turn() {
    let delays = |table: &str| {
        let delay = |seed| {
            let mut script = Script::new(table);
            script.seed = seed;
            script.udp(ms(100) + us(500), "m0", "bs", 20);
            script.run(secs(1)).delay(0) / ms(1)
        };
        Vec::from_iter(std::collections::BTreeSet::from_iter((1..=200).map(delay)))
    };
    // A period of 20 ms has 20 subframes, so the wait takes 20 values, 1 ms apart.
    for keys in [AWAKE, "configured_grant = { period = '20ms', blocks = 6 }"] {
        let drawn = delays(&deployed_cell("lte", &[100.0], keys));
        assert_eq!(drawn, Vec::from_iter(drawn[0]..drawn[0] + 20), "{keys}");
    }
    assert_eq!(
        delays(&deployed_cell("nr", &[100.0], &format!("{AWAKE}\nfrequency = '900MHz'"))).len(),
        20
    );
    assert_eq!(delays(&cell("lte", &[100.0], "request_period = '20ms'")).len(), 1);
}
