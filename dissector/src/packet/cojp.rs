//! The fields of the Constrained Join Protocol (RFC 9031).

use std::net::Ipv6Addr;

use super::reflect::{named_enum, record};
use super::{Bytes, CoapCode};

record! {
    pub struct Cojp {
        /// The message type.
        message: CojpMessage,
        /// The pledge identifier.
        pledge: Option<Bytes>,
        /// In a response, the frame number of the request, if the request was captured.
        request: Option<u64>,
        /// The parameter labels, in transmission order. Absent if the content could not be decoded.
        labels: Option<Vec<i64>>,
        /// The role that the pledge requests: 0 is a node, 1 is a border router.
        role: Option<u64>,
        /// The network identifier in a Join_Request.
        network_id: Option<Bytes>,
        /// The parameters that the sender reports as unsupported or malformed.
        unsupported: Vec<UnsupportedParameter>,
        /// The link-layer key set.
        keys: Vec<JoinKey>,
        /// The assigned short identifier.
        short_id: Option<Bytes>,
        /// The lease time of the short identifier, in hours.
        lease_hours: Option<u64>,
        /// The address of the join registrar/coordinator (JRC).
        jrc_address: Option<Ipv6Addr>,
        /// The identifiers of the pledges whose frames must be dropped.
        blacklist: Option<Vec<Bytes>>,
        /// The maximum join traffic that a proxy may forward, in bytes per second.
        join_rate: Option<u64>,
    }

    pub struct JoinKey {
        /// The key index; 0 for a pairwise key.
        id: u64,
        /// The key usage. Absent if the message omits it; the default is 0.
        usage: Option<i64>,
        /// The key length in bytes.
        length: u16,
        /// The key value. Present only with `--show-keys`.
        value: Option<Bytes>,
        /// The index in the key set, from 0, of an earlier key with the same value.
        duplicate_of: Option<u16> as "same_as",
        /// The key source, or the peer of a pairwise key.
        info: Option<Bytes>,
    }

    #[derive(Copy)]
    pub struct UnsupportedParameter {
        /// The reason: 0 is unsupported, 1 is malformed.
        code: i64,
        /// The parameter label.
        label: i64,
    }
}

named_enum! {
    pub enum CojpMessage {
        JoinRequest = "join_request",
        JoinResponse = "join_response",
        ParameterUpdate = "parameter_update",
        UpdateResponse = "update_response",
    }
}

impl Cojp {
    /// The JRC's host alias, resource path and OSCORE ID (RFC 9031 §8.1.1, §7.3).
    pub const HOST: &str = "6tisch.arpa";
    pub const PATH: &str = "/j";
    pub const JRC_ID: &[u8] = b"JRC";
    /// The code of a Diagnostic Response (RFC 9031 §8.3.2).
    pub const DIAGNOSTIC: CoapCode = CoapCode::new(4, 0);
}
