//! UDP and ICMPv6 checksums (RFC 8200 §8.1), and the known causes of wrong checksums.

use std::net::Ipv6Addr;

use etherparse::checksum::Sum16BitWords;

use super::{Datagram, ICMPV6, UDP, UDP_HEADER_SIZE};
use crate::packet::{ChecksumErrorCause, UNIVERSAL_LOCAL_BIT, interface_id};
use crate::protocols::reader::{coalesce_address, saturate_to_u16};

/// A received checksum and the data that it covers.
#[derive(Clone)]
pub(in crate::protocols) struct Checksum {
    received: u16,
    protocol: u8,
    length: u16,
    src: Ipv6Addr,
    dst: Ipv6Addr,
    next_hop: Ipv6Addr,
    /// The sum of the message without its checksum field.
    message: Sum16BitWords,
}

impl Checksum {
    /// Returns `None` if `datagram` has no checksum or is incomplete.
    pub(in crate::protocols) fn from_datagram(datagram: &Datagram<'_>) -> Option<Self> {
        let (payload, ipv6) = (datagram.payload?, &datagram.ipv6);
        let split_at_checksum = |offset: usize| {
            let (before, rest) = payload.split_at_checked(offset)?;
            let (received, after) = rest.split_first_chunk()?;
            Some((u16::from_be_bytes(*received), Sum16BitWords::new().add_slice(before).add_slice(after)))
        };
        let (received, message) = match (ipv6.protocol, datagram.udp) {
            (UDP, Some(udp)) if udp.length.is_none_or(|declared| declared == ipv6.payload_length) => {
                let header = [udp.src_port, udp.dst_port, saturate_to_u16(UDP_HEADER_SIZE + payload.len())]
                    .map(u16::to_be_bytes);
                (udp.checksum?, Sum16BitWords::new().add_slice(header.as_flattened()).add_slice(payload))
            }
            (UDP, None) if payload.get(4..6)? == ipv6.payload_length.to_be_bytes() => split_at_checksum(6)?,
            (ICMPV6, _) => split_at_checksum(2)?,
            _ => return None,
        };
        let next_hop = ipv6.dst?;
        let dst = datagram.route_end.unwrap_or(next_hop);
        Some(Self {
            received,
            protocol: ipv6.protocol,
            length: ipv6.payload_length,
            src: ipv6.src?,
            dst,
            next_hop,
            message,
        })
    }

    pub(in crate::protocols) fn expected(&self) -> u16 {
        self.compute_with_addresses(self.src, self.dst)
    }

    /// One's complement has two zeros. UDP must send 0xffff instead of 0, and ICMPv6 may.
    pub(in crate::protocols) fn is_valid(&self) -> bool {
        let expected = self.expected();
        self.received == expected || (self.received == u16::MAX && expected == 0)
    }

    /// Finds the known implementation error that produces the received checksum. `prefix` is the network's prefix.
    pub(in crate::protocols) fn find_error_cause(&self, prefix: Option<Ipv6Addr>) -> Option<ChecksumErrorCause> {
        let expected = self.expected();
        let reverse_iid = |address: Ipv6Addr| coalesce_address(address, &interface_id(address).to_le_bytes());
        let invert_universal_bit =
            |address: Ipv6Addr| Ipv6Addr::from(address.to_bits() ^ u128::from(UNIVERSAL_LOCAL_BIT));
        let use_global_prefix = |address: Ipv6Addr| match prefix {
            Some(prefix) if address.is_unicast_link_local() => coalesce_address(prefix, &address.octets()[8..]),
            _ => address,
        };
        let pseudo_header = self.add_pseudo_header(Sum16BitWords::new(), self.src, self.dst);
        let candidates = [
            (ChecksumErrorCause::PseudoHeaderOnly, self.received == !pseudo_header.ones_complement().to_be()),
            (ChecksumErrorCause::ByteSwapped, self.received == expected.swap_bytes()),
            (ChecksumErrorCause::NotComplemented, self.received == !expected),
            (ChecksumErrorCause::NoPseudoHeader, self.received == self.message.ones_complement().to_be()),
            (ChecksumErrorCause::NextHop, self.received == self.compute_with_addresses(self.src, self.next_hop)),
            (ChecksumErrorCause::AddressReversed, self.matches_with(reverse_iid)),
            (ChecksumErrorCause::UniversalBit, self.matches_with(invert_universal_bit)),
            (ChecksumErrorCause::GlobalPrefix, self.matches_with(use_global_prefix)),
        ];
        candidates.into_iter().find_map(|(cause, is_match)| is_match.then_some(cause))
    }

    /// Whether the received checksum is correct after `transform` is applied to one or both addresses.
    fn matches_with(&self, transform: impl Fn(Ipv6Addr) -> Ipv6Addr) -> bool {
        let (src, dst) = (transform(self.src), transform(self.dst));
        [(src, self.dst), (self.src, dst), (src, dst)]
            .into_iter()
            .any(|(src, dst)| self.compute_with_addresses(src, dst) == self.received)
    }

    fn compute_with_addresses(&self, src: Ipv6Addr, dst: Ipv6Addr) -> u16 {
        let sum = self.add_pseudo_header(self.message.clone(), src, dst);
        if self.protocol == UDP { sum.to_ones_complement_with_no_zero() } else { sum.ones_complement() }.to_be()
    }

    #[inline]
    fn add_pseudo_header(&self, mut sum: Sum16BitWords, src: Ipv6Addr, dst: Ipv6Addr) -> Sum16BitWords {
        let [high, low] = self.length.to_be_bytes();
        sum.add_16bytes(src.octets()).add_16bytes(dst.octets()).add_4bytes([high, low, 0, self.protocol])
    }
}
