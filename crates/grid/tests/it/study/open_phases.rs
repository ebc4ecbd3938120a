//! Supply by phase, and ties that are out of step.

use super::rig::{Rig, assert_close};

/// 5 kW on each phase of bus `a`, which one line of each phase feeds.
pub const THREE_HOMES: &str = "new circuit.c basekv=0.48 bus1=sub
new line.one bus1=sub.1 bus2=a.1 phases=1 r1=.01 x1=.008
new line.two bus1=sub.2 bus2=a.2 phases=1 r1=.01 x1=.008
new line.three bus1=sub.3 bus2=a.3 phases=1 r1=.01 x1=.008
new load.l1 bus1=a.1 phases=1 kv=0.277 kw=5 pf=1
new load.l2 bus1=a.2 phases=1 kv=0.277 kw=5 pf=1
new load.l3 bus1=a.3 phases=1 kv=0.277 kw=5 pf=1
";

pub const IDLE_DELTA_WYE: &str =
    "new transformer.t buses=[a c] conns=[delta wye] kvs=[.48 .48] kvas=[50 50]\n";

#[test]
fn an_idle_delta_winding_does_not_feed_an_open_phase() {
    for opening in ["closed:line.two", "enabled:line.two"] {
        let mut rig = Rig::new(&format!("{THREE_HOMES}{IDLE_DELTA_WYE}"), "");
        rig.set(opening, 0.0);
        for (point, expected) in [
            ("served:load.l1", 1.0),
            ("served:load.l2", 0.0),
            ("energised:bus.a.2", 0.0),
            ("not_served_kw:grid", 5.0),
        ] {
            rig.expect(point, expected);
        }
        assert!(rig.read("v_min_pu:grid") > 0.99);
        rig.run_to(3600.0).expect_figure("not_served_kwh", 5.0);
    }
}

#[test]
fn behind_a_delta_winding_with_an_open_phase_one_phase_of_three_is_served() {
    // One coil keeps its voltage, and the other two are in series across the same pair of phases.
    let loads = "new load.c bus1=c kv=0.48 kw=9 model=2\nopen line.two 1\n";
    let mut rig = Rig::new(&format!("{THREE_HOMES}{IDLE_DELTA_WYE}{loads}"), "");
    rig.expect("served:load.c", 1.0 / 3.0);
    rig.expect("not_served_kw:grid", 5.0 + 6.0);
}

#[test]
fn an_earthed_wye_delta_bank_makes_the_open_phase_again_if_it_is_large_enough() {
    // The phase is behind three times the bank's impedance, 3 × 7 % × 5 kW / (kVA / 3) per unit.
    for (kva, served) in [(500, 1.0), (1, 0.0)] {
        let bank = format!(
            "new transformer.t buses=[a c] conns=[wye delta] kvs=[.48 .48] kvas=[{kva} {kva}]"
        );
        let mut rig = Rig::new(&format!("{THREE_HOMES}{bank}\nopen line.two 1\n"), "");
        rig.expect("served:load.l2", served);
        rig.expect("not_served_kw:grid", 5.0 * (1.0 - served));
        assert_eq!(rig.read("v_pu:bus.a.2") > 0.9, served == 1.0);
    }
}

#[test]
fn a_load_is_not_served_by_a_source_with_no_voltage() {
    let mut rig = Rig::new(THREE_HOMES, "");
    let watch = rig.watch("served:load.l1", 0.5);
    rig.run_to(3600.0).set("pu:vsource.source", 0.3);
    rig.run_to(7200.0).set("pu:vsource.source", 0.6);
    rig.run_to(9000.0).expect_figure("not_served_kwh", 15.0);
    assert_eq!(rig.fired, [(3600.0, watch, false), (7200.0, watch, true)]);
}

#[test]
fn generation_ceases_below_half_its_voltage() {
    let mut rig = Rig::new(&format!("{THREE_HOMES}new generator.g bus1=a kv=0.48 kw=4 pf=1"), "");
    for (pu, kw) in [(0.4, 0.0), (0.3, 0.0), (1.0, 4.0)] {
        rig.set("pu:vsource.source", pu);
        rig.expect("kw:generator.g", kw);
    }
}

#[test]
fn generation_that_loses_a_phase_trips_and_returns_with_it() {
    let units = "new pvsystem.three bus1=a kv=0.48 pmpp=30 kva=30
        new pvsystem.one bus1=a.1 phases=1 kv=0.277 pmpp=3 kva=3
        new generator.across bus1=a.1.2 phases=1 conn=delta kv=0.48 kw=4 pf=1";
    let mut rig = Rig::new(&format!("{THREE_HOMES}{IDLE_DELTA_WYE}{units}"), "");
    for (closed, expected) in [(0.0, [0.0, 3.0, 0.0]), (1.0, [30.0, 3.0, 4.0])] {
        rig.set("closed:line.two", closed);
        let units = ["pvsystem.three", "pvsystem.one", "generator.across"];
        units.iter().zip(expected).for_each(|(unit, kw)| rig.expect(&format!("kw:{unit}"), kw));
    }
}

