//! LoRaWAN, classes A and C, with the parameters of Europe's 868 MHz band.
//!
//! Devices send whenever their duty cycle allows ([`uplink`]), and any gateway may take the frame.
//! The network server answers through one gateway ([`downlink`]). [`reception`] decides which frames
//! survive, by the figures of the [`phy`].

mod downlink;
mod phy;
mod reception;
mod uplink;

use std::ops::Range;

use gridloom_core::input::{Diagnostic, Key};
use gridloom_core::network::{Edge, LossCause, MediumKind, NetworkChange, Served, Usage};
use gridloom_core::{EffectId, EventQueue, NodeId, Random, Time, Transport};

use super::medium::{
    Altered, Context, Cost, Counters, Frame, Link, Medium, Port, PortIndex, Report,
};
use super::queue::FrameQueue;
use super::udp::{IP_HEADER, UDP_HEADER};
use crate::description::{Description, LorawanNetwork};
use crate::impairments::{Impairments, Transition};
use crate::radio::{Bursts, LinkBudgets, Radio};
use crate::spec::DeviceClass;
use downlink::{Downlink, Downlinks, Gateway, Transmission, Window, Windows};
use phy::{HEADERS, SpreadingFactor};
use uplink::Uplink;

/// A device is heard by at most this many gateways, the nearest.
const MAX_GATEWAYS_HEARD: usize = u64::BITS as usize;
/// Routes may use this many of them, the strongest, so that they can avoid a failed backhaul.
const MAX_GATEWAYS_LINKED: usize = 3;
/// Finding the nearest gateways looks at every pair, which for this many takes some seconds.
const MAX_PAIRS: usize = 2_000_000_000;
/// Each band's channels: 64 for uplinks, as many for the first receive window, and one for the second.
const CHANNELS_IN_A_BAND: u32 = 129;

/// Every network. Ports number the gateways of all, and then the devices of all.
pub(super) struct Lorawan {
    networks: Vec<Network>,
    gateways: Vec<Gateway>,
    devices: Vec<Device>,
    /// The uplinks that wait at each device. Most never do, and need not touch these.
    queues: Vec<FrameQueue>,
    ports: PortIndex,
    budgets: LinkBudgets,
    bursts: Bursts,
    events: EventQueue<Event>,
}

struct Network {
    settings: LorawanNetwork,
    first_channel: u32,
    gateways: Range<Port>,
    /// The uplinks of all its devices.
    counters: Counters,
}

struct Device {
    random: Random,
    factor: SpreadingFactor,
    /// The nearest gateways with the path loss to each, the strongest first.
    gateways: Box<[(Port, f32)]>,
    uplink: Option<Uplink>,
    /// Rises to void the timer that is set.
    timer: u32,
    /// It sends nothing before this, for its duty cycle and its receive windows.
    ready_at: Time,
    /// The end of its last uplink.
    sent_until: Time,
    /// The end of the last downlink in one of its receive windows.
    receiving_until: Time,
    /// Those after its last uplink, if that was heard.
    windows: Option<Windows>,
    /// What waits for them.
    downlinks: Downlinks,
    /// Whether an event is set to look for downlinks that have waited too long.
    has_expiry: bool,
}

enum Event {
    /// The next step of a device's uplink, unless its [`Device::timer`] has moved on.
    Uplink(Port, u32),
    Window(Port, Window),
    DownlinkEnded(Box<Transmission>),
    /// A gateway may send to class C devices again.
    GatewayReady(Port),
    /// A confirmed downlink to a class C device has gone unanswered.
    Unanswered(Box<Downlink>),
    Expiry(Port),
}

/// The most path loss at which a device is heard with the network's spreading factor, or with the
/// fastest if that is not fixed.
pub(crate) fn max_loss_db(network: &LorawanNetwork) -> f64 {
    let factor = SpreadingFactor::new(network.spreading_factor.unwrap_or(7));
    network.tx_power_dbm - factor.gateway_sensitivity_dbm()
}

