//! The MIC of a secured frame (IEEE 802.15.4-2015 §9.2).

use dissector::packet::{FrameType, NonceFormat, Security, SecurityStatus};
use frame::Duration;
use rustc_hash::FxHashSet;

use crate::findings::{ASSUMPTIONS, Violation, violation};
use crate::model::schedule::CellKind;
use crate::model::{NodeId, PerNode};
use crate::rules::context::RuleContext;
use crate::rules::frame_view::FrameView;

// A failure without a known cause can result from a wrong ASN estimate for the frame.
rules! {
    MIC: Must Repeated(Clustered) "security.mic-verifies" "IEEE 802.15.4-2015 §9.2.1, §9.3.2"
        "The MIC of a frame verifies with the standard nonce and the key that its header identifies."
        (key_index, frame_type: Text, cause: Text);
}

/// The limit on `MicRules::unconfirmed_failures`.
const MAX_UNCONFIRMED_FAILURES: usize = 32;
const MAX_KEYS: usize = 8192;
const NO_ASN: &str = "the ASN of the frame is unknown";

/// The key that a security header identifies. An implicit key can be a pairwise key (RFC 9031 §8.4.3.3).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum KeyIdentifier {
    Explicit { key_index: u8, source: Option<u64> },
    Pairwise(NodeId, NodeId),
    Broadcast,
}

impl KeyIdentifier {
    fn from_frame(view: &FrameView<'_>, security: &Security) -> Self {
        let read_big_endian = |bytes: &[u8]| bytes.iter().fold(0, |value, byte| value << 8 | u64::from(*byte));
        match (security.key_index, view.observed.receiver) {
            (Some(key_index), _) => {
                Self::Explicit { key_index, source: security.key_source.as_deref().map(read_big_endian) }
            }
            (None, Some(peer)) => Self::Pairwise(view.sender.min(peer), view.sender.max(peer)),
            (None, None) => Self::Broadcast,
        }
    }
}

#[derive(Default)]
pub(super) struct MicRules {
    /// The number of each node's failures since its last verified frame, indexed by `classify_frame`.
    consecutive_failure_counts: PerNode<[u32; 3]>,
    /// The node and key of each failure that is pending until another node's frame verifies with that key.
    unconfirmed_failures: Vec<(NodeId, KeyIdentifier)>,
    /// Keys with which at least one frame has verified.
    verified_keys: FxHashSet<KeyIdentifier>,
    /// A frame has verified with a frame counter nonce, so a failure is evaluated even if its ASN is unknown.
    uses_frame_counter_nonce: bool,
    /// A frame in no known cell has verified, so the network has cells that the capture does not show.
    has_verified_unscheduled_frame: bool,
}

impl MicRules {
    pub fn observe_frame(&mut self, view: &FrameView<'_>, security: &Security, context: &mut RuleContext<'_>) {
        match security.status {
            _ if security.mic_size() == 0 => {}
            SecurityStatus::Verified if security.has_key_index_mismatch != Some(true) => {
                self.process_verified_frame(view, security, context);
            }
            SecurityStatus::Verified | SecurityStatus::BadMic => self.process_failure(view, security, context),
            SecurityStatus::NoKey => context.skip_check(&MIC, "the key of the frame is not configured"),
            SecurityStatus::NoAsn => context.skip_check(&MIC, NO_ASN),
            SecurityStatus::NoSender => context.skip_check(&MIC, "the extended address of the sender is unknown"),
            SecurityStatus::NoMic => context.skip_check(&MIC, "the capture truncated the frame"),
        }
    }

    /// Unconfirmed failures count as skipped checks if no frame has verified, because the configured keys are then the
    /// usual cause, or if the node's later frames verify, because a wrong ASN estimate is then the usual cause.
    pub fn finish(&self, context: &mut RuleContext<'_>) {
        for (node, failure_counts) in self.consecutive_failure_counts.iter() {
            if !self.verified_keys.is_empty() && *failure_counts != [0; 3] && !context.is_confirmed(&MIC, node) {
                context.report_unconfirmed(&MIC, node, "too few frames were captured to confirm the key and the ASN");
            }
        }
    }

    fn process_verified_frame(&mut self, view: &FrameView<'_>, security: &Security, context: &mut RuleContext<'_>) {
        // An error can affect only one frame type or length.
        context.record_weak_pass(&MIC, view.sender);
        self.consecutive_failure_counts.entry(view.sender)[classify_frame(view)] = 0;
        self.uses_frame_counter_nonce |= security.nonce == Some(NonceFormat::FrameCounter);
        self.has_verified_unscheduled_frame |= is_unscheduled(view);
        let key_id = KeyIdentifier::from_frame(view, security);
        if self.verified_keys.len() < MAX_KEYS {
            self.verified_keys.insert(key_id);
        }
        for (node, _) in self.unconfirmed_failures.extract_if(.., |(node, key)| *node != view.sender && *key == key_id)
        {
            context.record_confirmation(&MIC, node);
        }
    }

