//! TSCH: scanning, the operations within a slot, and synchronisation (RFC 8180 §4, §6).

mod csma;
mod frames;
mod network;
mod queue;
mod schedule;

use dissector::packet::{FrameType, Kind};
use dissector::{FrameReceiver, ReceivedFrame};
use encoder::mac::MacFrame;
use frame::{Address, Duration};
pub(crate) use frames::compute_max_payload_length;
use network::Network;
use node_protocol::{Action, Event, MAX_FRAME_BYTES, Reply, compute_frame_duration};
pub(crate) use queue::{FrameContent, Outcome, Queue};
use rand::RngExt;
pub(crate) use schedule::Schedule;
use schedule::ScheduledCell;

use crate::context::Context;
use crate::stimulus::{AckMode, CustomFrame, SecurityFault};

/// A shorter period of EBs would leave too few shared cells to other frames.
const MIN_EB_SLOTFRAME_COUNT: i64 = 3;
const SCAN_DWELL_TIME: Duration = Duration::from_secs(2);
/// At a relative drift of 80 ppm, a node leaves the guard time after 13 s.
const KEEP_ALIVE_TIMEOUT: Duration = Duration::from_secs(10);
const DESYNCHRONISATION_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) enum LinkEvent {
    Joined,
    Left,
    /// A data frame for this node that is not a duplicate, and its sender.
    Received(Box<ReceivedFrame>, Address),
    Sent(Outcome),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Scanning,
    /// The deadline is the start of the next active slot.
    Sleeping,
    Listening,
    AwaitingAck {
        receiver: Address,
        seq: u8,
        is_shared: bool,
    },
    /// With the profile key `csma`.
    Unslotted {
        is_channel_busy: bool,
    },
}

pub(crate) struct Tsch {
    /// `None` while the node scans.
    pub network: Option<Network>,
    pub queue: Queue,
    /// The Join Metric of EBs. Without it, the node sends none.
    pub join_metric: Option<u8>,
    /// Lengthens the period of EBs.
    pub neighbour_count: usize,
    /// The time at which [`Event::Wake`] is due.
    pub deadline: Duration,
    state: State,
    channel: u16,
    /// The start of the frame that is being received.
    frame_start: Duration,
    next_eb_time: Duration,
    eb_seq: u8,
}

impl Tsch {
    pub fn new(context: &mut Context) -> Self {
        Self {
            network: (context.is_root || context.profile().csma).then(|| Network::create(context)),
            queue: Queue::new(context.rng.random()),
            join_metric: None,
            neighbour_count: 0,
            deadline: Duration::ZERO,
            state: if context.profile().csma {
                State::Unslotted { is_channel_busy: false }
            } else if context.is_root {
                State::Sleeping
            } else {
                State::Scanning
            },
            channel: 0,
            frame_start: Duration::ZERO,
            next_eb_time: Duration::ZERO,
            eb_seq: context.rng.random(),
        }
    }

    /// Whether the radio is off until `deadline`, at which a slot starts.
    pub fn is_sleeping(&self) -> bool {
        self.state == State::Sleeping
    }

    /// Whether the upper layers can queue a frame for the next transmission.
    pub fn is_between_operations(&self) -> bool {
        matches!(self.state, State::Sleeping | State::Unslotted { .. })
    }

    /// Delays all later slots by `shift`. Returns `None` unless the node is synchronised.
    pub fn shift_slots(&mut self, shift: Duration) -> Option<()> {
        self.network.as_mut().map(|network| network.clock.pending_shift = shift)
    }

    /// Whether the node is synchronised, and `frame` is not too long.
    pub fn can_send(&self, receiver: Address, frame: &CustomFrame, context: &Context) -> bool {
        let content = FrameContent::Custom(Box::new(frame.clone()));
        let bytes = self
            .network
            .as_ref()
            .map(|network| network.build_data_frame(receiver, Some(0), content, context).encode(0));
        bytes.is_some_and(|bytes| bytes.is_ok_and(|bytes| bytes.len() <= MAX_FRAME_BYTES))
    }

