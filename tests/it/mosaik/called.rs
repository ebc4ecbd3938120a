//! gridloom's network and grid, called as mosaik calls them.

use gridloom::mosaik::json::from_value;
use gridloom::mosaik::{Call, Role, Simulator};
use serde_json::{Value, json};

use super::{FEEDER, voltage_at};
use crate::support::{Scratch, assert_near, number, read_rows};

struct Called(Simulator);

impl Called {
    fn call(&mut self, name: &str, args: Value, kwargs: Value) -> Result<Value, String> {
        let call = Call { name: name.into(), args: from_value(&args), kwargs: from_value(&kwargs) };
        self.0.call(&call).map(|answer| serde_json::to_value(answer).unwrap())
    }

    /// Endpoints `a` and `b` on an ideal network, with 100 ticks of 1 ms.
    fn network(delay: &str, mut params: Value) -> Called {
        let mut sim = Called(Simulator::new(Role::Network, None));
        params["set"]["network.ideal.delay"] = delay.into();
        params["time_resolution"] = 0.001.into();
        params["until"] = 100.into();
        assert_eq!(sim.call("init", json!(["net"]), params).unwrap()["type"], "event-based");
        sim.call("create", json!([2, "Endpoint"]), json!({ "name": ["a", "b"] })).unwrap();
        sim.call("create", json!([1, "Infrastructure"]), json!({})).unwrap();
        sim.call("setup_done", json!([]), json!({})).unwrap();
        sim
    }

    fn step(&mut self, tick: u64, inputs: Value, max_advance: u64) -> Result<Value, String> {
        self.call("step", json!([tick, inputs, max_advance]), json!({}))
    }

    fn get(&mut self, entity: &str, attribute: &str) -> Value {
        let data = self.call("get_data", json!([{ entity: [attribute, attribute] }]), json!({}));
        data.unwrap()[entity][attribute].clone()
    }

    fn finish(&mut self) -> Value {
        self.call("finish", json!([]), json!({})).unwrap()
    }
}

fn send(from: &str, to: &str) -> Value {
    json!({ from: { "send": { "agents.0": [{ "receiver": to, "content": 1 }] } } })
}

fn change(change: Value) -> Value {
    json!({ "infrastructure": { "change": { "ict.0": change } } })
}

#[test]
fn all_messages_of_a_tick_arrive_at_the_next_whole_tick_with_their_fields() {
    let mut sim = Called::network("10.2ms", json!({}));
    let to_b = |n| json!({ "receiver": "b", "content": { "n": n }, "msg_id": n });
    let inputs =
        json!({ "a": { "send": { "y.0": to_b(3), "x.0": [to_b(1), to_b(2)], "z.0": null } } });
    assert_eq!(sim.step(5, inputs, 100).unwrap(), 16);
    assert_eq!(sim.get("b", "received"), Value::Null);
    sim.step(16, json!({}), 100).unwrap();
    let expected = [1, 2, 3].map(|n| {
        json!({ "msg_id": n, "message_id": n - 1, "sender": "a", "receiver": "b", "sent_s": 0.005,
                "received_s": 0.0152, "sim_time": 16, "content": { "n": n } })
    });
    assert_eq!(sim.get("b", "received"), json!(expected));
    sim.step(17, json!({}), 100).unwrap();
    assert_eq!(sim.get("b", "received"), Value::Null);
}

#[test]
fn an_answer_in_a_further_step_at_one_tick_leaves_at_that_very_instant() {
    let mut sim = Called::network("10ms", json!({}));
    assert_eq!(sim.step(0, send("a", "b"), 100).unwrap(), 10);
    sim.step(10, json!({}), 100).unwrap();
    assert_eq!(sim.get("b", "received")[0]["received_s"], 0.01);
    assert_eq!(sim.step(10, send("b", "a"), 100).unwrap(), 20);

    let mut instant = Called::network("0s", json!({}));
    instant.step(3, send("a", "b"), 100).unwrap();
    assert_eq!(instant.get("b", "received")[0]["received_s"], 0.003);
}

