//! The ways to falsify a payload, and the table that shows it, against hand arithmetic.

use gridloom::event::Intercepted;
use gridloom::{
    Agent, AgentResult, Context, Discard, Message, Payload, Placement, RunError, Scenario, Study,
    Time,
};

use crate::support::{Results, Row, Scratch, assert_near, number};

/// A message takes 2 ms, and next to nothing on the wire.
const SCENARIO: &str = "
    duration = '10s'
    record = { payloads = ['a', 'c'], report = false }
    [network]
    node = [{ name = 'a' }, { name = 'b' }, { name = 'c' }, { name = 'router', kind = 'router' }]
    link = [
      { between = ['a', 'router'], rate = '1000Gbps', delay = '1ms' },
      { between = ['c', 'router'], rate = '1000Gbps', delay = '1ms' },
      { between = ['router', 'b'], rate = '1000Gbps', delay = '1ms' },
    ]
";

/// In each second it sends `b` the time plus its offset as `kw`.
struct Sender(f64);

impl Agent for Sender {
    fn on_start(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        self.on_timer(ctx, 0)
    }

    fn on_timer(&mut self, ctx: &mut Context<'_>, _: u64) -> AgentResult {
        let kw = self.0 + ctx.now().secs_f64();
        let v = Payload::from_iter([1.0, kw]);
        let fields = [("kw", kw.into()), ("on", true.into()), ("v", v), ("note", "=1+1".into())];
        ctx.after(Time::from_secs(1), 0);
        ctx.send(ctx.agent("b")?, Payload::map(fields)).map(drop)
    }
}

/// It answers with the `kw` that it got.
struct Echo;

impl Agent for Echo {
    fn on_message(&mut self, ctx: &mut Context<'_>, message: &Message) -> AgentResult {
        let kw = message.payload.get("kw").cloned().unwrap_or_default();
        ctx.reply(message, Payload::map([("kw", kw)]), None).map(drop)
    }
}

fn scenario(events: &str) -> Scenario {
    Scratch::new().parse(&format!("{SCENARIO}\n{events}"))
}

fn build(scenario: &Scenario) -> Result<Study, gridloom::InputError> {
    scenario.build_with(|assembly| {
        let agents: [(_, Box<dyn Agent>); 3] =
            [("a", Box::new(Sender(100.0))), ("b", Box::new(Echo)), ("c", Box::new(Sender(200.0)))];
        for (name, agent) in agents {
            let node = assembly.node(name)?;
            assembly.add_agent(Placement::new(name, node), agent)?;
        }
        Ok(())
    })
}

fn run(scenario: &Scenario) -> Results {
    Results::driven(build(scenario).unwrap(), |run| run.run_to_end(|_| {}))
}

/// The attack holds from 2 s to 8 s.
fn attack(node: &str, keys: &str) -> String {
    format!(
        "[[event]]\nat = '2s'\nuntil = '8s'\ncompromise = {{ node = {node:?}, falsify = {{ {keys} }} }}\n"
    )
}

fn attacked(node: &str, keys: &str) -> Results {
    run(&scenario(&attack(node, keys)))
}

fn rows(results: &Results, flow: &str, field: &str) -> Vec<Row> {
    let rows = results.rows("payloads.csv").into_iter();
    rows.filter(|row| row["flow"] == flow && row["field"] == field).collect()
}

fn received(results: &Results, flow: &str, field: &str) -> Vec<f64> {
    rows(results, flow, field).iter().map(|row| number(row, "received")).collect()
}

fn errors(results: &Results, flow: &str) -> Vec<f64> {
    let rows = rows(results, flow, "kw");
    rows.iter().map(|row| number(row, "received") - number(row, "sent")).collect()
}

/// The seconds in which a flow's messages have this label.
fn labelled(results: &Results, flow: &str, label: &str) -> Vec<u32> {
    let rows = results.rows("messages.csv").into_iter();
    let chosen = rows.filter(|row| row["flow"] == flow && row["attack"] == label);
    chosen.map(|row| number(&row, "sent_s") as u32).collect()
}

#[test]
fn a_ramp_grows_from_the_beginning_and_then_holds() {
    let results = attacked("a", "field = 'kw', offset = 8, ramp = '4s', direction = 'outgoing'");
    assert_eq!(errors(&results, "a"), [0.0, 0.0, 0.0, 2.0, 4.0, 6.0, 8.0, 8.0, 0.0, 0.0]);
    assert_eq!(labelled(&results, "a", "falsified"), [3, 4, 5, 6, 7]);
    // The receiver answers with what it really got.
    let echoed = rows(&results, "a.reply", "kw");
    assert_eq!(
        Vec::from_iter(echoed.iter().map(|it| number(it, "sent"))),
        received(&results, "a", "kw")
    );

    let flag = attacked("a", "field = 'on', value = 0, ramp = '4s'");
    assert_eq!(received(&flag, "a", "on"), [1.0, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 1.0]);
}

