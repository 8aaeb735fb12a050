//! Describes the situation in which a simulated device failed.

use std::fmt::{self, Display, Formatter};

use dissector::{DissectorConfig, FrameReceiver, Packet};
use frame::{Duration, Timestamp};

const MAX_LOG_LINE_COUNT: usize = 3;
const MAX_LOG_LINE_CHARS: usize = 200;

#[derive(Debug)]
pub(crate) struct DeviceState {
    /// Like the time of `last_frame`, it is measured from the start of the run.
    time: Duration,
    last_frame: Option<(Duration, Vec<u8>)>,
    last_log_lines: Vec<String>,
}

impl DeviceState {
    pub fn new(time: Duration, last_frame: Option<(Duration, Vec<u8>)>, log: &[u8]) -> Self {
        let lines = log.rsplit(|byte| *byte == b'\n').filter(|line| !line.is_empty()).take(MAX_LOG_LINE_COUNT);
        let mut last_log_lines: Vec<_> =
            lines.map(|line| String::from_utf8_lossy(line).chars().take(MAX_LOG_LINE_CHARS).collect()).collect();
        last_log_lines.reverse();
        Self { time, last_frame, last_log_lines }
    }
}

fn decode_packet(bytes: &[u8]) -> Packet {
    let mut receiver = FrameReceiver::new(&DissectorConfig::default());
    let mut frame = receiver.decode_frame(bytes, None, None);
    if let Some((src, dst)) = frame.packet.mac.as_ref().and_then(|mac| mac.src.zip(mac.dst)) {
        receiver.decode_payload(&mut frame, Timestamp::UNIX_EPOCH, [src, dst]);
    }
    frame.packet
}

impl Display for DeviceState {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "at {:.6} s; ", self.time.as_secs_f64())?;
        if let Some((time, bytes)) = &self.last_frame {
            let packet = decode_packet(bytes);
            let sender = packet.sender().map_or_default(|sender| format!(" from {sender}"));
            let (time, bytes) = (time.as_secs_f64(), const_hex::display(bytes));
            write!(f, "the last frame that it received is {bytes} ({}{sender} at {time:.6} s)", packet.kind)?;
        } else {
            f.write_str("it received no frame")?;
        }
        match self.last_log_lines.as_slice() {
            [] => Ok(()),
            lines => write!(f, "; its last output is `{}`", lines.join("`, `")),
        }
    }
}
