//! The 6LoWPAN contexts of one network: configured, advertised, or estimated and then confirmed by a checksum.

use std::net::Ipv6Addr;

use crate::packet::{Kind, PrefixInfo, prefix_mask};
use crate::protocols::ipv6::ContextSet;
use crate::{LowpanContext, Notice, Packet};

const CONTEXT_COUNT: usize = 16;
const MAX_CANDIDATES: usize = 8;
/// The limit on distinct learned contexts for which one network emits a notice.
const MAX_REPORTED_CONTEXTS: usize = 64;
/// The prefix length for stateless address autoconfiguration (RFC 4944 §6).
const AUTOCONF_PREFIX_LENGTH: u8 = 64;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(in crate::protocols) struct Prefix {
    pub bits: u128,
    pub length: u8,
}

impl Prefix {
    fn new(address: Ipv6Addr, length: u8) -> Self {
        Self { bits: address.to_bits() & prefix_mask(length), length }
    }

    /// Combines the prefix with `iid`. A prefix longer than 64 bits overrides bits of `iid` (RFC 6282 §3.1.1).
    pub(in crate::protocols) fn build_address(self, iid: u64) -> Ipv6Addr {
        (self.bits | u128::from(iid) & !prefix_mask(self.length)).into()
    }

    fn to_context(self, id: u8) -> LowpanContext {
        LowpanContext { id, prefix: self.bits.into(), length: self.length }
    }
}

/// The state that decompression reads. An unknown context has length 0.
#[derive(Clone, Default)]
pub(in crate::protocols) struct ContextTable {
    prefixes: [Prefix; CONTEXT_COUNT],
    /// The DODAGID, against which 6LoRHs are compressed.
    pub root: Option<Ipv6Addr>,
}

impl ContextTable {
    pub(in crate::protocols) fn get(&self, id: u8) -> Prefix {
        self.prefixes[usize::from(id) % CONTEXT_COUNT]
    }

    pub(in crate::protocols) fn set(&mut self, id: u8, prefix: Prefix) {
        self.prefixes[usize::from(id) % CONTEXT_COUNT] = prefix;
    }
}

/// A prefix that may be the value of an unconfirmed context.
#[derive(Clone, Copy)]
pub(in crate::protocols) struct PrefixCandidate {
    pub prefix: Prefix,
    /// Where the prefix was found, for the text of a notice.
    source: &'static str,
}

pub(in crate::protocols) struct ContextStore {
    network: Option<u32>,
    table: ContextTable,
    configured: ContextTable,
    confirmed: ContextSet,
    /// Ordered from oldest to newest.
    candidates: Vec<PrefixCandidate>,
    /// The contexts for which a notice was emitted.
    reported: Vec<LowpanContext>,
    /// The rank of the DIO that provided `table.root`.
    root_rank: u16,
    /// Incremented whenever a context, a candidate or the root changes.
    pub revision: u64,
    /// Notices that the decoder has not collected yet.
    pub notices: Vec<Notice>,
}

impl ContextStore {
    /// `inherited` lists the contexts that earlier networks used.
    pub(in crate::protocols) fn new(
        network: Option<u32>,
        configured: &[LowpanContext],
        inherited: &[LowpanContext],
    ) -> Self {
        let mut table = ContextTable::default();
        for context in configured {
            table.set(context.id, Prefix::new(context.prefix, context.length));
        }
        let to_candidate = |source| {
            move |context: &LowpanContext| PrefixCandidate {
                prefix: Prefix::new(context.prefix, context.length),
                source,
            }
        };
        let candidates = inherited
            .iter()
            .map(to_candidate("an earlier network"))
            .chain(configured.iter().map(to_candidate("the settings")));
        Self {
            network,
            configured: table.clone(),
            table,
            confirmed: 0,
            candidates: candidates.collect(),
            reported: Vec::new(),
            root_rank: u16::MAX,
            revision: 0,
            notices: Vec::new(),
        }
    }

    pub(in crate::protocols) fn table(&self) -> &ContextTable {
        &self.table
    }

    pub(in crate::protocols) fn filter_unconfirmed(&self, used: ContextSet) -> ContextSet {
        used & !self.confirmed
    }

    /// The candidates, newest first.
    pub(in crate::protocols) fn candidates(&self) -> impl Iterator<Item = PrefixCandidate> {
        self.candidates.iter().rev().copied()
    }

    /// The prefix of context 0, if it has a value.
    pub(in crate::protocols) fn prefix(&self) -> Option<Ipv6Addr> {
        Some(self.table.get(0)).filter(|prefix| prefix.length > 0).map(|prefix| prefix.build_address(0))
    }

    /// Confirms the contexts in `used`, with whose current values the checksum of `frame_number` verified.
    pub(in crate::protocols) fn confirm_contexts(&mut self, used: ContextSet, frame_number: u64) {
        for id in iter_context_ids(self.filter_unconfirmed(used)) {
            let prefix = self.table.get(id);
            let candidate = self.candidates().find(|candidate| candidate.prefix == prefix);
            self.accept_candidate(
                id,
                candidate.unwrap_or(PrefixCandidate { prefix, source: "an estimate" }),
                frame_number,
            );
        }
    }

