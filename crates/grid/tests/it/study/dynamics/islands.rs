//! Islands: starting, parting, rejoining and collapsing.

use gridloom_core::Random;
use gridloom_grid::Complex64;

use super::{DROOP, MACHINE, town};

/// With load.a at 600 kW, the droop of 1 % is 0.12 Hz down.
const ISLAND_HZ: f64 = 59.88;
const SECOND: &str = "new load.b bus1=b kv=KV kw=100 kvar=0 model=2
new generator.h bus1=b kv=KV kva=500 kw=200 kvar=0\n";
const BOTH: &str = "[[droop_inverter]]\ndevice = 'generator.*'\n";

#[test]
fn the_largest_unit_balances_an_island_from_the_start() {
    let mut rig = town(
        &format!("{SECOND}open line.pcc 1"),
        &format!("{MACHINE}[[droop_inverter]]\ndevice = 'generator.h'"),
    );
    assert!(rig.is_asleep());
    let loads = rig.read("metered_kw:load.b") + rig.read("loss_kw:grid") + 600.0;
    rig.run_to(3600.0).expect_near("kw:generator.g", loads - 200.0, 1e-4);
    rig.expect_near("hz:generator.g", 60.0, 0.0);
    rig.expect_near("v_pu:bus.a", 1.0, 1e-7);
    assert_eq!(rig.figure("dynamic_steps"), 0.0);
}

#[test]
fn each_island_has_its_own_frequency_and_its_angle_turns_while_it_sleeps() {
    let mut rig = town(SECOND, BOTH);
    rig.point("hz:bus.b");
    rig.ask("closed:line.pcc", 0.0);
    rig.set("closed:line.ab", 0.0);
    rig.run_to(20.0).expect_near("hz:bus.a", ISLAND_HZ, 1e-6);
    let given = rig.read("kw:generator.h");
    rig.expect_near("hz:bus.b", 60.0 + 0.6 * (200.0 - given) / 500.0, 1e-6);
    assert!(rig.is_asleep() && (given - 100.0).abs() < 1.0);
    let angle = rig.read("angle_deg:bus.a");
    rig.run_to(20.0 + 100.0 / 0.12).expect_near("angle_deg:bus.a", angle, 0.1);
}

#[test]
fn a_synchroniser_closes_a_sleeping_island_as_its_angle_enters_the_window() {
    let synchroniser = "[[synchroniser]]\nswitch = 'line.pcc'\nslip = '0.2Hz'\nangle = 0.1";
    let mut rig = town("", &format!("{DROOP}{synchroniser}"));
    rig.set("closed:line.pcc", 0.0);
    let angle = rig.run_to(30.0).read("angle_deg:bus.a");
    let closes = 30.0 + (angle - 0.1).rem_euclid(360.0) / (360.0 * 0.12);
    rig.watch("closed:line.pcc", 0.5);
    rig.set("synchronising:line.pcc", 1.0);
    rig.run_to(60.0).expect_near("kw:generator.g", 400.0, 1e-2);
    assert!(
        matches!(rig.fired[..], [(at, _, true)] if (at - closes).abs() < 1e-4),
        "{:?}, not {closes}",
        rig.fired
    );
    rig.expect_near("synchronising:line.pcc", 0.0, 0.0);
}

#[test]
fn a_watch_and_a_relay_act_at_their_roots() {
    let relay = "[[frequency_relay]]\ndevice = 'load.a'\nbelow = '59.9Hz'\ndelay = '70ms'";
    let mut rig = town("", &format!("{DROOP}voltage_gains = [0, 1e-9]\n{relay}"));
    rig.watch("hz:generator.g", 59.95);
    rig.watch("hz:bus.a", 59.9);
    rig.watch("closed:load.a", 0.5);
    rig.set("closed:line.pcc", 0.0);
    // With its inner voltage held, its power steps, and the frequency follows through the filter.
    let fall = 0.6 * (rig.read("kw:generator.g") - 400.0) / 1000.0;
    let passes = -0.01 * (1.0 - 0.05 / fall).ln();
    let falling: Vec<_> = rig.run_to(1.0).fired.iter().filter(|it| !it.2).map(|it| it.0).collect();
    assert!((falling[0] - passes).abs() < 1e-6, "{falling:?}, not {passes}");
    assert!((falling[2] - falling[1] - 0.07).abs() < 2e-9, "{falling:?}");
    assert_eq!(rig.figure("loads_shed"), 1.0);
}

