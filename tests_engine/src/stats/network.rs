//! Collects the statistics of one network.

use std::collections::BTreeMap;

use dissector::Address;
use dissector::packet::Kind;
use frame::Timestamp;

use super::bias::{CaptureBiases, is_significant};
use super::flows::{FlowTable, ForwardingCounts, MAX_FLOWS};
use super::follow::PacketFollower;
use super::links::{LinkTable, MAX_CHANNELS, MAX_LINKS};
use super::packets::{MAX_OPEN_PACKETS, PacketTracker, read_flow_addresses};
use super::radio::{RadioTable, RadioUsage};
use super::{BiasCause, NetworkStatistics, NodeStatistics, PacketPath, Statistics, compute_ratio};
use crate::findings::ASSUMPTIONS;
use crate::math::round_to_thousandths;
use crate::model::link::MAX_NODES;
use crate::model::{Network, NodeId, ObservedFrame};

#[derive(Default)]
pub(super) struct NetworkCollector {
    id: u32,
    restart_count: u32,
    frame_count: u64,
    encrypted_frame_count: u64,
    truncated_frame_count: u64,
    start_time: Timestamp,
    end_time: Timestamp,
    links: LinkTable,
    radios: RadioTable,
    packets: PacketTracker,
    /// The packets that `packets` has closed.
    flows: FlowTable,
    follower: Option<PacketFollower>,
}

impl NetworkCollector {
    pub fn new(id: u32, restart_count: u32, followed_frame: Option<u64>) -> Self {
        Self { id, restart_count, follower: followed_frame.map(PacketFollower::new), ..Self::default() }
    }

    pub fn observe_frame(&mut self, observed: &ObservedFrame<'_>, network: &Network) {
        let packet = observed.packet;
        if self.frame_count == 0 {
            (self.start_time, self.end_time) = (packet.time, packet.time);
        }
        self.frame_count += 1;
        self.end_time = self.end_time.max(packet.time);
        self.encrypted_frame_count += u64::from(packet.kind == Kind::Encrypted);
        self.truncated_frame_count += u64::from(packet.radio.truncated == Some(true));
        if packet.mac.is_none() {
            let addresses = packet.ipv6.as_deref().and_then(read_flow_addresses);
            return addresses.into_iter().for_each(|addresses| self.flows.record_bare_packet(addresses));
        }
        self.links.observe_frame(observed);
        self.radios.observe_frame(observed, network);
        self.packets.observe_frame(observed, network);
        if let Some(follower) = &mut self.follower {
            follower.observe_frame(observed);
        }
        while let Some(closed) = self.packets.pop_closed_packet(packet.time) {
            self.flows.record_packet(&closed, self.end_time);
            if let Some(follower) = &mut self.follower {
                follower.record_closed_packet(closed);
            }
        }
    }

    /// `has_reported_loss` is whether a sniffer of the site reported a gap or a filter.
    pub fn build_path(&self, network: &Network, has_reported_loss: bool) -> Option<PacketPath> {
        let biases = self.find_biases(network, has_reported_loss);
        self.follower.as_ref()?.build_path(
            self.packets.open_packets(),
            (self.id, &network.link),
            self.end_time,
            &biases,
        )
    }

    /// Returns the rows of this network, without names. `has_reported_loss` is as for [`Self::build_path`].
    pub fn build_statistics(&self, network: &Network, has_reported_loss: bool) -> Statistics {
        let mut flows = self.flows.clone();
        self.packets.open_packets().for_each(|packet| flows.record_packet(packet, self.end_time));
        let biases = self.find_biases(network, has_reported_loss);
        let mut statistics = Statistics {
            warnings: self.list_reached_limits(&flows, network),
            links: self.links.summarize_links(self.id, &network.link, &biases),
            flows: flows.summarize_flows(self.id, self.links.has_acks, &biases),
            nodes: self.summarize_nodes(&flows, network, &biases),
            channels: self.links.summarize_channels(self.id, &biases),
            ..Statistics::default()
        };
        let causes = (statistics.links.iter().flat_map(|row| &row.biased_by))
            .chain(statistics.flows.iter().flat_map(|row| &row.biased_by))
            .chain(statistics.nodes.iter().flat_map(|row| &row.biased_by))
            .chain(statistics.channels.iter().flat_map(|row| &row.biased_by));
        statistics.networks.push(NetworkStatistics {
            network: self.id,
            restarts: self.restart_count,
            replaced: network.is_replaced,
            frames: self.frame_count,
            start_time: self.start_time,
            end_time: self.end_time,
            biases: biases.describe_causes(causes.copied().collect()),
            site: None,
            pan: network.pan,
            sniffer_loss: estimate_sniffer_loss(network),
        });
        statistics
    }

