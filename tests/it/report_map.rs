//! What the engines give the report's map, and its charts of dynamic units and SCADA points.

use serde_json::{Value, json};

use crate::relayed::{json, run, study, text};
use crate::support::{Scratch, assert_near, number, read_rows};

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn position(names: &Value, name: &str) -> usize {
    list(names).iter().position(|it| it == name).unwrap()
}

/// The load peaks at 1234 s and is least at 2345 s, between the map's moments. A lateral is open
/// around the peak only, so that state has to outlast its layout.
#[test]
fn the_states_with_the_extreme_voltages_are_kept_between_the_moments() {
    let folder = study();
    let kw = |second| match second {
        1234 => 3000,
        2345 => 0,
        _ => 1000 + second % 7,
    };
    let orders = (1220..1250).chain(2330..2360).map(|at| format!("{at},671,load.671,{}\n", kw(at)));
    folder.write("orders.csv", &format!("time_s,to,device,kw\n{}", String::from_iter(orders)));
    let keys = [
        "duration=1h",
        "network.engine=ideal",
        "grid.controls=off",
        "grid.voltage_limits=[1.2, 1.3]",
        "record.every=change",
        r#"record.voltages=["*.1", "*.2", "*.3"]"#,
        r#"event=[{ at = "1000s", until = "1500s", open = "line.632-645" }]"#,
    ];
    run(&folder, "out", &keys.map(|key| ["--set", key]).concat());
    let map = &json(&folder, "out/charts.json")["map"];
    let rows = read_rows(&folder.path("out/grid.csv"));
    let lateral = position(&map["buses"]["branch_name"], "line.632-645");
    let (lowest, highest) = (&map["extreme_states"][0], &map["extreme_states"][1]);
    assert_eq!((&lowest["time_s"], &lowest["open"]), (&json!(1234.0), &json!([lateral])));
    assert_eq!(highest["time_s"], json(&folder, "out/summary.json")["grid"]["v_max_time_s"]);
    assert_eq!(lowest["voltages"][position(&map["buses"]["name"], "646")], 0);

    for state in list(&map["extreme_states"]) {
        let row = rows.iter().find(|row| state["time_s"] == number(row, "time_s")).unwrap();
        for (bus, name) in list(&map["buses"]["name"]).iter().enumerate() {
            let columns = (1..=3).map(|phase| format!("v_pu:{}.{phase}", name.as_str().unwrap()));
            let phases = columns.filter(|it| row.contains_key(it)).map(|it| number(row, &it));
            let low = state["voltages"][bus].as_f64().unwrap();
            let high = low + state["spreads"][bus].as_f64().unwrap();
            // The map's voltages are rounded to 0.0001 pu.
            assert!((low - 1e4 * phases.clone().fold(9.0, f64::min)).abs() < 0.501, "{name}");
            assert!((high - 1e4 * phases.fold(0.0, f64::max)).abs() < 0.501, "{name}");
        }
    }
}

/// The same peak comes twice to the south, and only the second is after the warm-up.
#[test]
fn an_extreme_state_has_only_its_own_feeder_and_counts_from_the_warm_up() {
    let folder = study();
    let orders = [(11, 3500), (12, 1000), (1234, 3000), (1235, 1000)];
    let orders = orders.map(|(at, kw)| format!("{at},south/671,south/load.671,{kw}\n"));
    folder.write("orders.csv", &format!("time_s,to,device,kw\n{}", orders.concat()));
    let scenario = "duration = '1h'
        warm_up = '100s'
        grid = { controls = 'off', voltage_limits = [1.2, 1.3], feeders = [
          { name = 'north', feeder = 'feeder.dss' }, { name = 'south', feeder = 'feeder.dss' }] }
        agents.dispatch = [{ name = 'operator', node = 'control', orders = 'orders.csv' }]";
    folder.write("study.toml", scenario);
    run(&folder, "out", &[]);
    let map = &json(&folder, "out/charts.json")["map"];
    let lowest = &map["extreme_states"][0];
    let (north, south) = list(&lowest["voltages"]).split_at(list(&map["buses"]["name"]).len() / 2);
    assert!(lowest["time_s"] == 1234.0 && north.iter().all(Value::is_null));
    let least = south.iter().map(|it| it.as_f64().unwrap()).fold(f64::MAX, f64::min);
    let figure = json(&folder, "out/summary.json")["grid"]["v_min_pu"].as_f64().unwrap();
    assert_near(least / 1e4, figure, 0.00005);
}

