//! Runs the participant's script when a test requests a stimulus from one of the participant's roles.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use bus::messages::{Stimulus, StimulusPerformed};
use bus::{Broker, Error, OutgoingMessage, Principal, StreamStart};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::process::create_command_without_secrets;

const SCRIPT_TIMEOUT: Duration = Duration::from_secs(300);

/// A program that the participant configures. Broker messages control only its standard input, never its path or
/// arguments.
pub struct StimulusScript {
    pub program: PathBuf,
    /// The test roles of this participant.
    pub roles: Vec<String>,
}

/// Returns only on an error. Without a `script`, it does not subscribe and never returns.
pub(super) async fn serve_stimuli(broker: &Broker, script: Option<&StimulusScript>) -> Error {
    let Some(script) = script else { return std::future::pending().await };
    let mut last_result: Option<(Stimulus, bool)> = None;
    let serve_future = broker.retry_on_disconnect::<!>(async || {
        let connection = broker.connect().await?;
        let (mut stimuli, mut publisher) = (
            connection.consume_stream(broker.event_route(), StreamStart::Next).await?,
            connection.create_publisher().await?,
        );
        loop {
            let (mut next_delivery, mut newest) = (Some(stimuli.next().await?), None);
            while let Some(delivery) = next_delivery {
                let stimulus =
                    delivery.decode::<Stimulus>().ok().filter(|_| delivery.sender == Some(Principal::Manager));
                newest = stimulus.filter(|stimulus| script.has_role_for(stimulus)).or(newest);
                next_delivery = stimuli.try_next()?;
            }
            let Some(stimulus) = newest else { continue };
            let response = StimulusPerformed { prompt_id: stimulus.prompt_id };
            let has_succeeded = match &last_result {
                Some((last_stimulus, has_succeeded)) if *last_stimulus == stimulus => *has_succeeded,
                _ => script.perform_stimulus(&stimulus).await,
            };
            last_result = Some((stimulus, has_succeeded));
            if has_succeeded {
                publisher.send_and_confirm(OutgoingMessage::new(&response)?).await?;
            }
        }
    });
    let Err(error) = serve_future.await;
    error
}

impl StimulusScript {
    fn has_role_for(&self, stimulus: &Stimulus) -> bool {
        stimulus.actor.as_ref().is_some_and(|actor| self.roles.contains(actor))
    }

    /// Returns true if the script succeeds. After a failure, the prompt stays open for a person to answer.
    async fn perform_stimulus(&self, stimulus: &Stimulus) -> bool {
        let (program, prompt) = (self.program.display(), stimulus.prompt_id);
        match tokio::time::timeout(SCRIPT_TIMEOUT, self.run_program(stimulus)).await {
            Ok(Ok(status)) if status.success() => {
                tracing::info!("{program} performed prompt {prompt}");
                return true;
            }
            Ok(Ok(status)) => tracing::warn!("prompt {prompt} stays open: {program} ended with {status}"),
            Ok(Err(cause)) => tracing::warn!("prompt {prompt} stays open: cannot run {program}: {cause}"),
            Err(_) => {
                tracing::warn!("prompt {prompt} stays open: {program} timed out after {} s", SCRIPT_TIMEOUT.as_secs())
            }
        }
        false
    }

    async fn run_program(&self, stimulus: &Stimulus) -> std::io::Result<std::process::ExitStatus> {
        let mut command = Command::from(create_command_without_secrets(&self.program));
        command.stdin(Stdio::piped()).stdout(std::io::stderr()).kill_on_drop(true);
        let mut child = command.spawn()?;
        if let Some(mut input) = child.stdin.take() {
            // A script need not read its input.
            input.write_all(format!("{}\n", stimulus.step).as_bytes()).await.ok();
        }
        child.wait().await
    }
}
