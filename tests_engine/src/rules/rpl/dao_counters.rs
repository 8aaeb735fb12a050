//! Rules for the DAOSequence and the Path Sequence (RFC 6550 §9.2.1, §9.3). A restart resets both counters.

use std::collections::VecDeque;
use std::net::Ipv6Addr;

use dissector::packet::{Ipv6, Rpl, Transit};
use frame::Timestamp;

use super::dao_routes::{Route, list_routes};
use super::view::RoutingView;
use crate::capture_quality::CoverageQuery;
use crate::findings::{ASSUMPTIONS, violation};
use crate::model::routing::{CIRCULAR_MAX, SEQUENCE_WINDOW, is_newer};
use crate::model::{NodeId, PerNode};
use crate::rules::context::RuleContext;
use crate::rules::history::compute_digest;

rules! {
    SEQUENCE: Must Repeated(Clustered) "dao.sequence-rises" "RFC 6550 §9.3"
        "The DAOSequence increases when the DAO content changes, and never decreases."
        (observed, previous, is_storing_no_path: Bool, has_multicast_target: Bool);
    WRAPS: Must Direct "dao.counter-wraps-to-zero" "RFC 6550 §7.2"
        "The DAOSequence and the Path Sequence continue with 0 after 127 and after 255." (observed, previous, field: Text);
    PATH_SEQUENCE: Must Absence(Lossless) "dao.path-sequence-rises" "RFC 6550 §9.2.1, §9.4"
        "The Path Sequence of a node's own Target changes when the Parent Address or the Path Lifetime changes."
        (observed, previous, field: Text);
}

/// The number of combinations of instance, destination and own Target that are stored for each node.
const MAX_PATH_COUNT: usize = 8;
/// The number of DAOs that are stored for each node.
const MAX_DAO_COUNT: usize = 8;
/// The first DAOSequence after a reset: 0 or the 240 that §7.2 recommends, before or after an increment.
const INITIAL_SEQUENCES: [u8; 4] = [0, 1, 240, 241];

#[derive(Default)]
pub(super) struct DaoCounterRules(PerNode<DaoHistory>);

#[derive(Default)]
struct DaoHistory {
    /// The latest unicast DAOs, newest first, each with the digest of its content.
    daos: VecDeque<(DaoRecord, u64)>,
    /// Newest first.
    paths: VecDeque<PathRecord>,
    /// The node has repeated a DAO with a lower DAOSequence, which no restart explains.
    has_decreased_in_repetition: bool,
}

#[derive(Clone, Copy)]
struct DaoRecord {
    frame: u64,
    time: Timestamp,
    /// The RPLInstanceID, the DODAGID and the destination.
    scope: (Option<u8>, Option<Ipv6Addr>, Option<Ipv6Addr>),
    sequence: u8,
    /// The DODAG versions of the next hop and of the root. A node may reset its counters in a new version.
    versions: [Option<u8>; 2],
}

impl DaoRecord {
    fn has_other_version(&self, other: &Self) -> bool {
        self.versions
            .iter()
            .zip(other.versions)
            .any(|(own, other)| own.zip(other).is_some_and(|(own, other)| own != other))
    }
}

/// The Transit Information options of a Target that the sender owns.
#[derive(Clone, Copy)]
struct PathRecord {
    dao: DaoRecord,
    target: (Ipv6Addr, u8),
    first_transit: Transit,
    /// Does not depend on the order of the Parent Addresses.
    parents_digest: u64,
    path_control: u8,
}

