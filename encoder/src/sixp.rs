//! 6P messages (RFC 8480). Each is the content of an IETF IE.

pub const TX: u8 = 1;
pub const RX: u8 = 2;
pub const SHARED: u8 = 4;

pub const SUCCESS: u8 = 0;
pub const EOL: u8 = 1;
pub const ERR: u8 = 2;
pub const RESET: u8 = 3;
pub const ERR_VERSION: u8 = 4;
pub const ERR_SFID: u8 = 5;
pub const ERR_SEQNUM: u8 = 6;
pub const ERR_CELLLIST: u8 = 7;
pub const ERR_BUSY: u8 = 8;

/// Slot offset and channel offset.
pub type Cells<'a> = &'a [(u16, u16)];

// Field offsets in a message, in bytes.
const SUB_ID_OFFSET: usize = 0;
const FLAGS_OFFSET: usize = 1;
const SFID_OFFSET: usize = 3;
const OPTIONS_OFFSET: usize = 7;
const NUM_CELLS_OFFSET: usize = 8;

/// A message with sub-ID 1 and SFID 0. By default, a request is for one transmit cell.
#[derive(Clone, Debug)]
pub struct SixpMessage(Vec<u8>);

fn build_message(kind: u8, code: u8, seqnum: u8, fields: &[u8], cells: Cells<'_>) -> SixpMessage {
    let cells = cells.iter().flat_map(|(slot, channel)| [slot.to_le_bytes(), channel.to_le_bytes()]).flatten();
    SixpMessage([1, kind << 4, code, 0, seqnum].into_iter().chain(fields.iter().copied()).chain(cells).collect())
}

pub fn add(seqnum: u8, candidates: Cells<'_>) -> SixpMessage {
    build_message(0, 1, seqnum, &[0, 0, TX, 1], candidates)
}

pub fn delete(seqnum: u8, cells: Cells<'_>) -> SixpMessage {
    build_message(0, 2, seqnum, &[0, 0, TX, 1], cells)
}

pub fn relocate(seqnum: u8, relocated_cells: Cells<'_>, candidates: Cells<'_>) -> SixpMessage {
    build_message(0, 3, seqnum, &[0, 0, TX, relocated_cells.len() as u8], &[relocated_cells, candidates].concat())
}

pub fn count(seqnum: u8) -> SixpMessage {
    build_message(0, 4, seqnum, &[0, 0, TX], &[])
}

pub fn list(seqnum: u8, offset: u8, max_cell_count: u8) -> SixpMessage {
    build_message(0, 5, seqnum, &[0, 0, TX, 0, offset, 0, max_cell_count, 0], &[])
}

pub fn signal(seqnum: u8) -> SixpMessage {
    build_message(0, 6, seqnum, &[0, 0, 0xaa], &[])
}

pub fn clear(seqnum: u8) -> SixpMessage {
    build_message(0, 7, seqnum, &[0, 0], &[])
}

pub fn response(code: u8, seqnum: u8, cells: Cells<'_>) -> SixpMessage {
    build_message(1, code, seqnum, &[], cells)
}

pub fn success_response(seqnum: u8, cells: Cells<'_>) -> SixpMessage {
    response(SUCCESS, seqnum, cells)
}

/// The response to COUNT.
pub fn count_response(seqnum: u8, cell_count: u8) -> SixpMessage {
    build_message(1, SUCCESS, seqnum, &[cell_count, 0], &[])
}

pub fn confirmation(code: u8, seqnum: u8, cells: Cells<'_>) -> SixpMessage {
    build_message(2, code, seqnum, &[], cells)
}

impl SixpMessage {
    pub fn sub_id(self, sub_id: u8) -> Self {
        self.set_byte(SUB_ID_OFFSET, sub_id)
    }

    /// ORs `bits` into the byte that holds the version, the type and the reserved bits.
    pub fn flags(mut self, bits: u8) -> Self {
        self.0[FLAGS_OFFSET] |= bits;
        self
    }

    pub fn sfid(self, sfid: u8) -> Self {
        self.set_byte(SFID_OFFSET, sfid)
    }

    pub fn options(self, options: u8) -> Self {
        self.set_byte(OPTIONS_OFFSET, options)
    }

    pub fn num_cells(self, count: u8) -> Self {
        self.set_byte(NUM_CELLS_OFFSET, count)
    }

    pub fn append_bytes(mut self, bytes: &[u8]) -> Self {
        self.0.extend(bytes);
        self
    }

    fn set_byte(mut self, offset: usize, byte: u8) -> Self {
        self.0[offset] = byte;
        self
    }
}

impl From<SixpMessage> for Vec<u8> {
    fn from(message: SixpMessage) -> Self {
        message.0
    }
}
