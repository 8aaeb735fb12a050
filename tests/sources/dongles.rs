use agent::SourceOptions;
use bus::messages::SnifferState;
use frame::{Duration, Frame, GapCause, TimeMark, Trailer};

use crate::firmware::*;
use crate::support::*;

fn encode_frames(frames: &[Frame], encode: impl Fn(&Frame) -> Vec<u8>) -> Vec<u8> {
    frames.iter().flat_map(encode).collect()
}

fn get_offsets(frames: &[Frame]) -> Vec<Duration> {
    frames.iter().map(|frame| frame.time - frames[0].time).collect()
}

#[test]
fn sensniff_sets_the_channel_and_tolerates_boot_noise_and_split_reads() {
    let (port, sent) = (FakePort::new(), read_first_frames(20));
    let mut dongle = port.connect_dongle();
    let mut reader = SourceReader::open(&port.format_source("sensniff", ",channel=20"));
    dongle.wait_for_command(&[SENSNIFF_PREFIX, b"\x84\0\x01\x14"].concat());
    let noise = b"Sniffer started\r\n\xc1\x1f\0";
    dongle.send_in_chunks(
        &[&noise[..], SENSNIFF_PREFIX, b"\x01\0\x01\x14", &encode_frames(&sent, encode_sensniff)].concat(),
    );
    let received = reader.read_frames(sent.len());
    assert_eq!(get_mac_frames(&received), get_mac_frames(&sent));
    let Frame { channel, rssi_dbm, lqi, timing, .. } = received[0];
    assert_eq!((channel, rssi_dbm, lqi, timing.mark), (Some(20), Some(-60), Some(106), TimeMark::Arrival));
    assert_eq!(reader.counters().noise_byte_count, noise.len() as u64);
}

#[test]
fn the_channel_is_set_again_after_a_sensniff_board_restarts() {
    let (port, sent) = (FakePort::new(), read_first_frames(3));
    let mut dongle = port.connect_dongle();
    let mut reader = SourceReader::open(&port.format_source("sensniff", ",channel=20"));
    let (set_channel_command, channel_response) = (b"\x84\0\x01\x14", [SENSNIFF_PREFIX, b"\x01\0\x01\x14"].concat());
    dongle.wait_for_command(set_channel_command);
    dongle.send(
        &[&channel_response[..], &encode_sensniff(&sent[0]), b"Starting Contiki-NG\r\n", &encode_sensniff(&sent[1])]
            .concat(),
    );
    dongle.wait_for_command(set_channel_command);
    dongle.send(&[channel_response, encode_sensniff(&sent[2])].concat());
    assert_eq!(get_mac_frames(&reader.read_frames(3)), get_mac_frames(&sent));
}

#[test]
fn a_sensniff_frame_that_lost_a_byte_is_noise_and_a_legacy_frame_is_read() {
    let (port, sent) = (FakePort::new(), read_first_frames(3));
    let mut dongle = port.connect_dongle();
    let mut reader = SourceReader::open(&port.format_source("sensniff", ""));
    let mut truncated = encode_sensniff(&sent[0]);
    truncated.remove(12);
    let legacy = [b"Snif", &encode_sensniff(&sent[2])[7..]].concat();
    dongle.send(&[truncated, encode_sensniff(&sent[1]), legacy].concat());
    assert_eq!(get_mac_frames(&reader.read_frames(2)), get_mac_frames(&sent[1..]));
}

#[test]
fn a_disconnected_dongle_is_reconnected_and_its_channel_is_set_again() {
    let (port, sent) = (FakePort::new(), read_first_frames(2));
    let mut dongle = port.connect_dongle();
    let mut reader = SourceReader::open(&port.format_source("sensniff", ",channel=15"));
    dongle.send(&encode_sensniff(&sent[0]));
    reader.read_frames(1);
    port.disconnect_dongle(dongle);
    assert_eq!(reader.wait_for_gap().cause, GapCause::Disconnected);
    assert_eq!(reader.state(), SnifferState::Silent);
    let mut dongle = port.connect_dongle();
    dongle.wait_for_command(b"\x84\0\x01\x0f");
    dongle.send(&encode_sensniff(&sent[1]));
    reader.wait_for_open();
    let received = reader.read_frames(1);
    assert_eq!((received[0].number, get_mac_frames(&received)), (2, get_mac_frames(&sent[1..])));
}

