//! A local session that runs its requested tests one after another.

use tests_engine::TestSequencer;
use tests_engine::test_cases::OperatorCommand;

use crate::{CommitOutcome, Error, EventKind, Input, SharedSession};

pub struct SequencedSession {
    pub session: SharedSession,
    sequencer: TestSequencer,
}

impl SequencedSession {
    /// If `is_interactive` is `false`, no test is started, and all tests are matched passively as in `check`.
    pub fn new(session: SharedSession, is_interactive: bool) -> Self {
        let tests = session
            .lock()
            .test_status()
            .tests
            .into_iter()
            .filter(|test| test.requested && !test.is_passive && is_interactive);
        let sequencer = TestSequencer::new(tests.map(|test| vec![OperatorCommand::Start { test: Some(test.id) }]));
        Self { session, sequencer }
    }

    pub fn has_pending_tests(&self) -> bool {
        !self.sequencer.is_finished()
    }

    /// Starts the next test, unless one is running. Each test that cannot run adds a rejection to the outcome.
    pub fn start_next_test(&mut self) -> Result<CommitOutcome, Error> {
        let mut total_outcome = CommitOutcome::default();
        while let Some(command) = self.sequencer.next_command() {
            let outcome = self.commit_input(Input::Command(command.into()))?;
            if !outcome.rejections.is_empty() {
                self.sequencer.end_current_test();
            }
            total_outcome.merge(outcome);
        }
        Ok(total_outcome)
    }

    /// Stores and evaluates `input`. If that ends a test, the next test starts.
    pub fn commit(&mut self, input: Input) -> Result<CommitOutcome, Error> {
        if matches!(input, Input::Finish) {
            self.sequencer = TestSequencer::default();
        }
        let mut outcome = self.commit_input(input)?;
        outcome.merge(self.start_next_test()?);
        Ok(outcome)
    }

    fn commit_input(&mut self, input: Input) -> Result<CommitOutcome, Error> {
        // The position is 0 because there is no stream to resume.
        let outcome = self.session.lock().commit(vec![input], 0)?;
        for event in &outcome.events {
            if let EventKind::Test(test_event) = &event.kind {
                self.sequencer.handle_event(test_event);
            }
        }
        Ok(outcome)
    }
}
