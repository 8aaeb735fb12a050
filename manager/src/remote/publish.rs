//! Publishes findings, steps and verdicts as they occur.

use bus::Error;
use bus::messages::Stimulus;
use tests_engine::test_cases::{Prompt, PromptKind, TestEvent};

use super::ConnectedManager;
use crate::{Event, EventKind};

impl ConnectedManager<'_> {
    /// Publishes each event at least once, except replayed events of a test that ran before the epoch began.
    pub(super) async fn publish_events(&mut self, events: Vec<Event>) -> Result<(), Error> {
        for event in events {
            let last_frame_number = self.manager.session.lock().last_frame_number();
            self.checkpoint.suite.record_event(&event.kind, last_frame_number);
            if !(self.is_replaying && matches!(event.kind, EventKind::Test(_))) {
                self.send(&event).await?;
                self.publish_finterop_event(&event.kind).await?;
            }
            if let EventKind::Test(TestEvent::Prompt(prompt)) = &event.kind {
                let site_event = Event { id: 0, kind: event.kind.clone() };
                self.send_to_sites(&site_event, |manager, site| manager.is_prompt_visible(prompt, site)).await?;
                self.publish_open_stimuli().await?;
            }
            self.checkpoint.last_published_event_id = event.id;
        }
        self.publisher.wait_for_all_confirms().await?;
        self.save_checkpoint()
    }

    /// Sends each event to the participants of its site. These events have the number 0, and are sent at most once.
    pub(super) async fn publish_site_events(&mut self, events: Vec<(String, EventKind)>) -> Result<(), Error> {
        for (site, kind) in events {
            // A prompt must have the id that the whole session gave it.
            let is_omitted = match &kind {
                EventKind::Test(event) => {
                    self.is_replaying || matches!(event, TestEvent::Prompt(_) | TestEvent::Selected { .. })
                }
                _ => false,
            };
            self.send_to_sites(&Event { id: 0, kind }, |_, receiver| !is_omitted && receiver == site).await?;
        }
        Ok(())
    }

    /// Agents receive only what is published while they are subscribed, so this is repeated at each tick.
    pub(super) async fn publish_open_stimuli(&mut self) -> Result<(), Error> {
        let running = self.manager.session.lock().test_status().running;
        for prompt in
            running.into_iter().filter_map(|test| test.prompt).filter(|prompt| prompt.kind == PromptKind::Stimulus)
        {
            // A script performs a stimulus again if it changes, and the site can become known at any time.
            let step = serde_json::to_value(Prompt { site: None, ..prompt.clone() })?;
            let stimulus = Stimulus { prompt_id: prompt.id, step, actor: prompt.actor.clone() };
            self.send_to_sites(&stimulus, |manager, site| manager.is_prompt_visible(&prompt, site)).await?;
        }
        Ok(())
    }
}
