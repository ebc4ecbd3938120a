//! Idle mode: paging, random access and connection set-up (TS 36.304, TS 36.321 and TR 37.868).
//!
//! The packets of a terminal that is not connected wait in its bearers, and the schedulers hear of
//! them only once it is. Idleness follows from the time of the last activity, so it has no event.

use gridloom_core::network::LossCause;
use gridloom_core::prefetch::Depth;
use gridloom_core::{Random, Time};
use rustc_hash::FxHashMap;

use super::coverage::Attachment;
use super::interface::Direction;
use super::{BearerId, Cells, Event};
use crate::packet::medium::Context;
use crate::spec::IdleSpec;

/// A terminal knows that it has failed when the response window closes. That opens 3 subframes
/// after the preamble (TS 36.321, clause 5.1.4), and lasts 5.
const RESPONSE_WINDOW_END: Time = Time::from_millis(3 + 5);
/// Each subframe of the window answers three preambles.
const MAX_RESPONSES: usize = 15;
/// How long every terminal has been silent when the run begins.
const SILENCE_BEFORE_RUN: Time = Time::from_secs(60);

/// The state of every terminal's connection, and who waits for which access slot.
#[derive(Default)]
pub(super) struct Connections {
    /// By attachment; empty if no cell has idle mode.
    states: Vec<Connection>,
    /// By station and the time of the slot.
    contenders: FxHashMap<(u32, Time), Vec<Procedure>>,
}

struct Connection {
    phase: Phase,
    /// When it goes idle unless something is sent.
    idle_from: Time,
    /// Counts the procedures that were begun, so that the events of one that was dropped are void.
    procedures: u32,
    random: Random,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Connected,
    Idle,
    /// It is idle, and will be paged.
    Paging,
    /// It is in random access with this many attempts made, or in the set-up that follows.
    Connecting(u32),
}

/// One page, or one try at connecting with all its attempts.
#[derive(Clone, Copy)]
pub(super) struct Procedure {
    attachment: u32,
    number: u32,
}

impl Connections {
    /// Takes the attachments that are new. A terminal that is new to a station must connect to it.
    pub fn extend(&mut self, attachments: &[Attachment]) {
        let new = attachments[self.states.len()..].iter().map(|attachment| Connection {
            phase: Phase::Idle,
            idle_from: Time::ZERO,
            procedures: 0,
            random: attachment.random.fork(0),
        });
        self.states.extend(new);
    }

    /// Leaves connected a terminal that is slower to go idle than it has been silent so far.
    pub fn start(&mut self, attachment: usize, idle: &IdleSpec) {
        if idle.after > SILENCE_BEFORE_RUN {
            self.states[attachment].phase = Phase::Connected;
            self.states[attachment].idle_from = idle.after - SILENCE_BEFORE_RUN;
        }
    }

    #[inline]
    pub fn is_in_use(&self) -> bool {
        !self.states.is_empty()
    }

    #[inline]
    pub fn note_activity(&mut self, attachment: u32, idle: &IdleSpec, now: Time) {
        self.states[attachment as usize].idle_from = now + idle.after;
    }

    pub fn prefetch(&self, attachment: u32, depth: Depth) {
        if let Some(state) = self.states.get(attachment as usize) {
            depth.fetch(state);
        }
    }

    /// Makes a terminal idle, and drops what it was doing to connect.
    pub fn release(&mut self, attachment: u32) {
        if self.is_in_use() {
            self.enter(attachment, Phase::Idle);
        }
    }

    fn enter(&mut self, attachment: u32, phase: Phase) -> Procedure {
        let state = &mut self.states[attachment as usize];
        state.phase = phase;
        state.procedures = state.procedures.wrapping_add(1);
        Procedure { attachment, number: state.procedures }
    }

    fn is_current(&self, procedure: Procedure) -> bool {
        self.states[procedure.attachment as usize].procedures == procedure.number
    }
}

impl Cells {
    fn idle_spec(&self, attachment: u32) -> IdleSpec {
        self.coverage.view(attachment).1.network.idle.expect("only idle mode begins a procedure")
    }

