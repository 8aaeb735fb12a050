//! Who sent a request, and for which site.

use std::fmt;

/// A command returns from the dissector with only an id, so the id has all of this.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Requester {
    pub request_id: String,
    /// `None` for the operator.
    pub agent: Option<String>,
    pub site: Option<String>,
}

/// No name of an agent or a site contains it.
const SEPARATOR: char = '@';

impl Requester {
    pub fn from_command_id(id: &str) -> Self {
        let mut parts = id.splitn(4, SEPARATOR).map(|part| Some(part.to_owned()).filter(|part| !part.is_empty()));
        match [parts.next(), parts.next(), parts.next(), parts.next()] {
            [Some(None), Some(agent), Some(site), Some(request_id)] => {
                Self { request_id: request_id.unwrap_or_default(), agent, site }
            }
            _ => Self { request_id: id.to_owned(), agent: None, site: None },
        }
    }
}

/// The command id.
impl fmt::Display for Requester {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.agent.is_some() || self.site.is_some() || self.request_id.starts_with(SEPARATOR) {
            let [agent, site] = [&self.agent, &self.site].map(|name| name.as_deref().unwrap_or_default());
            write!(f, "{SEPARATOR}{agent}{SEPARATOR}{site}{SEPARATOR}")?;
        }
        f.write_str(&self.request_id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_id_cannot_change_the_agent_or_the_site() {
        for (agent, site) in [(None, None), (None, Some("b")), (Some("a"), Some("b"))] {
            for request_id in ["", "7", "@x@y@7"] {
                let requester = Requester {
                    request_id: request_id.into(),
                    agent: agent.map(Into::into),
                    site: site.map(Into::into),
                };
                assert_eq!(Requester::from_command_id(&requester.to_string()), requester);
            }
        }
    }
}
