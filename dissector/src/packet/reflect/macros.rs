//! The macros that declare packet fields.

/// Declares structs that implement `Field` and `Record`.
///
/// A field has a doc comment, which users see as its description, and any other attributes. Its syntax is
/// `name: Type as "external_name" = "wireshark.name" | "other.wireshark.name",`. The parts from `as` and from `=` are
/// optional. The external name is the JSON key and the path segment, and defaults to the Rust name.
macro_rules! record {
    ($(
        $(#[$attribute:meta])*
        pub struct $name:ident {
            $(
                $(#[$($field_attribute:tt)+])+
                $field:ident: $field_type:ty $(as $external:literal)? $(= $($wireshark:literal)|+)?,
            )+
        }
    )+) => {$(
        $(#[$attribute])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        pub struct $name {$(
            $(#[$($field_attribute)+])+
            $(#[serde(rename = $external)])?
            #[serde(default, skip_serializing_if = "crate::packet::reflect::Field::is_omitted")]
            pub $field: $field_type,
        )+}

        const _: () = {
            use $crate::packet::reflect::{Declaration, Field, Record, Type, Value, doc_text, external_name, json};

            impl Field for $name {
                const TYPE: Type = Type::Record(&[$(Declaration {
                    identifier: external_name!($field $($external)?),
                    comment: concat!($(doc_text!($($field_attribute)+)),+),
                    wireshark: &[$($($wireshark),+)?],
                    field_type: <$field_type as Field>::TYPE,
                    optional: <$field_type as Field>::OPTIONAL,
                }),+]);

                fn value(&self) -> Value<'_> {
                    Value::Record(self)
                }

                fn write_json(&self, output: &mut Vec<u8>) {
                    output.push(b'{');
                    $(json::write_member(
                        concat!("\"", external_name!($field $($external)?), "\":"),
                        &self.$field,
                        output,
                    );)+
                    json::close_json(b'}', output);
                }
            }

            impl Record for $name {
                fn field(&self, index: usize) -> Value<'_> {
                    const GETTERS: &[fn(&$name) -> Value<'_>] =
                        &[$(|record| Field::value(&record.$field)),+];
                    GETTERS.get(index).map_or(Value::Absent, |getter| getter(self))
                }
            }
        };
    )+};
}

/// Declares enums whose values are serialised as names. The first variant is the default.
macro_rules! named_enum {
    ($(
        $(#[$attribute:meta])*
        pub enum $name:ident { $($(#[$comment:meta])* $variant:ident = $text:literal,)+ }
    )+) => {$(
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub enum $name {$(
            $(#[$comment])*
            #[serde(rename = $text)]
            $variant,
        )+}

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $text),+ }
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self::ALL[0]
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.name())
            }
        }

        impl $crate::packet::reflect::Field for $name {
            const TYPE: $crate::packet::reflect::Type = $crate::packet::reflect::Type::Name(&[$($text),+]);

            fn value(&self) -> $crate::packet::reflect::Value<'_> {
                $crate::packet::reflect::Value::Text(self.name())
            }

            fn write_json(&self, output: &mut Vec<u8>) {
                match self { $(Self::$variant => output.extend_from_slice(concat!("\"", $text, "\"").as_bytes())),+ }
            }
        }
    )+};
}

/// Expands to the external name of a field, as a string literal.
macro_rules! external_name {
    ($field:ident) => {
        stringify!($field)
    };
    ($field:ident $external:literal) => {
        $external
    };
}

/// Expands to the text of a `doc` attribute, or to `""` for any other attribute.
macro_rules! doc_text {
    (doc = $text:literal) => {
        $text
    };
    ($($attribute:tt)+) => {
        ""
    };
}

pub(crate) use {doc_text, external_name, named_enum, record};