#[test]
fn an_endpoint_with_a_step_size_puts_out_one_list_at_each_multiple() {
    for look_ahead in [false, true] {
        let mut sim = Called(Simulator::new(Role::Network, None));
        let params = json!({ "until": 100, "look_ahead": look_ahead });
        sim.call("init", json!(["net"]), params).unwrap();
        let endpoints = json!({ "name": ["a", "b"], "step_size": 10 });
        sim.call("create", json!([2, "Endpoint"]), endpoints).unwrap();
        sim.call("setup_done", json!([]), json!({})).unwrap();
        let mut step = |tick, inputs, max_advance| {
            let next = sim.step(tick, inputs, max_advance).unwrap();
            let received = sim.get("b", "received");
            let ticks = received.as_array().into_iter().flatten().map(|it| it["sim_time"].clone());
            json!([ticks.collect::<Value>(), next])
        };
        assert_eq!(step(3, send("a", "b"), 6), json!([[], 10]));
        assert_eq!(step(7, send("a", "b"), 100), json!([[], 10]));
        assert_eq!(step(10, json!({}), 100), json!([[3, 7], 99]));
        assert_eq!(step(10, send("a", "b"), 100), json!([[], 20]));
        assert_eq!(step(20, json!({}), 100), json!([[10], 99]));
        assert_eq!(step(30, send("a", "b"), 100), json!([[], 40]));
    }
}

#[test]
fn a_message_from_the_scenarios_own_agent_is_never_put_out_late() {
    let scratch = Scratch::new();
    scratch.write("orders.csv", "time_s,to,device,kw\n2.5,a,heat,7");
    let text = "duration = '10s'\n[[agents.dispatch]]\nname = 'operator'\nnode = 'y'\n\
                orders = 'orders.csv'\nagents = ['a']";
    let start = || {
        let mut sim = Called(Simulator::new(Role::Network, None));
        let params = json!({ "scenario": scratch.write("s.toml", text) });
        assert_eq!(sim.call("init", json!(["net"]), params).unwrap()["type"], "hybrid");
        sim.call("create", json!([1, "Endpoint"]), json!({ "name": "a" })).unwrap();
        sim.call("setup_done", json!([]), json!({})).unwrap();
        sim
    };
    let mut sim = start();
    assert_eq!(sim.step(0, json!({}), 10).unwrap(), 3);
    sim.step(3, json!({}), 10).unwrap();
    assert_eq!(sim.get("a", "received")[0]["sim_time"], 3);
    assert!(start().step(5, json!({}), 10).unwrap_err().contains("reached `a` at 2.5s"));
}

#[test]
fn looking_ahead_skips_idle_ticks_but_never_passes_max_advance_or_an_arrival() {
    let busy = |look_ahead: bool| {
        let traffic = json!([{ "name": "t", "from": "x", "to": "y", "size": 1, "every": "1ms" }]);
        Called::network("30ms", json!({ "look_ahead": look_ahead, "set": { "traffic": traffic } }))
    };
    assert_eq!(busy(false).step(0, send("a", "b"), 100).unwrap(), 1);
    let mut sim = busy(true);
    assert_eq!(sim.step(0, send("a", "b"), 11).unwrap(), 12);
    assert_eq!(sim.step(12, send("b", "a"), 100).unwrap(), 30);
    assert_eq!(sim.step(30, json!({}), 100).unwrap(), 31, "the receiver may answer at once");
    assert_eq!(sim.get("b", "received")[0]["received_s"], 0.03);
    assert_eq!(sim.step(31, json!({}), 100).unwrap(), 42);
    assert!(sim.step(35, send("a", "b"), 100).unwrap_err().contains("leave out `look_ahead`"));
    assert_eq!(sim.finish()["status"], "failed");
}

#[test]
fn background_traffic_needs_steps_only_while_news_may_come() {
    let traffic = json!([{ "name": "t", "from": "x", "to": "y", "size": 1, "every": "1ms" }]);
    let replay = json!({ "compromise": { "node": "a", "replay": "5ms" } });
    let mut by_tcp = send("a", "b");
    by_tcp["a"]["send"]["agents.0"][0]["transport"] = "tcp".into();
    let mut raising = send("a", "b");
    raising["infrastructure"] = change(replay.clone())["infrastructure"].take();
    for (events, inputs, next) in [
        (json!([]), send("a", "b"), 99),
        (json!([]), by_tcp, 3),
        (json!([replay]), send("a", "b"), 3),
        (json!([]), raising, 3),
    ] {
        let set = json!({ "traffic": traffic, "event": events });
        let mut sim = Called::network("2ms", json!({ "set": set }));
        assert_eq!(sim.step(0, inputs, 100).unwrap(), 1);
        sim.step(1, json!({}), 100).unwrap();
        assert_eq!(sim.step(2, json!({}), 100).unwrap(), next);
    }
}

