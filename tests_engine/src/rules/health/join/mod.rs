//! Health rules for nodes that do not join, or exchange no data.

mod downlink;
mod membership;
mod silent_leaves;
mod uplink;

use frame::Duration;

use crate::findings::{Repeated, Rule, Violation};
use crate::model::{Network, ObservedFrame};
use crate::rules::RuleList;
use crate::rules::attribution::Attribution;
use crate::rules::context::RuleContext;
use crate::rules::frame_view::FrameView;

pub(in crate::rules) static RULE_LISTS: &[RuleList] =
    &[membership::RULES, silent_leaves::RULES, uplink::RULES, downlink::RULES];

#[derive(Default)]
pub(super) struct Monitors {
    membership: membership::MembershipRules,
    silent_leaves: silent_leaves::SilentLeaveRules,
    uplink: uplink::UplinkRules,
    downlink: downlink::DownlinkRules,
}

impl Monitors {
    pub fn observe_packet(&mut self, observed: &ObservedFrame<'_>, network: &Network, context: &mut RuleContext<'_>) {
        // The nodes of a replaced network lose their parents because its root has restarted.
        if network.is_replaced || observed.captured_header().is_none() {
            return;
        }
        let Some(view) = &FrameView::new(observed, network) else { return };
        if observed.is_ack() {
            self.silent_leaves.observe_ack(view, context);
            self.uplink.observe_ack(view, context);
            self.downlink.observe_ack(view, context);
        } else {
            self.membership.observe_transmission(view, context);
            self.silent_leaves.observe_transmission(view);
            self.uplink.observe_transmission(view, self.membership.has_joined(view.sender), context);
            self.downlink.observe_transmission(view, context);
        }
    }
}

/// The conditions under which a series of failures is persistent.
#[derive(Clone, Copy)]
struct Persistence {
    min_count: u32,
    min_duration: Duration,
    /// A longer interval between two failures starts a new series.
    max_interval: Duration,
}

/// Adds a failure to the series of its subject, and records the series if it is persistent and `is_confirmed`.
/// `describe` receives the number of failures and their duration in seconds.
#[cold]
fn record_failure(
    rule: &'static Rule<Repeated>,
    attribution: Attribution,
    persistence: Persistence,
    is_confirmed: bool,
    context: &mut RuleContext<'_>,
    describe: impl Fn(u32, i64) -> Violation,
) {
    let (subject, time) = (attribution.subject, attribution.frame_ref.time);
    if context.find_series(rule, subject).is_some_and(|series| time - series.latest_time > persistence.max_interval) {
        context.discard_violations(rule, subject);
    }
    let (count, duration) = context
        .find_series(rule, subject)
        .map_or((1, Duration::ZERO), |series| (series.violation_count.saturating_add(1), time - series.first_time));
    let violation = describe(count, duration.as_secs());
    context.defer_violation(rule, attribution, violation.clone());
    if is_confirmed && count >= persistence.min_count && duration >= persistence.min_duration {
        context.amend_violations(rule, subject, &violation);
        context.confirm_violations(rule, subject);
    }
}
