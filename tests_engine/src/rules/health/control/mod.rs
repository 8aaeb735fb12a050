//! Health rules for control traffic that fails or does not settle.

mod rates;
mod requests;
mod route_expiry;
mod solicitations;
mod targets;

use dissector::packet::Kind;

use crate::model::routing::find_valid_message;
use crate::model::{Network, ObservedFrame};
use crate::rules::RuleList;
use crate::rules::context::RuleContext;
use crate::rules::rpl::OwnDao;

pub(in crate::rules) static RULE_LISTS: &[RuleList] =
    &[requests::RULES, route_expiry::RULES, rates::RULES, solicitations::RULES, targets::RULES];

#[derive(Default)]
pub(super) struct Monitors {
    requests: requests::RequestRules,
    route_expiry: route_expiry::RouteExpiryRules,
    rates: rates::RateRules,
    targets: targets::TargetRules,
}

impl Monitors {
    pub fn observe_packet(&mut self, observed: &ObservedFrame<'_>, network: &Network, context: &mut RuleContext<'_>) {
        let packet = observed.packet;
        if packet.kind == Kind::Ack {
            return self.requests.observe_ack(observed, network, context);
        }
        let Some(sender) = observed.sender.filter(|_| observed.attempt == 1 && packet.ipv6.is_some()) else { return };
        let message = find_valid_message(packet);
        let own_dao = message.and_then(|_| OwnDao::from_frame(observed, network));
        self.route_expiry.observe_packet(observed, sender, own_dao, network, context);
        self.targets.observe_packet(observed, sender, message, network, context);
        if let Some(message) = message {
            solicitations::observe_message(observed, sender, network, context);
            self.requests.observe_message(observed, sender, message, network, context);
            let awaits_dao_ack = self.requests.awaits_dao_ack(sender);
            self.rates.observe_message(observed, sender, (own_dao, awaits_dao_ack), network, context);
        }
    }
}