#[test]
fn a_disconnected_or_crashed_endpoint_loses_messages_visibly_until_it_is_back() {
    let mut sim = Called::network("0s", json!({}));
    let mut fate_after = |tick, what| {
        sim.step(tick, change(what), 100).unwrap();
        sim.step(tick, send("a", "b"), 100).unwrap();
        (sim.get("a", "lost")[0]["cause"].clone(), sim.get("b", "received").is_array())
    };
    assert_eq!(fate_after(1, json!({ "disconnect": "b" })), ("node_down".into(), false));
    assert_eq!(fate_after(2, json!([{ "reconnect": "b" }])), (Value::Null, true));
    assert_eq!(fate_after(3, json!({ "id": "x", "crash": "a" })), ("agent_down".into(), false));
    assert_eq!(fate_after(4, json!({ "end": "x" })), (Value::Null, true));
    let error = sim.step(5, change(json!({ "reconnect": "b" })), 100).unwrap_err();
    assert!(error.contains("from `ict.0`: no change that holds"), "{error}");
}

#[test]
fn tcp_tells_its_sender_when_it_gives_up() {
    let network = json!({
        "node": [{ "name": "a" }, { "name": "b" }],
        "link": [{ "between": ["a", "b"], "rate": "1Mbps" }],
    });
    let params = json!({ "until": 10_000, "look_ahead": true, "set": { "network": network } });
    let mut sim = Called(Simulator::new(Role::Network, None));
    sim.call("init", json!(["net"]), params).unwrap();
    sim.call("create", json!([2, "Endpoint"]), json!({ "name": ["a", "b"], "transport": "tcp" }))
        .unwrap();
    sim.call("setup_done", json!([]), json!({})).unwrap();
    let mut inputs = send("a", "b");
    inputs["infrastructure"] = change(json!({ "cut": ["a", "b"] }))["infrastructure"].take();
    let next = sim.step(0, inputs, 10_000).unwrap().as_u64().unwrap();
    sim.step(next, json!({}), 10_000).unwrap();
    let failed = &sim.get("a", "failed")[0];
    assert_eq!((&failed["cause"], &failed["content"]), (&"connect_timeout".into(), &1.into()));
    assert_eq!(failed["failed_s"].as_f64().unwrap().ceil(), next as f64);
}

#[test]
fn a_run_is_complete_only_if_mosaik_made_its_last_step() {
    for (is_whole, status) in [(true, "complete"), (false, "interrupted")] {
        let scratch = Scratch::new();
        let mut sim = Called::network("1ms", json!({ "out": scratch.path("out") }));
        sim.step(0, send("a", "b"), 100).unwrap();
        assert_eq!(sim.step(1, json!({}), 100).unwrap(), 99);
        is_whole.then(|| assert_eq!(sim.step(99, json!({}), 100).unwrap(), Value::Null));
        assert_eq!(sim.finish()["status"], status);
        assert_eq!(sim.0.take_warnings().is_empty(), is_whole);
        assert_eq!(read_rows(&scratch.path("out/messages.csv"))[0]["received_s"], "0.001000000");
    }
}

#[test]
fn a_persistent_output_is_refused_but_a_message_that_is_sent_again_is_not() {
    let mut persistent = Called::network("3ms", json!({}));
    assert_eq!(persistent.step(0, send("a", "b"), 9).unwrap(), 3);
    let error = persistent.step(3, send("a", "b"), 9).unwrap_err();
    assert!(error.contains("from `agents.0`") && error.contains("`non-persistent`"), "{error}");

    let mut busy = Called::network("3ms", json!({}));
    for tick in [0, 1, 3] {
        busy.step(tick, send("a", "b"), tick).unwrap();
    }
    assert!(busy.step(4, send("a", "b"), 4).unwrap_err().contains("`non-persistent`"));

    // The second sender is overlooked in `max_advance`, as one in another process can be.
    for max_advance in [|tick| tick, |_| 100] {
        let mut periodic = Called::network("3ms", json!({}));
        for tick in 0..6 {
            periodic.step(tick, send("a", "b"), max_advance(tick)).unwrap();
        }
        assert_eq!(periodic.finish()["messages"]["sent"], 6);
    }
}

#[test]
fn a_world_that_stops_at_its_goal_is_complete_if_it_said_that_it_might() {
    for (ends_early, status) in [(true, "complete"), (false, "interrupted")] {
        let mut sim = Called::network("1ms", json!({ "ends_early": ends_early }));
        sim.step(20, send("a", "b"), 100).unwrap();
        let summary = sim.finish();
        assert_eq!((&summary["status"], &summary["simulated_s"]), (&status.into(), &0.02.into()));
        let advice = sim.0.take_warnings().concat();
        assert_eq!(advice.ends_with("with `ends_early=True`"), !ends_early, "{advice}");
        assert!(!advice.contains("`until`"), "{advice}");
    }
    let mut unstepped = Called::network("1ms", json!({ "ends_early": true }));
    assert_eq!(unstepped.finish()["status"], "interrupted");
}

