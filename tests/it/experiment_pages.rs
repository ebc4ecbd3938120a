//! The pages of experiments, and `report` and `compare` on a sweep's folder.

use serde_json::{Value, json};

use crate::relayed::{assert_refused, page_data, run, study, succeed, text, words};
use crate::support::Scratch;

fn command(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

fn ping() -> Scratch {
    let folder = Scratch::new();
    let traffic = "{ name = 'p', from = 'a', to = 'b', size = 10, every = '1s' }";
    folder.write("ping.toml", &format!("duration = '4s'\ntraffic = [{traffic}]"));
    folder
}

fn figure(folder: &Scratch, page: &str, key: &str) -> Value {
    let data = page_data(folder, page, "sweep");
    data["figures"].as_array().unwrap().iter().find(|it| it["key"] == key).unwrap().clone()
}

#[test]
fn a_sweep_s_page_is_made_again_from_its_tables() {
    let folder = ping();
    let vary = "--vary network.ideal.loss=0,0.9,-1 --vary network.ideal.delay=1ms,2s";
    let sweep = format!("sweep ping.toml {vary} --figure messages.sent --out s");
    assert_eq!(folder.gridloom(&command(&sweep)).code, Some(1));
    let first = page_data(&folder, "s/report.html", "sweep");
    assert_eq!(first["figures"][0]["key"], "messages.sent");
    succeed(&folder, &["report", "s"]);
    assert_eq!(page_data(&folder, "s/report.html", "sweep"), first);

    succeed(&folder, &command("report s --figure simulated_s --out other.html"));
    assert_eq!(page_data(&folder, "other.html", "sweep")["figures"][0]["key"], "simulated_s");
    assert_refused(&folder, &command("report s --figure messages.snet"), "`messages.sent`?");
    assert_refused(&folder, &command("report s --out s/means.csv --force"), "does not replace");

    let runs = text(&folder, "s/runs.csv");
    let mut rows: Vec<_> = runs.lines().collect();
    rows.swap(12, 13);
    for (damaged, why) in [(&rows[..], "not in the order"), (&rows[..12], "rows are missing")] {
        folder.write("s/runs.csv", &damaged.join("\n"));
        assert_refused(&folder, &["report", "s"], why);
    }
}

#[test]
fn a_sweep_of_format_1_opens() {
    let folder = Scratch::new();
    let summary = json!({
        "format": 1, "kind": "sweep", "status": "complete", "keys": ["grid.wind.0.power_factor"],
        "points": 2, "seeds": 2, "failed_runs": 0, "failures": [], "files": ["runs.csv"],
    });
    folder.write("old/summary.json", &summary.to_string());
    folder.write(
        "old/runs.csv",
        "point,grid.wind.0.power_factor,seed,status,error,grid.loss_kwh\n\
         0,'-0.9,1,complete,,1.0\n0,'-0.9,2,complete,,3.0\n\
         1,0.9,1,complete,,5.0\n1,0.9,2,complete,,7.0\n",
    );
    succeed(&folder, &["report", "old"]);
    let keys = &page_data(&folder, "old/report.html", "sweep")["keys"];
    assert_eq!(keys[0]["numbers"], json!([-0.9, 0.9]));
    let losses = figure(&folder, "old/report.html", "grid.loss_kwh");
    assert_eq!([&losses["means"][0]["mean"], &losses["means"][1]["mean"]], [2.0, 6.0]);
    assert_eq!(losses["changes"][1]["verdict"], "worse");
}

#[test]
fn sweeps_are_compared_point_by_point_on_the_seeds_that_they_share() {
    let folder = ping();
    let sweep = |more: &str| succeed(&folder, &command(&format!("sweep ping.toml {more}")));
    sweep("--vary traffic.size=10,20 --seeds 3 --out a");
    sweep("--vary traffic.size=30,20 --set duration=8s --seeds 2 --out b");
    let exit = folder.gridloom(&command("compare a b --figure messages.delivered_bytes"));
    assert_eq!(words(&exit.stdout, "30"), ["30", "b", "240"]);
    assert!(exit.stderr.contains("a has 3 seeds, and its means here are over the 2"), "{exit:?}");
    let changes = &figure(&folder, "comparison.html", "messages.delivered_bytes")["changes"];
    assert_eq!([&changes[0], &changes[1], &changes[3]], [&Value::Null; 3]);
    assert_eq!(changes[2]["difference"]["mean"], 80.0);
    assert_eq!(changes[2]["verdict"], "changed", "a longer run is not a better one");

    assert!(exit.stderr.contains("b differs from a in duration, so"), "{exit:?}");

    sweep("--vary traffic.every=1s --out other-key");
    sweep("--vary traffic.size=10 --seed 50 --out other-seeds");
    succeed(&folder, &command("run ping.toml --out one"));
    assert_refused(&folder, &command("compare a other-key"), "only sweeps of the same keys");
    assert_refused(&folder, &command("compare a other-seeds"), "no seed in common");
    assert_refused(&folder, &command("compare one a"), "a holds a sweep and one one run");
    assert_refused(&folder, &command("compare a"), "give a second sweep");
}

#[test]
fn compared_sweeps_are_judged_where_they_measure_alike() {
    let folder = study();
    let sweep = |more: &str| {
        let vary = "--seeds 2 --vary network.link.0.delay=1ms,2ms";
        succeed(&folder, &command(&format!("sweep study.toml {vary} {more}")))
    };
    let compare = |sweeps: &str| {
        let figures = "--figure messages.lost --figure grid.loss_kwh --force --out both.html";
        let exit = folder.gridloom(&command(&format!("compare {sweeps} {figures}")));
        let verdict = |key| figure(&folder, "both.html", key)["changes"][1]["verdict"].clone();
        (json!([verdict("messages.lost"), verdict("grid.loss_kwh")]), exit)
    };
    sweep("--out whole");
    sweep("--set network.link.0.loss=1 --out cut");
    let (verdicts, exit) = compare("whole cut");
    assert_eq!(verdicts[0], "worse");
    assert!(exit.stdout.contains("Worse in cut at 2ms: messages.lost"), "{exit:?}");
    assert!(!exit.stderr.contains("judged"), "{exit:?}");
    assert_eq!(compare("cut whole").0[0], "better");

    let feeder = text(&folder, "ieee13.dss");
    folder.write("ieee13.dss", &format!("{feeder}\nedit load.652 kw=10\n"));
    sweep("--set network.link.0.loss=1 --out edited");
    let (verdicts, exit) = compare("whole edited");
    assert_eq!(verdicts, json!(["worse", "changed"]));
    assert!(exit.stderr.contains("edited differs from whole in grid.feeder"), "{exit:?}");

    let mut summary: Value = serde_json::from_str(&text(&folder, "cut/summary.json")).unwrap();
    summary.as_object_mut().unwrap().remove("measuring").unwrap();
    folder.write("cut/summary.json", &summary.to_string());
    let (verdicts, exit) = compare("whole cut");
    assert_eq!(verdicts[0], "changed");
    assert!(exit.stderr.contains("cut does not say how it measured"), "{exit:?}");
}

/// With no load, the lowest voltage is the source's.
#[test]
fn a_change_within_ten_tolerances_is_not_judged() {
    let folder = Scratch::new();
    folder.write("f.dss", "new circuit.c basekv=10\nset voltagebases=[10]\ncalcvoltagebases");
    let set = "{ device = 'vsource.source', quantity = 'pu', value = 0.97 }";
    folder.write(
        "s.toml",
        &format!("duration = '2s'\ngrid.feeder = 'f.dss'\nevent = [{{ set = {set} }}]"),
    );
    for (pu, tolerance, expected) in
        [(0.969995, 1e-6, "changed"), (0.96998, 1e-6, "worse"), (0.9695, 1e-4, "changed")]
    {
        let rest = format!("s.toml --set grid.tolerance={tolerance} --force");
        succeed(&folder, &command(&format!("run {rest} --out a")));
        succeed(&folder, &command(&format!("run {rest} --set event.0.set.value={pu} --out b")));
        let told = succeed(&folder, &command("compare a b --figure grid.v_min_pu"));
        assert_eq!(told.contains("Worse in b"), expected == "worse", "{told}");

        let vary = format!("--vary event.0.set.value=0.97,{pu} --seeds 1 --out s");
        succeed(&folder, &command(&format!("sweep {rest} {vary}")));
        let changes = &figure(&folder, "s/report.html", "grid.v_min_pu")["changes"];
        assert_eq!(changes[1]["verdict"], expected, "{pu}");
    }
}

#[test]
fn a_key_that_redefines_a_figure_is_no_gain_and_no_harm() {
    let folder = study();
    let verdict = |vary: &str, key: &str| {
        succeed(
            &folder,
            &["sweep", "study.toml", "--seeds=1", "--force", "--out=s", "--vary", vary],
        );
        figure(&folder, "s/report.html", key)["changes"][1]["verdict"].clone()
    };
    let limits = "grid.voltage_limits=[0.99,1.01],[0.5,1.5]";
    assert_eq!(verdict(limits, "grid.voltage_outside_s"), "changed");
    assert_eq!(verdict("duration=2s,3s", "grid.loss_kwh"), "changed");
    assert_eq!(verdict("network.link.0.loss=0,1", "messages.lost"), "worse");
}

#[test]
fn runs_with_other_frequency_limits_are_not_judged_by_them() {
    let folder = Scratch::with_example("microgrid");
    succeed(&folder, &command("run droop.toml --out narrow"));
    let wide = "grid.dynamics.frequency_limits=['50Hz','70Hz']";
    succeed(&folder, &["run", "droop.toml", "--set", wide, "--out", "wide"]);
    let exit = folder.gridloom(&command("compare narrow wide --figure grid.frequency_outside_s"));
    assert_eq!(words(&exit.stdout, "grid.frequency_outside_s")[2], "0");
    assert!(exit.stderr.contains("frequency_outside_s is not judged"), "{exit:?}");
    assert!(!exit.stdout.contains("Better"), "{exit:?}");
}

#[test]
fn a_misspelt_figure_is_named() {
    let folder = study();
    let exit =
        folder.gridloom(&command("sweep study.toml --seeds 1 --figure grid.los_kwh --out s"));
    assert!(exit.stderr.contains("did you mean `grid.loss_kwh`?"), "{exit:?}");
    run(&folder, "a", &[]);
    assert_refused(&folder, &command("compare a a --figure grid.los_kwh"), "`grid.loss_kwh`?");
}

#[test]
fn the_page_of_a_limit_or_a_ranking_replaces_nothing_unasked() {
    let limit =
        "limit ping.toml --key network.ideal.delay --from 0s --to 1s --holds messages.lost<1";
    for (kind, line) in [("limit", limit), ("rank", "rank ping.toml --figure messages.lost")] {
        let folder = ping();
        succeed(&folder, &command(&format!("{line} --json")));
        assert!(!folder.path("results").exists());
        for page in [format!("ping-{kind}.html"), format!("ping-{kind}-2.html")] {
            assert!(succeed(&folder, &command(line)).trim_end().ends_with(&page));
            assert_eq!(page_data(&folder, &format!("results/{page}"), kind)["seeds"], 10);
        }
        folder.write("mine.html", "mine");
        assert_refused(&folder, &command(&format!("{line} --out mine.html")), "is there already");
        assert_refused(&folder, &command(&format!("{line} --out ping.toml --force")), ".html");
        let told = succeed(&folder, &command(&format!("{line} --json --out mine.html --force")));
        assert!(
            serde_json::from_str::<Value>(&told).is_ok() && text(&folder, "mine.html") != "mine"
        );
    }
}
