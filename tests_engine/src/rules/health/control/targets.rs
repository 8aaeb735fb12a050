//! Detects a DAO Target that contains the root's address, so that the parent sends upward packets downward.

use std::net::Ipv6Addr;

use dissector::packet::{Kind, Rpl};

use crate::capture_quality::CoverageQuery;
use crate::findings::{ASSUMPTIONS, CoverageLevel, violation};
use crate::model::{Network, NodeId, ObservedFrame, PerNode};
use crate::rules::attribution::Attribution;
use crate::rules::context::RuleContext;
use crate::rules::rpl::list_routes;

rules! {
    TARGET_EXCLUDES_ROOT: Health Repeated(Persistent) "health.target-excludes-root" "network health"
        "The DAO Target of a node does not divert the packets that its parent must send to the root."
        (peer: Address, target: Ipv6, prefix_length);
}

#[derive(Default)]
pub(super) struct TargetRules(PerNode<TargetState>);

#[derive(Default)]
struct TargetState {
    /// The node's latest Target that contains a DODAGID.
    root_target: Option<RootTarget>,
    /// The node was sent such a Target, or has advertised its own address, so it may only propagate `root_target`.
    may_propagate: bool,
}

#[derive(Clone, Copy)]
struct RootTarget {
    frame: u64,
    parent: NodeId,
    prefix: Ipv6Addr,
    length: u8,
}

impl TargetRules {
    /// `message` is the valid RPL message of the packet.
    pub fn observe_packet(
        &mut self,
        observed: &ObservedFrame<'_>,
        sender: NodeId,
        message: Option<&Rpl>,
        network: &Network,
        context: &mut RuleContext<'_>,
    ) {
        let (Some(receiver), packet, Network { link, routing, .. }) = (observed.receiver, observed.packet, network)
        else {
            return;
        };
        if let Some(dao) = message.filter(|_| packet.kind == Kind::Dao) {
            for route in list_routes(dao).filter(|route| !route.is_withdrawn()) {
                if routing.dodags().iter().any(|dodag| route.contains(dodag.key.id)) {
                    let (prefix, length) = (route.prefix, route.length);
                    let target = RootTarget { frame: packet.number, parent: receiver, prefix, length };
                    self.0.entry(sender).root_target = Some(target);
                    self.0.entry(receiver).may_propagate = true;
                } else if routing.find_address_owner(route.prefix, link) == Some(sender) {
                    self.0.entry(sender).may_propagate = true;
                    context.record_weak_pass(&TARGET_EXCLUDES_ROOT, receiver);
                }
            }
            return;
        }
        let Some(TargetState { root_target: Some(root_target), may_propagate: false }) = self.0.get(receiver) else {
            return;
        };
        let is_diverted = root_target.parent == sender
            && routing.hop().and_then(|hop| hop.destination).is_some_and(|node| routing.is_root(node))
            && packet.ipv6.as_deref().is_some_and(|ipv6| routing.is_marked_toward_child(sender, receiver, ipv6));
        let query = CoverageQuery::since(packet.time - ASSUMPTIONS.max_queue_delay).sent_by(receiver);
        if is_diverted && context.require_coverage(&TARGET_EXCLUDES_ROOT, query, CoverageLevel::LowLoss) {
            context.check_repeated(&TARGET_EXCLUDES_ROOT, Attribution::new(receiver, packet), false, || {
                violation!(
                    "DAO Target {target}/{prefix_length} contains the root's address, so parent {peer} sends packets \
                     for the root to this node; expected only addresses of its sub-DODAG (DAO in frame {frame})",
                    target = root_target.prefix, prefix_length = root_target.length, peer = link.address(sender);
                    frame = root_target.frame
                )
            });
        }
    }
}
