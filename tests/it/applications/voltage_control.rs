//! Voltage control on the rural line, over an ideal network.

use super::{assert_refused, extend, in_force, set_points, variant};
use crate::support::{Results, Scratch, assert_near, number};

/// 44 % of 22 kVA.
const MOST_KVAR: f64 = 9.68;

fn run(keys: &str, more: &str) -> Results {
    let base =
        "network.ideal.delay = '10ms'\n[[agents.voltage_control]]\nname = 'v'\nnode = 'office'";
    variant("voltage-attack", "no-control.toml", &format!("{base}\n{keys}\n{more}"))
}

/// At the far end, where it is highest.
fn voltage(results: &Results, time: f64) -> f64 {
    let rows = results.rows("grid.csv");
    number(rows.iter().rfind(|row| number(row, "time_s") <= time).unwrap(), "v_pu:farm8.1")
}

fn setting(results: &Results, quantity: &str, time: f64) -> f64 {
    in_force(&set_points(results, "pvsystem.farm8", quantity), time)
}

#[test]
fn inside_the_band_nothing_is_asked() {
    let results = run("band = [0.9, 1.2]", "");
    assert_eq!(
        [setting(&results, "kvar", 299.0), setting(&results, "curtailment", 299.0)],
        [0.0; 2]
    );
}

#[test]
fn reactive_power_is_used_up_before_anything_is_curtailed() {
    let mild = run("band = [0.9, 1.09]", "");
    assert_near(voltage(&mild, 299.0), 1.09, 1e-4);
    assert!((-MOST_KVAR..0.0).contains(&setting(&mild, "kvar", 299.0)));
    assert_eq!(setting(&mild, "curtailment", 299.0), 0.0);

    let weak = run("reactive = 0.1", "");
    assert_near(voltage(&weak, 299.0), 1.04, 1e-4);
    assert_near(setting(&weak, "kvar", 299.0), -2.2, 1e-9);
    assert!(setting(&weak, "curtailment", 299.0) > 0.0);
}

#[test]
fn a_low_voltage_is_raised_and_the_effort_is_given_back() {
    let load = "set = { device = 'load.farm8', quantity = 'kw', value = 65 }";
    let results =
        run("band = [0.96, 1.2]\nmeters = 'farm8'", &format!("[[event]]\nuntil = '80s'\n{load}"));
    assert_near(voltage(&results, 79.0), 0.96, 1e-4);
    assert!(setting(&results, "kvar", 79.0) > 0.0);
    assert_eq!(setting(&results, "kvar", 299.0), 0.0);
}

#[test]
fn an_order_leaves_after_the_computing_time() {
    let results = run("compute_time = '200ms'", "");
    assert_near(set_points(&results, "pvsystem.farm8", "kvar")[0].0, 1.21, 1e-9);
}

#[test]
fn inverters_fall_back_while_the_controller_is_silent() {
    let crash = "[[event]]\nat = '60.5s'\nuntil = '240.5s'\ncrash = 'v/controller'";
    let (local, hold) = (run("", crash), run("fallback = 'hold'", crash));
    // The order of 60 s runs out at 65 s. The first round with a fresh reading is at 242 s.
    let next_order =
        set_points(&hold, "pvsystem.farm8", "kvar").iter().find(|s| s.0 > 61.0).unwrap().0;
    assert!([241.01, 242.01].contains(&next_order));
    assert_near(hold.metric("/agents/v/fallback_s"), 8.0 * (next_order - 65.0), 1e-6);
    assert!(voltage(&hold, 239.0) > 1.05);
    assert!(voltage(&local, 239.0) < 1.041);
    assert!((240..300).all(|second| voltage(&local, f64::from(second)) < 1.045));
    assert_near(voltage(&hold, 299.0), 1.04, 1e-3);
}

