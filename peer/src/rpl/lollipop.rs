//! RPL's sequence counters (RFC 6550 §7.2).

pub(super) use encoder::rpl::INITIAL_SEQUENCE as INITIAL_VALUE;

const WINDOW: u8 = 16;
const LINEAR_START: u8 = 128;

pub(super) fn increment(value: u8) -> u8 {
    if value == LINEAR_START - 1 { 0 } else { value.wrapping_add(1) }
}

/// Whether `received` supersedes `stored`. Of two values that are not comparable, the received one does.
pub(super) fn is_newer(received: u8, stored: u8) -> bool {
    match (received >= LINEAR_START, stored >= LINEAR_START) {
        (false, true) => received.wrapping_sub(stored) <= WINDOW,
        (true, false) => stored.wrapping_sub(received) > WINDOW,
        (true, true) => received > stored || stored - received > WINDOW,
        (false, false) => stored.wrapping_sub(received) % LINEAR_START > WINDOW,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_examples_of_the_rfc_hold() {
        assert!(is_newer(240, 5) && !is_newer(5, 240));
        assert!(is_newer(5, 250) && !is_newer(250, 5));
    }

    #[test]
    fn every_incremented_value_is_newer() {
        for value in 0..=u8::MAX {
            assert!(is_newer(increment(value), value) && !is_newer(value, increment(value)) && !is_newer(value, value));
        }
    }
}
