//! An authority on disk: one private file with all of its state, and a copy of the public part.

use std::{
    fs::File,
    ops::Deref,
    path::{Path, PathBuf},
};

use argon2::{Algorithm, Argon2, Params, Version};
use priviot_error::{Code, Error, Result};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::{Authority, Master, Register};
use crate::{Document, Secret, Sequence};

const STATE: &str = "authority.json";
const PUBLIC: &str = "public.json";

pub(super) struct Folder {
    path: PathBuf,
    seed: StoredSeed,
    lock: Option<File>,
}

#[derive(Serialize, Deserialize)]
struct State {
    seed: StoredSeed,
    register: Register,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredSeed {
    Plain(Secret),
    Argon2id {
        #[serde(with = "priviot_job::bytes")]
        salt: [u8; 16],
        #[serde(with = "priviot_job::bytes")]
        sealed: Vec<u8>,
    },
}

impl Document for State {
    const KIND: &str = "secret state of an authority";
    const SOURCE: &str = "priviot abe setup";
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

fn lock(folder: &Path) -> Result<File> {
    let file = File::open(folder).and_then(|file| file.lock().map(|()| file));
    file.map_err(|error| Error::file("lock", folder, &error))
}

impl Authority {
    /// Where the authority in `folder` keeps its [`crate::Bulletin`].
    pub fn public_path(folder: &Path) -> PathBuf {
        folder.join(PUBLIC)
    }

    pub fn create(folder: &Path, passphrase: Option<&str>) -> Result<Self> {
        priviot_files::create_folder(folder)?;
        let (lock, master) = (lock(folder)?, Master::new(Secret::generate()));
        if let Some(taken) = [STATE, PUBLIC].iter().find(|name| folder.join(name).exists()) {
            return Err(Code::AlreadyExists.error(
                format!("there is an authority's {taken} in {} already", folder.display()),
                "use it as it is, or choose another folder with --authority",
            ));
        }
        let seed = match passphrase {
            None => StoredSeed::Plain(master.seed.clone()),
            Some(passphrase) => {
                let salt = priviot_job::random();
                let sealed = stretched(passphrase, &salt)?.seal(&[], master.seed.expose());
                StoredSeed::Argon2id { salt, sealed }
            }
        };
        let (records, group_salts) = Default::default();
        let register = Register { records, bulletin: master.first_bulletin(), group_salts };
        let folder = Folder { path: folder.into(), seed, lock: Some(lock) };
        let mut authority = Self { folder, master, register: register.clone() };
        authority.save(register).map(|()| authority)
    }

    /// `passphrase` is asked only if the authority has one.
    pub fn open(
        folder: &Path,
        passphrase: impl FnOnce() -> Result<Option<Zeroizing<String>>>,
    ) -> Result<Self> {
        if !folder.join(STATE).exists() {
            return Err(Code::NotFound.error(
                format!("there is no authority in {}", folder.display()),
                "run `priviot abe setup`, or name its folder with --authority",
            ));
        }
        let lock = lock(folder)?;
        let State { seed: stored, register } = State::read(&folder.join(STATE))?;
        let seed = match &stored {
            StoredSeed::Plain(seed) => seed.clone(),
            StoredSeed::Argon2id { salt, sealed } => {
                let denied = |cause| Code::Denied.error(cause, "set PRIVIOT_AUTHORITY_PASSPHRASE");
                let passphrase = passphrase()?
                    .ok_or_else(|| denied("this authority is locked by a passphrase"))?;
                let seed = stretched(&passphrase, salt)?.open(&[], sealed);
                seed.and_then(|seed| seed[..].try_into().ok().map(Secret))
                    .ok_or_else(|| denied("the authority's passphrase is wrong"))?
            }
        };
        let master = Master::new(seed);
        let is_in_order = register.records.iter().zip(0..).all(|(record, n)| record.serial == n);
        if !is_in_order || register.bulletin.parameters().keys != *master.signer.public() {
            let cause = format!("{} is damaged", folder.join(STATE).display());
            return Err(Code::BadInput.error(cause, "put its newest backup in its place"));
        }
        let folder = Folder { path: folder.into(), seed: stored, lock: Some(lock) };
        let authority = Self { folder, master, register };
        // A crash may have come between the two files.
        authority.publish().map(|()| authority)
    }

    /// Lets others open the folder, and keeps this state for reading.
    pub fn into_snapshot(mut self) -> impl Deref<Target = Self> + Send + Sync {
        struct Snapshot(Authority);
        impl Deref for Snapshot {
            type Target = Authority;

            fn deref(&self) -> &Authority {
                &self.0
            }
        }
        drop(self.folder.lock.take());
        Snapshot(self)
    }

    pub(super) fn save(&mut self, register: Register) -> Result<()> {
        let state = State { seed: self.folder.seed.clone(), register };
        priviot_files::replace_private(&self.folder.path.join(STATE), &state.to_json())?;
        self.register = state.register;
        self.publish()
    }

    fn publish(&self) -> Result<()> {
        let (path, json) = (Self::public_path(&self.folder.path), self.bulletin().to_json());
        if priviot_files::read(&path, json.len() as u64).is_ok_and(|found| found == json) {
            return Ok(());
        }
        priviot_files::replace_private(&path, &json)
    }
}
