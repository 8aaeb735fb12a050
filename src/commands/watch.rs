//! `slotwise watch`: agent, dissector and manager in one process.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use agent::SourceSet;
use anyhow::Context;
use manager::watch::{CaptureIngest, SequencedSession, WatchLoop, archive_previous_run, list_state_files};
use manager::{Session, SharedSession, StoreReader, secure_fs};
use tests_engine::Settings;
use tests_engine::test_cases::{Runner, TestPlan};

use crate::args::page::PageArgs;
use crate::args::report::ReportArgs;
use crate::args::settings::SettingsArgs;
use crate::args::source::SourceArgs;
use crate::args::test_cases::TestArgs;
use crate::output::ensure_output_is_not_input;
use crate::runtime::{create_background_runtime, stop_on_signal};
use crate::terminal::console::Console;
use crate::terminal::prompts::AnswerReader;
use crate::terminal::watch_listener::TerminalListener;

/// The settings of `watch` never change, so its session has one epoch.
const EPOCH: &str = "watch";

#[derive(clap::Args)]
pub struct WatchCommand {
    #[command(flatten)]
    page: PageArgs,
    /// The directory for the capture and the session [default: a new temporary directory]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    #[command(flatten)]
    report: ReportArgs,
    #[command(flatten)]
    sources: SourceArgs,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    tests: TestArgs,
}

impl WatchCommand {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        // Errors in the arguments must be reported before a device is opened or a previous run is moved.
        let (settings, plan) = self.load_inputs()?;
        let (runtime, mut console) = (create_background_runtime()?, Console::open()?);
        let source_set = SourceSet::open(&self.sources.sources, &self.sources.options())?;
        let (sources, signal_handle) = (source_set.handle(), source_set.handle());
        stop_on_signal(&runtime, move || signal_handle.stop())?;

        let directory = self.prepare_state_directory(&console)?;
        let mut session = Session::open(&directory, &settings)?;
        session.begin_epoch(EPOCH, &settings, plan)?;
        let session = SharedSession::new(session);
        // Files that are read at full speed end before a prompt can be answered, so their tests run as in `check`.
        let sequenced_session = SequencedSession::new(session.clone(), self.sources.is_real_time());
        let (server, page_requests) = self.page.bind_server(session.clone())?;
        runtime.spawn(server.run());
        console.print_line(format_args!("state: {}; Ctrl-C ends the run and prints the report", directory.display()));
        let ingest = CaptureIngest::new(&directory, self.sources.sources.len(), &settings.dissector)?;
        self.ensure_output_is_not_state(&directory)?;
        let capture_paths = ingest.capture_paths();

        let answers =
            sequenced_session.has_pending_tests().then(|| AnswerReader::spawn(self.sources.reads_stdin())).flatten();
        let mut listener = TerminalListener { console: &mut console, answers };
        let result = WatchLoop::new(source_set.handle(), sequenced_session, page_requests, &mut listener)
            .run(source_set, ingest);
        let source_error = sources.failure();
        console.clear_status();
        runtime.shutdown_background();
        for path in capture_paths {
            console.print_line(format_args!("the capture is in {}", path.display()));
        }
        let exit_code = self.write_report(&directory, result.is_ok().then_some(&session));
        result.context("the run ended early; the frames captured until then are intact")?;
        source_error.map_or(exit_code, |error| Err(anyhow::Error::msg(error)))
    }

    fn load_inputs(&self) -> anyhow::Result<(Settings, TestPlan)> {
        let source_files: Vec<PathBuf> =
            self.sources.sources.iter().filter_map(|source| Some(source.file_path()?.to_owned())).collect();
        let test_files = self.tests.list_input_files()?;
        let inputs = source_files.iter().chain(self.settings.input_files()).chain(&test_files);
        ensure_output_is_not_input(inputs, self.report.output.as_deref())?;
        let settings = self.settings.load_settings()?;
        anyhow::ensure!(!settings.dissector.reveal_keys, "--show-keys would put keys in the page and the store");
        let plan = self.tests.load_plan(&settings)?;
        Runner::new_driven(&plan)?;
        Ok((settings, plan))
    }

    fn prepare_state_directory(&self, console: &Console) -> anyhow::Result<PathBuf> {
        let directory = self.state.clone().map_or_else(|| secure_fs::create_temp_directory("slotwise-watch-"), Ok)?;
        secure_fs::create_directory(&directory)?;
        self.ensure_output_is_not_state(&directory)?;
        if let Some(archive_directory) = archive_previous_run(&directory)? {
            console.print_line(format_args!("the previous run was moved to {}", archive_directory.display()));
        }
        Ok(directory)
    }

    fn ensure_output_is_not_state(&self, directory: &Path) -> anyhow::Result<()> {
        ensure_output_is_not_input(&list_state_files(directory)?, self.report.output.as_deref())
    }

    /// `session` is `None` after a failed write, because its verdicts may be ahead of the store. The report is then
    /// built from the store.
    fn write_report(&self, directory: &Path, session: Option<&SharedSession>) -> anyhow::Result<ExitCode> {
        let reader = StoreReader::open(directory)?;
        let (report, statistics) =
            session.map_or_else(|| reader.build_results(), |session| Ok(session.lock().build_results()))?;
        self.report
            .write_report(&report, || Ok(page::PageData { evidence: reader.read_evidence(&report)?, statistics }))
    }
}
