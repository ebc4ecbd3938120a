//! Input that has no effect is refused if the answer would mislead, and otherwise named.

use crate::support::*;

const FEEDER: &str = "new circuit.f basekv=20 pu=1.02 bus1=sub
new linecode.oh nphases=3 r1=0.31 x1=0.37 r0=0.46 x0=1.5 units=km normamps=350
new line.a bus1=sub bus2=a linecode=oh length=2 units=km
new line.b bus1=a bus2=b linecode=oh length=1.5 units=km
new line.tie bus1=sub bus2=b linecode=oh length=4 units=km
new load.a bus1=a kv=20 kw=500 pf=0.95
new load.b bus1=b kv=20 kw=1200 pf=0.95
new load.off bus1=b kv=20 kw=10 enabled=no
open line.tie 1
set voltagebases=[20]
calcvoltagebases
";

const TRAFFIC: &str = "traffic = [{ name = 't', from = 'control', to = ['meter1', 'meter2'], \
                       size = 10, every = '10min' }]";
const WIRED: &str = "network.node = [{ name = 'control' }, { name = 'meter1' }, { name = 'meter2' }]
network.link = [{ between = ['control', 'meter1'], rate = '1Mbps' }, \
{ between = ['control', 'meter2'], rate = '1Mbps' }, { between = ['meter1', 'meter2'], rate = '1Mbps' }]";
const STORE: &str =
    "grid.storage = [{ name = 's', bus = 'b', power = '100kW', capacity = '1MWh' }]";
const DISPATCH: &str = "agents.dispatch = [{ name = 'op', node = 'control', orders = 't.csv' }]";

/// An hour of the feeder, with `keys` from line 3 on and `csv` as `t.csv`.
fn study(keys: &str, csv: &str) -> Scratch {
    let folder = Scratch::new();
    folder.write("f.dss", FEEDER);
    folder.write("t.csv", csv);
    folder.write("s.toml", &format!("duration = '1h'\ngrid.feeder = 'f.dss'\n{keys}"));
    folder
}

fn run(keys: &str, csv: &str) -> Results {
    Results::of(&study(keys, csv).load("s.toml", &[]))
}

fn refusal(keys: &str, csv: &str) -> String {
    study(keys, csv).load("s.toml", &[]).build().err().expect(keys).to_string()
}

#[track_caller]
fn assert_warns(keys: &str, csv: &str, start: &str) {
    let warnings = run(keys, csv).summary.warnings;
    assert!(matches!(&warnings[..], [only] if only.starts_with(start)), "{keys}\n{warnings:#?}");
}

#[test]
fn an_event_that_touched_nothing_is_named_with_its_line() {
    for (event, warning) in [
        ("at = '1h', open = 'line.a'", "`open` would begin only when the run is over"),
        ("mean_time_to_failure = '36000d', fault = 'line.*'", "`fault` had no effect: the run"),
        ("open = 'line.tie'", "`open` of `line.tie` found its target in that state already"),
        ("at = '1min', until = '2min', disconnect = 'meter1'", "`disconnect` of `meter1` met no"),
        (
            "at = '1min', until = '2min', priority = { flow = 't', class = 3 }",
            "`priority` of `t` met no",
        ),
        (
            "degrade = { between = ['meter1', 'meter2'], loss = 1 }",
            "`degrade` of `meter1 - meter2` met no",
        ),
        (
            "at = '55min', compromise = { node = 'meter1', drop = true }",
            "`compromise` of `meter1` had no",
        ),
        (
            "flood = { from = 'meter1', to = 'meter2', rate = '0bps' }",
            "`flood` of `meter1 to meter2` had no",
        ),
    ] {
        for network in ["", WIRED] {
            let keys = format!("event = [{{ {event} }}]\n{TRAFFIC}\n{network}");
            assert_warns(&keys, "", &format!("s.toml:3: {warning}"));
        }
    }
}

