//! Owned values, which can outlive their packet.

use std::net::Ipv6Addr;
use std::sync::Arc;

use dissector::field::{Field, List, Record, Value};
use dissector::packet::Bytes;
use dissector::{Address, Packet};
use serde_json::json;

use super::Type;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum OwnedValue {
    #[default]
    Absent,
    Bool(bool),
    Number(i64),
    Text(String),
    Address(Address),
    Ipv6(Ipv6Addr),
    Bytes(Bytes),
    Record(OwnedItems),
    List(OwnedItems),
    Packet(Arc<Packet>),
}

/// A record's fields or a list's items.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct OwnedItems(pub Vec<OwnedValue>);

impl Record for OwnedItems {
    fn field(&self, index: usize) -> Value<'_> {
        self.0.get(index).map_or(Value::Absent, OwnedValue::as_value)
    }
}

impl List for OwnedItems {
    fn count(&self) -> usize {
        self.0.len()
    }

    fn item(&self, index: usize) -> Value<'_> {
        self.field(index)
    }
}

pub(super) fn iter_items(list: &dyn List) -> impl Iterator<Item = Value<'_>> {
    (0..list.count()).map(|index| list.item(index))
}

impl OwnedValue {
    pub(super) fn from_value(value: Value<'_>, value_type: &Type) -> Self {
        match (value, value_type) {
            (Value::Bool(boolean), _) => Self::Bool(boolean),
            (Value::Number(number), _) => Self::Number(number),
            (Value::Text(text), _) => Self::Text(text.to_owned()),
            (Value::Address(address), _) => Self::Address(address),
            (Value::Ipv6(address), _) => Self::Ipv6(address),
            (Value::Bytes(bytes), _) => Self::Bytes(bytes.into()),
            (Value::Record(record), Type::Record(fields)) => {
                let copies = (0..)
                    .zip(*fields)
                    .map(|(index, field)| Self::from_value(record.field(index), &field.field_type.into()));
                Self::Record(OwnedItems(copies.collect()))
            }
            (Value::List(list), Type::List(item_type)) => {
                Self::List(OwnedItems(iter_items(list).map(|item| Self::from_value(item, item_type)).collect()))
            }
            _ => Self::Absent,
        }
    }

    pub(super) fn as_value(&self) -> Value<'_> {
        match self {
            Self::Absent => Value::Absent,
            Self::Bool(boolean) => Value::Bool(*boolean),
            Self::Number(number) => Value::Number(*number),
            Self::Text(text) => Value::Text(text),
            Self::Address(address) => Value::Address(*address),
            Self::Ipv6(address) => Value::Ipv6(*address),
            Self::Bytes(bytes) => Value::Bytes(bytes),
            Self::Record(fields) => Value::Record(fields),
            Self::List(items) => Value::List(items),
            Self::Packet(packet) => Packet::value(packet),
        }
    }

    pub(crate) fn address(&self) -> Option<Address> {
        if let Self::Address(address) = self { Some(*address) } else { None }
    }

    /// Uses the same representation as a packet's JSON.
    pub(crate) fn to_json(&self, value_type: &Type) -> serde_json::Value {
        match (self, value_type) {
            (Self::Bool(boolean), _) => json!(boolean),
            (Self::Number(number), _) => json!(number),
            (Self::Text(text), _) => json!(text),
            (Self::Address(address), _) => json!(address),
            (Self::Ipv6(address), _) => json!(address),
            (Self::Bytes(bytes), _) => json!(bytes),
            (Self::Packet(packet), _) => json!(packet),
            (Self::Record(parts), Type::Record(fields)) => {
                let present = fields.iter().zip(&parts.0).filter(|(_, part)| **part != Self::Absent);
                present.map(|(field, part)| (field.name(), part.to_json(&field.field_type.into()))).collect()
            }
            (Self::List(parts), Type::List(item_type)) => parts.0.iter().map(|item| item.to_json(item_type)).collect(),
            _ => serde_json::Value::Null,
        }
    }
}

/// The result of an evaluation. It is borrowed where possible, so that testing a field does not allocate.
pub(super) enum Evaluated<'a> {
    Borrowed(Value<'a>),
    Owned(Box<OwnedValue>),
}

impl<'a> Evaluated<'a> {
    pub(super) fn as_value(&self) -> Value<'_> {
        match self {
            Self::Borrowed(value) => *value,
            Self::Owned(owned) => owned.as_value(),
        }
    }

    /// Applies `accessor` to get a member or an element of type `value_type`.
    pub(super) fn project(self, value_type: &Type, accessor: impl for<'v> FnOnce(Value<'v>) -> Value<'v>) -> Self {
        match self {
            Self::Borrowed(value) => Self::Borrowed(accessor(value)),
            Self::Owned(owned) => Self::Owned(Box::new(OwnedValue::from_value(accessor(owned.as_value()), value_type))),
        }
    }
}

impl<'a> From<Option<Value<'a>>> for Evaluated<'a> {
    fn from(value: Option<Value<'a>>) -> Self {
        Self::Borrowed(value.unwrap_or(Value::Absent))
    }
}
