//! Calling agents, at once or when they have finished computing.

use super::Simulation;
use crate::coordinator::ledger::Entry;
use crate::coordinator::world::{Call, Held, World};
use crate::network::LossCause;
use crate::record::Fate;
use crate::{Agent, AgentError, AgentId, AgentResult, Context, Message, MessageId, Part, RunError};

impl Simulation {
    #[inline(always)]
    pub(super) fn call(&mut self, id: AgentId, call: Call) -> Result<(), RunError> {
        if self.world.must_wait(id) {
            self.world.queue_call(id, call);
            return Ok(());
        }
        self.call_now(id, call)
    }

    #[inline(always)]
    fn call_now(&mut self, id: AgentId, call: Call) -> Result<(), RunError> {
        match call {
            Call::Start => match std::mem::replace(&mut self.world.seats[id.index()].started, true)
            {
                false => self.invoke(id, None, |agent, ctx| agent.on_start(ctx)),
                true => self.invoke(id, None, |agent, ctx| agent.on_restart(ctx)),
            },
            Call::Timer(token) => self.invoke(id, None, |agent, ctx| agent.on_timer(ctx, token)),
            Call::Message(message) => self.hand_over(&message),
            Call::Failure(failure) => {
                self.invoke(id, None, |agent, ctx| agent.on_failure(ctx, &failure))
            }
            Call::Watch(token, value) => {
                self.invoke(id, None, |agent, ctx| agent.on_watch(ctx, token, value))
            }
        }
    }

    /// Logs an arrival, and calls the receiver if there is one to take it.
    #[inline(always)]
    pub(super) fn deliver(
        &mut self,
        id: MessageId,
        hops: Option<u16>,
        retransmissions: Option<u16>,
    ) -> Result<(), RunError> {
        let world = &mut self.world;
        let Some(Entry { record, payload }) = world.ledger.get(id) else { return Ok(()) };
        let message = Message {
            envelope: record.envelope,
            sent: record.sent,
            payload: std::mem::take(payload),
        };
        let (at, receiver, place) = (world.now, message.envelope.receiver, message.envelope.to);
        let stops = world.seats.get(receiver.index()).map(|seat| seat.stops);
        if stops > Some(0) {
            world.settle(id, Fate::Lost { at, cause: LossCause::AgentDown, place });
            return Ok(());
        }
        world.settle(id, Fate::Delivered { at, hops, retransmissions });
        match stops {
            None => {}
            Some(_) if world.must_wait(receiver) => {
                world.queue_call(receiver, Call::Message(message.clone()))
            }
            Some(_) => self.hand_over(&message)?,
        }
        Ok(())
    }

    #[inline(always)]
    fn hand_over(&mut self, message: &Message) -> Result<(), RunError> {
        let (receiver, cause) = (message.envelope.receiver, Some(message.id()));
        self.invoke(receiver, cause, |agent, ctx| agent.on_message(ctx, message))
    }

    #[inline(always)]
    fn invoke(
        &mut self,
        id: AgentId,
        cause: Option<MessageId>,
        callback: impl FnOnce(&mut dyn Agent, &mut Context<'_>) -> AgentResult,
    ) -> Result<(), RunError> {
        let world = &mut self.world;
        let Some(agent) = &mut self.agents[id.index()] else { return Ok(()) };
        self.counts.calls += 1;
        if let Some(suspects) = &mut self.suspects {
            suspects.insert(id);
        }
        world.monitor.enter(Part::Agents);
        let result = callback(&mut **agent, &mut Context { world, agent: id, cause });
        world.monitor.enter(Part::Coordinator);
        result.map_err(|error| agent_failed(world, id, error))?;
        self.check_backlog()
    }

    pub(super) fn run_held(
        &mut self,
        agent: AgentId,
        held: Held,
        alive: bool,
    ) -> Result<(), RunError> {
        let world = &mut self.world;
        world.seats[agent.index()].held -= u32::from(alive);
        match (held, alive) {
            (Held::Departure(id), true) => {
                let envelope = world.ledger.get(id).map(|entry| entry.record.envelope);
                envelope.inspect(|envelope| world.transmit(envelope));
            }
            (Held::Departure(id), false) => world.abandon(id),
            (Held::Broadcast(copies), true) => world.transmit_broadcast(&copies),
            (Held::Broadcast(copies), false) => copies.into_iter().for_each(|id| world.abandon(id)),
            (Held::SetPoint(set), true) => {
                world.apply(set).map_err(|error| agent_failed(world, agent, error.into()))?;
            }
            (Held::Backlog, true) => self.run_backlog(agent)?,
            (Held::SetPoint(_) | Held::Backlog, false) => {}
        }
        Ok(())
    }

    /// Makes the calls that have waited, until one of them computes again.
    fn run_backlog(&mut self, agent: AgentId) -> Result<(), RunError> {
        while !self.world.is_busy(agent)
            && let Some(call) = self.world.seats[agent.index()].own.backlog.pop_front()
        {
            self.world.waiting_calls -= 1;
            self.call_now(agent, call)?;
        }
        if !self.world.seats[agent.index()].own.backlog.is_empty() {
            self.world.hold(agent, Held::Backlog);
        }
        Ok(())
    }
}

#[cold]
pub(super) fn agent_failed(world: &World, agent: AgentId, error: AgentError) -> RunError {
    RunError::Agent { at: world.now, agent: world.names.agents.name(agent.index()).into(), error }
}
