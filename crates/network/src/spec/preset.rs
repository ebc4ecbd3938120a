//! `network.preset`: the values of the keys that a scenario leaves out, each with its source.
//!
//! A stored scenario names its preset and not these values, so a change here needs a migration.

use gridloom_core::Time;
use gridloom_core::units::PowerLevel;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Congestion, EngineKind, Grants, NetworkSpec, SitePlan, TcpTimers, Technology};
use crate::description::{AodvSettings, TcpSettings};

/// A set of defaults for cells, Wi-Fi, TCP, AODV and layouts. A key that is given wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Preset {
    /// Those of networks in service: terminals go idle, cells have a core and interfere, and TCP
    /// has Linux's timers.
    Deployed,
    /// Those of ns-3 3.37, to compare with it.
    Ns3,
}

impl NetworkSpec {
    /// The preset that is named, or else the engine's.
    pub fn preset(&self) -> Preset {
        let usual = if self.engine == EngineKind::Ns3 { Preset::Ns3 } else { Preset::Deployed };
        self.preset.unwrap_or(usual)
    }
}

/// What a preset says of the cells of one technology.
pub(crate) struct CellDefaults {
    pub idle: bool,
    /// `None` is as often as the standard allows.
    pub request_period: Option<Time>,
    pub core_delay: Time,
    pub grants: Grants,
    pub shared_channel: bool,
}

impl Preset {
    /// The settings of TCP when `[network.tcp]` is empty.
    pub fn tcp(self) -> TcpSettings {
        match self {
            // The constants are those of Linux's include/net/tcp.h.
            Preset::Deployed => TcpSettings {
                congestion: Congestion::NewReno,
                // TCP_INIT_CWND.
                initial_window: 10,
                // RFC 5681, section 4.1, and tcp_slow_start_after_idle.
                restart_after_idle: true,
                timers: TcpTimers::Linux,
                // TCP_DELACK_MIN.
                delayed_ack: Time::from_millis(40),
                // TCP_RTO_MIN.
                min_timeout: Time::from_millis(200),
                // TCP_TIMEOUT_INIT.
                syn_timeout: Time::from_secs(1),
                // TCP_SYN_RETRIES and TCP_RETR2.
                syn_retries: 6,
                retries: 15,
            },
            Preset::Ns3 => TcpSettings {
                congestion: Congestion::NewReno,
                initial_window: 10,
                restart_after_idle: false,
                timers: TcpTimers::Rfc6298,
                delayed_ack: Time::from_millis(200),
                min_timeout: Time::from_secs(1),
                syn_timeout: Time::from_secs(3),
                syn_retries: 5,
                retries: 6,
            },
        }
    }

    pub(crate) fn aodv(self) -> AodvSettings {
        match self {
            // RFC 3561, section 10, asks for these where the link layer reports breaks and
            // neighbours say hello.
            Preset::Deployed => AodvSettings { route_timeout: Time::from_secs(10), ttl_start: 2 },
            Preset::Ns3 => AodvSettings { route_timeout: Time::from_secs(3), ttl_start: 1 },
        }
    }

    pub(crate) fn cell(self, technology: Technology) -> CellDefaults {
        match (self, technology) {
            (Preset::Deployed, Technology::Lte | Technology::Nr) => CellDefaults {
                idle: true,
                // The scheduling request period in the example settings of srsRAN's eNodeB.
                request_period: Some(Time::from_millis(20)),
                // TS 23.203, table 6.1.7, note 1: a gateway that is close to the station.
                core_delay: Time::from_millis(10),
                grants: Grants::Fitted,
                // Both standards are made to reuse one channel in every cell.
                shared_channel: true,
            },
            // Fixed WiMAX has no idle mode and no core, and its cells need channels of their own.
            (Preset::Ns3, _) | (_, Technology::Wimax) => CellDefaults {
                idle: false,
                request_period: None,
                core_delay: Time::ZERO,
                grants: if technology == Technology::Lte { Grants::Whole } else { Grants::Fitted },
                shared_channel: false,
            },
        }
    }

    /// The power of a Wi-Fi layout's radios, with their antennas.
    pub(crate) fn mesh_tx_power(self) -> PowerLevel {
        match self {
            // Europe's limit at 2.4 GHz, which is allowed in the Americas too.
            Preset::Deployed => PowerLevel { dbm: 20.0 },
            // The limit in the USA.
            Preset::Ns3 => PowerLevel { dbm: 36.0 },
        }
    }

    /// What a layout plans its masts for.
    pub fn site_plan(self) -> SitePlan {
        match self {
            Preset::Deployed => SitePlan::Attachment,
            Preset::Ns3 => SitePlan::WholeChannel,
        }
    }
}
