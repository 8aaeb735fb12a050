//! Rules for DODAG versions (RFC 6550 §8.2.2.1).

use std::collections::{BTreeMap, VecDeque};
use std::net::Ipv6Addr;

use super::view::RoutingView;
use crate::capture_quality::CoverageQuery;
use crate::findings::violation;
use crate::model::NodeId;
use crate::model::routing::{DioRecord, SEQUENCE_WINDOW, is_newer};
use crate::rules::attribution::Attribution;
use crate::rules::context::RuleContext;

rules! {
    FROM_ROOT: Must Absence(Lossless) "rpl.version-from-root" "RFC 6550 §8.2.2.1"
        "Only the root increments the DODAG version." (observed, expected);
    ORDER: Must Direct "rpl.version-never-falls" "RFC 6550 §8.2.2.1"
        "A node does not return to an older DODAG version." (observed, expected);
}

/// The state of each DODAG of the model, by RPLInstanceID and DODAGID.
#[derive(Default)]
pub(super) struct VersionRules(BTreeMap<(u8, Ipv6Addr), VersionState>);

#[derive(Default)]
struct VersionState {
    /// The latest versions that a root advertised. After a root restarts, other nodes may keep one of them.
    root_versions: VecDeque<u8>,
    /// The first DIO since the root's latest DIO that has a newer version than the root, and its sender.
    newer_dio: Option<(Attribution, u8)>,
    /// The version of the latest such DIO, or a version that was in use before the root was captured. Nodes that copy
    /// this version are not reported.
    ignored_version: Option<u8>,
}

impl VersionRules {
    pub fn observe_dio(
        &mut self,
        view: &RoutingView<'_>,
        node: NodeId,
        dio: &DioRecord,
        context: &mut RuleContext<'_>,
    ) {
        let state = self.0.entry((dio.dodag.instance, dio.dodag.id)).or_default();
        if view.is_root_dio() {
            return state.observe_root_dio(view, dio, context);
        }
        let Some(root_dio) = view.routing.dodag(dio.dodag).and_then(|dodag| dodag.root_dio.as_ref()) else {
            state.ignored_version = Some(dio.version);
            return skip_dio("no DIO of the root was captured", context);
        };
        check_order(view, dio, root_dio, context);
        if !is_newer(dio.version, root_dio.version) || state.root_versions.contains(&dio.version) {
            context.record_pass(&FROM_ROOT, node);
        } else if state.newer_dio.is_none() && state.ignored_version != Some(dio.version) {
            state.newer_dio = Some((view.attribution(), dio.version));
        }
    }

    pub fn finish(&self, context: &mut RuleContext<'_>) {
        for _ in self.0.values().filter(|state| state.newer_dio.is_some()) {
            context.skip_check(&FROM_ROOT, "no later DIO of the root shows whether it incremented the version");
        }
    }
}

pub(super) fn skip_dio(reason: &'static str, context: &mut RuleContext<'_>) {
    context.skip_check(&ORDER, reason);
    context.skip_check(&FROM_ROOT, reason);
}

impl VersionState {
    /// If the root incremented the version in a DIO that was not captured, its next DIO has that version too.
    fn observe_root_dio(&mut self, view: &RoutingView<'_>, dio: &DioRecord, context: &mut RuleContext<'_>) {
        if !self.root_versions.contains(&dio.version) {
            self.root_versions.truncate(SEQUENCE_WINDOW.into());
            self.root_versions.push_front(dio.version);
        }
        let Some((sender, observed)) = self.newer_dio.take_if(|_| dio.is_multicast) else { return };
        let is_root_version = self.root_versions.contains(&observed);
        let Some(previous) = view.routing.previous_dio().filter(|_| !is_root_version) else { return };
        self.ignored_version = Some(observed);
        // Any node may have sent this version first.
        context.check_absence(&FROM_ROOT, sender, false, CoverageQuery::since(previous.time), || {
            violation!(
                "DIO version is {observed}; expected at most {expected} (root's DIO in frame {frame})",
                observed, expected = previous.version; frame = previous.frame
            )
        });
    }
}

/// Unicast DIOs are excluded, because they use other queues and can be reordered.
fn check_order(view: &RoutingView<'_>, dio: &DioRecord, root_dio: &DioRecord, context: &mut RuleContext<'_>) {
    let is_comparable = |previous: &&DioRecord| {
        previous.has_rank() && previous.dodag == dio.dodag && previous.is_multicast && dio.is_multicast
    };
    let Some(previous) = view.routing.previous_dio().filter(is_comparable) else { return };
    let is_older = is_newer(previous.version, dio.version);
    // A restart resets the root's version, and the other nodes must follow it.
    let may_have_restarted = !view.sender.is_some_and(|node| view.link.excludes_restart(node, previous.time, dio.time))
        || is_newer(previous.version, root_dio.version);
    if is_older && may_have_restarted {
        return context.skip_check(&ORDER, "the node or the root may have restarted");
    }
    context.check_direct(&ORDER, view.attribution(), !is_older, || {
        violation!(
            "DIO version is {observed}; expected at least {expected} (its own DIO in frame {frame})",
            observed = dio.version, expected = previous.version; frame = previous.frame
        )
    });
}
