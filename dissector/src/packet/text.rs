//! Types that are serialised as JSON strings: bytes and CoAP codes.

use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::reflect::{Field, Type, Value};

/// Bytes, written as lower-case hex.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Bytes(pub Vec<u8>);

impl Deref for Bytes {
    type Target = [u8];
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl From<&[u8]> for Bytes {
    fn from(bytes: &[u8]) -> Self {
        Self(bytes.to_vec())
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&const_hex::encode(&self.0))
    }
}

impl FromStr for Bytes {
    type Err = const_hex::FromHexError;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const_hex::decode(text).map(Self)
    }
}

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&const_hex::encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        frame::deserialize_from_str(deserializer)
    }
}

impl Field for Bytes {
    const TYPE: Type = Type::Bytes;
    fn value(&self) -> Value<'_> {
        Value::Bytes(self)
    }
}

/// A CoAP method or response code, written `2.05` (RFC 7252 §3).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct CoapCode(pub u8);

static CODE_DIGITS: [[u8; 4]; 256] = {
    let mut table = [[0; 4]; 256];
    let mut code = 0;
    while code < 256 {
        let (class, detail) = (code as u8 >> 5, code as u8 & 31);
        table[code] = [b'0' + class, b'.', b'0' + detail / 10, b'0' + detail % 10];
        code += 1;
    }
    table
};

static CODE_NAMES: [&str; 256] = {
    let mut table = [""; 256];
    let mut code = 0;
    while code < 256 {
        if let Ok(name) = str::from_utf8(&CODE_DIGITS[code]) {
            table[code] = name;
        }
        code += 1;
    }
    table
};

impl CoapCode {
    pub const POST: Self = Self::new(0, 2);
    pub const CHANGED: Self = Self::new(2, 4);

    pub const fn new(class: u8, detail: u8) -> Self {
        Self(class << 5 | detail)
    }

    pub fn class(self) -> u8 {
        self.0 >> 5
    }

    pub fn name(self) -> &'static str {
        CODE_NAMES[usize::from(self.0)]
    }
}

impl fmt::Display for CoapCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a CoAP code such as 2.05")]
pub struct ParseCoapCodeError;

impl FromStr for CoapCode {
    type Err = ParseCoapCodeError;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let code = CODE_NAMES.binary_search(&text).ok().and_then(|code| u8::try_from(code).ok());
        code.map(Self).ok_or(ParseCoapCodeError)
    }
}

impl Serialize for CoapCode {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for CoapCode {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        frame::deserialize_from_str(deserializer)
    }
}

impl Field for CoapCode {
    const TYPE: Type = Type::Name(&CODE_NAMES);
    fn value(&self) -> Value<'_> {
        Value::Text(self.name())
    }
}
