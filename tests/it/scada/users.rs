//! Agents that work through the master's picture.

use gridloom::{Agent, AgentResult, Context, Placement, Time};

use super::*;

/// Sheds its load once the master has heard that the line is open, and records the picture.
struct Operator;

impl Agent for Operator {
    fn on_start(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        let closed = ctx.point("scada.line.to4", "closed")?;
        assert!(ctx.read(closed)?.is_nan() && ctx.point("scada.bus.s1", "v_pu").is_err());
        ctx.at(Time::from_secs(50), 0);
        ctx.watch(closed, 0.5, 0).map(drop)
    }

    fn on_watch(&mut self, ctx: &mut Context<'_>, _: u64, _: f64) -> AgentResult {
        let load = ctx.point("scada.load.s3", "kw")?;
        ctx.set(load, 10.0)
    }

    fn on_timer(&mut self, ctx: &mut Context<'_>, _: u64) -> AgentResult {
        for quantity in ["closed", "closed.age_s", "closed.good"] {
            let (point, series) = (ctx.point("scada.line.to4", quantity)?, ctx.series(quantity));
            let value = ctx.read(point)?;
            ctx.record(series, value)?;
        }
        Ok(())
    }
}

#[test]
fn an_agent_on_the_master_s_node_watches_reads_and_commands() {
    let scratch = Scratch::with_example("scada");
    let scenario = scenario(&scratch, "iec104", "", "[[event]]\nat = '20s'\nopen = 'line.to4'");
    let study = scenario.build_with(|assembly| {
        let node = assembly.node("control")?;
        assembly.add_agent(Placement::new("operator", node), Box::new(Operator))?;
        Ok(())
    });
    let results = Results::driven(study.unwrap(), |run| run.run_to_end(|_| {}));
    assert_eq!(actions(&results), [(20.08, 10.0)]);
    let rows =
        results.rows("series.csv").into_iter().filter(|row| row["time_s"].starts_with("50."));
    assert_eq!(Vec::from_iter(rows.map(|row| number(&row, "value"))), [0.0, 30.0, 1.0]);
}

fn over_scada(example: &str, file: &str, kind: &str, system: &str, more: &str) -> Results {
    let scratch = Scratch::with_example(example);
    let text = std::fs::read_to_string(scratch.path(file)).unwrap();
    assert!(text.contains(&format!("[[agents.{kind}]]")));
    scratch.write(
        file,
        &format!("{text}scada = 'scada'\n[[agents.scada]]\nname = 'scada'\n{system}\n{more}"),
    );
    Results::of(&scratch.load(file, &[]))
}

#[test]
fn voltage_control_holds_its_band_over_each_protocol_unless_it_is_lied_to() {
    let run = |protocol, more| {
        let system = format!("node = 'station'\noutstations = 'farm*'\nprotocol = '{protocol}'");
        over_scada("voltage-attack", "control.toml", "voltage_control", &system, more)
    };
    for protocol in PROTOCOLS {
        // With no control the voltage is above 1.05 pu for 201 s, and reaches 1.11 pu.
        let results = run(protocol, "");
        assert_eq!(results.metric("/grid/voltage_outside_s"), 0.0, "{protocol}");
        assert_eq!(results.metric("/agents/voltage/fallback_s"), 0.0, "{protocol}");
    }
    let lie = "[[event]]\ncompromise = { node = 'station', falsify = { point = 'v_pu:*', value = 1.02 } }";
    assert_near(run("iec104", lie).metric("/grid/v_max_pu"), 1.11, 5e-3);
}

#[test]
fn a_map_with_the_points_of_restoration_can_be_given_again() {
    let system = "node = 'control'\noutstations = ['sub', 'a?', 'b?']\nprotocol = 'dnp3'";
    let run =
        |more: &str| over_scada("outage-cascade", "battery.toml", "restoration", system, more);
    let (derived, scratch) = (run(""), Scratch::with_example("scada"));
    scratch.write("map.csv", &derived.text("points.csv"));
    let given = run(&format!("points = '{}'", scratch.path("map.csv").display()));
    assert_eq!(given.text("actions.csv"), derived.text("actions.csv"));
}

