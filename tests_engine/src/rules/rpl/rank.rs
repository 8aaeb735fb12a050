//! Rules that compare a rank with the ranks of the root and the parent (RFC 6550 §8.2, RFC 8180 §5.1.1).
//!
//! Ranks change with link quality, and a node may not have received its parent's latest DIO. A rank that is
//! inconsistent with every rank of the parent and a rank that is only stale therefore have separate rules.

use super::minimal::{DEFAULT_MIN_HOP_RANK_INCREASE, OF0};
use super::parent_comparison::{DioComparison, DioPair, ParentComparison};
use super::view::{RoutingView, UNKNOWN_CONFIGURATION, UNKNOWN_PARENT};
use crate::findings::{ASSUMPTIONS, CoverageLevel, violation};
use crate::model::routing::{DioRecord, InstanceKey, Membership};
use crate::model::{LinkModel, Network, NodeId, PerNode, Routing};
use crate::rules::context::RuleContext;

rules! {
    ROOT_RANK: Must Direct "rpl.root-rank" "RFC 6550 §8.2.2.2"
        "The root's rank is MinHopRankIncrease." (observed, expected);
    ABOVE_ROOT: Must Direct "rpl.rank-above-root" "RFC 6550 §8.2.1, §3.5.1"
        "Every other node has a higher DAGRank than the root." (observed, expected, min_hop_rank_increase);
    ABOVE_PARENT: Must Absence(LowLoss) "rpl.rank-above-parent" "RFC 6550 §8.2.1, §3.5.1"
        "A node's rank is at least MinHopRankIncrease above a rank that its parent advertised."
        (observed, expected, parent_rank, parent_address: Address, min_hop_rank_increase);
    FOLLOWS_PARENT: Must Absence(Lossless) "rpl.rank-follows-parent" "RFC 6550 §8.2.2.4"
        "When the parent's rank increases, the node's rank stays above it."
        (observed, parent_rank, parent_address: Address, duration_us, parent_dio_count);
    STEP: Must Absence(LowLoss) "rpl.rank-step-at-most-9" "RFC 8180 §5.1.1; RFC 6552 §4.1"
        "With OF0, a node adds at most 9 times MinHopRankIncrease to its parent's rank."
        (observed, expected, parent_rank, parent_address: Address);
}

/// MAXIMUM_STEP_OF_RANK times MinHopRankIncrease.
const MAX_OF0_RANK_INCREASE: u16 = 9 * DEFAULT_MIN_HOP_RANK_INCREASE;
/// The number of DIOs that are stored for a node until its parent is known.
const MAX_DEFERRED_DIO_COUNT: usize = 8;

#[derive(Default)]
pub(super) struct RankRules {
    nodes: PerNode<RankState>,
    above_parent: ParentComparison,
    follows_parent: ParentComparison,
    step: ParentComparison,
}

#[derive(Default)]
struct RankState {
    deferred_dios: Vec<DioRecord>,
    /// The parent's lowest rank at the time of the node's latest DIO.
    parent_lowest_rank: Option<u16>,
}

/// Returns the parent's MinHopRankIncrease if the two ranks are comparable. They are not if the child's value is lower.
fn find_common_min_increase(pair: &DioPair<'_>) -> Option<u16> {
    let is_applicable = |min_increase: &u16| {
        pair.node_dio.min_hop_rank_increase().is_none_or(|own_increase| own_increase >= *min_increase)
    };
    // Without a known MinHopRankIncrease, a rank must still be higher than the parent's.
    Some(pair.parent_dio.min_hop_rank_increase().unwrap_or(1))
        .filter(|min_increase| is_applicable(min_increase) && pair.node_dio.shares_version_with(pair.parent_dio))
}

