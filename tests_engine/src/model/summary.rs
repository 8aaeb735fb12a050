//! The serialisable summary of the model, which is part of the report's JSON. Times are microseconds since 1970.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::net::Ipv6Addr;

use dissector::Address;
use frame::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::findings::RuleStatus;

/// Declares the summary structs. Fields after `;` are optional, and are omitted from JSON when `None`.
macro_rules! summary_structs {
    ($($(#[$struct_meta:meta])* pub struct $name:ident {
        $($(#[$field_meta:meta])* $field:ident: $field_type:ty,)*
        $(; $($(#[$optional_meta:meta])* $optional:ident: $optional_type:ty,)+)?
    })+) => {$(
        $(#[$struct_meta])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        pub struct $name {
            $($(#[$field_meta])* pub $field: $field_type,)*
            $($(
                $(#[$optional_meta])*
                #[serde(default, skip_serializing_if = "Option::is_none")]
                pub $optional: $optional_type,
            )+)?
        }
    )+};
}
pub(crate) use summary_structs;

summary_structs! {
    /// One PAN at one site. If the network restarted, this describes its latest run.
    pub struct NetworkReport {
        tsch: bool,
        /// The number of times that the ASN restarted.
        restarts: u32,
        /// The observed hopping sequence; empty if unknown.
        hopping_sequence: Vec<u16>,
        /// The cells that EBs announce.
        cells: Vec<CellReport>,
        /// Transmissions outside all known cells, by sender, slot offset and channel offset.
        #[serde(rename = "stray")]
        unscheduled_transmissions: Vec<UnscheduledTransmission>,
        /// The latest 6P transactions.
        transactions: Vec<TransactionReport>,
        ;
        /// Present only if the capture has several sites.
        site: Option<String>,
        pan: Option<u16>,
        /// Measured with the sniffer's clock.
        slot_length_us: Option<f64>,
        slotframe_length: Option<u16>,
        /// The estimated share of frames that the sniffer missed, from 0 to 1.
        sniffer_loss: Option<f64>,
        /// The maximum error of the sniffer's timestamps, in microseconds.
        clock_uncertainty_us: Option<u32>,
    }

    pub struct NodeReport {
        /// The extended address, or the short address if the extended one is unknown.
        address: Address,
        /// The number of captured frames from this node.
        frames: u64,
        /// The node's negotiated and autonomous cells.
        cells: Vec<CellReport>,
        join: JoinReport,
        /// The node's latest parent changes, oldest first.
        parents: Vec<ParentChange>,
        /// The result of each rule that was exercised on the node.
        #[serde(default)]
        rules: BTreeMap<Cow<'static, str>, RuleStatus>,
        /// The number of rules with each result. `none` counts those that were not exercised.
        #[serde(default)]
        rule_totals: BTreeMap<RuleStatus, u32>,
        /// The number of checks of each rule. Present only in the statement of a node.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        checks: BTreeMap<Cow<'static, str>, u64>,
        ;
        name: Option<String>,
        /// The built-in set of waivers that applies to the node.
        waiver_set: Option<String>,
        /// Present only if the capture has several sites.
        site: Option<String>,
        pan: Option<u16>,
        short_address: Option<Address>,
        ipv6: Option<Ipv6Addr>,
        /// True for the root of the DODAG.
        root: Option<bool>,
        parent: Option<Address>,
        rank: Option<u16>,
        time_source: Option<Address>,
        /// The share of the node's unicast frames that were retransmissions, from 0 to 1.
        retransmission_rate: Option<f64>,
        /// The node's clock drift relative to its time source, calculated from the time corrections in ACKs.
        drift_ppm: Option<f64>,
    }

    pub struct ParentChange {
        #[serde(rename = "time_us")]
        time: Timestamp,
        frame: u64,
        parent: Address,
    }

    /// The time at which each stage of a node's join was first captured.
    pub struct JoinReport {
        /// The causes in `diagnosis`.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        causes: Vec<crate::findings::CauseReport>,
        ;
        #[serde(rename = "synchronised_us")]
        synchronised_time: Option<Timestamp>,
        #[serde(rename = "secured_us")]
        secured_time: Option<Timestamp>,
        #[serde(rename = "parent_us")]
        parent_time: Option<Timestamp>,
        #[serde(rename = "route_us")]
        route_time: Option<Timestamp>,
        #[serde(rename = "cell_us")]
        cell_time: Option<Timestamp>,
        #[serde(rename = "data_us")]
        data_time: Option<Timestamp>,
        /// For a node that did not exchange data: the last stage that it reached, and the cause that the capture shows.
        diagnosis: Option<String>,
        /// `diagnosis` without the causes.
        symptom: Option<String>,
    }

    pub struct CellReport {
        slot: u16,
        channel: u16,
        origin: CellOrigin,
        /// A bit mask: 1 is transmit, 2 is receive, 4 is shared.
        options: u8,
        /// The number of frames that were captured in this cell, without ACKs.
        frames: u64,
        ;
        peer: Option<Address>,
    }

    pub struct UnscheduledTransmission {
        node: Address,
        slot: u16,
        frames: u64,
        ;
        channel: Option<u16>,
    }

    pub struct TransactionReport {
        requester: Address,
        responder: Address,
        messages: Vec<TransactionMessage>,
    }

    pub struct TransactionMessage {
        frame: u64,
        #[serde(rename = "time_us")]
        time: Timestamp,
        from: Address,
        /// For example `add, SeqNum 3, (1, 8), (2, 4)`.
        text: String,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CellOrigin {
    #[default]
    Announced,
    Negotiated,
    Autonomous,
}
