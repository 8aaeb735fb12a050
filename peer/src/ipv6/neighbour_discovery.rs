//! Neighbor Solicitations and their answers (RFC 4861 §7.1.1, §7.2.4).

use std::net::Ipv6Addr;

use dissector::Packet;
use encoder::datagram::Header;
use encoder::icmpv6::icmpv6;
use encoder::nd::nd_option;
use frame::Address;

use super::{ALL_NODES, InboundPacket};
use crate::ReferenceNode;

pub(crate) const NEIGHBOR_SOLICITATION: u8 = 135;
const NEIGHBOR_ADVERTISEMENT: u8 = 136;
pub(crate) const ND_HOP_LIMIT: u8 = 255;
pub(crate) const SOURCE_ADDRESS_OPTION: u8 = 1;
const TARGET_ADDRESS_OPTION: u8 = 2;
const SOLICITED_NODE_PREFIX: Ipv6Addr = Ipv6Addr::new(0xff02, 0, 0, 0, 0, 1, 0xff00, 0);
const ROUTER_FLAG: u8 = 0x80;
const SOLICITED_FLAG: u8 = 0x40;
const OVERRIDE_FLAG: u8 = 0x20;

/// All addresses of `node` have the same group (RFC 4291 §2.7.1).
pub(crate) fn compute_solicited_node_group(node: Address) -> Ipv6Addr {
    (SOLICITED_NODE_PREFIX.to_bits() | u128::from(node.interface_identifier() & 0xff_ffff)).into()
}

impl ReferenceNode {
    /// The body of a solicitation or an advertisement, with the node's MAC address in an option of `option_type`.
    pub(crate) fn encode_neighbour_message(&self, flags: u8, target: Ipv6Addr, option_type: u8) -> Vec<u8> {
        let address = self.context.address.extended().unwrap_or_default().to_be_bytes();
        [&[flags, 0, 0, 0][..], &target.octets(), &nd_option(option_type, &[&address])].concat()
    }

    pub(super) fn answer_solicitation(&mut self, inbound: &InboundPacket, packet: &Packet) -> Option<()> {
        let Header { src, hop_limit, .. } = inbound.datagram.header;
        (hop_limit == ND_HOP_LIMIT && packet.icmpv6.as_ref()?.code == 0).then_some(())?;
        let target = packet.nd.as_ref()?.target.filter(|target| self.is_own_address(*target))?;
        let (destination, solicited_flag) = if src.is_unspecified() { (ALL_NODES, 0) } else { (src, SOLICITED_FLAG) };
        let router_flag = if self.rpl.is_router(&self.context) { ROUTER_FLAG } else { 0 };
        let body =
            self.encode_neighbour_message(router_flag | solicited_flag | OVERRIDE_FLAG, target, TARGET_ADDRESS_OPTION);
        self.send_packet(
            icmpv6(target, destination, NEIGHBOR_ADVERTISEMENT, 0, &body).hop_limit(ND_HOP_LIMIT).to_datagram(),
        );
        Some(())
    }
}
