//! The highest ASN that was used in a nonce with each key, across restarts of the network.

/// Indexed by the dissector's key number.
#[derive(Clone, Default)]
pub(super) struct KeyUsage(Vec<Option<u64>>);

impl KeyUsage {
    pub fn record_asn(&mut self, key: u8, asn: u64) {
        let key = usize::from(key);
        if key >= self.0.len() {
            self.0.resize(key + 1, None);
        }
        self.0[key] = self.0[key].max(Some(asn));
    }

    pub fn merge(&mut self, other: &Self) {
        for (key, asn) in (0..=u8::MAX).zip(&other.0) {
            asn.iter().for_each(|asn| self.record_asn(key, *asn));
        }
    }

    pub fn highest_asn(&self, key: u8) -> Option<u64> {
        *self.0.get(usize::from(key))?
    }
}