#[test]
fn nrf_preserves_intervals_across_a_counter_wrap_and_sends_sleep_on_stop() {
    let (port, sent) = (FakePort::new(), read_first_frames(40));
    let start_timestamp = sent[0].time;
    assert!(sent[39].time - start_timestamp > Duration::from_secs(2));
    let mut dongle = port.connect_dongle();
    let mut reader = SourceReader::open_with_options(
        &port.format_source("nrf", ""),
        &SourceOptions { channel: Some(25), ..SourceOptions::default() },
    );
    dongle.wait_for_command(b"channel 25\r\nchannel\r\nreceive\r\n");
    dongle.send(b"*** Booting nRF Connect SDK ***\r\n\x1b[1;32muart:~$ \x1b[m25\r\nreceived: 0200 pow");
    dongle.send_in_chunks(&encode_frames(&sent, |frame| encode_nrf(frame, start_timestamp)));
    let received = reader.read_frames(sent.len());
    assert_eq!(get_mac_frames(&received), get_mac_frames(&sent));
    assert_eq!(get_offsets(&received), get_offsets(&sent));
    assert_eq!((received[9].channel, received[9].trailer), (Some(25), Trailer::CheckedByRadio));
    reader.stop();
    dongle.wait_for_command(b"sleep\r\n");
}

#[test]
fn openwsn_decodes_both_escape_layers_and_skips_an_invalid_crc() {
    let (port, sent) = (FakePort::new(), read_first_frames(20));
    let mut dongle = port.connect_dongle();
    let mut reader = SourceReader::open(&port.format_source("openwsn", ",channel=20"));
    dongle.wait_for_command(b"\x7e\x43\x01\x01\x14\x05\xda\x7e");
    let mut corrupted = encode_openwsn(&sent[0]);
    corrupted[9] ^= 0x40;
    let with_xon = b"\x7e\x50\0\x01\x02\0\x11\x7d\x5e\x41\x2f\x12\x01\xcd\x36\x7e";
    dongle.send_in_chunks(&[&corrupted[..], with_xon, &encode_frames(&sent, encode_openwsn)].concat());
    let first = reader.read_frames(1).remove(0);
    assert_eq!((first.mac_frame(), first.channel), (&b"\x02\0\x7e"[..], Some(17)));
    assert_eq!(get_mac_frames(&reader.read_frames(sent.len())), get_mac_frames(&sent));
    assert_eq!(reader.counters().noise_byte_count, corrupted.len() as u64 - 1);
}

const SPINEL_RESET_NOTIFICATION: &[u8] = b"\x80\x06\0\x70";

/// Channel 19 is XOFF, so it must be escaped.
fn wait_for_spinel_start_command(dongle: &mut FakeDongle) {
    dongle.wait_for_command(&encode_spinel_messages(&[
        b"\x81\x02\x37",
        b"\x82\x03\x20\x01",
        b"\x83\x03\x38\x02",
        b"\x84\x03\x21\x13",
        b"\x85\x03\x37\x01",
    ]));
}

/// Opens a `spinel` source, and responds as an RCP that has just booted.
fn start_spinel_capture(port: &FakePort) -> (FakeDongle, SourceReader) {
    let mut dongle = port.connect_dongle();
    let reader = SourceReader::open(&port.format_source("spinel", ",channel=19"));
    wait_for_spinel_start_command(&mut dongle);
    dongle.send(&[encode_spinel_messages(&[SPINEL_RESET_NOTIFICATION]), encode_spinel_responses(19)].concat());
    (dongle, reader)
}

/// Encodes `frames` as an RCP that booted `uptime_seconds` before the first of them.
fn encode_spinel_frames(frames: &[Frame], uptime_seconds: i64) -> Vec<u8> {
    encode_frames(frames, |frame| encode_spinel(frame, frames[0].time - Duration::from_secs(uptime_seconds)))
}

