//! Frame metadata that a TAP header cannot represent. It is stored in the comment of a pcapng interface.

use std::fmt;

use crate::{Frame, FrameOrigin, InterfaceIndex, TimeMark, Timing, Trailer};

const PREFIX: &str = "slotwise/1";
const SYNTHETIC_HEADER: &str = "invented-mac-header";
const UNDECLARED_TRAILER: &str = "trailer-may-not-be-fcs";
const DELIMITER_TIME: &str = "time=delimiter";
const ARRIVAL_TIME: &str = "time=arrival";
const SNIFFER_KEY: &str = "sniffer=";
const UNCERTAINTY_KEY: &str = "uncertainty-us=";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Provenance {
    /// Distinguishes the sniffers of one writer.
    pub sniffer: InterfaceIndex,
    timing: Timing,
    has_synthetic_header: bool,
    has_undeclared_trailer: bool,
}

impl Provenance {
    pub fn from_frame(frame: &Frame) -> Self {
        Self {
            sniffer: 0,
            timing: frame.timing,
            has_synthetic_header: frame.origin == FrameOrigin::SyntheticHeader,
            has_undeclared_trailer: frame.trailer == Trailer::Undeclared,
        }
    }

    /// Returns `None` for a comment that Slotwise did not write.
    pub fn parse(comment: &[u8]) -> Option<Self> {
        let mut tokens = str::from_utf8(comment).ok()?.split(' ');
        tokens.next().filter(|token| *token == PREFIX)?;
        let mut provenance = Self::default();
        for token in tokens {
            match token {
                SYNTHETIC_HEADER => provenance.has_synthetic_header = true,
                UNDECLARED_TRAILER => provenance.has_undeclared_trailer = true,
                DELIMITER_TIME => provenance.timing.mark = TimeMark::Delimiter,
                ARRIVAL_TIME => provenance.timing.mark = TimeMark::Arrival,
                _ if let Some(number) = token.strip_prefix(SNIFFER_KEY) => provenance.sniffer = number.parse().ok()?,
                _ => provenance.timing.uncertainty_us = token.strip_prefix(UNCERTAINTY_KEY)?.parse().ok()?,
            }
        }
        Some(provenance)
    }

    pub fn apply_to_frame(self, frame: &mut Frame) {
        frame.timing = self.timing;
        if self.has_synthetic_header {
            frame.origin = FrameOrigin::SyntheticHeader;
        }
        if self.has_undeclared_trailer && frame.trailer == Trailer::Fcs16 {
            frame.trailer = Trailer::Undeclared;
        }
    }
}

impl fmt::Display for Provenance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX} {UNCERTAINTY_KEY}{}", self.timing.uncertainty_us)?;
        if self.sniffer > 0 {
            write!(f, " {SNIFFER_KEY}{}", self.sniffer)?;
        }
        let tokens = [
            (self.timing.mark == TimeMark::Delimiter, DELIMITER_TIME),
            (self.timing.mark == TimeMark::Arrival, ARRIVAL_TIME),
            (self.has_synthetic_header, SYNTHETIC_HEADER),
            (self.has_undeclared_trailer, UNDECLARED_TRAILER),
        ];
        tokens.iter().filter(|(is_set, _)| *is_set).try_for_each(|(_, token)| write!(f, " {token}"))
    }
}
