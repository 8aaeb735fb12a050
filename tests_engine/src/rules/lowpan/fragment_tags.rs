//! The tags that assign 6LoWPAN fragments to datagrams (RFC 4944 §5.3).

use dissector::packet::Fragment;

use super::REASSEMBLY_TIMEOUT;
use crate::capture_quality::CoverageQuery;
use crate::findings::{CoverageLevel, violation};
use crate::model::{NodeId, PerNode};
use crate::rules::attribution::FrameRef;
use crate::rules::context::RuleContext;
use crate::rules::history::BoundedHistories;
use crate::rules::packet_view::PacketView;

// `may_be_forwarded` is true if the node received a fragment with the tag, or if frames were not captured.
rules! {
    SAME_SIZE_AND_TAG: Must Absence(Lossless) "lowpan.fragments-agree" "RFC 4944 §5.3"
        "All fragments of a datagram have the same size and tag." (size, tag, expected_size, expected_tag);
    TAG: Must Direct "lowpan.tag-not-reused" "RFC 4944 §5.3; RFC 8930 §5"
        "Each fragmented datagram has a new tag." (tag, may_be_forwarded: Bool);
}

#[derive(Default)]
pub(super) struct FragmentTagRules {
    first_fragments: BoundedHistories<NodeId, FragmentRecord, 16>,
    received_tags: BoundedHistories<NodeId, u16, 32>,
    latest_fragment: PerNode<Option<FragmentRecord>>,
}

#[derive(Clone, Copy)]
pub(super) struct FragmentRecord {
    size: u16,
    tag: u16,
    /// The number of payload bytes, as transmitted.
    pub length: u16,
    /// The lesser of `length` and the uncompressed length, which does not include 6LoRHs.
    pub min_length: u16,
    pub offset: u16,
    /// The expected offset of the next fragment, if it is known.
    pub end: Option<u16>,
    receiver: Option<NodeId>,
    seq: Option<u8>,
    pub frame_ref: FrameRef,
    /// A subsequent fragment of the datagram was captured.
    is_continued: bool,
}

impl FragmentRecord {
    /// Whether the tag is that of `earlier`. A MAC sequence number that went back suggests that a restart reset both.
    fn reuses_tag_of(&self, earlier: &Self) -> bool {
        let has_advanced = |(seq, earlier): (u8, u8)| seq.wrapping_sub(earlier).cast_signed() > 0;
        self.tag == earlier.tag && self.seq.zip(earlier.seq).is_none_or(has_advanced)
    }

    fn is_same_datagram(&self, other: &Self) -> bool {
        (self.size, self.tag) == (other.size, other.tag)
    }
}

impl FragmentTagRules {
    /// The first fragment of the datagram to which `fragment` belongs.
    pub(super) fn find_first_fragment(
        &self,
        view: PacketView<'_>,
        node: NodeId,
        fragment: &Fragment,
    ) -> Option<FragmentRecord> {
        self.first_fragments.iter(&node).copied().find(|first| {
            (first.size, first.tag, first.receiver) == (fragment.size, fragment.tag, view.observed.receiver)
                && view.is_within(REASSEMBLY_TIMEOUT, first.frame_ref)
        })
    }

    /// The fragment in the previous frame of `node`, if it belongs to the same datagram as `fragment`.
    pub(super) fn find_previous_fragment(
        &self,
        view: PacketView<'_>,
        node: NodeId,
        fragment: &Fragment,
    ) -> Option<FragmentRecord> {
        self.latest_fragment.get(node)?.filter(|previous| {
            (previous.size, previous.tag, previous.receiver) == (fragment.size, fragment.tag, view.observed.receiver)
                && previous.seq.is_some_and(|seq| view.seq() == Some(seq.wrapping_add(1)))
                && view.is_within(REASSEMBLY_TIMEOUT, previous.frame_ref)
        })
    }

