//! Frames without link-layer security in a secured network (RFC 8180 §4.6; RFC 9031 §5).
//!
//! A pledge correctly sends unsecured frames, a rebooted node is a pledge again, and its join messages may not be
//! captured. An unsecured frame is therefore a violation only if a pledge never sends that kind of frame, or if its
//! sender repeatedly returns to secured frames without a new join.

use dissector::Packet;
use dissector::packet::{FrameType, Kind};
use frame::Timestamp;

use crate::findings::{CoverageLevel, violation};
use crate::model::{LinkModel, NodeId, PerNode};
use crate::rules::attribution::{Attribution, FrameRef};
use crate::rules::context::RuleContext;
use crate::rules::frame_view::FrameView;

rules! {
    SECURED: Must Repeated(Clustered) "security.every-frame-secured" "RFC 8180 §4.6; RFC 9031 §5"
        "In a secured network, every frame is secured, except frames from a pledge and the replies to them."
        (kind: Text);
    JOIN_RESPONSE: Must Direct "security.join-response-authenticated" "RFC 9031 §5.1"
        "The join proxy authenticates its frames to a pledge with the network's key.";
}

#[derive(Default)]
struct UnsecuredFrameNodeState {
    last_secured_time: Option<Timestamp>,
    /// The node's last frame was unsecured, like a frame of a pledge.
    may_be_pledge: bool,
    /// Unsecured frames that only a joined node sends are pending until the network is known to be secured.
    has_pending_member_frames: bool,
    /// The first unsecured frame since `last_secured_time`, if a pledge can also send it.
    first_unsecured_frame: Option<(FrameRef, Kind)>,
    /// A frame from or to the node since `last_secured_time` can be a join message.
    has_possible_join: bool,
}

#[derive(Default)]
pub(super) struct UnsecuredFrameRules {
    nodes: PerNode<UnsecuredFrameNodeState>,
}

impl UnsecuredFrameRules {
    pub fn observe_frame(&mut self, view: &FrameView<'_>, context: &mut RuleContext<'_>) {
        if view.link.secured_node_count() == 0 {
            return;
        }
        let (is_secured, has_keys) = (view.mac.security.is_some(), view.link.activity(view.sender).has_keys);
        if view.has_frame_type(FrameType::Data) {
            self.record_data_frame(view);
        }
        if view.packet.kind == Kind::JoinResponse && has_link_local_destination(view.packet) {
            if !has_keys {
                return context.skip_check(&JOIN_RESPONSE, "no secured frame of the join proxy was captured");
            }
            context.check_direct(&JOIN_RESPONSE, view.attribution(), is_secured, || {
                violation!(
                    "Join Response to the pledge has no link-layer security; expected a MIC with the network's key"
                )
            });
        } else if !is_secured {
            self.process_unsecured_frame(view, context);
        } else if has_keys {
            self.nodes.entry(view.sender).process_secured_frame(view, context);
        }
    }

    pub fn finish(&self, link: &LinkModel, context: &mut RuleContext<'_>) {
        for (node, _) in self.nodes.iter().filter(|(_, state)| state.has_pending_member_frames) {
            if must_secure_frames(link, node) {
                context.confirm_violations(&SECURED, node);
            } else if 2 * link.secured_node_count() >= link.transmitting_node_count() {
                let reason = "too few nodes send secured frames to show that the network is secured";
                context.report_unconfirmed(&SECURED, node, reason);
            }
        }
    }

    fn record_data_frame(&mut self, view: &FrameView<'_>) {
        if view.mac.security.is_none() && view.packet.kind != Kind::KeepAlive {
            for node in [Some(view.sender), view.observed.receiver].into_iter().flatten() {
                self.nodes.entry(node).has_possible_join = true;
            }
        }
    }