#[test]
fn a_node_comes_after_the_station_gateway_or_parent_that_serves_it() {
    let folder = Scratch::with_example("smart-meters");
    for medium in ["lte", "lorawan", "wisun", "plc"] {
        folder.write("study.toml", &format!("extends = '{medium}.toml'\nduration = '1s'"));
        run(&folder, medium, &[]);
        let nodes = &json(&folder, &format!("{medium}/charts.json"))["map"]["nodes"];
        let edges = list(&nodes["edges"]).iter().zip(list(&nodes["medium"]));
        let served = edges.filter(|(_, own)| *own == medium).map(|(ends, _)| ends[1].as_u64());
        let mut served = Vec::from_iter(served.flatten());
        let links = served.len();
        served.sort_unstable();
        served.dedup();
        assert!(links >= 100 && served.len() == links, "{medium}: {} of {links}", served.len());
    }
}

/// Reading the units and the SCADA points for their charts must leave no trace.
fn run_with_and_without_report(example: &str, scenario: &str) -> (Scratch, Value) {
    let folder = Scratch::with_example(example);
    folder.write("study.toml", scenario);
    run(&folder, "with", &[]);
    run(&folder, "without", &["--set", "record.report=false"]);
    for file in ["grid.csv", "messages.csv", "actions.csv"] {
        let [with, without] = ["with", "without"].map(|it| text(&folder, &format!("{it}/{file}")));
        assert!(with == without, "{file}");
    }
    let [with, without] =
        ["with", "without"].map(|it| json(&folder, &format!("{it}/summary.json")));
    assert_eq!((&with["grid"], &with["warnings"]), (&without["grid"], &without["warnings"]));
    let charts = json(&folder, "with/charts.json");
    (folder, charts)
}

#[test]
fn an_island_and_its_units_are_charted() {
    let (folder, charts) = run_with_and_without_report("microgrid", "extends = 'droop.toml'");
    let (map, states) = (&charts["map"], list(&charts["map"]["grid_states"]));
    let campus = (0..list(&map["buses"]["name"]).len())
        .filter(|&bus| map["buses"]["name"][bus] != "utility");
    assert_eq!(states[0]["islanded"], json!([]));
    assert_eq!(states.last().unwrap()["islanded"], json!(Vec::from_iter(campus)));

    let is_diesel = |it: &&Value| it["owner"] == "generator.diesel" && it["name"] == "power";
    let diesel = &list(&charts["units"]).iter().find(is_diesel).unwrap()["steps"]["value"];
    let recorded =
        number(read_rows(&folder.path("with/grid.csv")).last().unwrap(), "kw:generator.diesel");
    assert_near(list(diesel).last().unwrap().as_f64().unwrap(), recorded, 0.01);
}

#[test]
fn a_falsified_point_is_charted_beside_the_truth() {
    let (_, charts) =
        run_with_and_without_report("scada", "extends = 'attacks.toml'\nduration = '4h'");
    let points = list(&charts["telemetry"]["points"]);
    let point = points.iter().find(|it| it["name"] == "v_pu:bus.s4").unwrap();
    let value_at = |curve: &str, hours: f64| {
        let mut times = list(&point[curve]["time_s"]).iter();
        let index = times.rposition(|at| at.as_f64().unwrap() <= hours * 3600.0).unwrap();
        point[curve]["value"][index].as_f64().unwrap()
    };
    // The attacker scales it by 0.92 from 3 h to 3.5 h.
    assert_near(value_at("seen", 2.6) / value_at("truth", 2.6), 1.0, 0.002);
    assert_near(value_at("seen", 3.3) / value_at("truth", 3.3), 0.92, 0.002);
}
