//! A hopping network in which most channels carry no frames.
//!
//! The evidence against a channel is a frame that fails on it and is then acknowledged on another one. A node that was
//! switched off, and a sniffer that misses ACKs, do not produce it.

use std::collections::BTreeMap;

use frame::Duration;

use crate::findings::{ASSUMPTIONS, violation};
use crate::model::PerNode;
use crate::model::link::{FrameOutcome, MAX_TRANSMISSION_ATTEMPTS};
use crate::rules::attribution::{Attribution, Subject};
use crate::rules::context::RuleContext;
use crate::rules::frame_view::FrameView;
use crate::text_format::join_with_commas;

rules! {
    CHANNELS_WORK: Health Repeated(Persistent) "health.channels-carry-frames" "network health"
        "Frames are acknowledged on at least half of the channels of a hopping network."
        (channels: Text, channel_count);
}

const MAX_CHANNELS: usize = 256;
/// The limit on the attempts of one frame whose channels are stored.
const MAX_ATTEMPTS: usize = 8;

/// The channels of the attempts of a node's latest unicast frame.
#[derive(Default)]
struct AttemptChannels {
    first_attempt_frame: u64,
    channels: Vec<u16>,
}

#[derive(Default)]
pub(super) struct ChannelRules {
    attempts: PerNode<AttemptChannels>,
    /// For each channel, the attempts since its latest ACK whose frame was later acknowledged on another channel.
    failure_counts: BTreeMap<u16, u32>,
    /// The number of entries of `failure_counts` that have reached `persistent_count`.
    blocked_count: usize,
}

impl ChannelRules {
    pub fn observe_frame(&mut self, view: &FrameView<'_>) {
        let Some(channel) = view.packet.radio.channel.filter(|_| view.mac.ack_request) else { return };
        let attempts = self.attempts.entry(view.sender);
        if attempts.first_attempt_frame != view.observed.first_attempt_frame {
            attempts.first_attempt_frame = view.observed.first_attempt_frame;
            attempts.channels.clear();
        }
        if attempts.channels.len() < MAX_ATTEMPTS {
            attempts.channels.push(channel);
        }
    }

    pub fn observe_ack(&mut self, view: &FrameView<'_>, context: &mut RuleContext<'_>) {
        let Some(frame) = view.observed.acked_frame.as_ref().filter(|_| view.link.is_tsch()) else { return };
        let (Some(sender), Some(acked_channel)) = (frame.sender, frame.channel) else { return };
        let attempts = self.attempts.entry(sender);
        if attempts.first_attempt_frame != frame.first_attempt_frame {
            return;
        }
        for channel in attempts.channels.drain(..) {
            if self.failure_counts.len() >= MAX_CHANNELS && !self.failure_counts.contains_key(&channel) {
                continue;
            }
            let failure_count = self.failure_counts.entry(channel).or_default();
            self.blocked_count -= usize::from(is_blocked(*failure_count));
            *failure_count = if channel == acked_channel { 0 } else { failure_count.saturating_add(1) };
            self.blocked_count += usize::from(is_blocked(*failure_count));
        }
        if !self.is_channel_majority_blocked() {
            context.discard_violations(&CHANNELS_WORK, Subject::Network);
            context.record_pass(&CHANNELS_WORK, Subject::Network);
        }
    }

    pub fn observe_outcome(&self, frame: &FrameOutcome, context: &mut RuleContext<'_>) {
        if !self.is_channel_majority_blocked()
            || frame.attempt_count < MAX_TRANSMISSION_ATTEMPTS
            || frame.ack_count() > 0
        {
            return;
        }
        let blocked = self.failure_counts.iter().filter(|(_, failure_count)| is_blocked(**failure_count));
        let violation = violation!(
            "frames are retransmitted to the limit, and none is acknowledged on channels {channels}, although they are \
             on other channels; expected ACKs on all {channel_count} channels. Check for interference, and that all \
             nodes have the same hopping sequence",
            channels = join_with_commas(blocked.map(|(channel, _)| channel)),
            channel_count = self.failure_counts.len() as u64
        );
        context.defer_violation(&CHANNELS_WORK, Attribution::new(Subject::Network, frame), violation);
        confirm_failures(ASSUMPTIONS.max_link_outage, context);
    }

    fn is_channel_majority_blocked(&self) -> bool {
        2 * self.blocked_count > self.failure_counts.len()
    }
}

fn is_blocked(failure_count: u32) -> bool {
    failure_count >= ASSUMPTIONS.persistent_count
}

/// Reports a failure that has lasted for `min_duration`.
pub(super) fn confirm_failures(min_duration: Duration, context: &mut RuleContext<'_>) {
    context.confirm_if_persistent(&CHANNELS_WORK, Subject::Network, ASSUMPTIONS.min_failed_frame_count, min_duration);
}
