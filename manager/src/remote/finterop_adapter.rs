//! Connects the session to F-Interop's clients on a topic exchange.

use bus::messages::{Control, generate_id};
use bus::{Delivery, Error, OutgoingMessage};
use tests_engine::TestSequencer;
use tests_engine::test_cases::{OperatorCommand, PromptKind, TestEvent, TestReport, TestStatus};

use super::ConnectedManager;
use crate::finterop::capture::CaptureReply;
use crate::finterop::outbound::{TestCaseResult, TestCaseSummary, find_test, translate_progress};
use crate::finterop::{InboundMessage, OutboundMessage};
use crate::{EventKind, RejectionReason};

/// A command whose id has this prefix gets no reply, because F-Interop's clients expect none. Its rejection is
/// published as a log message.
pub(super) const COMMAND_ID_PREFIX: &str = "f-interop-";

impl ConnectedManager<'_> {
    pub(super) async fn send_finterop(
        &mut self,
        message: OutboundMessage,
        correlation_id: Option<&str>,
    ) -> Result<(), Error> {
        let outgoing =
            OutgoingMessage::for_topic(&self.manager.exchange, message.routing_key(), message.encode_body()?);
        self.publisher.send(outgoing.with_correlation_id(correlation_id)).await
    }

    pub(super) async fn handle_finterop_message(
        &mut self,
        message: InboundMessage,
        delivery: &Delivery,
    ) -> Result<(), Error> {
        let id = format!("{COMMAND_ID_PREFIX}{}", delivery.message_id().map_or_else(generate_id, str::to_owned));
        let build_answer = |kind, yes| match self.find_open_prompt(kind) {
            Some(prompt) => Ok(OperatorCommand::Answer { prompt: Some(prompt.id), yes }),
            None => Err(RejectionReason::NoWaitingStep),
        };
        let command = match message {
            InboundMessage::SelectTest { testcase_id } => Ok(OperatorCommand::Select { test: testcase_id }),
            InboundMessage::StartTest { testcase_id } => Ok(OperatorCommand::Start { test: testcase_id }),
            InboundMessage::SkipTest { testcase_id } => Ok(OperatorCommand::Skip { test: testcase_id }),
            InboundMessage::RestartTest {} => Ok(OperatorCommand::Restart),
            InboundMessage::StopTest {} | InboundMessage::AbortTest {} => Ok(OperatorCommand::Abort),
            InboundMessage::StimulusExecuted {} => build_answer(PromptKind::Stimulus, true),
            InboundMessage::VerifyExecuted { verify_response } => build_answer(PromptKind::Verify, verify_response),
            InboundMessage::StartSuite {} => return self.start_suite(&id).await,
            InboundMessage::AbortSuite {} => {
                self.checkpoint.suite.is_started = false;
                Ok(OperatorCommand::Abort)
            }
            InboundMessage::FinishSuite {} | InboundMessage::Terminate {} => {
                return self.send(&Control::Finish { id }).await;
            }
            request => {
                let reply = self.build_finterop_reply(request)?;
                self.save_checkpoint()?;
                self.send_finterop(reply, delivery.correlation_id()).await?;
                return self.advance_suite().await;
            }
        };
        let result = match command {
            Ok(command) => self.submit_command(&id, command.into()).await?,
            Err(reason) => Err(reason),
        };
        match result {
            Ok(()) => Ok(()),
            Err(reason) => self.send_finterop(OutboundMessage::from_rejection(&reason), None).await,
        }
    }

    /// Selects the first test, which publishes the `testsuite.testcase.ready` that clients wait for.
    async fn start_suite(&mut self, command_id: &str) -> Result<(), Error> {
        self.checkpoint.suite.is_started = true;
        self.save_checkpoint()?;
        let description = "The test suite has started".to_owned();
        self.send_finterop(OutboundMessage::SuiteStarted { description }, None).await?;
        let status = self.manager.session.lock().test_status();
        let sequencer = TestSequencer::from_statuses(&self.checkpoint.suite.list_tests(&status), None);
        self.advance_sequence(sequencer, command_id).await
    }

    /// Handles a `request` that is not a command for the test runner.
    fn build_finterop_reply(&mut self, request: InboundMessage) -> Result<OutboundMessage, Error> {
        let status = self.manager.session.lock().test_status();
        let suite = &mut self.checkpoint.suite;
        Ok(match request {
            InboundMessage::Configure { session_id, configuration } => {
                let configuration = configuration.unwrap_or_default();
                if let Err(reason) = suite.apply_configuration(&configuration, &status) {
                    return Ok(OutboundMessage::from_rejection(&reason));
                }
                let (description, tc_list) = ("Slotwise is configured".to_owned(), suite.list_summaries(&status));
                OutboundMessage::Configured { description, session_id, configuration, tc_list }
            }
            InboundMessage::ListTests {} => {
                OutboundMessage::TestList { ok: true, tc_list: suite.list_summaries(&status) }
            }
            InboundMessage::GetCapture { capture_id } => {
                OutboundMessage::Capture(self.build_capture_reply(capture_id)?)
            }
            InboundMessage::GetLastCapture {} => {
                let test_id = suite.last_started_test();
                OutboundMessage::LastCapture(self.build_capture_reply(test_id)?)
            }
            _ => {
                let selected_id = status.selected.as_deref();
                let testcase_state =
                    selected_id.and_then(|id| TestCaseSummary::new(find_test(&status, id)?, selected_id).state);
                let tc_list = suite.list_summaries(&status);
                OutboundMessage::Status {
                    ok: true,
                    started: suite.is_started,
                    testcase_id: status.selected,
                    testcase_state,
                    step_id: status.step,
                    tc_list,
                }
            }
        })
    }

    /// If `test_id` is `None`, the capture has the frames of the whole session.
    fn build_capture_reply(&self, test_id: Option<String>) -> Result<CaptureReply, Error> {
        let Some(test_id) = test_id else {
            return Ok(CaptureReply::from_store(&self.open_store_reader()?, "session", 0..=u64::MAX)?);
        };
        Ok(match self.checkpoint.suite.frame_range(&test_id) {
            Some(frame_numbers) => CaptureReply::from_store(&self.open_store_reader()?, &test_id, frame_numbers)?,
            None => CaptureReply::not_found("that test has not been run".to_owned()),
        })
    }

    /// Selects the suite's next test if the selected test is not in the suite. Sends the report if no test is left.
    pub(super) async fn advance_suite(&mut self) -> Result<(), Error> {
        if !self.checkpoint.suite.is_started || self.is_replaying || !self.pending_commands.is_empty() {
            return Ok(());
        }
        let status = self.manager.session.lock().test_status();
        let tests = self.checkpoint.suite.list_tests(&status);
        let sequencer = TestSequencer::from_statuses(&tests, status.selected.as_deref());
        self.advance_sequence(sequencer, &format!("{COMMAND_ID_PREFIX}{}", generate_id())).await
    }

    /// Submits the next command of `sequencer` as `command_id`, or sends the report if the sequence is finished.
    async fn advance_sequence(&mut self, mut sequencer: TestSequencer, command_id: &str) -> Result<(), Error> {
        match sequencer.next_command() {
            Some(command) => self.submit_command(command_id, command.into()).await.map(drop),
            None if sequencer.is_finished() => self.send_suite_report().await,
            None => Ok(()),
        }
    }

    async fn send_suite_report(&mut self) -> Result<(), Error> {
        self.checkpoint.suite.is_started = false;
        let (status, reports) = {
            let session = self.manager.session.lock();
            (session.test_status(), session.report().tests)
        };
        let not_run = TestReport { message: Some("the test was not run".to_owned()), ..TestReport::default() };
        let build_result = |test: &TestStatus| {
            let report = reports.iter().find(|report| report.id == test.id).unwrap_or(&not_run);
            TestCaseResult::new(TestCaseSummary::new(test, None), report)
        };
        let tc_results = self.checkpoint.suite.list_tests(&status).into_iter().map(build_result).collect();
        self.send_finterop(OutboundMessage::SuiteReport { tc_results }, None).await
    }

    /// Publishes the F-Interop messages that correspond to `event`, if there are any.
    pub(super) async fn publish_finterop_event(&mut self, event: &EventKind) -> Result<(), Error> {
        let messages = match event {
            EventKind::Finding(finding) if finding.verdict.is_violation() && !finding.waived => {
                vec![OutboundMessage::from_finding(finding)]
            }
            EventKind::Test(TestEvent::Selected { test })
                if !self.checkpoint.suite.contains(test, &self.manager.session.lock().test_status()) =>
            {
                Vec::new()
            }
            EventKind::Test(progress) => {
                translate_progress(progress, &self.manager.session.lock().test_status()).unwrap_or_default()
            }
            EventKind::Finished { .. } => return self.send_suite_report().await,
            _ => Vec::new(),
        };
        for message in messages {
            self.send_finterop(message, None).await?;
        }
        Ok(())
    }
}
