//! The `[network.tcp]` table.

use gridloom_core::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The settings of every TCP connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TcpSpec {
    /// The congestion control.
    pub congestion: Congestion,
    /// The first congestion window, in segments.
    pub initial_window: u32,
    /// Whether the window goes back to `initial_window` after a silence longer than the time-out,
    /// as in RFC 5681 and Linux. In ns-3 it does not.
    pub restart_after_idle: bool,
    /// The longest that an acknowledgement is held back.
    pub delayed_ack: Time,
    /// The least retransmission time-out.
    pub min_timeout: Time,
    /// The time-out of the first SYN. It doubles with each retry.
    pub syn_timeout: Time,
    /// How often a SYN is sent again before the sender is told of a failure.
    pub syn_retries: u32,
    /// How many time-outs in a row are retried before the sender is told of a failure.
    pub retries: u32,
}

impl Default for TcpSpec {
    fn default() -> Self {
        TcpSpec {
            congestion: Congestion::default(),
            initial_window: 10,
            restart_after_idle: false,
            delayed_ack: Time::from_millis(200),
            min_timeout: Time::from_secs(1),
            syn_timeout: Time::from_secs(3),
            syn_retries: 5,
            retries: 6,
        }
    }
}

/// A TCP congestion control.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Congestion {
    /// RFC 5681.
    #[default]
    NewReno,
    /// RFC 9438, with HyStart.
    Cubic,
}
