//! Serialises a subset of a packet's fields.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use super::{Field, Path, Type, Value};
use crate::Packet;
use crate::packet::Bytes;

/// The selected fields of a record, by index. An empty map selects all fields.
#[derive(Debug, Default)]
pub struct Selection(BTreeMap<usize, Selection>);

static ALL_FIELDS: Selection = Selection(BTreeMap::new());

impl Selection {
    pub fn new(paths: &[Path]) -> Self {
        let mut longest_first: Vec<&[usize]> = paths.iter().map(Path::indices).collect();
        longest_first.sort_by_key(|indices| std::cmp::Reverse(indices.len()));
        let mut root = Self::default();
        for indices in longest_first {
            indices.iter().fold(&mut root, |selection, index| selection.0.entry(*index).or_default()).0.clear();
        }
        root
    }

    /// The selected fields of `packet`, nested as in its complete JSON.
    pub fn select_fields<'a>(&'a self, packet: &'a Packet) -> impl Serialize + 'a {
        SelectedValue { selection: self, field_type: Packet::TYPE, value: packet.value() }
    }
}

struct SelectedValue<'a> {
    selection: &'a Selection,
    field_type: Type,
    value: Value<'a>,
}

impl<'a> SelectedValue<'a> {
    /// The members of a record that are selected and not omitted.
    fn members(&self) -> impl Iterator<Item = (&'static str, SelectedValue<'a>)> {
        let (Value::Record(record), Type::Record(fields)) = (self.value, self.field_type) else {
            return None.into_iter().flatten();
        };
        let children = &self.selection.0;
        let members = fields.iter().enumerate().filter_map(move |(index, field)| {
            let selection = if children.is_empty() { &ALL_FIELDS } else { children.get(&index)? };
            let member = SelectedValue { selection, field_type: field.field_type, value: record.field(index) };
            let is_included = match member.value {
                Value::Absent => false,
                Value::List(list) => list.count() > 0 || !children.is_empty(),
                Value::Record(_) => member.has_members(),
                _ => true,
            };
            is_included.then(|| (field.name(), member))
        });
        Some(members).into_iter().flatten()
    }

    fn has_members(&self) -> bool {
        self.selection.0.is_empty() || self.members().next().is_some()
    }
}

impl Serialize for SelectedValue<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.value {
            Value::Absent => serializer.serialize_none(),
            Value::Bool(value) => value.serialize(serializer),
            Value::Number(value) => value.serialize(serializer),
            Value::Text(value) => value.serialize(serializer),
            Value::Address(value) => value.serialize(serializer),
            Value::Ipv6(value) => value.serialize(serializer),
            Value::Bytes(value) => Bytes::from(value).serialize(serializer),
            Value::Record(_) => serializer.collect_map(self.members()),
            Value::List(list) => serializer.collect_seq((0..list.count()).map(|index| SelectedValue {
                field_type: self.field_type.item(),
                value: list.item(index),
                ..*self
            })),
        }
    }
}