#[test]
fn spinel_preserves_microsecond_intervals_and_disables_the_radio_on_stop() {
    let (port, sent) = (FakePort::new(), read_first_frames(40));
    let (mut dongle, mut reader) = start_spinel_capture(&port);
    // The counter exceeds 32 bits after the first second.
    dongle.send_in_chunks(&encode_spinel_frames(&sent, 4294));
    let received = reader.read_frames(sent.len());
    assert_eq!(get_mac_frames(&received), get_mac_frames(&sent));
    assert_eq!(get_offsets(&received), get_offsets(&sent));
    let Frame { channel, rssi_dbm, lqi, timing, trailer, .. } = received[9];
    assert_eq!((channel, rssi_dbm, lqi), (sent[9].channel, Some(-60), Some(200)));
    assert_eq!((timing.mark, timing.uncertainty_us, trailer), (TimeMark::Delimiter, 32, Trailer::CheckedByRadio));
    assert_eq!(reader.counters().noise_byte_count, 0);
    reader.stop();
    dongle.wait_for_command(&encode_spinel_messages(&[b"\x85\x03\x37\0", b"\x83\x03\x38\0", b"\x82\x03\x20\0"]));
}

#[test]
fn a_spinel_reset_is_a_gap_and_the_capture_restarts() {
    for is_notification_damaged in [false, true] {
        let (port, sent) = (FakePort::new(), read_first_frames(6));
        let (mut dongle, mut reader) = start_spinel_capture(&port);
        dongle.send(&encode_spinel_frames(&sent[..1], 60));
        let before_reset = reader.read_frames(1).remove(0);
        let notification = encode_spinel_messages(&[SPINEL_RESET_NOTIFICATION]);
        if is_notification_damaged {
            dongle.send(&notification[2..]);
            wait_for_spinel_start_command(&mut dongle);
            dongle.send(&encode_spinel_responses(19));
        } else {
            dongle.send(&notification);
        }
        let gap = reader.wait_for_gap();
        assert_eq!(gap.cause, GapCause::Disconnected);
        assert_contains(&gap.detail, "its firmware was reset");
        wait_for_spinel_start_command(&mut dongle);
        dongle.send(&[encode_spinel_responses(19), encode_spinel_frames(&sent[1..], 1)].concat());
        let received = reader.read_frames(5);
        assert_eq!(get_mac_frames(&received), get_mac_frames(&sent[1..]));
        assert_eq!(get_offsets(&received), get_offsets(&sent[1..]));
        assert!(received[0].time > before_reset.time);
    }
}

#[test]
fn damaged_spinel_messages_are_noise_and_do_not_affect_other_frames() {
    let (port, sent) = (FakePort::new(), read_first_frames(7));
    let (mut dongle, mut reader) = start_spinel_capture(&port);
    let encode = |frame: &Frame| encode_spinel(frame, sent[0].time - Duration::from_secs(1));
    let valid = encode(&sent[0]);
    let damaged_messages = [
        ("a flipped bit", [&valid[..3], &[valid[3] ^ 1], &valid[4..]].concat()),
        ("a lost byte", [&valid[..3], &valid[4..]].concat()),
        ("no end", valid[..12].to_vec()),
        ("an escape before the flag", b"\x7e\x80\x06\x7d".to_vec()),
        ("no flag in 5000 bytes", vec![b'x'; 5000]),
        ("a PSDU length beyond the message", encode_spinel_messages(&[b"\x80\x06\x71\xff\0\x02\0\x2a"])),
    ];
    dongle.send(&valid);
    let mut received = reader.read_frames(1);
    for ((description, damaged), frame) in damaged_messages.iter().zip(&sent[1..]) {
        let previous_count = reader.counters().noise_byte_count;
        dongle.send(&[&damaged[..], &encode(frame)].concat());
        received.extend(reader.read_frames(1));
        // The count includes the flag that ends the damaged message, and no other flag.
        let expected_count = damaged.iter().filter(|byte| **byte != 0x7e).count() as u64 + 1;
        assert_eq!(reader.counters().noise_byte_count - previous_count, expected_count, "{description}");
    }
    assert_eq!(get_mac_frames(&received), get_mac_frames(&sent));
    assert_eq!(get_offsets(&received), get_offsets(&sent));
}

