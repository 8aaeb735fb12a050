//! Deliberate errors in the security of a frame.

use encoder::EncodeError;
use encoder::mac::{FrameSecurity, MacFrame};

use crate::context::Context;

/// A bit of the security level.
const ENCRYPTION_FLAG: u8 = 4;
const MIC_BYTES: usize = 4;
/// The offset of the sequence number in a frame.
const SEQ_OFFSET: usize = 2;
/// A replayed frame was secured this many slots earlier. Only the second byte of the ASN differs.
const REPLAY_SLOT_COUNT: u64 = 256;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum SecurityFault {
    #[default]
    None,
    Unsecured,
    WrongKey,
    WrongKeyIndex,
    /// The valid key, with the following index.
    NextKeyIndex,
    /// The key of EBs secures another frame, or the reverse.
    OtherKey,
    NotEncrypted,
    WrongNonce,
    Replayed,
    /// The security level has no MIC.
    NoMic,
    MicStart,
    MicEnd,
    /// The sequence number changes after the frame is secured.
    AlteredHeader,
    /// The last byte before the MIC changes.
    AlteredContent,
}

impl SecurityFault {
    pub const NAMES: [(&str, Self); 14] = [
        ("valid", Self::None),
        ("none", Self::Unsecured),
        ("wrong-key", Self::WrongKey),
        ("wrong-index", Self::WrongKeyIndex),
        ("next-index", Self::NextKeyIndex),
        ("other-key", Self::OtherKey),
        ("not-encrypted", Self::NotEncrypted),
        ("altered-content", Self::AlteredContent),
        ("wrong-nonce", Self::WrongNonce),
        ("replayed", Self::Replayed),
        ("no-mic", Self::NoMic),
        ("wrong-mic-start", Self::MicStart),
        ("wrong-mic-end", Self::MicEnd),
        ("altered-header", Self::AlteredHeader),
    ];

    /// Encodes `frame` for the slot `asn`. A frame without security is not changed.
    pub fn encode_frame(self, mut frame: MacFrame, asn: u64, context: &Context) -> Result<Vec<u8>, EncodeError> {
        let Some((security, keys)) = frame.security.zip(context.config.keys) else { return frame.encode(asn) };
        frame.security = match self {
            Self::Unsecured => None,
            Self::WrongKey => Some(FrameSecurity { key: security.key.map(|byte| !byte), ..security }),
            Self::WrongKeyIndex => Some(FrameSecurity { key_index: security.key_index ^ 0x40, ..security }),
            Self::NextKeyIndex => Some(FrameSecurity { key_index: security.key_index.wrapping_add(1), ..security }),
            Self::OtherKey => {
                let (key_index, key) = if frame.beacon.is_some() { keys.data } else { keys.eb };
                Some(FrameSecurity { key_index, key: key.0, ..security })
            }
            Self::NotEncrypted => Some(FrameSecurity { level: security.level & !ENCRYPTION_FLAG, ..security }),
            Self::WrongNonce => Some(FrameSecurity { nonce_address: frame.dst, ..security }),
            Self::NoMic => Some(FrameSecurity { level: security.level & ENCRYPTION_FLAG, ..security }),
            _ => Some(security),
        };
        let mut bytes = frame.encode(if self == Self::Replayed { asn.wrapping_sub(REPLAY_SLOT_COUNT) } else { asn })?;
        let offset = match self {
            Self::MicStart => bytes.len() - MIC_BYTES,
            Self::MicEnd => bytes.len() - 1,
            Self::AlteredContent => bytes.len() - MIC_BYTES - 1,
            Self::AlteredHeader => SEQ_OFFSET,
            _ => return Ok(bytes),
        };
        bytes[offset] ^= 1;
        Ok(bytes)
    }
}
