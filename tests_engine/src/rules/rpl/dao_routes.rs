//! Reads the routes in a DAO: its Target options, each with its Transit Information options (RFC 6550 §9.4).

use std::net::Ipv6Addr;

use dissector::packet::{DodagConfig, Kind, Rpl, Transit, extract_prefix, interface_id};
use frame::{Duration, Timestamp};

use super::dao::find_dao_dio;
use super::view::RoutingView;
use crate::model::routing::{PacketOrigin, find_valid_message, is_routed};
use crate::model::{Network, NodeId, ObservedFrame};

pub(super) const INFINITE_LIFETIME: u8 = 0xff;
pub(super) const TARGET_OPTION: u8 = 5;
pub(super) const TRANSIT_OPTION: u8 = 6;

/// A Target, and the group of Transit Information options that applies to it.
#[derive(Clone, Copy)]
pub(in crate::rules) struct Route<'a> {
    pub prefix: Ipv6Addr,
    pub length: u8,
    pub transits: &'a [Transit],
}

impl Route<'_> {
    pub fn contains(&self, address: Ipv6Addr) -> bool {
        extract_prefix(address, self.length) == self.prefix
    }

    /// Whether the Target is an address of the sender, whose source address is `src`.
    pub(super) fn is_own(&self, view: &RoutingView<'_>, src: Ipv6Addr) -> bool {
        self.contains(src)
            || (src.is_unicast_link_local() && interface_id(self.prefix) == interface_id(src))
            || (view.sender.is_some() && view.routing.find_address_owner(self.prefix, view.link) == view.sender)
    }

    pub fn is_withdrawn(&self) -> bool {
        self.transits.iter().all(|transit| transit.path_lifetime == 0)
    }
}

pub(in crate::rules) fn list_routes(dao: &Rpl) -> impl Iterator<Item = Route<'_>> {
    let mut types = dao.options.iter().copied().filter(|option| matches!(*option, TARGET_OPTION | TRANSIT_OPTION));
    let mut start = 0;
    dao.targets.iter().filter_map(move |target| {
        start += types.by_ref().take_while(|option| *option == TRANSIT_OPTION).count();
        let group = types.clone().skip_while(|option| *option == TARGET_OPTION);
        let count = group.take_while(|option| *option == TRANSIT_OPTION).count();
        Some(Route { prefix: target.prefix?, length: target.length, transits: dao.transits.get(start..start + count)? })
    })
}

/// The Configuration option for `dao`. `None` if the sender, the receiver and the root disagree on the Lifetime Unit.
pub(super) fn find_dao_config(view: &RoutingView<'_>, dao: &Rpl) -> Option<DodagConfig> {
    let [sender_dio, receiver_dio] = [view.sender, view.receiver].map(|node| find_dao_dio(view.routing, node?, dao));
    let root_dio = receiver_dio.or(sender_dio).and_then(|dio| view.routing.dodag(dio.dodag)?.root_dio.as_ref());
    let mut configs = [root_dio, receiver_dio, sender_dio].into_iter().filter_map(|dio| dio?.config);
    configs.next().filter(|first| configs.all(|config| config.lifetime_unit == first.lifetime_unit))
}

/// Returns `None` if the lifetime is infinite, or its unit is not known.
pub(super) fn compute_lifetime(path_lifetime: u8, config: Option<DodagConfig>) -> Option<Duration> {
    let unit = config.map(|config| config.lifetime_unit).filter(|unit| *unit > 0)?;
    (path_lifetime != INFINITE_LIFETIME).then(|| Duration::from_secs(i64::from(path_lifetime) * i64::from(unit)))
}

/// A unicast DAO with which a node registers or withdraws the route to itself.
#[derive(Clone, Copy)]
pub(in crate::rules) struct OwnDao {
    pub frame: u64,
    pub time: Timestamp,
    /// The next hop of the DAO.
    pub parent: NodeId,
    pub sequence: u8,
    pub ack_request: bool,
    pub path_lifetime: u8,
    /// `None` if the route does not expire, or the Lifetime Unit is not known.
    pub expiry_time: Option<Timestamp>,
    /// `parent` is the only DAO parent: the DAO has no other, and Path Control has only one bit (§9.9).
    pub has_single_parent: bool,
    pub is_storing: bool,
}

impl OwnDao {
    pub fn from_frame(observed: &ObservedFrame<'_>, network: &Network) -> Option<Self> {
        Self::from_view(&RoutingView::new(observed, network)?)
    }

    pub(super) fn from_view(view: &RoutingView<'_>) -> Option<Self> {
        let packet = view.packet;
        if packet.kind != Kind::Dao || view.routing.origin() != PacketOrigin::Originated {
            return None;
        }
        let (dao, ipv6, parent) = (find_valid_message(packet)?, packet.ipv6.as_deref()?, view.receiver?);
        let (src, is_storing) = (ipv6.src?, !is_routed(ipv6));
        let transits = match list_routes(dao).find(|route| route.is_own(view, src)) {
            Some(route) => route.transits,
            // Some roots take the source address as the Target.
            None if !is_storing && dao.transits.iter().all(|transit| !transit.external) => &dao.transits[..],
            None => return None,
        };
        let path_lifetime = transits.iter().map(|transit| transit.path_lifetime).max()?;
        let config = find_dao_config(view, dao);
        let mut owners =
            transits.iter().filter_map(|transit| view.routing.find_address_owner(transit.parent?, view.link));
        Some(Self {
            frame: packet.number,
            time: packet.time,
            parent,
            sequence: dao.sequence?,
            ack_request: dao.ack_request == Some(true),
            path_lifetime,
            expiry_time: compute_lifetime(path_lifetime, config).map(|lifetime| packet.time + lifetime),
            has_single_parent: config.is_some_and(|config| config.path_control_size == 0)
                && owners.all(|owner| owner == parent),
            is_storing,
        })
    }

    pub fn is_no_path(&self) -> bool {
        self.path_lifetime == 0
    }
}
