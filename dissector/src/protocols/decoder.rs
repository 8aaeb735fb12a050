//! Decodes one payload through every layer above the MAC.

use frame::{Duration, Timestamp};

use super::cojp::JoinTracker;
use super::frame_info::{FrameInfo, LinkEndpoints};
use super::generational_map::GenerationalMap;
use super::ipv6::{self, Datagram, UdpHeader};
use super::lowpan::context::{self, ContextStore};
use super::lowpan::network::{ChecksumResult, NetworkState};
use super::lowpan::reassembly::{AssembledPacket, OffsetMatch, Reassembler};
use super::lowpan::{self, framing};
use super::packet_bytes::PacketBytes;
use super::reader::{ReadResult, Reader, saturate_to_u16};
use super::{coap, icmpv6, oscore, udp};
use crate::packet::{ChecksumErrorCause, ChecksumStatus, Dispatch, Kind, Layer, Lowpan};
use crate::{DissectorConfig, LowpanContext, Output, Packet};

/// The state of at least this many networks is kept, and of at most twice as many.
const NETWORK_CAPACITY: usize = 256;
/// How long a network's packets are deferred for a context, or for confirmation that the network uses 6LoWPAN.
const DEFER_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct Decoder {
    networks: Networks,
    reassembly: Reassembler,
    joins: JoinTracker,
    /// Whether to reassemble fragments regardless of the checksum, because the OSCORE tag will verify the result.
    skips_reassembly_check: bool,
    /// Notices that the caller has not collected yet.
    pub notices: Vec<Output>,
    /// If it is `Some`, each complete 6LoWPAN packet replaces its value.
    pub packet_bytes: Option<PacketBytes>,
}

struct Networks {
    states: GenerationalMap<Option<u32>, NetworkState, NETWORK_CAPACITY>,
    configured: Vec<LowpanContext>,
    inherited: Vec<LowpanContext>,
}

impl Networks {
    fn get_or_insert(&mut self, id: Option<u32>) -> &mut NetworkState {
        self.states
            .get_or_insert_with(id, || NetworkState::new(ContextStore::new(id, &self.configured, &self.inherited)))
    }
}

/// The state needed to decode a deferred packet again.
pub(crate) struct DeferredDecode {
    /// The compressed packet, if a context or the root's address is uncertain.
    compressed: Option<(Vec<u8>, LinkEndpoints)>,
    /// The revision of the context store at the last retry.
    revision: Option<u64>,
    deadline: Timestamp,
}

impl Decoder {
    pub(crate) fn new(config: &DissectorConfig) -> Self {
        let networks =
            Networks { states: GenerationalMap::default(), configured: config.contexts.clone(), inherited: Vec::new() };
        Self {
            networks,
            reassembly: Reassembler::default(),
            joins: JoinTracker::new(config),
            skips_reassembly_check: false,
            notices: Vec::new(),
            packet_bytes: None,
        }
    }

    /// Creates a decoder that is used only to extract the keys from Join Responses.
    pub(super) fn for_key_probe(config: &DissectorConfig) -> Self {
        Self { skips_reassembly_check: true, ..Self::new(&DissectorConfig { reveal_keys: true, ..config.clone() }) }
    }

    /// Decodes a packet that was captured without a MAC frame.
    pub(super) fn decode_ipv6(&mut self, frame: &FrameInfo, bytes: &[u8], packet: &mut Packet) {
        let datagram = Datagram::from_uncompressed(bytes);
        let mut checksum = self.networks.get_or_insert(frame.network).verify_checksum(&datagram);
        // With checksum offload, the network adapter completes a UDP checksum after the host has captured the packet.
        if datagram.ipv6.protocol == ipv6::UDP && checksum.error_cause == Some(ChecksumErrorCause::PseudoHeaderOnly) {
            checksum.check = ChecksumStatus::Unknown;
        }
        read_transport(frame, datagram, checksum, &mut self.joins, packet);
    }

    /// Decodes the payload of a MAC frame. If the result is `Some`, the caller must hold `packet` until
    /// [`Self::retry_decode`] returns true.
    pub(crate) fn decode_lowpan(
        &mut self,
        frame: &FrameInfo,
        payload: &[u8],
        packet: &mut Packet,
    ) -> Option<DeferredDecode> {
        if payload.first().is_none_or(|first| lowpan::is_other_protocol(*first)) {
            return None;
        }
        let mut lowpan = Box::<Lowpan>::default();
        let compressed = self.read_layers(frame, payload, &mut lowpan, packet).unwrap_or_else(|error| {
            packet.errors.extend((!frame.is_truncated).then_some(error));
            None
        });
        let endpoints = framing::resolve_endpoints(&lowpan, frame.endpoints);
        if lowpan.undecoded_header.is_some() {
            packet.kind = Kind::Data;
        }
        packet.lowpan = Some(lowpan);
        let network = self.networks.get_or_insert(frame.network);
        let deferred =
            (compressed.is_some() || (!network.is_lowpan_confirmed && !is_plausible_lowpan(packet))).then(|| {
                DeferredDecode {
                    compressed: compressed.map(|bytes| (bytes, endpoints)),
                    revision: None,
                    deadline: *network.defer_deadline.get_or_insert(frame.time + DEFER_TIMEOUT),
                }
            });
        if !network.contexts.notices.is_empty() {
            self.collect_notices(frame.network);
        }
        deferred
    }

