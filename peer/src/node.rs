//! Connects the layers of the reference node.

use dissector::{DissectorConfig, FrameReceiver, LinkKey, LowpanContext, ReceivedFrame};
use frame::{Address, Duration, Timestamp};
use node_protocol::{Action, Boot, Event, MAX_RUN_AHEAD, Node, Reply};

use crate::console::Application;
use crate::context::{Context, NodeConfig};
use crate::ipv6::InboundPacket;
use crate::rpl::RplLayer;
use crate::sixp::SixpLayer;
use crate::tsch::{LinkEvent, Tsch};

/// The longest time for which the operations of one slot advance the clock.
const MAX_SLOT_DURATION: Duration = Duration::from_millis(100);

pub struct ReferenceNode {
    pub(crate) context: Context,
    receiver: FrameReceiver,
    pub(crate) tsch: Tsch,
    pub(crate) sixp: SixpLayer,
    pub(crate) rpl: RplLayer,
    pub(crate) application: Application,
    /// The parent that `tsch` and `sixp` know.
    parent: Option<Address>,
    pub(crate) fragment_tag: u16,
    /// The earliest time of the next ICMPv6 error.
    pub(crate) next_error_time: Duration,
}

impl ReferenceNode {
    pub fn new(boot: Boot, config: NodeConfig) -> Self {
        let keys = config
            .keys
            .iter()
            .flat_map(|keys| [keys.eb, keys.data])
            .map(|(index, key)| LinkKey { index: Some(index), key });
        let contexts = vec![LowpanContext { id: 0, prefix: config.profile.prefix, length: 64 }];
        let receiver =
            FrameReceiver::new(&DissectorConfig { keys: keys.collect(), contexts, ..DissectorConfig::default() });
        let mut context = Context::new(boot, config);
        Self {
            receiver,
            tsch: Tsch::new(&mut context),
            sixp: SixpLayer::default(),
            rpl: if context.is_root { RplLayer::create_root(&mut context) } else { RplLayer::default() },
            application: Application::default(),
            parent: None,
            fragment_tag: boot.seed as u16,
            next_error_time: Duration::ZERO,
            context,
        }
    }

    fn process_event(&mut self, event: &Event, reply: &mut Reply) {
        self.context.now = reply.time;
        match event {
            Event::Input(line) => line.split(';').for_each(|command| self.execute_command(command.trim())),
            // The timers of the upper layers matter only when a slot starts.
            Event::Wake if self.tsch.is_between_operations() => {
                self.rpl.process_timers(&mut self.context);
                self.sixp.process_timers(&mut self.tsch, &mut self.context);
                self.process_application_timers();
                self.apply_routing_state();
            }
            _ => {}
        }
        if let Some(link_event) = self.tsch.handle_event(event, &mut self.receiver, &mut self.context, reply) {
            self.handle_link_event(link_event);
            self.apply_routing_state();
        }
        for line in self.context.printed_lines.drain(..) {
            reply.push_action(Action::Print(line));
        }
    }

    fn handle_link_event(&mut self, event: LinkEvent) {
        match event {
            LinkEvent::Joined => {
                self.context.print_line("synchronised");
                self.rpl.solicit_parent(&mut self.context);
            }
            LinkEvent::Left => {
                self.context.print_line("lost synchronisation");
                self.rpl.leave_dodag();
                (self.sixp, self.parent) = (SixpLayer::default(), None);
            }
            LinkEvent::Received(frame, sender) => _ = self.receive_frame(*frame, sender),
            LinkEvent::Sent(outcome) => {
                self.sixp.record_outcome(&outcome, &mut self.tsch, &mut self.context);
                self.rpl.record_outcome(&outcome, &mut self.context);
            }
        }
    }

    fn receive_frame(&mut self, mut frame: ReceivedFrame, sender: Address) -> Option<()> {
        let destination = frame.packet.mac.as_ref()?.dst?;
        if destination == self.context.address {
            self.sixp.receive_message(sender, &frame.packet, &mut self.tsch, &mut self.context);
        }
        let is_link_local = destination == Address::BROADCAST;
        let link_addresses =
            [sender, destination].map(|address| self.context.profile().to_standard_address(address, is_link_local));
        let bytes =
            self.receiver.decode_payload(&mut frame, Timestamp::UNIX_EPOCH + self.context.now, link_addresses)?;
        self.receive_packet(InboundPacket::new(&frame.packet, bytes, sender, self.rpl.root_address())?, &frame.packet);
        Some(())
    }

    /// Passes RPL's parent, rank and messages to the lower layers.
    fn apply_routing_state(&mut self) {
        let parent = self.rpl.parent();
        if parent != self.parent {
            self.parent.into_iter().for_each(|former_parent| self.tsch.queue.remove_packets(former_parent));
            self.parent = parent;
            self.sixp.set_parent(parent, &mut self.context);
            if let Some(network) = &mut self.tsch.network {
                network.time_source = parent.or(network.time_source);
            }
        }
        self.tsch.join_metric = self.rpl.compute_join_metric(&self.context);
        self.tsch.neighbour_count = self.rpl.neighbour_count();
        for datagram in std::mem::take(&mut self.rpl.outbox) {
            self.send_packet(datagram);
        }
    }
}

impl Node for ReferenceNode {
    fn handle_event(&mut self, event: &Event, reply: &mut Reply) {
        let horizon = reply.time + MAX_RUN_AHEAD - MAX_SLOT_DURATION;
        self.process_event(event, reply);
        while self.tsch.is_sleeping() && self.tsch.deadline <= horizon {
            reply.time = reply.time.max(self.tsch.deadline);
            self.process_event(&Event::Wake, reply);
        }
        reply.wake_time = Some(self.tsch.deadline.max(reply.time + Duration::from_micros(1)));
    }
}
