//! The agent of one unit: it perceives each message, decides after a pause, and acts.

use std::sync::Arc;

use gridloom_core::{Agent, AgentId, AgentResult, Context, Message, Payload, Sending, Time};
use rustc_hash::{FxHashMap, FxHashSet};

use super::delivery::Delivery;
use super::links::Link;
use super::memory::Memory;
use super::outcome;
use super::schedules::Schedule;
use super::wire::{HEADER_SIZE, ReceivedMemory};
use crate::overlay::Overlay;
use crate::placing::Positions;
use crate::timer::Timer;

const BEGIN: u64 = 0;
const DECIDE: u64 = 1;
const SERVICE_LINKS: u64 = 2;
const DELIVER: u64 = 3;

/// What every unit is configured with.
pub(super) struct SharedConfig {
    pub agents: Vec<AgentId>,
    pub index: Positions,
    pub overlay: Overlay,
    pub period: Time,
    pub compute_time: Time,
    pub retry: Time,
    pub dead_after: Option<Time>,
}

pub(super) struct Unit {
    me: usize,
    config: Arc<SharedConfig>,
    schedules: Vec<Schedule>,
    delivery: Option<Delivery>,
    /// For the initiator: when it is told the target.
    initiation: Option<(Time, Payload)>,
    memory: Option<Memory>,
    /// Whether there is news that it has not decided on.
    undecided: bool,
    choice: Option<usize>,
    decisions: i64,
    /// The memory as of the last decision, and its size.
    written: (Payload, u32),
    /// The serial number of the last memory from each unit that has sent one.
    arrived: FxHashMap<usize, i64>,
    links: Vec<Link>,
    link_timer: Timer,
    finished: Option<Time>,
}

impl Unit {
    pub fn new(
        me: usize,
        config: Arc<SharedConfig>,
        schedules: Vec<Schedule>,
        delivery: Option<Delivery>,
    ) -> Unit {
        Unit {
            me,
            links: config.overlay.neighbours(me).iter().map(|&unit| Link::new(unit)).collect(),
            config,
            schedules,
            delivery,
            initiation: None,
            memory: None,
            undecided: false,
            choice: None,
            decisions: 0,
            written: Default::default(),
            arrived: FxHashMap::default(),
            link_timer: Timer::default(),
            finished: None,
        }
    }

    pub fn initiate(&mut self, at: Time, target: Payload) {
        self.initiation = Some((at, target));
    }

    fn plan_to_decide(&mut self, ctx: &mut Context<'_>) {
        if !std::mem::replace(&mut self.undecided, true) {
            ctx.after(self.config.period, DECIDE);
        }
    }

    fn decide(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        let Some(memory) = &mut self.memory else { return Ok(()) };
        if self.config.dead_after.is_some() {
            reroute(&mut self.links, self.me, &self.config.overlay, memory);
            *ctx.neighbours_mut() = self.links.iter().map(|l| self.config.agents[l.unit]).collect();
        }
        self.choice = Some(memory.decide(&self.schedules));
        memory.confirm(self.links.iter().map(|link| link.unit));
        self.finished = memory.is_final().then(|| self.finished.unwrap_or(ctx.now()));
        self.undecided = false;
        self.decisions += 1;
        self.written = memory.write();
        outcome::record(ctx, memory, self.finished.is_some(), self.initiation.is_some())?;
        ctx.compute(self.config.compute_time);
        self.service_links(ctx)
    }

    /// Sends what is due, gives up on neighbours that stay silent, and sets the timer.
    fn service_links(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        let Some(memory) = self.memory.as_mut().filter(|_| self.decisions > 0) else {
            return Ok(());
        };
        let SharedConfig { retry, dead_after, .. } = *self.config;
        let (now, mut next, mut has_lost_neighbour) = (ctx.now(), Time::MAX, false);
        for link in &mut self.links {
            let watched = self.finished.is_none() && !memory.version(link.unit).is_dead();
            let dead_timeout = dead_after.filter(|_| watched);
            let neighbour = self.config.agents[link.unit];
            if let Some(serial) = link.send_memory(now, self.decisions) {
                let (memory, size) = self.written.clone();
                let payload = Payload::map([("serial", serial.into()), ("memory", memory)]);
                ctx.send_with(neighbour, payload, Sending::sized(size))?;
            } else if link.next_query(retry, dead_timeout.is_some()) <= now {
                let query = Payload::map([("serial", link.send_query(now).into())]);
                ctx.send_with(neighbour, query, Sending::sized(HEADER_SIZE))?;
            }
            next = next.min(link.next_query(retry, dead_timeout.is_some()));
            match dead_timeout.map(|dead_timeout| link.dead_deadline(dead_timeout)) {
                None => link.reset_timeout(),
                Some(time) if time > now => next = next.min(time),
                Some(_) => {
                    link.on_timeout();
                    memory.start_incarnation(link.unit, false);
                    has_lost_neighbour = true;
                }
            }
        }
        if next < self.link_timer.due() {
            self.link_timer.set(ctx, next, SERVICE_LINKS);
        }
        if has_lost_neighbour {
            self.plan_to_decide(ctx);
        }
        Ok(())
    }

