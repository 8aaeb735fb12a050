//! `slotwise dissector`.

use std::process::ExitCode;

use bus::topology::{PACKET_EXCHANGE, PACKET_KEY};
use bus::{Broker, Principal};
use clap::builder::FalseyValueParser;
use dissector::service::PacketMirror;

use crate::environment::{self, PACKET_EXCHANGE_VARIABLE, parse_amqp_name};
use crate::runtime::run_until_stopped;
use crate::terminal::console::Console;

#[derive(clap::Args)]
pub struct DissectorCommand {
    /// Also publish each packet as a separate JSON message, for other tools
    #[arg(long, env = "SLOTWISE_JSON_PACKETS", value_parser = FalseyValueParser::new())]
    json_packets: bool,
    /// Publish the JSON packets on this topic exchange [default: dissected]
    #[arg(long, value_name = "NAME", env = PACKET_EXCHANGE_VARIABLE, value_parser = parse_amqp_name)]
    packet_exchange: Option<String>,
    /// Publish the JSON packets with this routing key [default: dissected_frame]
    #[arg(long, value_name = "KEY", env = "SLOTWISE_PACKET_ROUTING_KEY", value_parser = parse_amqp_name)]
    packet_routing_key: Option<String>,
}

impl DissectorCommand {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        Console::open()?;
        run_until_stopped(self.run_service(environment::load_broker(&Principal::Dissector)?))
    }

    pub async fn run_service(self, broker: Broker) -> anyhow::Result<!> {
        let is_json_enabled = self.json_packets || self.packet_exchange.is_some() || self.packet_routing_key.is_some();
        let mirror = is_json_enabled.then(|| PacketMirror {
            exchange: self.packet_exchange.unwrap_or_else(|| PACKET_EXCHANGE.to_owned()),
            routing_key: self.packet_routing_key.unwrap_or_else(|| PACKET_KEY.to_owned()),
        });
        dissector::service::run(&broker, mirror.as_ref()).await?
    }
}
