//! The command line. It parses arguments and calls the library crates.

mod args;
mod commands;
#[cfg(feature = "live")]
mod environment;
mod output;
#[cfg(feature = "live")]
mod runtime;
#[cfg(feature = "live")]
mod terminal;

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    commands::run().unwrap_or_else(|error| {
        output::print_error(&error);
        output::ERROR_EXIT_STATUS.into()
    })
}
