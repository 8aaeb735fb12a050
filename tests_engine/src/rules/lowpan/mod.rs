//! Rules of 6LoWPAN (RFC 4944, RFC 6282).

mod fragment_sizes;
mod fragment_tags;
mod headers;
mod needless_fragments;
mod unconfirmed_contexts;

use dissector::packet::Lowpan;
use frame::Duration;

use super::RuleList;
use super::context::RuleContext;
use super::packet_view::PacketView;

pub(super) static RULE_LISTS: &[RuleList] =
    &[headers::RULES, fragment_sizes::RULES, fragment_tags::RULES, needless_fragments::RULES];

/// The maximum time for which a receiver reassembles a datagram (RFC 4944 §5.3).
pub(crate) const REASSEMBLY_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Monitors {
    headers: headers::LowpanHeaderRules,
    sizes: fragment_sizes::FragmentSizeRules,
    tags: fragment_tags::FragmentTagRules,
    capacity: needless_fragments::FrameCapacity,
    checksums: unconfirmed_contexts::EstimatedChecksums,
}

impl Monitors {
    pub fn observe_frame(&mut self, view: PacketView<'_>, lowpan: &Lowpan, context: &mut RuleContext<'_>) {
        self.headers.observe_frame(view, lowpan, context);
        self.checksums.observe_frame(view, lowpan, context);
        self.capacity.observe_frame(view);
        let Some(fragment) = lowpan.fragment.as_ref().filter(|fragment| fragment.recovery.is_none()) else { return };
        // A mesh forwarder does not modify fragments.
        let is_from_source =
            lowpan.mesh.as_ref().is_none_or(|mesh| view.network.link.find_node(mesh.src) == view.observed.sender);
        let Some(node) = view.observed.sender.filter(|_| is_from_source) else { return };
        let first = self.tags.find_first_fragment(view, node, fragment);
        let previous = self.tags.find_previous_fragment(view, node, fragment);
        self.capacity.check_datagram(view, fragment, first, context);
        let end = self.sizes.observe_fragment(view, node, lowpan, fragment, [first, previous], context);
        self.tags.observe_fragment(view, node, fragment, end, context);
    }

    pub fn finish(&mut self, context: &mut RuleContext<'_>) {
        self.checksums.finish(context);
    }
}
