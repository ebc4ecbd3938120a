//! The seam between the coordinator and the communication network.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AgentId, EffectId, Engine, FlowId, MessageId, NodeId, Time};

/// Carries envelopes between nodes. It never sees a payload.
///
/// Every envelope must end in exactly one [`Notice::Delivered`] or [`Loss`], unless the run ends
/// first. How a run is cut into calls of [`advance`](Self::advance) must not change any outcome.
/// Messages between agents on one node do not reach the network.
pub trait Network: Send {
    /// What this is.
    fn engine(&self) -> Engine;

    /// Takes the next node, which exists only by being named. Only an ideal network gets any.
    fn add_named_node(&mut self, _name: &str) {}

    /// Takes the name of a flow before its first message, by which to key random streams.
    fn name_flow(&mut self, _flow: FlowId, _name: &str) {}

    /// Tells, before the run, why `from` can never reach `to`.
    fn check_route(&mut self, from: NodeId, to: NodeId) -> Result<(), String>;

    /// Tells, before it is relied on, why a service is not to be had here.
    fn check_service(&self, _service: Service) -> Result<(), String> {
        Ok(())
    }

    /// Takes a message. All the network's events before `now` have run.
    fn send(&mut self, now: Time, envelope: &Envelope, out: &mut Outcomes);

    /// Takes the copies of one UDP broadcast, which differ in `id`, `to` and `receiver`.
    fn broadcast(&mut self, now: Time, envelopes: &[Envelope], out: &mut Outcomes) {
        envelopes.iter().for_each(|envelope| self.send(now, envelope, out));
    }

    /// Tells, before it begins, why a change cannot be made here. The coordinator has seen to it
    /// that two nodes differ, that shares are from 0 to 1, and that a period is at least 100 µs.
    fn check_change(&self, change: &NetworkChange) -> Result<(), String>;

    /// Begins a checked change. Changes may overlap, and each holds until its own end.
    fn begin(&mut self, now: Time, effect: EffectId, change: &NetworkChange, out: &mut Outcomes);

    /// Ends a change.
    fn end(&mut self, now: Time, effect: EffectId, out: &mut Outcomes);

    /// A node that has just been disconnected has also lost power, and with it its connections
    /// and what it had yet to send.
    fn wipe(&mut self, _now: Time, _node: NodeId, _out: &mut Outcomes) {}

    /// No event is due before this; [`Time::MAX`] if none is.
    fn next_event(&self) -> Time;

    /// Runs the events before `horizon`. If an instant adds to `out.notices`, finishes that
    /// instant, stops, and returns it.
    fn advance(&mut self, horizon: Time, out: &mut Outcomes) -> Result<Option<Time>, NetworkError>;

    /// The run has ended at `now`. An engine in another process may fail as it closes.
    fn finish(&mut self, _now: Time) -> Result<(), NetworkError> {
        Ok(())
    }

    /// How many events have run.
    fn events(&self) -> u64;

    /// The use of each link, channel and cell from 0 to `now`, in a fixed order.
    fn usage(&self, now: Time) -> Vec<Usage>;

    /// The nodes' places and who is joined to whom at present, for drawing.
    fn topology(&self) -> Topology;

    /// Asks for [`Outcomes::frames`]. Called before the run, if at all.
    fn capture_frames(&mut self) -> Result<(), String> {
        Err(format!("the {} network has no frames to capture", self.engine().name))
    }
}

/// Why the network could not go on.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct NetworkError(pub String);

/// What a message can ask of a network, and an engine may lack.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Service {
    /// To travel this way.
    Transport(Transport),
    /// To be served in this traffic class.
    Class(u8),
    /// To have its hops recorded.
    Tracing,
}

/// How a message travels.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Transport {
    /// One datagram.
    #[default]
    Udp,
    /// Over a TCP connection that the first message opens and replies share.
    Tcp,
    /// Over a TCP connection that is opened for this message alone.
    TcpPerMessage,
}

impl Transport {
    /// Tells why a message of this size cannot travel this way.
    #[inline]
    pub fn check_size(self, bytes: u64) -> Result<u32, String> {
        // An IPv4 datagram holds 65,535 bytes, 28 of them headers (RFC 791, RFC 768).
        let (name, most) = if self == Transport::Udp { ("UDP", 65_507) } else { ("TCP", 1 << 30) };
        if (1..=most).contains(&bytes) {
            Ok(bytes as u32)
        } else {
            Err(format!("a {name} message holds 1 to {most} bytes, not {bytes}"))
        }
    }
}

