//! Simulates sniffer firmware on pseudo-terminals.

use std::fs;
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use frame::{Duration, Frame, Timestamp};
use nix::fcntl::OFlag;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::pty::{PtyMaster, grantpt, posix_openpt, ptsname_r, unlockpt};
use tempfile::TempDir;

use crate::support::TIMEOUT;

pub const SENSNIFF_PREFIX: &[u8] = b"\xc1\x1f\xfe\x72\x02";

/// A serial port path that stays the same when a dongle is reconnected.
pub struct FakePort {
    directory: TempDir,
}

pub struct FakeDongle {
    master: PtyMaster,
    /// Keeps the slave side open. Otherwise, reading `master` would fail instead of blocking.
    _slave: fs::File,
}

impl FakePort {
    pub fn new() -> Self {
        Self { directory: TempDir::new().unwrap() }
    }

    fn path(&self) -> PathBuf {
        self.directory.path().join("ttyUSB0")
    }

    pub fn format_source(&self, kind: &str, options: &str) -> String {
        format!("{kind}:{}{options}", self.path().display())
    }

    pub fn connect_dongle(&self) -> FakeDongle {
        let master = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC).unwrap();
        grantpt(&master).and(unlockpt(&master)).unwrap();
        let device = ptsname_r(&master).unwrap();
        let slave = fs::File::options().read(true).custom_flags(OFlag::O_NOCTTY.bits()).open(&device).unwrap();
        std::os::unix::fs::symlink(device, self.path()).unwrap();
        FakeDongle { master, _slave: slave }
    }

    pub fn disconnect_dongle(&self, dongle: FakeDongle) {
        fs::remove_file(self.path()).unwrap();
        drop(dongle);
    }
}

impl FakeDongle {
    pub fn send(&mut self, bytes: &[u8]) {
        self.master.write_all(bytes).unwrap();
    }

    /// Sends `bytes` in small chunks, so that the host needs several reads.
    pub fn send_in_chunks(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(7) {
            self.send(chunk);
            std::thread::sleep(std::time::Duration::from_micros(200));
        }
    }

    /// Reads until the host has sent `command`.
    pub fn wait_for_command(&mut self, command: &[u8]) {
        let (mut received, mut byte) = (Vec::new(), [0]);
        while !received.ends_with(command) {
            let mut poll_fds = [PollFd::new(self.master.as_fd(), PollFlags::POLLIN)];
            assert_eq!(
                poll(&mut poll_fds, PollTimeout::try_from(TIMEOUT).unwrap()),
                Ok(1),
                "received only {received:02x?}"
            );
            self.master.read_exact(&mut byte).unwrap();
            received.extend(byte);
        }
    }
}

/// Encodes `frame` with an RSSI of -60 dBm and an LQI of 106.
pub fn encode_sensniff(frame: &Frame) -> Vec<u8> {
    [SENSNIFF_PREFIX, &[0], &(frame.data.len() as u16).to_be_bytes(), frame.mac_frame(), &[0xc4, 0xea]].concat()
}

/// Encodes `frame` as old firmware does, with a 32-bit counter that wraps 2 s after `start_timestamp`.
pub fn encode_nrf(frame: &Frame, start_timestamp: Timestamp) -> Vec<u8> {
    let hex: String = frame.mac_frame().iter().map(|byte| format!("{byte:02x}")).collect();
    let counter = (frame.time - start_timestamp - Duration::from_secs(2)).as_micros() as u32;
    format!("\x1b[8D\x1b[Jreceived: {hex}c800 power: -60 lqi: 200 time: {counter}\r\n\x1b[1;32muart:~$ \x1b[m")
        .into_bytes()
}

pub fn encode_openwsn(frame: &Frame) -> Vec<u8> {
    let content = [b"P\0\x01", &frame.data[..], &[frame.channel.unwrap() as u8]].concat();
    encode_hdlc(&content, |byte| match byte {
        0x7d | 0x7e => vec![0x7d, byte ^ 0x20],
        0x11..=0x13 => vec![0x12, byte ^ 0x10],
        _ => vec![byte],
    })
}

fn encode_hdlc(content: &[u8], escape: impl Fn(u8) -> Vec<u8>) -> Vec<u8> {
    let shift = |crc: u16, _| if crc & 1 == 1 { crc >> 1 ^ 0x8408 } else { crc >> 1 };
    let crc = !content.iter().fold(0xffff, |crc, byte| (0..8).fold(crc ^ u16::from(*byte), shift));
    let escaped: Vec<u8> = content.iter().copied().chain(crc.to_le_bytes()).flat_map(escape).collect();
    [b"\x7e", &escaped[..], b"\x7e"].concat()
}

/// Encodes each Spinel message as an HDLC frame.
pub fn encode_spinel_messages(messages: &[&[u8]]) -> Vec<u8> {
    let escape = |byte| match byte {
        0x11 | 0x13 | 0x7d | 0x7e | 0xf8 => vec![0x7d, byte ^ 0x20],
        _ => vec![byte],
    };
    messages.iter().flat_map(|message| encode_hdlc(message, escape)).collect()
}

/// Encodes the responses of an idle RCP to the start command.
pub fn encode_spinel_responses(channel: u8) -> Vec<u8> {
    encode_spinel_messages(&[
        b"\x81\x06\x37\0",
        b"\x82\x06\x20\x01",
        b"\x83\x06\x38\x02",
        &[0x84, 0x06, 0x21, channel],
        b"\x85\x06\x37\x01",
    ])
}

/// Encodes `frame` with an RSSI of -60 dBm, an LQI of 200 and an overwritten FCS. The RCP booted at `boot_timestamp`.
pub fn encode_spinel(frame: &Frame, boot_timestamp: Timestamp) -> Vec<u8> {
    let message = [
        &b"\x80\x06\x71"[..],
        &(frame.mac_frame().len() as u16 + 2).to_le_bytes(),
        frame.mac_frame(),
        b"\xc8\0\xc4\x80\0\0\x0a\0",
        &[frame.channel.unwrap() as u8, 200],
        &(frame.time - boot_timestamp).as_micros().to_le_bytes(),
        b"\x01\0\0\x05\0\0\0\0\0\0",
    ];
    encode_spinel_messages(&[&message.concat()])
}
