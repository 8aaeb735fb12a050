//! The interface of `platform_linux.rs` for macOS, the BSDs and Windows, which have no 802.15.4 interfaces.

use mio::net::UdpSocket;
#[cfg(unix)]
use pcap::{Active, Capture};

#[cfg(unix)]
use crate::error::InputError;

#[cfg(unix)]
pub const CAPTURE_REMEDY: &str = "run as root, or give your user access to /dev/bpf*";
pub const SERIAL_REMEDY: &str = "give your user access to the port";

#[cfg(unix)]
pub fn open_capture(
    name: &str,
    open: impl Fn(&str) -> Result<Capture<Active>, pcap::Error>,
) -> Result<Capture<Active>, pcap::Error> {
    open(name)
}

#[cfg(unix)]
pub fn set_channel(_interface: &str, _channel: u16) -> Result<(), InputError> {
    Ok(())
}

#[cfg(unix)]
pub fn get_interface_hint(_interface: &str) -> Option<&'static str> {
    None
}

pub fn read_udp_drop_count(_socket: &UdpSocket) -> Option<u64> {
    None
}
