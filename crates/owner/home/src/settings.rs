//! A member's seed, how it is locked, and where their store is.

use std::{fs::File, path::PathBuf};

use argon2::{Algorithm, Argon2, Params, Version};
use priviot_api::{Address, Token};
use priviot_error::{
    Code, Result,
    setting::{HOME, UNWRAP, WRAP},
};
use priviot_job::{Digest, Identity, SecretKey};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::{Home, external, folder::damaged};

const FORMAT: u8 = 1;
const SETTINGS: &str = "home.json";
pub const EMBEDDED_STORE: &str = "store.sqlite";
const SEED_CONTEXT: &[u8] = b"priviot 1 seed";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// A store that this machine opens itself. A relative path starts at the home.
    Embedded(PathBuf),
    Server(Address),
}

impl Default for Place {
    fn default() -> Self {
        Self::Embedded(EMBEDDED_STORE.into())
    }
}

#[derive(Serialize, Deserialize)]
pub struct Settings {
    format: u8,
    pub place: Place,
    /// The digest of the catalogue's first entry. None until the home has joined one.
    pub catalogue: Option<Digest>,
    /// Sealed under the passphrase or wrapped by a command, if there is one.
    #[serde(with = "priviot_job::bytes")]
    seed: Zeroizing<Vec<u8>>,
    passphrase: Option<Stretching>,
    unwrap_command: Option<String>,
}

/// Argon2id.
#[derive(Serialize, Deserialize)]
struct Stretching {
    #[serde(with = "priviot_job::bytes")]
    salt: [u8; 16],
    memory_kib: u32,
    passes: u32,
    lanes: u32,
}

impl Stretching {
    fn key(&self, passphrase: &str) -> Option<SecretKey> {
        let parameters =
            Params::new(self.memory_kib.min(4 << 20), self.passes.min(100), self.lanes, None)
                .ok()?;
        let mut key = SecretKey([0; 32]);
        let argon2 = Argon2::new(Algorithm::Argon2id, Version::V0x13, parameters);
        argon2.hash_password_into(passphrase.as_bytes(), &self.salt, &mut key.0).ok().map(|()| key)
    }
}

impl Settings {
    pub fn new(
        place: Place,
        catalogue: Option<Digest>,
        identity: &Identity,
        passphrase: Option<&str>,
    ) -> Result<Self> {
        let mut settings = Self {
            format: FORMAT,
            place,
            catalogue,
            seed: identity.expose_seed().to_vec().into(),
            passphrase: None,
            unwrap_command: None,
        };
        if let Some(passphrase) = passphrase {
            // The second choice of RFC 9106, which suits a small machine.
            let stretching = Stretching {
                salt: priviot_job::random(),
                memory_kib: 64 << 10,
                passes: 3,
                lanes: 4,
            };
            let key = stretching.key(passphrase).filter(|_| !passphrase.is_empty());
            let key = key.ok_or_else(|| {
                Code::Usage.error("the passphrase is empty", "choose one of several words")
            })?;
            settings.seed = key.seal(SEED_CONTEXT, &settings.seed).into();
            settings.passphrase = Some(stretching);
        }
        Ok(settings)
    }

    /// For settings with no passphrase. It fails unless `unwrap` gives back what `wrap` took.
    pub fn wrap_seed(&mut self, wrap: &str, unwrap: &str) -> Result<()> {
        let wrapped = external::filter(wrap, &self.seed)?;
        if external::filter(unwrap, &wrapped)? != self.seed {
            return Err(Code::Usage.error(
                format!("{UNWRAP} does not give back what {WRAP} was given"),
                "nothing was changed; both must pass bytes through unchanged",
            ));
        }
        self.seed = wrapped;
        self.unwrap_command = Some(unwrap.into());
        Ok(())
    }

    pub fn has_passphrase(&self) -> bool {
        self.passphrase.is_some()
    }

    pub fn is_protected(&self) -> bool {
        self.passphrase.is_some() || self.unwrap_command.is_some()
    }

    pub fn identity(&self, passphrase: Option<&str>) -> Result<Identity> {
        let denied = |cause| {
            Code::Denied.error(
                cause,
                "set PRIVIOT_PASSPHRASE; if it is lost, run `priviot recover` in a new home",
            )
        };
        let seed = match (&self.passphrase, passphrase) {
            (None, _) => self.unwrap_command.as_ref().map_or_else(
                || Ok(self.seed.clone()),
                |command| external::filter(command, &self.seed),
            )?,
            (Some(_), None) => return Err(denied("this home is locked by a passphrase")),
            (Some(stretching), Some(passphrase)) => (stretching.key(passphrase))
                .and_then(|key| key.open(SEED_CONTEXT, &self.seed))
                .ok_or_else(|| denied("the passphrase is wrong"))?,
        };
        Ok(Identity::from_seed(Zeroizing::new(seed[..].try_into().map_err(|_| damaged(SETTINGS))?)))
    }
}

impl Home {
    pub fn settings(&self) -> Result<Settings> {
        let json = priviot_files::read(&self.folder().join(SETTINGS), 1 << 20).map_err(
            |error| match error.code {
                Code::NotFound => Code::NotFound.error(
                    format!("there is no home in {}", self.folder().display()),
                    format!("run `priviot init`, or name the home with {HOME}"),
                ),
                _ => error,
            },
        )?;
        priviot_json::parse("the home", FORMAT.into(), &json, |_| damaged(SETTINGS))
    }

    /// Makes the folder, and holds it against a second set-up until the result is dropped.
    pub fn claim(&self) -> Result<File> {
        priviot_files::create_folder(self.folder())?;
        let lock = self.lock("setup.lock")?;
        if self.folder().join(SETTINGS).exists() {
            return Err(Code::AlreadyExists.error(
                format!("there is a home in {} already", self.folder().display()),
                format!("use it as it is, or choose another folder with {HOME}"),
            ));
        }
        Ok(lock)
    }

    pub fn save_settings(&self, settings: &Settings) -> Result<()> {
        let mut json = Zeroizing::new(Vec::with_capacity(16 << 10));
        serde_json::to_writer_pretty(&mut *json, settings).map_err(|error| {
            Code::Usage
                .error(format!("cannot record the store's place: {error}"), "use a path in UTF-8")
        })?;
        priviot_files::replace_private(&self.folder().join(SETTINGS), &json)
    }
}

/// Derived, so that the recovery key alone gets back into the store.
pub fn store_token(identity: &Identity) -> Token {
    Token(*identity.derive("priviot 1 store token"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_locked_seed_opens_only_by_its_passphrase() {
        let identity = Identity::generate();
        let settings =
            Settings::new(Place::default(), None, &identity, Some("open sesame")).unwrap();
        let seed = identity.expose_seed();
        assert!(!settings.seed.windows(seed.len()).any(|bytes| bytes == seed));
        assert_eq!(settings.identity(Some("open sesame")).unwrap().public(), identity.public());
        for wrong in [None, Some("open barley")] {
            assert_eq!(settings.identity(wrong).unwrap_err().code, Code::Denied);
        }
    }

    #[test]
    fn a_seed_is_not_wrapped_by_commands_that_would_lose_it() {
        let identity = Identity::generate();
        let mut settings = Settings::new(Place::default(), None, &identity, None).unwrap();
        assert_eq!(settings.wrap_seed("base64", "cat").unwrap_err().code, Code::Usage);
        assert!(!settings.is_protected());
        settings.wrap_seed("base64", "base64 -d").unwrap();
        assert_eq!(settings.identity(None).unwrap().public(), identity.public());
    }
}
