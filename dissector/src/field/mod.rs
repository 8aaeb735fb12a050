//! Access to the fields of a packet by name: paths, selections and the JSON Schema.

mod path;
mod schema;
mod selection;

pub use path::{FieldEntry, Path, UnknownPathError, list_fields};
pub use schema::build_packet_schema;
pub use selection::Selection;

pub use crate::packet::reflect::{Declaration, Field, List, Record, Type, Value};
