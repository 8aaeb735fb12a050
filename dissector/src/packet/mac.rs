//! The fields of the IEEE 802.15.4 MAC header, its IEs, beacons and commands.

use super::reflect::{InlineList, named_enum, record};
use super::{Address, Bytes};

record! {
    pub struct Mac {
        /// The frame type.
        r#type: FrameType = "wpan.frame_type",
        /// The frame version: 0 for 2003, 1 for 2006, 2 for 2015.
        version: u8 = "wpan.version",
        /// The sequence number, unless suppressed.
        seq: Option<u8> = "wpan.seq_no",
        /// Whether an ACK is requested.
        ack_request: bool = "wpan.ack_request",
        /// The Frame Pending bit.
        pending: bool = "wpan.pending",
        /// The PAN ID Compression bit.
        pan_id_compression: bool = "wpan.pan_id_compression",
        /// The Destination PAN ID field.
        dst_pan: Option<u16> = "wpan.dst_pan",
        /// The Destination Address field.
        dst: Option<Address> = "wpan.dst64" | "wpan.dst16",
        /// The Source PAN ID field.
        src_pan: Option<u16> = "wpan.src_pan",
        /// The Source Address field.
        src: Option<Address> = "wpan.src64" | "wpan.src16",
        /// The sender of the frame, inferred if the header has no source. It is the extended address, if known.
        sender: Option<Address>,
        /// In an ACK, the number of the acknowledged frame, if that frame was captured and is unambiguous.
        acked_frame: Option<u64> as "answers",
        /// The correction in the Time Correction IE, in microseconds.
        time_correction_us: Option<i16> = "wpan.header_ie.time_correction.value",
        /// The NACK bit of the Time Correction IE.
        nack: Option<bool> = "wpan.nack",
        /// The auxiliary security header, and the result of verifying the MIC.
        security: Option<Security> = "wpan.aux_sec.hdr",
        /// The header IEs, in order, including termination IEs.
        header_ies: InlineList<Ie, 1> = "wpan.header_ie",
        /// The payload IEs, in order, if they could be decoded. An MLME IE is listed once for each nested IE.
        payload_ies: InlineList<Ie, 4> = "wpan.payload_ie",
        /// The fields of a beacon of version 0 or 1.
        beacon: Option<Box<LegacyBeacon>>,
        /// A MAC command.
        command: Option<Box<MacCommand>>,
        /// The older edition whose PAN ID rules the header follows. Present only if a version 2 header cannot be
        /// decoded with the current rules.
        header_edition: Option<HeaderEdition> as "reading",
        /// The number of plaintext bytes after the IEs. Absent if it is 0 or the frame could not be decoded.
        payload_length: Option<u16>,
        /// The protocol of the frame, if it is not 6LoWPAN or 6TiSCH.
        foreign_protocol: Option<String> as "foreign",
    }

    /// An information element.
    pub struct Ie {
        /// The element ID of a header IE, or the group ID of a payload IE.
        id: u8 = "wpan.header_ie.id" | "wpan.payload_ie.id",
        /// The sub-ID, in the MLME and IETF groups.
        sub_id: Option<u8> = "wpan.mlme.ie.id" | "wpan.ietf_ie.sub_id",
        /// The content length in bytes.
        length: u16 = "wpan.header_ie.length" | "wpan.payload_ie.length" | "wpan.mlme.ie.length",
        /// The content, if it is not decoded into other fields.
        content: Option<Box<Bytes>> = "wpan.ie.unknown_content",
    }

    pub struct LegacyBeacon {
        /// The beacon order.
        beacon_order: u8 = "wpan.beacon_order",
        /// The superframe order.
        superframe_order: u8 = "wpan.superframe_order",
        /// The last slot of the contention access period.
        final_cap_slot: u8 = "wpan.cap",
        /// The Battery Life Extension bit.
        battery_extension: bool = "wpan.battery_ext",
        /// Whether the sender is the PAN coordinator.
        pan_coordinator: bool = "wpan.bcn_coord",
        /// Whether the sender accepts associations.
        association_permit: bool = "wpan.assoc_permit",
        /// Whether the sender accepts GTS requests.
        gts_permit: bool = "wpan.gts.permit",
        /// The guaranteed time slots.
        gts: Vec<Gts>,
        /// The devices for which data is pending.
        pending: Vec<Address> = "wpan.pending16" | "wpan.pending64",
    }

    /// A guaranteed time slot (GTS), granted or requested.
    pub struct Gts {
        /// The device to which the GTS is allocated.
        address: Option<Address> = "wpan.gts.address",
        /// The first superframe slot of the GTS.
        start: Option<u8>,
        /// The GTS length in superframe slots.
        length: u8 = "wpan.gtsreq.length",
        /// Whether the device receives in the GTS.
        receive: bool = "wpan.gts.direction" | "wpan.gtsreq.direction",
        /// In a request, true for an allocation and false for a deallocation.
        allocate: Option<bool> = "wpan.gtsreq.type",
    }

