//! Decodes `frames` messages into sniffer events: checks the sender, drops duplicates and counts lost frames.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use bus::messages::{Batch, Control, DecodeError, SerialFrame};
use bus::topology::{SERIAL_FRAME_KEY, TOPIC_EXCHANGE};
use bus::{Delivery, Name, Principal};
use frame::{Event, Frame, Gap, GapCause, Sniffer, SnifferId, TimeMark, Timestamp, Timing};

use super::sniffer_registry::{SnifferEvents, SnifferRegistry};

/// The maximum number of runs (state directories) of one agent in a session.
const MAX_RUNS: usize = 256;
/// The maximum PSDU size of any IEEE 802.15.4 PHY.
const MAX_SERIAL_FRAME_BYTES: usize = 2047;
const MICROS_PER_SECOND: u32 = 1_000_000;

#[derive(Default)]
pub(super) struct MessageDecoder {
    pub registry: SnifferRegistry,
    runs: BTreeMap<Name, BTreeMap<u64, AgentRun>>,
    serial_agents: BTreeMap<Name, SerialAgent>,
}

#[derive(Default)]
struct AgentRun {
    last_sequence: Option<u64>,
    frame_count: u64,
    /// Maps the agent's local sniffer ids to the session's ids.
    sniffer_ids: BTreeMap<SnifferId, SnifferId>,
}

struct SerialAgent {
    sniffer_id: SnifferId,
    frame_count: u64,
    last_timestamp: Timestamp,
}

impl MessageDecoder {
    /// Appends the events of `delivery` to `output_events`. Returns `Some` for a control message from the manager.
    pub fn decode_delivery(
        &mut self,
        delivery: &Delivery,
        output_events: &mut SnifferEvents,
    ) -> Result<Option<Control>, DecodeError> {
        match (delivery.topic_routing_key(TOPIC_EXCHANGE), &delivery.sender) {
            (Some(routing_key), _) => self.process_serial_frame(routing_key, delivery.body(), output_events)?,
            (None, Some(Principal::Agent(agent))) => self.process_batch(agent, delivery.decode()?, output_events)?,
            (None, Some(Principal::Manager)) => {
                let control = delivery.decode()?;
                if control == Control::Tick {
                    self.registry.process_tick(output_events);
                }
                return Ok(Some(control));
            }
            (None, _) => return Err(DecodeError::Unexpected),
        }
        Ok(None)
    }

    fn process_batch(
        &mut self,
        agent: &Name,
        batch: Batch,
        output_events: &mut SnifferEvents,
    ) -> Result<(), DecodeError> {
        let runs = self.runs.entry(agent.clone()).or_default();
        if runs.len() == MAX_RUNS && !runs.contains_key(&batch.run_id) {
            return Err(DecodeError::LimitExceeded(MAX_RUNS, "state directories per agent"));
        }
        let run = runs.entry(batch.run_id).or_default();
        if run.last_sequence >= Some(batch.sequence) {
            return Ok(());
        }
        let mut lost_count = batch.frames_before.saturating_sub(run.frame_count);
        run.last_sequence = Some(batch.sequence);
        run.frame_count = batch.frames_before.saturating_add(batch.frame_count());
        let mut result = Ok(());
        for (local_id, event) in batch.events {
            let existing_id = run.sniffer_ids.get(&local_id).copied();
            let registration = match (&event, existing_id) {
                (Event::Open(sniffer), _) => self.registry.register_sniffer(agent, existing_id, sniffer, output_events),
                (_, Some(id)) => Ok(id),
                // The open event was lost, so the sniffer's filter is unknown. The gap below reports the lost frames.
                (_, None) => self.registry.register_sniffer(agent, None, &Sniffer::default(), output_events),
            };
            // If one sniffer exceeds a limit, the events of the other sniffers in the batch are still forwarded.
            let Ok(id) = registration else {
                result = registration.map(drop);
                continue;
            };
            if existing_id != Some(id) {
                run.sniffer_ids.insert(local_id, id);
            }
            if lost_count > 0 {
                let frames = Some(std::mem::take(&mut lost_count));
                let detail = "the dissector did not receive them".to_owned();
                let gap = Gap { cause: GapCause::LostInTransit, frame_count: frames, detail };
                self.registry.forward_event(id, Event::Gap(gap), output_events);
            }
            self.registry.forward_event(id, event, output_events);
        }
        result
    }