#[test]
fn what_takes_effect_draws_no_warning() {
    for event in [
        "at = '1min', open = ['line.tie', 'line.b']",
        "at = '1min', until = '11min', disconnect = 'meter1'",
        "at = '1min', cut = ['control', 'meter1']",
        "degrade = { between = ['control', 'meter1'], delay = '1s' }",
        "priority = { flow = 't', class = 3 }",
        "compromise = { node = 'meter*', delay = '1s' }",
        "at = '1min', crash = 't/meter1'",
        "at = '1min', set = { device = 'load.a', quantity = 'kw', value = 0.1 }",
    ] {
        for network in ["", WIRED] {
            let warnings =
                run(&format!("event = [{{ {event} }}]\n{TRAFFIC}\n{network}"), "").summary.warnings;
            assert!(warnings.is_empty(), "{event}: {warnings:?}");
        }
    }
}

#[test]
fn a_jammer_that_no_radio_hears_is_named() {
    let keys = format!(
        "event = [{{ jam = {{ position = [1e6, 0], power = '0dBm' }} }}]\n{TRAFFIC}
        network.layout = [{{ technology = 'wifi', nodes = 'meter{{1..2}}' }}]"
    );
    assert_warns(&keys, "", "s.toml:3: `jam` of `(1000000 m, 0 m)` met no message");
}

#[test]
fn a_table_that_nothing_uses_is_named() {
    let late = TRAFFIC.replace("size", "start = '2h', size");
    let layout = "network.layout = [{ technology = 'ethernet', nodes = 'm{1..2}', stations = 2 }]";
    let pair = "network.ideal.pair = [{ from = 'meter1', to = 'meter2', delay = '1s' }]";
    for (keys, warning) in [
        (late, "s.toml:3: `t` had no effect: it sent no message"),
        (format!("network.tcp.retries = 2\n{WIRED}\n{TRAFFIC}"), "s.toml:3: `network.tcp` had no"),
        (format!("network.engine = 'ideal'\n{WIRED}"), "s.toml:5: `network.link` has no effect"),
        (format!("{pair}\n{TRAFFIC}"), "s.toml:3: this pair had no effect"),
        (layout.into(), "s.toml:3: `network.layout[0].stations` has no effect"),
        ("network.ideal.distribution = 'normal'".into(), "s.toml:3: `network.ideal.distribution`"),
        ("grid.opendss.timeout = '1s'".into(), "s.toml:3: `grid.opendss` has no effect"),
    ] {
        assert_warns(&keys, "", warning);
    }
}

#[test]
fn a_profile_that_is_not_followed_is_named() {
    let profile = |device, every| {
        format!(
            "grid.profile = [{{ device = '{device}', profile = {{ values = [1, 200], every = '{every}' }} }}]"
        )
    };
    let order = "event = [{ at = '1s', set = { device = 'load.a', quantity = 'kw', value = 3 } }]";
    for (keys, warning) in [
        (profile("load.a", "1h"), "only the first value of this profile is reached"),
        (profile("load.off", "1min"), "`load.off` is disabled"),
        (profile("load.a", "1min") + "\n" + order, "`kw` of `load.a` never followed this profile"),
        (
            profile("storage.s", "1min") + "\n" + STORE,
            "the profile of `kw` of `storage.s` met the device's limits: at 60 s, 200 took effect as 100",
        ),
    ] {
        assert_warns(&keys, "", &format!("s.toml:3: {warning}"));
    }
}

#[test]
fn any_number_of_clipped_set_points_is_one_line() {
    let keys = format!("{STORE}\n{}", DISPATCH.replace("orders =", "every = '1s', orders ="));
    let results = run(&keys, "time_s,to,device,kw\n0.5,b,storage.s,500\n");
    let expected = "a set-point for `kw` of `storage.s` met the device's limits: at 0.5 s, 500 took \
                    effect as 100 (3600 cases)";
    assert_eq!(results.summary.warnings, [expected]);
    assert!(results.rows("actions.csv").iter().all(|row| number(row, "value") == 100.0));
}

