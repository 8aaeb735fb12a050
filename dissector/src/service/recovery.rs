//! Finds the last record that a previous dissector process published.

use bus::messages::{EndMarker, Envelope, Packets, generate_id};
use bus::topology::PACKETS;
use bus::{Connection, Error, OutgoingMessage, Principal, Publisher, StreamStart};

/// Returns the envelope of the last records in the `packets` stream.
///
/// AMQP has no query for the end of a stream, and a consumer of an empty stream waits indefinitely. So this function
/// publishes a marker, reads up to it, and searches backward from its offset.
pub(super) async fn find_last_envelope(
    connection: &Connection,
    publisher: &mut Publisher,
) -> Result<Option<Envelope>, Error> {
    let marker = EndMarker { id: generate_id() };
    let mut consumer = connection.consume_stream(PACKETS, StreamStart::Next).await?;
    publisher.send_and_confirm(OutgoingMessage::new(&marker)?).await?;
    let mut end_offset = loop {
        let delivery = consumer.next().await?;
        if delivery.decode::<EndMarker>().is_ok_and(|decoded| decoded == marker) {
            break delivery.offset;
        }
    };
    let mut range_length = 4;
    while end_offset > 0 {
        let start_offset = end_offset.saturating_sub(range_length);
        if let Some(envelope) = search_range(connection, start_offset, end_offset).await? {
            return Ok(Some(envelope));
        }
        (end_offset, range_length) = (start_offset, range_length * 2);
    }
    Ok(None)
}

/// Returns the envelope with the highest epoch and record number in `start_offset..end_offset`.
///
/// The caller's marker is at or after `end_offset`, so a delivery that ends the loop always arrives.
async fn search_range(connection: &Connection, start_offset: u64, end_offset: u64) -> Result<Option<Envelope>, Error> {
    let mut consumer = connection.consume_stream(PACKETS, StreamStart::From(start_offset)).await?;
    let mut envelopes = Vec::new();
    while let delivery = consumer.next().await?
        && delivery.offset < end_offset
    {
        if delivery.sender == Some(Principal::Dissector) {
            envelopes.extend(delivery.decode::<Packets>().map(|packets| packets.envelope));
        }
    }
    Ok(envelopes.into_iter().max_by_key(|envelope| (envelope.epoch.number, envelope.end_index())))
}
