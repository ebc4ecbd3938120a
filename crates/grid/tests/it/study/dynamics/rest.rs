//! Sleeping, and what wakes a feeder.

use super::{DROOP, MACHINE, Rig, town};

const MIXED: &str = "new load.b bus1=b kv=KV kw=900 kvar=300\nnew load.pump bus1=b kv=KV kw=100
new generator.h bus1=b kv=KV kva=500 kw=200 kvar=0\nnew pvsystem.pv bus1=b kv=KV kva=300 pmpp=300 irradiance=1
new loadshape.day npts=6 sinterval=30 mult=[1 1.02 1.05 1.03 1.01 0.98]\nedit load.b daily=day
new loadshape.sun npts=6 sinterval=30 mult=[0.9 0.8 0.85 0.7 0.75 0.8]\nedit pvsystem.pv daily=sun";

fn mixed(dynamics: &str) -> Rig {
    let units = "[[machine]]\ndevice = 'generator.h'\n[[motor]]\ndevice = 'load.pump'
                 [[following_inverter]]\ndevice = 'pvsystem.pv'";
    town(MIXED, &format!("[dynamics]\n{dynamics}\n{DROOP}{units}"))
}

#[test]
fn profiles_take_a_tied_feeder_to_where_a_run_that_never_sleeps_settles() {
    let (mut resting, mut awake) = (mixed(""), mixed("sleep = false"));
    for t in [29.9, 59.9, 89.9, 119.9, 149.9] {
        for (name, tolerance) in [
            ("kw:generator.h", 0.01),
            ("kvar:generator.h", 0.01),
            ("kvar:load.pump", 0.01),
            ("kw:pvsystem.pv", 0.01),
            ("v_pu:bus.b", 1e-6),
        ] {
            resting.run_to(t).expect_near(name, awake.run_to(t).read(name), tolerance);
        }
    }
    assert_eq!(resting.figure("dynamic_steps"), 0.0);
    assert!(awake.figure("dynamic_steps") >= 149.0 / 0.05);
    assert!((resting.figure("source_kwh") / awake.figure("source_kwh") - 1.0).abs() < 1e-4);
}

#[test]
fn an_order_wakes_it_if_it_moves_a_unit_by_more_than_wake_above() {
    for (table, kw, wakes) in
        [("", 409.0, false), ("", 411.0, true), ("[dynamics]\nwake_above = 0", 400.1, true)]
    {
        let mut rig = town("", &format!("{DROOP}{table}"));
        rig.set("kw:generator.g", kw);
        assert_eq!(rig.is_asleep(), !wakes);
        rig.expect_near("kw:generator.g", if wakes { 400.0 } else { kw }, 1e-3);
        rig.run_to(10.0).expect_near("kw:generator.g", kw, 1e-3);
        assert!(rig.is_asleep());
    }
}

#[test]
fn a_profile_wakes_it_if_it_unbalances_a_unit_by_more_than_profiles_wake_above() {
    for (table, kw, wakes) in
        [("", 490, false), ("", 510, true), ("[dynamics]\nprofiles_wake_above = 0.05", 490, true)]
    {
        let shape = format!("new loadshape.s npts=2 sinterval=100 useactual=yes mult=[400 {kw}]");
        let mut rig =
            town(&format!("{shape}\nedit generator.g daily=s"), &format!("{DROOP}{table}"));
        assert_eq!(rig.run_to(150.0).figure("dynamic_steps") > 0.0, wakes, "{kw}");
    }
}

#[test]
fn it_sleeps_with_a_unit_at_its_limit() {
    let second = "edit load.a kw=1400\nnew generator.h bus1=a kv=KV kva=1000 kw=400 kvar=0";
    for unit in [MACHINE, DROOP] {
        let table =
            format!("{unit}power_limits = [0, 0.45]\n[[droop_inverter]]\ndevice = 'generator.h'");
        let mut rig = town(second, &table);
        rig.set("closed:line.pcc", 0.0);
        rig.run_to(60.0).expect_near("kw:generator.g", 450.0, 2.1);
        assert!(rig.is_asleep());
        let share = (rig.read("kw:generator.h") - 400.0) / 1000.0;
        rig.expect_near("hz:generator.g", 60.0 - 0.6 * share, 1e-6);
    }
}

