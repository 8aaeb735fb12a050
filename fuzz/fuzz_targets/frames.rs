//! Frames of one or two sniffers, through the dissector and the evaluator.
#![no_main]

use slotwise_fuzz::{decode_frames, dissect_events, evaluate_outputs};

libfuzzer_sys::fuzz_target!(init: slotwise_fuzz::seed_corpora(), |bytes: &[u8]| {
    evaluate_outputs(bytes, &dissect_events(decode_frames(bytes)));
});
