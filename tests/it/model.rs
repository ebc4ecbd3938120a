//! The readable model, against hand arithmetic.

use std::sync::{Arc, Mutex};

use gridloom::dynamics::Complex64;
use gridloom::input::{Column, Diagnostic, Key, Selection, Table, Tables};
use gridloom::overlay::{Member, OverlaySpec, Shape};
use gridloom::{Agent, AgentResult, Context, Discard, Placement, PowerFlow, Scenario, Time};

use crate::support::Scratch;

/// A trunk s-a-b with a lateral a-c on phase 2, and an open tie from s to b.
const FEEDER: &str = "
    new circuit.t basekv=11 bus1=s r1=0 x1=1e-6 r0=0 x0=1e-6
    new line.sa bus1=s bus2=a r1=2 x1=1 r0=5 x0=4 c1=0 c0=0 length=1 units=km normamps=200
    new line.ab bus1=a bus2=b r1=1 x1=2 r0=1 x0=2 c1=0 c0=0
    new line.ac bus1=a.2 bus2=c.2 phases=1 rmatrix=[3] xmatrix=[0] cmatrix=[0]
    new line.tie bus1=s bus2=b switch=yes
    open line.tie 1
    new load.b bus1=b kv=11 kw=0 kvar=0 numcust=7
    new load.c bus1=c.2 phases=1 kv=6.35 kw=0 kvar=0
    set voltagebases=[11]
    calcvoltagebases";

fn solved(script: &str) -> PowerFlow {
    let scratch = Scratch::new();
    let mut scenario = Scenario::of_feeder(scratch.write("f.dss", script)).unwrap();
    scenario.set("grid.tolerance", 1e-11).unwrap();
    scenario.power_flow().unwrap().0
}

fn place(flow: &PowerFlow, node: &str) -> usize {
    flow.nodes().iter().position(|it| it == node).unwrap()
}

#[track_caller]
fn assert_near(found: f64, expected: f64, share: f64) {
    assert!((found - expected).abs() <= share * expected.abs(), "{found} is not {expected}");
}

#[test]
fn tables_give_the_scripts_figures() {
    let flow = solved(&format!(
        "{FEEDER}\nnew transformer.t buses=[b lv] kvs=[11 0.4] kvas=[500 500] xhl=4 %loadloss=1"
    ));
    let model = flow.connections();
    let branch = |name| model.branches.iter().find(|it| it.name == name).unwrap();
    let line = branch("line.sa");
    assert_eq!(
        (line.length_m, line.rated_amps, &line.phases[..]),
        (Some(1e3), Some(200.0), &[1, 2, 3][..])
    );
    let found = [line.r1_ohm, line.x1_ohm, line.r0_ohm, line.x0_ohm];
    found
        .iter()
        .zip([2.0, 1.0, 5.0, 4.0])
        .for_each(|(ohm, stated)| assert_near(ohm.unwrap(), stated, 1e-12));
    assert_near(line.r_ohm.as_ref().unwrap()[0][1], (5.0 - 2.0) / 3.0, 1e-12);
    assert_eq!(branch("line.ab").rated_amps, None);
    assert!(branch("line.tie").is_switch && !branch("line.tie").closed);
    let base_ohm = 11.0 * 11.0 / 0.5;
    assert_near(branch("transformer.t").x1_ohm.unwrap(), 0.04 * base_ohm, 1e-12);
    assert_near(branch("transformer.t").r1_ohm.unwrap(), 0.01 * base_ohm, 1e-12);
    let devices: Vec<_> =
        model.devices.iter().map(|it| (&*it.name, &it.phases[..], it.customers)).collect();
    let three = &[1, 2, 3][..];
    assert_eq!(
        devices,
        [("vsource.source", three, None), ("load.b", three, Some(7)), ("load.c", &[2], Some(1))]
    );
}

