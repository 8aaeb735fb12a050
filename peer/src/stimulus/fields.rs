//! The `KEY=VALUE` arguments of a console command.

use std::collections::BTreeMap;
use std::str::FromStr;

use crate::console::CommandError;

pub(crate) struct Fields<'a>(BTreeMap<&'a str, &'a str>);

impl<'a> Fields<'a> {
    pub fn parse(words: &[&'a str]) -> Result<Self, CommandError> {
        let pairs = words.iter().map(|word| word.split_once('=').ok_or(CommandError::Syntax));
        pairs.collect::<Result<_, _>>().map(Self)
    }

    /// Removes `key`, and converts its value with `parse`.
    pub fn take_with<T>(
        &mut self,
        key: &str,
        parse: impl FnOnce(&'a str) -> Option<T>,
    ) -> Result<Option<T>, CommandError> {
        self.0
            .remove(key)
            .map(|value| parse(value).ok_or_else(|| CommandError::InvalidValue(key.to_owned())))
            .transpose()
    }

    pub fn take_value<T: FromStr>(&mut self, key: &str) -> Result<Option<T>, CommandError> {
        self.take_with(key, |value| value.parse().ok())
    }

    /// Writes the value of `key`, if it is given, to `target`.
    pub fn update_value<T: FromStr>(&mut self, key: &str, target: &mut T) -> Result<(), CommandError> {
        self.take_value(key).map(|value| value.into_iter().for_each(|value| *target = value))
    }

    /// Like [`Self::update_value`]. The value `auto` clears `target`.
    pub fn update_override<T: FromStr>(&mut self, key: &str, target: &mut Option<T>) -> Result<(), CommandError> {
        let value =
            self.take_with(key, |value| if value == "auto" { Some(None) } else { value.parse().ok().map(Some) });
        value.map(|value| value.into_iter().for_each(|value| *target = value))
    }

    pub fn take_bytes(&mut self, key: &str) -> Result<Option<Vec<u8>>, CommandError> {
        self.take_with(key, parse_bytes)
    }

    pub fn take_choice<T: Copy>(&mut self, key: &str, choices: &[(&str, T)]) -> Result<Option<T>, CommandError> {
        self.take_with(key, |value| choices.iter().find(|(name, _)| *name == value).map(|(_, choice)| *choice))
    }

    /// The items are separated by `/`.
    pub fn take_list<T>(
        &mut self,
        key: &str,
        parse: impl FnMut(&'a str) -> Option<T>,
    ) -> Result<Option<Vec<T>>, CommandError> {
        self.take_with(key, |value| value.split('/').map(parse).collect())
    }

    /// Fails if a key was not taken.
    pub fn finish(self) -> Result<(), CommandError> {
        self.0.into_keys().next().map_or(Ok(()), |key| Err(CommandError::UnknownKey(key.to_owned())))
    }
}

/// Parses hexadecimal digits, which `.` may separate.
pub(super) fn parse_bytes(text: &str) -> Option<Vec<u8>> {
    const_hex::decode(text.replace('.', "")).ok().filter(|bytes| bytes.len() <= super::MAX_FIELD_BYTES)
}

/// Parses `NUMBER:BYTES`.
pub(super) fn parse_numbered_bytes(text: &str) -> Option<(u8, Vec<u8>)> {
    text.split_once(':').and_then(|(number, bytes)| number.parse().ok().zip(parse_bytes(bytes)))
}
