//! A node of the node protocol that always listens, and transmits when the channel is clear.

use std::error::Error;

use frame::Duration;
use node_protocol::{Action, Boot, Event, Node, Reply, compute_frame_duration};
use smoltcp::time::Instant;

use crate::CHANNEL;
use crate::stack::Stack;

/// The time between two frames: the long interframe space of IEEE 802.15.4.
const INTERFRAME_SPACE: Duration = Duration::from_micros(640);

pub struct CsmaNode {
    stack: Stack,
    is_listening: bool,
    /// The end of the latest signal. `None` while the channel is busy.
    clear_time: Option<Duration>,
}

impl CsmaNode {
    pub fn new(boot: Boot) -> Result<Self, Box<dyn Error>> {
        Ok(Self {
            stack: Stack::new(boot.address, boot.seed.into())?,
            is_listening: false,
            clear_time: Some(Duration::ZERO),
        })
    }

    fn compute_transmit_time(&self) -> Option<Duration> {
        self.stack.queues.outgoing.front().and(self.clear_time).map(|time| time + INTERFRAME_SPACE)
    }
}

impl Node for CsmaNode {
    fn handle_event(&mut self, event: &Event, reply: &mut Reply) {
        match event {
            Event::Wake => {}
            Event::FrameStart | Event::Busy => self.clear_time = None,
            Event::Clear => self.clear_time = Some(reply.time),
            Event::FrameEnd(frame) => {
                self.stack.queues.received.extend(frame.clone());
                self.clear_time = Some(reply.time);
            }
            Event::Input(line) => self.stack.execute_command(line),
        }
        let timer_time = self.stack.process_events(Instant::from_micros(reply.time.as_micros()));
        self.stack.printed_lines.drain(..).for_each(|line| reply.push_action(Action::Print(line)));
        let can_transmit = self.compute_transmit_time().is_some_and(|time| time <= reply.time);
        if let Some(frame) = self.stack.queues.outgoing.pop_front_if(|_| can_transmit) {
            let duration = compute_frame_duration(frame.len());
            reply.push_action(Action::Send { channel: CHANNEL, frame });
            reply.time += duration;
            (self.is_listening, self.clear_time) = (false, Some(reply.time));
        }
        if !std::mem::replace(&mut self.is_listening, true) {
            reply.push_action(Action::Listen { channel: CHANNEL });
        }
        let timer_time = timer_time.map(|time| Duration::from_micros(time.total_micros()));
        let wake_time = timer_time.into_iter().chain(self.compute_transmit_time()).min();
        reply.wake_time = wake_time.map(|time| time.max(reply.time + Duration::from_micros(1)));
    }
}
