//! Helpers for [`Field::write_json`], which takes most of the run time of `dissect`.

use std::net::Ipv6Addr;

use frame::escape::escape_json;

use super::{Field, Value};

/// Writes `key`, `field` and a comma, unless `field` is omitted. `key` is the quoted name and a colon.
#[inline(always)]
pub(crate) fn write_member(key: &str, field: &impl Field, output: &mut Vec<u8>) {
    if field.is_omitted() {
        return;
    }
    match key.as_bytes() {
        [b'"', b'r', b'#', rest @ ..] => {
            output.push(b'"');
            output.extend_from_slice(rest);
        }
        key => output.extend_from_slice(key),
    }
    field.write_json(output);
    output.push(b',');
}

/// Ends an object or an array: `bracket` replaces the comma after the last member.
#[inline]
pub(crate) fn close_json(bracket: u8, output: &mut Vec<u8>) {
    output.pop_if(|last| *last == b',');
    output.push(bracket);
}

pub(super) fn write_list(items: &[impl Field], output: &mut Vec<u8>) {
    output.push(b'[');
    for item in items {
        item.write_json(output);
        output.push(b',');
    }
    close_json(b']', output);
}

/// Writes a scalar. Records and lists override [`Field::write_json`].
#[inline(always)]
pub(super) fn write_value(value: Value, output: &mut Vec<u8>) {
    match value {
        Value::Bool(true) => write_prefix(b"true ", 4, output),
        Value::Bool(false) => write_prefix(b"false", 5, output),
        Value::Number(number) => write_number(number, output),
        Value::Address(address) => write_quoted(address.to_ascii(), output),
        Value::Bytes(bytes) => write_hex(bytes, output),
        // Writing to a vector cannot fail.
        Value::Text(text) if text.is_ascii() => _ = serde_json::to_writer(output, text),
        Value::Text(text) => write_unicode_text(text, output),
        Value::Ipv6(address) => write_ipv6(address, output),
        Value::Absent | Value::Record(_) | Value::List(_) => output.extend_from_slice(b"null"),
    }
}

#[cold]
fn write_unicode_text(text: &str, output: &mut Vec<u8>) {
    output.extend_from_slice(escape_json(&serde_json::Value::from(text).to_string()).as_bytes());
}

#[inline]
pub(super) fn write_number(number: impl itoa::Integer + TryInto<u8>, output: &mut Vec<u8>) {
    match number.try_into() {
        Ok(digit @ 0..10) => output.push(b'0' + digit),
        _ => output.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
    }
}

/// Writes `bytes[..length]`. A fixed-size copy takes a few instructions; a variable-size copy calls `memcpy`.
#[inline(always)]
fn write_prefix<const N: usize>(bytes: &[u8; N], length: usize, output: &mut Vec<u8>) {
    output.extend_from_slice(bytes);
    output.truncate(output.len() - N + length);
}

fn write_quoted<const N: usize>((text, length): ([u8; N], usize), output: &mut Vec<u8>) {
    output.push(b'"');
    write_prefix(&text, length, output);
    output.push(b'"');
}

/// Writes the same text as `Display` (RFC 5952 §4), which would take a quarter of the run time.
fn write_ipv6(address: Ipv6Addr, output: &mut Vec<u8>) {
    if address.to_ipv4_mapped().is_some() {
        return drop(serde_json::to_writer(output, &address));
    }
    let groups = address.segments();
    let (mut zero_run_start, mut elided) = (0, 0..0);
    for (index, group) in groups.into_iter().enumerate() {
        if group != 0 {
            zero_run_start = index + 1;
        } else if index + 1 - zero_run_start > elided.len().max(1) {
            elided = zero_run_start..index + 1;
        }
    }
    output.push(b'"');
    write_groups(&groups[..elided.start], output);
    if !elided.is_empty() {
        output.extend_from_slice(b"::");
    }
    write_groups(&groups[elided.end..], output);
    output.push(b'"');
}

fn write_groups(groups: &[u16], output: &mut Vec<u8>) {
    for group in groups {
        let leading_zero_count = (group | 1).leading_zeros() as usize / 4;
        let digit =
            |shift: u16| const_hex::HEX_CHARS_LOWER[usize::from(group << (4 * leading_zero_count) >> shift & 15)];
        write_prefix(&[digit(12), digit(8), digit(4), digit(0)], 4 - leading_zero_count, output);
        output.push(b':');
    }
    output.pop_if(|_| !groups.is_empty());
}

fn write_hex(bytes: &[u8], output: &mut Vec<u8>) {
    let start = output.len() + 1;
    output.resize(start + 2 * bytes.len() + 1, b'"');
    // This cannot fail: the slice has exactly two bytes for each input byte.
    _ = const_hex::encode_to_slice(bytes, &mut output[start..start + 2 * bytes.len()]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ipv6_json_equals_display_for_every_pattern_of_zero_groups() {
        for (zeros, group) in (0..=u8::MAX).flat_map(|zeros| [1, 0xa0, 0xb0c, 0xffff].map(|group| (zeros, group))) {
            let address =
                Ipv6Addr::from(std::array::from_fn::<u16, 8, _>(|index| u16::from(zeros >> index & 1) * group));
            let mut written = Vec::new();
            address.write_json(&mut written);
            assert_eq!(String::from_utf8(written).unwrap(), format!("\"{address}\""));
        }
    }
}
