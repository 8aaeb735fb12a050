//! A remote session on a test node, controlled through the `slotwise` program.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::Value;
use tempfile::TempDir;

use crate::{BrokerNode, Process, ProcessOutput, wait_until};

pub struct RemoteSession<'a> {
    pub node: &'a BrokerNode,
    pub name: String,
    /// The JSON output of `session create`.
    pub urls: Value,
    program: PathBuf,
    directory: TempDir,
}

impl<'a> RemoteSession<'a> {
    pub fn create(program: impl AsRef<Path>, node: &'a BrokerNode, agents: &[&str]) -> Self {
        static SESSION_COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!("s{}-{}", std::process::id(), SESSION_COUNT.fetch_add(1, Ordering::Relaxed));
        let (program, directory) = (program.as_ref().to_owned(), TempDir::new().unwrap());
        let mut session = Self { node, name, urls: Value::Null, program, directory };
        let flags: Vec<_> = agents.iter().flat_map(|agent| ["--agent", agent]).chain(["--format", "json"]).collect();
        session.urls = session.run_admin_command("create", &flags).assert_exit_code(0).parse_json();
        session
    }

    /// Returns the URL of `principal`: `dissector`, `manager`, `operator` or an agent's name.
    pub fn get_url(&self, principal: &str) -> &str {
        self.urls.get(principal).unwrap_or(&self.urls["agents"][principal]).as_str().unwrap()
    }

    pub fn vhost(&self) -> &str {
        self.get_url("operator").rsplit('/').next().unwrap()
    }

    /// Returns the path of `name` in the session's temporary directory.
    pub fn get_path(&self, name: &str) -> String {
        self.directory.path().join(name).to_str().unwrap().to_owned()
    }

    /// Builds a `slotwise` command whose environment contains only `PATH` and the administrator's variables.
    pub fn build_command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).envs(&self.node.variables);
        command.current_dir(&self.directory).args(arguments);
        command
    }

    pub fn build_command_as(&self, principal: &str, arguments: &[&str]) -> Command {
        let mut command = self.build_command(arguments);
        command.env_remove("SLOTWISE_MANAGEMENT_URL").env("AMQP_URL", self.get_url(principal));
        command
    }

    /// Runs `slotwise session ACTION NAME ...`.
    #[track_caller]
    pub fn run_admin_command(&self, action: &str, arguments: &[&str]) -> ProcessOutput {
        Process::run(self.build_command(&["session", action, &self.name]).args(arguments))
    }

    /// Runs `slotwise session ...` as the operator.
    #[track_caller]
    pub fn run_operator_command(&self, arguments: &[&str]) -> ProcessOutput {
        Process::run(self.build_command_as("operator", &["session"]).args(arguments))
    }

    pub fn build_agent_command(&self, name: &str, arguments: &[&str]) -> Command {
        let mut command = self.build_command_as(name, &["agent", "--name", name, "--state", name]);
        command.args(arguments);
        command
    }

    pub fn start_agent(&self, name: &str, arguments: &[&str]) -> Process {
        Process::start(&mut self.build_agent_command(name, arguments))
    }

    pub fn start_dissector(&self) -> Process {
        Process::start(&mut self.build_command_as("dissector", &["dissector"]))
    }

    pub fn start_manager(&self, arguments: &[&str]) -> Process {
        Process::start(self.build_command_as("manager", &["manager", "--state", "manager"]).args(arguments))
    }

    pub fn start_services(&self, manager_arguments: &[&str]) -> [Process; 2] {
        [self.start_dissector(), self.start_manager(manager_arguments)]
    }

    #[track_caller]
    pub fn fetch_status(&self) -> Value {
        self.run_operator_command(&["status", "--format", "json"]).assert_exit_code(0).parse_json()
    }

    #[track_caller]
    pub fn wait_for_status(&self, description: &str, predicate: impl Fn(&Value) -> bool) -> Value {
        wait_until(description, || Some(self.fetch_status()).filter(&predicate))
    }

    #[track_caller]
    pub fn finish(&self) -> Value {
        self.run_operator_command(&["finish", "--format", "json"]).parse_json()
    }

    /// Runs `slotwise check`, and returns its JSON report.
    #[track_caller]
    pub fn run_check(&self, arguments: &[&str]) -> Value {
        Process::run(self.build_command(&["check", "--format", "json"]).args(arguments)).parse_json()
    }
}

impl Drop for RemoteSession<'_> {
    /// Deletes the session, because a node with fewer streams restarts faster.
    fn drop(&mut self) {
        self.run_admin_command("delete", &["--force"]);
    }
}
