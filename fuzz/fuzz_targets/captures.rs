//! Capture files and their link-layer headers, with arbitrary timestamps and channels.
#![no_main]

use slotwise_fuzz::{dissect_events, evaluate_outputs};

libfuzzer_sys::fuzz_target!(init: slotwise_fuzz::seed_corpora(), |bytes: &[u8]| {
    if let Ok(reader) = frame::CaptureReader::new(bytes) {
        evaluate_outputs(bytes, &dissect_events(reader.take(1000).map(|event| (0, event))));
    }
});
