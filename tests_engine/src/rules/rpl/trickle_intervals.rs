//! Rules that a Trickle interval starts at Imin, and doubles until it reaches Imax (RFC 6206 §4.2).
//!
//! With a constant interval I, the time between two DIOs is between I/2 and 3I/2. Resets produce a wider range. An
//! implementation may reset its timer for reasons that no frame shows, so another router must back off meanwhile.

use dissector::packet::Kind;
use frame::{Duration, Timestamp};

use super::view::RoutingView;
use crate::capture_quality::CoverageQuery;
use crate::findings::{ASSUMPTIONS, CoverageLevel, violation};
use crate::model::routing::DioRecord;
use crate::model::{NodeId, PerNode};
use crate::rules::attribution::FrameRef;
use crate::rules::context::RuleContext;

rules! {
    AT_LEAST_IMIN: Must Repeated(Twice) "rpl.trickle-min-interval" "RFC 6206 §4.2; RFC 6550 §8.3.1"
        "A router's Trickle interval is at least Imin." (dio_count, min_interval_ms);
    DOUBLES: Should Absence(LowLoss) "rpl.trickle-doubles" "RFC 6206 §4.2; RFC 6550 §8.3"
        "Without an inconsistency, the interval between a router's multicast DIOs doubles until it reaches Imax."
        (dio_count, interval_ms, max_interval_ms);
}

/// The highest ratio of two times between DIOs with a constant Trickle interval.
const MAX_GAP_RATIO: i64 = 3;

#[derive(Default)]
pub(super) struct IntervalRules {
    /// The first of the node's multicast DIOs within one Imin, and their number.
    bursts: PerNode<Option<(FrameRef, usize)>>,
    runs: PerNode<Option<DioRun>>,
    /// The time of the latest frame that can reset the Trickle timer of any node.
    inconsistency_time: Option<Timestamp>,
    /// The end and the length of a recent long time between two multicast DIOs of one node.
    long_gap: Option<(Timestamp, Duration)>,
}

/// Consecutive multicast DIOs that fit one Trickle interval.
#[derive(Clone, Copy)]
struct DioRun {
    first_dio: DioRecord,
    latest_time: Timestamp,
    dio_count: u32,
    /// The minimum and the maximum time between two of the DIOs.
    gap_range: Option<(Duration, Duration)>,
}

impl IntervalRules {
    pub fn observe_frame(&mut self, view: &RoutingView<'_>, context: &mut RuleContext<'_>) {
        let packet = view.packet;
        let dio = if packet.kind == Kind::Dio { view.current_dio() } else { None };
        let is_inconsistent = |dio: &DioRecord| {
            let root_dio = view.routing.dodag(dio.dodag).and_then(|dodag| dodag.root_dio.as_ref());
            !dio.has_rank() || root_dio.is_some_and(|root_dio| root_dio.version != dio.version)
        };
        let rpi = packet.ipv6.as_ref().and_then(|ipv6| ipv6.rpi.as_ref());
        if packet.kind == Kind::Dis
            || rpi.is_some_and(|rpi| rpi.rank_error || rpi.forwarding_error)
            || dio.is_some_and(|(_, dio)| is_inconsistent(dio))
        {
            self.inconsistency_time = Some(packet.time);
        }
        if let Some((node, dio)) = dio.filter(|(_, dio)| dio.is_multicast) {
            self.check_min_interval(view, node, dio, context);
            self.check_doubling(view, node, dio, context);
        }
    }

