//! Bounded histories, for rules that compare a packet with earlier ones.

use std::collections::{VecDeque, vec_deque};
use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashMap};

/// The latest `DEPTH` records for each key. All records are cleared when a new key exceeds `MAX_KEYS`.
pub(super) struct BoundedHistories<K, V, const DEPTH: usize>(FxHashMap<K, VecDeque<V>>);

impl<K, V, const DEPTH: usize> Default for BoundedHistories<K, V, DEPTH> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<K: Eq + Hash, V, const DEPTH: usize> BoundedHistories<K, V, DEPTH> {
    const MAX_KEYS: usize = 4096;

    /// The records of `key`, newest first.
    pub fn iter(&self, key: &K) -> vec_deque::Iter<'_, V> {
        self.0.get(key).map(VecDeque::iter).unwrap_or_default()
    }

    pub fn iter_mut(&mut self, key: &K) -> vec_deque::IterMut<'_, V> {
        self.0.get_mut(key).map(VecDeque::iter_mut).unwrap_or_default()
    }

    pub fn push(&mut self, key: K, record: V) {
        if self.0.len() >= Self::MAX_KEYS && !self.0.contains_key(&key) {
            self.0.clear();
        }
        let records = self.0.entry(key).or_default();
        records.truncate(DEPTH - 1);
        records.push_front(record);
    }
}

/// Hashes a payload that is only compared for equality, so that it need not be stored.
pub(super) fn compute_digest(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}
