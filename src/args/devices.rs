//! The flags for simulated devices.

use std::path::PathBuf;

#[derive(clap::Args)]
pub struct DeviceArgs {
    /// The profile of the reference nodes: standard, contiki-ng, openwsn, csma or a file
    #[arg(long, value_name = "NAME|FILE")]
    pub profile: Option<String>,
    /// The interpreter for openwsn:MODULE [default: python2 or python3, whichever MODULE is built for]
    #[arg(long, value_name = "PROGRAM")]
    python: Option<PathBuf>,
    /// The directory that contains the `openvisualizer` package, to use as the border router of an OpenWSN root
    #[arg(long, value_name = "DIR")]
    openvisualizer: Option<PathBuf>,
}

impl DeviceArgs {
    pub fn load_profile(&self) -> anyhow::Result<Option<lab::Profile>> {
        Ok(self.profile.as_deref().map(lab::load_profile).transpose()?)
    }

    #[cfg(target_os = "linux")]
    pub fn to_host_options(&self) -> lab::HostOptions {
        lab::HostOptions { python: self.python.clone(), openvisualizer: self.openvisualizer.clone() }
    }
}
