//! Compiles BPF expressions with libpcap.

use frame::link_type::LinkType;
pub(crate) use pcap::BpfProgram;
use pcap::{Capture, Linktype};

use crate::error::SourceError;
use crate::libpcap_abi::ensure_compatible_libpcap;

const DISPLAY_FILTER_PROTOCOLS: [&str; 10] =
    ["wpan", "6lowpan", "ipv6", "icmpv6", "coap", "zep", "frame", "udp", "mac", "sixp"];

pub(crate) fn compile_bpf(expression: &str) -> Result<BpfProgram, SourceError> {
    ensure_compatible_libpcap().map_err(SourceError::BpfUnavailable)?;
    let link_type = Linktype(LinkType::NO_FCS_NUMBER.into());
    Capture::dead(link_type).and_then(|capture| capture.compile(expression, true)).map_err(|cause| {
        if is_display_filter(expression) {
            SourceError::DisplayFilter(expression.to_owned())
        } else {
            SourceError::InvalidBpf { expression: expression.to_owned(), cause }
        }
    })
}

/// Returns true if `expression` has a field such as `wpan.src64`, or a protocol name that only Wireshark accepts.
fn is_display_filter(expression: &str) -> bool {
    expression.split(|c: char| !c.is_ascii_alphanumeric() && c != '.').any(|word| {
        let protocol = word.split('.').next().unwrap_or_default();
        DISPLAY_FILTER_PROTOCOLS.contains(&protocol) && word != "udp"
    })
}
