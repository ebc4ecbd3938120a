use super::rig::{Files, OHM, Rig};

const STEPS: &str = r#"[[profile]]
device = "load.x"
profile = { values = [47.5, 47.5, 160, 9.9], every = "10s" }
"#;

#[test]
fn a_profile_steps_at_zero_and_solves_only_when_its_value_changes() {
    let mut rig = Rig::new(OHM, STEPS);
    rig.expect("v_volts:bus.b", 950.0);
    rig.run_to(25.0).expect("v_volts:bus.b", 800.0);
    assert_eq!(rig.run_to(100.0).solves, [0.0, 20.0, 30.0]);
    rig.expect_figure("solves", 3.0);
    rig.expect_figure("loss_kwh", (2.5 * 20.0 + 40.0 * 10.0 + 0.1 * 70.0) / 3600.0);
}

#[test]
fn a_set_point_overrides_a_profile_until_it_is_released() {
    let mut rig = Rig::new(OHM, STEPS);
    rig.run_to(5.0).set("kw:load.x", 90.0);
    rig.run_to(25.0).expect("kw:load.x", 90.0);
    rig.release("kw:load.x");
    rig.expect("kw:load.x", 160.0);
    assert_eq!(rig.solves, [0.0, 5.0, 25.0]);
}

#[test]
fn a_profile_replaces_the_feeders_own_shape() {
    let script = format!("{OHM}new loadshape.s npts=2 sinterval=5 mult=[0.1 0.2]\nload.x.daily=s");
    let table = r#"profile = [{ device = "load.*", relative = true, profile = { values = [0.5], every = "1h" } }]"#;
    Rig::new(&script, "").run_to(6.0).expect("kw:load.x", 9.0);
    Rig::new(&script, table).run_to(6.0).expect("kw:load.x", 45.0);
}

#[test]
fn shaped_tells_whether_a_load_varies_in_this_run() {
    let script = format!("{OHM}new loadshape.s npts=2 interval=1 mult=[0.1 0.2]\nload.x.daily=s");
    for (script, table, shaped) in
        [(OHM, "", 0.0), (OHM, STEPS, 1.0), (&script, "", 1.0), (&script, "shapes = 'none'", 0.0)]
    {
        let mut rig = Rig::new(script, table);
        rig.expect("shaped:load.x", shaped);
        rig.expect("nominal_kw:load.x", 90.0);
    }
}

#[test]
fn a_file_is_interpolated_in_the_steps_asked_for() {
    let table =
        r#"profile = [{ device = "load.x", profile = { file = "p.csv", interpolate = "25s" } }]"#;
    let mut rig = Files::new(OHM, "time_s,kw\n0,0\n100,80\n").build(table).unwrap();
    rig.run_to(74.0).expect("kw:load.x", 40.0);
    assert_eq!(rig.run_to(1000.0).solves, [0.0, 25.0, 50.0, 75.0, 100.0]);
}

#[test]
fn the_load_multiplier_scales_factors_but_no_power_that_is_given_in_kw() {
    let script = format!("{OHM}set loadmult=0.5");
    let mut rig = Rig::new(&script, "");
    rig.expect("kw:load.x", 45.0);
    assert_eq!(rig.set("kw:load.x", 47.5), 47.5);
    rig.expect("metered_kw:load.x", 47.5);
    rig.expect("v_volts:bus.b", 950.0);
    assert_eq!(rig.set("kvar:load.x", 10.0), 10.0);
    rig.expect("metered_kvar:load.x", 10.0);
    rig.release("kw:load.x");
    rig.expect("metered_kw:load.x", 45.0);
    for (relative, value, kw) in [(true, 2, 90.0), (false, 20, 20.0)] {
        let keys =
            format!("relative = {relative}, profile = {{ values = [{value}], every = '1h' }}");
        let table = format!("profile = [{{ device = 'load.x', quantity = 'kw', {keys} }}]");
        Rig::new(&script, &table).expect("metered_kw:load.x", kw);
    }
}

#[test]
fn growth_scales_the_nameplate_even_of_a_fixed_load_but_no_set_point() {
    let mut rig = Rig::new(&format!("{OHM}load.x.status=fixed\nset %growth=10 year=3"), "");
    rig.expect("nominal_kw:load.x", 90.0);
    rig.expect("multiplier:load.x", 1.21);
    rig.expect("kw:load.x", 108.9);
    assert_eq!(rig.set("kw:load.x", 50.0), 50.0);
    rig.expect("metered_kw:load.x", 50.0);
}

#[test]
fn a_set_point_keeps_the_power_factor_that_a_load_has_under_the_multiplier() {
    for (model, multiplier, kvar, kvar_at_90_kw) in
        [(1, 0.5, 15.0, 30.0), (6, 0.5, 30.0, 60.0), (1, 0.0, 0.0, 30.0)]
    {
        let script = format!("{OHM}edit load.x kvar=30 model={model}\nset loadmult={multiplier}");
        let mut rig = Rig::new(&script, "");
        rig.expect("kvar:load.x", kvar);
        rig.expect("metered_kvar:load.x", kvar);
        rig.set("kw:load.x", 90.0);
        rig.expect("metered_kw:load.x", 90.0);
        rig.expect("metered_kvar:load.x", kvar_at_90_kw);
    }
}