/// All that the network knows of a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Envelope {
    /// The message.
    pub id: MessageId,
    /// The node it leaves.
    pub from: NodeId,
    /// The node it is for.
    pub to: NodeId,
    /// The agent that sent it; to the network, a port.
    pub sender: AgentId,
    /// The agent it is for; to the network, a port.
    pub receiver: AgentId,
    /// The payload's size, within [`Transport::check_size`].
    pub bytes: u32,
    /// Its flow.
    pub flow: FlowId,
    /// Whether it goes back along its flow, from the side that answers to the side that asked.
    pub reply: bool,
    /// How it travels.
    pub transport: Transport,
    /// Its traffic class, from 0 to 7; higher classes are served first.
    pub priority: u8,
    /// Whether its way is wanted in [`Outcomes::hops`].
    pub traced: bool,
}

impl Envelope {
    /// What messages that share a kept TCP connection have in common: the flow, the agent that
    /// asks and the agent that answers.
    #[inline]
    pub fn connection(&self) -> (FlowId, AgentId, AgentId) {
        match self.reply {
            false => (self.flow, self.sender, self.receiver),
            true => (self.flow, self.receiver, self.sender),
        }
    }
}

/// What the network has to tell. The coordinator empties the lists.
#[derive(Debug, Default)]
pub struct Outcomes {
    /// What must be acted on at the instant it happens.
    pub notices: Vec<Notice>,
    /// Messages that will never arrive. These are for the log; no agent hears of them.
    pub losses: Vec<Loss>,
    /// The ways of traced messages.
    pub hops: Vec<Hop>,
    /// Captured packets.
    pub frames: Vec<Frame>,
}

/// Something that must be acted on at the instant it happens.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Notice {
    /// A compromised node has picked a message passing through it. Sent once for a message and
    /// an effect, and not after its delivery.
    Touched {
        /// The message.
        id: MessageId,
        /// The [`NetworkChange::Compromise`] that picked it.
        effect: EffectId,
    },
    /// The last byte has reached the receiver.
    Delivered {
        /// The message.
        id: MessageId,
        /// The links and radio hops that it crossed.
        hops: u16,
        /// How often a frame or segment of it was sent again.
        retransmissions: u16,
    },
    /// The sender's protocol has given up. Unless the message had arrived unacknowledged, it is
    /// also a [`Loss`].
    Failed {
        /// The message.
        envelope: Envelope,
        /// What the sender is told.
        cause: LossCause,
    },
}

/// A message that will never arrive.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Loss {
    /// The message.
    pub id: MessageId,
    /// When it was lost.
    pub at: Time,
    /// Why.
    pub cause: LossCause,
    /// The node that last held it.
    pub place: NodeId,
}

macro_rules! loss_causes {
    ($(#[doc = $doc:literal] $variant:ident = $name:literal,)*) => {
        /// Why a message was lost.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum LossCause {
            $(#[doc = $doc] $variant,)*
        }

        impl LossCause {
            /// Every cause.
            pub const ALL: &[LossCause] = &[$(LossCause::$variant,)*];

            /// The name in result files.
            pub fn name(self) -> &'static str {
                match self {
                    $(LossCause::$variant => $name,)*
                }
            }

            /// A sentence that says what happened.
            pub fn meaning(self) -> &'static str {
                match self {
                    $(LossCause::$variant => $doc.trim_ascii(),)*
                }
            }
        }
    };
}

loss_causes! {
    /// A link, or the ideal network, lost it at random.
    RandomLoss = "random_loss",
    /// A queue had no room.
    QueueFull = "queue_full",
    /// It waited in a queue for longer than allowed.
    QueueExpired = "queue_expired",
    /// A radio hop failed on every attempt.
    RetryLimit = "retry_limit",
    /// The receiver did not hear a broadcast.
    NotHeard = "not_heard",
    /// There was no route.
    NoRoute = "no_route",
    /// It crossed too many hops, as in a routing loop.
    HopLimit = "hop_limit",
    /// A link on its way was cut.
    LinkDown = "link_down",
    /// A node on its way was disconnected or without power.
    NodeDown = "node_down",
    /// Its sender or receiver had stopped.
    AgentDown = "agent_down",
    /// TCP could not open a connection.
    ConnectTimeout = "connect_timeout",
    /// TCP gave up sending it again.
    RetransmitTimeout = "retransmit_timeout",
    /// The other end of its TCP connection had given up.
    ConnectionReset = "connection_reset",
    /// A compromised node dropped it.
    Attack = "attack",
    /// Another simulator's model discarded it, and gave no reason.
    Discarded = "discarded",
}

