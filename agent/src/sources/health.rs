//! Monitors and stops a source set from another thread.

use bus::messages::{SnifferHealth, SnifferState};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

use super::spec::Source;
use crate::error::SourceError;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SourceCounters {
    pub frame_count: u64,
    pub filtered_count: u64,
    pub other_packet_count: u64,
    /// Plain IPv6 packets that were dropped because `Options::plain_ipv6` is false.
    pub skipped_ipv6_count: u64,
    pub dropped_count: u64,
    pub noise_byte_count: u64,
    pub channel: Option<u16>,
}

/// The state that a source's thread last published.
#[derive(Default)]
pub(super) struct SourceStatus {
    pub counters: SourceCounters,
    pub is_connected: bool,
    pub is_closed: bool,
    pub last_frame_time: Option<Instant>,
    /// What the driver has verified, and what the user should check if no frame arrives.
    pub diagnostic: String,
}

impl SourceStatus {
    fn to_health(&self, name: &str) -> SnifferHealth {
        let counters = &self.counters;
        let discarded = [
            (counters.filtered_count, "filtered out"),
            (counters.other_packet_count + counters.skipped_ipv6_count, "foreign"),
            (counters.noise_byte_count, "bytes of noise"),
        ];
        let details = discarded.iter().filter(|(count, _)| *count > 0).map(|(count, label)| format!("{count} {label}"));
        SnifferHealth {
            name: name.to_owned(),
            site: String::new(),
            state: match (self.is_connected, counters.frame_count) {
                _ if self.is_closed => SnifferState::Closed,
                (true, _) => SnifferState::Live,
                (false, 0) => SnifferState::Waiting,
                (false, _) => SnifferState::Silent,
            },
            frame_count: counters.frame_count,
            dropped_count: counters.dropped_count,
            channel: counters.channel,
            last_frame_age_ms: self.last_frame_time.and_then(|time| time.elapsed().as_millis().try_into().ok()),
            detail: details.reduce(|joined, detail| format!("{joined}, {detail}")),
        }
    }
}

struct SharedState {
    is_stopped: AtomicBool,
    failure: OnceLock<Arc<SourceError>>,
    /// The name and status of each source.
    sources: Vec<(String, Mutex<SourceStatus>)>,
}

/// A handle to a running [`SourceSet`](crate::SourceSet).
#[derive(Clone)]
pub struct SourceSetHandle(Arc<SharedState>);

impl SourceSetHandle {
    pub(super) fn new(sources: &[Source]) -> Self {
        let sources = sources.iter().map(|source| (source.to_string(), Mutex::default())).collect();
        Self(Arc::new(SharedState { is_stopped: AtomicBool::new(false), failure: OnceLock::new(), sources }))
    }

    /// Closes every source, including files that have unread records.
    pub fn stop(&self) {
        self.0.is_stopped.store(true, Ordering::Relaxed);
    }

    pub fn is_stopped(&self) -> bool {
        self.0.is_stopped.load(Ordering::Relaxed)
    }

    /// The first fatal error of an opened source. Such an error also stops the other sources.
    pub fn failure(&self) -> Option<Arc<SourceError>> {
        self.0.failure.get().cloned()
    }

    pub fn health(&self) -> Vec<SnifferHealth> {
        self.lock_statuses().map(|(name, status)| status.to_health(name)).collect()
    }

    pub fn counters(&self) -> Vec<SourceCounters> {
        self.lock_statuses().map(|(_, status)| status.counters).collect()
    }

    /// Returns a diagnostic message for each source that has delivered no frame.
    pub fn collect_diagnostics(&self) -> Vec<String> {
        let without_frames = self.lock_statuses().filter(|(_, status)| status.counters.frame_count == 0);
        without_frames.map(|(name, status)| format!("no frames from {name}: {}", format_diagnostic(&status))).collect()
    }

    pub(super) fn record_failure(&self, error: SourceError) {
        self.0.failure.get_or_init(|| Arc::new(error));
        self.stop();
    }

    pub(super) fn update_status(&self, index: usize, update: impl FnOnce(&mut SourceStatus)) {
        if let Some((_, status)) = self.0.sources.get(index) {
            update(&mut lock_status(status));
        }
    }

    fn lock_statuses(&self) -> impl Iterator<Item = (&String, MutexGuard<'_, SourceStatus>)> {
        self.0.sources.iter().map(|(name, status)| (name, lock_status(status)))
    }
}

fn lock_status(status: &Mutex<SourceStatus>) -> MutexGuard<'_, SourceStatus> {
    status.lock().unwrap_or_else(PoisonError::into_inner)
}

fn format_diagnostic(SourceStatus { counters, diagnostic, .. }: &SourceStatus) -> String {
    if counters.filtered_count > 0 {
        return format!(
            "all {} received frames were filtered out; check --bpf, --pan, --node and --channel",
            counters.filtered_count
        );
    }
    let mut parts = vec![diagnostic.clone()];
    if counters.other_packet_count > 0 {
        parts.push(format!("received {} packets that contain no 802.15.4 frame", counters.other_packet_count));
    }
    if counters.skipped_ipv6_count > 0 {
        parts.push(format!(
            "received {} plain IPv6 packets; use --plain-ipv6 to keep them",
            counters.skipped_ipv6_count
        ));
    }
    if counters.noise_byte_count > 0 {
        parts.push(format!("received {} bytes that are not in the format of this source", counters.noise_byte_count));
    }
    parts.join("; ")
}
