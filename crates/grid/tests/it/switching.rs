//! A network that is updated after a switching, against one that is built afresh.

use std::fmt::Write;

use gridloom_core::Random;
use gridloom_grid::circuit::{ElementId, TerminalId};
use gridloom_grid::{ControlMode, EngineOptions, PowerFlowEngine, Setting, Solution};

use crate::support::{Bench, THREE_PHASE, circuit};

const BUSES: u64 = 24;
const STEPS: usize = 40;

/// A tree with ties, open and closed, and the names of its branches. Some sections are a line for
/// each phase, so that single phases open, and an earthed wye-delta bank can feed those back.
pub fn network(random: &mut Random) -> (String, Vec<String>) {
    let (mut script, mut branches) = (THREE_PHASE.to_owned(), Vec::new());
    let mut branch = |name: String, rest: String| {
        writeln!(script, "new {name} {rest}").unwrap();
        branches.push(name);
    };
    let head = ["wye wye", "delta wye", "delta wye", "wye delta"][random.below(4) as usize];
    let ratings = "kvs=[12.47 12.47] kvas=[9000 9000] xhl=1";
    branch("transformer.head".into(), format!("buses=[a b0] conns=[{head}] {ratings}"));
    let is_earthed = head.ends_with("wye");
    // An open phase with no charging would have no definite voltage.
    let has_charging = random.chance(0.7);
    let mut rest = String::new();
    for line in 1..BUSES + 2 {
        let to = if line < BUSES { line } else { BUSES - 1 - random.below(9) };
        let (from, length) = (to - 1 - random.below(to.min(4)), 0.1 + random.uniform());
        let data = format!("length={length} normamps={}", 60 + random.below(60));
        if line < BUSES && has_charging && random.chance(0.15) {
            for k in 1..=3 {
                let ends = format!("phases=1 bus1=b{from}.{k} bus2=b{to}.{k}");
                branch(format!("line.l{line}_{k}"), format!("{ends} r1=0.3 x1=0.6 {data}"));
            }
            continue;
        }
        let charging = if has_charging { "" } else { "c1=0 c0=0" };
        let ends = format!("bus1=b{from} bus2=b{to}");
        branch(format!("line.l{line}"), format!("{ends} r1=0.3 x1=0.6 {charging} {data}"));
        if line >= BUSES && random.chance(0.7) {
            writeln!(rest, "open line.l{line} {}", 1 + random.below(2)).unwrap();
        }
    }
    for k in 0..12 {
        let (bus, phase) = (format!("b{}", random.below(BUSES)), 1 + random.below(3));
        let place = match random.below(6) {
            0 if is_earthed => format!("bus1={bus}.{phase} phases=1 kv=7.2"),
            1 if is_earthed => {
                let ends = format!("phases=1 bus1={bus}.{phase} bus2=s{k}.{phase}");
                branch(format!("line.s{k}"), format!("{ends} r1=0.5 x1=0.5 normamps=30"));
                format!("bus1=s{k}.{phase} phases=1 kv=7.2")
            }
            2 if is_earthed => format!("bus1={bus} kv=12.47"),
            3 | 4 => {
                let conns = if random.chance(0.3) { "wye delta" } else { "delta wye" };
                let ratings = "kvs=[12.47 0.48] kvas=[500 500] xhl=4";
                let ends = format!("buses=[{bus} s{k}] conns=[{conns}]");
                branch(format!("transformer.t{k}"), format!("{ends} {ratings}"));
                format!("bus1=s{k} conn=delta kv=0.48")
            }
            _ => format!("bus1={bus} conn=delta kv=12.47"),
        };
        let model = [1, 2, 5][random.below(3) as usize];
        writeln!(rest, "new load.x{k} {place} kw={} model={model}", 50 + random.below(100))
            .unwrap();
    }
    let [pv, bank] = [(); 2].map(|()| random.below(BUSES));
    writeln!(rest, "new pvsystem.p bus1=b{pv} conn=delta kv=12.47 kva=90 pmpp=80").unwrap();
    writeln!(rest, "new capacitor.c bus1=b{bank} conn=delta kv=12.47 kvar=90").unwrap();
    (script + &rest, branches)
}