fn compare_with_lowest(pair: &DioPair<'_>) -> DioComparison {
    match find_common_min_increase(pair).zip(pair.parent_state.lowest_rank) {
        Some((_, lowest)) if pair.node_dio.rank <= lowest => DioComparison::Mismatch,
        Some((min_increase, lowest)) if pair.node_dio.rank - lowest < min_increase => DioComparison::MismatchIfNoLoss,
        // The node may not have received a unicast DIO.
        Some(_) if pair.parent_dio.is_multicast => DioComparison::Match,
        _ => DioComparison::Unknown,
    }
}

/// As [`compare_with_lowest`], but a node that joined before the capture may use a rank that its parent advertised
/// before the capture, until the parent has sent several multicast DIOs.
fn compare_with_known_ranks(pair: &DioPair<'_>, routing: &Routing) -> DioComparison {
    let may_use_earlier_rank = !pair.parent_dio.has_root_rank()
        && pair.parent_state.multicast_dio_count < ASSUMPTIONS.repeat_count
        && ![pair.node, pair.parent.node].into_iter().any(|node| routing.progress(node).solicitations.any());
    match compare_with_lowest(pair) {
        DioComparison::Mismatch | DioComparison::MismatchIfNoLoss if may_use_earlier_rank => {
            DioComparison::MayPrecedeCapture
        }
        comparison => comparison,
    }
}

fn compare_with_latest(pair: &DioPair<'_>) -> DioComparison {
    match find_common_min_increase(pair) {
        // A node must not keep a parent of infinite rank (§8.2.2.5).
        Some(_) if !pair.parent_dio.has_rank() && pair.parent_dio.is_multicast => DioComparison::Stale,
        Some(_) if !pair.parent_dio.has_rank() => DioComparison::Unknown,
        Some(min_increase) if pair.node_dio.rank / min_increase > pair.parent_dio.rank / min_increase => {
            DioComparison::Match
        }
        Some(_) if compare_with_lowest(pair) == DioComparison::Match => DioComparison::Stale,
        _ => DioComparison::Unknown,
    }
}

fn is_minimal_of0(dio: &DioRecord, link: &LinkModel) -> bool {
    let is_of0 = dio.config.is_some_and(|config| config.ocp == OF0);
    link.is_tsch() && is_of0 && dio.min_hop_rank_increase() == Some(DEFAULT_MIN_HOP_RANK_INCREASE)
}

fn compare_with_highest(pair: &DioPair<'_>) -> DioComparison {
    let is_comparable = is_minimal_of0(pair.parent_dio, pair.link) && find_common_min_increase(pair).is_some();
    match pair.parent_state.highest_recent_rank().filter(|_| is_comparable) {
        Some(highest) if pair.node_dio.rank.saturating_sub(highest) <= MAX_OF0_RANK_INCREASE => DioComparison::Match,
        // The root's rank is constant.
        Some(DEFAULT_MIN_HOP_RANK_INCREASE) => DioComparison::Mismatch,
        Some(_) => DioComparison::MismatchIfNoLoss,
        None => DioComparison::Unknown,
    }
}

impl RankRules {
    pub fn observe_dio(
        &mut self,
        view: &RoutingView<'_>,
        node: NodeId,
        dio: &DioRecord,
        context: &mut RuleContext<'_>,
    ) {
        let Some(membership) = view.current_membership() else { return };
        check_against_root_rank(view, membership, dio, context);
        let deferred_dios = &mut self.nodes.entry(node).deferred_dios;
        if membership.is_root() {
            self.reset_instance(node, dio.instance(), context);
        } else if membership.parent.is_none() && deferred_dios.len() < MAX_DEFERRED_DIO_COUNT {
            deferred_dios.push(*dio);
        } else {
            self.check_against_parent(view, node, dio, context);
        }
    }

