//! A live command's output on standard error: findings, steps, log messages and the status line.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use frame::escape::escape_message;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use manager::{EventKind, FindingNotification};
use tests_engine::Verdict;
use tests_engine::findings::FindingSubject;
use tests_engine::report::{TerminalEscaped, VerdictLabel};
use tests_engine::test_cases::{Prompt, PromptKind, TestEvent};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

/// Without this limit, a network-wide finding in a large network would scroll the other findings off the screen.
const MAX_FINDINGS_PER_RULE: usize = 3;
/// Applies if standard error is not a terminal, so that the status line cannot be redrawn.
const STATUS_LOG_INTERVAL: Duration = Duration::from_secs(10);

pub struct Console {
    status_line: ProgressBar,
    last_status_log_time: Instant,
    /// By rule id.
    finding_counts: BTreeMap<String, usize>,
}

impl Console {
    /// Also installs the global log subscriber, which prints above the status line.
    pub fn open() -> anyhow::Result<Self> {
        let status_line = ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr());
        status_line.set_style(ProgressStyle::with_template("{wide_msg}")?);
        let writer = LogWriter(status_line.clone());
        let log = tracing_subscriber::fmt().without_time().with_target(false).with_writer(move || writer.clone());
        // The AMQP client logs each error that it also returns.
        let filter = Targets::new().with_default(LevelFilter::INFO).with_target("lapin", LevelFilter::OFF);
        log.finish().with(filter).try_init()?;
        Ok(Self { status_line, last_status_log_time: Instant::now(), finding_counts: BTreeMap::new() })
    }

    /// Escapes the control characters in `line`.
    pub fn print_line(&self, line: impl Display) {
        self.print_styled_line(escape_message(&line.to_string()));
    }

    /// `line` may contain colour codes, so the caller must escape its untrusted parts.
    fn print_styled_line(&self, line: impl Display) {
        // The capture must continue if the terminal is closed, so write errors are ignored.
        write_to_stderr(&self.status_line, &format!("{line}\n")).ok();
    }

    pub fn print_event(&mut self, event: &EventKind) {
        match event {
            EventKind::Finding(finding) if finding.verdict.is_violation() && !finding.waived => {
                self.print_finding(finding);
            }
            EventKind::Test(progress) => self.print_progress(progress),
            _ => {}
        }
    }

    fn print_finding(
        &mut self,
        FindingNotification { rule, clause, node, site, verdict, frame, message, .. }: &FindingNotification,
    ) {
        let count = *self.finding_counts.entry(rule.clone()).and_modify(|count| *count += 1).or_insert(1);
        let (label, subject) = (VerdictLabel(*verdict), FindingSubject::from(*node));
        if count <= MAX_FINDINGS_PER_RULE {
            let site = site.as_ref().map_or_default(|site| format!(" at {}", TerminalEscaped(site)));
            self.print_styled_line(format_args!("{label}  {subject}{site} violates {rule} ({clause})"));
            self.print_line(format_args!("        frame {frame}: {}", TerminalEscaped(message)));
        } else if count == MAX_FINDINGS_PER_RULE + 1 {
            self.print_styled_line(format_args!("{label}  more nodes violate {rule}; the report lists them"));
        }
    }

    fn print_progress(&self, progress: &TestEvent) {
        let format_suffix =
            |message: &Option<String>| message.as_ref().map(|text| format!(": {text}")).unwrap_or_default();
        match progress {
            TestEvent::Started { test, .. } => self.print_line(format_args!("test {} starts", TerminalEscaped(test))),
            TestEvent::Prompt(prompt) => self.print_prompt(prompt),
            TestEvent::Step { step, .. } if step.verdict == Verdict::None => {
                self.print_line(TerminalEscaped(&format!("  step {}{}", step.step, format_suffix(&step.message))));
            }
            TestEvent::Step { step, .. } => {
                let text = step.text.trim_end_matches(['.', '?']);
                let line = format!("step {}, {text}{}", step.step, format_suffix(&step.message));
                self.print_styled_line(format_args!("  {}  {}", VerdictLabel(step.verdict), TerminalEscaped(&line)));
            }
            TestEvent::Finished(test) => {
                let line = format!("test {}{}", test.id, format_suffix(&test.message));
                self.print_styled_line(format_args!("{}  {}", VerdictLabel(test.verdict), TerminalEscaped(&line)));
            }
            _ => {}
        }
    }

    /// Clears the status line until it is next set, because redrawing it would overwrite the typed answer.
    pub fn print_prompt(&self, prompt: &Prompt) {
        self.clear_status();
        let actor = prompt.actor.as_ref().map(|actor| format!("[{actor}] ")).unwrap_or_default();
        let answers = match prompt.kind {
            PromptKind::Stimulus => "press Enter when done",
            PromptKind::Verify => "answer y or n",
        };
        self.print_line(format_args!("> {}{}", TerminalEscaped(&actor), TerminalEscaped(&prompt.text)));
        self.print_line(format_args!("  {answers}; s skips the test, r restarts it, a aborts it"));
    }

    pub fn set_status(&mut self, format_line: impl FnOnce() -> String) {
        if !self.status_line.is_hidden() {
            self.status_line.reset();
            self.status_line.set_message(TerminalEscaped(&format_line()).to_string());
        } else if self.last_status_log_time.elapsed() >= STATUS_LOG_INTERVAL {
            self.last_status_log_time = Instant::now();
            self.print_line(format_line());
        }
    }

    pub fn clear_status(&self) {
        self.status_line.finish_and_clear();
    }
}

/// Hides `status_line` during the write.
fn write_to_stderr(status_line: &ProgressBar, text: &str) -> io::Result<()> {
    status_line.suspend(|| anstream::stderr().write_all(text.as_bytes()))
}

/// Escapes each log message, and prints it above the status line.
#[derive(Clone)]
struct LogWriter(ProgressBar);

impl Write for LogWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let message = escape_message(String::from_utf8_lossy(bytes).trim_end_matches('\n'));
        write_to_stderr(&self.0, &format!("{message}\n")).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