#[test]
fn an_island_lasts_as_long_as_its_store_and_then_collapses() {
    let store = "disable generator.g\nnew storage.s bus1=a kv=KV kwrated=1000 kva=1000 kwhrated=100 %stored=30 \
                 %reserve=20 %idlingkw=0 %effdischarge=90\nnew pvsystem.pv bus1=a kv=KV kva=100 pmpp=100 irradiance=1";
    let units =
        "[[droop_inverter]]\ndevice = 'storage.s'\n[[following_inverter]]\ndevice = 'pvsystem.pv'";
    let mut rig = town(store, units);
    rig.set("closed:line.pcc", 0.0);
    // 9 kWh at 500 kW last 64.8 s.
    rig.run_to(36.0).expect_near("stored_kwh:storage.s", 30.0 - 5.0 / 0.9, 2e-3);
    rig.run_to(64.7).expect_near("hz:storage.s", 59.7, 1e-5);
    rig.run_to(70.0).expect_near("not_served_kw:grid", 600.0, 1e-6);
    rig.expect_near("kw:pvsystem.pv", 0.0, 0.0);
    assert!((rig.figure("frequency_min_hz") - 54.0).abs() < 1e-4);
    assert!(rig.figures()["frequency_settled_s"].is_null());
    // Until the collapse it has drawn on its reserve.
    let given_kwh = 500.0 * rig.figure("frequency_min_time_s") / 3600.0;
    rig.expect_near("stored_kwh:storage.s", 30.0 - given_kwh / 0.9, 2e-3);
    assert!(
        format!("{:?}", rig.grid.warnings(rig.now))
            .contains("`storage.s` collapsed and tripped at 66.")
    );
    rig.set("closed:line.pcc", 1.0);
    rig.run_to(80.0).expect_near("kw:pvsystem.pv", 100.0, 1e-3);
}

/// It holds 1 kWh, and has no reserve and no losses but 10 kW while it stands.
const SMALL_STORE: &str = "new storage.s bus1=a kv=KV kwrated=1000 kva=1000 kwhrated=2 %stored=50 \
    %reserve=0 %idlingkw=1 %effdischarge=100 %effcharge=100\n";
const STORE_UNIT: &str = "[[droop_inverter]]\ndevice = 'storage.s'\n";

#[test]
fn a_store_with_no_reserve_leaves_its_island_as_it_runs_out() {
    let mut rig = town(&format!("{SMALL_STORE}disable generator.g"), STORE_UNIT);
    rig.set("closed:line.pcc", 0.0);
    // 1 kWh at 610 kW lasts 5.902 s.
    rig.run_to(5.89).expect_near("not_served_kw:grid", 0.0, 0.0);
    rig.run_to(5.92).expect_near("not_served_kw:grid", 600.0, 1e-6);
    rig.run_to(60.0).expect_near("stored_kwh:storage.s", 0.0, 1e-9);
    assert_eq!(rig.figure("collapses"), 1.0);

    let mut rig = town(SMALL_STORE, &format!("{STORE_UNIT}{MACHINE}"));
    rig.set("closed:line.pcc", 0.0);
    rig.run_to(120.0).expect_near("closed:storage.s", 0.0, 0.0);
    rig.expect_near("stored_kwh:storage.s", 0.0, 1e-9);
    rig.expect_near("not_served_kw:grid", 0.0, 0.0);
    assert_eq!(rig.figure("collapses"), 0.0);
    assert!(format!("{:?}", rig.grid.warnings(rig.now)).contains("as it had no energy left"));
}

#[test]
fn all_that_a_unit_gives_or_takes_is_in_its_stores_account() {
    for kw in [500.0, -500.0] {
        let mut rig = town(&format!("{SMALL_STORE}disable generator.g"), STORE_UNIT);
        rig.set("kw:storage.s", kw);
        // 1 kWh goes or comes in a little over 7 s, and the power then takes some cycles to fall.
        let mut held =
            (700..760).map(|k| rig.run_to(f64::from(k) / 100.0).read("stored_kwh:storage.s"));
        assert!(held.any(|kwh| !(-0.001..2.001).contains(&kwh)));
        // The source makes up the load's 600 kW, and the standing loss is the store's.
        let given_kwh = 600.0 / 60.0 - rig.run_to(60.0).figure("source_kwh");
        let left_kwh = 1.0 - given_kwh - 10.0 / 60.0;
        rig.expect_near("stored_kwh:storage.s", left_kwh, 1e-4);
        rig.run_to(86_400.0).expect_near("stored_kwh:storage.s", left_kwh, 1e-4);
        rig.expect_near("kw:storage.s", -10.0, 1e-2);
    }
}

#[test]
fn a_bus_has_the_same_frequency_whenever_it_is_first_asked_for() {
    let units = format!("{MACHINE}[[droop_inverter]]\ndevice = 'generator.h'");
    let far = "new line.bc bus1=b bus2=c r1=1 x1=4 r0=1 x0=4 c1=0 c0=0
        new load.c bus1=c kv=KV kw=10 kvar=0 model=2";
    for (point, value) in [("kw:load.c", 500.0), ("closed:line.pcc", 0.0)] {
        let mut largest = 0.0_f64;
        for first in [0.0, 0.003, 0.021, 0.08, 0.21, 0.9] {
            let mut rigs = [0, 1].map(|_| town(&format!("{SECOND}{far}"), &units));
            rigs[0].point("hz:bus.c");
            for rig in &mut rigs {
                rig.run_to(1.0).set(point, value);
                if first > 0.2 {
                    rig.run_to(1.2).set("kw:load.c", 200.0);
                }
            }
            let [early, late] = &mut rigs;
            for after in [0.0, 0.001, 0.02, 0.1] {
                let hz = early.run_to(1.0 + first + after).read("hz:bus.c");
                late.run_to(1.0 + first + after).expect_near("hz:bus.c", hz, 1e-4);
                largest = largest.max((hz - 60.0).abs());
            }
        }
        assert!(largest > 0.05, "{point}");
    }
}

