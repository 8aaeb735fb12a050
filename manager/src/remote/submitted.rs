//! A command in the frames stream, with the test state at the time of its submission.
//!
//! With other settings, the same frames may open more or fewer prompts. A prompt id then identifies another prompt.

use serde::{Deserialize, Serialize};
use tests_engine::test_cases::{OperatorCommand, Prompt, RunnerStatus, ScopedCommand, TestState};

use crate::{Input, RejectionReason};

#[derive(Serialize, Deserialize)]
pub(super) struct SubmittedCommand {
    #[serde(flatten)]
    command: ScopedCommand,
    /// For an answer: the test id and the step id of its prompt.
    #[serde(default, rename = "answers", skip_serializing_if = "Option::is_none")]
    answered_step: Option<(String, String)>,
    /// For an answer: the site of its prompt, if that was known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    answered_site: Option<String>,
    /// No test was running.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    was_idle: bool,
}

impl SubmittedCommand {
    /// `status` is that of the command's site. `is_next` is `true` if no other command is pending. Fails if `command`
    /// answers a prompt that is not open.
    pub fn new(mut command: ScopedCommand, status: &RunnerStatus, is_next: bool) -> Result<Self, RejectionReason> {
        if is_next
            && let OperatorCommand::Start { test: test_id @ None } | OperatorCommand::Skip { test: test_id @ None } =
                &mut command.command
        {
            test_id.clone_from(&status.selected);
        }
        let (mut answered_step, mut answered_site) = (None, None);
        if let OperatorCommand::Answer { prompt, .. } = &mut command.command {
            let open_prompt = select_prompt(status, *prompt)?;
            *prompt = Some(open_prompt.id);
            answered_step = Some((open_prompt.test.clone(), open_prompt.step.clone()));
            answered_site.clone_from(&open_prompt.site);
        }
        Ok(Self { command, answered_step, answered_site, was_idle: is_next && find_running_test(status).is_none() })
    }

    pub fn site(&self) -> Option<&str> {
        self.command.site.as_deref()
    }

    /// Returns the inputs to commit. `is_replay` is `true` if the command was first applied in an earlier epoch.
    pub fn into_inputs(self, status: &RunnerStatus, is_replay: bool) -> Result<Vec<Input>, RejectionReason> {
        let is_answered = |prompt: &&Prompt| {
            self.answered_step.as_ref().is_some_and(|(test, step)| (test, step) == (&prompt.test, &prompt.step))
                && (self.answered_site.is_none() || prompt.site.is_none() || self.answered_site == prompt.site)
        };
        let open_id = list_prompts(status).find(is_answered).map(|prompt| prompt.id);
        let ScopedCommand { command, site } = self.command;
        let build_command = |command| Input::Command(ScopedCommand { command, site: site.clone() });
        let build_note = |text| Input::Note(format!("in the re-evaluation, {text}"));
        Ok(match (command, self.answered_step, find_running_test(status)) {
            (OperatorCommand::Answer { yes, .. }, Some(_), _) if is_replay && open_id.is_some() => {
                vec![build_command(OperatorCommand::Answer { prompt: open_id, yes })]
            }
            (_, Some((test, step)), _) if is_replay => {
                vec![build_note(format!("test {test} was not at step {step} when that step was answered"))]
            }
            (_, Some(_), _) if open_id.is_none() => return Err(RejectionReason::PromptClosed),
            (command @ (OperatorCommand::Start { .. } | OperatorCommand::Select { .. }), _, Some(test))
                if is_replay && self.was_idle =>
            {
                let text =
                    format!("test {test} had not ended when the operator chose the next test, so it was aborted");
                vec![build_note(text), build_command(OperatorCommand::Abort), build_command(command)]
            }
            (command, ..) => vec![build_command(command)],
        })
    }
}

fn list_prompts(status: &RunnerStatus) -> impl Iterator<Item = &Prompt> {
    status.running.iter().filter_map(|test| test.prompt.as_ref())
}

/// Without `requested_id`, selects the prompt of the test without a site, or else the only one.
fn select_prompt(status: &RunnerStatus, requested_id: Option<u64>) -> Result<&Prompt, RejectionReason> {
    let prompts: Vec<_> = list_prompts(status).collect();
    match (requested_id, &prompts[..], &status.prompt) {
        (_, [], _) => Err(RejectionReason::NoOpenPrompt),
        (Some(requested_id), [first, ..], _) => {
            let prompt = prompts.iter().copied().find(|prompt| prompt.id == requested_id);
            prompt.ok_or(RejectionReason::WrongPrompt { requested_id, open_id: first.id })
        }
        (None, _, Some(prompt)) => Ok(prompt),
        (None, [prompt], None) => Ok(prompt),
        (None, ..) => Err(RejectionReason::SeveralPrompts),
    }
}

fn find_running_test(status: &RunnerStatus) -> Option<&str> {
    status.tests.iter().find(|test| test.state == TestState::Running).map(|test| test.id.as_str())
}
