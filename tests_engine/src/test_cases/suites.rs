//! The built-in tests, embedded from `suites/FAMILY/NAME.yaml`. A test's id is `FAMILY-NAME`.

use super::{TestPlan, TestState, TestStatus};
use crate::Verdict;
use crate::yaml::{Diagnostic, YamlError, YamlSource};

macro_rules! suites {
    ($($family:literal: $($name:literal)+;)*) => {
        const TESTS: &[(&str, &str)] = &[$($((
            concat!($family, "-", $name),
            include_str!(concat!("../../suites/", $family, "/", $name, ".yaml")),
        ),)+)*];
    };
}

suites! {
    "format": "eb";
    "sync": "first" "keep-alive" "recovery";
    "minimal": "ack" "retry-limit" "learned-schedule" "hopping";
    "rpl": "dio-rank" "dao" "dao-ack" "forwarding";
    "lorh": "upward" "downward" "tunnel";
    "security": "frames" "wrong-eb-key" "wrong-data-key";
    "join": "direct" "proxy" "wrong-psk" "rejoin";
    "sixp": "add" "count" "list" "delete" "relocate" "clear"
        "bad-version" "bad-sfid" "bad-cell-list" "reboot" "timeout" "concurrency";
    "msf": "first-cell" "load" "parent-switch";
    "lowpan": "echo" "fragments" "multicast" "udp";
    "nd": "router" "registration";
}

/// Every built-in test, in order.
pub fn list_built_in_tests() -> Result<Vec<TestStatus>, Diagnostic> {
    Ok(TestPlan::default().load()?.iter().map(|test| test.to_status(TestState::Idle, Verdict::None)).collect())
}

/// Returns the source of the built-in test `id`.
pub fn find_built_in_source(id: &str) -> Result<YamlSource, Diagnostic> {
    let unknown_id = || {
        Diagnostic::from_message(YamlError::unknown_name(0..0, "test", id, TESTS.iter().map(|(id, _)| id)).to_string())
    };
    TESTS
        .iter()
        .find(|(known_id, _)| *known_id == id)
        .map(|(id, text)| YamlSource::new(*id, text))
        .ok_or_else(unknown_id)
}

pub(super) fn list_sources() -> impl Iterator<Item = YamlSource> {
    TESTS.iter().map(|(id, text)| YamlSource::new(*id, text))
}
