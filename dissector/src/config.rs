//! Settings that the user supplies because a capture may not contain them.

use std::collections::BTreeMap;
use std::fmt;
use std::net::Ipv6Addr;

use frame::Trailer;
use serde::{Deserialize, Serialize};

/// Secrets and overrides for the dissector.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct DissectorConfig {
    pub keys: Vec<LinkKey>,
    pub psks: Vec<Psk>,
    pub contexts: Vec<LowpanContext>,
    /// Overrides the detection of an undeclared trailer.
    pub trailer: Option<Trailer>,
    /// Whether packets include the keys that are learned from a join.
    pub reveal_keys: bool,
    /// Further keys, PSKs and contexts that apply to one site only, by its name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub sites: BTreeMap<String, DissectorConfig>,
}

impl DissectorConfig {
    /// Adds the secrets of `overlay`. Its trailer and its contexts replace existing ones.
    pub fn merge(&mut self, overlay: Self) {
        self.keys.extend(overlay.keys);
        self.psks.extend(overlay.psks);
        for context in overlay.contexts {
            self.contexts.retain(|existing| existing.id != context.id);
            self.contexts.push(context);
        }
        self.trailer = overlay.trailer.or(self.trailer);
        self.reveal_keys |= overlay.reveal_keys;
        overlay.sites.into_iter().for_each(|(site, config)| self.sites.entry(site).or_default().merge(config));
    }

    /// Limits the keys, PSKs and contexts to `site`, and drops the other settings.
    #[must_use]
    pub fn restrict_to_site(self, site: &str) -> Self {
        let config = Self { keys: self.keys, psks: self.psks, contexts: self.contexts, ..Self::default() };
        Self { sites: [(site.to_owned(), config)].into(), ..Self::default() }
    }

    pub(crate) fn select_site(&self, site: &str) -> Self {
        let mut config = self.clone();
        config.merge(self.sites.get(site).cloned().unwrap_or_default());
        config
    }
}

/// A link-layer key, written `[INDEX=]HEX`. A key without an index is tried on every frame.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LinkKey {
    pub index: Option<u8>,
    pub key: Key,
}

/// An AES-128 key.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Key(pub [u8; 16]);

/// A pledge's pre-shared key, the OSCORE master secret of its join (RFC 9031 §7.3).
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Psk(pub Vec<u8>);

/// A 6LoWPAN compression context, written `N=PREFIX`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LowpanContext {
    pub id: u8,
    pub prefix: Ipv6Addr,
    /// The prefix length, in bits.
    pub length: u8,
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Key(hidden)")
    }
}

impl fmt::Debug for Psk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Psk(hidden)")
    }
}
