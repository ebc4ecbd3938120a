//! Masts, relays and gateways: their number, `sites.csv`, and changing one by its name.

use serde_json::Value;

use crate::relayed::{assert_refused, succeed};
use crate::support::{Results, Row, Scratch, assert_near, number};

/// 1,200 meters on a square of 1.7 km, which one mast would reach.
const TOWN: &str = r#"
    duration = "1s"
    network.layout = [{ technology = "lte", nodes = "m{1..1200}" }]
"#;

/// A fault darkens `a1` to `a4` after a minute.
const RING: &str = r#"
    duration = "1h"
    grid = { feeder = "ring.dss", protection = "line.breaker_?" }
    event = [{ at = "1min", fault = "line.a2" }]
    network.layout = [{ technology = "lte", stations = 2, powered = true, station_battery = "10min" }]
"#;

fn sites(folder: &Scratch, changes: &[&str]) -> Vec<Row> {
    Results::of(&folder.load("study.toml", changes)).rows("sites.csv")
}

fn study(text: &str) -> Scratch {
    let folder = Scratch::with_example("outage-cascade");
    folder.write("study.toml", text);
    folder
}

#[test]
fn lte_and_nr_get_the_same_masts_and_check_counts_them() {
    let folder = study(TOWN);
    assert!(succeed(&folder, &["check", "study.toml"]).contains("2 masts"));
    let places = |technology: &str, spacing: &str| {
        let keys = [("technology", technology), ("spacing", spacing)];
        let keys = keys.map(|(key, value)| format!("network.layout.{key}={value}"));
        let masts = sites(&folder, &[&keys[0], &keys[1]]);
        assert_eq!(masts.iter().map(|row| number(row, "members")).sum::<f64>(), 1200.0);
        masts.iter().map(|row| [number(row, "x_m"), number(row, "y_m")]).collect::<Vec<_>>()
    };
    for spacing in ["50m", "1km"] {
        assert_eq!(places("lte", spacing), places("nr", spacing));
    }
    assert!(places("lte", "1km").len() > 2);
}

#[test]
fn the_weakest_signal_is_that_of_the_link_budget() {
    let folder = study(
        r#"duration = "1s"
        [network]
        node = [{ name = "mast" }, { name = "near", position = [10, 0] }, { name = "far", position = [100, 0] }]
        cell = [{ technology = "lte", station = "mast", members = "*" }]"#,
    );
    let [mast] = &sites(&folder, &[])[..] else { panic!("there is one mast") };
    assert_eq!(
        ["name", "role", "technology", "members"].map(|it| &*mast[it]),
        ["mast", "mast", "lte", "2"]
    );
    // 30 dBm, less 40 dB at a metre and 30 dB for each decade.
    assert_near(number(mast, "weakest_dbm"), -70.0, 1e-6);
}

#[test]
fn a_mesh_lists_its_relays_and_gateways() {
    let folder = study(
        r#"duration = "1s"
        network.node = [
          { name = "control", position = [0, 0] },
          { name = "far", position = [1000, 0] },
          { name = "relay2", position = [660, 50] },
        ]
        network.layout = [{ technology = "wifi", nodes = "far", wifi.tx_power = "36dBm" }]"#,
    );
    let sites = sites(&folder, &[]);
    let listed: Vec<_> =
        sites.iter().map(|row| ["name", "role", "members"].map(|it| &*row[it])).collect();
    assert_eq!(
        listed,
        [["control", "gateway", "1"], ["relay1", "relay", "2"], ["relay2", "relay", "2"]]
    );
    assert_eq!([number(&sites[2], "x_m"), number(&sites[2], "y_m")], [660.0, 50.0]);
}

#[test]
fn one_mast_is_changed_by_its_name_and_the_others_stay() {
    let folder = study(RING);
    let planned = sites(&folder, &[]);
    let with = |keys: &str| {
        let node = format!("network.node=[{{ name = 'station1', {keys} }}]");
        let run = Results::of(&folder.load("study.toml", &[&node]));
        let sites = run.rows("sites.csv");
        for column in ["name", "x_m", "y_m", "powered_by", "battery_s"] {
            assert_eq!((sites.len(), &sites[1][column]), (2, &planned[1][column]));
        }
        let losses = run.rows("events.csv").into_iter().filter(|row| row["target"] == "station1");
        (sites[0].clone(), losses.map(|row| number(&row, "time_s")).next())
    };
    let (mast, dark_from) = with("powered_by = 'a3', battery = '20min'");
    assert_eq!(
        (&*mast["powered_by"], &mast["x_m"], dark_from),
        ("a3", &planned[0]["x_m"], Some(1260.0))
    );
    let (mast, dark_from) = with("battery = '8h'");
    assert_eq!(
        (&mast["powered_by"], number(&mast, "battery_s"), dark_from),
        (&planned[0]["powered_by"], 28_800.0, None)
    );
    let (mast, _) = with("position = [100, 200]");
    assert_eq!(
        ["x_m", "y_m", "height_m", "battery_s"].map(|it| number(&mast, it)),
        [100.0, 200.0, 30.0, 600.0]
    );
}

#[test]
fn rank_fails_only_the_group_that_it_is_given() {
    let folder = study(
        r#"duration = "10s"
        network.layout = [{ technology = "lte", nodes = "m{1..4}", stations = 2 }]
        traffic = [{ name = "t", from = "members", to = "control", size = 100, every = "1s" }]"#,
    );
    let rank = ["rank", "study.toml", "--figure", "messages.delivered", "--seeds", "1", "--json"];
    let parts = |more: &[&str]| {
        let answer: Value =
            serde_json::from_str(&succeed(&folder, &[&rank, more].concat())).unwrap();
        let parts = answer["parts"].as_array().unwrap().iter();
        let mut names: Vec<_> = parts.map(|it| it["name"].as_str().unwrap().to_owned()).collect();
        names.sort();
        names
    };
    assert_eq!(parts(&["--group", "station*", "--only", "nodes"]), ["station1", "station2"]);
    assert_eq!(
        parts(&["--group", "control"]),
        ["control", "control - station1", "control - station2"]
    );
    assert_refused(&folder, &[&rank[..], &["--group", "masts"]].concat(), "`masts`");
}
