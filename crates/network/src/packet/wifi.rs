//! 802.11a, b and g.
//!
//! The radios share a [`Channel`], whose receivers take 802.11's thresholds and rates from [`phy`].
//! [`backoff`] follows the carrier sense, and [`dcf`] runs the frame exchanges. [`association`]
//! knows which radios exchange frames.

mod aarf;
mod association;
mod backoff;
mod dcf;
mod error_rate;
mod frame;
mod phy;

use std::ops::Range;

use gridloom_core::input::{Diagnostic, Key};
use gridloom_core::network::{Edge, MediumKind, NetworkChange, Served, Usage};
use gridloom_core::{EffectId, NodeId, Random, Time};

use super::medium::{Altered, Context, Cost, Counters, Frame, Link, Medium, Port, PortIndex};
use super::routing::aodv::Mesh;
use crate::description::{Description, WifiNetwork};
use crate::impairments::{Impairments, Transition};
use crate::radio::{
    Channel, Coverage, DutyCycle, Jammers, MAX_PAIRS_IN_RANGE, Radio, Receiver, Transceiver,
};
use crate::spec::Routing;
use association::{Association, Role};
use backoff::Backoff;
use dcf::Station;
use phy::{DATA_OVERHEAD, THRESHOLDS, WifiPhy};

/// 802.11 allows more, but its networks are bridged to Ethernet and use Ethernet's.
pub(super) const MTU: u16 = 1500;

/// Every 802.11 radio. Ports number the members of each network in turn.
pub(crate) struct Wifi {
    networks: Vec<Network>,
    stations: Vec<Station>,
    ports: PortIndex,
    coverage: Coverage,
    association: Association,
    channel: Channel<WifiPhy, Backoff>,
    jammers: Jammers,
}

struct Network {
    settings: WifiNetwork,
    ports: Range<Port>,
    /// The index of its fixed or highest rate among the modes of its physical layer.
    top_mode: u8,
    /// The time for which at least one member has been sending, up to `sending_until`.
    airtime: Time,
    sending_until: Time,
}

/// The ports of each network's members.
fn ports_of(networks: &[WifiNetwork]) -> impl Iterator<Item = Range<Port>> {
    networks.iter().scan(0, |next, network| {
        let first = *next;
        *next += network.members.len() as Port;
        Some(first..*next)
    })
}

/// The networks that run AODV.
pub(super) fn aodv_meshes(networks: &[WifiNetwork]) -> Vec<Mesh<'_>> {
    let meshes =
        networks.iter().zip(ports_of(networks)).filter(|(it, _)| it.routing == Routing::Aodv);
    meshes
        .map(|(it, ports)| Mesh {
            name: &it.name,
            first_port: ports.start,
            members: &it.members,
            settings: it.aodv,
        })
        .collect()
}

fn coverage(description: &Description, seed: u64) -> Coverage {
    let mut radios = Vec::new();
    let mut bands = Vec::new();
    for wifi in &description.wifi {
        if wifi.channel_index == bands.len() {
            bands.push((wifi.propagation.draw(seed), wifi.tx_power_dbm - wifi.min_signal_dbm));
        }
        for &node in &wifi.members {
            let place = description.nodes[node.index()].place();
            radios.push(Radio {
                node,
                place,
                band: wifi.channel_index,
                tx_power_dbm: wifi.tx_power_dbm,
            });
        }
    }
    Coverage::new(radios, bands, THRESHOLDS)
}

impl Wifi {
    pub fn new(description: &Description, seed: u64) -> Result<Wifi, Diagnostic> {
        let (mut networks, mut stations) = (Vec::new(), Vec::new());
        for (settings, ports) in description.wifi.iter().zip(ports_of(&description.wifi)) {
            let phy = WifiPhy::of(settings.standard);
            for &node in &settings.members {
                let owner = format!("{}/{}", settings.name, description.nodes[node.index()].name);
                let random = Random::new(seed, &format!("wifi/{owner}"));
                stations.push(Station::new(node, networks.len(), phy, random));
            }
            networks.push(Network {
                settings: settings.clone(),
                ports,
                top_mode: phy.mode_of(settings.rate_kbps),
                airtime: Time::ZERO,
                sending_until: Time::ZERO,
            });
        }
        let coverage = coverage(description, seed);
        if let Some(radio) = coverage.first_beyond_limit() {
            return Err(Key::new("network").field("wifi").index(stations[radio].network).error(
                format!(
                    "more than {MAX_PAIRS_IN_RANGE} pairs of radios hear each other, which is the \
                 limit; give the nodes positions, or lower the power, or use several channels"
                ),
            ));
        }
        let transceiver = |station: &Station| Transceiver {
            receiver: Receiver::new(&THRESHOLDS, station.random.fork(0)),
            mac: Backoff::default(),
        };
        let mut wifi = Wifi {
            coverage,
            association: Association::new(&description.wifi),
            channel: Channel::new(stations.iter().map(transceiver).collect()),
            jammers: Jammers::default(),
            ports: PortIndex::new(stations.iter().map(|station| station.node)),
            networks,
            stations,
        };
        for source in &description.noise {
            let victims = wifi.coverage.reached_from(source.position.0, source.dbm);
            wifi.jammers.add(None, victims, DutyCycle::STEADY);
        }
        wifi.switch_jammers(Time::ZERO);
        Ok(wifi)
    }

    #[cold]
    fn switch_jammers(&mut self, now: Time) {
        let phy_of = |port: Port| self.stations[port as usize].phy;
        self.jammers.switch(now, &mut self.channel, phy_of);
    }
}

