//! The session's sniffers: their ids, states and liveness.

use bus::Name;
use bus::messages::{DecodeError, SnifferState, SnifferStatus};
use frame::{Event, Gap, GapCause, InterfaceIndex, Sniffer, SnifferId, Timestamp};

/// A site stops waiting for a sniffer that has sent nothing for this many ticks, or that lags by this many seconds.
const SILENCE_TIMEOUT_SECONDS: u64 = 5;
const MAX_SNIFFERS: usize = 1024;
const MAX_SNIFFERS_PER_AGENT: usize = 64;
/// The maximum length of agent-supplied text in the report.
const MAX_TEXT_BYTES: usize = 1000;

pub(super) type SnifferEvents = Vec<(SnifferId, Event)>;

#[derive(Default)]
pub(super) struct SnifferRegistry {
    entries: Vec<SnifferEntry>,
    tick_count: u64,
    /// The number of events that can change the report.
    event_count: u64,
}

struct SnifferEntry {
    agent: Name,
    sniffer: Sniffer,
    status: SnifferStatus,
    sends_close_event: bool,
    /// Whether the source is a file, which is incomplete until the close event.
    is_file: bool,
    /// Whether the sniffer has sent no event since the last [`SnifferRegistry::expect_heartbeats`].
    is_heartbeat_pending: bool,
    last_event_tick: u64,
    last_frame_tick: Option<u64>,
    clock_offset: Option<ClockOffset>,
    selected_interface: InterfaceIndex,
}

/// The session's tick count minus a live sniffer's clock, in seconds.
///
/// The two clocks have unrelated origins, so only the increase from `minimum` to `latest` is meaningful.
#[derive(Clone, Copy)]
struct ClockOffset {
    latest: i64,
    minimum: i64,
}

impl SnifferEntry {
    fn record_timestamp(&mut self, timestamp: Timestamp, tick_count: u64) {
        // Each interface has its own clock, so the lag is measured on one of them.
        if self.selected_interface > 0 {
            return;
        }
        let latest = tick_count.cast_signed() - (timestamp - Timestamp::UNIX_EPOCH).as_secs();
        let minimum = self.clock_offset.map_or(latest, |clock_offset| clock_offset.minimum.min(latest));
        self.clock_offset = self.sniffer.live.then_some(ClockOffset { latest, minimum });
    }

    fn is_reachable(&self, tick_count: u64) -> bool {
        tick_count - self.last_event_tick < SILENCE_TIMEOUT_SECONDS
    }

    /// Builds the gap for a sniffer that is still open when the session finishes.
    fn build_final_gap(&self, tick_count: u64) -> Gap {
        let (cause, state) = match (self.is_file, self.is_reachable(tick_count)) {
            (true, _) => (GapCause::LostInTransit, "has not delivered all of its file"),
            (false, false) => (GapCause::LostInTransit, "is unreachable"),
            (false, true) => (GapCause::Disconnected, "is still capturing"),
        };
        let detail = format!("agent {} sent no close event, and {state}", self.agent);
        Gap { cause, frame_count: None, detail }
    }

    fn lag_seconds(&self) -> Option<u64> {
        self.clock_offset
            .filter(|_| self.status.state == SnifferState::Live)
            .map(|clock_offset| clock_offset.latest.abs_diff(clock_offset.minimum))
    }
}

impl SnifferRegistry {
    /// Returns the session's id for the sniffer of an open event.
    ///
    /// `existing_id` is reused unless the site, the live flag or the filter has changed.
    pub fn register_sniffer(
        &mut self,
        agent: &Name,
        existing_id: Option<SnifferId>,
        declared: &Sniffer,
        output_events: &mut SnifferEvents,
    ) -> Result<SnifferId, DecodeError> {
        let site = declared.site.parse().unwrap_or_else(|_| agent.clone()).to_string();
        let filter = declared.filter.clone().map(truncate_text);
        if let Some(id) = existing_id {
            let existing = &self.entries[usize::from(id)].sniffer;
            if (&existing.site, existing.live, &existing.filter) == (&site, declared.live, &filter) {
                return Ok(id);
            }
            self.forward_event(id, Event::Close, output_events);
        }
        let name = match self.entries.iter().filter(|entry| entry.agent == *agent).count() {
            0 => agent.to_string(),
            MAX_SNIFFERS_PER_AGENT => {
                return Err(DecodeError::LimitExceeded(MAX_SNIFFERS_PER_AGENT, "sniffers per agent"));
            }
            sniffer_count => format!("{agent}/{}", sniffer_count + 1),
        };
        if self.entries.len() == MAX_SNIFFERS {
            return Err(DecodeError::LimitExceeded(MAX_SNIFFERS, "sniffers"));
        }
        let status = SnifferStatus { name: name.clone(), site: site.clone(), ..SnifferStatus::default() };
        let sniffer = Sniffer { name, site, live: declared.live, filter };
        let id = self.entries.len() as SnifferId;
        output_events.push((id, Event::Open(sniffer.clone())));
        self.entries.push(SnifferEntry {
            agent: agent.clone(),
            is_file: !sniffer.live,
            sniffer,
            status,
            sends_close_event: true,
            is_heartbeat_pending: false,
            last_event_tick: self.tick_count,
            last_frame_tick: None,
            clock_offset: None,
            selected_interface: 0,
        });
        Ok(id)
    }

