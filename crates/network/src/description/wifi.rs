//! Checks a `[[network.wifi]]` table and resolves its names.

use gridloom_core::input::{Diagnostic, Key, Selection};
use gridloom_core::names::Registry;
use gridloom_core::{NodeId, Time};
use rustc_hash::FxHashSet;

use super::{AodvSettings, WifiNetwork};
use crate::radio::{CarrierFrequency, Propagation, TX_POWERS_DBM};
use crate::spec::{Preset, RateControl, Routing, WifiSpec, WifiStandard};

/// Channel numbers are 5 MHz apart, and a signal is 20 MHz wide.
const CLEAR_SPACING: u8 = 4;

pub(super) fn resolve(
    spec: &WifiSpec,
    preset: Preset,
    key: &Key,
    names: &Registry<NodeId>,
    channels: &mut Channels,
) -> Result<WifiNetwork, Diagnostic> {
    let name = channels.name(spec, key)?;
    let select = |field: &str, selection: &Selection| {
        let nodes = names.select_all(selection);
        let nodes = nodes.map_err(|why| key.field(field).error(why))?;
        key.require(field, !nodes.is_empty(), "name at least one node").map(|()| nodes)
    };
    let mut members = select("members", &spec.members)?;
    let access_points = spec.access_points.as_ref().map(|names| select("access_points", names));
    let access_points = access_points.transpose()?.unwrap_or_default();
    if !access_points.is_empty() {
        let meshed = spec.routing == Routing::Aodv;
        key.require("routing", !meshed, "be \"static\" in a network with access points")?;
        let listed: FxHashSet<NodeId> = members.iter().copied().collect();
        members.extend(access_points.iter().filter(|node| !listed.contains(node)));
    }
    key.require("queue", spec.queue > 0, "be at least 1")?;
    key.require("queue_lifetime", spec.queue_lifetime > Time::ZERO, "be above 0s")?;
    let propagation = spec.checked_propagation(key)?;
    Ok(WifiNetwork {
        name,
        standard: spec.standard,
        rate_kbps: rate_kbps(spec, key)?,
        channel_index: channels.channel_index(spec, &propagation, &members, key)?,
        members,
        access_points,
        rate_control: spec.rate_control,
        rts_threshold: spec.rts_threshold,
        extends_ack_timeout: preset == Preset::Deployed,
        tx_power_dbm: spec.tx_power_dbm(),
        propagation,
        routing: spec.routing,
        aodv: aodv(spec, preset, &key.field("aodv"))?,
        min_signal_dbm: spec.min_signal_dbm(),
        queue: spec.queue,
        queue_lifetime: spec.queue_lifetime,
    })
}

impl WifiSpec {
    /// Checks all that decides how far a radio reaches.
    pub(crate) fn checked_propagation(&self, key: &Key) -> Result<Propagation, Diagnostic> {
        let in_range = TX_POWERS_DBM.contains(&self.tx_power_dbm());
        key.require("tx_power", in_range, "be from -100dBm to 100dBm")?;
        let audible = self.min_signal_dbm() >= -101.0;
        key.require(
            "min_signal",
            audible,
            "be at least -101dBm, below which a radio hears nothing",
        )?;
        // Channels 36 and 6.
        let hz = if self.standard == WifiStandard::A { 5180e6 } else { 2437e6 };
        self.propagation.resolve(&key.field("propagation"), CarrierFrequency::Implied { hz })
    }
}

fn aodv(spec: &WifiSpec, preset: Preset, key: &Key) -> Result<AodvSettings, Diagnostic> {
    let route_timeout = spec.aodv.route_timeout.unwrap_or(preset.aodv().route_timeout);
    let ttl_start = spec.aodv.ttl_start.unwrap_or(preset.aodv().ttl_start);
    // RFC 3561, section 10: a route must outlive the hellos that may be lost.
    let lasting = (Time::from_secs(3)..=Time::from_secs(86_400)).contains(&route_timeout);
    key.require("route_timeout", lasting, "be from 3s to 24h")?;
    key.require("ttl_start", (1..=35).contains(&ttl_start), "be from 1 to 35")?;
    Ok(AodvSettings { route_timeout, ttl_start })
}

fn rate_kbps(spec: &WifiSpec, key: &Key) -> Result<u32, Diagnostic> {
    let rates = spec.standard.rates_kbps();
    let Some(rate) = spec.rate else {
        let fixed = spec.rate_control == RateControl::Fixed;
        return Ok(rates[if fixed { 0 } else { rates.len() - 1 }]);
    };
    rates.iter().copied().find(|&kbps| f64::from(kbps) * 1e3 == rate.bps).ok_or_else(|| {
        let listed: Vec<_> = rates.iter().map(|&k| format!("{}Mbps", f64::from(k) / 1e3)).collect();
        key.field("rate").error(format!("the rates of this standard are {}", listed.join(", ")))
    })
}

/// The names and channels that earlier tables have taken.
#[derive(Default)]
pub(super) struct Channels {
    tables: usize,
    names: FxHashSet<String>,
    channel_count: usize,
    numbered: Vec<Numbered>,
}

struct Numbered {
    number: u8,
    channel_index: usize,
    standard: WifiStandard,
    propagation: Propagation,
    nodes: FxHashSet<NodeId>,
}

impl Channels {
    fn name(&mut self, spec: &WifiSpec, key: &Key) -> Result<String, Diagnostic> {
        self.tables += 1;
        let name = spec.name.clone().unwrap_or_else(|| format!("wifi{}", self.tables));
        key.require("name", self.names.insert(name.clone()), "differ from the other networks'")?;
        Ok(name)
    }

    /// The index of the channel that this network sends on.
    fn channel_index(
        &mut self,
        spec: &WifiSpec,
        propagation: &Propagation,
        members: &[NodeId],
        key: &Key,
    ) -> Result<usize, Diagnostic> {
        let fresh = self.channel_count;
        let Some(number) = spec.channel else {
            self.channel_count += 1;
            return Ok(fresh);
        };
        match spec.standard {
            WifiStandard::A => key.require("channel", (32..=177).contains(&number), "be 32 to 177"),
            _ => key.require("channel", (1..=14).contains(&number), "be 1 to 14"),
        }?;
        let overlaps = |other: &&mut Numbered| other.number.abs_diff(number) < CLEAR_SPACING;
        let Some(other) = self.numbered.iter_mut().find(overlaps) else {
            let (standard, propagation) = (spec.standard, propagation.clone());
            let nodes = members.iter().copied().collect();
            self.numbered.push(Numbered {
                number,
                channel_index: fresh,
                standard,
                propagation,
                nodes,
            });
            self.channel_count += 1;
            return Ok(fresh);
        };
        let apart = format!(
            "be {} or at least {CLEAR_SPACING} away from it: partial overlap is not modelled",
            other.number
        );
        key.require("channel", other.number == number, &apart)?;
        let alike = "be the same in all networks on one channel";
        key.require("standard", other.standard == spec.standard, alike)?;
        key.require("propagation", other.propagation == *propagation, alike)?;
        let once = members.iter().all(|&node| other.nodes.insert(node));
        key.require("members", once, "not give a node a second radio on the same channel")?;
        Ok(other.channel_index)
    }
}