/// One hop of a traced message. The five parts add up to the time from `start` to its arrival at
/// `to`, and the hops of a delivered message to its whole delay.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Hop {
    /// The message.
    pub id: MessageId,
    /// The node it left.
    pub from: NodeId,
    /// The node it reached.
    pub to: NodeId,
    /// When it was ready at `from`.
    pub start: Time,
    /// Waiting behind other packets, or for TCP's handshake or window.
    pub queueing: Time,
    /// Waiting for the medium: back-off, deferral, requests and grants.
    pub access: Time,
    /// Being put on the wire or the air.
    pub transmission: Time,
    /// On its way.
    pub propagation: Time,
    /// Spent on attempts that failed.
    pub recovery: Time,
}

/// A captured packet.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Frame {
    /// When it was sent.
    pub at: Time,
    /// Its Ethernet, IPv4 and transport headers. There are no payload bytes to capture.
    pub headers: Vec<u8>,
    /// Its whole length.
    pub length: u32,
}

/// How much one direction of a link or cell, or a radio's channel, was used.
#[derive(Debug, Clone, PartialEq)]
pub struct Usage {
    /// `link`, `wifi`, `lte`, …
    pub kind: &'static str,
    /// Which one, for people.
    pub name: String,
    /// The share of the time, or of the resources, in use.
    pub utilisation: f64,
    /// The mean number of packets waiting.
    pub mean_queue: f64,
    /// The most that ever waited.
    pub max_queue: u64,
    /// Frames sent, repeats included.
    pub frames: u64,
    /// Packets dropped.
    pub drops: u64,
}

/// The network as a drawing.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Topology {
    /// For each declared node, its place in metres if it has one, and whether it is up.
    pub nodes: Vec<(Option<[f64; 2]>, bool)>,
    /// Links, each member's way to its cell, and a few of each radio's best neighbours.
    pub edges: Vec<Edge>,
}

/// Two nodes that are joined.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Edge {
    /// The nodes.
    pub ends: [NodeId; 2],
    /// `link`, `wifi`, `lte`, …
    pub kind: &'static str,
    /// Whether it works at present.
    pub up: bool,
}

/// A change to the infrastructure, which holds from its beginning to its end.
#[derive(Debug, Clone, PartialEq)]
pub enum NetworkChange {
    /// A client, router, switch or base station neither sends, receives nor forwards.
    Disconnect(NodeId),
    /// Nothing passes directly between two nodes, by wire or radio.
    Cut([NodeId; 2]),
    /// Nothing passes between these nodes and the rest.
    Partition(Vec<NodeId>),
    /// The hop between two nodes gets worse.
    Degrade {
        /// The nodes.
        between: [NodeId; 2],
        /// A wire's new rate.
        rate_bps: Option<f64>,
        /// Added delay.
        delay: Time,
        /// An added chance of losing each frame.
        loss: f64,
        /// Added path loss on a radio hop.
        attenuation_db: f64,
    },
    /// A node forwards what is for `to` through its neighbour `via`.
    Route {
        /// The node whose table changes.
        node: NodeId,
        /// The destination.
        to: NodeId,
        /// The next hop.
        via: NodeId,
    },
    /// A node's radios send at another power.
    TxPower {
        /// The node.
        node: NodeId,
        /// The power.
        dbm: f64,
    },
    /// Noise on every radio channel, on for the first `duty_cycle` of each `period`.
    Jam {
        /// Where it comes from, in metres.
        position: [f64; 3],
        /// Its power.
        dbm: f64,
        /// The share of the time that it is on, above 0 and up to 1.
        duty_cycle: f64,
        /// The length of one cycle.
        period: Time,
    },
    /// A node picks among the messages that it sends, forwards or receives, and reports each
    /// pick as [`Notice::Touched`]. The draw is for the message, not for each packet.
    Compromise {
        /// The node.
        node: NodeId,
        /// The flows it looks at, replies included; all if empty.
        flows: Vec<FlowId>,
        /// The chance that it picks a message.
        probability: f64,
        /// What the network does to a picked message.
        handling: Handling,
    },
}

/// What a compromised node does to the packets of a message that it has picked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Handling {
    /// Lets them pass. The coordinator, which holds the payload, falsifies or replays it.
    Pass,
    /// Drops them.
    Drop,
    /// Holds them back.
    Delay(Time),
}
