//! Wi-SUN: the figures of its physical layers, and the air as its channel.

use gridloom_core::input::{Diagnostic, Key};
use gridloom_core::network::{MediumKind, NetworkChange};
use gridloom_core::{EffectId, Random, Time};

use super::hopping::Hopping;
use super::phy::{Csma, Mode, Modulation, Phy};
use super::tree::LinkQuality;
use super::{Channel, Mesh, Settings};
use crate::description::{Description, WisunNetwork, WisunPhy};
use crate::impairments::{Impairments, Transition};
use crate::packet::medium::{Port, PortIndex};
use crate::radio::{LinkBudgets, Position, Radio, SpatialGrid, from_db, to_db};

/// Wi-SUN FAN 1.0's limit.
pub(crate) const MAX_HOPS: u8 = 24;
/// The channels of each band are numbered from a multiple of this.
const CHANNELS_IN_A_BAND: u32 = 512;
/// Choosing parents looks at each pair in range, which for this many takes some seconds.
const MAX_PAIRS_IN_RANGE: usize = 1_000_000_000;
/// The ETX of a link is that of a frame with this payload.
const REFERENCE_PAYLOAD: u16 = 100;

/// A one-hop ping has 154 bytes of overhead: twice 16 of framing, these two, and 22 of IPv6, RPL
/// and UDP. Both hold long addresses, timing elements and the security header with its code.
const FSK_MAC_HEADERS: u16 = 56;
const FSK_ACK_BYTES: u16 = 44;

fn phy(network: &WisunNetwork) -> Phy {
    let modes = |modulation| vec![Mode { modulation, max_frame: network.max_frame }];
    match network.phy {
        WisunPhy::Fsk { kbps, preamble } => {
            let modulation = Modulation::Fsk { kbps, framing: preamble + 8 };
            // SUN's aTurnaroundTime, and eight symbols.
            let (turnaround, assessment) =
                (Time::from_millis(1), Time::from_millis(8) / u64::from(kbps));
            Phy {
                modes: modes(modulation),
                fixed_mode: Some(0),
                csma: Csma {
                    backoff_slot: turnaround + assessment,
                    exponents: [3, 5],
                    max_backoffs: 8,
                    assessment,
                    turnaround,
                    ack_delay: turnaround,
                    ack_duration: modulation.duration(FSK_ACK_BYTES),
                    interframe_space: turnaround,
                    has_virtual_carrier_sense: false,
                },
                mac_headers: FSK_MAC_HEADERS,
                compressed_headers: 22,
                detection_sinr: from_db(6.0),
                energy_detection: from_db(20.0),
            }
        }
        // IEEE 802.15.4-2006's defaults, with short addresses and nothing above the MAC.
        WisunPhy::Oqpsk => {
            let symbols = |count| Time::from_micros(16) * count;
            Phy {
                modes: modes(Modulation::Oqpsk),
                fixed_mode: Some(0),
                csma: Csma {
                    backoff_slot: symbols(20),
                    exponents: [3, 5],
                    max_backoffs: 4,
                    assessment: symbols(8),
                    turnaround: symbols(12),
                    ack_delay: symbols(12),
                    ack_duration: Modulation::Oqpsk.duration(5),
                    interframe_space: symbols(40),
                    has_virtual_carrier_sense: false,
                },
                mac_headers: 11,
                compressed_headers: 0,
                detection_sinr: from_db(-5.0),
                energy_detection: from_db(10.0),
            }
        }
    }
}

/// Thermal noise: in the bandwidth of the bit rate with a noise figure of 10 dB, or in 5 MHz.
fn noise_floor_dbm(network: &WisunNetwork) -> f64 {
    match network.phy {
        WisunPhy::Fsk { kbps, .. } => -174.0 + to_db(1e3 * f64::from(kbps)) + 10.0,
        WisunPhy::Oqpsk => -174.0 + to_db(5e6),
    }
}

/// The chance that a frame and its acknowledgement get through, by mean SNR, over all fades.
struct DeliveryCurve(Vec<f64>);

impl DeliveryCurve {
    const LOWEST_DB: f64 = -10.0;
    const STEP_DB: f64 = 0.1;
    const STEPS: u32 = 600;
    const FADES: u64 = 256;