    fn deliver(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        let watts = self.choice.map(|choice| &self.schedules[choice].watts[..]);
        self.delivery.as_ref().map_or(Ok(()), |delivery| delivery.follow(ctx, watts, DELIVER))
    }
}

/// Keeps the overlay's own links, dead neighbours' too in case they return, and links to the
/// living units that a chain of dead ones leads to.
fn reroute(links: &mut Vec<Link>, me: usize, overlay: &Overlay, memory: &Memory) {
    let own = overlay.neighbours(me);
    let mut detours = links.split_off(own.len());
    let mut dead: Vec<_> = own.iter().copied().filter(|&u| memory.version(u).is_dead()).collect();
    let mut seen: FxHashSet<_> = own.iter().copied().chain([me]).collect();
    while let Some(through) = dead.pop() {
        for &unit in overlay.neighbours(through).iter().filter(|&&unit| seen.insert(unit)) {
            let kept = detours.iter().position(|link| link.unit == unit);
            let is_dead = memory.version(unit).is_dead();
            if is_dead {
                dead.push(unit);
            }
            if let Some(kept) = kept {
                links.push(detours.swap_remove(kept));
            } else if !is_dead {
                links.push(Link::new(unit));
            }
        }
    }
}

impl Agent for Unit {
    fn on_start(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        if let (Some((at, _)), None) = (&self.initiation, &self.memory) {
            ctx.at(*at, BEGIN);
        }
        if self.undecided {
            ctx.after(self.config.period, DECIDE);
        }
        self.links.iter_mut().for_each(Link::reset_timeout);
        self.link_timer.stop(ctx);
        self.service_links(ctx)?;
        self.deliver(ctx)
    }

    fn on_message(&mut self, ctx: &mut Context<'_>, message: &Message) -> AgentResult {
        let Some(sender) = self.config.index.of(message.sender()) else { return Ok(()) };
        let (units, payload) = (self.config.agents.len(), &message.payload);
        if let Some(link) = self.links.iter_mut().find(|link| link.unit == sender) {
            link.on_heard(payload);
        }
        let received = payload.get("memory").and_then(|memory| ReceivedMemory::read(memory, units));
        if let Some(serial) = payload.get("serial").and_then(Payload::as_i64) {
            if received.is_some() {
                self.arrived.insert(sender, serial);
            }
            let arrived = self.arrived.get(&sender) == Some(&serial);
            let receipt = Payload::map([("receipt", serial.into()), ("arrived", arrived.into())]);
            ctx.reply(message, receipt, Some(HEADER_SIZE))?;
        }
        if let Some(received) = received {
            let memory = self
                .memory
                .get_or_insert_with(|| Memory::new(self.me, units, received.target.clone()));
            if memory.perceive(received) || self.decisions == 0 {
                self.plan_to_decide(ctx);
            }
        }
        self.service_links(ctx)
    }

    fn on_timer(&mut self, ctx: &mut Context<'_>, token: u64) -> AgentResult {
        match token {
            BEGIN => {
                let units = self.config.agents.len();
                self.memory =
                    self.initiation.clone().map(|(_, target)| Memory::new(self.me, units, target));
                self.decide(ctx)
            }
            DECIDE => self.decide(ctx),
            DELIVER => self.deliver(ctx),
            _ => {
                self.link_timer.stop(ctx);
                self.service_links(ctx)
            }
        }
    }

    fn on_finish(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        ctx.report("decisions", self.decisions);
        if let Some((memory, choice)) = self.memory.as_ref().zip(self.choice) {
            outcome::report(ctx, memory, &self.schedules[choice], self.finished);
        }
        Ok(())
    }
}
