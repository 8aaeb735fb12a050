//! RPL control messages (RFC 6550 §6). By default, each conforms to RFC 6550 and RFC 8180.

use std::net::Ipv6Addr;

use dissector::packet::{DodagConfig, PrefixInfo, RplTarget, Transit};

use crate::address::{global_address, link_local_address};
use crate::icmpv6::ICMPV6;
use crate::ipv6::{Ipv6Packet, UpperLayerMessage};

/// The node number of the DODAG root.
const ROOT: u8 = 1;
pub const ALL_RPL_NODES: Ipv6Addr = Ipv6Addr::new(0xff02, 0, 0, 0, 0, 0, 0, 0x1a);
pub const INFINITE_RANK: u16 = 0xffff;
/// The initial value of sequence counters (RFC 6550 §7.2).
pub const INITIAL_SEQUENCE: u8 = 240;
const RPL: u8 = 155;

#[derive(Clone, Debug)]
pub struct Dis {
    pub flags: u8,
    pub options: Vec<u8>,
}

/// A multicast DIS.
pub fn dis(node: u8) -> Ipv6Packet<Dis> {
    Ipv6Packet::new(link_local_address(node), ALL_RPL_NODES, Dis { flags: 0, options: Vec::new() })
}

impl UpperLayerMessage for Dis {
    const PROTOCOL: u8 = ICMPV6;
    const CHECKSUM_OFFSET: usize = 2;

    fn encode(&self) -> Vec<u8> {
        [&[RPL, 0, 0, 0, self.flags, 0][..], &self.options].concat()
    }
}

#[derive(Clone, Debug)]
pub struct Dio {
    pub instance: u8,
    pub version: u8,
    pub rank: u16,
    pub grounded: bool,
    pub mop: u8,
    pub preference: u8,
    pub dtsn: u8,
    pub flags: u8,
    pub dodag_id: Ipv6Addr,
    pub config: Option<DodagConfig>,
    pub prefix: Option<PrefixInfo>,
    /// Additional options, already encoded.
    pub options: Vec<u8>,
}

impl Dio {
    /// A DIO of the root's non-storing DODAG, with the Configuration option and the sender's `address`.
    pub fn new(rank: u16, address: Ipv6Addr) -> Self {
        let config = DodagConfig {
            interval_doublings: 20,
            interval_min: 3,
            redundancy: 10,
            min_hop_rank_increase: 256,
            default_lifetime: 30,
            lifetime_unit: 60,
            ..DodagConfig::default()
        };
        let prefix = PrefixInfo {
            prefix: Some(address),
            length: 64,
            autonomous: true,
            router_address: true,
            valid_lifetime: u32::MAX,
            preferred_lifetime: u32::MAX,
            ..PrefixInfo::default()
        };
        Self {
            instance: 0,
            version: INITIAL_SEQUENCE,
            rank,
            grounded: true,
            mop: 1,
            preference: 0,
            dtsn: INITIAL_SEQUENCE,
            flags: 0,
            dodag_id: global_address(ROOT),
            config: Some(config),
            prefix: Some(prefix),
            options: Vec::new(),
        }
    }
}

/// A multicast [`Dio::new`].
pub fn dio(node: u8, rank: u16) -> Ipv6Packet<Dio> {
    Ipv6Packet::new(link_local_address(node), ALL_RPL_NODES, Dio::new(rank, global_address(node)))
}

impl Ipv6Packet<Dio> {
    pub fn version(self, version: u8) -> Self {
        self.edit_message(|dio| dio.version = version)
    }

    pub fn mop(self, mop: u8) -> Self {
        self.edit_message(|dio| dio.mop = mop)
    }

    /// Changes the DODAG Configuration option.
    pub fn edit_config(self, change: impl FnOnce(&mut DodagConfig)) -> Self {
        self.edit_message(|dio| dio.config.as_mut().map_or((), change))
    }

    /// Changes the Prefix Information option.
    pub fn edit_prefix(self, change: impl FnOnce(&mut PrefixInfo)) -> Self {
        self.edit_message(|dio| dio.prefix.as_mut().map_or((), change))
    }
}

impl UpperLayerMessage for Dio {
    const PROTOCOL: u8 = ICMPV6;
    const CHECKSUM_OFFSET: usize = 2;

    fn encode(&self) -> Vec<u8> {
        let mut bytes = vec![RPL, 1, 0, 0, self.instance, self.version];
        bytes.extend(self.rank.to_be_bytes());
        bytes.extend([u8::from(self.grounded) << 7 | self.mop << 3 | self.preference, self.dtsn, self.flags, 0]);
        bytes.extend(self.dodag_id.octets());
        bytes.extend(self.config.iter().flat_map(encode_config_option));
        bytes.extend(self.prefix.iter().flat_map(encode_prefix_option));
        bytes.extend(&self.options);
        bytes
    }
}

#[derive(Clone, Debug)]
pub struct Dao {
    pub instance: u8,
    pub ack_request: bool,
    pub sequence: u8,
    /// Sets the D flag.
    pub dodag_id: Option<Ipv6Addr>,
    pub targets: Vec<RplTarget>,
    pub transit: Option<Transit>,
    /// Additional options, already encoded.
    pub options: Vec<u8>,
}

