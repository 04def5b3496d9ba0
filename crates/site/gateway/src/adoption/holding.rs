//! Encrypts the messages that must wait for the store, so that the gateway's disk alone opens none.
//!
//! They go to a public key. Its private half follows from two random shares, of which the disk has
//! one and the store the other. So it can be had again just when it is needed: once the store is back.

use std::path::Path;

use priviot_error::Result;
use priviot_job::{Digest, Identity, PublicKeys, Sealed};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::{Home, arrival::Arrival};
use crate::key_file::read_json;

const FILE: &str = "holding.json";
const FORMAT: u8 = 1;
/// Room for a value with its name and unit, so that a held message's length does not depend on it.
const VALUE_BYTES: usize = 256;

#[derive(Serialize, Deserialize)]
struct KeyFile {
    format: u8,
    /// The gateway's share.
    #[serde(with = "hex")]
    seed: [u8; 32],
    /// The digest of the store's share, under which the store keeps it.
    store_share: Digest,
    public: PublicKeys,
}

impl KeyFile {
    fn read(state: &Path) -> Result<Option<Self>> {
        let path = state.join(FILE);
        path.exists().then(|| read_json(&path, "gateway adopt")).transpose()
    }
}

/// Only encrypts.
pub struct HoldingKey(PublicKeys);

/// Lives only in memory.
#[derive(Clone)]
pub struct ReleasingKey {
    identity: Identity,
    store_share: Zeroizing<Vec<u8>>,
}

fn context() -> Digest {
    Digest::of("priviot 1 held message", &[])
}

fn digest_of(share: &[u8]) -> Digest {
    Digest::of("priviot 1 holding share", &[share])
}

impl HoldingKey {
    /// None until the gateway has reached its store once.
    pub fn load(state: &Path) -> Result<Option<Self>> {
        Ok(KeyFile::read(state)?.map(|file| Self(file.public)))
    }

    pub fn encrypt(&self, arrival: &Arrival) -> Result<Vec<u8>> {
        let bytes_min = (VALUE_BYTES * (arrival.values.len() + 1)).next_power_of_two();
        let padded = priviot_job::padded(&priviot_job::encode(arrival), bytes_min);
        Ok(priviot_job::encode(&self.0.seal(context(), &padded)?).to_vec())
    }
}

impl ReleasingKey {
    /// Makes a new key if there is none, or if the store has lost its share.
    pub fn fetch(home: &dyn Home, state: &Path) -> Result<Self> {
        if let Some(file) = KeyFile::read(state)?
            && let Some(share) = home.fetch_share(file.store_share)?
            && digest_of(&share) == file.store_share
        {
            return Ok(Self::of(&file.seed, share));
        }
        let seed = priviot_job::random();
        let key = Self::of(&seed, Zeroizing::new(priviot_job::random::<32>().into()));
        key.deposit(home)?;
        let store_share = digest_of(&key.store_share);
        let file = KeyFile { format: FORMAT, seed, store_share, public: key.holding_key().0 };
        let json = serde_json::to_vec_pretty(&file).expect("a key file has only string keys");
        priviot_files::replace_private(&state.join(FILE), &json)?;
        Ok(key)
    }

    fn of(seed: &[u8; 32], store_share: Zeroizing<Vec<u8>>) -> Self {
        let both = Digest::of("priviot 1 holding key", &[seed, &store_share]);
        Self { identity: Identity::from_seed(both.0.into()), store_share }
    }

    /// Gives the store its share if it lacks it, as after a restore from an older backup.
    pub fn deposit(&self, home: &dyn Home) -> Result<()> {
        let digest = digest_of(&self.store_share);
        match home.fetch_share(digest)? {
            Some(_) => Ok(()),
            None => home.deposit_share(digest, &self.store_share),
        }
    }

    pub fn holding_key(&self) -> HoldingKey {
        HoldingKey(self.identity.public().clone())
    }

    pub fn decrypt(&self, held: &[u8]) -> Option<Arrival> {
        let sealed: Sealed = priviot_job::decode("a held message", held).ok()?;
        priviot_job::decode("a held message", &self.identity.open(context(), &sealed)?).ok()
    }
}
