//! `gridloom explain`.

use gridloom::{Folder, Time};

use crate::relayed::{assert_refused, run, study, succeed, text, words};

#[test]
fn a_message_is_told_hop_by_hop_with_its_set_point() {
    let folder = study();
    run(&folder, "out", &[]);
    let told = succeed(&folder, &["explain", "out", "0"]);
    let row = |start| words(&told, start).join(" ");
    assert_eq!(row("control -> relay"), "control -> relay 1.000000000 s 0 0 0.1232 5 0 5.1232");
    assert_eq!(row("relay -> 671"), "relay -> 671 1.005123200 s 0 0 1.232 2 0 3.232");
    assert_eq!(row("Delivered"), "Delivered at 1.008355200 s, after 8.3552 ms.");
    assert!(
        told.contains("agent operator/671 set kw of load.671 to 900 at 1.008355200 s"),
        "{told}"
    );
    assert!(!told.contains("Meanwhile"));
}

#[test]
fn a_message_that_did_not_arrive_is_told_as_far_as_it_got() {
    let folder = study();
    run(&folder, "out", &["--set", "record.format=parquet"]);
    let lost = succeed(&folder, &["explain", "out", "1"]);
    for part in [
        "control -> relay",
        "Lost at 4.505123200 s at node relay (link_down)",
        "no set-point",
        "cut relay - 671, from 4 s to 6 s",
    ] {
        assert!(lost.contains(part), "{lost}");
    }
    assert!(succeed(&folder, &["explain", "out", "2"]).contains("still on its way"));
    assert_refused(&folder, &["explain", "out", "3"], "there is no message 3: the run sent 3");
}

#[test]
fn an_ideal_network_has_one_step() {
    let folder = study();
    run(&folder, "out", &["--set", "network.engine=ideal", "--set", "network.ideal.delay=20ms"]);
    let told = succeed(&folder, &["explain", "out", "0"]);
    assert!(
        told.contains("one step from control to 671") && told.contains("after 20 ms"),
        "{told}"
    );
}

#[test]
fn a_changed_or_missing_input_is_refused() {
    let folder = study();
    run(&folder, "out", &[]);
    for file in ["orders.csv", "feeder.dss", "ieee13.dss", "ieee13-buses.csv", "out/scenario.toml"]
    {
        let before = text(&folder, file);
        folder.write(file, &format!("{before}\n"));
        assert_refused(&folder, &["explain", "out", "0"], &format!("{file} has changed"));
        folder.write(file, &before);
    }
    // The folder has its own copy of the scenario.
    folder.write("study.toml", "duration = '1s'");
    succeed(&folder, &["explain", "out", "0"]);
    std::fs::remove_file(folder.path("orders.csv")).unwrap();
    assert_refused(&folder, &["explain", "out", "0"], "orders.csv cannot be read");
}

#[test]
fn a_run_that_its_scenario_does_not_describe_is_refused() {
    let folder = study();
    let store = Folder::create(&folder.path("out"), false).unwrap();
    let mut run = folder.load("study.toml", &[]).build().unwrap().start(Box::new(store)).unwrap();
    let load = run.simulation().point("load.675a", "kw").unwrap();
    run.simulation().set(load, Some(1.0)).unwrap();
    run.run_until(Time::MAX);
    run.finish();
    assert_refused(&folder, &["explain", "out", "0"], "gives other results");
}

#[test]
fn a_run_by_a_release_that_rounds_otherwise_is_still_explained() {
    let folder = study();
    run(&folder, "out", &[]);
    let stored: serde_json::Value =
        serde_json::from_str(&text(&folder, "out/summary.json")).unwrap();
    let store_with_losses_times = |factor: f64| {
        let mut summary = stored.clone();
        summary["grid"]["loss_kwh"] =
            (stored["grid"]["loss_kwh"].as_f64().unwrap() * factor).into();
        summary["grid"]["solves"] = 1000.into();
        folder.write("out/summary.json", &summary.to_string());
    };
    store_with_losses_times(1.000_001);
    succeed(&folder, &["explain", "out", "0"]);
    store_with_losses_times(1.000_1);
    assert_refused(&folder, &["explain", "out", "0"], "gives other results");
}
