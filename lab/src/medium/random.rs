//! Reproducible random decisions.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, RngExt, SeedableRng};

/// Returns a generator that depends only on the arguments, so the order in which the host schedules the nodes cannot
/// change it. `decision_key` identifies the decision.
pub(crate) fn derive_rng(seed: u64, decision_key: &[u64]) -> Xoshiro256PlusPlus {
    let mix_word = |mut rng: Xoshiro256PlusPlus, word: &u64| Xoshiro256PlusPlus::seed_from_u64(rng.next_u64() ^ word);
    decision_key.iter().fold(Xoshiro256PlusPlus::seed_from_u64(seed), mix_word)
}

/// Returns `true` with the given `probability`.
pub(super) fn sample_bool(probability: f64, seed: u64, decision_key: &[u64]) -> bool {
    probability >= 1.0 || derive_rng(seed, decision_key).random_bool(probability)
}
