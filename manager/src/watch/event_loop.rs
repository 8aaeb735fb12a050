//! The two threads of `watch`. One records and dissects frames. The other commits packets and commands, and calls the
//! listener.

use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::thread;
use std::time::{Duration, Instant};

use agent::{SourceSet, SourceSetHandle};
use tests_engine::report::Condition;
use tokio::sync::mpsc;

use super::ingest::{BATCH_LENGTH, CaptureIngest};
use super::listener::WatchListener;
use super::sequenced_session::SequencedSession;
use crate::http::CommandRequest;
use crate::{CommitOutcome, Error, Input};

/// The maximum time for which a command waits while no frames arrive.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
const STATUS_INTERVAL: Duration = Duration::from_millis(500);
/// The time from the start until source diagnostics and a missing key are reported.
const DIAGNOSTICS_DELAY: Duration = Duration::from_secs(5);
const MAX_BATCHES_IN_FLIGHT: usize = 2;

pub struct WatchLoop<'a, L> {
    sources: SourceSetHandle,
    sequenced_session: SequencedSession,
    page_requests: mpsc::Receiver<CommandRequest>,
    listener: &'a mut L,
}

impl<'a, L: WatchListener> WatchLoop<'a, L> {
    pub fn new(
        sources: SourceSetHandle,
        sequenced_session: SequencedSession,
        page_requests: mpsc::Receiver<CommandRequest>,
        listener: &'a mut L,
    ) -> Self {
        Self { sources, sequenced_session, page_requests, listener }
    }

    /// Runs until every source has ended or been stopped, and then finishes the session.
    pub fn run(mut self, source_set: SourceSet, ingest: CaptureIngest) -> Result<(), Error> {
        let (sender, receiver) = sync_channel(MAX_BATCHES_IN_FLIGHT);
        thread::scope(|scope| {
            scope.spawn(move || run_ingest(&source_set, ingest, &sender));
            let result = self.run_evaluation(receiver);
            self.sources.stop();
            result
        })
    }

    /// Takes `receiver` by value, so that the ingest thread ends when this returns an error.
    fn run_evaluation(&mut self, receiver: Receiver<Result<Vec<Input>, Error>>) -> Result<(), Error> {
        let outcome = self.sequenced_session.start_next_test()?;
        self.notify_listener(outcome);
        let (start_time, mut last_status_time) = (Instant::now(), Instant::now());
        let (mut has_shown_diagnostics, mut has_shown_key_hint) = (false, false);
        loop {
            self.process_page_requests()?;
            self.process_listener_command()?;
            match receiver.recv_timeout(POLL_INTERVAL) {
                Ok(inputs) => {
                    inputs?.into_iter().try_for_each(|input| self.commit(input))?;
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            let has_delay_elapsed = start_time.elapsed() >= DIAGNOSTICS_DELAY;
            if has_delay_elapsed && !has_shown_diagnostics {
                has_shown_diagnostics = true;
                self.show_source_diagnostics();
            }
            if last_status_time.elapsed() >= STATUS_INTERVAL {
                last_status_time = Instant::now();
                if let Some(key_hint) = self.update_status()
                    && has_delay_elapsed
                    && !has_shown_key_hint
                {
                    has_shown_key_hint = true;
                    self.listener.show_warning(&key_hint);
                }
            }
        }
        if !has_shown_diagnostics {
            self.show_source_diagnostics();
        }
        Ok(())
    }

    fn process_page_requests(&mut self) -> Result<(), Error> {
        while let Ok(CommandRequest { command, reply }) = self.page_requests.try_recv() {
            let mut outcome = self.sequenced_session.commit(Input::Command(command))?;
            // A command that produced events succeeded. Any rejection then belongs to the next test.
            let rejection = outcome.rejections.pop_if(|_| outcome.events.is_empty());
            // Sending fails if the page has been closed.
            reply.send(rejection.map_or(Ok(()), Err)).ok();
            self.notify_listener(outcome);
        }
        Ok(())
    }

    fn process_listener_command(&mut self) -> Result<(), Error> {
        if !self.listener.is_interactive() {
            return Ok(());
        }
        let open_prompt = self.sequenced_session.session.lock().test_status().prompt;
        match self.listener.poll_command(open_prompt.as_ref()) {
            Some(command) => self.commit(Input::Command(command.into())),
            None => Ok(()),
        }
    }

    fn commit(&mut self, input: Input) -> Result<(), Error> {
        self.sequenced_session.commit(input).map(|outcome| self.notify_listener(outcome))
    }

    fn notify_listener(&mut self, CommitOutcome { events, rejections, .. }: CommitOutcome) {
        rejections.iter().for_each(|reason| self.listener.show_warning(&reason.to_string()));
        events.iter().for_each(|event| self.listener.show_event(&event.kind));
    }

    /// Returns the message that names the missing key, if some secured frames are not decrypted.
    fn update_status(&mut self) -> Option<String> {
        let sources = self.sources.health();
        let mut session = self.sequenced_session.session.lock();
        session.set_agents(sources.clone());
        let report = session.report();
        let is_prompting = self.listener.is_interactive() && session.test_status().prompt.is_some();
        drop(session);
        if !is_prompting {
            self.listener.show_status(&sources, &report);
        }
        report.evidence_gaps.into_iter().find(|gap| gap.condition == Condition::NotDecrypted).map(|gap| gap.message)
    }

    fn show_source_diagnostics(&mut self) {
        self.sources
            .collect_diagnostics()
            .iter()
            .for_each(|diagnostic| self.listener.show_source_diagnostic(diagnostic));
    }
}

/// Returns `None` when the receiver of `sender` is dropped.
fn run_ingest(
    source_set: &SourceSet,
    mut ingest: CaptureIngest,
    sender: &SyncSender<Result<Vec<Input>, Error>>,
) -> Option<()> {
    loop {
        let mut events = match source_set.recv_timeout(POLL_INTERVAL) {
            Ok(events) => events,
            Err(RecvTimeoutError::Timeout) => continue,
            Err(RecvTimeoutError::Disconnected) => {
                return sender.send(ingest.finish()).ok();
            }
        };
        while events.len() < BATCH_LENGTH
            && let Ok(more_events) = source_set.recv_timeout(Duration::ZERO)
        {
            events.extend(more_events);
        }
        sender.send(ingest.process_events(events)).ok()?;
    }
}
