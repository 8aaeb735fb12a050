//! F-Interop's capture reply: a classic pcap file in base64.

use std::ops::{ControlFlow, RangeInclusive};

use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::Serialize;

use super::pcap;
use crate::{Error, StoreReader};

/// A file of this size still fits in one broker message after base64 encoding.
const MAX_CAPTURE_BYTES: usize = 10 << 20;
const NOT_FOUND_CODE: u16 = 404;
const TOO_LARGE_CODE: u16 = 413;

#[derive(Debug, Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(rename = "Capture")]
pub enum CaptureReply {
    File { ok: bool, file_enc: &'static str, filename: String, value: String },
    Failure { ok: bool, error_message: String, error_code: u16 },
}

impl CaptureReply {
    pub(crate) fn not_found(error_message: String) -> Self {
        Self::Failure { ok: false, error_message, error_code: NOT_FOUND_CODE }
    }

    /// Builds the file `file_stem.pcap` from the MAC frames in `frame_numbers`, without their FCS.
    pub(crate) fn from_store(
        reader: &StoreReader,
        file_stem: &str,
        frame_numbers: RangeInclusive<u64>,
    ) -> Result<Self, Error> {
        let (mut frames, mut byte_count) = (Vec::new(), 0);
        reader.for_each_packet(&frame_numbers, |packet| {
            if packet.mac.is_some() {
                byte_count += pcap::RECORD_HEADER_BYTES + packet.raw.len();
                frames.push((packet.time, packet.raw.0));
            }
            if byte_count > MAX_CAPTURE_BYTES { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        if byte_count > MAX_CAPTURE_BYTES {
            let error_message =
                format!("the capture is larger than {} MiB: use `slotwise session export`", MAX_CAPTURE_BYTES >> 20);
            return Ok(Self::Failure { ok: false, error_message, error_code: TOO_LARGE_CODE });
        }
        Ok(match pcap::encode_file(&frames) {
            Ok(file) => {
                let value = BASE64_STANDARD.encode(file);
                Self::File { ok: true, file_enc: "pcap_base64", filename: format!("{file_stem}.pcap"), value }
            }
            Err(cause) => Self::not_found(format!("cannot write these frames as pcap: {cause}")),
        })
    }
}
