//! Slotwise as a Wireshark extcap program: the merged frames of some sources or of a session, with their ASNs.

mod capture;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use agent::{CaptureFilter, Source, SourceError, SourceOptions, SourceSet};
use bus::{Broker, Principal};
use clap::Parser;
use frame::link_type::LinkType;

use crate::args::settings::SettingsArgs;
use crate::args::source::parse_source;
use crate::{environment, output};

const SOURCES_CONFIG: &str = "\
arg {number=0}{call=--sources}{display=Sources}{type=string}{required=true}\
{tooltip=Separated by spaces, for example nrf:/dev/ttyACM0,channel=15 spinel:/dev/ttyACM1,channel=20}
arg {number=1}{call=--settings}{display=Settings}{type=fileselect}{mustexist=true}\
{tooltip=A settings file. Its keys help to find the ASNs of secured frames}
";

const SESSION_CONFIG: &str = "\
arg {number=0}{call=--url-file}{display=Operator's URL}{type=fileselect}{mustexist=true}\
{tooltip=A file that contains the operator's AMQP URL. The default is AMQP_URL}
";

const INTERFACES: &str = "\
interface {value=slotwise}{display=Slotwise: 802.15.4 sniffers}
interface {value=slotwise-session}{display=Slotwise: remote session}
";

/// One invocation by Wireshark.
#[derive(Parser)]
#[command(name = "slotwise")]
pub struct ExtcapCommand {
    #[arg(long)]
    extcap_interfaces: bool,
    #[arg(long, num_args = 0..=1)]
    extcap_version: Option<String>,
    #[arg(long)]
    extcap_interface: Option<ExtcapInterface>,
    #[arg(long)]
    extcap_dlts: bool,
    #[arg(long)]
    extcap_config: bool,
    #[arg(long)]
    extcap_capture_filter: Option<String>,
    #[arg(long, requires = "fifo")]
    capture: bool,
    #[arg(long)]
    fifo: Option<PathBuf>,
    #[arg(long, default_value = "")]
    sources: String,
    #[arg(long)]
    url_file: Option<PathBuf>,
    #[command(flatten)]
    settings: SettingsArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum ExtcapInterface {
    Slotwise,
    SlotwiseSession,
}

impl ExtcapCommand {
    /// Returns `None` unless the program was started by Wireshark.
    pub fn from_process_arguments() -> Option<Self> {
        let mut arguments = std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
        let first = arguments.next()?;
        (first == "--capture" || first.starts_with("--extcap-")).then(Self::parse)
    }

    pub fn run(self) -> anyhow::Result<ExitCode> {
        match &self.fifo {
            Some(fifo) if self.capture => self.capture_to(fifo)?,
            _ => output::print_text(&self.format_response())?,
        }
        Ok(ExitCode::SUCCESS)
    }

    fn format_response(&self) -> String {
        if self.extcap_dlts {
            format!("dlt {{number={}}}{{name=IEEE802_15_4_TAP}}{{display=IEEE 802.15.4 TAP}}\n", LinkType::TAP_NUMBER)
        } else if self.extcap_config {
            (if self.is_session() { SESSION_CONFIG } else { SOURCES_CONFIG }).to_owned()
        } else if self.extcap_capture_filter.is_some() {
            // Wireshark checks a filter as it is typed, and treats any output as the error message.
            self.build_filter().err().map(|error| format!("{error}\n")).unwrap_or_default()
        } else {
            format!("extcap {{version={}}}\n{INTERFACES}", env!("CARGO_PKG_VERSION"))
        }
    }

    fn capture_to(&self, fifo: &Path) -> anyhow::Result<()> {
        // Wireshark waits for the pipe to be opened, even if all that follows is an error.
        let writer = capture::FifoWriter::create(fifo)?;
        if self.is_session() {
            return capture::capture_session(&self.load_broker()?, self.build_filter()?, writer);
        }
        let config = self.settings.load_settings()?.dissector;
        capture::capture_sources(SourceSet::open(&self.parse_sources()?, &self.options())?, &config, writer)
    }

    fn is_session(&self) -> bool {
        self.extcap_interface == Some(ExtcapInterface::SlotwiseSession)
    }

    /// The URL is passed in a file, because every user can read a program's arguments.
    fn load_broker(&self) -> anyhow::Result<Broker> {
        let Some(path) = &self.url_file else { return environment::load_broker(&Principal::Operator) };
        let url = environment::read_secret_file("--url-file", path)?;
        Ok(Broker::new(url.trim().parse()?, environment::load_ca_certificate()?)?)
    }

    fn build_filter(&self) -> Result<CaptureFilter, SourceError> {
        CaptureFilter::new(&self.options(), None)
    }

    fn options(&self) -> SourceOptions {
        SourceOptions { bpf: self.extcap_capture_filter.clone(), ..SourceOptions::default() }
    }

    fn parse_sources(&self) -> anyhow::Result<Vec<Source>> {
        let text = self.sources.trim();
        anyhow::ensure!(!text.is_empty(), "no source is set; set one in the interface's options");
        let names = if Path::new(text).exists() { vec![text] } else { text.split_whitespace().collect() };
        names.into_iter().map(parse_source).collect()
    }
}
