//! Creation of epochs.

use bus::messages::Epoch;

pub(super) const DISSECTOR_VERSION: &str = env!("CARGO_PKG_VERSION");

/// Returns a new epoch with the parameters of `epoch`, started by the `frames` message at `offset`.
pub(super) fn build_next_epoch(epoch: &Epoch, offset: u64) -> Epoch {
    // The system time keeps epoch numbers increasing even if the broker has lost the earlier epochs.
    let unix_millis = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
    Epoch {
        number: unix_millis.max(epoch.number.saturating_add(1)),
        dissector_version: DISSECTOR_VERSION.to_owned(),
        start_offset: epoch.start_offset.max(offset),
        ..epoch.clone()
    }
}
