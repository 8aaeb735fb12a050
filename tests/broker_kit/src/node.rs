//! A private RabbitMQ node, managed by the script `broker-config/node`.

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use crate::ROOT;

pub struct BrokerNode {
    pub directory: PathBuf,
    pub variables: BTreeMap<String, String>,
    guard: Option<Child>,
}

impl BrokerNode {
    /// Starts a node that stops when this process exits, even after a crash.
    ///
    /// If `SLOTWISE_TEST_NODE` is set, the node in that directory is used and left running.
    pub fn start() -> Self {
        let mut node = match std::env::var_os("SLOTWISE_TEST_NODE") {
            Some(directory) => Self { directory: directory.into(), variables: BTreeMap::new(), guard: None },
            None => {
                let directory = tempfile::Builder::new().prefix("slotwise-node-").tempdir().unwrap().keep();
                // The guard blocks on its standard input, which the kernel closes when this process exits.
                let mut guard = Command::new("sh");
                guard.args(["-c", r#"read -r _; "$0" stop "$1"; rm -rf "$1""#, &get_script_path()]).arg(&directory);
                let guard = guard.stdin(Stdio::piped()).process_group(0).spawn().unwrap();
                Self { directory, variables: BTreeMap::new(), guard: Some(guard) }
            }
        };
        let exports = node.run_script("start", &[]);
        let pairs = exports.lines().filter_map(|line| line.strip_prefix("export ")?.split_once('='));
        node.variables = pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        node
    }

    pub fn kill(&self) {
        self.run_script("kill", &[]);
    }

    pub fn restart(&self) {
        self.run_script("start", &[]);
    }

    pub fn run_rabbitmqctl(&self, arguments: &[&str]) -> String {
        self.run_script("ctl", arguments)
    }

    fn run_script(&self, action: &str, arguments: &[&str]) -> String {
        let output = Command::new(get_script_path()).arg(action).arg(&self.directory).args(arguments).output().unwrap();
        assert!(output.status.success(), "node {action}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }
}

impl Drop for BrokerNode {
    fn drop(&mut self) {
        if let Some(guard) = &mut self.guard {
            guard.wait().unwrap();
        }
    }
}

fn get_script_path() -> String {
    format!("{ROOT}/broker-config/node")
}
