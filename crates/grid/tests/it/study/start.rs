//! Where the controls stand at time 0.

use super::rig::{Files, Rig};

/// The line of `OHM`, then a regulator that holds 995 to 1005 V in steps of 0.625 %. The nameplate
/// load leaves it 950 V, and so tap 8. At 9.9 kW it has 990 V, and comes down to tap 2.
const REGULATED: &str = "new circuit.t bus1=a phases=1 basekv=1 r1=1e-6 x1=0 r0=1e-6 x0=0
new line.ab bus1=a bus2=b phases=1 r1=1 x1=0 c1=0 c0=0 normamps=150
new transformer.r phases=1 buses=[b.1 c.1] kvs=[1 1] kvas=[1e3 1e3] xhl=1e-3 %loadloss=0 ppm=0
new regcontrol.r transformer=r winding=2 vreg=100 band=1 ptratio=10 delay=15 tapdelay=2
new load.x bus1=c phases=1 kv=1 kw=47.5 kvar=0 vminpu=0.6 vmaxpu=2
";

const LIGHT: &str = "voltage_limits = [0.95, 1.02]
profile = [{ device = 'load.x', profile = { values = [9.9], every = '1h' } }]";

#[test]
fn a_constant_load_is_a_steady_state_whatever_makes_it() {
    let shaped =
        format!("{REGULATED}new loadshape.s npts=1 mult=[9.9] useactual=yes\nload.x.daily=s");
    // A shape of actual values replaces the nameplate, so that one is set again.
    let shaped = format!("{shaped}\nload.x.kw=47.5 kvar=0");
    let generator = "generator = [{ name = 'g', bus = 'c', power = '37.6kW' }]";
    let with_static = format!("controls = 'static'\n{LIGHT}");
    for (script, table) in
        [(REGULATED, LIGHT), (&shaped, ""), (REGULATED, generator), (REGULATED, &with_static)]
    {
        let mut rig = Rig::new(script, table);
        rig.expect("tap:regcontrol.r", 2.0);
        assert_eq!(rig.run_to(600.0).solves, [0.0]);
        rig.expect_figure("v_max_pu", 0.99 * 1.0125);
        for name in ["tap_operations", "overvoltage_s"] {
            rig.expect_figure(name, 0.0);
        }
    }
}

#[test]
fn from_the_snapshot_the_taps_come_down_with_their_delays() {
    let mut rig = Rig::new(REGULATED, &format!("initial_controls = 'snapshot'\n{LIGHT}"));
    rig.run_to(600.0).expect_figure("v_max_pu", 0.99 * 1.05);
    rig.expect_figure("tap_operations", 6.0);
    // Tap 4 is the first below 1.02 pu.
    rig.expect_figure("overvoltage_s", 15.0 + 3.0 * 2.0);
}

#[test]
fn a_set_point_at_time_0_is_a_disturbance_like_any_other() {
    let mut rig = Rig::new(REGULATED, "");
    rig.set("kw:load.x", 9.9);
    rig.run_to(14.0).expect("tap:regcontrol.r", 8.0);
    rig.run_to(600.0).expect_figure("tap_operations", 6.0);
}

#[test]
fn controls_that_are_off_stay_at_the_snapshot() {
    Rig::new(REGULATED, &format!("controls = 'off'\n{LIGHT}")).expect("tap:regcontrol.r", 8.0);
}

#[test]
fn a_script_that_turns_its_controls_off_keeps_its_taps_unless_the_scenario_says_otherwise() {
    let script = format!("{REGULATED}transformer.r.wdg=2 tap=1.025\nset controlmode=off");
    for (controls, tap) in [("", 4.0), ("controls = 'timed'", 2.0)] {
        let mut rig = Rig::new(&script, &format!("{controls}\n{LIGHT}"));
        rig.run_to(600.0).expect("tap:regcontrol.r", tap);
    }
}

#[test]
fn in_an_island_a_regulator_moves_only_if_that_moves_what_it_measures() {
    // The store holds 1000 V, and the band is now 1020 to 1030 V. Tap 4 gives 1025 V.
    let script = REGULATED.replace("vreg=100", "vreg=102.5");
    for (bus, tap) in [("b", 4.0), ("c", 6.0)] {
        let store = format!("name = 's', bus = '{bus}', power = '1MW', capacity = '1MWh'");
        let mut rig =
            Rig::new(&script, &format!("storage = [{{ {store}, grid_forming = true }}]\n{LIGHT}"));
        // From the source it has 990 V, so the taps come down into the band at tap 6, with 1027 V.
        rig.expect("tap:regcontrol.r", 6.0);
        rig.set("closed:line.ab", 0.0);
        rig.run_to(600.0).expect("tap:regcontrol.r", tap);
    }
}

/// A bank that is closed at the nameplate load, and adds about 30 V.
fn with_bank(off_volts: u32) -> String {
    format!(
        "new circuit.t bus1=a phases=1 basekv=1 r1=1e-6 x1=0 r0=1e-6 x0=0
        new line.ab bus1=a bus2=b phases=1 r1=1 x1=1 c1=0 c0=0 normamps=150
        new load.x bus1=b phases=1 kv=1 kw=90 kvar=0 vminpu=0.6 vmaxpu=2
        new capacitor.c bus1=b phases=1 kv=1 kvar=30
        new capcontrol.c capacitor=c element=line.ab terminal=2 type=voltage ptratio=1
        ~ on=995 off={off_volts} delay=10 delayoff=10 deadtime=300"
    )
}

#[test]
fn a_bank_that_opens_at_the_start_has_no_dead_time() {
    // With no load the bank raises 1000 V to 1030 V.
    let table = "profile = [{ device = 'load.x', profile = { values = [0, 90], every = '60s' } }]";
    let mut rig = Rig::new(&with_bank(1020), table);
    rig.expect("steps:capacitor.c", 0.0);
    rig.run_to(70.0).expect("steps:capacitor.c", 1.0);
    rig.expect_figure("capacitor_operations", 1.0);
}

#[test]
fn controls_that_have_no_state_of_rest_still_start_and_say_so() {
    // At 9.9 kW the bus has 990 V without the bank and 1020 V with it.
    let script = with_bank(1005);
    let files = Files::new(&script, "");
    let mut rig = files.build(LIGHT).unwrap();
    assert_eq!(files.warned_of("capcontrol.c was still acting").len(), 1);
    assert!(rig.run_to(1000.0).figures()["capacitor_operations"].as_u64().unwrap() > 4);
}

#[test]
fn an_inverters_lag_is_followed_in_tenths_of_its_time_constant() {
    let script = "new circuit.t bus1=a phases=1 basekv=1 r1=1e-6 x1=0 r0=1e-6 x0=0
        new pvsystem.p bus1=a phases=1 kv=1 kva=100 pmpp=10
        new xycurve.half npts=2 xarray=[0 2] yarray=[0.5 0.5]
        new invcontrol.i mode=voltvar vvc_curve1=half refreactivepower=varmax deltaq_factor=1
        ~ rateofchangemode=lpf lpftau=20";
    let mut rig = Rig::new(script, "");
    let lacking = [1.0, 21.0].map(|second| 50.0 - rig.run_to(second).read("kvar:pvsystem.p"));
    assert!((lacking[1] / lacking[0] - (-1.0_f64).exp()).abs() < 1e-3, "{lacking:?}");
}
