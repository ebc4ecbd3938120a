//! gridloom's clock, engine traits and coordinator.
//!
//! This crate is internal, and changes without notice. Programs use the `gridloom` crate.

mod agent;
pub mod connection;
mod coordinator;
pub mod event;
pub mod feeder_model;
pub mod grid;
mod group;
pub mod input;
pub mod live;
pub mod metric;
mod monitor;
pub mod names;
pub mod network;
pub mod order;
mod payload;
mod peer;
mod power_flow;
pub mod prefetch;
mod quantity;
mod queue;
mod random;
pub mod record;
pub mod telemetry;
pub mod threads;
mod time;
pub mod units;

pub use agent::{Agent, AgentError, AgentResult, Failure, Message, Sending};
pub use connection::{ConnectionEvent, ConnectionId};
pub use coordinator::{
    Activity, Assembly, Context, Counts, EventHandle, Finished, Limit, MetricValues, Placement,
    Point, RunError, Series, Simulation, Summarise, TimerId, combine_metrics, limits,
};
pub use grid::Grid;
pub use group::{Due, Group};
pub use monitor::{Monitor, Part};
pub use names::{AgentId, EffectId, FlowId, MessageId, Names, NodeId, PointId, WatchId};
pub use network::{Network, Transport};
pub use payload::{MissingField, Payload};
pub use peer::PeerError;
pub use power_flow::{GridFactory, PowerFlow};
pub use quantity::{Quantity, QuantityUnit};
pub use queue::EventQueue;
pub use random::Random;
pub use record::Recorder;
pub use time::Time;

/// The program behind a [`Grid`] or a [`Network`].
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Engine {
    /// Its name as a scenario gives it, such as `native` or `packet`.
    pub name: String,
    /// Its version.
    pub version: String,
}

impl Engine {
    /// One of gridloom's own engines.
    pub fn built_in(name: &str) -> Engine {
        Engine { name: name.to_owned(), version: env!("CARGO_PKG_VERSION").to_owned() }
    }
}
