//! The flags that describe the network and set the pass criteria.

use dissector::DissectorConfig;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};
use dissector::{Address, LinkKey, LowpanContext};
use frame::Trailer;
use tests_engine::Settings;
use tests_engine::settings::{
    Ratio, ScopedDeclaration, load_waivers, parse_context, parse_enum_value, parse_key, parse_psk, parse_wireshark_keys,
};
use tests_engine::yaml::YamlSource;

#[derive(clap::Args)]
#[command(next_help_heading = "Settings")]
pub struct SettingsArgs {
    /// A YAML settings file; the flags below add to it
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,

    // Keys are parsed in `load_settings`, because clap's error message would quote an invalid key.
    /// A link-layer key; a key without an index is tried on every frame
    #[arg(long = "key", value_name = "[INDEX=]HEX")]
    keys: Vec<String>,

    /// Read link-layer keys from Wireshark's ieee802154_keys file
    #[arg(long = "wireshark-keys", value_name = "FILE")]
    wireshark_key_files: Vec<PathBuf>,

    /// A pledge's pre-shared key, used to read the link-layer keys from its join exchange
    #[arg(long = "psk", value_name = "HEX")]
    psks: Vec<String>,

    /// A 6LoWPAN context, for example 0=fd00::/64
    #[arg(long = "context", value_name = "N=PREFIX", value_parser = parse_context)]
    contexts: Vec<LowpanContext>,

    /// Enable the MSF rules (RFC 9033); msf@SITE or msf@ADDRESS limits them
    #[arg(long = "declare", value_name = "msf")]
    declarations: Vec<ScopedDeclaration>,

    /// Waive known findings, from a built-in set or a file; SET@SITE or SET@ADDRESS limits them
    #[arg(long, value_name = "contiki-ng|openwsn|FILE")]
    waivers: Vec<PathBuf>,

    /// The bytes after each frame, if the capture does not specify them: fcs16, fcs32, ti, filler or none
    #[arg(long, value_name = "KIND", value_parser = parse_enum_value::<Trailer>)]
    trailer: Option<Trailer>,

    /// Fail if a SHOULD requirement is violated
    #[arg(long)]
    strict: bool,

    /// The minimum fraction of the traffic that must be captured intact and decoded for a pass [default: 0.5]
    #[arg(long, value_name = "RATIO")]
    min_coverage: Option<Ratio>,

    /// A node that must transmit for the capture to pass
    #[arg(long = "expect-node", value_name = "ADDRESS")]
    expected_nodes: Vec<Address>,

    /// Include the keys from a join exchange in the packets
    #[arg(long)]
    show_keys: bool,
}

impl SettingsArgs {
    /// The settings file and the key files.
    pub fn settings_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.settings.iter().chain(&self.wireshark_key_files)
    }

    /// The settings file, the key files and the waiver files.
    pub fn input_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.settings_files().chain(&self.waivers)
    }

    /// Loads the settings file, and applies the flags to it.
    pub fn load_settings(&self) -> anyhow::Result<Settings> {
        self.load_settings_or(Settings::default())
    }

    /// Applies the flags to the settings file, or to `fallback` if there is no `--settings`.
    pub fn load_settings_or(&self, fallback: Settings) -> anyhow::Result<Settings> {
        let mut settings = match &self.settings {
            Some(path) => Settings::load(&YamlSource::read(path)?)?,
            None => fallback,
        };
        let mut keys = parse_secrets("--key", &self.keys, parse_key)?;
        for (position, path) in (1..).zip(&self.wireshark_key_files) {
            keys.extend(load_wireshark_keys(position, path)?);
        }
        settings.merge(Settings {
            dissector: DissectorConfig {
                keys,
                psks: parse_secrets("--psk", &self.psks, parse_psk)?,
                contexts: self.contexts.clone(),
                trailer: self.trailer,
                reveal_keys: self.show_keys,
                ..DissectorConfig::default()
            },
            declared: self.declarations.clone(),
            waivers: self.waivers.iter().map(|name| load_waivers(name)).collect::<Result<Vec<_>, _>>()?.concat(),
            strict: self.strict,
            min_coverage: self.min_coverage,
            expected_nodes: self.expected_nodes.iter().copied().collect(),
            ..Settings::default()
        });
        Ok(settings)
    }
}

/// A `path` that does not exist is identified by its `position` and never quoted, because it may be a key.
fn load_wireshark_keys(position: usize, path: &Path) -> anyhow::Result<Vec<LinkKey>> {
    if !path.exists() {
        bail!(
            "--wireshark-keys number {position} does not exist; expected the path of a file. Pass a single key with --key"
        );
    }
    let source = YamlSource::read(path)?;
    parse_wireshark_keys(source.text()).with_context(|| source.name().to_owned())
}

/// An error identifies the value by its position among `values`, and never quotes it.
fn parse_secrets<T, E: Display>(
    flag: &str,
    values: &[String],
    parse: fn(&str) -> Result<T, E>,
) -> anyhow::Result<Vec<T>> {
    let add_context = |position: usize, error| match values {
        [_] => anyhow!("{flag}: {error}"),
        _ => anyhow!("{flag} number {position}: {error}"),
    };
    (1..).zip(values).map(|(position, value)| parse(value).map_err(|error| add_context(position, error))).collect()
}
