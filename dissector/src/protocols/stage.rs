//! The pipeline stage that decodes frame payloads and keeps its outputs in order.

use std::collections::VecDeque;
use std::ops::Range;

use frame::Timestamp;

use super::cojp;
use super::decoder::{Decoder, DeferredDecode};
use super::frame_info::FrameInfo;
use crate::{DissectorConfig, LinkKey, Output, Packet};

/// The limit on outputs queued behind a deferred packet.
const MAX_DEFERRED_OUTPUTS: usize = 4096;

/// The stage after the MAC layer. It keeps the contexts, reassembly buffers and join state of each network.
pub(crate) struct PayloadStage {
    decoder: Decoder,
    /// Decodes frames before `decoder` does, only to extract link keys. `None` if no PSK is configured.
    key_probe: Option<Decoder>,
    /// The items not decoded yet, each with the range of its payload in `payloads`.
    inputs: Vec<(Output, Range<usize>)>,
    payloads: Vec<u8>,
    /// A deferred packet and all outputs after it.
    deferred_outputs: VecDeque<(Output, Option<DeferredDecode>)>,
}

impl PayloadStage {
    pub(crate) fn new(config: &DissectorConfig) -> Self {
        let key_probe = (!config.psks.is_empty()).then(|| Decoder::for_key_probe(config));
        let (inputs, payloads, deferred_outputs) = Default::default();
        Self { decoder: Decoder::new(config), key_probe, inputs, payloads, deferred_outputs }
    }

    /// Decodes `payload` ahead of the ordered output. Returns the link keys if it completes a Join Response.
    pub(crate) fn probe_link_keys(&mut self, packet: &Packet, payload: &[u8]) -> Vec<LinkKey> {
        let (Some(key_probe), Some(frame_info)) = (&mut self.key_probe, FrameInfo::from_packet(packet, payload)) else {
            return Vec::new();
        };
        let mut probe_packet = Packet::default();
        match packet.mac {
            Some(_) => drop(key_probe.decode_lowpan(&frame_info, payload, &mut probe_packet)),
            None => key_probe.decode_ipv6(&frame_info, payload, &mut probe_packet),
        }
        key_probe.notices.clear();
        probe_packet.cojp.as_deref().map(cojp::extract_link_keys).unwrap_or_default()
    }

    /// Copies `payload` and returns its range for [`Self::push`]. `payload` is the plaintext after a data frame's IEs,
    /// or the IPv6 packet if there is no MAC frame.
    pub(crate) fn store_payload(&mut self, payload: &[u8]) -> Range<usize> {
        let start = self.payloads.len();
        self.payloads.extend_from_slice(payload);
        start..self.payloads.len()
    }

    pub(crate) fn push(&mut self, packet: Box<Packet>, payload: Range<usize>) {
        self.inputs.push((Output::Packet(packet), payload));
    }

    /// Queues a notice or a time update after the packets pushed before it.
    pub(crate) fn push_output(&mut self, output: Output) {
        self.inputs.push((output, 0..0));
    }

    /// Decodes the pushed packets and emits them in order. A packet may be deferred until its context is known.
    pub(crate) fn emit_outputs(&mut self, outputs: &mut Vec<Output>) {
        let mut inputs = std::mem::take(&mut self.inputs);
        for (mut output, payload) in inputs.drain(..) {
            let deferred = match &mut output {
                Output::Packet(packet) if !payload.is_empty() => self.decode_payload(packet, payload),
                _ => None,
            };
            self.enqueue_output(output, deferred, outputs);
        }
        self.inputs = inputs;
        self.payloads.clear();
    }

    pub(crate) fn finish(&mut self, outputs: &mut Vec<Output>) {
        self.emit_outputs(outputs);
        self.release_outputs(Timestamp::MAX, outputs);
    }

    fn decode_payload(&mut self, packet: &mut Packet, payload: Range<usize>) -> Option<DeferredDecode> {
        let payload = &self.payloads[payload];
        let (frame_info, mut deferred) = (FrameInfo::from_packet(packet, payload)?, None);
        match packet.mac {
            Some(_) => deferred = self.decoder.decode_lowpan(&frame_info, payload, packet),
            None => self.decoder.decode_ipv6(&frame_info, payload, packet),
        }
        if !self.decoder.notices.is_empty() {
            self.deferred_outputs.extend(self.decoder.notices.drain(..).map(|notice| (notice, None)));
        }
        deferred
    }

    fn enqueue_output(&mut self, output: Output, deferred: Option<DeferredDecode>, outputs: &mut Vec<Output>) {
        if deferred.is_none() && self.deferred_outputs.is_empty() {
            return outputs.push(output);
        }
        let now = match &output {
            Output::Packet(packet) => packet.time,
            Output::Time { time, .. } => *time,
            _ => Timestamp::MIN,
        };
        self.deferred_outputs.push_back((output, deferred));
        self.release_outputs(now, outputs);
    }

    fn release_outputs(&mut self, now: Timestamp, outputs: &mut Vec<Output>) {
        loop {
            let now = if self.deferred_outputs.len() > MAX_DEFERRED_OUTPUTS { Timestamp::MAX } else { now };
            let Some(first) = self.deferred_outputs.front_mut() else { return };
            if let (Output::Packet(packet), Some(deferred)) = first {
                let is_ready = self.decoder.retry_decode(packet, deferred, now);
                outputs.append(&mut self.decoder.notices);
                if !is_ready {
                    return;
                }
            }
            outputs.extend(self.deferred_outputs.pop_front().map(|(output, _)| output));
        }
    }
}