    /// Returns the session's id for an F-Interop agent, which sends no open or close events.
    pub fn register_serial_agent(
        &mut self,
        agent: &Name,
        output_events: &mut SnifferEvents,
    ) -> Result<SnifferId, DecodeError> {
        let id = self.register_sniffer(agent, None, &Sniffer::default(), output_events)?;
        self.entries[usize::from(id)].sends_close_event = false;
        Ok(id)
    }

    /// Updates the status of the registered sniffer `id`, and appends the resulting events to `output_events`.
    pub fn forward_event(&mut self, id: SnifferId, mut event: Event, output_events: &mut SnifferEvents) {
        let entry = &mut self.entries[usize::from(id)];
        let status = &mut entry.status;
        (entry.last_event_tick, entry.is_heartbeat_pending) = (self.tick_count, false);
        match (status.state, &event) {
            (SnifferState::Closed, Event::Close) => return,
            (SnifferState::Closed, _) => output_events.push((id, Event::Open(entry.sniffer.clone()))),
            _ => {}
        }
        status.state = SnifferState::Live;
        match &mut event {
            Event::Open(_) => {
                if std::mem::take(&mut entry.selected_interface) > 0 {
                    output_events.push((id, Event::Interface { index: 0 }));
                }
                return;
            }
            Event::Interface { index } => {
                entry.selected_interface = *index;
                return output_events.push((id, event));
            }
            Event::CloseInterface => {}
            Event::Replay => {
                entry.is_file = true;
                return;
            }
            Event::Silent => {
                status.state = SnifferState::Silent;
                return output_events.push((id, event));
            }
            Event::Clock { time } => {
                entry.record_timestamp(*time, self.tick_count);
                return output_events.push((id, event));
            }
            Event::Frame(frame) => {
                status.frame_count += 1;
                (status.channel, entry.last_frame_tick) = (frame.channel, Some(self.tick_count));
                entry.record_timestamp(frame.time, self.tick_count);
            }
            Event::Gap(gap) => {
                gap.detail = truncate_text(std::mem::take(&mut gap.detail));
                status.dropped_count = status.dropped_count.saturating_add(gap.frame_count.unwrap_or(0));
                status.last_gap = Some(gap.detail.clone());
            }
            Event::Close => status.state = SnifferState::Closed,
        }
        self.event_count += 1;
        output_events.push((id, event));
    }

    /// Advances the session's time by one second, and emits `Silent` for each sniffer that blocks its site.
    pub fn process_tick(&mut self, output_events: &mut SnifferEvents) {
        self.tick_count += 1;
        for entry in &mut self.entries {
            if entry.status.state == SnifferState::Live
                && self.tick_count - entry.last_event_tick >= SILENCE_TIMEOUT_SECONDS
            {
                entry.status.state = SnifferState::Silent;
            }
        }
        output_events.extend(self.ids().filter(|id| self.is_blocking_site(*id)).map(|id| (id, Event::Silent)));
    }

    /// Whether other sniffers wait for `id`. Always false at a site with one sniffer, so a pause cannot change its output.
    fn is_blocking_site(&self, id: SnifferId) -> bool {
        let entry = &self.entries[usize::from(id)];
        let peers = || {
            self.list_site_sniffers(id)
                .into_iter()
                .filter(|other| *other != id)
                .map(|other| &self.entries[usize::from(other)])
        };
        if entry.status.state == SnifferState::Silent {
            return self.tick_count - entry.last_event_tick == SILENCE_TIMEOUT_SECONDS && peers().next().is_some();
        }
        let max_peer_lag = entry.lag_seconds().and_then(|lag| lag.checked_sub(SILENCE_TIMEOUT_SECONDS));
        max_peer_lag.is_some_and(|max_lag| peers().filter_map(SnifferEntry::lag_seconds).any(|lag| lag <= max_lag))
    }

    /// Starts a check of which open sniffers are reachable. See [`Self::has_pending_heartbeats`].
    pub fn expect_heartbeats(&mut self) {
        for entry in &mut self.entries {
            entry.is_heartbeat_pending = entry.sends_close_event && entry.status.state != SnifferState::Closed;
        }
    }

    /// Whether an open sniffer has neither sent an event since [`Self::expect_heartbeats`] nor timed out.
    pub fn has_pending_heartbeats(&self) -> bool {
        self.entries.iter().any(|entry| entry.is_heartbeat_pending && entry.is_reachable(self.tick_count))
    }

