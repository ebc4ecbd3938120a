//! G3-PLC, against hand arithmetic.

use gridloom_core::Time;
use gridloom_core::grid::Inventory;
use gridloom_core::network::{LossCause, NetworkChange};

use crate::script::*;

const LOSSES: &str =
    "loss_per_km = '100dB', branch_loss = '5dB', transformer_loss = '70dB', budget = '60dB'";

/// A modem at each of `buses`. The first is the concentrator.
fn modems(grid: Inventory, buses: &[&str]) -> Script {
    let nodes = nodes_at(buses.iter().map(|&bus| (bus, [0.0; 2])));
    Script::on(
        Some(grid),
        &format!("{nodes}plc = [{{ members = '*', concentrators = '{}', {LOSSES} }}]", buses[0]),
    )
}

#[test]
fn a_hop_takes_the_fastest_modulation_that_its_loss_allows() {
    // A frame of 100 bytes is 20, 28, 52 or 196 symbols, in fours, after a header of 15.115 ms.
    for (metres, symbols) in [(440.0, 20), (460.0, 28), (500.0, 52), (520.0, 196), (600.0, 196)] {
        let mut script = modems(feeder_of(&[("line", ["a", "b"], metres)]), &["a", "b"]);
        script.udp(Time::ZERO, "b", "a", 100 - 24 - 14).traced = true;
        assert_eq!(
            script.run(secs(1)).hops[0].transmission,
            us(15_115 + 695 * symbols),
            "{metres} m"
        );
    }
}

#[test]
fn lines_junctions_and_transformers_add_up_against_the_budget() {
    let hops = |branches: &[(&'static str, [&str; 2], f64)]| {
        let mut script = modems(feeder_of(branches), &["a", "b", "c"]);
        script.udp(Time::ZERO, "c", "a", 50);
        script.run(secs(5)).fates[0].hops()
    };
    let (first, second) = (("line", ["a", "b"], 300.0), ("line", ["b", "c"], 290.0));
    assert_eq!(hops(&[first, second]), Some(1));
    assert_eq!(hops(&[first, second, ("line", ["b", "d"], 10.0)]), Some(2));
    assert_eq!(hops(&[first, ("transformer", ["b", "c"], 0.0)]), None);
}

#[test]
fn an_open_switch_parts_modems_and_a_closed_tie_joins_them_again() {
    let mut ring = feeder_of(&[
        ("line", ["a", "b"], 400.0),
        ("line", ["a", "c"], 400.0),
        ("line", ["c", "b"], 400.0),
    ]);
    ring.devices[2].is_open = true;
    let mut script = modems(ring, &["a", "b", "c"]);
    for at in [5, 20, 80, 159, 161] {
        script.udp(secs(at), "b", "a", 50);
    }
    let switched = NetworkChange::Switch;
    let log = script
        .with(secs(10)..secs(999), switched(0))
        .with(secs(100)..secs(999), switched(2))
        .run(secs(200));
    let (unanswered, orphaned) = (Some(LossCause::RetryLimit), Some(LossCause::NoRoute));
    assert_eq!(log.causes(), [None, unanswered, orphaned, orphaned, None]);
    assert_eq!([0, 4].map(|message| log.fates[message].hops()), [Some(1), Some(2)]);
}

#[test]
fn one_saturated_sender_gets_what_the_exchange_leaves() {
    let mut script = modems(feeder_of(&[("line", ["a", "b"], 10.0)]), &["a", "b"]);
    script.stream(ms(50), 1200, "b", "a", 199 - 24 - 14);
    // The frame 37.355 ms, the acknowledgement 5.56 + 15.115, the pause 16.68, and 4.5 slots of 1.39.
    assert_near(script.run(secs(60)).order.len() as f64, 60.0 / 0.080_965, 0.01);
}

#[test]
fn a_layout_puts_a_concentrator_behind_each_transformer() {
    let grid = feeder_of(&[
        ("transformer", ["mv", "lv1"], 0.0),
        ("transformer", ["mv", "lv2"], 0.0),
        ("line", ["lv1", "h1"], 400.0),
        ("line", ["h1", "h2"], 400.0),
        ("line", ["lv2", "h3"], 400.0),
    ]);
    let table = format!("layout = [{{ technology = 'plc', buses = 'h*', plc = {{ {LOSSES} }} }}]");
    let (_, names) = try_build_on(Some(&grid), &table, 1).unwrap();
    assert_eq!(names.select("concentrator*").unwrap().len(), 2);
    let mut script = Script::on(Some(grid), &table);
    for (at, house) in (0..).zip(["h1", "h2", "h3"]) {
        script.udp(secs(at), house, "control", 50);
    }
    assert_eq!(
        Vec::from_iter(script.run(secs(5)).fates.iter().map(|fate| fate.hops().unwrap())),
        [2, 3, 2]
    );
}

#[test]
fn bad_tables_are_refused() {
    let grid = feeder_of(&[("line", ["a", "b"], 10.0)]);
    let nodes = nodes_at(["a", "b", "elsewhere"].map(|name| (name, [0.0; 2])));
    for (grid, keys, expected) in [
        (None, LOSSES, "PLC needs a feeder"),
        (Some(&grid), "budget = '60dB'", "`loss_per_km` is required"),
        (Some(&grid), LOSSES, "node `elsewhere` is at no bus"),
    ] {
        let table = format!("{nodes}plc = [{{ members = '*', concentrators = 'a', {keys} }}]");
        let error = try_build_on(grid, &table, 1).err().unwrap();
        assert!(error.contains(expected), "{error}");
    }
}

/// The hop from b is 1 dB within the budget of D8PSK, and the frames of c cost 1.8 dB at b alone.
#[test]
fn an_acknowledgement_is_robust_whatever_the_data_uses() {
    let feeder = feeder_of(&[
        ("line", ["a", "b"], 590.0),
        ("line", ["b", "c"], 750.0),
        ("line", ["c", "d"], 10.0),
    ]);
    let nodes = nodes_at(["a", "b", "c", "d"].into_iter().map(|bus| (bus, [0.0; 2])));
    let table =
        format!("members = '*', concentrators = ['a', 'd'], modulation = 'd8psk', {LOSSES}");
    let mut script = Script::on(Some(feeder), &format!("{nodes}plc = [{{ {table} }}]"));
    for (from, to) in [("b", "a"), ("c", "d")] {
        script.stream(ms(50), 1200, from, to, 199 - 24 - 14);
    }
    assert_near(script.run(secs(60)).order.len() as f64, 2.0 * 60.0 / 0.080_965, 0.01);
}