#[test]
fn replayed_orders_and_readings_change_nothing() {
    let replayed = run("", "[[event]]\ncompromise = { node = 'office', replay = '2.5s' }");
    let undisturbed = run("", "");
    assert!(replayed.summary.messages.delivered > undisturbed.summary.messages.delivered);
    assert_eq!(replayed.text("grid.csv"), undisturbed.text("grid.csv"));
}

#[test]
fn a_biased_sensor_shifts_the_voltage() {
    let results =
        run("", "[[grid.sensor]]\ntarget = 'bus.farm8.1'\nquantity = 'v_pu'\nbias = 0.005");
    assert_near(voltage(&results, 299.0), 1.035, 1e-4);
}

#[test]
fn invalid_input_is_refused() {
    let scratch = Scratch::with_example("voltage-attack");
    for (keys, cause) in [
        ("band = [1.05, 0.95]", "`band` must"),
        ("gain = 0", "`gain` must"),
        ("timeout = '1s'", "`timeout` must"),
        ("compute_time = '1s'", "`compute_time` must"),
        ("inverters = 'load.farm1'", "no pvsystem named"),
    ] {
        let more = format!("[[agents.voltage_control]]\nname = 'voltage'\n{keys}");
        assert_refused(&extend(&scratch, "control.toml", &more), cause);
    }
}

#[test]
fn meters_read_a_four_wire_cable_to_its_neutral() {
    // 1000 V behind 0.5 Ω each way: 110 kW of PV have 1100 V, and their phase is 1050 V from earth.
    let feeder = "new circuit.t bus1=a basekv=1.7320508075689 r1=1e-7 x1=0 r0=1e-7 x0=0
        new line.ab phases=2 bus1=a.1.0 bus2=b.1.4 rmatrix=[.5|0 .5] xmatrix=[0|0 0] cmatrix=[0|0 0]";
    let scratch = Scratch::new();
    scratch.write("feeder.dss", feeder);
    let scenario = scratch.parse(
        "duration = '5s'
        grid = { feeder = 'feeder.dss', pv = [{ name = 'p', bus = 'b', power = '110kW' }] }
        agents.voltage_control = [{ name = 'v', node = 'office', band = [0.9, 1.2] }]",
    );
    assert_near(Results::of(&scenario).metric("/agents/v/highest_seen_pu"), 1.1, 1e-5);
}

#[test]
fn each_feeder_is_controlled_as_if_it_were_alone() {
    let scratch = Scratch::with_example("voltage-attack");
    let scenario = |feeders: &str, keys: &str| {
        scratch.parse(&format!(
            "duration = '60s'
             grid.feeders = [{{ name = {feeders}, feeder = 'rural.dss' }}]
             grid.pv = [{{ name = '{{}}', beside = '*/load.*', power = '20kW' }}]
             event = [{{ set = {{ device = 'n/pvsystem.*', quantity = 'kw', value = 0 }} }}]
             [[agents.voltage_control]]
             name = 'v'
             node = 'office'
             band = [0.9, 1.04]
             {keys}"
        ))
    };
    // The north has no sun and stays in the band, so nothing is asked of it.
    let both = Results::of(&scenario("['n', 's']", ""));
    let kvar = |results: &Results, device| in_force(&set_points(results, device, "kvar"), 59.0);
    assert_eq!(kvar(&both, "n/pvsystem.farm8"), 0.0);
    let south = Results::of(&scenario("['n', 's']", "meters = 's/*'\ninverters = 's/pvsystem.*'"));
    assert!(kvar(&south, "s/pvsystem.farm8") < -1.0);
    assert_near(kvar(&both, "s/pvsystem.farm8"), kvar(&south, "s/pvsystem.farm8"), 1e-3);
    assert_eq!(both.metric("/agents/v/orders_sent"), 2.0 * south.metric("/agents/v/orders_sent"));
    assert!(both.text("series.csv").contains("effort.s"));

    let error = scenario("['n', 's']", "meters = 's/*'").build().err().unwrap().to_string();
    assert!(error.contains("no meter is on the feeder of `n/pvsystem."), "{error}");
}