#[test]
fn the_figures_follow_a_fall_through_one_lag() {
    let limits = "[dynamics]\nfrequency_limits = ['59.95Hz', '60.05Hz']\n";
    let mut rig =
        town("", &format!("{limits}{DROOP}voltage_gains = [0, 1e-9]\nfilter_time = '200ms'"));
    rig.run_to(1.0).set("closed:line.pcc", 0.0);
    let fall = 0.6 * (rig.read("kw:generator.g") - 400.0) / 1000.0;
    rig.run_to(10.0);
    for (name, expected, tolerance) in [
        ("frequency_min_hz", 60.0 - fall, 1e-5),
        ("rocof_max_hz_per_s", fall * (1.0 - (-0.5_f64).exp()) / 0.1, 1e-4),
        ("frequency_outside_s", 9.0 + 0.2 * (1.0 - 0.05 / fall).ln(), 1e-4),
        ("frequency_settled_s", 1.0 - 0.2 * (0.02 / fall).ln(), 1e-3),
    ] {
        assert!(
            (rig.figure(name) - expected).abs() < tolerance,
            "{name} is {}, not {expected}",
            rig.figure(name)
        );
    }
}

#[test]
fn a_swing_that_was_slept_through_does_not_pass_for_none() {
    let lowest = |table: &str, kw: f64| {
        let mut rig = town("", &format!("{DROOP}{table}"));
        rig.run_to(1.0).set("kw:generator.g", kw);
        rig.run_to(10.0).figures()["frequency_min_hz"].as_f64()
    };
    assert_eq!(lowest("", 400.0), Some(60.0));
    assert_eq!(lowest("", 395.0), None);
    // The order lowers the droop line by 1 % of 0.005 at once.
    let followed = lowest("[dynamics]\nwake_above = 0", 395.0).unwrap();
    assert!((followed - (60.0 - 0.003)).abs() < 1e-5, "{followed}");
}

/// At the rotor's own frequency the governor's two lags turn a stiff droop into negative damping.
#[test]
fn a_feeder_does_not_sleep_in_an_unstable_state() {
    for (droop, is_stable) in [(0.05, true), (0.001, false)] {
        let table = format!("{MACHINE}droop = {droop}\n");
        let swing = |more: &str| {
            let mut rig = town("", &format!("{table}{more}"));
            rig.run_to(1.0).set("kw:generator.g", 400.1);
            (400..410)
                .map(|k| (rig.run_to(k as f64 / 10.0).read("kw:generator.g") - 400.1).abs())
                .fold(0.0, f64::max)
        };
        for more in ["", "[dynamics]\nsleep = false"] {
            assert_eq!(swing(more) < 0.1, is_stable, "{droop} {more}: {}", swing(more));
        }
        assert_eq!(town("", &table).is_asleep(), is_stable);
    }
}

/// Seventy machines have more states than a plain matrix could check. Only the last one's droop is stiff.
#[test]
fn one_unstable_machine_is_found_among_many() {
    let small = |k| format!("new generator.m{k} bus1=a kv=KV kva=100 kw=40 kvar=0\n");
    let machines: String = (0..70).map(small).collect();
    for (droop, is_stable) in [(0.05, true), (0.001, false)] {
        let table = format!("[[machine]]\ndevice = 'generator.m*'\n{MACHINE}droop = {droop}");
        assert_eq!(town(&machines, &table).is_asleep(), is_stable);
    }
}

/// Behind a long line, a strong voltage regulator takes the damping from a well-loaded machine.
#[test]
fn a_profile_does_not_lead_a_sleeping_feeder_into_an_unstable_state() {
    // A shape's last value also holds at the start.
    let rising = Vec::from_iter((10..=90).chain([10]).map(|k| (f64::from(k) / 100.0).to_string()));
    let more = format!(
        "edit line.pcc r1=0.1 x1=15 r0=0.1 x0=15\nedit load.a kw=0
         new loadshape.rise npts=82 sinterval=10 mult=[{}]\nedit generator.g kw=1000 daily=rise",
        rising.join(" ")
    );
    for (gain, is_stable) in [(50, true), (400, false)] {
        for dynamics in ["", "[dynamics]\nsleep = false"] {
            let table = format!("{MACHINE}avr_gain = {gain}\nvoltage_droop = 0\n{dynamics}");
            let mut rig = town(&more, &table);
            assert_eq!(rig.run_to(105.0).is_asleep(), dynamics.is_empty());
            let mut gap =
                |k| (rig.run_to(f64::from(k) / 10.0).read("kw:generator.g") - 890.0).abs();
            let swing = (8080..8099).map(&mut gap).fold(0.0, f64::max);
            assert_eq!(swing < 10.0, is_stable, "{gain} {dynamics}: {swing}");
        }
    }
}
