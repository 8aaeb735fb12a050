//! Evaluates the inputs of one epoch and emits their events. The state is rebuilt from the store at every start.

use std::collections::BTreeSet;

use dissector::DissectorConfig;
use serde::{Deserialize, Serialize};
use tests_engine::findings::GroupId;
use tests_engine::test_cases::{Runner, TestPlan};
use tests_engine::{Evaluator, Report, ResolvedEvent, Settings, Statistics, Verdict};
use tests_engine::{Events, Input as EngineInput};

use crate::store::Store;
use crate::{Error, EventKind, FindingNotification, Input, RejectionReason};

/// Everything that is needed, besides the inputs, to evaluate an epoch again.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct EpochConfig {
    pub epoch: Option<String>,
    pub settings: Settings,
    pub plan: TestPlan,
}

impl EpochConfig {
    pub const STORE_KEY: &str = "terms";

    /// Drops `settings.dissector`, so that keys never reach the store.
    pub fn new(epoch: Option<&str>, settings: &Settings, plan: TestPlan) -> Self {
        let settings = Settings { dissector: DissectorConfig::default(), ..settings.clone() };
        Self { epoch: epoch.map(str::to_owned), settings, plan }
    }
}

pub(crate) struct SessionEvaluator {
    pub config: EpochConfig,
    pub engine: Evaluator,
    pub frame_count: u64,
    pub last_frame_number: u64,
    pub is_finished: bool,
    /// For each stored command, whether this version of the runner accepted it.
    pub accepted_commands: Vec<bool>,
    /// The groups of violations that have been emitted, with their verdict at that time.
    emitted_findings: BTreeSet<(GroupId, Verdict)>,
}

impl SessionEvaluator {
    pub fn new(config: EpochConfig) -> Result<Self, Error> {
        let runner = Runner::new_driven(&config.plan).map_err(Error::InvalidTests)?;
        Ok(Self {
            engine: Evaluator::new(&config.settings, runner).with_statistics(),
            config,
            frame_count: 0,
            last_frame_number: 0,
            is_finished: false,
            accepted_commands: Vec::new(),
            emitted_findings: BTreeSet::new(),
        })
    }

    /// Evaluates the stored inputs again. Their events are discarded, because they were stored with the inputs.
    pub fn from_store(store: &Store) -> Result<Self, Error> {
        store.run_transaction(|store| {
            let mut evaluator = Self::new(store.get(EpochConfig::STORE_KEY)?.unwrap_or_default())?;
            store.replay_inputs(|input| {
                // Only another version of Slotwise can reject a stored input. The frames must still be evaluated.
                if let Err(reason) = evaluator.process_input(&input, &mut Vec::new()) {
                    evaluator.accepted_commands.extend(matches!(input, Input::Command(_)).then_some(false));
                    let note = format!("a stored command no longer applies: {reason}");
                    evaluator.engine.handle_input(EngineInput::Note(&note));
                }
                Ok(())
            })?;
            Ok(evaluator)
        })
    }

    /// Appends the events of `input` to `events`. A rejected input changes no state.
    pub fn process_input(&mut self, input: &Input, events: &mut Vec<EventKind>) -> Result<(), RejectionReason> {
        if self.is_finished {
            return Err(RejectionReason::SessionFinished);
        }
        match input {
            Input::Batch { outputs, .. } => {
                for output in outputs {
                    self.forward_input(EngineInput::Output(output), events)?;
                }
                self.frame_count += input.packets().count() as u64;
                self.last_frame_number =
                    input.packets().map(|packet| packet.number).fold(self.last_frame_number, u64::max);
            }
            Input::Command(command) => {
                self.forward_input(command.into(), events)?;
                self.accepted_commands.push(true);
            }
            Input::Note(note) => self.forward_input(EngineInput::Note(note), events)?,
            Input::Finish => {
                self.forward_input(EngineInput::Finish, events)?;
                self.is_finished = true;
                events.push(EventKind::Finished { verdict: self.engine.build_report().verdict });
            }
        }
        Ok(())
    }

    fn forward_input(&mut self, input: EngineInput<'_>, events: &mut Vec<EventKind>) -> Result<(), RejectionReason> {
        let has_findings = matches!(input, EngineInput::Output(_) | EngineInput::Finish);
        let Events { tests, rejection } = self.engine.handle_input(input);
        if let Some(error) = rejection {
            return Err(RejectionReason::Forwarded(error.to_string()));
        }
        if has_findings {
            self.collect_findings(events);
        }
        events.extend(tests.into_iter().map(EventKind::Test));
        Ok(())
    }

    /// A finding that starts as inconclusive is emitted again when enough frames confirm it, and a waived one when
    /// a violation exceeds its waiver.
    fn collect_findings(&mut self, events: &mut Vec<EventKind>) {
        for finding in self.engine.finding_store().new_events() {
            if self.emitted_findings.contains(&(finding.group_id(), finding.verdict)) {
                continue;
            }
            let Some(ResolvedEvent { subject, verdict, is_waived, group }) = self.engine.resolve_event(finding) else {
                continue;
            };
            if self.emitted_findings.insert((finding.group_id(), verdict)) {
                events.push(EventKind::Finding(FindingNotification {
                    rule: finding.rule.id.to_owned(),
                    clause: finding.rule.clause.to_owned(),
                    node: subject.node(),
                    site: self.engine.find_distinct_site_name(finding.site),
                    verdict,
                    waived: is_waived,
                    frame: group.frames.first().copied().unwrap_or(finding.frame),
                    message: group.first.format_message(),
                }));
            }
        }
    }

    /// The final results. The report of an unfinished session is marked as such, and cannot pass.
    pub fn into_results(mut self) -> (Report, Statistics) {
        if !self.is_finished {
            self.engine.handle_input(EngineInput::Finish);
        }
        (self.build_report_snapshot(), self.engine.build_statistics())
    }

    /// The current report for saving to a file. It is marked as unfinished unless the session is finished.
    pub fn build_report_snapshot(&self) -> Report {
        let mut report = self.engine.build_report();
        if !self.is_finished {
            report.mark_unfinished();
        }
        report
    }
}
