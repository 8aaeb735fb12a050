//! Errors in a user's text, and their rendering.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use super::{format_suggestion, redact};

/// An error at a byte range of a text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}{}", help.as_ref().map(|help| format!("; {help}")).unwrap_or_default())]
pub struct YamlError {
    pub span: Range<usize>,
    pub message: String,
    /// How to fix the error.
    pub help: Option<String>,
}

impl YamlError {
    pub fn new(span: Range<usize>, message: impl Into<String>) -> Self {
        Self { span, message: message.into(), help: None }
    }

    /// An error for a `name` that is not in `known`. `category` is the type of name, such as "rule".
    pub fn unknown_name(
        span: Range<usize>,
        category: &str,
        name: &str,
        known: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        Self { span, message: format!("unknown {category} `{name}`"), help: format_suggestion(name, known) }
    }

    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

/// A rendered error with its file, line, column and snippet, to print after `error: `. Secret keys are redacted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Diagnostic(String);

impl Diagnostic {
    /// Creates a diagnostic without a source location.
    pub fn from_message(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    pub(super) fn new(name: &str, text: &str, error: YamlError) -> Self {
        let start = text.floor_char_boundary(error.span.start.min(text.trim_end().len()));
        let line_start = text[..start].rfind('\n').map_or(0, |end| end + 1);
        let line = text[line_start..].lines().next().unwrap_or_default();
        let (line, message) = if redact::may_contain_secrets(text) {
            (redact::redact_line(line, &text[..line_start]), redact::redact_hex(&error.message))
        } else {
            (line.to_owned(), error.message)
        };
        let to_line_offset = |offset: usize| line.floor_char_boundary(offset.max(start) - line_start);
        let snippet = Snippet::source(&line)
            .path(name)
            .line_start(text[..line_start].matches('\n').count() + 1)
            .annotation(AnnotationKind::Primary.span(to_line_offset(start)..to_line_offset(error.span.end)));
        let help = error.help.map(|help| Level::HELP.message(help));
        let report = Level::ERROR.no_name().primary_title(message).element(snippet).elements(help);
        Self(Renderer::plain().render(&[report]))
    }
}