    /// A timer produces at most three DIOs within Imin, and a queue can release a few more together.
    fn check_min_interval(
        &mut self,
        view: &RoutingView<'_>,
        node: NodeId,
        dio: &DioRecord,
        context: &mut RuleContext<'_>,
    ) {
        let parameters =
            view.routing.find_trickle_parameters(dio).filter(|_| view.routing.memberships(node).len() == 1);
        let Some(min_interval) = parameters.map(|parameters| parameters.min_interval) else { return };
        // The sniffer's timestamps do not resolve a shorter Imin.
        if min_interval < ASSUMPTIONS.clock_tolerance || !dio.has_rank() {
            return context.skip_check(&AT_LEAST_IMIN, "Imin is too short to measure, or the rank is infinite");
        }
        let burst = self.bursts.entry(node);
        burst.take_if(|(first_dio, _)| !(Duration::ZERO..min_interval).contains(&(dio.time - first_dio.time)));
        let (first_dio, dio_count) = burst.get_or_insert((view.packet.into(), 0));
        *dio_count += 1;
        if *dio_count != ASSUMPTIONS.recent_dio_count {
            return context.record_weak_pass(&AT_LEAST_IMIN, node);
        }
        context.check_repeated(&AT_LEAST_IMIN, view.attribution(), false, || {
            violation!(
                "{dio_count} multicast DIOs since frame {frame} are within one Imin ({min_interval_ms} ms); expected \
                 one DIO in each Trickle interval",
                dio_count = *dio_count, min_interval_ms = min_interval.as_millis(); frame = first_dio.frame
            )
        });
    }

    fn check_doubling(&mut self, view: &RoutingView<'_>, node: NodeId, dio: &DioRecord, context: &mut RuleContext<'_>) {
        let new_run = DioRun { first_dio: *dio, latest_time: dio.time, dio_count: 1, gap_range: None };
        let Some(run) = self.runs.entry(node).replace(new_run) else { return };
        let Some(parameters) = view.routing.find_trickle_parameters(dio) else { return };
        let (gap, start_time) = (dio.time - run.latest_time, run.first_dio.time);
        if self.long_gap.is_none_or(|(time, length)| gap >= length || dio.time - time > length * 2) {
            self.long_gap = Some((dio.time, gap));
        }
        let (min_gap, max_gap) = run.gap_range.map_or((gap, gap), |(min, max)| (min.min(gap), max.max(gap)));
        if max_gap > min_gap * MAX_GAP_RATIO + ASSUMPTIONS.clock_tolerance || max_gap >= parameters.max_interval / 2 {
            return context.record_pass(&DOUBLES, node);
        }
        let has_moved = !dio.shares_version_with(&run.first_dio)
            || dio.rank.abs_diff(run.first_dio.rank) > dio.min_hop_rank_increase().unwrap_or(0);
        if has_moved || self.inconsistency_time >= Some(start_time) {
            return;
        }
        let dio_count = run.dio_count.saturating_add(1);
        *self.runs.entry(node) =
            Some(DioRun { latest_time: dio.time, dio_count, gap_range: Some((min_gap, max_gap)), ..run });
        // After a reset, the time between two DIOs is below 3 Imin, unless one of them is suppressed.
        let is_reset_excluded = min_gap > parameters.min_interval * MAX_GAP_RATIO * 2
            && !(1..=ASSUMPTIONS.repeat_count).contains(&parameters.redundancy.into());
        let min_dio_count = if is_reset_excluded {
            ASSUMPTIONS.long_interval_dio_count
        } else {
            ASSUMPTIONS.constant_interval_dio_count
        };
        if dio_count < min_dio_count {
            return;
        }
        if !self.long_gap.is_some_and(|(time, length)| time > start_time && length > max_gap * MAX_GAP_RATIO) {
            return context.skip_check(&DOUBLES, "no other router backs off, so an unknown event may reset Trickle");
        }
        let query = CoverageQuery::since(start_time);
        if context.require_coverage(&DOUBLES, query, CoverageLevel::LowLoss) {
            context.check_absence(&DOUBLES, view.attribution(), false, query, || {
                violation!(
                    "mean interval of {dio_count} multicast DIOs since frame {frame} is {interval_ms} ms; expected it \
                     to double up to Imax ({max_interval_ms} ms)",
                    dio_count, interval_ms = ((dio.time - start_time) / i64::from(dio_count - 1)).as_millis(),
                    max_interval_ms = parameters.max_interval.as_millis(); frame = run.first_dio.frame
                )
            });
        }
    }
}
