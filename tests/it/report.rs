//! `report.html` and its data. validation/report opens it in a browser.

use std::fs;

use gridloom::{Folder, Time};
use serde_json::{Value, json};

use crate::relayed::{assert_refused, json, page_data, run, study, succeed, text};
use crate::support::{Scratch, assert_near, number, read_rows};

fn numbers(list: &Value) -> Vec<f64> {
    list.as_array().unwrap().iter().map(|value| value.as_f64().unwrap()).collect()
}

#[test]
fn the_charts_hold_what_happened() {
    let folder = study();
    run(&folder, "out", &[]);
    let charts = page_data(&folder, "out/report.html", "charts-0");
    assert_eq!(charts, json(&folder, "out/charts.json"));

    let rows = read_rows(&folder.path("out/grid.csv"));
    for (steps, column) in
        [(&charts["grid"]["loss_kw"], "loss_kw"), (&charts["recorded"][0]["steps"], "v_pu:671.1")]
    {
        assert_eq!(steps["time_s"], json!([0.0, 1.0083552]));
        for (drawn, row) in numbers(&steps["value"]).into_iter().zip(&rows) {
            assert_near(drawn / number(row, column), 1.0, 1e-6);
        }
    }
    let course = json!({
        "time_s": [1.0, 4.5, 9.99], "sent": [1, 1, 1], "lost": [0, 1, 0],
        "mean_delay_ms": [8.3552, null, null], "max_delay_ms": [8.3552, null, null],
    });
    assert_eq!((&charts["messages"], &charts["flows"]["operator"]), (&course, &course));
    assert_eq!(
        charts["events"],
        json!([{ "kind": "cut", "target": "relay - 671", "from_s": 4.0, "until_s": 6.0 }])
    );
    let nodes = json!([
        { "name": "relay", "messages": 0, "lost": 0, "lost_here": 1, "max_delay_ms": null },
        { "name": "control", "messages": 3, "lost": 1, "lost_here": 0, "max_delay_ms": 8.3552 },
        { "name": "671", "messages": 3, "lost": 1, "lost_here": 0, "max_delay_ms": 8.3552 },
    ]);
    assert_eq!(charts["worst_nodes"], nodes);
}

