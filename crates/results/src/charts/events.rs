//! Events as spans of time.

use std::collections::{BTreeMap, VecDeque};

use gridloom_core::Time;
use gridloom_core::record::EventRecord;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

const MOST_SPANS: usize = 2000;
/// Of the later events of one kind, no more spans than this are kept apart.
const MOST_LATER_SPANS: usize = 200;
/// A partition's target lists its nodes, of which there may be thousands.
const LONGEST_TARGET: usize = 120;

/// One event at one target.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Span {
    /// The kind, as in the events table.
    pub kind: String,
    /// What it acted on.
    pub target: String,
    /// When it began.
    pub from_s: f64,
    /// When it ended, if it did.
    pub until_s: Option<f64>,
}

#[derive(Debug, Default)]
pub(crate) struct Spans {
    pub kept: Vec<Span>,
    pub in_all: u64,
    /// By kind and target, the kept spans that have not ended.
    open: FxHashMap<(String, String), VecDeque<usize>>,
    /// By kind, the events that came after the kept ones.
    later: BTreeMap<String, MergedSpans>,
}

/// The spans in which any of some events held. Once there are too many, short gaps are closed.
#[derive(Debug, Default)]
struct MergedSpans {
    spans: Vec<MergedSpan>,
    holding: u64,
    /// No gap of this length or less is kept.
    closed_gap: Time,
}

#[derive(Debug)]
struct MergedSpan {
    from: Time,
    until: Option<Time>,
    events: u64,
}

impl MergedSpans {
    fn begin(&mut self, now: Time) {
        self.holding += 1;
        self.spans.push(MergedSpan { from: now, until: None, events: 1 });
        self.close_gaps();
        while self.spans.len() > MOST_LATER_SPANS {
            self.closed_gap = self.closed_gap + self.closed_gap.max(Time::TICK);
            self.close_gaps();
        }
    }

    fn close_gaps(&mut self) {
        self.spans.dedup_by(|next, span| {
            let joins = span.until.is_none_or(|until| next.from - until <= self.closed_gap);
            if joins {
                span.until = next.until;
                span.events += next.events;
            }
            joins
        });
    }

    fn end(&mut self, now: Time) {
        if let (Some(fewer), Some(span)) = (self.holding.checked_sub(1), self.spans.last_mut()) {
            self.holding = fewer;
            span.until = (fewer == 0).then_some(now);
        }
    }
}

impl Spans {
    pub fn add(&mut self, now: Time, &EventRecord { kind, target, begins, .. }: &EventRecord<'_>) {
        let key = || (kind.to_owned(), target.to_owned());
        // A rogue master gives one command, so it lasts no time unless the scenario ends it later.
        let is_moment = kind == "inject";
        self.in_all += u64::from(begins);
        if !begins {
            let take = if is_moment { VecDeque::pop_back } else { VecDeque::pop_front };
            if let Some(index) = self.open.get_mut(&key()).and_then(take) {
                self.kept[index].until_s = Some(now.secs_f64());
            } else if let Some(cover) = self.later.get_mut(kind) {
                cover.end(now);
            }
        } else if self.kept.len() < MOST_SPANS {
            self.open.entry(key()).or_default().push_back(self.kept.len());
            let target = match target.char_indices().nth(LONGEST_TARGET) {
                Some((end, _)) => format!("{}…", &target[..end]),
                None => target.to_owned(),
            };
            self.kept.push(Span {
                kind: kind.into(),
                target,
                from_s: now.secs_f64(),
                until_s: is_moment.then(|| now.secs_f64()),
            });
        } else {
            let cover = self.later.entry(kind.to_owned()).or_default();
            cover.begin(now);
            if is_moment {
                cover.end(now);
            }
        }
    }

    /// The events that were not kept. In place of a target, each span tells how many it covers.
    pub fn later(&self) -> Vec<Span> {
        let spans = self.later.iter().flat_map(|(kind, cover)| {
            cover.spans.iter().map(|span| Span {
                kind: kind.clone(),
                target: format!("{} more", span.events),
                from_s: span.from.secs_f64(),
                until_s: span.until.map(Time::secs_f64),
            })
        });
        spans.collect()
    }
}
