//! Routes that follow changes one by one, against routes that are worked out from nothing.

use gridloom_core::names::Registry;
use gridloom_core::network::NetworkChange;
use gridloom_core::{EffectId, Network, NodeId, Random, Time};

use super::{NextHop, RouteCursor, StaticRoutes};
use crate::packet::PacketNetwork;
use crate::packet::forwarding::Forwarder;
use crate::packet::media::Media;
use crate::{Description, NetworkSpec, Sources};

const NODES: u64 = 40;
/// Each medium, with the side of the square on which it has several hops or sites to choose from.
const MEDIA: [(&str, f64); 6] = [
    ("", 100.0),
    ("[[wifi]]", 330.0),
    ("[[wifi]]\naccess_points = ['0', '1', '2', '3', '4']", 200.0),
    (
        "[[cell]]\ntechnology = 'lte'\nstation = ['0', '1', '2', '3', '4']\ntx_power = '0dBm'",
        1200.0,
    ),
    ("[[lorawan]]\ngateways = ['0', '1', '2', '3', '4']\ntx_power = '-10dBm'", 3000.0),
    ("[[wisun]]\nborder_routers = ['0', '1']\nrepair = '2s'", 2500.0),
];

fn random_network(seed: u64, random: &mut Random) -> Description {
    let (first, side) = MEDIA[seed as usize % MEDIA.len()];
    let mut table = "convergence = '10ms'\n".to_owned();
    for node in 0..NODES {
        let position = [0; 2].map(|_| side * random.uniform());
        let kind = if node > 4 && random.chance(0.15) { "host" } else { "router" };
        table += &format!("[[node]]\nname = '{node}'\nposition = {position:?}\nkind = '{kind}'\n");
    }
    let wired = if first.is_empty() { NODES } else { 8 };
    let mut pairs: Vec<_> = (1..wired).map(|node| [random.below(node), node]).collect();
    pairs
        .extend((0..wired / 4).map(|_| [0; 2].map(|_| random.below(NODES))).filter(|[a, b]| a < b));
    pairs.sort_unstable();
    pairs.dedup();
    for [a, b] in pairs {
        table += &format!("[[link]]\nbetween = ['{a}', '{b}']\nrate = '1Mbps'\n");
    }
    for (medium, _) in &MEDIA[1..] {
        if *medium == first || random.chance(0.1) {
            table += &format!("{medium}\nmembers = '*'\n");
        }
    }
    let spec: NetworkSpec = toml::from_str(&table).unwrap();
    spec.describe(&mut Registry::new("node"), Sources::default()).unwrap()
}

/// The first few nodes are the sites and the collectors, so they are drawn most often.
fn random_node(random: &mut Random) -> NodeId {
    let among = if random.chance(0.4) { 5 } else { NODES };
    NodeId(random.below(among) as u32)
}

fn random_change(random: &mut Random, ip: &mut Forwarder) -> NetworkChange {
    let [a, b] = [0; 2].map(|_| random_node(random));
    let used = route(&mut ip.routes, [a, b], &ip.media).first().map(|hop| hop.to);
    let between = [a, used.unwrap_or(b)];
    match random.below(9) {
        0..3 => NetworkChange::Disconnect(a),
        3..5 => NetworkChange::Cut(between),
        5 => NetworkChange::Partition(vec![a, b, random_node(random)]),
        6 => NetworkChange::TxPower { node: a, dbm: 60.0 * random.uniform() - 30.0 },
        _ => NetworkChange::Degrade {
            between,
            rate_bps: None,
            delay: Time::ZERO,
            loss: 0.0,
            attenuation_db: 30.0 * random.uniform(),
        },
    }
}

fn route(routes: &mut StaticRoutes, [from, to]: [NodeId; 2], media: &Media) -> Vec<NextHop> {
    let (mut hops, mut node, mut cursor) = (Vec::new(), from, RouteCursor::NONE);
    while node != to
        && let Some(hop) = routes.next(node, to, &mut cursor, media)
    {
        node = hops.push_mut(hop).to;
    }
    hops
}

#[test]
fn routes_after_changes_are_those_of_a_new_graph() {
    let mut moved = [0; MEDIA.len()];
    for seed in 0..90 {
        let random = &mut Random::new(seed, "changes");
        let description = random_network(seed, random);
        let mut network = PacketNetwork::new(&description, seed).unwrap();
        let (mut now, mut holding, out) = (Time::ZERO, Vec::new(), &mut Default::default());
        let ends = |_| [0; 2].map(|_| random_node(random));
        let pairs: Vec<[NodeId; 2]> = (0..60).map(ends).collect();
        let mut last = vec![Vec::new(); pairs.len()];
        for step in 0..120 {
            let change = random_change(random, &mut network.ip);
            if random.below(10) < holding.len() as u64 {
                let ended = holding.swap_remove(random.below(holding.len() as u64) as usize);
                network.end(now, ended, out);
            } else if network.check_change(&change).is_ok() {
                network.begin(now, *holding.push_mut(EffectId(step)), &change, out);
            }
            // Changes at one instant are followed together.
            if random.chance(0.3) {
                continue;
            }
            now += Time::from_secs(1);
            network.advance(now, out).unwrap();
            let Forwarder { routes, media, .. } = &mut network.ip;
            let mut anew = routes.anew(&description.nodes);
            assert!(routes.has_the_graph_of(&mut anew, media), "seed {seed}, step {step}");
            for (&pair, last) in pairs.iter().zip(&mut last) {
                let found = route(routes, pair, media);
                assert_eq!(found, route(&mut anew, pair, media), "seed {seed}, step {step}");
                let is_detour = !found.is_empty() && !last.is_empty() && found != *last;
                moved[seed as usize % MEDIA.len()] += usize::from(is_detour);
                *last = found;
            }
        }
    }
    assert!(moved.iter().all(|&routes| routes > 500), "too tame: {moved:?} routes moved");
}
