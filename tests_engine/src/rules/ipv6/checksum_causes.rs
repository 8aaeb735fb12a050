//! Finds the pseudo-header for which a wrong checksum is correct.
//!
//! A checksum is a sum, so a candidate matches if it changes the sum by the difference of the two checksums. The
//! candidates use the network's nodes and prefixes, which the dissector does not know.

use std::net::Ipv6Addr;

use dissector::Address;
use dissector::packet::{ChecksumErrorCause, UNIVERSAL_LOCAL_BIT, extract_prefix, interface_id};
use frame::LINK_LOCAL_PREFIX;

use crate::rules::packet_view::PacketView;

pub(super) const CHECKSUM_MODULUS: u32 = 0xffff;
/// Each further candidate matches by chance with a probability of 3 in 65,535.
const MAX_PREFIX_COUNT: usize = 4;

pub(super) struct ChecksumCause {
    pub name: &'static str,
    /// A clause that follows the values in the message.
    pub detail: &'static str,
    /// The source and the destination for which the checksum is correct, if they are not those of the packet.
    pub addresses: Option<(Ipv6Addr, Ipv6Addr)>,
}

/// A change to one address.
#[derive(Clone, Copy)]
enum AddressEdit {
    ReverseIdentifier,
    InvertUniversalBit,
    Prefix(Ipv6Addr),
    Identifier(u64),
    /// The identifier that a short address with the identifier's last two bytes gives.
    ShortIdentifier,
}

impl AddressEdit {
    fn apply_to_address(self, address: Ipv6Addr) -> Ipv6Addr {
        let id = interface_id(address);
        let (prefix, id) = match self {
            Self::ReverseIdentifier => (address, id.swap_bytes()),
            Self::InvertUniversalBit => (address, id ^ UNIVERSAL_LOCAL_BIT),
            Self::Prefix(_) | Self::Identifier(_) | Self::ShortIdentifier if address.is_multicast() => (address, id),
            Self::Prefix(prefix) => (prefix, id),
            Self::Identifier(other_id) => (address, other_id),
            Self::ShortIdentifier => (address, Address::Short(id as u16).interface_identifier()),
        };
        Ipv6Addr::from(extract_prefix(prefix, 64).to_bits() | u128::from(id))
    }
}

/// `known_cause` is the dissector's result, and `difference` the observed minus the expected checksum.
pub(super) fn find_cause(
    view: PacketView<'_>,
    known_cause: Option<ChecksumErrorCause>,
    difference: u32,
) -> Option<ChecksumCause> {
    let detail = match known_cause {
        Some(ChecksumErrorCause::ByteSwapped) => "; the two bytes are swapped",
        Some(ChecksumErrorCause::NotComplemented) => "; the sum was not complemented",
        Some(ChecksumErrorCause::NoPseudoHeader) => "; the sum omits the pseudo-header",
        Some(ChecksumErrorCause::NextHop) => "; it was computed with the next hop, not the final destination",
        Some(ChecksumErrorCause::AddressReversed) => "; it matches if an interface identifier's bytes are reversed",
        Some(ChecksumErrorCause::UniversalBit) => "; it matches if an interface identifier's U/L bit is inverted",
        Some(ChecksumErrorCause::GlobalPrefix) => "; it was computed with the global prefix instead of fe80::",
        Some(ChecksumErrorCause::PseudoHeaderOnly) => "; it is the sum of only the pseudo-header",
        None => return find_field_cause(view, difference).or_else(|| find_address_cause(view, None, difference)),
    };
    let name = known_cause?.name();
    let addresses = find_address_cause(view, Some(name), difference).and_then(|cause| cause.addresses);
    Some(ChecksumCause { name, detail, addresses })
}

fn find_field_cause(view: PacketView<'_>, difference: u32) -> Option<ChecksumCause> {
    let ipv6 = view.ipv6()?;
    let length = u32::from(ipv6.payload_length);
    let swapped_length = u32::from(ipv6.payload_length.swap_bytes());
    let (name, detail) = match difference {
        _ if difference == length => ("no_length", "; the pseudo-header omits the length"),
        _ if difference == u32::from(ipv6.protocol) => ("no_next_header", "; the pseudo-header omits Next Header"),
        _ if (difference + swapped_length) % CHECKSUM_MODULUS == length => {
            ("length_swapped", "; the pseudo-header has the length in little-endian order")
        }
        _ => return None,
    };
    Some(ChecksumCause { name, detail, addresses: None })
}

