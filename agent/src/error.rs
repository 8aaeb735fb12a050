//! The errors of sources and filters. Each message states the cause, and a remedy where there is one.
//!
//! A message includes the text of its `cause`, so `cause` is not also returned by `Error::source`.

use std::io;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::process::ExitStatus;

use frame::CaptureError;

/// A source, a filter or an option is unusable.
#[derive(Debug, thiserror::Error)]
pub enum SourceError {
    #[error("cannot read {name}: {cause}")]
    Input { name: String, cause: InputError },
    #[error(
        "--bpf {0:?} is a Wireshark display filter; expected a capture filter. Test bytes of the MAC frame, as in \
         `link[0] & 7 = 1` for data frames, or use --pan or --node"
    )]
    DisplayFilter(String),
    #[cfg(unix)]
    #[error(
        "--bpf {expression:?} does not compile ({cause}). The filter is applied to the MAC frame only, so it can test \
         only bytes and length, as in `link[0] & 7 = 1 and len > 20`; for addresses, use --pan or --node"
    )]
    InvalidBpf { expression: String, cause: pcap::Error },
    #[error("--bpf is unavailable: {0}; use --pan or --node")]
    BpfUnavailable(InputError),
    #[error("{count} sources were given; the limit is {limit}")]
    TooManySources { count: usize, limit: usize },
    #[error("the source {0} is given twice")]
    DuplicateSource(String),
    #[error("--pace is {0}; expected a positive number (1 is the recorded speed, and 10 is ten times faster)")]
    InvalidSpeedFactor(f64),
    #[error("--pace applies to capture files, but no source is a capture file")]
    SpeedFactorWithoutFile,
}

impl SourceError {
    pub(crate) fn from_input(name: &str, cause: impl Into<InputError>) -> Self {
        Self::Input { name: name.to_owned(), cause: cause.into() }
    }
}

/// Opening or reading one source failed. [`SourceError::Input`] adds the name of the source.
#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[cfg(unix)]
    #[error(transparent)]
    System(#[from] nix::Error),
    #[cfg(unix)]
    #[error(transparent)]
    Pcap(#[from] pcap::Error),
    #[error(transparent)]
    Capture(#[from] CaptureError),

    // Platforms
    #[error("{feature} is not supported on {}", std::env::consts::OS)]
    UnsupportedPlatform { feature: &'static str },
    #[error(
        "this system's libpcap and this build of Slotwise use different sizes of `time_t`, so packet lengths would be \
         wrong (a 64-bit system is not affected)"
    )]
    IncompatibleLibpcap,

    // Pipes
    #[error("standard input is a terminal; pipe a capture into it, as in `whsniff -c 20 -k | slotwise …`")]
    StdinIsTerminal,
    #[error("it is a device; specify its firmware: sensniff:{0}, nrf:{0}, openwsn:{0} or spinel:{0}")]
    IsDevice(PathBuf),
    #[error("it is a directory; specify a capture file")]
    IsDirectory,

    // Network interfaces
    #[error("capturing is not permitted; {remedy}")]
    CaptureNotPermitted { remedy: &'static str },
    #[error("there is no such interface; this host has {}", available.join(", "))]
    InterfaceNotFound { available: Vec<String> },
    #[error("the interface is down; enable it with `ip link set {0} up`")]
    InterfaceDown(String),
    #[error("the interface was removed")]
    InterfaceRemoved,
    #[error("its link type is {0}, which carries neither 802.15.4 frames nor IP")]
    UnsupportedLinkType(i32),
    #[error("setting the channel needs `iwpan`, from wpan-tools: {0}")]
    IwpanUnavailable(io::Error),
    #[error("cannot set the channel, because the PHY index in {} is unreadable: {cause}", path.display())]
    PhyIndexUnreadable { path: PathBuf, cause: io::Error },
    #[error("`iwpan` cannot set channel {channel}: {reason}; run as root, with a channel that `iwpan phy` lists")]
    IwpanFailed { channel: u16, reason: String },

    // ZEP
    #[error("{0}; write the address as HOST:PORT or [IPV6]:PORT")]
    InvalidAddress(io::Error),
    #[error(
        "another program uses this port; if it is RIOT's dispatcher, use zep-dispatch:{0}; otherwise, capture its \
         traffic with iface:lo"
    )]
    AddressInUse(String),
    #[error("it is not an address of this host; specify the address to listen on, such as 0.0.0.0 for all")]
    AddressNotLocal,
    #[error("{0}; check that the experiment runs with a sniffer profile, and that the tunnel to the node is open")]
    ConnectFailed(io::Error),
    #[error("the connection was closed")]
    ConnectionClosed,

    // Serial ports
    #[error("permission denied; {remedy}")]
    PortPermissionDenied { remedy: &'static str },
    #[cfg_attr(windows, error("there is no such port; connect the dongle, and find its COM port in Device Manager"))]
    #[cfg_attr(
        unix,
        error("there is no such port; connect the dongle, and look for it in /dev/serial/by-id or as /dev/cu.usb*")
    )]
    PortNotFound,
    #[cfg_attr(windows, error("the port is busy; close the program (a terminal or Wireshark) that uses {0}"))]
    #[cfg_attr(
        unix,
        error("the port is busy; close the program (a terminal, Wireshark or ModemManager) that `fuser {0}` lists")
    )]
    PortBusy(String),
    #[error("it cannot be opened as a serial port: {0}")]
    PortOpenFailed(serialport::Error),
    #[error("the port was closed")]
    PortClosed,
    #[error("its firmware was reset")]
    FirmwareReset,
    #[error("it has no channel {channel}; choose a channel from {} to {}", supported.start(), supported.end())]
    ChannelOutOfRange { channel: u16, supported: RangeInclusive<u16> },
    #[error("its radio rejected channel {0}; the 2.4 GHz channels are 11 to 26")]
    ChannelRejected(u16),
    #[error("its radio rejected channel {requested} and stays on channel {actual}; the 2.4 GHz channels are 11 to 26")]
    ChannelMismatch { requested: u16, actual: u16 },

    // Extcap programs
    #[error("the program cannot be run: {0}; specify the path of an executable in Wireshark's extcap directory")]
    ExtcapSpawnFailed(io::Error),
    #[error("the program lists no interface; check that it is an extcap program, and that its dongle is connected")]
    NoExtcapInterface,
    #[error("the program has the interfaces {}; choose one with `,interface=NAME`", .0.join(", "))]
    AmbiguousExtcapInterface(Vec<String>),
    #[error("the program ended with {0}; `--extcap-config` lists its options; specify them as `,NAME=VALUE`")]
    ExtcapStartFailed(ExitStatus),
    #[error("the program ended with {0}")]
    ExtcapExited(ExitStatus),
}
