//! The addresses of generated nodes.
//!
//! A node is identified by a number. Node 3 has the EUI-64 `02:00:00:00:00:00:00:03`, and the IPv6 addresses `fe80::3`
//! and `fd00::3`.

use std::net::Ipv6Addr;

use frame::Address;

/// The root, which sends the first EBs.
pub const A: Address = node_address(1);
pub const B: Address = node_address(2);
pub const C: Address = node_address(3);
pub const D: Address = node_address(4);
pub const E: Address = node_address(5);

/// The extended address `02:00:00:00:00:00:NN:NN`, where `NN:NN` is `number`.
pub const fn node_address(number: u16) -> Address {
    Address::Extended(0x0200_0000_0000_0000 | number as u64)
}

pub fn node_eui64(node: u8) -> u64 {
    0x02 << 56 | u64::from(node)
}

pub fn link_local_address(node: u8) -> Ipv6Addr {
    Ipv6Addr::new(0xfe80, 0, 0, 0, 0, 0, 0, node.into())
}

pub fn global_address(node: u8) -> Ipv6Addr {
    Ipv6Addr::new(0xfd00, 0, 0, 0, 0, 0, 0, node.into())
}

/// An IPv6 address, or a node number, which converts to the global address of that node.
pub trait ToIpv6Address: Copy {
    fn to_ipv6_address(self) -> Ipv6Addr;
}

impl ToIpv6Address for u8 {
    fn to_ipv6_address(self) -> Ipv6Addr {
        global_address(self)
    }
}

impl ToIpv6Address for Ipv6Addr {
    fn to_ipv6_address(self) -> Ipv6Addr {
        self
    }
}
