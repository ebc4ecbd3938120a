//! What the engine does for a medium that differs from today's: in MTU, overhead, costs, or in
//! who receives.

use gridloom_core::names::Registry;
use gridloom_core::network::Edge;
use gridloom_core::{AgentId, EventQueue, MessageId, Random, Transport};

use super::medium::{
    Altered, Arrival, Context, Cost, Frame, HopLatency, Link, Medium, Port, Report,
};
use super::routing::{RouteCursor, StaticRoutes};
use super::*;
use crate::impairments::Impairments;
use crate::{NetworkSpec, Sources};

/// A frame takes a microsecond for each byte, and never waits. A node's port is its number.
#[derive(Default)]
struct TestMedium {
    mtu: Option<u16>,
    overhead: i16,
    links: Vec<(Port, Port, u16)>,
    /// What is sent to the first is received by the second.
    diverted: Option<[Port; 2]>,
    arrivals: EventQueue<Arrival>,
}

fn link(port: Port, peer: Port) -> Link {
    Link { from: NodeId(port), to: NodeId(peer), port, peer }
}

impl Medium for TestMedium {
    fn mtu(&self) -> Option<u16> {
        self.mtu
    }

    fn overhead(&self, _: Port, _: Port) -> i16 {
        self.overhead
    }

    fn ports(&self) -> Port {
        self.links.iter().map(|&(a, b, _)| a.max(b) + 1).max().unwrap_or(0)
    }

    #[inline]
    fn node(&self, port: Port) -> NodeId {
        NodeId(port)
    }

    fn links(&self, ports: &[Port], _: &Impairments, found: &mut dyn FnMut(Link, Cost)) {
        for &(a, b, cost) in self.links.iter().filter(|(a, ..)| ports.contains(a)) {
            found(link(a, b), Cost(cost));
        }
    }

    fn ports_near(&self, _: &Altered, _: &Impairments) -> Vec<Port> {
        (0..self.ports()).collect()
    }

    fn reassociates_without(&self, _: NodeId) -> bool {
        false
    }

    fn send(&mut self, port: Port, frame: Frame, cx: &mut Context) {
        let peer = match self.diverted {
            Some([addressee, receiver]) if addressee == frame.peer => receiver,
            _ => frame.peer,
        };
        let latency = HopLatency::default();
        let arrival = Arrival { packet: frame.packet, link: link(port, peer), retries: 0, latency };
        self.arrivals.push(cx.now + Time::from_micros(frame.bytes.into()), arrival);
    }

    fn next_event(&mut self) -> Time {
        self.arrivals.next_time()
    }

    fn step(&mut self, cx: &mut Context) {
        cx.reports.push(Report::Arrived(self.arrivals.pop_due(cx.now).unwrap()));
    }

    fn is_affected_by(&self, _: &NetworkChange) -> bool {
        false
    }

    fn change(&mut self, _: Transition, _: EffectId, _: &NetworkChange, _: &mut Context) {}

    fn usage(&self, _: Time, _: &[String], _: &mut Vec<Usage>) {}

    fn edges(&self, _: &Impairments, _: &mut Vec<Edge>) {}
}

fn routers(count: usize) -> Description {
    let table: String = (0..count).map(|n| format!("[[node]]\nname = 'n{n}'\n")).collect();
    let spec: NetworkSpec = toml::from_str(&table).unwrap();
    spec.describe(&mut Registry::new("node"), Sources::default()).unwrap()
}

/// Sends one message from node 0 at time 0, and gives the outcomes and the time of its delivery.
fn send(medium: TestMedium, to: u32, transport: Transport, bytes: u32) -> (Outcomes, Option<Time>) {
    let mut media = Media::default();
    media.add(medium);
    let mut network = PacketNetwork::on_media(&routers(5), 1, media, Protocols::default());
    network.capture_frames(&[]).unwrap();
    let envelope = Envelope {
        id: MessageId(0),
        from: NodeId(0),
        to: NodeId(to),
        sender: AgentId(0),
        receiver: AgentId(1),
        bytes,
        flow: FlowId(0),
        reply: false,
        transport,
        priority: 0,
        traced: true,
        connection_id: None,
    };
    let mut out = Outcomes::default();
    network.send(Time::ZERO, &envelope, &mut out);
    let delivered = network.advance(Time::from_secs(1), &mut out).unwrap();
    (out, delivered)
}

fn one_hop(mtu: Option<u16>, overhead: i16) -> TestMedium {
    TestMedium { mtu, overhead, links: vec![(0, 1, 1)], ..TestMedium::default() }
}

