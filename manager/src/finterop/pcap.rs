//! Writes a classic pcap file (version 2.4, microsecond timestamps, native byte order) of MAC frames without FCS.

use frame::Timestamp;

pub(super) const RECORD_HEADER_BYTES: usize = 16;

const MAGIC_NUMBER: u32 = 0xa1b2_c3d4;
const VERSION: [u16; 2] = [2, 4];
const SNAP_LENGTH: u16 = u16::MAX;
const LINKTYPE_IEEE802_15_4_NOFCS: u32 = 230;
const MICROS_PER_SECOND: u64 = 1_000_000;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum PcapError {
    #[error("a timestamp is {seconds} s; the maximum is {} s", u32::MAX)]
    TimestampTooLarge { seconds: u64 },
    #[error("a frame has {length} bytes; the maximum is {SNAP_LENGTH}")]
    FrameTooLong { length: usize },
}

/// A timestamp before 1970 is written as 0.
pub(super) fn encode_file(frames: &[(Timestamp, Vec<u8>)]) -> Result<Vec<u8>, PcapError> {
    let mut file = MAGIC_NUMBER.to_ne_bytes().to_vec();
    file.extend(VERSION.map(u16::to_ne_bytes).as_flattened());
    // The time zone offset and the timestamp accuracy are 0.
    file.extend([0, 0, SNAP_LENGTH.into(), LINKTYPE_IEEE802_15_4_NOFCS].map(u32::to_ne_bytes).as_flattened());
    for (time, frame) in frames {
        let micros = time.as_micros().max(0).unsigned_abs();
        let (seconds, subsecond_micros) = (micros / MICROS_PER_SECOND, (micros % MICROS_PER_SECOND) as u32);
        let seconds = u32::try_from(seconds).map_err(|_| PcapError::TimestampTooLarge { seconds })?;
        let length = u16::try_from(frame.len()).map_err(|_| PcapError::FrameTooLong { length: frame.len() })?.into();
        file.extend([seconds, subsecond_micros, length, length].map(u32::to_ne_bytes).as_flattened());
        file.extend(frame);
    }
    Ok(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(target_endian = "little")]
    fn the_file_has_the_classic_header_and_one_record_per_frame() {
        let frames = [(Timestamp::from_micros(2_000_003), vec![0xaa, 0xbb]), (Timestamp::from_micros(-1), vec![0xcc])];
        let expected = "d4c3b2a1 0200 0400 00000000 00000000 ffff0000 e6000000 \
                        02000000 03000000 02000000 02000000 aabb \
                        00000000 00000000 01000000 01000000 cc";
        assert_eq!(const_hex::encode(encode_file(&frames).unwrap()), expected.replace(' ', ""));
    }

    #[test]
    fn values_that_do_not_fit_a_record_are_rejected() {
        let late_frame = (Timestamp::from_micros(1_000_000 << 32), Vec::new());
        assert_eq!(encode_file(&[late_frame]), Err(PcapError::TimestampTooLarge { seconds: 1 << 32 }));
        let long_frame = (Timestamp::UNIX_EPOCH, vec![0; 65_536]);
        assert_eq!(encode_file(&[long_frame]), Err(PcapError::FrameTooLong { length: 65_536 }));
    }
}
