//! The fields of RPL control messages (RFC 6550 §6).

use std::net::Ipv6Addr;

use super::Bytes;
use super::reflect::{InlineList, record};

record! {
    pub struct Rpl {
        /// The RPLInstanceID.
        instance: Option<u8> = "icmpv6.rpl.dio.instance" | "icmpv6.rpl.dao.instance" | "icmpv6.rpl.daoack.instance",
        /// The DODAG version of a DIO.
        version: Option<u8> = "icmpv6.rpl.dio.version",
        /// The rank in a DIO.
        rank: Option<u16> = "icmpv6.rpl.dio.rank",
        /// The G flag of a DIO.
        grounded: Option<bool> = "icmpv6.rpl.dio.flag.g",
        /// The mode of operation in a DIO.
        mop: Option<u8> = "icmpv6.rpl.dio.flag.mop",
        /// The DODAG preference in a DIO.
        preference: Option<u8> = "icmpv6.rpl.dio.flag.preference",
        /// The DTSN of a DIO.
        dtsn: Option<u8> = "icmpv6.rpl.dio.dtsn",
        /// The DODAGID. A DAO or DAO-ACK has it only if the D flag is set.
        dodag_id: Option<Ipv6Addr> = "icmpv6.rpl.dio.dagid" | "icmpv6.rpl.dao.dodagid" | "icmpv6.rpl.daoack.dodagid",
        /// The K flag of a DAO.
        ack_request: Option<bool> = "icmpv6.rpl.dao.flag.k",
        /// The DAOSequence of a DAO or DAO-ACK.
        sequence: Option<u8> = "icmpv6.rpl.dao.sequence" | "icmpv6.rpl.daoack.sequence",
        /// The status of a DAO-ACK.
        status: Option<u8> = "icmpv6.rpl.daoack.status",
        /// The names of the unassigned flags and reserved fields, in the message or its options, that are not zero.
        nonzero_reserved_fields: Vec<String> as "reserved_set",
        /// The option types, in transmission order.
        options: InlineList<u8, 16> = "icmpv6.rpl.opt.type",
        /// The DODAG Configuration option.
        config: Option<DodagConfig>,
        /// The Prefix Information options.
        prefixes: Vec<PrefixInfo>,
        /// The Route Information options.
        routes: Vec<RouteInfo>,
        /// The Target options.
        targets: Vec<RplTarget>,
        /// The Target Descriptor options.
        descriptors: Vec<u32> = "icmpv6.rpl.opt.targetdesc.descriptor",
        /// The Transit Information options.
        transits: Vec<Transit>,
        /// The Solicited Information option.
        solicited: Option<Box<SolicitedInfo>>,
        /// The objects of the Metric Container options (RFC 6551).
        metrics: Vec<Metric>,
    }

    #[derive(Copy)]
    pub struct DodagConfig {
        /// The four high flag bits: 1 enables option type 0x23 (RFC 9008), 2 enables 6LoRH (RFC 9035).
        flags: u8,
        /// The A flag.
        authentication: bool = "icmpv6.rpl.opt.config.auth",
        /// The Path Control Size.
        path_control_size: u8 = "icmpv6.rpl.opt.config.pcs",
        /// DIOIntervalDoublings.
        interval_doublings: u8 = "icmpv6.rpl.opt.config.interval_double",
        /// DIOIntervalMin.
        interval_min: u8 = "icmpv6.rpl.opt.config.interval_min",
        /// DIORedundancyConstant.
        redundancy: u8 = "icmpv6.rpl.opt.config.redundancy",
        /// MaxRankIncrease.
        max_rank_increase: u16 = "icmpv6.rpl.opt.config.max_rank_inc",
        /// MinHopRankIncrease.
        min_hop_rank_increase: u16 = "icmpv6.rpl.opt.config.min_hop_rank_inc",
        /// The objective function: 0 is OF0, 1 is MRHOF.
        ocp: u16 = "icmpv6.rpl.opt.config.ocp",
        /// The default lifetime, in lifetime units.
        default_lifetime: u8 = "icmpv6.rpl.opt.config.def_lifetime",
        /// The lifetime unit in seconds.
        lifetime_unit: u16 = "icmpv6.rpl.opt.config.lifetime_unit",
    }

