//! The environment variables for the broker's addresses and credentials. They contain passwords, so none has a flag.

use std::env;
use std::fmt::Display;
use std::path::Path;

use anyhow::{Context, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use bus::management::{ManagementClient, list_certificates};
use bus::topology::{PACKET_EXCHANGE, TOPIC_EXCHANGE};
use bus::{Broker, BrokerAddresses, Principal};
use manager::remote::provision::{Exchanges, Provisioner};

pub const PRINCIPAL_HELP: &str = "\
Environment:
  AMQP_URL       this principal's URL, from `slotwise session create`
  AMQP_URL_FILE  a file that contains the URL, instead of AMQP_URL
  AMQP_CA_FILE   the certificate of a private CA, for amqps://
  AMQP_CA        that certificate itself, as `slotwise session create` prints it";

pub const SESSION_HELP: &str = "\
Environment:
  SLOTWISE_MANAGEMENT_URL  http://USER:PASSWORD@HOST:15672, for create, list, delete, add-agent, revoke and serve
  AMQP_URL                 for those commands, the broker's host and port; for the others, the operator's or an
                           agent's URL
  AMQP_CA_FILE             the certificate of a private CA";

pub const PACKET_EXCHANGE_VARIABLE: &str = "SLOTWISE_PACKET_EXCHANGE";
/// AMQP's limit on the name of an exchange, and on a routing key.
const MAX_NAME_BYTES: usize = 255;

/// Fails unless `AMQP_URL` is the URL of the `expected` principal.
pub fn load_broker(expected: &Principal) -> anyhow::Result<Broker> {
    load_matching_broker(|principal| principal == expected, expected)
}

/// Fails unless `AMQP_URL` is the URL of the operator or of a participant.
pub fn load_client_broker() -> anyhow::Result<Broker> {
    load_matching_broker(
        |principal| matches!(principal, Principal::Operator | Principal::Agent(_)),
        &"operator or an agent",
    )
}

fn load_matching_broker(is_expected: impl Fn(&Principal) -> bool, expected: &dyn Display) -> anyhow::Result<Broker> {
    let addresses =
        load_addresses()?.context("AMQP_URL is not set: `slotwise session create` prints each principal's URL")?;
    let broker = Broker::new(addresses, load_ca_certificate()?)?;
    if !is_expected(broker.principal()) {
        bail!("AMQP_URL is the URL of the {}, but this command needs the URL of the {expected}", broker.principal());
    }
    Ok(broker)
}

pub fn load_provisioner() -> anyhow::Result<Provisioner> {
    let url = read_secret("SLOTWISE_MANAGEMENT_URL")?;
    let url = url.context("SLOTWISE_MANAGEMENT_URL is not set: expected http://USER:PASSWORD@HOST:15672")?;
    let exchanges = Exchanges {
        control: load_finterop_exchange()?,
        packets: load_amqp_name(PACKET_EXCHANGE_VARIABLE, PACKET_EXCHANGE)?,
    };
    Ok(Provisioner { management: ManagementClient::new(&url, load_ca_certificate()?.as_deref())?, exchanges })
}

/// The broker's addresses as seen from this host.
pub fn load_local_addresses(provisioner: &Provisioner) -> anyhow::Result<BrokerAddresses> {
    load_addresses()?.map_or_else(|| Ok(format!("amqp://{}", provisioner.management.host()).parse()?), Ok)
}

pub fn load_finterop_exchange() -> anyhow::Result<String> {
    load_amqp_name("AMQP_EXCHANGE", TOPIC_EXCHANGE)
}

/// The value of `AMQP_CA` for the certificates in `pem`: each in base64, with commas between them.
pub fn format_ca_variable(pem: &str) -> String {
    list_certificates(pem).iter().map(|der| BASE64_STANDARD.encode(der)).collect::<Vec<_>>().join(",")
}

/// Returns the certificates of `AMQP_CA`, or else of `AMQP_CA_FILE`, as PEM.
pub fn load_ca_certificate() -> anyhow::Result<Option<String>> {
    if let Some(text) = read_variable("AMQP_CA") {
        let to_block = |base64| format!("-----BEGIN CERTIFICATE-----\n{base64}\n-----END CERTIFICATE-----\n");
        let pem: String = text.split(',').map(to_block).collect();
        anyhow::ensure!(!list_certificates(&pem).is_empty(), "AMQP_CA is incomplete: copy the whole command again");
        return Ok(Some(pem));
    }
    let Some(path) = read_variable("AMQP_CA_FILE") else { return Ok(None) };
    let pem = read_secret_file("AMQP_CA_FILE", path.as_ref())?;
    anyhow::ensure!(pem.contains("-----BEGIN CERTIFICATE-----"), "AMQP_CA_FILE, {path}, contains no PEM certificate");
    Ok(Some(pem))
}

pub fn parse_amqp_name(text: &str) -> anyhow::Result<String> {
    match text.len() {
        1..=MAX_NAME_BYTES => Ok(text.to_owned()),
        length => bail!("the name has {length} bytes; AMQP requires 1 to {MAX_NAME_BYTES}"),
    }
}

fn load_amqp_name(variable_name: &str, default: &str) -> anyhow::Result<String> {
    let text = read_variable(variable_name).unwrap_or_else(|| default.to_owned());
    parse_amqp_name(&text).with_context(|| variable_name.to_owned())
}

fn load_addresses() -> anyhow::Result<Option<BrokerAddresses>> {
    read_secret("AMQP_URL")?.map(|url| url.parse().context("invalid AMQP_URL")).transpose()
}

/// Reads the variable `name`, or else the file whose path is in `<name>_FILE`. systemd passes credentials as files.
fn read_secret(name: &str) -> anyhow::Result<Option<String>> {
    let file_variable = format!("{name}_FILE");
    let read_file = |path: String| read_secret_file(&file_variable, path.as_ref());
    let text = read_variable(name).map(Ok).or_else(|| read_variable(&file_variable).map(read_file)).transpose()?;
    Ok(text.map(|text| text.trim_start_matches('\u{feff}').to_owned()))
}

/// Reads the file at `path`, which is the value of the variable or flag `parameter_name`.
///
/// The error does not contain `path`, because a user may have passed the secret instead of its file.
pub fn read_secret_file(parameter_name: &str, path: &Path) -> anyhow::Result<String> {
    std::fs::read_to_string(path).with_context(|| match path.to_string_lossy().contains("://") {
        true => format!("{parameter_name} is a URL; expected the path of a file"),
        false => format!("cannot read the file that {parameter_name} specifies"),
    })
}

fn read_variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
}