    fn new(network: &WisunNetwork) -> DeliveryCurve {
        let (phy, paths) = (phy(network), network.propagation.draw(0));
        let modulation = phy.modes[0].modulation;
        let frame =
            (phy.mac_headers + phy.compressed_headers + REFERENCE_PAYLOAD).min(network.max_frame);
        let span = modulation.duration(frame) + phy.csma.ack_duration;
        let fades: Vec<f64> = paths.fading().map_or(vec![1.0], |fading| {
            let fade = |index| {
                paths.fade(Position::default(), Position::default(), fading.coherence_time * index)
            };
            (0..Self::FADES).map(fade).collect()
        });
        let delivery = |step| {
            let snr = from_db(Self::LOWEST_DB + Self::STEP_DB * f64::from(step));
            let survivals =
                fades.iter().map(|fade| libm::exp(-modulation.hazard(snr * fade, span)));
            survivals.sum::<f64>() / fades.len() as f64
        };
        DeliveryCurve((0..Self::STEPS).map(delivery).collect())
    }

    #[inline]
    fn at(&self, snr_db: f64) -> f64 {
        self.0[(((snr_db - Self::LOWEST_DB) / Self::STEP_DB) as usize).min(self.0.len() - 1)]
    }

    /// The least SNR at which this share gets through.
    fn snr_db_for(&self, delivery: f64) -> f64 {
        Self::LOWEST_DB + Self::STEP_DB * self.0.partition_point(|&it| it < delivery) as f64
    }
}

/// The most path loss of a hop that loses one frame in a hundred, or one in ten to fading.
pub(crate) fn max_loss_db(network: &WisunNetwork) -> f64 {
    let delivery = if network.propagation.fading.is_some() { 0.9 } else { 0.99 };
    network.tx_power_dbm
        - noise_floor_dbm(network)
        - DeliveryCurve::new(network).snr_db_for(delivery)
}

pub(in crate::packet) struct Air {
    budgets: LinkBudgets,
    /// By [`Radio::band`], which is the index of the network.
    networks: Vec<NetworkAir>,
}

struct NetworkAir {
    first_channel: u32,
    noise_floor_dbm: f64,
    noise_floor_mw: f64,
    curve: DeliveryCurve,
    /// No link that a tree can use is weaker.
    weakest_dbm: f64,
    /// The height of the highest antenna.
    highest: f64,
    grid: SpatialGrid,
}

impl Air {
    fn new(description: &Description, seed: u64) -> Air {
        let (mut radios, mut networks, mut bands) = (Vec::new(), Vec::new(), Vec::new());
        let paths: Vec<_> = description.wisun.iter().map(|it| it.propagation.draw(seed)).collect();
        for (index, network) in description.wisun.iter().enumerate() {
            let (first, tx_power_dbm) = (radios.len(), network.tx_power_dbm);
            radios.extend(network.membership.nodes().map(|node| Radio {
                node,
                place: description.nodes[node.index()].place(),
                band: index,
                tx_power_dbm,
            }));
            if !bands.contains(&network.hz) {
                bands.push(network.hz);
            }
            let band = bands.iter().take_while(|&&hz| hz != network.hz).count() as u32;
            let (curve, noise_floor_dbm) = (DeliveryCurve::new(network), noise_floor_dbm(network));
            let weakest_dbm = noise_floor_dbm + curve.snr_db_for(0.2);
            let places = || radios[first..].iter().map(|radio| radio.place);
            let highest = places().map(|place| place.0[2]).fold(0.0, f64::max);
            let reach = paths[index].reach_below(tx_power_dbm - weakest_dbm, [highest; 2]);
            networks.push(NetworkAir {
                first_channel: band * CHANNELS_IN_A_BAND,
                noise_floor_dbm,
                noise_floor_mw: from_db(noise_floor_dbm),
                curve,
                weakest_dbm,
                highest,
                grid: SpatialGrid::new((first as Port..).zip(places()), reach),
            });
        }
        Air { budgets: LinkBudgets::new(radios, paths, &description.noise), networks }
    }

    #[inline]
    fn network(&self, port: Port) -> &NetworkAir {
        &self.networks[self.budgets.radios[port as usize].band]
    }

    /// A link must work both ways, so the port's own power bounds the reach of all its links.
    fn reach(&self, port: Port, impairments: &Impairments) -> f64 {
        let (radio, network) = (&self.budgets.radios[port as usize], self.network(port));
        let dbm = impairments.tx_power_dbm(radio.node, radio.tx_power_dbm);
        self.budgets.paths(port).reach_below(dbm - network.weakest_dbm, [network.highest; 2])
    }

