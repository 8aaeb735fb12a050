//! The settings of the reference node. The doc comments become the descriptions in the JSON Schema.

use std::net::Ipv6Addr;
use std::num::NonZeroU16;

use dissector::packet::{DEFAULT_HOPPING_SEQUENCE, DEFAULT_TIMESLOT_TEMPLATE};
use frame::Duration;
use frame::mac::BROADCAST;
use node_protocol::CHANNELS;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The settings of the reference node. The defaults conform to RFC 8180.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "Slotwise profile")]
pub struct Profile {
    /// The built-in profile that provides the keys which this file omits.
    pub base: BuiltInProfile,

    /// Use no slots and no RPL: listen on channel 26 all the time, and send frames of the 2006 edition.
    pub csma: bool,
    /// The PAN ID of a root. Other nodes take it from an EB, or with `csma` from the first frame.
    pub pan_id: u16,
    /// The slotframe length of a root, and of a network whose EBs announce none.
    pub slotframe_length: NonZeroU16,
    /// The channels that hopping sequence 0 stands for.
    pub hopping_sequence: HoppingSequence,
    /// A root announces `hopping_sequence` in full, as sequence 1.
    pub announce_hopping_sequence: bool,
    /// The slot offset and the channel offset of a root's shared cell.
    pub shared_cell: [u16; 2],
    /// The 12 values of a root's Timeslot IE in microseconds, from TsCCAOffset to the length. Without it, template 0.
    pub timeslot_template: Option<TimeslotTemplate>,
    /// The ASN at which a root starts. Only its low 40 bits count.
    pub initial_asn: u64,
    /// The amount by which the stack's slots are longer than their nominal length.
    pub slot_length_error_ppm: i16,
    /// The mean time between the EBs of a node without neighbours. It grows with the number of neighbours.
    pub eb_period_ms: NonZeroU16,
    /// Also listen in the cell that OpenWSN derives from the last two bytes of an address.
    pub autonomous_cell: bool,

    /// The sub-ID of the IETF IE that carries 6P.
    pub sixp_sub_id: u8,
    /// The ID of the scheduling function.
    pub sfid: u8,
    /// Request one transmit cell from the parent, if the node has keys.
    pub request_cell: bool,

    /// The /64 prefix of a root, and of compression context 0.
    pub prefix: Ipv6Addr,
    /// The objective function of a root. Other nodes take it from a DIO.
    pub objective_function: ObjectiveFunction,
    /// The RPLInstanceID of a root.
    pub instance: u8,
    /// The DODAG version with which a root starts.
    pub initial_version: u8,
    /// The MinHopRankIncrease of a root. The default is 256 with OF0, and 128 with MRHOF.
    pub min_hop_rank_increase: Option<NonZeroU16>,
    /// Request a DAO-ACK.
    pub dao_ack: bool,
    /// Include the DODAGID in DAOs.
    pub dao_dodag_id: bool,
    /// Advertise the node's address in the Prefix Information option, and read the parent's address from it.
    pub router_address: bool,
    /// Write the whole rank as the SenderRank, also at the source. Otherwise it is the DAGRank, and 0 at the source.
    pub full_sender_rank: bool,

    /// Compress the RPL headers as 6LoRHs.
    pub lorh: bool,
    /// Add a source route to another node's packet in a tunnel. Otherwise it is inserted into the packet.
    pub tunnel: bool,
    /// Compress global addresses with context 0.
    pub context: bool,
    /// Invert the U/L bit of an EUI-64 in a global address. It is always inverted in a link-local address.
    pub invert_universal_bit: bool,
    /// Count compressed bytes in the size and the offsets of fragments.
    pub compressed_fragment_sizes: bool,
    /// The longest fragment, including its header.
    pub max_fragment_bytes: u8,

