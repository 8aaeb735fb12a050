//! Reads an operator's answers, typed at the terminal or piped in by a script.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read};
use std::sync::mpsc::{self, Receiver};

use tests_engine::test_cases::{OperatorCommand, Prompt, PromptKind};

const TERMINAL_PATH: &str = if cfg!(windows) { "CONIN$" } else { "/dev/tty" };

pub struct AnswerReader {
    lines: Receiver<String>,
    is_terminal: bool,
}

impl AnswerReader {
    /// Reads standard input, or the terminal if `is_stdin_a_source`. Returns `None` if the terminal cannot be opened.
    pub fn spawn(is_stdin_a_source: bool) -> Option<Self> {
        let (input, is_terminal): (Box<dyn Read + Send>, bool) = if is_stdin_a_source {
            (Box::new(File::open(TERMINAL_PATH).ok()?), true)
        } else {
            (Box::new(io::stdin()), io::stdin().is_terminal())
        };
        let (sender, lines) = mpsc::sync_channel(0);
        std::thread::spawn(move || {
            BufReader::new(input).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Some(Self { lines, is_terminal })
    }

    /// A piped line is held until a prompt is open. A typed line is returned at once, so that an accidental Enter does
    /// not answer a later prompt.
    pub fn poll_line(&self, is_prompt_open: bool) -> Option<String> {
        (self.is_terminal || is_prompt_open).then(|| self.lines.try_recv().ok()).flatten()
    }
}

/// Returns `None` if `line` is neither a command nor a valid answer to `prompt`.
pub fn parse_answer(line: &str, prompt: Option<&Prompt>) -> Option<OperatorCommand> {
    let build_answer = |yes| Some(OperatorCommand::Answer { prompt: prompt.map(|prompt| prompt.id), yes });
    match (line.trim().to_lowercase().as_str(), prompt.map(|prompt| prompt.kind)) {
        ("s" | "skip", _) => Some(OperatorCommand::Skip { test: None }),
        ("r" | "restart", _) => Some(OperatorCommand::Restart),
        ("a" | "abort", _) => Some(OperatorCommand::Abort),
        ("" | "done", Some(PromptKind::Stimulus)) | ("y" | "yes", Some(_)) => build_answer(true),
        ("n" | "no", Some(PromptKind::Verify)) => build_answer(false),
        _ => None,
    }
}
