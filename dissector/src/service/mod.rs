//! The dissector service: it consumes a session's `frames` stream and publishes its `packets` stream.
//!
//! The output depends only on the `frames` stream and the [`Epoch`], so the service stores no state. After a restart
//! it replays the stream, and publishes only the records that are missing from the `packets` stream.

mod epoch;
mod epoch_processor;
mod message_decoder;
mod record_writer;
mod recovery;
mod remerge;
mod settings;
mod sniffer_registry;

use bus::messages::Epoch;
use bus::{Broker, Error};
pub use record_writer::PacketMirror;

use self::epoch::{DISSECTOR_VERSION, build_next_epoch};
use self::epoch_processor::EpochProcessor;
use self::record_writer::RecordWriter;

/// Runs the service, and reconnects after transient errors. Returns only on a permanent error.
pub async fn run(broker: &Broker, mirror: Option<&PacketMirror>) -> Result<!, Error> {
    broker
        .retry_on_disconnect(async || {
            let (input, output) = (broker.connect().await?, broker.connect().await?);
            let mut publisher = output.create_publisher().await?;
            bus::systemd::notify_ready();
            let mut last_envelope = recovery::find_last_envelope(&input, &mut publisher).await?;
            let mut epoch = match &last_envelope {
                Some(last) if last.epoch.dissector_version == DISSECTOR_VERSION => last.epoch.clone(),
                Some(last) => build_next_epoch(&last.epoch, last.input.offset),
                None => {
                    let base_offset = settings::wait_for_base(&input).await?;
                    Epoch { settings_offsets: vec![base_offset], ..build_next_epoch(&Epoch::default(), base_offset) }
                }
            };
            loop {
                let resume_point = last_envelope.take().filter(|last| last.epoch == epoch);
                let writer = RecordWriter::new(&mut publisher, mirror, epoch, resume_point.as_ref());
                epoch = EpochProcessor::start(&input, writer).await?.run().await?;
            }
        })
        .await
}
