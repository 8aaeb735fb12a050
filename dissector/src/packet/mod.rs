//! The decoded packet. Each field is declared once, in the module of its protocol, with the macros of `reflect`.

mod coap;
mod cojp;
mod ipv6;
mod ipv6_address;
mod lowpan;
mod mac;
mod nd;
mod oscore;
mod radio;
pub(crate) mod reflect;
mod rpl;
mod sixp;
mod summary;
mod text;
mod transport;
mod tsch;

pub use coap::*;
pub use cojp::*;
pub use frame::{Address, UNIVERSAL_LOCAL_BIT};
pub use ipv6::*;
pub use ipv6_address::*;
pub use lowpan::*;
pub use mac::*;
pub use nd::*;
pub use oscore::*;
pub use radio::*;
pub use reflect::InlineList;
pub use rpl::*;
pub use sixp::*;
pub use summary::PacketSummary;
pub use text::{Bytes, CoapCode, ParseCoapCodeError};
pub use transport::*;
pub use tsch::*;

use self::reflect::{named_enum, record};
use frame::{Duration, Timestamp};

record! {
    /// One frame, with every layer that could be decoded.
    pub struct Packet {
        /// The record number in the file, from 1. With several sniffers, the number in the merged capture.
        number: u64 = "frame.number",
        /// The capture time, in microseconds since 1970.
        time: Timestamp as "time_us" = "frame.time_epoch",
        /// The type of the innermost decoded message.
        kind: Kind,
        /// The network number, from 0 in order of appearance. A restart begins a new network.
        network: Option<u32>,
        /// The MAC frame without its trailer, or the IPv6 packet if there is no MAC frame.
        raw: Bytes,
        /// The reception metadata from the sniffer.
        radio: Radio,
        /// The IEEE 802.15.4 header.
        mac: Option<Mac> = "wpan",
        /// The position of the frame on the slot clock. Present only in a TSCH network.
        tsch: Option<Tsch>,
        /// The content of an Enhanced Beacon (EB).
        eb: Option<Box<Eb>>,
        /// A 6P message (RFC 8480).
        sixp: Option<Box<Sixp>> = "wpan.6top",
        /// The 6LoWPAN headers.
        lowpan: Option<Box<Lowpan>> = "6lowpan",
        /// The innermost IPv6 header. A fragmented packet has it in the frame that completes the packet.
        ipv6: Option<Box<Ipv6>>,
        /// An ICMPv6 message.
        icmpv6: Option<Box<Icmpv6>>,
        /// A RPL control message (RFC 6550).
        rpl: Option<Box<Rpl>> = "icmpv6.rpl",
        /// A neighbour discovery message (RFC 4861, 6775, 8505).
        nd: Option<Box<Nd>> = "icmpv6.nd",
        /// A UDP datagram.
        udp: Option<Box<Udp>>,
        /// The outer CoAP message.
        coap: Option<Box<Coap>>,
        /// The OSCORE option and the protected message (RFC 8613).
        oscore: Option<Box<Oscore>>,
        /// The content of a join message (RFC 9031).
        cojp: Option<Box<Cojp>>,
        /// The format errors. A missing key, context or ASN is not a format error.
        errors: Vec<FormatError> = "_ws.malformed",
    }

    /// A violation of a protocol's format.
    pub struct FormatError {
        /// The layer in which decoding failed.
        layer: Layer,
        /// The offset of the invalid byte within the layer; for `mac` and `ie`, within the frame.
        offset: u16,
        /// A description of the error.
        message: String,
    }
}

named_enum! {
    pub enum Kind {
        Unknown = "unknown",
        /// The FCS is wrong, so no field is reliable.
        Damaged = "damaged",
        Eb = "eb",
        Beacon = "beacon",
        Ack = "ack",
        Command = "command",
        KeepAlive = "keep_alive",
        /// A data frame whose payload has an unknown format.
        Data = "data",
        /// A data frame whose payload could not be decrypted.
        Encrypted = "encrypted",
        /// A frame of another protocol, such as Zigbee, Wi-SUN or WirelessHART.
        Foreign = "foreign",
        Sixp = "sixp",
        /// A fragment that does not complete its packet.
        Fragment = "fragment",
        Ipv6 = "ipv6",
        Icmpv6 = "icmpv6",
        EchoRequest = "echo_request",
        EchoReply = "echo_reply",
        Dis = "dis",
        Dio = "dio",
        Dao = "dao",
        DaoAck = "dao_ack",
        RouterSolicitation = "router_solicitation",
        RouterAdvertisement = "router_advertisement",
        NeighborSolicitation = "neighbor_solicitation",
        NeighborAdvertisement = "neighbor_advertisement",
        Udp = "udp",
        Coap = "coap",
        Oscore = "oscore",
        JoinRequest = "join_request",
        JoinResponse = "join_response",
    }

    pub enum Layer {
        Mac = "mac",
        Ie = "ie",
        JoinInfo = "join_info",
        Sixp = "sixp",
        Lowpan = "lowpan",
        Lorh = "lorh",
        Ipv6 = "ipv6",
        Icmpv6 = "icmpv6",
        Rpl = "rpl",
        Nd = "nd",
        Udp = "udp",
        Coap = "coap",
        Oscore = "oscore",
        Cojp = "cojp",
    }

    /// The result of verifying an FCS or a checksum.
    pub enum ChecksumStatus {
        Unknown = "unknown",
        Ok = "ok",
        Bad = "bad",
    }
}

impl Packet {
    /// No radio sends two frames within this interval, so closer timestamps are an artefact of the sniffer.
    pub const MIN_FRAME_INTERVAL: Duration = Duration::from_micros(250);

    /// The sender of the frame on this hop.
    pub fn sender(&self) -> Option<Address> {
        self.mac.as_ref()?.sender
    }

    /// The ASN of the slot in which the frame was sent.
    pub fn asn(&self) -> Option<u64> {
        self.tsch.as_ref()?.asn
    }

    /// The 6LoWPAN fragment header.
    pub fn fragment(&self) -> Option<&Fragment> {
        self.lowpan.as_ref()?.fragment.as_ref()
    }

    /// The result of verifying the ICMPv6 or UDP checksum.
    pub fn checksum(&self) -> ChecksumStatus {
        let udp_checksum = || self.udp.as_ref().map(|udp| udp.checksum);
        self.icmpv6.as_ref().map(|icmpv6| icmpv6.checksum).or_else(udp_checksum).unwrap_or(ChecksumStatus::Unknown)
    }
}