    /// After a restart of the root, the other nodes keep the previous ASN for minutes. If they send no EB, only the
    /// timing of their frames shows it.
    fn may_use_other_timeline(&self, view: &FrameView<'_>) -> bool {
        let offset_us = match view.observed.acked_frame {
            Some(frame) => frame.offset_us,
            None => view.packet.tsch.as_ref().and_then(|tsch| tsch.offset_us),
        };
        let is_outside_guard_time =
            offset_us.is_some_and(|us| Duration::from_micros(us.into()).abs() > ASSUMPTIONS.max_usable_uncertainty);
        let is_known_to_be_synchronised = view.network.profiles.get(view.sender).has_verified_frame();
        !self.uses_frame_counter_nonce
            && !is_known_to_be_synchronised
            && (is_outside_guard_time || (is_unscheduled(view) && !self.has_verified_unscheduled_frame))
    }

    /// A MIC that verifies with a known nonce error is a violation at once. Any other failure can be caused by a
    /// misconfigured or recently changed key, until that key verifies another node's frame again.
    fn process_failure(&mut self, view: &FrameView<'_>, security: &Security, context: &mut RuleContext<'_>) {
        let key_id = KeyIdentifier::from_frame(view, security);
        let nonce_error = security.nonce.and_then(describe_nonce_error);
        if security.nonce.is_none() && self.may_use_other_timeline(view) {
            return context.skip_check(&MIC, "the frame is outside the network's cells, so its ASN may be another one");
        }
        let failure_count = &mut self.consecutive_failure_counts.entry(view.sender)[classify_frame(view)];
        *failure_count = failure_count.saturating_add(1);
        // The nonce can contain the ASN even if the ASN in Nonce bit is 0.
        if nonce_error.is_none() && view.packet.asn().is_none() && !self.uses_frame_counter_nonce {
            return context.skip_check(&MIC, NO_ASN);
        }
        let may_be_capture_error = match security.nonce {
            Some(nonce) => nonce == NonceFormat::OtherAsn,
            None => !view.observed.is_integrity_verified(),
        };
        if may_be_capture_error && *failure_count < 2 * ASSUMPTIONS.repeat_count {
            return context.skip_check(&MIC, "a bit error or a late timestamp can explain the failure");
        }
        let is_key_confirmed = context.is_confirmed(&MIC, view.sender) && self.verified_keys.contains(&key_id);
        if nonce_error.is_some() && !is_key_confirmed {
            // A known nonce error does not confirm earlier failures, which can have another cause.
            context.discard_violations(&MIC, view.sender);
        }
        context.defer_violation(&MIC, view.attribution(), describe_failure(view, security, nonce_error));
        if nonce_error.is_some() || is_key_confirmed {
            context.confirm_violations(&MIC, view.sender);
        } else if !self.unconfirmed_failures.contains(&(view.sender, key_id)) {
            if self.unconfirmed_failures.len() == MAX_UNCONFIRMED_FAILURES {
                self.unconfirmed_failures.remove(0);
            }
            self.unconfirmed_failures.push((view.sender, key_id));
        }
    }
}

fn describe_failure(view: &FrameView<'_>, security: &Security, nonce_error: Option<&'static str>) -> Violation {
    let (key_index, frame_type) = (security.key_index, view.mac.r#type.name());
    match nonce_error {
        Some(cause) => {
            violation!("MIC verifies only with {cause}; expected the standard nonce", key_index, frame_type, cause)
        }
        None if security.has_key_index_mismatch == Some(true) => violation!(
            "MIC verifies only with {cause}; expected the key of index {key_index} (as in the header)",
            key_index,
            frame_type,
            cause = "the key of another index"
        ),
        None => violation!(
            "MIC is invalid with key index {key_index}; expected a valid MIC (this key verifies other nodes' frames)",
            key_index,
            frame_type
        ),
    }
}

fn is_unscheduled(view: &FrameView<'_>) -> bool {
    matches!(view.network.schedule.current_cell(), Some((_, CellKind::Unscheduled(_))))
}

fn classify_frame(view: &FrameView<'_>) -> usize {
    match view.mac.r#type {
        FrameType::Beacon => 0,
        FrameType::Ack => 1,
        _ => 2,
    }
}

fn describe_nonce_error(nonce: NonceFormat) -> Option<&'static str> {
    match nonce {
        NonceFormat::Asn | NonceFormat::ShortAddress | NonceFormat::FrameCounter => None,
        NonceFormat::OtherAsn => Some("the ASN of another slot in the nonce"),
        NonceFormat::AddressReversed => Some("the sender's address in reversed byte order in the nonce"),
        NonceFormat::AsnReversed => Some("the ASN in reversed byte order in the nonce"),
        NonceFormat::BothReversed => Some("the address and the ASN in reversed byte order in the nonce"),
        NonceFormat::PeerAddress => Some("the receiver's address instead of the sender's in the nonce"),
    }
}
