//! Formats the status of a remote session as text.

use indicatif::HumanCount;
use manager::remote::protocol::SessionStatus;
use manager::{SnifferHealth, SnifferState};
use tests_engine::Verdict;
use tests_engine::report::{TerminalEscaped, VerdictLabel, format_coverage};
use tests_engine::test_cases::{Prompt, PromptKind, RunnerStatus, RunningTest, TestState, TestStatus};
use tests_engine::text_format::join_with_commas;

pub fn format_session(status: &SessionStatus) -> String {
    let name = status.session.split('.').next().unwrap_or_default();
    let site = status.site.as_ref().map_or_default(|site| format!("site {site} of "));
    let (state, verdict_suffix) = if status.finished { ("finished", "") } else { ("open", " so far") };
    let mut lines = vec![match status.epoch {
        Some(_) => format!(
            "{site}session {name} is {state}: {} frames evaluated, verdict {}{verdict_suffix}, {}",
            HumanCount(status.frames),
            status.verdict,
            format_coverage(status.coverage)
        ),
        None => format!("session {name} is waiting for its dissector"),
    }];
    lines.extend(status.inconclusive_reasons.iter().filter(|_| status.frames > 0).map(|reason| format!("  {reason}")));
    lines.extend(status.agents.iter().map(format_agent));
    // The list of agents is up to a second behind the frames.
    if status.agents.is_empty() && status.frames == 0 {
        lines.push("no agent has connected".to_owned());
    }
    lines.iter().map(|line| format!("{}\n", TerminalEscaped(line))).chain([format_tests(&status.tests)]).collect()
}

fn format_agent(agent: &SnifferHealth) -> String {
    let state = match agent.state {
        SnifferState::Waiting => "not connected yet",
        SnifferState::Live => "live",
        SnifferState::Silent => "silent",
        SnifferState::Closed => "done",
    };
    let parts = [
        Some(format!("agent {} at site {}: {state}, {} frames", agent.name, agent.site, HumanCount(agent.frame_count))),
        (agent.dropped_count > 0).then(|| format!("{} lost", HumanCount(agent.dropped_count))),
        agent.last_frame_age_ms.map(|age| format!("last frame {} s ago", age / 1000)),
        agent.detail.as_ref().map(|gap| format!("latest gap: {gap}")),
    ];
    join_with_commas(parts.into_iter().flatten())
}

/// Formats the roles, the open prompt, and each test that is selected or not idle.
pub fn format_tests(status: &RunnerStatus) -> String {
    let roles = status.roles.iter().map(|(role, address)| format!("role {} is {address}\n", TerminalEscaped(role)));
    let tests = status.tests.iter().filter_map(|test| format_test(test, status));
    let is_own = |test: &&RunningTest| {
        test.prompt == status.prompt && test.step == status.step && status.selected.as_ref() == Some(&test.test)
    };
    let others =
        status.running.iter().filter(|test| !is_own(test)).map(|RunningTest { test, site, prompt, .. }| {
            let line = format!("test {test}: running at site {}", site.as_deref().unwrap_or("unknown"));
            format!(
                "{}\n{}",
                TerminalEscaped(&line),
                prompt
                    .iter()
                    .filter(|prompt| status.prompt.as_ref() != Some(prompt))
                    .map(format_prompt)
                    .collect::<String>()
            )
        });
    roles.chain(tests).chain(status.prompt.iter().map(format_prompt)).chain(others).collect()
}

fn format_test(test: &TestStatus, status: &RunnerStatus) -> Option<String> {
    let state = match test.state {
        TestState::Idle | TestState::Skipped | TestState::Aborted if test.verdict != Verdict::None => {
            VerdictLabel(test.verdict).to_string()
        }
        TestState::Idle if status.selected.as_ref() != Some(&test.id) => return None,
        TestState::Idle => format!("selected; its roles are {}", TerminalEscaped(&test.roles.join(", "))),
        TestState::Running => {
            format!("running, at step {}", TerminalEscaped(status.step.as_deref().unwrap_or_default()))
        }
        TestState::Finished => VerdictLabel(test.verdict).to_string(),
        TestState::Skipped => "skipped".to_owned(),
        TestState::Aborted => "aborted".to_owned(),
    };
    Some(format!("test {}: {state}\n", TerminalEscaped(&test.id)))
}

pub fn format_prompt(prompt: &Prompt) -> String {
    let actor = prompt.actor.as_deref().unwrap_or("the operator");
    let answers = match prompt.kind {
        PromptKind::Stimulus => "done",
        PromptKind::Verify => "yes|no",
    };
    let line = format!("prompt {} for {actor}: {}", prompt.id, prompt.text);
    format!("> {}\n  then run: slotwise session answer {answers}\n", TerminalEscaped(&line))
}