    /// Sets context `id` to `candidate`, with which the checksum of `frame_number` verified.
    pub(in crate::protocols) fn accept_candidate(&mut self, id: u8, candidate: PrefixCandidate, frame_number: u64) {
        self.set_confirmed(id, candidate.prefix, frame_number, || {
            format!("{}, confirmed by the checksum of", candidate.source)
        });
    }

    /// Records the prefixes and contexts in a DIO, DAO or Router Advertisement.
    pub(in crate::protocols) fn learn_from_packet(&mut self, packet: &Packet, is_checksum_valid: bool) {
        let get_prefix = |info: &PrefixInfo| info.prefix;
        if let Some(rpl) = &packet.rpl {
            if packet.kind == Kind::Dio && is_checksum_valid {
                self.record_advertised_prefixes(rpl.prefixes.iter().filter_map(get_prefix), "a prefix in a DIO");
                self.record_advertised_prefixes(rpl.dodag_id, "the DODAGID");
                self.record_root(rpl.dodag_id, rpl.rank.unwrap_or(u16::MAX));
            } else if packet.kind == Kind::Dao {
                let parents = rpl.transits.iter().filter_map(|transit| transit.parent);
                for address in rpl.targets.iter().filter_map(|target| target.prefix).chain(parents) {
                    self.add_candidate(address, "an address in a DAO");
                }
            }
        } else if let Some(nd) =
            packet.nd.as_ref().filter(|_| packet.kind == Kind::RouterAdvertisement && is_checksum_valid)
        {
            self.record_advertised_prefixes(
                nd.prefixes.iter().filter_map(get_prefix),
                "a prefix in a Router Advertisement",
            );
            for option in nd.contexts.iter().filter(|option| option.lifetime > 0) {
                let prefix = Prefix::new(option.prefix.unwrap_or(Ipv6Addr::UNSPECIFIED), option.length);
                self.set_confirmed(option.id, prefix, packet.number, || "the context option in".to_owned());
            }
        }
    }

    /// An advertised prefix is the best estimate for context 0, and confirms each configured context that equals it.
    fn record_advertised_prefixes(&mut self, addresses: impl IntoIterator<Item = Ipv6Addr>, source: &'static str) {
        for address in addresses {
            let Some(prefix) = self.add_candidate(address, source) else { continue };
            if self.table.get(0).length == 0 && self.filter_unconfirmed(1) != 0 {
                self.table.set(0, prefix);
            }
            for id in iter_context_ids(self.filter_unconfirmed(ContextSet::MAX)) {
                if self.configured.get(id) == prefix {
                    self.set_confirmed(id, prefix, 0, String::new);
                }
            }
        }
    }

    fn add_candidate(&mut self, address: Ipv6Addr, source: &'static str) -> Option<Prefix> {
        let prefix = Prefix::new(address, AUTOCONF_PREFIX_LENGTH);
        if prefix.bits == 0 || address.is_multicast() || address.is_unicast_link_local() {
            return None;
        }
        if !self.candidates.iter().any(|candidate| candidate.prefix == prefix) {
            push_bounded(&mut self.candidates, PrefixCandidate { prefix, source }, MAX_CANDIDATES);
            self.revision += 1;
        }
        Some(prefix)
    }

    /// Uses the DIO with the lowest `rank`, so that a wrong DODAGID from one node does not replace the root's.
    fn record_root(&mut self, root: Option<Ipv6Addr>, rank: u16) {
        if rank <= self.root_rank {
            self.revision += u64::from(self.table.root != root);
            (self.table.root, self.root_rank) = (root, rank);
        }
    }

    fn set_confirmed(&mut self, id: u8, prefix: Prefix, frame_number: u64, source: impl FnOnce() -> String) {
        if self.filter_unconfirmed(1 << id) == 0 && self.table.get(id) == prefix {
            return;
        }
        self.table.set(id, prefix);
        self.confirmed |= 1 << id;
        self.revision += 1;
        let (context, configured) = (prefix.to_context(id), self.configured.get(id));
        if configured != prefix && self.reported.len() < MAX_REPORTED_CONTEXTS && !self.reported.contains(&context) {
            self.reported.push(context);
            let configured = (configured.length > 0).then(|| configured.to_context(id));
            let notice = |network| Notice::Context {
                network,
                context,
                source: source(),
                frame_number: Some(frame_number),
                configured,
            };
            self.notices.extend(self.network.map(notice));
        }
    }
}

/// Keeps the context in `notice` as a candidate for later networks, such as the same network after a restart.
pub(in crate::protocols) fn record_inherited_context(inherited: &mut Vec<LowpanContext>, notice: &Notice) {
    if let Notice::Context { context, .. } = notice
        && !inherited.contains(context)
    {
        push_bounded(inherited, *context, MAX_CANDIDATES / 2);
    }
}

pub(in crate::protocols) fn iter_context_ids(set: ContextSet) -> impl Iterator<Item = u8> {
    (0..(ContextSet::BITS - set.leading_zeros()) as u8).filter(move |id| set >> id & 1 != 0)
}

fn push_bounded<T>(list: &mut Vec<T>, item: T, limit: usize) {
    if list.len() >= limit {
        list.remove(0);
    }
    list.push(item);
}
