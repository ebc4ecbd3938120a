//! A checked `[[network.cell]]` table.

mod waveform;

use gridloom_core::input::{Diagnostic, Key, Selection};
use gridloom_core::names::Registry;
use gridloom_core::network::SiteRole;
use gridloom_core::{NodeId, Time};
use rustc_hash::FxHashSet;

use super::{Node, Site};
use crate::radio::{CarrierFrequency, HATA_MAST_METRES, PathLossModel, Propagation, TX_POWERS_DBM};
use crate::spec::{CellSpec, ConfiguredGrant, Grants, IdleSpec, Preset, Technology};
pub use waveform::{SlotUse, Waveform};

/// Base stations with the same settings, and the terminals that may attach to them.
#[derive(Debug, Clone, PartialEq)]
pub struct CellNetwork {
    /// Where the scenario states it.
    pub key: Key,
    /// The base stations.
    pub stations: Vec<NodeId>,
    /// The terminals.
    pub members: Vec<NodeId>,
    /// The standard, and how it divides the channel.
    pub waveform: Waveform,
    /// The width of the channel.
    pub bandwidth_hz: f64,
    /// The power of each station.
    pub tx_power_dbm: f64,
    /// The power of each terminal.
    pub member_tx_power_dbm: f64,
    /// The gain of a station's antenna.
    pub antenna_gain_db: f64,
    /// The gain of a terminal's antenna.
    pub member_antenna_gain_db: f64,
    /// How a signal weakens on its way.
    pub propagation: Propagation,
    /// Whether the stations' cells interfere.
    pub shared_channel: bool,
    /// The time through the core, each way.
    pub core_delay: Time,
    /// How terminals sleep and connect again, unless they stay connected.
    pub idle: Option<IdleSpec>,
    /// Whether LTE's blocks of one and two resource blocks have their standard sizes. If not, they
    /// are a third and two thirds of a block of three.
    pub exact_small_blocks: bool,
    /// How often a terminal can ask to send: a multiple of [`Waveform::cycle`]. `None` is as often
    /// as the standard allows.
    pub request_period: Option<Time>,
    /// Whether the seed decides in which slots of that period a terminal's turns fall. If not, the
    /// terminals take the slots in order, from the first.
    pub draws_request_offsets: bool,
    /// How much of a subframe a terminal is given.
    pub grants: Grants,
    /// Uplink blocks set aside for each terminal. Its period is a multiple of the cycle too.
    pub configured_grant: Option<ConfiguredGrant>,
    /// How many bytes of each class can wait for each terminal, in each direction.
    pub buffer: u32,
}

const LONGEST_PERIOD: Time = Time::from_secs(60);

pub(crate) fn resolve(
    spec: &CellSpec,
    preset: Preset,
    key: &Key,
    names: &Registry<NodeId>,
    nodes: &[Node],
) -> Result<CellNetwork, Diagnostic> {
    let select = |field: &str, selection: &Selection| {
        let nodes = key.at(field, names.select_all(selection))?;
        key.require(field, !nodes.is_empty(), "name at least one node").map(|()| nodes)
    };
    let stations = select("station", &spec.station)?;
    let mut members = select("members", &spec.members)?;
    // A pattern such as "*" may well take in the stations.
    let serving: FxHashSet<NodeId> = stations.iter().copied().collect();
    members.retain(|node| !serving.contains(node));
    key.require("members", !members.is_empty(), "name a node that is not a `station`")?;
    let network =
        CellNetwork { stations, members, ..CellNetwork::without_nodes(spec, preset, key)? };
    // Nodes with errors of their own are missing, which shifts the rest.
    if nodes.len() == names.iter().len() {
        network.check_masts(nodes)?;
    }
    Ok(network)
}

fn check_uplink_access(spec: &CellSpec, waveform: &Waveform, key: &Key) -> Result<(), Diagnostic> {
    let cycle = waveform.cycle();
    let whole_cycles = |key: &Key, field: &str, period: Time| {
        let fits = (cycle..=LONGEST_PERIOD).contains(&period) && cycle * (period / cycle) == period;
        let rule = format!("be a multiple of {cycle}, at which the frame repeats, and at most 60s");
        key.require(field, fits, &rule)
    };
    if let Some(period) = spec.request_period {
        // TS 36.213, table 10.1.5-1.
        let standard = [1, 2, 5, 10, 20, 40, 80].map(Time::from_millis).contains(&period);
        let allowed = standard || waveform.technology() != Technology::Lte;
        key.require("request_period", allowed, "be 1, 2, 5, 10, 20, 40 or 80ms in LTE")?;
        whole_cycles(key, "request_period", period)?;
    }
    let Some(grant) = spec.configured_grant else { return Ok(()) };
    let (Waveform::Lte { blocks } | Waveform::Nr { blocks, .. }) = *waveform else {
        return Err(key.field("configured_grant").error("only LTE and NR have configured grants"));
    };
    let alone = "be left out with a `configured_grant`, which carries the requests";
    key.require("request_period", spec.request_period.is_none(), alone)?;
    let key = key.field("configured_grant");
    let sizes = CellNetwork::MIN_BLOCKS..=blocks - CellNetwork::MIN_BLOCKS;
    let rule = format!("be from {} to {} at this bandwidth", sizes.start(), sizes.end());
    key.require("blocks", sizes.contains(&grant.blocks), &rule)?;
    whole_cycles(&key, "period", grant.period)
}

