//! Tests the protocols above the MAC layer through the complete dissector.
#![allow(clippy::unwrap_used, clippy::panic)]

mod compression;
mod contexts;
mod join;
mod messages;
mod properties;
mod reassembly;

use dissector::packet::Layer;
use dissector::{Address, Output, Packet};
use trace::ip::dis;
use trace::{A, B, Trace};

fn decode_packets(trace: &Trace) -> Vec<Packet> {
    let packet = |output| if let Output::Packet(packet) = output { Some(*packet) } else { None };
    trace.dissect().into_iter().filter_map(packet).collect()
}

fn decode_last_packet(trace: &Trace) -> Packet {
    decode_packets(trace).pop().unwrap()
}

/// A trace in which a valid checksum has confirmed that the network uses 6LoWPAN.
fn create_network() -> Trace {
    let mut trace = Trace::csma();
    trace.broadcast(B, dis(2));
    trace
}

/// Decodes `payload` as a data frame from `B` to `A`.
fn decode_payload(payload: impl Into<Vec<u8>>) -> Packet {
    let mut trace = create_network();
    trace.data(B, A, payload);
    decode_last_packet(&trace)
}

/// The value at the dotted `path` in the JSON of `packet`, as text.
fn get_field_text(packet: &Packet, path: &str) -> String {
    let json = serde_json::to_value(packet).unwrap();
    let value = json.pointer(&format!("/{}", path.replace('.', "/"))).unwrap_or(&serde_json::Value::Null);
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// `fields` is a space-separated list of `path=value` pairs.
#[track_caller]
fn assert_fields(packet: &Packet, fields: &str) {
    for (path, expected) in fields.split_whitespace().map(|field| field.split_once('=').unwrap()) {
        assert_eq!(get_field_text(packet, path), expected, "{path} of {}", serde_json::to_string(packet).unwrap());
    }
}

#[track_caller]
fn assert_malformed(packet: &Packet, layer: Layer, offset: u16, expected_text: &str) {
    let [error] = &packet.errors[..] else { panic!("expected one error, found {:?}", packet.errors) };
    assert!((error.layer, error.offset) == (layer, offset) && error.message.contains(expected_text), "{error:?}");
}

const SHORT_ADDRESS: Address = Address::Short(0x1234);
