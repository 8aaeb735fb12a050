//! The fields of a 6P message (RFC 8480 §3.2).

use std::fmt;

use super::Bytes;
use super::reflect::{named_enum, record};

record! {
    pub struct Sixp {
        /// The sub-ID of the IETF IE: 1 is the assigned value, 201 is the value from before RFC 8480.
        sub_id: u8 = "wpan.ietf_ie.sub_id",
        /// The 6P version.
        version: u8 = "wpan.6top_version",
        /// The message type.
        r#type: SixpType = "wpan.6top_type",
        /// The reserved bits of the header, and of a LIST request.
        reserved: u16 = "wpan.6top_flags_reserved",
        /// The command or return code, as named in RFC 8480.
        code: SixpCode = "wpan.6top_code",
        /// The code as a number.
        code_number: u8,
        /// The scheduling function ID.
        sfid: u8 = "wpan.6top_sfid",
        /// The SeqNum.
        seqnum: u8 = "wpan.6top_seqnum",
        /// In a response or confirmation, the command of the last captured request between the two nodes.
        command: Option<SixpCode>,
        /// The Metadata field.
        metadata: Option<u16> = "wpan.6top_metadata",
        /// CellOptions, from the requester's point of view: 1 transmit, 2 receive, 4 shared.
        cell_options: Option<u8> = "wpan.6top_cell_options",
        /// NumCells, of a request or of the response to COUNT.
        num_cells: Option<u16> = "wpan.6top_num_cells" | "wpan.6top_total_num_cells",
        /// The Offset of a LIST request.
        offset: Option<u16> = "wpan.6top_offset",
        /// MaxNumCells of a LIST request.
        max_num_cells: Option<u16> = "wpan.6top_max_num_cells",
        /// The CellList. In a RELOCATE request, the cells to relocate.
        cells: Vec<Cell>,
        /// The candidate cells of a RELOCATE request.
        candidates: Vec<Cell>,
        /// The payload of a SIGNAL message, or a body that could not be decoded.
        payload: Option<Bytes> = "wpan.6top_payload",
    }

    #[derive(Copy, Hash, PartialOrd, Ord)]
    pub struct Cell {
        /// The slot offset.
        slot: u16 = "wpan.6top_cell_slot_offset",
        /// The channel offset.
        channel: u16 = "wpan.6top_channel_offset",
    }
}

named_enum! {
    pub enum SixpType {
        Request = "request",
        Response = "response",
        Confirmation = "confirmation",
        Unassigned = "unassigned",
    }

    pub enum SixpCode {
        Unassigned = "unassigned",
        Add = "add",
        Delete = "delete",
        Relocate = "relocate",
        Count = "count",
        List = "list",
        Signal = "signal",
        Clear = "clear",
        Success = "success",
        Eol = "eol",
        Err = "err",
        Reset = "reset",
        ErrVersion = "err_version",
        ErrSfid = "err_sfid",
        ErrSeqnum = "err_seqnum",
        ErrCelllist = "err_celllist",
        ErrBusy = "err_busy",
        ErrLocked = "err_locked",
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({}, {})", self.slot, self.channel)
    }
}
