//! The `[[network.wifi]]` table.

use gridloom_core::Time;
use gridloom_core::input::Selection;
use gridloom_core::units::{BitRate, PowerLevel};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Preset;
use crate::radio::PropagationSpec;

/// A radio locks onto no weaker frame.
pub(super) const WEAKEST_HOP_DBM: f64 = -82.0;

/// An 802.11 network: a mesh, or access points and their clients.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WifiSpec {
    /// Its name in results; `wifi1`, `wifi2`, … if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The nodes that have a radio in it.
    pub members: Selection,
    /// If given, every other member talks only to the one of these that it hears best.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access_points: Option<Selection>,
    /// The physical layer.
    pub standard: WifiStandard,
    /// Networks with the same channel number share the air. If absent, it has a channel to itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channel: Option<u8>,
    /// The data rate; the standard's lowest if absent. With rate adaptation it is the most that is
    /// tried, and the standard's highest if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<BitRate>,
    /// Whether the rate adapts to each neighbour.
    pub rate_control: RateControl,
    /// Frames of more than this many bytes begin with RTS and CTS. If absent, none does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rts_threshold: Option<u32>,
    /// The power of each radio; 16 dBm if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tx_power: Option<PowerLevel>,
    /// How a signal weakens on its way.
    pub propagation: PropagationSpec,
    /// How routes through it are found.
    pub routing: Routing,
    /// The settings of AODV. Those that are absent follow `network.preset`.
    #[serde(skip_serializing_if = "AodvSpec::is_empty")]
    pub aodv: AodvSpec,
    /// The weakest hop that static routes and clients use. If absent, the weakest that carries
    /// `rate`: -82 dBm up to 24 Mbit/s or with rate adaptation, and -79, -75 and -73 dBm above.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_signal: Option<PowerLevel>,
    /// How many frames of each traffic class a radio holds.
    pub queue: u32,
    /// A frame that has been held for this long is dropped.
    pub queue_lifetime: Time,
}

impl Default for WifiSpec {
    fn default() -> Self {
        WifiSpec {
            name: None,
            members: Selection::default(),
            access_points: None,
            standard: WifiStandard::default(),
            channel: None,
            rate: None,
            rate_control: RateControl::default(),
            rts_threshold: None,
            tx_power: None,
            propagation: PropagationSpec::default(),
            routing: Routing::default(),
            aodv: AodvSpec::default(),
            min_signal: None,
            queue: 500,
            queue_lifetime: Time::from_millis(500),
        }
    }
}

impl WifiSpec {
    pub(crate) fn tx_power_dbm(&self) -> f64 {
        self.tx_power.map_or(16.0, |level| level.dbm)
    }

    /// `min_signal`, or else the level that loses about one long frame in a thousand at `rate`.
    pub(crate) fn min_signal_dbm(&self) -> f64 {
        let fixed = self.rate.filter(|_| self.rate_control == RateControl::Fixed);
        let for_rate = match fixed.map_or(0.0, |rate| rate.bps) {
            54e6.. => -73.0,
            48e6.. => -75.0,
            36e6.. => -79.0,
            _ => WEAKEST_HOP_DBM,
        };
        self.min_signal.map_or(for_rate, |level| level.dbm)
    }

    /// Whether a layout's table does more than write out defaults, as stored scenarios do.
    pub(super) fn is_stated_in_layout(&self) -> bool {
        let usual = WifiSpec::default();
        let tx_power = self.tx_power.filter(|&level| level != Preset::Ns3.mesh_tx_power());
        usual != WifiSpec { min_signal: None, tx_power, ..self.clone() }
            || self.min_signal_dbm() != usual.min_signal_dbm()
    }
}

/// The settings of AODV (RFC 3561, section 10).
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AodvSpec {
    /// How long a route lives after its last packet. Deployed: 10 s; ns-3: 3 s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub route_timeout: Option<Time>,
    /// The hops that the first ring of a search reaches. Deployed: 2; ns-3: 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl_start: Option<u8>,
}

impl AodvSpec {
    pub(super) fn is_empty(&self) -> bool {
        *self == AodvSpec::default()
    }
}

/// An 802.11 physical layer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum WifiStandard {
    /// OFDM at 5 GHz, 6 to 54 Mbit/s.
    #[serde(rename = "802.11a")]
    A,
    /// DSSS at 2.4 GHz, 1 to 11 Mbit/s.
    #[serde(rename = "802.11b")]
    B,
    /// OFDM at 2.4 GHz, 6 to 54 Mbit/s, with the long slot.
    #[default]
    #[serde(rename = "802.11g")]
    G,
}

impl WifiStandard {
    /// Its data rates in kbit/s, rising.
    pub fn rates_kbps(self) -> &'static [u32] {
        match self {
            WifiStandard::B => &[1_000, 2_000, 5_500, 11_000],
            _ => &[6_000, 9_000, 12_000, 18_000, 24_000, 36_000, 48_000, 54_000],
        }
    }
}

/// How a radio chooses its data rate.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RateControl {
    /// It always uses `rate`.
    #[default]
    Fixed,
    /// Adaptive auto rate fallback: up after a run of successes, down after two failures.
    Aarf,
}

/// How routes through a mesh are found.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Routing {
    /// Fewest hops, with no routing traffic.
    #[default]
    Static,
    /// On demand, by AODV (RFC 3561).
    Aodv,
}
