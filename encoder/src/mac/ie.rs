//! The descriptors of Information Elements.

pub fn encode_header_ie(element_id: u8, content: &[u8]) -> Vec<u8> {
    let descriptor = u16::from(element_id) << 7 | content.len() as u16;
    [&descriptor.to_le_bytes(), content].concat()
}

pub fn encode_payload_ie(group: u8, content: &[u8]) -> Vec<u8> {
    let descriptor = 0x8000 | u16::from(group) << 11 | content.len() as u16;
    [&descriptor.to_le_bytes(), content].concat()
}
