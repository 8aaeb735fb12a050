//! Decides which node or sniffer receives which frame, and when.
//!
//! The medium has no clock and no socket. The seed determines every random decision.

mod faults;
mod random;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use dissector::Packet;
pub(crate) use faults::{FaultActivation, FaultLog};
use faults::{FaultInjector, FrameCopy};
use frame::{Duration, Frame, SnifferId, Timestamp};
pub(crate) use random::derive_rng;
use random::sample_bool;

use crate::scenario::{NodeId, Scenario, TimelineAction};

/// Bounds the memory that delayed frames use.
const MAX_QUEUED_FRAMES: usize = 1 << 20;

/// A frame that has reached a node or a sniffer.
pub(crate) enum FrameArrival {
    Node(NodeId, Rc<Frame>),
    Sniffer(SnifferId, Frame),
}

/// One copy of a frame, with its receivers.
struct Emission {
    sender: NodeId,
    copy: FrameCopy,
    receivers: Receivers,
}

#[derive(Clone)]
enum Receivers {
    /// The sniffers, and all nodes except those that get a separate copy because a fault names them.
    AllExcept(Vec<NodeId>),
    Only(NodeId),
}

enum QueuedFrame {
    /// Has not left the sender.
    Emission(Emission),
    /// Waits for the delay of the link to this node.
    Delivery(NodeId, Rc<Frame>),
}

/// The scheduled time, and a sequence number that keeps entries with equal times in insertion order.
type QueueKey = (Timestamp, u64);

pub(crate) struct Medium<'a> {
    scenario: &'a Scenario,
    seed: u64,
    fault_injector: FaultInjector<'a>,
    cut_links: BTreeSet<[NodeId; 2]>,
    /// Indexed by node. Frames pass only between nodes with equal values.
    partition_ids: Vec<u64>,
    queue: BTreeMap<QueueKey, QueuedFrame>,
    /// Provides unique values for [`QueueKey`] and for `partition_ids`.
    sequence_number: u64,
    /// For each node, the reordered frames that its next frame releases.
    reordered_keys: Vec<Vec<QueueKey>>,
    /// The number of copies that each node has emitted.
    emitted_counts: Vec<u64>,
    /// The number of frames that each sniffer has captured.
    captured_counts: Vec<u64>,
    /// The number of frames that were dropped because the queue was full.
    pub overflow_count: u64,
}

impl<'a> Medium<'a> {
    pub fn new(scenario: &'a Scenario, seed: u64) -> Self {
        let node_count = scenario.topology.nodes.len();
        Self {
            scenario,
            fault_injector: FaultInjector::new(scenario, seed),
            seed,
            cut_links: BTreeSet::new(),
            partition_ids: vec![0; node_count],
            queue: BTreeMap::new(),
            sequence_number: 0,
            reordered_keys: vec![Vec::new(); node_count],
            emitted_counts: vec![0; node_count],
            captured_counts: vec![0; scenario.topology.sniffers.len()],
            overflow_count: 0,
        }
    }

    /// Queues `frame` for emission at its timestamp. The conditions of the faults are evaluated on `packet`.
    pub fn transmit_frame(&mut self, sender: NodeId, frame: &Frame, packet: Option<&Packet>, now: Timestamp) {
        let frame_time = frame.time;
        let fault_indices =
            packet.map(|packet| self.fault_injector.select_faults(sender, frame, packet)).unwrap_or_default();
        let targeted_nodes: BTreeSet<_> =
            fault_indices.iter().filter_map(|index| self.scenario.faults[*index].receiver).collect();
        let other_receivers = Receivers::AllExcept(targeted_nodes.iter().copied().collect());
        let released_keys = std::mem::take(&mut self.reordered_keys[sender]);
        for receivers in [other_receivers].into_iter().chain(targeted_nodes.into_iter().map(Receivers::Only)) {
            let receiver = if let Receivers::Only(node) = receivers { Some(node) } else { None };
            for copy in self.fault_injector.apply_faults(frame, &fault_indices, receiver, now) {
                let (scheduled_time, is_reordered) = (frame_time + copy.delay, copy.is_reordered);
                let emission = Emission { sender, copy, receivers: receivers.clone() };
                let key = self.enqueue_frame(scheduled_time, QueuedFrame::Emission(emission));
                self.reordered_keys[sender].extend(is_reordered.then_some(key));
            }
        }
        for key in released_keys {
            if let Some(emission) = self.queue.remove(&key) {
                self.enqueue_frame(frame_time, emission);
            }
        }
    }