#[test]
fn spinel_delivers_no_frame_until_every_setting_is_confirmed() {
    let (port, sent) = (FakePort::new(), read_first_frames(2));
    let mut dongle = port.connect_dongle();
    let mut reader = SourceReader::open(&port.format_source("spinel", ",channel=19"));
    let responses_without_phy: &[&[u8]] = &[b"\x83\x06\0\x04", b"\x84\x06\0\x04", b"\x85\x06\x37\x01"];
    let responses_without_promiscuous_mode: &[&[u8]] = &[b"\x83\x06\0\x02", b"\x84\x06\x21\x13", b"\x85\x06\x37\x01"];
    for responses in [responses_without_phy, responses_without_promiscuous_mode] {
        wait_for_spinel_start_command(&mut dongle);
        dongle.send(&[encode_spinel_messages(responses), encode_spinel_frames(&sent[..1], 1)].concat());
    }
    wait_for_spinel_start_command(&mut dongle);
    reader.wait_for_diagnostic("no RCP has confirmed promiscuous mode");
    dongle.send(&[encode_spinel_responses(19), encode_spinel_frames(&sent[1..], 2)].concat());
    assert_eq!(get_mac_frames(&reader.read_frames(1)), get_mac_frames(&sent[1..]));
}

#[test]
fn spinel_skips_receive_errors_and_does_not_report_unknown_metadata() {
    let port = FakePort::new();
    let (mut dongle, mut reader) = start_spinel_capture(&port);
    let log_message = b"\x80\x06\x74text\0";
    let receive_error = b"\x80\x06\x71\0\0\0\x80\0\0\x0a\0\0\0\0\0\0\0\0\0\0\0\x01\0\x11";
    let bad_fcs = b"\x80\x06\x71\x05\0\x02\0\x01\0\0\xc4\x80\x04\0";
    let zero_timestamp = b"\x80\x06\x71\x05\0\x02\0\x02\0\0\x7f\x80\0\0\x0a\0\0\0\0\0\0\0\0\0\0\0\x01\0\0";
    let no_phy_data = b"\x80\x06\x71\x05\0\x02\0\x03\0\0\x7f\x80\0\0";
    dongle.send(&encode_spinel_messages(&[log_message, receive_error, bad_fcs, zero_timestamp, no_phy_data]));
    let received = reader.read_frames(2);
    assert_eq!(get_mac_frames(&received), [b"\x02\0\x02", b"\x02\0\x03"]);
    for Frame { channel, rssi_dbm, lqi, timing, .. } in received {
        assert_eq!((channel, rssi_dbm, lqi, timing.mark), (Some(19), None, None, TimeMark::Arrival));
    }
    assert_eq!(reader.counters().noise_byte_count, 0);
}

#[test]
fn a_channel_that_the_radio_rejects_is_a_fatal_error() {
    for (kind, response, expected) in [
        ("sensniff", [SENSNIFF_PREFIX, b"\x7f\0\0"].concat(), "rejected channel 12"),
        ("nrf", b"11\r\n".to_vec(), "rejected channel 12 and stays on channel 11"),
        ("spinel", encode_spinel_responses(11), "rejected channel 12 and stays on channel 11"),
        ("spinel", encode_spinel_messages(&[b"\x83\x06\x38\x02", b"\x84\x06\0\x03"]), "rejected channel 12;"),
    ] {
        let port = FakePort::new();
        let mut dongle = port.connect_dongle();
        let mut reader = SourceReader::open(&port.format_source(kind, ",channel=12"));
        dongle.send(&response);
        assert_contains(&reader.wait_for_failure(), expected);
    }
}

#[test]
fn errors_for_a_missing_or_busy_port_and_an_invalid_channel_include_a_remedy() {
    let port = FakePort::new();
    assert_contains(&get_open_error(&port.format_source("nrf", "")), "connect the dongle");
    let _dongle = port.connect_dongle();
    assert_contains(&get_open_error(&port.format_source("nrf", ",channel=27")), "from 11 to 26");
    assert_contains(&get_open_error(port.format_source("", "").trim_start_matches(':')), "specify its firmware");
    let _first_reader = SourceReader::open(&port.format_source("nrf", ""));
    assert_contains(&get_open_error(&port.format_source("nrf", "")), "busy");
}

#[test]
fn an_idle_dongle_sends_clock_events_and_has_a_diagnostic() {
    let port = FakePort::new();
    let mut dongle = port.connect_dongle();
    let mut reader = SourceReader::open(&port.format_source("sensniff", ""));
    assert!(reader.wait_for_event(as_clock) < reader.wait_for_event(as_clock));
    dongle.send(b"garbage");
    reader.wait_for_diagnostic("no Sensniff firmware has responded");
    reader.wait_for_diagnostic("received 7 bytes");
    dongle.send(&[SENSNIFF_PREFIX, b"\x01\0\x01\x1a"].concat());
    reader.wait_for_diagnostic("listens on channel 26");
}
