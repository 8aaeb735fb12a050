//! Test inputs that are written in hexadecimal.

use encoder::mac::{K1, K2};

/// Decodes the hex digits in `text`, ignoring spaces and newlines.
pub fn decode_hex(text: &str) -> Vec<u8> {
    const_hex::decode(text.replace([' ', '\n'], "")).expect("`text` must be hex digits")
}

/// Encodes a CoJP Configuration object with `K1` and `K2`. Each of `parameters` is one more label and value, in hex.
pub fn encode_cojp_configuration(parameters: &[&str]) -> Vec<u8> {
    // 0x50 is the CBOR header of a 16-byte string.
    let keys = [decode_hex("02 86 01 06 50"), K1.to_vec(), decode_hex("02 0c 50"), K2.to_vec()].concat();
    [vec![0xa1 + parameters.len() as u8], keys, decode_hex(&parameters.concat())].concat()
}