#[test]
fn a_device_out_of_service_is_logged_as_giving_nothing() {
    for (event, state) in
        [("open = 'line.b'", "had no supply"), ("trip = 'storage.s'", "was disabled")]
    {
        let keys =
            format!("{STORE}\n{DISPATCH}\nevent = [{{ at = '10s', until = '30s', {event} }}]");
        let results = run(&keys, "time_s,to,device,kw\n20,b,storage.s,50\n30,b,storage.s,60\n");
        let rows = results.rows("actions.csv");
        let orders = rows.iter().filter(|row| row["quantity"] == "kw");
        assert_eq!(Vec::from_iter(orders.map(|row| number(row, "value"))), [0.0, 60.0]);
        let expected =
            format!("a set-point for `kw` of `storage.s` came at 20 s, while the device {state}");
        assert_eq!(results.summary.warnings, [expected]);
    }
}

#[test]
fn orders_and_columns_without_effect_are_named() {
    let orders = "time_s,to,device,kw\n20,a,load.a,50\n50,a,load.a,60\n";
    let crash =
        |until| format!("{DISPATCH}\nevent = [{{ at = '10s', until = '{until}', crash = 'op' }}]");
    assert_warns(
        &crash("30s"),
        orders,
        "agent `op`: 1 of its orders fell due while it was stopped",
    );
    let one_sent = orders.replace("\n20", "\n5");
    assert_warns(
        &crash("2h"),
        &one_sent,
        "agent `op`: it stopped, or the run did, with 1 of its orders",
    );
    assert_warns(DISPATCH, &orders.replace("\n50", "\n3600"), "t.csv:3: 1 of the 2 orders");
    assert_warns(DISPATCH, &orders.replace("kw", "kw,owner"), "t.csv:1: the column `owner` is not");
}

#[test]
fn the_terminal_and_the_summary_show_the_same_warning() {
    let folder = study("event = [{ open = 'line.tie' }]", "");
    let exit = folder.gridloom(&["run", folder.path("s.toml").to_str().unwrap(), "--out", "out"]);
    let summary = std::fs::read_to_string(folder.path("out/summary.json")).unwrap();
    assert!(exit.stdout.contains("  s.toml:3: `open` of `line.tie`"), "{exit:?}");
    assert!(summary.contains("\"s.toml:3: `open` of `line.tie`"), "{summary}");
}

#[test]
fn measurements_stay_with_their_pairs() {
    let keys = format!("network.ideal.measurements = 't.csv'\n{TRAFFIC}");
    let table = |header| format!("{header}\ncontrol,meter1,3\ncontrol,meter2,300\n");
    for header in
        ["src,dst,delay_ms", "Source,Destination,Latency (ms)", "sender,receiver,delay_ms"]
    {
        for row in run(&keys, &table(header)).rows("messages.csv") {
            let expected = if row["to"] == "meter1" { 0.003 } else { 0.3 };
            assert_near(number(&row, "received_s") - number(&row, "sent_s"), expected, 1e-9);
        }
    }
    assert!(refusal(&keys, &table("von,nach,delay_ms")).contains("`von` is not understood"));
    let table = table("from,to,delay_ms");
    assert!(
        refusal(&keys, &format!("{table}CONTROL,meter1,38")).contains("did you mean `control`?")
    );
    assert_warns(&keys, &format!("{table}x,meter1,38"), "t.csv:4: there is no node named `x`");
}

