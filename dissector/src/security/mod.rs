//! Link-layer keys, and the search for the key, ASN and nonce format with which a MIC verifies.

mod ccm;
mod statistics;

pub use statistics::SecurityStatistics;
use std::collections::hash_map::Entry;

use ccm::Cipher;
pub(crate) use ccm::SecuredFrame;
use rustc_hash::FxHashMap;

use crate::LinkKey;
use crate::packet::{NonceFormat, Security};
use crate::slot_clock::AsnEstimate;

const MAX_KEYS: usize = 64;
const MAX_SENDERS: usize = 4096;
/// After this many failed searches for one sender, full searches back off exponentially.
const BACKOFF_THRESHOLD: u32 = 4;
/// The backoff ends at one full search in this many frames.
const MAX_BACKOFF_FRAMES: u32 = 128;
/// The capacity, in slots, of the leaky bucket that limits failed full searches.
const MAX_SEARCH_COST: i64 = 1 << 16;
/// The number of slots that each frame removes from the leaky bucket.
const SEARCH_COST_LEAK: i64 = 4;
/// Non-standard nonces and keys of other indices are tried in this many of the most probable slots.
const FALLBACK_SLOT_COUNT: usize = 9;
const ASN_NONCES: [NonceFormat; 6] = [
    NonceFormat::Asn,
    NonceFormat::ShortAddress,
    NonceFormat::AddressReversed,
    NonceFormat::AsnReversed,
    NonceFormat::BothReversed,
    NonceFormat::PeerAddress,
];

/// The parameters with which a MIC verifies.
#[derive(Clone, Debug)]
pub(crate) struct MicMatch {
    pub(crate) nonce: NonceFormat,
    pub(crate) asn: Option<u64>,
    /// The position of the key in the keyring, which is unrelated to the key index in the header.
    pub(crate) key_number: u8,
    /// The key was configured for a different key index.
    pub(crate) is_other_key: bool,
    /// The decrypted frame. Empty if the frame is not encrypted.
    pub(crate) plaintext: Vec<u8>,
}

struct KeyEntry {
    cipher: Cipher,
    /// The key indices that the key is configured for. `None` matches any index.
    indices: Vec<Option<u8>>,
    /// The key index of the last frame that it verified, or 0 for an implicit key.
    verified_index: Option<u8>,
}

impl KeyEntry {
    fn matches_header(&self, header: &Security) -> bool {
        self.indices.iter().any(|index| index.is_none() || header.key_index.is_none() || *index == header.key_index)
    }
}

#[derive(Clone, Copy, Default)]
struct SenderKeyCache {
    /// The key number and nonce format of the last verified frame.
    last_match: Option<(u8, NonceFormat)>,
    /// The number of consecutive failed searches.
    failure_count: u32,
    /// The generation of the slot clock that `failure_count` applies to.
    clock_generation: u32,
}

#[derive(Default)]
pub(crate) struct Keyring {
    keys: Vec<KeyEntry>,
    /// By sender, key index and whether the frame is an ACK, because an error may affect only one combination.
    sender_caches: FxHashMap<(Option<u64>, Option<u8>, bool), SenderKeyCache>,
    generation: u32,
    /// The level of the leaky bucket, in slots.
    search_cost: i64,
}

impl Keyring {
    pub(crate) fn new(keys: &[LinkKey]) -> Self {
        let mut keyring = Self::default();
        keys.iter().for_each(|key| _ = keyring.insert(key));
        keyring
    }

    /// Returns whether the keyring changed.
    pub(crate) fn insert(&mut self, key: &LinkKey) -> bool {
        let is_full = self.keys.len() == MAX_KEYS;
        match self.keys.iter_mut().find(|entry| entry.cipher.has_key(key.key)) {
            Some(entry) if entry.indices.contains(&key.index) => return false,
            Some(entry) => entry.indices.push(key.index),
            None if is_full => return false,
            None => self.keys.push(KeyEntry {
                cipher: Cipher::new(key.key),
                indices: vec![key.index],
                verified_index: None,
            }),
        }
        self.generation += 1;
        self.sender_caches.clear();
        true
    }

