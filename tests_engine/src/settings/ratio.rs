//! A number from 0 to 1.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A number from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Ratio(f64);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a ratio from 0 to 1, such as 0.5 for 50%")]
pub struct InvalidRatio;

impl Ratio {
    pub const DEFAULT_MIN_COVERAGE: Self = Self(0.5);

    pub fn get(self) -> f64 {
        self.0
    }
}

impl TryFrom<f64> for Ratio {
    type Error = InvalidRatio;

    fn try_from(value: f64) -> Result<Self, InvalidRatio> {
        if (0.0..=1.0).contains(&value) { Ok(Self(value)) } else { Err(InvalidRatio) }
    }
}

/// Accepts `0.5`, `0,5` and `50%`.
impl FromStr for Ratio {
    type Err = InvalidRatio;

    fn from_str(text: &str) -> Result<Self, InvalidRatio> {
        let text = text.trim().replace(',', ".");
        let (number, divisor) =
            text.strip_suffix('%').map_or((text.as_str(), 1.0), |number| (number.trim_end(), 100.0));
        Self::try_from(number.parse::<f64>().map_err(|_| InvalidRatio)? / divisor)
    }
}
