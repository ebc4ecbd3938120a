//! The profiles that SimBench puts in a network.

use serde_json::{Value, json};

use super::{assert_column, folder, frame, network, refusal, run};
use crate::support::Scratch;

const NEW_YEAR: [&str; 4] =
    ["01.01.2016 00:00", "01.01.2016 00:15", "01.01.2016 00:30", "01.01.2016 00:45"];

fn with_profiles(times: [impl Into<Value> + Copy; 4], factors: [Option<f64>; 4]) -> Scratch {
    let mut net = network(
        "kv = [0.4, 0.4, 0.4]
        line = [{}, { to_bus = 2 }]
        load = [{ profile = 'house' }]
        sgen = [{ p_mw = 0.01, q_mvar = 0.002, sn_mva = 0.02, profile = 'own' }]
        gen = [{ bus = 2, p_mw = 0.02, vm_pu = 1, profile = 'plant' }]
        storage = [{ p_mw = -0.01, sn_mva = 0.01, max_e_mwh = 0.02, soc_percent = 5, profile = 'own' }]",
    );
    let table = |row: fn(Value, Option<f64>) -> Value| {
        frame(&Vec::from_iter(
            times.into_iter().zip(factors).map(|(time, factor)| row(time.into(), factor)),
        ))
    };
    let profiles = json!({
        "load": table(|time, p| json!({ "time": time, "house_pload": p, "house_qload": 0.5 })),
        "renewables": table(|time, p| json!({ "time": time, "own": p })),
        "powerplants": table(|time, p| json!({ "time": time, "plant": p })),
        "storage": table(|time, p| json!({ "time": time, "own": p.map(|p| 1.5 - 5.0 * p) })),
    });
    net.insert("profiles".into(), profiles);
    folder(&net)
}

const FACTORS: [Option<f64>; 4] = [Some(0.2), Some(0.4), Some(0.3), Some(0.1)];

#[test]
fn every_kind_of_device_follows_its_profile_by_default() {
    let expected = [
        ("kw:load.0", [16.0, 32.0, 24.0, 8.0]),
        ("kvar:load.0", [10.0; 4]),
        ("kw:generator.sgen_0", [2.0, 4.0, 3.0, 1.0]),
        ("kvar:generator.sgen_0", [2.0; 4]),
        ("kw:generator.gen_0", [4.0, 8.0, 6.0, 2.0]),
        ("kw:storage.0", [5.0, -5.0, 0.0, 10.0]),
    ];
    let scenario = format!(
        "duration = '1h'\nrecord = {{ every = '15min', values = {:?} }}",
        expected.map(|it| it.0)
    );
    let results = run(&with_profiles(NEW_YEAR, FACTORS), &scenario);
    for (column, values) in expected {
        assert_column(&results, "grid.csv", column, &values, 1e-4);
    }
    assert_eq!(results.summary.warnings, [""; 0]);
}

#[test]
fn a_store_stops_when_it_is_empty_unless_its_profile_is_a_plants_output() {
    let scenario = "duration = '1h'\nrecord = { every = '7min', values = ['kw:storage.0'] }";
    // Its 1 kWh lasts 12 min at 5 kW. It then takes 1.25 kWh, which last 7.5 min at 10 kW.
    let results = run(&with_profiles(NEW_YEAR, FACTORS), scenario);
    let given = [5.0, 5.0, 0.0, -5.0, -5.0, 0.0, 0.0, 10.0, 0.0];
    assert_column(&results, "grid.csv", "kw:storage.0", &given, 1e-4);

    let results = run(&with_profiles(NEW_YEAR, [Some(0.2); 4]), scenario);
    assert_column(&results, "grid.csv", "kw:storage.0", &[5.0; 9], 1e-4);
    assert!(results.summary.warnings[0].contains("its profile never charges it"));
}

#[test]
fn a_run_starts_at_the_row_of_its_date() {
    let summer_time = with_profiles(
        ["27.03.2016 01:30", "27.03.2016 01:45", "27.03.2016 03:00", "27.03.2016 03:15"],
        FACTORS,
    );
    let as_pandas_dates =
        with_profiles([0i64, 1, 2, 3].map(|k| 1_451_606_400_000 + k * 900_000), FACTORS);
    let scenario = |start: &str| {
        format!(
            "start = '{start}'\nduration = '30min'\nrecord = {{ every = '15min', values = ['kw:load.0'] }}"
        )
    };
    for (folder, start, kw, warning) in [
        (&summer_time, "2016-03-27 01:45", [32.0, 24.0], None),
        (&summer_time, "2016-03-27 03:00", [24.0, 8.0], None),
        (&summer_time, "2026-03-27 03:00", [24.0, 8.0], Some("are of 2016")),
        (&as_pandas_dates, "2016-01-01 00:45", [8.0, 16.0], Some("start again")),
    ] {
        let results = run(folder, &scenario(start));
        assert_column(&results, "grid.csv", "kw:load.0", &kw, 1e-9);
        let warnings = results.summary.warnings.concat();
        assert!(warning.map_or(warnings.is_empty(), |it| warnings.contains(it)), "{warnings}");
    }
    assert!(refusal(&summer_time, &scenario("2016-07-01")).contains("have no row for the `start`"));
}

#[test]
fn a_profile_with_a_hole_is_refused() {
    let [a, b, c, _] = NEW_YEAR;
    for (folder, message) in [
        (
            with_profiles(NEW_YEAR, [Some(0.2), None, Some(0.3), Some(0.1)]),
            "load 0: the profile `house_pload` has no number for 2016-01-01",
        ),
        (with_profiles([a, b, c, "01.01.2016 01:00"], FACTORS), "must be evenly spaced"),
    ] {
        let why = refusal(&folder, "duration = '1h'");
        assert!(why.contains(message), "{why}");
    }
}
