//! Why a run fails.

use crate::grid::GridError;
use crate::network::NetworkError;
use crate::{AgentError, PeerError, Time};

/// Bounds far above real use, which turn a runaway into an error.
pub mod limits {
    /// Network nodes in one run.
    pub const NODES: usize = 2_000_000;
    /// Agents in one run.
    pub const AGENTS: usize = 5_000_000;
    /// Messages in flight at once.
    pub const MESSAGES_IN_FLIGHT: usize = 4_000_000;
    /// Timers that wait at once.
    pub const TIMERS: usize = 8_000_000;
    /// Times that one period may recur in a run.
    pub const PERIODS: u64 = 1_000_000_000;
    /// Rounds of cause and effect within one instant.
    pub const ROUNDS_IN_AN_INSTANT: u32 = 10_000;
    /// Callbacks within one instant.
    pub const CALLS_IN_AN_INSTANT: u64 = 20_000_000;
}

/// One of the [`limits`] that a run can pass while it goes on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// [`limits::MESSAGES_IN_FLIGHT`].
    MessagesInFlight,
    /// [`limits::TIMERS`].
    Timers,
}

impl std::fmt::Display for Limit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Limit::MessagesInFlight => {
                write!(f, "{} messages in flight", limits::MESSAGES_IN_FLIGHT)
            }
            Limit::Timers => write!(f, "{} timers waiting", limits::TIMERS),
        }
    }
}

/// Why a run could not go on. What was simulated before it stands.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    /// The grid has no solution, or refused a change.
    #[error("the grid failed at {at}: {error}")]
    Grid {
        /// When.
        at: Time,
        /// Where and why.
        error: GridError,
    },
    /// The network engine failed.
    #[error("the network failed at {at}: {error}")]
    Network {
        /// When.
        at: Time,
        /// Why.
        error: NetworkError,
    },
    /// A callback gave an error.
    #[error("agent `{agent}` failed at {at}: {error}")]
    Agent {
        /// When.
        at: Time,
        /// Who.
        agent: String,
        /// The agent's own error.
        error: AgentError,
    },
    /// The `function` of a `falsify` gave an error, or a value that cannot be used.
    #[error("the function `{name}` of `falsify` failed at {at}: {error}")]
    Falsifier {
        /// When.
        at: Time,
        /// What the event calls it.
        name: String,
        /// Its own error.
        error: AgentError,
    },
    /// A program that the run is coupled to failed, or sent what cannot be used.
    #[error("the coupling failed at {at}: {error}")]
    Peer {
        /// When.
        at: Time,
        /// Why.
        error: PeerError,
    },
    /// Cause and effect never came to rest within one instant.
    #[error(
        "time stands still at {at}: an endless loop among {}; give their timers or messages a delay",
        agents.join(", ")
    )]
    EndlessLoop {
        /// When.
        at: Time,
        /// Some of the agents in the loop.
        agents: Vec<String>,
    },
    /// One of the [`limits`] was passed.
    #[error("at {at} there are more than {limit}, which is the limit")]
    Limit {
        /// When.
        at: Time,
        /// Which.
        limit: Limit,
    },
    /// The results could not be written.
    #[error("the results could not be written: {0}")]
    Output(#[from] std::io::Error),
}