    /// Counts a rejected batch as a change to the report.
    pub fn record_rejection(&mut self) {
        self.event_count += 1;
    }

    /// Emits a close event for each open sniffer, after a gap for the unknown frames since its last batch.
    pub fn close_all(&self, output_events: &mut SnifferEvents) {
        for (id, entry) in self.entries_with_ids().filter(|(_, entry)| entry.status.state != SnifferState::Closed) {
            if entry.sends_close_event {
                output_events.push((id, Event::Gap(entry.build_final_gap(self.tick_count))));
            }
            output_events.push((id, Event::Close));
        }
    }

    /// Returns the sniffers at the site of `id`, including `id`.
    pub fn list_site_sniffers(&self, id: SnifferId) -> Vec<SnifferId> {
        let site = &self.entries[usize::from(id)].sniffer.site;
        self.entries_with_ids().filter(|(_, entry)| entry.sniffer.site == *site).map(|(id, _)| id).collect()
    }

    pub fn ids(&self) -> impl Iterator<Item = SnifferId> {
        self.entries_with_ids().map(|(id, _)| id)
    }

    pub fn is_silent(&self, id: SnifferId) -> bool {
        self.entries[usize::from(id)].status.state == SnifferState::Silent
    }

    pub fn event_count(&self) -> u64 {
        self.event_count
    }

    pub fn build_statuses(&self) -> Vec<SnifferStatus> {
        let build_status = |entry: &SnifferEntry| {
            let last_frame_tick = entry.last_frame_tick.filter(|_| entry.status.state != SnifferState::Closed);
            SnifferStatus { idle_seconds: last_frame_tick.map(|tick| self.tick_count - tick), ..entry.status.clone() }
        };
        self.entries.iter().map(build_status).collect()
    }

    fn entries_with_ids(&self) -> impl Iterator<Item = (SnifferId, &SnifferEntry)> {
        (0..).zip(&self.entries)
    }
}

fn truncate_text(mut text: String) -> String {
    text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEARTBEAT: Event = Event::Clock { time: Timestamp::UNIX_EPOCH };

    fn build_registry(sites: &[&str]) -> SnifferRegistry {
        let mut registry = SnifferRegistry::default();
        for site in sites {
            let sniffer = Sniffer { site: site.to_string(), live: true, ..Sniffer::default() };
            registry.register_sniffer(&"agent".parse().unwrap(), None, &sniffer, &mut SnifferEvents::new()).unwrap();
        }
        registry
    }

    #[test]
    fn silent_is_emitted_once_and_only_at_a_site_with_several_sniffers() {
        let mut registry = build_registry(&["hall", "hall", "attic"]);
        let mut output_events = SnifferEvents::new();
        for _ in 0..3 * SILENCE_TIMEOUT_SECONDS {
            registry.forward_event(0, HEARTBEAT, &mut SnifferEvents::new());
            registry.process_tick(&mut output_events);
        }
        assert_eq!(output_events, [(1, Event::Silent)]);
    }

    #[test]
    fn silent_is_emitted_for_a_sniffer_that_lags_its_site() {
        let mut registry = build_registry(&["hall", "hall"]);
        let mut silent_events = Vec::new();
        for second in 0..12 {
            for (id, micros) in [(0, (second + 900) * 1_000_000), (1, second * 500_000)] {
                let timestamp = Timestamp::from_micros(micros);
                registry.forward_event(id, Event::Clock { time: timestamp }, &mut SnifferEvents::new());
            }
            let mut output_events = SnifferEvents::new();
            registry.process_tick(&mut output_events);
            silent_events.extend(output_events.into_iter().map(|(id, _)| (id, second)));
        }
        assert_eq!(silent_events, [(1, 9), (1, 10), (1, 11)]);
    }

    #[test]
    fn an_open_sniffer_has_lost_input_if_it_reads_a_file_or_is_unreachable() {
        let mut registry = build_registry(&["closed", "capturing", "silent", "unreachable", "file"]);
        let ignored = &mut SnifferEvents::new();
        registry.forward_event(0, Event::Close, ignored);
        registry.forward_event(4, Event::Replay, ignored);
        registry.expect_heartbeats();
        for _ in 0..SILENCE_TIMEOUT_SECONDS {
            for (id, event) in [(1, HEARTBEAT), (2, Event::Silent), (4, HEARTBEAT)] {
                registry.forward_event(id, event, ignored);
            }
            assert!(registry.has_pending_heartbeats());
            registry.process_tick(ignored);
        }
        assert!(!registry.has_pending_heartbeats());
        let mut output_events = SnifferEvents::new();
        registry.close_all(&mut output_events);
        let get_loss = |(id, event)| if let Event::Gap(gap) = event { Some((id, gap.is_input_loss())) } else { None };
        let losses: Vec<_> = output_events.into_iter().filter_map(get_loss).collect();
        assert_eq!(losses, [(1, false), (2, false), (3, true), (4, true)]);
    }
}