    fn find_biases(&self, network: &Network, has_reported_loss: bool) -> CaptureBiases {
        CaptureBiases {
            has_sniffer_loss: has_reported_loss
                || network.link.estimate_capture_share().may_be_scanned
                || estimate_sniffer_loss(network).is_some_and(|loss| loss > ASSUMPTIONS.negligible_loss_share),
            encrypted_frame_count: self.encrypted_frame_count,
            truncated_frame_count: self.truncated_frame_count,
        }
    }

    fn list_reached_limits(&self, flows: &FlowTable, network: &Network) -> Vec<String> {
        let limits = [
            (MAX_NODES, "nodes", network.link.node_limit_frame_count(), "frames of other nodes are omitted"),
            (MAX_LINKS, "links", self.links.link_limit_frame_count, "frames of other links are omitted"),
            (MAX_CHANNELS, "channels", self.links.channel_limit_frame_count, "frames on other channels are omitted"),
            (MAX_FLOWS, "flows", flows.limit_packet_count, "packets of other flows are omitted"),
            (MAX_OPEN_PACKETS, "tracked packets", self.packets.limit_packet_count, "packets may be counted twice"),
        ];
        let describe_limit = |(limit, subject, count, effect)| {
            format!("network {} reached the limit of {limit} {subject}: {count} {effect}", self.id)
        };
        limits.into_iter().filter(|(_, _, count, _)| *count > 0).map(describe_limit).collect()
    }

    fn summarize_nodes(&self, flows: &FlowTable, network: &Network, biases: &CaptureBiases) -> Vec<NodeStatistics> {
        let link = &network.link;
        // A node that the model merged into another has the address of that node.
        let mut totals: BTreeMap<Address, (RadioUsage, ForwardingCounts)> = BTreeMap::new();
        for (node, usage) in self.radios.nodes.iter() {
            let (total_usage, total_counts) = totals.entry(link.address(node)).or_default();
            total_usage.merge(*usage, self.end_time);
            total_counts.merge(flows.routers.get(node).copied().unwrap_or_default());
        }
        let summarize_node = |node: NodeId| {
            let (address, activity) = (link.address(node), link.activity(node));
            let (usage, counts) = totals.get(&address).copied().unwrap_or_default();
            let received_count = counts.forwarded_count + counts.dropped_count;
            let is_forwarding_known = flows.has_hops && activity.frame_count > 0;
            let is_reception_known = is_forwarding_known && (activity.ack_count > 0 || counts.unconfirmed_count == 0);
            let (duty_cycle, transmit_duty_cycle) =
                self.radios.estimate_duty_cycles(node, &usage, network, self.end_time);
            let drift_ppm = link.drift_ppm(node);
            let retransmission_rate = compute_ratio(activity.retransmission_count, activity.unicast_count);
            let has_lossy_link = retransmission_rate > Some(ASSUMPTIONS.max_drift_retransmission_rate);
            NodeStatistics {
                network: self.id,
                address,
                frames: activity.frame_count,
                biased_by: biases.list_packet_causes([
                    (BiasCause::MissingAcks, is_significant(counts.unconfirmed_count, received_count)),
                    (BiasCause::UnknownCells, duty_cycle.is_some() && usage.has_unknown_cells()),
                    (BiasCause::LinkLoss, drift_ppm.is_some() && has_lossy_link),
                ]),
                name: None,
                received: is_reception_known.then_some(received_count),
                forwarded: is_forwarding_known.then_some(counts.forwarded_count),
                forwarding_ratio: compute_ratio(counts.forwarded_count, received_count).filter(|_| is_reception_known),
                parent_changes: network.routing.node(node).and_then(|rpl_node| rpl_node.parent_change_count),
                drift_ppm,
                duty_cycle,
                transmit_duty_cycle,
                rssi_dbm: usage.rssi.summarize(),
            }
        };
        let mut nodes: Vec<_> = link.nodes().map(summarize_node).collect();
        nodes.sort_by_key(|node| node.address);
        nodes
    }
}

fn estimate_sniffer_loss(network: &Network) -> Option<f64> {
    let share = network.link.estimate_capture_share();
    share.is_measured.then(|| round_to_thousandths(1.0 - share.total()))
}
