//! The parameters of a node's Trickle timer, and the DISs that reset it (RFC 6550 §8.3).

use dissector::Packet;
use dissector::packet::{DodagConfig, Kind};
use frame::Duration;

use super::{DioRecord, Routing, find_valid_message};
use crate::findings::ASSUMPTIONS;

/// Longer intervals are clamped to 2 to the power of this many milliseconds, which is more than two years.
const MAX_INTERVAL_EXPONENT: u8 = 36;

#[derive(Clone, Copy)]
pub struct TrickleParameters {
    pub min_interval: Duration,
    pub max_interval: Duration,
    /// 0 disables suppression.
    pub redundancy: u8,
}

impl TrickleParameters {
    pub fn from_config(config: DodagConfig) -> Self {
        let to_interval = |exponent: u8| Duration::from_millis(1 << exponent.min(MAX_INTERVAL_EXPONENT));
        Self {
            min_interval: to_interval(config.interval_min),
            max_interval: to_interval(config.interval_min.saturating_add(config.interval_doublings)),
            redundancy: config.redundancy,
        }
    }

    /// The time after an inconsistency that contains two DIOs, or one if the interval already was Imin.
    pub fn reset_timeout(&self) -> Duration {
        self.min_interval * 3 + ASSUMPTIONS.max_response_delay
    }
}

impl DioRecord {
    /// Whether `packet` is a valid multicast DIS that must reset the Trickle timer of this DIO's sender. A DIS flag can
    /// restrict that behaviour.
    pub fn is_solicited_by(&self, packet: &Packet) -> bool {
        let Some((ipv6, dis)) = packet.ipv6.as_deref().zip(find_valid_message(packet)) else { return false };
        packet.kind == Kind::Dis
            && ipv6.dst.is_some_and(|destination| destination.is_multicast())
            && dis.nonzero_reserved_fields.is_empty()
            && dis.solicited.as_deref().is_none_or(|predicates| {
                predicates.instance.is_none_or(|instance| instance == self.dodag.instance)
                    && predicates.dodag_id.is_none_or(|id| id == self.dodag.id)
                    && predicates.version.is_none_or(|version| version == self.version)
            })
    }
}

impl Routing {
    /// The parameters that the sender of `dio` advertises, or else those of its root in the same DODAG version.
    pub fn find_trickle_parameters(&self, dio: &DioRecord) -> Option<TrickleParameters> {
        let root_config = || self.dodag(dio.dodag)?.root_dio.filter(|root| root.version == dio.version)?.config;
        dio.config.or_else(root_config).map(TrickleParameters::from_config)
    }
}
