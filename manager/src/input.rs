//! A session's inputs. The same inputs in the same order always produce the same report.

use dissector::{Output, Packet};
use tests_engine::test_cases::ScopedCommand;

#[derive(Clone, Debug)]
pub enum Input {
    /// `json` is `outputs` as concatenated JSON values, which is the form that is stored.
    Batch {
        outputs: Vec<Output>,
        json: Vec<u8>,
    },
    Command(ScopedCommand),
    /// A line for the capture notes of the report.
    Note(String),
    /// No more frames follow.
    Finish,
}

impl Input {
    /// Parses a batch from concatenated JSON values.
    pub fn from_json(json: Vec<u8>) -> Result<Self, serde_json::Error> {
        Ok(Self::Batch { outputs: parse_outputs(&json)?, json })
    }

    pub fn from_outputs(outputs: Vec<Output>) -> Result<Self, serde_json::Error> {
        let mut json = Vec::with_capacity(outputs.len() * Output::TYPICAL_JSON_LINE_BYTES);
        outputs.iter().try_for_each(|output| output.write_json_line(&mut json))?;
        Ok(Self::Batch { outputs, json })
    }

    pub(crate) fn packets(&self) -> impl Iterator<Item = &Packet> {
        let outputs = match self {
            Self::Batch { outputs, .. } => outputs.as_slice(),
            _ => &[],
        };
        outputs.iter().filter_map(|output| match output {
            Output::Packet(packet) => Some(&**packet),
            _ => None,
        })
    }
}

pub(crate) fn parse_outputs(json: &[u8]) -> Result<Vec<Output>, serde_json::Error> {
    // Validating the UTF-8 once is much faster than the parser's validation of each string.
    let text = str::from_utf8(json).map_err(serde::de::Error::custom)?;
    serde_json::Deserializer::from_str(text).into_iter().collect()
}