fn check_idle(idle: &IdleSpec, key: &Key) -> Result<(), Diagnostic> {
    let within = |time, least_ms, most| (Time::from_millis(least_ms)..=most).contains(&time);
    // Power saving mode keeps a terminal asleep for up to 413 days.
    let longest_sleep = Time::from_secs(10_000 * 3600);
    key.require("after", idle.after >= Time::from_millis(100), "be at least 100ms")?;
    let cycle = within(idle.paging_cycle, 10, longest_sleep);
    key.require("paging_cycle", cycle, "be from 10ms to 10000h")?;
    key.require("setup", idle.setup <= LONGEST_PERIOD, "be at most 60s")?;
    let period = within(idle.access_period, 1, LONGEST_PERIOD);
    key.require("access_period", period, "be from 1ms to 60s")?;
    key.require("preambles", (1..=64).contains(&idle.preambles), "be from 1 to 64")?;
    key.require("attempts", (1..=200).contains(&idle.attempts), "be from 1 to 200")?;
    key.require("backoff", idle.backoff <= Time::from_secs(3600), "be at most 1h")
}

impl CellNetwork {
    pub(super) fn sites(&self) -> impl Iterator<Item = Site> {
        let kind = self.waveform.technology().kind();
        self.stations.iter().map(move |&node| Site { node, role: SiteRole::Mast, kind })
    }

    /// The fewest resource blocks that carry data, besides headers, at the slowest coding.
    pub(crate) const MIN_BLOCKS: u32 = 3;

    /// The greatest timing advance (TS 36.213, clause 4.2.3) makes up for this distance.
    pub(crate) const FARTHEST_METRES: f64 = 100e3;

    /// Checks all of a table but who is in the cells.
    pub(crate) fn without_nodes(
        spec: &CellSpec,
        preset: Preset,
        key: &Key,
    ) -> Result<CellNetwork, Diagnostic> {
        let technology = spec.technology.ok_or_else(|| {
            key.error("`technology` is missing: it must be \"lte\", \"nr\" or \"wimax\"")
        })?;
        let waveform = Waveform::resolve(technology, spec, preset, key)?;
        for (field, power) in
            [("tx_power", spec.tx_power), ("member_tx_power", spec.member_tx_power)]
        {
            key.require(field, TX_POWERS_DBM.contains(&power.dbm), "be from -100dBm to 100dBm")?;
        }
        for (field, gain) in
            [("antenna_gain", spec.antenna_gain), ("member_antenna_gain", spec.member_antenna_gain)]
        {
            key.require(field, (-60.0..=60.0).contains(&gain.db), "be from -60dB to 60dB")?;
        }
        let tuning = match spec.frequency {
            Some(frequency) => {
                let radio = (30e6..=100e9).contains(&frequency.hz);
                key.require("frequency", radio, "be from 30MHz to 100GHz")?;
                CarrierFrequency::Stated { hz: frequency.hz }
            }
            None => CarrierFrequency::Unknown,
        };
        let usual = preset.cell(technology);
        let core_delay = spec.core_delay.unwrap_or(usual.core_delay);
        key.require("core_delay", core_delay <= LONGEST_PERIOD, "be at most 60s")?;
        let roomy = (1500..=1 << 28).contains(&spec.buffer);
        key.require("buffer", roomy, "be from 1500 bytes, one packet, to 268435456")?;
        check_uplink_access(spec, &waveform, key)?;
        // A configured grant carries the requests, and exists only while a terminal is connected.
        let asks = spec.configured_grant.is_none();
        let usual_period = usual.request_period.filter(|_| asks);
        let usual_period = usual_period.map(|it| (it - Time::TICK).next_multiple(waveform.cycle()));
        let idle = spec.idle.or((usual.idle && asks).then(IdleSpec::default));
        let idle = idle.filter(|idle| idle.enabled);
        if let Some(idle) = &idle {
            let rule = "be left out in WiMAX, whose fixed terminals have no idle mode";
            key.require("idle", technology != Technology::Wimax, rule)?;
            let rule = "be left out with a `configured_grant`, which keeps terminals connected";
            key.require("idle", asks, rule)?;
            check_idle(idle, &key.field("idle"))?;
        }
        Ok(CellNetwork {
            key: key.clone(),
            stations: Vec::new(),
            members: Vec::new(),
            waveform,
            bandwidth_hz: spec.bandwidth.hz,
            tx_power_dbm: spec.tx_power.dbm,
            member_tx_power_dbm: spec.member_tx_power.dbm,
            antenna_gain_db: spec.antenna_gain.db,
            member_antenna_gain_db: spec.member_antenna_gain.db,
            propagation: spec.propagation.resolve(&key.field("propagation"), tuning)?,
            shared_channel: spec.shared_channel.unwrap_or(usual.shared_channel),
            core_delay,
            idle,
            exact_small_blocks: preset == Preset::Deployed,
            request_period: spec.request_period.or(usual_period),
            draws_request_offsets: preset == Preset::Deployed,
            grants: spec.grants.unwrap_or(usual.grants),
            configured_grant: spec.configured_grant,
            buffer: spec.buffer,
        })
    }

    fn check_masts(&self, nodes: &[Node]) -> Result<(), Diagnostic> {
        let misfit = |node: &&Node| !HATA_MAST_METRES.contains(&node.place().0[2]);
        match self.stations.iter().map(|station| &nodes[station.index()]).find(misfit) {
            Some(node) if matches!(self.propagation.law, PathLossModel::OkumuraHata { .. }) => {
                Err(self.key.field("station").error(format!(
                    "Okumura-Hata needs a mast of 10 to 200 m, and `{}` is at {} m: the third \
                     coordinate of its `position` is the height",
                    node.name,
                    node.place().0[2]
                )))
            }
            _ => Ok(()),
        }
    }
}
