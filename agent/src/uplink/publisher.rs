//! Publishes the batches of the spool in order.

use std::collections::VecDeque;

use bus::messages::Batch;
use bus::{Broker, Error, OutgoingMessage};

use super::spool::Spool;

/// Publishes `spool` from its oldest batch. Returns when it is sealed and the broker has confirmed the last batch.
pub(super) async fn publish_spool(broker: &Broker, spool: &Spool) -> Result<(), Error> {
    let mut publisher = broker.connect().await?.create_publisher().await?;
    let mut in_flight = VecDeque::new();
    let mut last_sent_sequence = 0;
    loop {
        let was_sealed = spool.is_sealed();
        match spool.get_batch_after(last_sent_sequence).map_err(Error::from_local)? {
            Some(entry) => {
                last_sent_sequence = entry.sequence;
                in_flight.push_back((entry.sequence, entry.total_frame_count, entry.body.len()));
                publisher.send(OutgoingMessage::from_encoded::<Batch>(entry.body)).await?;
            }
            None if was_sealed && in_flight.is_empty() => return Ok(()),
            None => tokio::select! {
                confirmed = publisher.wait_for_next_confirm() => confirmed?,
                () = spool.changed.notified() => {}
            },
        }
        for (sequence, total_frame_count, size) in in_flight.drain(..in_flight.len() - publisher.unconfirmed_count()) {
            spool.confirm_batch(sequence, total_frame_count, size);
        }
    }
}
