//! The authority within a home opens every share, so it is locked whenever the home is.

use std::path::{Path, PathBuf};

use priviot_abe::{Authority, HomeLock, Protection};
use priviot_error::{Code, Result};
use priviot_job::{Identity, SecretKey};

use crate::{Access, Home};

fn home_lock(identity: &Identity, is_locked: bool, passphrase: Option<&str>) -> HomeLock {
    HomeLock {
        key: SecretKey(*identity.derive("priviot 1 authority lock")),
        is_locked,
        passphrase: passphrase.map(|passphrase| passphrase.to_owned().into()),
    }
}

impl Home {
    /// Where the authority is, unless the user names another place.
    pub fn authority_folder(&self) -> PathBuf {
        self.folder().join("authority")
    }

    /// Whether it takes this home's keys to make or open the authority in `folder`.
    pub fn guards_authority(&self, folder: &Path) -> Result<bool> {
        let settings = match self.settings() {
            Err(error) if error.code == Code::NotFound => return Ok(false),
            settings => settings?,
        };
        let is_within = |resolve: fn(&Path) -> std::io::Result<PathBuf>| {
            let paths = resolve(folder).ok().zip(resolve(self.folder()).ok());
            paths.is_some_and(|(folder, home)| folder.starts_with(home))
        };
        if !is_within(|path| std::path::absolute(path)) && !is_within(Path::canonicalize) {
            return Ok(false);
        }
        Ok(match Authority::protection(folder)? {
            Some(Protection::OwnPassphrase) => false,
            Some(Protection::Home) => true,
            Some(Protection::None) | None => settings.is_protected(),
        })
    }

    pub fn authority_lock(&self, access: Access<'_>) -> Result<HomeLock> {
        let settings = self.settings()?;
        let identity = settings.identity(access.passphrase)?;
        Ok(home_lock(&identity, settings.is_protected(), access.passphrase))
    }

    /// For a home whose own lock changes to this one.
    pub(crate) fn relock_authority(
        &self,
        identity: &Identity,
        is_locked: bool,
        passphrase: Option<&str>,
    ) -> Result<()> {
        let lock = home_lock(identity, is_locked, passphrase);
        Authority::follow_home(&self.authority_folder(), &lock)
    }

    /// For a locked home that has just been opened.
    pub(crate) fn lock_open_authority(&self, identity: &Identity, passphrase: Option<&str>) {
        if Authority::protection(&self.authority_folder()) == Ok(Some(Protection::None)) {
            // A read-only home must still be read. Whatever uses the authority tries again, and fails.
            let _ = self.relock_authority(identity, true, passphrase);
        }
    }
}
