//! Which station serves which terminal.
//!
//! A terminal takes the strongest station that it can both hear and reach. Routing asks who that
//! is, and the first frame along a new route is the handover.

use std::ops::Range;

use gridloom_core::NodeId;
use gridloom_core::network::Edge;

use super::{Attachment, Coverage, FIRST_RING_METRES, LinkBudget};
use crate::description::CellNetwork;
use crate::impairments::Impairments;
use crate::packet::cell::interface::Direction;
use crate::packet::cell::mcs::NO_SIGNAL;
use crate::packet::medium::{Altered, Port};
use crate::radio::to_db;

/// Asking about more stations than this costs as much as a terminal's search for the strongest.
const FEW_STATIONS: usize = 16;

/// Whether a station could serve a terminal, were the terminal up.
fn is_available(station: NodeId, terminal: NodeId, impairments: &Impairments) -> bool {
    !(impairments.any() && (impairments.is_down(station) || impairments.is_cut(station, terminal)))
}

impl Coverage {
    pub(super) fn attach_all_at_home(&mut self) {
        self.serving = vec![None; self.terminals.len()];
        let unimpaired = Impairments::default();
        let boosts = self.boosts_db(&unimpaired);
        for terminal in self.all_terminals() {
            if let Some(station) = self.strongest(terminal, &unimpaired, &boosts) {
                let home = self.hand_over(terminal, station, &unimpaired);
                self.terminals[terminal as usize].home = Some(home);
            }
        }
        self.visits = Default::default();
    }

    fn all_terminals(&self) -> Range<u32> {
        0..self.terminals.len() as u32
    }

    /// Each of the terminals that is in range of a station, with that station. One that is down
    /// has the station that it would take, so that its failure and return change no link.
    pub fn association(
        &self,
        terminals: impl Iterator<Item = u32>,
        impairments: &Impairments,
    ) -> impl Iterator<Item = (u32, u32)> {
        let choices = self.choices(terminals, impairments);
        choices.filter_map(|(terminal, station)| Some((terminal, station?)))
    }

    /// The altered terminals, and those that an altered station may win.
    pub fn ports_near(&self, altered: &Altered, known: &Impairments) -> Vec<Port> {
        let mut ports: Vec<Port> = altered.all_ports(&self.ports).collect();
        let is_live_station =
            |&port: &Port| self.terminal_at(port).is_none() && !known.is_down(self.node(port));
        let stations: Vec<u32> =
            altered.ports_of_nodes(&self.ports).filter(is_live_station).collect();
        if !stations.is_empty() {
            let is_in_range = |&terminal: &u32| {
                let works = |&it: &u32| self.works(it, &self.budget(it, terminal, known));
                stations.len() > FEW_STATIONS || stations.iter().any(works)
            };
            let undecided = self.undecided(&stations, known).into_iter().filter(is_in_range);
            ports.extend(undecided.map(|terminal| self.stations.len() as Port + terminal));
        }
        ports
    }

    /// At least the terminals that are at home at these stations, or that may be away from home.
    fn undecided(&self, stations: &[u32], known: &Impairments) -> Vec<u32> {
        if known.has_partition() || self.boosts_db(known).iter().any(|&db| db > 0.0) {
            return self.all_terminals().collect();
        }
        let impaired = (0..self.stations.len() as u32).filter(|&station| {
            let (node, built) = (self.node(station), self.carrier_of(station).network.tx_power_dbm);
            known.is_down(node) || known.tx_power_dbm(node, built) != built
        });
        let homes = stations.iter().copied().chain(impaired);
        let attachments = homes.flat_map(|station| &self.ending_at[self.node(station).index()]);
        let attached = attachments.map(|&index| self.attachments[index as usize].down.peer);
        let on_their_own = known.nodes_with_other_signals().flat_map(|node| self.ports.at(node));
        attached.chain(on_their_own).filter_map(|port| self.terminal_at(port)).collect()
    }