impl Medium for Wifi {
    fn mtu(&self) -> Option<u16> {
        Some(MTU)
    }

    #[inline]
    fn overhead(&self, _: Port, _: Port) -> i16 {
        DATA_OVERHEAD
    }

    fn ports(&self) -> Port {
        self.coverage.radios.len() as Port
    }

    #[inline]
    fn node(&self, port: Port) -> NodeId {
        self.coverage.radios[port as usize].node
    }

    fn links(&self, ports: &[Port], known: &Impairments, found: &mut dyn FnMut(Link, Cost)) {
        self.association.links(ports, &self.coverage, known, found);
    }

    fn ports_near(&self, altered: &Altered, known: &Impairments) -> Vec<Port> {
        let mut ports: Vec<Port> = altered.all_ports(&self.ports).collect();
        for port in altered.ports_of_nodes(&self.ports) {
            ports.extend(self.association.listeners(port, &self.coverage, known));
        }
        ports
    }

    fn reassociates_without(&self, node: NodeId) -> bool {
        self.ports.at(node).any(|port| self.association.role(port) == Role::AccessPoint)
    }

    /// A client of an access point sends everything to it, acknowledged.
    fn broadcasts(&self, port: Port) -> bool {
        self.association.role(port) != Role::Client
    }

    #[inline]
    fn send(&mut self, port: Port, frame: Frame, cx: &mut Context) {
        self.enqueue(port, frame, cx);
    }

    #[inline]
    fn next_event(&mut self) -> Time {
        self.channel.timers.first().0
    }

    #[inline]
    fn step(&mut self, cx: &mut Context) {
        let timer = self.channel.timers.first().1;
        if timer == self.channel.jammer_timer() {
            self.switch_jammers(cx.now);
        } else {
            self.on_timer(timer, cx);
        }
    }

    fn is_affected_by(&self, change: &NetworkChange) -> bool {
        let share_channel = |[a, b]: [NodeId; 2]| {
            let band = |port: Port| self.coverage.radios[port as usize].band;
            self.ports.at(a).any(|near| self.ports.at(b).any(|far| band(near) == band(far)))
        };
        match *change {
            NetworkChange::Cut(ends) => share_channel(ends),
            NetworkChange::Degrade { between, rate_bps: None, .. } => share_channel(between),
            NetworkChange::TxPower { node, .. } => self.ports.at(node).next().is_some(),
            NetworkChange::Jam { .. } => true,
            _ => false,
        }
    }

    fn may_have_affected(&self, change: &NetworkChange) -> bool {
        match *change {
            NetworkChange::Jam { position, dbm, .. } => {
                !self.coverage.reached_from(position, dbm).is_empty()
            }
            _ => self.is_affected_by(change),
        }
    }

    fn change(
        &mut self,
        transition: Transition,
        effect: EffectId,
        change: &NetworkChange,
        cx: &mut Context,
    ) {
        match *change {
            NetworkChange::Disconnect(node) if transition == Transition::Begin => {
                for port in self.ports.at(node).collect::<Vec<_>>() {
                    self.switch_off(port, cx);
                }
            }
            NetworkChange::Cut(ends) | NetworkChange::Degrade { between: ends, .. } => {
                self.coverage.invalidate(ends.iter().flat_map(|&node| self.ports.at(node)));
            }
            NetworkChange::TxPower { node, .. } => self.coverage.invalidate(self.ports.at(node)),
            NetworkChange::Partition(_) => self.coverage.invalidate(0..self.stations.len() as Port),
            NetworkChange::Jam { position, dbm, duty_cycle, period } => {
                match transition {
                    Transition::Begin => {
                        let victims = self.coverage.reached_from(position, dbm);
                        self.jammers.add(
                            Some(effect),
                            victims,
                            DutyCycle::new(cx.now, period, duty_cycle),
                        );
                    }
                    Transition::End => self.jammers.end(effect),
                }
                self.switch_jammers(cx.now);
            }
            _ => {}
        }
    }

    fn usage(&self, now: Time, node_names: &[String], usage: &mut Vec<Usage>) {
        for network in &self.networks {
            let radio = |port: Port| {
                let station = &self.stations[port as usize];
                let busy = self.channel.radios[port as usize].receiver.busy_time(now, &THRESHOLDS);
                (&node_names[station.node.index()], Counters { busy, ..station.counters_at(now) })
            };
            let radios: Vec<(&String, Counters)> = network.ports.clone().map(radio).collect();
            let busy = network.airtime.saturating_sub(network.sending_until.saturating_sub(now));
            let whole = Counters { busy, ..Counters::together(radios.iter().map(|&(_, one)| one)) };
            let name = &network.settings.name;
            usage.push(whole.usage(MediumKind::Wifi, name.clone(), now));
            let row = |(node, one): (&String, Counters)| {
                one.usage(MediumKind::Wifi, format!("{name} at {node}"), now)
            };
            usage.extend(radios.into_iter().map(row));
        }
    }

    fn served_by(&self, site: NodeId, kind: MediumKind) -> Option<Served> {
        let served = |port| self.association.served_by(port, &self.coverage);
        (kind == MediumKind::Wifi).then(|| self.ports.at(site).flat_map(served).collect())
    }

    fn edges(&self, impairments: &Impairments, edges: &mut Vec<Edge>) {
        self.association.edges(&self.coverage, impairments, edges);
    }
}
