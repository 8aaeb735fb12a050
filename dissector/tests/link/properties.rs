//! Properties that hold for any input.

use dissector::field::Field;
use dissector::{Packet, export_frame};
use frame::{Duration, Event, Frame, Trailer};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use trace::Trace;

use crate::support::*;

fn build_proptest_config(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

fn any_timestamp() -> impl Strategy<Value = frame::Timestamp> {
    prop_oneof![any::<i64>(), Just(i64::MIN), Just(i64::MAX), -100_000..100_000_i64]
        .prop_map(frame::Timestamp::from_micros)
}

fn any_event() -> impl Strategy<Value = Event> {
    let trailers = [Trailer::None, Trailer::Fcs16, Trailer::Fcs32, Trailer::Ti, Trailer::Undeclared];
    let parts = (prop::collection::vec(any::<u8>(), 0..48), any_timestamp(), prop::sample::select(trailers.to_vec()));
    let frame =
        (parts, any::<(u64, bool, Option<u64>)>()).prop_map(|((data, time, trailer), (number, truncated, asn))| {
            Event::Frame(Frame { number, time, trailer, truncated, asn, data, ..Frame::default() })
        });
    let clock = any_timestamp().prop_map(|time| Event::Clock { time });
    prop_oneof![20 => frame, 2 => clock, 1 => Just(Event::Silent), 1 => Just(Event::Close)]
}

fn round_trips_through_json(packet: &Packet) -> bool {
    let mut json = Vec::new();
    packet.write_json(&mut json);
    json == serde_json::to_vec(packet).unwrap() && serde_json::from_slice::<Packet>(&json).unwrap() == *packet
}

#[test]
fn recorded_packets_round_trip_through_json() {
    for name in ["contiki-ng/control-sixp.pcap", "openwsn/line.pcap", "openwsn/secure-join.pcap"] {
        assert!(dissect_frames(read_capture(name)).iter().all(round_trips_through_json), "{name}");
    }
}

proptest! {
    #![proptest_config(build_proptest_config(24))]

    #[test]
    fn arbitrary_events_cause_no_panic(events in prop::collection::vec((0..3_u16, any_event()), 0..60)) {
        let events = [build_open_event(0, true), build_open_event(1, false)].into_iter().chain(events);
        for packet in extract_packets(dissect_events(events, &build_contiki_config())) {
            prop_assert!(round_trips_through_json(&packet));
            prop_assert!(export_frame(&packet).data.starts_with(&packet.raw) && !packet.to_string().is_empty());
        }
    }

    #[test]
    fn mutated_frames_are_not_lost_and_cause_no_panic(
        is_secured: bool,
        sniffers in 1..3_u16,
        bytes in prop::collection::vec(any::<(usize, usize, u8)>(), 0..30),
        times in prop::collection::vec((any::<usize>(), any_timestamp()), 0..4),
    ) {
        let mut trace = if is_secured { Trace::secured() } else { Trace::tsch() };
        trace.trailer = Trailer::None;
        add_traffic(&mut trace, 3);
        let mut frames = trace.frames();
        let count = frames.len();
        for (frame_index, index, byte) in bytes {
            let data = &mut frames[frame_index % count].data;
            let index = index % data.len();
            data[index] = byte;
        }
        for (start_index, time) in times {
            let step: Duration = time - frame::Timestamp::UNIX_EPOCH;
            frames[start_index % count..].iter_mut().for_each(|frame| shift_frame(frame, step));
        }
        let captured = frames.iter().flat_map(|frame| (0..sniffers).map(|id| (id, Event::Frame(frame.clone()))));
        let events = (0..sniffers).map(|id| build_open_event(id, true)).chain(captured);
        let packets = extract_packets(dissect_events(events, &trace.settings.dissector));
        prop_assert!((count..=count * usize::from(sniffers)).contains(&packets.len()));
        prop_assert!(packets.iter().all(round_trips_through_json));
    }
}