    pub fn handle_event(
        &mut self,
        event: &Event,
        receiver: &mut FrameReceiver,
        context: &mut Context,
        reply: &mut Reply,
    ) -> Option<LinkEvent> {
        if let State::Unslotted { is_channel_busy } = self.state {
            return self.handle_unslotted_event(event, is_channel_busy, receiver, context, reply);
        }
        let frame = match event {
            Event::Busy | Event::Clear | Event::Input(_) => return None,
            Event::FrameStart => {
                self.frame_start = reply.time;
                self.deadline = reply.time + compute_frame_duration(MAX_FRAME_BYTES) * 2;
                return None;
            }
            Event::Wake => None,
            Event::FrameEnd(frame) => frame.as_deref(),
        };
        match self.state {
            State::Unslotted { .. } => None,
            State::Scanning => self.scan(frame, receiver, context, reply),
            State::Sleeping => self.start_slot(context, reply),
            State::Listening => {
                reply.push_action(Action::Off);
                let event = frame.and_then(|frame| self.receive_frame(frame, receiver, context, reply));
                self.finish_slot(reply).or(event)
            }
            State::AwaitingAck { receiver: neighbour, seq, is_shared } => {
                reply.push_action(Action::Off);
                let is_acked = frame.and_then(|frame| self.receive_ack(frame, (neighbour, seq), receiver, context));
                let outcome = self.queue.record_attempt(neighbour, is_acked == Some(true), is_shared, context);
                self.finish_slot(reply).or(outcome.map(LinkEvent::Sent))
            }
        }
    }

    fn scan(
        &mut self,
        frame: Option<&[u8]>,
        receiver: &mut FrameReceiver,
        context: &mut Context,
        reply: &mut Reply,
    ) -> Option<LinkEvent> {
        let packet = frame.map(|bytes| receiver.decode_frame(bytes, None, None).packet);
        let eb = packet.filter(|packet| packet.kind == Kind::Eb && frames::is_acceptable(packet, context));
        self.network = eb.and_then(|packet| Network::join(&packet, self.frame_start, context));
        if self.network.is_some() {
            reply.push_action(Action::Off);
            return self.finish_slot(reply).or(Some(LinkEvent::Joined));
        }
        let index = context.rng.random();
        self.channel = context.profile().hopping_sequence.get_channel(index);
        self.listen(State::Scanning, SCAN_DWELL_TIME, reply);
        None
    }

    fn listen(&mut self, state: State, duration: Duration, reply: &mut Reply) {
        reply.push_action(Action::Listen { channel: self.channel });
        (self.state, self.deadline) = (state, reply.time + duration);
    }

    /// Transmits `frame` at `time`, and advances the clock to its end.
    fn transmit(&self, frame: Vec<u8>, time: Duration, reply: &mut Reply) {
        reply.time = reply.time.max(time);
        let duration = compute_frame_duration(frame.len());
        reply.push_action(Action::Send { channel: self.channel, frame });
        reply.time += duration;
    }

    /// Returns the cell to use in the current slot, with the frame to transmit in it. Without a frame, the node listens.
    fn plan_slot(&mut self, context: &mut Context) -> Option<(ScheduledCell, Option<(MacFrame, SecurityFault)>)> {
        let network = self.network.as_ref()?;
        if let Some(time_source) = network.time_source
            && context.now - network.synchronisation_time >= KEEP_ALIVE_TIMEOUT
            && !self.queue.has_frame_for(time_source)
        {
            self.queue.push_frames(time_source, [FrameContent::KeepAlive]);
        }
        let mut cells = network.schedule.find_cells(network.clock.asn);
        let sends_ebs = self.join_metric.is_some() && !context.behaviour.withholds_ebs;
        for cell in cells.clone().filter(|cell| cell.can_transmit() && !context.behaviour.is_silent) {
            if cell.neighbour.is_none() && sends_ebs && context.now >= self.next_eb_time {
                let period = Duration::from_millis(context.profile().eb_period_ms.get().into());
                let period = period.max(network.slotframe_duration() * MIN_EB_SLOTFRAME_COUNT);
                self.next_eb_time = context.sample_deadline(period * (2 + self.neighbour_count as i64) * 2 / 3);
                self.eb_seq = self.eb_seq.wrapping_add(1);
                return Some((
                    *cell,
                    Some((
                        network.build_eb(self.join_metric, self.eb_seq, context),
                        context.behaviour.eb_security_fault,
                    )),
                ));
            }
            if let Some(queued) = self.queue.select_frame(cell, &network.schedule) {
                let fault = if let FrameContent::Custom(custom) = &queued.content {
                    custom.security_fault
                } else {
                    SecurityFault::None
                };
                let frame = network.build_data_frame(queued.receiver, queued.seq, queued.content, context);
                return Some((*cell, Some((frame, fault))));
            }
        }
        Some((*cells.find(|cell| cell.can_receive())?, None))
    }