    pub(super) fn observe_fragment(
        &mut self,
        view: PacketView<'_>,
        node: NodeId,
        fragment: &Fragment,
        end: Option<u16>,
        context: &mut RuleContext<'_>,
    ) {
        let Fragment { size, tag, length, offset, .. } = *fragment;
        let (receiver, seq, frame_ref) = (view.observed.receiver, view.seq(), view.frame_ref());
        let min_length = fragment.uncompressed_length.map_or(length, |uncompressed| uncompressed.min(length));
        let current = FragmentRecord {
            size,
            tag,
            length,
            min_length,
            offset,
            end,
            receiver,
            seq,
            frame_ref,
            is_continued: false,
        };
        if offset == 0 {
            self.check_tag_reuse(view, node, current, context);
            receiver.into_iter().for_each(|receiver| self.received_tags.push(receiver, tag));
        } else {
            self.check_size_and_tag(view, node, current, offset, context);
        }
        *self.latest_fragment.entry(node) = Some(current);
    }

    fn check_tag_reuse(
        &mut self,
        view: PacketView<'_>,
        node: NodeId,
        current: FragmentRecord,
        context: &mut RuleContext<'_>,
    ) {
        let history = || self.first_fragments.iter(&node);
        let is_recent = |first: &FragmentRecord| view.is_within(REASSEMBLY_TIMEOUT, first.frame_ref);
        // A node may repeat a first fragment with a new sequence number, or to another next hop.
        let is_repeated =
            |last: &FragmentRecord| last.is_same_datagram(&current) && !last.is_continued && is_recent(last);
        if history().next().is_some_and(is_repeated) {
            return;
        }
        let open_datagram = history().find(|first| current.reuses_tag_of(first) && is_recent(first));
        let consecutive_reuse = history()
            .zip(history().skip(1))
            .next()
            .filter(|(last, previous)| current.reuses_tag_of(last) && last.reuses_tag_of(previous));
        if let Some(earlier) = open_datagram.or(consecutive_reuse.map(|(last, _)| last)) {
            let may_have_restarted = consecutive_reuse.is_none()
                && !view.network.link.excludes_restart(node, earlier.frame_ref.time, view.packet.time);
            let sender = view.attribute_to(node).with_alternative(may_have_restarted, "the node may have restarted");
            context.check_direct(&TAG, sender, false, || {
                let query = CoverageQuery::since(earlier.frame_ref.time - REASSEMBLY_TIMEOUT);
                violation!(
                    "datagram tag is {tag}, as in frame {earlier}; expected a new tag",
                    tag = current.tag,
                    may_be_forwarded = self.received_tags.iter(&node).any(|tag| *tag == current.tag)
                        || view.network.link.prove_coverage(&query, CoverageLevel::Lossless).is_err();
                    earlier = earlier.frame_ref.frame
                )
            });
        } else if history().next().is_some() {
            context.record_pass(&TAG, node);
        }
        self.first_fragments.push(node, current);
    }

    /// A fragment that starts at the end of the previous frame's fragment, and matches no other datagram, belongs to
    /// the same datagram.
    fn check_size_and_tag(
        &mut self,
        view: PacketView<'_>,
        node: NodeId,
        current: FragmentRecord,
        offset: u16,
        context: &mut RuleContext<'_>,
    ) {
        let own_first = self.first_fragments.iter_mut(&node).find(|first| first.is_same_datagram(&current));
        let has_own_first = own_first.is_some();
        own_first.into_iter().for_each(|first| first.is_continued = true);
        let is_predecessor = |previous: &FragmentRecord| {
            (previous.end, previous.receiver) == (Some(offset), current.receiver)
                && offset < previous.size
                && current.seq == previous.seq.map(|seq| seq.wrapping_add(1))
        };
        let Some(previous) = self.latest_fragment.get(node).copied().flatten().filter(is_predecessor) else { return };
        let is_satisfied = previous.is_same_datagram(&current);
        if is_satisfied || (!has_own_first && (previous.size == current.size || previous.tag == current.tag)) {
            let coverage = CoverageQuery::since(view.packet.time - REASSEMBLY_TIMEOUT).sent_by(node);
            context.check_absence(&SAME_SIZE_AND_TAG, view.attribute_to(node), is_satisfied, coverage, || {
                violation!(
                    "fragment has datagram size {size} and tag {tag}; expected size {expected_size} and tag \
                     {expected_tag} (previous fragment in frame {previous})",
                    size = current.size, tag = current.tag, expected_size = previous.size, expected_tag = previous.tag;
                    previous = previous.frame_ref.frame
                )
            });
        }
    }
}
