//! A principal's RabbitMQ user.
//!
//! Creating a session again must print the same passwords, and RabbitMQ keeps only hashes. So each password is derived
//! from the administrator's password and a random seed. The seed is a user tag, which only administrators can read.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const SEED_TAG: &str = "seed-";
const SITE_TAG: &str = "site-";
const F_INTEROP_TAG: &str = "f-interop";
const PASSWORD_BYTES: usize = 16;
const SALT_BYTES: usize = 4;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Account {
    pub name: String,
    pub password_hash: String,
    hashing_algorithm: String,
    tags: Vec<String>,
}

impl Account {
    /// Returns the account and its password. With the `existing` account and the same `secret`, both are unchanged.
    pub fn from_secret(name: String, existing: Option<&Self>, is_f_interop: bool, secret: &str) -> (Self, String) {
        let existing_seed =
            existing.and_then(|existing| existing.tags.iter().find(|tag| tag.starts_with(SEED_TAG)).cloned());
        let seed = existing_seed.unwrap_or_else(|| format!("{SEED_TAG}{}", bus::messages::generate_id()));
        let digest = Sha256::new().chain_update(&seed).chain_update(secret).finalize();
        let (password, salt) = (const_hex::encode(&digest[..PASSWORD_BYTES]), &digest[PASSWORD_BYTES..][..SALT_BYTES]);
        let hash = Sha256::new().chain_update(salt).chain_update(&password).finalize();
        let mut tags = vec![seed];
        if is_f_interop || existing.is_some_and(Self::is_f_interop) {
            tags.push(F_INTEROP_TAG.to_owned());
        }
        let password_hash = BASE64_STANDARD.encode([salt, &hash].concat());
        (Self { name, password_hash, hashing_algorithm: "rabbit_password_hashing_sha256".to_owned(), tags }, password)
    }

    /// The site that the organiser has given an agent.
    pub fn site(&self) -> Option<&str> {
        self.tags.iter().find_map(|tag| tag.strip_prefix(SITE_TAG))
    }

    pub fn set_site(&mut self, site: &str) {
        self.tags.push(format!("{SITE_TAG}{site}"));
    }

    pub fn is_f_interop(&self) -> bool {
        self.tags.iter().any(|tag| tag == F_INTEROP_TAG)
    }
}
