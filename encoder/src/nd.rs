//! Neighbor Discovery messages and options (RFC 4861, 6775, 8505).

use std::net::Ipv6Addr;

use crate::address::{ToIpv6Address, global_address, link_local_address, node_eui64};
use crate::icmpv6::{Icmpv6, icmpv6};
use crate::ipv6::Ipv6Packet;

pub const ALL_ROUTERS: Ipv6Addr = Ipv6Addr::new(0xff02, 0, 0, 0, 0, 0, 0, 2);
/// The flags of an Address Registration option.
pub const HAS_TID: u8 = 1;
pub const HOST_ONLY: u8 = 2;

fn build_message(
    src: u8,
    dst: impl ToIpv6Address,
    r#type: u8,
    header: &[u8],
    options: &[Vec<u8>],
) -> Ipv6Packet<Icmpv6> {
    icmpv6(link_local_address(src), dst, r#type, 0, &[header, &options.concat()].concat()).hop_limit(255)
}

pub fn router_solicitation(host: u8, options: &[Vec<u8>]) -> Ipv6Packet<Icmpv6> {
    build_message(host, ALL_ROUTERS, 133, &[0; 4], options)
}

pub fn router_advertisement(router: u8, host: u8, options: &[Vec<u8>]) -> Ipv6Packet<Icmpv6> {
    build_message(router, link_local_address(host), 134, &[64, 0, 7, 8, 0, 0, 0, 0, 0, 0, 0, 0], options)
}

pub fn neighbor_solicitation(
    host: u8,
    router: u8,
    target: impl ToIpv6Address,
    options: &[Vec<u8>],
) -> Ipv6Packet<Icmpv6> {
    build_message(
        host,
        link_local_address(router),
        135,
        &[&[0; 4][..], &target.to_ipv6_address().octets()].concat(),
        options,
    )
}

/// A router's solicited advertisement.
pub fn neighbor_advertisement(
    router: u8,
    host: u8,
    target: impl ToIpv6Address,
    options: &[Vec<u8>],
) -> Ipv6Packet<Icmpv6> {
    build_message(
        router,
        link_local_address(host),
        136,
        &[&[0xc0, 0, 0, 0][..], &target.to_ipv6_address().octets()].concat(),
        options,
    )
}

/// An option, padded to a multiple of 8 bytes.
pub fn nd_option(r#type: u8, parts: &[&[u8]]) -> Vec<u8> {
    let mut option = [&[r#type, 0][..], &parts.concat()].concat();
    option.resize(option.len().next_multiple_of(8), 0);
    option[1] = (option.len() / 8) as u8;
    option
}

/// The Source Link-Layer Address option of `node`.
pub fn link_address_option(node: u8) -> Vec<u8> {
    nd_option(1, &[&node_eui64(node).to_be_bytes()])
}

/// The Address Registration option, with the EUI-64 of node `owner`.
pub fn registration_option(owner: u8, status: u8, flags: u8) -> Vec<u8> {
    nd_option(33, &[&[status, 0, flags, 240, 0, 10], &node_eui64(owner).to_be_bytes()])
}

/// The Prefix Information option for `fd00::`.
pub fn prefix_information_option(length: u8, flags: u8) -> Vec<u8> {
    nd_option(3, &[&[length, flags], &[0xff; 8], &[0; 4], &global_address(0).octets()])
}

/// The 6LoWPAN Context option that assigns `fd00::/64` to context `id`.
pub fn context_option(id: u8, compress: bool) -> Vec<u8> {
    nd_option(34, &[&[64, u8::from(compress) << 4 | id, 0, 0, 0, 10], &global_address(0).octets()[..8]])
}
