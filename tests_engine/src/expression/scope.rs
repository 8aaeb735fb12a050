//! The names that an expression can use.

use dissector::Packet;
use dissector::field::Field;

use super::tree::Type;

const KEYWORDS: [&str; 6] = ["and", "or", "not", "in", "true", "false"];

#[derive(Clone, Debug, Default)]
pub(crate) struct Scope {
    /// Roles and saved values, in the order of [`super::Inputs::variables`].
    pub variables: Vec<(String, Type)>,
    /// Each parameter's name and literal text. A parameter without text is absent.
    pub parameters: Vec<(String, Option<String>)>,
    pub has_packet: bool,
    pub has_model: bool,
}

/// Why a role, parameter or variable cannot have a name.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum InvalidName<'a> {
    #[error("`{0}` is not a valid name: use letters, digits and `_`, and start with a letter")]
    Malformed(&'a str),
    #[error("`{0}` is a field of the packet; choose another name")]
    PacketField(&'a str),
    #[error("`{0}` is a keyword; choose another name")]
    Keyword(&'a str),
    #[error("the name `{0}` is already in use")]
    Duplicate(&'a str),
}

impl Scope {
    pub(super) fn packet_only() -> Self {
        Self { has_packet: true, ..Self::default() }
    }

    pub(crate) fn find_variable(&self, name: &str) -> Option<usize> {
        self.variables.iter().position(|(known, _)| known == name)
    }

    pub(crate) fn find_parameter(&self, name: &str) -> Option<Option<&str>> {
        self.parameters.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_deref())
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        let variables = self.variables.iter().map(|(name, _)| name.as_str());
        variables.chain(self.parameters.iter().map(|(name, _)| name.as_str()))
    }

    /// Checks that `name` can be declared in this scope.
    pub(crate) fn check_name<'a>(&self, name: &'a str) -> Result<(), InvalidName<'a>> {
        let is_word = name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_');
        if !is_word || !name.starts_with(|character: char| character.is_ascii_alphabetic()) {
            Err(InvalidName::Malformed(name))
        } else if Packet::TYPE.find_member(name).is_some() {
            Err(InvalidName::PacketField(name))
        } else if KEYWORDS.contains(&name) {
            Err(InvalidName::Keyword(name))
        } else if self.names().any(|known| known == name) {
            Err(InvalidName::Duplicate(name))
        } else {
            Ok(())
        }
    }
}