    /// Decodes a deferred `packet` again if the contexts changed. Returns true if it can be emitted.
    pub(super) fn retry_decode(&mut self, packet: &mut Packet, deferred: &mut DeferredDecode, now: Timestamp) -> bool {
        let network = self.networks.get_or_insert(packet.network);
        if let Some((bytes, endpoints)) = &deferred.compressed
            && deferred.revision != Some(network.contexts.revision)
        {
            let mut updated = Lowpan::default();
            let (datagram, checksum) =
                network.decompress(Reader::new(Layer::Lowpan, bytes), *endpoints, packet.number, &mut updated);
            packet.ipv6 = Some(datagram.ipv6);
            checksum.write_to(packet);
            if let Some(lowpan) = &mut packet.lowpan {
                (lowpan.unknown_context, lowpan.unknown_root) = (updated.unknown_context, updated.unknown_root);
                lowpan.estimated_checksum = updated.estimated_checksum;
            }
            deferred.revision = Some(network.contexts.revision);
        }
        let is_unconfirmed = !network.is_lowpan_confirmed && !is_plausible_lowpan(packet);
        let has_unknown = deferred.compressed.is_some() && packet.lowpan.as_deref().is_some_and(has_unknown_reference);
        let is_expired = now >= deferred.deadline;
        if is_expired && is_unconfirmed {
            clear_lowpan_fields(packet);
        }
        self.collect_notices(packet.network);
        is_expired || !(is_unconfirmed || has_unknown)
    }

    /// Returns the compressed packet if it must be decoded again when the contexts change.
    fn read_layers(
        &mut self,
        frame: &FrameInfo,
        payload: &[u8],
        lowpan: &mut Lowpan,
        packet: &mut Packet,
    ) -> ReadResult<Option<Vec<u8>>> {
        let mut reader = Reader::new(Layer::Lowpan, payload);
        framing::read_headers(&mut reader, lowpan)?;
        let endpoints = framing::resolve_endpoints(lowpan, frame.endpoints);
        let reassembled_bytes;
        if lowpan.fragment.is_some() {
            packet.kind = Kind::Fragment;
            let Some(assembled) = self.reassemble(frame, endpoints, reader, lowpan)? else { return Ok(None) };
            reassembled_bytes = assembled;
            reader = Reader::new(Layer::Lowpan, &reassembled_bytes);
        }
        let network = self.networks.get_or_insert(frame.network);
        let (datagram, checksum) = network.decompress(reader, endpoints, frame.number, lowpan);
        // A checksum mismatch under a confirmed context is also retried: this packet may advertise a new prefix.
        let needs_retry = has_unknown_reference(lowpan) || (checksum.is_mismatch && datagram.checksum_contexts() != 0);
        lowpan.estimated_checksum.take_if(|_| frame.is_truncated);
        if let Some(bytes) = &mut self.packet_bytes {
            *bytes = PacketBytes::from_datagram(&datagram);
        }
        read_transport(frame, datagram, checksum, &mut self.joins, packet);
        network.contexts.learn_from_packet(packet, checksum.check == ChecksumStatus::Ok);
        Ok((needs_retry && !frame.is_truncated && packet.ipv6.is_some()).then(|| reader.rest().to_vec()))
    }

    /// Stores a fragment. Returns the compressed packet if the fragment completes it.
    fn reassemble(
        &mut self,
        frame: &FrameInfo,
        endpoints: LinkEndpoints,
        fragment_data: Reader<'_>,
        lowpan: &mut Lowpan,
    ) -> ReadResult<Option<Vec<u8>>> {
        let network = self.networks.get_or_insert(frame.network);
        let framing_header_count = lowpan.headers.len();
        let is_first =
            lowpan.fragment.as_ref().is_some_and(|fragment| fragment.offset == 0) && !fragment_data.is_empty();
        let uncompressed_length = is_first
            .then(|| lowpan::measure_first_fragment(fragment_data, endpoints, network.contexts.table(), lowpan))
            .transpose()?
            .flatten();
        let has_lorh = lowpan.headers.iter().copied().any(Dispatch::is_lorh);
        let Some(fragment) = &mut lowpan.fragment else { return Ok(None) };
        fragment.uncompressed_length = uncompressed_length.map(saturate_to_u16);
        if frame.is_truncated || fragment_data.is_empty() {
            return Ok(None);
        }
        let buffer = self.reassembly.add_fragment(frame, endpoints, fragment, has_lorh, fragment_data.rest());
        let Some(assembled) = buffer.assemble() else { return Ok(None) };
        if !assembled.is_unambiguous && !self.skips_reassembly_check {
            let reader = Reader::new(Layer::Lowpan, &assembled.bytes);
            let (datagram, checksum) = network.decompress(reader, endpoints, frame.number, &mut Lowpan::default());
            if !is_single_datagram(&assembled, &datagram, checksum) {
                return Ok(None);
            }
        }
        if !self.skips_reassembly_check {
            buffer.mark_complete(fragment.offset);
        }
        fragment.frames = assembled.frames;
        match assembled.offset_match {
            OffsetMatch::CompressedSize => fragment.uses_compressed_sizes = Some(true),
            OffsetMatch::Gap(gap) => fragment.offset_gap = Some(gap),
            OffsetMatch::ExcessSize(bytes) => fragment.excess_size = Some(bytes),
            OffsetMatch::Exact | OffsetMatch::Plausible => {}
        }
        lowpan.headers.truncate(framing_header_count);
        lowpan.extension_ids.clear();
        Ok(Some(assembled.bytes))
    }

