//! Connects the watch loop to the terminal.

use std::fmt::Display;

use bus::messages::{SnifferHealth, SnifferState};
use indicatif::HumanCount;
use manager::EventKind;
use manager::watch::WatchListener;
use tests_engine::Report;
use tests_engine::report::{TerminalEscaped, format_coverage};
use tests_engine::test_cases::{OperatorCommand, Prompt};
use tests_engine::text_format::join_with_commas;

use super::console::Console;
use super::prompts::{AnswerReader, parse_answer};

pub struct TerminalListener<'a> {
    pub console: &'a mut Console,
    /// `None` if no test prompts the operator, or if there is no input to read answers from.
    pub answers: Option<AnswerReader>,
}

impl WatchListener for TerminalListener<'_> {
    fn show_event(&mut self, event: &EventKind) {
        self.console.print_event(event);
    }

    fn show_status(&mut self, sources: &[SnifferHealth], report: &Report) {
        self.console.set_status(|| format_status(sources, report));
    }

    fn show_warning(&mut self, message: &str) {
        self.console.print_line(TerminalEscaped(message));
    }

    fn show_source_diagnostic(&mut self, diagnostic: impl Display) {
        self.console.print_line(diagnostic);
    }

    fn is_interactive(&self) -> bool {
        self.answers.is_some()
    }

    /// Prints the open prompt again after an invalid answer.
    fn poll_command(&mut self, open_prompt: Option<&Prompt>) -> Option<OperatorCommand> {
        let line = self.answers.as_ref()?.poll_line(open_prompt.is_some())?;
        let command = parse_answer(&line, open_prompt);
        if let (None, Some(prompt)) = (&command, open_prompt) {
            self.console.print_prompt(prompt);
        }
        command
    }
}

fn format_status(sources: &[SnifferHealth], report: &Report) -> String {
    let sum = |counter: fn(&SnifferHealth) -> u64| HumanCount(sources.iter().map(counter).sum());
    let channels: Vec<String> = sources.iter().filter_map(|source| Some(source.channel?.to_string())).collect();
    let age = sources.iter().filter_map(|source| source.last_frame_age_ms).min();
    let disconnected_count =
        sources.iter().filter(|source| matches!(source.state, SnifferState::Waiting | SnifferState::Silent)).count();
    let parts = [
        Some(format!("{} frames", sum(|source| source.frame_count))),
        Some(format!("channel {}", if channels.is_empty() { "unknown".to_owned() } else { channels.join(" ") })),
        Some(format_coverage(report.capture.coverage)),
        Some(sum(|source| source.dropped_count)).filter(|count| count.0 > 0).map(|count| format!("{count} dropped")),
        Some(age.map_or("no frame yet".to_owned(), |age| format!("last frame {:.1} s ago", age as f64 / 1000.0))),
        (disconnected_count > 0).then(|| format!("{disconnected_count} not connected")),
        Some(format!("{} so far", report.verdict)),
    ];
    join_with_commas(parts.into_iter().flatten())
}
