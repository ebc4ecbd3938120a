//! A hierarchical timing wheel (Varghese and Lauck, 1987), which holds items unsorted by the
//! leading digits of their times.

use super::Queued;
use crate::Time;

const DIGIT_BITS: u32 = 6;
const DIGITS: usize = 1 << DIGIT_BITS;
const LEVELS: usize = u64::BITS.div_ceil(DIGIT_BITS) as usize;
/// A slot keeps room for so many items. In turn each slot may hold nearly all of them.
const KEPT_ROOM: usize = 64;

/// An item's level is the highest digit in which its time differs from the present, and its slot is
/// that digit. So the slots are in the order of time, until the present reaches one.
#[derive(Debug)]
pub(super) struct Wheel<T> {
    /// Level by level, as far as they have been used.
    slots: Vec<Slot<T>>,
    /// A bit for each slot that holds items, and one for each level that has such a slot.
    occupied: [u64; LEVELS],
    occupied_levels: u32,
    /// The time of the first item; [`Time::MAX`] if there is none.
    pub earliest: Time,
    pub len: usize,
}

#[derive(Debug)]
struct Slot<T> {
    items: Vec<Queued<T>>,
    earliest: Time,
}

impl<T> Default for Wheel<T> {
    fn default() -> Self {
        let (slots, occupied) = Default::default();
        Wheel { slots, occupied, occupied_levels: 0, earliest: Time::MAX, len: 0 }
    }
}

impl<T> Wheel<T> {
    /// For an item after the `present`, which must be before every slot that holds any.
    #[inline]
    pub fn add(&mut self, present: Time, entry: Queued<T>) {
        let level = (entry.at.nanos() ^ present.nanos()).ilog2() / DIGIT_BITS;
        let digit = (entry.at.nanos() >> (level * DIGIT_BITS)) as usize % DIGITS;
        let index = level as usize * DIGITS + digit;
        if index >= self.slots.len() {
            self.slots.resize_with(index + 1, || Slot { items: Vec::new(), earliest: Time::MAX });
        }
        self.occupied[level as usize] |= 1 << digit;
        self.occupied_levels |= 1 << level;
        self.earliest = self.earliest.min(entry.at);
        self.len += 1;
        let slot = &mut self.slots[index];
        slot.earliest = slot.earliest.min(entry.at);
        slot.items.push(entry);
    }

    fn first_index(&self) -> Option<usize> {
        let level = self.occupied_levels.trailing_zeros() as usize;
        Some(level * DIGITS + self.occupied.get(level)?.trailing_zeros() as usize)
    }

    /// How many items the first slot holds, and the last instant that belongs to it.
    pub fn first_slot(&self) -> Option<(usize, Time)> {
        let index = self.first_index()?;
        let lower_digits = (1 << ((index / DIGITS) as u32 * DIGIT_BITS)) - 1;
        Some((
            self.slots[index].items.len(),
            Time::from_nanos(self.earliest.nanos() | lower_digits),
        ))
    }

    /// Empties the first slot. `take` must drain its items, and may add them again to lower levels.
    pub fn open_first_slot(&mut self, take: impl FnOnce(&mut Self, &mut Vec<Queued<T>>)) {
        let Some(index) = self.first_index() else { return };
        let (level, slot) = (index / DIGITS, &mut self.slots[index]);
        let mut items = std::mem::take(&mut slot.items);
        slot.earliest = Time::MAX;
        self.len -= items.len();
        self.occupied[level] &= !(1 << (index % DIGITS));
        self.occupied_levels &= !(u32::from(self.occupied[level] == 0) << level);
        self.earliest = self.first_index().map_or(Time::MAX, |next| self.slots[next].earliest);
        take(self, &mut items);
        if items.capacity() <= KEPT_ROOM {
            self.slots[index].items = items;
        }
    }

    /// Those of one time come in the order in which they were added.
    pub fn into_items(self) -> impl Iterator<Item = Queued<T>> {
        self.slots.into_iter().flat_map(|slot| slot.items)
    }
}
