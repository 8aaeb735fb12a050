//! Conversions between MAC addresses and IPv6 addresses.

use std::net::Ipv6Addr;

use dissector::packet::{UNIVERSAL_LOCAL_BIT, extract_prefix, interface_id};
use frame::Address;

use crate::Profile;

impl Profile {
    /// The address from which RFC 4944 derives the interface identifier that the stack uses for `node`.
    pub(crate) fn to_standard_address(&self, node: Address, is_link_local: bool) -> Address {
        match node {
            Address::Extended(eui) if !(self.invert_universal_bit || is_link_local) => {
                Address::Extended(eui ^ UNIVERSAL_LOCAL_BIT)
            }
            _ => node,
        }
    }

    /// The address of `node` in the /64 of `prefix`.
    pub(crate) fn build_address(&self, prefix: Ipv6Addr, node: Address) -> Ipv6Addr {
        let node = self.to_standard_address(node, prefix.is_unicast_link_local());
        (extract_prefix(prefix, 64).to_bits() | u128::from(node.interface_identifier())).into()
    }

    pub(crate) fn build_link_local_address(&self, node: Address) -> Ipv6Addr {
        node.to_link_local_address()
    }

    /// The node that autoconfigures `address`.
    pub(crate) fn resolve_node(&self, address: Ipv6Addr) -> Address {
        self.to_standard_address(
            Address::Extended(interface_id(address) ^ UNIVERSAL_LOCAL_BIT),
            address.is_unicast_link_local(),
        )
    }
}