impl Lorawan {
    pub fn new(description: &Description, seed: u64) -> Result<Lorawan, Diagnostic> {
        let all = &description.lorawan;
        let pairs = all.iter().map(|it| it.membership.roots.len() * it.membership.members.len());
        if pairs.sum::<usize>() > MAX_PAIRS {
            return Err(Key::new("network").field("lorawan").error(format!(
                "there are more than {MAX_PAIRS} pairs of a LoRaWAN device and a gateway, which is \
                 the limit; divide them among several networks"
            )));
        }
        let radio = |band: usize, &node: &NodeId| {
            let place = description.nodes[node.index()].place();
            Radio { node, place, band, tx_power_dbm: all[band].tx_power_dbm }
        };
        let (mut radios, mut networks) = (Vec::new(), Vec::new());
        for (index, settings) in all.iter().enumerate() {
            let first = radios.len() as Port;
            radios.extend(settings.membership.roots.iter().map(|node| radio(index, node)));
            let band = all.iter().take_while(|other| other.hz != settings.hz).count() as u32;
            networks.push(Network {
                settings: settings.clone(),
                first_channel: band * CHANNELS_IN_A_BAND,
                gateways: first..radios.len() as Port,
                counters: Counters::default(),
            });
        }
        let gateways: Vec<Gateway> = radios.iter().map(|_| Gateway::default()).collect();
        for (index, settings) in all.iter().enumerate() {
            radios.extend(settings.membership.members.iter().map(|node| radio(index, node)));
        }
        let paths = all.iter().map(|network| network.propagation.draw(seed)).collect();
        let mut lorawan = Lorawan {
            networks,
            devices: Vec::new(),
            queues: radios[gateways.len()..].iter().map(|_| FrameQueue::default()).collect(),
            gateways,
            ports: PortIndex::new(radios.iter().map(|radio| radio.node)),
            budgets: LinkBudgets::new(radios, paths, &description.noise),
            bursts: Bursts::default(),
            events: EventQueue::default(),
        };
        let device = |port| {
            let network = &lorawan.settings(port).membership.name;
            let node = &description.nodes[lorawan.node(port).index()].name;
            lorawan.new_device(port, Random::new(seed, &format!("lorawan/{network}/{node}")))
        };
        lorawan.devices = lorawan.device_ports().map(device).collect();
        let intact = Impairments::default();
        for port in lorawan.device_ports() {
            let strongest = lorawan.gateways_in_reach(port, &intact).next();
            if let Some(Link { peer, .. }) = strongest {
                lorawan.gateways[peer as usize].members.push(port);
            }
        }
        Ok(lorawan)
    }

    fn new_device(&self, port: Port, random: Random) -> Device {
        let (Network { settings, gateways, .. }, place) =
            (self.network(port), self.budgets.place(port));
        let mut gateways: Vec<(Port, f32)> = gateways
            .clone()
            .map(|gateway| (gateway, place.distance(self.budgets.place(gateway)) as f32))
            .collect();
        let order = |a: &(Port, f32), b: &(Port, f32)| a.1.total_cmp(&b.1).then(a.0.cmp(&b.0));
        if gateways.len() > MAX_GATEWAYS_HEARD {
            gateways.select_nth_unstable_by(MAX_GATEWAYS_HEARD, order);
            gateways.truncate(MAX_GATEWAYS_HEARD);
        }
        gateways.iter_mut().for_each(|it| it.1 = self.budgets.loss_db(port, it.0) as f32);
        gateways.sort_unstable_by(order);
        let fade_margin_db = self.budgets.paths(port).highest_peak_db();
        let reaches = |&factor: &SpreadingFactor| {
            gateways.iter().any(|&(gateway, loss_db)| {
                settings.tx_power_dbm - f64::from(loss_db) - fade_margin_db
                    >= self.sensitivity_dbm(gateway, factor, 0.0)
            })
        };
        let lowest =
            || SpreadingFactor::ALL.into_iter().find(reaches).unwrap_or(SpreadingFactor::new(12));
        Device {
            random,
            factor: settings.spreading_factor.map_or_else(lowest, SpreadingFactor::new),
            gateways: gateways.into(),
            uplink: None,
            timer: 0,
            ready_at: Time::ZERO,
            sent_until: Time::ZERO,
            receiving_until: Time::ZERO,
            windows: None,
            downlinks: Downlinks::default(),
            has_expiry: false,
        }
    }

    fn device_ports(&self) -> Range<Port> {
        self.gateways.len() as Port..self.budgets.radios.len() as Port
    }

    #[inline]
    fn is_gateway(&self, port: Port) -> bool {
        (port as usize) < self.gateways.len()
    }

    #[inline]
    fn device(&self, port: Port) -> &Device {
        &self.devices[port as usize - self.gateways.len()]
    }

    #[inline]
    fn device_mut(&mut self, port: Port) -> &mut Device {
        &mut self.devices[port as usize - self.gateways.len()]
    }

    #[inline]
    fn network(&self, port: Port) -> &Network {
        &self.networks[self.budgets.radios[port as usize].band]
    }

    #[inline]
    fn settings(&self, port: Port) -> &LorawanNetwork {
        &self.network(port).settings
    }

    #[inline]
    fn link(&self, port: Port, peer: Port) -> Link {
        Link { from: self.node(port), to: self.node(peer), port, peer }
    }