    fn process_unsecured_frame(&mut self, view: &FrameView<'_>, context: &mut RuleContext<'_>) {
        let peer = view.observed.receiver.and_then(|peer| self.nodes.get(peer));
        let is_to_member = peer.is_some_and(|peer| peer.last_secured_time.is_some() && !peer.may_be_pledge);
        let (state, kind) = (self.nodes.entry(view.sender), view.packet.kind);
        if is_member_only(view.packet) {
            let violation = violation!(
                "{kind} frame has no link-layer security; expected a secured frame (the network is secured)",
                kind = kind.name()
            );
            context.defer_violation(&SECURED, view.attribution(), violation);
            state.has_pending_member_frames = !must_secure_frames(view.link, view.sender);
            if !state.has_pending_member_frames {
                context.confirm_violations(&SECURED, view.sender);
            }
            return;
        }
        // An ACK is secured only if the acknowledged frame is, and a proxy's other frames to a pledge are part of the
        // join.
        let is_unsecured_by_sender = if view.has_frame_type(FrameType::Ack) {
            view.observed.acked_frame.is_some_and(|frame| frame.is_secured)
        } else {
            is_to_member
        };
        state.may_be_pledge |= is_unsecured_by_sender;
        if kind == Kind::JoinRequest {
            state.last_secured_time = None;
        } else if is_unsecured_by_sender {
            state.first_unsecured_frame.get_or_insert((view.packet.into(), kind));
        }
    }
}

impl UnsecuredFrameNodeState {
    fn process_secured_frame(&mut self, view: &FrameView<'_>, context: &mut RuleContext<'_>) {
        // A violation can affect only one kind of frame.
        context.record_weak_pass(&SECURED, view.sender);
        if std::mem::take(&mut self.has_pending_member_frames) {
            context.confirm_violations(&SECURED, view.sender);
        }
        let previous_secured_time = self.last_secured_time.replace(view.packet.time);
        if let Some(((frame_ref, kind), since)) = self.first_unsecured_frame.take().zip(previous_secured_time)
            && self.exclude_join(view, since, context)
        {
            context.check_repeated(&SECURED, Attribution::new(view.sender, frame_ref), false, || {
                violation!(
                    "{kind} frame has no link-layer security; expected a secured frame (the node's frames before and \
                     after it are secured, and it did not join again)",
                    kind = kind.name()
                )
            });
        }
        (self.may_be_pledge, self.has_possible_join) = (false, false);
    }

    /// Returns whether the node cannot have joined between `since` and this frame, and otherwise skips the check.
    fn exclude_join(&self, view: &FrameView<'_>, since: Timestamp, context: &mut RuleContext<'_>) -> bool {
        if view.link.excludes_restart(view.sender, since, view.packet.time) {
            return true;
        }
        if self.has_possible_join {
            context.skip_check(&SECURED, "the node may have joined again as a pledge");
            return false;
        }
        // A Join Request that was not captured would have used a sequence number.
        context.require_coverage(&SECURED, view.build_message_query(since), CoverageLevel::Gapless)
    }
}

/// A node that has secured a frame has the keys. Any other node must secure its frames only if most nodes do.
fn must_secure_frames(link: &LinkModel, node: NodeId) -> bool {
    link.activity(node).has_keys
        || (link.secured_node_count() >= 2 && 2 * link.secured_node_count() > link.transmitting_node_count())
}

/// Whether only a joined node sends `packet`.
pub(super) fn is_member_only(packet: &Packet) -> bool {
    match packet.kind {
        Kind::Eb | Kind::Sixp | Kind::Dis | Kind::Dio | Kind::Dao | Kind::DaoAck => true,
        _ => packet.ipv6.as_ref().and_then(|ipv6| ipv6.src.zip(ipv6.dst)).is_some_and(|(src, dst)| {
            !src.is_unicast_link_local() && !src.is_unspecified() && !dst.is_unicast_link_local()
        }),
    }
}

fn has_link_local_destination(packet: &Packet) -> bool {
    packet.ipv6.as_ref().and_then(|ipv6| ipv6.dst).is_some_and(|dst| dst.is_unicast_link_local())
}
