//! Indexes the active passive runs by packet kind and deadline, so that a packet reaches only its subscribers.

use dissector::packet::Kind;
use frame::Timestamp;

use crate::expression::KindSet;

/// The packet kinds and the deadline that a run waits for.
#[derive(Clone, Copy)]
pub(super) struct Subscription {
    pub kinds: KindSet,
    pub deadline: Timestamp,
}

impl Subscription {
    const NONE: Self = Self { kinds: KindSet::NONE, deadline: Timestamp::MAX };

    pub fn join(self, other: Self) -> Self {
        Self { kinds: self.kinds | other.kinds, deadline: self.deadline.min(other.deadline) }
    }
}

/// Runs are identified by their index in the plan.
#[derive(Default)]
pub(super) struct RunScheduler {
    subscriptions: Vec<Subscription>,
    by_kind: Vec<Vec<usize>>,
    /// A lower bound on all deadlines.
    earliest_deadline: Timestamp,
}

impl RunScheduler {
    /// An item of `subscriptions` is `None` if that run has ended.
    pub fn new(subscriptions: impl Iterator<Item = Option<Subscription>>) -> Self {
        let subscriptions = subscriptions.map(|subscription| subscription.unwrap_or(Subscription::NONE)).collect();
        let mut scheduler = Self { subscriptions, by_kind: Vec::new(), earliest_deadline: Timestamp::MIN };
        scheduler.rebuild_index();
        scheduler
    }

    /// Calls `callback` for each run whose deadline is before `now`. `callback` returns the run's new subscription.
    pub fn for_each_expired(&mut self, now: Timestamp, mut callback: impl FnMut(usize) -> Option<Subscription>) {
        if now <= self.earliest_deadline {
            return;
        }
        let mut is_index_valid = true;
        for (index, subscription) in self.subscriptions.iter_mut().enumerate().filter(|(_, entry)| now > entry.deadline)
        {
            is_index_valid &= replace_subscription(subscription, callback(index));
        }
        self.earliest_deadline =
            self.subscriptions.iter().copied().fold(Subscription::NONE, Subscription::join).deadline;
        if !is_index_valid {
            self.rebuild_index();
        }
    }

    /// Calls `callback` for each run that subscribes to `kind`. `callback` returns the new subscription, or `None` if
    /// the run did not change.
    pub fn for_each_subscriber(&mut self, kind: Kind, mut callback: impl FnMut(usize) -> Option<Option<Subscription>>) {
        let mut is_index_valid = true;
        for &index in self.by_kind.get(kind as usize).into_iter().flatten() {
            if let Some(next) = callback(index) {
                is_index_valid &= replace_subscription(&mut self.subscriptions[index], next);
                self.earliest_deadline = self.earliest_deadline.min(self.subscriptions[index].deadline);
            }
        }
        if !is_index_valid {
            self.rebuild_index();
        }
    }

    #[cold]
    fn rebuild_index(&mut self) {
        let find_subscribers = |kind| {
            (0..self.subscriptions.len()).filter(|&index| self.subscriptions[index].kinds.contains(kind)).collect()
        };
        self.by_kind = Kind::ALL.iter().copied().map(find_subscribers).collect();
    }
}

/// Replaces `subscription` with `next`. Returns whether the packet kinds are unchanged.
fn replace_subscription(subscription: &mut Subscription, next: Option<Subscription>) -> bool {
    std::mem::replace(subscription, next.unwrap_or(Subscription::NONE)).kinds == subscription.kinds
}
