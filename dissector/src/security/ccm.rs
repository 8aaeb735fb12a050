//! CCM* as IEEE 802.15.4-2015 §9.3 uses it.

use std::ops::Range;

use aes::Aes128;
use ccm::consts::{U4, U8, U13, U16};
use ccm::{AeadInOut, Ccm, KeyInit};
use ctr::cipher::{KeyIvInit, StreamCipher};

use crate::Key;
use crate::packet::{NonceFormat, Security};

/// The inputs of CCM* that a secured frame provides.
#[derive(Clone)]
pub(crate) struct SecuredFrame<'a> {
    pub(crate) bytes: &'a [u8],
    /// The range of `bytes` that is encrypted, at security levels that encrypt. The MIC follows it.
    pub(crate) private_range: Range<usize>,
    pub(crate) header: &'a Security,
    /// The extended addresses of the sender and the destination, if they are known.
    pub(crate) sender: Option<u64>,
    pub(crate) destination: Option<u64>,
    /// The 64-bit form of a short source address in a nonce.
    pub(crate) short_sender: Option<u64>,
}

impl SecuredFrame<'_> {
    /// The nonce format that the header declares. Without a frame counter, it can only be the ASN.
    pub(super) fn declared_nonce(&self) -> NonceFormat {
        if self.header.frame_counter.is_some() && !self.header.asn_in_nonce {
            NonceFormat::FrameCounter
        } else {
            NonceFormat::Asn
        }
    }

    pub(super) fn build_nonce(&self, kind: NonceFormat, asn: u64) -> Option<[u8; 13]> {
        let address = match kind {
            NonceFormat::PeerAddress => self.destination?,
            NonceFormat::AddressReversed | NonceFormat::BothReversed => self.sender?.swap_bytes(),
            NonceFormat::ShortAddress => self.short_sender?,
            _ => self.sender?,
        };
        let counter = match kind {
            NonceFormat::FrameCounter => u64::from(self.header.frame_counter?) << 8 | u64::from(self.header.level),
            NonceFormat::AsnReversed | NonceFormat::BothReversed => asn.swap_bytes() >> 24,
            _ => asn,
        };
        let mut nonce = [0; 13];
        nonce[..8].copy_from_slice(&address.to_be_bytes());
        nonce[8..].copy_from_slice(&counter.to_be_bytes()[3..]);
        Some(nonce)
    }
}

/// One key, expanded for each size of MIC.
pub(super) struct Cipher {
    key: Key,
    mic32: Ccm<Aes128, U4, U13>,
    mic64: Ccm<Aes128, U8, U13>,
    mic128: Ccm<Aes128, U16, U13>,
}

impl Cipher {
    pub(super) fn new(key: Key) -> Self {
        let bytes = key.0.into();
        Self { key, mic32: Ccm::new(&bytes), mic64: Ccm::new(&bytes), mic128: Ccm::new(&bytes) }
    }

    pub(super) fn has_key(&self, key: Key) -> bool {
        self.key == key
    }

    /// Returns whether the MIC verifies. If it does and `frame` is encrypted, `plaintext` holds the decrypted frame.
    pub(super) fn verify_and_decrypt(&self, frame: &SecuredFrame, nonce: [u8; 13], plaintext: &mut Vec<u8>) -> bool {
        let (authenticated, mic) = frame.bytes.split_at(frame.private_range.end);
        let (associated_data, private_payload) = if frame.header.is_encrypted() {
            plaintext.clear();
            plaintext.extend_from_slice(frame.bytes);
            (&authenticated[..frame.private_range.start], &mut plaintext[frame.private_range.clone()])
        } else {
            (authenticated, &mut [][..])
        };
        match frame.header.mic_size() {
            0 => self.decrypt_without_mic(nonce, private_payload),
            4 => verify_mic(&self.mic32, nonce, associated_data, private_payload, mic),
            8 => verify_mic(&self.mic64, nonce, associated_data, private_payload, mic),
            _ => verify_mic(&self.mic128, nonce, associated_data, private_payload, mic),
        }
    }

    /// Without a MIC, CCM* is counter mode starting at block 1.
    fn decrypt_without_mic(&self, nonce: [u8; 13], private_payload: &mut [u8]) -> bool {
        let mut block = [1; 16];
        block[1..14].copy_from_slice(&nonce);
        block[14] = 0;
        ctr::Ctr32BE::<Aes128>::new(&self.key.0.into(), &block.into()).try_apply_keystream(private_payload).is_ok()
    }
}

fn verify_mic<C: AeadInOut<NonceSize = U13>>(
    ccm: &C,
    nonce: [u8; 13],
    associated_data: &[u8],
    private_payload: &mut [u8],
    mic: &[u8],
) -> bool {
    mic.try_into().is_ok_and(|mic| {
        ccm.decrypt_inout_detached(&nonce.into(), associated_data, private_payload.into(), mic).is_ok()
    })
}
