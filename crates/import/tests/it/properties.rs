//! What properties mean, and how their order counts.

use gridloom_grid::circuit::{ShapeTimes, StorageState};

use crate::support::{assert_close, script};

#[test]
fn a_loads_power_depends_on_the_order_of_its_properties() {
    let at = |pf: f64| (1.0 / (pf * pf) - 1.0).sqrt();
    for (properties, kw, kvar) in [
        ("kw=100 kvar=20", 100.0, 20.0),
        ("kvar=20 kw=100", 100.0, 100.0 * at(0.88)),
        ("kw=100 kvar=20\n~ kw=200", 200.0, 40.0),
        ("kw=100 kvar=20 pf=0.5", 100.0, 20.0),
        ("kw=100 pf=-0.8", 100.0, -75.0),
        ("kva=100 pf=0.8", 80.0, 60.0),
        ("pf=0.8 xfkva=50", 20.0, 15.0),
        ("pf=0.8 xfkva=50\nset allocationfactors=1", 40.0, 30.0),
        ("pf=0.8 kwh=7200", 40.0, 30.0),
        ("kw=100 pf=0.8\nset %growth=10 year=3", 121.0, 90.75),
    ] {
        let load = &script(&format!("new load.x {properties}")).loads[0];
        assert_close(load.kw * load.growth, kw, 1e-12);
        assert_close(load.kvar * load.growth, kvar, 1e-12);
    }
}

#[test]
fn a_length_is_converted_only_if_both_line_and_code_name_a_unit() {
    for (code, line, ohm) in [
        ("units=km", "linecode=c length=500 units=m", 1.0),
        ("units=km", "units=m length=500 linecode=c", 1.0),
        ("units=km", "linecode=c length=500", 1000.0),
        ("", "linecode=c length=500 units=m", 1000.0),
        ("units=km", "linecode=c length=500 units=m r1=3", 1500.0),
        ("", "linecode=c length=500 switch=y", 0.001),
        ("", "phases=1 switch=y r1=7", 0.007),
    ] {
        let line =
            &script(&format!("new linecode.c nphases=1 r1=2 r0=5 {code}\nnew line.l {line}")).lines
                [0];
        assert_close(line.constants.series_ohm[(0, 0)].re * line.length, ohm, 1e-12);
    }
}

#[test]
fn a_copy_takes_values_but_not_buses_and_leaves_the_original_selected() {
    let circuit = script("new load.x bus1=a kw=5\nnew load.y bus1=b like=x\n~ kw=9");
    let [x, y] = &circuit.loads[..] else { panic!() };
    assert_eq!((x.kw, y.kw), (9.0, 5.0));
    assert_eq!(&*circuit.buses[y.element.terminals[0].bus].name, "b");
}

#[test]
fn a_shape_of_actual_values_sets_its_load_to_the_peak() {
    let circuit = script(
        "new loadshape.s 3 minterval=15 mult=[2 8 4] qmult=[3 1 2] useactual=y\nnew load.x daily=s",
    );
    let (load, shape) = (&circuit.loads[0], circuit.shapes.last().unwrap());
    assert_eq!((load.kw, load.kvar, load.shapes.yearly), (8.0, 1.0, load.shapes.daily));
    assert_eq!(shape.times, ShapeTimes::Every(0.25));
}

#[test]
fn a_curve_is_the_same_from_points_and_from_columns() {
    let circuit =
        script("new xycurve.p 2 points=[0 1 10 3]\nnew xycurve.c 2 xarray=[0 10] yarray=[1 3]");
    assert_eq!(circuit.curves[0].points, circuit.curves[1].points);
    assert_eq!([-5.0, 5.0, 20.0].map(|x| circuit.curves[0].at(x)), [0.0, 2.0, 5.0]);
}

#[test]
fn a_full_store_told_to_charge_stays_idle() {
    let state = |properties: &str| script(&format!("new storage.s {properties}")).storage[0].state;
    assert_eq!(state("state=charging %stored=50"), StorageState::Charging);
    assert_eq!(state("state=charging\n~ %stored=50"), StorageState::Idling);
}

#[test]
fn a_switch_ends_in_its_controllers_normal_state() {
    for (commands, open) in [
        ("open line.l 2", [0, 0b111]),
        ("open line.l 1 2", [0b010, 0]),
        ("open line.l 1\nclose line.l 1 3", [0b011, 0]),
        ("new swtcontrol.s line.l 2 action=open", [0, 0b111]),
        ("new swtcontrol.s line.l state=open normal=closed", [0, 0]),
        ("new fuse.f line.l ratedcurrent=99 state=[closed open closed]", [0b010, 0]),
        ("new recloser.r line.l phasetrip=99\nopen line.l 1", [0, 0]),
    ] {
        let circuit = script(&format!("new line.l bus1=a bus2=b\n{commands}"));
        assert_eq!(
            [0, 1].map(|end| circuit.lines[0].element.terminals[end].open),
            open,
            "{commands}"
        );
    }
}
