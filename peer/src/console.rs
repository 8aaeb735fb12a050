//! The commands of the node's console, and its periodic UDP traffic.

use std::collections::VecDeque;
use std::net::Ipv6Addr;

use dissector::packet::SixpCode;
use encoder::icmpv6::echo_request;
use encoder::rpl::ALL_RPL_NODES;
use encoder::udp::udp;
use frame::{Address, Duration};

use crate::ReferenceNode;
use crate::ipv6::neighbour_discovery::compute_solicited_node_group;
use crate::rpl::RplLayer;
use crate::stimulus::Fields;

/// The start of the line that the node prints for a command that it rejects.
pub const COMMAND_ERROR_PREFIX: &str = "cannot execute";
pub(crate) const DEFAULT_PAYLOAD_BYTES: usize = 16;
/// With its headers, a packet stays within the minimum MTU.
const MAX_PAYLOAD_BYTES: usize = 1200;
/// The time between repeated packets, in slotframes.
const REPEAT_SLOTFRAME_COUNT: i64 = 10;
const MAX_QUEUED_REQUEST_COUNT: usize = 16;
const SIXP_COMMANDS: [SixpCode; 6] =
    [SixpCode::Add, SixpCode::Delete, SixpCode::Relocate, SixpCode::Count, SixpCode::List, SixpCode::Clear];

#[derive(Debug, thiserror::Error)]
pub(crate) enum CommandError {
    #[error(
        "expected `ping|udp ADDRESS [BYTES] [COUNT]`, `sixp add|delete|relocate|count|list|clear [ADDRESS]`, `dis|dio \
         [ADDRESS]`, `dao`, `global-repair`, `refresh-routes`, `send|frame ADDRESS [KEY=VALUE...]` or `set KEY=VALUE...`"
    )]
    Syntax,
    #[error("the node's state does not allow it")]
    InvalidState,
    #[error("the value of `{0}` is invalid")]
    InvalidValue(String),
    #[error("the key `{0}` is unknown, or does not apply with the other keys")]
    UnknownKey(String),
    #[error("the content does not fit into a frame or a datagram")]
    TooLong,
}

/// The packets that a `ping` or `udp` command has yet to send.
struct PacketSeries {
    is_ping: bool,
    destination: Ipv6Addr,
    payload_bytes: usize,
    remaining_count: u16,
}

#[derive(Default)]
pub(crate) struct Application {
    series: Option<PacketSeries>,
    next_packet_time: Option<Duration>,
    next_periodic_time: Option<Duration>,
    sequence: u16,
    /// The transactions that `sixp` commands have yet to start, each with its neighbour.
    sixp_requests: VecDeque<(Address, SixpCode)>,
}

impl ReferenceNode {
    pub(crate) fn execute_command(&mut self, line: &str) {
        if let Err(error) = self.dispatch_command(&line.split_whitespace().collect::<Vec<_>>()) {
            self.context.print_line(format!("{COMMAND_ERROR_PREFIX} `{line}`: {error}"));
        }
    }

    fn dispatch_command(&mut self, words: &[&str]) -> Result<(), CommandError> {
        let result = match *words {
            [command @ ("ping" | "udp"), address, ref numbers @ ..] if numbers.len() <= 2 => {
                let payload_bytes = numbers.first().map_or(Ok(DEFAULT_PAYLOAD_BYTES), |word| word.parse());
                self.application.series = Some(PacketSeries {
                    is_ping: command == "ping",
                    destination: self.parse_ipv6_address(address).ok_or(CommandError::Syntax)?,
                    payload_bytes: payload_bytes
                        .ok()
                        .filter(|bytes| *bytes <= MAX_PAYLOAD_BYTES)
                        .ok_or(CommandError::Syntax)?,
                    remaining_count: numbers.get(1).map_or(Ok(1), |word| word.parse()).or(Err(CommandError::Syntax))?,
                });
                self.application.next_packet_time = Some(self.context.now);
                Some(())
            }
            ["sixp", name, ref address @ ..] if address.len() <= 1 => {
                let command = SIXP_COMMANDS
                    .into_iter()
                    .find(|command| command.to_string() == name)
                    .ok_or(CommandError::Syntax)?;
                let neighbour = address.first().map(|word| word.parse()).transpose().or(Err(CommandError::Syntax))?;
                let neighbour = neighbour.or(self.tsch.network.as_ref().and_then(|network| network.time_source));
                let requests = &mut self.application.sixp_requests;
                neighbour
                    .filter(|_| requests.len() < MAX_QUEUED_REQUEST_COUNT)
                    .map(|neighbour| requests.push_back((neighbour, command)))
            }
            [command @ ("dis" | "dio"), ref address @ ..] if address.len() <= 1 => {
                let destination = address
                    .first()
                    .map_or(Some(ALL_RPL_NODES), |word| self.parse_ipv6_address(word))
                    .ok_or(CommandError::Syntax)?;
                let send_message = if command == "dis" { RplLayer::send_dis } else { RplLayer::send_dio };
                self.tsch.network.as_ref().map(|_| send_message(&mut self.rpl, destination, &self.context))
            }
            ["dao"] => self.rpl.request_dao(&mut self.context),
            ["global-repair"] => self.rpl.start_global_repair(&mut self.context),
            ["refresh-routes"] => self.rpl.increment_dtsn(&mut self.context),
            ["send", address, ref fields @ ..] => return self.send_custom_packet(address, Fields::parse(fields)?),
            ["frame", address, ref fields @ ..] => {
                return self.send_custom_frame(address.parse().or(Err(CommandError::Syntax))?, Fields::parse(fields)?);
            }
            ["set", ref fields @ ..] => return self.set_behaviour(Fields::parse(fields)?),
            _ => return Err(CommandError::Syntax),
        };
        result.ok_or(CommandError::InvalidState)
    }