    /// Changes with every key that is added.
    pub(crate) fn generation(&self) -> u32 {
        self.generation
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// Whether a key is expected to verify a frame with `header`. A key without a configured index is excluded once
    /// it has verified a frame with a different index.
    pub(crate) fn has_key_for(&self, header: &Security) -> bool {
        let index = header.key_index.unwrap_or(0);
        let is_expected = |entry: &KeyEntry| {
            entry.indices.contains(&Some(index)) || entry.verified_index.is_none_or(|verified| verified == index)
        };
        self.keys.iter().any(|entry| entry.matches_header(header) && is_expected(entry))
    }

    pub(crate) fn has_verified_key_for(&self, header: &Security) -> bool {
        self.keys.iter().any(|entry| entry.verified_index == Some(header.key_index.unwrap_or(0)))
    }

    /// Searches for the parameters with which the MIC verifies, in order of probability. The work for a sender with
    /// repeated failures is limited until `clock_generation` changes.
    pub(crate) fn search_mic_match(
        &mut self,
        frame: &SecuredFrame,
        estimates: &[AsnEstimate],
        is_ack: bool,
        clock_generation: u32,
    ) -> Option<MicMatch> {
        let cache_key = (frame.sender.or(frame.short_sender), frame.header.key_index, is_ack);
        let has_capacity = self.sender_caches.len() < MAX_SENDERS;
        let mut overflow_cache =
            SenderKeyCache { last_match: None, failure_count: BACKOFF_THRESHOLD + 1, clock_generation };
        let cache = match self.sender_caches.entry(cache_key) {
            Entry::Occupied(entry) => entry.into_mut(),
            entry if has_capacity => entry.or_default(),
            _ => &mut overflow_cache,
        };
        if std::mem::replace(&mut cache.clock_generation, clock_generation) != clock_generation {
            cache.failure_count = 0;
        }
        let mut search = MicSearch { keys: &self.keys, frame, plaintext: Vec::new() };
        let is_backoff_elapsed = cache.failure_count < BACKOFF_THRESHOLD
            || cache.failure_count.is_power_of_two()
            || cache.failure_count.is_multiple_of(MAX_BACKOFF_FRAMES);
        self.search_cost = (self.search_cost - SEARCH_COST_LEAK).max(0);
        // A sender with verified frames is exempt from the limit, so that unknown senders cannot starve it.
        let is_full_search = is_backoff_elapsed && (self.search_cost < MAX_SEARCH_COST || cache.last_match.is_some());
        let parameters = search.run_quick_search(cache.last_match, estimates);
        let Some((key_number, nonce, asn)) =
            parameters.or_else(|| is_full_search.then(|| search.run_full_search(cache.last_match, estimates))?)
        else {
            let was_attempted = !estimates.is_empty() || frame.header.frame_counter.is_some();
            cache.failure_count = cache.failure_count.wrapping_add(was_attempted.into());
            self.search_cost +=
                estimates.iter().filter(|_| is_full_search).map(|estimate| 2 * estimate.radius + 1).sum::<i64>();
            return None;
        };
        *cache = SenderKeyCache { last_match: Some((key_number, nonce)), failure_count: 0, clock_generation };
        let plaintext = search.plaintext;
        Some(self.record_match((key_number, nonce, asn), frame.header, plaintext))
    }

    /// Tries only the nonce format that the header declares, and only `asn`.
    pub(crate) fn verify_frame(&mut self, frame: &SecuredFrame, asn: Option<u64>) -> Option<MicMatch> {
        self.verify_with_nonce(frame, frame.declared_nonce(), asn)
    }

    pub(crate) fn verify_with_nonce(
        &mut self,
        frame: &SecuredFrame,
        nonce: NonceFormat,
        asn: Option<u64>,
    ) -> Option<MicMatch> {
        let mut search = MicSearch { keys: &self.keys, frame, plaintext: Vec::new() };
        let parameters = search.try_matching_keys(nonce, asn.into_iter())?;
        let plaintext = search.plaintext;
        Some(self.record_match(parameters, frame.header, plaintext))
    }

    fn record_match(
        &mut self,
        (key_number, nonce, asn): MicParameters,
        header: &Security,
        plaintext: Vec<u8>,
    ) -> MicMatch {
        let entry = &mut self.keys[usize::from(key_number)];
        entry.verified_index = Some(header.key_index.unwrap_or(0));
        MicMatch { nonce, asn, key_number, is_other_key: !entry.matches_header(header), plaintext }
    }
}

/// A key number, a nonce format and the ASN in the nonce.
type MicParameters = (u8, NonceFormat, Option<u64>);

struct MicSearch<'a> {
    keys: &'a [KeyEntry],
    frame: &'a SecuredFrame<'a>,
    plaintext: Vec<u8>,
}

