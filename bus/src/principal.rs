//! The identities in a session. A principal is identified by its RabbitMQ user, never by the content of a message.

use std::fmt;
use std::str::FromStr;

const MAX_NAME_LENGTH: usize = 40;

/// The name of a session or an agent. It is safe in a URL, a routing key, a permission pattern and a systemd unit name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(String);

impl Name {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a name has 1 to {MAX_NAME_LENGTH} letters, digits, `_` or `-`, and does not start with `-`")]
pub struct InvalidNameError;

impl FromStr for Name {
    type Err = InvalidNameError;

    fn from_str(text: &str) -> Result<Self, InvalidNameError> {
        let is_allowed = |character: char| character.is_ascii_alphanumeric() || matches!(character, '-' | '_');
        if (1..=MAX_NAME_LENGTH).contains(&text.len()) && text.chars().all(is_allowed) && !text.starts_with('-') {
            Ok(Self(text.to_owned()))
        } else {
            Err(InvalidNameError)
        }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Principal {
    Dissector,
    Manager,
    Operator,
    Agent(Name),
}

impl Principal {
    pub fn agent_name(&self) -> Option<&Name> {
        if let Self::Agent(name) = self { Some(name) } else { None }
    }

    /// Returns the RabbitMQ user name of this principal in the session of `vhost`.
    pub fn user_name(&self, vhost: &str) -> String {
        match self {
            Self::Agent(name) => format!("{vhost}.agent.{name}"),
            service => format!("{vhost}.{service}"),
        }
    }

    /// Parses the RabbitMQ user name `user`. Returns `None` if it does not belong to the session of `vhost`.
    pub fn from_user_name(user: &str, vhost: &str) -> Option<Self> {
        match user.strip_prefix(vhost)?.strip_prefix('.')? {
            "dissector" => Some(Self::Dissector),
            "manager" => Some(Self::Manager),
            "operator" => Some(Self::Operator),
            other => other.strip_prefix("agent.")?.parse().ok().map(Self::Agent),
        }
    }
}

impl fmt::Display for Principal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dissector => f.write_str("dissector"),
            Self::Manager => f.write_str("manager"),
            Self::Operator => f.write_str("operator"),
            Self::Agent(name) => write!(f, "agent {name}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_user_name_parses_only_with_its_own_vhost() {
        for principal in [
            Principal::Dissector,
            Principal::Manager,
            Principal::Operator,
            Principal::Agent("manager".parse().unwrap()),
        ] {
            let user = principal.user_name("demo.1234");
            assert_eq!(Principal::from_user_name(&user, "demo.1234"), Some(principal));
            assert_eq!(Principal::from_user_name(&user, "demo.123"), None);
            assert_eq!(Principal::from_user_name(&user, "demo"), None);
        }
    }

    #[test]
    fn a_name_with_regex_or_shell_metacharacters_is_invalid() {
        for invalid_name in ["", "a.b", "a b", "a/b", "a|b", "-a", "é", "$(x)", &"a".repeat(41)] {
            assert!(invalid_name.parse::<Name>().is_err(), "{invalid_name}");
        }
        assert!("Lab_2-north".parse::<Name>().is_ok());
    }
}