/// If `required_name` is given, only the candidates of that cause are tried.
fn find_address_cause(view: PacketView<'_>, required_name: Option<&str>, difference: u32) -> Option<ChecksumCause> {
    let (src, dst, ipv6) = (view.src()?, view.dst()?, view.ipv6()?);
    let is_match = |(other_src, other_dst): &(Ipv6Addr, Ipv6Addr)| {
        (sum_words(*other_src) + sum_words(*other_dst) + difference) % CHECKSUM_MODULUS
            == (sum_words(src) + sum_words(dst)) % CHECKSUM_MODULUS
    };
    let route = ipv6.dst.into_iter().chain(ipv6.route.iter().flat_map(|route| route.hops.iter().copied()));
    let route_candidates = route.map(|hop| {
        (ChecksumErrorCause::NextHop.name(), "; it was computed with a router of the source route", (src, hop))
    });
    let edit_candidates = list_edits(view).into_iter().flat_map(|(name, detail, edit)| {
        let (other_src, other_dst) = (edit.apply_to_address(src), edit.apply_to_address(dst));
        [(other_src, dst), (src, other_dst), (other_src, other_dst)].map(|addresses| (name, detail, addresses))
    });
    let (name, detail, addresses) = route_candidates
        .chain(edit_candidates)
        .find(|(name, _, addresses)| required_name.is_none_or(|required| required == *name) && is_match(addresses))?;
    Some(ChecksumCause { name, detail, addresses: Some(addresses) })
}

/// Each edit, with the name and the detail of its cause.
fn list_edits(view: PacketView<'_>) -> Vec<(&'static str, &'static str, AddressEdit)> {
    let (routing, link) = (&view.network.routing, &view.network.link);
    let mut edits = vec![
        (ChecksumErrorCause::AddressReversed.name(), "", AddressEdit::ReverseIdentifier),
        (ChecksumErrorCause::UniversalBit.name(), "", AddressEdit::InvertUniversalBit),
        (
            "link_local_prefix",
            "; it was computed with fe80:: instead of the global prefix",
            AddressEdit::Prefix(LINK_LOCAL_PREFIX),
        ),
        (
            "other_prefix",
            "; it was computed with the prefix ::, as for a context that is not set",
            AddressEdit::Prefix(Ipv6Addr::UNSPECIFIED),
        ),
        (
            "short_address",
            "; it matches if an interface identifier is derived from a short address",
            AddressEdit::ShortIdentifier,
        ),
    ];
    let dodag_prefixes = routing.dodags().iter().map(|dodag| dodag.key.id).take(MAX_PREFIX_COUNT);
    for prefix in
        [view.src(), view.dst()].into_iter().flatten().chain(dodag_prefixes).filter(|prefix| !prefix.is_multicast())
    {
        let detail = "; it was computed with another prefix, so the context may be wrong";
        edits.push(("other_prefix", detail, AddressEdit::Prefix(prefix)));
        edits.push((ChecksumErrorCause::GlobalPrefix.name(), detail, AddressEdit::Prefix(prefix)));
    }
    let endpoints = routing.previous_hop().map_or([None; 2], |arrival| [arrival.source, arrival.destination]);
    let nodes = [view.observed.sender, view.observed.receiver, routing.root()].into_iter().chain(endpoints).flatten();
    let header_addresses = view.packet.mac.iter().flat_map(|mac| [mac.src, mac.dst]).flatten();
    for address in nodes.map(|node| link.address(node)).chain(header_addresses) {
        let detail = "; it matches if an interface identifier is derived from another MAC address";
        edits.push(("other_mac_address", detail, AddressEdit::Identifier(address.interface_identifier())));
    }
    edits
}

fn sum_words(address: Ipv6Addr) -> u32 {
    address.segments().into_iter().map(u32::from).sum()
}
