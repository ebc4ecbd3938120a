//! G3-PLC (ITU-T G.9903) in the CENELEC A band: its figures, and the feeder as its channel.

use std::cell::OnceCell;
use std::sync::Arc;

use gridloom_core::input::{Diagnostic, Key};
use gridloom_core::network::{MediumKind, NetworkChange};
use gridloom_core::{EffectId, NodeId, Time};
use rustc_hash::{FxHashMap, FxHashSet};

use super::hopping::Hopping;
use super::phy::{Csma, Mode, Modulation, OFDM_HEADER, OFDM_SYMBOL, Phy};
use super::tree::LinkQuality;
use super::{Channel, Mesh, Settings};
use crate::description::{Description, FeederGraph, LineLosses, PlcNetwork};
use crate::impairments::{Impairments, Transition};
use crate::packet::medium::{Port, PortIndex};
use crate::radio::{MAX_PAIRS_IN_RANGE, from_db};
use crate::spec::PlcModulation;

/// What the mesh header's four bits can count (RFC 4944, section 5.2).
pub(crate) const MAX_HOPS: u8 = 14;
/// A signal with this SNR or less does not count as interference.
const WEAKEST_SNR_DB: f64 = -10.0;
/// Keeps a hop whose loss is exactly the budget from failing by rounding.
const ROUNDING_DB: f64 = 1e-3;

/// Each modulation's bits on a carrier, repetitions, bytes of Reed-Solomon parity, bytes in a full
/// frame, and SNR in dB. Four repetitions are worth 6 dB, and each further bit costs 3.
const MODULATIONS: [(PlcModulation, u8, u8, u16, u16, f64); 4] = [
    (PlcModulation::Robust, 1, 4, 8, 133, 0.0),
    (PlcModulation::Dbpsk, 1, 1, 16, 235, 6.0),
    (PlcModulation::Dqpsk, 2, 1, 16, 235, 9.0),
    (PlcModulation::D8psk, 3, 1, 16, 199, 12.0),
];

/// The modes that a network may use, each with its SNR in dB.
fn modes(allowed: PlcModulation) -> impl Iterator<Item = (Mode, f64)> {
    let rows = MODULATIONS
        .into_iter()
        .filter(move |row| [row.0, PlcModulation::Adaptive].contains(&allowed));
    rows.map(|(_, bits_per_carrier, repetitions, parity, max_frame, snr_db)| {
        let min_sinr = from_db(snr_db - ROUNDING_DB);
        let modulation = Modulation::Ofdm { bits_per_carrier, repetitions, parity, min_sinr };
        (Mode { modulation, max_frame }, snr_db)
    })
}

fn phy(network: &PlcNetwork) -> Phy {
    let slot = OFDM_SYMBOL * 2;
    Phy {
        modes: modes(PlcModulation::Adaptive).map(|(mode, _)| mode).collect(),
        fixed_mode: MODULATIONS
            .iter()
            .position(|row| row.0 == network.modulation)
            .map(|it| it as u8),
        csma: Csma {
            backoff_slot: slot,
            exponents: [3, 8],
            max_backoffs: 50,
            assessment: Time::ZERO,
            // Others take a slot to notice a preamble.
            turnaround: slot,
            // aRIFS.
            ack_delay: OFDM_SYMBOL * 8,
            ack_duration: OFDM_HEADER,
            // aCIFS, the contention-free slot, and the seven slots of the high-priority window.
            interframe_space: OFDM_SYMBOL * 8 + slot * 8,
            has_virtual_carrier_sense: true,
        },
        // Segment control 3, header with short addresses 9, security 6 and 4, check sequence 2.
        mac_headers: 24,
        // Mesh header 5, IPv6 2, UDP 7.
        compressed_headers: 14,
        detection_sinr: from_db(-ROUNDING_DB),
        energy_detection: f64::INFINITY,
    }
}

/// The feeders, with their switches as they stand. All modems on one feeder share it.
pub(in crate::packet) struct PowerLine {
    graph: Arc<FeederGraph>,
    networks: Vec<NetworkLine>,
    modems: Vec<Modem>,
    ports_at_bus: Vec<Vec<Port>>,
    /// The feeder of each branch.
    feeders: FxHashMap<usize, usize>,
    /// The branches that are in the other position than as built.
    switched: FxHashSet<usize>,
}

struct NetworkLine {
    losses: LineLosses,
    /// The SNR of a hop with no loss.
    full_snr_db: f64,
    /// That of a hop whose loss is the budget.
    least_snr_db: f64,
}

struct Modem {
    node: NodeId,
    network: u32,
    feeder: u32,
    bus: usize,
    /// The others that it hears, in order, each with its SNR in dB. A switching clears it.
    heard: OnceCell<Box<[(Port, f32)]>>,
}

impl PowerLine {
    fn new(networks: &[PlcNetwork]) -> PowerLine {
        let graph = networks[0].graph.clone();
        let (mut modems, mut ports_at_bus) = (Vec::new(), vec![Vec::new(); graph.bus_count()]);
        for (network, plc) in (0..).zip(networks) {
            for (node, &bus) in plc.membership.nodes().zip(&plc.buses) {
                ports_at_bus[bus].push(modems.len() as Port);
                let feeder = graph.feeder(bus) as u32;
                modems.push(Modem { node, network, feeder, bus, heard: OnceCell::new() });
            }
        }
        let line = |plc: &PlcNetwork| {
            let least_snr_db = modes(plc.modulation).next().map_or(0.0, |(_, snr_db)| snr_db);
            NetworkLine {
                losses: plc.losses,
                full_snr_db: plc.budget_db + least_snr_db,
                least_snr_db,
            }
        };
        PowerLine {
            feeders: graph.branches().collect(),
            graph,
            networks: networks.iter().map(line).collect(),
            modems,
            ports_at_bus,
            switched: FxHashSet::default(),
        }
    }

