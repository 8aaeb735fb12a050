//! IEEE 802.15.4 addresses and their text formats.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::net::Ipv6Addr;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::serde_text::deserialize_from_str;

pub const LINK_LOCAL_PREFIX: Ipv6Addr = Ipv6Addr::new(0xfe80, 0, 0, 0, 0, 0, 0, 0);

/// The bit of an EUI-64 that is inverted in an interface identifier (RFC 4291 §2.5.1).
pub const UNIVERSAL_LOCAL_BIT: u64 = 1 << 57;

/// An IEEE 802.15.4 address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Address {
    /// An EUI-64. The first byte of its text form is the most significant.
    Extended(u64),
    Short(u16),
}

impl Address {
    pub const BROADCAST: Self = Self::Short(0xffff);

    /// The low 64 bits of the IPv6 addresses that are derived from this address (RFC 6282 §3.2.2).
    #[inline]
    pub fn interface_identifier(self) -> u64 {
        match self {
            Self::Extended(eui) => eui ^ UNIVERSAL_LOCAL_BIT,
            Self::Short(short) => 0x0000_00ff_fe00_0000 | u64::from(short),
        }
    }

    pub fn to_link_local_address(self) -> Ipv6Addr {
        Ipv6Addr::from_bits(LINK_LOCAL_PREFIX.to_bits() | u128::from(self.interface_identifier()))
    }

    #[inline]
    pub fn extended(self) -> Option<u64> {
        match self {
            Self::Extended(eui) => Some(eui),
            Self::Short(_) => None,
        }
    }

    /// Returns a buffer with the text form, and the text's length.
    ///
    /// This is several times faster than `fmt`, and a typical packet has three addresses.
    #[inline]
    pub fn to_ascii(self) -> ([u8; 23], usize) {
        let to_hex_digits =
            |byte: u8| [byte >> 4, byte & 15].map(|nibble| const_hex::HEX_CHARS_LOWER[usize::from(nibble)]);
        let mut text = [b':'; 23];
        match self {
            Self::Extended(eui) => {
                for (index, byte) in eui.to_be_bytes().into_iter().enumerate() {
                    [text[3 * index], text[3 * index + 1]] = to_hex_digits(byte);
                }
                (text, 23)
            }
            Self::Short(short) => {
                let [high, low] = short.to_be_bytes().map(to_hex_digits);
                text[..6].copy_from_slice([*b"0x", high, low].as_flattened());
                (text, 6)
            }
        }
    }
}

/// Calls the hasher once; the derived implementation calls it twice. Addresses are hashed for every frame.
impl Hash for Address {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(match *self {
            Self::Extended(eui) => eui,
            Self::Short(short) => short.into(),
        });
    }
}

impl Default for Address {
    fn default() -> Self {
        Self::BROADCAST
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (text, length) = self.to_ascii();
        f.pad(str::from_utf8(&text[..length]).unwrap_or_default())
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{} is not an address: write 16 hex digits, as in 00:12:4b:00:00:00:00:01, or 4, as in 0x0001",
    crate::escape::Quoted(.0)
)]
pub struct ParseAddressError(String);

/// Accepts either letter case, an optional `0x` prefix, and `:`, `-`, `.` or spaces between the digits.
impl FromStr for Address {
    type Err = ParseAddressError;

    fn from_str(text: &str) -> Result<Self, ParseAddressError> {
        let parse_error = || ParseAddressError(text.to_owned());
        let trimmed = text.trim();
        let unprefixed = trimmed.strip_prefix("0x").or(trimmed.strip_prefix("0X")).unwrap_or(trimmed);
        let (mut value, mut digit_count) = (0_u64, 0);
        for digit in unprefixed.bytes().filter(|byte| !matches!(byte, b':' | b'-' | b'.' | b' ')) {
            value = value << 4 | u64::from(char::from(digit).to_digit(16).ok_or_else(parse_error)?);
            digit_count += 1;
        }
        match (digit_count, u16::try_from(value)) {
            (16, _) => Ok(Self::Extended(value)),
            (4, Ok(short)) => Ok(Self::Short(short)),
            _ => Err(parse_error()),
        }
    }
}

impl Serialize for Address {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Address {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserialize_from_str(deserializer)
    }
}

impl schemars::JsonSchema for Address {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Address".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "string", "description": "An extended or short IEEE 802.15.4 address"})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_common_notations_parse_to_the_same_address() {
        let notations =
            ["02:00:00:00:00:00:ab:01", "02-00-00-00-00-00-AB-01", "0x020000000000AB01", "0200.0000.0000.ab01"];
        for text in notations {
            assert_eq!(text.parse::<Address>().unwrap().to_string(), notations[0]);
        }
        assert_eq!("0XFFfe".parse::<Address>().unwrap().to_string(), "0xfffe");
    }

    #[test]
    fn invalid_lengths_and_digits_are_rejected() {
        for text in ["", "1", "02:00:00:00:00:00:ab", "0xfffg", "020000000000ab0100"] {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
    }
}
