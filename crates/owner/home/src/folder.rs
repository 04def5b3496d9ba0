//! The folder of one member, with its locks and the files that are sealed under their seed.

use std::{
    env,
    fs::File,
    path::{Path, PathBuf},
};

use priviot_error::{Code, Error, Result, Warning, setting::HOME};
use priviot_job::{Identity, SecretKey, decode, encode};
use serde::{Serialize, de::DeserializeOwned};

const FORMAT: u8 = 1;
/// The file of what this home has authenticated of each live sender.
pub const CHECKPOINTS: &str = "checkpoints.cache";
pub const TALLIES: &str = "tallies.cache";
const SEALED_BYTES_MAX: u64 = 4 << 30;

#[derive(Clone, Debug)]
pub struct Home {
    folder: PathBuf,
    scratch: Option<std::sync::Arc<Scratch>>,
}

#[derive(Debug)]
struct Scratch {
    /// Removes the folder when it is dropped.
    _folder: tempfile::TempDir,
    warnings: Vec<Warning>,
}

pub(crate) fn damaged(name: &str) -> Error {
    Code::BadInput
        .error(format!("the home's file {name} is damaged"), "run `priviot recover` in a new home")
}

impl Home {
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), scratch: None }
    }

    /// For one command. It keeps neither its seed nor a receipt, and each result gets these warnings.
    pub fn scratch(warnings: Vec<Warning>) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("priviot-").tempdir();
        let folder = folder.map_err(|error| Error::file("write in", &env::temp_dir(), &error))?;
        let home = folder.path().join("home");
        Ok(Self { folder: home, scratch: Some(Scratch { _folder: folder, warnings }.into()) })
    }

    pub fn standing_warnings(&self) -> Vec<Warning> {
        self.scratch.as_ref().map(|scratch| scratch.warnings.clone()).unwrap_or_default()
    }

    pub fn is_scratch(&self) -> bool {
        self.scratch.is_some()
    }

    /// In the platform's data folder.
    pub fn usual() -> Result<Self> {
        let data =
            env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let below_home =
            if cfg!(target_os = "macos") { "Library/Application Support" } else { ".local/share" };
        let data = data.or_else(|| Some(env::home_dir()?.join(below_home)));
        data.map(|data| Self::at(data.join("priviot"))).ok_or_else(|| {
            Code::Usage.error("this user has no data folder", format!("pass {}", HOME.to("DIR")))
        })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Keeps other processes out until the result is dropped.
    pub fn lock(&self, name: &str) -> Result<File> {
        use std::os::unix::fs::OpenOptionsExt;
        let path = self.folder.join(name);
        let file = File::options().create(true).append(true).mode(0o600).open(&path);
        file.and_then(|file| file.lock().map(|()| file))
            .map_err(|error| Error::file("lock", &path, &error))
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        let path = self.folder().join(name);
        match std::fs::remove_file(&path) {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                Err(Error::file("remove", &path, &error))
            }
            _ => Ok(()),
        }
    }

    /// They hold chain keys, which an erasure must not leave behind.
    pub fn forget_checkpoints(&self) -> Result<()> {
        self.remove(TALLIES)?;
        self.remove(CHECKPOINTS)
    }

    /// None if there is no such file.
    pub fn load<T: DeserializeOwned>(&self, identity: &Identity, name: &str) -> Result<Option<T>> {
        let bytes = match priviot_files::read(&self.folder.join(name), SEALED_BYTES_MAX) {
            Err(error) if error.code == Code::NotFound => return Ok(None),
            bytes => bytes?,
        };
        match bytes.split_first() {
            Some((&FORMAT, sealed)) => {
                let plain = file_key(identity)
                    .open(name.as_bytes(), sealed)
                    .ok_or_else(|| damaged(name))?;
                decode(name, &plain).map(Some)
            }
            Some((&format, _)) if format > FORMAT => {
                Err(Error::newer_format(&format!("the home's file {name}"), format))
            }
            _ => Err(damaged(name)),
        }
    }

    pub fn save(&self, identity: &Identity, name: &str, value: &impl Serialize) -> Result<()> {
        let sealed = file_key(identity).seal(name.as_bytes(), &encode(value));
        priviot_files::Draft::new(&self.folder.join(name))?
            .with(&[FORMAT])?
            .with(&sealed)?
            .replace()
    }
}

pub fn file_key(identity: &Identity) -> SecretKey {
    SecretKey(*identity.derive("priviot 1 home files"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sealed_file_opens_only_under_its_own_name_and_for_its_own_member() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path());
        let member = Identity::generate();
        home.save(&member, "a", &7_u8).unwrap();
        assert_eq!(home.load(&member, "a"), Ok(Some(7_u8)));
        assert_eq!(home.load::<u8>(&member, "b"), Ok(None));
        std::fs::copy(folder.path().join("a"), folder.path().join("b")).unwrap();
        assert_eq!(home.load::<u8>(&member, "b").unwrap_err().code, Code::BadInput);
        assert_eq!(home.load::<u8>(&Identity::generate(), "a").unwrap_err().code, Code::BadInput);
    }
}
