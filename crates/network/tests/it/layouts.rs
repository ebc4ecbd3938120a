//! Ready-made layouts, on made-up feeders whose geometry is known.

use gridloom_core::NodeId;
use gridloom_core::grid::{Bus, Device, Inventory};
use gridloom_core::names::Registry;
use gridloom_network::{Description, NetworkSpec, Sources};

use crate::script::*;

/// `s` feeds `a`, which feeds `b` and `c`; `c` feeds `d`. There are loads at `a`, `b` and `d`.
const PLACES: [(&str, [f64; 2]); 5] = [
    ("s", [0., 0.]),
    ("a", [3000., 0.]),
    ("b", [3000., 400.]),
    ("c", [5000., 0.]),
    ("d", [5000., -900.]),
];
const LINES: [([usize; 2], f64); 4] =
    [([0, 1], 3000.), ([1, 2], 400.), ([1, 3], 2000.), ([3, 4], 900.)];

/// Adds that feeder, with its places in metres put through `drawn`.
fn add_feeder(grid: &mut Inventory, prefix: &str, drawn: impl Fn([f64; 2]) -> Option<[f64; 2]>) {
    let (first, feeder) = (grid.buses.len(), grid.buses.last().map_or(0, |bus| bus.feeder + 1));
    for (name, place) in PLACES {
        let (name, coordinates) = (format!("{prefix}{name}"), drawn(place));
        grid.buses.push(Bus { name, feeder, nodes: vec![1], coordinates });
    }
    let mut add = |class, buses: &[usize], length_m| {
        let buses = buses.iter().map(|bus| first + bus).collect();
        grid.devices.push(Device {
            name: String::new(),
            class,
            buses,
            length_m,
            is_open: false,
            is_switch: false,
        });
    };
    add("vsource", &[0], None);
    LINES.iter().for_each(|(ends, metres)| add("line", ends, Some(*metres)));
    [1, 2, 4].iter().for_each(|&bus| add("load", &[bus], None));
}

fn feeder(drawn: impl Fn([f64; 2]) -> Option<[f64; 2]>) -> Inventory {
    let mut grid = Inventory::default();
    add_feeder(&mut grid, "", drawn);
    grid
}

fn without_lengths(mut grid: Inventory) -> Inventory {
    grid.devices.iter_mut().for_each(|device| device.length_m = None);
    grid
}

fn in_degrees([x, y]: [f64; 2]) -> Option<[f64; 2]> {
    // At 60° north a degree of longitude is half as long as one of latitude.
    Some([10.0 + x / 55_597.5, 60.0 + y / 111_195.0])
}

struct Laid {
    network: Description,
    names: Registry<NodeId>,
}

fn try_lay(grid: Option<&Inventory>, table: &str) -> Result<Laid, String> {
    let spec: NetworkSpec = toml::from_str(table).map_err(|error| error.to_string())?;
    let written = toml::to_string(&spec).unwrap();
    assert_eq!(toml::from_str::<NetworkSpec>(&written).unwrap(), spec);
    let mut names = Registry::new("node");
    let network = spec.describe(&mut names, Sources { inventory: grid, tables: None });
    Ok(Laid { network: network.map_err(|diagnostics| diagnostics.to_string())?, names })
}

fn lay(grid: &Inventory, technology: &str, keys: &str) -> Laid {
    try_lay(Some(grid), &format!("[[layout]]\ntechnology = '{technology}'\n{keys}")).unwrap()
}

impl Laid {
    fn node(&self, name: &str) -> &gridloom_network::description::Node {
        &self.network.nodes[self.names.find(name).unwrap().index()]
    }

    fn metres(&self, a: &str, b: &str) -> f64 {
        self.node(a).place().distance(self.node(b).place())
    }

    fn select(&self, selector: &str) -> Vec<&str> {
        let nodes = self.names.select(selector).unwrap_or_default();
        nodes.iter().map(|node| self.names.name(node.index())).collect()
    }

