//! Routers that forward one packet more than once.

use super::receptions::Receptions;
use crate::capture_quality::CoverageQuery;
use crate::findings::{ASSUMPTIONS, CoverageLevel, violation};
use crate::model::{NodeId, PerNode};
use crate::rules::context::RuleContext;
use crate::rules::frame_view::FrameView;

rules! {
    REJECTED: Health Direct "health.duplicate-frames-rejected" "network health"
        "A router does not forward a packet again when it receives a retransmission of a frame that it acknowledged."
        (peer: Address);
    FORWARDED_ONCE: Health Repeated(Persistent) "health.packet-forwarded-once" "network health"
        "A router does not keep sending several copies of a packet that it received once." (peer: Address);
}

#[derive(Default)]
pub(super) struct DuplicateRules {
    routers: PerNode<DuplicateCounts>,
    total: DuplicateCounts,
}

#[derive(Clone, Copy, Default)]
struct DuplicateCounts {
    /// The packets to forward that were acknowledged twice, and those of them that were forwarded twice.
    repeated_count: u64,
    forwarded_count: u64,
}

impl DuplicateCounts {
    fn is_majority_forwarded(self) -> bool {
        self.forwarded_count * 2 > self.repeated_count
    }
}

impl DuplicateRules {
    pub fn count_repeated_frame(&mut self, router: NodeId, context: &mut RuleContext<'_>) {
        self.routers.entry(router).repeated_count += 1;
        self.total.repeated_count += 1;
        context.record_pass(&REJECTED, router);
    }

    /// Runs before `receptions` records the packet.
    pub fn observe_packet(&mut self, view: &FrameView<'_>, receptions: &Receptions, context: &mut RuleContext<'_>) {
        let (Some(arrival), Some(receiver)) = (view.network.routing.previous_hop(), view.observed.receiver) else {
            return;
        };
        let Some(reception) = receptions.find(view.sender, arrival.frame) else { return };
        // A router may send a packet again if it was not delivered, or replicate it over another path.
        let is_delivered = |(node, frame): &(NodeId, u64)| {
            *node == receiver && receptions.find(receiver, *frame).is_some_and(|earlier| earlier.ack_time.is_some())
        };
        let Some((_, departure)) = reception.departure.filter(is_delivered) else {
            return context.record_weak_pass(&FORWARDED_ONCE, view.sender);
        };
        if reception.is_repeated {
            let violation = violation!(
                "packet of frame {arrival} was forwarded in frame {departure}, and again after {peer} retransmitted \
                 it; expected the router to reject a frame with a repeated sequence number",
                peer = view.link.address(arrival.sender); arrival = arrival.frame, departure
            );
            context.defer_violation(&REJECTED, view.attribution(), violation);
            return self.count_forwarded_duplicate(view, context);
        }
        if reception.is_retransmitted {
            return context.skip_check(&FORWARDED_ONCE, "the router may have received several attempts of the frame");
        }
        if context
            .find_series(&FORWARDED_ONCE, view.sender)
            .is_some_and(|series| view.packet.time - series.latest_time > ASSUMPTIONS.max_node_silence)
        {
            context.discard_violations(&FORWARDED_ONCE, view.sender);
        }
        if context.require_coverage(&FORWARDED_ONCE, CoverageQuery::since(arrival.time), CoverageLevel::Lossless) {
            context.check_repeated(&FORWARDED_ONCE, view.attribution(), false, || {
                violation!(
                    "packet of frame {arrival} was forwarded again, although {peer} acknowledged it in frame \
                     {departure}; expected one copy",
                    peer = view.link.address(receiver); arrival = arrival.frame, departure
                )
            });
        }
    }

    /// Without TSCH, several stacks have no duplicate rejection, so a router must differ from the other nodes.
    fn count_forwarded_duplicate(&mut self, view: &FrameView<'_>, context: &mut RuleContext<'_>) {
        let counts = self.routers.entry(view.sender);
        counts.forwarded_count += 1;
        self.total.forwarded_count += 1;
        let others = DuplicateCounts {
            repeated_count: self.total.repeated_count - counts.repeated_count,
            forwarded_count: self.total.forwarded_count - counts.forwarded_count,
        };
        let min_count = u64::from(ASSUMPTIONS.min_forwarded_duplicate_count);
        let is_rejection_expected =
            view.link.is_tsch() || (others.repeated_count >= min_count && others.forwarded_count == 0);
        if is_rejection_expected && counts.forwarded_count >= min_count && counts.is_majority_forwarded() {
            context.confirm_violations(&REJECTED, view.sender);
        }
    }
}
