//! The interface of `bpf_libpcap.rs` for systems without libpcap.

use crate::error::{InputError, SourceError};

pub(crate) enum BpfProgram {}

impl BpfProgram {
    pub fn filter(&self, _mac_frame: &[u8]) -> bool {
        match *self {}
    }
}

pub(crate) fn compile_bpf(_expression: &str) -> Result<BpfProgram, SourceError> {
    Err(SourceError::BpfUnavailable(InputError::UnsupportedPlatform { feature: "libpcap" }))
}
