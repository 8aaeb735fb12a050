//! Connects the medium to the programs and to the sniffers.

use dissector::{Dissector, Input, Output, Packet};
use frame::{Event, Frame, Sniffer, SnifferId, Timestamp};

use super::executor::Programs;
use crate::medium::{FrameArrival, Medium};
use crate::scenario::{NodeId, Scenario, StartCondition};

/// RIOT's default channel. It is used for replayed frames whose capture has no channel.
pub(super) const DEFAULT_CHANNEL: u16 = 26;

pub(super) struct MediumAdapter<'a> {
    pub medium: Medium<'a>,
    scenario: &'a Scenario,
    /// Dissects each frame at transmission. `None` if no fault and no start condition depends on frame contents.
    transmit_dissector: Option<Dissector>,
    /// Reused by each delivery.
    arrivals: Vec<FrameArrival>,
    pending_events: Vec<(SnifferId, Event)>,
}

impl<'a> MediumAdapter<'a> {
    pub fn new(scenario: &'a Scenario, seed: u64) -> Self {
        let topology = &scenario.topology;
        let has_frame_start = topology.nodes.iter().any(|node| matches!(node.start, StartCondition::AfterFrame(..)));
        let create_open_event = |name: &str, network: usize| {
            let site = topology.network_names[network].clone();
            Event::Open(Sniffer { name: name.to_owned(), site, live: true, filter: None })
        };
        let transmit_dissector = (has_frame_start || !scenario.faults.is_empty()).then(|| {
            let mut dissector = Dissector::new(&scenario.settings.dissector);
            for (network, name) in topology.network_names.iter().enumerate() {
                dissector.handle_input([(network as SnifferId, create_open_event(name, network))], &mut Vec::new());
            }
            dissector
        });
        let sniffers = (0..).zip(&topology.sniffers);
        let pending_events =
            sniffers.map(|(id, sniffer)| (id, create_open_event(&sniffer.name, sniffer.network))).collect();
        Self { medium: Medium::new(scenario, seed), scenario, transmit_dissector, arrivals: Vec::new(), pending_events }
    }

    /// Passes `frame` to the medium. Returns its packet if the scenario depends on frame contents.
    pub fn transmit_frame(&mut self, sender: NodeId, frame: &Frame, now: Timestamp) -> Option<Box<Packet>> {
        let packet = self.dissect_frame(sender, frame);
        self.medium.transmit_frame(sender, frame, packet.as_deref(), now);
        packet
    }

    /// Delivers the frames that are scheduled up to `until`.
    pub fn deliver_frames(&mut self, until: Timestamp, programs: &mut impl Programs) {
        self.medium.process_queue(until, programs.now(), &mut self.arrivals);
        for arrival in self.arrivals.drain(..) {
            match arrival {
                FrameArrival::Sniffer(id, frame) => self.pending_events.push((id, Event::Frame(frame))),
                FrameArrival::Node(node, frame) => programs.deliver_frame(node, &frame),
            }
        }
    }

    pub fn pending_event_count(&self) -> usize {
        self.pending_events.len()
    }

    /// Returns the pending sniffer events, followed by `final_event` for each sniffer.
    pub fn take_events(&mut self, final_event: &Event) -> Vec<(SnifferId, Event)> {
        let sniffers = (0..).zip(&self.scenario.topology.sniffers);
        self.pending_events.extend(sniffers.map(|(id, _)| (id, final_event.clone())));
        std::mem::take(&mut self.pending_events)
    }

    fn dissect_frame(&mut self, sender: NodeId, frame: &Frame) -> Option<Box<Packet>> {
        let (dissector, mut outputs) = (self.transmit_dissector.as_mut()?, Vec::new());
        let network = self.scenario.topology.nodes[sender].network as SnifferId;
        dissector.handle_input([Input::Event(network, Event::Frame(frame.clone())), Input::Flush], &mut outputs);
        outputs
            .into_iter()
            .rev()
            .find_map(|output| if let Output::Packet(packet) = output { Some(packet) } else { None })
    }
}
