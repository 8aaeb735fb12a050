//! ACKs of frames without payload, which nodes send as keep-alives (IEEE 802.15.4-2015 §6.7.4.2).
//!
//! Keep-alives are often the only frames during an outage of a link. A failed one therefore counts only between two
//! other frames that were delivered, and only if the receiver never acknowledges any keep-alive.

use dissector::packet::Kind;
use frame::Timestamp;

use crate::findings::{ASSUMPTIONS, violation};
use crate::model::link::{MAX_TRANSMISSION_ATTEMPTS, PerLink};
use crate::rules::attribution::{Attribution, FrameRef};
use crate::rules::context::RuleContext;
use crate::rules::frame_view::FrameView;

rules! {
    ACKS_EMPTY_FRAMES: Must Repeated(Always) "ack.sent-for-empty-frame" "IEEE 802.15.4-2015 §6.7.4.2; RFC 8180 §6.2"
        "A node also acknowledges a frame without payload." (neighbour: Address, attempt_count);
}

#[derive(Default)]
struct LinkState {
    /// The time of the latest frame with a payload, if it was acknowledged.
    delivery_time: Option<Timestamp>,
    /// The latest keep-alive since then that reached the retry limit, and its number of attempts.
    failed_keep_alive: Option<(FrameRef, u32)>,
}

#[derive(Default)]
pub(super) struct EmptyFrameRules(PerLink<LinkState>);

impl EmptyFrameRules {
    pub fn observe_frame(&mut self, view: &FrameView<'_>, context: &mut RuleContext<'_>) {
        let Some(frame) = view.link.completed_frame() else { return };
        let Some(state) = self.0.entry(frame.sender, frame.receiver) else { return };
        if frame.kind == Kind::KeepAlive {
            if frame.ack_count() > 0 {
                context.record_pass(&ACKS_EMPTY_FRAMES, frame.receiver);
            } else if frame.attempt_count >= MAX_TRANSMISSION_ATTEMPTS {
                state.failed_keep_alive = Some((frame.into(), frame.attempt_count));
            }
            return;
        }
        let delivery_time = (frame.ack_count() > 0).then_some(frame.time);
        let previous_time = std::mem::replace(&mut state.delivery_time, delivery_time);
        let Some((keep_alive, attempt_count)) = state.failed_keep_alive.take() else { return };
        let is_close = |time: Timestamp| time.abs_diff(keep_alive.time) <= ASSUMPTIONS.max_keep_alive_delay;
        if !previous_time.is_some_and(is_close) || !delivery_time.is_some_and(is_close) {
            return context.skip_check(&ACKS_EMPTY_FRAMES, "the link may have had an outage");
        }
        if view.network.schedule.pair(frame.sender, frame.receiver).is_some() {
            return context.skip_check(&ACKS_EMPTY_FRAMES, "the sender may have used another cell");
        }
        context.check_repeated(&ACKS_EMPTY_FRAMES, Attribution::new(frame.receiver, keep_alive), false, || {
            violation!(
                "none of {attempt_count} attempts of a keep-alive from {neighbour} is acknowledged, although the \
                 frames before and after it are; expected an ACK",
                attempt_count,
                neighbour = view.link.address(frame.sender)
            )
        });
    }
}
