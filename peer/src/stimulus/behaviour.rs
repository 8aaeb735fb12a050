//! The command `set`, whose changes last until the next `set`.

use frame::Duration;

use super::fields::parse_numbered_bytes;
use super::{Fields, SecurityFault};
use crate::ReferenceNode;
use crate::console::CommandError;

const MAX_PREFERENCE: u8 = 7;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum AckMode {
    #[default]
    Normal,
    Withheld,
    /// Only the retransmission of a frame is acknowledged.
    SecondAttempt,
    Nack,
    WrongSequence,
    /// An ACK has another destination, and a DAO-ACK another instance.
    WrongTarget,
}

impl AckMode {
    /// The sequence number of the reply to a message with `sequence`.
    pub fn select_sequence(self, sequence: u8) -> u8 {
        sequence.wrapping_add((self == Self::WrongSequence).into())
    }
}

#[derive(Default)]
pub(crate) struct Behaviour {
    pub ack_mode: AckMode,
    /// The node transmits no frame.
    pub is_silent: bool,
    pub withholds_ebs: bool,
    pub withholds_dios: bool,
    pub dao_ack_mode: AckMode,
    /// Encoded options that are added to each DIO.
    pub dio_options: Vec<u8>,
    /// Replaces the rank in DIOs.
    pub advertised_rank: Option<u16>,
    /// An offset after the ICMPv6 header of each DIO, and the bytes that overwrite it there.
    pub dio_patches: Vec<(u8, Vec<u8>)>,
    pub ack_correction_error_us: i16,
    pub ack_delay_error_us: i16,
    pub eb_security_fault: SecurityFault,
    pub ack_security_fault: SecurityFault,
    /// Encoded payload IEs that are added to each EB.
    pub eb_ies: Vec<u8>,
    /// Encoded header IEs that are added to each ACK.
    pub ack_ies: Vec<u8>,
    /// The node retransmits in the next shared cell.
    pub skips_backoff: bool,
    pub ignores_sixp_requests: bool,
    /// The return code of every 6P response.
    pub sixp_return_code: Option<u8>,
}

impl ReferenceNode {
    pub(crate) fn set_behaviour(&mut self, mut fields: Fields<'_>) -> Result<(), CommandError> {
        let behaviour = &mut self.context.behaviour;
        for (key, is_off) in [
            ("radio", &mut behaviour.is_silent),
            ("eb", &mut behaviour.withholds_ebs),
            ("dio", &mut behaviour.withholds_dios),
            ("backoff", &mut behaviour.skips_backoff),
            ("sixp", &mut behaviour.ignores_sixp_requests),
        ] {
            *is_off = fields.take_choice(key, &[("on", false), ("off", true)])?.unwrap_or(*is_off);
        }
        let ack_modes = [
            ("on", AckMode::Normal),
            ("off", AckMode::Withheld),
            ("second-attempt", AckMode::SecondAttempt),
            ("nack", AckMode::Nack),
            ("wrong-seq", AckMode::WrongSequence),
            ("wrong-target", AckMode::WrongTarget),
        ];
        behaviour.ack_mode = fields.take_choice("ack", &ack_modes)?.unwrap_or(behaviour.ack_mode);
        behaviour.dao_ack_mode = fields.take_choice("dao_ack", &ack_modes)?.unwrap_or(behaviour.dao_ack_mode);
        for (key, fault) in
            [("eb_security", &mut behaviour.eb_security_fault), ("ack_security", &mut behaviour.ack_security_fault)]
        {
            *fault = fields.take_choice(key, &SecurityFault::NAMES)?.unwrap_or(*fault);
        }
        for (key, bytes) in [
            ("dio_options", &mut behaviour.dio_options),
            ("eb_ies", &mut behaviour.eb_ies),
            ("ack_ies", &mut behaviour.ack_ies),
        ] {
            fields.take_bytes(key)?.into_iter().for_each(|value| *bytes = value);
        }
        fields.update_override("rank", &mut behaviour.advertised_rank)?;
        fields.update_value("ack_correction_us", &mut behaviour.ack_correction_error_us)?;
        fields.update_value("ack_delay_us", &mut behaviour.ack_delay_error_us)?;
        let patches = fields.take_list("dio_patch", parse_numbered_bytes)?;
        patches.into_iter().for_each(|patches| behaviour.dio_patches = patches);
        fields.update_override("sixp_code", &mut behaviour.sixp_return_code)?;
        if let Some(shift_us) = fields.take_value::<i16>("shift_us")? {
            self.tsch.shift_slots(Duration::from_micros(shift_us.into())).ok_or(CommandError::InvalidState)?;
        }
        if let Some((dio, config)) = self.rpl.advertisement_mut() {
            fields.update_value("dtsn", &mut dio.dtsn)?;
            fields.update_value("grounded", &mut dio.grounded)?;
            fields.update_value("preference", &mut dio.preference)?;
            fields.update_value("lifetime", &mut config.default_lifetime)?;
            fields.update_value("lifetime_unit", &mut config.lifetime_unit)?;
            fields.update_value("interval_min", &mut config.interval_min)?;
            fields.update_value("interval_doublings", &mut config.interval_doublings)?;
            fields.update_value("redundancy", &mut config.redundancy)?;
            fields.update_value("max_rank_increase", &mut config.max_rank_increase)?;
            dio.preference &= MAX_PREFERENCE;
        }
        fields.finish()
    }
}
