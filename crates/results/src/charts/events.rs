//! Faults, attacks and other events as spans of time.

use std::collections::VecDeque;

use gridloom_core::Time;
use gridloom_core::record::EventRecord;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

const MOST_SPANS: usize = 2000;
/// A partition's target lists its nodes, of which there may be thousands.
const LONGEST_TARGET: usize = 120;

/// One event at one target.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Span {
    /// The kind, as in the events table.
    pub kind: String,
    /// What it struck.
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
}

impl Spans {
    pub fn add(&mut self, now: Time, &EventRecord { kind, target, begins }: &EventRecord<'_>) {
        let key = || (kind.to_owned(), target.to_owned());
        self.in_all += u64::from(begins);
        if !begins {
            if let Some(index) = self.open.get_mut(&key()).and_then(VecDeque::pop_front) {
                self.kept[index].until_s = Some(now.secs_f64());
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
                until_s: None,
            });
        }
    }
}
