//! Parses keys, contexts and enum values. No error in this module contains the input, which may be a secret key.

use std::fmt;
use std::net::Ipv6Addr;

use dissector::packet::extract_prefix;
use dissector::{Key, LinkKey, LowpanContext, Psk};
use serde::de::{self, DeserializeOwned, IntoDeserializer};

/// The maximum length of a pre-shared key, in bytes.
const MAX_PSK_LENGTH: usize = 64;

/// A context identifier has four bits (RFC 6282 §3.1.2).
const MAX_CONTEXT_ID: u8 = 15;

const DEFAULT_PREFIX_LENGTH: u8 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SecretKind {
    Key,
    Psk,
}

impl fmt::Display for SecretKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Key => "key",
            Self::Psk => "PSK",
        })
    }
}

/// An invalid link-layer key or pre-shared key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SecretError {
    #[error("the key index, before `=`, must be a number from 0 to 255")]
    InvalidKeyIndex,
    /// `position` starts at 1.
    #[error("digit {position} of the {kind} is not a hex digit")]
    InvalidDigit { kind: SecretKind, position: usize },
    #[error("the {kind} has {digit_count} hex digits; expected an even number")]
    OddDigitCount { kind: SecretKind, digit_count: usize },
    #[error("the key has {digit_count} hex digits; expected 32")]
    InvalidKeyLength { digit_count: usize },
    #[error("the PSK has {byte_count} bytes; expected 1 to {MAX_PSK_LENGTH}")]
    InvalidPskLength { byte_count: usize },
}

/// An invalid 6LoWPAN context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ContextError {
    #[error("expected N=PREFIX, such as 0=fd00::/64")]
    MissingSeparator,
    #[error("the context identifier, before `=`, must be a number from 0 to {MAX_CONTEXT_ID}")]
    InvalidId,
    #[error("the prefix length, after `/`, must be a number from 0 to 128")]
    InvalidPrefixLength,
    #[error("the prefix must be an IPv6 address, such as fd00::/64")]
    InvalidPrefix,
}

/// A name that is not a value of the enum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EnumValueError {
    #[error("choose from `{}`", expected.join("`, `"))]
    UnknownVariant { expected: &'static [&'static str] },
    #[error("the value is not valid")]
    Invalid,
}

impl de::Error for EnumValueError {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self::Invalid
    }

    fn unknown_variant(_: &str, expected: &'static [&'static str]) -> Self {
        Self::UnknownVariant { expected }
    }
}

/// Parses `[INDEX=]HEX`.
pub fn parse_key(text: &str) -> Result<LinkKey, SecretError> {
    let (index, digits) = match text.split_once('=') {
        Some((index, digits)) => (Some(parse_u8(index).ok_or(SecretError::InvalidKeyIndex)?), digits),
        None => (None, text),
    };
    let bytes = parse_secret_bytes(digits, SecretKind::Key)?;
    let key = bytes.as_slice().try_into();
    let key = key.map_err(|_| SecretError::InvalidKeyLength { digit_count: bytes.len() * 2 })?;
    Ok(LinkKey { index, key: Key(key) })
}

pub fn parse_psk(text: &str) -> Result<Psk, SecretError> {
    let bytes = parse_secret_bytes(text, SecretKind::Psk)?;
    if !(1..=MAX_PSK_LENGTH).contains(&bytes.len()) {
        return Err(SecretError::InvalidPskLength { byte_count: bytes.len() });
    }
    Ok(Psk(bytes))
}

/// Parses `N=PREFIX[/LENGTH]`.
pub fn parse_context(text: &str) -> Result<LowpanContext, ContextError> {
    let (id, prefix) = text.split_once('=').ok_or(ContextError::MissingSeparator)?;
    let id = parse_u8(id).filter(|id| *id <= MAX_CONTEXT_ID).ok_or(ContextError::InvalidId)?;
    let (prefix, length) = match prefix.split_once('/') {
        Some((prefix, length)) => (prefix, parse_u8(length).filter(|length| *length <= 128)),
        None => (prefix, Some(DEFAULT_PREFIX_LENGTH)),
    };
    let length = length.ok_or(ContextError::InvalidPrefixLength)?;
    let prefix: Ipv6Addr = prefix.trim().parse().map_err(|_| ContextError::InvalidPrefix)?;
    Ok(LowpanContext { id, prefix: extract_prefix(prefix, length), length })
}

/// Parses an enum value by its name in the settings file. Ignores case, and accepts `-` for `_`.
pub fn parse_enum_value<T: DeserializeOwned>(text: &str) -> Result<T, EnumValueError> {
    T::deserialize(text.to_lowercase().replace('-', "_").into_deserializer())
}

/// Accepts decimal, or hex with a `0x` prefix.
fn parse_u8(text: &str) -> Option<u8> {
    match text.trim().to_lowercase().strip_prefix("0x") {
        Some(digits) => u8::from_str_radix(digits, 16).ok(),
        None => text.trim().parse().ok(),
    }
}

/// Accepts upper- or lowercase hex digits: contiguous, in groups with separators, or as a C array.
pub(super) fn parse_secret_bytes(text: &str, kind: SecretKind) -> Result<Vec<u8>, SecretError> {
    let text = text.to_lowercase();
    let groups = text.split(|character: char| character.is_whitespace() || ":-.,_{}[]".contains(character));
    let mut nibbles = Vec::new();
    for group in groups {
        let digits = group.strip_prefix("0x").unwrap_or(group);
        if digits.len() == 1 {
            nibbles.push(0);
        }
        for digit in digits.chars() {
            let nibble = digit.to_digit(16).and_then(|nibble| u8::try_from(nibble).ok());
            let position = nibbles.len() + 1;
            nibbles.push(nibble.ok_or(SecretError::InvalidDigit { kind, position })?);
        }
    }
    match nibbles.as_chunks() {
        (pairs, []) => Ok(pairs.iter().map(|[high, low]| high << 4 | low).collect()),
        _ => Err(SecretError::OddDigitCount { kind, digit_count: nibbles.len() }),
    }
}