    /// Checks the DIOs that `node` sent before an upward packet identified its parent.
    pub fn observe_upward_packet(&mut self, view: &RoutingView<'_>, node: NodeId, context: &mut RuleContext<'_>) {
        let series = context.find_series(&ABOVE_ROOT, node);
        if series.is_some_and(|series| view.packet.time - series.first_time >= ASSUMPTIONS.typical_queue_delay) {
            context.confirm_violations(&ABOVE_ROOT, node);
        }
        for dio in std::mem::take(&mut self.nodes.entry(node).deferred_dios) {
            if view.routing.membership(node, dio.instance()).is_some_and(|membership| membership.parent.is_some()) {
                self.check_against_parent(view, node, &dio, context);
            } else {
                self.nodes.entry(node).deferred_dios.push(dio);
            }
        }
    }

    fn check_against_parent(
        &mut self,
        view: &RoutingView<'_>,
        node: NodeId,
        dio: &DioRecord,
        context: &mut RuleContext<'_>,
    ) {
        let Some(pair) = &DioPair::new(node, dio, view.routing, view.link) else {
            return skip_parent_checks(dio, view.link, context);
        };
        // If the parent's rank keeps decreasing, a lossy sniffer may capture each decrease from the child first.
        let lowest_rank = pair.parent_state.lowest_rank;
        let may_miss_parent_decrease = std::mem::replace(&mut self.nodes.entry(node).parent_lowest_rank, lowest_rank)
            != lowest_rank
            && !pair.is_covered(pair.build_query(pair.parent_dio.time), CoverageLevel::LowLoss);
        // A rank that is consistent with the parent's lowest ends the run, even if that was only in a unicast DIO.
        let comparison = compare_with_known_ranks(pair, view.routing);
        if may_miss_parent_decrease || comparison == DioComparison::Unknown {
            self.above_parent.reset_instance(&ABOVE_PARENT, node, dio.instance(), context);
        }
        let (observed, parent_address) = (dio.rank, pair.parent_address());
        self.above_parent.check_pair(&ABOVE_PARENT, pair, comparison, context, |_| {
            let (min_increase, parent_rank) = find_common_min_increase(pair).zip(lowest_rank).unwrap_or_default();
            if pair.parent_dio.min_hop_rank_increase().is_none() {
                return violation!(
                    "DIO rank is {observed}; expected at least {expected} (above rank {parent_rank} of parent \
                     {parent_address})",
                    observed,
                    expected = u32::from(parent_rank) + 1,
                    parent_rank,
                    parent_address
                );
            }
            violation!(
                "DIO rank is {observed}; expected at least {expected} (rank {parent_rank} of parent {parent_address} \
                 + MinHopRankIncrease {min_hop_rank_increase})",
                observed,
                expected = u32::from(parent_rank) + u32::from(min_increase),
                parent_rank,
                parent_address,
                min_hop_rank_increase = min_increase
            )
        });
        self.follows_parent.check_pair(&FOLLOWS_PARENT, pair, compare_with_latest(pair), context, |length| {
            violation!(
                "DIO rank is still {observed}; expected a higher DAGRank than parent {parent_address}, whose rank \
                 increased to {parent_rank} (frame {frame})",
                observed, parent_rank = pair.parent_dio.rank, parent_address, duration_us = length.duration.as_micros(),
                parent_dio_count = length.parent_dio_count; frame = pair.parent_dio.frame
            )
        });
        if !is_minimal_of0(pair.parent_dio, pair.link) {
            return;
        }
        self.step.check_pair(&STEP, pair, compare_with_highest(pair), context, |_| {
            let parent_rank = pair.parent_state.highest_recent_rank().unwrap_or_default();
            violation!(
                "DIO rank is {observed}; expected at most {expected} (rank {parent_rank} of parent {parent_address} + \
                 maximum OF0 increase {MAX_OF0_RANK_INCREASE})",
                observed,
                expected = u32::from(parent_rank) + u32::from(MAX_OF0_RANK_INCREASE),
                parent_rank,
                parent_address
            )
        });
    }