    /// What counts the frames that a port sends.
    #[inline]
    fn counters(&mut self, port: Port) -> &mut Counters {
        match self.gateways.get_mut(port as usize) {
            Some(gateway) => &mut gateway.counters,
            None => &mut self.networks[self.budgets.radios[port as usize].band].counters,
        }
    }

    /// An outage of the frame's hop, if there is one, takes the place of `cause`.
    fn report_drop(&mut self, port: Port, frame: Frame, cause: LossCause, cx: &mut Context) {
        let Link { from, to, .. } = self.link(port, frame.peer);
        let (cause, place) = cx.impairments.outage(from, to).unwrap_or((cause, from));
        self.counters(port).drops += 1;
        cx.reports.push(Report::Dropped { packet: frame.packet, cause, place });
    }

    /// The spreading factor that limits the payload from `port` to `peer`.
    #[inline]
    fn limiting_factor(&self, port: Port, peer: Port) -> SpreadingFactor {
        if !self.is_gateway(port) {
            return self.device(port).factor;
        }
        let settings = self.settings(port);
        let second = SpreadingFactor::new(settings.rx2_spreading_factor);
        let has_first = settings.class == DeviceClass::A
            && self.reaches_in_first_window(port, peer, &Impairments::default());
        if has_first { second.min(self.device(peer).factor) } else { second }
    }

    /// The gateways that hear a device when nobody else sends, the strongest first.
    fn gateways_in_reach(
        &self,
        port: Port,
        impairments: &Impairments,
    ) -> impl Iterator<Item = Link> {
        let device = self.device(port);
        let hears = move |&&(gateway, loss_db): &&(Port, f32)| {
            let dbm = self.budgets.launched_dbm(port, gateway, impairments) - f64::from(loss_db);
            !impairments.is_down(self.node(gateway))
                && dbm >= self.sensitivity_dbm(gateway, device.factor, 0.0)
        };
        device.gateways.iter().filter(hears).map(move |&(gateway, _)| self.link(port, gateway))
    }
}

impl Medium for Lorawan {
    fn mtu(&self) -> Option<u16> {
        None
    }

    #[inline]
    fn overhead(&self, _: Port, _: Port) -> i16 {
        HEADERS as i16 - (IP_HEADER + UDP_HEADER) as i16
    }

    fn check_message(
        &self,
        [port, peer]: [Port; 2],
        transport: Transport,
        bytes: u32,
    ) -> Result<(), String> {
        if transport != Transport::Udp {
            return Err("LoRaWAN carries no TCP; use UDP".into());
        }
        let factor = self.limiting_factor(port, peer);
        let (most, number) = (factor.max_payload(), factor.number());
        if bytes <= most.into() {
            return Ok(());
        }
        Err(format!(
            "LoRaWAN carries at most {most} bytes at spreading factor {number}, not {bytes}; lower the size"
        ))
    }

    fn ports(&self) -> Port {
        self.budgets.radios.len() as Port
    }

    #[inline]
    fn node(&self, port: Port) -> NodeId {
        self.budgets.radios[port as usize].node
    }

    /// A link belongs to the device. A weaker gateway costs more than most backhauls, so routes take
    /// it only if they must.
    fn links(&self, ports: &[Port], known: &Impairments, found: &mut dyn FnMut(Link, Cost)) {
        for &port in ports.iter().filter(|&&port| !self.is_gateway(port)) {
            for (rank, link) in
                (0..).zip(self.gateways_in_reach(port, known).take(MAX_GATEWAYS_LINKED))
            {
                found(link, Cost(Cost::ONE_HOP.0 * (1 + 16 * rank)));
            }
        }
    }

    fn ports_near(&self, altered: &Altered, known: &Impairments) -> Vec<Port> {
        let mut ports: Vec<Port> = altered.all_ports(&self.ports).collect();
        let mut may_attract = vec![false; self.gateways.len()];
        for port in altered.ports_of_nodes(&self.ports).filter(|&port| self.is_gateway(port)) {
            may_attract[port as usize] = !known.is_down(self.node(port));
        }
        if may_attract.contains(&true) {
            ports.extend(self.device_ports().filter(|&port| {
                let mut linked = self.gateways_in_reach(port, known).take(MAX_GATEWAYS_LINKED);
                self.device(port).gateways.iter().any(|it| may_attract[it.0 as usize])
                    && linked.any(|link| may_attract[link.peer as usize])
            }));
        }
        ports
    }

    fn reassociates_without(&self, node: NodeId) -> bool {
        self.ports.at(node).any(|port| self.is_gateway(port))
    }

    fn relays(&self, port: Port) -> bool {
        self.is_gateway(port)
    }

