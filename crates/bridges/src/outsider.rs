//! An agent that stands on a node for a party outside the run.

use std::sync::mpsc::Sender;

use gridloom_core::{Agent, AgentId, AgentResult, Context, Failure, Message, Time};

/// Passes on what reaches it. The party sends through
/// [`Simulation::act_as`](gridloom_core::Simulation::act_as).
pub struct Outsider(pub Sender<Arrival>);

/// Something that has reached an [`Outsider`].
#[derive(Debug, Clone, PartialEq)]
pub struct Arrival {
    /// When.
    pub at: Time,
    /// The outsider that it reached.
    pub receiver: AgentId,
    /// What.
    pub news: News,
}

/// What can reach an [`Outsider`].
#[derive(Debug, Clone, PartialEq)]
pub enum News {
    /// A message for it.
    Message(Message),
    /// The transport's notice that it gave up on a message from it.
    Failure(Failure),
}

impl Outsider {
    fn pass_on(&self, ctx: &Context<'_>, news: News) -> AgentResult {
        let arrival = Arrival { at: ctx.now(), receiver: ctx.me(), news };
        self.0.send(arrival).map_err(|_| "the party that it stands for has gone".into())
    }
}

impl Agent for Outsider {
    fn on_message(&mut self, ctx: &mut Context<'_>, message: &Message) -> AgentResult {
        self.pass_on(ctx, News::Message(message.clone()))
    }

    fn on_failure(&mut self, ctx: &mut Context<'_>, failure: &Failure) -> AgentResult {
        self.pass_on(ctx, News::Failure(*failure))
    }
}
