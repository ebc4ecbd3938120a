//! `[[traffic]]`: periodic messages that carry nothing, to load or probe a network.

use gridloom_core::input::{Diagnostics, Key, Selection, Tables};
use gridloom_core::{
    Agent, AgentId, AgentResult, Assembly, Context, Message, NodeId, Sending, Time, Transport,
};
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::Application;
use crate::placing::Group;
use crate::schedule::Schedule;

const MOST_PAIRS: usize = 2_000_000;

/// Each pair of a `from` node and another `to` node has a message due at `start` and then at
/// every period before `stop`.
#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TrafficSpec {
    /// The flow's name; replies add `.reply`.
    pub name: String,
    /// The nodes that send.
    pub from: Selection,
    /// The nodes that receive.
    pub to: Selection,
    /// How the messages travel.
    #[serde(default)]
    pub transport: Transport,
    /// Each message's payload in bytes.
    pub size: u32,
    /// The bytes sent back on each delivery; by default none.
    pub reply: Option<u32>,
    /// The period.
    pub every: Time,
    /// Each message leaves a uniform time up to this much after it is due; at most `every`.
    #[serde(default)]
    pub jitter: Time,
    /// When the first message is due.
    #[serde(default)]
    pub start: Time,
    /// No message is due at or after this; by default the end of the run.
    pub stop: Option<Time>,
}

impl Application for TrafficSpec {
    fn build(&self, key: &Key, _: &dyn Tables, assembly: &mut Assembly) -> Result<(), Diagnostics> {
        let mut diagnostics = Diagnostics::default();
        let senders = diagnostics.keep(key.at("from", assembly.nodes(&self.from)));
        let receivers = diagnostics.keep(key.at("to", assembly.nodes(&self.to)));
        diagnostics.keep(key.at("size", self.transport.check_size(self.size.into())));
        self.reply.map(|bytes| {
            diagnostics.keep(key.at("reply", self.transport.check_size(bytes.into())))
        });
        diagnostics.keep(key.require_period("every", self.every, assembly.duration()));
        diagnostics.keep(key.require("jitter", self.jitter <= self.every, "not exceed `every`"));
        diagnostics.keep(key.at("name", assembly.add_group(&self.name, None)));
        let (senders, receivers) = diagnostics.or(senders.zip(receivers))?.unwrap_or_default();
        let pairs = senders.len().saturating_mul(receivers.len());
        let rule = format!("give from 1 to {} pairs of different nodes with `from`", MOST_PAIRS);
        let some = pairs > 1 || (pairs == 1 && senders != receivers);
        key.require("to", some && pairs <= MOST_PAIRS, &rule)?;

        let mut agents = FxHashMap::<NodeId, AgentId>::default();
        for &node in senders.iter().chain(&receivers) {
            if let std::collections::hash_map::Entry::Vacant(entry) = agents.entry(node) {
                let agent =
                    key.at("name", assembly.place_member(&self.name, node, self.transport))?;
                assembly.install(*entry.insert(agent), self.endpoint(SmallVec::new()));
            }
        }
        let mut diagnostics = Diagnostics::default();
        let group = Group { key, name: &self.name, transport: self.transport };
        for &from in &senders {
            let others = || receivers.iter().filter(move |&&to| to != from);
            for &to in others() {
                diagnostics.keep(key.at("to", assembly.check_route(from, to)));
                group.check_message(assembly, [from, to], ("size", self.size))?;
                if let Some(bytes) = self.reply {
                    group.check_message(assembly, [to, from], ("reply", bytes))?;
                }
            }
            assembly.install(agents[&from], self.endpoint(others().map(|to| agents[to]).collect()));
        }
        diagnostics.or(())
    }
}

impl TrafficSpec {
    fn endpoint(&self, receivers: SmallVec<[AgentId; 2]>) -> Box<Endpoint> {
        let TrafficSpec { size, reply, every, jitter, start, stop, .. } = *self;
        let schedule = Schedule { start, every, jitter, stop: stop.unwrap_or(Time::MAX) };
        Box::new(Endpoint { receivers, size, reply, schedule })
    }
}

/// A timer's token is the index of its receiver.
struct Endpoint {
    /// Most senders have one, which then needs no second read from memory.
    receivers: SmallVec<[AgentId; 2]>,
    size: u32,
    reply: Option<u32>,
    schedule: Schedule,
}

impl Agent for Endpoint {
    fn on_start(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        (0..self.receivers.len() as u64).for_each(|token| self.schedule.begin(ctx, token));
        Ok(())
    }

    fn on_timer(&mut self, ctx: &mut Context<'_>, token: u64) -> AgentResult {
        ctx.send_with(self.receivers[token as usize], (), Sending::sized(self.size))?;
        self.schedule.repeat(ctx, token);
        Ok(())
    }

    fn on_message(&mut self, ctx: &mut Context<'_>, message: &Message) -> AgentResult {
        if self.reply.is_some() && !message.is_reply() {
            ctx.reply(message, (), self.reply)?;
        }
        Ok(())
    }
}
