//! Sends an agent's events to the broker.
//!
//! The batcher thread encodes events as batches and writes them to the spool. The publisher task reads the spool,
//! publishes the batches, and removes those that the broker has confirmed. Capture therefore continues while the broker
//! is unavailable.

mod batcher;
mod disk_space;
mod offsets;
mod publisher;
mod spool;
mod stimulus;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bus::{Broker, Error};
pub use stimulus::StimulusScript;

use self::batcher::Batcher;
use self::spool::Spool;
use crate::options::SourceOptions;
use crate::sources::{Source, SourceSet, SourceSetHandle};

/// How long a stopping agent waits for the broker to confirm the remaining batches.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

pub struct Uplink {
    pub broker: Broker,
    pub state_directory: PathBuf,
    pub spool_limit_bytes: u64,
    pub stimulus_script: Option<StimulusScript>,
}

/// Frame counts since the state directory was created.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct UplinkProgress {
    pub captured_count: u64,
    pub confirmed_count: u64,
    /// Frames that were dropped because the spool or the disk was full, since the agent started.
    pub dropped_count: u64,
}

/// The reason that [`Uplink::run`] returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExitReason {
    /// The broker has confirmed everything.
    Delivered,
    /// The agent was stopped while frames remained in a file or in the spool.
    Interrupted,
}

impl Uplink {
    /// Sends the events of `sources` until they end or `stop` completes.
    ///
    /// `report_progress` is called every second, and once at the end.
    pub async fn run(
        self,
        sources: &[Source],
        mut options: SourceOptions,
        stop: impl Future<Output = ()>,
        mut report_progress: impl FnMut(UplinkProgress, &SourceSetHandle),
    ) -> Result<ExitReason, Error> {
        // The spool is named after the broker user, so that sessions can share a state directory.
        let spool_name = self.broker.principal().user_name(self.broker.session());
        let (spool, mut checkpoint) =
            Spool::open(&self.state_directory, &spool_name, self.spool_limit_bytes).map_err(Error::from_local)?;
        let spool = Arc::new(spool);
        let sniffer_ids = checkpoint.offsets.assign_ids(sources).map_err(Error::from_local)?;
        options.resume_after =
            sniffer_ids.iter().map(|id| checkpoint.offsets.get(*id).last_interface_records.clone()).collect();
        options.is_resumable = true;
        for (source, _) in sources.iter().zip(&sniffer_ids).filter(|(_, id)| checkpoint.offsets.get(**id).is_complete) {
            tracing::info!("an earlier run has read all of {source}, so only its spooled frames are sent");
        }
        let source_set = SourceSet::open(sources, &options).map_err(Error::from_local)?;
        let handle = source_set.handle();
        let batcher = Batcher::new(Arc::clone(&spool), checkpoint, sniffer_ids, handle.clone());
        let batcher_task = tokio::task::spawn_blocking(move || batcher.run(&source_set));
        bus::systemd::notify_ready();

        let get_progress = || UplinkProgress {
            captured_count: spool.counters.spooled.load(Ordering::Relaxed)
                + spool.counters.dropped.load(Ordering::Relaxed),
            confirmed_count: spool.counters.confirmed.load(Ordering::Relaxed),
            dropped_count: spool.counters.dropped.load(Ordering::Relaxed),
        };
        let publish = async || publisher::publish_spool(&self.broker, &spool).await;
        let publish_result = tokio::select! {
            result = self.broker.retry_on_disconnect(publish) => result.map(|()| true),
            error = stimulus::serve_stimuli(&self.broker, self.stimulus_script.as_ref()) => Err(error),
            () = async { stop.await; handle.stop(); tokio::time::sleep(SHUTDOWN_TIMEOUT).await } => Ok(false),
            never = call_periodically(PROGRESS_INTERVAL, || report_progress(get_progress(), &handle)) => never,
        };
        handle.stop();
        spool.mark_publisher_stopped();
        let batch_result = batcher_task.await.map_err(Error::from_local)?;
        let is_delivered = publish_result? & batch_result?;
        report_progress(get_progress(), &handle);
        match handle.failure() {
            Some(failure) => Err(Error::from_local(failure)),
            None => Ok(if is_delivered { ExitReason::Delivered } else { ExitReason::Interrupted }),
        }
    }
}

async fn call_periodically(interval: Duration, mut action: impl FnMut()) -> ! {
    loop {
        tokio::time::sleep(interval).await;
        action();
    }
}
