//! Counts the secured frames that were not decrypted, and names the key or setting that is missing.

use std::collections::BTreeMap;

use crate::Packet;
use crate::packet::{Kind, OscoreStatus, SecurityStatus};

/// The result of verifying a frame's MIC.
#[derive(Clone, Copy)]
enum MicOutcome {
    Verified,
    /// Verified, but only under a key that was given for another index.
    OtherKey,
    NoKeyEncrypted,
    /// The key is unknown, but the payload is not encrypted.
    NoKeyPlaintext,
    /// The payload is encrypted, and the ASN or the sender is unknown.
    NoNonceEncrypted,
    NoNoncePlaintext,
    BadMic,
    NoMic,
}

type OutcomeCounts = [u64; MicOutcome::NoMic as usize + 1];

/// Secured frames, by key index and outcome.
#[derive(Default)]
pub struct SecurityStatistics {
    by_key_index: BTreeMap<Option<u8>, OutcomeCounts>,
    verified_join_count: u64,
    /// Join messages that none of the given PSKs decrypts.
    wrong_psk_join_count: u64,
}

impl SecurityStatistics {
    #[inline]
    pub fn record_packet(&mut self, packet: &Packet) {
        if let Some(oscore) = packet.oscore.as_ref().filter(|_| packet.cojp.is_some()) {
            self.verified_join_count += u64::from(oscore.status == OscoreStatus::Verified);
            self.wrong_psk_join_count +=
                u64::from(matches!(oscore.status, OscoreStatus::WrongKey | OscoreStatus::NoRequest));
        }
        let Some(security) = packet.mac.as_ref().and_then(|mac| mac.security.as_ref()) else { return };
        let outcome = match (security.status, packet.kind) {
            (_, Kind::Damaged | Kind::Foreign) => return,
            (SecurityStatus::Verified, _) if security.has_key_index_mismatch == Some(true) => MicOutcome::OtherKey,
            (SecurityStatus::Verified, _) => MicOutcome::Verified,
            (SecurityStatus::NoKey, Kind::Encrypted) => MicOutcome::NoKeyEncrypted,
            (SecurityStatus::NoKey, _) => MicOutcome::NoKeyPlaintext,
            (SecurityStatus::NoAsn | SecurityStatus::NoSender, Kind::Encrypted) => MicOutcome::NoNonceEncrypted,
            (SecurityStatus::NoAsn | SecurityStatus::NoSender, _) => MicOutcome::NoNoncePlaintext,
            (SecurityStatus::BadMic, _) => MicOutcome::BadMic,
            (SecurityStatus::NoMic, _) => MicOutcome::NoMic,
        };
        self.by_key_index.entry(security.key_index).or_default()[outcome as usize] += 1;
    }

    pub fn merge(&mut self, other: &Self) {
        self.verified_join_count += other.verified_join_count;
        self.wrong_psk_join_count += other.wrong_psk_join_count;
        for (index, counts) in &other.by_key_index {
            self.by_key_index.entry(*index).or_default().iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
        }
    }

    pub fn unverified_count(&self) -> u64 {
        self.by_key_index.values().flatten().sum::<u64>()
            - self.count_outcome(MicOutcome::Verified)
            - self.count_outcome(MicOutcome::OtherKey)
    }

    /// One reason for each key whose frames were not decrypted. The rules report MIC failures with a key that is valid
    /// for other frames.
    pub fn list_inconclusive_reasons(&self) -> Vec<String> {
        let keys = self.by_key_index.iter().filter_map(|(index, counts)| describe_key_problem(*index, counts));
        self.describe_wrong_psk().into_iter().chain(keys).chain(self.describe_wrong_key_index()).collect()
    }

    fn describe_wrong_psk(&self) -> Option<String> {
        let count = self.wrong_psk_join_count;
        (count > 0 && self.verified_join_count == 0)
            .then(|| format!("the given PSK decrypts none of the {count} join messages: check --psk"))
    }

    /// If no key is confirmed for its own index, a node's wrong MIC cannot be distinguished from a wrong `--key` index.
    fn describe_wrong_key_index(&self) -> Option<String> {
        let frame_count = self.count_outcome(MicOutcome::OtherKey);
        (frame_count > 0 && self.count_outcome(MicOutcome::Verified) == 0).then(|| {
            format!(
                "{frame_count} frames pass MIC verification only with a key that was given for another index: \
                 check each --key INDEX=HEX"
            )
        })
    }

    fn count_outcome(&self, outcome: MicOutcome) -> u64 {
        self.by_key_index.values().map(|counts| counts[outcome as usize]).sum()
    }
}

fn describe_key_problem(index: Option<u8>, counts: &OutcomeCounts) -> Option<String> {
    let [own_key, other_key, no_key_encrypted, no_key_plaintext, no_nonce_encrypted, no_nonce_plaintext, bad_mic, _] =
        *counts;
    let no_nonce = no_nonce_encrypted + no_nonce_plaintext;
    let verified = own_key + other_key;
    let (key, flag) = match index {
        Some(index) => (format!("key index {index}"), format!("--key {index}=HEX")),
        None => ("an implicit key".to_owned(), "--key HEX".to_owned()),
    };
    if verified == 0 && no_key_encrypted + no_key_plaintext > 0 {
        let frame_count = no_key_encrypted + no_key_plaintext;
        Some(format!(
            "{frame_count} frames are secured with {key}, which was not given: supply {flag}, or the join's --psk"
        ))
    } else if no_key_encrypted > 0 {
        Some(format!(
            "{no_key_encrypted} frames with {key} were sent long before the join that provided the key: \
             supply {flag}, which `dissect --show-keys` prints"
        ))
    } else if verified == 0 && bad_mic > 0 {
        Some(format!("no frame passes MIC verification with the key given for {key}: check {flag}"))
    } else if no_nonce_encrypted > 0 || no_nonce > verified {
        Some(format!(
            "{no_nonce} frames with {key} were not decrypted, because their slot or sender is unknown: check {flag}, \
             and that the capture includes Enhanced Beacons and the frames that were acknowledged"
        ))
    } else {
        None
    }
}
