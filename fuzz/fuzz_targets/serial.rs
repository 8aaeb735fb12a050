//! The byte streams of serial sniffers and of IoT-LAB.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    agent::decode_stream(bytes);
});
