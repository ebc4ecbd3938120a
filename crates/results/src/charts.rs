//! `charts.json`: what the report draws, thinned as the run goes.
//!
//! Every part has a fixed greatest size, whatever the length of the run. Values are in single
//! precision, since they are only drawn; one that does not exist is `null`.

mod events;
mod gather;
mod map;
mod scada;
mod sequences;
mod trace;
mod traffic;
mod units;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::events::Span;
pub(crate) use self::events::Spans;
pub use self::gather::ChartGatherer;
pub(crate) use self::map::Map;
pub(crate) use self::scada::Telemetry;
pub(crate) use self::sequences::{SequenceGatherer, Sequences};
pub(crate) use self::trace::Steps;
pub(crate) use self::traffic::{MessageIntervals, NodeMetrics};
use crate::summary::Messages;

/// All that the report draws beyond the summary and the timings.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Charts {
    /// How far the run had got.
    pub(crate) reached_s: f64,
    /// The lowest and the highest acceptable voltage, if there is a grid.
    pub(crate) voltage_limits_pu: Option<[f64; 2]>,
    /// The whole grid at each solve, by quantity.
    pub(crate) grid: BTreeMap<String, Steps>,
    /// The first of the columns that the scenario added to the grid table.
    pub(crate) recorded: Vec<Series>,
    /// The first of the agents' own series.
    pub(crate) series: Vec<Series>,
    /// Whether there are more columns or series than these.
    pub(crate) more_series: bool,
    /// The length of the intervals of `messages` and `flows`.
    pub(crate) interval_s: f64,
    /// All messages, by when they were sent.
    pub(crate) messages: MessageIntervals,
    /// The same without floods, if there were any.
    pub(crate) messages_without_floods: Option<MessageIntervals>,
    /// The same for each flow, unless there are many.
    pub(crate) flows: BTreeMap<String, MessageIntervals>,
    /// The shares of messages at which `delays_ms` are given.
    pub(crate) delay_shares: Vec<f64>,
    /// For the busiest flows, the delay within which each share of the delivered ones arrived.
    pub(crate) delays_ms: BTreeMap<String, Vec<f32>>,
    /// The same for all messages but those of floods.
    pub(crate) all_delays_ms: Vec<f32>,
    /// If there were floods, the metrics of the other messages, which they would drown.
    pub(crate) without_floods: Option<Messages>,
    /// How many messages were an attacker's replays; not known for a folder of format 1.
    pub(crate) replays: Option<u64>,
    /// The nodes that lost the most messages, or else had the longest delay. Floods do not count.
    pub(crate) worst_nodes: Vec<NodeMetrics>,
    /// The links, channels and cells that dropped the most, or else were the busiest.
    pub(crate) worst_links: Vec<LinkMetrics>,
    /// The first events.
    pub(crate) events: Vec<Span>,
    /// For each kind, when any event after those held.
    pub(crate) later_events: Vec<Span>,
    /// How many there were in all.
    pub(crate) events_in_all: u64,
    /// What protection did, if anything.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) protection: Option<Sequences>,
    /// The powers and frequencies of the first dynamic units.
    pub(crate) units: Vec<Series>,
    /// How many such units there are.
    pub(crate) units_in_all: usize,
    /// What the SCADA masters saw, if there are any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) telemetry: Option<Telemetry>,
    /// The feeders and the network, if there is anything to draw.
    pub(crate) map: Option<Map>,
}

/// A named value over time.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Series {
    /// The agent, group or grid target that it belongs to.
    pub(crate) owner: String,
    /// What it measures, without its unit.
    pub(crate) name: String,
    /// Its unit, if its name gives one.
    pub(crate) unit: String,
    /// Its values.
    pub(crate) steps: Steps,
}

/// A row of the links table.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct LinkMetrics {
    pub(crate) kind: String,
    pub(crate) name: String,
    pub(crate) utilisation: f64,
    pub(crate) max_queue: u64,
    pub(crate) frames: u64,
    pub(crate) drops: u64,
}

impl Charts {
    /// The contents of `charts.json`.
    pub(crate) fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("charts are plain data")
    }
}

/// The first `count` of `items` in an order without ties.
pub(crate) fn first_by<T>(
    mut items: Vec<T>,
    count: usize,
    order: impl Fn(&T, &T) -> std::cmp::Ordering,
) -> Vec<T> {
    if items.len() > count {
        items.select_nth_unstable_by(count, &order);
        items.truncate(count);
    }
    items.sort_unstable_by(order);
    items
}
