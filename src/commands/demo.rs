//! `slotwise demo`: the commands of a remote session, as child processes with a private broker.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};

use anyhow::{Context, bail, ensure};
use manager::secure_fs;
use tokio::process::Command;

use crate::runtime::block_on;

macro_rules! embed_files {
    ($($path:literal),+) => { [$(($path, include_bytes!(concat!("../../", $path)))),+] };
}

const BROKER_FILES: [(&str, &[u8]); 4] = embed_files!(
    "broker-config/node",
    "broker-config/prepare",
    "broker-config/rabbitmq.conf",
    "broker-config/tls.conf"
);
/// The recording of each of `AGENTS`.
const RECORDINGS: [(&str, &[u8]); 2] =
    embed_files!("captures/contiki-ng/fault-sixp-cell-not-offered.pcap", "captures/openwsn/line.pcap");
/// Each agent has the name of its stack's waiver set.
const AGENTS: [&str; 2] = ["contiki-ng", "openwsn"];

#[derive(clap::Args)]
pub struct DemoCommand {
    /// The address of the page: a port on loopback, or HOST:PORT [default: a free port on loopback]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<String>,
    /// Replay the recordings at this multiple of their original speed
    #[arg(long, value_name = "FACTOR", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    pace: u32,
}

impl DemoCommand {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        block_on(async {
            let stop_signal = bus::systemd::listen_for_stop_signal()?;
            let directory = DemoDirectory(secure_fs::create_temp_directory("slotwise-demo-")?);
            tokio::select! {
                () = stop_signal => Ok(ExitCode::SUCCESS),
                Err(error) = self.run_session(&directory) => Err(error),
            }
        })
    }

    async fn run_session(&self, directory: &DemoDirectory) -> anyhow::Result<!> {
        let variables = directory.start_broker().await?;
        let program = std::env::current_exe()?;
        let build_command = |principal: Option<&str>, arguments: &[&str]| {
            let mut command = directory.build_command(&program);
            command.args(arguments).envs(variables.iter().cloned());
            if let Some(principal) = principal {
                command.env_remove("AMQP_URL").env("AMQP_URL_FILE", format!("{principal}.url"));
            }
            command
        };
        let mut create = build_command(None, &["session", "create", "demo", "--credentials", "."]);
        create.args(AGENTS.iter().flat_map(|agent| ["--agent", agent])).stdout(Stdio::null());
        ensure!(create.status().await?.success(), "cannot create the session");
        let mut serve = build_command(None, &["session", "serve", "demo", "--state", "manager"]);
        serve.args(AGENTS.map(|agent| format!("--waivers={agent}@{agent}")));
        let mut serve = serve.args(self.listen.iter().map(|address| format!("--listen={address}"))).spawn()?;
        let replay_recordings = async {
            let mut agents = Vec::new();
            for (agent, (path, _)) in AGENTS.into_iter().zip(RECORDINGS) {
                anstream::eprintln!("agent {agent} replays {path}");
                let arguments = ["agent", "--name", agent, "--state", agent, "--pace", &self.pace.to_string(), path];
                agents.push(build_command(Some(&format!("agent-{agent}")), &arguments).stderr(Stdio::null()).spawn()?);
            }
            for mut agent in agents {
                ensure!(agent.wait().await?.success(), "an agent has failed");
            }
            build_command(Some("operator"), &["session", "finish"]).status().await?;
            anstream::eprintln!("The recording of contiki-ng has a deliberate bug. The page stays open until Ctrl-C.");
            std::future::pending().await
        };
        tokio::select! {
            result = replay_recordings => result,
            status = serve.wait() => bail!("`slotwise session serve` has ended with {}", status?),
        }
    }
}

/// Contains every file of the demo. Dropping it stops the broker and removes the directory.
struct DemoDirectory(PathBuf);

impl DemoDirectory {
    /// The process does not receive the terminal's Ctrl-C, and is killed when it is dropped.
    fn build_command(&self, program: &Path) -> Command {
        let mut command = std::process::Command::new(program);
        command.current_dir(&self.0).process_group(0).stdin(Stdio::null()).env_clear();
        command.envs(
            ["PATH", "TERM", "NO_COLOR", "RABBITMQ_BIN"]
                .into_iter()
                .filter_map(|name| Some((name, std::env::var_os(name)?))),
        );
        let mut command = Command::from(command);
        command.kill_on_drop(true);
        command
    }

    /// Returns the broker's environment variables.
    async fn start_broker(&self) -> anyhow::Result<Vec<(String, String)>> {
        for (path, content) in BROKER_FILES.into_iter().chain(RECORDINGS) {
            let path = self.0.join(path);
            path.parent().map(fs::create_dir_all).transpose()?;
            fs::write(&path, content)?;
            fs::set_permissions(&path, Permissions::from_mode(0o700))?;
        }
        anstream::eprintln!("starting a private RabbitMQ on loopback");
        let mut start = self.build_command(&self.0.join(BROKER_FILES[0].0));
        let output = start.args(["start", "broker"]).output().await.context("cannot run bash")?;
        ensure!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr).trim().trim_start_matches("error: ")
        );
        let text = String::from_utf8(output.stdout)?;
        let assignments = text.lines().filter_map(|line| line.strip_prefix("export ")?.split_once('='));
        Ok(assignments.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
    }
}

impl Drop for DemoDirectory {
    fn drop(&mut self) {
        let mut stop = self.build_command(&self.0.join(BROKER_FILES[0].0)).into_std();
        if let Err(error) = stop.args(["stop", "broker"]).status().and_then(|_| fs::remove_dir_all(&self.0)) {
            anstream::eprintln!("cannot remove {}: {error}", self.0.display());
        }
    }
}