    fn check_size(&self) -> Result<(), Diagnostic> {
        let (mut pairs, none) = (0, Impairments::default());
        for port in 0..self.budgets.radios.len() as Port {
            pairs += self
                .network(port)
                .grid
                .at_most_within(self.budgets.place(port), self.reach(port, &none));
            if pairs > MAX_PAIRS_IN_RANGE {
                return Err(Key::new("network").field("wisun").error(format!(
                    "more than {MAX_PAIRS_IN_RANGE} pairs of Wi-SUN radios are in range, which is \
                     the limit; give the nodes positions, or lower the power"
                )));
            }
        }
        Ok(())
    }
}

impl Channel for Air {
    const KIND: MediumKind = MediumKind::Wisun;

    #[inline]
    fn first_channel(&self, port: Port) -> u32 {
        self.network(port).first_channel
    }

    #[inline]
    fn signal(&self, from: Port, to: Port, at: Time, impairments: &Impairments) -> f64 {
        from_db(self.budgets.dbm(from, to, at, impairments) - self.network(to).noise_floor_dbm)
    }

    fn level_dbm(&self, from: Port, to: Port) -> Option<f64> {
        Some(self.budgets.mean_dbm(from, to, &Impairments::default()))
    }

    #[inline]
    fn noise(&self, port: Port) -> f64 {
        1.0 + self.budgets.steady_noise_mw(port) / self.network(port).noise_floor_mw
    }

    #[inline]
    fn jamming(&self, port: Port, span: [Time; 2], mut visit: impl FnMut([Time; 2], f64)) {
        self.budgets
            .jamming(port, span, |part, mw| visit(part, mw / self.network(port).noise_floor_mw));
    }

    #[inline]
    fn propagation_delay(&self, from: Port, to: Port) -> Time {
        self.budgets.place(from).propagation_delay(self.budgets.place(to))
    }

    fn neighbours(&self, port: Port, impairments: &Impairments, visit: impl FnMut(Port)) {
        let near =
            self.network(port).grid.within(self.budgets.place(port), self.reach(port, impairments));
        near.map(|(other, _)| other).filter(|&other| other != port).for_each(visit);
    }

    fn link(&self, [a, b]: [Port; 2], impairments: &Impairments) -> Option<LinkQuality> {
        let network = self.network(a);
        let launched = |from, to| {
            let noise = self.noise(to);
            self.budgets.launched_dbm(from, to, impairments)
                - if noise > 1.0 { to_db(noise) } else { 0.0 }
        };
        let dbm = launched(a, b).min(launched(b, a)) - self.budgets.loss_db(a, b);
        let snr_db = dbm - network.noise_floor_dbm;
        (dbm >= network.weakest_dbm)
            .then(|| LinkQuality { delivery: network.curve.at(snr_db), snr_db })
    }

    fn is_affected_by(&self, change: &NetworkChange, ports: &PortIndex) -> bool {
        match *change {
            NetworkChange::TxPower { node, .. } => ports.at(node).next().is_some(),
            NetworkChange::Jam { .. } => true,
            _ => false,
        }
    }

    fn is_reached_by_jammer(&self, position: [f64; 3], dbm: f64) -> bool {
        let floor_dbm = self.networks.iter().map(|it| it.noise_floor_dbm).fold(f64::MAX, f64::min);
        self.budgets.is_any_reached(position, dbm, floor_dbm - 20.0)
    }

    fn change(
        &mut self,
        transition: Transition,
        effect: EffectId,
        change: &NetworkChange,
        now: Time,
    ) -> Vec<Port> {
        self.budgets.jam(transition, effect, change, now);
        Vec::new()
    }
}

pub(in crate::packet) fn build(
    description: &Description,
    seed: u64,
) -> Result<Mesh<Air>, Diagnostic> {
    let air = Air::new(description, seed);
    air.check_size()?;
    let networks = description.wisun.iter().map(|network| {
        let name = network.membership.name.clone();
        let settings = Settings {
            phy: phy(network),
            hopping: Hopping::new(network.channels, Random::new(seed, &format!("wisun/{name}"))),
            name,
            retries: network.retries,
            repair: network.repair,
            processing: network.processing,
            queue: network.queue,
            max_hops: MAX_HOPS,
        };
        (settings, &network.membership)
    });
    Ok(Mesh::new(air, networks.collect(), &description.nodes, seed))
}
