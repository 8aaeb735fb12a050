//! Time corrections, compared with the earlier ones between the same nodes (IEEE 802.15.4-2015 §6.5.4.2).
//!
//! Each check needs the sniffer's timestamps to agree with a node's own measurement. That agreement replaces a bound on
//! the error of the timestamps, which is large in a network whose nodes drift.

use frame::Duration;

use crate::findings::{ASSUMPTIONS, violation};
use crate::model::link::{AckedFrame, PerLink};
use crate::model::{Network, NodeId};
use crate::rules::attribution::{Attribution, FrameRef};
use crate::rules::context::RuleContext;
use crate::rules::frame_view::FrameView;

rules! {
    APPLIED: Must Repeated(Clustered) "slot.time-correction-applied" "IEEE 802.15.4-2015 §6.5.4.2"
        "A node adjusts its clock by the time correction in an ACK from its time source."
        (observed_us, expected_us, previous_us, time_source: Address);
    MEASURED: Must Repeated(Always) "ack.time-correction-not-always-zero" "IEEE 802.15.4-2015 §6.5.4.2, §7.4.2.7"
        "A node sends the time correction that it measured, and not a constant 0." (expected_us, neighbour: Address);
}

/// A frame and its ACK.
#[derive(Clone, Copy)]
struct Exchange {
    frame_ref: FrameRef,
    ack_ref: FrameRef,
    first_attempt_frame: u64,
    /// The offset of the frame from the slot clock.
    offset: Duration,
    correction: Duration,
}

impl Exchange {
    /// Whether the correction is significant, and would move the frame's sender to the slot clock.
    fn corrects_sender_offset(self) -> bool {
        self.correction.abs() > ASSUMPTIONS.correction_tolerance
            && (self.offset + self.correction).abs() * 3 <= self.correction.abs()
    }
}

#[derive(Default)]
pub(super) struct CorrectionSeriesRules {
    latest_exchanges: PerLink<Option<Exchange>>,
}

impl CorrectionSeriesRules {
    pub fn observe_ack(&mut self, view: &FrameView<'_>, frame: &AckedFrame, context: &mut RuleContext<'_>) {
        let (Some(correction_us), Some(node)) = (view.mac.time_correction_us, frame.sender) else { return };
        if correction_us != 0 {
            context.record_pass(&MEASURED, view.sender);
        }
        let current = frame.offset_us.map(|offset_us| Exchange {
            frame_ref: FrameRef { frame: frame.number, time: frame.time },
            ack_ref: view.packet.into(),
            first_attempt_frame: frame.first_attempt_frame,
            offset: Duration::from_micros(offset_us.into()),
            correction: Duration::from_micros(correction_us.into()),
        });
        let Some(latest) = self.latest_exchanges.entry(node, view.sender) else { return };
        let (previous, Some(current)) = (std::mem::replace(latest, current), current) else { return };
        if let Some(previous) = previous.filter(|previous| previous.corrects_sender_offset()) {
            check_application(view, node, previous, current, context);
        }
        if current.correction.abs() > ASSUMPTIONS.correction_tolerance
            && let Some(reverse) = self.latest_exchanges.entry(view.sender, node).and_then(Option::take)
        {
            check_zero_correction(view, node, reverse, current, context);
        }
    }
}

pub(in crate::rules) fn estimate_max_drift(interval: Duration) -> Duration {
    interval / 1000 * ASSUMPTIONS.max_relative_drift_ppm / 1000
}

/// The time source is the parent, unless the node sends its keep-alives to another neighbour.
pub(super) fn is_time_source(neighbour: NodeId, node: NodeId, network: &Network) -> bool {
    let candidates = [network.routing.parent(node), network.link.time_source(node)];
    candidates.contains(&Some(neighbour)) && candidates.into_iter().flatten().all(|candidate| candidate == neighbour)
}

/// `node` sent the frames of both exchanges.
fn check_application(
    view: &FrameView<'_>,
    node: NodeId,
    previous: Exchange,
    current: Exchange,
    context: &mut RuleContext<'_>,
) {
    // A retransmission shows that the node did not receive the previous ACK.
    if previous.first_attempt_frame == current.first_attempt_frame || !is_time_source(view.sender, node, view.network) {
        return;
    }
    let interval = current.frame_ref.time.abs_diff(previous.frame_ref.time);
    let limit = estimate_max_drift(interval) + ASSUMPTIONS.correction_tolerance;
    let has_same_sign = (current.correction > Duration::ZERO) == (previous.correction > Duration::ZERO);
    if !has_same_sign || current.correction.abs() + ASSUMPTIONS.tick_tolerance < previous.correction.abs() {
        return context.record_pass(&APPLIED, node);
    }
    if current.correction.abs() <= limit || !current.corrects_sender_offset() {
        return context.skip_check(&APPLIED, "clock drift or an adjustment of the time source explains the correction");
    }
    let queue_start_time = current.frame_ref.time - ASSUMPTIONS.max_parent_update_delay;
    if view.network.routing.node(node).is_some_and(|node| node.has_changed_parent_since(queue_start_time)) {
        return context.skip_check(&APPLIED, "the node has just changed its parent, so its time source is unknown");
    }
    context.check_repeated(&APPLIED, Attribution::new(node, current.frame_ref), false, || {
        violation!(
            "frame needs a time correction of {observed_us} µs after {time_source} sent one of {previous_us} µs (frame \
             {ack}); expected at most {expected_us} µs (the clock drift since then)",
            observed_us = current.correction.as_micros(), expected_us = limit.as_micros(),
            previous_us = previous.correction.as_micros(), time_source = view.link.address(view.sender);
            ack = previous.ack_ref.frame
        )
    });
}

/// `node` sent the ACK of `reverse`, and then the frame of `current`. Both exchanges measure the same clock difference.
fn check_zero_correction(
    view: &FrameView<'_>,
    node: NodeId,
    reverse: Exchange,
    current: Exchange,
    context: &mut RuleContext<'_>,
) {
    let expected = current.offset - reverse.offset;
    if reverse.correction == Duration::ZERO
        && current.frame_ref.time.abs_diff(reverse.frame_ref.time) <= ASSUMPTIONS.max_reciprocal_exchange_interval
        && (expected + current.correction).abs() <= ASSUMPTIONS.tick_tolerance
        // Otherwise the frame of `reverse` was on time, and `node` adjusted its clock afterwards.
        && reverse.offset.abs() > current.offset.abs()
    {
        context.check_repeated(&MEASURED, Attribution::new(node, reverse.ack_ref), false, || {
            violation!(
                "ACK time correction is 0 µs, as in all ACKs of this node; expected about {expected_us} µs \
                 ({neighbour} measures the opposite value in frame {ack})",
                expected_us = expected.as_micros(), neighbour = view.link.address(view.sender);
                ack = current.ack_ref.frame
            )
        });
    }
}
