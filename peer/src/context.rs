//! The configuration, the clock and the random generator, which all layers share.

use dissector::{Key, LinkKey};
use frame::{Address, Duration};
use node_protocol::Boot;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::Profile;
use crate::stimulus::Behaviour;

#[derive(Clone, Default)]
pub struct NodeConfig {
    pub profile: Profile,
    /// A leaf sends no EB and no multicast DIO, and forwards nothing.
    pub is_leaf: bool,
    /// With keys, every frame is secured.
    pub keys: Option<LinkKeys>,
}

/// K1 and K2 of RFC 8180 §4.6, each with its index.
#[derive(Clone, Copy)]
pub struct LinkKeys {
    pub eb: (u8, Key),
    pub data: (u8, Key),
}

impl LinkKeys {
    /// The key with the lowest index secures EBs, and the next one, if any, all other frames. Keys without an index
    /// get the indices 1 and 2.
    pub fn select(keys: &[LinkKey]) -> Option<Self> {
        let mut keys: Vec<_> = keys.iter().collect();
        keys.sort_by_key(|key| key.index);
        let (eb, data) = (keys.first()?, keys.get(1).or(keys.first())?);
        Some(Self { eb: (eb.index.unwrap_or(1), eb.key), data: (data.index.unwrap_or(2), data.key) })
    }
}

pub(crate) struct Context {
    pub address: Address,
    pub is_root: bool,
    pub config: NodeConfig,
    pub behaviour: Behaviour,
    pub now: Duration,
    pub rng: Xoshiro256PlusPlus,
    /// The console lines that the node has not output yet.
    pub printed_lines: Vec<String>,
}

impl Context {
    pub fn new(boot: Boot, mut config: NodeConfig) -> Self {
        config.keys.take_if(|_| config.profile.csma);
        let rng = Xoshiro256PlusPlus::seed_from_u64(boot.seed.into());
        Self {
            address: boot.address,
            is_root: boot.is_root && !config.profile.csma,
            config,
            behaviour: Behaviour::default(),
            now: Duration::ZERO,
            rng,
            printed_lines: Vec::new(),
        }
    }

    pub fn profile(&self) -> &Profile {
        &self.config.profile
    }

    /// A uniformly random time between half of `delay` and `delay` from now.
    pub fn sample_deadline(&mut self, delay: Duration) -> Duration {
        self.now + Duration::from_micros(self.rng.random_range(delay.as_micros() / 2..=delay.as_micros()))
    }

    pub fn print_line(&mut self, line: impl Into<String>) {
        self.printed_lines.push(line.into());
    }

    /// Clears `deadline` and returns true if it has passed.
    pub fn take_expired(&self, deadline: &mut Option<Duration>) -> bool {
        deadline.take_if(|deadline| *deadline <= self.now).is_some()
    }
}
