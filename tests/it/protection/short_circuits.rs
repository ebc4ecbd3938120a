//! Currents against hand arithmetic, and what a fault does to the figures.

use super::{assert_actions, plain, refusal, run, value_at};
use crate::support::assert_near;

fn amps(commands: &str, keys: &str, fault: &str) -> f64 {
    let keys =
        format!("{keys}\nevent = [{{ at = '1s', until = '2s', short_circuit = {{ {fault} }} }}]");
    run(&plain(commands), "3s", &keys).metric("/grid/fault_current_max_a")
}

#[test]
fn a_fault_draws_what_the_impedance_up_to_it_allows() {
    for (fault, expected) in [
        ("bus = 'end'", 2000.0),
        ("bus = 'END.2', resistance = '12 Ohm'", 10_000.0 / 13.0),
        ("bus = 'end.1.3', earthed = false", 3f64.sqrt() * 1000.0),
        ("bus = 'end', earthed = false, resistance = '36ohm'", 10_000.0 / 13.0),
        ("line = 'line.main', position = 0.25, phases = [3]", 5000.0),
        ("line = 'line.main', position = 0, resistance = '0ohm'", 10_000.0),
        ("line = 'line.main', position = 1", 2000.0),
    ] {
        assert_near(amps("", "", fault), expected, 1e-5 * expected);
    }
}

#[test]
fn a_fault_on_a_line_that_is_open_at_one_end_is_fed_from_the_other() {
    let back =
        "new vsource.back bus1=end basekv=17.320508075688775 r1=0 x1=2 r0=0 x0=2\nopen line.main 1";
    assert_near(amps(back, "", "line = 'line.main', position = 0.25"), 10_000.0 / 5.0, 0.01);
}

#[test]
fn of_two_faults_on_one_line_the_nearer_takes_the_current() {
    let keys = "record = { every = 'change', values = ['amps:fault.f1', 'amps:fault.f2', 'amps:line.main'] }
        event = [{ at = '1s', short_circuit = { line = 'line.main', position = 0.75, resistance = '0ohm' } },
                 { at = '2s', short_circuit = { line = 'line.main', position = 0.25, resistance = '0ohm' } }]";
    let results = run(&plain(""), "3s", keys);
    assert_near(value_at(&results, "amps:fault.f1", 1.0), 2500.0, 0.01);
    assert_near(value_at(&results, "amps:fault.f1", 2.0), 0.0, 0.01);
    assert_near(value_at(&results, "amps:fault.f2", 2.0), 5000.0, 0.01);
    assert_near(value_at(&results, "amps:line.main", 2.0), 5000.0, 0.01);
    assert_eq!(results.metric("/grid/short_circuits"), 2.0);
}

#[test]
fn a_machine_feeds_from_behind_its_reactance_and_an_inverter_up_to_its_limit() {
    // 0.2 pu on 30 MVA is 2 ohm, and a rated current is 1000 A.
    let machine = "grid.generator = [{ name = 'g', bus = 'end', power = '1W', rating = '30MVA', subtransient_reactance = 0.2 }]";
    let both = with_machine(2000.0, 10_000.0 / 2.0);
    assert_near(amps("", machine, "bus = 'end'"), both, 0.1);
    let by_default = machine.replace(", subtransient_reactance = 0.2", "");
    assert_near(amps("", &by_default, "bus = 'end'"), both, 0.1);
    for (keys, machine_amps) in [("xdpp=0.4", 2500.0), ("xdpp=0.4 model=7", 0.0), ("", 0.0)] {
        let script = format!("new generator.g bus1=end kv=17.320508 kw=0.001 pf=1 mva=30 {keys}");
        assert_near(amps(&script, "", "bus = 'end'"), with_machine(2000.0, machine_amps), 0.1);
    }

    let keys = "grid.pv = [{ name = 'p', bus = 'end', power = '300kW' }]
        record = { every = 'change', values = ['amps:pvsystem.p'] }
        event = [{ at = '1s', short_circuit = { bus = 'end', resistance = '2ohm' } }]";
    assert_near(value_at(&run(&plain(""), "2s", keys), "amps:pvsystem.p", 1.0), 1.2 * 10.0, 1e-3);
}

#[test]
fn a_machine_feeds_a_fault_at_time_0_and_stays_off_at_a_reclosing() {
    let keys = "grid.generator = [{ name = 'g', bus = 'end', power = '1W', rating = '30MVA' }]
        grid.relay = [{ name = 'r', element = 'line.main', curve = 'definite', pickup = '200A', dial = 0.2, reclose = ['1s'] }]
        record = { every = 'change', values = ['amps:fault.f1', 'amps:generator.g'] }
        event = [{ short_circuit.bus = 'end' }]";
    let results = run(&plain(""), "3s", keys);
    assert_near(value_at(&results, "amps:fault.f1", 0.0), with_machine(2000.0, 5000.0), 0.1);
    assert_near(value_at(&results, "amps:fault.f1", 1.25), 2000.0, 0.1);
    assert_eq!(value_at(&results, "amps:generator.g", 1.25), 0.0);
}

/// The magnitude of a purely reactive current and a machine's, whose R/X is 0.07.
fn with_machine(grid_amps: f64, machine_amps: f64) -> f64 {
    let scale = machine_amps / (1.0 + 0.07 * 0.07);
    (grid_amps + scale).hypot(0.07 * scale)
}

