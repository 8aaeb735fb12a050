//! `slotwise completions`.

use std::process::ExitCode;

use crate::output;

#[derive(clap::Args)]
pub struct CompletionsCommand {
    shell: clap_complete::Shell,
}

impl CompletionsCommand {
    pub fn run(self, mut cli: clap::Command) -> anyhow::Result<ExitCode> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut cli, env!("CARGO_BIN_NAME"), &mut script);
        output::print_text(&String::from_utf8(script)?)?;
        Ok(ExitCode::SUCCESS)
    }
}
