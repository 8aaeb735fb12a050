//! One session: its stored inputs, and the evaluation state that they produce.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tests_engine::test_cases::{RunnerStatus, TestPlan};
use tests_engine::{Report, Settings, Statistics};
use tokio::sync::watch;

use crate::evaluator::{EpochConfig, SessionEvaluator};
use crate::site_view::SiteView;
use crate::store::Store;
use crate::{Error, Event, EventKind, Input, RejectionReason, SnifferHealth, secure_fs};

const LOCK_FILE: &str = "session.lock";
const POSITION_KEY: &str = "position";

/// The only writer of a state directory.
///
/// After [`Session::commit`] fails, the verdicts may be ahead of the store, so the session must be opened again.
pub struct Session {
    directory: PathBuf,
    store: Store,
    evaluator: SessionEvaluator,
    /// The sites that somebody has asked for. Each receives every later input.
    site_views: Vec<SiteView>,
    position: Option<u64>,
    agents: Vec<SnifferHealth>,
    change_count: watch::Sender<u64>,
    _lock: File,
}

#[derive(Debug, Default)]
pub struct CommitOutcome {
    pub events: Vec<Event>,
    /// The events of each open site, with the frame numbers of that site. They are not stored.
    pub(crate) site_events: Vec<(String, EventKind)>,
    /// One reason for each input that was rejected, and therefore not stored.
    pub rejections: Vec<RejectionReason>,
}

impl CommitOutcome {
    pub(crate) fn merge(&mut self, later: Self) {
        self.events.extend(later.events);
        self.rejections.extend(later.rejections);
    }
}

impl Session {
    /// Opens or creates the session in `directory`. An existing session keeps its stored settings.
    pub fn open(directory: &Path, settings: &Settings) -> Result<Self, Error> {
        let lock = Self::lock_directory(directory)?;
        let store = Store::open_or_create(directory)?;
        if store.get::<EpochConfig>(EpochConfig::STORE_KEY)?.is_none() {
            store.set(EpochConfig::STORE_KEY, &EpochConfig::new(None, settings, TestPlan::default()))?;
        }
        Ok(Self {
            directory: directory.to_owned(),
            evaluator: SessionEvaluator::from_store(&store)?,
            position: store.get(POSITION_KEY)?,
            store,
            site_views: Vec::new(),
            agents: Vec::new(),
            change_count: watch::Sender::new(0),
            _lock: lock,
        })
    }

    /// Excludes other writers from `directory` until the returned file is closed.
    pub(crate) fn lock_directory(directory: &Path) -> Result<File, Error> {
        secure_fs::create_directory(directory)?;
        let path = directory.join(LOCK_FILE);
        let lock = secure_fs::open_for_append(&path)?;
        match lock.try_lock() {
            Ok(()) => Ok(lock),
            Err(TryLockError::WouldBlock) => Err(Error::InUse(directory.to_owned())),
            Err(TryLockError::Error(cause)) => Err(Error::File { path, cause }),
        }
    }

    /// Deletes every input and event, and restarts the evaluation with `settings` and `plan`. The position is kept.
    pub fn begin_epoch(&mut self, epoch: &str, settings: &Settings, plan: TestPlan) -> Result<Event, Error> {
        let evaluator = SessionEvaluator::new(EpochConfig::new(Some(epoch), settings, plan))?;
        let event = self.store.run_transaction(|store| {
            store.clear()?;
            store.set(EpochConfig::STORE_KEY, &evaluator.config)?;
            store.add_event(EventKind::Epoch)
        })?;
        self.evaluator = evaluator;
        self.site_views.clear();
        self.mark_changed();
        Ok(event)
    }

    /// Evaluates `inputs` in order, and stores them with their events and `position` in one transaction.
    pub fn commit(&mut self, inputs: Vec<Input>, position: u64) -> Result<CommitOutcome, Error> {
        let outcome = self.store.run_transaction(|store| {
            let (mut event_kinds, mut rejections, mut site_events) = (Vec::new(), Vec::new(), Vec::new());
            for input in inputs {
                if let Err(reason) = self.evaluator.process_input(&input, &mut event_kinds) {
                    rejections.push(reason);
                    continue;
                }
                store.add_input(&input)?;
                for view in &mut self.site_views {
                    let mut events = Vec::new();
                    view.process_input(&input, &self.evaluator.engine, &mut events);
                    site_events.extend(events.into_iter().map(|event| (view.filter.name().to_owned(), event)));
                }
            }
            store.set(POSITION_KEY, &position)?;
            let events = event_kinds.into_iter().map(|kind| store.add_event(kind)).collect::<Result<_, _>>()?;
            Ok(CommitOutcome { events, site_events, rejections })
        })?;
        self.position = Some(position);
        self.mark_changed();
        Ok(outcome)
    }

