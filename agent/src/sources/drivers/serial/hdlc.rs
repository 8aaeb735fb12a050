//! The asynchronous HDLC framing of RFC 1662, without its address and control fields.

pub const FLAG: u8 = 0x7e;
pub const XON: u8 = 0x11;
pub const XOFF: u8 = 0x13;
const ESCAPE: u8 = 0x7d;
const ESCAPE_MASK: u8 = 0x20;

static CRC: crc::Crc<u16> = crc::Crc::<u16>::new(&crc::CRC_16_IBM_SDLC);

/// Returns `content` and its CRC between two flags. `reserved_bytes` are escaped in addition to those of HDLC itself.
pub fn encode_frame(content: &[u8], reserved_bytes: &[u8]) -> Vec<u8> {
    let mut encoded = vec![FLAG];
    for byte in content.iter().copied().chain(CRC.checksum(content).to_le_bytes()) {
        if matches!(byte, FLAG | ESCAPE) || reserved_bytes.contains(&byte) {
            encoded.extend([ESCAPE, byte ^ ESCAPE_MASK]);
        } else {
            encoded.push(byte);
        }
    }
    encoded.push(FLAG);
    encoded
}

/// Returns the content of `escaped`, the bytes between two flags, or `None` if its CRC is invalid.
pub fn decode_frame(escaped: &[u8]) -> Option<Vec<u8>> {
    let unescaped = unescape_bytes(escaped, ESCAPE, ESCAPE_MASK);
    let (content, crc) = unescaped.split_last_chunk()?;
    (CRC.checksum(content).to_le_bytes() == *crc).then(|| content.to_vec())
}

/// Removes each `escape` from `bytes`, and XORs the byte after it with `mask`.
pub fn unescape_bytes(bytes: &[u8], escape: u8, mask: u8) -> Vec<u8> {
    let mut bytes = bytes.iter().copied();
    let next_byte =
        || bytes.next().and_then(|byte| if byte == escape { Some(bytes.next()? ^ mask) } else { Some(byte) });
    std::iter::from_fn(next_byte).collect()
}
