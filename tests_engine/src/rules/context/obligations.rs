//! Decides whether a node reacted to a trigger in time.
//!
//! A reaction is missing once the node sends a new frame after the deadline. That frame shows that the node still runs,
//! and its sequence number shows whether the sniffer missed the reaction.

use std::hash::Hash;

use frame::Timestamp;

use super::{RuleContext, build_pending_violation, record_pending};
use crate::capture_quality::CoverageQuery;
use crate::findings::{Obligation, Rule, Violation};
use crate::model::{LinkModel, NodeId, ObservedFrame};
use crate::rules::history::compute_digest;
use crate::rules::series::OpenObligation;
use crate::rules::trigger::Trigger;

/// The limit on the open obligations of one rule and one node.
const MAX_OPEN_COUNT: usize = 16;

impl OpenObligation {
    pub(super) fn has_rule(&self, rule: &Rule<Obligation>) -> bool {
        self.rule.metadata.index == rule.metadata.index
    }

    fn build_query(&self) -> CoverageQuery {
        CoverageQuery::since(self.trigger.frame_ref.time).sent_by(self.trigger.node)
    }

    fn is_overdue(&self, now: Timestamp, link: &LinkModel) -> bool {
        let start_time = self.trigger.frame_ref.time;
        now > link.postpone_after_silence(start_time, start_time + self.trigger.timeout)
    }
}

impl RuleContext<'_> {
    /// Requires [`Self::record_reaction`] within the timeout of `trigger`. It replaces an open obligation with the same
    /// key whose frame was not acknowledged, and is ignored if another one has that key.
    pub fn expect_reaction(
        &mut self,
        rule: &'static Rule<Obligation>,
        trigger: Trigger,
        describe: impl FnOnce() -> Violation,
    ) {
        let open = self.series.obligations.entry(trigger.node);
        let has_key = |open: &OpenObligation| open.has_rule(rule) && open.trigger.key_digest == trigger.key_digest;
        open.retain(|open| !has_key(open) || open.trigger.unacked_frame.is_none());
        if open.iter().any(has_key) {
            return;
        }
        if open.iter().filter(|open| open.has_rule(rule)).count() == MAX_OPEN_COUNT {
            return self.skip_check(rule, "too many earlier frames await the node's reaction");
        }
        let pending = build_pending_violation(trigger.attribution(), describe(), self.store);
        open.push(OpenObligation { rule, trigger, pending });
    }

    /// Records a pass if `node` has an open obligation with `key`, and returns whether it had one.
    #[inline]
    pub fn record_reaction(&mut self, rule: &'static Rule<Obligation>, node: NodeId, key: impl Hash) -> bool {
        let was_open = self.cancel_obligation(rule, node, key);
        if was_open {
            self.record_pass(rule, node);
        }
        was_open
    }

    /// Removes the obligation with `key`, which no longer applies. Returns whether it was open.
    #[inline]
    pub fn cancel_obligation(&mut self, rule: &'static Rule<Obligation>, node: NodeId, key: impl Hash) -> bool {
        let Some(open) = self.series.obligations.get_mut(node).filter(|open| !open.is_empty()) else { return false };
        let key_digest = compute_digest(key);
        let index = open.iter().position(|open| open.has_rule(rule) && open.trigger.key_digest == key_digest);
        index.map(|index| open.remove(index)).is_some()
    }

    /// Removes the obligations of `node` with any key.
    pub fn cancel_obligations(&mut self, rule: &'static Rule<Obligation>, node: NodeId) {
        self.remove_obligations(rule, node, |_| true);
    }

    /// Updates the obligations of the frame's sender, after the rules have recorded any reaction in the frame.
    #[inline]
    pub(in crate::rules) fn advance_obligations(&mut self, observed: &ObservedFrame<'_>) {
        let (link, packet) = (self.link, observed.packet);
        let Some(open) = observed.sender.and_then(|node| self.series.obligations.get_mut(node)) else { return };
        if let Some(frame) = observed.find_accepted_frame() {
            for trigger in open.iter_mut().map(|open| &mut open.trigger) {
                if trigger.unacked_frame.take_if(|number| *number == frame.first_attempt_frame).is_some() {
                    trigger.frame_ref.time = packet.time;
                }
            }
            return;
        }
        let is_decided = |open: &mut OpenObligation| {
            open.is_overdue(packet.time, link) && link.find_unconfirmed_sender(&open.build_query()).is_none()
        };
        for obligation in open.extract_if(.., is_decided).collect::<Vec<_>>() {
            self.record_missing_reaction(obligation);
        }
    }

    pub(super) fn finish_obligations(&mut self) {
        let mut obligations = std::mem::take(&mut self.series.obligations);
        for obligation in obligations.iter_mut().flat_map(|(_, open)| open.drain(..)) {
            if obligation.is_overdue(self.link.activity(obligation.trigger.node).last_frame_time, self.link) {
                self.record_missing_reaction(obligation);
            } else {
                self.skip_check(obligation.rule, "the capture has no frame of the node after the deadline");
            }
        }
    }

    #[cold]
    fn record_missing_reaction(&mut self, obligation: OpenObligation) {
        let (query, OpenObligation { rule, trigger, pending }) = (obligation.build_query(), obligation);
        let Obligation(level, threshold) = rule.evidence;
        if trigger.unacked_frame.is_some() {
            return self.skip_check(rule, "no ACK shows that the node received the frame");
        }
        if self.link.has_node_restarted_since(trigger.node, trigger.frame_ref.time) {
            return self.skip_check(rule, "the node may have restarted before the deadline");
        }
        if !self.require_coverage(rule, query, level) {
            return;
        }
        let subject = trigger.node.into();
        let Some(series) = self.series.entry(&rule.metadata, Some(threshold), subject) else { return };
        series.count_violation(Some(threshold), trigger.frame_ref, self.link);
        series.update_confirmation(threshold, 1);
        series.push_pending(pending);
        if series.is_confirmed {
            record_pending(&rule.metadata, subject, series.pending.drain(..), None, self.link, self.store);
        }
    }
}