    /// Updates the links. The runtime handles the actions that concern one node.
    pub fn apply_action(&mut self, action: &TimelineAction) {
        match action {
            TimelineAction::Cut(pair) => drop(self.cut_links.insert(*pair)),
            TimelineAction::Restore(pair) => drop(self.cut_links.remove(pair)),
            TimelineAction::Partition(nodes) => {
                self.sequence_number += 1;
                nodes.iter().for_each(|node| self.partition_ids[*node] = self.sequence_number);
            }
            TimelineAction::Heal { network } => {
                let nodes = self.partition_ids.iter_mut().zip(&self.scenario.topology.nodes);
                nodes.filter(|(_, node)| node.network == *network).for_each(|(partition_id, _)| *partition_id = 0);
            }
            TimelineAction::Stop(_) | TimelineAction::Restart(_) | TimelineAction::Input(_) => {}
        }
    }

    pub fn next_scheduled_time(&self) -> Option<Timestamp> {
        self.queue.first_key_value().map(|((scheduled_time, _), _)| *scheduled_time)
    }

    /// Processes the frames that are scheduled up to `until`. `now` is the actual time, which may be later.
    pub fn process_queue(&mut self, until: Timestamp, now: Timestamp, arrivals: &mut Vec<FrameArrival>) {
        while let Some(entry) = self.queue.first_entry().filter(|entry| entry.key().0 <= until) {
            match entry.remove_entry() {
                ((scheduled_time, _), QueuedFrame::Emission(emission)) => {
                    self.emit_frame(emission, scheduled_time, now, arrivals);
                }
                (_, QueuedFrame::Delivery(node, frame)) => arrivals.push(FrameArrival::Node(node, frame)),
            }
        }
    }

    pub fn into_fault_logs(self) -> Vec<FaultLog> {
        self.fault_injector.logs
    }

    fn enqueue_frame(&mut self, scheduled_time: Timestamp, frame: QueuedFrame) -> QueueKey {
        self.sequence_number += 1;
        let key = (scheduled_time, self.sequence_number);
        if self.queue.len() < MAX_QUEUED_FRAMES {
            self.queue.insert(key, frame);
        } else {
            self.overflow_count += 1;
        }
        key
    }

    fn emit_frame(
        &mut self,
        Emission { sender, copy, receivers }: Emission,
        scheduled_time: Timestamp,
        now: Timestamp,
        arrivals: &mut Vec<FrameArrival>,
    ) {
        self.fault_injector.record_emission(&copy, scheduled_time, now);
        let frame = Rc::new(Frame { time: scheduled_time, ..copy.frame });
        self.emitted_counts[sender] += 1;
        if matches!(receivers, Receivers::AllExcept(_)) {
            self.capture_frame(sender, &frame, arrivals);
        }
        for link in &self.scenario.topology.nodes[sender].links {
            let is_receiver = match &receivers {
                Receivers::AllExcept(excluded_nodes) => !excluded_nodes.contains(&link.receiver),
                Receivers::Only(node) => *node == link.receiver,
            };
            if !(is_receiver
                && self.is_link_up(sender, link.receiver)
                && self.sample_delivery(link.delivery_probability, sender, link.receiver))
            {
                continue;
            }
            if link.delay == Duration::ZERO {
                arrivals.push(FrameArrival::Node(link.receiver, frame.clone()));
            } else {
                self.enqueue_frame(scheduled_time + link.delay, QueuedFrame::Delivery(link.receiver, frame.clone()));
            }
        }
    }

    fn capture_frame(&mut self, sender: NodeId, frame: &Frame, arrivals: &mut Vec<FrameArrival>) {
        let topology = &self.scenario.topology;
        for (index, sniffer) in topology.sniffers.iter().enumerate() {
            let is_on_channel =
                sniffer.channels.is_empty() || frame.channel.is_some_and(|channel| sniffer.channels.contains(&channel));
            if is_on_channel
                && sniffer.monitored_nodes.binary_search(&sender).is_ok()
                && self.sample_delivery(sniffer.delivery_probability, sender, topology.nodes.len() + index)
            {
                self.captured_counts[index] += 1;
                let captured_frame = Frame { number: self.captured_counts[index], ..frame.clone() };
                arrivals.push(FrameArrival::Sniffer(index as SnifferId, captured_frame));
            }
        }
    }

    fn is_link_up(&self, sender: NodeId, receiver: NodeId) -> bool {
        self.partition_ids[sender] == self.partition_ids[receiver]
            && !self.cut_links.contains(&[sender.min(receiver), sender.max(receiver)])
    }

    /// `receiver_index` is a node id, or the node count plus the index of a sniffer.
    fn sample_delivery(&self, probability: f64, sender: NodeId, receiver_index: usize) -> bool {
        let decision_key = [sender as u64, receiver_index as u64, self.emitted_counts[sender]];
        sample_bool(probability, self.seed, &decision_key)
    }
}

#[cfg(test)]
mod tests;
