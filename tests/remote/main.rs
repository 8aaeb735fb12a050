//! End-to-end tests of remote sessions, on one private RabbitMQ node that all tests share.
#![cfg(feature = "live")]
#![allow(clippy::unwrap_used, clippy::panic)]

mod admin;
mod broker_config;
mod client;
mod evidence;
mod faults;
mod finterop;
mod lifecycle;
mod messages;
mod permissions;
mod runs;
mod segments;
mod sites;
mod small_disk;
mod sniffers;
mod systemd;
mod test_control;
mod upgrade;
mod vendors;
mod verdicts;

use std::ops::Deref;
use std::sync::{LazyLock, PoisonError, RwLock};

use broker_kit::{BrokerNode, RemoteSession};
use serde_json::Value;

const PROGRAM: &str = env!("CARGO_BIN_EXE_slotwise");
const FAULTY_CAPTURE: &str = "contiki-ng/fault-sixp-cell-not-offered";
const HEALTHY_CAPTURE: &str = "contiki-ng/control-sixp";
const KEYS: [&str; 2] = ["365469534348206d696e696d616c3135", "deadbeeffacecafedeadbeeffacecafe"];

static NODE: LazyLock<BrokerNode> = LazyLock::new(BrokerNode::start);
static NODE_LOCK: RwLock<()> = RwLock::new(());

/// A session with a guard of [`NODE_LOCK`].
struct LockedSession<Guard>(RemoteSession<'static>, Guard);

impl<Guard> Deref for LockedSession<Guard> {
    type Target = RemoteSession<'static>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

fn create_session(agents: &[&str]) -> LockedSession<impl Sized + use<>> {
    let guard = NODE_LOCK.read().unwrap_or_else(PoisonError::into_inner);
    LockedSession(RemoteSession::create(PROGRAM, &NODE, agents), guard)
}

/// Creates a session with exclusive access to the node, for a test that kills or blocks the node.
fn create_exclusive_session(agents: &[&str]) -> LockedSession<impl Sized + use<>> {
    let guard = NODE_LOCK.write().unwrap_or_else(PoisonError::into_inner);
    LockedSession(RemoteSession::create(PROGRAM, &NODE, agents), guard)
}

fn get_notes(report: &Value) -> String {
    report["capture"]["notes"].to_string()
}

/// Ignores the notes, because they name sniffers by file in `check` and by agent in a session.
#[track_caller]
fn assert_same_report_except_notes(remote: &Value, offline: &Value) {
    let remove_notes = |report: &Value| {
        let mut report = report.clone();
        report["capture"]["notes"].take();
        report
    };
    assert_same_report(&remove_notes(remote), &remove_notes(offline));
}

/// Compares each section first, because a complete report is too long to read in a failure message.
#[track_caller]
fn assert_same_report(remote: &Value, offline: &Value) {
    // The sources are files in `check`, and agents in a session.
    let mut offline = offline.clone();
    offline["capture"]["sources"] = remote["capture"]["sources"].clone();
    let offline = &offline;
    assert_eq!(remote["capture"], offline["capture"]);
    for section in ["networks", "nodes", "rules", "tests"] {
        for (remote, offline) in remote[section].as_array().unwrap().iter().zip(offline[section].as_array().unwrap()) {
            assert_eq!(remote, offline);
        }
    }
    assert!(
        remote == offline,
        "the verdicts, inconclusive reasons or list lengths differ: {} {}",
        remote["verdict"],
        offline["verdict"]
    );
}
