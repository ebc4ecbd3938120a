//! Distributed averaging (DAPI): each unit integrates its own error, and pulls its offsets towards its
//! neighbours'.

use std::collections::{BTreeMap, VecDeque};

use gridloom_core::{Agent, AgentId, AgentResult, Context, Message, Time};

use super::unit::{OFFSETS, Pair, Unit, read_pair, write_pair};
use crate::inbox::{instant, stamp};

/// How many of its own rounds a unit remembers. A neighbour's message that is older is of no use.
const ROUNDS_KEPT: usize = 1000;

/// Offsets, with the round in which they were sent.
type Said = (Time, Pair);

struct Neighbour {
    /// The newest, and the one before.
    said: [Option<Said>; 2],
    heard: Time,
}

pub struct Peer {
    unit: Unit,
    coupling: f64,
    timeout: Time,
    offsets: Pair,
    sent: VecDeque<Said>,
    neighbours: BTreeMap<AgentId, Neighbour>,
}

impl Peer {
    pub fn new(unit: Unit, coupling: f64, timeout: Time) -> Self {
        Peer {
            unit,
            coupling,
            timeout,
            offsets: [0.0; 2],
            sent: VecDeque::new(),
            neighbours: BTreeMap::new(),
        }
    }

    /// Each neighbour's offsets are compared with this unit's of the same round, so the two pull on each
    /// other equally.
    fn pull(&self, now: Time) -> Pair {
        let gap = |neighbour: &Neighbour| {
            let (round, theirs) = neighbour.said.into_iter().flatten().find(|said| said.0 < now)?;
            let own = self.sent[self.sent.binary_search_by_key(&round, |said| said.0).ok()?].1;
            (now < neighbour.heard + self.timeout).then(|| [0, 1].map(|k| own[k] - theirs[k]))
        };
        let gaps = self.neighbours.values().filter_map(gap);
        gaps.fold([0.0; 2], |sum, gap| [0, 1].map(|k| sum[k] + self.coupling * gap[k]))
    }
}

impl Agent for Peer {
    fn on_start(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        self.unit.law.schedule.begin(ctx, 0);
        Ok(())
    }

    fn on_timer(&mut self, ctx: &mut Context<'_>, _: u64) -> AgentResult {
        let (now, law) = (ctx.now(), self.unit.law);
        law.schedule.repeat(ctx, 0);
        let Some(readings) = self.unit.read(ctx)? else { return Ok(()) };
        ctx.send_to_neighbours(write_pair(stamp(now), OFFSETS, self.offsets), law.sending)?;
        if self.sent.len() == ROUNDS_KEPT {
            self.sent.pop_front();
        }
        self.sent.push_back((now, self.offsets));
        self.offsets = if self.unit.is_islanded(ctx)? {
            law.next(self.offsets, readings, self.pull(now))
        } else {
            [0.0; 2]
        };
        self.unit.apply(ctx, self.offsets)
    }

    fn on_message(&mut self, ctx: &mut Context<'_>, message: &Message) -> AgentResult {
        let round = instant(&message.payload, "at").filter(|&round| round <= ctx.now());
        let said = round.zip(read_pair(&message.payload, OFFSETS));
        let Some(said) = said.filter(|_| ctx.neighbours().contains(&message.sender())) else {
            return Ok(());
        };
        let fresh = Neighbour { said: [None; 2], heard: Time::ZERO };
        let neighbour = self.neighbours.entry(message.sender()).or_insert(fresh);
        if neighbour.said[0].is_none_or(|newest| newest.0 < said.0) {
            *neighbour = Neighbour { said: [Some(said), neighbour.said[0]], heard: ctx.now() };
        }
        Ok(())
    }

    fn restart_metrics(&mut self, _: Time) -> bool {
        self.unit.restart_metrics()
    }

    fn on_finish(&mut self, ctx: &mut Context<'_>) -> AgentResult {
        self.unit.report(ctx)
    }
}
