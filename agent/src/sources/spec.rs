//! Parses the command-line specification of a source.

use std::fmt;
use std::net::Ipv6Addr;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use frame::link_type::zep;

const IOT_LAB_PORT: u16 = 30000;
const SOURCE_KINDS: &str = "iface:NAME, zep:ADDRESS, zep-tcp:ADDRESS, zep-dispatch:ADDRESS, sensniff:PORT, nrf:PORT, \
                     openwsn:PORT, spinel:PORT and extcap:PROGRAM";

/// A source of frames: a capture path, `-`, or `KIND:TARGET` followed by any number of `,OPTION=VALUE`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    name: String,
    pub(super) kind: SourceKind,
    pub(super) channel: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum SourceKind {
    Capture(PathBuf),
    StandardInput,
    Interface(String),
    ZepListener(String),
    ZepStream(String),
    ZepDispatcher(String),
    Serial { firmware: Firmware, port: String, baud: Option<u32> },
    Extcap { program: String, interface: Option<String>, options: Vec<(String, Option<String>)> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Firmware {
    Sensniff,
    Nrf,
    OpenWsn,
    Spinel,
}

/// A source specification is invalid.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseSourceError {
    #[error("there is no such file, and `{0}:` is not a source type; the types are {SOURCE_KINDS}")]
    UnknownKind(String),
    #[error("`{0}:` needs a target; the types are {SOURCE_KINDS}")]
    MissingTarget(String),
    #[error("`{0}` is not an option of this source; all sources accept channel=N, and serial ports accept baud=N")]
    UnknownOption(String),
    #[error("`{0}` needs a number, as in {0}={1}")]
    InvalidNumber(&'static str, u32),
}

impl Source {
    /// The path, if the source is a regular file, which can be read again from the start.
    pub fn file_path(&self) -> Option<&Path> {
        match &self.kind {
            SourceKind::Capture(path) if path.is_file() => Some(path),
            _ => None,
        }
    }

    /// The name in reports. It omits the options of an extcap program, because they may contain a password.
    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// Returns true if the source may deliver frames from every channel, so that a channel option acts as a filter.
    pub(super) fn is_multi_channel(&self) -> bool {
        self.file_path().is_some() || matches!(self.kind, SourceKind::ZepListener(_) | SourceKind::ZepDispatcher(_))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Source {
    type Err = ParseSourceError;

    fn from_str(text: &str) -> Result<Self, ParseSourceError> {
        let without_options = |kind| Ok(Self { name: text.to_owned(), kind, channel: None });
        if text == "-" {
            return without_options(SourceKind::StandardInput);
        }
        // A single letter is a Windows drive.
        let is_kind_name = |kind: &str| kind.len() != 1 && kind.chars().all(|c| c.is_ascii_alphabetic() || c == '-');
        match text.split_once(':') {
            Some((kind, rest)) if is_kind_name(kind) && !Path::new(text).exists() => parse_live_source(kind, rest),
            _ => without_options(SourceKind::Capture(text.into())),
        }
    }
}

fn parse_live_source(kind_name: &str, rest: &str) -> Result<Source, ParseSourceError> {
    let mut parts = rest.split(',');
    let target = parts.next().unwrap_or_default();
    let mut options = OptionList(parts.map(parse_option).collect());
    let channel = options.take_number("channel", 20)?;
    let mut name = format!("{kind_name}:{target}");
    let mut parse_serial = |firmware| {
        Ok(SourceKind::Serial { firmware, port: target.to_owned(), baud: options.take_number("baud", 115_200)? })
    };
    let kind = match kind_name.to_ascii_lowercase().as_str() {
        "iface" => SourceKind::Interface(target.to_owned()),
        "zep" => SourceKind::ZepListener(expand_address(target, zep::PORT)),
        "zep-tcp" => SourceKind::ZepStream(expand_address(target, IOT_LAB_PORT)),
        "zep-dispatch" => SourceKind::ZepDispatcher(expand_address(target, zep::PORT)),
        "sensniff" => parse_serial(Firmware::Sensniff)?,
        "nrf" => parse_serial(Firmware::Nrf)?,
        "openwsn" => parse_serial(Firmware::OpenWsn)?,
        "spinel" => parse_serial(Firmware::Spinel)?,
        "extcap" => {
            let interface = options.take_value("interface").flatten();
            name.extend(interface.iter().map(|interface| format!(",interface={interface}")));
            SourceKind::Extcap { program: target.to_owned(), interface, options: std::mem::take(&mut options.0) }
        }
        _ => return Err(ParseSourceError::UnknownKind(kind_name.to_owned())),
    };
    if target.is_empty() {
        return Err(ParseSourceError::MissingTarget(kind_name.to_owned()));
    }
    if let Some((unknown, _)) = options.0.pop() {
        return Err(ParseSourceError::UnknownOption(unknown));
    }
    name.extend(channel.map(|channel| format!(",channel={channel}")));
    Ok(Source { name, kind, channel })
}

fn parse_option(text: &str) -> (String, Option<String>) {
    match text.split_once('=') {
        Some((key, value)) => (key.trim().to_owned(), Some(value.to_owned())),
        None => (text.trim().to_owned(), None),
    }
}

/// The options after the target that have not been consumed yet.
struct OptionList(Vec<(String, Option<String>)>);

impl OptionList {
    fn take_value(&mut self, key: &str) -> Option<Option<String>> {
        let index = self.0.iter().position(|(name, _)| name.eq_ignore_ascii_case(key))?;
        Some(self.0.remove(index).1)
    }

    fn take_number<N: FromStr>(&mut self, key: &'static str, example: u32) -> Result<Option<N>, ParseSourceError> {
        let parse = |value: Option<String>| value?.trim().parse().ok();
        self.take_value(key).map(|value| parse(value).ok_or(ParseSourceError::InvalidNumber(key, example))).transpose()
    }
}

/// Expands `HOST`, `PORT` or `:PORT` to `HOST:PORT`. The default host is `localhost`.
fn expand_address(address: &str, default_port: u16) -> String {
    let unbracketed = address.strip_prefix('[').and_then(|inner| inner.strip_suffix(']')).unwrap_or(address);
    if unbracketed.parse::<Ipv6Addr>().is_ok() {
        format!("[{unbracketed}]:{default_port}")
    } else if let Ok(port) = address.strip_prefix(':').unwrap_or(address).parse::<u16>() {
        format!("localhost:{port}")
    } else if address.contains(':') {
        address.to_owned()
    } else {
        format!("{address}:{default_port}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Source, ParseSourceError> {
        text.parse()
    }

    #[test]
    fn addresses_are_expanded_with_defaults() {
        for (address, expected) in [
            ("::1", "[::1]:17754"),
            ("[::1]", "[::1]:17754"),
            ("[::1]:9", "[::1]:9"),
            ("9", "localhost:9"),
            (":9", "localhost:9"),
            ("0.0.0.0", "0.0.0.0:17754"),
            ("gateway:9", "gateway:9"),
        ] {
            assert_eq!(parse(&format!("zep:{address}")).unwrap().kind, SourceKind::ZepListener(expected.into()));
        }
    }

    #[test]
    fn options_follow_the_target() {
        let source = parse("Sensniff:/dev/serial/by-path/usb-0:1:1.0,baud=9600,channel=15").unwrap();
        let port = "/dev/serial/by-path/usb-0:1:1.0".to_owned();
        assert_eq!(source.kind, SourceKind::Serial { firmware: Firmware::Sensniff, port, baud: Some(9600) });
        assert_eq!(source.channel, Some(15));
    }

    #[test]
    fn the_name_omits_extcap_options() {
        let source = parse("extcap:sshdump,interface=ssh,remote-password=secret").unwrap();
        assert_eq!(source.to_string(), "extcap:sshdump,interface=ssh");
    }

    #[test]
    fn a_path_with_a_colon_is_a_capture() {
        assert_eq!(parse("runs/12:30.pcap").unwrap().kind, SourceKind::Capture("runs/12:30.pcap".into()));
    }

    #[test]
    fn windows_drives_and_com_ports_are_parsed() {
        assert_eq!(parse(r"C:\runs\1.pcap").unwrap().kind, SourceKind::Capture(r"C:\runs\1.pcap".into()));
        let expected = SourceKind::Serial { firmware: Firmware::Spinel, port: "COM12".into(), baud: Some(115_200) };
        assert_eq!(parse("spinel:COM12,baud=115200").unwrap().kind, expected);
    }

    #[test]
    fn each_syntax_error_has_its_own_variant() {
        assert_eq!(parse("nordic:/dev/ttyACM0"), Err(ParseSourceError::UnknownKind("nordic".into())));
        assert_eq!(parse("iface:"), Err(ParseSourceError::MissingTarget("iface".into())));
        assert_eq!(parse("zep:9,baud=1"), Err(ParseSourceError::UnknownOption("baud".into())));
        assert_eq!(parse("nrf:/dev/ttyACM0,channel=x"), Err(ParseSourceError::InvalidNumber("channel", 20)));
    }
}