/// The captured packets, without the Ethernet header that a capture gives them.
fn ip_sizes(out: &Outcomes) -> Vec<u32> {
    out.frames.iter().map(|frame| frame.length - 14).collect()
}

#[test]
fn datagrams_are_fragmented_by_the_mtu_and_frames_gain_the_overhead() {
    // A fragment holds 1256 of the 3008 bytes: the multiple of 8 below 1280 - 20.
    let (out, delivered) = send(one_hop(Some(1280), 30), 1, Transport::Udp, 3000);
    assert_eq!(ip_sizes(&out), [1276, 1276, 516]);
    assert_eq!(delivered, Some(Time::from_micros(1306)));
}

#[test]
fn the_mss_follows_the_mtu() {
    let (out, delivered) = send(one_hop(Some(576), 0), 1, Transport::Tcp, 600);
    // SYN, SYN-ACK, ACK, and then 536 and 64 bytes of data.
    assert_eq!(ip_sizes(&out)[..5], [52, 52, 40, 576, 104]);
    assert_eq!(delivered, Some(Time::from_micros(52 + 52 + 576)));
}

#[test]
fn a_medium_without_ip_carries_datagrams_and_no_tcp() {
    let (_, delivered) = send(one_hop(None, 13 - 28), 1, Transport::Udp, 20);
    assert_eq!(delivered, Some(Time::from_micros(33)));
    let (out, delivered) = send(one_hop(None, 13 - 28), 1, Transport::Tcp, 20);
    assert_eq!((out.frames.len(), delivered), (0, None));
}

#[test]
fn a_route_goes_on_from_the_gateway_that_received_the_frame() {
    let links = vec![(0, 1, 1), (0, 2, 1), (1, 4, 1), (2, 3, 1), (3, 4, 1)];
    let medium = TestMedium { links, diverted: Some([1, 2]), ..one_hop(Some(1500), 0) };
    let (out, _) = send(medium, 4, Transport::Udp, 20);
    assert_eq!(Vec::from_iter(out.hops.iter().map(|hop| hop.to.0)), [2, 3, 4]);
}

/// The cheapest route, and of those the first in dictionary order, by trying every one.
fn best_route(
    links: &[(Port, Port, u16)],
    down: Option<Port>,
    so_far: &[Port],
    to: Port,
) -> Option<(u32, Vec<Port>)> {
    let node = so_far[so_far.len() - 1];
    if Some(node) == down {
        return None;
    }
    if node == to {
        return Some((0, so_far.to_vec()));
    }
    let both_ways = links.iter().flat_map(|&(a, b, cost)| [(a, b, cost), (b, a, cost)]);
    let onward = both_ways.filter(|(a, b, _)| *a == node && !so_far.contains(b));
    let routes = onward.filter_map(|(_, next, cost)| {
        let (rest, route) = best_route(links, down, &[so_far, &[next]].concat(), to)?;
        Some((rest + u32::from(cost), route))
    });
    routes.min()
}

#[test]
fn static_routes_have_the_least_cost_before_and_after_a_failure() {
    const NODES: u64 = 8;
    let description = routers(NODES as usize);
    let mut random = Random::new(1, "costs");
    for _ in 0..60 {
        let mut draw = |below| random.below(below) as u32;
        let mut links: Vec<_> =
            (0..12).map(|_| (draw(NODES), draw(NODES), 1 + draw(3) as u16)).collect();
        links.retain(|(a, b, _)| a != b);
        let mut media = Media::default();
        media.add(TestMedium { links: links.clone(), ..TestMedium::default() });
        let mut routes = StaticRoutes::new(&description.nodes);
        for down in [None, Some(draw(NODES))] {
            if let Some(node) = down {
                let failure = NetworkChange::Disconnect(NodeId(node));
                routes.converge(Transition::Begin, EffectId(0), &failure, &media);
            }
            for _ in 0..40 {
                let (from, to) = (draw(NODES), draw(NODES));
                if from == to {
                    continue;
                }
                let (mut route, mut cursor) = (vec![from], RouteCursor::NONE);
                while let Some(&node) = route.last().filter(|&&node| node != to)
                    && let Some(hop) = routes.next(NodeId(node), NodeId(to), &mut cursor, &media)
                {
                    route.push(hop.to.0);
                }
                let expected = best_route(&links, down, &[from], to).map_or(vec![from], |it| it.1);
                assert_eq!(route, expected, "{links:?} without {down:?}");
            }
        }
    }
}
