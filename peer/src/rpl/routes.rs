//! The root's table of downward routes (RFC 6550 §9.7).

use std::collections::BTreeMap;
use std::net::Ipv6Addr;

use dissector::packet::{DodagConfig, Rpl};
use encoder::ipv6::Ipv6Packet;
use encoder::rpl::DaoAck;
use frame::Duration;

use super::dao::MIN_REJECTION_STATUS;
use super::{RplLayer, lollipop};
use crate::context::Context;
use crate::stimulus::AckMode;

const MAX_ROUTE_COUNT: usize = 1024;
const MAX_PATH_LENGTH: usize = 63;
const INFINITE_LIFETIME: u8 = 0xff;
/// The lifetime that stands for infinity: ten years.
const MAX_LIFETIME: Duration = Duration::from_secs(10 * 366 * 24 * 3600);

struct Route {
    parent: Ipv6Addr,
    path_sequence: u8,
    expiry_time: Duration,
}

#[derive(Default)]
pub(super) struct RouteTable(BTreeMap<Ipv6Addr, Route>);

pub(super) fn compute_lifetime(unit_count: u8, config: &DodagConfig) -> Duration {
    match unit_count {
        INFINITE_LIFETIME => MAX_LIFETIME,
        _ => Duration::from_secs(i64::from(unit_count) * i64::from(config.lifetime_unit)),
    }
}

impl RplLayer {
    pub(super) fn receive_dao(&mut self, source: Ipv6Addr, dao: &Rpl, context: &mut Context) -> Option<()> {
        let dodag = self.dodag.as_ref().filter(|dodag| Some(dodag.dio.instance) == dao.instance)?;
        let transit = dao.transits.first().filter(|_| dao.dodag_id.is_none_or(|id| id == dodag.dio.dodag_id))?;
        let (routes, parent) = (&mut self.routes.0, transit.parent?);
        routes.retain(|_, route| route.expiry_time > context.now);
        // OpenWSN lists its children as the targets, and a Transit option that applies to the source.
        let own_targets =
            dao.targets.iter().filter_map(|target| target.prefix).filter(|_| !context.profile().dao_dodag_id);
        for target in own_targets.chain(context.profile().dao_dodag_id.then_some(source)).collect::<Vec<_>>() {
            let stored = routes.get(&target);
            let is_stale = stored.is_some_and(|route| {
                route.path_sequence != transit.path_sequence
                    && !lollipop::is_newer(transit.path_sequence, route.path_sequence)
            });
            let is_parent_new = stored.is_none_or(|route| route.parent != parent);
            // A No-Path DAO withdraws only the route through its parent.
            if is_stale
                || (is_parent_new && transit.path_lifetime == 0)
                || (stored.is_none() && routes.len() >= MAX_ROUTE_COUNT)
            {
                continue;
            }
            if is_parent_new {
                context.print_line(format!("route to {target} through {parent}"));
            }
            let expiry_time = context.now + compute_lifetime(transit.path_lifetime, &dodag.config);
            routes.insert(target, Route { parent, path_sequence: transit.path_sequence, expiry_time });
        }
        let mode = context.behaviour.dao_ack_mode;
        if dao.ack_request == Some(true) && mode != AckMode::Withheld {
            let (sequence, status) =
                (mode.select_sequence(dao.sequence?), if mode == AckMode::Nack { MIN_REJECTION_STATUS } else { 0 });
            let instance = dodag.dio.instance ^ u8::from(mode == AckMode::WrongTarget);
            let ack = DaoAck { instance, sequence, status, dodag_id: dao.dodag_id };
            self.outbox.push(Ipv6Packet::new(dodag.dio.dodag_id, source, ack).to_datagram());
        }
        Some(())
    }

    /// The routers between the root and `destination`, starting at the root's neighbour.
    pub fn find_source_route(&self, destination: Ipv6Addr, now: Duration) -> Option<Vec<Ipv6Addr>> {
        let (root, mut routers) = (self.root_address()?, Vec::new());
        while routers.len() < MAX_PATH_LENGTH {
            let route =
                self.routes.0.get(routers.last().unwrap_or(&destination)).filter(|route| route.expiry_time > now)?;
            if route.parent == root {
                routers.reverse();
                return Some(routers);
            }
            routers.push(route.parent);
        }
        None
    }
}