    /// The mean time between UDP datagrams to the root. 0 disables them.
    pub udp_period_s: u16,
    /// The source and destination port of UDP datagrams.
    pub udp_port: u16,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum BuiltInProfile {
    #[default]
    Standard,
    ContikiNg,
    Openwsn,
    Csma,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ObjectiveFunction {
    Of0 = 0,
    Mrhof = 1,
}

/// At least one channel from 11 to 26.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "Vec<u16>")]
pub struct HoppingSequence(Vec<u16>);

impl TryFrom<Vec<u16>> for HoppingSequence {
    type Error = &'static str;

    fn try_from(channels: Vec<u16>) -> Result<Self, Self::Error> {
        let is_valid = !channels.is_empty() && channels.iter().all(|channel| CHANNELS.contains(channel));
        is_valid.then_some(Self(channels)).ok_or("expected at least one channel, each from 11 to 26")
    }
}

impl HoppingSequence {
    pub(crate) fn to_channels(&self) -> Vec<u16> {
        self.0.clone()
    }

    /// The channel at `index`, which wraps around.
    pub fn get_channel(&self, index: u64) -> u16 {
        self.0[(index % self.0.len() as u64) as usize]
    }
}

/// Each value is from 1 to 20,000, and the slot length is at least 1,000.
#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "[u32; 12]")]
pub struct TimeslotTemplate(pub(crate) [u32; 12]);

impl TryFrom<[u32; 12]> for TimeslotTemplate {
    type Error = &'static str;

    fn try_from(values: [u32; 12]) -> Result<Self, Self::Error> {
        let is_valid = values.iter().all(|value| (1..=20_000).contains(value)) && values[11] >= 1000;
        is_valid.then_some(Self(values)).ok_or("expected values from 1 to 20000, and a slot length of at least 1000")
    }
}

const fn to_nonzero(value: u16) -> NonZeroU16 {
    NonZeroU16::MIN.saturating_add(value - 1)
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            base: BuiltInProfile::Standard,
            csma: false,
            pan_id: 0xabcd,
            slotframe_length: to_nonzero(11),
            hopping_sequence: HoppingSequence(DEFAULT_HOPPING_SEQUENCE.to_vec()),
            announce_hopping_sequence: false,
            shared_cell: [0, 0],
            timeslot_template: None,
            initial_asn: 0,
            slot_length_error_ppm: 0,
            eb_period_ms: to_nonzero(1500),
            autonomous_cell: false,
            sixp_sub_id: 1,
            sfid: 0xf0,
            request_cell: true,
            prefix: Ipv6Addr::new(0xfd00, 0, 0, 0, 0, 0, 0, 0),
            objective_function: ObjectiveFunction::Of0,
            instance: 0,
            initial_version: encoder::rpl::INITIAL_SEQUENCE,
            min_hop_rank_increase: None,
            dao_ack: true,
            dao_dodag_id: false,
            router_address: true,
            full_sender_rank: false,
            lorh: true,
            tunnel: true,
            context: false,
            invert_universal_bit: true,
            compressed_fragment_sizes: false,
            max_fragment_bytes: u8::MAX,
            udp_period_s: 60,
            udp_port: 5678,
        }
    }
}

impl Profile {
    pub fn slotframe_duration(&self) -> Duration {
        let slot_length_us = self.timeslot_template.map_or(DEFAULT_TIMESLOT_TEMPLATE.length_us, |values| values.0[11]);
        Duration::from_micros(i64::from(slot_length_us) * i64::from(self.slotframe_length.get()))
    }
}

impl BuiltInProfile {
    pub const NAMES: [(&str, Self); 4] = [
        ("standard", Self::Standard),
        ("contiki-ng", Self::ContikiNg),
        ("openwsn", Self::Openwsn),
        ("csma", Self::Csma),
    ];

    pub fn to_profile(self) -> Profile {
        let standard = Profile { base: self, ..Profile::default() };
        match self {
            Self::Standard => standard,
            Self::Csma => {
                Profile { csma: true, pan_id: BROADCAST, slotframe_length: to_nonzero(3), lorh: false, ..standard }
            }
            Self::ContikiNg => Profile {
                slotframe_length: to_nonzero(7),
                hopping_sequence: HoppingSequence(vec![15, 25, 26, 20]),
                sixp_sub_id: 201,
                sfid: 0,
                request_cell: false,
                objective_function: ObjectiveFunction::Mrhof,
                router_address: false,
                full_sender_rank: true,
                lorh: false,
                tunnel: false,
                ..standard
            },
            Self::Openwsn => Profile {
                // OpenWSN sends its PAN ID 0xcafe byte-swapped.
                pan_id: 0xfeca,
                slotframe_length: to_nonzero(101),
                // 328 ticks of 32,768 Hz.
                slot_length_error_ppm: 977,
                eb_period_ms: to_nonzero(4000),
                autonomous_cell: true,
                sixp_sub_id: 201,
                sfid: 0,
                request_cell: false,
                prefix: Ipv6Addr::new(0xbbbb, 0, 0, 0, 0, 0, 0, 0),
                dao_ack: false,
                dao_dodag_id: true,
                router_address: false,
                full_sender_rank: true,
                context: true,
                invert_universal_bit: false,
                compressed_fragment_sizes: true,
                // OpenWSN resets when a fragment has more than 80 bytes after its header.
                max_fragment_bytes: 85,
                ..standard
            },
        }
    }
}
