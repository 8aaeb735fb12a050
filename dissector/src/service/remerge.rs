//! Merges a site again after one of its agents was late.
//!
//! `slotwise check` always reads next from the file that the dissector is waiting for. Here each sniffer except the
//! leader (a follower) has its own cursor in the `frames` stream, and the cursors are read in the same way. Memory use
//! is constant, and nothing is written to disk.

use std::collections::{BTreeMap, VecDeque};

use bus::messages::{Epoch, Remerge};
use bus::topology::FRAMES;
use bus::{Connection, Consumer, Error, StreamStart};
use frame::{Event, SnifferId};

use super::message_decoder::MessageDecoder;
use super::sniffer_registry::{SnifferEvents, SnifferRegistry};
use crate::Dissector;

/// Returns the sites that must be merged again.
///
/// This includes a site with an agent that is still silent, because its gap must be placed at the start of the silence.
pub(super) fn find_late_sites(registry: &SnifferRegistry, dissector: &Dissector) -> Vec<Remerge> {
    let mut sites: Vec<Remerge> = Vec::new();
    let is_late = |id: &SnifferId| dissector.is_late(*id) || registry.is_silent(*id);
    for late_id in registry.ids().filter(is_late) {
        let sniffers = registry.list_site_sniffers(late_id);
        if sniffers.len() > 1 && sites.iter().all(|site| site.sniffers != sniffers) {
            let leader = sniffers.iter().copied().find(|id| !is_late(id)).unwrap_or(late_id);
            sites.push(Remerge { sniffers, leader, leader_is_late: dissector.is_late(leader) });
        }
    }
    sites
}

/// `sites` with `leader_is_late` set for each leader that lost frames in this pass, or `None` if none did.
///
/// The followers' heartbeats are not replayed, so a leader's heartbeat can advance the site's time past frames that
/// were in time during the first pass.
pub(super) fn mark_late_leaders(sites: &[Remerge], dissector: &Dissector) -> Option<Vec<Remerge>> {
    let mark_site = |site: &Remerge| Remerge {
        leader_is_late: site.leader_is_late || dissector.is_late(site.leader),
        ..site.clone()
    };
    Some(sites.iter().map(mark_site).collect()).filter(|marked: &Vec<_>| marked != sites)
}

/// The cursors of the followers: the sniffers that are not read in stream order.
pub(super) struct ReplayCursors(BTreeMap<SnifferId, ReplayCursor>);

impl ReplayCursors {
    /// Appends the open event of each sniffer at a remerged site to `open_events`, so the dissector waits for them all.
    pub async fn open(connection: &Connection, epoch: &Epoch, open_events: &mut SnifferEvents) -> Result<Self, Error> {
        let mut cursors = BTreeMap::new();
        for site in &epoch.remerged_sites {
            for id in site.sniffers.iter().copied() {
                let mut cursor = ReplayCursor::open(connection, id, epoch.min_finish_offset).await?;
                open_events.extend(cursor.next_event().await?.map(|open_event| (id, open_event)));
                if id != site.leader {
                    cursors.insert(id, cursor);
                }
            }
        }
        Ok(Self(cursors))
    }

    pub fn contains(&self, id: SnifferId) -> bool {
        self.0.contains_key(&id)
    }

    /// Returns the next event of the follower `id`, or `None` for a leader and after the follower's last event.
    pub async fn next_event(&mut self, id: SnifferId) -> Result<Option<Event>, Error> {
        match self.0.get_mut(&id) {
            Some(cursor) => cursor.next_event().await,
            None => Ok(None),
        }
    }
}

/// Reads the events of one sniffer, up to `end_offset`.
struct ReplayCursor {
    id: SnifferId,
    /// `None` after `end_offset` is reached.
    consumer: Option<Consumer>,
    end_offset: u64,
    decoder: MessageDecoder,
    pending_events: VecDeque<Event>,
    is_closed: bool,
}

impl ReplayCursor {
    async fn open(connection: &Connection, id: SnifferId, end_offset: u64) -> Result<Self, Error> {
        let consumer = Some(connection.consume_stream(FRAMES, StreamStart::At(0)).await?);
        Ok(Self {
            id,
            consumer,
            end_offset,
            decoder: MessageDecoder::default(),
            pending_events: VecDeque::new(),
            is_closed: false,
        })
    }

    async fn next_event(&mut self) -> Result<Option<Event>, Error> {
        while self.pending_events.is_empty()
            && let Some(consumer) = &mut self.consumer
        {
            let delivery = consumer.next().await?;
            let mut events = SnifferEvents::new();
            // `EpochProcessor` reads the same messages, and reports the rejected ones.
            self.decoder.decode_delivery(&delivery, &mut events).ok();
            let is_end = delivery.offset >= self.end_offset;
            if is_end {
                self.decoder.registry.close_all(&mut events);
            }
            self.enqueue_events(events);
            if is_end {
                self.consumer = None;
                self.pending_events.push_back(Event::Close);
            }
        }
        Ok(self.pending_events.pop_front())
    }

    /// A closed sniffer can open again, so only its first open event and the close at the session's end are kept.
    fn enqueue_events(&mut self, events: SnifferEvents) {
        for (_, event) in events.into_iter().filter(|(id, _)| *id == self.id) {
            match event {
                Event::Close => self.is_closed = true,
                // A follower is read on demand, and its heartbeats can be ahead of its frames.
                Event::Silent | Event::Clock { .. } => {}
                Event::Open(_) if self.is_closed => {}
                event => self.pending_events.push_back(event),
            }
        }
    }
}