#[test]
fn restoration_takes_the_same_steps_over_each_protocol() {
    let steps = |results: &Results| {
        let rows =
            results.rows("actions.csv").into_iter().filter(|row| row["quantity"] == "closed");
        let mut steps = Vec::from_iter(rows.map(|row| {
            (number(&row, "time_s") > 3660.0, row["device"].clone(), row["value"].clone())
        }));
        steps.sort();
        steps
    };
    let plain = Results::of(&Scratch::with_example("outage-cascade").load("battery.toml", &[]));
    assert_eq!(steps(&plain).len(), 7, "four to restore, and three to return");
    for protocol in PROTOCOLS {
        let system =
            format!("node = 'control'\noutstations = ['sub', 'a?', 'b?']\nprotocol = '{protocol}'");
        let results = over_scada("outage-cascade", "battery.toml", "restoration", &system, "");
        assert_eq!(steps(&results), steps(&plain), "{protocol}");
        for name in ["faulted_buses", "switching_orders", "dark_kw", "silent_switches"] {
            assert_eq!(
                results.summary.agents["restoration"][name],
                plain.summary.agents["restoration"][name]
            );
        }
    }
}

#[test]
fn a_report_that_changes_between_two_reads_of_a_poll_waits_for_the_next() {
    let scratch = Scratch::new();
    scratch.write(
        "ring.dss",
        "new circuit.ring basekv=12.47 bus1=sub
         new line.a bus1=sub bus2=a switch=yes
         new line.b bus1=sub bus2=b switch=yes
         new line.c bus1=sub bus2=c switch=yes
         new line.cable bus1=c bus2=c1 length=0.1
         new line.section bus1=c1 bus2=c2 switch=yes
         new line.tie bus1=c2 bus2=a switch=yes
         open line.tie
         new load.c2 bus1=c2 kv=12.47 kw=10
         set voltagebases=[12.47]
         calcvoltagebases",
    );
    let run = |at: &str| {
        Results::of(&scratch.parse(&format!(
            "duration = '30s'
             grid = {{ feeder = 'ring.dss', protection = ['line.?'] }}
             event = [{{ at = '{at}', fault = 'line.cable' }}]
             [network]
             node = [{{ name = 'control' }}, {{ name = 'sub' }}, {{ name = 'c1' }}, {{ name = 'c2' }}]
             link = [
               {{ between = ['control', 'sub'], rate = '10Mbps', delay = '50ms' }},
               {{ between = ['control', 'c1'], rate = '10Mbps', delay = '50ms' }},
               {{ between = ['control', 'c2'], rate = '10Mbps', delay = '50ms' }},
             ]
             [agents]
             scada = [{{ name = 'scada', node = 'control', protocol = 'modbus', outstations = ['sub', 'c?'] }}]
             restoration = [{{ name = 'r', node = 'control', scada = 'scada', switches = ['line.?', 'line.section', 'line.tie'] }}]"
        )))
    };
    // The third breaker's report spans the reads that reach `sub` at 10.05 s and at 10.15 s.
    let (between, after) = (run("10.1s"), run("10.3s"));
    let rows = between.rows("points.csv").into_iter();
    let own = rows.filter(|row| row["target"] == "line.c" && row["kind"] == "analogue");
    let report = own.filter(|row| row["quantity"].starts_with("report_"));
    let addresses = Vec::from_iter(report.map(|row| number(&row, "address")));
    assert!(addresses.contains(&122.0) && addresses.contains(&124.0), "{addresses:?}");
    for results in [between, after] {
        assert_near(results.metric("/agents/r/trips/0/heard_s"), 11.15, 0.06);
        assert_eq!(results.metric("/agents/r/switching_orders"), 2.0);
        assert_eq!(results.metric("/agents/r/dark_kw"), 0.0);
    }
}
