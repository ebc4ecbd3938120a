use gridloom_core::Random;

use super::rig::{Rig, VARIED};

const EVERYTHING: &str = r#"
feeders = [{ name = ["n", "s"], feeder = "f.dss" }]
voltage_index = "*/d"
storage = [{ name = "s", bus = "*/c", power = "300kW", capacity = "2kWh", grid_forming = true }]
ev = [{ name = "car", bus = "*/h", power = "7kW", arrival = "3s", departure = "40s", energy = "40Wh", every = "60s" }]
wind = [{ name = "w", bus = "*/d", power = "1MW", speed = { values = [3, 12, 5, 11], every = "70s", interpolate = "9s" } }]
sensor = [{ target = "*/bus.d", quantity = "v_pu", noise = 0.01, period = "2s", clock_spread = "1s" }]
"#;

const READ: [&str; 8] = [
    "loss_kw:grid",
    "v_min_pu:grid",
    "loading_max:n/grid",
    "v_pu:n/sensor.bus.d",
    "v_pu:s/bus.h.1",
    "soc:n/storage.s",
    "needed_kwh:s/ev.car",
    "tap:n/regcontrol.reg",
];

/// The bits of every value once in ten seconds, the solves' instants, and the figures.
fn run(curious: bool) -> (Vec<u64>, Vec<f64>, String) {
    let mut rig = Rig::new(VARIED, EVERYTHING);
    let (mut script, mut whim) = (Random::new(1, "script"), Random::new(1, "whim"));
    let mut pry = |rig: &mut Rig| {
        for name in READ.into_iter().filter(|_| curious) {
            if whim.chance(0.5) {
                let value = rig.read(name);
                let watch = rig.watch(name, value * 1.01);
                whim.chance(0.9).then(|| rig.grid.unwatch(watch));
            }
        }
    };
    let mut bits = Vec::new();
    for second in 1..300 {
        pry(rig.run_to(f64::from(second) - 0.3));
        if curious {
            rig.figures();
            rig.grid.take_conditions(second % 7 == 0, &mut Vec::new());
        }
        rig.run_to(second.into());
        for _ in 0..script.below(3) {
            let feeder = ["n", "s"][script.below(2) as usize];
            let (name, value) = match script.below(12) {
                0 => ("closed:F/line.bc", script.below(4).min(1) as f64),
                1 => ("fault:F/line.spur", script.chance(0.2).into()),
                2..=4 => ("kw:F/storage.s", 600.0 * script.uniform() - 300.0),
                _ => ("kw:F/load.d", 1500.0 * script.uniform()),
            };
            rig.ask(&name.replace('F', feeder), value);
            pry(&mut rig);
        }
        rig.settle();
        bits.extend(READ.iter().filter(|_| second % 10 == 0).map(|name| rig.read(name).to_bits()));
    }
    (bits, rig.solves.clone(), format!("{:?}", rig.figures()))
}

#[test]
fn reading_and_watching_never_alter_a_run() {
    assert_eq!(run(true), run(false));
}

#[test]
fn a_read_after_a_change_sees_it_solved_with_the_controls_frozen() {
    let mut rig = Rig::new(VARIED, "controls = 'static'");
    let mut frozen = Rig::new(VARIED, "controls = 'off'");
    frozen.set("kw:load.d", 2500.0);
    rig.ask("kw:load.d", 2500.0);
    let voltage = frozen.read("v_pu:bus.d");
    rig.expect("v_pu:bus.d", voltage);
    rig.settle();
    assert!(rig.read("v_pu:bus.d") > voltage + 0.005);
}

#[test]
fn a_layout_that_comes_back_gives_what_a_fresh_run_gives() {
    let settings = [
        "closed:line.cd",
        "closed:line.spur",
        "enabled:transformer.dd",
        "tap:transformer.dd",
        "steps:capacitor.d",
        "enabled:load.f",
    ];
    let (mut random, mut state) = (Random::new(1, "switching"), [1.0; 6]);
    let start = || Rig::new(VARIED, "controls = 'off'");
    let mut rig = start();
    settings.iter().for_each(|name| _ = rig.set(name, 1.0));
    for _ in 0..150 {
        let index = random.below(6) as usize;
        state[index] = 1.0 - state[index];
        rig.set(settings[index], state[index]);
        let mut fresh = start();
        settings.iter().zip(state).for_each(|(name, value)| _ = fresh.ask(name, value));
        for name in ["source_kw:grid", "not_served_kw:grid", "v_min_pu:grid", "loading_max:grid"] {
            rig.expect(name, fresh.read(name));
        }
    }
}

/// A random tree of small loads, which become impedances below 0.95 pu.
fn many_loads(count: u64, source_pu: f64, random: &mut Random) -> String {
    let mut script =
        format!("new circuit.t bus1=h0 basekv=12.47 pu={source_pu} mvasc3=60 mvasc1=60\n");
    for home in 1..=count {
        let (parent, kw) = (random.below(home), 3.8 + 0.4 * random.uniform());
        let kind = ["kv=12.47", "kv=12.47 conn=delta", "kv=12.47 model=5"][home as usize % 3];
        script += &format!("new line.l{home} bus1=h{parent} bus2=h{home} r1=0.9 x1=0.6\n");
        script += &format!("new line.s{home} bus1=h{home} bus2=spur{home} r1=0.1 x1=0.1\n");
        script += &format!("new load.h{home} bus1=h{home} kw={kw} pf=0.95 {kind}\n");
    }
    script
}

#[test]
fn voltages_read_between_many_set_points_are_within_the_tolerance_and_leave_no_trace() {
    // With many loads at the edge of their band, an estimate must give up much sooner.
    for (seed, source_pu, fewest_spared) in [(0, 0.97, 1), (1, 1.03, 100), (2, 1.03, 100)] {
        let mut random = Random::new(seed, "loads");
        let script = many_loads(400, source_pu, &mut random);
        let [mut reading, mut solving, mut quiet] =
            [(); 3].map(|()| Rig::new(&script, "tolerance = 1e-6"));
        let mut exact = Rig::new(&script, "");
        assert_eq!(exact.read("v_min_pu:grid") < 0.95, source_pu < 1.0);
        let mut estimated = 0;
        for home in 1..=400 {
            // Now and then a set-point is far too large for an estimate.
            let kw = if home % 150 == 0 { 200.0 } else { 3.8 + 0.4 * random.uniform() };
            let load = format!("kw:load.h{home}");
            for rig in [&mut reading, &mut solving, &mut quiet] {
                rig.ask(&load, kw);
            }
            exact.set(&load, kw);
            // The losses need a whole power flow, which the next read then has too.
            solving.read("loss_kw:grid");
            let other = 1 + random.below(400);
            let names = [format!("v_pu:bus.h{home}"), format!("v_pu:bus.spur{other}.2")];
            for name in &names {
                let (read, expected) = (reading.read(name), exact.read(name));
                assert!((read - expected).abs() < 1e-6, "{name} is {read}, not {expected}");
            }
            estimated += usize::from(reading.read(&names[0]) != solving.read(&names[0]));
        }
        assert!(estimated >= fewest_spared, "only {estimated} reads were spared a solve");
        let [with_reads, without] = [reading, quiet].map(|mut rig| {
            rig.settle();
            rig.read("loss_kw:grid").to_bits()
        });
        assert_eq!(with_reads, without);
    }
}
