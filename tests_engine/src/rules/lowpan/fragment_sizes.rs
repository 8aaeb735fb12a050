//! The sizes and offsets of 6LoWPAN fragments (RFC 4944 §5.3).

use dissector::packet::{Dispatch, Fragment, Lowpan};

use super::REASSEMBLY_TIMEOUT;
use super::fragment_tags::FragmentRecord;
use crate::capture_quality::CoverageQuery;
use crate::findings::violation;
use crate::model::{NodeId, PerNode};
use crate::rules::attribution::{Attribution, FrameRef};
use crate::rules::context::RuleContext;
use crate::rules::history::BoundedHistories;
use crate::rules::packet_view::PacketView;

// A router may forward a fragment that it received with the same error (RFC 8930).
rules! {
    FIRST_ALIGNED: Must Absence(Lossless) "lowpan.first-fragment-aligned" "RFC 4944 §5.3; RFC 6282 §2"
        "A first fragment covers a multiple of 8 bytes of the uncompressed packet." (offset, length, end, size);
    SUBSEQUENT_ALIGNED: Must Absence(Lossless) "lowpan.later-fragment-aligned" "RFC 4944 §5.3"
        "A subsequent fragment carries a multiple of 8 bytes, unless it is the last one." (offset, length, end, size);
    WITHIN_SIZE: Must Absence(Lossless) "lowpan.fragment-within-size" "RFC 4944 §5.3"
        "No fragment extends beyond the datagram size." (offset, end, size);
    SIZE: Must Absence(Lossless) "lowpan.size-not-too-large" "RFC 4944 §5.3"
        "The datagram size does not exceed the size of the IPv6 packet." (observed, expected);
    UNCOMPRESSED: Must Absence(Lossless) "lowpan.fragments-count-uncompressed" "RFC 4944 §5.3; RFC 6282 §2"
        "The datagram size and the offsets count bytes of the IPv6 packet, not of its compressed form." (size);
    CONTIGUOUS: Must Absence(Lossless) "lowpan.second-fragment-abuts" "RFC 4944 §5.3; RFC 6282 §2"
        "The offset of the second fragment equals the end of the first fragment." (gap);
    SUBSEQUENT_CONTIGUOUS: Must Absence(Lossless) "lowpan.later-fragments-contiguous" "RFC 4944 §5.3"
        "Subsequent fragments do not overlap, and leave no gap that is too small for another fragment."
        (observed, expected);
}

/// A gap of more than this fraction of the previous fragment may be filled by a fragment that is sent later.
const MAX_GAP_DIVISOR: u16 = 4;

#[derive(Default)]
pub(super) struct FragmentSizeRules {
    has_received_fragment: PerNode<bool>,
    /// The defective fragments that each node received, with their senders.
    received_defects: BoundedHistories<NodeId, (NodeId, FragmentDefect, FrameRef), 8>,
}

/// The errors of a fragment, described only by fields that forwarding does not change.
#[derive(Clone, Copy, PartialEq)]
struct FragmentDefect {
    size: u16,
    invalid_end: Option<u16>,
    excess: Option<u16>,
    has_gap: bool,
    counts_compressed: bool,
}

impl FragmentDefect {
    fn from_fragment(fragment: &Fragment, end: Option<u16>, has_gap: bool) -> Option<Self> {
        let Fragment { size, excess_size: excess, .. } = *fragment;
        let invalid_end = end.filter(|end| *end > size || (*end < size && !end.is_multiple_of(8)));
        let counts_compressed = fragment.uses_compressed_sizes.is_some();
        let has_defect = invalid_end.is_some() || excess.is_some() || has_gap || counts_compressed;
        has_defect.then_some(Self { size, invalid_end, excess, has_gap, counts_compressed })
    }
}

