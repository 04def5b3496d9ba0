//! The authority within a home opens every share, so it is locked whenever the home is.

use std::path::{Path, PathBuf};

use priviot_abe::{Authority, HomeLock, Protection};
use priviot_error::{Code, Result};
use priviot_home::Home;
use priviot_job::{Identity, SecretKey};

pub fn home_lock(identity: &Identity, is_locked: bool, passphrase: Option<&str>) -> HomeLock {
    HomeLock {
        key: SecretKey(*identity.derive("priviot 1 authority lock")),
        is_locked,
        passphrase: passphrase.map(|passphrase| passphrase.to_owned().into()),
    }
}

/// Where the authority is, unless the user names another place.
pub fn usual_folder(home: &Home) -> PathBuf {
    home.folder().join("authority")
}

/// Whether it takes this home's keys to make or open the authority in `folder`.
pub fn is_guarded(home: &Home, folder: &Path) -> Result<bool> {
    let settings = match home.settings() {
        Err(error) if error.code == Code::NotFound => return Ok(false),
        settings => settings?,
    };
    let is_within = |resolve: fn(&Path) -> std::io::Result<PathBuf>| {
        let paths = resolve(folder).ok().zip(resolve(home.folder()).ok());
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

/// For a home whose own lock changes to this one.
pub fn relock(
    home: &Home,
    identity: &Identity,
    is_locked: bool,
    passphrase: Option<&str>,
) -> Result<()> {
    let lock = home_lock(identity, is_locked, passphrase);
    Authority::follow_home(&usual_folder(home), &lock)
}

/// For a locked home that has just been opened.
pub fn lock_if_open(home: &Home, identity: &Identity, passphrase: Option<&str>) {
    if Authority::protection(&usual_folder(home)) == Ok(Some(Protection::None)) {
        // A read-only home must still be read. Whatever uses the authority tries again, and fails.
        let _ = relock(home, identity, true, passphrase);
    }
}
