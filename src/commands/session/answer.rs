//! `slotwise session answer`.

use std::process::ExitCode;

use anyhow::{Context, bail};
use tests_engine::report::TerminalEscaped;
use tests_engine::test_cases::{OperatorCommand, PromptKind, RunnerStatus};

use super::client::{OperatorClient, SiteArgs};
use crate::runtime::block_on;

#[derive(clap::Args)]
pub struct AnswerCommand {
    #[arg(value_enum, ignore_case = true)]
    answer: PromptAnswer,
    /// Answer only if the open prompt has this number
    #[arg(long, value_name = "N")]
    prompt: Option<u64>,
    #[command(flatten)]
    site: SiteArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum PromptAnswer {
    /// The stimulus has been performed
    Done,
    #[value(alias = "y")]
    Yes,
    #[value(alias = "n")]
    No,
}

impl AnswerCommand {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let client = OperatorClient::from_environment(&self.site)?;
        let prompt = match self.answer {
            PromptAnswer::Done => Some(block_on(fetch_stimulus_prompt_id(&client, self.prompt))?),
            PromptAnswer::Yes | PromptAnswer::No => self.prompt,
        };
        client.run_commands(vec![OperatorCommand::Answer { prompt, yes: self.answer != PromptAnswer::No }])
    }
}

/// Fails on a verify prompt, because `done` is sent as `yes` and must not answer a question by accident.
async fn fetch_stimulus_prompt_id(client: &OperatorClient, requested_id: Option<u64>) -> anyhow::Result<u64> {
    let RunnerStatus { prompt, running, .. } = client.fetch_status().await?.tests;
    let mut prompts: Vec<_> = running.into_iter().filter_map(|test| test.prompt).collect();
    if let Some(prompt) = prompt.filter(|prompt| requested_id.is_none_or(|id| id == prompt.id)) {
        prompts = vec![prompt];
    }
    prompts.retain(|prompt| requested_id.is_none_or(|id| id == prompt.id));
    match &prompts[..] {
        [] => requested_id.context("no prompt is open"),
        [prompt] if prompt.kind == PromptKind::Verify => {
            bail!("the open prompt needs yes or no: {}", TerminalEscaped(&prompt.text))
        }
        [prompt] => Ok(prompt.id),
        _ => bail!(manager::RejectionReason::SeveralPrompts),
    }
}
