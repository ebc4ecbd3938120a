//! Each kind of unit by itself.

use std::f64::consts::{PI, TAU};

use super::{DROOP, MACHINE, Rig, town};

const PV: &str = "new pvsystem.pv bus1=b kv=KV kva=1 pmpp=0.8 irradiance=1\n";
const FOLLOWER: &str = "[[following_inverter]]\ndevice = 'pvsystem.pv'\n";

#[test]
fn a_phase_locked_loop_answers_a_jump_in_angle_as_a_second_order_system() {
    let load = "new load.b bus1=b kv=KV kw=1 kvar=0 model=2";
    let mut rig = town(&format!("{PV}{load}"), &format!("{FOLLOWER}[dynamics]\nwake_above = 0"));
    let before = rig.read("angle_deg:bus.b");
    rig.set("kw:load.b", 600.0);
    let (jump, v) = ((rig.read("angle_deg:bus.b") - before).to_radians(), rig.read("v_pu:bus.b"));
    // The loop is (kp v s + ki v)/(s² + kp v s + ki v), and its frequency is the impulse response.
    let decay = 25.0 * v;
    let ring = (900.0 * v - decay * decay).sqrt();
    assert!(jump < -0.01);
    for t in (0..40).map(|k| f64::from(k) * 0.007) {
        let swing = 2.0 * decay * (ring * t).cos()
            + (900.0 * v - 2.0 * decay * decay) / ring * (ring * t).sin();
        rig.run_to(t).expect_near(
            "hz:pvsystem.pv",
            60.0 + jump * (-decay * t).exp() * swing / TAU,
            2e-5,
        );
    }
}

#[test]
fn frequency_watt_makes_nine_tenths_of_its_response_in_its_response_time() {
    let mut rig =
        town(&format!("{PV}edit load.a kw=400"), &format!("{DROOP}droop = 0.0001\n{FOLLOWER}"));
    rig.set("closed:line.pcc", 0.0);
    rig.set("offset_hz:generator.g", 0.636);
    // 0.6 Hz beyond the deadband is 1 %, which a droop of 5 % makes a fifth of the rating. The loop
    // delays that by kp/ki, and the current by its lag.
    rig.run_to(5.0 + 50.0 / 900.0 + 0.02).expect_near("kw:pvsystem.pv", 0.8 - 0.9 * 0.2, 5e-5);
    rig.run_to(60.0).expect_near("kw:pvsystem.pv", 0.6, 1e-5);
    rig.expect_near("curtailed_kw:grid", 0.2, 1e-5);
    rig.set("offset_hz:generator.g", -0.636);
    rig.run_to(120.0).expect_near("kw:pvsystem.pv", 0.8, 1e-5);
    rig.set("curtailment:pvsystem.pv", 0.5);
    rig.run_to(180.0).expect_near("kw:pvsystem.pv", 0.4 + 0.2, 1e-5);
}

#[test]
fn a_following_inverter_keeps_to_its_current_limit() {
    let mut rig = town(PV, FOLLOWER);
    rig.set("pu:vsource.source", 0.4);
    rig.run_to(0.02).expect_near("amps:pvsystem.pv", 0.1 * (1.2 - 0.4 * (-1.0_f64).exp()), 1e-5);
    rig.run_to(1.0).expect_near("amps:pvsystem.pv", 0.12, 1e-6);
}

#[test]
fn a_droop_inverter_scales_each_phase_down_to_its_current_limit() {
    let heavy =
        "new load.heavy bus1=a.2 phases=1 kv=3.33333333333 kw=1 kvar=0 model=2\nedit load.a kw=400";
    let mut rig = town(heavy, &format!("{DROOP}current_limit = 1.5"));
    rig.set("closed:line.pcc", 0.0);
    // With 0.4 pu on every phase, that makes a conductance of 9.4 pu on the second.
    rig.set("kw:load.heavy", 3000.0);
    for t in [0.0, 0.013, 0.1] {
        rig.run_to(t).expect_near("amps:generator.g.2", 150.0, 1e-5);
        rig.expect_near("v_pu:bus.a.2", 1.5 / 9.4, 1e-6);
        let v = rig.read("v_pu:bus.a.1");
        rig.expect_near("amps:generator.g.1", 40.0 * v, 1e-4);
        let taken = rig.read("metered_kw:load.a") + rig.read("metered_kw:load.heavy");
        rig.expect_near("kw:generator.g", taken, 1e-3);
        rig.expect_near("loss_kw:grid", 0.0, 1e-3);
    }
    rig.release("kw:load.heavy");
    rig.run_to(10.0).expect_near("v_pu:bus.a.2", 1.0, 1e-3);
}