#[test]
fn each_sender_is_frozen_at_its_own_first_message() {
    let results = attacked("router", "field = '*', freeze = true, to = 'b'");
    for (flow, offset) in [("a", 100.0), ("c", 200.0)] {
        let expected = [0, 1, 2, 2, 2, 2, 2, 2, 8, 9].map(|second| offset + f64::from(second));
        assert_eq!(received(&results, flow, "kw"), expected);
        assert_eq!(received(&results, flow, "v.1"), expected);
        assert_eq!(received(&results, flow, "v.0"), [1.0; 10]);
        assert_eq!(labelled(&results, flow, "falsified"), [3, 4, 5, 6, 7]);
    }
}

#[test]
fn noise_has_its_deviation_and_follows_the_seed_alone() {
    let noisy = |keys: &str, seed: i64| {
        let event = format!(
            "[[event]]\ncompromise = {{ node = 'router', falsify = {{ field = '*', {keys} }} }}"
        );
        let mut scenario = scenario(&event);
        scenario.set("duration", "2000s").unwrap();
        scenario.set("seed", seed).unwrap();
        run(&scenario)
    };
    let results = noisy("noise = 3, relative_noise = 4", 1);
    // The first item is 1, so the two parts make a deviation of 5. Each bound is four standard errors.
    let values = received(&results, "a", "v.0");
    let mean = values.iter().sum::<f64>() / 2000.0;
    let variance = values.iter().map(|it| (it - mean).powi(2)).sum::<f64>() / 1999.0;
    assert_near(mean, 1.0, 4.0 * 5.0 / 2000f64.sqrt());
    assert_near(variance.sqrt(), 5.0, 4.0 * 5.0 / 4000f64.sqrt());
    assert_eq!(received(&results, "a", "on"), [1.0; 2000]);
    assert_ne!(values, received(&results, "c", "v.0"));
    let alone = noisy("noise = 3, relative_noise = 4, from = 'a'", 1);
    assert_eq!(values, received(&alone, "a", "v.0"));
    assert_ne!(values, received(&noisy("noise = 3, relative_noise = 4", 2), "a", "v.0"));
}

#[test]
fn a_direction_leaves_the_other_messages_alone() {
    for (node, keys, expected) in [
        ("a", "", [1.0, 1.0, 0.0]),
        ("a", "direction = 'outgoing'", [1.0, 0.0, 0.0]),
        ("a", "direction = 'incoming'", [0.0, 1.0, 0.0]),
        ("*", "", [3.0, 3.0, 3.0]),
        ("*", "direction = 'forwarded'", [1.0, 1.0, 1.0]),
        ("router", "from = 'b'", [0.0, 1.0, 0.0]),
        ("router", "from = 'c', to = 'b'", [0.0, 0.0, 1.0]),
    ] {
        let results =
            attacked(node, format!("field = 'kw', offset = 1, {keys}").trim_end_matches(", "));
        assert_eq!(["a", "a.reply", "c"].map(|flow| errors(&results, flow)[5]), expected, "{keys}");
    }
    let warnings =
        attacked("a", "field = 'kw', offset = 1, direction = 'forwarded'").summary.warnings;
    assert!(warnings[0].contains("goes in the chosen direction"), "{warnings:?}");
}

#[test]
fn a_mark_changes_nothing_and_hides_no_other_label() {
    let results = attacked("a", "mark = true");
    assert_eq!(results.text("payloads.csv"), run(&scenario("")).text("payloads.csv"));
    assert_eq!(labelled(&results, "a.reply", "marked"), [2, 3, 4, 5, 6, 7]);
    assert_eq!(results.summary.messages.attacked, 12);
    assert_eq!(labelled(&attacked("a", "mark = true, field = 'v'"), "a.reply", "marked"), [0; 0]);

    let first = attack("a", "field = 'kw', offset = 1");
    let later = ["falsify = { mark = true }", "delay = '1ms'", "replay = '1h'"];
    for later in later.map(|it| format!("[[event]]\ncompromise = {{ node = 'router', {it} }}")) {
        let results = run(&scenario(&format!("{first}{later}")));
        assert_eq!(labelled(&results, "a", "falsified"), [2, 3, 4, 5, 6, 7], "{later}");
    }
}

#[test]
fn a_function_gets_each_value_and_each_run_has_its_own() {
    let mut calls = 0.0;
    let count = move |value: &Payload, message: &mut Intercepted<'_>| {
        assert_eq!([message.node, message.sender, message.receiver], ["router", "a", "b"]);
        assert_eq!((message.flow, message.since), ("a", Time::from_secs(2)));
        calls += message.args.number("step")?;
        Ok(value.as_f64().filter(|_| message.field == "v.1").map(|kw| (kw + calls).into()))
    };
    let keys = "field = 'v', from = 'a', function = 'count', args.step = 0.5";
    let scenario = scenario(&attack("router", keys)).with_falsifier("count", count);
    for _ in 0..2 {
        let results = run(&scenario);
        let expected = [100, 101, 103, 105, 107, 109, 111, 113, 108, 109].map(f64::from);
        assert_eq!(received(&results, "a", "v.1"), expected);
        assert_eq!(received(&results, "a", "v.0"), [1.0; 10]);
    }
}