#[test]
fn a_generator_that_feeds_nothing_is_named() {
    let folder = plain("new generator.chp bus1=end kv=17.32 kw=100");
    let results =
        run(&folder, "2s", "event = [{ at = '1s', until = '1.1s', short_circuit.bus = 'end' }]");
    assert!(results.text("summary.json").contains("no fault current comes from `generator.chp`"));
}

#[test]
fn a_sag_has_its_own_figures_and_interrupts_nobody() {
    let folder = plain("edit line.main normamps=100\nnew load.l bus1=end kv=17.32 kw=1 pf=1");
    for at in [0, 1] {
        let keys =
            format!("event = [{{ at = '{at}s', until = '{at}.25s', short_circuit.bus = 'end' }}]");
        let results = run(&folder, "3s", &keys);
        assert_near(results.metric("/grid/v_min_pu"), 1.0, 1e-4);
        assert_near(results.metric("/grid/loading_max"), 0.0, 1e-3);
        assert_near(results.metric("/grid/fault_v_min_pu"), 0.0, 1e-4);
        assert_eq!(results.metric("/grid/fault_on_s"), 0.25);
        assert_eq!(results.metric("/grid/undervoltage_s"), 0.0);
        assert_eq!(results.metric("/grid/maifi"), 0.0);
    }
    let results = run(&folder, "615s", "event = [{ short_circuit.bus = 'end' }]");
    assert!(
        results.text("summary.json").contains("no device cleared the short circuit `fault.f1`")
    );
    assert_near(results.metric("/grid/saidi_min"), 10.0, 1e-9);
}

#[test]
fn a_scripts_own_fault_strikes_at_its_time() {
    let folder = plain(
        "new fault.later bus1=end.1 r=0.0001 ontime=0.2 temporary=yes
         new relay.r monitoredobj=line.main phasetrip=100 delay=0.1 recloseintervals=(0.5)",
    );
    let results = run(&folder, "2s", "");
    assert_actions(&results, "fault.later", &[(0.2, "applied"), (0.3, "cleared")]);
    assert_actions(&results, "relay.r", &[(0.3, "open"), (0.8, "close")]);
    assert_near(results.metric("/grid/fault_current_max_a"), 2000.0, 0.01);
}

#[test]
fn a_line_of_grid_protection_opens_at_once() {
    let keys = "grid.protection = 'line.main'
        event = [{ at = '1s', until = '2s', short_circuit.bus = 'end' }]";
    assert_actions(&run(&plain(""), "3s", keys), "line.main", &[(1.0, "lockout"), (2.0, "close")]);
}

#[test]
fn a_fault_that_cannot_be_is_refused() {
    for (fault, why) in [
        ("", "give either a `bus` or a `line`"),
        ("bus = 'end.1', earthed = false", "needs two phases"),
        ("bus = 'end.4'", "has no node 4"),
        ("bus = 'end.1.1'", "node 1 is named twice"),
        ("bus = 'end', position = 0.5", "`position` goes with `line`"),
        ("line = 'line.main', position = 1.5", "a share from 0 to 1"),
        ("line = 'line.main', phases = [0]", "has no node 0"),
        ("line = 'vsource.source'", "is not a line"),
        ("bus = 'end', resistance = '-1ohm'", "must not be negative"),
    ] {
        let said = refusal(&plain(""), &format!("event = [{{ short_circuit = {{ {fault} }} }}]"));
        assert!(said.contains(why), "{said}");
    }
}

#[test]
fn a_later_fault_and_a_voltage_relay_leave_the_snapshot_alone() {
    let flow =
        |commands: &str| {
            let done = plain(&format!("new load.l bus1=end kv=17.32 kw=900\n{commands}"))
                .gridloom(&["flow", "feeder.dss", "--json"]);
            serde_json::from_str::<serde_json::Value>(&done.stdout).expect(&done.stderr)["nodes"]
                .clone()
        };
    let alone = flow("");
    assert!(alone.is_array());
    assert_eq!(flow("new fault.f bus1=end.1 ontime=5 temporary=yes"), alone);
    assert_eq!(
        flow("new relay.r line.main type=voltage kvbase=17.32 undervoltcurve=uv1547"),
        alone
    );
}

#[test]
fn dynamic_units_meet_an_event_at_time_0_as_they_do_a_later_one() {
    let folder = plain(
        "new generator.g bus1=end kv=17.320508 kva=1000 kw=400 kvar=0
         new load.own bus1=end kv=17.320508 kw=600 kvar=0",
    );
    for event in [
        "open = 'line.main'",
        "short_circuit = { bus = 'end', resistance = '5ohm' }",
        "set = { device = 'generator.g', quantity = 'kw', value = 600 }",
    ] {
        let [first, later] = [0, 1].map(|at| {
            let keys = format!(
                "grid.machine = [{{ device = 'generator.g' }}]
                 record = {{ every = '125ms', values = ['kw:generator.g', 'hz:generator.g'] }}
                 event = [{{ at = '{at}s', {event} }}]"
            );
            let results = run(&folder, "2s", &keys);
            let since = |name, seconds: f64| value_at(&results, name, f64::from(at) + seconds);
            [0.125, 0.5].map(|t| (since("kw:generator.g", t), since("hz:generator.g", t)))
        });
        for (first, later) in first.into_iter().zip(later) {
            assert_near(first.0, later.0, 0.01);
            assert_near(first.1, later.1, 1e-4);
        }
    }
}