/// What `b` gets of these contents past a falsifier, and the simulator afterwards.
fn falsified(falsify: Value, contents: &[Value]) -> (Vec<Value>, Called) {
    let event = json!([{ "compromise": { "node": "a", "falsify": falsify } }]);
    let mut sim = Called::network("1ms", json!({ "set": { "event": event } }));
    let messages: Value =
        contents.iter().map(|it| json!({ "receiver": "b", "content": it })).collect();
    sim.step(0, json!({ "a": { "send": { "x.0": messages } } }), 100).unwrap();
    sim.step(1, json!({}), 100).unwrap();
    let received = sim.get("b", "received");
    let seen = |it: &Value| json!([it["content"], it["is_falsified"]]);
    (received.as_array().unwrap().iter().map(seen).collect(), sim)
}

#[test]
fn a_falsifier_changes_json_text_and_marks_any_other_text() {
    let contents = [json!(r#"{"kw": 5}"#), json!({ "kw": 5 }), json!("\u{8}\u{5}")];
    let (seen, mut sim) = falsified(json!({ "field": "*", "value": 0 }), &contents);
    let expected = [json!(r#"{"kw":0}"#), json!({ "kw": 0 }), contents[2].clone()];
    assert_eq!(seen, expected.map(|content| json!([content, true])));
    assert_eq!(sim.finish()["messages"]["attacked"], 3);

    let (seen, mut sim) = falsified(json!({ "field": "kvar", "value": 0 }), &contents);
    assert_eq!(seen, contents.map(|content| json!([content, null])));
    sim.step(99, json!({}), 100).unwrap();
    sim.finish();
    assert!(sim.0.take_warnings().concat().contains("falsified nothing"));
}

#[test]
fn a_run_that_never_began_says_why_and_only_its_caller_says_error() {
    let scratch = Scratch::new();
    let params = json!({ "until": 1, "out": scratch.path("out") });
    Called::network("1ms", params.clone()).finish();
    let mut second = Called(Simulator::new(Role::Network, None));
    second.call("init", json!(["net"]), params).unwrap();
    let cause = second.call("setup_done", json!([]), json!({})).unwrap_err();
    assert!(cause.contains("`force`"), "{cause}");
    let error = second.call("finish", json!([]), json!({})).unwrap_err();
    assert_eq!(error, format!("the run never began: {cause}"));

    let mut third = Called(Simulator::new(Role::Network, None));
    let error = third.call("init", json!(["net"]), json!({ "until": 1, "set": { "sed": 1 } }));
    assert!(error.as_ref().unwrap_err().starts_with("unknown key `sed`"), "{error:?}");
}

#[test]
fn only_the_last_round_of_a_loop_is_recorded() {
    for (every, times) in [("change", vec![0.0, 1.0]), ("1s", vec![0.0, 1.0, 2.0])] {
        let scratch = Scratch::new();
        scratch.write("f.dss", FEEDER);
        let text = format!(
            "duration = '3s'\ngrid = {{ feeder = 'f.dss', tolerance = 1e-10 }}\n\
             record = {{ every = '{every}', voltages = ['b.1'] }}"
        );
        let mut sim = Called(Simulator::new(Role::Grid, None));
        let params =
            json!({ "scenario": scratch.write("s.toml", &text), "out": scratch.path("out") });
        sim.call("init", json!(["grid"]), params).unwrap();
        sim.call("create", json!([1, "Device"]), json!({ "name": "load.home" })).unwrap();
        for (tick, kw) in [(0, 10), (1, 90), (1, 2), (1, 30), (2, 30)] {
            sim.step(tick, json!({ "load.home": { "kw": { "x.0": kw } } }), 3).unwrap();
        }
        let metrics = &sim.finish()["grid"];
        assert_near(metrics["v_min_pu"].as_f64().unwrap(), voltage_at(30.0), 1e-7);
        let rows = read_rows(&scratch.path("out/grid.csv"));
        assert_eq!(rows.iter().map(|row| number(row, "time_s")).collect::<Vec<_>>(), times);
        assert_near(number(&rows[1], "v_pu:b.1"), voltage_at(30.0), 1e-7);
    }
}

#[test]
fn wrong_parameters_and_messages_are_named() {
    let init =
        |params| Called(Simulator::new(Role::Network, None)).call("init", json!(["n"]), params);
    assert!(init(json!({ "until": 1, "lookahead": true })).unwrap_err().contains("`look_ahead`?"));
    assert!(init(json!({})).unwrap_err().contains("give mosaik's `until`"));
    assert!(init(json!({ "time_resolution": 1.0 / 3.0 })).unwrap_err().contains("nanoseconds"));
    let forged = json!({ "a": { "send": { "s.0": { "receiver": "a", "sender": "b" } } } });
    for (tick, inputs, expected) in [
        (0, send("a", "bb"), "no agent named `bb`"),
        (0, forged, "as its `sender`"),
        (0, json!({ "a": { "send": { "s.0": 4 } } }), "4 is not a dict"),
        (0, change(json!({ "disconect": "a" })), "unknown field `disconect`"),
        (100, send("a", "b"), "the run has ended at 100ms"),
    ] {
        let error = Called::network("1ms", json!({})).step(tick, inputs, 100).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn the_grid_adds_up_its_sources_and_steps_at_its_own_events() {
    let scratch = Scratch::new();
    scratch.write("f.dss", FEEDER);
    let text = "duration = '60s'\ngrid = { feeder = 'f.dss', tolerance = 1e-10 }\n\
                [[event]]\nat = '20.5s'\nopen = 'line.l'";
    let mut sim = Called(Simulator::new(Role::Grid, None));
    let params = json!({ "time_resolution": 1.0, "scenario": scratch.write("s.toml", text) });
    let meta = sim.call("init", json!(["grid"]), params).unwrap();
    assert_eq!(meta["type"], "hybrid");
    let lists = |model: &str, list: &str, name: &str| {
        meta["models"][model][list].as_array().unwrap().contains(&name.into())
    };
    assert!(lists("Device", "attrs", "served") && !lists("Device", "trigger", "served"));
    assert!(lists("Device", "trigger", "kw") && lists("Grid", "attrs", "loss_kw"));
    let mut create = |model, name| sim.call("create", json!([1, model]), json!({ "name": name }));
    assert_eq!(create("Bus", "B").unwrap()[0]["eid"], "bus.b");
    assert!(create("Device", "load.hom").unwrap_err().contains("load.home"));
    create("Device", "load.home").unwrap();
    for (tick, sources, kw) in [
        (0, json!({ "x.0": null }), 10.0),
        (1, json!({ "x.0": 20, "y.0": 30.0 }), 50.0),
        (2, json!({ "x.0": 5 }), 35.0),
        (3, json!({ "x.0": null, "y.0": null }), 10.0),
    ] {
        assert_eq!(sim.step(tick, json!({ "load.home": { "kw": sources } }), 60).unwrap(), 21);
        assert_near(sim.get("bus.b", "v_pu").as_f64().unwrap(), voltage_at(kw), 1e-7);
    }
    sim.step(21, json!({}), 60).unwrap();
    assert_eq!(sim.get("bus.b", "v_pu"), 0.0);
    let both = json!({ "load.home": { "enabled": { "x.0": true, "y.0": true } } });
    assert!(sim.step(22, both, 60).unwrap_err().contains("only powers are added up"));
}

#[test]
fn the_grid_steps_at_each_tick_while_stored_energy_is_read() {
    let scratch = Scratch::new();
    let store = "new storage.s bus1=b phases=1 kv=0.23 kwrated=3.6 kwhrated=10 %stored=50 \
                 %effdischarge=100 %idlingkw=0 state=discharging";
    scratch.write("f.dss", &format!("{FEEDER}\n{store}"));
    let scenario = scratch.write("s.toml", "duration = '60s'\ngrid.feeder = 'f.dss'");
    for (attribute, next_ticks) in [("stored_kwh", [1, 2]), ("kw", [1, 59])] {
        let mut sim = Called(Simulator::new(Role::Grid, None));
        sim.call("init", json!(["grid"]), json!({ "scenario": scenario })).unwrap();
        sim.call("create", json!([1, "Device"]), json!({ "name": "storage.s" })).unwrap();
        for (tick, next) in (0..).zip(next_ticks) {
            assert_eq!(sim.step(tick, json!({}), 60).unwrap(), next);
            // 3.6 kW take 1 Wh in each second.
            let expected = if attribute == "kw" { 3.6 } else { 5.0 - 0.001 * tick as f64 };
            assert_near(sim.get("storage.s", attribute).as_f64().unwrap(), expected, 1e-5);
        }
    }
}
