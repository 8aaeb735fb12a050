//! The parts of an IPv6 address.

use std::net::Ipv6Addr;

/// The low 64 bits of `address`. Unlike the prefix, they are known without a 6LoWPAN context.
pub fn interface_id(address: Ipv6Addr) -> u64 {
    address.to_bits() as u64
}

pub fn prefix_mask(length: u8) -> u128 {
    !u128::MAX.checked_shr(length.into()).unwrap_or(0)
}

/// The first `length` bits of `address`.
pub fn extract_prefix(address: Ipv6Addr, length: u8) -> Ipv6Addr {
    Ipv6Addr::from_bits(address.to_bits() & prefix_mask(length))
}
