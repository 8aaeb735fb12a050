//! Errors and suggestions for unknown field paths.

use std::ops::Range;

use dissector::field::{FieldEntry, Path, list_fields};

use crate::yaml::{YamlError, find_nearest_name};

/// Builds the error for a `path` that is not a packet field. The suggestion also covers Wireshark field names.
pub fn unknown_field_error(span: Range<usize>, path: &str) -> YamlError {
    YamlError { span, message: format!("unknown field `{path}`"), help: suggest_field(path, "", &[]) }
}

/// Some Wireshark field names, such as `wpan.6top_type` and `wpan-tap.ch_num`, do not parse as a path. If `problem`
/// starts inside such a name, returns an unknown-field error for that name instead.
pub(super) fn detect_wireshark_name(text: &str, error: YamlError) -> YamlError {
    let is_separator = |character: char| !character.is_ascii_alphanumeric() && !"_.-".contains(character);
    let Some((before, after)) = text.split_at_checked(error.span.start) else { return error };
    let start = before.len() - before.rsplit(is_separator).next().unwrap_or_default().len();
    let end = before.len() + after.find(is_separator).unwrap_or(after.len());
    let word = &text[start..end];
    let is_wireshark_name =
        |name: &&str| name.starts_with("wpan") || name.starts_with("6lowpan") || is_wireshark_alias(name);
    let names = [word].into_iter().chain(word.split_once('.').map(|(_, after_variable)| after_variable));
    match names.filter(|name| name.contains('.') && name.parse::<Path>().is_err()).find(is_wireshark_name) {
        Some(name) => unknown_field_error(end - name.len()..end, name),
        None => error,
    }
}

/// Suggests a replacement for `path`. `prefix` is prepended to a suggested field, and `variables` are extra candidates.
pub(super) fn suggest_field(path: &str, prefix: &str, variables: &[&str]) -> Option<String> {
    let fields = list_fields();
    let find_by_wireshark_name = |name: &str| fields.iter().find(|entry| entry.declaration.wireshark.contains(&name));
    let format_path = |entry: &FieldEntry| format!("{prefix}{}", entry.path.replace("[]", "[0]"));
    if let Some(entry) = find_by_wireshark_name(path) {
        return Some(format!("this is a Wireshark field name; write `{}`", format_path(entry)));
    }
    let suffix = format!(".{path}");
    let field_paths = fields.iter().map(|entry| entry.path.as_str());
    let wireshark_names = fields.iter().flat_map(|entry| entry.declaration.wireshark.iter().copied());
    let find_by_suffix = || field_paths.clone().filter(|path| path.ends_with(&suffix)).min_by_key(|path| path.len());
    let nearest = find_by_suffix().or_else(|| {
        find_nearest_name(path, variables.iter().copied().chain(field_paths.clone()).chain(wireshark_names))
    })?;
    let entry = fields.iter().find(|entry| entry.path == nearest).or_else(|| find_by_wireshark_name(nearest));
    Some(format!("did you mean `{}`?", entry.map_or_else(|| nearest.to_owned(), format_path)))
}

fn is_wireshark_alias(path: &str) -> bool {
    list_fields().iter().any(|entry| entry.declaration.wireshark.contains(&path))
}
