//! The seam between the coordinator and the results.

use crate::grid::{GridError, GridRecord, PointInfo};
use crate::live::LiveInput;
use crate::network::{CapturedFrame, Envelope, Hop, LossCause};
use crate::telemetry::RemotePoint;
use crate::{AgentId, Grid, MessageId, Names, Network, NodeId, Payload, Time};

/// Takes what happens in a run, as it happens.
///
/// A recorder that cannot write keeps its error and gives it from [`status`](Self::status),
/// which stops the run.
#[allow(unused_variables)]
pub trait Recorder: Send + std::any::Any {
    /// A message has met its fate. Messages come in the order sent, except for one that stays in
    /// flight while a quarter of a million later ones are sent.
    fn message(&mut self, names: &Names, message: &MessageRecord) {}

    /// A message whose payload is to be recorded has met its fate, or the run has ended.
    fn payload(&mut self, names: &Names, record: &PayloadRecord) {}

    /// A set-point has taken effect.
    fn action(&mut self, names: &Names, action: &Action<'_>) {}

    /// An agent's or a group's own series has a new value.
    fn series(&mut self, now: Time, series: &SeriesName, value: f64) {}

    /// A fault, network failure, attack or other event has begun or ended.
    fn event(&mut self, now: Time, event: &EventRecord<'_>) {}

    /// Protection has acted, or an interruption has ended.
    fn grid(&mut self, record: &GridRecord) {}

    /// A traced message has crossed a hop.
    fn hop(&mut self, names: &Names, hop: &Hop) {}

    /// A packet was captured.
    fn frame(&mut self, frame: &CapturedFrame) {}

    /// Something has come from a live client.
    fn live_input(&mut self, input: &LiveInput) {}

    /// The run begins with these SCADA points.
    fn point_map(&mut self, names: &Names, points: &[RemotePoint]) {}

    /// The SCADA masters' picture, after each [`sample`](Self::sample) of a run that has one.
    fn picture(&mut self, points: &[RemotePoint], sample: Sample<'_>) -> Result<(), GridError> {
        Ok(())
    }

    /// When [`sample`](Self::sample) is next wanted whether or not the grid solves.
    fn next_sample(&self) -> Time {
        Time::MAX
    }

    /// An instant is over at which the grid solved or a sample was due.
    fn sample(&mut self, sample: Sample<'_>) -> Result<(), GridError> {
        Ok(())
    }

    /// The run has ended, and every message has been given. The sample counts as `solved` unless
    /// the grid has failed or has a change pending.
    fn end(&mut self, last: Sample<'_>) {}

    /// Whether all has been recorded so far.
    fn status(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// The state at the end of an instant.
pub struct Sample<'a> {
    /// The instant.
    pub now: Time,
    /// Whether the grid solved in it.
    pub solved: bool,
    /// The grid, to read.
    pub grid: Option<&'a mut (dyn Grid + 'static)>,
    /// The network.
    pub network: &'a dyn Network,
}

/// What became of a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Fate {
    /// It was still on its way when the run ended.
    InFlight,
    /// It arrived.
    Delivered {
        /// When.
        at: Time,
        /// The links and radio hops that it crossed, if the engine knows.
        hops: Option<u16>,
        /// How often a part of it was sent again, if the engine knows.
        retransmissions: Option<u16>,
    },
    /// It will never arrive.
    Lost {
        /// When.
        at: Time,
        /// Why.
        cause: LossCause,
        /// The node that last held it.
        place: NodeId,
    },
}

/// What an attacker did to a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    /// Its packets were dropped.
    Dropped,
    /// Its packets were held back.
    Delayed,
    /// Its payload was changed.
    Falsified,
    /// An attacker picked it, and only marked it.
    Marked,
    /// It was copied for a replay.
    Copied,
    /// It is a replay of its parent.
    Replay,
    /// It is part of a flood.
    Flood,
    /// It is to or from a rogue master.
    Injected,
}

impl Mark {
    /// The name in result files.
    pub fn name(self) -> &'static str {
        match self {
            Mark::Dropped => "dropped",
            Mark::Delayed => "delayed",
            Mark::Falsified => "falsified",
            Mark::Marked => "marked",
            Mark::Copied => "copied",
            Mark::Replay => "replay",
            Mark::Flood => "flood",
            Mark::Injected => "injected",
        }
    }
}

/// A row of `messages.csv`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct MessageRecord {
    /// Who sent what to whom.
    pub envelope: Envelope,
    /// When it was handed to the transport.
    pub sent: Time,
    /// What became of it.
    pub fate: Fate,
    /// The first copy of its broadcast, or the message that it replays.
    pub parent: Option<MessageId>,
    /// What an attacker last did to it.
    pub mark: Option<Mark>,
}

/// A message's rows in `payloads.csv`.
#[derive(Debug, Clone, PartialEq)]
pub struct PayloadRecord {
    /// Who sent it to whom.
    pub envelope: Envelope,
    /// What its sender gave.
    pub sent: Payload,
    /// What its receiver got, if it arrived.
    pub received: Option<Payload>,
}

/// A row of `actions.csv`.
#[derive(Debug, Clone, Copy)]
pub struct Action<'a> {
    /// When it took effect.
    pub at: Time,
    /// Who set it; `None` for an event, or a program that drives the run.
    pub agent: Option<AgentId>,
    /// What was set.
    pub point: &'a PointInfo,
    /// The value that took effect.
    pub value: f64,
    /// The message that the agent was handling.
    pub message: Option<MessageId>,
}

/// The name of a series.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SeriesName {
    /// The agent, or the group whose sum it is.
    pub owner: String,
    /// What it measures.
    pub name: String,
}

/// A row of `events.csv`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct EventRecord<'a> {
    /// The kind, as a scenario writes it, or `power_loss`.
    pub kind: &'a str,
    /// What it acts on.
    pub target: &'a str,
    /// For an attack, what it does.
    pub attack: Option<&'a AttackRecord>,
    /// Whether it begins here, or ends.
    pub begins: bool,
}

/// An attack, for `attacks.json`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AttackRecord {
    /// What it does, in a few words.
    pub description: String,
    /// The SCADA points that it changes, as `quantity:target`.
    pub points: Vec<String>,
    /// The agent that makes it, if it is a rogue master's.
    pub rogue_master: Option<AgentId>,
    /// How much later its copies are sent, if it is a replay.
    pub replay_after: Option<Time>,
}
