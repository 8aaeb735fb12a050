//! Decodes the bytes after a MAC frame, and detects their type if the capture does not declare it.

use frame::{Frame, Trailer, compute_fcs16};

use super::trailer_evidence::{TrailerEvidence, is_supermajority};
use crate::DissectorConfig;
use crate::packet::{Address, ChecksumStatus, Packet, Radio};
use crate::protocols::mac;

/// Detection uses this many frames, unless an FCS verifies earlier.
pub(super) const DETECTION_FRAME_COUNT: usize = 24;
/// An estimate that no valid FCS confirms is recomputed after this many further frames.
const REEVALUATION_INTERVAL: usize = 8;
/// After this many frames, an estimate is recomputed only from the first frames of each period of this length.
const SAMPLING_PERIOD: usize = 10 * DETECTION_FRAME_COUNT;
/// Damage may affect only the FCS of one frame. This many intact frames show that the trailer is not an FCS.
const MIN_INTACT_FRAME_COUNT: usize = 2;
/// An estimate of "no FCS" is replaced after this many consecutive frames with a valid FCS.
const VALID_FCS_THRESHOLD: u8 = 3;
const MAX_TRACKED_SENDERS: usize = 32;
/// The CRC_OK bit in the status byte of a TI radio.
const CRC_OK: u8 = 0x80;
const SEQ_OFFSET: usize = 2;

/// Sets the fields of `radio` that the trailer of `frame` provides.
pub(super) fn decode_trailer(frame: &Frame, radio: &mut Radio) {
    let to_check = |is_valid| if is_valid { ChecksumStatus::Ok } else { ChecksumStatus::Bad };
    radio.fcs = match (frame.trailer, frame.data.as_slice()) {
        (Trailer::Fcs16, data) => to_check(has_valid_fcs16(data)),
        (Trailer::Fcs32, data) => to_check(has_valid_fcs32(data)),
        (Trailer::Ti, &[.., rssi, status]) => {
            radio.rssi_dbm = radio.rssi_dbm.or(Some(rssi.cast_signed().into()));
            radio.lqi = radio.lqi.or(Some(status & !CRC_OK));
            to_check(status & CRC_OK != 0)
        }
        (Trailer::Ti, _) => ChecksumStatus::Bad,
        (Trailer::CheckedByRadio, _) => ChecksumStatus::Ok,
        (Trailer::None | Trailer::Padding | Trailer::Undeclared, _) => ChecksumStatus::Unknown,
    };
}

fn has_valid_fcs16(data: &[u8]) -> bool {
    data.split_last_chunk().is_some_and(|(frame, fcs)| compute_fcs16(frame) == *fcs)
}

fn has_valid_fcs32(data: &[u8]) -> bool {
    static CRC32: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC);
    data.split_last_chunk().is_some_and(|(frame, fcs)| CRC32.checksum(frame) == u32::from_le_bytes(*fcs))
}

/// The type of the valid FCS that `data` ends in. Zero bytes pass the 16-bit check, so they are not evidence.
pub(super) fn detect_valid_fcs(data: &[u8]) -> Option<Trailer> {
    if has_valid_fcs16(data) && !data.ends_with(&[0, 0]) {
        Some(Trailer::Fcs16)
    } else {
        (data.len() > 4 && has_valid_fcs32(data)).then_some(Trailer::Fcs32)
    }
}

/// The most probable trailer of `frames`, none of which has a valid FCS. It is `Undeclared` if their last two bytes may
/// be either payload or a trailer.
fn estimate_trailer(frames: &[Frame], config: &DissectorConfig) -> Trailer {
    let holds_for_supermajority = |predicate: &dyn Fn(&Frame) -> bool| {
        is_supermajority(frames.iter().filter(|frame| predicate(frame)).count(), frames.len())
    };
    let is_valid_whole = holds_for_supermajority(&|frame| decode_mac(&frame.data).errors.is_empty());
    let is_valid_stripped = holds_for_supermajority(&|frame| decode_mac(frame.mac_frame()).errors.is_empty());
    if !is_valid_whole && !is_valid_stripped {
        return Trailer::Fcs16;
    }
    let evidence = TrailerEvidence::collect(frames, config);
    let has_crc_ok = holds_for_supermajority(&|frame| frame.data.last().is_some_and(|status| status & CRC_OK != 0));
    let is_padding = [[0, 0], [0xff, 0xff]].iter().any(|bytes| frames.iter().all(|frame| frame.data.ends_with(bytes)));
    let is_intact = evidence.integrity_votes.stripped_count >= MIN_INTACT_FRAME_COUNT;
    let two_byte_kind = if !is_valid_stripped {
        Trailer::Fcs16
    } else if has_crc_ok && !is_padding && frames.len() > 1 {
        Trailer::Ti
    } else if is_padding || is_intact || frames.len() >= DETECTION_FRAME_COUNT {
        Trailer::Padding
    } else {
        Trailer::Fcs16
    };
    match evidence.has_trailer() {
        Some(false) => Trailer::None,
        Some(true) => two_byte_kind,
        // No rule is evaluated on a damaged or foreign frame, so a wrong estimate causes no violation.
        None if two_byte_kind == Trailer::Fcs16 || evidence.foreign_count == frames.len() => two_byte_kind,
        None => Trailer::Undeclared,
    }
}

/// Whether an estimate of `kind` from `frame_count` frames without a valid FCS may still change.
fn is_provisional(kind: Trailer, frame_count: usize) -> bool {
    matches!(kind, Trailer::Fcs16 | Trailer::Undeclared) || frame_count < DETECTION_FRAME_COUNT
}