#[test]
fn a_function_may_give_a_payload_another_shape() {
    let replace = |_: &Payload, message: &mut Intercepted<'_>| {
        let new = Payload::map([("v", "-x".into()), ("extra", Payload::Int(i64::MAX))]);
        Ok(Some(if message.now == Time::from_secs(3) { new } else { message.payload.clone() }))
    };
    let results = run(&scenario(&attack("a", "function = 'f'")).with_falsifier("f", replace));
    assert_eq!(labelled(&results, "a", "falsified"), [3]);
    let id = &rows(&results, "a", "kw")[3]["message_id"];
    let text = results.text("payloads.csv");
    let lines =
        Vec::from_iter(text.lines().filter_map(|it| it.strip_prefix(&format!("{id},a,a,b,"))));
    let extra = "extra,,9.223372036854776e+18,,9223372036854775807";
    let expected = [
        "kw,103.0,,,",
        "on,1.0,,,",
        "v,,,,'-x",
        "v.0,1.0,,,",
        "v.1,103.0,,,",
        "note,,,'=1+1,",
        extra,
    ];
    assert_eq!(lines, expected);
}

#[test]
fn a_baseline_keeps_the_functions_for_attacks_that_a_program_raises() {
    let scenario = scenario("").with_falsifier("f", |_, _| Ok(None));
    let mut baseline = build(&scenario).unwrap().baseline().unwrap();
    let event = "[{ compromise = { node = 'a', falsify = { function = 'f' } } }]";
    baseline.set_from_text("event", event).unwrap();
    assert_eq!(build(&baseline).err().map(|error| error.to_string()), None);
}

#[test]
fn the_error_of_a_function_ends_the_run() {
    let scenario =
        scenario(&attack("b", "function = 'f'")).with_falsifier("f", |_, _| Err("no".into()));
    let error = build(&scenario).unwrap().run(Box::new(Discard)).unwrap_err();
    assert!(
        matches!(&error, RunError::Falsifier { at, .. } if at.nanos() / 1_000_000 == 2002),
        "{error}"
    );
}

#[test]
fn what_never_arrived_has_no_received_value() {
    let events = "[[event]]\nat = '4s'\nuntil = '5s'\ncompromise = { node = 'router', drop = true }
        [[event]]\nat = '9s'\ncompromise = { node = 'router', delay = '1h' }";
    let results = run(&scenario(&(attack("a", "field = 'kw', value = 0") + events)));
    let (messages, rows) = (results.rows("messages.csv"), rows(&results, "a", "kw"));
    let fate = |row: &Row| &*messages[number(row, "message_id") as usize]["fate"];
    let missing = rows.iter().filter(|row| row["received"].is_empty());
    let missing = Vec::from_iter(missing.map(|row| (number(row, "sent"), fate(row))));
    assert_eq!((rows.len(), missing), (10, vec![(104.0, "lost"), (109.0, "in_flight")]));
}

#[test]
fn recording_payloads_alters_nothing_and_names_a_flow_that_is_not_there() {
    let mut scenario = scenario(&attack("router", "field = 'kw', noise = 1"));
    let with = run(&scenario);
    scenario.set("record.payloads", "aa").unwrap();
    let without = run(&scenario);
    assert_eq!(with.text("messages.csv"), without.text("messages.csv"));
    assert_eq!((with.summary.warnings.len(), without.rows("payloads.csv").len()), (0, 0));
    assert!(without.summary.warnings[0].contains("there is no flow named `aa`"));
}

#[test]
fn keys_that_do_not_go_together_are_refused() {
    for (keys, cause) in [
        ("noise = 1", "either `field` or `point`"),
        ("field = 'kw', noise = -1", "not negative"),
        ("field = 'kw', noise = nan", "must be finite"),
        ("field = 'kw', ramp = '1s'", "give either `freeze`"),
        ("field = 'kw', value = 1, ramp = '0s'", "longer than zero"),
        ("field = 'kw', value = 1, freeze = true", "give either `freeze`"),
        ("field = 'kw', value = 1, mark = true", "do not go with"),
        ("field = 'kw', only = 'commands'", "`only` needs `point`"),
        ("field = 'kw', args.x = 1", "`args` needs `function`"),
        ("field = 'kw', from = 'ruter'", "did you mean `router`"),
        ("function = 'drift'", "there is no function named `drift`"),
        ("function = 'attack:drift'", "this program runs no Python"),
    ] {
        let error = build(&scenario(&attack("a", keys))).err().expect(keys).to_string();
        assert!(error.contains(cause), "`{cause}` is not in: {error}");
    }
}
