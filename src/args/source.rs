//! The flags that select frame sources and filter their frames.

use std::ffi::OsStr;

use agent::{Source, SourceOptions};
use anyhow::Context;
use clap::builder::TypedValueParser;
use clap::error::ErrorKind;
use dissector::packet::Address;

#[derive(clap::Args)]
pub struct SourceArgs {
    /// A capture, - for standard input, iface:NAME, zep:ADDRESS, zep-tcp:ADDRESS, zep-dispatch:ADDRESS,
    /// sensniff:PORT, nrf:PORT, openwsn:PORT, spinel:PORT or extcap:PROGRAM
    ///
    /// Options follow after commas, for example sensniff:/dev/ttyUSB0,channel=20,baud=115200.
    #[arg(value_name = "SOURCE", required = true, value_parser = SourceParser)]
    pub sources: Vec<Source>,

    /// Listen on this channel; SOURCE,channel=N sets it for one source
    #[arg(long, value_name = "N", help_heading = HELP_HEADING)]
    channel: Option<u16>,

    /// Keep frames whose MAC frame matches this capture filter, such as 'link[0] & 7 = 1'
    #[arg(long, value_name = "FILTER", help_heading = HELP_HEADING)]
    bpf: Option<String>,

    /// Keep the frames of this PAN, such as 0xabcd; may be repeated
    #[arg(long = "pan", value_name = "ID", value_parser = parse_pan, help_heading = HELP_HEADING)]
    pans: Vec<u16>,

    /// Keep frames from or to this address, and their acknowledgements; may be repeated
    #[arg(long = "node", value_name = "ADDRESS", help_heading = HELP_HEADING)]
    nodes: Vec<Address>,

    /// Also accept IPv6 packets without an 802.15.4 header, such as those on a border router's tun device
    #[arg(long, help_heading = HELP_HEADING)]
    plain_ipv6: bool,

    /// Replay capture files at this multiple of their recorded speed, instead of at full speed
    #[arg(long, value_name = "FACTOR", help_heading = HELP_HEADING)]
    pace: Option<f64>,
}

const HELP_HEADING: &str = "Sources";

impl SourceArgs {
    pub fn options(&self) -> SourceOptions {
        SourceOptions {
            bpf: self.bpf.clone(),
            pans: self.pans.clone(),
            nodes: self.nodes.clone(),
            channel: self.channel,
            speed_factor: self.pace,
            plain_ipv6: self.plain_ipv6,
            ..SourceOptions::default()
        }
    }

    /// Returns `false` if every source is a file that is read at full speed.
    pub fn is_real_time(&self) -> bool {
        self.pace.is_some() || self.sources.iter().any(|source| source.file_path().is_none())
    }

    pub fn reads_stdin(&self) -> bool {
        self.sources.iter().any(|source| matches!(&*source.to_string(), "-" | "/dev/stdin"))
    }
}

/// Replaces clap's error message, which would quote the whole value.
#[derive(Clone)]
struct SourceParser;

impl TypedValueParser for SourceParser {
    type Value = Source;

    fn parse_ref(&self, command: &clap::Command, _: Option<&clap::Arg>, text: &OsStr) -> Result<Source, clap::Error> {
        let text = text.to_str().ok_or_else(|| clap::Error::new(ErrorKind::InvalidUtf8).with_cmd(command))?;
        parse_source(text).map_err(|error| command.clone().error(ErrorKind::ValueValidation, format!("{error:#}")))
    }
}

/// The error omits the options, because those of an extcap program may contain a password.
pub fn parse_source(text: &str) -> anyhow::Result<Source> {
    text.parse().with_context(|| format!("invalid source {}", text.split(',').next().unwrap_or_default()))
}

fn parse_pan(text: &str) -> anyhow::Result<u16> {
    let lowercase = text.trim().to_ascii_lowercase();
    u16::from_str_radix(lowercase.strip_prefix("0x").unwrap_or(&lowercase), 16)
        .ok()
        .context("a PAN ID has up to four hexadecimal digits, such as 0xabcd")
}