    /// A Prefix Information option, of RPL or of neighbour discovery.
    #[derive(Copy)]
    pub struct PrefixInfo {
        /// The prefix or, with the R flag, the sender's address.
        prefix: Option<Ipv6Addr> = "icmpv6.rpl.opt.prefix" | "icmpv6.opt.prefix",
        /// The prefix length.
        length: u8 = "icmpv6.rpl.opt.prefix.length" | "icmpv6.opt.prefix.length",
        /// The L flag.
        on_link: bool = "icmpv6.rpl.opt.prefix.flag.l" | "icmpv6.opt.prefix.flag.l",
        /// The A flag.
        autonomous: bool = "icmpv6.rpl.opt.config.flag.a" | "icmpv6.opt.prefix.flag.a",
        /// The R flag.
        router_address: bool = "icmpv6.rpl.opt.config.flag.r" | "icmpv6.opt.prefix.flag.r",
        /// The valid lifetime in seconds.
        valid_lifetime: u32 = "icmpv6.rpl.opt.prefix.valid_lifetime" | "icmpv6.opt.prefix.valid_lifetime",
        /// The preferred lifetime in seconds.
        preferred_lifetime: u32 = "icmpv6.rpl.opt.prefix.preferred_lifetime" | "icmpv6.opt.prefix.preferred_lifetime",
    }

    #[derive(Copy)]
    pub struct RouteInfo {
        /// The prefix.
        prefix: Option<Ipv6Addr> = "icmpv6.rpl.opt.route.prefix",
        /// The prefix length.
        length: u8 = "icmpv6.rpl.opt.route.prefix_length",
        /// The route preference.
        preference: u8 = "icmpv6.rpl.opt.route.pref",
        /// The lifetime in seconds.
        lifetime: u32 = "icmpv6.rpl.opt.route.lifetime",
    }

    #[derive(Copy, Hash)]
    pub struct RplTarget {
        /// The address or prefix.
        prefix: Option<Ipv6Addr> = "icmpv6.rpl.opt.target.prefix",
        /// The prefix length.
        length: u8 = "icmpv6.rpl.opt.target.prefix_length",
        /// The flags, which RFC 9010 assigns.
        flags: u8,
    }

    #[derive(Copy, Hash)]
    pub struct Transit {
        /// The E flag.
        external: bool = "icmpv6.rpl.opt.transit.flag.e",
        /// Path Control.
        path_control: u8 = "icmpv6.rpl.opt.transit.pathctl",
        /// Path Sequence.
        path_sequence: u8 = "icmpv6.rpl.opt.transit.pathseq",
        /// Path Lifetime; 0 withdraws the route.
        path_lifetime: u8 = "icmpv6.rpl.opt.transit.pathlifetime",
        /// The parent's address.
        parent: Option<Ipv6Addr> = "icmpv6.rpl.opt.transit.parent",
    }

    pub struct SolicitedInfo {
        /// The RPLInstanceID, if the I flag is set.
        instance: Option<u8> = "icmpv6.rpl.opt.solicited.instance",
        /// The DODAGID, if the D flag is set.
        dodag_id: Option<Ipv6Addr> = "icmpv6.rpl.opt.solicited.dodagid",
        /// The DODAG version, if the V flag is set.
        version: Option<u8> = "icmpv6.rpl.opt.solicited.version",
    }

    pub struct Metric {
        /// The object type: 7 is ETX.
        r#type: u8 = "icmpv6.rpl.opt.metric.type",
        /// The flags, aggregation and precedence.
        flags: u16 = "icmpv6.rpl.opt.metric.flags",
        /// The object body.
        value: Bytes,
    }
}

/// The values of `nonzero_reserved_fields` that belong to the DODAG Configuration option.
impl Rpl {
    pub const CONFIG_FLAGS: &str = "DODAG Configuration flags";
    pub const CONFIG_RESERVED_FIELD: &str = "DODAG Configuration reserved field";
}