#[test]
fn the_map_follows_the_voltages_and_the_links() {
    let folder = study();
    run(&folder, "out", &["--set", r#"record.voltages=["611.3"]"#]);
    let map = &json(&folder, "out/charts.json")["map"];
    assert_eq!(map["moments_s"], json!([0.0, 1.1, 4.0, 6.0]));
    let states = |layer: &str| map[layer].as_array().unwrap().iter();
    let edges: Vec<_> = states("network_states").map(|state| &state["edges"]).collect();
    assert_eq!(edges, ["++", "+-", "++"]);

    let bus =
        map["buses"]["name"].as_array().unwrap().iter().position(|name| name == "611").unwrap();
    let drawn: Vec<_> =
        states("grid_states").map(|state| state["voltages"][bus].as_f64().unwrap()).collect();
    let rows = read_rows(&folder.path("out/grid.csv"));
    assert_eq!(
        drawn,
        rows.iter().map(|row| (number(row, "v_pu:611.3") * 1e4).round()).collect::<Vec<_>>()
    );
}

#[test]
fn a_dip_of_one_millisecond_in_a_long_run_is_charted() {
    let folder = study();
    let kw = |n| if n == 3333 { 3000 } else { 1000 + n * 7 % 100 };
    let at = |n| if n == 3334 { 3333.001 } else { f64::from(n) };
    let orders: String = (0..6000).map(|n| format!("{},671,load.671,{}\n", at(n), kw(n))).collect();
    folder.write("orders.csv", &format!("time_s,to,device,kw\n{orders}"));
    run(
        &folder,
        "out",
        &["--set", "duration=6000s", "--set", "record.every=1h", "--set", "network.engine=ideal"],
    );
    let steps = &json(&folder, "out/charts.json")["grid"]["v_min_pu"];
    let (times, values) = (numbers(&steps["time_s"]), numbers(&steps["value"]));
    let (at, lowest) = times.iter().zip(&values).min_by(|a, b| a.1.total_cmp(b.1)).unwrap();
    assert!(times.len() < 3100 && *at == 3333.0, "{} points, the lowest at {at}", times.len());
    assert_near(
        *lowest,
        json(&folder, "out/summary.json")["grid"]["v_min_pu"].as_f64().unwrap(),
        1e-6,
    );
}

#[test]
fn many_flows_and_a_long_run_are_counted_together_in_round_intervals() {
    let folder = Scratch::new();
    let flow = |n| format!("{{ name = 'f{n}', from = 'a', to = 'b', every = '1s', size = 50 }},");
    let flows: String = (0..12).map(flow).collect();
    folder.write(
        "study.toml",
        &format!("duration = '1h'\nrecord.messages = false\ntraffic = [{flows}]"),
    );
    run(&folder, "out", &[]);
    let charts = json(&folder, "out/charts.json");
    assert_eq!(
        [&charts["interval_s"], &charts["flows"], &charts["map"]],
        [&json!(5.0), &json!({}), &json!(null)]
    );
    assert_eq!(numbers(&charts["messages"]["sent"]), [60.0; 720]);
}

#[test]
fn the_report_alters_no_other_result_and_its_data_repeats() {
    let folder = Scratch::with_example("demand-response");
    let scenario = "extends = 'ieee13-mesh.toml'\nduration = '20s'\nevent = [{ at = '3.3s', until = '9s', disconnect = '684' }]";
    folder.write("study.toml", scenario);
    for (out, report) in [("with", true), ("again", true), ("without", false)] {
        run(&folder, out, &["--set", &format!("record.report={report}")]);
    }
    for file in ["messages.csv", "actions.csv", "grid.csv", "series.csv", "events.csv", "links.csv"]
    {
        assert!(
            text(&folder, &format!("with/{file}")) == text(&folder, &format!("without/{file}")),
            "{file}"
        );
    }
    for part in ["messages", "flows", "grid", "agents"] {
        assert_eq!(
            json(&folder, "with/summary.json")[part],
            json(&folder, "without/summary.json")[part]
        );
    }
    assert!(text(&folder, "with/charts.json") == text(&folder, "again/charts.json"));

    // Asked for later, it is made by running again, and is the folder's own from then on.
    assert!(!folder.path("without/report.html").exists());
    succeed(&folder, &["report", "without"]);
    assert_eq!(
        page_data(&folder, "without/report.html", "charts-0"),
        json(&folder, "with/charts.json")
    );
    run(&folder, "without", &["--force"]);
}

#[test]
fn a_flood_is_kept_out_of_the_metrics_at_the_top() {
    let folder = study();
    let flood = "event=[{ at = '2s', until = '3s', flood = { from = 'relay', to = '671', rate = '2Mbps' } }]";
    run(&folder, "out", &["--set", flood]);
    let summary = json(&folder, "out/summary.json");
    assert!(summary["messages"]["lost"].as_u64() > Some(0));
    assert_eq!(json(&folder, "out/charts.json")["without_floods"], summary["flows"]["operator"]);
}

#[test]
fn no_name_can_end_a_script() {
    let folder = Scratch::new();
    let name = "</script><!--<script>alert(1)";
    let traffic =
        format!("{{ name = '{name}', from = '{name}', to = 'b', every = '1s', size = 50 }}");
    folder.write("study.toml", &format!("duration = '2s'\ntraffic = [{traffic}]"));
    run(&folder, "out", &[]);
    assert!(!text(&folder, "out/report.html").contains("<script>alert"));
    assert_eq!(page_data(&folder, "out/report.html", "report")["runs"][0]["flows"][0][0], name);
    assert_eq!(page_data(&folder, "out/report.html", "charts-0")["worst_nodes"][0]["name"], name);
}

#[test]
fn a_run_that_was_cut_short_or_killed_has_a_report_that_says_so() {
    let folder = study();
    let start = |out| {
        let store = Folder::create(&folder.path(out), false).unwrap();
        let mut run =
            folder.load("study.toml", &[]).build().unwrap().start(Box::new(store)).unwrap();
        run.run_until(Time::from_secs(5));
        run
    };
    start("stopped").finish();
    drop(start("killed"));
    for (out, has_metrics, reached) in
        [("stopped", true, json!(5.0)), ("killed", false, json!(null))]
    {
        succeed(&folder, &["report", out]);
        let page = format!("{out}/report.html");
        let shown = &page_data(&folder, &page, "report")["runs"][0];
        assert_eq!(
            [&shown["status"], &shown["has_figures"]],
            [&json!("interrupted"), &json!(has_metrics)]
        );
        assert_eq!(page_data(&folder, &page, "charts-0")["reached_s"], reached);
    }
    assert!(succeed(&folder, &["explain", "stopped", "1"]).contains("link_down"));
    assert_refused(&folder, &["explain", "killed", "0"], "stopped before it could sum up");
}

#[test]
fn it_replaces_no_file_but_its_own_unasked() {
    let folder = study();
    run(&folder, "out", &[]);
    succeed(&folder, &["report", "out"]);
    folder.write("out/report.html", "mine");
    assert_refused(&folder, &["report", "out"], "is there already");
    assert_refused(&folder, &["report", "out", "--out", "orders.csv"], "is there already");
    assert_eq!(text(&folder, "out/report.html"), "mine");
    succeed(&folder, &["report", "out", "--force"]);
    assert!(text(&folder, "out/report.html").starts_with("<!doctype html>"));
}

#[test]
fn a_folder_that_cannot_be_read_is_refused() {
    let folder = study();
    assert_refused(&folder, &["report", "."], "not a folder of results");
    assert_refused(&folder, &["report", "study.toml"], "not a folder of results");
    folder.write("later/summary.json", r#"{ "format": 3, "all": "else" }"#);
    assert_refused(&folder, &["report", "later"], "results of format 3");
    run(&folder, "out", &[]);
    folder.write("out/charts.json", "{ \"grid\": 1");
    assert_refused(&folder, &["report", "out"], "charts.json");
}

/// The folder is never made again: it stands for the results that users already have.
#[test]
fn a_folder_of_format_1_opens() {
    let folder = study();
    fs::create_dir(folder.path("old")).unwrap();
    for file in
        fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/format-1")).unwrap().flatten()
    {
        fs::copy(file.path(), folder.path("old").join(file.file_name())).unwrap();
    }
    succeed(&folder, &["report", "old"]);
    let charts = page_data(&folder, "old/report.html", "charts-0");
    assert_eq!(charts["messages"]["lost"], json!([0, 1, 0]));
    assert_eq!(charts["grid"]["v_min_pu"]["time_s"], json!([0.0, 1.0083552]));
    assert_eq!(charts["map"]["network_states"][1]["edges"], "+-");

    run(&folder, "new", &["--set", "event=[]"]);
    let table = succeed(&folder, &["compare", "old", "new"]);
    assert_eq!(
        crate::relayed::words(&table, "messages.lost")[..4],
        ["messages.lost", "1", "0", "-1"]
    );
    assert_eq!(page_data(&folder, "comparison.html", "charts-0"), charts);
}

#[test]
fn the_map_of_a_city_has_whole_feeders_and_only_their_nodes() {
    let folder = Scratch::new();
    let lines = (0..999).map(|k| format!("new line.l{k} bus1=b{k} bus2=b{} length=0.001\n", k + 1));
    folder.write("long.dss", &format!("new circuit.c bus1=b0\n{}", String::from_iter(lines)));
    let scenario = "duration = '1s'
        grid.feeders = [{ name = 'f{0..120}', feeder = 'long.dss' }]
        traffic = [{ name = 't', from = 'f{0..120}/b9', to = 'hub', size = 1, every = '1s' }]";
    folder.write("study.toml", scenario);
    run(&folder, "out", &[]);
    let map = &json(&folder, "out/charts.json")["map"];
    let count = |list: &Value| list.as_array().unwrap().len();
    assert_eq!((count(&map["buses"]["name"]), &map["buses"]["in_all"]), (61_000, &json!(121_000)));
    assert_eq!(
        (count(&map["grid_states"][0]["voltages"]), count(&map["nodes"]["name"])),
        (61_000, 62)
    );
    let second = map["nodes"]["bus"][1].as_u64().unwrap() as usize;
    assert_eq!(map["buses"]["name"][second], "f2/b9");
}

#[test]
fn looking_at_a_folder_starts_no_program_that_it_names() {
    let folder = study();
    run(&folder, "out", &["--set", "record.report=false"]);
    let scenario = "duration = '1s'\n[network]\nengine = 'external'\nnode = [{ name = 'a' }]\n\
                    external.command = ['touch', 'started']\n";
    folder.write("out/scenario.toml", scenario);
    // Whoever changes the scenario can renew its digest.
    let digest = format!("{:032x}", twox_hash::XxHash3_128::oneshot(scenario.as_bytes()));
    folder.write("out/inputs.json", &json!({ "scenario": digest, "files": [] }).to_string());
    let exit = folder.gridloom(&["report", "out"]);
    assert!(exit.stderr.contains("`network.external` would run other code"), "{}", exit.stderr);
    assert!(folder.path("out/report.html").exists() && !folder.path("out/started").exists());
}

#[test]
fn a_bus_is_drawn_by_the_phase_that_breaks_a_limit() {
    let folder = study();
    let recorded = r#"record.voltages=["675.1", "675.2", "675.3"]"#;
    for (out, limits, is_low) in [("low", "[0.99, 1.5]", true), ("high", "[0.5, 1.0]", false)] {
        run(&folder, out, &["--set", recorded, "--set", &format!("grid.voltage_limits={limits}")]);
        let row = &read_rows(&folder.path(out).join("grid.csv"))[0];
        let phases = [1, 2, 3].map(|phase| number(row, &format!("v_pu:675.{phase}")));
        let expected = phases.into_iter().reduce(if is_low { f64::min } else { f64::max }).unwrap();
        let map = &json(&folder, &format!("{out}/charts.json"))["map"];
        let bus = map["buses"]["name"].as_array().unwrap().iter().position(|it| it == "675");
        assert_eq!(
            map["grid_states"][0]["voltages"][bus.unwrap()],
            (expected * 1e4).round() as u64
        );
    }
}

#[test]
fn the_map_of_an_interrupted_run_has_its_last_state() {
    let folder = study();
    let store = Folder::create(&folder.path("out"), false).unwrap();
    let study = folder.load("study.toml", &["duration=24h"]).build().unwrap();
    let mut run = study.start(Box::new(store)).unwrap();
    run.run_until(Time::from_secs(2));
    run.finish();
    let map = &json(&folder, "out/charts.json")["map"];
    assert_eq!(
        [&map["moments_s"], &map["grid_states"][1]["time_s"]],
        [&json!([0.0, 2.0]), &json!(2.0)]
    );
}

#[test]
fn the_node_that_loses_the_most_messages_is_the_worst() {
    let folder = Scratch::new();
    // Each of twelve meters loses its only message, and the centre those and keeps a hundred.
    let scenario = "duration = '10s'
        traffic = [
          { name = 'once', from = 'm{1..12}', to = 'centre', every = '10s', start = '1s', size = 9 },
          { name = 'often', from = 'other', to = 'centre', every = '80ms', start = '2s', size = 9 },
        ]
        event = [{ at = '0.5s', until = '1.5s', disconnect = 'centre' }]";
    folder.write("study.toml", scenario);
    run(&folder, "out", &[]);
    let worst = &json(&folder, "out/charts.json")["worst_nodes"][0];
    assert_eq!(
        json!([worst["name"], worst["messages"], worst["lost"]]),
        json!(["centre", 112, 12])
    );
}

#[test]
fn events_beyond_those_kept_still_cover_their_time() {
    let folder = Scratch::new();
    let event = |n| format!("{{ at = '{n}s', until = '{n}.5s', disconnect = 'a' }},");
    let events: String = (0..2500).chain([4000]).map(event).collect();
    let nodes = "network = { engine = 'ideal', node = [{ name = 'a' }] }";
    folder.write("study.toml", &format!("duration = '5000s'\n{nodes}\nevent = [{events}]"));
    run(&folder, "out", &[]);
    let later = json(&folder, "out/charts.json")["later_events"].take();
    let span = |target, from_s, until_s| json!({ "kind": "disconnect", "target": target, "from_s": from_s, "until_s": until_s });
    assert_eq!(later, json!([span("500 more", 2000.0, 2499.5), span("1 more", 4000.0, 4000.5)]));
}

#[test]
fn the_page_has_the_warnings_and_counts_replays_apart() {
    let folder = study();
    let attacks = "event=[{ compromise = { node = 'relay', replay = '1s' }, until = '2s' },\
        { compromise = { node = 'relay', falsify = { field = 'typo', value = 1.0 } }, at = '4s' }]";
    run(&folder, "out", &["--set", attacks]);
    let (summary, shown) =
        (json(&folder, "out/summary.json"), page_data(&folder, "out/report.html", "report"));
    assert!(
        summary["warnings"][0].is_string() && shown["runs"][0]["warnings"] == summary["warnings"]
    );
    assert_eq!(
        json!([summary["messages"]["attacked"], json(&folder, "out/charts.json")["replays"]]),
        json!([2, 1])
    );
}