    /// F-Interop's agent sets no `user_id`. The broker checks the name in `routing_key` against topic permissions.
    fn process_serial_frame(
        &mut self,
        routing_key: &str,
        body: &[u8],
        output_events: &mut SnifferEvents,
    ) -> Result<(), DecodeError> {
        let name = routing_key
            .strip_prefix("fromAgent.")
            .and_then(|key| key.strip_suffix(SERIAL_FRAME_KEY)?.strip_suffix('.'));
        let agent: Name = name.and_then(|name| name.parse().ok()).ok_or(DecodeError::Unexpected)?;
        let SerialFrame { data, timestamp } = serde_json::from_slice(body)?;
        if data.len() > MAX_SERIAL_FRAME_BYTES {
            return Err(DecodeError::LimitExceeded(MAX_SERIAL_FRAME_BYTES, "bytes per frame"));
        }
        let serial_agent = match self.serial_agents.entry(agent) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let sniffer_id = self.registry.register_serial_agent(entry.key(), output_events)?;
                entry.insert(SerialAgent { sniffer_id, frame_count: 0, last_timestamp: Timestamp::UNIX_EPOCH })
            }
        };
        serial_agent.frame_count += 1;
        if let Some(seconds) = timestamp {
            serial_agent.last_timestamp = Timestamp::from_micros((seconds * f64::from(MICROS_PER_SECOND)) as i64);
        }
        let timing = Timing { mark: TimeMark::Arrival, uncertainty_us: MICROS_PER_SECOND };
        let frame = Frame {
            number: serial_agent.frame_count,
            time: serial_agent.last_timestamp,
            timing,
            data,
            ..Frame::default()
        };
        self.registry.forward_event(serial_agent.sniffer_id, Event::Frame(frame), output_events);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn send_batch(decoder: &mut MessageDecoder, agent: &str, sequence: u64, frames_before: u64) -> SnifferEvents {
        let open_event = Event::Open(Sniffer { name: "other name".into(), ..Sniffer::default() });
        let events = vec![(0, open_event), (0, Event::Frame(Frame::default()))];
        let mut output_events = SnifferEvents::new();
        let batch = Batch { run_id: 1, sequence, frames_before, events };
        decoder.process_batch(&agent.parse().unwrap(), batch, &mut output_events).unwrap();
        output_events
    }

    #[test]
    fn a_duplicate_batch_is_dropped_and_a_missing_batch_is_counted() {
        let mut decoder = MessageDecoder::default();
        assert_eq!(send_batch(&mut decoder, "a", 0, 0).len(), 2);
        assert_eq!(send_batch(&mut decoder, "a", 0, 0), []);
        assert!(matches!(send_batch(&mut decoder, "a", 1, 1)[..], [(0, Event::Frame(_))]));
        let after_loss = send_batch(&mut decoder, "a", 3, 9);
        assert!(matches!(after_loss[..], [(0, Event::Gap(Gap { frame_count: Some(7), .. })), (0, Event::Frame(_))]));
    }

    #[test]
    fn each_agent_has_its_user_name_and_its_own_sequence_numbers() {
        let mut decoder = MessageDecoder::default();
        send_batch(&mut decoder, "a", 100, 0);
        let events = send_batch(&mut decoder, "b", 0, 0);
        let [(1, Event::Open(sniffer)), (1, Event::Frame(_))] = &events[..] else { panic!("{events:?}") };
        assert_eq!((sniffer.name.as_str(), sniffer.site.as_str()), ("b", "b"));
    }
}
