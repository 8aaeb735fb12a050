//! Sends the node's DAOs, and repeats them until they are acknowledged (RFC 6550 §9).

use std::net::Ipv6Addr;

use dissector::packet::{Rpl, RplTarget, Transit};
use encoder::ipv6::Ipv6Packet;
use encoder::rpl::Dao;
use frame::Duration;

use super::routes::compute_lifetime;
use super::{NO_DOWNWARD_ROUTES, NON_STORING, RplLayer, lollipop};
use crate::context::Context;

const DAO_DELAY: Duration = Duration::from_secs(2);
const MIN_RETRY_DELAY: Duration = Duration::from_secs(8);
const MAX_RETRY_DOUBLING_COUNT: u32 = 4;
/// Without DAO-ACKs, a DAO is repeated at least this often.
const MAX_UNCONFIRMED_INTERVAL: Duration = Duration::from_secs(120);
/// Statuses from this value on reject the DAO.
pub(super) const MIN_REJECTION_STATUS: u8 = 128;
/// The first bit of Path Control, which is active with any Path Control Size.
const PATH_CONTROL: u8 = 0x80;

#[derive(Default)]
pub(super) struct DaoSender {
    /// The DAOSequence and the Path Sequence of the latest DAO.
    sequence: Option<u8>,
    next_time: Option<Duration>,
    /// The number of transmissions of the DAO that awaits its DAO-ACK.
    transmission_count: u32,
}

impl DaoSender {
    pub fn schedule_dao(&mut self, context: &mut Context) {
        (self.next_time, self.transmission_count) = (Some(context.sample_deadline(DAO_DELAY)), 0);
    }
}

impl RplLayer {
    /// Returns `None` unless the node has a parent.
    pub fn request_dao(&mut self, context: &mut Context) -> Option<()> {
        self.parent.map(|_| self.dao_sender.schedule_dao(context))
    }

    /// `sequence` is both the DAOSequence and the Path Sequence.
    pub fn build_dao(
        &self,
        target: Ipv6Addr,
        parent: Option<Ipv6Addr>,
        sequence: u8,
        context: &Context,
    ) -> Option<Dao> {
        let (dodag, profile) = (self.dodag.as_ref()?, context.profile());
        let path_lifetime = dodag.config.default_lifetime;
        Some(Dao {
            instance: dodag.dio.instance,
            ack_request: profile.dao_ack,
            sequence,
            dodag_id: (profile.dao_dodag_id || dodag.dio.instance.cast_signed() < 0).then_some(dodag.dio.dodag_id),
            targets: vec![RplTarget { prefix: Some(target), length: 128, flags: 0 }],
            transit: Some(Transit {
                external: false,
                path_control: PATH_CONTROL,
                path_sequence: sequence,
                path_lifetime,
                parent,
            }),
            options: Vec::new(),
        })
    }

    pub(super) fn process_dao_timer(&mut self, context: &mut Context) -> Option<()> {
        context.take_expired(&mut self.dao_sender.next_time).then_some(())?;
        let (dodag, parent) =
            self.dodag.as_ref().filter(|dodag| dodag.dio.mop != NO_DOWNWARD_ROUTES).zip(self.parent)?;
        // The prefix may follow in a later DIO.
        self.dao_sender.next_time = Some(context.now + MIN_RETRY_DELAY);
        let own_address = self.build_global_address(context.address, context)?;
        let parent_address =
            self.neighbours.get(&parent)?.global_address.or(self.build_global_address(parent, context))?;
        let sequence = match self.dao_sender.sequence {
            Some(sequence) if self.dao_sender.transmission_count > 0 => sequence,
            previous => previous.map_or(lollipop::INITIAL_VALUE, lollipop::increment),
        };
        let is_storing = dodag.dio.mop > NON_STORING;
        let dao = self.build_dao(own_address, (!is_storing).then_some(parent_address), sequence, context)?;
        let (sender, profile) = (&mut self.dao_sender, context.profile());
        let [source, destination] = match is_storing {
            true => [context.address, parent].map(|node| profile.build_link_local_address(node)),
            false => [own_address, dodag.dio.dodag_id],
        };
        self.outbox.push(Ipv6Packet::new(source, destination, dao).to_datagram());
        let delay = if profile.dao_ack {
            sender.transmission_count += 1;
            MIN_RETRY_DELAY * (1 << sender.transmission_count.min(MAX_RETRY_DOUBLING_COUNT))
        } else {
            MAX_UNCONFIRMED_INTERVAL.min(compute_lifetime(dodag.config.default_lifetime, &dodag.config) / 2)
        };
        (sender.sequence, sender.next_time) = (Some(sequence), Some(context.sample_deadline(delay.max(DAO_DELAY))));
        Some(())
    }

    pub(super) fn receive_dao_ack(&mut self, ack: &Rpl, context: &mut Context) {
        let (sender, Some(dodag)) = (&mut self.dao_sender, &self.dodag) else { return };
        let is_expected = sender.transmission_count > 0
            && (ack.sequence, ack.instance) == (sender.sequence, Some(dodag.dio.instance));
        if is_expected && ack.status.is_some_and(|status| status < MIN_REJECTION_STATUS) {
            context.print_line("DAO acknowledged");
            let refresh_delay = compute_lifetime(dodag.config.default_lifetime, &dodag.config) * 2 / 3;
            (sender.transmission_count, sender.next_time) =
                (0, Some(context.sample_deadline(refresh_delay.max(DAO_DELAY))));
        }
    }
}