impl MicSearch<'_> {
    /// Tries only the most probable ASN of each estimate. A stack can use an ASN nonce without declaring it.
    fn run_quick_search(
        &mut self,
        last_match: Option<(u8, NonceFormat)>,
        estimates: &[AsnEstimate],
    ) -> Option<MicParameters> {
        let best_asns = || estimates.iter().flat_map(|estimate| estimate.slots().next());
        let declared_nonce = self.frame.declared_nonce();
        last_match
            .and_then(|(key_number, nonce)| self.try_key(key_number, nonce, best_asns()))
            .or_else(|| self.try_matching_keys(declared_nonce, best_asns()))
            .or_else(|| {
                (declared_nonce != NonceFormat::Asn).then(|| self.try_matching_keys(NonceFormat::Asn, best_asns()))?
            })
    }

    fn run_full_search(
        &mut self,
        last_match: Option<(u8, NonceFormat)>,
        estimates: &[AsnEstimate],
    ) -> Option<MicParameters> {
        let all_asns = || estimates.iter().flat_map(|estimate| estimate.slots());
        let fallback_asns = || estimates.iter().flat_map(|estimate| estimate.slots().take(FALLBACK_SLOT_COUNT));
        let nonces = || ASN_NONCES.into_iter().chain([NonceFormat::FrameCounter]);
        let mut combinations =
            (0..self.keys.len() as u8).flat_map(|key_number| nonces().map(move |nonce| (key_number, nonce)));
        last_match
            .and_then(|(key_number, nonce)| self.try_key(key_number, nonce, all_asns()))
            .or_else(|| self.try_matching_keys(NonceFormat::Asn, all_asns()))
            .or_else(|| {
                self.frame.short_sender.and_then(|_| self.try_matching_keys(NonceFormat::ShortAddress, all_asns()))
            })
            .or_else(|| combinations.find_map(|(key_number, nonce)| self.try_key(key_number, nonce, fallback_asns())))
    }

    /// Tries the keys that are configured for the key index of the frame.
    fn try_matching_keys(
        &mut self,
        nonce: NonceFormat,
        asns: impl Iterator<Item = u64> + Clone,
    ) -> Option<MicParameters> {
        let (keys, header) = (self.keys, self.frame.header);
        let mut matching_keys = (0..).zip(keys).filter(|(_, entry)| entry.matches_header(header));
        matching_keys.find_map(|(key_number, _)| self.try_key(key_number, nonce, asns.clone()))
    }

    fn try_key(
        &mut self,
        key_number: u8,
        nonce: NonceFormat,
        mut asns: impl Iterator<Item = u64>,
    ) -> Option<MicParameters> {
        let cipher = &self.keys.get(usize::from(key_number))?.cipher;
        let mut verify_asn = |asn| {
            let nonce_bytes = self.frame.build_nonce(nonce, asn);
            nonce_bytes.is_some_and(|bytes| cipher.verify_and_decrypt(self.frame, bytes, &mut self.plaintext))
        };
        if nonce == NonceFormat::FrameCounter {
            return verify_asn(0).then_some((key_number, nonce, None));
        }
        asns.find(|&asn| verify_asn(asn)).map(|asn| (key_number, nonce, Some(asn)))
    }
}
