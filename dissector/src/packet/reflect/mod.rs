//! Run-time type information for packet fields.
//!
//! `record!` and `named_enum!` generate the Rust type, its JSON form, a [`Type`] and access by index from one
//! declaration. The JSON Schema, `list fields`, expressions and the table in the docs are built from that [`Type`].

pub(super) mod json;
mod macros;

use std::fmt;
use std::net::Ipv6Addr;

use frame::{Address, Timestamp};
pub(super) use macros::{doc_text, external_name, named_enum, record};

/// The type of a field.
#[derive(Clone, Copy, Debug)]
pub enum Type {
    Bool,
    Number,
    Text,
    /// An enum, with the names of its values.
    Name(&'static [&'static str]),
    Address,
    Ipv6,
    Bytes,
    Record(&'static [Declaration]),
    List(&'static Type),
}

impl Type {
    /// The item type of a list. Any other type is returned unchanged.
    pub fn item(self) -> Self {
        match self {
            Self::List(item) => item.item(),
            other => other,
        }
    }

    /// The index and the declaration of the field `name` of a record. The index is for [`Record::field`].
    pub fn find_member(self, name: &str) -> Option<(usize, &'static Declaration)> {
        let Self::Record(fields) = self else { return None };
        fields.iter().enumerate().find(|(_, field)| field.name() == name)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bool => "boolean",
            Self::Number => "number",
            Self::Text => "text",
            Self::Name(_) => "name",
            Self::Address => "MAC address",
            Self::Ipv6 => "IPv6 address",
            Self::Bytes => "bytes",
            Self::Record(_) => "record",
            Self::List(item) => return write!(f, "list of {item}"),
        })
    }
}

/// One field of a record.
#[derive(Clone, Copy, Debug)]
pub struct Declaration {
    pub(super) identifier: &'static str,
    pub(super) comment: &'static str,
    /// Wireshark's names for the same value.
    pub wireshark: &'static [&'static str],
    pub field_type: Type,
    /// Whether JSON may omit the field.
    pub optional: bool,
}

impl Declaration {
    /// The external name: the JSON key, and the field's segment of a path.
    pub fn name(&self) -> &'static str {
        self.identifier.trim_start_matches("r#")
    }

    pub fn description(&self) -> &'static str {
        self.comment.trim()
    }
}

/// A field's value, borrowed from its packet.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    Absent,
    Bool(bool),
    Number(i64),
    /// A string, or a value of a [`Type::Name`].
    Text(&'a str),
    Address(Address),
    Ipv6(Ipv6Addr),
    Bytes(&'a [u8]),
    Record(&'a dyn Record),
    List(&'a dyn List),
}

/// A type that a packet's field can have.
pub trait Field {
    const TYPE: Type;
    const OPTIONAL: bool = false;

    fn value(&self) -> Value<'_>;

    /// Whether JSON omits this value.
    fn is_omitted(&self) -> bool {
        false
    }

    /// Appends the same JSON as `serde_json`, several times faster because names and keys need no escaping.
    #[inline]
    fn write_json(&self, output: &mut Vec<u8>) {
        json::write_value(self.value(), output);
    }
}

/// A struct whose fields are read by their index in its [`Type::Record`].
pub trait Record {
    fn field(&self, index: usize) -> Value<'_>;
}

/// A list whose items are read by index.
pub trait List {
    fn count(&self) -> usize;
    fn item(&self, index: usize) -> Value<'_>;
}

macro_rules! impl_number_field {
    ($($number:ty),*) => {$(
        impl Field for $number {
            const TYPE: Type = Type::Number;
            fn value(&self) -> Value<'_> {
                Value::Number(i64::try_from(i128::from(*self)).unwrap_or(i64::MAX))
            }
            #[inline]
            fn write_json(&self, output: &mut Vec<u8>) {
                json::write_number(*self, output);
            }
        }
    )*};
}
impl_number_field!(u8, u16, u32, u64, i16, i32, i64);

/// Microseconds since 1970.
impl Field for Timestamp {
    const TYPE: Type = Type::Number;
    fn value(&self) -> Value<'_> {
        Value::Number(self.as_micros())
    }
    #[inline]
    fn write_json(&self, output: &mut Vec<u8>) {
        json::write_number(self.as_micros(), output);
    }
}

impl Field for bool {
    const TYPE: Type = Type::Bool;
    fn value(&self) -> Value<'_> {
        Value::Bool(*self)
    }
}