/// A non-storing DAO, in which `node` reports `parent` to the root.
pub fn dao(node: u8, parent: u8) -> Ipv6Packet<Dao> {
    let transit = Transit {
        path_control: 0x80,
        path_sequence: INITIAL_SEQUENCE,
        path_lifetime: 30,
        parent: Some(global_address(parent)),
        ..Transit::default()
    };
    let message = Dao {
        instance: 0,
        ack_request: false,
        sequence: INITIAL_SEQUENCE,
        dodag_id: None,
        targets: vec![RplTarget { prefix: Some(global_address(node)), length: 128, ..RplTarget::default() }],
        transit: Some(transit),
        options: Vec::new(),
    };
    Ipv6Packet::new(node, ROOT, message)
}

/// A storing-mode DAO, from `node` to `parent`.
pub fn storing_dao(node: u8, parent: u8) -> Ipv6Packet<Dao> {
    dao(node, parent).src(link_local_address(node)).to_neighbor(parent).edit_transit(|transit| transit.parent = None)
}

impl Ipv6Packet<Dao> {
    /// Sets both the DAOSequence and the Path Sequence.
    pub fn sequence(self, sequence: u8) -> Self {
        self.edit_message(|dao| dao.sequence = sequence).edit_transit(|transit| transit.path_sequence = sequence)
    }

    /// Sets the K flag.
    pub fn ack_request(self) -> Self {
        self.edit_message(|dao| dao.ack_request = true)
    }

    /// Changes the Transit Information option.
    pub fn edit_transit(self, change: impl FnOnce(&mut Transit)) -> Self {
        self.edit_message(|dao| dao.transit.as_mut().map_or((), change))
    }
}

impl UpperLayerMessage for Dao {
    const PROTOCOL: u8 = ICMPV6;
    const CHECKSUM_OFFSET: usize = 2;

    fn encode(&self) -> Vec<u8> {
        let flags = u8::from(self.ack_request) << 7 | u8::from(self.dodag_id.is_some()) << 6;
        let mut bytes = vec![RPL, 2, 0, 0, self.instance, flags, 0, self.sequence];
        bytes.extend(self.dodag_id.iter().flat_map(Ipv6Addr::octets));
        bytes.extend(self.targets.iter().flat_map(encode_target_option));
        bytes.extend(self.transit.iter().flat_map(encode_transit_option));
        bytes.extend(&self.options);
        bytes
    }
}

#[derive(Clone, Debug)]
pub struct DaoAck {
    pub instance: u8,
    pub sequence: u8,
    pub status: u8,
    /// Sets the D flag.
    pub dodag_id: Option<Ipv6Addr>,
}

/// A DAO-ACK with status 0, from the root to `node`.
pub fn dao_ack(node: u8, sequence: u8) -> Ipv6Packet<DaoAck> {
    Ipv6Packet::new(ROOT, node, DaoAck { instance: 0, sequence, status: 0, dodag_id: None })
}

impl UpperLayerMessage for DaoAck {
    const PROTOCOL: u8 = ICMPV6;
    const CHECKSUM_OFFSET: usize = 2;

    fn encode(&self) -> Vec<u8> {
        let flags = u8::from(self.dodag_id.is_some()) << 7;
        let mut bytes = vec![RPL, 3, 0, 0, self.instance, flags, self.sequence, self.status];
        bytes.extend(self.dodag_id.iter().flat_map(Ipv6Addr::octets));
        bytes
    }
}

/// An option of a RPL control message.
pub fn rpl_option(r#type: u8, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [vec![r#type, body.len() as u8], body].concat()
}

fn encode_config_option(config: &DodagConfig) -> Vec<u8> {
    let flags = config.flags << 4 | u8::from(config.authentication) << 3 | config.path_control_size;
    let trickle = [flags, config.interval_doublings, config.interval_min, config.redundancy];
    let words = [
        config.max_rank_increase,
        config.min_hop_rank_increase,
        config.ocp,
        config.default_lifetime.into(),
        config.lifetime_unit,
    ];
    rpl_option(4, &[&trickle, words.map(u16::to_be_bytes).as_flattened()])
}

fn encode_prefix_option(info: &PrefixInfo) -> Vec<u8> {
    let flags = u8::from(info.on_link) << 7 | u8::from(info.autonomous) << 6 | u8::from(info.router_address) << 5;
    let lifetimes = [info.valid_lifetime, info.preferred_lifetime, 0].map(u32::to_be_bytes);
    rpl_option(8, &[&[info.length, flags], lifetimes.as_flattened(), &encode_address(info.prefix)])
}

fn encode_target_option(target: &RplTarget) -> Vec<u8> {
    rpl_option(5, &[&[0, target.length], &encode_address(target.prefix)])
}

fn encode_transit_option(transit: &Transit) -> Vec<u8> {
    let fields = [u8::from(transit.external) << 7, transit.path_control, transit.path_sequence, transit.path_lifetime];
    rpl_option(6, &[&fields, &encode_address(transit.parent)])
}

fn encode_address(address: Option<Ipv6Addr>) -> Vec<u8> {
    address.iter().flat_map(Ipv6Addr::octets).collect()
}
