//! A queue of items that are due at given instants.

mod wheel;

use std::collections::VecDeque;

use self::wheel::Wheel;
use crate::Time;

/// An item joins the sorted list if it belongs this near its end.
const MOST_OVERTAKEN: usize = 8;
/// A slot of up to this many items is sorted, and a larger one is split.
const SMALL_SLOT: usize = 16;
/// A large queue sorts one item in this many at a time, so that the next few can be seen.
const SORTED_SHARE: usize = 256;
/// An item that belongs among them sends them back to the wheel, so their number must be bounded.
const MOST_SORTED: usize = 256;

/// Gives items back by time, and those of one time in the order pushed.
///
/// The first items are kept sorted. Periodic timers and fixed delays push in nearly rising order of
/// time, and need no more than that. Otherwise later items wait in a timing wheel.
#[derive(Debug)]
pub struct EventQueue<T> {
    sorted: VecDeque<Queued<T>>,
    /// Items up to this time are sorted, and all later ones are in the wheel.
    boundary: Time,
    wheel: Wheel<T>,
    /// The latest time of an item that was taken. It is never past the boundary.
    present: Time,
    pushed: u64,
    /// The time of the item that joined the wheel last, and how many have done so in rising order.
    rising: (Time, usize),
}

#[derive(Debug)]
struct Queued<T> {
    at: Time,
    sequence: u64,
    item: T,
}

impl<T> Default for EventQueue<T> {
    fn default() -> Self {
        let (sorted, wheel, rising) = Default::default();
        EventQueue { sorted, boundary: Time::MAX, wheel, present: Time::ZERO, pushed: 0, rising }
    }
}

impl<T> EventQueue<T> {
    /// Adds an item that is due at `at`.
    #[inline]
    pub fn push(&mut self, at: Time, item: T) {
        let entry = Queued { at, sequence: self.pushed, item };
        self.pushed += 1;
        if at > self.boundary {
            self.rising = (at, (self.rising.1 + 1) * usize::from(at >= self.rising.0));
            self.wheel.add(self.present, entry);
        } else if self.sorted.back().is_none_or(|last| last.at <= at) {
            self.sorted.push_back(entry);
        } else {
            self.push_out_of_order(entry);
        }
    }

    fn push_out_of_order(&mut self, entry: Queued<T>) {
        let far = self.sorted.get(self.sorted.len().wrapping_sub(MOST_OVERTAKEN + 1));
        if far.is_some_and(|far| far.at > entry.at) {
            let place = self.sorted.partition_point(|it| it.at <= entry.at);
            if place <= (self.wheel.len / SORTED_SHARE).min(MOST_SORTED) {
                return self.sorted.insert(place, entry);
            }
            let due = self.sorted.partition_point(|it| it.at <= self.present);
            self.sorted.drain(due..).for_each(|it| self.wheel.add(self.present, it));
            (self.boundary, self.rising.1) = (self.present, 0);
            if entry.at > self.boundary {
                return self.wheel.add(self.present, entry);
            }
        }
        insert(&mut self.sorted, entry);
    }

    /// Fills the sorted list, which must be empty, when the wheel's first item is due.
    fn sort_next(&mut self) {
        let EventQueue { sorted, boundary, wheel, present, rising, .. } = self;
        // Once the times have settled into rising order, the wheel is no longer needed.
        let has_settled = rising.1 > SMALL_SLOT + wheel.len;
        let wanted =
            if has_settled { wheel.len } else { (wheel.len / SORTED_SHARE).min(MOST_SORTED) };
        *present = wheel.earliest;
        while let Some((count, end)) = wheel.first_slot()
            && sorted.len() <= wanted
        {
            if count <= SMALL_SLOT {
                wheel.open_first_slot(|_, items| items.drain(..).for_each(|it| insert(sorted, it)));
                *boundary = end;
            } else if count <= wanted {
                wheel.open_first_slot(|_, items| {
                    items.sort_unstable_by_key(|it| (it.at, it.sequence));
                    sorted.extend(items.drain(..));
                });
                *boundary = end;
            } else if sorted.is_empty() {
                wheel.open_first_slot(|wheel, items| {
                    for entry in items.drain(..) {
                        if entry.at == *present {
                            sorted.push_back(entry);
                        } else {
                            wheel.add(*present, entry);
                        }
                    }
                });
                *boundary = *present;
            } else {
                break;
            }
        }
        if wheel.len == 0 {
            *boundary = Time::MAX;
        }
    }

    /// When the first item is due; [`Time::MAX`] if there is none.
    #[inline]
    pub fn next_time(&self) -> Time {
        self.sorted.front().map_or(self.wheel.earliest, |entry| entry.at)
    }

    /// Takes the first item if it is due at or before `now`.
    pub fn pop_due(&mut self, now: Time) -> Option<T> {
        self.pop_due_among(now, u64::MAX)
    }

    /// Like [`pop_due`](Self::pop_due), but only among the first `count` items ever pushed.
    #[inline]
    pub(crate) fn pop_due_among(&mut self, now: Time, count: u64) -> Option<T> {
        if self.sorted.is_empty() && self.wheel.earliest <= now && self.wheel.len > 0 {
            self.sort_next();
        }
        let entry = self.sorted.pop_front_if(|entry| entry.at <= now && entry.sequence < count)?;
        self.present = self.present.max(entry.at);
        Some(entry.item)
    }

    /// The next few items, the earliest first.
    pub(crate) fn upcoming(&self) -> impl Iterator<Item = &T> {
        self.sorted.iter().map(|entry| &entry.item)
    }

    /// Drops the items that `keep` turns down.
    pub(crate) fn retain(&mut self, keep: impl Fn(&T) -> bool) {
        self.sorted.retain(|entry| keep(&entry.item));
        let later = std::mem::take(&mut self.wheel).into_items().filter(|it| keep(&it.item));
        later.for_each(|entry| self.wheel.add(self.present, entry));
    }

    /// How many items were ever pushed.
    pub fn pushed(&self) -> u64 {
        self.pushed
    }

    /// How many items wait.
    pub fn len(&self) -> usize {
        self.sorted.len() + self.wheel.len
    }

    /// Whether nothing waits.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

/// Puts an entry behind all that are not later, searching from the end.
#[inline]
fn insert<T>(sorted: &mut VecDeque<Queued<T>>, entry: Queued<T>) {
    let (at, mut place) = (entry.at, sorted.len());
    sorted.push_back(entry);
    while place > 0 && sorted[place - 1].at > at {
        sorted.swap(place - 1, place);
        place -= 1;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::Random;

    #[test]
    fn agrees_with_a_sorted_set_as_it_grows_and_drains() {
        let cases = [(5, 10), (50, 1000), (20_000, 30), (20_000, 1_000_000), (3000, 1 << 45)];
        for (size, spread) in cases {
            let mut random = Random::new(spread, "queue");
            let (mut queue, mut plain, mut now) =
                (EventQueue::default(), BTreeSet::new(), Time::ZERO);
            for round in 0..200_000u64 {
                let is_growing = plain.len() < size && round % 100_000 < 70_000;
                if random.chance(if is_growing { 0.8 } else { 0.1 }) {
                    let reach = 1 + random.below(spread);
                    let at = match random.below(200) {
                        _ if round % 50_000 > 35_000 => now + Time::from_nanos(spread),
                        0 => now.saturating_sub(Time::from_nanos(reach)),
                        _ => now + Time::from_nanos(random.below(reach)),
                    };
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
