//! Hashes of stored things, and keyed hashes of values.

use std::fmt;

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// A SHA-256 hash in hexadecimal.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Hash(String);

impl Hash {
    pub fn of_bytes(bytes: &[u8]) -> Self {
        // `hex::encode` adds a character at a time, which takes longer than the hashing.
        let mut digits = [0; 64];
        hex::encode_to_slice(Sha256::digest(bytes), &mut digits).expect("a digest has 32 bytes");
        Self(str::from_utf8(&digits).expect("digits are ASCII").to_owned())
    }

    /// Hashes the value's JSON, so every map in it must be an ordered one.
    pub fn of(value: &impl Serialize) -> Self {
        Self::of_bytes(&canonical(value))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Enough digits to tell hashes apart on a screen or in a name.
    pub fn short(&self) -> &str {
        self.0.get(..12).unwrap_or(&self.0)
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// Hashes values so that a reader of the hash cannot test a guess at the value.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct HashKey(String);

impl HashKey {
    pub fn new(secret: String) -> Self {
        Self(secret)
    }

    pub fn hash(&self, value: &impl Serialize) -> Hash {
        let mut mac =
            Hmac::<Sha256>::new_from_slice(self.0.as_bytes()).expect("HMAC takes a key of any length");
        mac.update(&canonical(value));
        Hash(hex::encode(mac.finalize().into_bytes()))
    }

    /// A key for one scope, which reveals nothing about this key or another scope's.
    #[must_use]
    pub fn derive(&self, scope: &impl Serialize) -> Self {
        Self(self.hash(scope).0)
    }
}

impl fmt::Debug for HashKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("HashKey(..)")
    }
}

/// The installation's own key, from which every [`HashKey`] is derived.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredKey {
    pub key: String,
}

fn canonical(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("hashed values have string keys")
}
