//! Access to a packet's fields by dotted path.

use std::str::FromStr;

use frame::escape::Quoted;

use super::{Declaration, Field, Type, Value};
use crate::Packet;

/// A field's path and declaration.
#[derive(Clone, Debug)]
pub struct FieldEntry {
    /// For example `eb.slotframes[].size`.
    pub path: String,
    pub declaration: &'static Declaration,
}

/// Lists every field of a packet, each record before its members.
pub fn list_fields() -> Vec<FieldEntry> {
    fn collect_entries(prefix: &str, field_type: Type, entries: &mut Vec<FieldEntry>) {
        let Type::Record(fields) = field_type.item() else { return };
        for declaration in fields {
            let path = format!("{prefix}{}", declaration.name());
            let separator = if matches!(declaration.field_type, Type::List(_)) { "[]." } else { "." };
            let member_prefix = format!("{path}{separator}");
            entries.push(FieldEntry { path, declaration });
            collect_entries(&member_prefix, declaration.field_type, entries);
        }
    }
    let mut entries = Vec::new();
    collect_entries("", Packet::TYPE, &mut entries);
    entries
}

/// A validated field path. The `[]` after the name of a list is optional.
#[derive(Clone, Debug)]
pub struct Path {
    indices: Vec<usize>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{} is not a field{}",
    Quoted(.path),
    .suggestion.as_ref().map_or(String::new(), |path| format!("; use {path}"))
)]
pub struct UnknownPathError {
    pub path: String,
    /// The path of the field whose Wireshark name is `path`.
    pub suggestion: Option<String>,
}

impl FromStr for Path {
    type Err = UnknownPathError;

    fn from_str(text: &str) -> Result<Self, UnknownPathError> {
        let make_error = || {
            let suggestion = list_fields().into_iter().find(|entry| entry.declaration.wireshark.contains(&text));
            UnknownPathError { path: text.to_owned(), suggestion: suggestion.map(|entry| entry.path) }
        };
        let (mut indices, mut field_type) = (Vec::new(), Packet::TYPE);
        for name in text.split('.') {
            let (index, field) = field_type.item().find_member(name.trim_end_matches("[]")).ok_or_else(make_error)?;
            indices.push(index);
            field_type = field.field_type;
        }
        Ok(Self { indices })
    }
}

impl Path {
    pub(super) fn indices(&self) -> &[usize] {
        &self.indices
    }

    /// Calls `visitor` with each value of `packet` at this path. A path through a list can have several values.
    pub fn visit_values<'a>(&self, packet: &'a Packet, mut visitor: impl FnMut(Value<'a>)) {
        fn visit_value<'a>(value: Value<'a>, indices: &[usize], visitor: &mut impl FnMut(Value<'a>)) {
            match (value, indices) {
                (Value::Absent, _) => {}
                (_, []) => visitor(value),
                (Value::Record(record), [index, rest @ ..]) => visit_value(record.field(*index), rest, visitor),
                (Value::List(list), _) => {
                    (0..list.count()).for_each(|index| visit_value(list.item(index), indices, visitor))
                }
                _ => {}
            }
        }
        visit_value(packet.value(), &self.indices, &mut visitor);
    }
}
