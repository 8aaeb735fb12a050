//! The fields that every neighbour discovery message must have (RFC 4861).

use std::net::Ipv6Addr;

use dissector::Address;
use dissector::packet::{Kind, Nd, Registration};

use super::has_link_address_option;
use crate::findings::violation;
use crate::model::link::derive_mac_addresses;
use crate::rules::attribution::Attribution;
use crate::rules::context::RuleContext;
use crate::rules::packet_view::PacketView;

rules! {
    HOP_LIMIT: Must Direct "nd.hop-limit-255" "RFC 4861 §6.1, §7.1, §8.1"
        "Solicitations, advertisements and Redirects have hop limit 255 and code 0." (hop_limit, code);
    ROUTER_SOURCE: Must Direct "nd.router-advertises-from-link-local" "RFC 4861 §4.2, §4.5"
        "A Router Advertisement or a Redirect has a link-local source address." (observed: Ipv6);
    SOLICITED_NODE: Must Direct "nd.solicited-node-fits-target" "RFC 4861 §4.3, §7.1.1"
        "A Neighbor Solicitation that is multicast, or has no source address, is sent to the solicited-node address of \
         its target." (observed: Ipv6, expected: Ipv6, target: Ipv6);
    UNICAST_TARGET: Must Direct "nd.target-not-multicast" "RFC 4861 §7.1.1, §7.1.2"
        "The target of a Neighbor Solicitation or Advertisement is not a multicast address, except in a subscription \
         (RFC 9685)." (observed: Ipv6);
    UNSPECIFIED_SOURCE: Must Direct "nd.unspecified-source-omits-link-address" "RFC 4861 §6.1.1, §7.1.1"
        "A solicitation from the unspecified address has no Source Link-Layer Address option.";
    RESOLUTION_HAS_ADDRESS: Must Direct "nd.multicast-solicitation-has-link-address" "RFC 4861 §4.3, §7.2.2"
        "A multicast Neighbor Solicitation that has a source address has a Source Link-Layer Address option.";
    SOLICITED_FLAG: Must Direct "nd.multicast-advertisement-unsolicited" "RFC 4861 §4.4, §7.1.2"
        "A multicast Neighbor Advertisement has the S flag clear." (destination: Ipv6);
    REDIRECT_ADDRESSES: Must Direct "nd.redirect-addresses-valid" "RFC 4861 §4.5, §8.1"
        "The destination in a Redirect is not multicast, and its target is link-local or equals that destination."
        (target: Ipv6, destination: Ipv6);
    PREFIX_LIFETIMES: Must Direct "nd.preferred-lifetime-within-valid" "RFC 4861 §4.6.2"
        "The preferred lifetime of an advertised prefix does not exceed its valid lifetime."
        (observed, expected, prefix: Ipv6);
    OWN_ADDRESS: Must Direct "nd.link-address-is-senders" "RFC 4861 §4.6.1; RFC 4944 §8"
        "The Source Link-Layer Address option contains the sender's address, most significant byte first."
        (observed: Address, expected: Address, is_reversed: Bool);
}

pub(in crate::rules) const ON_LINK_HOP_LIMIT: u8 = 255;
const SOLICITED_NODE_PREFIX: u128 = 0xff02_0000_0000_0000_0000_0001_ff00_0000;

pub(super) struct CheckedMessage {
    pub source: Attribution,
    /// Whether the hop limit, the code and a router's source address allow the receiver to accept the message.
    pub is_valid: bool,
}

/// Returns `None` for a relayed copy, and for a duplicate address message, which is routed.
pub(super) fn check_message(view: PacketView<'_>, nd: &Nd, context: &mut RuleContext<'_>) -> Option<CheckedMessage> {
    let (kind, is_redirect) = (view.packet.kind, nd.destination.is_some());
    if kind == Kind::Icmpv6 && !is_redirect {
        return None;
    }
    let (hop_limit, code) = (view.ipv6()?.hop_limit, view.packet.icmpv6.as_ref()?.code);
    let (src, dst) = (view.src()?, view.dst()?);
    let has_mesh_header = view.packet.lowpan.as_ref().is_some_and(|lowpan| lowpan.mesh.is_some());
    // No router has forwarded a packet with this hop limit, even if its source address is unknown or a duplicate.
    let on_link_sender = view.sender().filter(|_| hop_limit == ON_LINK_HOP_LIMIT && !has_mesh_header);
    let Some(source) = on_link_sender.or_else(|| view.find_originator()) else {
        view.skip_unattributed_check(&HOP_LIMIT, context);
        return None;
    };
    let mut is_valid = hop_limit == ON_LINK_HOP_LIMIT && code == 0;
    context.check_direct(&HOP_LIMIT, source, is_valid, || {
        violation!(
            "hop limit is {hop_limit} and ICMPv6 code is {code}; expected 255 and 0, or the receiver drops the message",
            hop_limit,
            code
        )
    });
    if kind == Kind::RouterAdvertisement || is_redirect {
        is_valid &= src.is_unicast_link_local();
        context.check_direct(&ROUTER_SOURCE, source, src.is_unicast_link_local(), || {
            violation!("source address is {observed}; expected a link-local address from a router", observed = src)
        });
    }
    if matches!(kind, Kind::RouterSolicitation | Kind::NeighborSolicitation) && src.is_unspecified() {
        context.check_direct(&UNSPECIFIED_SOURCE, source, !has_link_address_option(nd), || {
            violation!("solicitation from :: has a Source Link-Layer Address option; expected none")
        });
    }
    match (kind, nd.target) {
        (Kind::RouterAdvertisement, _) => check_prefix_lifetimes(source, nd, context),
        (Kind::NeighborSolicitation, Some(target)) => {
            check_target(source, nd, target, context);
            check_neighbor_solicitation(source, nd, [src, dst, target], context);
        }
        (Kind::NeighborAdvertisement, Some(target)) => {
            check_target(source, nd, target, context);
            if dst.is_multicast() {
                context.check_direct(&SOLICITED_FLAG, source, nd.solicited != Some(true), || {
                    violation!("S flag is 1; expected 0 for the multicast destination {destination}", destination = dst)
                });
            }
        }
        (_, Some(target)) => check_redirect(source, nd, target, context),
        _ => {}
    }
    // The option is ignored in the other messages (§4.6.1).
    if matches!(kind, Kind::RouterSolicitation | Kind::RouterAdvertisement | Kind::NeighborSolicitation) {
        check_link_address(view, source, nd, context);
    }
    Some(CheckedMessage { source, is_valid })
}

