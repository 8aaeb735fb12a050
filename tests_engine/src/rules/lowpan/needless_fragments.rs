//! Datagrams that are fragmented although they fit in one frame (RFC 4944 §5.3).
//!
//! A stack may reserve bytes of a frame. A datagram therefore fits only if the network has carried a frame of its size.

use dissector::packet::Fragment;

use super::fragment_tags::FragmentRecord;
use crate::findings::violation;
use crate::rules::context::RuleContext;
use crate::rules::packet_view::PacketView;

rules! {
    NEEDED: Should Repeated(Clustered) "lowpan.fragmented-only-if-needed" "RFC 4944 §5.3"
        "A datagram that fits in one frame has no fragment header." (length, max_length);
}

const FIRST_HEADER_LENGTH: u16 = 4;
const SUBSEQUENT_HEADER_LENGTH: u16 = 5;

/// The longest unicast 6LoWPAN frame of the network.
#[derive(Default)]
pub(super) struct FrameCapacity {
    frame: u64,
    frame_length: usize,
    payload_length: u16,
}

impl FrameCapacity {
    pub(super) fn observe_frame(&mut self, view: PacketView<'_>) {
        if let Some(payload_length) = read_payload_length(view).filter(|length| *length > self.payload_length) {
            *self = Self { frame: view.packet.number, frame_length: view.packet.raw.len(), payload_length };
        }
    }

    /// `first` is the first fragment of the datagram. A router may forward fragments as it receives them (RFC 8930).
    pub(super) fn check_datagram(
        &self,
        view: PacketView<'_>,
        fragment: &Fragment,
        first: Option<FragmentRecord>,
        context: &mut RuleContext<'_>,
    ) {
        let (Some(payload_length), Some(source)) = (read_payload_length(view), view.find_originator()) else { return };
        let length = match (fragment.frames.len(), first) {
            (1, _) => payload_length.saturating_sub(FIRST_HEADER_LENGTH),
            (2, Some(first)) if fragment.offset > 0 => {
                payload_length.saturating_sub(SUBSEQUENT_HEADER_LENGTH).saturating_add(first.length)
            }
            _ => return,
        };
        let frame_length = (view.packet.raw.len() + usize::from(length)).saturating_sub(payload_length.into());
        if length > self.payload_length || frame_length > self.frame_length {
            return context.record_weak_pass(&NEEDED, source.subject);
        }
        context.check_repeated(&NEEDED, source, false, || {
            violation!(
                "datagram of {length} compressed bytes is fragmented; expected one frame, because frame {longest} has \
                 a payload of {max_length} bytes",
                length, max_length = self.payload_length; longest = self.frame
            )
        });
    }
}

fn read_payload_length(view: PacketView<'_>) -> Option<u16> {
    let is_usable =
        view.observed.receiver.is_some() && view.packet.radio.truncated.is_none() && view.packet.errors.is_empty();
    view.observed.captured_header()?.payload_length.filter(|_| is_usable)
}
