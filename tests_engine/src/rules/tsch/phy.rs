//! Infers the PHY and its bit rate, and whether the sniffer's timestamps refer to the start or the end of a frame.

use dissector::packet::DEFAULT_TIMESLOT_TEMPLATE;
use frame::{Duration, Timestamp};
use smallvec::SmallVec;

use crate::capture_quality::estimate_timing_uncertainty;
use crate::findings::ASSUMPTIONS;
use crate::model::PerNode;
use crate::model::link::{AckedFrame, CHANNELS_2450, MAX_OQPSK_FRAME_LENGTH};
use crate::rules::frame_view::FrameView;

/// The transmission time of one byte on the 2.4 GHz O-QPSK PHY.
pub(super) const OQPSK_BYTE_TIME: Duration = Duration::from_micros(32);
/// The possible increases, per byte of a frame, of the interval from its timestamp to the ACK's: zero for end-of-frame
/// timestamps, otherwise the byte time at 250, 200, 100 or 50 kbit/s.
const BYTE_TIMES: [Duration; 5] =
    [Duration::ZERO, OQPSK_BYTE_TIME, Duration::from_micros(40), Duration::from_micros(80), Duration::from_micros(160)];

/// The point of a frame that its timestamp refers to.
#[derive(Clone, Copy)]
pub(super) enum TimestampReference {
    Start {
        byte_time: Duration,
    },
    /// The end of a frame on the 2.4 GHz O-QPSK PHY.
    End,
}

/// The references that the capture does not exclude. A violation must follow from each of them.
pub(super) type TimestampReferences = SmallVec<TimestampReference, 2>;

/// Compares exchanges that the same node acknowledged, so the result does not depend on that node's ACK delay.
#[derive(Default)]
pub(super) struct PhyEstimator {
    /// The length of the frame that each node last acknowledged, and the interval from that frame to the ACK.
    last_exchanges: PerNode<Option<(i64, Duration)>>,
    last_frame_time: Option<Timestamp>,
    /// At least one interval between two frames was not a multiple of `ASSUMPTIONS.poll_interval`.
    is_off_grid: bool,
    comparison_count: u64,
    /// For each of `BYTE_TIMES`, the number of comparisons that match it.
    match_counts: [u64; BYTE_TIMES.len()],
    /// The entry of `BYTE_TIMES` on which at least two comparisons, and at least 80% of all, agree.
    byte_time: Option<Duration>,
    /// An undamaged frame was too long for the 2.4 GHz O-QPSK PHY.
    has_long_frame: bool,
}

impl PhyEstimator {
    /// Whether the network uses the 2.4 GHz O-QPSK PHY, for which the default template and sequence are defined.
    pub fn is_oqpsk(&self, view: &FrameView<'_>) -> Option<bool> {
        let (radio, byte_time) = (&view.packet.radio, self.byte_time.filter(|time| *time != Duration::ZERO));
        let uses_default_template = view.link.template() == Some(&DEFAULT_TIMESLOT_TEMPLATE);
        let is_excluded = !view.link.may_use_2450_mhz_band()
            || radio.channel_page.is_some()
            || radio.channel.is_some_and(|channel| !CHANNELS_2450.contains(&channel))
            || byte_time.is_some_and(|time| time != OQPSK_BYTE_TIME && self.is_off_grid)
            || (self.has_long_frame && !uses_default_template);
        let is_indicated = radio.channel.is_some() || byte_time == Some(OQPSK_BYTE_TIME) || uses_default_template;
        if is_excluded { Some(false) } else { is_indicated.then_some(true) }
    }

    /// Returns an error with the reason if timestamps cannot be converted to the start of a frame.
    pub fn list_references(&self, view: &FrameView<'_>) -> Result<TimestampReferences, &'static str> {
        let start = |byte_time| TimestampReference::Start { byte_time };
        match self.byte_time {
            _ if !self.is_off_grid => Err("no captured interval shows that timestamps resolve less than 1 ms"),
            Some(byte_time) if byte_time != Duration::ZERO => Ok([start(byte_time)].into_iter().collect()),
            _ if self.is_oqpsk(view) != Some(true) => Err("the bit rate of the PHY is unknown"),
            Some(_) => Ok([TimestampReference::End].into_iter().collect()),
            None if self.match_counts[..2].contains(&self.comparison_count) => {
                Ok([start(OQPSK_BYTE_TIME), TimestampReference::End].into_iter().collect())
            }
            None => Err("the intervals from frames to their ACKs fit no known bit rate"),
        }
    }

    pub fn observe_frame(&mut self, view: &FrameView<'_>) {
        let packet = view.packet;
        self.has_long_frame |= packet.raw.len() > MAX_OQPSK_FRAME_LENGTH && view.observed.is_integrity_verified();
        if let Some(previous_time) = self.last_frame_time.replace(packet.time) {
            self.record_interval(packet.time - previous_time);
        }
    }

    fn record_interval(&mut self, interval: Duration) {
        if !self.is_off_grid && interval <= ASSUMPTIONS.max_poll_phase_age {
            let poll_phase = Duration::from_micros(interval.as_micros() % ASSUMPTIONS.poll_interval.as_micros());
            self.is_off_grid =
                (ASSUMPTIONS.poll_jitter..ASSUMPTIONS.poll_interval - ASSUMPTIONS.poll_jitter).contains(&poll_phase);
        }
    }

    pub fn observe_ack(&mut self, view: &FrameView<'_>, frame: &AckedFrame) {
        let (length, ack_interval) = (frame.length as i64, view.packet.time - frame.time);
        self.record_interval(ack_interval);
        let margin = estimate_timing_uncertainty(frame.uncertainty_us, view.packet.radio.time_uncertainty_us);
        let Some(margin) = margin.ok().filter(|_| !frame.is_truncated) else { return };
        let previous = self.last_exchanges.entry(view.sender).replace((length, ack_interval));
        let Some((length_difference, interval_difference)) =
            previous.map(|previous| (length - previous.0, ack_interval - previous.1))
        else {
            return;
        };
        if length_difference.abs()
            < ASSUMPTIONS.min_length_difference.max(margin.as_micros() / OQPSK_BYTE_TIME.as_micros())
        {
            return;
        }
        self.comparison_count += 1;
        let errors = BYTE_TIMES.iter().map(|byte_time| (interval_difference - *byte_time * length_difference).abs());
        let nearest = errors.zip(&mut self.match_counts).min_by_key(|(error, _)| *error);
        if let Some((_, match_count)) = nearest.filter(|(error, _)| *error <= ASSUMPTIONS.tick_tolerance + margin) {
            *match_count += 1;
        }
        let confirmed = BYTE_TIMES
            .into_iter()
            .zip(self.match_counts)
            .find(|(_, match_count)| *match_count >= 2 && 5 * match_count >= 4 * self.comparison_count);
        self.byte_time = confirmed.map(|(byte_time, _)| byte_time);
    }
}