/// Two transformers from one source, whose secondaries are 30 degrees apart unless `conns` is wye.
fn two_substations(conns: &str, tie_nodes: &str) -> Rig {
    let script = format!(
        "new circuit.c basekv=12.47 bus1=sub
        new transformer.a buses=[sub a] conns=[wye wye] kvs=[12.47 .48] kvas=[500 500]
        new transformer.b buses=[sub b] conns=[{conns}] kvs=[12.47 .48] kvas=[500 500]
        new line.b bus1=b bus2=c r1=.01 x1=.01 r0=.01 x0=.01
        new load.c bus1=c kv=0.48 kw=90 pf=1
        new line.tie bus1=a.1.2.3 bus2=c.{tie_nodes} switch=yes
        open line.tie 1"
    );
    Rig::new(&script, "")
}

#[test]
fn a_switch_that_closes_a_loop_out_of_step_trips() {
    for (conns, nodes, trips) in
        [("wye wye", "1.2.3", 0.0), ("delta wye", "1.2.3", 1.0), ("wye wye", "2.3.1", 1.0)]
    {
        let mut rig = two_substations(conns, nodes);
        rig.run_to(5.0).set("closed:line.tie", 1.0);
        rig.expect("closed:line.tie", 1.0 - trips);
        rig.expect("trips:line.tie", trips);
        let point = rig.point("closed:line.tie");
        assert_eq!(rig.grid.shortfall(rig.now, point, 1.0, 1.0).is_some(), trips == 1.0);
        assert!(rig.read("loss_kw:grid") < 1.0);
        let warnings = rig.grid.warnings(gridloom_core::Time::ZERO).lines();
        assert_eq!(
            warnings.iter().any(|it| it.contains("`line.tie` tripped at 5 s")),
            trips == 1.0
        );
    }
}

#[test]
fn a_dead_section_can_be_moved_across_a_phase_shift_but_not_paralleled_back() {
    let mut rig = two_substations("delta wye", "1.2.3");
    rig.ask("closed:line.tie", 1.0);
    rig.set("closed:line.b", 0.0);
    assert_close(rig.read("metered_kw:load.c"), 90.0, "the load");
    rig.run_to(1.0).set("closed:line.b", 1.0);
    rig.expect("closed:line.b", 0.0);
    rig.expect("closed:line.tie", 1.0);
}

#[test]
fn a_broken_conductor_outlasts_an_opening_and_a_trip_of_its_line() {
    let script = "new circuit.c basekv=12.47 bus1=a
        new line.l bus1=a bus2=b
        new line.m bus1=b bus2=c
        new load.x bus1=c kv=12.47 kw=90
        open line.l 1 2";
    for (point, value) in [("closed:line.l", 0.0), ("fault:line.m", 1.0)] {
        let mut rig = Rig::new(script, "protection = 'line.l'");
        rig.run_to(3600.0).set(point, value);
        rig.run_to(7200.0).release(point);
        rig.run_to(10800.0).expect_figure("not_served_kwh", 30.0 + 90.0 + 30.0);
    }
}

#[test]
fn a_tie_that_is_open_at_its_far_end_stays_open_after_its_own_fault() {
    let script = super::rig::BRANCHES.replace("open line.tie 1", "open line.tie 2");
    let mut rig = Rig::new(&script, "protection = 'line.tie'");
    rig.set("fault:line.tie", 1.0);
    rig.expect("trips:line.tie", 1.0);
    rig.run_to(60.0).release("fault:line.tie");
    rig.expect("closed:line.tie", 0.0);
}

#[test]
fn a_load_that_is_switched_off_is_not_served() {
    let mut rig = Rig::new(THREE_HOMES, "");
    rig.set("closed:load.l1", 0.0);
    rig.run_to(3600.0).expect_figure("not_served_kwh", 5.0);
}

#[test]
fn a_broken_conductor_stays_open_through_switchings_until_it_is_mended() {
    let homes = THREE_HOMES.lines().filter(|line| !line.starts_with("new line"));
    let line = "new line.l bus1=sub.3.1.2 bus2=a.3.1.2 r1=.01 x1=.008 r0=.01 x0=.008";
    let mut rig = Rig::new(&Vec::from_iter(homes.chain([line])).join("\n"), "");
    let expect_served = |rig: &mut Rig, served: [f64; 3]| {
        for (node, served) in (1..).zip(served) {
            rig.expect(&format!("served:load.l{node}"), served);
            rig.expect(&format!("closed:line.l.{node}"), served);
        }
    };
    rig.watch("closed:line.l.2", 0.5);
    assert_eq!(rig.set("closed:line.l.2", 0.0), 0.0);
    expect_served(&mut rig, [1.0, 0.0, 1.0]);
    rig.expect("closed:line.l", 1.0);
    assert_eq!(rig.fired.len(), 1);
    rig.run_to(3600.0).expect_figure("not_served_kwh", 5.0);
    rig.set("closed:line.l", 0.0);
    rig.set("closed:line.l", 1.0);
    expect_served(&mut rig, [1.0, 0.0, 1.0]);
    rig.set("closed:line.l", 0.0);
    rig.release("closed:line.l.2");
    expect_served(&mut rig, [0.0; 3]);
    rig.release("closed:line.l");
    expect_served(&mut rig, [1.0; 3]);
    rig.expect_figure("switch_operations", 4.0);
}
