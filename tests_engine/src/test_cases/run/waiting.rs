//! The executions of one test that wait for a packet or a timeout, indexed so that a packet visits few of them.

use std::collections::{BTreeMap, BTreeSet};

use dissector::Address;
use frame::Timestamp;
use smallvec::SmallVec;

use super::execution::Execution;
use super::matching::PacketInput;
use super::scheduler::Subscription;
use crate::expression::KindSet;
use crate::test_cases::case::{Action, Step, TestCase};

/// An execution of a passive run.
#[derive(Clone)]
pub(super) struct Exchange {
    /// Increases with the age of the start.
    pub id: u64,
    pub execution: Execution,
    /// The number of equivalent exchanges that this one stands for, at least 1.
    pub count: u64,
    /// The senders for which a copy of this exchange has continued from its current step.
    pub forked_senders: BTreeSet<Address>,
}

/// The node that must send or receive a packet for a step to select it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Endpoint {
    Any,
    Sender(Address),
    Receiver(Address),
}

struct Entry {
    exchange: Exchange,
    /// The step in which the exchange was inserted.
    step: usize,
    endpoint: Endpoint,
    /// The site and the deadline.
    timer: (u16, Timestamp),
}

#[derive(Default)]
pub(super) struct WaitingExchanges {
    entries: BTreeMap<u64, Box<Entry>>,
    by_endpoint: BTreeSet<(Endpoint, u64)>,
    by_timer: BTreeSet<((u16, Timestamp), u64)>,
    /// The number of exchanges in each step.
    step_counts: Vec<u32>,
}

impl WaitingExchanges {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Oldest first.
    pub fn iter(&self) -> impl Iterator<Item = &Exchange> {
        self.entries.values().map(|entry| &entry.exchange)
    }

    /// A change of the step or the clock needs [`Self::remove`] and [`Self::insert`].
    pub fn get_mut(&mut self, id: u64) -> Option<&mut Exchange> {
        Some(&mut self.entries.get_mut(&id)?.exchange)
    }

    pub fn insert(&mut self, case: &TestCase, exchange: Exchange) {
        let (id, execution) = (exchange.id, &exchange.execution);
        let (endpoint, timer) =
            (find_endpoint(case, execution), (execution.site().unwrap_or(0), execution.deadline(case)));
        self.step_counts.resize(case.steps.len(), 0);
        let step = execution.current.step;
        self.step_counts[step] += 1;
        self.by_endpoint.insert((endpoint, id));
        self.by_timer.insert((timer, id));
        self.entries.insert(id, Box::new(Entry { exchange, step, endpoint, timer }));
    }

    pub fn remove(&mut self, id: u64) -> Option<Exchange> {
        let Entry { exchange, step, endpoint, timer } = *self.entries.remove(&id)?;
        self.step_counts[step] -= 1;
        self.by_endpoint.remove(&(endpoint, id));
        self.by_timer.remove(&(timer, id));
        Some(exchange)
    }

    pub fn pop_oldest(&mut self) -> Option<Exchange> {
        self.remove(*self.entries.keys().next()?)
    }

    /// Removes an exchange at `site` whose deadline is before `now`.
    pub fn pop_expired(&mut self, site: u16, now: Timestamp) -> Option<Exchange> {
        let (_, id) = *self.by_timer.range(((site, Timestamp::MIN), 0)..((site, now), 0)).next()?;
        self.remove(id)
    }

    /// Removes the exchange that waits in the same step as `execution`, with the same roles.
    pub fn pop_equivalent(&mut self, case: &TestCase, execution: &Execution) -> Option<Exchange> {
        let is_equivalent = |id: &u64| {
            self.entries.get(id).is_some_and(|entry| entry.exchange.execution.is_equivalent(execution, case))
        };
        let id = self.list_ids(find_endpoint(case, execution)).find(is_equivalent)?;
        self.remove(id)
    }

    /// The ids of the exchanges whose step may select the packet, newest first.
    pub fn list_candidates(&self, input: PacketInput<'_>) -> SmallVec<u64, 8> {
        if self.entries.is_empty() {
            return SmallVec::new();
        }
        let sender = input.resolve_sender().map(Endpoint::Sender);
        let receiver = input.resolve_address(input.observed.receiver).map(Endpoint::Receiver);
        let endpoints = [Some(Endpoint::Any), sender, receiver].into_iter().flatten();
        let mut ids: SmallVec<u64, 8> = endpoints.flat_map(|endpoint| self.list_ids(endpoint)).collect();
        ids.sort_unstable_by(|first, second| second.cmp(first));
        ids
    }

    pub fn subscription(&self, case: &TestCase) -> Option<Subscription> {
        let steps = case.steps.iter().zip(&self.step_counts).filter(|(_, count)| **count > 0);
        let kinds = steps.fold(KindSet::NONE, |kinds, (step, _)| kinds | step.kinds());
        let find_first_timer =
            |site: u16| self.by_timer.range(((site, Timestamp::MIN), 0)..).next().map(|(timer, _)| *timer);
        let first_timers =
            std::iter::successors(find_first_timer(0), |(site, _)| find_first_timer(site.checked_add(1)?));
        Some(Subscription { kinds, deadline: first_timers.map(|(_, deadline)| deadline).min()? })
    }

    fn list_ids(&self, endpoint: Endpoint) -> impl Iterator<Item = u64> {
        self.by_endpoint.range((endpoint, 0)..=(endpoint, u64::MAX)).map(|(_, id)| *id)
    }
}

/// A short address is not a key, because the node can later be known by its extended one.
fn find_endpoint(case: &TestCase, execution: &Execution) -> Endpoint {
    let Some(Step { action: Action::Expect(expect), .. }) = execution.current_step(case) else { return Endpoint::Any };
    let ([branch], false) = (&expect.branches[..], execution.may_replace_previous_match(expect)) else {
        return Endpoint::Any;
    };
    let find_address =
        |role: Option<usize>| execution.role_address(role?).filter(|address| address.extended().is_some());
    let sender = find_address(branch.selector.from).map(Endpoint::Sender);
    sender.or(find_address(branch.selector.to).map(Endpoint::Receiver)).unwrap_or(Endpoint::Any)
}