impl Field for String {
    const TYPE: Type = Type::Text;
    fn value(&self) -> Value<'_> {
        Value::Text(self)
    }
}

impl Field for Address {
    const TYPE: Type = Type::Address;
    fn value(&self) -> Value<'_> {
        Value::Address(*self)
    }
}

impl Field for Ipv6Addr {
    const TYPE: Type = Type::Ipv6;
    fn value(&self) -> Value<'_> {
        Value::Ipv6(*self)
    }
}

impl<T: Field> Field for Box<T> {
    const TYPE: Type = T::TYPE;
    fn value(&self) -> Value<'_> {
        T::value(self)
    }
    fn write_json(&self, output: &mut Vec<u8>) {
        T::write_json(self, output);
    }
}

impl<T: Field> Field for Option<T> {
    const TYPE: Type = T::TYPE;
    const OPTIONAL: bool = true;
    fn value(&self) -> Value<'_> {
        self.as_ref().map_or(Value::Absent, T::value)
    }
    #[inline]
    fn is_omitted(&self) -> bool {
        self.is_none()
    }
    #[inline]
    fn write_json(&self, output: &mut Vec<u8>) {
        match self {
            Some(inner) => inner.write_json(output),
            None => output.extend_from_slice(b"null"),
        }
    }
}

/// A list that stores up to `N` items without a heap allocation, for fields that most packets of a kind have.
pub type InlineList<T, const N: usize> = smallvec::SmallVec<T, N>;

/// JSON omits an empty list, and it deserialises as empty. Use `Option<Vec<_>>` to distinguish empty from absent.
macro_rules! impl_list_field {
    ($($list:ty $(where $inline:ident)?),*) => {$(
        impl<T: Field $(, const $inline: usize)?> Field for $list {
            const TYPE: Type = Type::List(&T::TYPE);
            const OPTIONAL: bool = true;
            fn value(&self) -> Value<'_> {
                Value::List(self)
            }
            #[inline]
            fn is_omitted(&self) -> bool {
                self.is_empty()
            }
            fn write_json(&self, output: &mut Vec<u8>) {
                json::write_list(self, output);
            }
        }

        impl<T: Field $(, const $inline: usize)?> List for $list {
            fn count(&self) -> usize {
                self.len()
            }
            fn item(&self, index: usize) -> Value<'_> {
                self.get(index).map_or(Value::Absent, T::value)
            }
        }
    )*};
}
impl_list_field!(Vec<T>, InlineList<T, N> where N);

#[cfg(test)]
mod tests {
    use super::*;

    record! {
        pub struct Sample {
            /// First line.
            #[doc(alias = "timestamp")]
            /// Second line.
            time: Timestamp as "time_us" = "frame.time_epoch",
            /// A field whose name is a keyword.
            r#type: u8,
        }
    }

    #[test]
    fn the_external_name_is_the_json_key() {
        let sample = Sample { time: Timestamp::from_micros(-15), r#type: 2 };
        let expected = r#"{"time_us":-15,"type":2}"#;
        let mut json = Vec::new();
        sample.write_json(&mut json);
        assert_eq!(String::from_utf8(json).unwrap(), expected);
        assert_eq!(serde_json::to_string(&sample).unwrap(), expected);
        assert_eq!(serde_json::from_str::<Sample>(expected).unwrap(), sample);
        assert!(matches!(sample.field(0), Value::Number(-15)));
    }

    #[test]
    fn the_declaration_has_the_external_name_and_only_the_doc_comment() {
        let (index, declaration) = Sample::TYPE.find_member("time_us").unwrap();
        assert_eq!((index, declaration.description()), (0, "First line. Second line."));
        assert_eq!(declaration.wireshark, ["frame.time_epoch"]);
        assert!(matches!(declaration.field_type, Type::Number));
        assert!(Sample::TYPE.find_member("time").is_none());
    }
}
