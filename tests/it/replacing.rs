//! `--force` replaces only what it says.

use crate::relayed::{assert_refused, run, study, succeed, text};

#[test]
fn a_sweep_and_a_run_do_not_replace_each_other() {
    let folder = study();
    let sweep = |out| ["sweep", "study.toml", "--seeds=2", "--force", "--out", out];
    run(&folder, "run", &[]);
    succeed(&folder, &sweep("sweep"));
    assert_refused(&folder, &sweep("run"), "holds the results of a run");
    let onto_sweep = ["run", "study.toml", "--force", "--out", "sweep"];
    assert_refused(&folder, &onto_sweep, "holds the results of a sweep");
    assert!(folder.path("run/messages.csv").exists() && folder.path("sweep/runs.csv").exists());
    assert_refused(&folder, &["explain", "sweep", "0"], "holds a sweep");

    folder.write("mine/journal.jsonl", "{\"day\": 1}\n");
    assert_refused(&folder, &sweep("mine"), "journal.jsonl is in the way");
}

#[test]
fn a_page_takes_the_place_of_no_result_and_no_input() {
    let folder = study();
    folder.write("orders.txt", &text(&folder, "orders.csv"));
    run(&folder, "a", &["--baseline", "--set=agents.dispatch.orders=orders.txt"]);
    run(&folder, "b", &[]);
    let results = ["a/messages.csv", "a/summary.json", "a/comparison.html", "b/report.html"];
    for file in results.into_iter().chain(["orders.txt", "ieee13.dss", "study.toml"]) {
        let before = text(&folder, file);
        for command in [&["report", "a"][..], &["compare", "a", "b"]] {
            let line = [command, &["--force", "--out", file]].concat();
            assert_refused(&folder, &line, "which --force does not replace");
        }
        assert!(text(&folder, file) == before);
    }
    folder.write("mine.html", "mine");
    succeed(&folder, &["compare", "a", "b", "--force", "--out", "mine.html"]);
    succeed(&folder, &["report", "a", "--force", "--out", "a/report.html"]);
}

#[test]
fn an_edited_scenario_is_not_replaced() {
    let folder = study();
    run(&folder, "run", &[]);
    let stored = text(&folder, "run/scenario.toml");
    folder.write("run/scenario.toml", &stored.replace("\"10s\"", "\"20s\""));
    let again = ["run", "study.toml", "--force", "--out", "run"];
    assert_refused(&folder, &again, "scenario.toml has been edited");
    assert!(text(&folder, "run/scenario.toml").contains("20s"));
    assert!(folder.path("run/summary.json").exists());
    folder.write("run/scenario.toml", &stored.replace('\n', "\r\n"));
    succeed(&folder, &again);
}
