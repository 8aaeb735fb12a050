//! Obligations to respond to requests. A node may drop any single request, and a bug can affect one class of requests
//! only, so a violation consists of consecutive requests of one class.

use frame::Timestamp;

use super::RuleContext;
use crate::findings::{ASSUMPTIONS, FindingValue, Obligation, Rule, Violation};
use crate::model::NodeId;
use crate::rules::series::OpenObligation;

/// The values that the violations of one class have in common. The empty list selects every class.
type RequestClass<'a> = &'a [(&'static str, FindingValue)];

fn is_in_class(violation: &Violation, class: RequestClass<'_>) -> bool {
    class.iter().all(|(name, value)| violation.find_value(name) == Some(value))
}

impl RuleContext<'_> {
    /// Records a pass, and discards the earlier requests of `class`. Missing responses of other classes still count.
    pub fn record_response(&mut self, rule: &'static Rule<Obligation>, node: NodeId, class: RequestClass<'_>) {
        self.count_pass(&rule.metadata, node.into());
        self.discard_requests(rule, node, class);
    }

    /// Like [`Self::record_response`] without a pass, for a frame that may be a response.
    pub fn discard_requests(&mut self, rule: &'static Rule<Obligation>, node: NodeId, class: RequestClass<'_>) {
        self.remove_obligations(rule, node, |open| is_in_class(&open.pending.violation, class));
        let has_class = self.find_series(rule, node).is_some_and(|series| {
            series.is_confirmed || series.pending.iter().any(|pending| is_in_class(&pending.violation, class))
        });
        if has_class {
            self.discard_violations(rule, node);
        }
    }

    /// Skips the open obligations that started at or after `time`, when the queue of `node` may have been full.
    pub fn skip_congested_requests(&mut self, rule: &'static Rule<Obligation>, node: NodeId, time: Timestamp) {
        for _ in 0..self.remove_obligations(rule, node, |open| open.trigger.frame_ref.time >= time) {
            self.skip_check(rule, "the node's queue may have been full");
        }
    }

    /// Limits the open timeouts of `node` to the usual response delay, when the capture ends.
    pub fn shorten_timeouts(&mut self, rule: &'static Rule<Obligation>, node: NodeId) {
        for open in self.series.obligations.get_mut(node).into_iter().flatten().filter(|open| open.has_rule(rule)) {
            open.trigger.timeout = open.trigger.timeout.min(ASSUMPTIONS.max_response_delay);
        }
    }

    /// The number of unanswered requests to `node`, including those whose timeout has not expired.
    pub fn count_unanswered_requests(&self, rule: &'static Rule<Obligation>, node: NodeId) -> usize {
        let open = self.series.obligations.get(node).into_iter().flatten();
        open.filter(|open| open.has_rule(rule) && open.trigger.unacked_frame.is_none()).count()
            + self.find_series(rule, node).map_or(0, |series| series.violation_count as usize)
    }

    /// Returns the number of removed obligations.
    pub(super) fn remove_obligations(
        &mut self,
        rule: &Rule<Obligation>,
        node: NodeId,
        is_selected: impl Fn(&OpenObligation) -> bool,
    ) -> usize {
        let Some(open) = self.series.obligations.get_mut(node) else { return 0 };
        open.extract_if(.., |open| open.has_rule(rule) && is_selected(open)).count()
    }
}
