//! The rule that a Trickle interval is at most twice as long as the previous one (RFC 6206 §4.2).
//!
//! The time between two DIOs exceeds half of the interval that contains the second. That bounds this interval, and the
//! bound doubles with each further DIO. A DIO that is dropped, suppressed or not captured also exceeds the bound, so a
//! violation needs several occurrences, and no run of DIOs between them that shows regular doubling.

use frame::{Duration, Timestamp};

use super::view::RoutingView;
use crate::capture_quality::CoverageQuery;
use crate::findings::{ASSUMPTIONS, CoverageLevel, violation};
use crate::model::routing::{DioRecord, TrickleParameters};
use crate::model::{NodeId, PerNode};
use crate::rules::context::RuleContext;
use crate::rules::link_sample::LinkSample;

rules! {
    AT_MOST_DOUBLES: Should Repeated(Improbable) "rpl.trickle-at-most-doubles" "RFC 6206 §4.2; RFC 6550 §8.3"
        "A router's Trickle interval is at most twice as long as the previous one." (observed_ms, expected_ms);
}

#[derive(Default)]
pub(super) struct GrowthRules {
    nodes: PerNode<Option<GrowthState>>,
    /// The DIOs of all nodes, which can suppress a DIO.
    dio_count: u64,
}

/// The state at the latest multicast DIO of a node.
#[derive(Clone, Copy)]
struct GrowthState {
    time: Timestamp,
    frame: u64,
    dio_count: u64,
    /// An upper bound of the interval that contains the DIO.
    max_interval: Option<Duration>,
    /// The number of consecutive DIOs at which that bound doubled.
    doubling_count: u32,
}

impl GrowthRules {
    pub fn observe_dio(
        &mut self,
        view: &RoutingView<'_>,
        node: NodeId,
        dio: &DioRecord,
        context: &mut RuleContext<'_>,
    ) {
        self.dio_count += 1;
        let state = self.nodes.entry(node);
        if !dio.has_rank() || view.routing.memberships(node).len() > 1 {
            *state = None;
            return;
        }
        let Some(parameters) = view.routing.find_trickle_parameters(dio).filter(|_| dio.is_multicast) else { return };
        let (time, frame, dio_count) = (dio.time, dio.frame, self.dio_count);
        let current = GrowthState { time, frame, dio_count, max_interval: None, doubling_count: 0 };
        let Some(previous) = state.replace(current) else { return };
        let gap = time - previous.time;
        let mut max_interval = bound_interval(gap, parameters);
        let mut doubling_count = 0;
        if let Some(previous_interval) = previous.max_interval {
            let next_interval = (previous_interval * 2).min(parameters.max_interval);
            // A reset just before the DIO adds Imin.
            let max_gap = previous_interval / 2 + next_interval + parameters.min_interval;
            if gap <= max_gap + ASSUMPTIONS.typical_queue_delay {
                max_interval = max_interval.min(next_interval);
                doubling_count = if max_interval > previous_interval { previous.doubling_count + 1 } else { 0 };
                record_regular_dio(node, doubling_count, context);
            } else if next_interval == previous_interval {
                // At Imax the interval does not grow, so the node or the sniffer drops DIOs.
                context.discard_violations(&AT_MOST_DOUBLES, node);
            } else {
                let other_dio_count = dio_count - previous.dio_count;
                report_gap(view, node, previous, max_gap, may_suppress(parameters, other_dio_count), context);
            }
        }
        *state = Some(GrowthState { max_interval: Some(max_interval), doubling_count, ..current });
    }

    /// A node without a parent may stop its timer.
    pub fn reset_node(&mut self, node: NodeId) {
        *self.nodes.entry(node) = None;
    }
}

/// The longest Trickle interval whose DIO can follow the previous DIO after `gap`.
fn bound_interval(gap: Duration, parameters: TrickleParameters) -> Duration {
    let limit = (gap + ASSUMPTIONS.max_backlog_pause) * 2;
    let doublings = (limit.as_micros() / parameters.min_interval.as_micros()).max(1).ilog2();
    (parameters.min_interval * (1 << doublings)).min(parameters.max_interval)
}

/// With a small constant, one neighbour that is out of the sniffer's range can suppress a DIO.
fn may_suppress(parameters: TrickleParameters, other_dio_count: u64) -> bool {
    (1..=other_dio_count.max(ASSUMPTIONS.repeat_count.into())).contains(&parameters.redundancy.into())
}

fn record_regular_dio(node: NodeId, doubling_count: u32, context: &mut RuleContext<'_>) {
    if doubling_count >= ASSUMPTIONS.repeat_count {
        context.record_pass(&AT_MOST_DOUBLES, node);
    } else {
        context.record_weak_pass(&AT_MOST_DOUBLES, node);
    }
}

#[cold]
fn report_gap(
    view: &RoutingView<'_>,
    node: NodeId,
    previous: GrowthState,
    max_gap: Duration,
    may_be_suppressed: bool,
    context: &mut RuleContext<'_>,
) {
    if may_be_suppressed {
        return context.skip_check(&AT_MOST_DOUBLES, "the DIOs of other nodes may have suppressed a DIO");
    }
    if !LinkSample::default().is_link_reliable(view.link, node)
        || view.link.has_node_restarted_since(node, previous.time)
    {
        return context.skip_check(&AT_MOST_DOUBLES, "a full queue or a restart may have dropped a DIO");
    }
    let query = CoverageQuery::since(previous.time).sent_by(node);
    if context.require_coverage(&AT_MOST_DOUBLES, query, CoverageLevel::Lossless) {
        context.record_occurrence(&AT_MOST_DOUBLES, view.attribution(), ASSUMPTIONS.missing_dio_evidence_bits, &|| {
            violation!(
                "time since the previous multicast DIO (frame {frame}) is {observed_ms} ms; expected at most \
                 {expected_ms} ms, if the Trickle interval at most doubles",
                observed_ms = (view.packet.time - previous.time).as_millis(), expected_ms = max_gap.as_millis();
                frame = previous.frame
            )
        });
    }
}
