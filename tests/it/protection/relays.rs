//! Each element of a relay, and its sequence of shots, against hand arithmetic.

use super::{assert_actions, plain, refusal, run};
use crate::support::Results;

/// It draws 2000 A.
const AT_END: &str = "{ at = '1s', short_circuit.bus = 'end' }";

fn with_relay(commands: &str, relay: &str, events: &str) -> Results {
    let keys = format!(
        "grid.relay = [{{ name = 'r', element = 'line.main', {relay} }}]\nevent = [{events}]"
    );
    run(&plain(commands), "100s", &keys)
}

#[test]
fn each_curve_takes_its_standards_time() {
    let power = 10f64.powf(0.02);
    for (curve, seconds) in [
        ("ieee-moderate", 0.0515 / (power - 1.0) + 0.114),
        ("ieee-very", 19.61 / 99.0 + 0.491),
        ("ieee-extreme", 28.2 / 99.0 + 0.1217),
        ("iec-standard", 0.14 / (power - 1.0)),
        ("iec-very", 1.5),
        ("iec-extreme", 80.0 / 99.0),
        ("definite", 1.0),
    ] {
        let results =
            with_relay("", &format!("curve = '{curve}', pickup = '0.2kA', dial = 0.5"), AT_END);
        assert_actions(&results, "relay.r", &[(1.0 + 0.5 * seconds + 0.05, "lockout")]);
    }
}

#[test]
fn the_sum_goes_on_when_the_current_changes_and_starts_again_when_it_drops_out() {
    let relay = "curve = 'iec-very', pickup = '200A', breaker_time = '0s'";
    // Half of 1.5 s at 2000 A, and then half of 13.5 / 24 s at 5000 A.
    let nearer = "{ at = '1.75s', short_circuit = { line = 'line.main', position = 0.25 } }";
    assert_actions(
        &with_relay("", relay, &format!("{AT_END}, {nearer}")),
        "relay.r",
        &[(1.75 + 13.5 / 48.0, "lockout")],
    );
    let twice = "{ at = '1s', until = '2.4s', short_circuit.bus = 'end' }, { at = '3s', short_circuit.bus = 'end' }";
    assert_actions(&with_relay("", relay, twice), "relay.r", &[(4.5, "lockout")]);
}

#[test]
fn an_ordered_trip_completes_and_the_shots_reset() {
    let relay = "curve = 'definite', pickup = '200A', instantaneous = '1500A', reclose = ['1s']";
    let brief = "{ at = '1s', until = '1.03s', short_circuit.bus = 'end' }";
    let later = |at| format!("{brief}, {{ at = '{at}s', short_circuit.bus = 'end' }}");
    // The instantaneous element takes 10 ms and the breaker 50, on the first shot only.
    let first = [(1.06, "open"), (2.06, "close")];
    assert_actions(
        &with_relay("", relay, &later(17)),
        "relay.r",
        &[first[0], first[1], (18.05, "lockout")],
    );
    let again = [(18.06, "open"), (19.06, "close"), (20.11, "lockout")];
    assert_actions(&with_relay("", relay, &later(18)), "relay.r", &[&first[..], &again].concat());
}

#[test]
fn the_shots_reset_before_a_trip_that_an_order_gives() {
    let relay = "curve = 'definite', pickup = '200A', reclose = ['1s']";
    let trip = |at| {
        format!("{{ at = '{at}s', set = {{ device = 'relay.r', quantity = 'trip', value = 1 }} }}")
    };
    let twice = |at| with_relay("", relay, &format!("{}, {}", trip(1), trip(at)));
    let first = [(1.05, "open"), (2.05, "close")];
    assert_actions(&twice(17), "relay.r", &[first[0], first[1], (17.05, "lockout")]);
    assert_actions(&twice(18), "relay.r", &[first[0], first[1], (18.05, "open"), (19.05, "close")]);
}

#[test]
fn a_current_that_passes_the_instantaneous_setting_briefly_counts_only_on_the_curve() {
    let relay = "curve = 'iec-very', pickup = '200A', instantaneous = '4kA', breaker_time = '0s'";
    let nearer =
        "{ at = '1s', until = '1.009s', short_circuit = { line = 'line.main', position = 0.25 } }";
    // 9 ms of 13.5 / 24 s at 5000 A, and the rest of 1.5 s at 2000 A.
    let rest_s = (1.0 - 0.009 * 24.0 / 13.5) * 1.5;
    let results = with_relay("", relay, &format!("{AT_END}, {nearer}"));
    assert_actions(&results, "relay.r", &[(1.009 + rest_s, "lockout")]);
}

#[test]
fn a_curve_that_is_faster_than_the_instantaneous_element_trips_first() {
    let relay = "curve = 'iec-extreme', pickup = '50A', dial = 0.1, instantaneous = '500A'";
    let curve_s = 0.1 * 80.0 / (40.0 * 40.0 - 1.0);
    assert_actions(&with_relay("", relay, AT_END), "relay.r", &[(1.05 + curve_s, "lockout")]);
}

