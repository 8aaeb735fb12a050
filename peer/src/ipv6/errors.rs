//! ICMPv6 error messages (RFC 4443 §2.4, §3).

use encoder::datagram::Header;
use encoder::icmpv6::{ICMPV6, icmpv6};
use frame::Duration;

use super::InboundPacket;
use crate::ReferenceNode;

const MIN_ERROR_INTERVAL: Duration = Duration::from_millis(500);
const MIN_MTU: usize = 1280;
const MIN_INFORMATIONAL_TYPE: u8 = 128;
const DESTINATION_UNREACHABLE: u8 = 1;
const TIME_EXCEEDED: u8 = 3;
const PARAMETER_PROBLEM: u8 = 4;
const UNKNOWN_OPTION: u8 = 2;

/// The reason why a packet is dropped.
#[derive(Clone, Copy)]
pub(super) enum IcmpError {
    /// The source is not notified.
    Discard,
    Message {
        r#type: u8,
        code: u8,
        pointer: usize,
    },
}

impl IcmpError {
    pub const NO_ROUTE: Self = Self::Message { r#type: DESTINATION_UNREACHABLE, code: 0, pointer: 0 };
    pub const PORT_UNREACHABLE: Self = Self::Message { r#type: DESTINATION_UNREACHABLE, code: 4, pointer: 0 };
    pub const TIME_EXCEEDED: Self = Self::Message { r#type: TIME_EXCEEDED, code: 0, pointer: 0 };

    pub fn erroneous_field(pointer: usize) -> Self {
        Self::Message { r#type: PARAMETER_PROBLEM, code: 0, pointer }
    }

    pub fn unknown_next_header(pointer: usize) -> Self {
        Self::Message { r#type: PARAMETER_PROBLEM, code: 1, pointer }
    }

    pub fn unknown_option(pointer: usize) -> Self {
        Self::Message { r#type: PARAMETER_PROBLEM, code: UNKNOWN_OPTION, pointer }
    }
}

impl ReferenceNode {
    pub(super) fn send_error(&mut self, error: IcmpError, inbound: &InboundPacket) {
        let (IcmpError::Message { r#type, code, pointer }, datagram) = (error, &inbound.datagram) else { return };
        let Header { src, dst, .. } = *datagram.outer_header();
        let is_error =
            datagram.payload.next_header == ICMPV6 && datagram.payload.bytes.first() < Some(&MIN_INFORMATIONAL_TYPE);
        let is_addressed =
            (inbound.is_unicast && !dst.is_multicast()) || (r#type, code) == (PARAMETER_PROBLEM, UNKNOWN_OPTION);
        if is_error
            || !is_addressed
            || src.is_multicast()
            || src.is_unspecified()
            || self.context.now < self.next_error_time
        {
            return;
        }
        let Some(source) = Some(dst).filter(|dst| self.is_own_address(*dst)).or(self.select_source_address(src)) else {
            return;
        };
        self.next_error_time = self.context.now + MIN_ERROR_INTERVAL;
        let build_error = |quoted_length| {
            let quoted_bytes = datagram.encode_ipv6().into_iter().take(quoted_length);
            let body: Vec<_> = (pointer as u32).to_be_bytes().into_iter().chain(quoted_bytes).collect();
            icmpv6(source, src, r#type, code, &body).to_datagram()
        };
        let mut empty_error = build_error(0);
        self.route_packet(&mut empty_error);
        self.send_packet(build_error(MIN_MTU.saturating_sub(empty_error.encode_ipv6().len())));
    }
}
