//! The JSON Schema of a packet.

use serde_json::{Map, Value, json};

use super::{Declaration, Field, Type};
use crate::Packet;

pub fn build_packet_schema() -> Value {
    let mut schema = build_type_schema(Packet::TYPE);
    schema["$schema"] = json!("https://json-schema.org/draft/2020-12/schema");
    schema["title"] = json!("Packet");
    schema["description"] = json!("One frame, with every layer that could be decoded. Absent fields are omitted.");
    schema
}

fn build_type_schema(field_type: Type) -> Value {
    match field_type {
        Type::Bool => json!({"type": "boolean"}),
        Type::Number => json!({"type": "integer"}),
        Type::Text => json!({"type": "string"}),
        Type::Name(names) => json!({"type": "string", "enum": names}),
        Type::Address => json!({"type": "string", "pattern": "^(0x[0-9a-f]{4}|[0-9a-f]{2}(:[0-9a-f]{2}){7})$"}),
        Type::Ipv6 => json!({"type": "string", "format": "ipv6"}),
        Type::Bytes => json!({"type": "string", "pattern": "^([0-9a-f]{2})*$"}),
        Type::List(item) => json!({"type": "array", "items": build_type_schema(*item)}),
        Type::Record(fields) => {
            let properties: Map<_, _> =
                fields.iter().map(|field| (field.name().to_owned(), build_property_schema(field))).collect();
            let required: Vec<_> = fields.iter().filter(|field| !field.optional).map(Declaration::name).collect();
            json!({"type": "object", "properties": properties, "required": required})
        }
    }
}

fn build_property_schema(field: &Declaration) -> Value {
    let mut schema = build_type_schema(field.field_type);
    schema["description"] = json!(field.description());
    schema
}
