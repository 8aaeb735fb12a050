//! The encoding of messages as lines of text.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::str::FromStr;

use frame::Duration;

use crate::{Action, Boot, CHANNELS, Event, MAX_FRAME_BYTES, Reply, VERSION};

pub const MAX_LINE_BYTES: usize = 16_384;
/// About 35 years. Sums of such times do not overflow.
const MAX_TIME_US: u64 = 1 << 50;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    #[error("expected {0}")]
    Expected(&'static str),
    #[error("the protocol version is {0}; expected {VERSION}")]
    Version(u32),
    /// The text of an `error` line.
    #[error("{0}")]
    Refused(String),
}

/// The rest of a line.
struct Fields<'a>(&'a str);

impl<'a> Fields<'a> {
    fn new(line: &'a str) -> Self {
        Self(line.trim_end_matches(['\r', '\n']))
    }

    fn read_word(&mut self) -> &'a str {
        let word;
        (word, self.0) = self.0.split_once(' ').unwrap_or((self.0, ""));
        word
    }

    fn read_value<T: FromStr>(&mut self, description: &'static str, is_valid: fn(&T) -> bool) -> Result<T, ParseError> {
        self.read_word().parse().ok().filter(is_valid).ok_or(ParseError::Expected(description))
    }

    fn read_time(&mut self) -> Result<Duration, ParseError> {
        let micros = self.read_value::<u64>("a time in microseconds", |micros| *micros <= MAX_TIME_US)?;
        Ok(Duration::from_micros(micros.cast_signed()))
    }

    fn read_channel(&mut self) -> Result<u16, ParseError> {
        self.read_value("a channel from 11 to 26", |channel| CHANNELS.contains(channel))
    }

    fn read_frame(&mut self) -> Result<Vec<u8>, ParseError> {
        let frame = const_hex::decode(self.read_word()).ok();
        frame
            .filter(|frame| (1..=MAX_FRAME_BYTES).contains(&frame.len()))
            .ok_or(ParseError::Expected("a frame of 1 to 125 bytes in hexadecimal"))
    }

    fn read_version(&mut self) -> Result<(), ParseError> {
        match self.read_value("the protocol version", |_| true)? {
            VERSION => Ok(()),
            version => Err(ParseError::Version(version)),
        }
    }

    fn read_text(&mut self) -> String {
        std::mem::take(&mut self.0).to_owned()
    }

    fn finish<T>(self, value: T) -> Result<T, ParseError> {
        if self.0.trim().is_empty() { Ok(value) } else { Err(ParseError::Expected("the end of the line")) }
    }
}

impl Display for Boot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "boot {VERSION} {} {} {}", self.address, self.seed, if self.is_root { "root" } else { "node" })
    }
}

impl FromStr for Boot {
    type Err = ParseError;

    fn from_str(line: &str) -> Result<Self, ParseError> {
        let mut fields = Fields::new(line);
        if fields.read_word() != "boot" {
            return Err(ParseError::Expected("`boot`"));
        }
        fields.read_version()?;
        let (address, seed) = (fields.read_value("an address", |_| true)?, fields.read_value("a seed", |_| true)?);
        let is_root = fields.read_word() == "root";
        fields.finish(Self { address, seed, is_root })
    }
}

/// Parses a node's answer to [`Boot`]. Returns whether the node can roll back.
pub fn parse_greeting(line: &str) -> Result<bool, ParseError> {
    let mut fields = Fields::new(line);
    match fields.read_word() {
        "ready" => {
            fields.read_version().and_then(|()| if fields.0 == "rollback" { Ok(true) } else { fields.finish(false) })
        }
        "error" => Err(ParseError::Refused(fields.read_text())),
        _ => Err(ParseError::Expected("`ready` or `error`")),
    }
}

pub fn write_event(output: &mut impl Write, time: Duration, event: &Event) -> io::Result<()> {
    let time = time.as_micros();
    match event {
        Event::Wake => writeln!(output, "wake {time}"),
        Event::FrameStart => writeln!(output, "start {time}"),
        Event::FrameEnd(Some(frame)) => writeln!(output, "frame {time} {}", const_hex::display(frame)),
        Event::FrameEnd(None) => writeln!(output, "damaged {time}"),
        Event::Busy => writeln!(output, "busy {time}"),
        Event::Clear => writeln!(output, "clear {time}"),
        Event::Input(text) => writeln!(output, "input {time} {text}"),
    }
}

