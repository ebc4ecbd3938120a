//! The `[helics]` table.

use std::path::PathBuf;

use gridloom_core::input::Selection;
use gridloom_core::{Time, Transport};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Makes the run a federate of a HELICS federation.
#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HelicsSpec {
    /// The federate's name. Each agent has the endpoint `NAME/AGENT`.
    #[serde(default = "default_name")]
    pub name: String,
    /// The broker's host and port, such as `"127.0.0.1:23404"`.
    pub broker: String,
    /// If given, the run itself is the broker, for so many federates, itself included.
    pub federates: Option<u32>,
    /// Whether the broker grants all time itself, as one started with `--globaltime` does. Without
    /// that, federates work side by side, but HELICS can grant too much to those that answer each
    /// other's values.
    #[serde(default = "default_global_time")]
    pub global_time: bool,
    /// The federates that may leave before the run's end. Any other is taken to have crashed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub may_leave: Vec<String>,
    /// The type of core, which must be that of the broker.
    #[serde(default)]
    pub core: CoreType,
    /// The address of this machine on which the core listens for the broker.
    #[serde(default = "default_listen")]
    pub listen: String,
    /// How long messages and values take to leave for other federates. A longer delay needs fewer
    /// synchronisations.
    #[serde(default = "default_delay")]
    pub delay: Time,
    /// How long, on the wall clock, to wait for a federation that makes no progress.
    #[serde(default = "default_timeout")]
    pub timeout: Time,
    /// HELICS's C library; by default that of the `helics` package of the Python on PATH.
    pub library: Option<PathBuf>,
    /// The agents that get an endpoint; by default all. Each endpoint costs time.
    pub agents: Option<Selection>,
    /// Grid values for other federates.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub publication: Vec<PublicationSpec>,
    /// Other federates' values that are set-points here. They do not pass through the network.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub subscription: Vec<SubscriptionSpec>,
    /// Other federates' endpoints that have a place in the network.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remote: Vec<RemoteSpec>,
    /// Agents that apply the orders which reach them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub receiver: Vec<ReceiverSpec>,
}

/// How HELICS's cores and brokers talk.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CoreType {
    /// ZeroMQ, which is HELICS's default.
    #[default]
    Zmq,
    /// TCP.
    Tcp,
    /// TCP, with one connection to the broker and no port for the core.
    TcpSs,
}

/// A quantity of the grid, published as a `double`.
#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PublicationSpec {
    /// The publication's global name.
    pub name: String,
    /// Whose quantity it is, such as `bus.671.1`, `load.671` or `grid`.
    pub target: String,
    /// The quantity, such as `v_pu`.
    pub quantity: String,
    /// Publish with this period; by default after each solve that changes the value. Stored energy,
    /// frequency and speed move between solves, and need it.
    pub every: Option<Time>,
    /// Without `every`: how far the value must be from the one last published.
    #[serde(default = "default_tolerance")]
    pub tolerance: f64,
}

/// Another federate's publication, whose every value is a set-point at the time of its stamp.
#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SubscriptionSpec {
    /// The publication's global name.
    pub publication: String,
    /// The device, such as `load.671`.
    pub target: String,
    /// The quantity to set, such as `kw`.
    pub quantity: String,
    /// What to multiply the values by. Without it, a publication in another unit is refused.
    pub scale: Option<f64>,
}

/// An agent that stands for an endpoint of another federate. It sends what that endpoint sends,
/// and passes on to it what arrives.
#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RemoteSpec {
    /// The agent's name, and the flow of its messages.
    pub name: String,
    /// The node that it is on.
    pub node: String,
    /// The endpoint's global name.
    pub endpoint: String,
    /// How its messages travel.
    #[serde(default)]
    pub transport: Transport,
}

/// An agent that applies orders such as `{"device": "load.671", "kw": 300}` on arrival.
#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReceiverSpec {
    /// The agent's name.
    pub name: String,
    /// The node that it is on.
    pub node: String,
    /// Devices that are wired to it, besides those at its node's buses.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub devices: Vec<String>,
}

fn default_name() -> String {
    "gridloom".into()
}

fn default_global_time() -> bool {
    true
}

fn default_listen() -> String {
    "127.0.0.1".into()
}

fn default_delay() -> Time {
    Time::from_nanos(2)
}

fn default_timeout() -> Time {
    Time::from_secs(60)
}

fn default_tolerance() -> f64 {
    1e-6
}
