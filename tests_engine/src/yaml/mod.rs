//! Parses all user-written YAML, and reports errors with their source location.
//!
//! Derive `Deserialize` with `deny_unknown_fields`, and call [`YamlSource::parse`]. Wrap values that are validated
//! later in [`Located`], and report errors with [`YamlSource::build_diagnostic`]. `untagged` and `flatten` discard
//! locations.

mod diagnostic;
mod redact;
mod suggest;
mod values;

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

pub use diagnostic::{Diagnostic, YamlError};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Error, Location, MessageFormatter, UserMessageFormatter};
pub use suggest::{find_nearest_name, format_suggestion};
pub use values::{InvalidDuration, Located, OneOrMany, UnsupportedVersion, Version, YamlDuration};

/// The maximum file size, in bytes.
pub const MAX_SIZE: usize = 1 << 20;

/// The maximum nesting depth of lists and mappings.
pub const MAX_DEPTH: usize = 32;

/// A user-written text, and the file name to show in its diagnostics.
#[derive(Clone, PartialEq, Eq)]
pub struct YamlSource {
    name: String,
    text: String,
}

impl YamlSource {
    /// Removes a byte order mark and converts CRLF to LF.
    pub fn new(name: impl Into<String>, text: &str) -> Self {
        Self { name: name.into(), text: text.trim_start_matches('\u{feff}').replace("\r\n", "\n") }
    }

    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        let name = path.display().to_string();
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_SIZE as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| Diagnostic::from_message(format!("cannot read {name}: {error}")))?;
        check_size(&name, bytes.len())?;
        match str::from_utf8(&bytes) {
            Ok(text) => Ok(Self::new(name, text)),
            Err(_) => Err(Diagnostic::from_message(format!("{name} is not UTF-8 text; save it as UTF-8"))),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Diagnostic> {
        /// If the file has a newer version, report the version instead of its unknown keys.
        #[derive(Deserialize)]
        struct Versioned {
            #[serde(rename = "version")]
            _version: Option<Version>,
        }

        check_size(&self.name, self.text.len())?;
        self.deserialize().map_err(|error| {
            let version_error = self.deserialize::<Versioned>().err();
            let version_error = version_error.filter(|error| matches!(error.original_error(), Error::Message { .. }));
            self.convert_error(&version_error.unwrap_or(error))
        })
    }

    /// Renders an error whose span is relative to the start of this text.
    pub fn build_diagnostic(&self, error: YamlError) -> Diagnostic {
        Diagnostic::new(&self.name, &self.text, error)
    }

    /// Renders an error whose span is relative to the start of `value`, such as an expression.
    pub fn build_nested_diagnostic(&self, value: &Located<String>, mut error: YamlError) -> Diagnostic {
        error.span = self.map_span(value, &error.span).unwrap_or(value.span.clone());
        self.build_diagnostic(error)
    }

    /// Maps `inner_span` in `value` to a span in the text. Quoting and folding only add characters and change
    /// whitespace.
    fn map_span(&self, value: &Located<String>, inner_span: &Range<usize>) -> Option<Range<usize>> {
        let mut source_chars = self.text.get(value.span.start..)?.char_indices();
        let mut found: Option<Range<usize>> = None;
        for (offset, expected) in value.char_indices().filter(|(_, character)| !character.is_whitespace()) {
            if offset >= inner_span.end && found.is_some() {
                break;
            }
            let start = value.span.start + source_chars.find(|(_, character)| *character == expected)?.0;
            if offset >= inner_span.start {
                found = Some(found.map_or(start, |found| found.start)..start + expected.len_utf8());
            }
        }
        found
    }

    fn deserialize<T: DeserializeOwned>(&self) -> Result<T, Box<Error>> {
        let options = serde_saphyr::options! {
            budget: serde_saphyr::budget! { max_depth: MAX_DEPTH },
            with_snippet: false,
            emit_comments: false,
            null_as_string: true,
            reject_unsupported_tags: true,
        };
        serde_saphyr::from_str_with_options(&self.text, options).map_err(Box::new)
    }

    /// Converts `location` to a byte range. A syntax error has only a line and a column.
    fn resolve_span(&self, location: Location) -> Range<usize> {
        if location.span().byte_offset().is_some() {
            return values::to_byte_range(location);
        }
        let to_index = |position: u64| usize::try_from(position.saturating_sub(1)).unwrap_or_default();
        let line: usize = self.text.split_inclusive('\n').take(to_index(location.line())).map(str::len).sum();
        let column: usize = self.text[line..].chars().take(to_index(location.column())).map(char::len_utf8).sum();
        line + column..line + column
    }

    fn convert_error(&self, error: &Error) -> Diagnostic {
        let span = error.location().map_or(0..0, |location| self.resolve_span(location));
        let start = self.text.get(..span.start).and_then(|before| before.rfind('\n')).map_or(0, |end| end + 1);
        let line = self.text[start..].lines().next().unwrap_or_default();
        let is_numbered_item =
            || line.trim_start().strip_prefix("- ").is_some_and(|item| item.starts_with(char::is_numeric));
        let error = match error.original_error() {
            Error::Unexpected { expected: "string scalar", .. } if is_numbered_item() => {
                YamlError::new(span, "expected text").with_help("after an index or ID write `=`, not a colon")
            }
            Error::InvalidScalar { ty: "u8" | "u16" | "u32" | "u64" | "usize", .. } => {
                YamlError::new(span, "expected an integer in the valid range, without quotes")
            }
            Error::SerdeUnknownField { field, expected, .. } => YamlError::unknown_name(span, "key", field, expected),
            Error::SerdeUnknownVariant { variant, expected, .. } => {
                YamlError::unknown_name(span, "value", variant, expected)
            }
            Error::SerdeMissingField { field, .. } => YamlError::new(span, format!("the key `{field}` is missing")),
            Error::Unexpected { expected: "sequence start", .. } => YamlError::new(span, "expected a list")
                .with_help("write `[one, two]`, or each item on a line after `- `"),
            Error::Unexpected { expected: "mapping start", .. } => YamlError::new(span, "expected `key: value` pairs"),
            Error::Unexpected { expected: "string scalar", .. } => YamlError::new(span, "expected text")
                .with_help("put it in quotes if it starts with `{` or `[`, or contains a colon and a space"),
            Error::UnsupportedTag { .. } => YamlError::new(span, "YAML reads a leading `!` as a tag")
                .with_help("write `not`, or put the text in quotes"),
            Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => {
                YamlError::new(span, format!("lists and mappings are nested deeper than the limit of {MAX_DEPTH}"))
            }
            other => YamlError::new(span, UserMessageFormatter.format_message(other)),
        };
        let no_break_space_help =
            "this line contains a no-break space (U+00A0), which is not whitespace in YAML; use a normal space";
        self.build_diagnostic(if line.contains('\u{a0}') { error.with_help(no_break_space_help) } else { error })
    }
}

fn check_size(name: &str, size: usize) -> Result<(), Diagnostic> {
    if size > MAX_SIZE {
        return Err(Diagnostic::from_message(format!("{name} is larger than the limit of {} MiB", MAX_SIZE >> 20)));
    }
    Ok(())
}
