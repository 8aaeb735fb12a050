//! Parses Wireshark's `ieee802154_keys` file. No error in this module contains the input, which has secret keys.
//!
//! Each line is empty, a comment that starts with `#`, or a row of the form `"KEY","INDEX","HASH"`.

use dissector::{Key, LinkKey};

use super::parse::{SecretError, SecretKind, parse_secret_bytes};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeyTableError {
    /// `line_number` starts at 1.
    #[error("line {line_number}: {cause}")]
    InvalidRow { line_number: usize, cause: KeyRowError },
    #[error(r#"the file has no key with "No hash"; keys with "Thread hash" or "ZigBee IP hash" are not supported"#)]
    NoSupportedKey,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeyRowError {
    #[error(r#"expected "KEY","INDEX","HASH", as in Wireshark's ieee802154_keys file"#)]
    InvalidFormat,
    #[error("the key index, in the second field, must be a number from 0 to 255")]
    InvalidIndex,
    #[error(r#"the third field must be "No hash", "Thread hash" or "ZigBee IP hash""#)]
    UnknownHash,
    #[error(transparent)]
    InvalidKey(#[from] SecretError),
}

/// Returns the keys of the rows with `No hash`. Fails if there is none.
pub fn parse_wireshark_keys(text: &str) -> Result<Vec<LinkKey>, KeyTableError> {
    let mut keys = Vec::new();
    for (line_number, line) in (1..).zip(text.lines().flat_map(|line| line.split('\r')).map(str::trim)) {
        if !line.is_empty() && !line.starts_with('#') {
            keys.extend(parse_row(line).map_err(|cause| KeyTableError::InvalidRow { line_number, cause })?);
        }
    }
    if keys.is_empty() { Err(KeyTableError::NoSupportedKey) } else { Ok(keys) }
}

/// Returns `None` for a Thread or ZigBee IP network key, which is not itself a link-layer key.
fn parse_row(line: &str) -> Result<Option<LinkKey>, KeyRowError> {
    let fields: Option<Vec<&str>> =
        line.split(',').map(|field| field.trim().strip_prefix('"')?.strip_suffix('"')).collect();
    let Some(&[key, index, hash]) = fields.as_deref() else { return Err(KeyRowError::InvalidFormat) };
    match hash {
        "No hash" => {}
        "Thread hash" | "ZigBee IP hash" => return Ok(None),
        _ => return Err(KeyRowError::UnknownHash),
    }
    let index: u8 = index.parse().map_err(|_| KeyRowError::InvalidIndex)?;
    let bytes = parse_secret_bytes(key, SecretKind::Key)?;
    // Wireshark uses the first 16 bytes of a longer key.
    let key = bytes.first_chunk().ok_or(SecretError::InvalidKeyLength { digit_count: bytes.len() * 2 })?;
    // IEEE 802.15.4 has no key index 0, so that value means that the key has no index.
    Ok(Some(LinkKey { index: (index != 0).then_some(index), key: Key(*key) }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_without_a_hash_are_keys_and_other_rows_are_skipped() {
        let (contiguous, separated) = ("5A".repeat(16), ["c3"; 17].join(":"));
        let text = format!(
            "# A comment.\n\n\"{contiguous}\",\"2\",\"No hash\"\r\n\"{contiguous}\",\"300\",\"Thread hash\"\n\
             \"{contiguous}\",\"1\",\"ZigBee IP hash\"\n \"{separated}\" , \"0\",\"No hash\""
        );
        let expected =
            [LinkKey { index: Some(2), key: Key([0x5a; 16]) }, LinkKey { index: None, key: Key([0xc3; 16]) }];
        assert_eq!(parse_wireshark_keys(&text).unwrap(), expected);
        assert_eq!(parse_wireshark_keys(&text.replace('\n', "\r")).unwrap(), expected);
    }

    #[test]
    fn an_invalid_row_is_reported_with_its_line_number() {
        let key = "5a".repeat(16);
        for (row, cause) in [
            (key.clone(), KeyRowError::InvalidFormat),
            (format!(r#""{key}","1""#), KeyRowError::InvalidFormat),
            (format!(r#""{key}","256","No hash""#), KeyRowError::InvalidIndex),
            (format!(r#""{key}","1","MD5""#), KeyRowError::UnknownHash),
            (r#""5a5a","1","No hash""#.to_owned(), SecretError::InvalidKeyLength { digit_count: 4 }.into()),
        ] {
            assert_eq!(
                parse_wireshark_keys(&format!("#\n{row}")),
                Err(KeyTableError::InvalidRow { line_number: 2, cause })
            );
        }
        assert_eq!(parse_wireshark_keys(&format!(r#""{key}","1","Thread hash""#)), Err(KeyTableError::NoSupportedKey));
    }
}
