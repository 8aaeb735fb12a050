//! Detects a step of a sniffer's clock: its frames duplicate those of another sniffer with a constant delay.

use frame::Duration;

use super::Merger;
use super::input::DelayedDuplicateRun;
use super::signature::{FrameSignature, may_share_channel};

/// This many consecutive distinct frames with the same delay cannot be retransmissions.
const MIN_RUN_LENGTH: u8 = 3;
/// The number of emitted frames that are searched for a duplicate.
const HISTORY_SEARCH_DEPTH: usize = 256;

impl Merger {
    /// Whether a frame that only the input at `index` captured was already emitted from another input.
    /// Corrects the clock mapping when a run of such frames reaches `MIN_RUN_LENGTH`.
    pub(super) fn detect_delayed_duplicate(
        &mut self,
        index: usize,
        signature: &FrameSignature,
        tolerance: Duration,
    ) -> bool {
        let (id, run) = (self.inputs[index].id, self.inputs[index].duplicate_run);
        let last_content_hash = signature.content_hash;
        let duplicates = self.history.iter().rev().take(HISTORY_SEARCH_DEPTH).filter(|(other_id, emitted)| {
            *other_id != id
                && emitted.content_hash == signature.content_hash
                && may_share_channel(emitted.channel, signature.channel)
        });
        let mut delays = duplicates.map(|(other_id, emitted)| (*other_id, signature.time - emitted.time));
        let is_near = |delay: Duration, expected: Duration| (delay - expected).abs() <= tolerance;
        if delays.clone().any(|(_, delay)| is_near(delay, Duration::ZERO)) {
            return true;
        }
        let continued =
            run.and_then(|run| Some((run, delays.clone().find(|(_, delay)| is_near(*delay, run.delay))?.0)));
        let Some((run, other_id)) = continued else {
            let new_run = delays.next().map(|(_, delay)| DelayedDuplicateRun { delay, last_content_hash, length: 1 });
            self.inputs[index].duplicate_run = new_run.or(run);
            return false;
        };
        let length = run.length.saturating_add(u8::from(run.last_content_hash != signature.content_hash));
        self.inputs[index].duplicate_run = Some(DelayedDuplicateRun { last_content_hash, length, ..run });
        if let Some(other_index) = self.find_input(other_id).filter(|_| length == MIN_RUN_LENGTH && length > run.length)
        {
            let is_secondary = self.inputs[index].rank > self.inputs[other_index].rank;
            let (shifted_index, offset) = if is_secondary { (index, -run.delay) } else { (other_index, run.delay) };
            self.inputs[shifted_index].shift_site_time(offset);
        }
        length >= MIN_RUN_LENGTH
    }
}