#[test]
fn sessions_stay_with_their_vehicles() {
    let keys = "grid.ev = [{ name = '{}', bus = ['a', 'b'], power = '22kW', sessions = 't.csv' }]";
    let table =
        |key| format!("{key},arrival_s,departure_s,Energy (Wh)\na,0,1500,5000\nb,1800,3300,7000\n");
    assert_near(run(keys, &table("ev_id")).metric("/grid/ev_charged_kwh"), 12.0, 1e-6);
    assert!(refusal(keys, &table("plate")).contains("`plate` is not understood"));
    assert_warns(
        keys,
        &(table("car") + "a,4000,5000,1"),
        "t.csv:4: 1 of the 3 sessions lie outside",
    );
}

#[test]
fn a_profile_is_converted_from_its_heading_or_refused() {
    let kw = |keys: &str, device: &str, csv: &str| {
        let record = format!("record = {{ every = '15min', values = ['kw:{device}'] }}");
        let rows = run(&format!("{keys}\n{record}"), csv).rows("grid.csv");
        [0, 1].map(|row| number(&rows[row], &format!("kw:{device}")))
    };
    let load = "grid.profile = [{ device = 'load.a', profile.file = 't.csv' }]";
    for (csv, expected) in [
        ("time_s,Actual Total Load [MW] - DE\n0,0.75\n900,0.3", [750.0, 300.0]),
        ("time_s,MW load\n0,0.75\n900,0.3", [750.0, 300.0]),
        ("time_s,Energy (kWh)\n0,75\n900,30", [300.0, 120.0]),
    ] {
        assert_eq!(kw(load, "load.a", csv), expected, "{csv}");
    }
    let why = refusal(load, "time_s,Q (kvar)\n0,75\n900,30");
    assert!(why.contains("this profile is in kW, but its column is `Q (kvar)`"), "{why}");

    // 18 and 36 km/h are 5 and 10 m/s, of the 12 m/s that give 240 kW.
    let wind = "grid.wind = [{ name = 'w', bus = 'b', power = '240kW', curve = 'proportional', \
                speed.file = 't.csv' }]";
    let [slow, fast] = kw(wind, "generator.w", "time_s,Wind speed (km/h)\n0,18\n900,36");
    assert_near(slow, 100.0, 0.01);
    assert_near(fast, 200.0, 0.01);

    let factors = "grid.load = [{ name = 'w', bus = 'b', power = '5kW', profile.file = 't.csv' }]";
    assert_eq!(kw(factors, "load.w", "time_s,Load (%)\n0,50\n900,200"), [2.5, 10.0]);
    assert!(refusal(factors, "time_s,Load (kW)\n0,400\n900,600").contains("is in per unit"));

    let dated = format!("start = '2026-04-13 00:00'\n{load}");
    let rows = ["00:00:00,300.25", "00:15:00,1200.5", "00:30:00,1500", "00:45:00,0.75"];
    let pandas =
        rows.iter().fold(",kw\n".to_owned(), |text, row| text + "2026-04-13 " + row + "\n");
    assert_eq!(kw(&dated, "load.a", &pandas), [300.25, 1200.5]);
}

#[test]
fn a_scenario_in_windows_1252_names_the_same_nodes_as_a_table_in_utf_8() {
    let folder = study("", "from,to,delay_ms\ncontrol,Zähler,3\n");
    let text = b"duration = '1s'\nnetwork.ideal.measurements = 't.csv'\n\
        traffic = [{ name = 't', from = 'control', to = 'Z\xe4hler', size = 1, every = '1s' }]";
    std::fs::write(folder.path("s.toml"), text).unwrap();
    let results = Results::of(&folder.load("s.toml", &[]));
    assert_eq!(results.rows("messages.csv")[0]["to"], "Zähler");
    assert!(results.summary.warnings.is_empty());
}

#[test]
fn run_tells_each_warning_once() {
    let folder = study(&format!("event = [{{ open = 'line.tie' }}]\n{TRAFFIC}\n{WIRED}"), "");
    let exit = folder.gridloom(&["run", "s.toml", "--set=network.engine=ideal"]);
    let printed = exit.stderr + &exit.stdout;
    for warning in ["`network.link` has no effect", "`open` of `line.tie`"] {
        assert_eq!(printed.matches(warning).count(), 1, "{printed}");
    }
}