/// A constant voltage behind 0.3 pu, with a constant power from its engine.
pub const CLASSICAL: &str =
    "inertia = '3s'\nra = 0\nxd = 0.3\nxq = 0.3\nxdp = 0.3\nxqp = 0.3\nxdpp = 0.3
tdp = '1000d'\nactuator_time = '1000d'\n";

/// For that machine at 0.8 pu on an infinite bus, if it gives nothing until then.
pub fn critical_clearing_s() -> f64 {
    let start = (0.3_f64 * 0.8).atan();
    let critical = ((PI - 2.0 * start) * start.sin() - start.cos()).acos();
    (4.0 * 3.0 * (critical - start) / (TAU * 60.0 * 0.8)).sqrt()
}

#[test]
fn a_machine_keeps_in_step_up_to_its_critical_clearing_time_by_equal_areas() {
    for (share, collapses) in [(0.999, 0.0), (1.001, 1.0)] {
        let mut rig = town(
            "disable load.a\nedit generator.g kw=800 kvar=0",
            &format!("{MACHINE}{CLASSICAL}"),
        );
        rig.set("closed:line.pcc", 0.0);
        let cleared = share * critical_clearing_s();
        rig.run_to(cleared).expect_near("speed_pu:generator.g", 1.0 + 0.8 * cleared / 6.0, 1e-7);
        rig.set("closed:line.pcc", 1.0);
        assert_eq!(rig.run_to(5.0).figure("collapses"), collapses);
    }
}

#[test]
fn a_machine_on_the_grid_gives_what_it_is_ordered_and_its_kvar_cannot_be_set() {
    let mut rig = town("", &format!("{MACHINE}voltage_droop = 0.05"));
    rig.set("kw:generator.g", 900.0);
    assert!(rig.run_to(0.05).read("kw:generator.g") < 500.0);
    // The engine covers the stator's loss of the ordered current, and not that of a new reactive one.
    let current = rig.run_to(60.0).read("amps:generator.g") / 100.0;
    rig.expect_near("kw:generator.g", 900.0 - 10.0 * (current * current - 0.81), 1e-2);
    let kvar = rig.point("kvar:generator.g");
    assert!(!rig.grid.describe(kvar).settable);
    // The regulator's gain of 100 on the droop has raised the field to that of the phasor diagram.
    let [p, q] = ["kw", "kvar"].map(|it| rig.read(&format!("{it}:generator.g")) / 1000.0);
    assert!((field(1.0, p, q) - field(1.0, 0.4, 0.0) + 100.0 * 0.05 * q).abs() < 1e-4, "{q}");
}

/// The default machine's field voltage, by its phasor diagram.
fn field(v: f64, p: f64, q: f64) -> f64 {
    let current = gridloom_grid::Complex64::new(p, -q) / v;
    let behind = v + gridloom_grid::Complex64::new(0.01, 1.2) * current;
    behind.norm() - 0.8 * (current * behind.conj()).im / behind.norm()
}

/// The droop with which `generator.g` stands, if it began with 0.4 pu and no vars at 1 pu.
fn voltage_droop(rig: &mut Rig) -> f64 {
    let [p, q] = ["kw", "kvar"].map(|it| rig.read(&format!("{it}:generator.g")) / 1000.0);
    let v = rig.read("v_pu:bus.a");
    (1.0 - v - (field(v, p, q) - field(1.0, 0.4, 0.0)) / 100.0) / q
}

#[test]
fn by_default_a_machine_droops_beside_a_source_or_another_machine_and_not_alone() {
    let second = "edit load.a kvar=300\nnew generator.h bus1=b kv=KV kva=500 kw=100 kvar=0";
    for (unit, in_island) in [("machine", 0.05), ("droop_inverter", 0.0)] {
        let mut rig = town(second, &format!("{MACHINE}[[{unit}]]\ndevice = 'generator.h'"));
        rig.set("pu:vsource.source", 0.98);
        let tied = voltage_droop(rig.run_to(100.0));
        assert!((tied - 0.05).abs() < 1e-4 && rig.is_asleep(), "{tied}");
        rig.set("closed:line.pcc", 0.0);
        let parted = voltage_droop(rig.run_to(200.0));
        assert!((parted - in_island).abs() < 1e-4 && rig.is_asleep(), "{unit}: {parted}");
    }
}