    fn collect_notices(&mut self, network: Option<u32>) {
        for notice in std::mem::take(&mut self.networks.get_or_insert(network).contexts.notices) {
            context::record_inherited_context(&mut self.networks.inherited, &notice);
            self.notices.push(Output::Notice(Box::new(notice)));
        }
    }
}

fn read_transport(
    frame: &FrameInfo,
    datagram: Datagram<'_>,
    checksum: ChecksumResult,
    joins: &mut JoinTracker,
    packet: &mut Packet,
) {
    let Datagram { ipv6, payload, udp, error, .. } = datagram;
    let protocol = ipv6.protocol;
    if ipv6.src.is_some() {
        (packet.kind, packet.ipv6) = (Kind::Ipv6, Some(ipv6));
    }
    let result = match (protocol, payload) {
        (ipv6::ICMPV6, Some(bytes)) => icmpv6::read_message(bytes, packet),
        (ipv6::UDP, Some(bytes)) => read_udp(frame, udp, bytes, joins, packet),
        _ => Ok(()),
    };
    if !frame.is_truncated {
        checksum.write_to(packet);
        if error.is_some() || result.is_err() {
            packet.errors.extend(error.into_iter().chain(result.err()));
        }
    }
}

/// Reads a UDP datagram and the CoAP, OSCORE and CoJP messages in it.
fn read_udp(
    frame: &FrameInfo,
    compressed_header: Option<UdpHeader>,
    bytes: &[u8],
    joins: &mut JoinTracker,
    packet: &mut Packet,
) -> ReadResult<()> {
    let Some(coap_bytes) = udp::read_datagram(compressed_header, bytes, packet)? else { return Ok(()) };
    if let Some(oscore_option) = coap::read_message(coap_bytes, packet)? {
        packet.kind = Kind::Oscore;
        oscore::read_option(oscore_option, packet.oscore.insert(Box::default()))?;
    }
    joins.process_packet(frame, packet)
}

/// Whether to accept an ambiguous reassembly, which may mix two datagrams or lack a fragment.
fn is_single_datagram(assembled: &AssembledPacket, datagram: &Datagram<'_>, checksum: ChecksumResult) -> bool {
    let is_contiguous =
        matches!(assembled.offset_match, OffsetMatch::Exact | OffsetMatch::CompressedSize) && !assembled.may_continue;
    match checksum.check {
        ChecksumStatus::Ok => true,
        ChecksumStatus::Bad => is_contiguous && checksum.error_cause.is_some(),
        ChecksumStatus::Unknown => is_contiguous && datagram.error.is_none(),
    }
}

fn has_unknown_reference(lowpan: &Lowpan) -> bool {
    lowpan.unknown_context.is_some() || lowpan.unknown_root.is_some()
}

/// Whether `packet` is well-formed enough to count as 6LoWPAN in a network without a verified checksum.
fn is_plausible_lowpan(packet: &Packet) -> bool {
    match (&packet.ipv6, packet.lowpan.as_ref().and_then(|lowpan| lowpan.fragment.as_ref())) {
        (Some(ipv6), _) => matches!(ipv6.protocol, ipv6::ICMPV6 | ipv6::UDP | ipv6::TCP),
        (None, Some(fragment)) if fragment.recovery.is_some() => packet.errors.is_empty(),
        (None, Some(fragment)) => {
            packet.errors.is_empty() && fragment.offset.saturating_add(fragment.length) <= fragment.size
        }
        (None, None) => false,
    }
}

/// Removes the 6LoWPAN and IPv6 fields of a payload that probably belongs to another protocol.
fn clear_lowpan_fields(packet: &mut Packet) {
    (packet.kind, packet.lowpan, packet.ipv6) = (Kind::Data, None, None);
    packet.errors.retain(|error| !matches!(error.layer, Layer::Lowpan | Layer::Lorh | Layer::Ipv6));
}