    /// Whether both directions of a path to a station are good enough to attach.
    fn works(&self, station: u32, budget: &LinkBudget) -> bool {
        let min_sinr = self.carrier_of(station).min_sinr;
        Direction::BOTH.into_iter().all(|d| budget.signal_mw[d] / budget.noise_mw[d] >= min_sinr[d])
    }

    fn choices(
        &self,
        terminals: impl Iterator<Item = u32>,
        impairments: &Impairments,
    ) -> impl Iterator<Item = (u32, Option<u32>)> {
        let boosts = self.boosts_db(impairments);
        let boosted = boosts.iter().any(|&db| db > 0.0);
        terminals.map(move |terminal| {
            let home = self.home_of(terminal);
            let stays = !impairments.any()
                || !boosted && home.is_some_and(|home| self.is_intact(home, terminal, impairments));
            (terminal, if stays { home } else { self.strongest(terminal, impairments, &boosts) })
        })
    }

    /// Each terminal's link to its station, or to the one that it has lost.
    pub fn edges(&self, impairments: &Impairments) -> impl Iterator<Item = Edge> {
        self.choices(self.all_terminals(), impairments).filter_map(|(terminal, chosen)| {
            let chosen = chosen.filter(|_| self.is_up(terminal, impairments));
            let station = chosen.or(self.home_of(terminal))?;
            let link = self.downlink(station, terminal);
            Some(Edge {
                ends: [link.to, link.from],
                kind: self.kind(station),
                up: chosen.is_some(),
            })
        })
    }

    fn is_up(&self, terminal: u32, impairments: &Impairments) -> bool {
        !impairments.is_down(self.terminals[terminal as usize].node)
    }

    fn home_of(&self, terminal: u32) -> Option<u32> {
        self.terminals[terminal as usize].home.map(|home| self.attachments[home as usize].station)
    }

    fn is_intact(&self, station: u32, terminal: u32, impairments: &Impairments) -> bool {
        let (link, network) = (self.downlink(station, terminal), &self.carrier_of(station).network);
        let as_built = |node, dbm| impairments.tx_power_dbm(node, dbm) == dbm;
        is_available(link.from, link.to, impairments)
            && impairments.degradation(link.from, link.to).attenuation_db == 0.0
            && as_built(link.from, network.tx_power_dbm)
            && as_built(link.to, network.member_tx_power_dbm)
    }

    /// For each carrier, the most that any of its stations sends above the power it was built with.
    fn boosts_db(&self, impairments: &Impairments) -> Vec<f64> {
        let boost = |network: &CellNetwork| {
            let built = network.tx_power_dbm;
            let powers = network.stations.iter().map(|&node| impairments.tx_power_dbm(node, built));
            powers.fold(built, f64::max) - built
        };
        self.carriers.iter().map(|carrier| boost(&carrier.network)).collect()
    }

    /// Of stations that are equally strong, the one declared first.
    fn strongest(&self, index: u32, impairments: &Impairments, boosts_db: &[f64]) -> Option<u32> {
        let terminal = &self.terminals[index as usize];
        let mut best = None;
        let mut best_mw = 0.0;
        for &number in &terminal.carriers {
            let carrier = &self.carriers[number as usize];
            let radiated_dbm = carrier.network.tx_power_dbm
                + boosts_db[number as usize]
                + carrier.gain_db(Direction::Down)
                + carrier.gain_db(Direction::Up);
            let faintest_mw = carrier.noise_mw(terminal.place, Direction::Down, &[])
                * carrier.min_sinr[Direction::Down];
            // No station beyond this can beat the best so far, so its loss is never worked out.
            let reach = |to_beat_mw: f64| {
                let loss_db = radiated_dbm - to_db(to_beat_mw.max(faintest_mw));
                let heights = [carrier.tallest_mast, terminal.place.0[2]];
                carrier.paths.reach_below(loss_db, heights).min(CellNetwork::FARTHEST_METRES)
            };
            let (mut radius, mut ring) = (reach(best_mw), [f64::NEG_INFINITY, FIRST_RING_METRES]);
            while ring[0] < radius {
                for (candidate, place) in carrier.masts.within(terminal.place, ring[1].min(radius))
                {
                    let metres = place.distance(terminal.place);
                    let node = self.stations[candidate as usize].node;
                    if metres <= ring[0]
                        || metres > radius
                        || !is_available(node, terminal.node, impairments)
                    {
                        continue;
                    }
                    let budget = self.budget(candidate, index, impairments);
                    let mw = budget.signal_mw[Direction::Down];
                    if (mw > best_mw || mw == best_mw && Some(candidate) < best)
                        && self.works(candidate, &budget)
                    {
                        best = Some(candidate);
                        best_mw = mw;
                        radius = reach(mw);
                    }
                }
                ring = [ring[1], 2.0 * ring[1]];
            }
        }
        best
    }

