//! The fields of ICMPv6 (RFC 4443) and UDP (RFC 768).

use super::reflect::{named_enum, record};
use super::{Bytes, ChecksumStatus};

record! {
    pub struct Icmpv6 {
        /// The message type.
        r#type: u8 = "icmpv6.type",
        /// The code.
        code: u8 = "icmpv6.code",
        /// The result of verifying the checksum; `unknown` while a 6LoWPAN context is unknown.
        checksum: ChecksumStatus = "icmpv6.checksum.status",
        /// The value of the checksum field.
        checksum_value: u16 = "icmpv6.checksum",
        /// The correct checksum, if the checksum field is wrong.
        checksum_expected: Option<u16>,
        /// The known implementation error that produces the wrong checksum.
        checksum_error_cause: Option<ChecksumErrorCause> as "checksum_mistake",
        /// The MTU in a Packet Too Big message.
        mtu: Option<u32> = "icmpv6.mtu",
        /// The pointer in a Parameter Problem message.
        pointer: Option<u32> = "icmpv6.pointer",
        /// The identifier of an Echo Request or Echo Reply.
        identifier: Option<u16> = "icmpv6.echo.identifier",
        /// The sequence number of an Echo Request or Echo Reply.
        sequence: Option<u16> = "icmpv6.echo.sequence_number",
        /// The data of an Echo Request or Echo Reply, or the body of a message that is not decoded further.
        data: Option<Bytes> = "data.data",
    }

    pub struct Udp {
        /// The source port.
        src_port: u16 = "udp.srcport",
        /// The destination port.
        dst_port: u16 = "udp.dstport",
        /// The length, including the header.
        length: u16 = "udp.length",
        /// The result of verifying the checksum; `unknown` if it is elided or offloaded, or a context is unknown.
        checksum: ChecksumStatus = "udp.checksum.status",
        /// The value of the checksum field.
        checksum_value: Option<u16> = "udp.checksum",
        /// The correct checksum, if the checksum field is wrong.
        checksum_expected: Option<u16> = "udp.checksum_calculated",
        /// The known implementation error that produces the wrong checksum.
        checksum_error_cause: Option<ChecksumErrorCause> as "checksum_mistake",
        /// The payload, unless it is decoded as CoAP.
        payload: Option<Bytes> = "udp.payload",
    }
}

named_enum! {
    pub enum ChecksumErrorCause {
        /// The checksum's two bytes are swapped.
        ByteSwapped = "byte_swapped",
        /// The sum was not complemented.
        NotComplemented = "not_complemented",
        /// The sum omits the pseudo-header.
        NoPseudoHeader = "no_pseudo_header",
        /// The sum covers the next hop of a source route instead of the final destination.
        NextHop = "next_hop",
        /// The sum covers an interface identifier in reversed byte order.
        AddressReversed = "address_reversed",
        /// The sum covers an interface identifier with the U/L bit inverted.
        UniversalBit = "universal_bit",
        /// The sum covers the network's global prefix, but the packet has the link-local prefix.
        GlobalPrefix = "global_prefix",
        /// The field has the uncomplemented sum of the pseudo-header, which checksum offload would complete.
        PseudoHeaderOnly = "pseudo_header_only",
    }
}
