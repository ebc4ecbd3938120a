//! A queue of items that are due at given instants.

use std::cmp::Ordering;
use std::collections::{BinaryHeap, VecDeque};

use crate::Time;

/// An item joins the sorted list if it belongs this near its end.
const MOST_OVERTAKEN: usize = 8;
/// A heap of this many items stays in the processor's cache.
const SMALL_HEAP: usize = 1024;
/// A large queue sorts one part in this many at a time.
const PARTS: usize = 8;

/// Gives items back by time, and those of one time in the order pushed.
///
/// Periodic timers and fixed delays push in nearly rising order of time, and bypass the heap. If
/// the heap grows large all the same, its later items are left unsorted until their turn is near.
#[derive(Debug)]
pub struct EventQueue<T> {
    rising: VecDeque<Queued<T>>,
    heap: BinaryHeap<Queued<T>>,
    /// These come after all the others, of which there is always one.
    later: Vec<Queued<T>>,
    /// New items from this time on join `later`, unless that is empty.
    boundary: Time,
    pushed: u64,
}

#[derive(Debug)]
struct Queued<T> {
    at: Time,
    sequence: u64,
    item: T,
}

impl<T> Default for EventQueue<T> {
    fn default() -> Self {
        let (rising, heap, later) = Default::default();
        EventQueue { rising, heap, later, boundary: Time::MAX, pushed: 0 }
    }
}

impl<T> EventQueue<T> {
    /// Adds an item that is due at `at`.
    #[inline]
    pub fn push(&mut self, at: Time, item: T) {
        let sequence = self.pushed;
        self.pushed += 1;
        if !self.later.is_empty() && at >= self.boundary {
            self.later.push(Queued { at, sequence, item });
        } else if self.rising.back().is_none_or(|last| last.at <= at) {
            self.rising.push_back(Queued { at, sequence, item });
        } else {
            self.push_out_of_order(Queued { at, sequence, item });
        }
    }

    fn push_out_of_order(&mut self, entry: Queued<T>) {
        let mut place = self.rising.len();
        if self
            .rising
            .get(place.wrapping_sub(MOST_OVERTAKEN + 1))
            .is_some_and(|far| far.at > entry.at)
        {
            return self.push_on_heap(entry);
        }
        let at = entry.at;
        self.rising.push_back(entry);
        while place > 0 && self.rising[place - 1].at > at {
            self.rising.swap(place - 1, place);
            place -= 1;
        }
    }

    fn push_on_heap(&mut self, entry: Queued<T>) {
        self.heap.push(entry);
        if self.heap.len() > SMALL_HEAP.max(self.len() / PARTS) {
            self.later.extend(self.rising.drain(..).chain(self.heap.drain()));
            self.sort_next_part();
        }
    }

    /// Moves the first part of `later` to `rising`, which must be empty, as must the heap.
    #[cold]
    fn sort_next_part(&mut self) {
        let kept = self.later.len().saturating_sub(SMALL_HEAP.max(self.later.len() / PARTS));
        self.later.select_nth_unstable(kept);
        self.later[kept..].sort_unstable();
        self.boundary = self.later[kept].at;
        self.rising.extend(self.later.drain(kept..).rev());
    }

    /// When the first item is due; [`Time::MAX`] if there is none.
    pub fn next_time(&self) -> Time {
        let at = |entry: Option<&Queued<T>>| entry.map_or(Time::MAX, |entry| entry.at);
        at(self.rising.front()).min(at(self.heap.peek()))
    }

    /// Takes the first item if it is due at or before `now`.
    pub fn pop_due(&mut self, now: Time) -> Option<T> {
        self.pop_due_among(now, u64::MAX)
    }

    /// Like [`pop_due`](Self::pop_due), but only among the first `count` items ever pushed.
    #[inline]
    pub(crate) fn pop_due_among(&mut self, now: Time, count: u64) -> Option<T> {
        let due = |entry: &Queued<T>| entry.at <= now && entry.sequence < count;
        // Earlier entries are greater, and any entry is greater than none.
        let entry = if self.heap.is_empty() || self.rising.front() >= self.heap.peek() {
            self.rising.pop_front_if(|entry| due(entry))?
        } else {
            self.heap.peek().is_some_and(due).then(|| self.heap.pop())??
        };
        self.refill();
        Some(entry.item)
    }

    /// Items that are soon due, the earliest first. Others may come between them.
    pub(crate) fn upcoming(&self) -> impl Iterator<Item = &T> {
        self.rising.iter().map(|entry| &entry.item)
    }

    /// Drops the items that `keep` turns down.
    pub(crate) fn retain(&mut self, keep: impl Fn(&T) -> bool) {
        self.rising.retain(|entry| keep(&entry.item));
        self.heap.retain(|entry| keep(&entry.item));
        self.later.retain(|entry| keep(&entry.item));
        self.refill();
    }

    fn refill(&mut self) {
        if !self.later.is_empty() && self.rising.is_empty() && self.heap.is_empty() {
            self.sort_next_part();
        }
    }

    /// How many items were ever pushed.
    pub fn pushed(&self) -> u64 {
        self.pushed
    }

    /// How many items wait.
    pub fn len(&self) -> usize {
        self.rising.len() + self.heap.len() + self.later.len()
    }

    /// Whether nothing waits.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

/// Reversed, since `BinaryHeap` gives its greatest entry first.
impl<T> Ord for Queued<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        let key = |e: &Self| u128::from(e.at.nanos()) << 64 | u128::from(e.sequence);
        key(other).cmp(&key(self))
    }
}

impl<T> PartialOrd for Queued<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for Queued<T> {
    fn eq(&self, other: &Self) -> bool {
        self.sequence == other.sequence
    }
}

impl<T> Eq for Queued<T> {}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::Random;

    #[test]
    fn agrees_with_a_sorted_set_as_it_grows_and_drains() {
        for (size, spread) in [(5, 10), (50, 1000), (20_000, 30), (20_000, 1_000_000)] {
            let mut random = Random::new(spread, "queue");
            let (mut queue, mut plain, mut now) =
                (EventQueue::default(), BTreeSet::new(), Time::ZERO);
            for round in 0..200_000u64 {
                let is_growing = plain.len() < size && round % 100_000 < 70_000;
                if random.chance(if is_growing { 0.8 } else { 0.1 }) {
                    let reach = 1 + random.below(spread);
                    let at = now + Time::from_nanos(random.below(reach));
                    queue.push(at, round);
                    plain.insert((at, round));
                } else if let Some((at, item)) = plain.pop_first() {
                    assert_eq!((queue.next_time(), queue.pop_due(at)), (at, Some(item)));
                    now = at;
                }
                if round % 30_000 == 0 {
                    queue.retain(|item| item % 3 == 0);
                    plain.retain(|(_, item)| item % 3 == 0);
                }
                assert_eq!(queue.len(), plain.len());
            }
        }
    }
}
