//! Parses a literal as the type that its context requires.

use std::net::Ipv6Addr;
use std::ops::Range;

use dissector::packet::prefix_mask;

use super::tree::RATIO_SCALE;
use super::{OwnedValue, Type};
use crate::yaml::{YamlDuration, YamlError};

pub(super) struct Literal<'a> {
    pub text: &'a str,
    pub quoted: bool,
    pub span: Range<usize>,
}

impl Literal<'_> {
    /// Infers the type from the literal's text, for contexts that require no type.
    pub(super) fn infer_type(&self) -> Type {
        let types = [Type::Bool, Type::Number, Type::Duration, Type::Ratio, Type::Address, Type::Ipv6];
        let mut candidates = types.into_iter().filter(|_| !self.quoted || self.text.contains(':'));
        candidates.find(|value_type| self.parse_as(value_type).is_ok()).unwrap_or(Type::Text)
    }

    pub(super) fn parse_as(&self, value_type: &Type) -> Result<OwnedValue, YamlError> {
        let text = self.text;
        let value = match value_type {
            Type::Bool | Type::Number | Type::Duration if self.quoted => {
                let unquoted = Self { text, quoted: false, span: self.span.clone() }.parse_as(value_type);
                return Err(unquoted
                    .map_or_else(|error| error, |_| self.build_type_error(value_type).with_help("remove the quotes")));
            }
            Type::Bool => text.parse().ok().map(OwnedValue::Bool),
            Type::Number => parse_number(text).map(OwnedValue::Number),
            Type::Duration => parse_number(text)
                .or_else(|| Some(text.parse::<YamlDuration>().ok()?.as_micros()))
                .map(OwnedValue::Number),
            Type::Ratio => parse_percentage(text).map(OwnedValue::Number),
            Type::Text => Some(OwnedValue::Text(text.to_owned())),
            Type::Name(names) if names.contains(&text) => Some(OwnedValue::Text(text.to_owned())),
            Type::Name(names) => return Err(self.build_unknown_name_error(names)),
            Type::Address => return text.parse().map(OwnedValue::Address).map_err(|error| self.build_error(&error)),
            Type::Ipv6 => text.parse().ok().map(OwnedValue::Ipv6),
            Type::Bytes => text.replace([':', ' ', '-'], "").parse().ok().map(OwnedValue::Bytes),
            Type::Record(_) | Type::List(_) => None,
        };
        value.ok_or_else(|| match value_type {
            Type::Bool if parse_number(text).is_some() => {
                self.build_type_error(value_type).with_help("a boolean is `true` or `false`")
            }
            Type::Ipv6 if self.parse_prefix().is_ok() => {
                self.build_type_error(value_type).with_help("test for a prefix with `in`")
            }
            Type::Ratio => self.build_type_error(value_type).with_help("write a percentage, such as 99% or 99.9%"),
            Type::Bytes => self.build_type_error(value_type).with_help("write pairs of hex digits, such as \"01ff\""),
            _ => self.build_type_error(value_type),
        })
    }

    /// Parses the literal as an IPv6 prefix. Returns the prefix and its mask.
    pub(super) fn parse_prefix(&self) -> Result<(u128, u128), YamlError> {
        let parse = || {
            let (prefix, length) = self.text.split_once('/')?;
            let mask = prefix_mask(length.parse().ok().filter(|length| *length <= 128)?);
            Some((prefix.parse::<Ipv6Addr>().ok()?.to_bits() & mask, mask))
        };
        parse().ok_or_else(|| self.build_error(&format!("expected a prefix, such as fe80::/10, found `{}`", self.text)))
    }

    /// Wireshark shows most enum values as numbers, so the help text gives an example name.
    fn build_unknown_name_error(&self, names: &[&str]) -> YamlError {
        let error = YamlError::unknown_name(self.span.clone(), "value", self.text, names);
        match (&error.help, names.first()) {
            (None, Some(example)) => error.with_help(format!("write a name such as \"{example}\"")),
            _ => error,
        }
    }

    fn build_type_error(&self, value_type: &Type) -> YamlError {
        let found = if self.quoted { format!("the text \"{}\"", self.text) } else { format!("`{}`", self.text) };
        self.build_error(&format!("expected {value_type}, found {found}"))
    }

    fn build_error(&self, message: &dyn ToString) -> YamlError {
        YamlError::new(self.span.clone(), message.to_string())
    }
}

fn parse_percentage(text: &str) -> Option<i64> {
    let percent: f64 = text.strip_suffix('%')?.trim().parse().ok()?;
    percent.is_finite().then(|| (percent / 100.0 * RATIO_SCALE as f64).round() as i64)
}

fn parse_number(text: &str) -> Option<i64> {
    let text = text.replace('_', "").to_lowercase();
    match text.split_at_checked(2) {
        Some(("0x", digits)) => i64::from_str_radix(digits, 16).ok(),
        Some(("0b", digits)) => i64::from_str_radix(digits, 2).ok(),
        _ => text.parse().ok(),
    }
}