    /// Whether a packet that comes now finds its terminal connected. If not, the terminal is paged
    /// or begins random access.
    pub(super) fn connect(&mut self, id: BearerId, idle: &IdleSpec, now: Time) -> bool {
        let attachment = id.attachment;
        let at_rest = self.bearers[attachment as usize].iter().all(|bearer| bearer.is_at_rest());
        let state = &mut self.connections.states[attachment as usize];
        if state.phase == Phase::Connected && at_rest && now >= state.idle_from {
            state.phase = Phase::Idle;
        }
        match (state.phase, id.direction) {
            (Phase::Connected, _) => return true,
            (Phase::Idle, Direction::Down) => {
                let cycle = idle.paging_cycle;
                let offset = state.random.fork(0).time_below(cycle);
                let at = (now + cycle - offset).next_multiple(cycle) + offset - cycle;
                let procedure = self.connections.enter(attachment, Phase::Paging);
                self.events.push(at, Event::Page(procedure));
            }
            (Phase::Idle | Phase::Paging, Direction::Up) => self.begin_access(attachment, now),
            (Phase::Paging, Direction::Down) | (Phase::Connecting(_), _) => {}
        }
        false
    }

    pub(super) fn page(&mut self, procedure: Procedure, now: Time) {
        if self.connections.is_current(procedure) {
            self.begin_access(procedure.attachment, now);
        }
    }

    fn begin_access(&mut self, attachment: u32, now: Time) {
        let procedure = self.connections.enter(attachment, Phase::Connecting(0));
        self.contend(procedure, now);
    }

    /// Enters a terminal for the first access slot later than `ready`.
    fn contend(&mut self, procedure: Procedure, ready: Time) {
        let station = self.coverage.view(procedure.attachment).0.station;
        let slot = ready.next_multiple(self.idle_spec(procedure.attachment).access_period);
        let contenders = self.connections.contenders.entry((station, slot)).or_default();
        if contenders.is_empty() {
            self.events.push(slot, Event::AccessSlot { station });
        }
        contenders.push(procedure);
    }

    /// Each contender sends a random preamble. The station answers those that it hears and that
    /// nobody else has chosen, as far as it has room.
    pub(super) fn run_access_slot(&mut self, station: u32, cx: &mut Context) {
        let contenders = self.connections.contenders.remove(&(station, cx.now)).unwrap_or_default();
        // A station's first attachment has its number.
        let idle = self.idle_spec(station);
        let mut senders = [0u32; 64];
        let mut attempts = Vec::with_capacity(contenders.len());
        for procedure in contenders {
            let state = &mut self.connections.states[procedure.attachment as usize];
            let (Phase::Connecting(made), true) =
                (&mut state.phase, state.procedures == procedure.number)
            else {
                continue;
            };
            *made += 1;
            let view = self.coverage.view(procedure.attachment);
            let in_reach = self.channel.measure(view, Direction::Up, cx.now).is_some();
            let preamble = state.random.below(idle.preambles.into()) as usize;
            senders[preamble] += u32::from(in_reach);
            // The power ramps up with each attempt.
            let is_heard = in_reach && !state.random.chance(libm::exp(-f64::from(*made)));
            attempts.push((preamble, is_heard, *made, procedure));
        }
        // The preambles are random, so answering the lowest favours nobody.
        attempts.sort_by_key(|&(preamble, ..)| preamble);
        let mut responses = 0;
        for (preamble, is_heard, made, procedure) in attempts {
            let (attachment, given_up) = (procedure.attachment, cx.now + RESPONSE_WINDOW_END);
            if is_heard && senders[preamble] == 1 && responses < MAX_RESPONSES {
                responses += 1;
                self.events.push(cx.now + idle.setup, Event::Connected(procedure));
            } else if made < idle.attempts {
                let random = &mut self.connections.states[attachment as usize].random;
                let backoff = random.time_below(idle.backoff);
                self.contend(procedure, given_up + backoff);
            } else {
                self.events.push(given_up, Event::AccessFailed(procedure));
            }
        }
    }

    pub(super) fn fail_access(&mut self, procedure: Procedure, cx: &mut Context) {
        if !self.connections.is_current(procedure) {
            return;
        }
        let attachment = procedure.attachment;
        self.connections.release(attachment);
        let terminal = self.coverage.view(attachment).0.link(Direction::Up).from;
        for direction in Direction::BOTH {
            self.flush(BearerId { attachment, direction }, (LossCause::AccessFailed, terminal), cx);
        }
    }

    /// Tells the schedulers of all that has waited for the connection.
    pub(super) fn finish_setup(&mut self, procedure: Procedure, now: Time) {
        if !self.connections.is_current(procedure) {
            return;
        }
        let attachment = procedure.attachment;
        self.connections.enter(attachment, Phase::Connected);
        self.connections.note_activity(attachment, &self.idle_spec(attachment), now);
        for id in Direction::BOTH.map(|direction| BearerId { attachment, direction }) {
            if id.of(&mut self.bearers).has_data() {
                let first_chance = self.await_first_chance(id, now);
                id.of(&mut self.bearers).count_as_access(first_chance);
                self.announce_downlink(id, now);
            }
        }
    }
}
