//! `slotwise schema`.

use std::process::ExitCode;

use dissector::field;
use tests_engine::{Report, Statistics, settings, stats, test_cases};

use crate::output::print_json;

#[derive(clap::Args)]
pub struct SchemaCommand {
    #[arg(value_enum, ignore_case = true)]
    format: SchemaKind,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SchemaKind {
    Packet,
    Report,
    Stats,
    /// The output of `stats --follow`
    PacketPath,
    Test,
    Settings,
    #[cfg(feature = "live")]
    Scenario,
    /// A profile of the reference node
    #[cfg(feature = "live")]
    Profile,
}

impl SchemaCommand {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self.format {
            SchemaKind::Packet => print_json(&field::build_packet_schema()),
            SchemaKind::Report => print_json(&schemars::schema_for!(Report)),
            SchemaKind::Stats => print_json(&schemars::schema_for!(Statistics)),
            SchemaKind::PacketPath => print_json(&schemars::schema_for!(stats::PacketPath)),
            SchemaKind::Test => print_json(&test_cases::generate_schema()),
            SchemaKind::Settings => print_json(&settings::generate_schema()),
            #[cfg(feature = "live")]
            SchemaKind::Scenario => print_json(&lab::generate_schema()),
            #[cfg(feature = "live")]
            SchemaKind::Profile => print_json(&lab::generate_profile_schema()),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}
