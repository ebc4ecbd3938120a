//! The controllers under study.

use crate::network::{Envelope, LossCause};
use crate::{AgentId, ConnectionEvent, ConnectionId, Context, MessageId, Payload, Time, Transport};

/// What a callback gives back. An error stops the run, naming the agent and the instant.
pub type AgentResult<T = ()> = Result<T, AgentError>;

/// Any error of an agent.
pub type AgentError = Box<dyn std::error::Error + Send + Sync>;

/// A controller, meter or other program that lives on a network node.
///
/// It acts only in these callbacks, which take no simulated time unless it calls
/// [`Context::compute`], and only through its [`Context`].
#[allow(unused_variables)]
pub trait Agent: Send {
    /// The run begins.
    fn on_start(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        Ok(())
    }

    /// A message has arrived.
    fn on_message(&mut self, ctx: &mut Context<'_>, message: &Message) -> AgentResult {
        Ok(())
    }

    /// A timer set with this `token` has run out.
    fn on_timer(&mut self, ctx: &mut Context<'_>, token: u64) -> AgentResult {
        Ok(())
    }

    /// The transport has given up on a message that this agent sent. UDP never says so.
    fn on_failure(&mut self, ctx: &mut Context<'_>, failure: &Failure) -> AgentResult {
        Ok(())
    }

    /// This agent's end of a [connection](Context::connect) has opened, or has been closed by the
    /// peer or the network.
    fn on_connection(&mut self, ctx: &mut Context<'_>, event: ConnectionEvent) -> AgentResult {
        Ok(())
    }

    /// A value watched with this `token` has passed its threshold.
    fn on_watch(&mut self, ctx: &mut Context<'_>, token: u64, value: f64) -> AgentResult {
        Ok(())
    }

    /// The agent is back after a crash or a loss of power. Its timers and watches are gone; its
    /// fields are as it left them.
    fn on_restart(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        self.on_start(ctx)
    }

    /// The scenario's `warm_up` ends, before all else at `now`. An agent that sets its metrics back
    /// here says so with `true`. It is called on stopped agents too, and must not alter the run.
    fn restart_metrics(&mut self, now: Time) -> bool {
        false
    }

    /// A hint that a message from `sender` is on its way.
    #[doc(hidden)]
    fn prefetch(&self, sender: crate::AgentId) {}

    /// The run is over: the last chance to [`report`](Context::report). It is called on stopped
    /// agents too. Nothing can be sent or set any more, and if the grid failed, nothing read.
    fn on_finish(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        Ok(())
    }
}

/// A message as its receiver sees it.
#[derive(Debug, Clone, PartialEq)]
pub struct Message {
    pub(crate) envelope: Envelope,
    /// When it was sent.
    pub sent: Time,
    /// What it carries.
    pub payload: Payload,
}

impl Message {
    /// Its row in `messages.csv`.
    pub fn id(&self) -> MessageId {
        self.envelope.id
    }

    /// The agent that it claims to come from.
    pub fn sender(&self) -> AgentId {
        self.envelope.sender
    }

    /// Its size on the network.
    pub fn bytes(&self) -> u32 {
        self.envelope.bytes
    }

    /// Whether it comes from the receiver's own node.
    pub fn is_local(&self) -> bool {
        self.envelope.from == self.envelope.to
    }

    /// The connection that it was [written](Context::write) to.
    pub fn connection(&self) -> Option<ConnectionId> {
        self.envelope.connection_id
    }

    /// Whether it was sent with [`Context::reply`] to a message that was not itself a reply.
    pub fn is_reply(&self) -> bool {
        self.envelope.reply
    }
}

/// The transport's notice that it gave up. The message may have arrived all the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Failure {
    /// The message.
    pub message: MessageId,
    /// The agent it was for.
    pub receiver: AgentId,
    /// What the transport says.
    pub cause: LossCause,
}

/// How to send one message. What is left out comes from the agent's own settings.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Sending {
    /// The size in bytes; by default the payload's length as JSON.
    pub size: Option<u32>,
    /// The transport.
    pub transport: Option<Transport>,
    /// The flow, from [`Context::flow`].
    pub flow: Option<crate::FlowId>,
}

impl Sending {
    /// With a size of `bytes`.
    pub const fn sized(bytes: u32) -> Sending {
        Sending { size: Some(bytes), transport: None, flow: None }
    }
}