impl DaoCounterRules {
    pub fn observe_dao(&mut self, view: &RoutingView<'_>, ipv6: &Ipv6, dao: &Rpl, context: &mut RuleContext<'_>) {
        let (Some(node), Some(_), Some(src), Some(sequence)) = (view.sender, view.receiver, ipv6.src, dao.sequence)
        else {
            return;
        };
        let (history, scope) = (self.0.entry(node), (dao.instance, dao.dodag_id, ipv6.dst));
        let parent_dio = view.receiver_dio();
        let root_dio = parent_dio.and_then(|dio| view.routing.dodag(dio.dodag)?.root_dio.as_ref());
        let versions = [parent_dio, root_dio].map(|dio| Some(dio?.version));
        let record = DaoRecord { frame: view.packet.number, time: view.packet.time, scope, sequence, versions };
        let digest = compute_digest((&dao.targets, &dao.transits));
        // A node that waits for several DAO-ACKs repeats each DAO with its original DAOSequence.
        let is_retransmission = history.daos.iter().skip(1).any(|(old, old_digest)| {
            (old.scope, old.sequence, *old_digest) == (scope, sequence, digest)
                && record.time - old.time <= ASSUMPTIONS.max_queue_delay
        });
        if !is_retransmission {
            let is_comparable = |old: &DaoRecord| old.scope == scope && !old.has_other_version(&record);
            if let Some((previous, previous_digest)) = history.daos.front().filter(|(old, _)| is_comparable(old)) {
                check_wraparound(view, "DAOSequence", previous, (previous.sequence, sequence), context);
                // A refresh with the same DAOSequence shows that the counter is constant, and not reset by each restart.
                let is_constant = history.daos.iter().any(|(old, _)| {
                    is_comparable(old)
                        && old.sequence == sequence
                        && previous.time - old.time > ASSUMPTIONS.max_dao_delay
                });
                let has_new_content = digest != *previous_digest;
                let is_recent = view.link.excludes_restart(node, previous.time, record.time);
                history.has_decreased_in_repetition |=
                    is_recent && !has_new_content && is_newer(previous.sequence, sequence);
                if check_sequence(view, (dao, src), previous, &record, has_new_content, context) {
                    if !history.has_decreased_in_repetition {
                        context.discard_violations(&SEQUENCE, node);
                    }
                    context.record_pass(&SEQUENCE, node);
                    history.has_decreased_in_repetition &=
                        context.find_series(&SEQUENCE, node).is_some_and(|series| series.violation_count > 0);
                }
                let is_reused = has_new_content
                    && previous.sequence == sequence
                    && (is_recent || (is_constant && is_same_boot(view, previous)));
                // A node that rejoins without a restart may reset its counter.
                let is_decrement = previous.sequence.checked_sub(1) == Some(sequence)
                    && !INITIAL_SEQUENCES.contains(&sequence)
                    && list_routes(dao).all(|route| route.is_own(view, src))
                    && is_new_dao(view, previous)
                    && is_same_boot(view, previous);
                if is_reused || is_decrement {
                    context.confirm_violations(&SEQUENCE, node);
                }
            }
            history.daos.truncate(MAX_DAO_COUNT - 1);
            history.daos.push_front((record, digest));
        }
        for path in
            list_routes(dao).filter(|route| route.is_own(view, src)).filter_map(|route| read_path(record, route))
        {
            let index = history.paths.iter().position(|old| (old.dao.scope, old.target) == (scope, path.target));
            if let Some(previous) = index.and_then(|index| history.paths.remove(index)) {
                let sequences = (previous.first_transit.path_sequence, path.first_transit.path_sequence);
                if !previous.dao.has_other_version(&record) {
                    check_wraparound(view, "Path Sequence", &previous.dao, sequences, context);
                }
                check_path_sequence(view, node, &previous, &path, context);
            }
            history.paths.truncate(MAX_PATH_COUNT - 1);
            history.paths.push_front(path);
        }
    }

    /// A node that rejoins may have reset its counters.
    pub fn reset_node(&mut self, node: NodeId, context: &mut RuleContext<'_>) {
        *self.0.entry(node) = DaoHistory::default();
        context.discard_violations(&SEQUENCE, node);
    }
}

fn read_path(dao: DaoRecord, route: Route<'_>) -> Option<PathRecord> {
    let transits = route.transits.iter();
    Some(PathRecord {
        dao,
        target: (route.prefix, route.length),
        first_transit: *route.transits.first()?,
        parents_digest: transits.clone().map(|transit| compute_digest(transit.parent)).fold(0, u64::wrapping_add),
        path_control: transits.fold(0, |bits, transit| bits | transit.path_control),
    })
}

/// The number of increments from `previous` to `current`. `None` if that exceeds the window of §7.2.
pub(super) fn count_lollipop_steps(previous: u8, current: u8) -> Option<u8> {
    let distance = current.wrapping_sub(previous);
    let step_count = match (previous > CIRCULAR_MAX, current > CIRCULAR_MAX) {
        (false, false) => distance & CIRCULAR_MAX,
        (false, true) => return None,
        (true, _) => distance,
    };
    (step_count <= SEQUENCE_WINDOW).then_some(step_count)
}

/// Whether the sender of the current DAO cannot have restarted since `previous_dao`.
fn is_same_boot(view: &RoutingView<'_>, previous_dao: &DaoRecord) -> bool {
    view.sender.is_some_and(|node| {
        view.link.excludes_restart(node, previous_dao.time, view.packet.time)
            || view.link.has_consecutive_numbers_since(node, previous_dao.time)
    })
}

/// Whether the current DAO is too late to be a retransmission of a DAO that precedes `previous_dao`.
fn is_new_dao(view: &RoutingView<'_>, previous_dao: &DaoRecord) -> bool {
    view.packet.time - previous_dao.time > ASSUMPTIONS.max_queue_delay
}

