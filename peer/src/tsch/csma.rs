//! The MAC without slots: the receiver is always on, and the node transmits when the channel is clear.

use dissector::FrameReceiver;
use dissector::packet::FrameType;
use encoder::mac::{ACK, MacFrame};
use frame::Duration;
use frame::mac::BROADCAST;
use node_protocol::{Event, Reply};

use super::{LinkEvent, State, Tsch};
use crate::context::Context;

const CHANNEL: u16 = 26;
/// The time from the latest signal to the next transmission. It leaves the channel to a neighbour's reply.
const IDLE_TIME: Duration = Duration::from_millis(10);
/// aTurnaroundTime, and the preamble and the SFD of the ACK.
const ACK_DELAY: Duration = Duration::from_micros(192 + 160);

impl Tsch {
    pub(super) fn handle_unslotted_event(
        &mut self,
        event: &Event,
        was_channel_busy: bool,
        receiver: &mut FrameReceiver,
        context: &Context,
        reply: &mut Reply,
    ) -> Option<LinkEvent> {
        self.channel = CHANNEL;
        let (mut is_channel_busy, mut link_event) = (was_channel_busy, None);
        match event {
            Event::Input(_) => return None,
            Event::Wake if was_channel_busy => {}
            Event::Wake => _ = self.transmit_queued_frame(context, reply),
            Event::FrameStart | Event::Busy => is_channel_busy = true,
            Event::Clear | Event::FrameEnd(None) => is_channel_busy = false,
            Event::FrameEnd(Some(bytes)) => {
                (is_channel_busy, link_event) = (false, self.receive_unslotted_frame(bytes, receiver, context, reply));
            }
        }
        self.listen(State::Unslotted { is_channel_busy }, IDLE_TIME, reply);
        link_event
    }

    fn transmit_queued_frame(&mut self, context: &Context, reply: &mut Reply) -> Option<()> {
        let network = self.network.as_ref().filter(|_| !context.behaviour.is_silent)?;
        let queued = self.queue.take_first_frame()?;
        let bytes = network.build_data_frame(queued.receiver, queued.seq, queued.content, context).encode(0).ok()?;
        self.transmit(bytes, reply.time, reply);
        Some(())
    }

    fn receive_unslotted_frame(
        &mut self,
        bytes: &[u8],
        receiver: &mut FrameReceiver,
        context: &Context,
        reply: &mut Reply,
    ) -> Option<LinkEvent> {
        let network = self.network.as_mut()?;
        if network.pan_id == BROADCAST {
            network.pan_id = receiver.decode_frame(bytes, None, None).packet.mac?.dst_pan?;
        }
        let frame = network.decode_own_frame(bytes, None, receiver, context)?;
        let mac = frame.packet.mac.as_ref().filter(|mac| mac.r#type == FrameType::Data)?;
        let sender = mac.src?;
        if mac.ack_request && mac.dst == Some(context.address) {
            let ack = MacFrame { frame_type: ACK, seq: mac.seq, ..MacFrame::new(context.address, 0) };
            self.transmit(ack.encode(0).ok()?, reply.time + ACK_DELAY, reply);
            (!self.queue.record_reception(sender, mac.seq, context.now)).then_some(())?;
        }
        Some(LinkEvent::Received(Box::new(frame), sender))
    }
}