fn decode_mac(data: &[u8]) -> Packet {
    let mut packet = Packet { raw: data.into(), ..Packet::default() };
    mac::decode_frame(&mut packet);
    packet
}

/// The estimated trailer of one sniffer. Later frames may change it.
pub(super) struct TrailerEstimate {
    pub(super) kind: Trailer,
    consecutive_valid_fcs_count: u8,
    /// The latest frames, while the estimate is provisional.
    recent_frames: Option<Vec<Frame>>,
    /// The number of frames that were classified while the estimate was provisional.
    provisional_frame_count: usize,
    /// The latest frame with an invalid FCS, by sender.
    invalid_frames: Vec<(Address, Vec<u8>)>,
    /// The senders whose frames were written without an FCS, although other frames have one.
    senders_without_fcs: Vec<Address>,
}

impl TrailerEstimate {
    pub(super) fn new(verified_trailer: Option<Trailer>, frames: &[Frame], config: &DissectorConfig) -> Self {
        let kind = verified_trailer.unwrap_or_else(|| estimate_trailer(frames, config));
        Self {
            kind,
            consecutive_valid_fcs_count: 0,
            recent_frames: (verified_trailer.is_none() && is_provisional(kind, frames.len())).then(Vec::new),
            provisional_frame_count: 0,
            invalid_frames: Vec::new(),
            senders_without_fcs: Vec::new(),
        }
    }

    /// Updates the estimate with `frame`, and returns the trailer of that frame.
    pub(super) fn classify_frame(&mut self, frame: &Frame, config: &DissectorConfig) -> Trailer {
        self.update_provisional_estimate(frame, config);
        let (data, is_final) = (&frame.data[..], self.recent_frames.is_none());
        if self.kind == Trailer::Fcs16 && is_final && !has_valid_fcs16(data) && self.detect_missing_fcs(data) {
            return Trailer::None;
        }
        match self.kind {
            Trailer::Fcs16 | Trailer::Fcs32 => {}
            _ => match detect_valid_fcs(data) {
                Some(kind) if self.consecutive_valid_fcs_count + 1 == VALID_FCS_THRESHOLD => self.kind = kind,
                Some(_) => self.consecutive_valid_fcs_count += 1,
                None => self.consecutive_valid_fcs_count = 0,
            },
        }
        self.kind
    }

    fn update_provisional_estimate(&mut self, frame: &Frame, config: &DissectorConfig) {
        let Some(mut frames) = self.recent_frames.take() else { return };
        if let Some(verified_trailer) = detect_valid_fcs(&frame.data) {
            self.kind = verified_trailer;
            return;
        }
        let index = self.provisional_frame_count;
        self.provisional_frame_count = index.wrapping_add(1);
        if index < SAMPLING_PERIOD || index % SAMPLING_PERIOD < DETECTION_FRAME_COUNT {
            frames.push(frame.clone());
            if frames.len().is_multiple_of(REEVALUATION_INTERVAL) {
                self.kind = match (self.kind, estimate_trailer(&frames, config)) {
                    // A sample without evidence does not replace an estimate that has evidence.
                    (Trailer::None | Trailer::Ti | Trailer::Padding, Trailer::Undeclared | Trailer::Fcs16)
                    | (Trailer::Undeclared, Trailer::Fcs16)
                    | (Trailer::Ti, Trailer::Padding) => self.kind,
                    (_, kind) => kind,
                };
            }
        }
        if is_provisional(self.kind, frames.len()) {
            if frames.len() == DETECTION_FRAME_COUNT {
                frames.clear();
            }
            self.recent_frames = Some(frames);
        }
    }

    /// Whether `data`, whose FCS is invalid, has no FCS instead of being damaged. Damage does not repeat exactly, and
    /// an FCS neither stays equal when the sequence number changes nor stays zero.
    fn detect_missing_fcs(&mut self, data: &[u8]) -> bool {
        let Some(sender) = decode_mac(data).mac.and_then(|mac| mac.src) else { return false };
        if self.senders_without_fcs.contains(&sender) {
            return true;
        }
        let previous_index = self.invalid_frames.iter().position(|(address, _)| *address == sender);
        let previous = previous_index.map(|index| self.invalid_frames.remove(index).1);
        let is_repeated = previous.is_some_and(|previous| {
            previous.get(SEQ_OFFSET + 1..) == data.get(SEQ_OFFSET + 1..)
                && (previous != data || data.ends_with(&[0, 0]))
        });
        let is_fcs_missing =
            is_repeated && !has_damaged_prefix(data) && self.senders_without_fcs.len() < MAX_TRACKED_SENDERS;
        if is_fcs_missing {
            self.senders_without_fcs.push(sender);
        } else {
            self.invalid_frames.drain(..self.invalid_frames.len().saturating_sub(MAX_TRACKED_SENDERS - 1));
            self.invalid_frames.push((sender, data.to_vec()));
        }
        is_fcs_missing
    }
}

/// Whether changing one byte up to the sequence number makes the FCS valid. Two copies of one frame that are damaged
/// there also have equal last bytes.
fn has_damaged_prefix(data: &[u8]) -> bool {
    let replace_byte = |index: usize, byte: u8| [&data[..index], &[byte], &data[index + 1..]].concat();
    (0..data.len().min(SEQ_OFFSET + 1))
        .any(|index| (0..=u8::MAX).any(|byte| has_valid_fcs16(&replace_byte(index, byte))))
}
