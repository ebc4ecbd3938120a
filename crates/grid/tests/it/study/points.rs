use super::rig::{BRANCHES, OHM, Rig, VARIED};

#[test]
fn readings_are_those_of_ohms_law() {
    let mut rig = Rig::new(OHM, "");
    for (name, value) in [
        ("v_pu:bus.b.1", 0.9),
        ("angle_deg:bus.b", 0.0),
        ("base_kv:bus.b", 1.0),
        ("amps:line.ab", 100.0),
        ("kw:line.ab", 100.0),
        ("kw:line.ab.1", 100.0),
        ("loss_kw:line.ab", 10.0),
        ("loading:line.ab", 100.0 / 150.0),
        ("kw:vsource.source", 100.0),
        ("source_kw:grid", 100.0),
        ("kva:load.x", 90.0),
        ("v_low_limit_pu:grid", 0.95),
    ] {
        rig.expect(name, value);
    }
}

#[test]
fn a_loads_kw_keeps_its_power_factor_and_reads_as_set_even_in_the_dark() {
    let mut rig = Rig::new(&format!("{OHM}load.x.kvar=45"), "");
    rig.set("kw:load.x", 20.0);
    rig.expect("metered_kvar:load.x", 10.0);
    rig.set("kw:load.x", 20.0);
    assert_eq!(rig.solves.len(), 2);
    rig.set("closed:line.ab", 0.0);
    rig.expect("kw:load.x", 20.0);
    rig.expect("metered_kw:load.x", 0.0);
}

#[test]
fn taps_and_steps_stay_within_their_range() {
    let mut rig = Rig::new(VARIED, "");
    assert_eq!(rig.set("tap:transformer.dd", 99.0), 16.0);
    assert_eq!(rig.set("steps:capacitor.d", 7.0), 3.0);
    assert_eq!(rig.set("steps:capacitor.d", 1.0), 1.0);
    let voltage = rig.read("v_pu:bus.d");
    assert!((rig.read("kvar:capacitor.d") - 100.0 * voltage * voltage).abs() < 0.1);
    rig.expect("rated_kva:transformer.dd", 550.0);
    rig.expect("rated_kva:transformer.tap", 55.0);
    rig.expect_figure("capacitor_operations", 2.0);
}

#[test]
fn a_point_is_the_same_however_it_is_spelt() {
    let mut rig = Rig::new(OHM, "");
    assert_eq!(rig.point("V_PU:Bus.B.1"), rig.point("v_pu:bus.b.1"));
    let point = rig.point("KW:LOAD.X");
    assert_eq!(rig.grid.describe(point).target, "load.x");
    rig.set("kw:load.x", 3.0);
    assert_eq!(rig.grid.holder(point), Some(gridloom_core::grid::SetBy::Order));
}

#[test]
fn an_unknown_name_is_answered_with_the_nearest() {
    let mut rig = Rig::new(BRANCHES, "");
    for (target, quantity, hint) in [
        ("laod.g", "kw", "did you mean `load.g`?"),
        ("load.g", "kwar", "did you mean `kvar`?"),
        ("bus.gg", "v_pu", "did you mean `g`?"),
        ("e.2", "v_pu", "did you mean `bus.e.2`?"),
        ("bus.e.1", "v_pu", "its nodes are [2]"),
        ("line.de.1", "amps", "its nodes are [2]"),
        ("bus.e", "unbalance", "lacks one of the nodes"),
        ("gird", "loss_kw", "did you mean `grid`?"),
        ("sensor.load.g", "sampled_s", "has no sensor"),
    ] {
        let error = rig.grid.point(target, quantity).unwrap_err().to_string();
        assert!(error.contains(hint), "{error}");
    }
}

#[test]
fn what_cannot_be_set_is_refused() {
    let mut rig = Rig::new(OHM, "");
    for (name, value) in
        [("v_pu:bus.b", 1.0), ("kw:load.x", f64::NAN), ("kw:load.x", f64::INFINITY)]
    {
        let point = rig.point(name);
        assert!(rig.grid.set(rig.now, point, value).is_err());
        assert_eq!(rig.grid.holder(point), None);
    }
}

#[test]
fn one_overloaded_phase_behind_a_delta_overloads_the_transformer() {
    let script = "new circuit.t bus1=a basekv=12.47
        new transformer.t buses=[a b] conns=[delta wye] kvs=[12.47 0.48] kvas=[90 90] normhkva=90
        new load.x bus1=b.2 phases=1 kv=0.277 kw=36 pf=1";
    let mut rig = Rig::new(script, "");
    let loading = 36.0 / 30.0 / rig.read("v_pu:bus.b.2");
    rig.expect("winding_loading:transformer.t", loading);
    rig.expect("loading:transformer.t", loading);
    rig.run_to(60.0).expect_figure("loading_max", loading);
    rig.expect_figure("overload_s", 60.0);
    // A transformer whose tap may move is surveyed in another way.
    rig.set("tap:transformer.t", 0.0);
    rig.expect("loading_max:grid", loading);
}

#[test]
fn a_star_after_a_bus_stands_for_its_phases_as_customers_have_them() {
    let rig = Rig::new(super::rig::VARIED, "");
    let found = |pattern| rig.grid.find_targets(pattern);
    assert_eq!(found("bus.d.*").unwrap(), ["bus.d.1", "bus.d.2", "bus.d.3"]);
    assert_eq!(found("bus.f.*").unwrap(), ["bus.f.1.2", "bus.f.2.3", "bus.f.3.1"]);
    assert_eq!(found("sensor.bus.H.*").unwrap(), ["sensor.bus.h.1", "sensor.bus.h.2"]);
    assert_eq!(found("bus.*.*").unwrap().len(), 7 * 3 + 2);
    assert!(found("bus.d.1.*").is_err() && found("bus.nowhere.*").is_err());
}
