//! Collections that stay quick and small with many feeders.

use std::hash::{BuildHasher, Hash};

use gridloom_core::Time;
use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

/// A fixed number of values in a binary tree, each inner node combining its two children. The
/// result depends only on the present values, never on the order in which they were set.
pub struct SegmentTree<T> {
    /// The root is at 1, and the values fill the second half.
    nodes: Vec<T>,
}

impl<T: Copy> SegmentTree<T> {
    /// `neutral` must leave alone whatever it is combined with.
    pub fn new(len: usize, neutral: T) -> Self {
        SegmentTree { nodes: vec![neutral; 2 * len.max(1)] }
    }

    #[inline]
    pub fn set(&mut self, index: usize, value: T, combine: impl Fn(T, T) -> T) {
        let mut at = self.nodes.len() / 2 + index;
        self.nodes[at] = value;
        while at > 1 {
            at /= 2;
            self.nodes[at] = combine(self.nodes[2 * at], self.nodes[2 * at + 1]);
        }
    }

    pub fn get(&self, index: usize) -> T {
        self.nodes[self.nodes.len() / 2 + index]
    }

    #[inline]
    pub fn result(&self) -> T {
        self.nodes[1]
    }
}

/// When each of a fixed number of things is next due. Unlike a queue it keeps no void entries,
/// however often an instant is announced anew.
pub struct DueTimes(SegmentTree<(Time, usize)>);

impl DueTimes {
    pub fn new(len: usize) -> Self {
        DueTimes(SegmentTree::new(len, (Time::MAX, 0)))
    }

    #[inline]
    pub fn set(&mut self, index: usize, due: Time) {
        self.0.set(index, (due, index), Ord::min);
    }

    /// Makes a thing due no later than `due`.
    pub fn hasten(&mut self, index: usize, due: Time) {
        self.set(index, self.0.get(index).0.min(due));
    }

    #[inline]
    pub fn next_time(&self) -> Time {
        self.0.result().0
    }

    /// The first thing that is due at or before `now`. It stays due until it is set anew.
    #[inline]
    pub fn due(&self, now: Time) -> Option<usize> {
        let (time, index) = self.0.result();
        (time <= now && time < Time::MAX).then_some(index)
    }
}

/// Indices that wait for work, each at most once.
pub struct WorkList {
    waiting: Vec<usize>,
    listed: Vec<bool>,
}

impl WorkList {
    /// All of `0..len`.
    pub fn full(len: usize) -> Self {
        WorkList { waiting: (0..len).rev().collect(), listed: vec![true; len] }
    }

    #[inline]
    pub fn push(&mut self, index: usize) {
        if !std::mem::replace(&mut self.listed[index], true) {
            self.waiting.push(index);
        }
    }

    #[inline]
    pub fn pop(&mut self) -> Option<usize> {
        self.waiting.pop().inspect(|&index| self.listed[index] = false)
    }

    pub fn waiting(&self) -> &[usize] {
        &self.waiting
    }
}

/// Finds the items of a list by their keys, which only the list holds.
#[derive(Default)]
pub struct KeyIndex(HashTable<u32>);

impl KeyIndex {
    pub fn find<K: Hash + Eq>(&self, key: K, key_at: impl Fn(usize) -> K) -> Option<usize> {
        let found = self.0.find(FxBuildHasher.hash_one(&key), |&it| key_at(it as usize) == key);
        found.map(|&it| it as usize)
    }

    /// Enters an item, in place of any other with its key.
    pub fn insert<K: Hash + Eq>(&mut self, index: usize, key_at: impl Fn(usize) -> K) {
        let key = key_at(index);
        let hash_at = |&it: &u32| FxBuildHasher.hash_one(key_at(it as usize));
        let has_key = |&it: &u32| key_at(it as usize) == key;
        self.0.entry(FxBuildHasher.hash_one(&key), has_key, hash_at).insert(index as u32);
    }
}

#[cfg(test)]
mod tests {
    use gridloom_core::Random;

    use super::*;

    #[test]
    fn an_agenda_of_any_size_gives_the_earliest_and_then_the_first() {
        let mut random = Random::new(1, "agenda");
        for len in 1..20 {
            let (mut due_times, mut times) = (DueTimes::new(len), vec![Time::MAX; len]);
            for _ in 0..100 {
                let index = random.below(len as u64) as usize;
                times[index] = Time::from_secs(random.below(10));
                due_times.set(index, times[index]);
                assert_eq!(due_times.due(Time::LIMIT), (0..len).min_by_key(|&index| times[index]));
            }
        }
    }
}
