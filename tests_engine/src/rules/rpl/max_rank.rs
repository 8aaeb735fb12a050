//! The limit on a node's rank for the life of a DODAG version (RFC 6550 §8.2.2.4).
//!
//! The limit also applies after the node detached, or visited another DODAG. Only a restart erases its lowest rank.

use dissector::packet::Kind;
use frame::Timestamp;

use super::view::{RoutingView, UNKNOWN_CONFIGURATION};
use crate::capture_quality::CoverageQuery;
use crate::findings::violation;
use crate::model::routing::DioRecord;
use crate::model::{NodeId, PerNode};
use crate::rules::context::RuleContext;

rules! {
    WITHIN_MAX_INCREASE: Must Absence(LowLoss) "rpl.rank-within-max-increase" "RFC 6550 §8.2.2.4"
        "Within a DODAG version, a finite rank is at most MaxRankIncrease above the node's lowest advertised rank."
        (observed, expected, lowest_rank, max_rank_increase, highest_other_rank);
}

#[derive(Default)]
pub(super) struct MaxRankRules(PerNode<RankHistory>);

#[derive(Default)]
struct RankHistory {
    /// For each DODAG of the model, the node's DIO with the lowest rank in the latest version.
    lowest_rank_dios: Vec<DioRecord>,
    /// The time of the node's latest DIO with a finite rank.
    ranked_time: Timestamp,
    /// The highest finite rank that the node has advertised.
    highest_rank: u16,
    /// The node may have had no rank at some time since `ranked_time`.
    has_detached: bool,
    mac_sequence: Option<u8>,
    /// Each MAC sequence number since `ranked_time` was the successor of the previous one.
    is_mac_sequence_continuous: bool,
}

impl MaxRankRules {
    #[inline]
    pub fn record_frame(&mut self, view: &RoutingView<'_>) {
        let (Some(node), Some(seq)) = (view.sender, view.packet.mac.as_ref().and_then(|mac| mac.seq)) else { return };
        let history = self.0.entry(node);
        let is_successor = history.mac_sequence == Some(seq.wrapping_sub(1));
        // EBs may have a separate counter.
        if is_successor || view.packet.kind != Kind::Eb {
            history.is_mac_sequence_continuous &= is_successor;
            history.mac_sequence = Some(seq);
        }
    }

    pub fn record_detachment(&mut self, node: NodeId) {
        self.0.entry(node).has_detached = true;
    }

    pub fn record_restart(&mut self, node: NodeId) {
        *self.0.entry(node) = RankHistory::default();
    }

    pub fn observe_dio(
        &mut self,
        view: &RoutingView<'_>,
        node: NodeId,
        dio: &DioRecord,
        context: &mut RuleContext<'_>,
    ) {
        let history = self.0.entry(node);
        let has_mac_sequence = view.packet.mac.as_ref().is_some_and(|mac| mac.seq.is_some());
        // After a restart, a node can rejoin without a DIS.
        history.has_detached |= view.link.shows_reboot_since(node, history.ranked_time);
        let is_restart_excluded = view.link.excludes_restart(node, history.ranked_time, dio.time)
            || (has_mac_sequence && history.is_mac_sequence_continuous);
        if history.record_ranked_time(dio.time, is_restart_excluded) {
            context.skip_check(&WITHIN_MAX_INCREASE, "the node may have restarted");
        }
        history.highest_rank = history.highest_rank.max(dio.rank);
        let dios = &mut history.lowest_rank_dios;
        dios.retain(|lowest| lowest.dodag != dio.dodag || (lowest.version == dio.version && lowest.rank < dio.rank));
        let Some(&lowest) = dios.iter().find(|lowest| lowest.dodag == dio.dodag) else { return dios.push(*dio) };
        let root_config = || view.routing.dodag(dio.dodag)?.root_dio.filter(|root| root.version == dio.version)?.config;
        let max_rank_increase = match dio.config.or_else(root_config).map(|config| config.max_rank_increase) {
            None => return context.skip_check(&WITHIN_MAX_INCREASE, UNKNOWN_CONFIGURATION),
            // 0 disables the mechanism (§6.7.6).
            Some(0) => return,
            Some(increase) => increase,
        };
        let (observed, expected) = (dio.rank, lowest.rank.saturating_add(max_rank_increase));
        // A frame that was not captured can show that the node rejoined.
        let query = CoverageQuery::since(lowest.time).sent_by(node);
        context.check_absence(&WITHIN_MAX_INCREASE, view.attribution(), observed <= expected, query, || {
            let other_nodes = self.0.iter().filter(|(other, _)| *other != node);
            violation!(
                "DIO rank is {observed}; expected at most {expected} (its lowest rank {lowest_rank} in frame {frame} + \
                 MaxRankIncrease {max_rank_increase})",
                observed, expected, lowest_rank = lowest.rank, max_rank_increase,
                highest_other_rank = other_nodes.map(|(_, other)| other.highest_rank).max(); frame = lowest.frame
            )
        });
    }
}

pub(super) fn skip_dio(reason: &'static str, context: &mut RuleContext<'_>) {
    context.skip_check(&WITHIN_MAX_INCREASE, reason);
}

impl RankHistory {
    /// Returns whether the lowest ranks were erased, because the node rejoined and may have restarted.
    fn record_ranked_time(&mut self, time: Timestamp, is_restart_excluded: bool) -> bool {
        let is_erased = self.has_detached && !is_restart_excluded && !self.lowest_rank_dios.is_empty();
        if is_erased {
            self.lowest_rank_dios.clear();
        }
        (self.ranked_time, self.has_detached, self.is_mac_sequence_continuous) = (time, false, true);
        is_erased
    }
}
