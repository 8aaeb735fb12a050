//! Keeps the exchanges that have ended, in bounded memory.
//!
//! Whether a rule's violation counts is known only when the report is built. So exchanges that would always get the
//! same verdict form a class, of which only the first is stored.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};

use dissector::Address;
use smallvec::SmallVec;

use super::execution::{Interruption, NetworkKey};
use super::waiting::Exchange;
use crate::Verdict;
use crate::findings::GroupId;
use crate::test_cases::case::TestCase;

/// The number of exchanges that can still receive a late violation.
const MAX_RECENT_COUNT: usize = 32;
/// Above this number of classes, exchanges without a violation are no longer distinguished by their nodes.
const MAX_CLASS_COUNT: usize = 16_384;
const MAX_UNREQUESTED_CLASS_COUNT: usize = 256;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ClassKey {
    network_key: Option<NetworkKey>,
    nodes: SmallVec<Address, 4>,
    /// A bit for each verdict that a step has.
    step_verdicts: u8,
    interruption: Option<Interruption>,
    has_unverified_frame: bool,
    /// The last step, and the branch that it took.
    end: Option<(usize, Option<usize>)>,
    violations: Vec<GroupId>,
}

pub(super) struct ExchangeLog {
    recent: VecDeque<Exchange>,
    classes: BTreeMap<ClassKey, Exchange>,
    max_class_count: usize,
}

impl ExchangeLog {
    pub fn new(is_requested: bool) -> Self {
        let max_class_count = if is_requested { MAX_CLASS_COUNT } else { MAX_UNREQUESTED_CLASS_COUNT };
        Self { recent: VecDeque::new(), classes: BTreeMap::new(), max_class_count }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Exchange> {
        self.classes.values().chain(&self.recent)
    }

    pub fn find_recent_mut(&mut self, id: u64) -> Option<&mut Exchange> {
        self.recent.iter_mut().rfind(|exchange| exchange.id == id)
    }

    pub fn push(&mut self, case: &TestCase, exchange: Exchange) {
        self.recent.push_back(exchange);
        let Some(oldest) = (self.recent.len() > MAX_RECENT_COUNT).then(|| self.recent.pop_front()).flatten() else {
            return;
        };
        let execution = &oldest.execution;
        let mut key = ClassKey {
            network_key: execution.network_key,
            nodes: execution.list_nodes(case),
            step_verdicts: execution.results.iter().fold(0, |bits, result| bits | 1 << result.verdict as u8),
            interruption: execution.interruption,
            has_unverified_frame: execution.has_unverified_frame,
            end: execution.results.last().map(|result| (result.step, result.branch)),
            violations: execution.violations.keys().copied().collect(),
        };
        if self.classes.len() >= self.max_class_count
            && !self.classes.contains_key(&key)
            && execution.verdict() != Verdict::Fail
        {
            key.nodes.clear();
        }
        match self.classes.entry(key) {
            Entry::Occupied(mut class) => class.get_mut().count += oldest.count,
            Entry::Vacant(class) => _ = class.insert(oldest),
        }
    }
}
