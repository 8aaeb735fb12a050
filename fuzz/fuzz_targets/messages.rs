//! Broker messages. An agent's batches are also dissected and evaluated.
#![no_main]

use bus::messages::{Batch, BrokerMessage, Control, Packets, SerialFrame};
use slotwise_fuzz::{dissect_events, evaluate_outputs};

libfuzzer_sys::fuzz_target!(init: slotwise_fuzz::seed_corpora(), |body: &[u8]| {
    drop((Control::decode(body), serde_json::from_slice::<SerialFrame>(body)));
    if let Ok(packets) = Packets::decode(body) {
        let outputs = serde_json::Deserializer::from_slice(&packets.lines).into_iter().map_while(Result::ok);
        evaluate_outputs(body, &outputs.collect::<Vec<_>>());
    }
    if let Ok(batch) = Batch::decode(body) {
        evaluate_outputs(body, &dissect_events(batch.events.into_iter().map(|(sniffer, event)| (sniffer % 4, event))));
    }
});
