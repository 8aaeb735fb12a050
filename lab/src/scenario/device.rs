//! The devices that can run in virtual time.

use std::path::Path;

/// The value of `--node` in a scenario with a virtual clock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Device<'a> {
    Reference,
    Cooja(&'a Path),
    Openwsn(&'a Path),
    /// A shell command that speaks the node protocol.
    Simulator(&'a str),
}

impl<'a> Device<'a> {
    pub const SYNTAX: &'static str = "`reference`, `cooja:LIBRARY`, `openwsn:MODULE` or `sim:COMMAND`";

    pub fn parse(text: &'a str) -> Option<Self> {
        match text.split_once(':').filter(|(_, argument)| !argument.is_empty()) {
            Some(("cooja", path)) => Some(Self::Cooja(Path::new(path))),
            Some(("openwsn", path)) => Some(Self::Openwsn(Path::new(path))),
            Some(("sim", command)) => Some(Self::Simulator(command)),
            _ => (text == "reference").then_some(Self::Reference),
        }
    }
}