impl FragmentSizeRules {
    /// `first` is the first fragment of the datagram, and `previous` its fragment in the previous frame. Returns the
    /// offset of the next fragment, if it is known.
    pub(super) fn observe_fragment(
        &mut self,
        view: PacketView<'_>,
        node: NodeId,
        lowpan: &Lowpan,
        fragment: &Fragment,
        [first, previous]: [Option<FragmentRecord>; 2],
        context: &mut RuleContext<'_>,
    ) -> Option<u16> {
        if let Some(receiver) = view.observed.receiver {
            *self.has_received_fragment.entry(receiver) = true;
        }
        let is_truncated = view.packet.radio.truncated.is_some();
        let end = match fragment.offset {
            _ if is_truncated => None,
            0 => fragment.uncompressed_length.filter(|_| !lowpan.headers.iter().copied().any(Dispatch::is_lorh)),
            offset => Some(offset.saturating_add(fragment.length)),
        };
        // Such an offset overlaps the first fragment, however the sender counts bytes.
        let overlapped = first.filter(|first| (1..first.min_length).contains(&fragment.offset));
        let expected_offset = previous.and_then(|previous| find_expected_offset(&previous, fragment));
        let is_misplaced = expected_offset.is_some_and(|expected| expected != fragment.offset);
        // `UNCOMPRESSED` reports an offset that equals the compressed length.
        let misaligned = previous.filter(|first| first.offset == 0 && is_misplaced && fragment.offset != first.length);
        let first_gap = overlapped
            .or(misaligned)
            .map(|first| (i32::from(fragment.offset) - i32::from(first.length), first.frame_ref.frame));
        let gap = first_gap.or_else(|| Some((fragment.offset_gap?.into(), *fragment.frames.first()?)));
        let expected_offset = expected_offset.filter(|_| previous.is_some_and(|previous| previous.offset > 0));
        let has_wrong_offset = is_misplaced && expected_offset.is_some();
        let defect = FragmentDefect::from_fragment(fragment, end, gap.is_some() || has_wrong_offset);
        if defect.is_some_and(|defect| self.record_defect_and_detect_forwarding(view, node, defect)) {
            return end;
        }
        let may_forward = defect.is_some()
            && match view.ipv6() {
                Some(_) => view.find_originator().is_none(),
                None => self.has_received_fragment.get(node) == Some(&true),
            };
        let coverage = CoverageQuery::since(view.packet.time - REASSEMBLY_TIMEOUT).unless(!may_forward);
        let sender = view.attribute_to(node);
        match end {
            Some(end) => check_fragment_end(sender, coverage, fragment, end, context),
            None if is_truncated => context.skip_check(&WITHIN_SIZE, "the capture truncates the frame"),
            None => context.skip_check(&FIRST_ALIGNED, "a header is a 6LoRH or is not decoded, so its size is unknown"),
        }
        if let Some(expected) = expected_offset {
            context.check_absence(&SUBSEQUENT_CONTIGUOUS, sender, !has_wrong_offset, coverage, || {
                violation!(
                    "fragment offset is {observed}; expected {expected}, the end of the previous fragment",
                    observed = fragment.offset,
                    expected
                )
            });
        }
        if let Some((gap, first_frame)) = gap {
            context.check_absence(&CONTIGUOUS, sender.with_frame(first_frame), false, coverage, || {
                violation!(
                    "offset of the second fragment differs by {gap} bytes from the compressed size of the first; \
                     expected the uncompressed size of the first fragment",
                    gap
                )
            });
        } else if let Some(first_frame) = fragment.frames.first() {
            context.record_pass(&CONTIGUOUS, node);
            check_datagram_size(sender.with_frame(*first_frame), coverage, fragment, context);
        }
        end
    }

    /// Records `defect` for the receiver, and returns whether `node` itself received a fragment with that defect. A
    /// router that forwards fragments changes the tag, but not the size, offset or length (RFC 8930 §5).
    fn record_defect_and_detect_forwarding(
        &mut self,
        view: PacketView<'_>,
        node: NodeId,
        defect: FragmentDefect,
    ) -> bool {
        let Some(receiver) = view.observed.receiver else { return false };
        self.received_defects.push(receiver, (node, defect, view.frame_ref()));
        let is_same_fragment = |(previous_hop, received_defect, frame_ref): &(NodeId, FragmentDefect, FrameRef)| {
            *previous_hop != receiver && *received_defect == defect && view.is_within(REASSEMBLY_TIMEOUT, *frame_ref)
        };
        self.received_defects.iter(&node).any(is_same_fragment)
    }
}

/// The end of `previous`, unless `fragment` may be a repetition or may be sent out of order.
fn find_expected_offset(previous: &FragmentRecord, fragment: &Fragment) -> Option<u16> {
    // `check_fragment_end` reports an end that no offset can express.
    let end = previous.end.filter(|end| end.is_multiple_of(8))?;
    (fragment.offset > previous.offset && fragment.offset.saturating_sub(end) <= previous.length / MAX_GAP_DIVISOR)
        .then_some(end)
}

fn check_fragment_end(
    sender: Attribution,
    coverage: CoverageQuery,
    fragment: &Fragment,
    end: u16,
    context: &mut RuleContext<'_>,
) {
    let Fragment { size, offset, length, .. } = *fragment;
    // Counting compressed bytes is reported by `UNCOMPRESSED`, not here.
    let min_end = end.min(offset.saturating_add(length));
    context.check_absence(&WITHIN_SIZE, sender, min_end <= size, coverage, || {
        violation!(
            "fragment at offset {offset} ends at byte {end}; expected at most the datagram size, {size}",
            offset,
            end,
            size
        )
    });
    if end < size {
        let rule = if offset == 0 { &FIRST_ALIGNED } else { &SUBSEQUENT_ALIGNED };
        context.check_absence(rule, sender, end.is_multiple_of(8), coverage, || {
            violation!(
                "fragment at offset {offset} ends at byte {end}; expected a multiple of 8 or the datagram size, {size}",
                offset,
                length,
                end,
                size
            )
        });
    }
}

fn check_datagram_size(
    sender: Attribution,
    coverage: CoverageQuery,
    fragment: &Fragment,
    context: &mut RuleContext<'_>,
) {
    let size = fragment.size;
    context.check_absence(&SIZE, sender, fragment.excess_size.is_none(), coverage, || {
        violation!(
            "datagram size is {observed}; expected {expected}, the size of the IPv6 packet",
            observed = size,
            expected = fragment.excess_size.map(|excess| size.saturating_sub(excess)),
        )
    });
    context.check_absence(&UNCOMPRESSED, sender, fragment.uses_compressed_sizes.is_none(), coverage, || {
        violation!(
            "datagram size {size} and the fragment offsets count compressed bytes; expected bytes of the uncompressed \
             IPv6 packet",
            size
        )
    });
}
