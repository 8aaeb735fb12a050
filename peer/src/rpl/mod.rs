//! RPL in non-storing mode (RFC 6550, RFC 8180 §5): DIOs, DISs and the selection of the parent.

mod dao;
mod lollipop;
mod neighbours;
mod routes;
mod rpi;
mod trickle;

use std::collections::BTreeMap;
use std::net::Ipv6Addr;
use std::num::NonZeroU16;

use dao::DaoSender;
use dissector::packet::{DodagConfig, Kind, PrefixInfo, Rpl, extract_prefix};
use encoder::datagram::Datagram;
use encoder::icmpv6::icmpv6;
use encoder::ipv6::Ipv6Packet;
use encoder::rpl::{ALL_RPL_NODES, Dio, Dis, INFINITE_RANK};
use frame::{Address, Duration};
use neighbours::Neighbour;
use routes::RouteTable;
use trickle::Trickle;

use crate::context::Context;
use crate::profile::ObjectiveFunction;
use crate::tsch::Outcome;

const NO_DOWNWARD_ROUTES: u8 = 0;
const NON_STORING: u8 = 1;
/// PARENT_SWITCH_THRESHOLD of RFC 8180 §6.4 is 640, which is this many halves of MinHopRankIncrease.
const SWITCH_THRESHOLD_HALVES: u16 = 5;
const DIS_INTERVAL: Duration = Duration::from_secs(16);
const FIRST_DIS_DELAY: Duration = Duration::from_secs(2);
/// After it has lost its parent, the node advertises an infinite rank for this long before it selects another.
const HOLD_DOWN_TIME: Duration = Duration::from_secs(8);
const MAX_NEIGHBOUR_COUNT: usize = 64;

struct Dodag {
    /// The content of the node's DIOs. Its `config` is always `None`.
    dio: Dio,
    config: DodagConfig,
    /// The lowest rank of the node in this version: L in RFC 6550 §8.2.2.4.
    lowest_rank: u16,
    /// The lowest rank since the node last advertised an infinite rank. No descendant has a lower one.
    feasible_rank: u16,
}

impl Dodag {
    fn new(dio: Dio, config: DodagConfig) -> Self {
        Self { lowest_rank: dio.rank, feasible_rank: dio.rank, dio, config }
    }
}

#[derive(Default)]
pub(crate) struct RplLayer {
    dodag: Option<Dodag>,
    parent: Option<Address>,
    neighbours: BTreeMap<Address, Neighbour>,
    trickle: Trickle,
    dao_sender: DaoSender,
    routes: RouteTable,
    next_dis_time: Option<Duration>,
    hold_down_end: Option<Duration>,
    /// The control messages that the node has not sent yet.
    pub outbox: Vec<Datagram>,
}

impl RplLayer {
    pub fn create_root(context: &mut Context) -> Self {
        let profile = context.profile();
        let default_increase = if profile.objective_function == ObjectiveFunction::Of0 { 256 } else { 128 };
        let min_hop_rank_increase = profile.min_hop_rank_increase.map_or(default_increase, NonZeroU16::get);
        let dodag_id = profile.build_address(profile.prefix, context.address);
        let mut dio = Dio {
            dodag_id,
            instance: profile.instance,
            version: profile.initial_version,
            ..Dio::new(min_hop_rank_increase, dodag_id)
        };
        let config = DodagConfig {
            ocp: profile.objective_function as u16,
            min_hop_rank_increase,
            max_rank_increase: min_hop_rank_increase.saturating_mul(16),
            ..dio.config.take().unwrap_or_default()
        };
        let mut layer = Self { dodag: Some(Dodag::new(dio, config)), ..Self::default() };
        layer.reset_trickle(context);
        layer
    }

    pub fn solicit_parent(&mut self, context: &mut Context) {
        self.next_dis_time = Some(context.sample_deadline(FIRST_DIS_DELAY));
    }

    /// Keeps the node's counters, and its lowest rank in the DODAG version.
    pub fn leave_dodag(&mut self) {
        let (mut dodag, dao_sender) = (self.dodag.take(), std::mem::take(&mut self.dao_sender));
        dodag.iter_mut().for_each(|dodag| (dodag.dio.rank, dodag.feasible_rank) = (INFINITE_RANK, INFINITE_RANK));
        *self = Self { dodag, dao_sender, ..Self::default() };
    }

