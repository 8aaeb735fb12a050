//! How a user refers to a node: by its address, its name, or the last digits of its address.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use dissector::Address;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::Network;
use crate::text_format::join_with_commas;

const EXTENDED_DIGIT_COUNT: u32 = 16;
const SHORT_DIGIT_COUNT: u32 = 4;

/// An address, a name from the settings, or a suffix such as `a0:02`. A short address begins with `0x`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct NodeSelector(pub String);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NodeSelectorError {
    #[error("`{0}` is neither an address, the end of an address, nor one of the `names` in the settings")]
    Invalid(String),
    #[error("no captured node has an address that ends in {0}: write the complete address")]
    NoMatch(String),
    #[error("`{selector}` is ambiguous: it matches {}", join_with_commas(addresses))]
    Ambiguous { selector: String, addresses: Vec<Address> },
}

/// A [`NodeSelector`] without names.
#[derive(Clone, Copy, Debug)]
pub(crate) enum NodePattern {
    Address(Address),
    Suffix { value: u64, digit_count: u32 },
}

pub(super) fn parse_complete_address(text: &str) -> Option<Address> {
    let address: Address = text.parse().ok()?;
    (address.extended().is_some() || text.trim().to_lowercase().starts_with("0x")).then_some(address)
}

impl NodeSelector {
    /// A name takes precedence over a suffix.
    pub(crate) fn to_pattern(&self, names: &BTreeMap<Address, String>) -> Result<NodePattern, NodeSelectorError> {
        let named = names.iter().filter(|(_, name)| name.trim() == self.0).map(|(address, _)| *address);
        if let Some(address) = self.require_unique(named.collect())?.or_else(|| parse_complete_address(&self.0)) {
            return Ok(NodePattern::Address(address));
        }
        let digits = self.0.replace([':', '-', '.'], "");
        let digit_count = u32::try_from(digits.len()).ok().filter(|count| *count < EXTENDED_DIGIT_COUNT);
        let value = u64::from_str_radix(&digits, 16).ok().filter(|_| !digits.starts_with('+'));
        let (value, digit_count) = value.zip(digit_count).ok_or_else(|| NodeSelectorError::Invalid(self.0.clone()))?;
        Ok(NodePattern::Suffix { value, digit_count })
    }

    /// A complete address or a name needs no captured node.
    pub(crate) fn resolve_address<'a>(
        &self,
        names: &BTreeMap<Address, String>,
        networks: impl IntoIterator<Item = &'a Network>,
    ) -> Result<Address, NodeSelectorError> {
        let (value, digit_count) = match self.to_pattern(names)? {
            NodePattern::Address(address) => return Ok(address),
            NodePattern::Suffix { value, digit_count } => (value, digit_count),
        };
        let mut addresses = BTreeSet::new();
        for link in networks.into_iter().map(|network| &network.link) {
            let short = u16::try_from(value).ok().filter(|_| digit_count == SHORT_DIGIT_COUNT).map(Address::Short);
            addresses.extend(short.and_then(|short| link.find_node(short)).map(|node| link.address(node)));
            let pattern = NodePattern::Suffix { value, digit_count };
            addresses.extend(
                link.nodes().map(|node| link.address(node)).filter(|address| pattern.matches_address(*address)),
            );
        }
        self.require_unique(addresses)?.ok_or_else(|| NodeSelectorError::NoMatch(self.0.clone()))
    }

    fn require_unique(&self, addresses: BTreeSet<Address>) -> Result<Option<Address>, NodeSelectorError> {
        match addresses.len() {
            0 | 1 => Ok(addresses.first().copied()),
            _ => Err(NodeSelectorError::Ambiguous { selector: self.0.clone(), addresses: Vec::from_iter(addresses) }),
        }
    }
}

impl NodePattern {
    /// Whether `address` is a short address that the pattern spells completely.
    pub(crate) fn is_short_address(self, address: Address) -> bool {
        matches!((self, address), (Self::Suffix { value, digit_count: SHORT_DIGIT_COUNT }, Address::Short(bits)) if value == u64::from(bits))
    }

    pub(crate) fn matches_address(self, address: Address) -> bool {
        match (self, address) {
            (Self::Address(expected), _) => address == expected,
            (Self::Suffix { value, digit_count }, Address::Extended(bits)) => bits % (1 << (4 * digit_count)) == value,
            (Self::Suffix { value, digit_count }, Address::Short(bits)) => {
                digit_count <= SHORT_DIGIT_COUNT && u64::from(bits) % (1 << (4 * digit_count)) == value
            }
        }
    }
}

impl From<Address> for NodeSelector {
    fn from(address: Address) -> Self {
        Self(address.to_string())
    }
}

impl From<&str> for NodeSelector {
    fn from(text: &str) -> Self {
        Self(text.trim().to_owned())
    }
}

impl fmt::Display for NodeSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
