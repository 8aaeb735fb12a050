//! The node or network that a finding is about.

use std::fmt;

use dissector::Address;

/// The node or network that a finding is attributed to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FindingSubject {
    Node(Address),
    /// The finding is network-wide.
    Network,
}

impl FindingSubject {
    pub fn node(self) -> Option<Address> {
        match self {
            Self::Node(address) => Some(address),
            Self::Network => None,
        }
    }
}

impl fmt::Display for FindingSubject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Node(address) => address.fmt(f),
            Self::Network => f.write_str("the network"),
        }
    }
}

impl From<Option<Address>> for FindingSubject {
    fn from(node: Option<Address>) -> Self {
        node.map_or(Self::Network, Self::Node)
    }
}

impl From<Address> for FindingSubject {
    fn from(address: Address) -> Self {
        Self::Node(address)
    }
}
