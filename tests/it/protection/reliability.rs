//! The indices of IEEE 1366, against hand arithmetic.

use gridloom::Discard;

use super::{plain, refusal, run, scenario};
use crate::support::{Results, Scratch, assert_near, number};

/// 100 customers at the end of the 4 km trunk, and 50 behind a fuse on a lateral of 2 km.
fn feeder() -> Scratch {
    plain(
        "edit line.main faultrate=0.5 pctperm=40 repair=2
         new line.spur bus1=end bus2=far r1=0 x1=1 r0=0 x0=1 c1=0 c0=0 length=2 units=km
         ~ faultrate=1.5 pctperm=100 repair=4
         new load.end bus1=end kv=17.32 kw=100 numcust=100
         new load.far bus1=far kv=17.32 kw=50 numcust=50
         new relay.head monitoredobj=line.main phasetrip=300 groundtrip=100 delay=1 recloseintervals=(2)
         new fuse.spur monitoredobj=line.spur ratedcurrent=20",
    )
}

/// Each index's mean over 16 seeds of 100 years must be within four standard errors of its value.
fn assert_indices(keys: &str, expected: [f64; 3]) {
    let folder = feeder();
    let mut scenario = scenario(&folder, "100y", &format!("record.every = 'change'\n{keys}"));
    let summaries: Vec<_> = (1..=16)
        .map(|seed| {
            scenario.set("seed", seed).unwrap();
            scenario.build().unwrap().run(Box::new(Discard)).unwrap().summary
        })
        .collect();
    for (name, expected) in
        ["saidi_min_per_year", "saifi_per_year", "maifi_per_year"].into_iter().zip(expected)
    {
        let values: Vec<_> = summaries.iter().map(|it| it.grid[name].as_f64().unwrap()).collect();
        let mean = values.iter().sum::<f64>() / 16.0;
        let error =
            (values.iter().map(|it| (it - mean).powi(2)).sum::<f64>() / (16.0 * 15.0)).sqrt();
        assert!(
            (mean - expected).abs() <= 4.0 * error && error < 0.2 * expected,
            "{name}: {mean} ± {error}, not {expected}"
        );
    }
}

/// Of exponential repairs with a mean of so many minutes: the share that take over five, and the
/// minutes that those add for each fault.
fn sustained(mean: f64) -> [f64; 2] {
    let share = (-5.0 / mean).exp();
    [share, share * (5.0 + mean)]
}

#[test]
fn the_indices_contain_those_worked_out_by_hand() {
    // A year has 0.8 lasting and 1.2 temporary faults on the trunk, and 3 on the lateral, which
    // reach a third of the customers. Each on the trunk begins with one dead time.
    let ([trunk, trunk_min], [spur, spur_min]) = (sustained(120.0), sustained(240.0));
    let (saidi, saifi) = (0.8 * trunk_min + spur_min, 0.8 * trunk + spur);
    let brief = 0.8 * (1.0 - trunk) + (1.0 - spur);
    assert_indices("grid.failures = [{}]", [saidi, saifi, 2.0 + brief]);
    assert_indices("grid.failures = [{ ideal = true }]", [saidi, saifi, brief]);
}

#[test]
fn a_storm_raises_the_rates_within_its_reach() {
    let keys = "grid.failures = [{ per_km_year = 2, permanent = 1, repair = '1ms', ideal = true }]
        record.every = 'change'
        event = [{ at = '1y', until = '2y', storm = { factor = 100, near = 'far', radius = '1.5km' } }]";
    let rows = run(&feeder(), "3y", keys).rows("outages.csv");
    let count = |load: &str, year: f64| {
        let is_in = |start_s: f64| (start_s / 31_557_600.0).floor() == year;
        rows.iter().filter(|row| row["load"] == load && is_in(number(row, "start_s"))).count()
            as f64
    };
    // Poisson counts, within four standard deviations: 8 a year on the trunk, and 4 on the lateral,
    // of which the storm covers three quarters.
    for (load, year, mean) in [
        ("load.far", 0.0, 12.0),
        ("load.far", 1.0, 8.0 + 1.0 + 300.0),
        ("load.far", 2.0, 12.0),
        ("load.end", 1.0, 8.0),
    ] {
        assert_near(count(load, year), mean, 4.0 * f64::sqrt(mean));
    }
}