    fn links(&self) -> String {
        let name = |ends: [NodeId; 2]| ends.map(|node| self.names.name(node.index())).join("-");
        self.network.links.iter().map(|link| name(link.ends)).collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    fn assert_all_reach_the_hub(&self) {
        let mut built = gridloom_network::build(&self.network, 1).unwrap();
        assert_eq!(built.warnings.lines(), Vec::<String>::new());
        for node in self.names.select("*").unwrap() {
            built.network.check_route(node, self.names.find("control").unwrap()).unwrap();
        }
    }
}

#[test]
fn customers_get_nodes_and_the_hub_is_at_the_source() {
    let laid = lay(&feeder(Some), "none", "");
    assert_eq!(laid.select("members"), ["a", "b", "d"]);
    assert_eq!(laid.metres("control", "a"), 3000.0);
    let laid = lay(&feeder(Some), "none", "buses = ['C', 'b']\nhub = 'D'\nname = 'two'");
    assert_eq!((laid.select("two"), laid.metres("c", "D")), (vec!["c", "b"], 900.0));
}

#[test]
fn the_unit_of_the_coordinates_is_found_from_the_line_lengths() {
    let scaled = |unit: f64| feeder(move |at| Some(at.map(|x| (x + 7e5) / unit)));
    let swapped = feeder(|at| in_degrees(at).map(|[east, north]| [north, east]));
    let mut sagging = scaled(0.3048);
    sagging.devices.iter_mut().for_each(|line| line.length_m = line.length_m.map(|m| m * 1.1));
    // A scale of 37 is no unit, so that feeder is a drawing.
    let feeders =
        [scaled(1.0), sagging, scaled(1609.344), scaled(37.0), feeder(in_degrees), swapped];
    for grid in feeders.iter().chain([&without_lengths(feeder(in_degrees))]) {
        assert_near(lay(grid, "none", "").metres("b", "d"), 2000_f64.hypot(1300.0), 1e-3);
    }
    let stated = lay(&without_lengths(feeder(Some)), "none", "coordinates = 'ft'");
    assert_near(stated.metres("a", "b"), 400.0 * 0.3048, 1e-9);
}

#[test]
fn a_drawing_that_is_not_to_scale_is_left_aside() {
    // The line of 400 m is drawn 9 km long.
    let grid =
        feeder(|at| Some(if at == PLACES[2].1 { [3000.0, 9000.0] } else { at }.map(|x| x / 37.0)));
    assert_near(lay(&grid, "none", "").metres("a", "b"), 400.0, 1e-9);
    assert_near(lay(&grid, "none", "coordinates = 'fitted'").metres("a", "b"), 9000.0, 1e-6);
}

#[test]
fn buses_with_no_coordinates_lie_a_line_from_their_neighbour() {
    let blank_b =
        |blank| feeder(move |at| if at == PLACES[2].1 { blank } else { Some(at.map(|x| x + 7e5)) });
    for grid in
        [feeder(|_| None), feeder(|_| Some([0.0; 2])), blank_b(None), blank_b(Some([0.0; 2]))]
    {
        let laid = lay(&grid, "none", "buses = '*'");
        for ([a, b], metres) in LINES {
            assert_near(laid.metres(PLACES[a].0, PLACES[b].0), metres, 1e-9);
        }
    }
}

#[test]
fn a_feeder_of_unknown_size_needs_a_spacing_for_radios() {
    let grid = without_lengths(feeder(Some));
    let diagnostics = try_lay(Some(&grid), "layout = [{ technology = 'lte' }]").err().unwrap();
    assert!(diagnostics.contains("give `spacing`"), "{diagnostics}");
    assert_near(
        lay(&without_lengths(feeder(|_| None)), "lte", "spacing = '80m'").metres("a", "b"),
        80.0,
        1e-9,
    );
    lay(&grid, "ethernet", "").assert_all_reach_the_hub();
}

#[test]
fn copies_of_a_feeder_lie_side_by_side_and_neighbours_on_one_map_stay() {
    let two = |shift: f64| {
        let mut grid = Inventory::default();
        add_feeder(&mut grid, "x/", in_degrees);
        add_feeder(&mut grid, "y/", |[east, north]| in_degrees([east, north + shift]));
        grid
    };
    assert_near(lay(&two(0.0), "none", "").metres("x/a", "y/a"), 5500.0, 1e-3);
    assert_near(lay(&two(2000.0), "none", "").metres("x/a", "y/a"), 2000.0, 1e-3);
    for technology in ["ethernet", "wifi", "lte", "nr", "wimax"] {
        lay(&two(0.0), technology, "").assert_all_reach_the_hub();
    }
}

#[test]
fn each_feeder_can_have_a_layout_with_a_hub_at_its_own_source() {
    let mut grid = Inventory::default();
    add_feeder(&mut grid, "west/", Some);
    add_feeder(&mut grid, "east/", |[x, y]| Some([x + 9000.0, y]));
    let layout =
        |side| format!("[[layout]]\ntechnology = 'ethernet'\nbuses = '{side}/*'\nhub = '{side}'\n");
    let laid = try_lay(Some(&grid), &["west", "east"].map(layout).concat()).unwrap();
    assert_eq!([laid.metres("west", "west/a"), laid.metres("east", "east/a")], [3000.0; 2]);
}

#[test]
fn ethernet_forms_a_star_a_ring_or_a_tree() {
    let links = |keys| lay(&feeder(Some), "ethernet", keys).links();
    assert_eq!(links(""), "control-a control-b control-d");
    assert_eq!(links("shape = 'ring'"), "control-a a-b b-d d-control");
    assert_eq!(links("shape = 'tree'"), "control-a a-b a-d");
    let tree = "shape = 'tree'\nfanout = 2\nnodes = 'n{1..5}'";
    assert_eq!(links(tree), "control-n1 control-n2 n1-n3 n1-n4 n2-n5");
    let laid = lay(&feeder(Some), "ethernet", "link = { delay = '1ms' }");
    assert_eq!(laid.network.links[0].delay, ms(1) + us(15));
}

#[test]
fn a_long_ring_carries_messages_the_other_way_round_a_cut() {
    let mut script =
        Script::new("layout = [{ technology = 'ethernet', shape = 'ring', nodes = 'n{1..300}' }]");
    script.udp(secs(2), "n1", "control", 100);
    let cut =
        gridloom_core::network::NetworkChange::Cut(["n1", "control"].map(|name| script.node(name)));
    assert_eq!(script.with(ms(0)..secs(9), cut).run(secs(3)).fates[0].hops(), Some(300));
}

#[test]
fn a_mesh_gets_relays_across_gaps_and_gateways_to_keep_routes_short() {
    // 36 dBm reaches -81 dBm at 369 m, so 3,000 m take 9 hops, 400 m two, and 2,193 m six.
    let laid = lay(&feeder(Some), "wifi", "most_hops = 30\nwifi.tx_power = '36dBm'");
    assert_eq!((laid.select("relay*").len(), laid.links()), (8 + 1 + 5, String::new()));
    laid.assert_all_reach_the_hub();

    // The default of 20 dBm reaches it at 108 m, so they take 28, 4 and 21.
    assert_eq!(lay(&feeder(Some), "wifi", "").select("relay*").len(), 27 + 3 + 20);

    let mut script = Script::new(
        "layout = [{ technology = 'wifi', nodes = 'n{1..225}', spacing = '90m', most_hops = 3 }]",
    );
    for node in 1..=225 {
        script.udp(ms(50) * node, &format!("n{node}"), "control", 100);
    }
    let hops: Vec<u16> =
        script.run(secs(20)).fates.iter().map(|fate| fate.hops().unwrap()).collect();
    assert_eq!(hops.iter().max(), Some(&4), "three by radio, and the gateway's wire");
}

#[test]
fn cells_get_enough_stations_for_distance_and_numbers() {
    let stations = |keys: &str| {
        let laid = try_lay(None, &format!("[[layout]]\ntechnology = 'lte'\n{keys}")).unwrap();
        laid.assert_all_reach_the_hub();
        laid.select("station*").len()
    };
    assert_eq!(stations("nodes = 'n{1..100}'"), 1);
    assert_eq!(stations("nodes = 'n{1..2500}'\nspacing = '10m'"), 3);
    assert_eq!(stations("nodes = 'n{1..100}'\nstations = 7"), 7);
    // With 6 dB to spare a cell reaches 2.6 km, which covers 3 km squared but not 3 by 7.
    assert_eq!(stations("nodes = 'n{1..64}'\nspacing = '1km'\nplan_for = 'whole-channel'"), 4);
    // A terminal attaches with those 6 dB less, and 12.2 dB less again in 3 of the 50 blocks. At 30 dB
    // a decade that is 10.5 km, which covers 14 km squared but not 21.
    assert_eq!(stations("nodes = 'n{1..64}'\nspacing = '2km'"), 1);
    assert_eq!(stations("nodes = 'n{1..64}'\nspacing = '3km'"), 4);
}

#[test]
fn nodes_that_too_few_stations_miss_are_reported() {
    let table =
        "layout = [{ technology = 'wimax', nodes = 'n{1..9}', spacing = '5km', stations = 1 }]";
    let warnings = try_build(table, 1).unwrap().0.warnings.lines();
    assert!(warnings[0].starts_with("`n1`, `n2`, `n3`, `n4`, `n6`"), "{warnings:?}");
}

#[test]
fn nodes_and_stations_can_be_fed_by_the_grid() {
    let laid = lay(&feeder(Some), "lte", "powered = true\nbattery = '1s'\nstation_battery = '9s'");
    let supply =
        |name| (laid.node(name).powered_by.as_deref(), laid.node(name).battery.unwrap_or_default());
    assert_eq!((supply("d"), supply("control")), ((Some("d"), secs(1)), (None, secs(0))));
    assert_eq!(supply("station1"), (Some("a"), secs(9)));
}

#[test]
fn layouts_mix_with_each_other_and_with_tables_through_groups() {
    let table = "node = [{ name = 'b', position = [1, 2] }, { name = 'cloud' }]
        link = [{ between = ['cloud', 'control'], rate = '1Gbps' }]
        groups = { all = ['ends', 'a'], ends = ['b', 'd'] }
        wifi = [{ members = 'ends' }]
        layout = [{ technology = 'lte' }, { technology = 'ethernet', buses = 'c', name = 'wired' }]";
    let laid = try_lay(Some(&feeder(Some)), table).unwrap();
    assert_eq!((laid.select("all"), laid.select("wired")), (vec!["b", "d", "a"], vec!["c"]));
    assert_eq!(laid.node("b").place().0, [1.0, 2.0, 0.0]);
    laid.assert_all_reach_the_hub();
}

#[test]
fn a_bad_layout_is_refused_by_its_key() {
    for (keys, expected) in [
        ("buses = 'aa'", "layout[0].buses: there is no bus named `aa`; did you mean `a`?"),
        ("buses = 'a'\nnodes = 'n'", "layout[0].nodes"),
        ("buses = 'a'\nhub = 'a'", "besides the hub"),
        ("name = 'a'", "`a` is a node, and cannot be a group too"),
        ("battery = '1h'", "come with `powered = true`"),
        ("stations = 4", "layout[0].stations"),
        ("coordinates = 'degrees'", "are not longitudes and latitudes"),
        ("cell = { bandwidth = '2MHz' }", "layout[0].cell.bandwidth"),
        ("cell = { members = 'a' }", "unknown field `members`"),
        ("link = { rate = '0bps' }", "layout[0].link.rate"),
        ("[groups]\nx = 'y'\ny = 'x'", "in a circle"),
        ("[groups]\nx = 'nobody'", "groups.x: there is no node named `nobody`"),
    ] {
        let table = format!("[[layout]]\ntechnology = 'lte'\n{keys}");
        let diagnostics = try_lay(Some(&feeder(Some)), &table).err().expect(keys);
        assert!(diagnostics.contains(expected), "{keys}: {diagnostics}");
    }
    let weak = "layout = [{ technology = 'wifi', wifi = { tx_power = '-60dBm' }, nodes = 'n{1..9}', spacing = '9km' }]";
    assert!(try_lay(None, weak).err().unwrap().contains("relays; raise `tx_power`"));
    assert!(
        try_lay(None, "layout = [{ technology = 'lte' }]")
            .err()
            .unwrap()
            .contains("needs a feeder")
    );
}
