//! Redacts secret keys in diagnostics, including mistyped keys and keys in the wrong entry or file.
//!
//! Each redacted byte becomes one `*`, so that column numbers do not change.

/// An extended address has this many hex digits, and a key has more.
const ADDRESS_DIGITS: usize = 16;

/// A shorter run of hex digits is treated as a number or a word.
const MIN_SECRET_DIGITS: usize = 8;

pub(super) fn may_contain_secrets(text: &str) -> bool {
    text.lines().any(|line| {
        find_secret_value(line).is_some() || find_hex_runs(line).any(|run| run.digit_count > ADDRESS_DIGITS)
    })
}

/// Redacts the value of a secret entry, or else long hex runs. `preceding_text` is the text before `line`.
pub(super) fn redact_line(line: &str, preceding_text: &str) -> String {
    let is_nested = |line: &&str| line.is_empty() || line.starts_with([' ', '\t', '-', '#']);
    let section = preceding_text.lines().rfind(|line| !is_nested(line));
    let in_secret_section = is_nested(&line) && section.and_then(find_secret_value).is_some();
    let Some(value) = in_secret_section.then_some(0).or(find_secret_value(line)) else { return redact_hex(line) };
    let (name, value) = line.split_at(value);
    let mask_byte = |byte: u8| if b" \t-[],'\"".contains(&byte) { char::from(byte) } else { '*' };
    redact_hex(name) + &value.bytes().map(mask_byte).collect::<String>()
}

/// Redacts every run of at least `MIN_SECRET_DIGITS` hex digits.
pub(super) fn redact_hex(text: &str) -> String {
    let mut redacted = text.to_owned();
    for run in find_hex_runs(text).filter(|run| run.digit_count >= MIN_SECRET_DIGITS) {
        redacted.replace_range(run.start..run.end, &"*".repeat(run.end - run.start));
    }
    redacted
}

/// Returns the offset of the value if `line` has a form such as `keys: …` or `psk = …`.
fn find_secret_value(line: &str) -> Option<usize> {
    let end = line.find([':', '='])?;
    let name = line[..end].trim_matches([' ', '\t', '-', '{', '"', '\'']).to_lowercase();
    let is_secret = ["key", "psk", "secret"].iter().any(|word| name.contains(word));
    (is_secret && !name.contains([' ', '.'])).then_some(end + 1)
}

/// Adjacent words that consist of at least 75% hex digits.
struct HexRun {
    start: usize,
    end: usize,
    digit_count: usize,
}

fn find_hex_runs(text: &str) -> impl Iterator<Item = HexRun> {
    let mut runs: Vec<HexRun> = Vec::new();
    let (mut start, mut is_in_run) = (0, false);
    for segment in text.split_inclusive(|character: char| !character.is_ascii_alphanumeric()) {
        let word = segment.trim_end_matches(|character: char| !character.is_ascii_alphanumeric());
        let unprefixed = word.strip_prefix("0x").unwrap_or(word);
        let digit_count = unprefixed.bytes().filter(u8::is_ascii_hexdigit).count();
        let end = start + word.len();
        match runs.last_mut() {
            _ if word.is_empty() => {}
            _ if digit_count * 4 < unprefixed.len() * 3 => is_in_run = false,
            Some(run) if is_in_run => (run.end, run.digit_count) = (end, run.digit_count + digit_count),
            _ => {
                runs.push(HexRun { start, end, digit_count });
                is_in_run = true;
            }
        }
        start += segment.len();
    }
    runs.into_iter()
}