#[test]
fn an_interruption_is_sustained_only_beyond_five_minutes() {
    let keys = "warm_up = '100s'
        event = [{ at = '10s', until = '400s', open = 'line.spur' }, { at = '1000s', until = '1301s', open = 'line.main' },
                 { at = '3000s', open = 'line.spur' }]";
    let results = run(&feeder(), "1h", keys);
    let row = |row: crate::support::Row| {
        let [start, end] = ["start_s", "end_s"].map(|it| number(&row, it));
        format!("{} {start} {end} {}", row["load"], row["kind"])
    };
    let rows: Vec<_> = results.rows("outages.csv").into_iter().map(row).collect();
    assert_eq!(
        rows,
        [
            "load.far 100 400 momentary",
            "load.end 1000 1301 sustained",
            "load.far 1000 1301 sustained",
            "load.far 3000 3600 sustained"
        ]
    );
    assert_near(results.metric("/grid/saidi_min"), 301.0 / 60.0 + 10.0 / 3.0, 1e-9);
    assert_near(results.metric("/grid/saifi"), 4.0 / 3.0, 1e-9);
    assert_near(results.metric("/grid/caidi_min"), (301.0 / 60.0 + 10.0 / 3.0) * 0.75, 1e-9);
    assert_near(results.metric("/grid/maifi"), 1.0 / 3.0, 1e-9);
}

#[test]
fn a_line_fails_as_its_code_says_unless_it_has_values_of_its_own() {
    let outages = |code: &str, own: &str| {
        let folder = plain(&format!(
            "new linecode.c r1=0 x1=1 r0=0 x0=1 c1=0 c0=0 units=km {code}
             new line.spur bus1=end bus2=far linecode=c length=2000 units=m {own}
             new load.far bus1=far kv=17.32 kw=50"
        ));
        let keys = "record.every = 'change'\ngrid.failures = [{ line = 'line.spur' }]";
        run(&folder, "20y", keys).rows("outages.csv")
    };
    let stated = outages("", "faultrate=0.001953125 pctperm=70 repair=9");
    assert!(stated.len() > 20);
    assert_eq!(outages("faultrate=1.953125 pctperm=70 repair=9", ""), stated);
    assert_eq!(
        outages("faultrate=5 pctperm=70 repair=1", "faultrate=0.001953125 repair=9"),
        stated
    );
}

#[test]
fn failures_need_a_rate_and_storms_need_failures() {
    assert!(
        refusal(&plain(""), "grid.failures = [{}]")
            .contains("`line.main` has no `faultrate` of its own")
    );
    assert!(
        refusal(&plain(""), "event = [{ storm.factor = 2 }]")
            .contains("no line in the storm can fail")
    );
}

/// The starts of the trunk's sustained interruptions, and the results.
fn trunk_outages(folder: &Scratch, keys: &str) -> (Vec<f64>, Results) {
    let failures =
        format!("grid.failures = [{{ per_year = 2, permanent = 1, repair = '30d', {keys} }}]");
    let results = run(folder, "5y", &format!("record.every = 'change'\n{failures}"));
    let rows = results.rows("outages.csv");
    let own = rows.iter().filter(|row| row["load"] == "load.end" && row["kind"] == "sustained");
    (own.map(|row| number(row, "start_s")).collect(), results)
}

#[test]
fn a_failure_that_nothing_clears_is_switched_off_by_hand() {
    let folder = feeder();
    let (ideal, _) = trunk_outages(&folder, "line = 'line.main', ideal = true");
    assert!(ideal.len() > 3);
    // 10 kV drive 50 A, which the relay cannot see, or 1 A, which counts as no fault current.
    for ohms in [200, 10_000] {
        let keys = format!("line = 'line.main', kinds = [1, 0, 0, 0], resistance = '{ohms}ohm'");
        let (late, results) = trunk_outages(&folder, &keys);
        assert_eq!(results.metric("/grid/faults_uncleared"), ideal.len() as f64);
        assert_eq!(late.len(), ideal.len());
        late.iter().zip(&ideal).for_each(|(late, ideal)| assert_near(late - ideal, 15.0, 1e-6));
        assert!(results.text("summary.json").contains("switched off by hand"));
    }
}

#[test]
fn services_fail_only_if_they_are_named() {
    let folder = Scratch::new();
    folder.write(
        "feeder.dss",
        "new circuit.c basekv=11 bus1=sub
        new line.main bus1=sub bus2=end length=1 units=km
        new transformer.t buses=(end lv) kvs=(11 0.4) kvas=(100 100)
        new line.drop bus1=lv bus2=house length=30 units=m
        new load.end bus1=end kv=11 kw=100
        set voltagebases=[11 0.4]\ncalcvoltagebases",
    );
    let starts = |keys| trunk_outages(&folder, keys).0;
    assert_eq!(starts(""), starts("line = 'line.main'"));
    assert_ne!(starts(""), starts("line = 'line.*'"));
}

#[test]
fn a_relay_that_trips_on_load_is_named() {
    // The loads draw 5 A.
    for (pickup, warns) in [(2, true), (20, false)] {
        let relay =
            format!("grid.relay = [{{ name = 'r', element = 'line.main', pickup = '{pickup}A' }}]");
        let summary = run(&feeder(), "1min", &relay).text("summary.json");
        assert_eq!(summary.contains("`relay.r` tripped on its current"), warns);
    }
}
