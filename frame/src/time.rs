//! Capture time, with a resolution of one microsecond.
//!
//! All arithmetic saturates, because timestamps come from untrusted input.

use std::iter::Sum;
use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub, SubAssign};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A point in time on a sniffer's clock. It is serialised as microseconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Timestamp(i64);

/// The signed difference of two [`Timestamp`]s. It is serialised as microseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Duration(i64);

impl Timestamp {
    pub const MIN: Self = Self(i64::MIN);
    pub const MAX: Self = Self(i64::MAX);
    pub const UNIX_EPOCH: Self = Self(0);

    #[inline]
    pub const fn from_micros(micros: i64) -> Self {
        Self(micros)
    }

    #[inline]
    pub const fn as_micros(self) -> i64 {
        self.0
    }

    #[inline]
    pub fn abs_diff(self, other: Self) -> Duration {
        (self - other).abs()
    }
}

impl Duration {
    pub const ZERO: Self = Self(0);
    pub const MAX: Self = Self(i64::MAX);

    #[inline]
    pub const fn from_micros(micros: i64) -> Self {
        Self(micros)
    }

    #[inline]
    pub const fn from_millis(millis: i64) -> Self {
        Self(millis.saturating_mul(1000))
    }

    #[inline]
    pub const fn from_secs(seconds: i64) -> Self {
        Self(seconds.saturating_mul(1_000_000))
    }

    /// Truncates toward zero.
    #[inline]
    pub const fn from_micros_f64(micros: f64) -> Self {
        Self(micros as i64)
    }

    #[inline]
    pub const fn as_micros(self) -> i64 {
        self.0
    }

    /// Truncates toward zero.
    #[inline]
    pub const fn as_millis(self) -> i64 {
        self.0 / 1000
    }

    /// Truncates toward zero.
    #[inline]
    pub const fn as_secs(self) -> i64 {
        self.0 / 1_000_000
    }

    #[inline]
    pub const fn as_micros_f64(self) -> f64 {
        self.0 as f64
    }

    #[inline]
    pub const fn as_secs_f64(self) -> f64 {
        self.0 as f64 / 1e6
    }

    #[inline]
    pub const fn abs(self) -> Self {
        Self(self.0.saturating_abs())
    }
}

impl From<std::time::Duration> for Duration {
    fn from(duration: std::time::Duration) -> Self {
        Self(duration.as_micros().try_into().unwrap_or(i64::MAX))
    }
}

/// A negative duration becomes zero.
impl From<Duration> for std::time::Duration {
    fn from(duration: Duration) -> Self {
        Self::from_micros(duration.0.try_into().unwrap_or(0))
    }
}

/// Implements adding and subtracting a [`Duration`].
macro_rules! impl_duration_arithmetic {
    ($($target:ty),*) => {$(
        impl Add<Duration> for $target {
            type Output = Self;
            #[inline]
            fn add(self, duration: Duration) -> Self {
                Self(self.0.saturating_add(duration.0))
            }
        }

        impl Sub<Duration> for $target {
            type Output = Self;
            #[inline]
            fn sub(self, duration: Duration) -> Self {
                Self(self.0.saturating_sub(duration.0))
            }
        }

        impl AddAssign<Duration> for $target {
            #[inline]
            fn add_assign(&mut self, duration: Duration) {
                *self = *self + duration;
            }
        }

        impl SubAssign<Duration> for $target {
            #[inline]
            fn sub_assign(&mut self, duration: Duration) {
                *self = *self - duration;
            }
        }
    )*};
}
impl_duration_arithmetic!(Timestamp, Duration);

impl Sub for Timestamp {
    type Output = Duration;
    #[inline]
    fn sub(self, earlier: Self) -> Duration {
        Duration(self.0.saturating_sub(earlier.0))
    }
}

impl Neg for Duration {
    type Output = Self;
    #[inline]
    fn neg(self) -> Self {
        Self(self.0.saturating_neg())
    }
}

impl Mul<i64> for Duration {
    type Output = Self;
    #[inline]
    fn mul(self, factor: i64) -> Self {
        Self(self.0.saturating_mul(factor))
    }
}

/// Truncates toward zero. A divisor of 0 gives [`Duration::MAX`].
impl Div<i64> for Duration {
    type Output = Self;
    #[inline]
    fn div(self, divisor: i64) -> Self {
        self.0.checked_div(divisor).map_or(Self::MAX, Self)
    }
}

impl Sum for Duration {
    fn sum<I: Iterator<Item = Self>>(durations: I) -> Self {
        durations.fold(Self::ZERO, Add::add)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arithmetic_saturates() {
        assert_eq!(Timestamp::MAX - Timestamp::MIN, Duration::MAX);
        assert_eq!(Timestamp::MIN.abs_diff(Timestamp::MAX), Duration::MAX);
        assert_eq!(Timestamp::MAX + Duration::from_secs(1), Timestamp::MAX);
        assert_eq!(Duration::from_secs(i64::MAX) * 2, Duration::MAX);
        assert_eq!(Duration::from_millis(1) / 0, Duration::MAX);
    }

    #[test]
    fn a_negative_duration_converts_to_a_standard_duration_of_zero() {
        assert_eq!(std::time::Duration::from(Duration::from_secs(-1)), std::time::Duration::ZERO);
        assert_eq!(Duration::from(std::time::Duration::from_millis(3)), Duration::from_micros(3000));
    }
}
