//! How the authority's one secret lies on disk.

use argon2::{Algorithm, Argon2, Params, Version};
use priviot_error::{Code, Result};
use priviot_job::SecretKey;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::{Secret, Sequence};

const CONTEXT: &[u8] = b"priviot 1 authority seed";

/// An open home's means to keep the authority within it as safe as its own keys.
#[derive(Clone)]
pub struct HomeLock {
    /// It stays the same when the home's passphrase changes.
    pub key: SecretKey,
    /// Whether the home's own keys are under a passphrase or a command.
    pub is_locked: bool,
    pub passphrase: Option<Zeroizing<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protection {
    None,
    OwnPassphrase,
    Home,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum StoredSeed {
    Plain(Secret),
    Argon2id(UnderPassphrase),
    Home {
        #[serde(with = "priviot_job::bytes")]
        sealed: Vec<u8>,
        /// Under the home's passphrase, so that a backup of the folder opens without the home.
        spare: Option<UnderPassphrase>,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct UnderPassphrase {
    #[serde(with = "priviot_job::bytes")]
    salt: [u8; 16],
    #[serde(with = "priviot_job::bytes")]
    sealed: Vec<u8>,
}

/// With the second choice of RFC 9106, as for a home.
fn stretched(passphrase: &str, salt: &[u8; 16]) -> Result<Sequence> {
    let mut key = Secret([0; 32]);
    let stretch = |parameters| {
        let argon2 = Argon2::new(Algorithm::Argon2id, Version::V0x13, parameters);
        argon2.hash_password_into(passphrase.as_bytes(), salt, &mut key.0)
    };
    if passphrase.is_empty() || Params::new(64 << 10, 3, 4, None).and_then(stretch).is_err() {
        return Err(Code::Usage.error("the passphrase is empty", "choose one of several words"));
    }
    Ok(Sequence::new(&key))
}

fn to_secret(bytes: Zeroizing<Vec<u8>>) -> Option<Secret> {
    bytes[..].try_into().ok().map(Secret)
}

impl UnderPassphrase {
    fn new(seed: &Secret, passphrase: &str) -> Result<Self> {
        let salt = priviot_job::random();
        Ok(Self { sealed: stretched(passphrase, &salt)?.seal(&[], seed.expose()), salt })
    }

    fn open(&self, passphrase: Option<Zeroizing<String>>, hint: &str) -> Result<Secret> {
        let denied = |cause| Code::Denied.error(cause, hint);
        let passphrase =
            passphrase.ok_or_else(|| denied("this authority is locked by a passphrase"))?;
        let seed = stretched(&passphrase, &self.salt)?.open(&[], &self.sealed);
        seed.and_then(to_secret).ok_or_else(|| denied("the authority's passphrase is wrong"))
    }
}

impl StoredSeed {
    pub fn new(seed: &Secret, passphrase: Option<&str>) -> Result<Self> {
        Ok(match passphrase {
            None => Self::Plain(seed.clone()),
            Some(passphrase) => Self::Argon2id(UnderPassphrase::new(seed, passphrase)?),
        })
    }

    pub fn in_home(seed: &Secret, home: &HomeLock) -> Result<Self> {
        if !home.is_locked {
            return Self::new(seed, None);
        }
        let spare = home.passphrase.as_ref().map(|own| UnderPassphrase::new(seed, own));
        Ok(Self::Home { sealed: home.key.seal(CONTEXT, seed.expose()), spare: spare.transpose()? })
    }

    pub fn protection(&self) -> Protection {
        match self {
            Self::Plain(_) => Protection::None,
            Self::Argon2id(_) => Protection::OwnPassphrase,
            Self::Home { .. } => Protection::Home,
        }
    }

    /// Whether this is how that home would store it, or it has a passphrase of its own.
    pub fn suits(&self, home: &HomeLock) -> bool {
        match self {
            Self::Plain(_) => !home.is_locked,
            Self::Argon2id(_) => true,
            Self::Home { .. } => home.is_locked && self.open_by(home).is_some(),
        }
    }

    /// None if it takes a passphrase that the home does not stand in for.
    pub fn open_by(&self, home: &HomeLock) -> Option<Secret> {
        match self {
            Self::Plain(seed) => Some(seed.clone()),
            Self::Argon2id(_) => None,
            Self::Home { sealed, .. } => home.key.open(CONTEXT, sealed).and_then(to_secret),
        }
    }

    /// Without a home. `passphrase` is asked only if there is one.
    pub fn open(
        &self,
        passphrase: impl FnOnce() -> Result<Option<Zeroizing<String>>>,
    ) -> Result<Secret> {
        match self {
            Self::Plain(seed) => Ok(seed.clone()),
            Self::Argon2id(locked) => {
                locked.open(passphrase()?, "set PRIVIOT_AUTHORITY_PASSPHRASE")
            }
            Self::Home { spare: Some(locked), .. } => locked.open(
                passphrase()?,
                "set PRIVIOT_AUTHORITY_PASSPHRASE to the passphrase of the home that it came from",
            ),
            Self::Home { spare: None, .. } => Err(Code::Denied.error(
                "this authority is locked under the key of the home that it came from",
                "put its folder back into that home",
            )),
        }
    }
}
