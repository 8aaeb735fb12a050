//! The link-layer encapsulations in which sniffers deliver frames.

mod decapsulator;
mod network;
mod record;
pub(crate) mod tap;
mod tap_clock;
mod unsupported;
mod uptime_clock;
pub mod zep;

pub use decapsulator::{DecapsulatedRecord, Decapsulator, LinkType};
pub use record::Record;
pub use unsupported::UnsupportedFormat;
