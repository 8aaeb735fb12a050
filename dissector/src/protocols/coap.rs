//! CoAP (RFC 7252), with extended token lengths (RFC 8974).

use super::reader::{ReadResult, Reader};
use crate::Packet;
use crate::packet::{Block, Coap, CoapCode, CoapOption, CoapType, Kind, Layer};

pub(super) const PORT: u16 = 5683;
const PAYLOAD_MARKER: u8 = 0xff;
const OSCORE: u16 = 9;

/// Returns the value of the OSCORE option, if the message has one.
pub(super) fn read_message<'a>(bytes: &'a [u8], packet: &mut Packet) -> ReadResult<Option<&'a [u8]>> {
    let mut reader = Reader::new(Layer::Coap, bytes);
    let start = reader;
    let [first, code, high, low] = reader.read_array("the CoAP header")?;
    if first >> 6 != 1 {
        return Err(start.make_error(format!("the version is {}; expected 1", first >> 6)));
    }
    let (r#type, message_id) = (CoapType::ALL[usize::from(first >> 4 & 3)], u16::from_be_bytes([high, low]));
    let coap = packet.coap.insert(Box::new(Coap { r#type, code: CoapCode(code), message_id, ..Coap::default() }));
    packet.kind = Kind::Coap;
    if coap.is_empty() && (first & 15 != 0 || !reader.is_empty()) {
        return Err(reader.make_error("an Empty message has a token or other bytes after its header"));
    }
    let token_length = read_extended_value(first & 15, &mut reader, "the token length")?;
    coap.token = reader.read_bytes(token_length, "the token")?.into();
    read_body(&mut reader, coap)
}

/// Reads the options and the payload. Returns the value of the OSCORE option.
pub(super) fn read_body<'a>(reader: &mut Reader<'a>, coap: &mut Coap) -> ReadResult<Option<&'a [u8]>> {
    let (mut number, mut oscore) = (0_u16, None);
    while !reader.is_empty() {
        let start = *reader;
        let first = reader.read_u8("an option")?;
        if first == PAYLOAD_MARKER {
            if reader.is_empty() {
                return Err(start.make_error("there is no payload after the payload marker"));
            }
            coap.payload = Some(reader.rest().into());
            break;
        }
        let delta = read_extended_value(first >> 4, reader, "an option delta")?;
        let size = read_extended_value(first & 15, reader, "an option length")?;
        number = u16::try_from(usize::from(number) + delta)
            .map_err(|_| start.make_error("an option number is greater than 65535"))?;
        coap.options.push(number);
        let value = reader.read_section(size, "an option")?;
        if number == OSCORE {
            oscore = Some(value.rest());
        } else {
            read_option(number, value, coap)?;
        }
    }
    Ok(oscore)
}

/// Decodes a 4-bit value that may be extended by one or two following bytes (RFC 7252 §3.1).
fn read_extended_value(nibble: u8, reader: &mut Reader<'_>, name: &str) -> ReadResult<usize> {
    match nibble {
        13 => Ok(usize::from(reader.read_u8(name)?) + 13),
        14 => Ok(usize::from(reader.read_u16(name)?) + 269),
        15 => Err(reader.make_error(format!("{name} has the reserved value 15"))),
        _ => Ok(nibble.into()),
    }
}

fn read_option(number: u16, value: Reader<'_>, coap: &mut Coap) -> ReadResult<()> {
    let bytes = value.rest();
    let text = || String::from_utf8_lossy(bytes);
    let parse_integer = |max_size: usize| match bytes.len() {
        size if size > max_size => {
            Err(value.make_error(format!("option {number} has {size} bytes; expected at most {max_size}")))
        }
        _ => Ok(Some(bytes.iter().fold(0, |high, low| high << 8 | u32::from(*low)))),
    };
    let parse_block = |bits: u32| Block { number: bits >> 4, more: bits & 8 != 0, size: 16 << (bits & 7) };
    match number {
        1 => coap.if_match.push(bytes.into()),
        3 => coap.uri_host = Some(text().into()),
        4 => coap.etags.push(bytes.into()),
        5 => coap.if_none_match = parse_integer(0)?.map(|_| true),
        6 => coap.observe = parse_integer(3)?,
        7 => coap.uri_port = parse_integer(2)?,
        8 => coap.location_path.get_or_insert_default().extend(["/", &text()]),
        11 => coap.uri_path.get_or_insert_default().extend(["/", &text()]),
        12 => coap.content_format = parse_integer(2)?,
        14 => coap.max_age = parse_integer(4)?,
        15 => coap.uri_query.push(text().into()),
        16 => coap.hop_limit = parse_integer(1)?,
        17 => coap.accept = parse_integer(2)?,
        20 => coap.location_query.push(text().into()),
        23 => coap.block2 = parse_integer(3)?.map(parse_block),
        27 => coap.block1 = parse_integer(3)?.map(parse_block),
        28 => coap.size2 = parse_integer(4)?,
        35 => coap.proxy_uri = Some(text().into()),
        39 => coap.proxy_scheme = Some(text().into()),
        60 => coap.size1 = parse_integer(4)?,
        258 => coap.no_response = parse_integer(1)?,
        _ => coap.other_options.push(CoapOption { number, value: bytes.into() }),
    }
    Ok(())
}