#[test]
fn paths_and_what_is_downstream_follow_the_switches() {
    let mut flow = solved(FEEDER);
    assert_eq!(flow.connections().path("load.c", None).unwrap().branches, ["line.sa", "line.ac"]);
    assert_eq!(flow.connections().path("c", Some("B")).unwrap().buses, ["b", "a", "c"]);
    let below = flow.connections().downstream("line.sa").unwrap();
    assert_eq!(
        (below.buses, below.branches),
        (vec!["a".into(), "b".into(), "c".into()], vec!["line.ab".into(), "line.ac".into()])
    );
    flow.set("line.tie", "closed", 1.0).unwrap();
    assert!(flow.connections().downstream("line.sa").unwrap().buses.is_empty());
    assert_eq!(flow.connections().downstream("a").unwrap().devices, ["load.c"]);
    flow.set("line.sa", "closed", 0.0).unwrap();
    assert_eq!(flow.connections().path("c", None).unwrap().buses, ["s", "b", "a", "c"]);
    flow.set("line.ab", "closed", 0.0).unwrap();
    let error = flow.connections().path("c", None).unwrap_err();
    assert_eq!(error.to_string(), "no closed branches lead from a source to `c`");
    assert!(
        flow.connections().downstream("line.sb").unwrap_err().to_string().contains("did you mean")
    );
}

#[test]
fn ybus_and_the_phasors_give_the_loads() {
    let mut flow = solved(FEEDER);
    flow.set("load.c", "kw", 50.0).unwrap();
    flow.set("load.c", "kvar", 20.0).unwrap();
    let (volts, ybus) = (flow.phasors().unwrap(), flow.admittance(None).unwrap());
    let mut amps = vec![Complex64::ZERO; ybus.order];
    ybus.entries.iter().for_each(|&(row, column, y)| amps[row] += y * volts[column]);
    let injected = |node| volts[place(&flow, node)] * amps[place(&flow, node)].conj();
    assert!((injected("c.2") + Complex64::new(50e3, 20e3)).norm() < 1e-2);
    assert!(injected("a.2").norm() < 1e-2);
    let lateral = flow.admittance(Some(&"line.ac".into())).unwrap().entries;
    assert_eq!(lateral.len(), 4);
    assert_near(lateral[0].2.re, 1.0 / 3.0, 1e-12);
    assert!(flow.admittance(Some(&"load.c".into())).is_err());
}

#[test]
fn with_no_load_a_sensitivity_is_the_shared_impedance_over_the_voltage_squared() {
    let mut flow = solved(FEEDER);
    let found = flow.sensitivities(&Selection(vec!["load.b".into(), "a.2".into()]), None).unwrap();
    let (b, c, per_ohm) = (place(&flow, "b.1"), place(&flow, "c.2"), 1e3 / 11e3 / 11e3);
    assert_near(found.per_kw[0][b], 3.0 * per_ohm, 1e-5);
    assert_near(found.per_kvar[0][b], 3.0 * per_ohm, 1e-5);
    assert_near(found.per_kvar[0][c], per_ohm, 1e-5);
    // One phase sees (2 Z1 + Z0) / 3, at a third of the voltage squared.
    assert_near(found.per_kw[1][c], 9.0 * per_ohm, 1e-5);
}

#[test]
fn sensitivities_are_the_flows_own_slopes_whatever_is_connected() {
    for unit in [
        "new load.z bus1=a kv=11 kw=900 kvar=400 model=4 cvrwatts=0.8 cvrvars=3 conn=delta",
        "new generator.g bus1=b kv=11 kw=300 model=3 vpu=0.995 maxkvar=3000 minkvar=-3000",
        "new pvsystem.p bus1=b kv=11 pmpp=1500 kva=1500 balanced=yes",
    ] {
        let script = format!("{FEEDER}\nedit load.c kw=200 kvar=0 vminpu=0.7\n{unit}");
        let mut flow = solved(&script);
        let found = flow.sensitivities(&"load.c".into(), None).unwrap();
        let mut at = |kw: f64| {
            flow.set("load.c", "kvar", 0.0).unwrap();
            flow.set("load.c", "kw", kw).unwrap();
            flow.voltages().unwrap()
        };
        let (less, more) = (at(199.0), at(201.0));
        let largest = found.per_kw[0].iter().fold(0.0, |most, it| it.abs().max(most));
        for ((less, more), found) in less.iter().zip(more).zip(&found.per_kw[0]) {
            assert!(((less - more) / 2.0 - found).abs() < 1e-5 * largest, "{unit}: {found}");
        }
    }
}

