//! The RabbitMQ configuration that `broker-config/prepare` writes.

use std::fs;
use std::process::Command;

use broker_kit::{Process, ROOT};

#[test]
fn transient_queues_are_permitted_on_every_version_that_has_the_setting() {
    for (version, expected) in [("3.10.8", false), ("3.12.14", false), ("3.13.0", true), ("4.3.0", true)] {
        let directory = tempfile::tempdir().unwrap();
        let mut command = Command::new(format!("{ROOT}/broker-config/prepare"));
        Process::run(command.arg("--dir").arg(directory.path()).env("RABBITMQ_VERSION", version)).assert_exit_code(0);
        let configuration = fs::read_to_string(directory.path().join("conf.d/50-slotwise.conf")).unwrap();
        let is_permitted = configuration.contains("\ndeprecated_features.permit.transient_nonexcl_queues = true\n");
        assert_eq!(is_permitted, expected, "{version}");
    }
}