#[test]
fn the_default_droop_is_frozen_in_a_sag_and_returns_after_it() {
    let mut rigs = ["", "voltage_droop = 0"].map(|key| town("", &format!("{MACHINE}{key}")));
    for rig in &mut rigs {
        rig.set("pu:vsource.source", 0.7);
        rig.run_to(0.15).set("pu:vsource.source", 0.99);
    }
    let [rig, without] = &mut rigs;
    for t in [0.2, 1.0, 4.0] {
        let kvar = without.run_to(t).read("kvar:generator.g");
        rig.run_to(t).expect_near("kvar:generator.g", kvar, 0.05);
    }
    assert!((voltage_droop(rig.run_to(100.0)) - 0.05).abs() < 1e-4 && rig.is_asleep());
}

#[test]
fn a_machine_that_runs_out_of_step_is_named() {
    // On an infinite bus and with no droop or limiter its field stays at 1.25, which holds 0.70 pu at most.
    for (kw, slips) in [(650.0, false), (900.0, true)] {
        let mut rig = town("", &format!("{MACHINE}voltage_droop = 0\nleast_vars = -inf"));
        rig.set("kw:generator.g", kw);
        rig.run_to(60.0);
        let warnings = format!("{:?}", rig.grid.warnings(rig.now));
        assert_eq!(warnings.contains("`generator.g` was out of step"), slips, "{warnings}");
    }
}

#[test]
fn an_indmach012_is_a_motor_with_its_own_data() {
    let pump = "new indmach012.pump bus1=a kv=KV kw=300 kva=400 h=2 purs=0 puxs=0.1 purr=0.02 puxr=0.1 puxm=3";
    let mut rig = town(&format!("{pump}\nset loadmult=0.5"), "");
    let (j, slip) = (gridloom_grid::Complex64::I, 1.0 - rig.read("speed_pu:load.pump"));
    let kva = 400.0 / (0.1 * j + ((3.0 * j).inv() + (0.02 / slip + 0.1 * j).inv()).inv()).conj();
    assert!((kva.re - 300.0).abs() < 1e-3, "{kva}");
    rig.expect_near("kvar:load.pump", kva.im, 1e-3);
    rig.set("closed:load.pump", 0.0);
    rig.run_to(1.0).expect_near("speed_pu:load.pump", 1.0 - slip - 0.75 / 4.0, 1e-6);
}

#[test]
fn a_motor_starts_at_its_locked_rotor_current_and_coasts_when_it_is_opened() {
    let pump = "new load.pump bus1=a kv=KV conn=delta kw=750 kvar=0 enabled=no";
    let mut rig = town(pump, "[[motor]]\ndevice = 'load.pump'\ninertia = '5s'\nrs = 0.1\nrr = 0.1");
    rig.expect_near("speed_pu:load.pump", 0.0, 0.0);
    rig.set("enabled:load.pump", 1.0);
    let j = gridloom_grid::Complex64::I;
    let impedance =
        |slip: f64| 0.1 + 0.1 * j + ((3.0 * j).inv() + (0.1 / slip + 0.1 * j).inv()).inv();
    let slip = 1.0 - rig.run_to(0.1).read("speed_pu:load.pump");
    assert!(slip > 0.98);
    rig.expect_near("amps:load.pump", 100.0 / impedance(slip).norm(), 0.05);
    rig.run_to(60.0).expect_near("metered_kw:load.pump", 750.0, 1e-3);
    let speed = rig.read("speed_pu:load.pump");
    let admittance = impedance(1.0 - speed).inv();
    rig.expect_near("kvar:load.pump", -1000.0 * admittance.im, 1e-2);
    rig.set("closed:load.pump", 0.0);
    // A fan slows as 1/speed = 1/speed₀ + torque₀ t/2H.
    let torque = (0.75 - 0.1 * admittance.norm_sqr()) / (speed * speed);
    rig.run_to(70.0).expect_near("speed_pu:load.pump", 1.0 / (1.0 / speed + torque), 1e-5);
    rig.expect_near("not_served_kw:grid", 750.0, 1e-6);
}

#[test]
fn the_limiter_keeps_a_machine_in_step_when_the_grids_voltage_rises() {
    let after_rise = |keys: &str| {
        let mut rig = town("", &format!("{MACHINE}voltage_droop = 0\n{keys}"));
        rig.set("pu:vsource.source", 1.04);
        rig.run_to(120.0);
        (
            format!("{:?}", rig.grid.warnings(rig.now)).contains("was out of step")
                || rig.figure("collapses") > 0.0,
            rig.read("kvar:generator.g"),
        )
    };
    assert!(after_rise("least_vars = -inf").0);
    // A droop of 0.2 beyond -0.3 takes the 4 %, less the 1 % or so that lowers the field through the gain of 100.
    let (has_slipped, kvar) = after_rise("");
    assert!(!has_slipped && (-500.0..-450.0).contains(&kvar), "{kvar}");
}