#[test]
fn by_default_sensitivities_are_of_the_voltages_that_customers_have() {
    let mut flow = solved(
        "new circuit.c basekv=11 bus1=s r1=1e-6 x1=0 r0=1e-6 x0=0
        new transformer.dd buses=[s d] conns=[delta delta] kvs=[11 0.4] kvas=[100 100] %rs=[1 1] xhl=4
        new load.d bus1=d.1.2 phases=1 conn=delta kv=0.4 kw=0.001 kvar=0
        new line.n bus1=s.1.0 bus2=h.1.4 phases=2 rmatrix=[1 | 0 1] xmatrix=[0 | 0 0] cmatrix=[0 | 0 0]
        new load.h bus1=h.1.4 phases=1 kv=6.351 kw=0.001 kvar=0
        set voltagebases=[11 0.4]
        calcvoltagebases",
    );
    let found =
        flow.sensitivities(&Selection(vec!["load.d".into(), "load.h".into()]), None).unwrap();
    let [d, h, neutral] = ["d.1", "h.1", "h.4"].map(|node| place(&flow, node));
    assert_eq!(
        [d, d + 2, h, neutral].map(|row| &found.of[row]),
        ["d.1.2", "d.3.1", "h.1.4", "h.4"]
    );
    // Between two phases lie twice the 2 % of 100 kVA, and the house is behind 2 ohms.
    assert_near(found.per_kw[0][d] * 1e4, 4.0, 1e-3);
    assert_near(found.per_kw[1][h] * 11e3 * 11e3 / 3e3, 2.0, 1e-3);
}

#[test]
fn sensitivities_of_named_voltages_are_the_slopes_of_those_points() {
    let mut flow =
        solved(&format!("{FEEDER}\nnew load.d bus1=b.1.2 phases=1 conn=delta kv=11 kw=100 kvar=0"));
    let names = ["load.d", "b.2.3", "b", "b.1", "b"];
    let of = Selection(names.map(String::from).into());
    let found = flow.sensitivities(&"load.d".into(), Some(&of)).unwrap();
    assert_eq!(found.of, names);
    let mut at = |kw: f64| {
        flow.set("load.d", "kw", kw).unwrap();
        ["b.1.2", "b.2.3", "b", "b.1", "b"].map(|name| flow.voltage(name).unwrap())
    };
    let (less, more) = (at(99.0), at(101.0));
    (0..names.len())
        .for_each(|row| assert_near(found.per_kw[0][row], (less[row] - more[row]) / 2.0, 1e-4));
}

#[test]
fn the_phases_of_a_power_sensor_share_its_bias() {
    let scratch = Scratch::new();
    let mut scenario = Scenario::of_feeder(scratch.write("f.dss", FEEDER)).unwrap();
    let sensor = "[{ target = 'load.b', quantity = 'metered_kw', bias = 9 }]";
    scenario.set_from_text("grid.sensor", sensor).unwrap();
    let mut flow = scenario.power_flow().unwrap().0;
    let read = ["sensor.load.b", "sensor.load.b.2"].map(|it| flow.read(it, "metered_kw").unwrap());
    assert_eq!(read, [9.0, 3.0]);
}

#[test]
fn a_script_that_turns_its_controls_off_keeps_its_taps() {
    let regulated = format!(
        "{FEEDER}\nnew transformer.r buses=[b r] kvs=[11 11] kvas=[5000 5000] xhl=0.1
         new regcontrol.r transformer=r winding=2 vreg=125 ptratio=52.9"
    );
    assert!(solved(&regulated).read("regcontrol.r", "tap").unwrap() > 3.0);
    assert_eq!(
        solved(&format!("{regulated}\nset controlmode=off")).read("regcontrol.r", "tap").unwrap(),
        0.0
    );
}

#[test]
fn a_capacitors_control_is_among_the_devices() {
    let controlled = format!(
        "{FEEDER}\nnew capacitor.bank bus1=b kv=11 kvar=100
         new capcontrol.c capacitor=bank element=line.ab type=voltage ptratio=52.9 on=100 off=140"
    );
    let flow = solved(&controlled);
    let row = flow.connections().devices.iter().find(|it| it.name == "capcontrol.c").unwrap();
    assert_eq!((&*row.bus, row.operates.as_deref()), ("b", Some("capacitor.bank")));
}