    #[inline]
    fn send(&mut self, port: Port, frame: Frame, cx: &mut Context) {
        if frame.bytes > HEADERS + self.limiting_factor(port, frame.peer).max_payload() {
            self.report_drop(port, frame, LossCause::TooLarge, cx);
        } else if self.is_gateway(port) {
            self.enqueue_downlink(port, frame, cx);
        } else {
            self.enqueue_uplink(port, frame, cx);
        }
    }

    #[inline]
    fn next_event(&mut self) -> Time {
        self.events.next_time()
    }

    #[inline]
    fn step(&mut self, cx: &mut Context) {
        match self.events.pop_due(cx.now) {
            Some(Event::Uplink(port, timer)) if timer == self.device(port).timer => {
                self.on_uplink_timer(port, cx)
            }
            Some(Event::Window(port, window)) => self.on_window(port, window, cx),
            Some(Event::DownlinkEnded(transmission)) => self.on_downlink_ended(*transmission, cx),
            Some(Event::GatewayReady(gateway)) => self.on_gateway_ready(gateway, cx),
            Some(Event::Unanswered(downlink)) => self.hold(*downlink, cx),
            Some(Event::Expiry(port)) => self.on_expiry(port, cx),
            Some(Event::Uplink(..)) | None => {}
        }
    }

    fn is_affected_by(&self, change: &NetworkChange) -> bool {
        match *change {
            NetworkChange::Cut([a, b])
            | NetworkChange::Degrade { between: [a, b], rate_bps: None, .. } => {
                let role =
                    |port: Port| (self.budgets.radios[port as usize].band, self.is_gateway(port));
                let is_hop = |near, far| role(near).0 == role(far).0 && role(near).1 != role(far).1;
                self.ports.at(a).any(|near| self.ports.at(b).any(|far| is_hop(near, far)))
            }
            NetworkChange::TxPower { node, .. } => self.ports.at(node).next().is_some(),
            NetworkChange::Jam { .. } => true,
            _ => false,
        }
    }

    fn may_have_affected(&self, change: &NetworkChange) -> bool {
        match *change {
            NetworkChange::Jam { position, dbm, .. } => {
                self.budgets.is_any_reached(position, dbm, phy::GATEWAY_NOISE_DBM - 20.0)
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
        self.budgets.jam(transition, effect, change, cx.now);
        if let (&NetworkChange::Disconnect(node), Transition::Begin) = (change, transition) {
            for port in self.ports.at(node).collect::<Vec<_>>() {
                if self.is_gateway(port) {
                    self.switch_off_gateway(port, cx);
                } else {
                    self.switch_off_device(port, cx);
                }
            }
        }
    }

    fn usage(&self, now: Time, node_names: &[String], usage: &mut Vec<Usage>) {
        let mut uplinks: Vec<Counters> = self.networks.iter().map(|it| it.counters).collect();
        for (port, queue) in self.device_ports().zip(&self.queues) {
            let counters = &mut uplinks[self.budgets.radios[port as usize].band];
            queue.iter().for_each(|queued| counters.add_wait(now - queued.since));
        }
        for (Network { settings, gateways, .. }, mut uplinks) in self.networks.iter().zip(uplinks) {
            let name = &settings.membership.name;
            uplinks.busy = uplinks.busy / u64::from(settings.channels);
            usage.push(uplinks.usage(MediumKind::Lorawan, name.clone(), now));
            usage.extend(gateways.clone().map(|port| {
                let name = format!("{name} at {}", node_names[self.node(port).index()]);
                self.gateways[port as usize].counters.usage(MediumKind::Lorawan, name, now)
            }));
        }
    }

    fn served_by(&self, site: NodeId, kind: MediumKind) -> Option<Served> {
        let intact = &Impairments::default();
        let levels = |gateway: Port| {
            let members = self.gateways[gateway as usize].members.iter();
            members.map(move |&device| self.budgets.mean_dbm(gateway, device, intact))
        };
        let gateways = self.ports.at(site).filter(|&port| self.is_gateway(port));
        (kind == MediumKind::Lorawan).then(|| gateways.flat_map(levels).collect())
    }

    fn edges(&self, impairments: &Impairments, edges: &mut Vec<Edge>) {
        let built = Impairments::default();
        for port in self.device_ports() {
            let serving = self.gateways_in_reach(port, impairments).next();
            if let Some(Link { from, to, .. }) =
                serving.or_else(|| self.gateways_in_reach(port, &built).next())
            {
                let up = serving.is_some() && !impairments.is_down(from);
                edges.push(Edge { ends: [to, from], kind: MediumKind::Lorawan, up });
            }
        }
    }
}
