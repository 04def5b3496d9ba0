//! An authority on disk: one private file with all of its state, and a copy of the public part.

use std::{
    fs::File,
    ops::Deref,
    path::{Path, PathBuf},
};

use priviot_error::{Code, Error, Result, setting::AUTHORITY};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::{Authority, HomeLock, Master, Protection, Register, seed::StoredSeed};
use crate::{Document, Secret};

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

impl Document for State {
    const KIND: &str = "secret state of an authority";
    const SOURCE: &str = "priviot abe setup";
}

/// Spares parsing and verifying the register.
#[derive(Serialize, Deserialize)]
struct SeedOnly {
    seed: StoredSeed,
}

impl Document for SeedOnly {
    const KIND: &str = State::KIND;
    const SOURCE: &str = State::SOURCE;
}

fn lock(folder: &Path) -> Result<File> {
    let file = File::open(folder).and_then(|file| file.lock().map(|()| file));
    file.map_err(|error| Error::file("lock", folder, &error))
}

fn stored_seed(folder: &Path) -> Result<Option<StoredSeed>> {
    let path = folder.join(STATE);
    path.exists().then(|| SeedOnly::read(&path).map(|state| state.seed)).transpose()
}

impl Authority {
    /// Where the authority in `folder` keeps its [`crate::Bulletin`].
    pub fn public_path(folder: &Path) -> PathBuf {
        folder.join(PUBLIC)
    }

    /// None if there is no authority in `folder`.
    pub fn protection(folder: &Path) -> Result<Option<Protection>> {
        Ok(stored_seed(folder)?.map(|seed| seed.protection()))
    }

    pub fn create(folder: &Path, passphrase: Option<&str>) -> Result<Self> {
        Self::create_with(folder, |seed| StoredSeed::new(seed, passphrase))
    }

    /// Locked as the home is.
    pub fn create_in_home(folder: &Path, home: &HomeLock) -> Result<Self> {
        Self::create_with(folder, |seed| StoredSeed::in_home(seed, home))
    }

    fn create_with(
        folder: &Path,
        store: impl FnOnce(&Secret) -> Result<StoredSeed>,
    ) -> Result<Self> {
        priviot_files::create_folder(folder)?;
        let lock = lock(folder)?;
        let master = Master::new(Secret::generate());
        if let Some(taken) = [STATE, PUBLIC].iter().find(|name| folder.join(name).exists()) {
            return Err(Code::AlreadyExists.error(
                format!("there is an authority's {taken} in {} already", folder.display()),
                format!("use it as it is, or choose another folder with {AUTHORITY}"),
            ));
        }
        let seed = store(&master.seed)?;
        let register = Register {
            records: Vec::new(),
            bulletin: master.first_bulletin(),
            group_salts: Vec::new(),
        };
        let folder = Folder { path: folder.into(), seed, lock: Some(lock) };
        let mut authority = Self { folder, master, register: register.clone() };
        authority.save(register).map(|()| authority)
    }

    /// `passphrase` is asked only if the authority has one.
    pub fn open(
        folder: &Path,
        passphrase: impl FnOnce() -> Result<Option<Zeroizing<String>>>,
    ) -> Result<Self> {
        Self::open_with(folder, |stored| stored.open(passphrase))
    }

    /// Leaves it locked as the home is, unless it has a passphrase of its own.
    pub fn open_in_home(
        folder: &Path,
        home: &HomeLock,
        passphrase: impl FnOnce() -> Result<Option<Zeroizing<String>>>,
    ) -> Result<Self> {
        let unlock =
            |stored: &StoredSeed| stored.open_by(home).map_or_else(|| stored.open(passphrase), Ok);
        let mut authority = Self::open_with(folder, unlock)?;
        if !authority.folder.seed.suits(home) {
            authority.lock_as(home)?;
        }
        Ok(authority)
    }

    /// For a home whose lock changes. It leaves alone an authority that this home cannot open.
    pub fn follow_home(folder: &Path, home: &HomeLock) -> Result<()> {
        let Some(seed) = stored_seed(folder)?.and_then(|stored| stored.open_by(home)) else {
            return Ok(());
        };
        Self::open_with(folder, |_| Ok(seed))?.lock_as(home)
    }

    fn lock_as(&mut self, home: &HomeLock) -> Result<()> {
        self.folder.seed = StoredSeed::in_home(&self.master.seed, home)?;
        self.save(self.register.clone())
    }

    fn open_with(
        folder: &Path,
        unlock: impl FnOnce(&StoredSeed) -> Result<Secret>,
    ) -> Result<Self> {
        if !folder.join(STATE).exists() {
            return Err(Code::NotFound.error(
                format!("there is no authority in {}", folder.display()),
                format!("run `priviot abe setup`, or name its folder with {AUTHORITY}"),
            ));
        }
        let lock = lock(folder)?;
        let State { seed: stored, register } = State::read(&folder.join(STATE))?;
        let master = Master::new(unlock(&stored)?);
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
        let path = Self::public_path(&self.folder.path);
        let json = self.bulletin().to_json();
        if priviot_files::read(&path, json.len() as u64).is_ok_and(|found| found == json) {
            return Ok(());
        }
        priviot_files::replace_private(&path, &json)
    }
}