#[test]
fn experiments_pass_on_their_warnings_and_refuse_a_key_without_effect() {
    let folder = study(&format!("event = [{{ open = 'line.tie' }}]\n{TRAFFIC}\n{WIRED}"), "");
    let run = |words: &str| folder.gridloom(&Vec::from_iter(words.split(' ')));
    let limit = "limit s.toml --seeds 1 --steps 1 --key network.link.delay --from 0s --to 1s \
                 --holds messages.lost<1";
    for command in [limit, "rank s.toml --seeds 1 --figure messages.lost"] {
        let exit = run(command);
        assert!(exit.code == Some(0) && exit.stderr.contains("`open` of `line.tie`"), "{exit:?}");
    }
    let exit = run(&format!("{limit} --set network.engine=ideal"));
    assert!(
        exit.code == Some(2) && exit.stderr.contains("`network.link` has no effect"),
        "{exit:?}"
    );
}

#[test]
fn a_vehicle_with_no_session_is_named() {
    let keys = "grid.ev = [{ name = '{}', bus = ['a', 'b'], power = '22kW', sessions = 't.csv' }]";
    assert_warns(
        keys,
        "vehicle,arrival_s,departure_s,kwh\na,0,1500,5\n",
        "s.toml:3: `ev.b` has no session",
    );
}

#[test]
fn restoration_with_no_protective_switch_is_named() {
    let keys = "agents.restoration = [{ name = 'r', node = 'control', switches = 'line.*' }]";
    assert_warns(keys, "", "s.toml:3: none of these switches is protective");
}

#[test]
fn a_drifting_value_is_published_only_with_a_period() {
    for (every, is_refused) in [("", true), (", every = '1min'", false)] {
        let publication =
            format!("{{ name = 'n', target = 'storage.s', quantity = 'soc'{every} }}");
        let helics = format!(
            "helics = {{ broker = '127.0.0.1:1', library = 't.csv', publication = [{publication}] }}"
        );
        let built = study(&format!("{STORE}\n{helics}"), "").load("s.toml", &[]).build();
        let error = built.err().map(|it| it.to_string().contains("`soc` moves between solves"));
        assert_eq!(error, is_refused.then_some(true));
    }
}

#[test]
fn radios_with_no_true_position_are_named() {
    let scratch = Scratch::new();
    let feeder = "new circuit.c basekv=11\nnew line.l bus1=sourcebus bus2=far length=50 units=m normamps=99\n\
                  new load.l bus1=far kv=11 kw=1\nset voltagebases=[11]\ncalcvoltagebases";
    scratch.write("bare.dss", feeder);
    scratch.write("drawn.dss", &format!("{feeder}\nsetbusxy sourcebus 0 0\nsetbusxy far 50 0"));
    let warnings = |feeder: &str, network: &str| {
        let text = format!("duration = '1s'\ngrid.feeder = '{feeder}.dss'\n[network]\n{network}");
        scratch.parse(&text).build().unwrap().warnings().join("\n")
    };
    let named = warnings("bare", "layout = [{ technology = 'lte' }]");
    assert!(named.contains("no usable coordinates (1, such as `far`)"), "{named}");
    assert_eq!(warnings("drawn", "layout = [{ technology = 'lte' }]"), "");
    assert_eq!(warnings("bare", "layout = [{ technology = 'lte', coordinates = 'ignored' }]"), "");
    assert_eq!(warnings("bare", "layout = [{ technology = 'ethernet' }]"), "");
    let nodes = "node = [{ name = 'a', position = [9, 0] }, { name = 'b' }]";
    let named = warnings("bare", &format!("{nodes}\nwifi = [{{ members = '*' }}]"));
    assert!(named.ends_with("without loss: `b`"), "{named}");
}