/// Each is a branch and whether it closes. Few are open at once, so that much stays live.
pub fn orders<'a>(random: &mut Random, branches: &'a [String]) -> Vec<(&'a str, bool)> {
    let mut open = Vec::new();
    let order = |_| {
        if random.below(4) < open.len() as u64 {
            return (open.swap_remove(random.below(open.len() as u64) as usize), true);
        }
        let branch = branches[random.below(branches.len() as u64) as usize].as_str();
        open.push(branch);
        (branch, false)
    };
    (0..STEPS).map(order).collect()
}

fn options() -> EngineOptions {
    EngineOptions { tolerance: 1e-9, controls: ControlMode::Off, ..EngineOptions::default() }
}

#[track_caller]
fn assert_alike(updated: &Bench, fresh: &Bench, case: &str) {
    let (circuit, both) = (fresh.equipment.circuit(), [updated, fresh].map(Bench::solution));
    let assert_same = |within: f64, read: &dyn Fn(&dyn Solution) -> num_complex::Complex64| {
        let [updated, fresh] = both.map(read);
        assert!((updated - fresh).norm() <= within, "{case}: {updated} is not {fresh}");
    };
    for (index, bus) in circuit.buses.iter().enumerate() {
        for &node in &bus.nodes {
            let [updated, fresh] =
                both.map(|it| (it.energised(index, node), it.terms(index, node).is_empty()));
            assert_eq!(updated, fresh, "{case}: {}.{node}", bus.name);
            let volts = bus.base_kv.unwrap() * 1e3;
            // Only leakage ties a delta system to earth, so its level is less certain.
            assert_same(1e-5 * volts, &|it| it.voltage(index, node));
            assert_same(1e-7 * volts, &|it| it.voltage(index, node) - it.voltage(index, 1));
        }
    }
    // The rounding of a delta system, 3e-9 pu, is 6 VA at a source of 2,000 MVA.
    for element in circuit.element_ids() {
        assert_same(1e-2, &|it| it.power(TerminalId { element, terminal: 0 }));
    }
    assert_same(1e-2, &|it| it.losses());
    assert_eq!(both[0].unserved(), both[1].unserved(), "{case}");
    let [updated, fresh] = both.map(|it| it.status(ElementId::PvSystem(0)));
    assert_eq!(updated, fresh, "{case}");
}

#[test]
fn any_series_of_switchings_ends_in_the_flow_of_a_fresh_build() {
    let (seeds, mut updates) = (60, 0);
    for seed in 0..seeds {
        let mut random = Random::new(seed, "switching");
        let (script, branches) = network(&mut random);
        let mut bench = Bench::with(circuit(&script), &options());
        for (step, (branch, closes)) in orders(&mut random, &branches).into_iter().enumerate() {
            let at = TerminalId { terminal: random.below(2) as usize, ..bench.at(branch) };
            bench.set(Setting::Closed(at), closes.into());
            let fresh = Bench::with(bench.equipment.state().clone().into_circuit(), &options());
            assert_alike(&bench, &fresh, &format!("seed {seed}, step {step}"));
            updates += usize::from(bench.solution().differences().is_some());
        }
    }
    assert!(updates > seeds as usize * STEPS / 2, "only {updates} networks were updated in place");
}

#[test]
fn previews_of_switchings_leave_no_trace() {
    let mut random = Random::new(1, "switching");
    let (script, branches) = network(&mut random);
    let [mut quiet, mut curious] = [(); 2].map(|()| Bench::with(circuit(&script), &options()));
    for orders in orders(&mut random, &branches).chunks(2) {
        for &(branch, closes) in orders {
            let setting = Setting::Closed(quiet.at(branch));
            quiet.equipment.set(setting, closes.into()).unwrap();
            curious.equipment.set(setting, closes.into()).unwrap();
            curious.engine.preview(&mut curious.equipment).unwrap();
        }
        quiet.engine.solve(&mut quiet.equipment).unwrap();
        curious.engine.solve(&mut curious.equipment).unwrap();
        assert_eq!(quiet.solution().phasors(), curious.solution().phasors());
    }
}