    /// A MAC address stands for the global address of its node, after `link:` for its link-local address, and after
    /// `solicited:` for its solicited-node group. Before the node knows the DODAG's prefix, it uses that of its profile.
    pub(crate) fn parse_ipv6_address(&self, word: &str) -> Option<Ipv6Addr> {
        let profile = self.context.profile();
        if let Some(node) = word.strip_prefix("solicited:") {
            return node.parse().ok().map(compute_solicited_node_group);
        }
        match (word.strip_prefix("link:"), word.parse::<Address>()) {
            (Some(node), _) => node.parse().ok().map(|node| profile.build_link_local_address(node)),
            (_, Ok(node)) => {
                self.rpl.build_global_address(node, &self.context).or(Some(profile.build_address(profile.prefix, node)))
            }
            _ => word.parse().ok(),
        }
    }

    fn start_queued_transaction(&mut self) {
        let request =
            self.application.sixp_requests.pop_front_if(|(neighbour, _)| !self.sixp.has_open_transaction(*neighbour));
        if let Some((neighbour, command)) = request
            && self.sixp.send_request(neighbour, command, &mut self.tsch, &mut self.context).is_none()
        {
            self.context.print_line(format!("{COMMAND_ERROR_PREFIX} `sixp {command}`: {}", CommandError::InvalidState));
        }
    }

    pub(crate) fn process_application_timers(&mut self) {
        self.start_queued_transaction();
        let (application, context) = (&mut self.application, &mut self.context);
        let period = Duration::from_secs(context.profile().udp_period_s.into());
        let is_periodic_due = context.take_expired(&mut application.next_periodic_time);
        if self.rpl.parent().is_some() && period > Duration::ZERO {
            application.next_periodic_time.get_or_insert_with(|| context.sample_deadline(period * 4 / 3));
        }
        if context.take_expired(&mut application.next_packet_time)
            && let Some(series) = application.series.as_mut().filter(|series| series.remaining_count > 0)
        {
            series.remaining_count -= 1;
            let interval =
                self.tsch.network.as_ref().map(|network| network.slotframe_duration() * REPEAT_SLOTFRAME_COUNT);
            application.next_packet_time = interval.map(|interval| context.now + interval);
            let PacketSeries { is_ping, destination, payload_bytes, .. } = *series;
            self.send_data(is_ping, destination, payload_bytes);
        }
        if is_periodic_due && let Some(root) = self.rpl.parent().and(self.rpl.root_address()) {
            self.send_data(false, root, DEFAULT_PAYLOAD_BYTES);
        }
    }

    fn send_data(&mut self, is_ping: bool, destination: Ipv6Addr, payload_bytes: usize) {
        let Some(source) = self.select_source_address(destination) else { return };
        self.application.sequence = self.application.sequence.wrapping_add(1);
        let (sequence, port) = (self.application.sequence, self.context.profile().udp_port);
        let data: Vec<_> =
            sequence.to_be_bytes().into_iter().chain((0..=u8::MAX).cycle()).take(payload_bytes).collect();
        self.send_packet(match is_ping {
            true => echo_request(source, destination, sequence).data(&data).to_datagram(),
            false => udp(source, destination, &data).ports(port, port).to_datagram(),
        });
    }
}