/// After a restart, a counter may start at any value above 127.
fn check_wraparound(
    view: &RoutingView<'_>,
    field: &'static str,
    previous_dao: &DaoRecord,
    (previous, observed): (u8, u8),
    context: &mut RuleContext<'_>,
) {
    let is_wraparound = observed < previous && count_lollipop_steps(previous, observed).is_some();
    let is_overflow =
        previous <= CIRCULAR_MAX && observed > CIRCULAR_MAX && observed.wrapping_sub(previous) <= SEQUENCE_WINDOW;
    let is_reinitialised = matches!(previous, CIRCULAR_MAX | u8::MAX)
        && (CIRCULAR_MAX + 1..u8::MAX).contains(&observed)
        && is_new_dao(view, previous_dao);
    if !(is_wraparound || is_overflow || is_reinitialised) {
        return;
    }
    if !is_wraparound && !is_same_boot(view, previous_dao) {
        return context.skip_check(&WRAPS, "the node may have restarted");
    }
    context.check_direct(&WRAPS, view.attribution(), is_wraparound, || {
        violation!(
            "{field} is {observed} after {previous} (frame {frame}); expected the counter to continue with 0 after 127 \
             and after 255",
            observed, previous, field; frame = previous_dao.frame
        )
    });
}

/// A restart or a retransmitted DAO explains one DAOSequence that does not increase, but not several in a row.
/// Returns whether the DAOSequence has advanced.
fn check_sequence(
    view: &RoutingView<'_>,
    (message, src): (&Rpl, Ipv6Addr),
    previous_dao: &DaoRecord,
    dao: &DaoRecord,
    has_new_content: bool,
    context: &mut RuleContext<'_>,
) -> bool {
    let (sender, observed, previous, frame) =
        (view.attribution(), dao.sequence, previous_dao.sequence, previous_dao.frame);
    let is_storing_no_path = src.is_unicast_link_local()
        && !message.targets.is_empty()
        && list_routes(message).all(|route| route.is_withdrawn());
    let has_multicast_target = list_routes(message).any(|route| route.prefix.is_multicast());
    match previous.wrapping_sub(observed) {
        0 if has_new_content => {
            context.check_repeated(&SEQUENCE, sender, false, || {
                violation!(
                    "DAOSequence is {observed}, as in frame {frame}; expected a higher value because the DAO content \
                     changed",
                    observed, previous, is_storing_no_path, has_multicast_target; frame
                )
            });
        }
        0 => {}
        1..=SEQUENCE_WINDOW if is_newer(previous, observed) => context.check_repeated(&SEQUENCE, sender, false, || {
            violation!(
                "DAOSequence is {observed}; expected a value after {previous} (frame {frame})",
                observed, previous, is_storing_no_path, has_multicast_target; frame
            )
        }),
        _ => return true,
    }
    false
}

fn check_path_sequence(
    view: &RoutingView<'_>,
    node: NodeId,
    old: &PathRecord,
    new: &PathRecord,
    context: &mut RuleContext<'_>,
) {
    let (old_transit, new_transit) = (old.first_transit, new.first_transit);
    let (has_other_parent, interval) = (old.parents_digest != new.parents_digest, new.dao.time.abs_diff(old.dao.time));
    let is_decrease = count_lollipop_steps(new_transit.path_sequence, old_transit.path_sequence) > Some(0);
    if is_decrease
        && count_lollipop_steps(old.dao.sequence, new.dao.sequence) > Some(0)
        && !old.dao.has_other_version(&new.dao)
        && is_same_boot(view, &old.dao)
    {
        let query = CoverageQuery::since(old.dao.time).unless(true);
        return context.check_absence(&PATH_SEQUENCE, view.attribution(), false, query, || {
            violation!(
                "Path Sequence is {observed}; expected a value after {previous} (frame {frame})",
                observed = new_transit.path_sequence, previous = old_transit.path_sequence; frame = old.dao.frame
            )
        });
    }
    if !has_other_parent && old_transit.path_lifetime == new_transit.path_lifetime {
        return;
    }
    if old_transit.path_sequence != new_transit.path_sequence {
        return context.record_pass(&PATH_SEQUENCE, node);
    }
    // DAOs that are generated together share their Path Sequence (§9.2.1). They have disjoint Path Control bits (§9.9),
    // or one withdraws the route through a former parent.
    let has_disjoint_bits = old.path_control != 0 && new.path_control != 0 && old.path_control & new.path_control == 0;
    let has_no_path = old_transit.path_lifetime == 0 || new_transit.path_lifetime == 0;
    if has_other_parent && (has_disjoint_bits || (has_no_path && interval <= ASSUMPTIONS.max_queue_delay)) {
        return context.skip_check(&PATH_SEQUENCE, "the DAOs for two parents may have been generated together");
    }
    if !is_newer(new.dao.sequence, old.dao.sequence) {
        return context.skip_check(&PATH_SEQUENCE, "the node may have restarted");
    }
    let query = CoverageQuery::since(old.dao.time).sent_by(node).unless(view.link.excludes_restart(
        node,
        old.dao.time,
        new.dao.time,
    ));
    context.check_absence(&PATH_SEQUENCE, view.attribution(), false, query, || {
        violation!(
            "Path Sequence is {observed}, as in frame {frame}; expected a new value because the {field} changed",
            observed = new_transit.path_sequence,
            field = if has_other_parent { "Parent Address" } else { "Path Lifetime" }; frame = old.dao.frame
        )
    });
}
