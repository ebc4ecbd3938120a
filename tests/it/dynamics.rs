//! Dynamics in the closed loop: the reference cases, secondary control, and a unit of one's own.

use std::f64::consts::PI;
use std::path::PathBuf;

use gridloom::dynamics::{Complex64, Orders, Rest, Terminal, UnitConstants, UnitModel, UnitRole};
use gridloom::{Scenario, Time};

use crate::support::{Results, Scratch, assert_near, number, read_rows};

fn case_file(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "validation/dynamics/cases", name].iter().collect()
}

/// A case with more TOML laid over it, and `KEY=VALUE` changes.
fn case(scratch: &Scratch, name: &str, more: &str, changes: &[&str]) -> Scenario {
    let base = case_file(&format!("{name}.toml"));
    scratch.write(
        "case.toml",
        &format!("extends = '{}'\nrecord.report = false\n{more}", base.display()),
    );
    scratch.load("case.toml", changes)
}

fn run(name: &str, more: &str, changes: &[&str]) -> Results {
    Results::of(&case(&Scratch::new(), name, more, changes))
}

fn column(results: &Results, name: &str) -> Vec<f64> {
    results.rows("grid.csv").iter().map(|row| number(row, name)).collect()
}

/// `validation/dynamics/test_cases.py` also has the case that needs a published feeder.
#[test]
fn the_cases_follow_their_stored_references() {
    for name in [
        "diesel-step",
        "motor-fault",
        "shedding",
        "droop-sharing",
        "droop-unbalanced",
        "resynchronise",
        "central",
        "consensus",
    ] {
        let (ours, theirs) =
            (run(name, "", &[]).rows("grid.csv"), read_rows(&case_file(&format!("{name}.csv"))));
        assert_eq!(ours.len(), theirs.len());
        for (ours, theirs) in ours.iter().zip(&theirs) {
            for point in theirs.keys() {
                // The smallest unit has 200 kVA.
                let tolerance = match &point[..2] {
                    "hz" => 2e-3,
                    "me" => 0.2,
                    _ => 2e-4,
                };
                let gap = number(ours, point) - number(theirs, point);
                assert!(
                    gap.abs() <= tolerance,
                    "{name}: {point} is {gap} out at {}",
                    theirs["time_s"]
                );
            }
        }
    }
}

/// Whether the swing in the last tenth of a minute is larger than in the middle, or has ended in a collapse.
fn grows(results: &Results) -> bool {
    let hz = column(results, "hz:generator.one");
    let swing = |tenth: usize| {
        hz[hz.len() * tenth / 10..][..hz.len() / 10]
            .iter()
            .fold(0.0, |most: f64, it| most.max((it - 60.0).abs()))
    };
    results.metric("/grid/collapses") > 0.0 || swing(9) > swing(4).max(1e-3)
}

#[test]
fn central_control_is_stable_up_to_the_delay_of_the_closed_form() {
    for (gain, every_ms) in [(4.0, 50), (2.0, 100), (6.0, 40), (3.0, 200)] {
        let is_stable = |rounds: &u32| {
            gain * f64::from(every_ms) / 1e3 < 2.0 * (PI / f64::from(4 * rounds - 2)).sin()
        };
        let margin_us = (1..).take_while(is_stable).last().unwrap() * every_ms * 500;
        for (delay_us, is_unstable) in [(margin_us, false), (margin_us + 1, true)] {
            let changes = [
                "duration=30s".into(),
                "record.every=50ms".into(),
                format!("agents.frequency_control.secondary.gain={gain}"),
                format!("agents.frequency_control.secondary.every={every_ms}ms"),
                format!("network.ideal.delay={delay_us}us"),
            ];
            let results = run("central", "", &changes.each_ref().map(String::as_str));
            assert_eq!(grows(&results), is_unstable, "{changes:?}");
        }
    }
}

#[test]
fn an_unstable_loop_ends_as_a_reported_collapse() {
    let results = run("central", "", &["network.ideal.delay=400ms"]);
    assert_eq!(results.metric("/grid/collapses"), 1.0);
    assert!(results.metric("/grid/not_served_kwh") > 1.0);
    assert!(results.text("summary.json").contains("collapsed and tripped with 2 more"));
    assert_eq!(column(&results, "hz:generator.one").last(), Some(&0.0));
}

#[test]
fn both_schemes_restore_the_voltage() {
    let record = "record.values=['v_pu:bus.a', 'v_pu:bus.c', 'v_pu:bus.d']";
    let changes = [
        "duration=40s",
        "record.every=1s",
        record,
        "agents.frequency_control.secondary.voltage_gain=0.5",
        "agents.frequency_control.secondary.voltage=1.01",
    ];
    let last = |name| {
        let results = run(name, "", &changes);
        ["a", "c", "d"].map(|bus| *column(&results, &format!("v_pu:bus.{bus}")).last().unwrap())
    };
    assert_near(last("central")[0], 1.01, 1e-5);
    assert_near(last("consensus").iter().sum::<f64>() / 3.0, 1.01, 1e-5);
}

