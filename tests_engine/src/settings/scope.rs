//! Limits a set of waivers or a declaration to one site or one node.

use std::fmt;
use std::str::FromStr;

use dissector::Address;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{EnumValueError, parse_enum_value};

/// The text after `@`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    Site(String),
    Node(Address),
}

#[derive(Debug, thiserror::Error)]
pub enum ScopeError {
    #[error("expected a site or a complete node address after `@`")]
    InvalidScope,
    #[error(transparent)]
    InvalidDeclaration(#[from] EnumValueError),
}

impl Scope {
    /// Splits `NAME` or `NAME@SCOPE`.
    pub(super) fn split_suffix(text: &str) -> Result<(&str, Option<Self>), ScopeError> {
        let Some((name, scope)) = text.rsplit_once('@') else { return Ok((text, None)) };
        let scope = match (scope.trim(), super::node_selector::parse_complete_address(scope)) {
            (_, Some(address)) => Self::Node(address),
            (site, None) if !site.is_empty() && !site.contains(':') => Self::Site(site.to_owned()),
            _ => return Err(ScopeError::InvalidScope),
        };
        Ok((name.trim(), Some(scope)))
    }
}

/// A property of the network that a capture cannot prove. Declaring it enables more rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Declaration {
    /// The scheduling function is MSF (RFC 9033).
    Msf,
}

/// `DECLARATION`, `DECLARATION@SITE` or `DECLARATION@ADDRESS`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct ScopedDeclaration {
    pub declaration: Declaration,
    pub scope: Option<Scope>,
}

impl From<Declaration> for ScopedDeclaration {
    fn from(declaration: Declaration) -> Self {
        Self { declaration, scope: None }
    }
}

impl FromStr for ScopedDeclaration {
    type Err = ScopeError;

    fn from_str(text: &str) -> Result<Self, ScopeError> {
        let (name, scope) = Scope::split_suffix(text)?;
        Ok(Self { declaration: parse_enum_value(name)?, scope })
    }
}

impl TryFrom<String> for ScopedDeclaration {
    type Error = ScopeError;

    fn try_from(text: String) -> Result<Self, ScopeError> {
        text.parse()
    }
}

impl fmt::Display for ScopedDeclaration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.declaration.serialize(&mut *f)?;
        match &self.scope {
            Some(Scope::Site(site)) => write!(f, "@{site}"),
            Some(Scope::Node(address)) => write!(f, "@{address}"),
            None => Ok(()),
        }
    }
}

impl From<ScopedDeclaration> for String {
    fn from(declaration: ScopedDeclaration) -> Self {
        declaration.to_string()
    }
}
