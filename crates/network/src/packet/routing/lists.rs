//! A sorted list for each node, all in one allocation.

use std::ops::Range;

use gridloom_core::NodeId;

/// A list that outgrows its place moves to the end, with room to double.
pub(super) struct SortedLists<T> {
    items: Vec<T>,
    places: Vec<Place>,
}

#[derive(Clone, Copy, Default)]
struct Place {
    start: u32,
    len: u32,
    room: u32,
}

impl Place {
    fn span(self) -> Range<usize> {
        self.start as usize..(self.start + self.len) as usize
    }
}

impl<T: Copy + Ord> SortedLists<T> {
    pub fn new(nodes: usize, entries: impl Iterator<Item = (NodeId, T)> + Clone) -> Self {
        let mut places = vec![Place::default(); nodes];
        entries.clone().for_each(|(node, _)| places[node.index()].room += 1);
        let mut total = 0;
        for place in &mut places {
            place.start = total;
            total += place.room;
        }
        let filler = entries.clone().next().map(|(_, item)| item);
        let mut items = filler.map_or(Vec::new(), |item| vec![item; total as usize]);
        entries.for_each(|(node, item)| {
            let place = &mut places[node.index()];
            items[place.span().end] = item;
            place.len += 1;
        });
        places.iter().for_each(|place| items[place.span()].sort_unstable());
        SortedLists { items, places }
    }

    #[inline]
    pub fn of(&self, node: NodeId) -> &[T] {
        &self.items[self.places[node.index()].span()]
    }

    /// Takes out entries, which are sorted and present. No item moves twice.
    pub fn remove(&mut self, entries: &[(NodeId, T)]) {
        for gone in entries.chunk_by(|a, b| a.0 == b.0) {
            let place = &mut self.places[gone[0].0.index()];
            let list = &mut self.items[place.span()];
            let mut from = 0;
            for (gaps, (_, item)) in gone.iter().enumerate() {
                let at = from + list[from..].partition_point(|other| other < item);
                debug_assert!(list[at] == *item);
                if gaps > 0 {
                    list.copy_within(from..at, from - gaps);
                }
                from = at + 1;
            }
            list.copy_within(from.., from - gone.len());
            place.len -= gone.len() as u32;
        }
    }

    /// Adds entries, which are sorted. No item moves twice within its list.
    pub fn insert(&mut self, entries: &[(NodeId, T)]) {
        for new in entries.chunk_by(|a, b| a.0 == b.0) {
            let place = &mut self.places[new[0].0.index()];
            let (old, len) = (place.span(), place.len + new.len() as u32);
            if len > place.room {
                (place.start, place.room) = (self.items.len() as u32, 2 * len);
                self.items.extend_from_within(old.clone());
                self.items.resize((place.start + place.room) as usize, new[0].1);
            }
            place.len = len;
            let (list, mut end) = (&mut self.items[place.span()], old.len());
            for (before, &(_, item)) in new.iter().enumerate().rev() {
                let at = list[..end].partition_point(|other| *other < item);
                list.copy_within(at..end, at + before + 1);
                list[at + before] = item;
                end = at;
            }
        }
    }
}
