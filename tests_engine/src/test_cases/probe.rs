//! The `probe` key, with which a test case runs against a device in simulation.

use schemars::JsonSchema;
use serde::Deserialize;

/// What `slotwise probe` sets up before the first step. It defines the roles, and the parameter `slotframe`.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ProbeSetup {
    pub device: DevicePosition,
    /// An optional feature. If the step named `control` times out, the device lacks it, and the verdict is `none`.
    pub feature: Option<String>,
    /// The clause is only a recommendation, so a step that fails gives `warn`.
    pub recommended: bool,
    /// Whether the probe applies only if link keys are given.
    pub needs_keys: bool,
    /// Rules that a conforming device violates because of the stimulus. They do not count.
    pub provoked_rules: Vec<String>,
    /// Whether violations that begin while the network forms count for this probe.
    pub includes_setup: bool,
    /// Starts the first step when the nodes boot, instead of after the network has formed.
    pub skips_setup: bool,
    /// Keys of the reference nodes' profile. If the device does not join with them, the probe fails.
    pub profile: serde_json::Map<String, serde_json::Value>,
}

/// The position of the role `device` among the reference nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DevicePosition {
    /// Below the root `peer`.
    #[default]
    Leaf,
    /// Between the root `peer` and `child`.
    Router,
    /// Above `peer`.
    Root,
    /// Above `peer`, which is above `child`.
    RootOfLine,
    /// In range of the routers `left` and `right`, which are below the root `peer`.
    Multihomed,
}

impl ProbeSetup {
    /// The parameter that has the duration of a slotframe.
    pub const SLOTFRAME_PARAMETER: &str = "slotframe";
    /// The `rule` of a waiver for a probe is this prefix and the probe's id.
    pub const WAIVER_PREFIX: &str = "probe.";
}

impl DevicePosition {
    pub fn roles(self) -> &'static [&'static str] {
        match self {
            Self::Leaf | Self::Root => &["peer", "device"],
            Self::Router | Self::RootOfLine => &["peer", "device", "child"],
            Self::Multihomed => &["peer", "device", "left", "right"],
        }
    }
}
