//! Decides which command runs a list of tests in order.

use std::collections::VecDeque;

use crate::test_cases::{OperatorCommand, TestEvent, TestState, TestStatus};

/// Starts each test when the previous one has finished or was rejected.
///
/// After every input to the evaluator, pass it the test events, and then execute commands until
/// [`TestSequencer::next_command`] returns `None`.
#[derive(Debug, Default)]
pub struct TestSequencer {
    /// For each test that has not begun, the commands that configure and start it.
    pending_tests: VecDeque<Vec<OperatorCommand>>,
    /// The remaining commands of the current test. `None` between tests.
    current_commands: Option<std::vec::IntoIter<OperatorCommand>>,
}

impl TestSequencer {
    pub fn new(tests: impl IntoIterator<Item = Vec<OperatorCommand>>) -> Self {
        Self { pending_tests: tests.into_iter().collect(), current_commands: None }
    }

    /// Resumes a sequence whose tests an operator starts, and may also skip, restart or select in any order.
    ///
    /// It selects the first of `tests` that is idle or running. If `selected_id` is one of `tests`, that test is the
    /// current one, and there is no command until it has finished.
    pub fn from_statuses(tests: &[&TestStatus], selected_id: Option<&str>) -> Self {
        let is_selected = |test: &&TestStatus| Some(test.id.as_str()) == selected_id;
        let unfinished =
            tests.iter().filter(|test| !test.is_passive && matches!(test.state, TestState::Idle | TestState::Running));
        let has_current_test = unfinished.clone().next().is_some() && tests.iter().any(is_selected);
        let pending = unfinished.filter(|test| !is_selected(test));
        Self {
            pending_tests: pending.map(|test| vec![OperatorCommand::Select { test: test.id.clone() }]).collect(),
            current_commands: has_current_test.then(Default::default),
        }
    }

    pub fn is_finished(&self) -> bool {
        self.pending_tests.is_empty() && self.current_commands.is_none()
    }

    pub fn next_command(&mut self) -> Option<OperatorCommand> {
        if self.current_commands.is_none() {
            self.current_commands = self.pending_tests.pop_front().map(Vec::into_iter);
        }
        self.current_commands.as_mut()?.next()
    }

    pub fn handle_event(&mut self, event: &TestEvent) {
        if matches!(event, TestEvent::Finished(_)) {
            self.end_current_test();
        }
    }

    /// Call it if the last command of [`TestSequencer::next_command`] was rejected.
    pub fn end_current_test(&mut self) {
        self.current_commands = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_starts_only_after_the_previous_one_has_ended() {
        let build_start = |id: &str| OperatorCommand::Start { test: Some(id.to_owned()) };
        let mut sequencer = TestSequencer::new([vec![build_start("a")], vec![build_start("b")]]);
        assert_eq!((sequencer.next_command(), sequencer.next_command()), (Some(build_start("a")), None));
        sequencer.handle_event(&TestEvent::Finished(Default::default()));
        assert_eq!(sequencer.next_command(), Some(build_start("b")));
        assert!(!sequencer.is_finished());
        sequencer.end_current_test();
        assert!(sequencer.is_finished() && sequencer.next_command().is_none());
    }

    #[test]
    fn a_resumed_sequence_selects_a_test_only_if_none_of_its_tests_is_selected() {
        let build_status = |id: &str, state| TestStatus {
            id: id.to_owned(),
            title: String::new(),
            setup: String::new(),
            references: Vec::new(),
            roles: Vec::new(),
            state,
            verdict: crate::Verdict::None,
            requested: true,
            is_passive: false,
        };
        let (skipped, idle) = (build_status("a", TestState::Skipped), build_status("b", TestState::Idle));
        let select_idle = Some(OperatorCommand::Select { test: "b".to_owned() });
        for selected_id in [None, Some("other")] {
            assert_eq!(TestSequencer::from_statuses(&[&skipped, &idle], selected_id).next_command(), select_idle);
        }
        let mut sequencer = TestSequencer::from_statuses(&[&skipped, &idle], Some("a"));
        assert_eq!((sequencer.next_command(), sequencer.is_finished()), (None, false));
        sequencer.end_current_test();
        assert_eq!(sequencer.next_command(), select_idle);
        assert!(TestSequencer::from_statuses(&[&skipped], Some("a")).is_finished());
    }
}