    /// The attachment between a terminal and a station, which now serves it.
    #[inline]
    pub fn attach(&mut self, terminal: u32, station: u32, impairments: &Impairments) -> u32 {
        match self.serving[terminal as usize] {
            Some((serving, attachment)) if serving == station => attachment,
            _ => self.hand_over(terminal, station, impairments),
        }
    }

    /// The attachment for a station's broadcasts, which idle terminals must be listening to too.
    pub fn attach_broadcast(&mut self, station: u32, impairments: &Impairments) -> u32 {
        if std::mem::take(&mut self.handovers_pending) {
            let chosen: Vec<_> = self.association(self.all_terminals(), impairments).collect();
            for (terminal, station) in chosen {
                if self.is_up(terminal, impairments) {
                    self.attach(terminal, station, impairments);
                }
            }
        }
        station
    }

    /// The attachments of the terminals that a station serves.
    pub fn listeners(&self, station: u32) -> impl Iterator<Item = u32> {
        let at_node = &self.ending_at[self.stations[station as usize].node.index()];
        at_node.iter().copied().filter(move |&index| {
            let terminal = self.terminal_at(self.attachments[index as usize].down.peer);
            terminal
                .is_some_and(|terminal| self.serving[terminal as usize] == Some((station, index)))
        })
    }

    #[cold]
    fn hand_over(&mut self, terminal: u32, station: u32, impairments: &Impairments) -> u32 {
        let home = self.terminals[terminal as usize].home;
        let known = if self.home_of(terminal) == Some(station) {
            home
        } else {
            self.visits.get(&[terminal, station]).copied()
        };
        let index = known.unwrap_or_else(|| self.add_attachment(terminal, station, impairments));
        if let Some((left, _)) = self.serving[terminal as usize].replace((station, index)) {
            self.stations[left as usize].members -= 1;
        }
        self.stations[station as usize].members += 1;
        index
    }

    fn add_attachment(&mut self, terminal: u32, station: u32, impairments: &Impairments) -> u32 {
        let (index, down) = (self.attachments.len() as u32, self.downlink(station, terminal));
        let budget = self.budget(station, terminal, impairments);
        let radio = &self.terminals[terminal as usize];
        let mast = &mut self.stations[station as usize];
        let carrier = &self.carriers[mast.carrier as usize];
        // Turns that take room in the uplink are dealt out in order, so that no slot is overfull.
        let own_offset = carrier
            .draw_request_offset(radio.random.fork(u64::MAX))
            .filter(|_| carrier.interface.opportunities.units == 0);
        self.attachments.push(Attachment {
            down,
            station,
            carrier: mast.carrier,
            member_index: mast.members_ever,
            request_offset: own_offset.unwrap_or(mast.first_request_offset + mast.members_ever),
            receivers: [radio.place, mast.place],
            propagation_delay: radio.place.propagation_delay(mast.place),
            budget,
            interference_mw: [0.0; 2],
            last_bler: [NO_SIGNAL; 2],
            random: radio.random.fork(if radio.home.is_none() { 0 } else { index.into() }),
        });
        mast.members_ever += 1;
        self.visits.insert([terminal, station], index);
        [down.from, down.to].iter().for_each(|node| self.ending_at[node.index()].push(index));
        index
    }
}