/// Asks about itself late in the run.
struct Asker(Arc<Mutex<Vec<String>>>);

impl Agent for Asker {
    fn on_start(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        ctx.after(Time::from_secs(5), 0);
        Ok(())
    }

    fn on_timer(&mut self, ctx: &mut Context<'_>, _: u64) -> AgentResult {
        let mut model = ctx.feeder()?;
        let seen = format!(
            "{:?} {:?} {:?} {} {} {:?}",
            ctx.buses(),
            ctx.devices(Some("pvsystem"))?,
            ctx.phases("pvsystem.roof")?,
            model.read("line.ac", "closed")?,
            model.read("pvsystem.roof", "irradiance")?,
            ctx.neighbours().iter().map(|&it| ctx.name(it)).collect::<Vec<_>>(),
        );
        model.set("line.sa", "closed", 0.0)?;
        self.0.lock().unwrap().push(seen);
        Ok(())
    }
}

struct NoTables;

impl Tables for NoTables {
    fn read(&self, _: &std::path::Path, key: &Key, _: &[Column]) -> Result<Table, Diagnostic> {
        Err(key.error("there are no files"))
    }

    fn warn(&self, warning: Diagnostic) {
        panic!("{warning:?}");
    }
}

#[test]
fn an_agent_knows_its_devices_and_the_grid_as_built_but_not_as_it_is() {
    let scratch = Scratch::new();
    scratch.write("f.dss", FEEDER);
    let text = "duration = '10s'
        grid.feeder = 'f.dss'
        grid.pv = [{ name = 'roof', bus = 'c', power = '5kW', irradiance = { values = [0.25], every = '10s' } }]
        event = [{ at = '1s', open = 'line.ac' }]";
    let seen = Arc::<Mutex<Vec<String>>>::default();
    let study = Scenario::load(scratch.write("s.toml", text)).unwrap().build_with(|assembly| {
        let mut members = Vec::new();
        for name in ["c", "s", "b"] {
            let node = assembly.node(name)?;
            let agent =
                assembly.add_agent(Placement::new(name, node), Box::new(Asker(seen.clone())))?;
            members.push(Member { name: name.into(), agent, node });
        }
        let overlay = OverlaySpec { shape: Some(Shape::Feeder), ..OverlaySpec::default() };
        overlay
            .connect(&Default::default(), &NoTables, assembly, "all", &members)
            .map_err(|it| it.message)?;
        Ok(())
    });
    let outcome = study.unwrap().run(Box::new(Discard)).unwrap();
    assert_eq!(
        *seen.lock().unwrap(),
        [
            r#"["c"] ["pvsystem.roof"] [2] 1 1 ["s", "b"]"#,
            r#"["s"] [] [2] 1 1 ["c"]"#,
            r#"["b"] [] [2] 1 1 ["c"]"#
        ]
    );
    assert_eq!(serde_json::to_value(&outcome.summary).unwrap()["grid"]["switch_operations"], 1);
}

#[test]
fn a_network_gives_its_links_and_routes() {
    let text = "duration = '1s'
        network.node = [
            { name = 'a', position = [0, 0] },
            { name = 'b', position = [30, 40] },
            { name = 'c', position = [3000, 0] },
            { name = 'far' },
        ]
        network.link = [{ between = ['b', 'c'], rate = '10Mbps', delay = '2ms' }]
        network.wifi = [{ name = 'w', members = ['a', 'b'] }]";
    let mut network = Scenario::parse(text, ".").unwrap().network().unwrap();
    let links = network.links.iter();
    let links: Vec<_> =
        links.map(|it| (&*it.from_node, &*it.to_node, it.medium, it.rate_bps)).collect();
    assert_eq!(links, [("b", "c", "link", Some(1e7)), ("a", "b", "wifi", None)]);
    assert_eq!(network.links[1].distance_m, Some(50.0));
    assert_eq!(network.route("a", "c").unwrap(), ["a", "b", "c"]);
    assert!(network.route("a", "far").unwrap_err().contains("no route"));
}
