//! Holds each message, with its payload, from its sending until it has been recorded.
#![expect(clippy::inline_always, reason = "they are on the path of every message")]

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashSet;

use super::payload_log::PayloadLog;
use super::turns::Ranks;
use crate::record::{Fate, MessageRecord};
use crate::{MessageId, Names, Payload};

/// A message that keeps this many later ones from being recorded is set aside.
const WINDOW: usize = 1 << 18;

/// A message in flight.
pub(super) struct InFlight<'a> {
    pub record: &'a mut MessageRecord,
    pub payload: &'a mut Payload,
}

fn is_in_flight(record: &MessageRecord) -> bool {
    matches!(record.fate, Fate::InFlight)
}

/// Ids are consecutive, so a message is found by subtraction and is recorded in the order sent.
#[derive(Debug, Default)]
pub(super) struct MessageStore {
    /// The oldest message in flight and all after it.
    window: VecDeque<MessageRecord>,
    /// Their payloads.
    payloads: VecDeque<Payload>,
    first: u64,
    stragglers: BTreeMap<MessageId, (MessageRecord, Payload)>,
    in_flight: usize,
    observed: Option<Observed>,
    pub ranks: Ranks,
    /// Present if any flow's payloads are recorded.
    pub log: Option<Box<PayloadLog>>,
}

/// What no agent can know, kept for whoever drives the run.
#[derive(Debug, Default)]
struct Observed {
    losses: Vec<MessageRecord>,
    falsified: FxHashSet<MessageId>,
}

impl MessageStore {
    #[inline]
    pub fn next_id(&self) -> MessageId {
        MessageId(self.sent())
    }

    #[inline]
    pub fn sent(&self) -> u64 {
        self.first + self.window.len() as u64
    }

    pub fn in_flight(&self) -> usize {
        self.in_flight
    }

    /// The message that was sent last, unless it has been recorded.
    pub fn latest(&self) -> Option<&MessageRecord> {
        self.window.back()
    }

    /// Adds the next message. Here and below, `record` takes the messages whose turn has come.
    #[inline(always)]
    pub fn add(
        &mut self,
        message: MessageRecord,
        payload: Payload,
        record: impl FnMut(&MessageRecord),
    ) {
        self.ranks.made.hold(|| message.envelope.id.0);
        self.payloads.push_back(payload);
        self.window.push_back(message);
        self.in_flight += 1;
        if self.window.len() > WINDOW {
            self.set_first_aside(record);
        }
    }

    /// Enters the message that was added last in the log of payloads.
    #[cold]
    pub fn log_last(&mut self, names: &Names) {
        let last = self.window.back().zip(self.payloads.back());
        if let Some((log, (record, payload))) = self.log.as_mut().zip(last) {
            log.note_sent(names, &record.envelope, payload);
        }
    }

    #[cold]
    fn set_first_aside(&mut self, record: impl FnMut(&MessageRecord)) {
        if let Some(first) = self.window.pop_front().zip(self.payloads.pop_front()) {
            self.stragglers.insert(MessageId(self.first), first);
        }
        self.first += 1;
        self.record_finished(record);
    }

    pub fn release_ranks(&mut self) {
        self.ranks.release(|id| id >= self.first || self.stragglers.contains_key(&MessageId(id)));
    }

    /// A message that is still in flight.
    #[inline]
    pub fn get(&mut self, id: MessageId) -> Option<InFlight<'_>> {
        let Some(index) = id.0.checked_sub(self.first) else {
            let (record, payload) = self.stragglers.get_mut(&id)?;
            return Some(InFlight { record, payload });
        };
        let record = self.window.get_mut(index as usize).filter(|record| is_in_flight(record))?;
        Some(InFlight { record, payload: self.payloads.get_mut(index as usize)? })
    }

    /// Gives a message its fate, unless it has one.
    #[inline(always)]
    pub fn set_fate(&mut self, id: MessageId, fate: Fate, mut record: impl FnMut(&MessageRecord)) {
        let Some(message) = self.get(id) else { return };
        message.record.fate = fate;
        *message.payload = Payload::Null;
        if let Fate::Lost { .. } = fate {
            let lost = *message.record;
            if let Some(observed) = &mut self.observed {
                observed.losses.push(lost);
            }
        }
        if let Some(log) = &mut self.log {
            log.note_fate(id, fate);
        }
        self.in_flight -= 1;
        if id.0 == self.first {
            self.record_finished(record);
        } else if id.0 < self.first
            && let Some((straggler, _)) = self.stragglers.remove(&id)
        {
            record(&straggler);
        }
    }

    #[inline]
    fn record_finished(&mut self, mut record: impl FnMut(&MessageRecord)) {
        while let Some(message) = self.window.front().filter(|message| !is_in_flight(message)) {
            record(message);
            self.window.pop_front();
            self.payloads.pop_front();
            self.first += 1;
        }
    }

    /// Records all that is left, at the end of the run.
    pub fn close(self, record: impl FnMut(&MessageRecord)) {
        self.stragglers.values().map(|(message, _)| message).chain(&self.window).for_each(record);
    }

    /// From now on, keeps the lost and the falsified messages until they are taken.
    pub fn observe(&mut self) {
        self.observed.get_or_insert_default();
    }

    /// Gives a message in flight the payload that an attacker has made.
    pub fn replace_payload(&mut self, id: MessageId, payload: Payload) {
        if let Some(log) = &mut self.log {
            log.note_falsified(id, &payload);
        }
        if let Some(message) = self.get(id) {
            *message.payload = payload;
        }
    }

    pub fn note_falsified(&mut self, id: MessageId) {
        if let Some(observed) = &mut self.observed {
            observed.falsified.insert(id);
        }
    }

    pub fn take_falsified(&mut self, id: MessageId) -> bool {
        self.observed.as_mut().is_some_and(|observed| observed.falsified.remove(&id))
    }

    pub fn take_losses(&mut self) -> Vec<MessageRecord> {
        self.observed.as_mut().map(|it| std::mem::take(&mut it.losses)).unwrap_or_default()
    }
}
