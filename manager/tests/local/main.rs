//! The session's store and its HTTP API, with inputs from a real capture and without a broker.
#![allow(clippy::unwrap_used)]

mod http;
mod store;

use std::fs::File;
use std::path::Path;

use dissector::{Dissector, DissectorConfig, Output};
use frame::{CaptureReader, Event, Sniffer};
use manager::{Input, Session};
use tests_engine::Settings;
use tests_engine::test_cases::{OperatorCommand, TestPlan};
use tests_engine::yaml::YamlSource;

const FRAME_COUNT: u64 = 473;
const VIOLATING_NODE: &str = "00:12:4b:00:06:15:a0:01";
const VIOLATED_RULE: &str = "sixp.granted-cell-offered";
const TEST_ID: &str = "asks-for-a-cell";

/// A capture in which one node grants a cell that was not offered, in batches of 100.
fn load_batches() -> Vec<Input> {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../captures/contiki-ng/fault-sixp-cell-not-offered.pcap");
    let (mut dissector, mut outputs) = (Dissector::new(&DissectorConfig::default()), Vec::<Output>::new());
    let frames = CaptureReader::new(File::open(path).unwrap()).unwrap();
    for event in [Event::Open(Sniffer::default())].into_iter().chain(frames) {
        dissector.handle_input([(0, event)], &mut outputs);
    }
    dissector.handle_input([dissector::Input::Finish], &mut outputs);
    outputs.chunks(100).map(|batch| Input::from_outputs(batch.to_vec()).unwrap()).collect()
}

/// Opens a session and begins its first epoch, with a plan that contains [`TEST_ID`].
fn open_session(directory: &Path, settings: &Settings) -> Session {
    let mut plan = TestPlan::default();
    plan.add_file(&YamlSource::new("test.yaml", include_str!("../../../tests/watch/asks-for-a-cell.yaml")));
    let mut session = Session::open(directory, settings).unwrap();
    session.begin_epoch("first", settings, plan).unwrap();
    session
}

fn build_start_command() -> Input {
    Input::Command(OperatorCommand::Start { test: Some(TEST_ID.to_owned()) }.into())
}
