//! Values that the YAML formats share.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, Range};
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, IntoDeserializer};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_saphyr::{Location, Spanned};

use super::YamlError;

/// A value and its byte range in the source. Comparisons use only the value.
#[derive(Clone, Debug, Default)]
pub struct Located<T> {
    pub value: T,
    pub span: Range<usize>,
}

impl<T> Located<T> {
    pub fn to_error(&self, message: impl Into<String>) -> YamlError {
        YamlError::new(self.span.clone(), message)
    }
}

impl Located<String> {
    /// An error for a value that is not in `known`. `category` is the type of name, such as "rule".
    pub fn to_unknown_name_error(&self, category: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> YamlError {
        YamlError::unknown_name(self.span.clone(), category, &self.value, known)
    }
}

pub(super) fn to_byte_range(location: Location) -> Range<usize> {
    let bytes = |count: Option<u64>| count.and_then(|count| usize::try_from(count).ok()).unwrap_or_default();
    let start = bytes(location.span().byte_offset());
    start..start + bytes(location.span().byte_len())
}

impl<T> Deref for Located<T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: PartialEq> PartialEq for Located<T> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl<T: Eq> Eq for Located<T> {}

impl<T: Ord> PartialOrd for Located<T> {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl<T: Ord> Ord for Located<T> {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.value.cmp(&other.value)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Located<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned { value, defined, .. } = Spanned::deserialize(deserializer)?;
        Ok(Self { value, span: to_byte_range(defined) })
    }
}

impl<T: JsonSchema> JsonSchema for Located<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

/// A list of strings. A single string does not need brackets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OneOrMany<T>(pub Vec<Located<T>>);

impl<T> Default for OneOrMany<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for OneOrMany<T> {
    type Target = [Located<T>];
    fn deref(&self) -> &[Located<T>] {
        &self.0
    }
}

enum Items<T> {
    One(T),
    Many(Vec<Located<T>>),
}

struct ItemsVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> de::Visitor<'de> for ItemsVisitor<T> {
    type Value = Items<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text, or a list of text values")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Items<T>, E> {
        T::deserialize(text.into_deserializer()).map(Items::One)
    }

    fn visit_unit<E: de::Error>(self) -> Result<Items<T>, E> {
        Ok(Items::Many(Vec::new()))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Items<T>, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(items)).map(Items::Many)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Items<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ItemsVisitor(PhantomData))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Located { value, span } = Located::deserialize(deserializer)?;
        Ok(Self(match value {
            Items::One(value) => vec![Located { value, span }],
            Items::Many(items) => items,
        }))
    }
}

impl<T: JsonSchema> JsonSchema for OneOrMany<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("{}List", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let item = generator.subschema_for::<T>();
        json_schema!({"anyOf": [item, {"type": "array", "items": item}]})
    }
}

/// The version of the file's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "u32")]
#[schemars(inline, extend("const" = Version::LATEST.0))]
pub struct Version(u32);

impl Version {
    pub const LATEST: Self = Self(1);
}

impl Default for Version {
    fn default() -> Self {
        Self::LATEST
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("this file has version {0}, and this Slotwise reads version {latest}", latest = Version::LATEST.0)]
pub struct UnsupportedVersion(u32);

impl TryFrom<u32> for Version {
    type Error = UnsupportedVersion;

    fn try_from(version: u32) -> Result<Self, UnsupportedVersion> {
        if version == Self::LATEST.0 { Ok(Self::LATEST) } else { Err(UnsupportedVersion(version)) }
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a duration: write a number and a unit, such as 500ms, 30s or 2min")]
pub struct InvalidDuration(String);

/// A duration with a unit, such as `500ms`, `30s` or `2min`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline)]
pub struct YamlDuration(pub std::time::Duration);

impl YamlDuration {
    pub fn from_micros(micros: i64) -> Self {
        Self(std::time::Duration::from_micros(micros.unsigned_abs()))
    }

    pub fn as_micros(self) -> i64 {
        i64::try_from(self.0.as_micros()).unwrap_or(i64::MAX)
    }
}

impl FromStr for YamlDuration {
    type Err = InvalidDuration;

    fn from_str(text: &str) -> Result<Self, InvalidDuration> {
        humantime::parse_duration(text).map(Self).map_err(|_| InvalidDuration(text.to_owned()))
    }
}

impl TryFrom<String> for YamlDuration {
    type Error = InvalidDuration;

    fn try_from(text: String) -> Result<Self, InvalidDuration> {
        text.parse()
    }
}

impl fmt::Display for YamlDuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

impl Serialize for YamlDuration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
