//! Which radios exchange frames: neighbours in a mesh, and each client with its access point.

use gridloom_core::NodeId;
use gridloom_core::network::{Edge, MediumKind};
use rustc_hash::FxHashSet;

use super::phy::SENSITIVITY_DBM;
use crate::description::WifiNetwork;
use crate::impairments::Impairments;
use crate::packet::medium::{Cost, Link, Port};
use crate::radio::{Coverage, Radio};
use crate::spec::Routing;

/// How many of each radio's best hops are drawn.
const DRAWN_HOPS: usize = 3;

/// By port.
pub(super) struct Association(Vec<Member>);

struct Member {
    network: usize,
    role: Role,
    min_signal_dbm: f64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Mesh,
    AccessPoint,
    Client,
}

impl Association {
    pub fn new(networks: &[WifiNetwork]) -> Association {
        let mut members = Vec::new();
        for (network, wifi) in networks.iter().enumerate() {
            let access_points: FxHashSet<NodeId> = wifi.access_points.iter().copied().collect();
            let min_signal_dbm = match wifi.routing {
                Routing::Static => wifi.min_signal_dbm,
                Routing::Aodv => SENSITIVITY_DBM,
            };
            for node in &wifi.members {
                let role = if access_points.is_empty() {
                    Role::Mesh
                } else if access_points.contains(node) {
                    Role::AccessPoint
                } else {
                    Role::Client
                };
                members.push(Member { network, role, min_signal_dbm });
            }
        }
        Association(members)
    }

    pub fn role(&self, port: Port) -> Role {
        self.0[port as usize].role
    }

    /// The radios that `port` can exchange frames with, and its power at each: its neighbours in a
    /// mesh, or a client's best access point. An access point's clients find it.
    fn peers(
        &self,
        port: Port,
        coverage: &Coverage,
        known: &Impairments,
        found: &mut Vec<(Port, f64)>,
    ) {
        found.clear();
        let (member, radio) = (&self.0[port as usize], &coverage.radios[port as usize]);
        let role = match member.role {
            Role::Mesh => Role::Mesh,
            Role::Client => Role::AccessPoint,
            Role::AccessPoint => return,
        };
        let wanted = |other: Port| {
            let other = &self.0[other as usize];
            other.network == member.network && other.role == role
        };
        let power = |radio: &Radio| known.tx_power_dbm(radio.node, radio.tx_power_dbm);
        let heard_back = |&(other, dbm): &(Port, f64)| {
            let other = &coverage.radios[other as usize];
            !known.any()
                || (dbm + (power(other) - power(radio)) >= member.min_signal_dbm
                    && !(role == Role::AccessPoint && known.is_down(other.node)))
        };
        found.extend(
            coverage.reached(port, member.min_signal_dbm, known, wanted).filter(heard_back),
        );
        if member.role == Role::Client {
            keep_strongest(found, 1);
        }
    }

    /// A link belongs to the client, or in a mesh to the lower port.
    pub fn links(
        &self,
        ports: &[Port],
        coverage: &Coverage,
        known: &Impairments,
        found: &mut dyn FnMut(Link, Cost),
    ) {
        let mut peers = Vec::new();
        for &port in ports {
            self.peers(port, coverage, known, &mut peers);
            for &(peer, _) in peers.iter().filter(|p| self.role(port) == Role::Client || port < p.0)
            {
                let [from, to] = [port, peer].map(|end| coverage.radios[end as usize].node);
                found(Link { from, to, port, peer }, Cost::ONE_HOP);
            }
        }
    }

    /// At least those that hear a radio well enough to have a link to it.
    pub fn listeners(
        &self,
        port: Port,
        coverage: &Coverage,
        known: &Impairments,
    ) -> impl Iterator<Item = Port> {
        // The other end works this signal out from its own, and may round differently.
        const ROUNDING_DB: f64 = 1e-6;
        let min_dbm = self.0[port as usize].min_signal_dbm - ROUNDING_DB;
        coverage.reached(port, min_dbm, known, |_| true).map(|(other, _)| other)
    }

    /// The power of a radio at each of its neighbours in a mesh, or at each of its clients.
    pub fn served_by(&self, port: Port, coverage: &Coverage) -> Vec<f64> {
        let (member, intact) = (&self.0[port as usize], Impairments::default());
        let in_network = |other: Port| self.0[other as usize].network == member.network;
        let mut peers = Vec::new();
        let is_served = |&(other, _): &(Port, f64)| {
            member.role == Role::Mesh || {
                self.peers(other, coverage, &intact, &mut peers);
                peers.iter().any(|&(peer, _)| peer == port)
            }
        };
        let reached = coverage.reached(port, member.min_signal_dbm, &intact, in_network);
        reached.filter(is_served).map(|(_, dbm)| dbm).collect()
    }

    /// Each radio's best hops as built, and then as impaired.
    pub fn edges(&self, coverage: &Coverage, impairments: &Impairments, edges: &mut Vec<Edge>) {
        let intact = Impairments::default();
        let states = if impairments.any() { vec![&intact, impairments] } else { vec![&intact] };
        let mut peers = Vec::new();
        let mut drawn = FxHashSet::default();
        for (port, radio) in (0..).zip(&coverage.radios) {
            for known in &states {
                self.peers(port, coverage, known, &mut peers);
                keep_strongest(&mut peers, DRAWN_HOPS);
                for &(peer, _) in &peers {
                    let ends = [radio.node, coverage.radios[peer as usize].node];
                    if drawn.insert((port.min(peer), port.max(peer))) {
                        let up = impairments.outage(ends[0], ends[1]).is_none();
                        edges.push(Edge { ends, kind: MediumKind::Wifi, up });
                    }
                }
            }
        }
    }
}

fn keep_strongest(radios: &mut Vec<(Port, f64)>, count: usize) {
    radios.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
    radios.truncate(count);
}
