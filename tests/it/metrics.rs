//! Experiments and comparisons take each metric's meaning from its definition.

use std::fs;

use gridloom::experiments::{Design, RankBy, Runner, Sweep, Threads};
use gridloom::metric::{Absent, MetricDef, Worse};
use gridloom::metric_table::{MetricTable, Verdict};
use gridloom::{Agent, AgentResult, Context, InputError, Message, Placement, Scenario, Study};
use gridloom::{StoredRun, Time};
use serde_json::{Value, json};

use crate::relayed::{json, page_data, run, study, succeed, words};
use crate::support::{Scratch, number, read_rows};

/// Says hello once, to `listener`.
struct Caller;

impl Agent for Caller {
    fn on_start(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        ctx.send(ctx.agent("listener")?, 1.0).map(drop)
    }
}

/// Reports when it was called, under a name that suggests the opposite direction of harm.
struct Listener;

impl Agent for Listener {
    fn on_start(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        ctx.report("undeclared_kwh", 0);
        ctx.declare(
            "delivery",
            MetricDef::new("Called at", "s").worse(Worse::Higher).absent(Absent::Never),
        )
    }

    fn on_message(&mut self, ctx: &mut Context<'_>, _: &Message) -> AgentResult {
        ctx.report("undeclared_kwh", 1);
        ctx.report("delivery", ctx.now().secs_f64());
        Ok(())
    }
}

fn with_call(scenario: &Scenario) -> Result<Study, InputError> {
    scenario.build_with(|assembly| {
        let (a, b) = (assembly.node("a")?, assembly.node("b")?);
        assembly.add_agent(Placement::new("caller", a), Box::new(Caller))?;
        assembly.add_agent(Placement::new("listener", b), Box::new(Listener))?;
        Ok(())
    })
}

/// One message, which takes 2 s.
fn call() -> (Scenario, impl Runner) {
    let text = "duration = '5s'\n[network]\nengine = 'ideal'\nideal.delay = '2s'\n\
                node = [{ name = 'idle' }, { name = 'a' }, { name = 'b' }]";
    let Threads { count, stop, .. } = Threads::default();
    (Scenario::parse(text, "").unwrap(), Threads { count, stop, build: with_call })
}

