//! Runs every stream decoder on a byte slice, without I/O.

use frame::link_type::zep::{ZepClock, ZepPacket};
use frame::{Frame, Timestamp};

use super::serial::protocol::{READ_BYTES, SerialMessage, SerialProtocol};
use super::serial::{hdlc, nrf, openwsn, sensniff, spinel};
use super::zep_tcp::split_next_packet;

/// Returns the frames that each serial protocol and the ZEP-over-TCP decoder find in `bytes`.
///
/// # Panics
/// If a decoder consumes 0 bytes, or leaves `READ_BYTES` or more bytes unconsumed.
pub fn decode_stream(bytes: &[u8]) -> Vec<Frame> {
    let (mut rest, mut clock) = (bytes, ZepClock::for_live_source());
    let packets = std::iter::from_fn(|| split_next_packet(&mut rest).1);
    let zep_frames = packets
        .filter_map(ZepPacket::parse)
        .map(|zep| zep.to_frame(frame::Timestamp::UNIX_EPOCH, &mut clock))
        .collect();
    assert!(rest.len() < READ_BYTES);
    [
        zep_frames,
        decode_serial_stream(sensniff::Sensniff, bytes),
        decode_serial_stream(nrf::Nrf::default(), bytes),
        decode_serial_stream(openwsn::OpenWsn, bytes),
        decode_serial_stream(spinel::Spinel::default(), bytes),
        decode_serial_stream(spinel::Spinel::default(), &encode_spinel_session(bytes)),
    ]
    .concat()
}

/// Returns the responses that start a capture, then the parts of `bytes` between flags as messages with a valid CRC.
/// Random input would rarely pass these two checks.
fn encode_spinel_session(bytes: &[u8]) -> Vec<u8> {
    let responses: [&[u8]; 3] = [b"\x83\x06\x38\x02", b"\x84\x06\x21\x0b", b"\x85\x06\x37\x01"];
    let messages = responses.into_iter().chain(bytes.split(|byte| *byte == hdlc::FLAG));
    messages.flat_map(|message| hdlc::encode_frame(message, &[])).collect()
}

fn decode_serial_stream(mut protocol: impl SerialProtocol, mut rest: &[u8]) -> Vec<Frame> {
    let mut frames = Vec::new();
    while let Some((message, size)) = protocol.decode(rest, Timestamp::UNIX_EPOCH) {
        assert!(size > 0);
        rest = &rest[size..];
        if let SerialMessage::Frame(frame) = message {
            frames.push(frame);
        }
    }
    assert!(rest.len() < READ_BYTES);
    frames
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const TOKENS: [&[u8]; 15] = [
        b"\xc1\x1f\xfe\x72\x02",
        b"Snif",
        b"EX\x02\x01",
        b"\0\0",
        b"\x7e",
        b"\x7e\x80\x06\x71\x02\0",
        b"\x7d",
        b"\x12",
        b"\n",
        b"received: ",
        b"00",
        b" power: 1 lqi: 1 time: ",
        b"99999999999",
        b"\x1b[",
        &[b'x'; 1500],
    ];

    #[test]
    fn input_without_a_crc_reaches_the_spinel_frame_parser() {
        let frames = decode_stream(b"\x80\x06\x71\x05\0\x02\0\x2a\0\0\xc4\x80\0\0");
        assert_eq!(frames.iter().map(Frame::mac_frame).collect::<Vec<_>>(), [b"\x02\0\x2a"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn decoders_make_progress_and_use_bounded_buffers(chunks in prop::collection::vec(prop_oneof![
            prop::collection::vec(any::<u8>(), 0..9),
            prop::sample::select(&TOKENS).prop_map(<[u8]>::to_vec),
        ], 0..40)) {
            let bytes = chunks.concat();
            prop_assert!(decode_stream(&bytes).iter().all(|frame| frame.data.len() < bytes.len()));
        }
    }
}