#[test]
fn units_go_back_to_their_schedules_when_the_island_rejoins() {
    let rejoin = "append = ['event']\ngrid.synchroniser = [{ switch = 'line.pcc', start = '8s', angle = 90 }]";
    // A controller that has fallen silent must not keep them from it.
    let silent = "event = [{ at = '7s', crash = 'secondary/controller' }]";
    let ends = "event = [{ at = '19s', crash = 'secondary/generator.two' }]";
    for (name, event) in [("central", ends), ("central", silent), ("consensus", ends)] {
        let values = "record.values=['metered_kw:generator.three', 'offset_hz:generator.three']";
        let results = run(name, &format!("{rejoin}\n{event}"), &["record.every=1s", values]);
        assert!(results.text("protection.csv").contains("line.pcc,close"), "{name}");
        let offsets = column(&results, "offset_hz:generator.three");
        assert!(offsets[6].abs() > 0.01 && offsets[19] == 0.0, "{name}: {offsets:?}");
        let kw = column(&results, "metered_kw:generator.three");
        assert_near(kw[19], kw[0], 0.01);
    }
}

#[test]
fn a_consensus_leaves_out_a_unit_that_has_tripped() {
    let events =
        "[[event]]\nat = '0.5s'\nopen = 'line.pcc'\n[[event]]\nat = '1s'\ntrip = 'generator.two'";
    let results = run("consensus", events, &["duration=30s"]);
    assert_near(*column(&results, "hz:generator.one").last().unwrap(), 60.0, 1e-4);
    assert!(results.metric("/grid/sharing_error") < 1e-4);
}

#[test]
fn recording_reading_watching_and_slicing_change_no_bit() {
    let relay = "[[grid.relay]]\nname = 'r'\nelement = 'line.ab'\npickup = '400A'\ndial = 0.02";
    for (name, more) in
        [("consensus", ""), ("shedding", ""), ("resynchronise", ""), ("motor-fault", relay)]
    {
        let scratch = Scratch::new();
        let plain = Results::of(&case(&scratch, name, more, &["record.every=70ms"]));
        let study = case(&scratch, name, more, &["record.every=7ms"]).build().unwrap();
        let busy = Results::driven(study, |run| {
            for slice in 1..if more.is_empty() { 600 } else { 240 } {
                run.run_until(Time::from_micros(slice * 12_347));
                for (target, quantity) in
                    [("bus.b", "hz"), ("grid", "v_min_pu"), ("bus.d", "angle_deg")]
                {
                    let point = run.simulation().point(target, quantity).unwrap();
                    run.simulation().read(point).unwrap();
                }
            }
            run.run_to_end(|_| {});
        });
        assert_eq!(plain.summary.grid, busy.summary.grid);
        assert!(more.is_empty() || plain.metric("/grid/lockouts") == 1.0);
        assert_eq!(
            plain.rows("grid.csv"),
            busy.rows("grid.csv").into_iter().step_by(10).collect::<Vec<_>>()
        );
    }
}

/// A voltage behind a reactance, with the swing equation.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct VirtualMachine {
    inertia_s: f64,
    droop: f64,
    #[serde(skip)]
    emf: f64,
}

const IMPEDANCE: Complex64 = Complex64::new(0.0, 0.2);

impl VirtualMachine {
    fn shortfall(&self, at: &Terminal, orders: &Orders, frequency: f64) -> f64 {
        orders.power.re + (orders.frequency_offset - frequency) / self.droop - at.power.re
    }
}

impl UnitModel for VirtualMachine {
    fn constants(&self) -> UnitConstants {
        let role = UnitRole::Forming { droop: self.droop };
        UnitConstants { role, states: 1, admittance: IMPEDANCE.inv(), current_limit: f64::INFINITY }
    }

    fn source(&self, _: &[f64], _: &Orders) -> Complex64 {
        self.emf / IMPEDANCE
    }

    fn rates(&self, states: &[f64], at: &Terminal, orders: &Orders, rates: &mut [f64]) -> f64 {
        rates[0] = self.shortfall(at, orders, states[0]) / (2.0 * self.inertia_s);
        states[0]
    }

    fn rest(&self, at: &Terminal, orders: &Orders, states: &mut [f64]) -> Rest {
        let axis = at.voltage + IMPEDANCE * at.current;
        states[0] = at.frequency;
        Rest { axis, mismatch: [-self.shortfall(at, orders, at.frequency), axis.norm() - self.emf] }
    }

    fn start(&mut self, at: &Terminal, _: &Orders) {
        self.emf = (at.voltage + IMPEDANCE * at.current).norm();
    }
}

#[test]
fn a_unit_of_ones_own_carries_an_island() {
    let scratch = Scratch::new();
    let unit = "grid.unit = [{ device = 'generator.diesel', model = 'vsm', settings = { inertia_s = 2, droop = 0.04 } }]";
    let scenario = case(&scratch, "diesel-step", &format!("grid.machine = []\n{unit}"), &[]);
    assert!(scenario.build().err().unwrap().to_string().contains("no model named `vsm`"));
    let scenario = scenario.with_unit_model::<VirtualMachine>("vsm");
    scenario.build().unwrap().baseline().unwrap().build().expect("a baseline keeps the model");
    let results = Results::of(&scenario);
    // Its load is an impedance, so the frequency moves through one lag of 2 H droop.
    let (hz, kw) =
        (column(&results, "hz:generator.diesel"), column(&results, "metered_kw:generator.diesel"));
    let steady = |kw: f64| 60.0 - 60.0 * 0.04 * (kw - 590.0) / 1000.0;
    assert_near(hz[216], steady(kw[216]) + (hz[200] - steady(kw[216])) * (-1.0_f64).exp(), 1e-4);
    assert_near(hz[799], steady(kw[799]), 1e-6);
    assert!(results.metric("/grid/dynamic_steps") < 120.0, "it sleeps");
}
