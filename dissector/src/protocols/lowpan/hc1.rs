//! The obsolete HC1 and HC2 compression (RFC 4944 §10). Its fields are not byte-aligned.

use std::net::Ipv6Addr;

use super::nhc::PORT_BASE_4_BITS;
use super::{Decompressor, LINK_LOCAL, NextHeader};
use crate::Address;
use crate::protocols::ipv6::{self, UdpHeader};
use crate::protocols::reader::{ReadResult, Reader};

/// Reads bit fields. The low `count` bits of `buffer` are unread.
#[derive(Default)]
struct BitReader {
    buffer: u128,
    count: u32,
}

impl BitReader {
    fn read_bits(&mut self, reader: &mut Reader<'_>, count: u32) -> ReadResult<u64> {
        while self.count < count {
            self.buffer = self.buffer << 8 | u128::from(reader.read_u8("the HC1 header")?);
            self.count += 8;
        }
        self.count -= count;
        Ok((self.buffer >> self.count & ((1 << count) - 1)) as u64)
    }
}

impl Decompressor<'_, '_> {
    pub(super) fn read_hc1(&mut self) -> ReadResult<NextHeader> {
        let start = self.reader;
        let encoding = self.reader.read_u8("the HC1 header")?;
        self.lowpan.hc1 = Some(encoding);
        let protocol = [None, Some(ipv6::UDP), Some(ipv6::ICMPV6), Some(ipv6::TCP)][usize::from(encoding >> 1 & 3)];
        if encoding & 1 != 0 {
            if protocol != Some(ipv6::UDP) {
                return Err(start.make_error("the HC2 bit is set, but the next header is not UDP"));
            }
            self.lowpan.hc2 = Some(self.reader.read_u8("the HC2 header")?);
        }
        let bits = &mut BitReader::default();
        let hop_limit = self.reader.read_u8("the hop limit")?;
        let src = self.read_hc1_address(encoding >> 6, self.src_iid, "the source address")?;
        let dst = self.read_hc1_address(encoding >> 4 & 3, self.dst_iid, "the destination address")?;
        // RFC 4944 §6 allows the interface identifier of a short address to include or omit the PAN ID.
        let is_short = |address| matches!(address, Some(Address::Short(_)));
        self.datagram.has_uncertain_address |= (encoding & 0x40 != 0 && is_short(self.endpoints.src))
            || (encoding & 0x10 != 0 && is_short(self.endpoints.dst));
        let ipv6 = &mut *self.datagram.ipv6;
        (ipv6.src, ipv6.dst, ipv6.hop_limit) = (Some(src), Some(dst), hop_limit);
        if encoding & 8 == 0 {
            ipv6.traffic_class = bits.read_bits(&mut self.reader, 8)? as u8;
            ipv6.flow_label = bits.read_bits(&mut self.reader, 20)? as u32;
        }
        self.uncompressed_size += ipv6::HEADER_SIZE;
        match (self.lowpan.hc2, protocol) {
            (Some(hc2), _) => self.read_hc2(hc2, bits).map(|()| NextHeader::UdpPayload),
            (None, Some(protocol)) => Ok(NextHeader::Inline(protocol)),
            (None, None) => Ok(NextHeader::Inline(bits.read_bits(&mut self.reader, 8)? as u8)),
        }
    }

    fn read_hc1_address(&mut self, mode: u8, outer_iid: Option<u64>, name: &str) -> ReadResult<Ipv6Addr> {
        let prefix = if mode & 2 != 0 { LINK_LOCAL } else { u128::from(self.reader.read_u64(name)?) << 64 };
        let iid = if mode & 1 != 0 { self.resolve_elided_iid(outer_iid, name)? } else { self.reader.read_u64(name)? };
        Ok((prefix | u128::from(iid)).into())
    }

    fn read_hc2(&mut self, encoding: u8, bits: &mut BitReader) -> ReadResult<()> {
        let mut read = |count| bits.read_bits(&mut self.reader, count).map(|value| value as u16);
        let src_port = if encoding & 0x80 != 0 { PORT_BASE_4_BITS | read(4)? } else { read(16)? };
        let dst_port = if encoding & 0x40 != 0 { PORT_BASE_4_BITS | read(4)? } else { read(16)? };
        let length = if encoding & 0x20 != 0 { None } else { Some(read(16)?) };
        self.datagram.udp = Some(UdpHeader { src_port, dst_port, length, checksum: Some(read(16)?) });
        self.uncompressed_size += ipv6::UDP_HEADER_SIZE;
        Ok(())
    }
}
