//! The result of evaluating a rule, a test case or a capture.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Ordered from lowest to highest. A combined verdict is the highest of its parts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Not exercised: the capture contains nothing to check.
    #[default]
    None,
    Pass,
    /// A SHOULD requirement is violated.
    Warn,
    /// The captured frames are not sufficient for a result.
    Inconclusive,
    Fail,
    /// An error in Slotwise, never in the device.
    Error,
}

impl Verdict {
    /// Whether the verdict is `Warn` or `Fail`.
    pub fn is_violation(self) -> bool {
        matches!(self, Self::Warn | Self::Fail)
    }

    /// The process exit status for this overall verdict.
    pub fn exit_status(self) -> u8 {
        match self {
            Self::Pass | Self::Warn => 0,
            Self::Fail => 1,
            Self::Error => 2,
            Self::None | Self::Inconclusive => 3,
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