fn check_redirect(router: Attribution, nd: &Nd, target: Ipv6Addr, context: &mut RuleContext<'_>) {
    let Some(destination) = nd.destination else { return };
    let is_satisfied = !destination.is_multicast() && (target.is_unicast_link_local() || target == destination);
    context.check_direct(&REDIRECT_ADDRESSES, router, is_satisfied, || {
        violation!(
            "Redirect has target {target} and destination {destination}; expected a unicast destination, and a target \
             that is link-local or equal to it",
            target,
            destination
        )
    });
}

fn check_target(source: Attribution, nd: &Nd, target: Ipv6Addr, context: &mut RuleContext<'_>) {
    // A router that rejects an invalid registration repeats its target.
    let is_subscription = nd.registration.as_ref().is_some_and(|registration| {
        registration.address_type == Some(Registration::MULTICAST)
            || (nd.solicited.is_some() && registration.status != 0)
    });
    context.check_direct(&UNICAST_TARGET, source, !target.is_multicast() || is_subscription, || {
        violation!("target is {observed}; expected a unicast address", observed = target)
    });
}

fn check_neighbor_solicitation(
    source: Attribution,
    nd: &Nd,
    [src, dst, target]: [Ipv6Addr; 3],
    context: &mut RuleContext<'_>,
) {
    if dst.is_multicast() || src.is_unspecified() {
        let expected = Ipv6Addr::from(SOLICITED_NODE_PREFIX | target.to_bits() & 0xff_ffff);
        context.check_direct(&SOLICITED_NODE, source, dst == expected, || {
            violation!(
                "Neighbor Solicitation destination is {observed}; expected {expected} for target {target}",
                observed = dst,
                expected,
                target
            )
        });
    }
    // The link of a packet without a MAC header may have no link-layer addresses.
    if dst.is_multicast() && !src.is_unspecified() && source.is_node() {
        context.check_direct(&RESOLUTION_HAS_ADDRESS, source, has_link_address_option(nd), || {
            violation!("multicast Neighbor Solicitation has no Source Link-Layer Address option; expected one")
        });
    }
}

fn check_prefix_lifetimes(router: Attribution, nd: &Nd, context: &mut RuleContext<'_>) {
    for info in &nd.prefixes {
        context.check_direct(&PREFIX_LIFETIMES, router, info.preferred_lifetime <= info.valid_lifetime, || {
            violation!(
                "preferred lifetime of prefix {prefix} is {observed} s; expected at most the valid lifetime, \
                 {expected} s",
                observed = info.preferred_lifetime,
                expected = info.valid_lifetime,
                prefix = info.prefix
            )
        });
    }
}

fn check_link_address(view: PacketView<'_>, source: Attribution, nd: &Nd, context: &mut RuleContext<'_>) {
    let mac_source = view.observed.captured_header().and_then(|mac| mac.src);
    let Some(expected) = mac_source.filter(|_| has_link_address_option(nd)) else { return };
    let Some(observed) = nd.src_link_address else {
        return context.skip_check(&OWN_ADDRESS, "the option does not have the format of an IEEE 802.15.4 address");
    };
    let is_reversed = match (observed, expected) {
        _ if observed == expected => return context.record_pass(&OWN_ADDRESS, source.subject),
        (Address::Extended(option), Address::Extended(sender)) => option.swap_bytes() == sender,
        (Address::Short(option), Address::Short(sender)) => option.swap_bytes() == sender,
        _ if view.network.link.find_node(observed) == view.observed.sender => {
            return context.record_pass(&OWN_ADDRESS, source.subject);
        }
        _ => return context.skip_check(&OWN_ADDRESS, "the option and the MAC header have different address lengths"),
    };
    // A node can register a new short address, or an address of another node in its mesh (RFC 8505 §5.5).
    let is_registered_address = nd.registration.as_ref().is_some_and(|registration| {
        let is_target_owner = |target| derive_mac_addresses(target).any(|address| address == observed);
        observed.extended().is_none() || (registration.tid.is_some() && nd.target.is_some_and(is_target_owner))
    });
    if is_reversed || !is_registered_address {
        context.check_direct(&OWN_ADDRESS, source, false, || {
            if is_reversed {
                violation!(
                    "Source Link-Layer Address is {observed}; expected {expected} (the bytes are reversed)",
                    observed,
                    expected,
                    is_reversed
                )
            } else {
                violation!(
                    "Source Link-Layer Address is {observed}; expected {expected}",
                    observed,
                    expected,
                    is_reversed
                )
            }
        });
    }
}