    pub fn parent(&self) -> Option<Address> {
        self.parent
    }

    pub fn neighbour_count(&self) -> usize {
        self.neighbours.len()
    }

    /// The content of the node's DIOs.
    pub fn advertisement_mut(&mut self) -> Option<(&mut Dio, &mut DodagConfig)> {
        self.dodag.as_mut().map(|dodag| (&mut dodag.dio, &mut dodag.config))
    }

    pub fn root_address(&self) -> Option<Ipv6Addr> {
        Some(self.dodag.as_ref()?.dio.dodag_id)
    }

    /// The address that `node` autoconfigures in the DODAG's prefix.
    pub fn build_global_address(&self, node: Address, context: &Context) -> Option<Ipv6Addr> {
        Some(context.profile().build_address(self.dodag.as_ref()?.dio.prefix?.prefix?, node))
    }

    /// A node is also a leaf in a DODAG whose mode or objective function it does not support (RFC 6550 §8.5).
    pub fn is_router(&self, context: &Context) -> bool {
        let is_supported =
            |dodag: &Dodag| dodag.dio.mop <= NON_STORING && dodag.config.ocp <= ObjectiveFunction::Mrhof as u16;
        self.dodag.as_ref().is_some_and(is_supported) && !context.config.is_leaf
    }

    /// `None` unless the node is a router with a rank (RFC 8180 §6.1, §6.3).
    pub fn compute_join_metric(&self, context: &Context) -> Option<u8> {
        let dodag = self.dodag.as_ref().filter(|dodag| dodag.dio.rank != INFINITE_RANK && self.is_router(context))?;
        Some(u8::try_from((dodag.dio.rank / dodag.config.min_hop_rank_increase).saturating_sub(1)).unwrap_or(u8::MAX))
    }

    /// Starts a new DODAG version. Returns `None` unless the node is the root.
    pub fn start_global_repair(&mut self, context: &mut Context) -> Option<()> {
        let dio = &mut self.dodag.as_mut().filter(|_| context.is_root)?.dio;
        dio.version = lollipop::increment(dio.version);
        self.reset_trickle(context);
        Some(())
    }

    /// Makes the descendants send new DAOs.
    pub fn increment_dtsn(&mut self, context: &mut Context) -> Option<()> {
        let dio = &mut self.dodag.as_mut()?.dio;
        dio.dtsn = lollipop::increment(dio.dtsn);
        self.reset_trickle(context);
        Some(())
    }

    pub fn process_timers(&mut self, context: &mut Context) {
        if context.take_expired(&mut self.next_dis_time) {
            self.send_dis(ALL_RPL_NODES, context);
            self.next_dis_time = Some(context.sample_deadline(DIS_INTERVAL));
        }
        if context.take_expired(&mut self.hold_down_end) {
            self.neighbours.values_mut().for_each(|neighbour| neighbour.rank = INFINITE_RANK);
            self.next_dis_time = Some(context.now);
        }
        if self.dodag.as_ref().is_some_and(|dodag| self.trickle.process_timers(&dodag.config, context)) {
            self.send_dio(ALL_RPL_NODES, context);
        }
        self.process_dao_timer(context);
    }

    /// `sender` is the neighbour from which the packet with `addresses`, a source and a destination, came.
    pub fn receive_message(
        &mut self,
        sender: Address,
        kind: Kind,
        addresses: [Ipv6Addr; 2],
        message: &Rpl,
        context: &mut Context,
    ) {
        let [src, dst] = addresses;
        match kind {
            Kind::Dis if src.is_unicast_link_local() => self.receive_dis(src, dst.is_multicast(), message, context),
            Kind::Dio if src.is_unicast_link_local() => {
                _ = self.receive_dio(sender, dst.is_multicast(), message, context)
            }
            Kind::Dao if context.is_root => _ = self.receive_dao(src, message, context),
            Kind::DaoAck => self.receive_dao_ack(message, context),
            _ => {}
        }
    }

    pub fn record_outcome(&mut self, outcome: &Outcome, context: &mut Context) {
        if let Some((neighbour, dodag)) = self.neighbours.get_mut(&outcome.receiver).zip(self.dodag.as_ref()) {
            neighbour.record_outcome(outcome, &dodag.config);
            self.select_parent(context);
        }
    }

