//! The RPL Packet Information, and the detection of loops with it (RFC 6550 §11.2).

use encoder::datagram::Rpi;
use encoder::rpl::INFINITE_RANK;
use frame::Address;

use super::{Dodag, RplLayer};
use crate::context::Context;

/// The flag of the DODAG Configuration option that selects the option type 0x23 (RFC 9008 §4.1.3).
const NEW_OPTION_TYPE_FLAG: u8 = 1;
const NEW_OPTION_TYPE: u8 = 0x23;

impl Dodag {
    /// The unit of SenderRank.
    fn get_sender_rank_unit(&self, context: &Context) -> u16 {
        if context.profile().full_sender_rank { 1 } else { self.config.min_hop_rank_increase }
    }
}

impl RplLayer {
    /// The RPI of a packet that this node originates or encapsulates.
    pub fn create_rpi(&self, context: &Context) -> Option<Rpi> {
        let dodag = self.dodag.as_ref()?;
        let rpi = Rpi::up(if context.profile().full_sender_rank { dodag.dio.rank } else { 0 });
        let option_type =
            if dodag.config.flags & NEW_OPTION_TYPE_FLAG != 0 { NEW_OPTION_TYPE } else { rpi.option_type };
        Some(Rpi { down: context.is_root, instance: dodag.dio.instance, option_type, ..rpi })
    }

    /// Returns the RPI for the next hop of a packet from the neighbour `sender`, or `None` if it must be dropped.
    pub fn update_rpi(&mut self, rpi: Rpi, sender: Address, has_route: bool, context: &mut Context) -> Option<Rpi> {
        if !rpi.down
            && let Some(child) = self.neighbours.get_mut(&sender).filter(|_| self.parent == Some(sender))
        {
            child.rank = INFINITE_RANK;
            self.select_parent(context);
        }
        let dodag = self.dodag.as_ref().filter(|dodag| dodag.dio.instance == rpi.instance)?;
        let (unit, min_increase) = (dodag.get_sender_rank_unit(context), dodag.config.min_hop_rank_increase);
        let (own_rank, sender_rank) =
            (dodag.dio.rank / min_increase, rpi.sender_rank.saturating_mul(unit) / min_increase);
        let is_inconsistent = rpi.sender_rank != 0
            && !has_route
            && if rpi.down { sender_rank > own_rank } else { sender_rank < own_rank };
        if (is_inconsistent && rpi.rank_error) || dodag.dio.rank == INFINITE_RANK {
            self.reset_trickle(context);
            return None;
        }
        Some(Rpi { sender_rank: dodag.dio.rank / unit, rank_error: rpi.rank_error || is_inconsistent, ..rpi })
    }
}
