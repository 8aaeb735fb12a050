//! One running device: the events that are due for it, and the actions that it has announced.

use std::collections::VecDeque;
use std::rc::Rc;

use frame::{Duration, Frame, Timestamp};
use node_protocol::{Action, Event, MAX_RUN_AHEAD, Node, Reply};
use peer::ReferenceNode;

use super::clock::LocalClock;
use super::connection::Connection;
use super::radio::Radio;
use crate::report::ProgramFailure;

/// A node that needs this many events for one simulated second would keep the run from ending.
const MAX_EVENTS_PER_SECOND: u32 = 200_000;

pub(super) enum Firmware<'a> {
    /// It is a pure state machine, so it needs no process.
    Reference(Box<ReferenceNode>),
    Process(Connection<'a>),
}

pub(super) struct RunningNode<'a> {
    firmware: Firmware<'a>,
    clock: LocalClock,
    pub radio: Radio,
    /// The latest reply, without the actions that have moved to `actions`.
    reply: Reply,
    /// The time at which `reply` ends, and the time of its `wake_time`.
    reply_end_time: Timestamp,
    wake_time: Option<Timestamp>,
    actions: VecDeque<(Timestamp, Action)>,
    pub input_lines: VecDeque<String>,
    /// The start of the current second on the node's clock, and the number of events since then.
    event_rate: (Duration, u32),
}

impl<'a> RunningNode<'a> {
    pub fn new(firmware: Firmware<'a>, boot_time: Timestamp, drift_ppm: f64) -> Self {
        Self {
            firmware,
            clock: LocalClock::new(boot_time, drift_ppm),
            radio: Radio::default(),
            reply: Reply { wake_time: Some(Duration::ZERO), ..Reply::default() },
            reply_end_time: boot_time,
            wake_time: Some(boot_time),
            actions: VecDeque::new(),
            input_lines: VecDeque::new(),
            event_rate: (Duration::ZERO, 0),
        }
    }

    /// Passes a frame that starts at `now` to the radio. Returns whether the node must be run at `now`.
    pub fn deliver_frame(&mut self, frame: &Rc<Frame>, now: Timestamp) -> bool {
        let may_receive = self.radio.is_listening() || self.actions.front().is_some_and(|(time, _)| *time <= now);
        if may_receive {
            self.radio.arrivals.push_back(frame.clone());
        } else {
            self.radio.process_arrival(frame, now);
        }
        may_receive
    }

    /// The time at which [`Self::take_action`] has work, after it has returned `None`.
    pub fn next_due_time(&self) -> Option<Timestamp> {
        let input_time = self.input_lines.front().map(|_| self.reply_end_time);
        let action_time = self.actions.front().map(|(time, _)| *time);
        [action_time, self.radio.next_event_time(), input_time, self.wake_time].into_iter().flatten().min()
    }

    /// Runs the node at `now`, until it has an action that concerns more than its own radio.
    pub fn take_action(&mut self, now: Timestamp) -> Result<Option<Action>, ProgramFailure> {
        loop {
            match self.actions.pop_front_if(|(time, _)| *time <= now).map(|(_, action)| action) {
                Some(Action::Listen { channel }) => self.radio.set_channel(Some(channel)),
                Some(Action::Off) => self.radio.set_channel(None),
                Some(action @ Action::Send { .. }) => {
                    self.radio.set_channel(None);
                    return Ok(Some(action));
                }
                Some(action) => return Ok(Some(action)),
                None => match self.take_event(now) {
                    Some(event) => self.exchange_event(&event, now)?,
                    None => return Ok(None),
                },
            }
        }
    }

    fn take_event(&mut self, now: Timestamp) -> Option<Event> {
        self.radio.take_event(now).or_else(|| {
            let input = self.input_lines.pop_front_if(|_| self.reply_end_time <= now).map(Event::Input);
            input.or(self.wake_time.filter(|time| *time <= now).map(|_| Event::Wake))
        })
    }

    fn exchange_event(&mut self, event: &Event, now: Timestamp) -> Result<(), ProgramFailure> {
        // A fast clock skips some values, but the node must see the exact time of its timer.
        let event_time = self.clock.to_local_time(now).min(self.reply.wake_time.unwrap_or(Duration::MAX));
        self.reply.time = event_time;
        // Only a node that can roll back still has actions.
        self.actions.clear();
        let can_roll_back = match &mut self.firmware {
            Firmware::Reference(node) => {
                node.handle_event(event, &mut self.reply);
                node.can_roll_back()
            }
            Firmware::Process(connection) => {
                connection.exchange_event(event, &mut self.reply).map(|()| connection.can_roll_back)?
            }
        };
        validate_reply(&self.reply, event_time, self.radio.is_listening(), can_roll_back)
            .map_err(ProgramFailure::InvalidReply)?;
        let (second_start, event_count) = self.event_rate;
        self.event_rate = if event_time - second_start < Duration::from_secs(1) {
            (second_start, event_count + 1)
        } else {
            (event_time, 0)
        };
        if event_count > MAX_EVENTS_PER_SECOND {
            return Err(ProgramFailure::NoProgress { event_count: MAX_EVENTS_PER_SECOND });
        }
        let to_lab_time = |time| if time == event_time { now } else { self.clock.to_lab_time(time).max(now) };
        self.actions.extend(self.reply.actions.drain(..).map(|(time, action)| (to_lab_time(time), action)));
        (self.reply_end_time, self.wake_time) = (to_lab_time(self.reply.time), self.reply.wake_time.map(to_lab_time));
        Ok(())
    }
}

fn validate_reply(
    reply: &Reply,
    event_time: Duration,
    mut is_listening: bool,
    can_roll_back: bool,
) -> Result<(), &'static str> {
    let mut previous_time = event_time;
    for (time, action) in reply.actions.iter().map(|(time, action)| (*time, Some(action))).chain([(reply.time, None)]) {
        if time < previous_time {
            return Err("a time is before that of the event or of the previous action");
        }
        if time > previous_time && is_listening && !can_roll_back {
            return Err("the node's clock advances while its receiver is on");
        }
        previous_time = time;
        is_listening = match action {
            Some(Action::Listen { .. }) => true,
            Some(Action::Off | Action::Send { .. }) => false,
            _ => is_listening,
        };
    }
    if reply.time - event_time > MAX_RUN_AHEAD {
        return Err("the node's clock advances by more than 1 s");
    }
    reply.wake_time.is_none_or(|time| time > reply.time).ok_or("the wake-up time is not in the future")
}