    #[inline]
    fn heard(&self, port: Port) -> &[(Port, f32)] {
        let modem = &self.modems[port as usize];
        modem.heard.get_or_init(|| {
            let NetworkLine { losses, full_snr_db, .. } = &self.networks[modem.network as usize];
            let mut heard = Vec::new();
            for (bus, loss_db) in
                self.graph.reach(modem.bus, losses, full_snr_db - WEAKEST_SNR_DB, &self.switched)
            {
                let others = self.ports_at_bus[bus].iter().filter(|&&other| other != port);
                heard.extend(others.map(|&other| (other, (full_snr_db - loss_db) as f32)));
            }
            heard.sort_unstable_by_key(|&(other, _)| other);
            heard.into()
        })
    }

    #[inline]
    fn snr_db(&self, from: Port, to: Port, impairments: &Impairments) -> f64 {
        // Within a network a path is the same both ways. Asking the lower port, which is the root if
        // either is, keeps to few lists.
        let [a, b] = [from, to].map(|port| &self.modems[port as usize]);
        let (listener, other) =
            if a.network == b.network { (from.min(to), from.max(to)) } else { (to, from) };
        let heard = self.heard(listener);
        let found = heard.binary_search_by_key(&other, |&(port, _)| port);
        found.map_or(f64::NEG_INFINITY, |index| {
            f64::from(heard[index].1) - impairments.attenuation_db(a.node, b.node)
        })
    }

    fn check_size(&self) -> Result<(), Diagnostic> {
        let mut pairs = 0;
        for port in 0..self.modems.len() as Port {
            pairs += self.heard(port).len();
            if pairs > MAX_PAIRS_IN_RANGE {
                return Err(Key::new("network").field("plc").error(format!(
                    "more than {MAX_PAIRS_IN_RANGE} pairs of PLC modems hear each other, which is \
                     the limit; raise the losses, or lower `budget`"
                )));
            }
        }
        Ok(())
    }
}

impl Channel for PowerLine {
    const KIND: MediumKind = MediumKind::Plc;

    #[inline]
    fn first_channel(&self, port: Port) -> u32 {
        self.modems[port as usize].feeder
    }

    #[inline]
    fn signal(&self, from: Port, to: Port, _: Time, impairments: &Impairments) -> f64 {
        // Beyond 100 dB nothing changes, and sums of powers stay exact enough to take apart.
        from_db(self.snr_db(from, to, impairments).min(100.0))
    }

    fn neighbours(&self, port: Port, _: &Impairments, visit: impl FnMut(Port)) {
        let network = self.modems[port as usize].network;
        let others = self.heard(port).iter().map(|&(other, _)| other);
        others.filter(|&other| self.modems[other as usize].network == network).for_each(visit);
    }

    fn link(&self, [a, b]: [Port; 2], impairments: &Impairments) -> Option<LinkQuality> {
        let least_snr_db = self.networks[self.modems[a as usize].network as usize].least_snr_db;
        let snr_db = self.snr_db(a, b, impairments);
        (snr_db >= least_snr_db - ROUNDING_DB / 2.0)
            .then_some(LinkQuality { delivery: 1.0, snr_db })
    }

    fn is_affected_by(&self, _: &NetworkChange, _: &PortIndex) -> bool {
        false
    }

    fn change(
        &mut self,
        transition: Transition,
        _: EffectId,
        change: &NetworkChange,
        _: Time,
    ) -> Vec<Port> {
        let NetworkChange::Switch(device) = *change else { return Vec::new() };
        match transition {
            Transition::Begin => self.switched.insert(device),
            Transition::End => self.switched.remove(&device),
        };
        let (feeder, mut touched) = (self.feeders.get(&device), Vec::new());
        for (port, modem) in (0..).zip(&mut self.modems) {
            if feeder == Some(&(modem.feeder as usize)) {
                modem.heard.take();
                touched.push(port);
            }
        }
        touched
    }
}

pub(in crate::packet) fn build(
    description: &Description,
    seed: u64,
) -> Result<Mesh<PowerLine>, Diagnostic> {
    let line = PowerLine::new(&description.plc);
    line.check_size()?;
    let networks = description.plc.iter().map(|network| {
        let settings = Settings {
            name: network.membership.name.clone(),
            phy: phy(network),
            hopping: Hopping::FIXED,
            retries: network.retries,
            repair: network.repair,
            processing: Time::ZERO,
            queue: network.queue,
            max_hops: MAX_HOPS,
        };
        (settings, &network.membership)
    });
    Ok(Mesh::new(line, networks.collect(), &description.nodes, seed))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn full_frames_have_the_rates_of_the_standard() {
        let kbps = |(mode, _): (Mode, f64)| {
            let seconds = mode.modulation.duration(mode.max_frame).secs_f64();
            (8.0 * f64::from(mode.max_frame) / seconds / 100.0).round() / 10.0
        };
        assert_eq!(
            Vec::from_iter(modes(PlcModulation::Adaptive).map(kbps)),
            [5.6, 20.2, 34.8, 42.6]
        );
        let millis =
            |(mode, _): (Mode, f64)| (mode.modulation.duration(100).secs_f64() * 1e3).round();
        assert_eq!(
            Vec::from_iter(modes(PlcModulation::Adaptive).take(3).map(millis)),
            [151.0, 51.0, 35.0]
        );
    }
}
