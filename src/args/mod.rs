//! Groups of flags that several commands share.

pub mod captures;
#[cfg(feature = "live")]
pub mod devices;
#[cfg(feature = "live")]
pub mod format;
#[cfg(feature = "live")]
pub mod page;
pub mod report;
pub mod settings;
#[cfg(feature = "live")]
pub mod source;
pub mod test_cases;
