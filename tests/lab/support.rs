use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub use broker_kit::assert_contains;
use serde_json::Value;
use tempfile::TempDir;

pub const SLOTWISE: &str = env!("CARGO_BIN_EXE_slotwise");
pub const TWO_NODES: &str = "topology: {net: {nodes: {a: , b: }}}\n";
pub const LINE: &str = "topology: {net: {nodes: {a: {root: true}, b: , c: , d: {leaf: true}}, \
                        links: [{between: [a, b]}, {between: [b, c]}, {between: [c, d]}]}}\n";
/// Sends one datagram that contains no frame, which makes the node ready.
pub const HELLO_COMMAND: &str = "bash -c 'echo > /dev/udp/127.0.0.1/$LAB_PORT'";

pub fn get_project_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn get_example_path(name: &str) -> PathBuf {
    let program = Path::new(SLOTWISE).with_file_name("examples").join(name);
    assert!(program.exists(), "{name} is missing; build it with `cargo build --workspace --examples`");
    program
}

/// Returns the flag that runs the smoltcp example on every node.
pub fn get_smoltcp_flag() -> String {
    format!("--node=*=exec '{}'", get_example_path("smoltcp_node").display())
}

/// Returns a `tests` section in which `a` pings `b` `count` times.
pub fn format_ping_test(count: u32) -> String {
    format!(
        "tests: [{{test: {:?}, roles: {{pinger: a, target: b}}, parameters: {{count: {count}}}, \
         stimuli: {{ping: 'ping {{target.link_local}} 8 {count}'}}}}]\n",
        get_project_path("lab/scenarios/cases/ping.yaml")
    )
}

/// A scenario file and a temporary state directory.
pub struct LabFixture {
    pub directory: TempDir,
    scenario_path: PathBuf,
}

pub struct CommandOutput {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl LabFixture {
    pub fn from_yaml(scenario: &str) -> Self {
        let directory = TempDir::new().unwrap();
        let path = directory.path().join("scenario.yaml");
        fs::write(&path, scenario).unwrap();
        Self { directory, scenario_path: path }
    }

    pub fn from_example(name: &str) -> Self {
        Self { directory: TempDir::new().unwrap(), scenario_path: get_project_path("lab/scenarios").join(name) }
    }

    pub fn arguments(&self) -> [&str; 5] {
        ["lab", "run", self.scenario_path.to_str().unwrap(), "--state", self.directory.path().to_str().unwrap()]
    }

    pub fn run(&self, flags: &[&str]) -> CommandOutput {
        run_command(Command::new(SLOTWISE).args(self.arguments()).args(flags))
    }

    /// Runs the scenario, asserts that the exit status is `expected_status`, and returns the JSON report.
    #[track_caller]
    pub fn run_for_report(&self, expected_status: i32, flags: &[&str]) -> Value {
        let output = self.run(&[flags, &["--format", "json"]].concat());
        let report: Value = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{}", output.stderr));
        assert_eq!(output.status, expected_status, "{:#}", report["lab"]);
        report
    }

    pub fn capture_path(&self) -> PathBuf {
        self.directory.path().join("capture.pcapng")
    }

    pub fn read_log(&self, node: &str) -> String {
        fs::read_to_string(self.directory.path().join(format!("{node}.log"))).unwrap_or_default()
    }
}

pub fn run_command(command: &mut Command) -> CommandOutput {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    CommandOutput { status: output.status.code().unwrap(), stdout, stderr }
}
