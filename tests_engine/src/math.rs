//! Arithmetic that several modules use.

/// The greatest common divisor.
pub(crate) fn gcd(first: u64, second: u64) -> u64 {
    if second == 0 { first } else { gcd(second, first % second) }
}

/// Rounds `share` to three decimal places.
pub(crate) fn round_to_thousandths(share: f64) -> f64 {
    (share * 1000.0).round() / 1000.0
}
