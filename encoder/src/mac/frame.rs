//! The fields of one MAC frame, and its encoding.

use frame::Address;

use super::beacon::Beacon;
use super::ie::{encode_header_ie, encode_payload_ie};
use super::security::FrameSecurity;
use crate::EncodeError;

pub const BEACON: u8 = 0;
pub const DATA: u8 = 1;
pub const ACK: u8 = 2;

const TIME_CORRECTION: u8 = 0x1e;
const PAYLOAD_IES_FOLLOW: u8 = 0x7e;
const PAYLOAD_FOLLOWS: u8 = 0x7f;
const TERMINATION_GROUP: u8 = 0xf;

#[derive(Clone, Debug, Default)]
pub struct MacFrame {
    pub frame_type: u8,
    pub version: u8,
    pub seq: Option<u8>,
    pub ack_request: bool,
    pub dst_pan: Option<u16>,
    pub src_pan: Option<u16>,
    pub dst: Option<Address>,
    pub src: Option<Address>,
    /// The actual sender, which may differ from `src`.
    pub sender: Address,
    pub security: Option<FrameSecurity>,
    pub time_correction_us: Option<i16>,
    pub is_nack: bool,
    pub header_ies: Vec<u8>,
    pub beacon: Option<Beacon>,
    pub payload_ies: Vec<u8>,
    pub payload: Vec<u8>,
}

impl MacFrame {
    /// An empty data frame without addresses.
    pub fn new(sender: Address, version: u8) -> Self {
        Self { frame_type: DATA, version, sender, ..Self::default() }
    }

    /// An empty data frame, which requests an ACK unless `destination` is `Address::BROADCAST`.
    pub fn with_addresses(sender: Address, destination: Address, pan: u16, version: u8) -> Self {
        Self {
            ack_request: destination != Address::BROADCAST,
            dst_pan: Some(pan),
            dst: Some(destination),
            src: Some(sender),
            ..Self::new(sender, version)
        }
    }

    /// Encodes the frame without its FCS. `asn` is the slot in which it is sent.
    pub fn encode(&self, asn: u64) -> Result<Vec<u8>, EncodeError> {
        let mut body = self.beacon.as_ref().map(|beacon| beacon.encode(asn)).unwrap_or_default();
        body.extend(&self.payload_ies);
        let header_ies = self.encode_header_ies(!body.is_empty());
        if !body.is_empty() && !self.payload.is_empty() {
            body.extend(encode_payload_ie(TERMINATION_GROUP, &[]));
        }
        body.extend(&self.payload);

        let mut header = self.encode_frame_control(!header_ies.is_empty()).to_le_bytes().to_vec();
        header.extend(self.seq);
        for (pan, address) in [(self.dst_pan, self.dst), (self.src_pan, self.src)] {
            header.extend(pan.iter().flat_map(|pan| pan.to_le_bytes()));
            header.extend(address.map(encode_address).unwrap_or_default());
        }
        header.extend(self.security.map(FrameSecurity::encode_header).unwrap_or_default());
        header.extend(header_ies);
        match self.security {
            Some(security) => security.secure_frame(header, body, self.sender, asn),
            None => Ok([header, body].concat()),
        }
    }

    fn encode_header_ies(&self, payload_ies_follow: bool) -> Vec<u8> {
        let encode_correction = |microseconds: i16| microseconds as u16 & 0x0fff | u16::from(self.is_nack) << 15;
        let correction = self
            .time_correction_us
            .map(|value| encode_header_ie(TIME_CORRECTION, &encode_correction(value).to_le_bytes()));
        let mut ies = correction.unwrap_or_default();
        ies.extend(&self.header_ies);
        if payload_ies_follow {
            ies.extend(encode_header_ie(PAYLOAD_IES_FOLLOW, &[]));
        } else if !ies.is_empty() && !self.payload.is_empty() {
            ies.extend(encode_header_ie(PAYLOAD_FOLLOWS, &[]));
        }
        ies
    }

    fn encode_frame_control(&self, has_ies: bool) -> u16 {
        let mode = |address| match address {
            None => 0,
            Some(Address::Short(_)) => 2,
            Some(Address::Extended(_)) => 3,
        };
        u16::from(self.frame_type)
            | u16::from(self.security.is_some()) << 3
            | u16::from(self.ack_request) << 5
            | u16::from(self.has_pan_id_compression()) << 6
            | u16::from(self.seq.is_none()) << 8
            | u16::from(has_ies) << 9
            | mode(self.dst) << 10
            | u16::from(self.version) << 12
            | mode(self.src) << 14
    }

    /// Derives the PAN ID Compression bit from the PAN IDs that are present (Table 7-2).
    fn has_pan_id_compression(&self) -> bool {
        match (self.dst, self.src) {
            (Some(_), Some(_)) if self.version < 2 => self.src_pan.is_none(),
            _ if self.version < 2 => false,
            (None, None) => self.dst_pan.is_some(),
            (None, Some(_)) => self.src_pan.is_none(),
            (Some(_), None) | (Some(Address::Extended(_)), Some(Address::Extended(_))) => self.dst_pan.is_none(),
            (Some(_), Some(_)) => self.src_pan.is_none(),
        }
    }
}

fn encode_address(address: Address) -> Vec<u8> {
    match address {
        Address::Extended(eui) => eui.to_le_bytes().to_vec(),
        Address::Short(short) => short.to_le_bytes().to_vec(),
    }
}
