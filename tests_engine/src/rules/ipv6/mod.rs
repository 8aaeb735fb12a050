//! Rules of IPv6, ICMPv6 and UDP, and the decoding of each layer above the MAC.

pub(super) mod checksum;
mod checksum_causes;
mod echo;
mod error_fields;
mod error_messages;
mod source_scope;
mod time_exceeded;
mod well_formed;

pub(super) use error_fields::{DESTINATION_UNREACHABLE, PORT_UNREACHABLE};
pub(super) use error_messages::{IPV6_HEADER_LENGTH, MIN_MTU, PACKET_TOO_BIG, check_error_message, is_error_message};

use super::RuleList;
use super::context::RuleContext;
use super::packet_view::PacketView;

pub(super) static RULE_LISTS: &[RuleList] = &[
    well_formed::RULES,
    checksum::RULES,
    source_scope::RULES,
    error_messages::RULES,
    error_fields::RULES,
    time_exceeded::RULES,
    echo::RULES,
];

const ICMPV6_PROTOCOL: u8 = 58;

#[derive(Default)]
pub(super) struct Monitors {
    well_formed: well_formed::WellFormedRules,
    echo: echo::EchoRules,
}

impl Monitors {
    pub fn observe_packet(&mut self, view: PacketView<'_>, context: &mut RuleContext<'_>) {
        checksum::check_packet(view, context);
        source_scope::check_packet(view, context);
        time_exceeded::observe_packet(view, context);
        self.well_formed.observe_packet(view, context);
    }

    pub fn observe_echo(&mut self, view: PacketView<'_>, context: &mut RuleContext<'_>) {
        self.echo.observe_packet(view, context);
    }
}