    fn start_slot(&mut self, context: &mut Context, reply: &mut Reply) -> Option<LinkEvent> {
        let Some(((cell, frame), network)) = self.plan_slot(context).zip(self.network.as_ref()) else {
            return self.finish_slot(reply);
        };
        let (start, template) = (network.clock.start(), network.template);
        self.channel = network.compute_channel(cell.cell.channel);
        let encode_frame = |(frame, fault): (MacFrame, SecurityFault)| {
            let (receiver, seq) = frame.dst.zip(frame.seq)?;
            let requests_ack = frame.ack_request;
            let bytes = fault.encode_frame(frame, network.clock.asn, context).ok();
            Some((bytes.filter(|bytes| bytes.len() <= MAX_FRAME_BYTES)?, receiver, seq, requests_ack))
        };
        let Some((bytes, receiver, seq, requests_ack)) = frame.and_then(encode_frame) else {
            reply.time = reply.time.max(start + to_duration(template.rx_offset_us));
            self.listen(State::Listening, to_duration(template.rx_wait_us), reply);
            return None;
        };
        self.transmit(bytes, start + to_duration(template.tx_offset_us), reply);
        if !requests_ack {
            self.queue.record_unacknowledged_frame(receiver);
            return self.finish_slot(reply);
        }
        reply.time += to_duration(template.rx_ack_delay_us);
        self.listen(
            State::AwaitingAck { receiver, seq, is_shared: cell.is_shared() },
            to_duration(template.ack_wait_us),
            reply,
        );
        None
    }

    /// Sleeps until the next active slot, or starts to scan if the node has lost its time source.
    fn finish_slot(&mut self, reply: &mut Reply) -> Option<LinkEvent> {
        let network = self.network.as_mut()?;
        if network.time_source.is_some() && reply.time - network.synchronisation_time > DESYNCHRONISATION_TIMEOUT {
            (self.network, self.state, self.deadline) = (None, State::Scanning, reply.time + SCAN_DWELL_TIME);
            self.queue.clear();
            return Some(LinkEvent::Left);
        }
        loop {
            network.clock.advance_to(network.schedule.find_next_active_asn(network.clock.asn));
            if network.clock.start() > reply.time {
                (self.state, self.deadline) = (State::Sleeping, network.clock.start());
                return None;
            }
        }
    }

    fn receive_frame(
        &mut self,
        bytes: &[u8],
        receiver: &mut FrameReceiver,
        context: &Context,
        reply: &mut Reply,
    ) -> Option<LinkEvent> {
        let network = self.network.as_mut()?;
        let frame = network.decode_own_frame(bytes, None, receiver, context)?;
        let mac = frame.packet.mac.as_ref().filter(|mac| matches!(mac.r#type, FrameType::Data | FrameType::Beacon))?;
        let (sender, template) = (mac.src?, network.template);
        let lateness = self.frame_start - network.clock.start() - to_duration(template.tx_offset_us);
        network.synchronise(sender, lateness, context);
        if mac.ack_request && mac.dst == Some(context.address) {
            let mode = context.behaviour.ack_mode;
            (mode != AckMode::Withheld && !context.behaviour.is_silent).then_some(())?;
            let is_duplicate = self.queue.record_reception(sender, mac.seq, context.now);
            (mode != AckMode::SecondAttempt || is_duplicate).then_some(())?;
            let ack = network.build_ack(sender, mac.seq, -lateness, context);
            let ack = context.behaviour.ack_security_fault.encode_frame(ack, network.clock.asn, context).ok();
            let ack = ack.filter(|bytes| bytes.len() <= MAX_FRAME_BYTES)?;
            let delay_error = Duration::from_micros(context.behaviour.ack_delay_error_us.into());
            self.transmit(ack, reply.time + to_duration(template.tx_ack_delay_us) + delay_error, reply);
            if is_duplicate {
                return None;
            }
        }
        (mac.r#type == FrameType::Data).then(|| LinkEvent::Received(Box::new(frame), sender))
    }

    /// Returns `None` unless `bytes` answers the frame with `seq` to `neighbour`, and false for a NACK.
    fn receive_ack(
        &mut self,
        bytes: &[u8],
        (neighbour, seq): (Address, u8),
        receiver: &mut FrameReceiver,
        context: &Context,
    ) -> Option<bool> {
        let network = self.network.as_mut()?;
        let mac = network.decode_own_frame(bytes, Some(neighbour), receiver, context)?.packet.mac?;
        ((mac.r#type, mac.sender, mac.seq) == (FrameType::Ack, Some(neighbour), Some(seq))).then_some(())?;
        if let Some(correction_us) = mac.time_correction_us {
            network.synchronise(neighbour, Duration::from_micros(correction_us.into()), context);
        }
        Some(mac.nack != Some(true))
    }
}

fn to_duration(micros: u32) -> Duration {
    Duration::from_micros(micros.into())
}