pub(crate) fn parse_event(line: &str) -> Result<(Duration, Event), ParseError> {
    let mut fields = Fields::new(line);
    let (keyword, time) = (fields.read_word(), fields.read_time()?);
    let event = match keyword {
        "wake" => Event::Wake,
        "start" => Event::FrameStart,
        "frame" => Event::FrameEnd(Some(fields.read_frame()?)),
        "damaged" => Event::FrameEnd(None),
        "busy" => Event::Busy,
        "clear" => Event::Clear,
        "input" => Event::Input(fields.read_text()),
        _ => return Err(ParseError::Expected("an event")),
    };
    fields.finish((time, event))
}

impl Reply {
    pub(crate) fn write_lines(&self, output: &mut impl Write) -> io::Result<()> {
        for (time, action) in &self.actions {
            let time = time.as_micros();
            match action {
                Action::Listen { channel } => writeln!(output, "listen {time} {channel}"),
                Action::Off => writeln!(output, "off {time}"),
                Action::Send { channel, frame } => {
                    writeln!(output, "send {time} {channel} {}", const_hex::display(frame))
                }
                Action::Print(text) => writeln!(output, "print {time} {text}"),
                Action::Reset => writeln!(output, "reset {time}"),
            }?;
        }
        match self.wake_time {
            Some(wake_time) => writeln!(output, "sleep {} {}", self.time.as_micros(), wake_time.as_micros()),
            None => writeln!(output, "sleep {}", self.time.as_micros()),
        }
    }

    /// Adds the content of `line` to the reply. Returns whether the line completes it.
    pub fn parse_line(&mut self, line: &str) -> Result<bool, ParseError> {
        let mut fields = Fields::new(line);
        let (keyword, time) = (fields.read_word(), fields.read_time());
        let action = match keyword {
            "listen" => fields.read_channel().map(|channel| Action::Listen { channel }),
            "off" => Ok(Action::Off),
            "send" => {
                fields.read_channel().and_then(|channel| Ok(Action::Send { channel, frame: fields.read_frame()? }))
            }
            "print" => Ok(Action::Print(fields.read_text())),
            "reset" => Ok(Action::Reset),
            "sleep" => {
                (self.time, self.wake_time) = (time?, (!fields.0.is_empty()).then(|| fields.read_time()).transpose()?);
                return fields.finish(true);
            }
            _ => return Err(ParseError::Expected("`listen`, `off`, `send`, `print`, `reset` or `sleep`")),
        };
        self.actions.push((time?, action?));
        fields.finish(false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIME: Duration = Duration::from_micros(2120);

    fn capture_text(write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> String {
        let mut bytes = Vec::new();
        write(&mut bytes).unwrap();
        String::from_utf8(bytes).unwrap()
    }

    #[test]
    fn a_reply_has_the_documented_encoding() {
        let text = "listen 1 11\noff 2\nsend 3 26 0a0b\nprint 4 two words\nreset 5\nsleep 6 7\n";
        let mut reply = Reply::default();
        let completions: Vec<_> = text.lines().map(|line| reply.parse_line(line).unwrap()).collect();
        assert_eq!(completions, [false, false, false, false, false, true]);
        assert_eq!(reply.actions[2].1, Action::Send { channel: 26, frame: vec![10, 11] });
        assert_eq!(capture_text(|bytes| reply.write_lines(bytes)), text);
    }

    #[test]
    fn every_event_survives_encoding() {
        let frames = [Some(vec![1, 2]), None].map(Event::FrameEnd);
        let others = [Event::Wake, Event::FrameStart, Event::Busy, Event::Clear, Event::Input("a b".into())];
        for event in frames.into_iter().chain(others) {
            assert_eq!(parse_event(&capture_text(|bytes| write_event(bytes, TIME, &event))), Ok((TIME, event)));
        }
        let boot = Boot { address: frame::Address::Extended(7), seed: 9, is_root: true };
        assert_eq!(boot.to_string().parse(), Ok(boot));
    }

    #[test]
    fn an_invalid_line_names_what_was_expected() {
        let long_frame = format!("send 1 11 {}", "00".repeat(126));
        for (line, expected) in [
            ("Hello, world", "`listen`"),
            ("listen -1 11", "a time"),
            ("listen 1 27", "a channel"),
            (&long_frame, "a frame of 1 to 125 bytes"),
            ("off 1 2", "the end of the line"),
            ("sleep 1 18446744073709551615", "a time"),
        ] {
            let message = Reply::default().parse_line(line).unwrap_err().to_string();
            assert!(message.contains(expected), "{line}: {message}");
        }
        assert_eq!(parse_greeting("ready 2\r\n"), Err(ParseError::Version(2)));
    }
}