#[test]
fn the_earth_element_sees_only_the_sum() {
    let relay = "curve = 'definite', earth_pickup = '100A', earth_dial = 0.2";
    assert_actions(&with_relay("", relay, AT_END), "relay.r", &[]);
    let one_phase = "{ at = '1s', short_circuit.bus = 'end.3' }";
    assert_actions(&with_relay("", relay, one_phase), "relay.r", &[(1.25, "lockout")]);
}

#[test]
fn a_directional_element_trips_only_its_own_way() {
    let back = "new vsource.back bus1=end basekv=17.320508075688775 r1=0 x1=1 r0=0 x0=1";
    for (direction, bus, trips) in
        [("forward", "end", true), ("forward", "sub", false), ("reverse", "sub", true)]
    {
        let relay = format!("curve = 'definite', pickup = '200A', direction = '{direction}'");
        let fault =
            format!("{{ at = '1s', short_circuit = {{ bus = '{bus}.1.2', earthed = false }} }}");
        assert_actions(
            &with_relay(back, &relay, &fault),
            "relay.r",
            &[(2.05, "lockout")][..usize::from(trips)],
        );
    }
}

#[test]
fn voltage_steps_and_reverse_power_have_definite_times() {
    let level = |at, pu| {
        format!(
            "{{ at = '{at}s', set = {{ device = 'vsource.source', quantity = 'pu', value = {pu} }} }}"
        )
    };
    let steps = "undervoltage = [{ pu = 0.9, time = '2s' }, { pu = 0.5, time = '1.5s' }], overvoltage = [{ pu = 1.1, time = '1s' }]";
    assert_actions(
        &with_relay("", steps, &[level(1, 0.8), level(2, 0.4)].join(",")),
        "relay.r",
        &[(3.05, "lockout")],
    );
    assert_actions(&with_relay("", steps, &level(1, 1.15)), "relay.r", &[(2.05, "lockout")]);

    let generator = "new generator.g bus1=end kv=17.32 kw=40 pf=1";
    let more = "{ at = '1s', set = { device = 'generator.g', quantity = 'kw', value = 45 } }";
    assert_actions(
        &with_relay(generator, "reverse_power = '42kW'", more),
        "relay.r",
        &[(1.15, "lockout")],
    );
    let scripts =
        format!("{generator}\nnew relay.own monitoredobj=line.main type=reversepower phaseinst=42");
    let results =
        run(&plain(&scripts), "2s", &format!("grid.trip_on_current = true\nevent = [{more}]"));
    assert_actions(&results, "relay.own", &[(1.1, "lockout")]);
}

#[test]
fn a_repair_closes_what_the_fault_opened_unless_someone_holds_it_open() {
    let relay = "curve = 'definite', pickup = '200A', reclose = ['1s']";
    let fault = "{ at = '1s', until = '20s', short_circuit.bus = 'end' }";
    let shots = [(2.05, "open"), (3.05, "close"), (4.1, "lockout")];
    assert_actions(
        &with_relay("", relay, fault),
        "relay.r",
        &[&shots[..], &[(20.0, "close")]].concat(),
    );
    let held = format!("{fault}, {{ at = '10s', until = '30s', open = 'line.main' }}");
    assert_actions(
        &with_relay("", relay, &held),
        "relay.r",
        &[&shots[..], &[(30.0, "close")]].concat(),
    );
    // A hold that ends first is no order to close, and one in the dead time stops the reclosing.
    let brief = format!("{fault}, {{ at = '2.5s', until = '10s', open = 'line.main' }}");
    let results = with_relay("", relay, &brief);
    assert_actions(&results, "relay.r", &[(2.05, "open"), (3.05, "lockout"), (20.0, "close")]);
    assert_eq!(results.metric("/grid/fault_on_s"), 1.05);
}

#[test]
fn with_trip_on_current_off_nothing_trips() {
    let keys = format!(
        "grid.trip_on_current = false
         grid.relay = [{{ name = 'r', element = 'line.main', pickup = '200A' }}]\nevent = [{AT_END}]"
    );
    let results = run(&plain(""), "5s", &keys);
    assert_actions(&results, "relay.r", &[]);
    assert_eq!(results.rows("pickups.csv").len(), 1);
}

#[test]
fn a_relay_that_cannot_work_is_refused() {
    for (relay, why) in [
        ("dial = 1", "unless the relay has another element"),
        ("pickup = '0A'", "above zero"),
        ("pickup = '1A', terminal = 3", "from 1 to 2"),
        ("pickup = '1A', earth_dial = 1", "come with `earth_pickup`"),
        ("pickup = '1A', reclose = ['0s']", "longer than zero"),
    ] {
        let said = refusal(
            &plain(""),
            &format!("grid.relay = [{{ name = 'r', element = 'line.main', {relay} }}]"),
        );
        assert!(said.contains(why), "{said}");
    }
}