    pub fn epoch(&self) -> Option<&str> {
        self.evaluator.config.epoch.as_deref()
    }

    /// The `position` argument of the last commit.
    pub fn position(&self) -> Option<u64> {
        self.position
    }

    /// Reads one page of this epoch's events with an id above `id`, oldest first.
    pub fn read_events_after(&self, id: u64) -> Result<Vec<Event>, Error> {
        self.store.read_events_after(id)
    }

    /// Stores a value of the caller. It is kept across restarts and epochs.
    pub fn put_metadata<T: Serialize>(&self, key: &str, value: &T) -> Result<(), Error> {
        self.store.set(&format_metadata_key(key), value)
    }

    pub fn get_metadata<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Error> {
        self.store.get(&format_metadata_key(key))
    }

    /// The current report. It is final once the session is finished.
    pub fn report(&self) -> Report {
        self.evaluator.engine.build_report()
    }

    /// The current statistics, with at most [`page::MAX_STATISTICS_ROWS`] rows in each table.
    pub fn build_page_statistics(&self) -> Statistics {
        let mut statistics = self.evaluator.engine.build_statistics();
        statistics.truncate_tables(page::MAX_STATISTICS_ROWS);
        statistics
    }

    /// [`Session::report`] and [`Session::build_page_statistics`], for the same inputs.
    pub fn build_results(&self) -> (Report, Statistics) {
        (self.report(), self.build_page_statistics())
    }

    /// The current report for saving to a file. It is marked as unfinished unless the session is finished.
    pub(crate) fn report_snapshot(&self) -> Report {
        self.evaluator.build_report_snapshot()
    }

    pub fn test_status(&self) -> RunnerStatus {
        self.build_site_test_status(None)
    }

    pub(crate) fn build_site_test_status(&self, site: Option<&str>) -> RunnerStatus {
        self.evaluator.engine.build_test_status(site)
    }

    pub(crate) fn has_site(&self, site: &str) -> bool {
        self.evaluator.engine.site_names().any(|name| name == site)
    }

    /// Returns the evaluation of only `site`. The first call reads the whole store.
    pub(crate) fn open_site(&mut self, site: &str) -> Result<&SessionEvaluator, Error> {
        self.site_views.retain(|view| view.filter.name() != site || view.is_current(&self.evaluator.engine));
        let index = self.site_views.iter().position(|view| view.filter.name() == site).unwrap_or(self.site_views.len());
        if index == self.site_views.len() {
            self.site_views.push(SiteView::from_store(&self.store, &self.evaluator, site)?);
        }
        Ok(&self.site_views[index].evaluator)
    }

    /// The number of frames evaluated in this epoch.
    pub fn frame_count(&self) -> u64 {
        self.evaluator.frame_count
    }

    /// Exceeds [`Session::frame_count`] if a filter removed some of a sniffer's records.
    pub(crate) fn last_frame_number(&self) -> u64 {
        self.evaluator.last_frame_number
    }

    pub fn is_finished(&self) -> bool {
        self.evaluator.is_finished
    }

    pub fn agents(&self) -> &[SnifferHealth] {
        &self.agents
    }

    pub fn set_agents(&mut self, agents: Vec<SnifferHealth>) {
        if self.agents != agents {
            self.agents = agents;
            self.mark_changed();
        }
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// The channel's value is the number of changes since the session was opened.
    pub fn subscribe_to_changes(&self) -> watch::Receiver<u64> {
        self.change_count.subscribe()
    }

    fn mark_changed(&self) {
        self.change_count.send_modify(|count| *count += 1);
    }
}

fn format_metadata_key(key: &str) -> String {
    format!("caller.{key}")
}

/// A session that its writer shares with the HTTP server.
#[derive(Clone)]
pub struct SharedSession(Arc<Mutex<Session>>);

impl SharedSession {
    pub fn new(session: Session) -> Self {
        Self(Arc::new(Mutex::new(session)))
    }

    pub fn lock(&self) -> MutexGuard<'_, Session> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
