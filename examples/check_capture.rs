//! A test on the Rust API. Run it with `cargo test --example check_capture`.

use slotwise::{Error, Report, Settings, check_capture, load_waivers};

fn check_recording() -> Result<Report, Error> {
    let settings = Settings { waivers: load_waivers("contiki-ng".as_ref())?, ..Settings::default() };
    check_capture("captures/contiki-ng/control-sixp.pcap", &settings)
}

fn main() -> Result<(), Error> {
    println!("{}", check_recording()?.verdict);
    Ok(())
}

#[test]
fn every_node_grants_only_offered_cells() -> Result<(), Error> {
    let report = check_recording()?;
    let results: Vec<_> = report.nodes.iter().filter_map(|node| node.rules.get("sixp.granted-cell-offered")).collect();
    assert!(!results.is_empty() && results.iter().all(|result| **result == slotwise::report::RuleStatus::Pass));
    Ok(())
}
