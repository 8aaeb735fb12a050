//! Evaluates one site of a session separately, so that its report has nothing of any other site.

use tests_engine::Evaluator;

use crate::evaluator::{EpochConfig, SessionEvaluator};
use crate::site_filter::SiteFilter;
use crate::store::Store;
use crate::{Error, EventKind, Input};

pub(crate) struct SiteView {
    pub filter: SiteFilter,
    pub evaluator: SessionEvaluator,
    /// For each command of the session, the number of commands that the site received for it.
    command_counts: Vec<usize>,
}

impl SiteView {
    /// `session` has evaluated every stored input, so it knows the site of each run.
    pub fn from_store(store: &Store, session: &SessionEvaluator, site: &str) -> Result<Self, Error> {
        let mut config =
            EpochConfig { settings: session.config.settings.restrict_to_site(site), ..session.config.clone() };
        config.plan.roles.clear();
        let mut view = Self {
            filter: SiteFilter::new(site),
            evaluator: SessionEvaluator::new(config)?,
            command_counts: Vec::new(),
        };
        let mut accepted = session.accepted_commands.iter();
        store.replay_inputs(|input| {
            if !matches!(input, Input::Command(_)) || accepted.next() == Some(&true) {
                view.process_input(&input, &session.engine, &mut Vec::new());
            }
            Ok(())
        })?;
        Ok(view)
    }

    /// `input` is one that `session` has accepted. Notes are omitted, because they can name any agent.
    pub fn process_input(&mut self, input: &Input, session: &Evaluator, events: &mut Vec<EventKind>) {
        let inputs = match input {
            Input::Batch { outputs, .. } => {
                vec![Input::Batch { outputs: self.filter.filter_outputs(outputs), json: Vec::new() }]
            }
            Input::Command(_) => {
                let commands = session.list_site_commands(self.command_counts.len(), self.filter.name());
                self.command_counts.push(commands.len());
                commands.into_iter().map(Input::Command).collect()
            }
            Input::Note(_) => Vec::new(),
            Input::Finish => vec![Input::Finish],
        };
        for input in inputs {
            // A command is rejected only if the start of its run was missed, which `is_current` detects.
            self.evaluator.process_input(&input, events).ok();
        }
    }

    /// False if `session` has learned the site of a run after that run started.
    pub fn is_current(&self, session: &Evaluator) -> bool {
        let mut counts = self.command_counts.iter().enumerate();
        counts.all(|(index, count)| session.list_site_commands(index, self.filter.name()).len() == *count)
    }
}