#[test]
fn a_unit_starts_a_dead_island_and_another_joins_it_without_a_surge() {
    let mut rig =
        town(&format!("{SECOND}disable generator.g\ndisable generator.h\nopen line.pcc 1"), BOTH);
    rig.run_to(1.0).expect_near("v_pu:bus.a", 0.0, 0.0);
    rig.set("closed:generator.g", 1.0);
    rig.run_to(12.3).set("closed:generator.h", 1.0);
    rig.expect_near("kva:generator.h", 0.0, 1e-3);
    let [g, h] = ["g", "h"].map(|unit| rig.run_to(30.0).read(&format!("kw:generator.{unit}")));
    assert!(
        ((g - 400.0) / 1000.0 - (h - 200.0) / 500.0).abs() < 1e-6 && (g + h - 700.0).abs() < 5.0,
        "{g} {h}"
    );
}

#[test]
fn a_delta_gives_no_earth_current() {
    let load =
        "edit generator.g conn=delta\nnew load.one bus1=a.1 phases=1 kv=3.333 kw=30 kvar=0 model=2";
    let mut rig = town(load, MACHINE);
    rig.set("closed:line.pcc", 0.0);
    rig.run_to(30.0);
    let [a, b, c] = [1, 2, 3].map(|node| {
        let [size, degrees] =
            ["v_pu", "angle_deg"].map(|it| rig.read(&format!("{it}:bus.a.{node}")));
        Complex64::from_polar(size, degrees.to_radians())
    });
    // The loads' currents cancel, but for the unit's leak to earth.
    assert!((0.69 * a + 0.6 * (b + c)).norm() < 1e-4 && a.norm() < 0.96, "{a} {b} {c}");
}

#[test]
fn no_disturbance_ends_a_run_or_gives_a_value_that_is_no_number() {
    let more = "new load.b bus1=b kv=KV kw=100 kvar=30\nnew load.one bus1=b.3 phases=1 kv=3.333 kw=30 kvar=10
new load.pump bus1=b kv=KV kw=100\nnew generator.h bus1=b kv=KV kva=500 kw=200 kvar=0
new pvsystem.pv bus1=b kv=KV kva=300 pmpp=300 irradiance=1\nnew generator.plain bus1=b kv=KV kw=50";
    let table = format!(
        "tolerance = 1e-6\n{MACHINE}[[droop_inverter]]\ndevice = 'generator.h'\n[[motor]]\ndevice = 'load.pump'
         [[following_inverter]]\ndevice = 'pvsystem.pv'"
    );
    let switches = ["line.pcc", "line.ab", "generator.g", "generator.h", "load.pump", "load.a"];
    let mut collapses = 0.0;
    for seed in 0..12 {
        let (mut rig, mut random) = (town(more, &table), Random::new(seed, "disturbances"));
        rig.set("closed:line.pcc", 0.0);
        for step in 1..=12 {
            let switch = format!("closed:{}", switches[random.below(6) as usize]);
            let (name, value) = match random.below(6) {
                0 => ("kw:load.one", random.below(3000) as f64),
                1 => ("kw:load.b", random.below(2000) as f64),
                2 => ("offset_hz:generator.h", random.normal()),
                _ => (&*switch, 1.0 - rig.read(&switch)),
            };
            rig.ask(name, value);
            assert!(rig.read("v_pu:bus.b").is_finite());
            rig.settle();
            rig.run_to(f64::from(step) * 0.8);
            let units =
                ["generator.g", "generator.h", "pvsystem.pv", "generator.plain", "vsource.source"];
            let given: f64 = units.map(|it| rig.read(&format!("metered_kw:{it}"))).iter().sum();
            let taken: f64 = ["a", "b", "one", "pump"]
                .map(|it| rig.read(&format!("metered_kw:load.{it}")))
                .iter()
                .sum();
            let lost = rig.read("loss_kw:line.ab") + rig.read("loss_kw:line.pcc");
            assert!(
                (given - taken - lost).abs() < 0.01,
                "seed {seed}, step {step}: {given} {taken} {lost}"
            );
        }
        assert!(
            rig.figure("frequency_min_hz") > 53.9 && rig.figure("frequency_max_hz") < 66.1,
            "{:?}",
            rig.figures()
        );
        collapses += rig.figure("collapses");
    }
    assert!(collapses > 2.0);
}
