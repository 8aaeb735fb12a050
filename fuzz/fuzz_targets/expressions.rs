//! Expressions: parsed, type-checked and evaluated.
#![no_main]

use dissector::Output;

libfuzzer_sys::fuzz_target!(|text: &str| {
    match tests_engine::expression::PacketFilter::parse(text) {
        Err(problem) => drop(tests_engine::yaml::YamlSource::new("filter", text).build_diagnostic(problem).to_string()),
        Ok(filter) => slotwise_fuzz::SAMPLE_OUTPUTS.iter().for_each(|output| {
            if let Output::Packet(packet) = output {
                filter.matches(packet);
            }
        }),
    }
});