fn command(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

#[test]
fn a_metric_that_some_seeds_lack_has_no_plain_mean() {
    let ((scenario, runner), folder) = (call(), Scratch::new());
    let losses = ["0", "0.5", "1", "7"].map(String::from).to_vec();
    let design = Design::list(vec![("network.ideal.loss".into(), losses)], 1..=20).unwrap();
    let sweep = Sweep::run(&scenario, design, &runner).unwrap();
    sweep.store(&mut gridloom::Folder::create(&folder.path("out"), false).unwrap()).unwrap();

    let arrived = (20.0 * sweep.mean(1, "messages.delivered").value.unwrap().mean).round();
    assert!(arrived > 1.0 && arrived < 20.0);
    let means = read_rows(&folder.path("out/means.csv"));
    let rows = |metric: &str| -> Vec<String> {
        let columns = "runs never_runs missing_runs failed_runs mean difference partial_mean";
        let rows = means.iter().filter(|row| row["figure"] == metric);
        rows.map(|row| command(columns).iter().map(|it| &*row[*it]).collect::<Vec<_>>().join(","))
            .collect()
    };
    let lost = 20.0 - arrived;
    let half = format!("{arrived},{lost},0,0,,,2.0");
    assert_eq!(
        rows("agents.listener.delivery"),
        ["20,0,0,0,2.0,0.0,", &half, "0,20,0,0,,,", "0,0,0,20,,,"]
    );
    assert_eq!(rows("messages.delay_ms.max")[1], format!("{arrived},0,{lost},0,,,2000.0"));

    let drawn = page_data(&folder, "out/report.html", "sweep");
    let mut metrics = drawn["figures"].as_array().unwrap().iter();
    let metric = metrics.clone().find(|it| it["key"] == "agents.listener.delivery").unwrap();
    assert_eq!([&metric["label"], &metric["means"][1]], [&json!("Called at"), &Value::Null]);
    assert_eq!(metric["gaps"][1]["runs"], format!("{arrived} of 20 runs; {lost} never"));
    assert_eq!(
        metric["gaps"][3],
        json!({ "partial": null, "runs": "0 of 20 runs; 20 failed", "never": 0 })
    );
    assert!(metrics.all(|it| it["key"] != "simulated_s"), "a failed run makes nothing vary");
}

#[test]
fn the_terminal_says_how_many_runs_gave_a_metric() {
    let folder = Scratch::with_example("outage-cascade");
    let ask = "battery.toml --set duration=2min --seeds 2";
    let metric = "agents.restoration.restored_s";
    let told = succeed(
        &folder,
        &command(&format!("sweep {ask} --vary network.link.0.loss=1 --figure {metric}")),
    );
    assert_eq!(words(&told, "1").join(" "), "1 never in 2 runs");

    // Never is later than any time, and is not an unknown metric.
    let ask =
        format!("limit {ask} --json --key network.link.0.loss --from 1 --to 1 --steps 1 --holds");
    for (condition, holds) in [(">100", true), ("<100", false)] {
        let told = succeed(&folder, &command(&format!("{ask} {metric}{condition}")));
        let probe = &serde_json::from_str::<Value>(&told).unwrap()["probes"][0];
        assert_eq!([&probe["holds"], &probe["runs_without_figure"]], [&json!(holds), &json!(2)]);
    }
}

#[test]
fn rank_takes_the_direction_of_harm_from_the_definition_or_asks_for_it() {
    let (scenario, runner) = call();
    let rank = |metric: &str, lower_is_worse| {
        let (metric, seeds) = (format!("agents.listener.{metric}"), vec![1]);
        let (at, until) = (Time::ZERO, None);
        let question = RankBy {
            metric,
            lower_is_worse,
            nodes: true,
            links: false,
            group: None,
            at,
            until,
            seeds,
        };
        let ranking = question.run(&scenario, &runner).map_err(|error| error.to_string())?;
        Ok::<_, String>(ranking.parts.iter().map(|it| &*it.name).collect::<Vec<_>>().join(" "))
    };
    assert_eq!(rank("delivery", None).unwrap(), "a b idle");
    assert_eq!(rank("delivery", Some(true)).unwrap(), "idle a b");
    assert!(rank("undeclared_kwh", None).unwrap_err().contains("--worse"));
    assert_eq!(rank("undeclared_kwh", Some(true)).unwrap(), "a b idle");
}

#[test]
fn rank_puts_the_failure_that_stops_all_orders_or_readings_first() {
    for (example, ask) in [
        (
            "outage-cascade",
            "manual.toml --set duration=20min --figure agents.metering.readings_received",
        ),
        ("voltage-attack", "control.toml --set duration=5s --figure agents.voltage.orders_applied"),
    ] {
        let ask = format!("rank {ask} --seeds 1 --only nodes --json");
        let told = succeed(&Scratch::with_example(example), &command(&ask));
        let ranking: Value = serde_json::from_str(&told).unwrap();
        let all = ranking["undisturbed"]["mean"].as_f64().unwrap();
        assert!(all > 0.0 && ranking["parts"][0]["change"]["mean"] == -all, "{told}");
    }
}

#[test]
fn varied_numbers_stay_numbers_and_names_stay_text() {
    let folder = study();
    folder.write(
        "wind.toml",
        "extends = 'study.toml'\ngrid.wind = [{ name = 'w', bus = '680', power = '100kW', speed = { file = 'wind.csv' } }]",
    );
    let ask = "sweep wind.toml --seeds 1 --list --out out --vary grid.wind.0.power_factor=-0.9,1 \
               --vary network.link.0.delay=5ms,1s --vary agents.dispatch.0.name==a,-b";
    succeed(&folder, &command(ask));
    for table in ["out/runs.csv", "out/means.csv"] {
        let first = &read_rows(&folder.path(table))[0];
        assert_eq!(first["grid.wind.0.power_factor"], "-0.9");
        assert_eq!(
            (&*first["network.link.0.delay"], number(first, "network.link.0.delay_s")),
            ("5ms", 0.005)
        );
        assert_eq!(first["agents.dispatch.0.name"], "'=a");
    }
    succeed(&folder, &["report", "out"]);
    let points = &page_data(&folder, "out/report.html", "sweep")["points"];
    assert_eq!(*points, json!([["-0.9", "5ms", "=a"], ["1", "1s", "-b"]]));
}

#[test]
fn a_sweep_passes_on_its_runs_warnings() {
    let folder = study();
    // At the second point the cut begins after the run has ended.
    let ask =
        "sweep study.toml --seeds 2 --out out --set event.0.until=30s --vary event.0.at=4s,20s";
    let exit = folder.gridloom(&command(ask));
    let tail = "(in 2 of 4 runs; the first: event.0.at=20s, seed 1)";
    assert!(exit.stderr.contains(tail), "{exit:?}");
    assert!(json(&folder, "out/summary.json")["warnings"].to_string().contains(tail));
}

/// The verdicts on a metric in the page of a comparison.
fn verdicts(folder: &Scratch, key: &str) -> Value {
    let report = page_data(folder, "comparison.html", "report");
    let mut rows = report["figures"]["rows"].as_array().unwrap().iter();
    rows.find(|row| row["key"] == key).unwrap_or_else(|| panic!("no {key}"))["verdicts"].clone()
}

#[test]
fn every_run_of_a_comparison_is_judged_and_floods_are_kept_apart() {
    let folder = study();
    run(&folder, "cut", &[]);
    run(&folder, "whole", &["--set", "event=[]"]);
    let flood = "event=[{ at = '2s', until = '3s', flood = { from = 'relay', to = '671', rate = '2Mbps' } }]";
    run(&folder, "flooded", &["--set", flood]);
    let told = succeed(&folder, &["compare", "whole", "cut", "flooded"]);
    assert_eq!(verdicts(&folder, "without_floods.lost"), json!(["same", "worse", "same"]));
    assert_eq!(verdicts(&folder, "messages.delivered"), json!(["same", "changed", "changed"]));
    assert_eq!(verdicts(&folder, "flows.flood.lost"), json!(["same", "same", "changed"]));
    assert!(words(&told, "Worse in cut:").iter().any(|it| it.starts_with("without_floods.lost")));
    let charts = json(&folder, "flooded/charts.json");
    assert_eq!(charts["messages_without_floods"], charts["flows"]["operator"]);
    assert_eq!(charts["worst_nodes"][0]["lost"], 0);

    let vary = flood.replace("event=", "event=[],");
    succeed(&folder, &["sweep", "study.toml", "--seeds", "1", "--out", "both", "--vary", &vary]);
    let runs = read_rows(&folder.path("both/runs.csv"));
    assert_eq!(
        runs.iter().map(|row| number(row, "without_floods.sent")).collect::<Vec<_>>(),
        [3.0; 2]
    );
}

#[test]
fn runs_under_other_limits_or_on_another_feeder_are_not_judged() {
    let folder = study();
    run(&folder, "first", &["--set", "grid.voltage_limits=[0.999, 1.001]"]);
    run(&folder, "lax", &["--set", "grid.voltage_limits=[0.5, 1.5]", "--set", "event=[]"]);
    let exit = folder.gridloom(&["compare", "first", "lax", "--force"]);
    assert!(exit.stderr.contains("lax has grid.voltage_limits = [0.5, 1.5]"), "{exit:?}");
    assert_eq!(verdicts(&folder, "grid.voltage_outside_s"), json!(["same", "changed"]));
    assert_eq!(verdicts(&folder, "grid.loss_kwh"), json!(["same", "better"]));

    fs::copy(folder.path("feeder.dss"), folder.path("renamed.dss")).unwrap();
    run(&folder, "same", &[]);
    run(&folder, "renamed", &["--set", "grid.feeder=renamed.dss"]);
    let included = fs::read_to_string(folder.path("ieee13.dss")).unwrap();
    folder.write("ieee13.dss", &format!("{included}\nedit load.652 kw=10\n"));
    run(&folder, "edited", &[]);
    folder.gridloom(&["compare", "same", "renamed", "edited", "--force"]);
    let warning = "edited ran on another feeder than same, so the grid's figures are not judged";
    assert_eq!(page_data(&folder, "comparison.html", "report")["warnings"], json!([warning]));
    assert_eq!(verdicts(&folder, "grid.loss_kwh"), json!(["same", "same", "changed"]));
}

#[test]
fn a_folder_of_format_1_gets_the_definitions_of_its_built_in_agents() {
    let folder = Scratch::new();
    let old = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/format-1/summary.json");
    let mut summary: Value = serde_json::from_str(&fs::read_to_string(old).unwrap()).unwrap();
    let runs = [json!(3.0), Value::Null].map(|finished| {
        let metrics = json!({ "finished_s": finished });
        summary["agents"] = json!({ "talks": metrics, "mine": metrics });
        folder.write("summary.json", &summary.to_string());
        let agents =
            "agents = { negotiation = [{ name = 'talks' }], python = [{ name = 'mine' }] }";
        folder.write("scenario.toml", agents);
        StoredRun::open(&folder.path("")).unwrap().summary
    });
    let table = MetricTable::new(&[&runs[0], &runs[1]]);
    let [talks, mine] = table.rows.last_chunk().unwrap();
    assert_eq!((&talks.values[1], talks.verdicts[1]), (&json!("never"), Verdict::Worse));
    assert_eq!(
        (&mine.values[1], mine.verdicts[1], &*mine.def.unit),
        (&Value::Null, Verdict::Changed, "")
    );
}

#[test]
fn a_comparison_across_releases_says_so() {
    let folder = study();
    run(&folder, "new", &[]);
    let old = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/format-1");
    let exit = folder.gridloom(&["compare", old, "new"]);
    assert!(exit.stderr.contains("new and format-1 are from releases whose"), "{exit:?}");
}

#[test]
fn the_metrics_of_several_feeders_combine_as_defined() {
    use gridloom::metric::{Combine, table};
    let folder = Scratch::with_example("demand-response");
    let feeders = "[{ name = 'a', feeder = 'ieee13.dss' }, { name = 'b', feeder = 'ieee34.dss' }]";
    folder.write("study.toml", &format!("duration = '1min'\ngrid.feeders = {feeders}"));
    run(&folder, "out", &[]);
    let grid = &json(&folder, "out/summary.json")["grid"];
    let mut checked = 0;
    for (name, def) in table::GRID {
        let each = ["a", "b"].iter().filter_map(|feeder| grid["feeders"][feeder][name].as_f64());
        let expected = match def.combine {
            Combine::Sum => each.reduce(|a, b| a + b),
            Combine::Min => each.reduce(f64::min),
            Combine::Max => each.reduce(f64::max),
            _ => continue,
        };
        assert_eq!(grid[name].as_f64(), expected, "{name}");
        checked += usize::from(expected.is_some());
    }
    assert!(checked >= 10);
}
