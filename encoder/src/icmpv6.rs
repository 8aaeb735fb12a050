//! ICMPv6 messages (RFC 4443).

use crate::address::ToIpv6Address;
use crate::ipv6::{Ipv6Packet, UpperLayerMessage};

pub const ICMPV6: u8 = 58;
const ECHO_REQUEST: u8 = 128;
const ECHO_REPLY: u8 = 129;
const ECHO_IDENTIFIER: u16 = 0x5157;

#[derive(Clone, Debug)]
pub struct Icmpv6 {
    pub r#type: u8,
    pub code: u8,
    /// The bytes after the checksum.
    pub body: Vec<u8>,
}

pub fn icmpv6(
    src: impl ToIpv6Address,
    dst: impl ToIpv6Address,
    r#type: u8,
    code: u8,
    body: &[u8],
) -> Ipv6Packet<Icmpv6> {
    Ipv6Packet::new(src, dst, Icmpv6 { r#type, code, body: body.to_vec() })
}

impl UpperLayerMessage for Icmpv6 {
    const PROTOCOL: u8 = ICMPV6;
    const CHECKSUM_OFFSET: usize = 2;

    fn encode(&self) -> Vec<u8> {
        [&[self.r#type, self.code, 0, 0][..], &self.body].concat()
    }
}

#[derive(Clone, Debug)]
pub struct Echo {
    pub reply: bool,
    pub identifier: u16,
    pub sequence: u16,
    pub data: Vec<u8>,
}

pub fn echo_request(src: impl ToIpv6Address, dst: impl ToIpv6Address, sequence: u16) -> Ipv6Packet<Echo> {
    Ipv6Packet::new(src, dst, Echo { reply: false, identifier: ECHO_IDENTIFIER, sequence, data: b"ping".to_vec() })
}

pub fn echo_reply(src: impl ToIpv6Address, dst: impl ToIpv6Address, sequence: u16) -> Ipv6Packet<Echo> {
    echo_request(src, dst, sequence).edit_message(|echo| echo.reply = true)
}

impl Ipv6Packet<Echo> {
    pub fn identifier(self, identifier: u16) -> Self {
        self.edit_message(|echo| echo.identifier = identifier)
    }

    pub fn data(self, data: &[u8]) -> Self {
        self.edit_message(|echo| echo.data = data.to_vec())
    }
}

impl UpperLayerMessage for Echo {
    const PROTOCOL: u8 = ICMPV6;
    const CHECKSUM_OFFSET: usize = 2;

    fn encode(&self) -> Vec<u8> {
        let header = [if self.reply { ECHO_REPLY } else { ECHO_REQUEST }, 0, 0, 0];
        [&header[..], &self.identifier.to_be_bytes(), &self.sequence.to_be_bytes(), &self.data].concat()
    }
}