    /// Resets the state of `node`, which has no parent in `instance`.
    pub fn reset_instance(&mut self, node: NodeId, instance: InstanceKey, context: &mut RuleContext<'_>) {
        self.nodes.entry(node).deferred_dios.retain(|dio| dio.instance() != instance);
        self.above_parent.reset_instance(&ABOVE_PARENT, node, instance, context);
        self.follows_parent.reset_instance(&FOLLOWS_PARENT, node, instance, context);
        self.step.reset_instance(&STEP, node, instance, context);
    }

    pub fn reset_node(&mut self, node: NodeId, context: &mut RuleContext<'_>) {
        self.nodes.entry(node).deferred_dios.clear();
        context.discard_violations(&ABOVE_ROOT, node);
        self.above_parent.reset_node(&ABOVE_PARENT, node, context);
        self.follows_parent.reset_node(&FOLLOWS_PARENT, node, context);
        self.step.reset_node(&STEP, node, context);
    }

    pub fn finish(&self, network: &Network, context: &mut RuleContext<'_>) {
        self.above_parent
            .finish(&ABOVE_PARENT, network, context, |pair| compare_with_known_ranks(pair, &network.routing));
        self.step.finish(&STEP, network, context, compare_with_highest);
        for dio in self.nodes.iter().flat_map(|(_, state)| &state.deferred_dios) {
            skip_parent_checks(dio, &network.link, context);
        }
    }
}

pub(super) fn skip_dio(reason: &'static str, context: &mut RuleContext<'_>) {
    context.skip_check(&ABOVE_ROOT, reason);
    context.skip_check(&ABOVE_PARENT, reason);
    context.skip_check(&FOLLOWS_PARENT, reason);
}

fn skip_parent_checks(dio: &DioRecord, link: &LinkModel, context: &mut RuleContext<'_>) {
    context.skip_check(&ABOVE_PARENT, UNKNOWN_PARENT);
    context.skip_check(&FOLLOWS_PARENT, UNKNOWN_PARENT);
    if is_minimal_of0(dio, link) {
        context.skip_check(&STEP, UNKNOWN_PARENT);
    }
}

fn check_against_root_rank(
    view: &RoutingView<'_>,
    membership: &Membership,
    dio: &DioRecord,
    context: &mut RuleContext<'_>,
) {
    let (sender, observed) = (view.attribution(), dio.rank);
    let Some(min_increase) = dio.min_hop_rank_increase() else {
        let rule = if membership.is_root() { &ROOT_RANK } else { &ABOVE_ROOT };
        return context.skip_check(rule, UNKNOWN_CONFIGURATION);
    };
    if membership.is_root() {
        return context.check_direct(&ROOT_RANK, sender, observed == min_increase, || {
            violation!(
                "DIO rank of the root is {observed}; expected {expected} (MinHopRankIncrease)",
                observed,
                expected = min_increase
            )
        });
    }
    let describe = || {
        violation!(
            "DIO rank is {observed}; expected at least {expected} (2 x MinHopRankIncrease {min_hop_rank_increase}) \
             because the node is not the root",
            observed,
            expected = 2 * u32::from(min_increase),
            min_hop_rank_increase = min_increase
        )
    };
    match has_parent_with_valid_rank(view.routing, membership) {
        None => context.skip_check(&ABOVE_ROOT, UNKNOWN_PARENT),
        Some(false) => context.skip_check(&ABOVE_ROOT, "the parent's rank is below the root's rank"),
        // The node may have become a further root. A later upward packet shows that it has not.
        Some(true) if dio.has_root_rank() => context.defer_violation(&ABOVE_ROOT, sender, describe()),
        Some(true) => context.check_direct(&ABOVE_ROOT, sender, observed / min_increase > 1, describe),
    }
}

/// Returns `false` if the parent advertised less than the root's rank, which also lowers the ranks of its children.
pub(super) fn has_parent_with_valid_rank(routing: &Routing, membership: &Membership) -> Option<bool> {
    let parent = routing.membership(membership.parent?.node, membership.instance)?;
    Some(parent.lowest_rank? >= parent.latest_dio?.min_hop_rank_increase()?)
}