    pub fn send_dis(&mut self, destination: Ipv6Addr, context: &Context) {
        let source = context.profile().build_link_local_address(context.address);
        self.outbox.push(Ipv6Packet::new(source, destination, Dis { flags: 0, options: Vec::new() }).to_datagram());
    }

    pub fn send_dio(&mut self, destination: Ipv6Addr, context: &Context) {
        let (behaviour, profile) = (&context.behaviour, context.profile());
        let Some(dodag) = self.dodag.as_ref().filter(|_| !behaviour.withholds_dios) else { return };
        let prefix = dodag.dio.prefix.map(|info| {
            let address = self.build_global_address(context.address, context);
            let prefix = address.map(|address| extract_prefix(address, if profile.router_address { 128 } else { 64 }));
            PrefixInfo { prefix, router_address: profile.router_address, on_link: false, ..info }
        });
        let rank = if self.is_router(context) { dodag.dio.rank } else { INFINITE_RANK };
        let (rank, options) = (behaviour.advertised_rank.unwrap_or(rank), behaviour.dio_options.clone());
        let dio = Dio { rank, prefix, options, config: Some(dodag.config), ..dodag.dio.clone() };
        let source = profile.build_link_local_address(context.address);
        let mut message = Ipv6Packet::new(source, destination, dio).to_datagram().payload.bytes;
        let Some(([r#type, code, _, _], body)) = message.split_first_chunk_mut() else { return };
        for (offset, bytes) in &behaviour.dio_patches {
            body.iter_mut().skip((*offset).into()).zip(bytes).for_each(|(target, byte)| *target = *byte);
        }
        self.outbox.push(icmpv6(source, destination, *r#type, *code, body).to_datagram());
    }

    fn reset_trickle(&mut self, context: &mut Context) {
        if let Some(dodag) =
            self.dodag.as_ref().filter(|dodag| dodag.lowest_rank != INFINITE_RANK && self.is_router(context))
        {
            self.trickle.reset(&dodag.config, context);
        }
    }

    fn receive_dis(&mut self, source: Ipv6Addr, is_multicast: bool, dis: &Rpl, context: &mut Context) {
        let Some(Dodag { dio, .. }) = &self.dodag else { return };
        let is_solicited = dis.solicited.as_deref().is_none_or(|predicates| {
            predicates.instance.is_none_or(|instance| instance == dio.instance)
                && predicates.dodag_id.is_none_or(|id| id == dio.dodag_id)
                && predicates.version.is_none_or(|version| version == dio.version)
        });
        match (is_solicited, is_multicast) {
            (true, true) if dio.rank != INFINITE_RANK => self.reset_trickle(context),
            (true, false) => self.send_dio(source, context),
            _ => {}
        }
    }

    fn receive_dio(&mut self, sender: Address, is_multicast: bool, message: &Rpl, context: &mut Context) -> Option<()> {
        let (rank, version, dtsn) = (message.rank?, message.version?, message.dtsn?);
        let current = self.dodag.as_ref().map(|dodag| &dodag.dio);
        let same_dodag =
            current.filter(|dio| (Some(dio.instance), Some(dio.dodag_id)) == (message.instance, message.dodag_id));
        match same_dodag.map(|dio| dio.version) {
            Some(own_version) if own_version == version => {}
            Some(own_version) if !lollipop::is_newer(version, own_version) => {
                self.reset_trickle(context);
                return None;
            }
            // The root has restarted, and the DODAG still has its earlier version.
            Some(_) if context.is_root => {
                self.dodag.as_mut()?.dio.version = version;
                return self.start_global_repair(context);
            }
            None if context.is_root || self.parent.is_some() => return None,
            _ if rank == INFINITE_RANK => return None,
            _ => self.adopt_dodag(sender, message, context)?,
        }
        if self.neighbours.len() >= MAX_NEIGHBOUR_COUNT && !self.neighbours.contains_key(&sender) {
            return None;
        }
        let neighbour = self.neighbours.entry(sender).or_default();
        let is_dtsn_new = neighbour.rank != INFINITE_RANK && lollipop::is_newer(dtsn, neighbour.dtsn);
        let is_unchanged = (neighbour.rank, neighbour.dtsn) == (rank, dtsn);
        let own_address = message.prefixes.iter().find(|info| info.router_address && context.profile().router_address);
        (neighbour.rank, neighbour.dtsn) = (rank, dtsn);
        neighbour.global_address = own_address.and_then(|info| info.prefix).or(neighbour.global_address);
        let dodag = self.dodag.as_mut()?;
        self.trickle.consistent_count += u32::from(is_multicast && is_unchanged && rank < dodag.dio.rank);
        if self.parent == Some(sender) {
            dodag.config = message.config.filter(is_usable_config).unwrap_or(dodag.config);
            dodag.dio.prefix = find_prefix(message).or(dodag.dio.prefix);
            if is_dtsn_new {
                self.dao_sender.schedule_dao(context);
                self.increment_dtsn(context);
            }
        }
        self.select_parent(context);
        Some(())
    }

    /// Enters the DODAG version of `message`, without a parent.
    fn adopt_dodag(&mut self, sender: Address, message: &Rpl, context: &mut Context) -> Option<()> {
        let previous = self.dodag.as_ref().filter(|dodag| Some(dodag.dio.dodag_id) == message.dodag_id);
        let Some(config) = message.config.or(previous.map(|dodag| dodag.config)) else {
            self.send_dis(context.profile().build_link_local_address(sender), context);
            return None;
        };
        let dio = Dio {
            instance: message.instance?,
            version: message.version?,
            grounded: message.grounded?,
            mop: message.mop?,
            preference: message.preference?,
            dodag_id: message.dodag_id?,
            dtsn: previous.map_or(lollipop::INITIAL_VALUE, |dodag| dodag.dio.dtsn),
            prefix: find_prefix(message).or(previous.and_then(|dodag| dodag.dio.prefix)),
            config: None,
            ..Dio::new(INFINITE_RANK, Ipv6Addr::UNSPECIFIED)
        };
        self.dodag = Some(Dodag::new(dio, Some(config).filter(is_usable_config)?));
        (self.parent, self.hold_down_end, self.trickle) = (None, None, Trickle::default());
        self.neighbours.values_mut().for_each(|neighbour| neighbour.rank = INFINITE_RANK);
        Some(())
    }

    fn select_parent(&mut self, context: &mut Context) {
        let Some(dodag) = self.dodag.as_mut().filter(|_| !context.is_root && self.hold_down_end.is_none()) else {
            return;
        };
        let config = &dodag.config;
        let max_increase = Some(config.max_rank_increase).filter(|increase| *increase > 0).unwrap_or(INFINITE_RANK);
        let max_rank = dodag.lowest_rank.saturating_add(max_increase).min(INFINITE_RANK - 1);
        let threshold = u32::from(config.min_hop_rank_increase) * u32::from(SWITCH_THRESHOLD_HALVES) / 2;
        let candidates = self.neighbours.iter().filter_map(|(address, neighbour)| {
            let (rank, is_parent) = (neighbour.compute_rank(config), self.parent == Some(*address));
            let cost = u32::from(rank) + if is_parent { 0 } else { threshold + 1 };
            let is_eligible =
                neighbour.rank >= config.min_hop_rank_increase && (is_parent || neighbour.rank < dodag.feasible_rank);
            (is_eligible && rank <= max_rank).then_some((cost, Some(*address), rank))
        });
        let (_, parent, rank) = candidates.min().unwrap_or((0, None, INFINITE_RANK));
        let is_parent_new = std::mem::replace(&mut self.parent, parent) != parent;
        let is_rank_new = std::mem::replace(&mut dodag.dio.rank, rank) != rank;
        dodag.lowest_rank = dodag.lowest_rank.min(rank);
        dodag.feasible_rank = parent.map_or(INFINITE_RANK, |_| dodag.feasible_rank.min(rank));
        match parent {
            Some(parent) if is_parent_new => {
                context.print_line(format!("parent is {parent}, rank is {rank}"));
                self.next_dis_time = None;
                self.dao_sender.schedule_dao(context);
            }
            None if is_parent_new => {
                context.print_line("no parent");
                self.hold_down_end = Some(context.now + HOLD_DOWN_TIME);
            }
            _ => {}
        }
        if is_rank_new {
            self.reset_trickle(context);
        }
    }
}

fn is_usable_config(config: &DodagConfig) -> bool {
    config.min_hop_rank_increase > 0
}

fn find_prefix(dio: &Rpl) -> Option<PrefixInfo> {
    dio.prefixes.iter().copied().find(|info| info.autonomous && info.length == 64 && info.valid_lifetime > 0)
}