    pub struct MacCommand {
        /// The command identifier.
        id: u8 = "wpan.cmd",
        /// The command name.
        name: CommandName,
        /// The Capability Information of an association request.
        capabilities: Option<u8>,
        /// The short address that an association response or a realignment assigns.
        short_address: Option<Address> = "wpan.asoc.addr" | "wpan.realign.addr",
        /// The status of an association response.
        status: Option<u8> = "wpan.assoc.status",
        /// The reason for a disassociation.
        reason: Option<u8> = "wpan.disassoc.reason",
        /// The PAN ID of a realignment.
        pan: Option<u16> = "wpan.realign.pan",
        /// The coordinator's short address in a realignment.
        coordinator: Option<Address>,
        /// The channel of a realignment.
        channel: Option<u8> = "wpan.realign.channel",
        /// The channel page of a realignment.
        channel_page: Option<u8> = "wpan.realign.channel_page",
        /// The GTS characteristics of a GTS request.
        gts: Option<Gts>,
        /// The content of any other command.
        content: Option<Bytes>,
    }

    pub struct Security {
        /// The security level: bit 2 is encryption, and the low bits give a MIC of 0, 4, 8 or 16 bytes.
        level: u8 = "wpan.aux_sec.sec_level",
        /// The key identifier mode.
        key_id_mode: u8 = "wpan.aux_sec.key_id_mode",
        /// The key source.
        key_source: Option<Bytes> = "wpan.aux_sec.key_source.bytes",
        /// The key index.
        key_index: Option<u8> = "wpan.aux_sec.key_index",
        /// The frame counter, unless suppressed.
        frame_counter: Option<u32> = "wpan.aux_sec.frame_counter",
        /// The ASN in Nonce bit.
        asn_in_nonce: bool = "wpan.aux_sec.asn_in_nonce",
        /// The result of verifying the MIC.
        status: SecurityStatus,
        /// The nonce format with which the MIC verifies. With `bad_mic`, it identifies a known implementation error.
        nonce: Option<NonceFormat>,
        /// The key that verifies the MIC. Distinct keys are numbered from 0, in the order configured or learned.
        key_number: Option<u8>,
        /// True if the MIC verifies only with a key that is configured for a different key index.
        has_key_index_mismatch: Option<bool> as "other_key",
    }
}

impl Ie {
    pub const TIME_CORRECTION: u8 = 0x1e;
    /// The header IE that precedes payload IEs.
    pub const TERMINATION_1: u8 = 0x7e;
    /// The header IE that precedes the payload.
    pub const TERMINATION_2: u8 = 0x7f;

    pub const MLME_GROUP: u8 = 0x1;
    pub const IETF_GROUP: u8 = 0x5;
    pub const TERMINATION_GROUP: u8 = 0xf;
}

impl Security {
    pub fn is_encrypted(&self) -> bool {
        self.level & 4 != 0
    }

    pub fn mic_size(&self) -> usize {
        [0, 4, 8, 16][usize::from(self.level & 3)]
    }
}

named_enum! {
    pub enum FrameType {
        Beacon = "beacon",
        Data = "data",
        Ack = "ack",
        Command = "command",
        Reserved = "reserved",
        Multipurpose = "multipurpose",
        Fragment = "fragment",
        Extended = "extended",
    }

    /// An older edition of IEEE 802.15.4 with different rules for the presence of PAN IDs.
    pub enum HeaderEdition {
        Amendment2012 = "802.15.4e-2012",
        Edition2006 = "802.15.4-2006",
    }

    pub enum CommandName {
        Other = "other",
        AssociationRequest = "association_request",
        AssociationResponse = "association_response",
        Disassociation = "disassociation",
        DataRequest = "data_request",
        PanIdConflict = "pan_id_conflict",
        Orphan = "orphan",
        BeaconRequest = "beacon_request",
        Realignment = "realignment",
        GtsRequest = "gts_request",
    }

    pub enum SecurityStatus {
        NoKey = "no_key",
        NoAsn = "no_asn",
        NoSender = "no_sender",
        BadMic = "bad_mic",
        Verified = "verified",
        /// The security level has no MIC, or the capture truncated it.
        NoMic = "no_mic",
    }

    /// The inputs from which a nonce is built.
    pub enum NonceFormat {
        /// The sender and the ASN.
        Asn = "asn",
        /// The sender, the frame counter and the level.
        FrameCounter = "frame_counter",
        /// The PAN ID, the sender's short address and the ASN.
        ShortAddress = "short_address",
        AddressReversed = "address_reversed",
        AsnReversed = "asn_reversed",
        BothReversed = "both_reversed",
        /// The destination address instead of the sender's address.
        PeerAddress = "peer_address",
        /// An ASN other than that of the slot in which the frame was sent.
        OtherAsn = "other_asn",
    }
}
