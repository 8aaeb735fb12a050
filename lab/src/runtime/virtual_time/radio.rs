//! The receiver of one node: reception, collisions and channel sensing.
//!
//! The node receives a frame if it listens on that channel from the start of the frame to its end, and no other frame
//! reaches it on that channel meanwhile.

use std::collections::VecDeque;
use std::rc::Rc;

use frame::{Frame, Timestamp, compute_fcs16};
use node_protocol::{CHANNELS, Event, MAX_FRAME_BYTES, compute_frame_duration};

use crate::runtime::medium_adapter::DEFAULT_CHANNEL;

const CHANNEL_COUNT: usize = *CHANNELS.end() as usize + 1;

struct Reception {
    frame: Rc<Frame>,
    end_time: Timestamp,
    has_collided: bool,
}

#[derive(Default)]
pub(super) struct Radio {
    /// `None` while the receiver is off.
    channel: Option<u16>,
    reception: Option<Reception>,
    /// Whether the node knows that its channel is busy.
    is_busy_reported: bool,
    /// For each channel, the end of the latest frame that reached the node.
    busy_end_times: [Timestamp; CHANNEL_COUNT],
    /// The frames that start at the current time, and that the radio has not processed yet.
    pub arrivals: VecDeque<Rc<Frame>>,
    pub last_received_frame: Option<Rc<Frame>>,
}

impl Radio {
    pub fn is_listening(&self) -> bool {
        self.channel.is_some()
    }

    pub fn set_channel(&mut self, channel: Option<u16>) {
        if self.channel != channel {
            (self.channel, self.reception, self.is_busy_reported) = (channel, None, false);
        }
    }

    /// Returns whether the node starts to receive `frame`, which starts at `now`.
    pub fn process_arrival(&mut self, frame: &Rc<Frame>, now: Timestamp) -> bool {
        let (channel, length) = (frame.channel.unwrap_or(DEFAULT_CHANNEL), frame.mac_frame().len());
        let Some(busy_end_time) = self.busy_end_times.get_mut(usize::from(channel)) else { return false };
        let (was_clear, end_time) = (*busy_end_time <= now, now + compute_frame_duration(length));
        *busy_end_time = end_time.max(*busy_end_time);
        if self.channel != Some(channel) {
            return false;
        }
        if was_clear {
            self.reception = Some(Reception { frame: frame.clone(), end_time, has_collided: false });
            self.is_busy_reported = true;
        } else if let Some(reception) = &mut self.reception {
            reception.has_collided = true;
        }
        was_clear
    }

    /// Returns the next event that is due at `now`.
    pub fn take_event(&mut self, now: Timestamp) -> Option<Event> {
        if let Some(Reception { frame, has_collided, .. }) =
            self.reception.take_if(|reception| reception.end_time <= now)
        {
            let bytes = frame.mac_frame();
            let is_intact = !has_collided
                && (1..=MAX_FRAME_BYTES).contains(&bytes.len())
                && frame.data.ends_with(&compute_fcs16(bytes));
            let event = Event::FrameEnd(is_intact.then(|| bytes.to_vec()));
            self.last_received_frame = is_intact.then_some(frame).or(self.last_received_frame.take());
            self.is_busy_reported = false;
            return Some(event);
        }
        while let Some(frame) = self.arrivals.pop_front() {
            if self.process_arrival(&frame, now) {
                return Some(Event::FrameStart);
            }
        }
        let is_busy = self.busy_end_times[usize::from(self.channel?)] > now;
        (std::mem::replace(&mut self.is_busy_reported, is_busy) != is_busy).then_some(if is_busy {
            Event::Busy
        } else {
            Event::Clear
        })
    }

    /// The time of the next event, once [`Self::take_event`] has returned `None`.
    pub fn next_event_time(&self) -> Option<Timestamp> {
        let busy_end_time = || Some(self.busy_end_times[usize::from(self.channel.filter(|_| self.is_busy_reported)?)]);
        self.reception.as_ref().map(|reception| reception.end_time).or_else(busy_end_time)
    }
}

#[cfg(test)]
mod tests {
    use frame::Trailer;

    use super::*;

    /// A frame of 7 bytes lasts 320 µs.
    const BYTES: [u8; 7] = [1; 7];

    /// Each step is a time in microseconds, the channel on which the node then listens, and that of an arriving frame.
    fn list_events(steps: &[(i64, Option<u16>, Option<u16>)]) -> Vec<(i64, Event)> {
        let (mut radio, mut events) = (Radio::default(), Vec::new());
        let data = [&BYTES[..], &compute_fcs16(&BYTES)].concat();
        for micros in 1..1000 {
            for (_, listening_channel, channel) in steps.iter().copied().filter(|step| step.0 == micros) {
                radio.set_channel(listening_channel);
                let frame = Frame { channel, data: data.clone(), trailer: Trailer::Fcs16, ..Frame::default() };
                radio.arrivals.extend(channel.map(|_| Rc::new(frame)));
            }
            events.extend(
                std::iter::from_fn(|| radio.take_event(Timestamp::from_micros(micros))).map(|event| (micros, event)),
            );
        }
        events
    }

    #[test]
    fn a_frame_on_the_channel_is_received_after_its_duration() {
        let events = list_events(&[(1, Some(11), Some(11)), (100, Some(11), Some(12))]);
        assert_eq!(events, [(1, Event::FrameStart), (321, Event::FrameEnd(Some(BYTES.to_vec())))]);
    }

    #[test]
    fn overlapping_frames_are_both_lost_and_keep_the_channel_busy() {
        let events = list_events(&[(1, Some(11), Some(11)), (100, Some(11), Some(11))]);
        assert_eq!(
            events,
            [(1, Event::FrameStart), (321, Event::FrameEnd(None)), (321, Event::Busy), (420, Event::Clear)]
        );
    }

    #[test]
    fn a_frame_whose_start_is_missed_is_only_sensed() {
        assert_eq!(list_events(&[(1, None, Some(11)), (50, Some(11), None)]), [(50, Event::Busy), (321, Event::Clear)]);
    }

    #[test]
    fn turning_the_receiver_off_cancels_a_reception() {
        assert_eq!(list_events(&[(1, Some(11), Some(11)), (50, None, None)]), [(1, Event::FrameStart)]);
    }
}
