//! The records of `adapters/ns3/cells.h`: one for each base station that has terminals.

use std::collections::BTreeMap;

use gridloom_core::network::{Edge, MediumKind};
use gridloom_core::{NodeId, Time};
use gridloom_network::Description;
use gridloom_network::description::{CellNetwork, Waveform};
use gridloom_network::spec::{CellSpec, Grants, Technology};

use super::records::{RecordWriter, USE_PRESET};
use crate::external::wire::{Nodes, record};

/// ns-3 gives each LTE terminal one of at most 320 sounding slots, and uses all but one.
const MOST_LTE_TERMINALS: usize = 319;

/// How often a node is listed.
#[derive(Clone, Copy, Default)]
struct Roles {
    station: usize,
    /// The stations that it may attach to.
    choices: usize,
    /// Its links and Wi-Fi radios, and the cells that it has attached to.
    media: usize,
}

impl RecordWriter {
    pub fn cells(&mut self, network: &Description, edges: &[Edge]) {
        let mut roles = vec![Roles::default(); network.nodes.len()];
        let radios = network.wifi.iter().flat_map(|wifi| &wifi.members);
        for node in network.links.iter().flat_map(|link| &link.ends).chain(radios) {
            roles[node.index()].media += 1;
        }
        for cell in &network.cells {
            cell.stations.iter().for_each(|node| roles[node.index()].station += 1);
            cell.members.iter().for_each(|node| roles[node.index()].choices += cell.stations.len());
        }
        let mut attached = BTreeMap::<NodeId, Vec<NodeId>>::new();
        let is_cellular = |edge: &&Edge| match edge.kind {
            MediumKind::Lte | MediumKind::Nr | MediumKind::Wimax => true,
            MediumKind::Link | MediumKind::Wifi => false,
            MediumKind::Wisun | MediumKind::Lorawan | MediumKind::Plc => false,
        };
        for &Edge { ends: [a, b], .. } in edges.iter().filter(is_cellular) {
            let (station, member) = if roles[a.index()].station > 0 { (a, b) } else { (b, a) };
            attached.entry(station).or_default().push(member);
            roles[member.index()].media += 1;
        }
        let is_lte = |cell: &&CellNetwork| cell.waveform.technology() == Technology::Lte;
        let lte_buffer = network.cells.iter().find(is_lte).map(|cell| cell.buffer);
        for cell in &network.cells {
            let once = cell.stations.iter().all(|node| roles[node.index()].station == 1);
            self.require(&cell.key, "station", once, "name nodes that serve no other cell");
            let is_leaf = |role: Roles| role.station == 0 && role.media <= 1;
            let leaves = cell.members.iter().all(|node| is_leaf(roles[node.index()]));
            let rule = "name nodes with no other link or radio, since a terminal cannot forward";
            self.require(&cell.key, "members", leaves, rule);
            let (head, settings) = self.cell(cell, lte_buffer, network.cells.len() == 1);
            for (station, members) in
                cell.stations.iter().filter_map(|id| attached.get_key_value(id))
            {
                let fits = !is_lte(&cell) || members.len() <= MOST_LTE_TERMINALS;
                let rule = format!("give a station at most {MOST_LTE_TERMINALS} terminals");
                self.require(&cell.key, "members", fits, &rule);
                let rival = u8::from(members.iter().any(|node| roles[node.index()].choices > 1));
                let (station, members) = (station.0, Nodes(members));
                record!(&mut self.records, "{head} {station} {settings} {rival}{members}");
            }
        }
    }

    /// The fields before and after the station.
    fn cell(
        &mut self,
        cell: &CellNetwork,
        lte_buffer: Option<u32>,
        is_only: bool,
    ) -> (String, String) {
        let CellNetwork {
            key,
            stations,
            members: _,
            waveform,
            bandwidth_hz,
            tx_power_dbm,
            member_tx_power_dbm,
            antenna_gain_db,
            member_antenna_gain_db,
            propagation,
            shared_channel,
            core_delay,
            idle,
            // Only fitted grants are so small.
            exact_small_blocks: _,
            request_period,
            // Its terminals ask in every subframe, and it orders WiMAX's polls itself.
            draws_request_offsets: _,
            grants,
            configured_grant,
            buffer,
        } = cell;
        let apart = !shared_channel || stations.len() == 1;
        self.require(key, "shared_channel", apart, &format!("be false; {USE_PRESET}"));
        let rule = format!("be off, since its terminals are never paged; {USE_PRESET}");
        self.require(key, "idle", idle.is_none(), &rule);
        self.require(key, "configured_grant", configured_grant.is_none(), "be left out");
        let head = match *waveform {
            Waveform::Lte { blocks } => {
                let prompt = request_period.is_none_or(|period| period == Time::from_millis(1));
                let path = key.to_string().replace('[', ".").replace(']', "");
                let path = if is_only { path.trim_end_matches(".0") } else { &path };
                let rule = format!(
                    "be 1ms, since its terminals report their buffers in every subframe; \
                     add `--set {path}.request_period=1ms`"
                );
                self.require(key, "request_period", prompt, &rule);
                let rule = format!("be \"whole\" in LTE; {USE_PRESET}");
                self.require(key, "grants", *grants == Grants::Whole, &rule);
                self.require(
                    key,
                    "buffer",
                    Some(*buffer) == lte_buffer,
                    "be alike in all LTE cells",
                );
                format!("lte {blocks} {buffer}")
            }
            Waveform::Wimax { sampling_hz: _, frame, downlink_share } => {
                let usual = [
                    ("bandwidth", *bandwidth_hz == 10e6),
                    ("frame", frame == Time::from_millis(10)),
                    ("downlink_share", downlink_share == 0.5),
                    ("request_period", request_period.is_none()),
                    ("grants", *grants == Grants::Fitted),
                    ("buffer", *buffer == CellSpec::default().buffer),
                ];
                for (field, holds) in usual {
                    self.require(key, field, holds, "keep its default in WiMAX");
                }
                "wimax".into()
            }
            Waveform::Nr { .. } => {
                self.require(key, "technology", false, "be \"lte\" or \"wimax\"");
                String::new()
            }
        };
        let (exponent, reference) = self.path_loss(key, propagation);
        // Both antennas are on every path, in both directions.
        let reference = reference - antenna_gain_db - member_antenna_gain_db;
        let delay = core_delay.nanos();
        (head, format!("{tx_power_dbm} {member_tx_power_dbm} {exponent} {reference} {delay}"))
    }
}
